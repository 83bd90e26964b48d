"""Finds the days, times, numbers and choices in an utterance, by reading its spans."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from functools import cached_property, lru_cache
from itertools import count
from typing import Any

from pipecat_unmute.errors import InvalidValue
from pipecat_unmute.values.dates import WEEKDAYS, TwoReadings, read_date, read_time
from pipecat_unmute.values.language import Language
from pipecat_unmute.values.spoken import Reader
from pipecat_unmute.values.utterance import Utterance, split_words

_LONGEST_SPAN = 9
# Reading a date is slow, and a turn of nothing but numbers has thousands of spans.
_MAX_DATE_READS = 100
_MONTHS = "january february march april may june july august september october november december"


@dataclass(frozen=True, repr=False)
class Mention:
    """Some words of an utterance, and each value that they could mean.

    Attributes:
        is_partial: The words beside it belong to it and could not be read, as in "Friday week".
    """

    span: range
    readings: tuple[Any, ...]
    is_partial: bool = False


class Mentions:
    """The mentions in one utterance. Each kind is looked for when it is first wanted."""

    def __init__(self, utterance: Utterance, reader: Reader) -> None:
        self.utterance = utterance
        self.reader, self._language = reader, reader.language
        self._words = [word.text for word in utterance.words]
        self._dates: dict[bool, list[Mention]] = {}

    def dates(self, *, past: bool = False) -> list[Mention]:
        """The days. With parts left out each is the next such day, or the last if `past`."""
        if past not in self._dates:
            self._dates[past] = self._find_dates(past)
        return self._dates[past]

    @cached_property
    def clock_times(self) -> list[Mention]:
        """The times that can be nothing else: "3 pm" or "15:30", and not a lone "3"."""
        words = self._language.words.time_words

        def read(span: range) -> tuple[Any, ...]:
            # "1 night" is a stay.
            if all(self._is_plain_number(i) or self._words[i] == "night" for i in span):
                return ()
            # The Spanish "cuarto" is a quarter as well as a fourth.
            said = self._words[span.start : span.stop]
            if any(self._language.is_ordinal(word) and word not in words for word in said):
                return ()
            return self._read_time(span)

        return [*self._longest(self._runs(lambda word: word in words), read)]

    @cached_property
    def times(self) -> list[Mention]:
        """The times. With no clock time, numbers count, as in "at three thirty"."""
        if self.clock_times:
            return self.clock_times
        marks = self._language.words.before_an_hour
        hours = (n.span for n in self.numbers if self._stands_alone(n.span, after=marks))
        return [Mention(span, readings) for span in hours if (readings := self._read_time(span))]

    @cached_property
    def numbers(self) -> list[Mention]:
        """The numbers that are no part of a clock time or a date."""
        if not any(map(self._language.is_number, self._words)):
            return []
        days = (day for day in self.dates() if not all(map(self._is_plain_number, day.span)))
        taken = {index for other in (*self.clock_times, *days) for index in other.span}
        joins = (*self._language.words.number_words, "and", "y")
        runs = self._runs(lambda word: word in joins, without=taken, across_commas=False)
        return [mention for run in runs for mention in self._read_numbers(run)]

    def choices(self, options: Sequence[Any]) -> list[Mention]:
        """The options. "Premium economy" is no mention of "economy"."""
        found = [Mention(span, (o,)) for o in options for span in self.spans_of(str(o))]
        longest = [m for m in found if not any(set(m.span) < set(other.span) for other in found)]
        return sorted(longest, key=lambda mention: mention.span.start)

    def calendar_words(self) -> set[str]:
        """The words about days and times, also where they name none: "week", "evening"."""
        names = _date_words(self._language)[0].union(self._language.words.time_words)
        return {word.text for word in self.utterance.unknown if word.text in names}

    def spans_of(self, text: str) -> list[range]:
        """Where whole words make up a text, however it is spaced: "blow dry", "D A N A"."""
        wanted = stem("".join(map(self._as_digits, split_words(text))))
        spans = []
        starts = (i for i, word in enumerate(self._digit_words) if word[0] == wanted[:1])
        for start in starts:
            joined = ""
            for stop in range(start + 1, len(self._words) + 1):
                joined += self._digit_words[stop - 1]
                if len(joined) >= len(wanted) and stem(joined) == wanted:
                    spans.append(range(start, stop))
                # A stem can lose three letters, so a longer text may yet match.
                if len(joined) > len(wanted) + 3 or not wanted.startswith(
                    joined[: len(wanted) - 1]
                ):
                    break
        return spans

    @cached_property
    def _digit_words(self) -> list[str]:
        return [*map(self._as_digits, self._words)]

    def _as_digits(self, word: str) -> str:
        is_number = self._language.is_number(word)
        return self._language.with_digits(word) if is_number and word.isalpha() else word

    def _find_dates(self, past: bool) -> list[Mention]:
        names, others = _date_words(self._language)
        marks = self._language.words.before_a_day
        clock = {index for mention in self.clock_times for index in mention.span}

        reads = count()

        def read(span: range) -> tuple[Any, ...]:
            words = self._words[span.start : span.stop]
            if names.isdisjoint(words) and not re.search(r"\d[-/]\d", self._text(span)):
                # A lone number is a day in "the 5th", and not in "the second one" or "5 people".
                is_written = re.fullmatch(r"\d+[a-z]+", words[-1])
                if not all(map(self._language.is_number, words)):
                    return ()
                if not (is_written or self._stands_alone(span, after=marks, at_the_end=True)):
                    return ()
            if next(reads) >= _MAX_DATE_READS:
                return ()
            try:
                return (read_date(self._text(span), self._language, self.reader.today, past=past),)
            except TwoReadings as both:
                return both.readings
            except (ValueError, ArithmeticError):
                return ()

        runs = [*self._runs(lambda word: word in names or word in others, without=clock)]
        mentions = []
        # The last words are read first, as they count most.
        for run in reversed(runs):
            found = [*self._longest([run], read)]
            read_places = {index for mention in found for index in mention.span}
            unread = any(self._words[i] in names for i in run if i not in read_places)
            mentions += [Mention(mention.span, mention.readings, unread) for mention in found]
        return sorted(mentions, key=lambda mention: mention.span.start)

    def _read_time(self, span: range) -> tuple[time, ...]:
        text = self._text(span)
        try:
            found = read_time(text, self._language)
        except TwoReadings as both:
            return tuple(reading for reading in both.readings if isinstance(reading, time))
        except ValueError:
            return ()
        # The reader takes "10:30" for the 24-hour clock, as models write it. Callers do not.
        if re.fullmatch(r"1[012]:\d\d", text):
            return found, found.replace(hour=(found.hour + 12) % 24)
        return (found,)

    def _read_numbers(self, run: range) -> Iterator[Mention]:
        places = [index for index in run if self._is_plain_number(index)]
        if not places:
            return
        span = range(places[0], places[-1] + 1)
        around = self._text(range(max(span.start - 1, 0), min(span.stop + 1, len(self._words))))
        if re.search(self._language.words.not_numbers, around) or self._text(span) == "oh":
            return
        parts = self._in_digits(self._text(span)).split()
        if len(parts) == 3 and parts[1] in ("and", "y"):
            # "Two and three" are two numbers.
            middle = next(index for index in span if index not in places)
            yield from self._read_numbers(range(span.start, middle))
            yield from self._read_numbers(range(middle + 1, span.stop))
        elif readings := self._number_readings(parts):
            yield Mention(span, readings)

    def _in_digits(self, text: str) -> str:
        from text_to_num import text2num

        try:
            return str(text2num(text, self._language.code))
        except ValueError:
            # It is several numbers, as in "twelve fifty", or a language that text2num lacks.
            return self._language.with_digits(text)

    def _number_readings(self, parts: list[str]) -> tuple[Decimal, ...]:
        point = next((p for p in parts if p in self._language.words.number_words), None)
        digits = [part for part in parts if part[0].isdecimal()]
        if point:
            spellings = ["".join("." if part == point else part for part in parts)]
        elif len(digits) < 2 or not all(map(str.isdecimal, digits)):
            spellings = digits
        else:
            # "Twelve fifty" is 1250 or 12.50.
            spellings = ["".join(digits), f"{digits[0]}.{''.join(digits[1:])}"]
        readings = []
        for spelling in spellings:
            with suppress(InvalidValue):
                readings.append(Decimal(self.reader.read("", spelling, {"type": "number"})))
        return tuple(readings)

    def _is_plain_number(self, index: int) -> bool:
        word = self._words[index]
        is_plain = not (self._language.is_ordinal(word) or re.search(r"\d[-:/a-z]", word))
        return self._language.is_number(word) and is_plain

    def _stands_alone(self, span: range, *, after: Sequence[str], at_the_end: bool = False) -> bool:
        """Whether a number is all that was said, or follows one of some words."""
        words = self.utterance.words
        if all(word.kinds for index, word in enumerate(words) if index not in span):
            return not self.utterance.has("doubt")
        if span.start == 0 or self._words[span.start - 1] not in after:
            return False
        rest = range(span.stop, self.utterance.clause_of(span[-1]).stop)
        return not (at_the_end and rest and not words[rest[0]].kinds)

    def _runs(
        self,
        belongs: Callable[[str], bool],
        *,
        without: set[int] | frozenset[int] = frozenset(),
        across_commas: bool = True,
    ) -> Iterator[range]:
        """Each stretch of numbers and of words that belong among them."""
        words, start = self.utterance.words, None
        for index, word in enumerate(words):
            fits = index not in without and (
                belongs(word.text) or self._language.is_number(word.text)
            )
            is_apart = not across_commas and index > 0 and words[index - 1].clause != word.clause
            if start is not None and (is_apart or not fits):
                yield range(start, index)
                start = None
            if start is None and fits:
                start = index
        if start is not None:
            yield range(start, len(words))

    def _longest(
        self, runs: Iterator[range] | list[range], read: Callable[[range], tuple[Any, ...]]
    ) -> Iterator[Mention]:
        """From left to right, the longest spans that can be read."""
        # A longer stretch is a dictation, and holds no day or time.
        for run in (run for run in runs if len(run) <= 3 * _LONGEST_SPAN):
            start = run.start
            while start < run.stop:
                stops = range(min(run.stop, start + _LONGEST_SPAN), start, -1)
                tries = (Mention(span := range(start, stop), read(span)) for stop in stops)
                found = next((mention for mention in tries if mention.readings), None)
                if found:
                    yield found
                start = found.span.stop if found else start + 1

    def _text(self, span: range) -> str:
        return " ".join(self._words[span.start : span.stop])


def stem(word: str) -> str:
    """A word without the endings that differ between "colours", "colored" and "colour"."""
    if len(word) > 4:
        word = re.sub(r"(?<=\w{4})(ing|ed|es)$|(?<=[^\Ws\d])s$", "", word)
    return re.sub(r"(?<=\w{3})our$", "or", word)


def could_mean(mention: Mention, day: date, today: date) -> bool:
    """Whether a day may be what a mention meant in its context: "Friday", but of next week."""
    is_near = abs(day - today).days <= 366
    return is_near and any(
        reading.weekday() == day.weekday() or reading.day == day.day for reading in mention.readings
    )


@lru_cache(maxsize=64)
def _date_words(language: Language) -> tuple[frozenset[str], frozenset[str]]:
    """The words that show a date, such as "May" and "week", and the others that one can hold."""
    from dateparser.data import language_order
    from dateparser.languages.loader import default_loader

    info = default_loader.get_locale(
        language.code if language.code in language_order else "en"
    ).info
    units = [name for key in ("day", "week", "month") for name in info[key]]
    calendar = [name for key in (*WEEKDAYS, *_MONTHS.split()) for name in info[key]]
    relative = [
        split_words(phrase)
        for meaning, phrases in info["relative-type"].items()
        if re.search("day|week|month", meaning)
        for phrase in phrases
    ]
    single = [words[0] for words in relative if len(words) == 1]
    names = {word for word in split_words(" ".join([*units, *calendar, *single])) if len(word) > 2}
    others = {word for words in relative for word in words}
    return frozenset(names | {"tonight"}), frozenset(others | {*language.words.date_words})
