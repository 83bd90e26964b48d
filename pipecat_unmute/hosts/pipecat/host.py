"""A Pipecat pipeline as the driver's `Host`."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import date
from typing import Any

from pipecat.frames.frames import EndWorkerFrame, Frame, LLMContextFrame
from pipecat.processors.frame_processor import FrameProcessor

from pipecat_unmute.hosts.pipecat.keypad import Keypad
from pipecat_unmute.hosts.pipecat.offers import Offers
from pipecat_unmute.hosts.pipecat.playback import Playback
from pipecat_unmute.hosts.pipecat.private import Service
from pipecat_unmute.hosts.pipecat.side import SideRequest, can_ask_early
from pipecat_unmute.hosts.pipecat.tap import MarkerFrame, Tap, WakeFrame
from pipecat_unmute.hosts.pipecat.tools import Tools
from pipecat_unmute.hosts.pipecat.tracing import Tracing
from pipecat_unmute.hosts.pipecat.wiring import Wiring
from pipecat_unmute.hosts.pipecat.words import CallerWords
from pipecat_unmute.runtime import Driver, EarlyReply, Host, ReplyReader
from pipecat_unmute.runtime.tasks import CallTasks
from pipecat_unmute.steps.actions import Ask, Run, Say

# Work runs in one LLM's own task and must stay on that LLM, even if a switcher moves on meanwhile.
_working_tap: ContextVar[Tap] = ContextVar("working_tap")


@dataclass(frozen=True)
class _EarlyReply:
    request: SideRequest
    is_current: Callable[[], bool]

    @property
    def task(self) -> asyncio.Task[None]:
        return self.request.task

    async def play(self, reply: ReplyReader) -> bool:
        return await _working_tap.get().replay(reply, self.request)


class PipecatHost(Host):
    """Stands between a driver and the processors of one pipeline."""

    def __init__(
        self,
        flows: FrameProcessor,
        tasks: CallTasks,
        wiring: Wiring,
        tracing: Tracing,
        *,
        today: Callable[[], date],
        look_ahead: bool,
    ) -> None:
        self.driver = Driver(tasks, self, look_ahead=look_ahead, span=tracing.span)
        self.playback = Playback(self.driver, has_tts=wiring.has_tts)
        self._flows = flows
        self._wiring = wiring
        self._keypad = Keypad(wiring, self.driver.keys.press)
        self._today = today
        self._context = wiring.user.context
        self._turn_frame = LLMContextFrame(self._context)
        self._offers = Offers(self._context, self.driver.closing_tools)
        self.words = CallerWords(wiring)
        self._tools = Tools(self.driver, self._context, self._offers, self.words)
        wiring.assistant.add_event_handler("on_before_process_frame", self.playback.arrived)
        self._watched_llms = list(wiring.llms)
        for llm in wiring.llms:
            Tap(llm, self)
            llm.add_event_handler("on_before_push_frame", self.playback.sent)

    # What the driver asks for.

    @property
    def model(self) -> Service:
        """The LLM that gets the next request."""
        return self._wiring.active_llm

    async def stream_reply(self, reply: ReplyReader) -> None:
        """Have the LLM make the request, as it would for a context frame."""
        tap = _working_tap.get()
        await tap.ask(reply, self._offers.context_for(tap.llm, reply.ask), self._turn_frame)

    async def say(self, line: Say) -> None:
        """Speak a fixed line as a reply of the LLM's."""
        await _working_tap.get().say(line)

    async def run_tools(self, run: Run) -> None:
        """Start ordinary Pipecat function calls."""
        tap = _working_tap.get()
        await tap.end_response()
        await self._tools.run(tap, run)

    async def hang_up(self) -> None:
        """End the pipeline."""
        await self._llm.push_frame(EndWorkerFrame(reason="task finished"))

    def wake(self) -> None:
        """Queue a frame that has the LLM's task call `work`."""
        self.driver.spawn(self.model.queue_frame(WakeFrame()))

    async def enter(self, on_enter: Callable[[Any], Awaitable[object]]) -> None:
        """Frames that the handler queued, such as a new voice, must get ahead of the first word."""
        await on_enter(self._flows)
        marker = MarkerFrame()
        marker.interruptible = False
        await self._flows.pipeline_worker.queue_frame(marker)
        await marker.arrived.wait()

    def last_words(self) -> tuple[Sequence[Any], int]:
        """The context, with the words of a turn that never closed."""
        messages, said = self.words.take(self._context.messages)
        if pending := self._wiring.user.aggregation_string().strip():
            return [*messages, {"role": "user", "content": pending}], said + 1
        return messages, said

    def ask_early(self, ask: Ask) -> EarlyReply | None:
        """Send the request on a copy of the LLM."""
        llm = self._llm
        if not can_ask_early(llm):
            return None
        app_tools = self._context.tools

        def is_current() -> bool:
            return llm is self._llm and app_tools == self._context.tools

        request = SideRequest(llm, ask.request.system, self._offers.context_for(llm, ask))
        return _EarlyReply(request, is_current)

    async def report_failure(self, message: str, error: Exception) -> None:
        """Report it as the LLM's own error."""
        await _working_tap.get().llm.push_error(message, exception=error)

    # What the taps and `UnmuteFlows` report.

    async def work(self, tap: Tap, frame: LLMContextFrame | None) -> None:
        """Do what is due, in the LLM's task. A frame starts a turn."""
        if frame:
            self._turn_frame = frame
            self._tools.refresh()
            messages, said = self.words.take(frame.context.messages)
            if said:
                self.playback.caller_answered()
            self.driver.tasks.turn(messages, said=said, today=self._today())
        token = _working_tap.set(tap)
        try:
            await self.driver.work()
        finally:
            _working_tap.reset(token)

    def caller_stopped(self) -> None:
        """The caller's turn ended. If it brought words, their context frame follows."""
        if self.driver.caller_is_speaking and not self.words.turn_is_coming:
            messages, said = self.words.take(self._context.messages)
            self.driver.caller_stopped(messages, said=said)

    def interrupted(self) -> None:
        """An interruption reached the LLM."""
        self.words.interrupted()
        self.playback.forget()
        self.driver.interrupted()

    def settings_changed(self) -> None:
        """The app changed the LLM's settings."""
        self.driver.model_changed()

    def pushing(self, frame: Frame) -> None:
        """The LLM is about to push a frame."""
        self._tools.pushing(frame)

    async def close(self) -> None:
        """Settle, and leave the app's context right."""
        await self.driver.close()
        self._keypad.restore()
        # The app may give the service to another call.
        while self._watched_llms:
            llm = self._watched_llms.pop()
            llm.remove_event_handler("on_before_push_frame", self.playback.sent)
        self._tools.refresh()

    @property
    def _llm(self) -> Service:
        """The LLM that is at work, or else the one that will be."""
        tap = _working_tap.get(None)
        return tap.llm if tap else self.model
