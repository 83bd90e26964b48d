"""A step takes digits from the keypad, with no model."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import fields
from datetime import date
from typing import Literal

import pytest
from loguru import logger
from pipecat.audio.dtmf.types import KeypadEntry
from pipecat.frames.frames import InputDTMFFrame
from pipecat.pipeline.pipeline import Pipeline
from pipecat.processors.aggregators.dtmf_aggregator import DTMFAggregator
from pipecat.processors.aggregators.llm_response_universal import LLMUserAggregatorParams
from pipecat.turns.user_stop import ExternalUserTurnStopStrategy
from pipecat.turns.user_turn_strategies import ExternalUserTurnStrategies
from pydantic import BaseModel, SecretStr
from salon import events, frames_past_the_llm, text_call

from pipecat_unmute import (
    AgentSpec,
    CallState,
    Dropped,
    FinishRule,
    Phone,
    Refused,
    TaskGroupSpec,
    TaskSpec,
    limits,
)
from pipecat_unmute.testing import ScriptedModel
from pipecat_unmute.testing import call as text_calls
from pipecat_unmute.values.phrasebook import ENGLISH

RIGHT, WRONG = "739182", "640571"
AGAIN = [ENGLISH.try_again_line, "Your PIN?"]
LET_IN = ["Thank you.", "Your name?"]


class Patient(BaseModel):
    pin: SecretStr | None = None
    account: str | None = None
    born: date | None = None
    desk: Literal["billing", "nurse"] | None = None
    is_new: bool | None = None
    phone: Phone | None = None
    name: str | None = None


ACCOUNT = TaskSpec("account", ask="Your account?", assign=["account"], keypad=3)
NAME = TaskSpec("name", ask="Your name?", assign=["name"])
TRANSFER = TaskSpec("transfer", ask="Who shall I say is calling?", assign=["name"])


class Desk:
    """Checks PINs, and repeats them in its results. Clear `gate` to keep it running."""

    def __init__(self):
        self.tried = []
        self.gate = asyncio.Event()
        self.gate.set()

    async def check_pin(self, params, pin: str):
        """Check a PIN."""
        self.tried.append(pin)
        await self.gate.wait()
        await params.result_callback({"ok": pin == RIGHT, "detail": f"Checked {pin}."})

    def step(self, **options):
        return TaskSpec(
            "pin",
            ask="Your PIN?",
            assign=["pin"],
            keypad=6,
            tools=[self.check_pin],
            finish=FinishRule("check_pin", {"ok": True}, say="Thank you."),
            **options,
        )


@pytest.fixture(params=["alone", "with_aggregator"])
def either_pipeline(request, monkeypatch):
    if request.param == "with_aggregator":
        monkeypatch.setattr(
            text_calls, "Pipeline", lambda stages: Pipeline([DTMFAggregator(), *stages])
        )


@asynccontextmanager
async def line(*steps, replies=(), **options):
    spec = AgentSpec(tasks=[TaskGroupSpec("verify", steps=steps), TRANSFER], start="verify")
    model = ScriptedModel(*replies)
    async with text_call(model, spec, CallState(Patient), **options) as call:
        call.model = model
        await call.open()
        yield call


async def press_without_waiting(call, keys):
    pressed = [InputDTMFFrame(KeypadEntry(key)) for key in keys]
    await call.worker.queue_frames(pressed)
    await call._breathe()


@pytest.mark.parametrize("keys", ["123", "123#", "1234", "9*123"])
async def test_an_entry_ends_the_step_with_no_model(either_pipeline, keys):
    async with line(ACCOUNT, NAME) as call:
        assert await call.press(keys) == ["Your name?"]
        assert call.state.values.account == "123"
        assert call.model.requests == call.model.check_requests == []
        assert [m for m in call.context.messages if m["role"] == "user"] == []


@pytest.mark.parametrize(
    ("field", "keys", "value"),
    [
        ("desk", "2#", "nurse"),
        ("is_new", "2#", False),
        ("born", "03141980#", date(1980, 3, 14)),
        ("account", "007#", "007"),
        ("phone", "2025550143#", "+12025550143"),
        ("desk", "3#", None),
        ("born", "14141980#", None),
    ],
)
async def test_digits_are_read_by_the_fields_type(field, keys, value):
    async with line(TaskSpec("key", ask="Key it?", assign=[field], keypad=True), NAME) as call:
        heard = await call.press(keys)
        assert getattr(call.state.values, field) == value
        assert heard == ([AGAIN[0], "Key it?"] if value is None else ["Your name?"])


@pytest.mark.parametrize(("keypad", "account"), [(True, "12"), (3, None)])
async def test_a_pause_ends_an_entry(monkeypatch, keypad, account):
    async with line(
        TaskSpec("key", ask="Key it?", assign=["account"], keypad=keypad), NAME
    ) as call:
        await call.press("1")
        monkeypatch.setattr(limits, "KEYPAD_SECONDS", 0.01)
        await call.press("2")
        await call.until(lambda: len(call.heard) > 1)
        assert call.state.values.account == account


async def test_keys_pressed_ahead_answer_the_next_steps_unasked(either_pipeline):
    desk = Desk()
    desk.gate.clear()
    async with line(desk.step(), ACCOUNT, NAME) as call:
        await press_without_waiting(call, f"{RIGHT}#123")
        desk.gate.set()
        assert await call.wait() == LET_IN
        assert call.state.values.account == "123"


async def test_a_digit_too_many_does_not_spoil_the_next_try():
    desk = Desk()
    desk.gate.clear()
    async with line(desk.step(), NAME) as call:
        await press_without_waiting(call, f"{WRONG}5")
        desk.gate.set()
        assert await call.wait() == AGAIN
        assert await call.press(RIGHT) == LET_IN
        assert desk.tried == [WRONG, RIGHT]
        assert [event.tool for event in events(call, Refused)] == ["keypad"]


async def test_wrong_and_short_entries_use_up_the_attempts(either_pipeline):
    desk = Desk()
    step = desk.step(max_attempts=3, on_fail="transfer")
    async with line(step, NAME) as call:
        assert await call.press(WRONG) == AGAIN
        assert await call.press("12#") == AGAIN
        assert await call.press(WRONG) == [TRANSFER.ask]
        assert desk.tried == [WRONG, WRONG]
        assert call.state.values.pin is None
        assert call.model.requests == []


@pytest.mark.parametrize(("pin", "heard"), [(RIGHT, LET_IN), (WRONG, AGAIN)])
@pytest.mark.parametrize("moment", ["keys", "before_tool", "in_tool", "at_result"])
@pytest.mark.pipecat_only
async def test_a_tone_that_passes_for_speech_loses_nothing(pin, heard, moment):
    desk = Desk()
    turns = ExternalUserTurnStrategies()
    turns.stop = [ExternalUserTurnStopStrategy(wait_for_transcript=False)]
    # By default Pipecat itself has the model answer a turn that brought no words.
    params = LLMUserAggregatorParams(user_turn_strategies=turns, empty_user_turn=None)
    async with line(desk.step(), NAME, user_params=params) as call:
        if moment == "keys":
            await call.start_speaking()
        elif moment == "before_tool":
            call.flows.tasks.caller_may_go_on(True)
        else:
            desk.gate.clear()
        await press_without_waiting(call, pin)
        await call.until(lambda: desk.gate.is_set() or desk.tried)
        await call.start_speaking()
        call.flows.tasks.caller_may_go_on(False)
        if moment == "at_result":
            desk.gate.set()
            await call.until(lambda: not call.state.in_doubt)
        await call.stop_speaking(wait=False)
        desk.gate.set()
        await call.wait()
        assert call.heard[1:] == heard
        assert desk.tried == [pin]
        assert call.model.requests == []


@pytest.mark.parametrize("how", ["cancel", "end"])
async def test_a_hang_up_saves_a_whole_entry_and_reports_a_part(how):
    pin = TaskSpec("pin", ask="Your PIN?", assign=["pin"], keypad=True)
    async with line(ACCOUNT, pin) as call:
        await call.start_speaking()
        await press_without_waiting(call, f"123{RIGHT}")
        end = await call.hang_up(how)
        assert (end.values.account, end.values.pin) == ("123", None)
        assert [(event.step, event.reason) for event in events(call, Dropped)] == [
            ("pin", "incomplete")
        ]
        assert RIGHT not in call.transcript


@pytest.mark.pipecat_only
async def test_a_keyed_secret_reaches_nothing_but_its_tool(either_pipeline):
    desk = Desk()
    seen = []
    sink = logger.add(seen.append, level="DEBUG", format="{message}")
    talk = TaskSpec("talk", "Ask their name.", assign=["name"], history="all")
    try:
        async with line(desk.step(), talk, replies=["Key it in.", "Name?"], rtvi="values") as call:
            frames = frames_past_the_llm(call)
            call.llm.add_event_handler("on_before_push_frame", lambda _, f: frames.append(f))
            call.hooks.on()(lambda _: seen.append(call.state.snapshot()))
            await call.press(WRONG)
            await call.say("Where do I find it?")
            assert await call.press(f"{RIGHT}#") == ["Thank you.", "Name?"]
            seen.append(str(call.flows.explain()))
    finally:
        logger.remove(sink)
    assert desk.tried == [WRONG, RIGHT]
    seen += [(request.system, request.messages) for request in call.model.requests]
    seen += [[getattr(event, f.name) for f in fields(event)] for event in call.events]
    seen += [getattr(f, name, None) for f in frames for name in ("data", "result", "arguments")]
    seen += call.context.messages
    assert [part for part in map(str, seen) if RIGHT in part or WRONG in part] == []
    assert not any(isinstance(frame, InputDTMFFrame) for frame in frames)


@pytest.mark.pipecat_only
async def test_other_steps_leave_the_keys_to_the_app(either_pipeline):
    async with line(NAME) as call:
        frames = frames_past_the_llm(call)
        await call.press("7")
        assert [f.button.value for f in frames if isinstance(f, InputDTMFFrame)] == ["7"]
