"""Numbers and prices as people say and write them. One that has two readings is refused."""

import re
import unicodedata
from contextlib import suppress
from decimal import Decimal

from pipecat_unmute.values.language import Language, fold

_CURRENCY = r"(?:us\$|r\$|[$€£¥₹]|(?<![a-z])(?:usd|eur|gbp|mxn|brl|chf|euros?)\b)"
_SCALES = {"thousand": 1000, "million": 1_000_000}


def read_number(text: str, language: Language) -> Decimal:
    """The one number that a text means."""
    readings = number_readings(text, language)
    if len(readings) > 1:
        raise ValueError("its separator could mark thousands or decimals. Give a JSON number")
    if not readings:
        raise ValueError("it is not one plain number. Give a JSON number")
    return readings.pop()


def number_as_json(number: Decimal) -> int | str:
    """A fraction is given as text, since a float would change its digits."""
    return int(number) if number == number.to_integral_value() else f"{number:f}"


def number_readings(text: str, language: Language) -> set[Decimal]:
    """Each number that a text could mean. In Spanish, "1.200" is 1200 or 1.2."""
    # Folding would turn "²" or "½" into more digits. Unicode calls these "Number, other".
    if any(unicodedata.category(char) == "No" for char in text):
        return set()
    text = fold(text).rstrip(".!")
    for pattern, replacement in language.words.amounts.items():
        text = re.sub(pattern, replacement, text)
    sign = -1 if text.startswith("-") else 1
    text = re.sub(r"^[-+] ?", "", text)
    return {sign * number for number in _price_readings(text, language)}


def _price_readings(text: str, language: Language) -> set[Decimal]:
    if found := re.fullmatch(rf"(?:(.+?) ?{_CURRENCY} (?:and )?)?(.+) ¢", text):
        whole, cents = _whole(found[1] or "0", language), _whole(found[2], language)
        return _with_cents(whole, cents, least=0)
    if found := re.fullmatch(rf"(?!{_CURRENCY})(.+?) ?{_CURRENCY} (.+)", text):
        # "Ten euros five" is 10.05 to some people and 10.50 to others.
        return _with_cents(_whole(found[1], language), _whole(found[2], language), least=10)
    bare = re.sub(rf"^{_CURRENCY} ?| ?{_CURRENCY}$", "", text)
    if re.search(r"[^\W\d_]", bare):
        return _word_readings(bare, language)
    return _digit_readings(bare, language, is_price=bare != text)


def _with_cents(whole: int | None, cents: int | None, *, least: int) -> set[Decimal]:
    if whole is None or cents is None or not least <= cents < 100:
        return set()
    return {Decimal(f"{whole}.{cents:02}")}


def _word_readings(text: str, language: Language) -> set[Decimal]:
    if (whole := _whole(text, language)) is not None:
        return {Decimal(whole)}
    number, _, scale = text.rpartition(" ")
    if scale in _SCALES and re.fullmatch(r"\d+(\.\d\d?)?", number):
        return {Decimal(number) * _SCALES[scale]}
    before, point, after = text.partition("point ")
    whole = _whole(before.strip() or "0", language)
    decimals = language.with_digits(after, ordinals=False)
    # "Two point five thousand" is not 2.5000.
    if point and whole is not None and re.fullmatch(r"\d\d?( \d\d?)*", decimals):
        return {Decimal(f"{whole}.{decimals.replace(' ', '')}")}
    return set()


def _whole(text: str, language: Language) -> int | None:
    if text.isdecimal():
        return int(text)
    return language.whole_number(text)


def _digit_readings(text: str, language: Language, *, is_price: bool) -> set[Decimal]:
    from babel import numbers

    if re.fullmatch(r"[1-9]\d{0,2}([ _']\d{3})+([.,]\d{1,2})?", text):
        return {Decimal(re.sub(r"[ _']", "", text).replace(",", "."))}
    readings = set()
    # A model writes English numbers whatever the caller's language.
    if re.fullmatch(r"(\d*\.)?\d+|[1-9]\d{0,2}(,\d{3})+(\.\d+)?", text):
        readings.add(Decimal(text.replace(",", "")))
    if re.fullmatch(r"[1-9]\d{0,2}(\.\d{3})+(,\d+)?", text):
        has_decimal_comma = numbers.get_decimal_symbol(language.locale) == ","
        # People write thousands with a dot even where the standard has a space or a comma.
        if has_decimal_comma or language.code == "es" or is_price or not readings:
            readings.add(Decimal(text.replace(".", "").replace(",", ".")))
    elif re.fullmatch(r"\d+(,\d+)+(\.\d+)?", text):
        with suppress(numbers.NumberFormatError):
            readings.add(numbers.parse_decimal(text, language.locale, strict=True))
        if language.code == "es" and re.fullmatch(r"\d+,\d\d?", text):
            readings.add(Decimal(text.replace(",", ".")))
    return readings
