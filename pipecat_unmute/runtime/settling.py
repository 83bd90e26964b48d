"""Makes a call's values final: once, within the time limit, whoever asks first."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from typing import NamedTuple

from loguru import logger

from pipecat_unmute import limits
from pipecat_unmute.model import ModelCall, ModelRequest
from pipecat_unmute.runtime.failures import describe
from pipecat_unmute.runtime.side_models import SideModels
from pipecat_unmute.steps.actions import Verdict
from pipecat_unmute.steps.conductor import Conductor
from pipecat_unmute.steps.machine import Machine
from pipecat_unmute.steps.scene import Scene


class DriversPart(NamedTuple):
    """What a driver does in settling. A host that uses `CallTasks` alone has none.

    Attributes:
        stop: Stops the live call, and returns the closing tools that are still running.
        decide: Asks the last check, within so many seconds.
        wake: Has the driver do what has become due.
    """

    stop: Callable[[], Collection[asyncio.Future[None]]]
    decide: Callable[[ModelRequest, float], Awaitable[Verdict]]
    wake: Callable[[], None]


class Settling:
    """The settling of one call."""

    def __init__(self, scene: Scene, machine: Machine, conductor: Conductor) -> None:
        self.driver: DriversPart | None = None
        self._scene = scene
        self._machine = machine
        self._conductor = conductor
        self._task: asyncio.Task[None] | None = None

    def start(self, model: ModelCall | None = None) -> asyncio.Task[None]:
        """Start settling, unless it has started."""
        if self._task is None:
            running = self.driver.stop() if self.driver else ()
            self._machine.end()
            # Not a pipeline's task, as it must outlive a cancelled pipeline.
            self._task = asyncio.create_task(self._settle(running, model))
        return self._task

    async def wait(self, model: ModelCall | None = None) -> None:
        """Start settling or join it. Cancelling the wait does not cancel the settling."""
        await asyncio.wait([self.start(model)])

    async def _settle(
        self, running: Collection[asyncio.Future[None]], model: ModelCall | None
    ) -> None:
        open_step = self._scene.visit.step_name
        clock = asyncio.get_running_loop().time
        deadline = clock() + limits.SETTLE_SECONDS
        try:
            # A closing tool may itself be waiting in `call.end()`, so this wait has the limit too.
            if running:
                await asyncio.wait(running, timeout=limits.SETTLE_SECONDS)
            if check := self._conductor.last_check():
                verdict = await self._decide(check.request, deadline - clock(), model)
                self._conductor.last_verdict(verdict)
            self._conductor.settle_early_values()
        except Exception as error:
            logger.error(f"Settling failed with {describe(error)}.")
        finally:
            self._machine.settled(open_step)

    async def _decide(
        self, request: ModelRequest, seconds: float, model: ModelCall | None
    ) -> Verdict:
        if self.driver and not model:
            return await self.driver.decide(request, seconds)
        return await SideModels(self._scene.plan.spec.summarizer).decide(model, request, seconds)
