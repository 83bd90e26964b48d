"""What `CallTasks.next()` asks its host to do, and what the host reports back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

from pipecat_unmute.events import NoDecision
from pipecat_unmute.model import ModelRequest, ToolCall
from pipecat_unmute.spec import AppTool
from pipecat_unmute.steps.screen import Screen

if TYPE_CHECKING:
    from pipecat_unmute.steps.visit import ReadBack, Visit


@dataclass(eq=False, repr=False)
class Speech:
    """One stretch of the agent's speech. The host passes it to `playing()` and `played()`.

    Attributes:
        is_last: The call ends once it has played.
        must_be_heard: A line that is spoken again if it is cut off before it starts.
    """

    visit: Visit | None = None
    opens: bool = False
    announces: bool = False
    is_last: bool = False
    must_be_heard: str | None = None
    results_told: int = 0
    read_back: ReadBack | None = None
    has_words: bool = False
    started: bool = False


@dataclass(frozen=True, repr=False)
class Ask:
    """Request a reply, speak its words, then call `replied()`. Equal asks are the same request.

    Attributes:
        tools: The spec's own tools to offer beside those of the request.
        open_tools: Whether to offer the app's other tools too.
        screen: Which of the reply's sentences may be spoken.
    """

    request: ModelRequest
    tools: tuple[AppTool, ...] = ()
    open_tools: bool = True
    speech: Speech = field(default_factory=Speech, compare=False)
    screen: Screen = field(default_factory=Screen, compare=False)


@dataclass(frozen=True, repr=False)
class Say:
    """Speak a fixed line."""

    text: str
    speech: Speech


@dataclass(frozen=True)
class Run:
    """Run the app's tools, and call `tool_returned()` for each.

    Attributes:
        tools: The spec's tools that these calls may name.
        closing: The call that may run only if `closing_tool_starts()` allows it.
    """

    calls: Sequence[ToolCall]
    tools: tuple[AppTool, ...]
    closing: ToolCall | None


@dataclass(frozen=True, eq=False)
class Check:
    """Request a decision in the background, unspoken, then call `decided()`."""

    request: ModelRequest
    seconds: float
    agreement: bool = False


@dataclass(frozen=True, eq=False)
class Summarize:
    """Have the summarizer answer, then call `summarized()`."""

    request: ModelRequest


@dataclass(frozen=True)
class HangUp:
    """End the call."""


@dataclass(frozen=True, repr=False)
class Reply:
    """How an `Ask` went.

    Attributes:
        failed: The request failed or ran out of time.
        waits: The model chose to let the caller finish their sentence.
        reasoning: Provider messages that must precede the calls in later requests.
        withheld: The screen kept some of its words from the caller. `text` is the rest.
    """

    text: str = ""
    calls: Sequence[ToolCall] = ()
    failed: bool = False
    waits: bool = False
    reasoning: Sequence[Any] = ()
    withheld: bool = False


Action: TypeAlias = Ask | Say | Run | Check | Summarize | HangUp
Verdict: TypeAlias = ToolCall | NoDecision
