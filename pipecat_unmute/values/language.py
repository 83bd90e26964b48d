"""The words and conventions of the caller's language. Its libraries load on first use."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import is_dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from pydantic import TypeAdapter

from pipecat_unmute.values.phrasebook import phrases_for
from pipecat_unmute.values.phrases import Phrases, combined
from pipecat_unmute.values.vocabulary import vocabulary_for

if TYPE_CHECKING:
    from babel import Locale

_NO_PHRASES = Phrases()
_DAYS = range(1, 32)
# "One hundred and twenty-one" is five words, and longer runs than this are not looked up.
_MAX_NUMBER_WORDS = 7
# Curly apostrophes and the many dashes become their ASCII forms.
_LOOK_ALIKES = str.maketrans("\u2018\u2019\u2010\u2012\u2013\u2014\u2212", "''-----")


def tidy(text: str) -> str:
    """Lower case, single spaces, plain punctuation and no invisible characters."""
    if text.isascii():
        return " ".join(text.lower().split())
    text = unicodedata.normalize("NFKC", text).translate(_LOOK_ALIKES).lower()
    visible = "".join(char for char in text if unicodedata.category(char) != "Cf")
    return " ".join(visible.split())


def fold(text: str) -> str:
    """Tidy text with no accents."""
    if text.isascii():
        return tidy(text)
    letters = unicodedata.normalize("NFKD", tidy(text))
    return "".join(char for char in letters if not unicodedata.combining(char)).casefold()


def squash(text: str) -> str:
    """Folded text with only its letters and digits."""
    return "".join(filter(str.isalnum, fold(text)))


class Language:
    """A language tag such as `en` or `es-MX`, with any phrases that the app added."""

    def __init__(self, tag: str, phrases: Phrases = _NO_PHRASES) -> None:
        self.tag = tag.strip().replace("-", "_")
        self.code = self.tag.partition("_")[0].lower()
        self.words = vocabulary_for(self.code)
        self.phrases = combined(phrases_for(self.code), phrases)

    @classmethod
    @lru_cache(maxsize=64)
    def of(cls, tag: str, phrases: Phrases | None = None) -> Language:
        """The one instance for a tag, so that calls share its tables."""
        return cls(tag, phrases or _NO_PHRASES)

    @cached_property
    def locale(self) -> Locale:
        """Babel's data for the tag."""
        from babel import Locale

        return Locale.parse(self.tag)

    @cached_property
    def region(self) -> str:
        """The tag's country, or the most likely one."""
        from babel.core import get_global

        likely: str = get_global("likely_subtags").get(self.code, "")
        return self.locale.territory or likely.rpartition("_")[2]

    @cached_property
    def _digits_by_name(self) -> dict[str, str]:
        """The digits for each folded name of a number, such as "27" for "twenty seven"."""
        # text2num cannot replace this table. It knows few languages, misses words that have lost
        # their accents ("veintidos"), and reads neither "oh" nor years ("twenty twenty-seven").
        from num2words import num2words

        table = {}
        if self.code == "en":
            table = {"oh": "0", "a hundred": "100", "a thousand": "1000"}
        years = range(1900, 2100)
        cardinals = [*range(1000), *years, *range(1000, 100_001, 1000)]
        for form, numbers in (("ordinal", _DAYS), ("year", years), ("cardinal", cardinals)):
            # num2words lacks some languages, and some forms in others.
            with suppress(Exception):
                for number in numbers:
                    name = fold(num2words(number, lang=self.code, to=form)).replace("-", " ")
                    table[name] = str(number)
                    table[name.replace(" and ", " ")] = str(number)
        return table

    @cached_property
    def _accented_number_words(self) -> dict[str, str]:
        """The spelling that text2num needs for each folded word."""
        from num2words import num2words

        with suppress(Exception):
            names = [num2words(number, lang=self.code) for number in (*range(101), 1_000_000)]
            return {fold(word): word for name in names for word in name.split()}
        return {}

    def whole_number(self, text: str) -> int | None:
        """The number that folded words count. "Second" and "nineteen ninety" count none."""
        from num2words import num2words
        from text_to_num import text2num

        words = text.replace("-", " ").split()
        if not words or self.is_ordinal(words[-1]) or {"oh", "o"}.intersection(words):
            return None
        name = " ".join(words)
        if digits := self._digits_by_name.get(name):
            cardinal = fold(num2words(int(digits), lang=self.code)).replace("-", " ")
            if name == cardinal:
                return int(digits)
        # "Two and three" are two numbers, and "twenty and five" is not how 25 is said.
        if re.search(r"(?<!hundred)(?<!thousand)(?<!million) and |^and | and$|[^\w ]", name):
            return None
        spelled = " ".join(self._accented_number_words.get(word, word) for word in words)
        try:
            return int(text2num(spelled, self.code))
        except ValueError:
            return None

    @cached_property
    def _last_words_of_numbers(self) -> frozenset[str]:
        """These include "hundred", which is no number by itself but is part of many."""
        last_words = frozenset(name.split()[-1] for name in self._digits_by_name)
        return last_words.union(self.words.large_numbers)

    @cached_property
    def _ordinals(self) -> frozenset[str]:
        """The last word of each day's ordinal, such as "first" of "twenty-first"."""
        from num2words import num2words

        with suppress(Exception):
            names = (num2words(day, lang=self.code, to="ordinal") for day in _DAYS)
            return frozenset(re.split(r"[ -]", fold(name))[-1] for name in names)
        return frozenset()

    def with_digits(self, text: str, *, ordinals: bool = True) -> str:
        """Folded text, with number words as digits. Longer numbers come out in pieces."""
        # Words are at the even places of this list, and what separates them at the odd ones.
        pieces = re.split(r"(\W+)", fold(text))
        written = []
        start = 0
        while start < len(pieces):
            word, stop = self._longest_number(pieces, start) or (pieces[start], start + 1)
            if not ordinals and pieces[stop - 1] in self._ordinals:
                word = "".join(pieces[start:stop])
            separator = pieces[stop] if stop < len(pieces) else ""
            written.append(word + separator)
            start = stop + 1
        return "".join(written)

    def _longest_number(self, pieces: list[str], start: int) -> tuple[str, int] | None:
        """The digits of the longest number that begins at a word, and where the number stops."""
        furthest = min(start + 2 * _MAX_NUMBER_WORDS - 1, len(pieces))
        for stop in range(furthest, start, -2):
            name = "".join(pieces[start:stop]).replace("-", " ")
            if name in self._digits_by_name:
                return self._digits_by_name[name], stop
        return None

    def is_number(self, word: str) -> bool:
        """Whether a folded word begins with a digit or names a number."""
        if word[:1].isdecimal():
            return True
        return word in self._digits_by_name or word in self._last_words_of_numbers

    def is_ordinal(self, word: str) -> bool:
        """Whether a folded word is like "second" or "2nd"."""
        return word in self._ordinals or bool(re.fullmatch(r"\d+(st|nd|rd|th|o|er)", word))

    def say_yes_or_no(self, value: bool) -> str:
        """The plainest word for either."""
        if value:
            return (self.phrases.yes or self.phrases.okay)[0]
        return self.phrases.no[0]

    def rewrite(self, text: str, rules: Mapping[str, str]) -> str:
        """Folded text, with each pattern replaced in turn."""
        text = fold(text).strip(".,!?¿¡\"' ")
        for pattern, replacement in rules.items():
            text = re.sub(pattern, replacement, text)
        return text

    def speak(self, value: object) -> str:
        """A value as a fixed line says it."""
        from babel import dates, lists

        match value:
            case None:
                return ""
            case bool():
                return self.say_yes_or_no(value)
            case Enum():
                return self.speak(value.value).replace("_", " ")
            case datetime():
                return f"{self.speak(value.date())}, {self.speak(value.time())}"
            case date():
                return dates.format_date(value, "full", self.locale)
            case time():
                return dates.format_time(value, "short", locale=self.locale).replace("\u202f", " ")
            case timedelta():
                return self._speak_duration(value)
            case int():
                # A year or a reference number reads badly with a separator.
                return str(value)
            case float() | Decimal():
                return self._speak_decimal(value)
            case str():
                return self._speak_text(value)
            case Mapping():
                return ", ".join(filter(None, map(self.speak, value.values())))
            case list() | tuple() | set() | frozenset():
                items = [spoken for spoken in map(self.speak, value) if spoken]
                if isinstance(value, set | frozenset):
                    items.sort()
                return lists.format_list(items, locale=self.locale)
            case _ if hasattr(value, "model_fields_set") or is_dataclass(value):
                return self.speak(vars(value))
        return str(value)

    def speak_options(self, options: Sequence[object]) -> str:
        """Values to choose from, as in "A, B, or C"."""
        from babel import lists

        return lists.format_list([*map(self.speak, options)], "or", self.locale)

    @cached_property
    def name(self) -> str:
        """What a model calls it."""
        # The default needs no Babel.
        return "English" if self.code == "en" else str(self.locale.get_language_name("en"))

    def _speak_duration(self, duration: timedelta) -> str:
        from babel import units

        minutes, seconds = divmod(duration.seconds, 60)
        hours, minutes = divmod(minutes, 60)
        amounts = {"day": duration.days, "hour": hours, "minute": minutes, "second": seconds}
        spoken = [
            units.format_unit(amount, unit, locale=self.locale)
            for unit, amount in amounts.items()
            if amount
        ]
        return " ".join(spoken) or "0"

    def _speak_decimal(self, number: float | Decimal) -> str:
        from babel import numbers

        # A Decimal is most often money, and JSON drops the last zero of 12.50.
        has_cents = isinstance(number, Decimal) and number != number.to_integral_value()
        pattern = "#,##0.00" if has_cents else None
        return numbers.format_decimal(number, pattern, self.locale, decimal_quantization=False)

    def _speak_text(self, text: str) -> str:
        # A tool's arguments and results are JSON, so their dates come as text.
        with suppress(ValueError):
            if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
                return self.speak(date.fromisoformat(text))
            if re.fullmatch(r"\d{4}-\d\d-\d\dT.+", text):
                return self.speak(datetime.fromisoformat(text))
            if re.fullmatch(r"\d\d:\d\d(:00)?", text):
                return self.speak(time.fromisoformat(text))
            if re.fullmatch(r"P(?=.*\d[DHM])(\d+D)?(T(\d+[HMS])+)?", text):
                return self.speak(TypeAdapter(timedelta).validate_python(text))
        if re.fullmatch(r"\+\d{7,15}", text):
            return self._speak_phone(text)
        return text

    def _speak_phone(self, text: str) -> str:
        """A phone number in groups. The country code is said only if it is a foreign one."""
        import phonenumbers

        try:
            number = phonenumbers.parse(text)
        except phonenumbers.NumberParseException:
            return text
        forms = phonenumbers.PhoneNumberFormat
        is_local = number.country_code == phonenumbers.country_code_for_region(self.region)
        form = forms.NATIONAL if is_local else forms.INTERNATIONAL
        return phonenumbers.format_number(number, form)
