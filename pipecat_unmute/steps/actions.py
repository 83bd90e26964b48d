"""What `CallTasks.next()` asks its host to do, and what the host reports back."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from pipecat_unmute.events import NoDecision
from pipecat_unmute.model import ModelRequest, ToolCall
from pipecat_unmute.steps.screen import Screen
from pipecat_unmute.steps.visit import Speech
from pipecat_unmute.tools import AppTool

__all__ = [
    "Action",
    "Ask",
    "Check",
    "Enter",
    "HangUp",
    "Reply",
    "Run",
    "Say",
    "Speech",
    "Summarize",
    "Verdict",
]


@dataclass(frozen=True, repr=False)
class Ask:
    """Request a reply, speak its words, then call `replied()`. Equal asks are the same request.

    Attributes:
        tools: The spec's own tools to offer beside those of the request.
        open_tools: Whether to offer the app's other tools too.
        screen: Which of the reply's sentences may be spoken.
    """

    request: ModelRequest
    tools: tuple[AppTool, ...]
    open_tools: bool
    speech: Speech = field(compare=False)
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
    """Request a verdict in the background, unspoken, then call `decided()`.

    Attributes:
        seconds: How long to wait for it.
        agreement: It is about the caller's answer to a read-back, and they are waiting for it.
    """

    request: ModelRequest
    seconds: float
    agreement: bool = False


@dataclass(frozen=True, eq=False)
class Summarize:
    """Have the summarizer answer, then call `summarized()`."""

    request: ModelRequest


@dataclass(frozen=True, eq=False)
class Enter:
    """Await a task's `on_enter` in the background, then call `entered()`."""

    on_enter: Callable[[Any], Awaitable[object]]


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


type Action = Ask | Say | Run | Check | Summarize | Enter | HangUp
type Verdict = ToolCall | NoDecision
