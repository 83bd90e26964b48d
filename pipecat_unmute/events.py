"""What `CallHooks` handlers receive. A field with caller data is left out of `repr`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel

ValuesT = TypeVar("ValuesT", bound=BaseModel)

Source = Literal["given", "finish", "check", "tool", "call_end"]
Outcome = Literal["finished", "skipped", "failed", "left", "went_back"]
NoDecision = Literal["timed_out", "failed", "no_model"]
DropReason = (
    Literal[
        "not_agreed",
        "unclear_speech",
        "invalid",
        "incomplete",
        "expired",
        "left",
        "went_back",
        "step_failed",
    ]
    | Literal["step_skipped", "tool_called_again", "tool_not_run", "tool_timed_out"]
    | Literal["no_evidence"]
    | NoDecision
)


@dataclass(frozen=True)
class Event:
    """The base of every event."""


@dataclass(frozen=True)
class StepStarted(Event):
    """A step became the current one."""

    task: str
    step: str


@dataclass(frozen=True)
class StepEnded(Event):
    """A step stopped being the current one, or was passed over."""

    task: str
    step: str
    outcome: Outcome


@dataclass(frozen=True)
class Saved(Event):
    """A step's values are in the state."""

    step: str
    values: Mapping[str, Any] = field(repr=False)
    source: Source
    confirmed: bool


@dataclass(frozen=True)
class Held(Event):
    """A `finish` came too early. Its values wait for the caller or for the call's end."""

    step: str
    values: Mapping[str, Any] = field(repr=False)


@dataclass(frozen=True)
class Dropped(Event):
    """Values that were not saved, or no longer apply."""

    step: str
    values: Mapping[str, Any] = field(repr=False)
    reason: DropReason


@dataclass(frozen=True)
class Refused(Event):
    """A tool call was refused. `step` is None for the main agent."""

    step: str | None
    tool: str
    reason: str = field(repr=False)


@dataclass(frozen=True)
class Checked(Event):
    """A check came back. `step` is None for the main agent's, whose verdict can be "start"."""

    step: str | None
    verdict: Literal["finish", "agreed", "start", "not_yet"] | NoDecision


@dataclass(frozen=True)
class ClosingToolStarted(Event):
    """A closing tool is about to run."""

    step: str
    tool: str


@dataclass(frozen=True)
class Settled(Event):
    """The call's values are final. `step` is the step that was open, if any."""

    step: str | None
    saved: bool


@dataclass(frozen=True)
class CallEnd(Event, Generic[ValuesT]):
    """How a call ended.

    Attributes:
        reason: What was passed to `CallHooks.end`.
        values: The final values.
        confirmed: The names of the confirmed ones.
        dropped: Everything that was held and not saved, with the reason.
    """

    reason: str
    values: ValuesT = field(repr=False)
    confirmed: frozenset[str]
    dropped: tuple[Dropped, ...]
