"""The frame processor."""

from collections.abc import Callable
from datetime import date
from typing import Any, Literal

from pipecat.frames.frames import (
    CancelFrame,
    CancelWorkerFrame,
    EndFrame,
    Frame,
    InputDTMFFrame,
    InterruptionFrame,
    LLMContextFrame,
    LLMContextUserTurnFrame,
    StartFrame,
    UserStartedSpeakingFrame,
    UserStoppedSpeakingFrame,
    UserTurnResponseCancelFrame,
    VADUserStartedSpeakingFrame,
    VADUserStoppedSpeakingFrame,
)
from pipecat.processors.frame_processor import FrameDirection, FrameProcessor, FrameProcessorSetup

from pipecat_unmute.events import Event
from pipecat_unmute.hosts.pipecat import wiring
from pipecat_unmute.hosts.pipecat.host import PipecatHost
from pipecat_unmute.hosts.pipecat.tap import is_tapped
from pipecat_unmute.hosts.pipecat.tracing import Tracing
from pipecat_unmute.runtime.controls import CallControls
from pipecat_unmute.runtime.hooks import CallHooks
from pipecat_unmute.runtime.reports import report
from pipecat_unmute.spec import AgentSpec
from pipecat_unmute.state import CallState, ledger_of


class UnmuteFlows(CallControls, FrameProcessor):
    """Runs an agent's tasks. It goes between `aggregators.user()` and the LLM service.

    Args:
        spec: The agent.
        call: The call's hooks, which hold its state. Give this or `state`.
        state: The call's state.
        look_ahead: Request the next step's opening before the current step has ended.
        rtvi: What the client gets as RTVI server messages: nothing, `"steps"` for events with
            no caller data, or `"values"` for events with it.
        trace_values: Put callers' values in this library's spans.
        today: Gives the date, or a `datetime`, in place of the clock and the spec's `timezone`.
        name: The processor's name in Pipecat's logs.
    """

    def __init__(
        self,
        spec: AgentSpec,
        *,
        call: CallHooks[Any] | None = None,
        state: CallState[Any] | None = None,
        look_ahead: bool = True,
        rtvi: Literal["steps", "values"] | None = None,
        trace_values: bool = False,
        today: Callable[[], date] | None = None,
        name: str | None = None,
    ) -> None:
        # Direct mode adds no task or queue to any frame's way.
        super().__init__(name=name, enable_direct_mode=True)
        if rtvi not in (None, "steps", "values"):
            raise ValueError('rtvi must be None, "steps" or "values".')
        self._open_call(spec, call, state, today)
        wiring.check_tools(spec)
        self._look_ahead = look_ahead
        self._rtvi = rtvi
        self._trace_values = trace_values
        self._host: PipecatHost | None = None
        # These three follow Pipecat's frames, which come in another order than the rules' events.
        self._turn_is_open = False
        self._speculating = False
        self._ended = False

    async def setup(self, setup: FrameProcessorSetup) -> None:  # type: ignore[override]
        """Find the aggregators and the LLM. Pipecat reports a `WiringError` as an error frame."""
        await super().setup(setup)
        found = wiring.find(self, self._spec)
        # After a `StopFrame` the processors are set up again, and the call goes on where it was.
        host = self._host or self._join(found)
        if found.rtvi:
            found.rtvi.add_event_handler("on_before_push_frame", host.words.typed)
        await host.driver.warm_up()

    def _join(self, found: wiring.Wiring) -> PipecatHost:
        if any(map(is_tapped, found.llms)):
            raise wiring.WiringError(
                "Another call is using this LLM service. Make a service for each call, or wait "
                "until that call's pipeline has ended."
            )
        self._wiring = found
        tracing = Tracing(self.pipeline_worker, values=self._trace_values)
        self._host = PipecatHost(
            self, self.tasks, self._wiring, tracing, today=self._today, look_ahead=self._look_ahead
        )
        self._wiring.user.add_event_handler("on_before_process_frame", self._see_cancel)
        ledger_of(self.state).listeners.extend([tracing.event, self._tell_client])
        return self._host

    async def cleanup(self) -> None:
        """Finish settling and the hooks that it set off."""
        await (self._host.close() if self._host else self.settle())
        await self._wait_for_handlers()
        await super().cleanup()  # type: ignore[no-untyped-call]

    async def process_frame(self, frame: Frame, direction: FrameDirection) -> None:
        """Follow the caller's turns and the call's end."""
        await super().process_frame(frame, direction)
        host = self._host
        if host is None or direction is FrameDirection.UPSTREAM:
            await self.push_frame(frame, direction)
            if isinstance(frame, StartFrame):
                # A call that ran on with no tasks would look as if it worked.
                await self.push_frame(CancelWorkerFrame(reason="UnmuteFlows is misplaced"))
        elif isinstance(frame, EndFrame):
            self._ended = True
            try:
                await self.settle()
            finally:
                await self.push_frame(frame)
        elif isinstance(frame, InputDTMFFrame):
            # An aggregator passes on only the keys that the call did not want.
            if self._wiring.dtmf_aggregators or not host.driver.keys.press(frame.button.value):
                await self.push_frame(frame)
        elif isinstance(frame, LLMContextFrame):
            self._speculating = frame.speculation
            if self._wiring.has_stt and self._turn_is_open:
                # The turn's end can be reported after its context frame.
                host.driver.quiet.turn_ended()
            if frame.speculation:
                *earlier, words = frame.context.messages
                host.driver.speculate(host.words.read(earlier, [words]))
            elif not self._ended:
                await self.push_frame(frame)
        else:
            self._follow(frame, host)
            await self.push_frame(frame)
            is_final = isinstance(frame, LLMContextUserTurnFrame) and not frame.speculation
            if is_final and self._speculating and not self._ended:
                # No context frame follows a speculation that turned out right.
                self._speculating = False
                await self.push_frame(LLMContextFrame(self._wiring.user.context))

    def _follow(self, frame: Frame, host: PipecatHost) -> None:
        tasks = self.tasks
        driver = host.driver
        user = self._wiring.user
        if isinstance(frame, UserStartedSpeakingFrame):
            self._turn_is_open = True
            tasks.caller_started()
        elif isinstance(frame, UserStoppedSpeakingFrame):
            self._turn_is_open = False
            if self._wiring.has_stt:
                driver.quiet.turn_ended()
            if not user.aggregation_string():
                host.caller_stopped()
        elif isinstance(frame, VADUserStartedSpeakingFrame):
            tasks.voice_detected()
            driver.quiet.voice_began()
        elif isinstance(frame, VADUserStoppedSpeakingFrame):
            driver.quiet.voice_ended(seconds_ago=frame.stop_secs)
        elif isinstance(frame, InterruptionFrame | UserTurnResponseCancelFrame):
            self._speculating = False
            # A turn that was answered early, and goes on, sends no second start.
            if self._turn_is_open and not driver.caller_is_speaking:
                tasks.caller_started()
        elif isinstance(frame, StartFrame):
            self._mover = driver
            tasks.start(host.words.read(user.context.messages))

    def _see_cancel(self, _: object, frame: Frame) -> None:
        # Seen before the aggregator makes the last words a turn that a reply could act on.
        # Holding the frame would leave the LLM and the TTS running, so `cleanup` does the waiting.
        if isinstance(frame, CancelFrame) and self._host:
            self._ended = True
            self._host.driver.start_settling()

    def _tell_client(self, event: Event) -> None:
        if self._rtvi and self._host:
            from pipecat.processors.frameworks.rtvi import RTVIServerMessageFrame

            data = {"type": "unmute"} | report(event, values=self._rtvi == "values")
            self._host.driver.spawn(self.push_frame(RTVIServerMessageFrame(data=data)))
