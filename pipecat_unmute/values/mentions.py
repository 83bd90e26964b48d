"""Finds the days, times, numbers and choices in an utterance, by reading its spans."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from functools import cached_property, lru_cache
from itertools import count, groupby
from typing import Any, NamedTuple

from pipecat_unmute.values.amounts import number_readings
from pipecat_unmute.values.dates import MONTHS, WEEKDAYS, date_dictionary, read_date
from pipecat_unmute.values.language import Language
from pipecat_unmute.values.spoken import Reader
from pipecat_unmute.values.times import TwoReadings, read_time
from pipecat_unmute.values.utterance import Utterance, split_words

_MAX_SPAN_WORDS = 9
# A longer run of numbers is a dictation, and holds no day or time.
_MAX_RUN_WORDS = 3 * _MAX_SPAN_WORDS
# `stem` removes at most this many letters, as from "booking".
_MAX_ENDING = 3
_EVENING_HOUR = 18
_AND = ("and", "y")
# These stand in times, and as often between plain numbers.
_WEAK_WORDS = ("a", "las", "to", "para", "y", "con")
# Reading a date is slow, and a turn of nothing but numbers has thousands of spans.
_MAX_DATE_READS = 100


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
        self.reader = reader
        self._language = reader.language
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
        time_words = self._language.words.time_words
        runs = self._runs(lambda word: word in time_words)
        return list(_longest_readable(runs, self._read_clock_time))

    @cached_property
    def times(self) -> list[Mention]:
        """The times. With no clock time, numbers count, as in "at three thirty"."""
        if self.clock_times:
            return self.clock_times
        times = []
        for number in self.numbers:
            is_hour = self._stands_alone(number.span, after=self._language.words.before_an_hour)
            if is_hour and (readings := self._read_time(number.span)):
                times.append(Mention(number.span, readings))
        return times

    @cached_property
    def numbers(self) -> list[Mention]:
        """The numbers that are no part of a clock time or a date."""
        if not any(map(self._language.is_number, self._words)):
            return []
        # A lone "5" can be a day, and it is still a number.
        days = [day for day in self.dates() if not all(map(self._is_plain_number, day.span))]
        unclear = [found for found in self.clock_times if self._could_be_a_count(found.span)]
        taken = _indexes_of([*self.clock_times, *days]) - _indexes_of(unclear)
        words = self._language.words
        joining_words = (*words.decimal_points, *words.money_words, *_AND)
        runs = self._runs(lambda word: word in joining_words, without=taken, across_commas=False)
        return [mention for run in runs for mention in self._read_amounts(run)]

    def choices(self, options: Sequence[Any]) -> list[Mention]:
        """The options. "Premium economy" is no mention of "economy"."""
        found = []
        for option in options:
            found += [Mention(span, (option,)) for span in self.spans_of(str(option))]
        longest = [mention for mention in found if not _is_inside_another(mention, found)]
        return sorted(longest, key=lambda mention: mention.span.start)

    def calendar_words(self) -> set[str]:
        """The words about days and times, also where they name none: "week", "evening"."""
        known = _date_words(self._language).names.union(self._language.words.time_words)
        return {word.text for word in self.utterance.unknown if word.text in known}

    @cached_property
    def names_a_period(self) -> bool:
        """Whether it speaks of a week or a month, which a later "Friday" may be meant to be in."""
        periods = _date_words(self._language).periods
        return any(word.text in periods for word in self.utterance.unknown)

    def has_part_of_day(self, span: range) -> bool:
        """Whether some words hold "morning", "tonight" or the like."""
        return "<" in self._with_parts_of_day(span)

    def spans_of(self, text: str) -> list[range]:
        """Where whole words make up a text, however it is spaced: "blow dry", "D A N A"."""
        wanted = stem("".join(map(self._as_digits, split_words(text))))
        words = self._words_with_digits
        spans = []
        for start, first_word in enumerate(words):
            if first_word[0] != wanted[:1]:
                continue
            joined = ""
            for index in range(start, len(words)):
                joined += words[index]
                if len(joined) >= len(wanted) and stem(joined) == wanted:
                    spans.append(range(start, index + 1))
                is_too_long = len(joined) > len(wanted) + _MAX_ENDING
                # The last letter is not compared, as the stem of "colour" is "color".
                if is_too_long or not wanted.startswith(joined[: len(wanted) - 1]):
                    break
        return spans

    @cached_property
    def _words_with_digits(self) -> list[str]:
        return [self._as_digits(word) for word in self._words]

    def _as_digits(self, word: str) -> str:
        if self._language.is_number(word) and word.isalpha():
            return self._language.with_digits(word)
        return word

    def _find_dates(self, past: bool) -> list[Mention]:
        names, fillers, _ = _date_words(self._language)
        reads_so_far = count()

        def read(span: range) -> tuple[Any, ...]:
            if not self._could_be_a_date(span, names) or next(reads_so_far) >= _MAX_DATE_READS:
                return ()
            return self._read_date(span, past)

        in_a_time = _indexes_of(self.clock_times)
        runs = list(self._runs(lambda word: word in names or word in fillers, without=in_a_time))
        mentions = []
        # The reads can run out, so the last words are read first, as they count most.
        for run in reversed(runs):
            found = list(_longest_readable([run], read))
            unread = set(run) - _indexes_of(found)
            is_partial = any(self._words[index] in names for index in unread)
            mentions += [Mention(day.span, day.readings, is_partial) for day in found]
        # The "tonight" of "at 8 tonight" is part of the time, and names the day as well.
        for clock in self.clock_times:
            if "today" in self._with_parts_of_day(clock.span):
                mentions.append(Mention(clock.span, (self.reader.today,)))
        if any(map(self._is_after_midnight, self.clock_times)):
            mentions = [_with_next_day(mention) for mention in mentions]
        return sorted(mentions, key=lambda mention: mention.span.start)

    def _with_parts_of_day(self, span: range) -> str:
        return self._language.rewrite(self._text(span), self._language.words.parts_of_day)

    def _is_after_midnight(self, clock: Mention) -> bool:
        """Whether a time is in the small hours of a night, which may be on the next day."""
        is_at_night = re.search("night|noche", self._with_parts_of_day(clock.span))
        return bool(is_at_night) and all(reading.hour < 12 for reading in clock.readings)

    def _could_be_a_count(self, span: range) -> bool:
        """Whether a time is like that of "a table for 4 tonight"."""
        text = self._language.with_digits(self._with_parts_of_day(span))
        return bool(re.fullmatch(r"\d+ (today <\w+>|<tonight>)", text))

    def _could_be_a_date(self, span: range, names: frozenset[str]) -> bool:
        words = self._words[span.start : span.stop]
        # "For 4 days from today" is a length of time.
        if "from" in words and self._word_before(span) == "for":
            return False
        if "today" in self._with_parts_of_day(span):
            return True
        if not names.isdisjoint(words) or re.search(r"\d[-/]\d", self._text(span)):
            return True
        if not all(map(self._language.is_number, words)):
            return False
        # A lone number is a day in "the 5th", and not in "the second one" or "5 people".
        if re.fullmatch(r"\d+[a-z]+", words[-1]):
            return True
        return self._stands_alone(span, after=self._language.words.before_a_day, at_the_end=True)

    def _read_date(self, span: range, past: bool) -> tuple[Any, ...]:
        try:
            return (read_date(self._text(span), self._language, self.reader.today, past=past),)
        except TwoReadings as both:
            return both.readings
        except ValueError, ArithmeticError:
            return ()

    def _read_clock_time(self, span: range) -> tuple[time, ...]:
        # Numbers alone are no clock time, and "1 night" is the length of a stay.
        if all(self._is_plain_number(index) or self._words[index] == "night" for index in span):
            return ()
        # "2 hours" is a length of time, and "good evening" names no part of the day.
        is_a_length = len(span) == 2 and self._words[span[-1]] in ("hours", "horas")
        if is_a_length or self._word_before(span) == "good":
            return ()
        # "At ten dollars" is a price.
        if "$" in self._language.rewrite(
            f"1 {self._word_after(span)}", self._language.words.amounts
        ):
            return ()
        # "Las 3" and "5 to 10" may be only numbers.
        if all(self._is_plain_number(index) or self._words[index] in _WEAK_WORDS for index in span):
            return ()
        for word in self._words[span.start : span.stop]:
            # An ordinal is no time, but the Spanish "cuarto" is a quarter as well as a fourth.
            if self._language.is_ordinal(word) and word not in self._language.words.time_words:
                return ()
        readings = self._read_time(span)
        # "For 4 tonight" counts people, while "for 8 tonight" may well be a time.
        follows_for = self._word_before(span) in self._language.words.before_a_count
        if follows_for and self._could_be_a_count(span):
            return tuple(reading for reading in readings if reading.hour >= _EVENING_HOUR)
        return readings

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
        # "Ten to 5 pm" may also be a range, or a change from one time to another.
        if re.match(r"(at )?(?!quarter|cuarto)\w+ (to|till?|para) ", text):
            return found, time((found.hour + 1) % 24)
        return (found,)

    def _read_amounts(self, run: range) -> Iterator[Mention]:
        """The prices and fractions in a run, and the plain numbers around them."""
        money_words = self._language.words.money_words

        def read(span: range) -> tuple[Decimal, ...]:
            words = self._words[span.start : span.stop]
            if not any(word in money_words for word in words) or words in (["a"], ["un"]):
                return ()
            # A price must not begin inside a number, as at the "fifty" of "twelve fifty dollars".
            if span.start > run.start and self._is_plain_number(span.start - 1):
                return ()
            readings = number_readings(self._text(span), self._language)
            if not readings:
                return ()
            # The field may count cents, or pounds of weight, so the numbers count too.
            parts = [reading for found in self._plain_numbers(span) for reading in found.readings]
            return tuple(dict.fromkeys([*sorted(readings), *parts]))

        start = run.start
        for amount in _longest_readable([run], read):
            yield from self._plain_numbers(range(start, amount.span.start))
            yield amount
            start = amount.span.stop
        yield from self._plain_numbers(range(start, run.stop))

    def _plain_numbers(self, span: range) -> Iterator[Mention]:
        money_words = self._language.words.money_words
        for is_money, group in groupby(span, lambda index: self._words[index] in money_words):
            if not is_money:
                indexes = list(group)
                yield from self._read_numbers(range(indexes[0], indexes[-1] + 1))

    def _read_numbers(self, run: range) -> Iterator[Mention]:
        indexes = [index for index in run if self._is_plain_number(index)]
        if not indexes:
            return
        span = range(indexes[0], indexes[-1] + 1)
        if self._counts_nothing(span):
            return
        parts = self._in_digits(self._text(span)).split()
        if len(parts) == 3 and parts[1] in _AND:
            # "Two and three" are two numbers.
            middle = next(index for index in span if index not in indexes)
            yield from self._read_numbers(range(span.start, middle))
            yield from self._read_numbers(range(middle + 1, span.stop))
        elif readings := self._number_readings(parts):
            yield Mention(span, readings)

    def _counts_nothing(self, span: range) -> bool:
        """Whether number words are used in another sense, as in "that one" or a lone "oh"."""
        with_neighbours = range(max(span.start - 1, 0), min(span.stop + 1, len(self._words)))
        if re.search(self._language.words.not_numbers, self._text(with_neighbours)):
            return True
        return self._text(span) == "oh"

    def _in_digits(self, text: str) -> str:
        if (number := self._language.whole_number(text)) is not None:
            return str(number)
        # It is several numbers, as in "twelve fifty". A year is two: 1999 may be the price 19.99.
        digits = self._language.with_digits(text)
        is_a_year = text[0].isalpha() and re.fullmatch(r"(19|20)\d\d", digits)
        return f"{digits[:2]} {digits[2:]}" if is_a_year else digits

    def _number_readings(self, parts: list[str]) -> tuple[Decimal, ...]:
        point = next((part for part in parts if part in self._language.words.decimal_points), None)
        digits = [part for part in parts if part[0].isdecimal()]
        if len(digits) == 1 and (scaled := number_readings(" ".join(parts), self._language)):
            return tuple(sorted(scaled))
        if point:
            spellings = ["".join("." if part == point else part for part in parts)]
        elif len(digits) < 2 or not all(map(str.isdecimal, digits)):
            spellings = digits
        else:
            # "Twelve fifty" is 1250 or 12.50.
            spellings = ["".join(digits), f"{digits[0]}.{''.join(digits[1:])}"]
        readings = (sorted(number_readings(spelling, self._language)) for spelling in spellings)
        return tuple(number for numbers in readings for number in numbers)

    def _is_plain_number(self, index: int) -> bool:
        """Whether a word is like "5" or "five", and not like "fifth", "5pm" or "5/3"."""
        word = self._words[index]
        if self._language.is_ordinal(word) or re.search(r"\d[-:/a-z]", word):
            return False
        return self._language.is_number(word)

    def _stands_alone(self, span: range, *, after: Sequence[str], at_the_end: bool = False) -> bool:
        """Whether a number is all that was said, or follows one of the words in `after`.

        With `at_the_end`, no unknown word may follow it in its clause, as in "the 5 people".
        """
        words = self.utterance.words
        if all(word.kinds for index, word in enumerate(words) if index not in span):
            return not self.utterance.has("doubt")
        if span.start == 0 or self._words[span.start - 1] not in after:
            return False
        if not at_the_end:
            return True
        ends_its_clause = span.stop == self.utterance.clause_of(span[-1]).stop
        return ends_its_clause or bool(words[span.stop].kinds)

    def _runs(
        self,
        belongs: Callable[[str], bool],
        *,
        without: Collection[int] = (),
        across_commas: bool = True,
    ) -> Iterator[range]:
        """Each stretch of numbers and of words that belong among them."""
        words = self.utterance.words
        start = None
        for index, word in enumerate(words):
            fits = index not in without and (
                belongs(word.text) or self._language.is_number(word.text)
            )
            if start is not None:
                is_cut_off = not across_commas and words[index - 1].clause != word.clause
                if is_cut_off or not fits:
                    yield range(start, index)
                    start = None
            if start is None and fits:
                start = index
        if start is not None:
            yield range(start, len(words))

    def _word_before(self, span: range) -> str:
        return self._words[span.start - 1] if span.start else ""

    def _word_after(self, span: range) -> str:
        return self._words[span.stop] if span.stop < len(self._words) else ""

    def _text(self, span: range) -> str:
        return " ".join(self._words[span.start : span.stop])


def _longest_readable(
    runs: Iterable[range], read: Callable[[range], tuple[Any, ...]]
) -> Iterator[Mention]:
    """From left to right, the longest spans that can be read."""
    for run in runs:
        if len(run) > _MAX_RUN_WORDS:
            continue
        start = run.start
        while start < run.stop:
            furthest = min(run.stop, start + _MAX_SPAN_WORDS)
            for stop in range(furthest, start, -1):
                span = range(start, stop)
                if readings := read(span):
                    yield Mention(span, readings)
                    start = stop
                    break
            else:
                start += 1


def _with_next_day(mention: Mention) -> Mention:
    next_days = [day + timedelta(days=1) for day in mention.readings if day < date.max]
    return Mention(mention.span, (*mention.readings, *next_days), mention.is_partial)


def _indexes_of(mentions: Iterable[Mention]) -> set[int]:
    return {index for mention in mentions for index in mention.span}


def _is_inside_another(mention: Mention, others: Iterable[Mention]) -> bool:
    return any(set(mention.span) < set(other.span) for other in others)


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


class _DateWords(NamedTuple):
    """The words of a language's dates.

    Attributes:
        names: Words that show a date, such as "May" and "week".
        fillers: Other words that a date can hold, such as "of" and "next".
        periods: The names of the months, and the words for a week and a month.
    """

    names: frozenset[str]
    fillers: frozenset[str]
    periods: frozenset[str]


@lru_cache(maxsize=64)
def _date_words(language: Language) -> _DateWords:
    dictionary = date_dictionary(language).info
    names = []
    for english in ("day", "week", "month", *WEEKDAYS, *MONTHS):
        names += dictionary[english]
    fillers = set(language.words.date_words)
    # These are phrases such as "tomorrow" and "next week", listed by meaning: "in 1 week".
    for meaning, phrases in dictionary["relative-type"].items():
        if not re.search("day|week|month", meaning):
            continue
        for words in map(split_words, phrases):
            fillers.update(words)
            if len(words) == 1:
                names += words
    # Short forms such as "mo" and "we" are too often other words.
    long_names = {word for word in split_words(" ".join(names)) if len(word) > 2}
    periods = (word for name in ("week", "month", *MONTHS) for word in dictionary[name])
    return _DateWords(
        frozenset(long_names | {"tonight", "fortnight"}),
        frozenset(fillers),
        frozenset(long_names.intersection(split_words(" ".join(periods)))),
    )
