"""What `CallHooks` handlers receive. A field with caller data is left out of `repr`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel

from pipecat_unmute.model import ModelRequest

Source = Literal["given", "finish", "check", "plain", "keypad", "early", "tool", "call_end"]
Outcome = Literal["finished", "skipped", "failed", "declined", "left", "went_back"]
ToolOutcome = Literal["succeeded", "failed", "unclear", "no_result"]
NoDecision = Literal["timed_out", "failed", "no_model"]
DropReason = Literal[
    "not_agreed",
    "unclear_speech",
    "invalid",
    "incomplete",
    "expired",
    "left",
    "went_back",
    "step_failed",
    "step_skipped",
    "tool_called_again",
    "tool_not_run",
    "tool_timed_out",
    "tool_in_doubt",
    "no_evidence",
    "refused",
    "not_reached",
    "outdated",
    NoDecision,
]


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
    """Values came before their step had asked. They wait for it, or for the call's end."""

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
class CheckSkipped(Event):
    """The model only talked after the caller spoke, and no check could end the step."""

    step: str
    reason: Literal["spoke_before_the_question", "no_tool_has_succeeded", "finish_is_held"]


@dataclass(frozen=True)
class Declined(Event):
    """The caller would not give these values."""

    step: str
    fields: tuple[str, ...]


@dataclass(frozen=True)
class Gated(Event):
    """A task's `requires` does not hold. The caller is taken through `opened_by`, if any."""

    task: str
    opened_by: str | None


@dataclass(frozen=True)
class Requested(Event):
    """A request is about to go to a model. Only a handler that names this event gets it."""

    step: str | None
    kind: Literal["reply", "early", "check", "summary"]
    request: ModelRequest = field(repr=False)


@dataclass(frozen=True)
class ClosingToolStarted(Event):
    """A closing tool is about to run. `key` is what `action_key()` gives it."""

    step: str
    tool: str
    key: str = field(default="", repr=False, compare=False)


@dataclass(frozen=True)
class ClosingToolEnded(Event):
    """A closing tool gave its result, raised, or ran out of time.

    After `unclear` and `no_result` it is in doubt. A result that comes later sends another event.
    """

    step: str
    tool: str
    outcome: ToolOutcome
    result: Any = field(default=None, repr=False, compare=False)


@dataclass(frozen=True)
class Changed(Event):
    """The snapshot has changed in a way that no other event reports."""


@dataclass(frozen=True)
class Settled(Event):
    """The call's values are final. `step` is the step that was open, if any."""

    step: str | None
    saved: bool


@dataclass(frozen=True)
class Doubt:
    """A closing tool that may have taken effect. `tool` is "" if an old snapshot does not say."""

    task: str
    step: str
    tool: str
    key: str


@dataclass(frozen=True)
class Explanation:
    """Where a call stands, in words for a developer. `str()` gives it as a few sentences.

    Attributes:
        waits_for: What must happen next.
        attempts: How many of the step's `max_attempts` the caller has used.
        last_failure: Why the last try came to nothing. A validator's reason may quote a value.
    """

    task: str | None
    step: str | None
    waits_for: str
    attempts: int = 0
    last_failure: str | None = field(default=None, repr=False)

    def __str__(self) -> str:
        who = f"Step {self.step!r} of {self.task!r}" if self.step else "The main agent"
        text = f"{who} waits for {self.waits_for}."
        if self.attempts:
            text += f" Attempts so far: {self.attempts}."
        return f"{text} Last failure: {self.last_failure}." if self.last_failure else text


@dataclass(frozen=True)
class FinishedRun:
    """What one run of a task had saved when it finished, and which of that was confirmed."""

    task: str
    values: Mapping[str, Any] = field(repr=False)
    confirmed: frozenset[str]


@dataclass(frozen=True)
class CallEnd[ValuesT: BaseModel](Event):
    """How a call ended.

    Attributes:
        reason: What was passed to `CallHooks.end`.
        values: The final values.
        confirmed: The names of the confirmed ones.
        dropped: Everything that was offered and not saved, with the reason.
        in_doubt: The closing tools that may have taken effect.
        runs: Every finished run of a task, oldest first.
        declined: The fields that the caller would not give.
    """

    reason: str
    values: ValuesT = field(repr=False)
    confirmed: frozenset[str]
    dropped: tuple[Dropped, ...]
    in_doubt: tuple[Doubt, ...] = ()
    runs: tuple[FinishedRun, ...] = ()
    declined: frozenset[str] = frozenset()
