"""The silence between steps on LiveKit Agents, beside its own `TaskGroup`."""

import asyncio
import time
import uuid
from dataclasses import replace
from functools import partial
from statistics import median
from typing import Any

from livekit.agents import (
    DEFAULT_API_CONNECT_OPTIONS,
    Agent,
    AgentTask,
    function_tool,
    llm,
    tts,
    utils,
)
from livekit.agents.beta.workflows import TaskGroup
from livekit.plugins import openai

from benchmarks.report import table
from benchmarks.speed import agents, script
from benchmarks.speed.audio import SECONDS_PER_CHARACTER, SYNTHESIS_SECONDS, Played
from benchmarks.speed.call import Wait
from benchmarks.speed.script import HABITS, AgentName, Setup
from benchmarks.speed.turn import Turn
from pipecat_unmute import CallState, UnmuteAgent
from pipecat_unmute.testing.livekit import audio
from pipecat_unmute.testing.livekit.call import simulated_session

# `flows` stands for the framework's own way to run steps.
COLUMNS: dict[AgentName, str] = {
    "bare": "Bare agent",
    "flows": "`TaskGroup`",
    "off": "Look-ahead off",
    "on": "Look-ahead on",
}
_PATIENCE_SECONDS = 8
_PAUSE_SECONDS = 0.02


async def hand_over(server: str, quick: bool) -> str:
    """Silence between the answer to one step and the question of the next."""
    rows = [Setup(habit=habit, steps=5) for habit in HABITS]
    if not quick:
        rows += [Setup(steps=5, first_token_ms=delay) for delay in (150, 1000)]
        rows.append(Setup(steps=30))
    # A first call pays for lazy imports.
    for agent in COLUMNS:
        await play(server, Setup(agent, first_token_ms=10, steps=1, real_time=False))
    cells = []
    for row in rows:
        calls = [
            _later(number, server, replace(row, agent=agent))
            for number, agent in enumerate(COLUMNS)
        ]
        silences = map(_cell, await asyncio.gather(*calls))
        cells.append([row.habit, row.first_token_ms, row.steps, *silences])
    return table(["Model", "First token, ms", "Steps", *COLUMNS.values()], cells)


async def play(server: str, setup: Setup) -> list[Wait] | None:
    """Take a whole call. A stuck one never said what the caller waited for, and gives None."""
    model = openai.LLM(
        model=f"{setup.habit}:{setup.first_token_ms}",
        api_key="-",
        base_url=f"{server}/{uuid.uuid4().hex}",
    )
    session = simulated_session(model, {"tts": _TTS(setup)}, preemptive=True)
    session.input.audio = microphone = audio.Microphone()
    session.output.audio = earpiece = _Earpiece(setup)
    saved: dict[str, Any] = {}
    agent = _agent(setup, saved)
    await session.start(agent, record=False)
    try:
        waits = [await _take(turn, microphone, earpiece) for turn in setup.turns()]
    except TimeoutError:
        return None
    finally:
        await session.aclose()
        await model.aclose()
    if isinstance(agent, UnmuteAgent):
        saved = agent.state.values.model_dump()
    wanted = {script.field(box): script.contents(box) for box in range(1, setup.steps + 1)}
    if setup.agent != "bare" and saved != wanted:
        raise RuntimeError(f"{setup} saved {saved}.")
    return waits


async def _later(number: int, server: str, setup: Setup) -> list[Wait] | None:
    # Calls in lockstep would all want the CPU at the same moments.
    await asyncio.sleep(number * 0.13)
    return await play(server, setup)


async def _take(turn: Turn, microphone: audio.Microphone, earpiece: _Earpiece) -> Wait:
    async with asyncio.timeout(_PATIENCE_SECONDS):
        await asyncio.sleep(_PAUSE_SECONDS)
        microphone.send(" ")
        await asyncio.sleep(_PAUSE_SECONDS)
        began = time.time()
        microphone.send(turn.line)
        microphone.send("")
        heard = [await earpiece.played.get()]
        while not turn.is_ended_by(heard[-1].text):
            heard.append(await earpiece.played.get())
    return Wait(turn.moment, began, heard)


