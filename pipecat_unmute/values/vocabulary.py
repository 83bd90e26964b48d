"""The words in which English and Spanish callers say dates, times, numbers and addresses."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Vocabulary:
    """What no library knows about a language. Patterns match text that `fold` has been over.

    Attributes:
        symbols: The symbol for each word in a dictation, such as "@" for "at".
        repeats: How often a word repeats the next character, as in "double five".
        dates: Replacements, made in order, that turn a date into words that dateparser knows.
        times: Replacements, made in order, that turn a time into a form such as "3 30 pm".
        date_words: What a date can hold beside numbers and the names that dateparser knows.
        time_words: What a time can hold beside numbers.
        decimal_points: The words for a decimal point.
        before_a_day: Words after which a lone number is a day, as in "the 5th".
        before_an_hour: Words after which a lone number is an hour, as in "at 5".
        not_numbers: Matches a number word that counts nothing, as in "that one". It is given the
            word on each side too. The default matches nothing.
    """

    symbols: Mapping[str, str] = field(default_factory=dict)
    repeats: Mapping[str, int] = field(default_factory=dict)
    dates: Mapping[str, str] = field(default_factory=dict)
    times: Mapping[str, str] = field(default_factory=dict)
    date_words: tuple[str, ...] = ()
    time_words: tuple[str, ...] = ()
    decimal_points: tuple[str, ...] = ()
    before_a_day: tuple[str, ...] = ()
    before_an_hour: tuple[str, ...] = ()
    not_numbers: str = "(?!)"


_ENGLISH = Vocabulary(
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
    decimal_points=("point",),
    before_a_day=("the",),
    before_an_hour=("at", "around", "about", "by", "say"),
    not_numbers=r"(the|that|this|which|no|any|first|second|third|last|other|new) one( |$)"
    r"|one (moment|second|sec|minute)",
)
_SPANISH = Vocabulary(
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
    decimal_points=("coma",),
    before_a_day=("el", "dia"),
    before_an_hour=("las", "la"),
)
_BY_LANGUAGE = {"en": _ENGLISH, "es": _SPANISH}


def vocabulary_for(code: str) -> Vocabulary:
    """The words of a language. One that is not listed gets only the English symbols."""
    return _BY_LANGUAGE.get(code, Vocabulary(symbols=_ENGLISH.symbols))
