"""The tasks that a call has running, none of which may outlive it."""

import asyncio
from collections.abc import Coroutine
from typing import Any

_SECONDS_TO_STOP = 1


class Background:
    """Keeps a call's tasks, and cancels them at its end."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()
        self._is_closed = False

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Start some work."""
        return self.track(asyncio.create_task(work))

    def track[T](self, task: asyncio.Task[T]) -> asyncio.Task[T]:
        """Keep a task that has been started. After `close` it is cancelled at once."""
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        if self._is_closed:
            task.cancel()
        return task

    async def close(self) -> None:
        """Cancel every task, and give them a moment to stop."""
        self._is_closed = True
        for task in self._tasks:
            task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=_SECONDS_TO_STOP)
