"""Times the silence after the caller's voice, which a closing tool waits for."""

import asyncio
from collections.abc import Callable

from pipecat_unmute import limits
from pipecat_unmute.runtime.tasks import CallTasks


class Quiet:
    """Tells the rules while the caller may go on. A typed call never starts it.

    Args:
        on_quiet: Called once they have been quiet for long enough.

    Attributes:
        has_vad: Whether a VAD has reported on this call.
    """

    def __init__(self, tasks: CallTasks, on_quiet: Callable[[], None]) -> None:
        self._tasks = tasks
        self._on_quiet = on_quiet
        self._timer: asyncio.TimerHandle | None = None
        self._fade: asyncio.TimerHandle | None = None
        self.has_vad = False

    def voice_began(self) -> None:
        """The VAD heard a voice. Steady noise can keep it from ever hearing the end."""
        self.has_vad = True
        self._wait(limits.WAIT_SECONDS)

    def voice_ended(self, *, seconds_ago: float) -> None:
        """The VAD heard the voice end, which it can tell only after some silence."""
        self.has_vad = True
        self._wait(limits.QUIET_SECONDS - seconds_ago)
        # A turn that waits for a transcript begins after its voice has ended.
        loop = asyncio.get_running_loop()
        self._fade = loop.call_later(limits.FADE_SECONDS, self._tasks.voice_faded)

    def turn_ended(self) -> None:
        """A spoken turn ended. With no VAD, that is all that is known of the voice."""
        if not self.has_vad:
            self._wait(limits.QUIET_SECONDS)

    def close(self) -> None:
        """Stop the timers."""
        for timer in (self._timer, self._fade):
            if timer:
                timer.cancel()

    def _wait(self, seconds: float) -> None:
        self.close()
        self._tasks.caller_may_go_on(True)
        self._timer = asyncio.get_running_loop().call_later(seconds, self._is_quiet)

    def _is_quiet(self) -> None:
        self._tasks.caller_may_go_on(False)
        self._on_quiet()
