"""Gathers key presses into entries, for a step that takes the keypad."""

import asyncio
from collections.abc import Callable

from pipecat_unmute import limits
from pipecat_unmute.runtime.tasks import CallTasks, inside_of
from pipecat_unmute.steps.visit import Visit


class Keys:
    """An entry ends at its last digit, at #, or after a pause. * starts it again.

    Keys wait while the caller speaks, as a tone can pass for speech. They also wait until the entry
    before them has been dealt with, as only then is it known which step they are for.

    Args:
        on_entry: Called once the rules have an entry.
    """

    def __init__(self, tasks: CallTasks, on_entry: Callable[[], None]) -> None:
        self._tasks = tasks
        self._scene = inside_of(tasks).scene
        self._conductor = inside_of(tasks).conductor
        self._on_entry = on_entry
        self._digits = ""
        self._waiting = ""
        # The visit that `_digits` are for, and the one whose entry has yet to get its answer.
        self._visit: Visit | None = None
        self._entered: Visit | None = None
        self._pause: asyncio.TimerHandle | None = None

    def press(self, key: str) -> bool:
        """Whether this key was taken. The host must then let nothing else see it."""
        scene = self._scene
        wanted = self._tasks.keypad
        if scene.has_ended:
            return bool(wanted or self._visit)
        is_held_up = wanted and (scene.caller_is_speaking or scene.closing_call)
        if self._waiting or self._entered or is_held_up:
            self._waiting += key
            return True
        if wanted:
            self._take(key)
            return True
        # A digit too many, or the # after the last, still belongs to the entry before.
        is_left_over = self._pause is not None
        if key == "#":
            self.close()
        return is_left_over

    def catch_up(self, *, is_answered: bool) -> None:
        """Take the keys that waited. `is_answered` is whether the rules are done with an entry."""
        scene = self._scene
        if scene.caller_is_speaking or scene.closing_call or scene.turn.running:
            return
        if self._entered and not is_answered:
            return
        keys = self._waiting
        entered = self._entered
        self._waiting = ""
        self._entered = None
        is_asked_again = entered is not None and entered.step is scene.visit.step
        if self._tasks.keypad and not is_asked_again:
            for key in keys:
                self.press(key)
        elif any(map(str.isdecimal, keys)):
            # They must not become the start of the next try.
            self._conductor.keys_unused()

    def hang_up(self) -> None:
        """The call is ending. Take the entries that are whole, and report the rest."""
        scene = self._scene
        keys = self._waiting
        self._waiting = ""
        while keys and self._tasks.keypad and not (scene.closing_call or scene.turn.running):
            self._take(keys[0])
            keys = keys[1:]
        if self._has_begun_entry:
            self._conductor.entry_cut_short(self._digits)
        if any(map(str.isdecimal, keys)):
            self._conductor.keys_unused()
        self._digits = ""
        self.close()

    def close(self) -> None:
        """Stop the timer."""
        if self._pause:
            self._pause.cancel()
        self._pause = None

    @property
    def _has_begun_entry(self) -> bool:
        """Digits that were pressed in an earlier step do not count."""
        return bool(self._digits) and self._visit is self._scene.visit

    def _take(self, key: str) -> None:
        wanted = self._tasks.keypad
        if self._visit is not self._scene.visit or key == "*":
            self._digits = ""
        self._visit = self._scene.visit
        self.close()
        self._pause = asyncio.get_running_loop().call_later(limits.KEYPAD_SECONDS, self._paused)
        if key.isdecimal():
            self._digits += key
        if key == "#" or len(self._digits) >= (limits.MAX_KEYS if wanted is True else wanted):
            self._enter()

    def _enter(self) -> None:
        digits = self._digits
        self._digits = ""
        if digits and self._visit is self._scene.visit:
            self._entered = self._visit
            self._tasks.keyed(digits)
            self._on_entry()

    def _paused(self) -> None:
        self._pause = None
        if self._has_begun_entry and not self._waiting:
            # The pause stands for a #, and waits as one would.
            self.press("#")
