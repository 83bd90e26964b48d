"""Keeps tools within their time limits, and shields a closing tool from barge-ins and hang-ups."""

import asyncio
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any, Protocol
from weakref import WeakKeyDictionary

from loguru import logger

from pipecat_unmute import limits
from pipecat_unmute.model import ToolCall
from pipecat_unmute.runtime.background import Background
from pipecat_unmute.runtime.failures import describe
from pipecat_unmute.runtime.tasks import CallTasks, inside_of
from pipecat_unmute.steps import wording
from pipecat_unmute.steps.scene import Running
from pipecat_unmute.steps.visit import Visit


class Answer(Protocol):
    """Takes a tool's result. A tool that wants no reply to it sets `may_reply` to False."""

    async def __call__(self, result: object, *, may_reply: bool = True) -> None: ...


type StartTool = Callable[[Answer], Awaitable[object]]
type KeepResult = Callable[[object], Awaitable[None]]

_action_key: ContextVar[str] = ContextVar("action_key")


def action_key() -> str:
    """In a closing tool: a key that is the same for each try of the action that it is running.

    Give it to a payment or booking API as the idempotency key.

    Raises:
        RuntimeError: No closing tool is running.
    """
    if key := _action_key.get(None):
        return key
    raise RuntimeError("action_key() works only inside a closing tool.")


def failure(call: ToolCall, cause: str) -> dict[str, str]:
    """The result that stands in for one that never came."""
    return {"error": wording.TOOL_FAILED.format(tool=call.name, cause=cause)}


class ToolRuns:
    """The tools of one call.

    Attributes:
        closing: One future for each closing tool that has yet to answer.
    """

    def __init__(self, tasks: CallTasks, background: Background, wake: Callable[[], None]) -> None:
        self.closing: set[asyncio.Future[None]] = set()
        self._tasks = tasks
        self._scene = inside_of(tasks).scene
        self._background = background
        self._wake = wake
        self._shielded: set[asyncio.Task[None]] = set()
        self._watches: dict[str, asyncio.Task[None]] = {}
        # By task, since a context variable would pass on to the handlers that a result sets off.
        self._visits: WeakKeyDictionary[asyncio.Task[Any], Visit] = WeakKeyDictionary()

    async def run(
        self, call: ToolCall, start: StartTool, keep: KeepResult, seconds: float | None
    ) -> None:
        """See `Driver.run_tool`."""
        answered: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        if call.name not in self._scene.plan.closing_names:
            await self._run(call, start, keep, seconds or limits.TOOL_SECONDS, answered)
        elif self._tasks.closing_tool_starts(call):
            assert isinstance(self._scene.closing, Running)
            key = self._scene.closing.key
            seconds = seconds or limits.CLOSING_TOOL_SECONDS
            task = self._background.spawn(self._run(call, start, keep, seconds, answered, key))
            self.closing.add(answered)
            self._shielded.add(task)
            task.add_done_callback(self._shielded.discard)
            # `wait` leaves the task running when this one is cancelled.
            await asyncio.wait([task])
        else:
            await keep({"refused": wording.NOT_RUN})
            self._wake()

    def returned(self, call: ToolCall, result: object, *, failed: bool, may_reply: bool) -> None:
        """Give the rules a result. An empty one gets no reply, unless the step waits for it."""
        step = self._scene.visit.step
        is_wanted = (step and call.name in step.tools) or self._scene.read_result(result).shown
        self._tasks.tool_returned(call, result, failed=failed, reply=may_reply and bool(is_wanted))

    def has_outlived_its_step(self) -> bool:
        """Whether the code that asks is a closing tool, whose step has since ended."""
        task = asyncio.current_task()
        visit = self._scene.visit
        return task is not None and self._visits.get(task, visit) is not visit

    async def wait_for_closing_tools(self) -> None:
        """Wait until they have returned or run out of time. A tool never waits for itself."""
        if self._shielded and not _action_key.get(None):
            await asyncio.wait(self._shielded)

    def watch(self, call: ToolCall, seconds: float, give_up: Callable[[ToolCall], None]) -> None:
        """Give up on a call after so long, unless `unwatch` comes first."""

        async def watch() -> None:
            await asyncio.sleep(seconds)
            give_up(call)

        self._watches[call.id] = self._background.spawn(watch())

    def unwatch(self, call: ToolCall) -> None:
        """The call needs no more watching."""
        if task := self._watches.pop(call.id, None):
            task.cancel()

    async def _run(
        self,
        call: ToolCall,
        start: StartTool,
        keep: KeepResult,
        seconds: float,
        answered: asyncio.Future[None],
        key: str = "",
    ) -> None:
        has_result = False

        async def report(result: object, *, failed: bool, may_reply: bool = True) -> None:
            if not answered.done():
                answered.set_result(None)
            self.closing.discard(answered)
            self.returned(call, result, failed=failed, may_reply=may_reply)
            await keep(self._scene.read_result(result).shown)
            self._wake()

        async def answer(result: object, *, may_reply: bool = True) -> None:
            nonlocal has_result
            # Only the first result counts. It counts even if the tool was given up on.
            if not has_result:
                has_result = True
                await report(result, failed=False, may_reply=may_reply)

        async def use_tool() -> BaseException | None:
            _action_key.set(key)
            try:
                await start(answer)
                # A tool may return first, and answer from a task of its own.
                await asyncio.wait([answered])
            except (Exception, SystemExit, asyncio.CancelledError) as error:
                return error
            return None

        # The tool has a task of its own, since it may ignore a cancellation or raise one itself.
        tool = asyncio.create_task(use_tool())
        self._background.track(tool)
        if key:
            self._visits[tool] = self._scene.visit
        try:
            await asyncio.wait([tool], timeout=seconds)
        finally:
            tool.cancel()
        error = tool.result() if tool.done() else TimeoutError()
        if error:
            kind = "closing tool" if key else "tool"
            logger.error(f"The {kind} {call.name!r} failed with {describe(error)}.")
            if not has_result:
                await report(failure(call, type(error).__name__), failed=True)
