"""Dates and times as people say them. One that has two readings is refused."""

import re
from datetime import date, datetime, time

from pipecat_unmute.values.language import Language, fold


def read_date(text: str, language: Language, today: date, *, past: bool = False) -> str:
    """The ISO form of a date. With no year it is the next such date, or the last if `past`."""
    if found := re.fullmatch(r"(\d{4})[-/. ]+(\d\d?)[-/. ]+(\d\d?)(T00:00(:00)?Z?)?\.?", text):
        return date(*map(int, found.groups()[:3])).isoformat()
    text = _rewrite(text, language)
    weekday, rest = _split_weekday(text, language)
    order = {}
    if numeric := re.fullmatch(r"(\d\d?)[-/. ]+(\d\d?)([-/. ]+(\d\d|\d{4}))?", rest):
        first, second = int(numeric[1]), int(numeric[2])
        if first != second and max(first, second) <= 12:
            raise ValueError("the day and the month could be either way round. Ask for the month")
        text, order = re.sub(r"[-. ]+", "/", rest), {"DATE_ORDER": "DMY" if first > 12 else "MDY"}
    says_next = weekday is not None and re.search(language.words.next_weekday, text)
    if says_next:
        text = re.sub(language.words.next_weekday, "", text)
    direction = {"PREFER_DATES_FROM": "past" if past else "future"}
    moment, period = _parse(text, language, today, direction | order)
    if moment is None or period != "day":
        raise ValueError("it names no single day. Give it as YYYY-MM-DD")
    day = moment.date()
    if (day.month, day.day) == (today.month, today.day):
        # The parser moves today's own date to another year unless the year is given.
        day = (_parse(text, language, today, order)[0] or moment).date()
    if weekday not in (None, day.weekday()):
        raise ValueError("the weekday does not match the date. Ask which is meant")
    if says_next and day.isocalendar()[:2] == today.isocalendar()[:2]:
        raise ValueError("it could mean this week or the one after. Ask which")
    return day.isoformat()


def read_time(text: str, language: Language, today: date) -> str:
    """The ISO form of a time of day. A two-digit hour with minutes is on the 24-hour clock."""
    if re.fullmatch(r"\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?", text):
        return time.fromisoformat(text).isoformat()
    text = _rewrite(text, language)
    clock = re.fullmatch(r"(\d\d?)(?:[:.h -]*(?:0 )?(\d\d?))? ?h?(?:([ap])\.? ?m)?", text)
    if not clock:
        moment, period = _parse(text, language, today, {"RETURN_TIME_AS_PERIOD": True})
        if moment is None or period != "time" or re.search(r"\d", text):
            raise ValueError("it is not a time of day. Give it as 24-hour HH:MM")
        return moment.time().isoformat()
    if packed := re.match(r"(\d)(\d\d)(?!\d)", text):
        hour, minute = int(packed[1]), int(packed[2])
    else:
        hour, minute = int(clock[1]), int(clock[2] or 0)
    if clock[3] and hour <= 12:
        hour = hour % 12 + 12 * (clock[3] == "p")
    elif 1 <= hour <= 12 and not text.startswith("0"):
        raise ValueError("it could be morning or evening. Give it as 24-hour HH:MM")
    return time(hour, minute).isoformat()


def _rewrite(text: str, language: Language) -> str:
    text = language.with_digits(text).rstrip(".!?")
    for pattern, replacement in language.words.rewrites.items():
        text = re.sub(pattern, replacement, text)
    return text


def _split_weekday(text: str, language: Language) -> tuple[int | None, str]:
    for number, name in language.locale.days["format"]["wide"].items():
        if (name := fold(name)) in text:
            return number, text.replace(name, "").strip(" ,")
    return None, text


def _parse(
    text: str, language: Language, today: date, settings: dict[str, str] | dict[str, bool]
) -> tuple[datetime | None, str | None]:
    from dateparser.date import DateDataParser

    base = {"RELATIVE_BASE": datetime.combine(today, time())}
    languages = [*dict.fromkeys([language.code, "en"])]
    parser = DateDataParser(languages, use_given_order=True, settings=base | settings)
    # The parser's time grows fast with the length, and no date is this long.
    found = parser.get_date_data(text if len(text) < 80 else "")
    return found["date_obj"], found["period"]
