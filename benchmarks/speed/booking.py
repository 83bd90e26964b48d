"""A whole booking at a salon: five typed values, a read-back, a yes and a closing tool."""

import datetime
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel

from benchmarks.speed.turn import Meaning, Moment, Turn

Caller = Literal["plain", "early", "correcting"]
Service = Literal["haircut", "colour", "shave"]

CALLERS: dict[Caller, str] = {
    "plain": "One plain answer at a time",
    "early": "Three values in the first sentence",
    "correcting": "A correction at the read-back",
}
TODAY = datetime.date(2030, 3, 4)
PROMPT = (
    "You answer the phone for a hair salon. Everything you write is read aloud, so use short, "
    "plain sentences with no lists, symbols or abbreviations, and ask one thing at a time. "
    "The salon is open from nine to six, Monday to Saturday. Never quote a price: the stylist "
    "does that in person. If you did not catch something, ask for it again. Stay friendly and "
    "calm, even when the caller is in a hurry."
)
TASK, TASK_WHEN = "make_booking", "The caller wants to book an appointment."
READ_BACK = "Shall I book a {{service}} for {{people}} on {{day}} at {{time}}, for {{name}}?"
BOOKED = "You are booked. Anything else?"
# Our closing tool is called first and read back by code. That of `pipecat.flows` follows the yes.
BOOK, BOOK_ON_YES = "book", "confirm_booking"


class Booking(BaseModel):
    """The values of one call."""

    service: Service | None = None
    day: datetime.date | None = None
    time: datetime.time | None = None
    people: int | None = None
    name: str | None = None


@dataclass(frozen=True)
class Step:
    """How the agent asks for one value, and how the caller gives it."""

    instructions: str
    question: str
    answer: str
    value: Any


STEPS = {
    "service": Step("Find out which service they want.", "Which service?", "A haircut.", "haircut"),
    "day": Step("Find out which day they want.", "Which day?", "Friday.", "2030-03-08"),
    "time": Step("Find out what time they want.", "What time?", "3 pm.", "15:00"),
    "people": Step("Find out how many people are coming.", "How many people?", "Two.", 2),
    "name": Step("Find out the caller's name.", "Your name?", "Dana Reyes.", "Dana Reyes"),
}
_REQUEST, _FULL_REQUEST = "I would like to book.", "I would like to book a haircut Friday at 3 pm."
_CORRECTION, _YES = "No, make it Wednesday.", "Yes, please."
MEANINGS = {
    _REQUEST: Meaning(starts=TASK),
    _FULL_REQUEST: Meaning({name: STEPS[name].value for name in ("service", "day", "time")}, TASK),
    _CORRECTION: Meaning({"day": "2030-03-06"}, changes="day"),
    _YES: Meaning(agrees=True),
    **{step.answer: Meaning({name: step.value}) for name, step in STEPS.items()},
}


def turns(caller: Caller) -> Iterator[Turn]:
    """All that a caller may say. They answer only the questions that they are asked."""
    yield Turn("entry", _FULL_REQUEST if caller == "early" else _REQUEST)
    for name, step in STEPS.items():
        moment: Moment = "hand-over" if name == "name" else "plain"
        yield Turn(moment, step.answer, only_if_asked=step.question)
    if caller == "correcting":
        yield Turn("correction", _CORRECTION)
    yield Turn("return", _YES)


def wanted(caller: Caller) -> Booking:
    """What this caller should end up with."""
    said = (MEANINGS[turn.line].values for turn in turns(caller))
    return Booking(**{name: value for values in said for name, value in values.items()})
