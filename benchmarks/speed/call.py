"""A scripted caller on the line to a real pipeline."""

import asyncio
import time
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

from pipecat.flows import FlowManager
from pipecat.frames import frames
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineParams, PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import (
    LLMContextAggregatorPair,
    LLMUserAggregatorParams,
)
from pipecat.services.llm_service import LLMService
from pipecat.services.openai.llm import OpenAILLMService
from pipecat.turns.user_turn_strategies import ExternalUserTurnStrategies
from pipecat.workers.runner import WorkerRunner

from benchmarks.speed import agents, booking, booking_agents, script
from benchmarks.speed.audio import SAMPLE_RATE, Earpiece, Played, StandInTTS
from benchmarks.speed.script import Setup
from benchmarks.speed.server import Request, requests_of
from benchmarks.speed.turn import Moment, Turn

# A booking's read-back takes several seconds to play.
_PATIENCE_SECONDS, _BOOKING_PATIENCE_SECONDS = 6, 15
_PAUSE_SECONDS = 0.02


@dataclass(frozen=True)
class Wait:
    """From the end of the caller's turn to the sentence they waited for, the last in `heard`."""

    moment: Moment
    began: float
    heard: list[Played]

    @property
    def silence(self) -> float:
        """The seconds of it in which nothing played."""
        *fillers, awaited = self.heard
        return awaited.began - self.began - sum(each.ended - each.began for each in fillers)


@dataclass(frozen=True)
class Outcome:
    """A call that has ended. A stuck one never said what the caller waited for."""

    waits: list[Wait]
    requests: list[Request]
    stuck: bool

    @property
    def prompt_tokens(self) -> int:
        """Those of every request, used or not."""
        return sum(request.prompt_tokens for request in self.requests)


class Call:
    """Use it with `async with`."""

    def __init__(self, server: str, setup: Setup) -> None:
        self.setup, self._url = setup, f"{server}/{uuid.uuid4().hex}"
        settings = OpenAILLMService.Settings(model=f"{setup.habit}:{setup.first_token_ms}")
        if setup.agent == "bare":
            settings.system_instruction = booking.PROMPT if setup.caller else script.PROMPT
        llm: LLMService[Any] = OpenAILLMService(api_key="-", base_url=self._url, settings=settings)
        params = LLMUserAggregatorParams(user_turn_strategies=ExternalUserTurnStrategies())
        pair = LLMContextAggregatorPair(LLMContext(), user_params=params)
        self._user, self._earpiece = pair.user(), Earpiece()
        tts = StandInTTS(real_time=setup.real_time)
        stages = [self._user, llm, tts, self._earpiece, pair.assistant()]
        self._unmute, self._state = None, None
        if setup.agent in ("on", "off"):
            if setup.caller:
                self._unmute = booking_agents.unmute(setup)
            else:
                self._unmute, self._state = agents.unmute(setup)
            stages.insert(1, self._unmute)
        self._booked: list[booking.Booking] = []
        self._worker = PipelineWorker(
            Pipeline(stages),
            params=PipelineParams(audio_out_sample_rate=SAMPLE_RATE),
            enable_rtvi=False,
            app_resources=self._booked,
        )
        self._manager = None
        if setup.agent == "flows":
            self._manager = FlowManager(llm=llm, context_aggregator=pair, worker=self._worker)
        self._interrupted = asyncio.Event()
        pair.assistant().add_event_handler("on_after_process_frame", self._note_interruption)

    async def __aenter__(self) -> Self:
        started = asyncio.Event()
        self._worker.add_event_handler("on_pipeline_started", lambda *_: started.set())
        runner = WorkerRunner(handle_sigint=False)
        await runner.add_workers(self._worker)
        self._running = asyncio.create_task(runner.run())
        await started.wait()
        if self._manager:
            setup = self.setup
            nodes = (
                booking_agents.Nodes(setup, self._booked) if setup.caller else agents.Nodes(setup)
            )
            await self._manager.initialize(nodes.first())
            await asyncio.sleep(_PAUSE_SECONDS)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._worker.cancel()
        await self._running

    async def take(self, turn: Turn) -> Wait:
        """Speak, and listen until the awaited sentence has played.

        Raises:
            TimeoutError: It never came.
        """
        self._interrupted.clear()
        patience = _BOOKING_PATIENCE_SECONDS if self.setup.caller else _PATIENCE_SECONDS
        async with asyncio.timeout(patience + 3 * self.setup.first_token_ms / 1000):
            await self._worker.queue_frame(frames.ProposedUserStartedSpeakingFrame())
            await self._interrupted.wait()
            await self._worker.queue_frame(frames.TranscriptionFrame(turn.line, "caller", ""))
            while not self._user.aggregation_string():
                await asyncio.sleep(_PAUSE_SECONDS / 4)
            began = time.time()
            await self._worker.queue_frame(frames.ProposedUserStoppedSpeakingFrame())
            heard = [await self._earpiece.played.get()]
            while not turn.is_ended_by(heard[-1].text):
                heard.append(await self._earpiece.played.get())
            # Shortened speech can end before a finish check does, which real speech would not.
            while self._unmute and self._unmute.tasks.is_busy:
                await asyncio.sleep(_PAUSE_SECONDS)
        # The frames behind the audio still belong to this turn.
        await asyncio.sleep(_PAUSE_SECONDS)
        return Wait(turn.moment, began, heard)

    async def play(self) -> Outcome:
        """Take the whole call."""
        waits: list[Wait] = []
        stuck = False
        async with self:
            try:
                for turn in self.setup.turns():
                    if not turn.only_if_asked or turn.only_if_asked == waits[-1].heard[-1].text:
                        waits.append(await self.take(turn))
            except TimeoutError:
                stuck = True
        if not stuck:
            self.check_values()
        return Outcome(waits, await requests_of(self._url), stuck)

    def check_values(self) -> None:
        """A fast call that lost an answer must not reach a table."""
        if self.setup.agent == "bare":
            return
        if caller := self.setup.caller:
            if self._booked != [booking.wanted(caller)]:
                raise RuntimeError(f"{self.setup} booked {self._booked}.")
            return
        saved: dict[str, Any] = self._manager.state if self._manager else {}
        if self._state:
            saved = self._state.values.model_dump()
        boxes = range(1, self.setup.steps + 1)
        if saved != {script.field(box): script.contents(box) for box in boxes}:
            raise RuntimeError(f"{self.setup} saved {saved}.")

    def _note_interruption(self, _: object, frame: frames.Frame) -> None:
        if isinstance(frame, frames.InterruptionFrame):
            self._interrupted.set()


async def play_all(
    server: str, setups: Iterable[Setup], *, at_once: int
) -> dict[Setup, list[Outcome]]:
    """Take calls side by side, the longest first. A setup that is listed twice is called twice."""
    # Building a client blocks the event loop, so none is built while a call is being timed.
    calls = [Call(server, setup) for setup in sorted(setups, key=lambda s: -len(s.turns()))]
    outcomes: dict[Setup, list[Outcome]] = {call.setup: [] for call in calls}

    async def line(number: int) -> None:
        # Calls in lockstep would all want the CPU at the same moments.
        await asyncio.sleep(number * 0.13)
        while calls:
            call = calls.pop(0)
            outcomes[call.setup].append(await call.play())

    await asyncio.gather(*map(line, range(min(at_once, len(calls)))))
    return outcomes
