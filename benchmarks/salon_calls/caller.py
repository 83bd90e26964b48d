"""A scripted caller who goes by the agent's words alone, and knows nothing of its steps."""

import re
from collections import deque
from datetime import date
from typing import Literal

from pydantic import BaseModel

from examples.salon.agent import Booking

Topic = Literal["opening", "service", "day", "name", "read_back"]
FIELDS = ("service", "day", "name")
_ASKS_FOR: dict[Topic, str] = {
    "name": r"\bname\b|\bunder\b",
    "day": r"\b(day|date|when)\b",
    "service": r"\b(services?|treatment)\b|haircut.*colou?r",
}


class Line(BaseModel, extra="forbid"):
    """What the caller says, and what they want from then on."""

    say: str
    means: Booking = Booking()
    agrees: bool = False
    hangs_up: bool = False


class Script(BaseModel, extra="forbid"):
    """One call: the lines for each topic, in order. `books` is whether it should end booked."""

    title: str
    books: bool
    lines: dict[Topic, list[Line]]


class Caller:
    """Says the next line for whatever was asked. With none left, they repeat what they want."""

    def __init__(self, script: Script) -> None:
        self.wants = Booking()
        self._books = script.books
        self._lines = {topic: deque(lines) for topic, lines in script.lines.items()}
        self._topic: Topic = "opening"

    def reply(self, heard: str) -> Line:
        """The answer to what the agent has just said."""
        line = self._choose(heard)
        self.wants = self.wants.model_copy(update=line.means.model_dump(exclude_unset=True))
        return line

    def _choose(self, heard: str) -> Line:
        if found := re.match(r".*That's a (.*) on (.*) for (.*)\. Shall I book it\?$", heard):
            self._topic = "read_back"
            wrong = [
                f for f, said in zip(FIELDS, found.groups(), strict=True) if not self._is(f, said)
            ]
            return self._object(wrong[0]) if wrong else self._next()
        if found := re.search(r"I have (.*)\. Is that right\?$", heard):
            return Line(say="Yes." if any(self._is(f, found[1]) for f in FIELDS) else "No.")
        if heard.endswith("a yes or a no?"):
            return Line(say="Yes.", agrees=True) if self._books else Line(say="No.")
        questions = re.findall(r"[^.!?]*\?", heard) or [""]
        asked = (t for t, words in _ASKS_FOR.items() if re.search(words, questions[-1], re.I))
        # The call opens with the caller's own request, whatever the greeting asks.
        if not self._lines.get("opening"):
            self._topic = next(asked, self._topic)
        return self._next()

    def _next(self) -> Line:
        if lines := self._lines.get(self._topic):
            return lines.popleft()
        if self._topic == "opening":
            return Line(say="I'd like to book an appointment.")
        if self._topic == "read_back" and self._books:
            return Line(say="Yes.", agrees=True)
        if words := self._words(self._topic):
            return Line(say=f"{words}.")
        return Line(say="Goodbye.", hangs_up=True)

    def _object(self, field: str) -> Line:
        if words := self._words(field):
            return Line(say=f"No, the {field} should be {words}.")
        return Line(say=f"No, the {field} is wrong.")

    def _is(self, field: str, said: str) -> bool:
        wanted = self._words(field)
        return bool(wanted) and said.lower().removesuffix(f", {self._year()}") == wanted.lower()

    def _year(self) -> int | None:
        return self.wants.day.year if self.wants.day else None

    def _words(self, field: str) -> str:
        value = getattr(self.wants, field, None)
        return f"{value:%A, %B} {value.day}" if isinstance(value, date) else value or ""
