"""What an app does with a call, whichever framework runs it."""

from collections.abc import Callable
from datetime import date, datetime
from typing import Any
from zoneinfo import ZoneInfo

from pipecat_unmute.events import Explanation
from pipecat_unmute.runtime.driver import Driver
from pipecat_unmute.runtime.hooks import CallHooks, drain
from pipecat_unmute.runtime.tasks import CallTasks
from pipecat_unmute.spec import AgentSpec, Target
from pipecat_unmute.state import CallState


class CallControls:
    """The members that `UnmuteFlows` and `UnmuteAgent` share.

    Attributes:
        state: The call's state.
        tasks: The call's tasks, with the current `step` and the settable apology lines.
    """

    def _open_call(
        self,
        spec: AgentSpec,
        call: CallHooks[Any] | None,
        state: CallState[Any] | None,
        today: Callable[[], date] | None,
    ) -> None:
        if not (call is None or isinstance(call, CallHooks)):
            raise TypeError("call= takes a CallHooks. Pass a CallState as state=.")
        chosen = call.state if call else state
        if not isinstance(chosen, CallState) or state not in (None, chosen):
            raise TypeError(
                f"Give {type(self).__name__} either call=CallHooks(state) or state=CallState(...)."
            )
        zone = ZoneInfo(spec.timezone) if isinstance(spec, AgentSpec) and spec.timezone else None
        self._today = today or (lambda: datetime.now(zone))
        self._spec = spec
        self._call = call
        self.state: CallState[Any] = chosen
        self.tasks = CallTasks(spec, chosen, today=self._today())
        # Until the host runs, a move has no reply to cut off and nobody to wake.
        self._mover: CallTasks | Driver = self.tasks

    async def start(self, task: Target) -> None:
        """Set the open task aside and start this one, through its gate.

        Raises:
            ValueError: The agent has no such task.
        """
        self._mover.start_task(task)

    async def complete_step(self, /, **values: Any) -> None:
        """Save these values as the app's, and end the open step.

        Raises:
            InvalidValue: A value does not fit or is another step's, or a required one is missing.
            RuntimeError: No step is open.
        """
        self._mover.complete_step(**values)

    def explain(self) -> Explanation:
        """What the call waits for, and why the last attempt failed."""
        return self.tasks.explain()

    async def settle(self) -> None:
        """Make the call's values final now, or wait until they are. Never raises."""
        await self.state.settle_held()

    async def _wait_for_handlers(self) -> None:
        if self._call:
            await drain(self._call)
