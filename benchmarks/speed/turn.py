"""One turn of a scripted caller, and what the simulated model understands by it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Moment = Literal[
    "greeting",
    "entry",
    "aside",
    "hand-over",
    "plain",
    "correction",
    "back",
    "resume",
    "return",
]


@dataclass(frozen=True)
class Turn:
    """What the caller says, and the sentence that they then wait for.

    Attributes:
        awaited: With none, they wait for any question.
        only_if_asked: They leave the turn out unless this was the agent's last sentence.
    """

    moment: Moment
    line: str
    awaited: str | None = None
    only_if_asked: str | None = None

    def is_ended_by(self, sentence: str) -> bool:
        """Whether this is the sentence that the caller waits for."""
        return sentence == self.awaited if self.awaited else sentence.endswith("?")


@dataclass(frozen=True)
class Meaning:
    """What a line means.

    Attributes:
        starts: The task that it asks for.
        changes: The step whose answer it takes back. `values` may hold the new one.
    """

    values: Mapping[str, Any] = field(default_factory=dict)
    starts: str | None = None
    changes: str | None = None
    agrees: bool = False
    is_aside: bool = False
