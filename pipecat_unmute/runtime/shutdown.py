"""Ends every open call of a process, so that a server's shutdown loses nothing."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from types import FrameType
from typing import Any
from weakref import WeakSet

from loguru import logger

from pipecat_unmute.runtime.failures import describe

_SIGNALS = (signal.SIGTERM, signal.SIGINT)


class OpenCall:
    """A call that a shutdown has to end. Its driver keeps it, and closes it with the call."""

    def __init__(self, end: Callable[[str], Awaitable[None]]) -> None:
        self.end = end
        _open_calls.add(self)

    def close(self) -> None:
        """The call is over."""
        _open_calls.discard(self)


_open_calls: WeakSet[OpenCall] = WeakSet()


async def end_all_calls(reason: str = "shutdown") -> None:
    """Settle each open call, wait for its closing tool and hooks, and hang up. Never raises."""
    # A call may begin while the others are ending.
    while calls := list(_open_calls):
        _open_calls.clear()
        results = await asyncio.gather(*(c.end(reason) for c in calls), return_exceptions=True)
        for error in results:
            if isinstance(error, BaseException):
                logger.error(f"Ending a call failed with {describe(error)}.")


def end_calls_on_shutdown() -> None:
    """Have SIGTERM and Ctrl-C run `end_all_calls` first, and then do what they did before.

    Call it from the running event loop, after the server has set its own handlers. Calling it
    again does nothing, so the start of each call is a good place.
    """
    if not isinstance(signal.getsignal(signal.SIGTERM), _Handler):
        _Handler(asyncio.get_running_loop()).install()


class _Handler:
    """Stands in for the process's own signal handlers until the calls have ended."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._replaced: dict[signal.Signals, Any] = {}
        self._ending: asyncio.Task[None] | None = None

    def install(self) -> None:
        self._replaced = {number: signal.signal(number, self) for number in _SIGNALS}

    def __call__(self, number: int, frame: FrameType | None) -> None:
        self._loop.call_soon_threadsafe(self._begin, number)

    def _begin(self, number: int) -> None:
        if self._ending is None:
            self._ending = self._loop.create_task(self._end_then_pass_on(number))

    async def _end_then_pass_on(self, number: int) -> None:
        await end_all_calls()
        for replaced, handler in self._replaced.items():
            signal.signal(replaced, handler)
        signal.raise_signal(number)
