"""The kinds of call, and the script of most: a removals firm lists what is in some boxes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from benchmarks.speed import booking
from benchmarks.speed.turn import Meaning, Turn

AgentName = Literal["bare", "flows", "off", "on"]
Habit = Literal["obedient", "chatty", "forgetful"]

AGENTS: dict[AgentName, str] = {
    "bare": "Bare pipeline",
    "flows": "`pipecat.flows`",
    "off": "Look-ahead off",
    "on": "Look-ahead on",
}
HABITS: tuple[Habit, ...] = ("obedient", "chatty", "forgetful")

PROMPT = (
    "You answer the phone for a removals firm. Everything you write is read aloud, so use short, "
    "plain sentences with no lists, symbols or abbreviations, and ask one thing at a time. "
    "The firm moves households within the region from Monday to Saturday. It does not carry "
    "animals, fuel or cash. A box may weigh up to twenty kilos. Never quote a price or promise a "
    "date: the office sends both by text message once the boxes are listed. If you did not catch "
    "something, ask for it again. Stay friendly and calm, even when the caller is in a hurry."
)
TASK, TASK_WHEN = "list_boxes", "The caller wants to list their boxes."

GREETING, REQUEST = "Good morning.", "I would like to list my boxes."
ASIDE, CHANGE = "Does the weight matter?", "I need to change box 1."
CORRECTION, CORRECTED = "Actually, box 1 holds pans.", "pans"
ACKNOWLEDGEMENT, ASIDE_REPLY, OFFER = "Very good.", "Not much.", "Can I help?"
_CONTENTS = ("books", "plates", "towels", "records", "lamps", "shoes", "tools")
_ANSWER = re.compile(r"Box (\d+) holds (\w+)\.")
_MEANINGS = {
    GREETING: Meaning(),
    REQUEST: Meaning(starts=TASK),
    ASIDE: Meaning(is_aside=True),
    CHANGE: Meaning(changes="box_1"),
    CORRECTION: Meaning({"box_1": CORRECTED}, changes="box_1"),
}


def field(box: int) -> str:
    """The name of a box's step, and of its value."""
    return f"box_{box}"


def instructions(box: int) -> str:
    """A step's prompt."""
    return f"Find out what the caller has packed in box {box}. A word or two is enough."


def question(box: int) -> str:
    """A step's opening."""
    return f"And box {box}?"


def contents(box: int) -> str:
    """What the caller has in a box."""
    return _CONTENTS[box % len(_CONTENTS)]


def meaning(line: str) -> Meaning | None:
    """What a line of this script means."""
    given = _ANSWER.fullmatch(line)
    return Meaning({field(int(given[1])): given[2]}) if given else _MEANINGS.get(line)


@dataclass(frozen=True)
class Setup:
    """One kind of call.

    Attributes:
        caller: With one, the call is the salon's booking, which has its own steps and turns.
        turns_per_step: The caller answers in the last of these, and asks an aside in the others.
        goes_back: The caller corrects the first answer during the last step, once with a new
            value and once without.
        fixed_openings: Code speaks each step's opening.
        sync_functions: Functions of `pipecat.flows` set `cancel_on_interruption`.
        real_time: Speech takes as long as it would on a phone. If not, a sentence is one chunk.
    """

    agent: AgentName = "on"
    habit: Habit = "obedient"
    first_token_ms: int = 400
    caller: booking.Caller | None = None
    steps: int = 3
    turns_per_step: int = 1
    goes_back: bool = False
    fixed_openings: bool = False
    sync_functions: bool = False
    real_time: bool = True

    def turns(self) -> list[Turn]:
        """The whole call. A bare pipeline has no steps, so it answers every line alike."""
        turns = booking.turns(self.caller) if self.caller else self._turns()
        return [Turn(t.moment, t.line, OFFER) if self.agent == "bare" else t for t in turns]

    def _turns(self) -> Iterator[Turn]:
        yield Turn("greeting", GREETING, OFFER)
        yield Turn("entry", REQUEST, question(1))
        for box in range(1, self.steps + 1):
            yield from [Turn("aside", ASIDE, question(box))] * (self.turns_per_step - 1)
            if box < self.steps:
                yield Turn("hand-over", _answer(box), question(box + 1))
        if self.goes_back:
            yield Turn("correction", CORRECTION, question(self.steps))
            yield Turn("back", CHANGE, question(1))
            yield Turn("resume", _answer(1), question(self.steps))
        yield Turn("return", _answer(self.steps), OFFER)


def _answer(box: int) -> str:
    return f"Box {box} holds {contents(box)}."
