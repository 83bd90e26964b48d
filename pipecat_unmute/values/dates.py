"""Dates, alone or with a time, as people say them. One that has two readings is refused."""

import re
from calendar import monthrange
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import Any

from pipecat_unmute.values.language import Language
from pipecat_unmute.values.times import ISO_TIME, PART_OF_DAY, TwoReadings, read_time

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTH = f"({'|'.join(MONTHS)})"
# The dictionaries translate "this week" and "next week" into these words.
_WEEKS_AHEAD = {"0 week ago": 0, "in 1 week": 1}
# The dictionaries drop these words: "after Friday" would be Friday, and "Friday at 5" the 5th.
_DROPPED_WORDS = (
    r"(?<!\bday )\b(after|before|from|since|by|about|around|cerca|and|an?|y)\b"
    r"|\b(at|um) \d|\b(in|en) \d\d?$"
)
_WITH_WEEKDAY = re.compile(
    rf"(?P<before>.*?)(?:(?P<which>this|next|last) )?(?P<weekday>{'|'.join(WEEKDAYS)})(?P<after>.*)"
)
_BEFORE_A_TIME = re.compile(r"(at|um|a las?|al?|as|alle) ")
# A bare number beside a day is no time: "March 15 2027" is not at 20:27.
_SIGN_OF_A_TIME = re.compile(
    r"\d:\d|\dh|(\d|\b)[ap]\.? ?m\b|clock|noon|mid(day|night)|medi(odia|anoche)|\b(past|to|las?) "
)
# No day or time is longer, and each way of parting the words costs a reading.
_MAX_MOMENT_WORDS = 20
_NO_MOMENT = "it needs a day and then a time. Give it as YYYY-MM-DDTHH:MM"
# 29 February can be eight years away.
_MAX_MONTHS_AWAY = 100
_NO_DAY = "it names no single day. Give it as YYYY-MM-DD"


def read_date(text: str, language: Language, today: date, *, past: bool = False) -> date:
    """A date. With parts left out it is the next such date, or the last if `past`."""
    if iso := re.fullmatch(rf"(\d{{4}})-(\d\d)-(\d\d)([T ]{ISO_TIME})?", text):
        return date(int(iso[1]), int(iso[2]), int(iso[3]))
    said = language.rewrite(text, language.words.dates)
    text = _in_english(said, language)
    has_count = re.search(r"\d\b", language.with_digits(said, ordinals=False))
    # "Next week" has the same translation as "in 1 week", and is no single day.
    if has_count and (days := _days_away(text)):
        if days in language.words.days_or_weeks:
            readings = (today + timedelta(n) for n in (days, language.words.days_or_weeks[days]))
            raise TwoReadings("it could count days or whole weeks. Ask for the day", *readings)
        return today + timedelta(days)
    found = _WITH_WEEKDAY.fullmatch(text)
    if not found:
        return _read_day(text, today, past)
    weekday = WEEKDAYS.index(found["weekday"])
    rest = " ".join(f"{found['before']} {found['after']}".split())
    if not rest:
        return _nearest_weekday(weekday, found["which"], today, past)
    if rest in _WEEKS_AHEAD:
        day = today + timedelta(days=weekday - today.weekday(), weeks=_WEEKS_AHEAD[rest])
        # Sunday starts the week in some countries and ends it in others.
        if found["weekday"] == "sunday":
            raise TwoReadings(_NO_DAY, day, day - timedelta(weeks=1))
        if past or day >= today:
            return day
    if found["before"].strip().isdecimal():
        # "The second Friday of April" is not 2 April.
        raise ValueError(_NO_DAY)
    day = _read_day(rest, today, past)
    if day.weekday() != weekday:
        raise ValueError("the weekday does not match the date. Ask which is meant")
    return day


def _days_away(text: str) -> int | None:
    """The days in "in 2 week" or "3 day ago"."""
    found = re.fullmatch(r"in (\d{1,3}) (day|week)|(\d{1,3}) (day|week) ago", text)
    if not found:
        return None
    count = int(found[1]) if found[1] else -int(found[3])
    return count * (7 if "week" in text else 1)


