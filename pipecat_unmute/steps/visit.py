"""What is remembered for as long as one step, or one turn, lasts."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, field
from typing import Any, Literal

from pipecat_unmute.models.protocol import ToolCall
from pipecat_unmute.steps.actions import Action, Ask, Speech
from pipecat_unmute.steps.plan import Step


@dataclass(eq=False, repr=False)
class ReadBack:
    """A closing tool's call that waits for the caller's agreement.

    Its status moves from `reading` through `heard` to `answered`. It is `stale` when the caller
    cut in or did not agree, and `unjudged` when the check failed, which leaves it to the reply.
    """

    call: ToolCall
    line: str
    status: Literal["reading", "heard", "answered", "stale", "unjudged"] = "reading"


@dataclass(frozen=True, repr=False)
class HandBack:
    """Why the main agent has the caller again. `request` is set when they left the task."""

    task: str
    request: str | None = None
    failed_steps: tuple[str, ...] = ()
    ends_call: bool = False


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
    incomplete: dict[str, Any] = field(default_factory=dict)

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
    """

    speaking: bool = False
    has_spoken: bool = False
    unclear: bool = False
    began: tuple[Visit | None, ReadBack | None] = (None, None)
    voice_began: tuple[Visit | None, ReadBack | None] | None = None
