"""Times of day as people say them. One that has two readings is refused."""

import re
from datetime import date, time

from pipecat_unmute.values.language import Language

ISO_TIME = r"\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?"
PART_OF_DAY = re.compile(r"<(\w+)>")
_CLOCK = re.compile(
    r"""
    (?: (?P<offset>\d\d?) (?P<unit>[ ]minutes)? [ ] (?P<direction>past|to) [ ] )?
    (?P<hour>\d\d?)
    (?: [:.h -]* (?P<minute>\d\d|0[ ]\d)     # 3:05, 3h05, or "3 0 5" from "three oh five"
        (?: : (?P<second>\d\d) )?
    )?
    [ ]?
    (?: h                                    # 15h
      | (?P<a_or_p>[ap]) \.? [ ]? m \.?      # pm or p.m.
    )?
    """,
    re.VERBOSE,
)
# The hours that each part of the day can hold. Where two are twelve apart, both are said:
# "12 in the morning" is noon to some people and midnight to others.
_HOURS = {
    "am": range(12),
    "pm": range(12, 24),
    "dawn": range(8),
    "morning": range(13),
    "midday": range(11, 16),
    "afternoon": range(12, 22),
    "evening": range(15, 24),
    "night": (*range(16, 24), *range(5)),
    "tonight": (*range(15, 24), *range(4)),
    "noon": (12,),
    "midnight": (0,),
}
_NO_TIME = "it is not a time of day. Give it as 24-hour HH:MM"


class TwoReadings(ValueError):
    """Words that could mean either of two days, or either of two times."""

    def __init__(self, message: str, *readings: date | time) -> None:
        super().__init__(message)
        self.readings = readings


def read_time(text: str, language: Language) -> time:
    """A time of day. `HH:MM` is on the 24-hour clock, as the model is told to write it."""
    if re.fullmatch(ISO_TIME, text):
        return time.fromisoformat(text)
    text = language.rewrite(text, language.words.parts_of_day)
    # "9-11 am" is two hours long.
    if re.search(r"\d ?- ?\d", text):
        raise ValueError(_NO_TIME)
    parts = PART_OF_DAY.findall(text)
    if parts:
        text = PART_OF_DAY.sub("", text).replace("today", "")
    text = language.with_digits(text.replace(",", " "), ordinals=False)
    text = language.rewrite(text, language.words.times)
    parts += PART_OF_DAY.findall(text)
    text = PART_OF_DAY.sub("", text).strip()
    clock = _CLOCK.fullmatch(text)
    if not clock or not set(parts) <= _HOURS.keys():
        raise ValueError(_NO_TIME)
    if clock["a_or_p"]:
        parts.append(f"{clock['a_or_p']}m")
    readings = [_at_hour(hour, clock) for hour in _hours(clock, parts)]
    if len(readings) > 1:
        raise TwoReadings("it could be morning or evening. Give it as 24-hour HH:MM", *readings)
    if _could_be_a_range(clock):
        end = time(_hours(clock, parts)[0])
        raise TwoReadings("it could be a range. Give it as 24-hour HH:MM", readings[0], end)
    return readings[0]


def _hours(clock: re.Match[str], parts: list[str]) -> list[int]:
    """Each hour of the 24 that the named hour can be."""
    hour = int(clock["hour"])
    # "09 30" and "10:30" are on the 24-hour clock, while "9:30" is not.
    is_24_hour_form = re.fullmatch(r"0.*|\d\d:\d\d(:\d\d)?", clock[0])
    if not 1 <= hour <= 12 or (is_24_hour_form and not parts):
        hours = [hour]
    else:
        hours = [hour % 12, hour % 12 + 12]
    if hour == 12 and clock["direction"] == "to":
        # With am or pm, a quarter to twelve could be either side of noon.
        if clock["a_or_p"]:
            raise ValueError(_NO_TIME)
        if "morning" in parts:
            hours = [12]
    hours = [hour for hour in hours if all(hour in _HOURS[part] for part in parts)]
    if not hours:
        raise ValueError("the hour does not match the part of the day. Ask which is meant")
    return hours


def _at_hour(hour: int, clock: re.Match[str]) -> time:
    minute = int((clock["minute"] or "0").replace(" ", ""))
    named = time(hour, minute, int(clock["second"] or "0"))
    if not clock["offset"]:
        return named
    offset = int(clock["offset"])
    # "Two to four" is a range, as only the fives are said without "minutes".
    is_minutes = clock["unit"] or clock["direction"] == "past" or offset in (5, 10, 20, 25)
    if clock["minute"] or not is_minutes or not 1 <= offset <= 30:
        raise ValueError(_NO_TIME)
    if clock["direction"] == "past":
        return time(hour, offset)
    return time((hour - 1) % 24, 60 - offset)


def _could_be_a_range(clock: re.Match[str]) -> bool:
    """Whether it is like "five to six pm", which is 5:55 or a whole hour."""
    if clock["direction"] != "to" or clock["unit"] or not clock["a_or_p"]:
        return False
    return int(clock["offset"]) < int(clock["hour"])
