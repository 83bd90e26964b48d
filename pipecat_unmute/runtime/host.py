"""What the driver needs from a framework."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Protocol

from loguru import logger

from pipecat_unmute.model import ModelCall, ModelService
from pipecat_unmute.runtime.reply import ReplyReader
from pipecat_unmute.steps.actions import Ask, Run, Say


class EarlyReply(Protocol):
    """A request that was sent before it was known to be needed. Its answer is buffered."""

    @property
    def task(self) -> asyncio.Task[None]:
        """The request. The driver cancels it when it is not needed."""

    def is_current(self) -> bool:
        """Whether the host would still send the same request for the same `Ask`."""

    async def play(self, reply: ReplyReader) -> bool:
        """Stream the answer as a reply. False means that it failed before any of it was used."""


class Host(Protocol):
    """One call on one framework. A subclass may leave out the last five methods."""

    @property
    def model(self) -> ModelCall | ModelService:
        """The call's model, which also answers checks if it can."""

    async def stream_reply(self, reply: ReplyReader) -> None:
        """Request `reply.ask`, give the answer to `reply`, and speak the words that it returns."""

    async def say(self, line: Say) -> None:
        """Start to speak a fixed line."""

    async def run_tools(self, run: Run) -> None:
        """Start the tools, without waiting for them. A closing one must go through `run_tool`."""

    async def hang_up(self) -> None:
        """End the call."""

    def wake(self) -> None:
        """Have the driver's `work` run soon, in a task that a barge-in cancels."""

    async def finish_speaking(self) -> None:
        """Wait until a change of voice can no longer reach what has been said so far."""
        return

    async def enter(self, on_enter: Callable[[Any], Awaitable[object]]) -> None:
        """Await a task's `on_enter`, and then whatever it set off, such as a change of voice."""
        await on_enter(self)

    def last_words(self) -> tuple[Sequence[Any], int] | None:
        """At the call's end: all the messages, and how many are words that got no turn."""
        return None

    def ask_early(self, ask: Ask) -> EarlyReply | None:
        """Send a request now, unheard. A host that cannot gets no look-ahead."""
        return None

    async def report_failure(self, message: str, error: Exception) -> None:
        """A reply failed or ran out of time. Unlike `error`, the message quotes no caller."""
        logger.error(message)
