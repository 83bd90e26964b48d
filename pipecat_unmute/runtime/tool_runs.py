"""Runs one tool within its time limit, and shields a closing tool from barge-ins."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeAlias

from loguru import logger

from pipecat_unmute import limits
from pipecat_unmute.model import ToolCall
from pipecat_unmute.runtime.background import Background
from pipecat_unmute.runtime.judge import describe
from pipecat_unmute.runtime.tasks import CallTasks, inside_of
from pipecat_unmute.steps import wording

TakeResult: TypeAlias = Callable[[object], Awaitable[None]]
StartTool: TypeAlias = Callable[[TakeResult], Awaitable[object]]


def failure(call: ToolCall, cause: str) -> dict[str, str]:
    """The result that stands in for one that never came."""
    return {"error": wording.TOOL_FAILED.format(tool=call.name, cause=cause)}


class ToolRuns:
    """The tools that a host has the driver run.

    Attributes:
        closing: One future for each closing tool that has yet to answer.
    """

    def __init__(self, tasks: CallTasks, background: Background, wake: Callable[[], None]) -> None:
        self.closing: set[asyncio.Future[None]] = set()
        self._tasks = tasks
        self._closing_names = inside_of(tasks).scene.plan.closing_names
        self._background = background
        self._wake = wake

    async def run(
        self, call: ToolCall, start: StartTool, keep: TakeResult, seconds: float | None
    ) -> None:
        """See `Driver.run_tool`."""
        answered: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        if call.name not in self._closing_names:
            await self._run(call, start, keep, seconds, answered)
        elif self._tasks.closing_tool_starts(call):
            self.closing.add(answered)
            # `wait` leaves the task running when this one is cancelled.
            task = self._background.spawn(self._run(call, start, keep, seconds, answered))
            await asyncio.wait([task])
        else:
            await keep({"refused": wording.NOT_RUN})
            self._wake()

    async def _run(
        self,
        call: ToolCall,
        start: StartTool,
        keep: TakeResult,
        seconds: float | None,
        answered: asyncio.Future[None],
    ) -> None:
        async def answer(result: object, *, failed: bool = False) -> None:
            if answered.done():
                return
            answered.set_result(None)
            self.closing.discard(answered)
            self._tasks.tool_returned(call, result, failed=failed)
            await keep(result)
            self._wake()

        try:
            async with asyncio.timeout(seconds or limits.CLOSING_TOOL_SECONDS):
                await start(answer)
                # A tool may return first, and answer from a task of its own.
                await asyncio.wait([answered])
        except Exception as error:
            kind = "closing tool" if call.name in self._closing_names else "tool"
            logger.error(f"The {kind} {call.name!r} failed with {describe(error)}.")
            await answer(failure(call, type(error).__name__), failed=True)