def read_datetime(text: str, language: Language, today: date, *, past: bool = False) -> datetime:
    """A day and a time of day, in either order."""
    if re.fullmatch(rf"\d{{4}}-\d\d-\d\d[T ]{ISO_TIME}", text):
        return datetime.fromisoformat(text)
    text = language.rewrite(text, language.words.parts_of_day)
    parts = PART_OF_DAY.findall(text)
    marks = "".join(f" <{part}>" for part in parts)
    words = re.sub(r"<\w+>|,|(?<=\d)t(?=\d)", " ", text).split()
    moments = set()
    errors = []
    for day_words, clock in _days_and_clocks(words):
        # The "three" of "three fifteen pm" is no day.
        if language.with_digits(day_words, ordinals=False).replace(" ", "").isdecimal():
            continue
        try:
            day = (
                today if day_words == "today" else read_date(day_words, language, today, past=past)
            )
            moment = datetime.combine(day, read_time(clock + marks, language))
            moments.add(_past_midnight(moment, day_words, clock, parts))
        except ValueError as error:
            errors.append(error)
    if len(moments) == 1:
        return moments.pop()
    # Most ways of parting the words give nonsense, so only an error that says more is passed on.
    for error_found in errors:
        if not moments and re.search("could|does not match", str(error_found)):
            raise error_found
    raise ValueError(_NO_MOMENT)


def _days_and_clocks(words: list[str]) -> Iterator[tuple[str, str]]:
    """Each way to part words into a day and what looks like a time."""
    if len(words) > _MAX_MOMENT_WORDS:
        return
    for cut in range(1, len(words)):
        first, second = " ".join(words[:cut]), " ".join(words[cut:])
        for day, clock in ((first, second), (second, first)):
            if lead_in := _BEFORE_A_TIME.match(clock):
                yield day, clock[lead_in.end() :]
            elif day == "today" or _SIGN_OF_A_TIME.search(clock):
                yield day, clock


def _past_midnight(moment: datetime, day_words: str, clock: str, parts: list[str]) -> datetime:
    """The moment on its calendar day: 1 am on Friday night is on Saturday."""
    if moment.hour >= 12:
        return moment
    if "tonight" in parts:
        return moment + timedelta(days=1)
    is_tonight_or_last = "dawn" in parts and day_words == "today"
    if "night" in parts or is_tonight_or_last or re.search(r"midnight|media ?noche", clock):
        raise ValueError("it could be the night before that day or the night after. Ask which")
    return moment


def date_dictionary(language: Language) -> Any:
    """What dateparser knows of a language, or of English if it lacks that one."""
    from dateparser.data import language_order
    from dateparser.languages.loader import default_loader

    return default_loader.get_locale(language.code if language.code in language_order else "en")


@lru_cache(maxsize=1024)
def _in_english(text: str, language: Language) -> str:
    """A date in dateparser's English, such as "5 march" or, for tomorrow, "in 1 day"."""
    # Only dateparser's dictionaries are used. Its parser finds a date in "3pm" or "a second".
    from dateparser.conf import settings

    def translate(words: str) -> str:
        return str(date_dictionary(language).translate(words, settings=settings))

    digits = language.with_digits(text)
    # "March '27" is a month, and not the 27th.
    if re.search(_DROPPED_WORDS, digits) or re.fullmatch(r"\D*'\d\d", digits):
        raise ValueError(_NO_DAY)
    english = translate(digits)
    # The French "sept" is a month as well as seven.
    if not re.search(_MONTH, english) and re.search(_MONTH, as_written := translate(text)):
        english = as_written
    # "March 20-21" is two days, and not a day in 2021.
    if re.search(_MONTH, english) and re.search(rf"\d ?[-/] ?\d|\d\W+\d+\W+{_MONTH}", english):
        raise ValueError(_NO_DAY)
    return " ".join(re.sub(r"[-/.,']", " ", english).split())


