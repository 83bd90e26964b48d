"""Dates and times as people say them. One that has two readings is refused."""

import re
from calendar import monthrange
from datetime import date, datetime, time, timedelta

from pipecat_unmute.values.language import Language, fold

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = r"((?:jan|febr)uary|march|april|may|june|july|august|(?:septem|octo|novem|decem)ber)"
_WEEKS = {"0 week ago": 0, "in 1 week": 1}
_ISO_TIME = r"\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?"
# The dictionaries drop these words: "after Friday" would be Friday, and "Friday at 5" the 5th.
_DROPPED = (
    r"(?<!\bday )\b(after|before|from|since|by|about|around|cerca|and|an?|y)\b"
    r"|\b(at|um) \d|\b(in|en) \d\d?$"
)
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
    found = re.fullmatch(rf"(.*?)(?:(this|next|last) )?({'|'.join(WEEKDAYS)})(.*)", text)
    if not found:
        return _day(text, today, past)
    weekday, rest = WEEKDAYS.index(found[3]), " ".join(f"{found[1]} {found[4]}".split())
    if not rest:
        return _weekday(weekday, found[2], today, past)
    # Sunday starts the week in some countries and ends it in others.
    if rest in _WEEKS:
        day = today + timedelta(weekday - today.weekday(), weeks=_WEEKS[rest])
        if found[3] == "sunday":
            raise TwoReadings(_NO_DAY, day, day - timedelta(weeks=1))
        if past or day >= today:
            return day
    if found[1].strip().isdecimal():
        # "The second Friday of April" is not 2 April.
        raise ValueError(_NO_DAY)
    day = _day(rest, today, past)
    if day.weekday() != weekday:
        raise ValueError("the weekday does not match the date. Ask which is meant")
    return day


def read_time(text: str, language: Language) -> time:
    """A time of day. `HH:MM` is on the 24-hour clock, as the model is told to write it."""
    if re.fullmatch(_ISO_TIME, text):
        return time.fromisoformat(text)
    text = language.with_digits(language.rewrite(text, language.words.times))
    # With am or pm, a quarter to twelve could be either side of noon.
    if early := re.fullmatch(r"quarter to (?!12 ?[ap])(\d\d?)( ?[a-z. ]*)", text):
        text = f"{int(early[1]) - 1 or 12} 45{early[2]}"
    clock = re.fullmatch(
        r"(\d\d?)(?:[:.h -]*(\d\d|0 \d)(?::(\d\d))?)? ?(?:h|([ap])\.? ?m|(morning|night))?", text
    )
    if not clock:
        raise ValueError("it is not a time of day. Give it as 24-hour HH:MM")
    hour, minute = int(clock[1]), int((clock[2] or "0").replace(" ", ""))
    half = clock[4] or clock[5]
    if half == "night":
        half = "a" if hour < 6 or hour == 12 else "p"
    elif half == "morning":
        half = None if hour == 12 else "a"
    if (half == "a" and hour > 12) or (half == "p" and hour == 0):
        raise ValueError("the hour does not match the part of the day. Ask which is meant")
    if half and hour <= 12:
        hour = hour % 12 + 12 * (half == "p")
    elif 1 <= hour <= 12 and not re.fullmatch(r"0.*|\d\d:\d\d(:\d\d)?", text):
        readings = time(hour % 12, minute), time(hour % 12 + 12, minute)
        raise TwoReadings("it could be morning or evening. Give it as 24-hour HH:MM", *readings)
    return time(hour, minute, int(clock[3] or 0))


def read_datetime(text: str, language: Language, today: date, *, past: bool = False) -> datetime:
    """A date and then a time of day."""
    if re.fullmatch(rf"\d{{4}}-\d\d-\d\d[T ]{_ISO_TIME}", text):
        return datetime.fromisoformat(text)
    between = r" (?:at|a las?|um|a) |(?: |(?<=\d)t)(?=\d\d?(?::|h| ?[ap]\.? ?m\b))"
    day, *clock = re.split(between, fold(text), maxsplit=1)
    if not clock:
        raise ValueError("it needs a day and then a time. Give it as YYYY-MM-DDTHH:MM")
    return datetime.combine(
        read_date(day, language, today, past=past), read_time(clock[0], language)
    )


def _in_english(text: str, language: Language) -> str:
    # Only dateparser's dictionaries are used. Its parser finds a date in "3pm" or "a second".
    from dateparser.conf import settings
    from dateparser.data import language_order
    from dateparser.languages.loader import default_loader

    def translate(words: str, code: str) -> str:
        return str(default_loader.get_locale(code).translate(words, settings=settings))

    digits = language.with_digits(text)
    if re.search(_DROPPED, digits):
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


def _weekday(weekday: int, which: str | None, today: date, past: bool) -> date:
    sign = -1 if which == "last" or (past and which != "next") else 1
    day = today + timedelta(sign * (sign * (weekday - today.weekday()) % 7 or 7))
    if which in ("next", "last"):
        unclear = day.isocalendar()[:2] == today.isocalendar()[:2]
    else:
        unclear = weekday == today.weekday()
    if unclear:
        other = day + timedelta(weeks=sign) if which in ("next", "last") else today
        raise TwoReadings("it could mean this week or another. Ask which", day, other)
    return day


def _day(text: str, today: date, past: bool) -> date:
    if relative := re.fullmatch(r"in (\d{1,4}) day|(\d{1,4}) day ago", text):
        return today + timedelta(int(relative[1]) if relative[1] else -int(relative[2]))
    if relative := re.fullmatch(r"(\d\d?) (?:0 month ago|(in 1 month))", text):
        years, index = divmod(today.month - 1 + bool(relative[2]), 12)
        return date(today.year + years, index + 1, int(relative[1]))
    year, month, day = _parts(text)
    if year:
        return date(_year(year, today, past), month or 0, day)
    # 29 February can be eight years away.
    for step in range(100):
        years, index = divmod(today.month - 1 + (-step if past else step), 12)
        there = today.year + years, index + 1
        if month in (None, there[1]) and 1 <= day <= monthrange(*there)[1]:
            found = date(*there, day)
            if found == today or (found < today) == past:
                return found
    raise ValueError("there is no such date")


def _parts(text: str) -> tuple[str | None, int | None, int]:
    """The year as it was written, the month and the day."""
    name = re.search(_MONTH, text)
    numbers = re.sub(_MONTH, "", text, count=1).split()
    if re.fullmatch(r"\d{4} \S+ \d\d?", text):
        numbers.append(numbers.pop(0))
    elif not name and len(numbers) > 1 and all(map(str.isdecimal, numbers[:2])):
        low, high = sorted(numbers[:2], key=int)
        if int(low) != int(high) <= 12:
            raise ValueError("the day and the month could be either way round. Ask for the month")
        numbers[:2] = low, high
    if name:
        numbers.insert(0, str(_MONTHS.index(name[0][:3]) + 1))
    found = re.fullmatch(r"(?:(\d\d?) )?(\d\d?)(?: (\d\d|\d{4}))?", " ".join(numbers))
    if not found or (name and not found[1]):
        raise ValueError(_NO_DAY)
    return found[3], int(found[1]) if found[1] else None, int(found[2])


def _year(written: str, today: date, past: bool) -> int:
    if len(written) == 4:
        return int(written)
    last = today.year - (today.year - int(written)) % 100
    if past or today.year - last <= 1:
        return last
    if last + 100 - today.year <= 10:
        return last + 100
    raise ValueError("the century is not clear. Give the year with four digits")
