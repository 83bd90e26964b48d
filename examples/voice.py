"""What the voice bots share: a pipeline with local speech, on Pipecat's development runner."""

import asyncio
import sys
from dataclasses import dataclass
from functools import cache
from typing import Any

from loguru import logger
from pipecat.audio.vad.silero import SileroVADAnalyzer
from pipecat.audio.vad.vad_analyzer import VADParams
from pipecat.frames.frames import LLMRunFrame
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import (
    LLMContextAggregatorPair,
    LLMUserAggregatorParams,
)
from pipecat.runner.types import RunnerArguments
from pipecat.runner.utils import create_transport
from pipecat.transports.base_transport import BaseTransport, TransportParams
from pipecat.workers.runner import WorkerRunner

from examples.llm import choose_llm
from examples.speech import load_voice, make_stt, make_tts
from pipecat_unmute import (
    AgentSpec,
    CallEnd,
    CallHooks,
    ModelCall,
    UnmuteFlows,
    end_calls_on_shutdown,
)


@dataclass(frozen=True)
class Agent:
    """A spec, its model for when there is no key, and the Piper voice that it starts with."""

    spec: AgentSpec
    stand_in: ModelCall
    voice: str


def daily_params() -> TransportParams:
    """Imported late, as Daily has no build for Windows."""
    from pipecat.transports.daily.transport import DailyParams

    return DailyParams(audio_in_enabled=True, audio_out_enabled=True)


TRANSPORTS = {
    "webrtc": lambda: TransportParams(audio_in_enabled=True, audio_out_enabled=True),
    "daily": daily_params,
}


def serve(*voices: str) -> None:
    """Start Pipecat's runner, which calls the main module's `bot` for each call."""
    from pipecat.runner.run import main

    # Any download happens now, and not while the first caller waits.
    make_stt()
    for voice in voices:
        load_voice(voice)
    main()


async def take_call(
    args: RunnerArguments, agent: Agent, call: CallHooks[Any], app_resources: object
) -> None:
    """Run one call until it has ended and settled."""
    if not getattr(args.cli_args, "verbose", 0):
        _hide_callers_words()
    call.on(CallEnd)(report)
    end_calls_on_shutdown()
    runner = WorkerRunner(handle_sigint=False)
    try:
        transport = await create_transport(args, TRANSPORTS)
        await runner.add_workers(await make_worker(transport, agent, call, app_resources))
        await runner.run()
    finally:
        await call.end()


def report(end: CallEnd[Any]) -> None:
    """Log how a call ended, without the caller's values."""
    saved = [*end.values.model_dump(exclude_defaults=True)]
    dropped = [item.reason for item in end.dropped]
    logger.info(f"Call over ({end.reason}). Saved: {saved}. Dropped: {dropped}.")


async def make_worker(
    transport: BaseTransport, agent: Agent, call: CallHooks[Any], app_resources: object
) -> PipelineWorker:
    """One call's pipeline. It greets the caller, and stops when they hang up."""
    # Loading a model on the event loop would stall the audio of every other call.
    stt, tts = await asyncio.to_thread(make_stt), await asyncio.to_thread(make_tts, agent.voice)
    # Whisper gets speech a pause at a time. At the default 0.2 s, "Yes, but..." arrives as "Yes."
    vad = SileroVADAnalyzer(params=VADParams(stop_secs=0.7))
    aggregators = LLMContextAggregatorPair(
        LLMContext(), user_params=LLMUserAggregatorParams(vad_analyzer=vad)
    )
    pipeline = Pipeline(
        [
            transport.input(),
            stt,
            aggregators.user(),
            UnmuteFlows(agent.spec, call=call, rtvi="steps"),
            choose_llm(agent.stand_in),
            tts,
            transport.output(),
            aggregators.assistant(),
        ]
    )
    worker = PipelineWorker(pipeline, app_resources=app_resources)

    async def greet(*_: object) -> None:
        await worker.queue_frame(LLMRunFrame())

    async def hang_up(*_: object) -> None:
        await worker.cancel()

    transport.add_event_handler("on_client_connected", greet)
    transport.add_event_handler("on_client_disconnected", hang_up)
    return worker


@cache
def _hide_callers_words() -> None:
    # The runner turns on DEBUG, which logs every transcript, and variables in tracebacks.
    logger.remove()
    logger.add(sys.stderr, level="INFO", diagnose=False)
