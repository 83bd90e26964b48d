"""A typed call through a real Pipecat pipeline."""

import asyncio
from collections.abc import Callable
from typing import Any, Literal, Self

from pipecat.audio.dtmf.types import KeypadEntry
from pipecat.frames import frames
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import (
    LLMContextAggregatorPair,
    LLMUserAggregatorParams,
)
from pipecat.processors.frame_processor import FrameProcessor
from pipecat.processors.frameworks.rtvi import RTVISendTextFrame
from pipecat.turns.user_stop import ExternalUserTurnStopStrategy
from pipecat.turns.user_turn_strategies import ExternalUserTurnStrategies
from pipecat.workers.runner import WorkerRunner
from pydantic import BaseModel

from pipecat_unmute.events import CallEnd
from pipecat_unmute.hosts.pipecat.flows import UnmuteFlows
from pipecat_unmute.hosts.pipecat.service import ModelCallLLMService
from pipecat_unmute.model import ModelCall
from pipecat_unmute.runtime.hooks import CallHooks
from pipecat_unmute.runtime.tasks import inside_of
from pipecat_unmute.spec import AgentSpec
from pipecat_unmute.state import CallState
from pipecat_unmute.steps.states import LineState
from pipecat_unmute.testing.scripted import ScriptedModel
from pipecat_unmute.testing.simulated import SimulatedCall
from pipecat_unmute.testing.speaker import Probe, Speaker, UrgentProbe