def _cell(waits: list[Wait] | None) -> str:
    if waits is None:
        return "stuck"
    return f"{median(w.silence for w in waits if w.moment == 'hand-over') * 1000:,.0f}"


def _agent(setup: Setup, saved: dict[str, Any]) -> Agent:
    if setup.agent == "bare":
        return Agent(instructions=script.PROMPT)
    if setup.agent == "flows":
        return _Receptionist(setup.steps, saved)
    spec, model = agents.spec_for(setup.steps, setup.fixed_openings)
    return UnmuteAgent(spec, state=CallState(model), look_ahead=setup.agent == "on")


class _Receptionist(Agent):
    """Runs the steps as a `TaskGroup`, without the summary that would cost it a request."""

    def __init__(self, steps: int, saved: dict[str, Any]) -> None:
        super().__init__(instructions=script.PROMPT)
        self._steps = steps
        self._saved = saved

    @function_tool(name=script.TASK, description=script.TASK_WHEN)
    async def list_boxes(self) -> str:
        group = TaskGroup(summarize_chat_ctx=False, chat_ctx=self.chat_ctx)
        for box in range(1, self._steps + 1):
            group.add(partial(_Box, box), id=script.field(box), description=f"Box {box}")
        self._saved |= (await group).task_results
        return "The boxes are listed. Offer more help."


class _Box(AgentTask[str]):
    def __init__(self, box: int) -> None:
        name = script.field(box)
        value = {"type": "object", "properties": {name: {"type": "string"}}, "required": [name]}
        schema = {"name": f"save_{name}", "description": "Save the answer.", "parameters": value}

        async def save(raw_arguments: dict[str, Any]) -> None:
            self.complete(raw_arguments[name])

        super().__init__(
            instructions=f"{script.PROMPT} {script.instructions(box)} Then call save_{name}.",
            tools=[llm.function_tool(save, raw_schema=schema)],
        )

    async def on_enter(self) -> None:
        self.session.generate_reply()


class _TTS(tts.TTS[Any]):
    """Takes a sentence at a time, as the Pipecat benchmark's does."""

    def __init__(self, setup: Setup) -> None:
        capabilities = tts.TTSCapabilities(streaming=False)
        super().__init__(capabilities=capabilities, sample_rate=audio.RATE, num_channels=1)
        self.seconds = SYNTHESIS_SECONDS if setup.real_time else 0

    def synthesize(self, text: str, **options: Any) -> tts.ChunkedStream:
        return _Sentence(tts=self, input_text=text, conn_options=DEFAULT_API_CONNECT_OPTIONS)


class _Sentence(tts.ChunkedStream):
    async def _run(self, output_emitter: tts.AudioEmitter) -> None:
        assert isinstance(self._tts, _TTS)
        await asyncio.sleep(self._tts.seconds)
        output_emitter.initialize(
            request_id=utils.shortuuid(),
            sample_rate=audio.RATE,
            num_channels=1,
            mime_type="audio/pcm",
        )
        output_emitter.push(audio.samples_of(self.input_text))
        output_emitter.flush()


class _Earpiece(audio.Loudspeaker):
    """Plays each speech for as long as it would take on a phone."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(self._heard)
        self.played: asyncio.Queue[Played] = asyncio.Queue()
        self.paused_before = "end"
        self._pace = SECONDS_PER_CHARACTER if setup.real_time else 0
        self._began = 0.0
        self.on("playback_started", self._started)

    def flush(self) -> None:
        super().flush()
        if self.is_holding:
            left = self._began + len(self.words) * self._pace - time.time()
            asyncio.get_running_loop().call_later(left, self._end)

    def _started(self, _: object) -> None:
        self._began = time.time()

    def _end(self) -> None:
        self.paused_before = None
        self.play()
        self.paused_before = "end"

    def _heard(self, text: str) -> None:
        self.played.put_nowait(Played(text, self._began, time.time()))
