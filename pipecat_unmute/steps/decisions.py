"""What a rule can decide. A rule returns a list of these, and `effects.py` carries them out.

Each is about the current step, unless it names another.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pipecat_unmute.events import CheckSkipped, Dropped, DropReason, Outcome, Source
from pipecat_unmute.model import Json, ToolCall
from pipecat_unmute.steps.actions import Ask, Check, Summarize
from pipecat_unmute.steps.plan import Step
from pipecat_unmute.steps.visit import Correction, ReadBack
from pipecat_unmute.values.store import Change

# Moving between steps.


@dataclass(frozen=True, repr=False)
class StartTask:
    """Go to a task's first open step."""

    task: str


@dataclass(frozen=True, repr=False)
class EndStep:
    """Go on to whatever comes next. `request` is what a caller who left the task wants."""

    outcome: Outcome
    request: str = ""


@dataclass(frozen=True)
class MeetGate:
    """The step's gate has shut, so the caller leaves it for whatever opens that."""


@dataclass(frozen=True)
class CountTry:
    """The caller uses one of the step's `max_attempts`."""


@dataclass(frozen=True)
class Decline:
    """The caller will not give these values."""

    names: Collection[str]


@dataclass(frozen=True)
class Forget:
    """Take values out of the state that a tool has turned down, such as a wrong PIN."""

    names: Collection[str]


@dataclass(frozen=True, repr=False)
class Reopen:
    """Have an earlier step run again, with any new values that the caller gave for it."""

    step: Step
    correction: Correction


@dataclass(frozen=True)
class Continue:
    """The caller's new words go on with the answer that ended the last step, so return to it."""

    turns: int


@dataclass(frozen=True, repr=False)
class ForgetCorrections:
    """These reopened steps' new values have been dealt with."""

    steps: Collection[str]


# Values.


@dataclass(frozen=True, repr=False)
class Save:
    """Put a step's values in the state.

    Attributes:
        provisional: Those that are undone unless the caller agrees to a read-back.
        from_tools: Those whose evidence is a tool's result.
        returned: Those of them that the step's tool gave as that very field, so a gate counts them.
        left_out: What the model gave and code replaced or removed.
    """

    step: Step
    values: Json
    change: Change
    source: Source
    ends_step: bool
    confirmed: Collection[str] = ()
    provisional: Collection[str] = ()
    from_tools: Collection[str] = ()
    returned: Collection[str] = ()
    left_out: Json = field(default_factory=dict)


@dataclass(frozen=True, repr=False)
class HoldValues:
    """Keep values until the caller answers, or hangs up."""

    values: Json


@dataclass(frozen=True, repr=False)
class DropHold:
    """Give up the held values, if there are any."""

    reason: DropReason


@dataclass(frozen=True, repr=False)
class NoteUnproven:
    """Remember the latest values that lacked evidence, to report them if none better come."""

    values: Json


@dataclass(frozen=True, repr=False)
class NoteIncomplete:
    """Remember values that lacked a required one, to report them likewise."""

    values: Json


@dataclass(frozen=True, repr=False)
class Unconfirm:
    """Take the confirmation from values, which stay."""

    names: Collection[str]


@dataclass(frozen=True, repr=False)
class NoteChange:
    """A correction was saved, and the caller is to be told so."""

    values: Json


# Values that came before their step.


@dataclass(frozen=True, repr=False)
class HoldEarly:
    """Keep values until their step begins, or the caller hangs up."""

    step: Step
    values: Json


@dataclass(frozen=True, repr=False)
class ReleaseEarly:
    """Stop keeping a step's early values. With no `reason`, other decisions account for them."""

    step: Step
    reason: DropReason | None = None


@dataclass(frozen=True)
class PassOver:
    """Report values that were not taken. They are no loss once their step has saved its own."""

    dropped: Dropped


@dataclass(frozen=True, repr=False)
class ForgetOffers:
    """These arguments of `finish` belong to other steps, and are accounted for there."""

    names: Collection[str]


@dataclass(frozen=True, repr=False)
class Confirm:
    """The caller has agreed to these saved values."""

    names: Collection[str]


@dataclass(frozen=True, repr=False)
class Undo:
    """The caller has not agreed to these saved values, so they go, and their steps run again."""

    names: Collection[str]


