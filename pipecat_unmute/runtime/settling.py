"""Makes a call's values final: once, within the time limit, whoever asks first."""

from __future__ import annotations

import asyncio
from collections.abc import Collection
from typing import TYPE_CHECKING, Any, Protocol

from loguru import logger

from pipecat_unmute import limits
from pipecat_unmute.events import Settled
from pipecat_unmute.model import ModelCall, ModelRequest
from pipecat_unmute.runtime.judge import Judge, describe
from pipecat_unmute.steps import ending
from pipecat_unmute.steps.actions import Verdict
from pipecat_unmute.steps.tasks import CallTasks

if TYPE_CHECKING:
    from pipecat_unmute.state import CallState


class Host(Protocol):
    """A pipeline's part in settling."""

    def end(self) -> Collection[asyncio.Future[None]]:
        """Stop the live call, and return the closing tools that are still running."""
        ...

    async def decide_last(self, request: ModelRequest, seconds: float) -> Verdict:
        """Ask the last decision."""
        ...


class Settling:
    """The settling of one call."""

    def __init__(self, state: CallState[Any]) -> None:
        self.host: Host | None = None
        self._state = state
        self._task: asyncio.Task[None] | None = None

    def start(self, model: ModelCall | None = None) -> asyncio.Task[None] | None:
        """Start settling, unless it has started or there is no call to settle."""
        if self._task is None and (tasks := self._state.tasks):
            running = self.host.end() if self.host else ()
            tasks.end()
            # Not a pipeline's task, as it must outlive a cancelled pipeline.
            self._task = asyncio.create_task(self._settle(tasks, running, model))
        return self._task

    async def wait(self, model: ModelCall | None = None) -> None:
        """Start settling or join it. Cancelling the wait does not cancel the settling."""
        if task := self.start(model):
            await asyncio.wait([task])

    async def _settle(
        self, tasks: CallTasks, running: Collection[asyncio.Future[None]], model: ModelCall | None
    ) -> None:
        clock, step = asyncio.get_running_loop().time, tasks.step
        deadline = clock() + limits.SETTLE_SECONDS
        try:
            # A closing tool may itself be waiting in `call.end()`, so this wait has the limit too.
            if running:
                await asyncio.wait(running, timeout=limits.SETTLE_SECONDS)
            if check := ending.last_check(tasks.scene):
                verdict = await self._decide(tasks, check.request, deadline - clock(), model)
                ending.apply(tasks.scene, verdict)
        except Exception as error:
            logger.error(f"Settling failed with {describe(error)}.")
        finally:
            ending.report_leftovers(tasks.scene)
            self._state.emit(Settled(step, saved=step != tasks.step))

    async def _decide(
        self, tasks: CallTasks, request: ModelRequest, seconds: float, model: ModelCall | None
    ) -> Verdict:
        if self.host and not model:
            return await self.host.decide_last(request, seconds)
        chosen = model or tasks.scene.plan.spec.summarizer
        if chosen is None:
            return "no_model"
        if hasattr(chosen, "stream"):
            return await Judge(chosen).decide(request, seconds)
        from pipecat_unmute.hosts.pipecat.side import judge_for

        judge = judge_for(chosen)
        return await judge.decide(request, seconds) if judge else "no_model"