class TextCall[ValuesT: BaseModel](SimulatedCall[ValuesT]):
    """Use it with `async with`. An error inside the block carries the transcript.

    Args:
        spec: The agent.
        state: The call's state, or hooks that hold it.
        model: A `ModelCall`, a Pipecat LLM service or an `LLMSwitcher`.
        context: The app's context, with its own messages and tools.
        user_params: Replaces the user aggregator's parameters.
        worker: Keyword arguments for Pipecat's `PipelineWorker`, such as `app_resources`.
        on_line: Gets each line of the transcript as it happens.
        **options: For `UnmuteFlows`. Look-ahead is off for a `ScriptedModel`, whose replies it
            would use up.
    """

    def __init__(
        self,
        spec: AgentSpec,
        state: CallState[ValuesT] | CallHooks[ValuesT],
        model: ModelCall | FrameProcessor,
        *,
        context: LLMContext | None = None,
        user_params: LLMUserAggregatorParams | None = None,
        worker: dict[str, Any] | None = None,
        on_line: Callable[[str], object] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(state, on_line)
        self.context = context or LLMContext()
        options.setdefault("look_ahead", not isinstance(model, ScriptedModel))
        self.flows = UnmuteFlows(spec, call=self.hooks, **options)
        self._tasks = self.flows.tasks
        self.llm = model if isinstance(model, FrameProcessor) else ModelCallLLMService(model)
        turns = ExternalUserTurnStrategies()
        turns.stop = [ExternalUserTurnStopStrategy(wait_for_transcript=False)]
        params = user_params or LLMUserAggregatorParams(user_turn_strategies=turns)
        pair = LLMContextAggregatorPair(self.context, user_params=params)
        self._user = pair.user()
        self._speaker = Speaker(self._note_speech)
        stages = [self._user, self.flows, self.llm, self._speaker, pair.assistant()]
        settings: dict[str, Any] = {"enable_rtvi": False, "idle_timeout_secs": None}
        self.worker = PipelineWorker(Pipeline(stages), **(settings | (worker or {})))
        self.worker.add_event_handler("on_pipeline_error", self._note_error)
        pair.assistant().add_event_handler("on_after_process_frame", self._note_probe)
        self._speaking = False
        self._has_hung_up = False

    async def __aenter__(self) -> Self:
        started = asyncio.Event()
        self.worker.add_event_handler("on_pipeline_started", lambda *_: started.set())
        runner = WorkerRunner(handle_sigint=False)
        await runner.add_workers(self.worker)
        self._running = asyncio.create_task(runner.run())
        await self.until(lambda: started.is_set() or self.is_over)
        return self

    async def open(self) -> list[str]:
        """Have the agent speak first, and return what it said."""
        await self.worker.queue_frame(frames.LLMRunFrame())
        return await self.wait()

    async def send_text(self, text: str) -> list[str]:
        """Type a turn, as an RTVI client does, and return what the agent said to it."""
        self._note(f"caller: {text}")
        typed = frames.LLMMessagesAppendFrame([{"role": "user", "content": text}], run_llm=True)
        await self.worker.queue_frames([RTVISendTextFrame(msg_id="typed", text=text), typed])
        return await self.wait()

    async def press(self, keys: str) -> list[str]:
        """Press keys on the keypad, such as "1234#", and return what the agent said to them."""
        self._note(f"caller presses {len(keys)} keys")
        before = len(self.heard)
        await self.worker.queue_frames([frames.InputDTMFFrame(KeypadEntry(key)) for key in keys])
        await self._breathe()
        await self.wait()
        return self.heard[before:]

    async def start_speaking(self, text: str = "") -> None:
        """Barge in, and leave the turn open."""
        if not self._speaking:
            await self.worker.queue_frame(frames.ProposedUserStartedSpeakingFrame())
            await self.until(lambda: self._speaking or self.is_over)
            await self._breathe()
        if text.strip():
            self._note(f"caller: {text}")
            await self.worker.queue_frame(frames.TranscriptionFrame(text, "caller", ""))
            await self.until(
                lambda: text.strip() in self._user.aggregation_string() or self.is_over
            )

    async def stop_speaking(self, *, wait: bool = True) -> list[str]:
        """Close the open turn, and return what the agent said to it."""
        before = len(self.heard)
        await self.worker.queue_frame(frames.ProposedUserStoppedSpeakingFrame())
        await self.until(lambda: not self._speaking or self.is_over)
        await self._breathe()
        if wait:
            await self.wait()
        return self.heard[before:]

    def pause_audio(self, before: Literal["start", "end"] = "end") -> None:
        """Stop the agent's speech just short of its start or its end, so a barge-in lands there."""
        self._speaker.paused_before = before

    async def resume_audio(self) -> list[str]:
        """Let it play on, and return what was then said."""
        self._speaker.paused_before = None
        return await self.wait()

    async def wait(self) -> list[str]:
        """Wait until the agent has nothing left to do, and return what it said meanwhile."""
        before = len(self.heard)
        quiet = 0
        # One quiet moment can be the gap between a result and the work that it wakes.
        while quiet < 2 and not self.is_over:
            await self._drain()
            quiet = 0 if self.flows.tasks.is_busy else quiet + 1
            await self.until(lambda: not self.flows.tasks.is_busy or self.is_over)
        scene = inside_of(self.flows.tasks).scene
        await self.until(lambda: scene.line is LineState.OPEN or self.is_over)
        return self.heard[before:]

    async def hang_up(self, how: Literal["cancel", "end"] = "cancel") -> CallEnd[ValuesT]:
        """End the call, at once as a disconnect does, or by an `EndFrame`."""
        if not (self.is_over or self._has_hung_up):
            self._has_hung_up = True
            self._note("caller hangs up")
            end = frames.EndFrame()
            await (self.worker.cancel() if how == "cancel" else self.worker.queue_frame(end))
        return await self._result()

    async def _drain(self) -> None:
        await self._send(Probe())

    async def _breathe(self) -> None:
        """Let a turn's start or end cross the pipeline, even if a reply is holding up the rest."""
        await self._send(UrgentProbe())

    async def _send(self, probe: Probe | UrgentProbe) -> None:
        probe.interruptible = False
        await self.worker.queue_frame(probe)
        await self.until(lambda: probe.arrived.is_set() or self.is_over)

    def _note_error(self, _: object, frame: frames.ErrorFrame) -> None:
        self._note_failure(frame.error)

    def _note_probe(self, _: object, frame: frames.Frame) -> None:
        if isinstance(frame, Probe | UrgentProbe):
            frame.arrived.set()
        elif isinstance(frame, frames.UserStartedSpeakingFrame | frames.UserStoppedSpeakingFrame):
            self._speaking = isinstance(frame, frames.UserStartedSpeakingFrame)
