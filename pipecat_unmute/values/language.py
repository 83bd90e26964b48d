"""The words and conventions of the caller's language. Its libraries load on first use."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, is_dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from pydantic import TypeAdapter

from pipecat_unmute.values.phrasebook import phrases_for
from pipecat_unmute.values.phrases import Phrases

if TYPE_CHECKING:
    from babel import Locale


@dataclass(frozen=True)
class Words:
    """What no library knows about a language. Patterns match text that `fold` has been over.

    Attributes:
        date_words: What a date can hold beside numbers and the names that dateparser knows.
        time_words: What a time can hold beside numbers, and `number_words` the same for a number.
        before_a_day: Words after which a lone number is a day, and `before_an_hour` an hour.
        not_numbers: Matches a number word, with the words on each side, that counts nothing.
    """

    symbols: Mapping[str, str] = field(default_factory=dict)
    repeats: Mapping[str, int] = field(default_factory=dict)
    dates: Mapping[str, str] = field(default_factory=dict)
    times: Mapping[str, str] = field(default_factory=dict)
    date_words: tuple[str, ...] = ()
    time_words: tuple[str, ...] = ()
    number_words: tuple[str, ...] = ()
    before_a_day: tuple[str, ...] = ()
    before_an_hour: tuple[str, ...] = ()
    not_numbers: str = "(?!)"


_ENGLISH = Words(
    symbols={"at": "@", "dot": ".", "underscore": "_", "dash": "-", "hyphen": "-", "plus": "+"},
    repeats={"double": 2, "triple": 3},
    dates={
        r"\b(this )?coming\b": "this",
        r"^(tonight|this (morning|afternoon|evening))$": "today",
        r" (morning|afternoon|evening)$": "",
        r"\bthurs?\b": "thursday",
        r"^later ": "",
    },
    times={
        r"^(at|a) ": "",
        r"^(morning|afternoon|evening|night) (.+)": r"\2 in the \1",
        r"^(12 |twelve )?(noon|midday)$": "12 pm",
        r"^(12 |twelve )?midnight$": "12 am",
        r" ?o'? ?clock": "",
        r" in the morning": " morning",
        r" in the (afternoon|evening)": " pm",
        r" at night| in the night| tonight": " night",
        r"^half past (\w+)": r"\1 30",
        r"^quarter past (\w+)": r"\1 15",
    },
    date_words=("the", "of", "in", "coming", "tonight", "thur", "thurs", "later"),
    time_words=(
        *("am", "pm", "oclock", "o", "clock", "noon", "midday", "midnight", "half", "quarter"),
        *("past", "to", "in", "the", "at", "morning", "afternoon", "evening", "night", "tonight"),
    ),
    number_words=("point",),
    before_a_day=("the",),
    before_an_hour=("at", "around", "about", "by", "say"),
    not_numbers=r"(the|that|this|which|no|any|first|second|third|last|other|new) one( |$)"
    r"|one (moment|second|sec|minute)",
)
_SPANISH = Words(
    symbols={"arroba": "@", "punto": ".", "guion bajo": "_", "guion": "-", "mas": "+"}
    | dict(_ENGLISH.symbols),
    repeats={"doble": 2, "triple": 3},
    dates={
        r"^(el|este) (dia )?": "",
        r"\bla (proxima semana|semana que viene)": "la proxima semana",
        r" por la (manana|tarde|noche)$": "",
        r"^pasado manana$": "en 2 dias",
        r"^proximo (\w+)|^(\w+) (?:proximo|que viene)": r"next \1\2",
        r"^pasado (\w+)|^(\w+) pasado": r"last \1\2",
        r"^1\.?o\b": "1",
    },
    times={
        r"^(a las?|las?|al?) | en punto| horas$": "",
        r"^una\b": "1",
        r"^mediodia$": "12 pm",
        r"^medianoche$": "12 am",
        r" de la manana": " morning",
        r" de la madrugada": " am",
        r" de la tarde| del mediodia": " pm",
        r" de la noche": " night",
        r" y media": " 30",
        r" y cuarto": " 15",
        r"^(\w+) menos cuarto": r"quarter to \1",
    },
    date_words=("de", "del", "en", "viene", "que", "dentro"),
    time_words=(
        *("am", "pm", "mediodia", "medianoche", "y", "media", "cuarto", "menos", "una", "de"),
        *("del", "la", "manana", "tarde", "noche", "madrugada", "en", "punto", "horas"),
    ),
    number_words=("coma",),
    before_a_day=("el", "dia"),
    before_an_hour=("las", "la"),
)
_WORDS = {"en": _ENGLISH, "es": _SPANISH}
_NO_PHRASES = Phrases()
_LOOK_ALIKES = str.maketrans("\u2018\u2019\u2010\u2012\u2013\u2014\u2212", "''-----")


def tidy(text: str) -> str:
    """Lower case, single spaces, plain punctuation and no invisible characters."""
    if text.isascii():
        return " ".join(text.lower().split())
    text = unicodedata.normalize("NFKC", text).translate(_LOOK_ALIKES).lower()
    return " ".join("".join(c for c in text if unicodedata.category(c) != "Cf").split())


def fold(text: str) -> str:
    """Tidy text with no accents."""
    if text.isascii():
        return tidy(text)
    letters = unicodedata.normalize("NFKD", tidy(text))
    return "".join(c for c in letters if not unicodedata.combining(c)).casefold()


def squash(text: str) -> str:
    """Folded text with only its letters and digits."""
    return "".join(filter(str.isalnum, fold(text)))


class Language:
    """A language tag such as `en` or `es-MX`, with any phrases that the app added."""

    def __init__(self, tag: str, phrases: Phrases = _NO_PHRASES) -> None:
        self.tag = tag.strip().replace("-", "_")
        self.code = self.tag.partition("_")[0].lower()
        self.words = _WORDS.get(self.code, Words(symbols=_ENGLISH.symbols))
        self.phrases = phrases.added_to(phrases_for(self.code))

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
    def _numbers(self) -> dict[str, str]:
        from num2words import num2words

        table = {"oh": "0", "a hundred": "100", "a thousand": "1000"} if self.code == "en" else {}
        years = range(1900, 2100)
        cardinals = [*range(1000), *years, *range(1000, 100_001, 1000)]
        for form, numbers in (("ordinal", range(1, 32)), ("year", years), ("cardinal", cardinals)):
            # It lacks some languages, and some forms in others.
            with suppress(Exception):
                for number in numbers:
                    name = fold(num2words(number, lang=self.code, to=form)).replace("-", " ")
                    table[name] = table[name.replace(" and ", " ")] = str(number)
        return table

    @cached_property
    def _magnitudes(self) -> frozenset[str]:
        # "Hundred" is no number by itself, and is part of many.
        return frozenset(name.split()[-1] for name in self._numbers)

    @cached_property
    def _ordinals(self) -> frozenset[str]:
        from num2words import num2words

        with suppress(Exception):
            names = (num2words(number, lang=self.code, to="ordinal") for number in range(1, 32))
            return frozenset(re.split(r"[ -]", fold(name))[-1] for name in names)
        return frozenset()

    def with_digits(self, text: str) -> str:
        """Folded text, with number words as digits. Longer numbers come out in pieces."""
        parts = re.split(r"(\W+)", fold(text))
        done = []
        while parts:
            runs = ("".join(parts[:size]).replace("-", " ") for size in range(1, 14, 2))
            known = [(size, run) for size, run in enumerate(runs) if run in self._numbers]
            if known:
                parts[: 2 * known[-1][0] + 1] = [self._numbers[known[-1][1]]]
            done += parts[:2]
            del parts[:2]
        return "".join(done)

    def is_number(self, word: str) -> bool:
        """Whether a folded word begins with a digit or names a number."""
        return word[:1].isdecimal() or word in self._numbers or word in self._magnitudes

    def is_ordinal(self, word: str) -> bool:
        """Whether a folded word is like "second" or "2nd"."""
        return word in self._ordinals or bool(re.fullmatch(r"\d+(st|nd|rd|th|o|er)", word))

    def say_yes_or_no(self, value: bool) -> str:
        """The plainest word for either."""
        return (self.phrases.yes or self.phrases.okay)[0] if value else self.phrases.no[0]

    def rewrite(self, text: str, rules: Mapping[str, str]) -> str:
        """Folded text, with each pattern replaced in turn."""
        text = fold(text).strip(".,!?¿¡\"' ")
        for pattern, replacement in rules.items():
            text = re.sub(pattern, replacement, text)
        return text

    def speak(self, value: object) -> str:
        """A value as a fixed line says it."""
        from babel import dates, lists, numbers, units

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
                minutes, seconds = divmod(value.seconds, 60)
                parts = {"day": value.days, "hour": minutes // 60}
                parts |= {"minute": minutes % 60, "second": seconds}
                said = (units.format_unit(n, u, locale=self.locale) for u, n in parts.items() if n)
                return " ".join(said) or "0"
            case int():
                # A year or a reference number reads badly with a separator.
                return str(value)
            case float() | Decimal():
                # A Decimal is most often money, and JSON drops the last zero of 12.50.
                cents = isinstance(value, Decimal) and value != value.to_integral_value()
                pattern = "#,##0.00" if cents else None
                return numbers.format_decimal(
                    value, pattern, self.locale, decimal_quantization=False
                )
            case str():
                return self._speak_text(value)
            case Mapping():
                return ", ".join(filter(None, map(self.speak, value.values())))
            case list() | tuple() | set() | frozenset():
                items = [*filter(None, map(self.speak, value))]
                return lists.format_list(
                    items if isinstance(value, list | tuple) else sorted(items), locale=self.locale
                )
            case _ if hasattr(value, "model_fields_set") or is_dataclass(value):
                return self.speak(vars(value))
        return str(value)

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
            import phonenumbers

            with suppress(phonenumbers.NumberParseException):
                number = phonenumbers.parse(text)
                forms = phonenumbers.PhoneNumberFormat
                home = number.country_code == phonenumbers.country_code_for_region(self.region)
                form = forms.NATIONAL if home else forms.INTERNATIONAL
                return phonenumbers.format_number(number, form)
        return text
