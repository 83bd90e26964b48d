"""The words and conventions of the caller's language. Its libraries load on first use."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from babel import Locale


@dataclass(frozen=True)
class Words:
    """What no library knows about a language. Entries are lower case, with no accents."""

    symbols: Mapping[str, str] = field(default_factory=dict)
    repeats: Mapping[str, int] = field(default_factory=dict)
    rewrites: Mapping[str, str] = field(default_factory=dict)
    next_weekday: str = "(?!)"
    yes: tuple[str, ...] = ()


_ENGLISH = Words(
    symbols={"at": "@", "dot": ".", "underscore": "_", "dash": "-", "hyphen": "-", "plus": "+"},
    repeats={"double": 2, "triple": 3},
    rewrites={
        r"^(on|at|the) ": "",
        r"\b(this )?coming\b": "this",
        r" ?o'? ?clock": ":00",
        r" in the morning": " am",
        r" (in the afternoon|in the evening|at night)": " pm",
        r"^half past (\d+)": r"\1:30",
        r"^(?:a )?quarter past (\d+)": r"\1:15",
    },
    next_weekday=r"\bnext\b(?!.*week)",
    yes=("yes", "yeah", "yep"),
)
_SPANISH = Words(
    symbols={"arroba": "@", "punto": ".", "guion bajo": "_", "guion": "-", "mas": "+"},
    repeats={"doble": 2, "triple": 3},
    rewrites={
        r"^(el|este|a las?|las?) ": "",
        r"^pasado manana$": "en 2 dias",
        r" de la (manana|madrugada)": " am",
        r" de la (tarde|noche)": " pm",
        r" y media": ":30",
        r" y cuarto": ":15",
    },
    next_weekday=r"\bproximo\b|\bque viene\b",
    yes=("si",),
)
_WORDS = {"en": _ENGLISH, "es": _SPANISH}


def fold(text: str) -> str:
    """Lower case, single spaces and no accents."""
    letters = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return " ".join("".join(letters).casefold().replace("\u2019", "'").split())


class Language:
    """A language tag such as `en` or `es-MX`."""

    def __init__(self, tag: str) -> None:
        self.tag = tag.strip().replace("-", "_")
        self.code = self.tag.partition("_")[0].lower()
        self.words = _WORDS.get(self.code, Words(symbols=_ENGLISH.symbols))

    @classmethod
    @lru_cache(maxsize=64)
    def of(cls, tag: str) -> Language:
        """The one instance for a tag, so that calls share its tables."""
        return cls(tag)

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
    def _numbers(self) -> tuple[re.Pattern[str], dict[str, str]]:
        from num2words import num2words

        table = {"oh": "0"} if self.code == "en" else {}
        for form, count in (("ordinal", 32), ("cardinal", 100)):
            with suppress(NotImplementedError):
                for number in range(form == "ordinal", count):
                    name = fold(num2words(number, lang=self.code, to=form))
                    table[name] = table[name.replace("-", " ")] = str(number)
        names = "|".join(map(re.escape, sorted(table, key=len, reverse=True))) or "(?!)"
        return re.compile(rf"\b({names})\b"), table

    def with_digits(self, text: str) -> str:
        """Folded text, with the number words below a hundred as digits."""
        pattern, table = self._numbers
        return pattern.sub(lambda found: table[found[0]], fold(text))

    def speak(self, value: object) -> str:
        """A value as a fixed line says it."""
        from babel import dates, lists, numbers

        match value:
            case None:
                return ""
            case Enum():
                return self.speak(value.value)
            case datetime():
                return f"{self.speak(value.date())}, {self.speak(value.time())}"
            case date():
                return dates.format_date(value, "full", self.locale)
            case time():
                return dates.format_time(value, "short", locale=self.locale).replace("\u202f", " ")
            case int() if not isinstance(value, bool):
                # A year or a reference number reads badly with a separator.
                return str(value)
            case float() | Decimal():
                return numbers.format_decimal(value, locale=self.locale, decimal_quantization=False)
            case str():
                return self._speak_text(value)
            case Mapping():
                return ", ".join(filter(None, map(self.speak, value.values())))
            case list() | tuple() | set() | frozenset():
                return lists.format_list([*map(self.speak, value)], locale=self.locale)
            case _ if hasattr(value, "model_fields_set"):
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
        if re.fullmatch(r"\+\d{7,15}", text):
            import phonenumbers

            with suppress(phonenumbers.NumberParseException):
                number = phonenumbers.parse(text)
                return phonenumbers.format_out_of_country_calling_number(number, self.region)
        return text
