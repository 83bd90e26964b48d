"""The one task in which the driver works, and which a barge-in cancels."""

import asyncio
from collections.abc import Callable
from contextvars import copy_context

from pipecat_unmute.runtime import Driver


class Worker:
    """Calls `driver.work` once for any number of wakes.

    Args:
        on_idle: Called when nothing more is due.
    """

    def __init__(self, driver: Driver, on_idle: Callable[[], None]) -> None:
        self._driver = driver
        self._on_idle = on_idle
        self._task: asyncio.Task[None] | None = None
        self._is_woken = False
        self._context = copy_context()

    @property
    def is_working(self) -> bool:
        """Whether there is work that has not been cancelled."""
        return self._task is not None and not (self._task.done() or self._task.cancelling())

    def begin_turn(self) -> None:
        """Work takes this turn's context variables, and not those of a tool that wakes it."""
        self._context = copy_context()

    def wake(self) -> None:
        """Have the driver work soon."""
        self._is_woken = True
        if not self.is_working:
            self._task = self._context.copy().run(self._driver.spawn, self._work(after=self._task))

    def cancel(self) -> None:
        """Stop the work in hand."""
        if self._task:
            self._task.cancel()

    async def finish(self) -> None:
        """Wait until there is no work in hand."""
        while self._task and not self._task.done():
            await asyncio.wait([self._task])

    async def _work(self, after: asyncio.Task[None] | None) -> None:
        # Work that was cancelled may still be closing its request.
        if after and not after.done():
            await asyncio.wait([after])
        while self._is_woken:
            self._is_woken = False
            await self._driver.work()
        self._on_idle()
