"""Dates and times as people say them. One that has two readings is refused."""

import re
from calendar import monthrange
from datetime import date, datetime, time, timedelta
from typing import Literal

from pipecat_unmute.values.language import Language, fold

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = r"((?:jan|febr)uary|march|april|may|june|july|august|(?:septem|octo|novem|decem)ber)"
# The dictionaries translate "this week" and "next week" into these words.
_WEEKS_AHEAD = {"0 week ago": 0, "in 1 week": 1}
_ISO_TIME = r"\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?"
# The dictionaries drop these words: "after Friday" would be Friday, and "Friday at 5" the 5th.
_DROPPED_WORDS = (
    r"(?<!\bday )\b(after|before|from|since|by|about|around|cerca|and|an?|y)\b"
    r"|\b(at|um) \d|\b(in|en) \d\d?$"
)
_WITH_WEEKDAY = re.compile(
    rf"(?P<before>.*?)(?:(?P<which>this|next|last) )?(?P<weekday>{'|'.join(WEEKDAYS)})(?P<after>.*)"
)
_CLOCK = re.compile(
    r"""
    (?P<hour>\d\d?)
    (?: [:.h -]* (?P<minute>\d\d|0[ ]\d)     # 3:05, 3h05, or "3 0 5" from "three oh five"
        (?: : (?P<second>\d\d) )?
    )?
    [ ]?
    (?: h                                    # 15h
      | (?P<a_or_p>[ap]) \.? [ ]? m          # pm or p.m
      | (?P<part_of_day>morning|night)
    )?
    """,
    re.VERBOSE,
)
_BETWEEN_DAY_AND_TIME = re.compile(
    r"""
    [ ] (?: at | a[ ]las? | um | a ) [ ]             # Friday at 3
  | (?: [ ] | (?<=\d)t )                             # A space or the T of an ISO date, before
    (?= \d\d? (?: : | h | [ ]?[ap]\.?[ ]?m\b ) )     # 15:30, 15h or 3 pm.
    """,
    re.VERBOSE,
)
# 29 February can be eight years away.
_MAX_MONTHS_AWAY = 100
_NO_DAY = "it names no single day. Give it as YYYY-MM-DD"


class TwoReadings(ValueError):
    """Words that could mean either of two days, or either of two times."""

    def __init__(self, message: str, *readings: date | time) -> None:
        super().__init__(message)
        self.readings = readings


def read_date(text: str, language: Language, today: date, *, past: bool = False) -> date:
    """A date. With parts left out it is the next such date, or the last if `past`."""
    if iso := re.fullmatch(rf"(\d{{4}})-(\d\d)-(\d\d)([T ]{_ISO_TIME})?", text):
        return date(int(iso[1]), int(iso[2]), int(iso[3]))
    text = _in_english(language.rewrite(text, language.words.dates), language)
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


def read_time(text: str, language: Language) -> time:
    """A time of day. `HH:MM` is on the 24-hour clock, as the model is told to write it."""
    if re.fullmatch(_ISO_TIME, text):
        return time.fromisoformat(text)
    text = language.with_digits(language.rewrite(text, language.words.times))
    text = _without_quarter_to(text)
    clock = _CLOCK.fullmatch(text)
    if not clock:
        raise ValueError("it is not a time of day. Give it as 24-hour HH:MM")
    hour = int(clock["hour"])
    minute = int((clock["minute"] or "0").replace(" ", ""))
    second = int(clock["second"] or "0")
    half = _half_of_day(clock, hour)
    if (half == "am" and hour > 12) or (half == "pm" and hour == 0):
        raise ValueError("the hour does not match the part of the day. Ask which is meant")
    if half == "am" and hour == 12:
        hour = 0
    elif half == "pm" and hour < 12:
        hour += 12
    elif half is None and 1 <= hour <= 12 and not _is_24_hour_form(text):
        morning = time(hour % 12, minute)
        evening = time(hour % 12 + 12, minute)
        message = "it could be morning or evening. Give it as 24-hour HH:MM"
        raise TwoReadings(message, morning, evening)
    return time(hour, minute, second)


def _without_quarter_to(text: str) -> str:
    """Text with "quarter to 3 pm" as "2 45 pm"."""
    # With am or pm, a quarter to twelve could be either side of noon, so it is left unread.
    found = re.fullmatch(r"quarter to (?!12 ?[ap])(?P<hour>\d\d?)(?P<rest> ?[a-z. ]*)", text)
    if not found:
        return text
    hour = int(found["hour"])
    hour_before = 12 if hour == 1 else hour - 1
    return f"{hour_before} 45{found['rest']}"


def _half_of_day(clock: re.Match[str], hour: int) -> Literal["am", "pm"] | None:
    if clock["a_or_p"]:
        return "am" if clock["a_or_p"] == "a" else "pm"
    if clock["part_of_day"] == "night":
        # "2 at night" and "12 at night" are after midnight, and "9 at night" is before it.
        return "am" if hour < 6 or hour == 12 else "pm"
    # People say "12 in the morning" for both noon and midnight.
    if clock["part_of_day"] == "morning" and hour != 12:
        return "am"
    return None


def _is_24_hour_form(text: str) -> bool:
    """Whether a time is like "09 30" or "10:30", and not like "9:30"."""
    return bool(re.fullmatch(r"0.*|\d\d:\d\d(:\d\d)?", text))


def read_datetime(text: str, language: Language, today: date, *, past: bool = False) -> datetime:
    """A date and then a time of day."""
    if re.fullmatch(rf"\d{{4}}-\d\d-\d\d[T ]{_ISO_TIME}", text):
        return datetime.fromisoformat(text)
    parts = _BETWEEN_DAY_AND_TIME.split(fold(text), maxsplit=1)
    if len(parts) < 2:
        raise ValueError("it needs a day and then a time. Give it as YYYY-MM-DDTHH:MM")
    day, clock = parts
    return datetime.combine(read_date(day, language, today, past=past), read_time(clock, language))


def _in_english(text: str, language: Language) -> str:
    """A date in dateparser's English, such as "5 march" or, for tomorrow, "in 1 day"."""
    # Only dateparser's dictionaries are used. Its parser finds a date in "3pm" or "a second".
    from dateparser.conf import settings
    from dateparser.data import language_order
    from dateparser.languages.loader import default_loader

    def translate(words: str, code: str) -> str:
        return str(default_loader.get_locale(code).translate(words, settings=settings))

    digits = language.with_digits(text)
    if re.search(_DROPPED_WORDS, digits):
        raise ValueError(_NO_DAY)
    code = language.code if language.code in language_order else "en"
    english = translate(digits, code)
    # The French "sept" is a month as well as seven.
    if not re.search(_MONTH, english) and re.search(_MONTH, as_written := translate(text, code)):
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
        numbers.insert(0, str(_MONTHS.index(month_name[0][:3]) + 1))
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