def _nearest_weekday(weekday: int, which: str | None, today: date, past: bool) -> date:
    """The day that a weekday names by itself. `which` is "this", "next", "last" or None."""
    looks_back = which == "last" or (past and which != "next")
    step = timedelta(days=-1 if looks_back else 1)
    day = today + step
    while day.weekday() != weekday:
        day += step
    message = "it could mean this week or another. Ask which"
    if which in ("next", "last"):
        # On a Monday, "next Friday" is in four days to some people and in eleven to others.
        is_this_week = day.isocalendar()[:2] == today.isocalendar()[:2]
        if is_this_week:
            raise TwoReadings(message, day, day + 7 * step)
    elif weekday == today.weekday():
        raise TwoReadings(message, day, today)
    return day


def _read_day(text: str, today: date, past: bool) -> date:
    """The date in English text that has no weekday."""
    if found := re.fullmatch(r"in (\d{1,4}) day", text):
        return today + timedelta(days=int(found[1]))
    if found := re.fullmatch(r"(\d{1,4}) day ago", text):
        return today - timedelta(days=int(found[1]))
    # These two are the translations of "the 5th of this month" and "the 5th of next month".
    if found := re.fullmatch(r"(\d\d?) 0 month ago", text):
        return date(today.year, today.month, int(found[1]))
    if found := re.fullmatch(r"(\d\d?) in 1 month", text):
        return date(*_year_and_month(today, months_ahead=1), int(found[1]))
    year, month, day = _year_month_and_day(text)
    if year:
        # A year with no month is refused by `date`.
        return date(_full_year(year, today, past), month or 0, day)
    return _nearest_date(month, day, today, past)


def _nearest_date(wanted_month: int | None, day: int, today: date, past: bool) -> date:
    """The first such date from today on, or from today back if `past`."""
    for distance in range(_MAX_MONTHS_AWAY):
        year, month = _year_and_month(today, months_ahead=-distance if past else distance)
        if wanted_month not in (None, month):
            continue
        _, days_in_month = monthrange(year, month)
        if 1 <= day <= days_in_month:
            found = date(year, month, day)
            is_on_the_right_side = found <= today if past else found >= today
            if is_on_the_right_side:
                return found
    raise ValueError("there is no such date")


def _year_and_month(today: date, *, months_ahead: int) -> tuple[int, int]:
    years_ahead, month_index = divmod(today.month - 1 + months_ahead, 12)
    return today.year + years_ahead, month_index + 1


def _year_month_and_day(text: str) -> tuple[str | None, int | None, int]:
    """The year as it was written, the month and the day."""
    month_name = re.search(_MONTH, text)
    # The numbers are put in the order month, day, year.
    numbers = re.sub(_MONTH, "", text, count=1).split()
    starts_with_year = re.fullmatch(r"\d{4} \S+ \d\d?", text)
    if starts_with_year:
        numbers = [*numbers[1:], numbers[0]]
    elif not month_name and len(numbers) > 1 and all(map(str.isdecimal, numbers[:2])):
        # In "25 3" only the smaller number can be the month, while in "4 3" either can.
        smaller, larger = sorted(numbers[:2], key=int)
        if int(smaller) != int(larger) and int(larger) <= 12:
            raise ValueError("the day and the month could be either way round. Ask for the month")
        numbers[:2] = smaller, larger
    if month_name:
        numbers.insert(0, str(MONTHS.index(month_name[0]) + 1))
    in_order = r"(?:(?P<month>\d\d?) )?(?P<day>\d\d?)(?: (?P<year>\d\d|\d{4}))?"
    found = re.fullmatch(in_order, " ".join(numbers))
    if not found or (month_name and not found["month"]):
        raise ValueError(_NO_DAY)
    month = int(found["month"]) if found["month"] else None
    return found["year"], month, int(found["day"])


def _full_year(written: str, today: date, past: bool) -> int:
    """A year of four digits. One of two must be last year or at most ten ahead, unless `past`."""
    if len(written) == 4:
        return int(written)
    years_ago = (today.year - int(written)) % 100
    if past or years_ago <= 1:
        return today.year - years_ago
    years_ahead = 100 - years_ago
    if years_ahead <= 10:
        return today.year + years_ahead
    raise ValueError("the century is not clear. Give the year with four digits")
