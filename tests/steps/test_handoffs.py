"""A task's own voice, prompt and language are in place before its first word."""

import asyncio
import json
from contextlib import asynccontextmanager

import pytest
from pipecat.frames.frames import TTSAudioRawFrame, TTSUpdateSettingsFrame
from pipecat.pipeline.pipeline import Pipeline
from pipecat.services.settings import TTSSettings
from pipecat.services.tts_service import TTSService
from salon import Booking, finish, text_call, told

from pipecat_unmute import AgentSpec, CallState, ModelCallLLMService, TaskSpec, ToolCall, limits
from pipecat_unmute.testing import ScriptedModel

BILLING = ToolCall("billing")


class Voice(TTSService):
    """Notes the voice in which it speaks each sentence."""

    def __init__(self):
        settings = TTSSettings(model=None, voice="front", language=None)
        super().__init__(
            push_start_frame=True, push_stop_frames=True, sample_rate=8000, settings=settings
        )
        self.spoken = []

    async def run_tts(self, text, context_id):
        self.spoken.append((self._settings.voice, text.strip()))
        yield TTSAudioRawFrame(bytes(320), 8000, 1, context_id=context_id)


def speak_as(voice, way="push"):
    async def on_enter(flows):
        send = flows.push_frame if way == "push" else flows.pipeline_worker.queue_frame
        await send(TTSUpdateSettingsFrame(delta=TTSSettings(voice=voice)))

    return on_enter


def agent(on_enter, *more, back=None, **options):
    billing = TaskSpec(
        "billing", ask="Which day?", assign=["day"], when="Bills.", on_enter=on_enter, **options
    )
    return AgentSpec("You are the front desk.", tasks=[billing, *more], on_enter=back)


@asynccontextmanager
async def voiced(spec, *replies, state=None):
    voice = Voice()
    stages = Pipeline([ModelCallLLMService(ScriptedModel(*replies)), voice])
    async with text_call(stages, spec, state, look_ahead=False) as call:
        call.spoken = voice.spoken
        yield call


@pytest.mark.parametrize("way", ["push", "queue"])
@pytest.mark.pipecat_only
async def test_each_line_has_its_own_tasks_voice(way):
    spec = agent(speak_as("bills", way), back=speak_as("front", way))
    async with voiced(spec, ["One moment.", BILLING], "Anything else?") as call:
        await call.say("My bill.")
        await call.say("Tuesday.")
        assert call.spoken == [
            ("front", "One moment."),
            ("bills", "Which day?"),
            ("front", "Anything else?"),
        ]


@pytest.mark.parametrize("words", ["", "Hello?"])
@pytest.mark.parametrize("ends_first", [False, True])
@pytest.mark.pipecat_only
async def test_a_barge_in_neither_stops_nor_repeats_on_enter(words, ends_first):
    runs, gate = [], asyncio.Event()

    async def on_enter(flows):
        runs.append("began")
        await gate.wait()
        await speak_as("bills", "queue")(flows)

    async with voiced(agent(on_enter), BILLING) as call:
        await call.say("My bill.", wait=False)
        await call.until(lambda: runs)
        if ends_first:
            gate.set()
        await call.start_speaking(words)
        await call.stop_speaking(wait=False)
        gate.set()
        await call.wait()
        assert runs == ["began"]
        assert {voice for voice, _ in call.spoken} == {"bills"}
        assert ends_first or call.spoken == [("bills", "Which day?")]


@pytest.mark.parametrize("fault", [KeyError, asyncio.CancelledError, "hangs"])
async def test_the_task_opens_though_on_enter_fails(monkeypatch, logs, fault):
    async def on_enter(flows):
        if fault != "hangs":
            raise fault
        await asyncio.Event().wait()

    monkeypatch.setattr(limits, "HOOK_SECONDS", 0.05)
    async with text_call(ScriptedModel(BILLING), agent(on_enter)) as call:
        assert await call.say("My bill.") == ["Which day?"]
        assert sum("on_enter failed" in line for line in logs) == 1


@pytest.mark.pipecat_only
async def test_on_enter_can_send_the_call_elsewhere():
    closed = TaskSpec("closed", ask="Your name?", assign=["name"], on_enter=speak_as("night"))
    async with voiced(agent(lambda flows: flows.start(closed), closed), BILLING) as call:
        await call.say("My bill.")
        assert call.spoken == [("night", "Your name?")]


@pytest.mark.pipecat_only
async def test_a_resumed_call_enters_its_task_again():
    spec = agent(speak_as("bills"))
    async with voiced(spec, BILLING) as call:
        await call.say("My bill.")
        stored = json.dumps(call.state.snapshot())
    async with voiced(spec, state=CallState.restore(Booking, json.loads(stored))) as call:
        await call.open()
        assert call.spoken == [("bills", "Which day?")]


async def test_a_tasks_prompt_and_language_last_as_long_as_the_task():
    model = ScriptedModel(BILLING, RuntimeError(), finish(day="2027-01-05"), "Anything else?")
    spec = agent(None, prompt="You are billing.", language="es")
    async with text_call(model, spec) as call:
        english = call.flows.tasks.gave_up_line
        await call.say("My bill.")
        assert await call.say("¿Cuánto debo?") not in ([], [english])
        assert await call.say("Pues creo que me iría bien el martes.") == ["Anything else?"]
        inside, after = told(model.requests[1]), told(model.requests[-1])
        assert "You are billing." in inside and "Spanish" in inside and "front desk" not in inside
        assert "front desk" in after and "Spanish" not in after
        assert call.flows.tasks.gave_up_line == english
