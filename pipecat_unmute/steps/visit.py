"""What is remembered for as long as one step, or one turn, lasts."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, Literal

from pipecat_unmute.events import Source
from pipecat_unmute.model import Json, ToolCall
from pipecat_unmute.steps.actions import Action, Ask, Speech
from pipecat_unmute.steps.plan import Step


@dataclass(frozen=True, repr=False)
class Proposal:
    """Clean values that something wants saved for the current step.

    Attributes:
        vouched: The ones that need no further evidence: the caller agreed to a line that said
            them, or a closing tool ran on them or returned them.
        is_correction: Code found them in the words that took back this step's earlier answer.
    """

    values: Json
    source: Source
    vouched: Collection[str] = ()
    is_correction: bool = False


@dataclass(eq=False, repr=False)
class ReadBack:
    """A line that waits for the caller's yes: a closing tool's call, or a `finish`.

    Its status moves from `reading` through `heard` and `answered` to `agreed`. It is `stale` when
    the caller cut in or did not agree.

    Attributes:
        proposal: The values that a yes saves. A closing tool's read-back has none.
        answers: How many turns of the caller's answer it. "Yes" and "but later" can be two.
        model_may_ask: The model made the call itself, so its next reply may ask what it likes.
        was_unclear: The caller has been asked "yes or no?".
    """

    call: ToolCall
    line: str
    proposal: Proposal | None = None
    status: Literal["reading", "heard", "answered", "agreed", "stale"] = "reading"
    answers: int = 0
    model_may_ask: bool = False
    was_unclear: bool = False


@dataclass(frozen=True, repr=False)
class HandBack:
    """Why the main agent has the caller again. `request` is set when they left the task."""

    task: str
    request: str | None = None
    failed_steps: tuple[str, ...] = ()
    ends_call: bool = False
    tools_not_run: tuple[str, ...] = ()


@dataclass(eq=False, repr=False)
class Visit:
    """One stay in a step, or with the main agent when `step` is None.

    Attributes:
        call_ids: The tool calls that its requests show.
        opened: Its opening has started to play.
        spoke: The caller has spoken since then.
        unchecked: They have said something that no check has read.
        turns: The caller's messages since it began, whenever their words began.
        results: What its tools returned when they succeeded.
        returned: How many results its tools gave. The caller has heard `told` of them.
        tried: A closing tool ran, and the caller has not spoken since.
        incomplete: The values of the latest `finish` that lacked a required one.
        unproven: Those of the latest that lacked evidence.
        declined: The values that were put to the caller and got a no.
        finished_early: A `finish` was refused as early, and nothing has happened since.
    """

    step: Step | None
    call_ids: set[str] = field(default_factory=set)
    began_at: tuple[int, int] = (0, 0)
    hand_back: HandBack | None = None
    announced: bool = False
    opened: bool = False
    spoke: bool = False
    unchecked: bool = False
    turns: int = 0
    results: list[Any] = field(default_factory=list)
    returned: int = 0
    told: int = 0
    tried: bool = False
    read_back: ReadBack | None = None
    summary: str | None = None
    incomplete: Json = field(default_factory=dict)
    unproven: Json = field(default_factory=dict)
    declined: list[Json] = field(default_factory=list)
    finished_early: bool = False
    last_tool_failed: bool = False

    @property
    def heard_so_far(self) -> tuple[Visit | None, ReadBack | None]:
        """What words that begin now can answer: this visit, and its read-back."""
        is_heard = self.read_back and self.read_back.status not in ("reading", "stale")
        return self if self.opened else None, self.read_back if is_heard else None

    @property
    def ends_call(self) -> bool:
        """Whether all that is left is to say goodbye."""
        return bool(self.hand_back and self.hand_back.ends_call)

    @property
    def can_be_checked(self) -> bool:
        """Whether a decision may end this step. A step with tools needs one to have succeeded."""
        return bool(self.step and self.spoke and (self.results or not self.step.tools))


@dataclass(eq=False, repr=False)
class Turn:
    """The work on one caller turn. A barge-in or the next turn throws it away.

    Attributes:
        due: A reply is owed.
        cut_short: It was interrupted with something still unsaid.
        running: Tool calls that have not returned, by id.
        after_tools: Built-in calls that wait for them.
        untold_ids: Tool calls that no speech has followed.
        is_unanswered: The reply's words were all withheld, so something else must be said.
        held_finish: Sent once the caller has heard the tools' results.
    """

    due: bool = False
    interrupted: bool = False
    cut_short: bool = False
    agenda: deque[Action] = field(default_factory=deque)
    asking: Ask | None = None
    speeches: list[Speech] = field(default_factory=list)
    reply_spoke: bool = False
    reply_asked: bool = False
    is_unanswered: bool = False
    spoken_refusals: int = 0
    empty_replies: int = 0
    after_result: Literal["none", "failed", "succeeded"] = "none"
    running: dict[str, ToolCall] = field(default_factory=dict)
    after_tools: list[ToolCall] = field(default_factory=list)
    untold_ids: set[str] = field(default_factory=set)
    held_finish: ToolCall | None = None
    ended_tasks: set[str] = field(default_factory=set)

    @property
    def finish_only(self) -> bool:
        """Whether this is a retry after a tool's result, which offers only `finish`."""
        return self.empty_replies > 0 and self.after_result == "succeeded"


@dataclass(repr=False)
class Caller:
    """What is known of the caller's speech.

    Attributes:
        unclear: Their latest speech has brought no words.
        began: The open visit, and the read-back that they had heard whole, as their turn began.
        voice_began: The same, as their voice was last detected. A turn can begin well after that.
        may_go_on: Their voice ended only a moment ago, or has not ended.
    """

    speaking: bool = False
    has_spoken: bool = False
    unclear: bool = False
    may_go_on: bool = False
    began: tuple[Visit | None, ReadBack | None] = (None, None)
    voice_began: tuple[Visit | None, ReadBack | None] | None = None