# A reply's tool calls.


@dataclass(frozen=True, repr=False)
class Refuse:
    """Answer a call with the reason that it does nothing. `ask_again` has the model reply."""

    call: ToolCall
    reason: str
    ask_again: bool = True


@dataclass(frozen=True)
class WithdrawFinish:
    """Stop offering `finish` until the caller has spoken."""


@dataclass(frozen=True)
class HoldFinish:
    """Try a `finish` again once the caller has heard the tools' results."""

    call: ToolCall


@dataclass(frozen=True)
class RunTools:
    """Have the host run the app's tools. `is_the_reply` if code made the calls in place of one."""

    calls: Sequence[ToolCall]
    is_the_reply: bool = False


# Read-backs.


@dataclass(frozen=True)
class PutToCaller:
    """Begin a read-back, in place of any other."""

    read_back: ReadBack


@dataclass(frozen=True)
class SayReadBack:
    """Speak the read-back's line."""


@dataclass(frozen=True)
class AskYesOrNo:
    """The answer was neither, so ask for one."""


@dataclass(frozen=True)
class Agreed:
    """The caller said yes."""


@dataclass(frozen=True, repr=False)
class NotAgreed:
    """The caller did not say yes. `declined` is a value that they said no to."""

    declined: Json | None = None


@dataclass(frozen=True)
class LetModelAsk:
    """The reply's own question stands, and uses up the model's allowance."""


# Closing tools.


@dataclass(frozen=True, repr=False)
class StartClosingTool:
    """Let a closing tool start. `agreed` are the saved values that its read-back said."""

    call: ToolCall
    agreed: Collection[str]


@dataclass(frozen=True)
class WithdrawCall:
    """A closing tool's call will not run after all, and the model replies instead."""

    call: ToolCall


@dataclass(frozen=True, repr=False)
class MarkDone:
    """An earlier step need not run again."""

    step: Step


@dataclass(frozen=True, repr=False)
class ReportRefusal:
    """Tell the app that a closing tool's result, or the keypad's digits, could not be saved."""

    tool: str
    reason: str


@dataclass(frozen=True, repr=False)
class SayResult:
    """Speak a closing tool's `say` line. `must_reply` is whether newer words await an answer."""

    line: str
    values: Mapping[str, Any]
    must_reply: bool


@dataclass(frozen=True)
class SayInDoubt:
    """Tell the caller that nobody knows whether the closing tool took effect."""


# Speech and checks.


@dataclass(frozen=True)
class Announce:
    """Speak the step's `announce` line."""


@dataclass(frozen=True)
class AskQuestion:
    """Speak the step's `ask`."""


@dataclass(frozen=True, repr=False)
class Acknowledge:
    """Tell the caller what became of a correction or of their digits, before the reply."""

    line: str


@dataclass(frozen=True, repr=False)
class SayInstead:
    """Speak a fixed line in place of a reply."""

    line: str


@dataclass(frozen=True)
class Apologise:
    """Give up on this turn's reply, and say so."""


@dataclass(frozen=True)
class AskAgain:
    """The reply was empty, so request another."""


type Decision = (
    StartTask
    | EndStep
    | MeetGate
    | CountTry
    | Decline
    | Forget
    | Reopen
    | Continue
    | ForgetCorrections
    | Save
    | HoldValues
    | DropHold
    | NoteUnproven
    | NoteIncomplete
    | Unconfirm
    | NoteChange
    | HoldEarly
    | ReleaseEarly
    | PassOver
    | ForgetOffers
    | Confirm
    | Undo
    | Refuse
    | WithdrawFinish
    | HoldFinish
    | RunTools
    | PutToCaller
    | SayReadBack
    | AskYesOrNo
    | Agreed
    | NotAgreed
    | LetModelAsk
    | StartClosingTool
    | WithdrawCall
    | MarkDone
    | ReportRefusal
    | SayResult
    | SayInDoubt
    | Announce
    | AskQuestion
    | Acknowledge
    | SayInstead
    | Apologise
    | AskAgain
    | Ask  # Request this reply.
    | Check  # Request this verdict.
    | Summarize  # Request this summary.
    | CheckSkipped  # Report this.
    | Dropped  # Report these values.
)
