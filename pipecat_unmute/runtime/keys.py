"""Gathers key presses into entries, for a step that takes the keypad."""

import asyncio
from collections.abc import Callable

from pipecat_unmute import limits
from pipecat_unmute.runtime.tasks import CallTasks, inside_of
from pipecat_unmute.steps.visit import Visit


class Keys:
    """An entry ends at its last digit, at #, or after a pause. * starts it again.

    Args:
        on_entry: Called once the rules have an entry.
    """

    def __init__(self, tasks: CallTasks, on_entry: Callable[[], None]) -> None:
        self._tasks = tasks
        self._scene = inside_of(tasks).scene
        self._on_entry = on_entry
        self._digits = ""
        self._visit: Visit | None = None
        self._pause: asyncio.TimerHandle | None = None

    def press(self, key: str) -> bool:
        """Whether this key was taken. The host must then let nothing else see it."""
        wanted = self._tasks.keypad
        if not wanted:
            # A digit too many, or the # after the last, still belongs to the entry before.
            is_left_over = self._pause is not None
            if key == "#":
                self.close()
            return is_left_over
        if self._visit is not self._scene.visit or key == "*":
            self._digits = ""
        self._visit = self._scene.visit
        self.close()
        self._pause = asyncio.get_running_loop().call_later(limits.KEYPAD_SECONDS, self._paused)
        if key.isdecimal():
            self._digits += key
        if key == "#" or len(self._digits) >= (limits.MAX_KEYS if wanted is True else wanted):
            self.enter()
        return True

    def enter(self) -> None:
        """End the entry, if there is one."""
        digits = self._digits
        self._digits = ""
        if digits and self._visit is self._scene.visit:
            self._tasks.keyed(digits)
            self._on_entry()

    def close(self) -> None:
        """Stop the timer."""
        if self._pause:
            self._pause.cancel()
        self._pause = None

    def _paused(self) -> None:
        self._pause = None
        self.enter()
