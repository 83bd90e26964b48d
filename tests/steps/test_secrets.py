"""A secret is in no line, event, result shown to the model, or snapshot."""

import json
from dataclasses import fields

import pytest
from pydantic import BaseModel, Field, SecretStr, field_validator
from pydantic_core import to_json
from salon import NAME, agent, finish, in_step, text_call, told
from tools import FIND, Diary, reserve

from pipecat_unmute import CallState, FinishRule, TaskSpec, ToolCall
from pipecat_unmute.testing import ScriptedModel


class Card(BaseModel):
    holder: str
    number: SecretStr
    token: str = Field(exclude=True)


class Account(BaseModel):
    pin: SecretStr | None = None
    code: str | None = Field(None, exclude=True)
    card: Card | None = None
    name: str | None = None
    day: str | None = None

    @field_validator("code")
    @classmethod
    def _is_short(cls, code):
        if code and len(code) > 4:
            raise ValueError(f"{code} is too long")
        return code


CARD = Card(holder="Dana", number="4111", token="4111")


def everything_in(call):
    parts = [[getattr(event, field.name) for field in fields(event)] for event in call.events]
    return f"{parts!r} {to_json(parts, fallback=str)} {call.heard} {call.state.snapshot()}"


@pytest.mark.parametrize("name", ["pin", "code"])
@pytest.mark.parametrize("fate", ["saved", "held", "invented", "invalid", "left"])
async def test_it_is_in_no_event_line_or_snapshot_whatever_becomes_of_it(name, fate):
    step = TaskSpec("secret", "Ask.", assign=[name])
    offer = finish(**{name: "41110" if fate == "invalid" else "4111"})
    if fate == "held":
        script, lines = [ToolCall("book"), offer, "Again?"], ["Book. It is 4111."]
    else:
        reply = [offer, ToolCall("leave_task")] if fate == "left" else offer
        words = "The usual." if fate == "invented" else f"It is {offer.arguments[name]}."
        script, lines = [ToolCall("book"), "Which?", reply, "I see."], ["Book.", words]
    async with text_call(ScriptedModel(*script), agent(step), CallState(Account)) as call:
        for line in lines:
            await call.say(line)
            assert "4111" not in call.state.snapshot()
        await call.hang_up()
    call.events.pop()  # `CallEnd.values` is the state's own model.
    assert "4111" not in everything_in(call)


@pytest.mark.parametrize("result", [CARD, {"pin": "4111"}, '{"code": "4111"}', {"all": [CARD]}])
@pytest.mark.parametrize("closes", [True, False])
async def test_a_results_secrets_reach_neither_the_model_nor_the_caller(result, closes):
    diary = Diary(result)
    rule = FinishRule("reserve", say="Done {{number}} {{token}} {{pin}} {{code}} {{all}}.")
    step = TaskSpec("close", "Do it.", tools=[diary.reserve], finish=rule)
    steps, call_it = ([step], reserve()) if closes else ([diary.lookup_step()], FIND)
    async with in_step(call_it, "So.", "Yes.", steps=steps, state=CallState(Account)) as call:
        await call.say("2027-01-08")
        await call.say("Thanks.")
        sent = [(r.system, r.messages) for r in call.model.requests + call.model.check_requests]
        assert diary.runs and "4111" not in f"{sent} {call.context.messages} {everything_in(call)}"
        assert "hidden" not in str(call.heard)


async def test_a_line_says_the_other_parts_of_a_value():
    step = TaskSpec("ask", "Ask.", announce="{{card}}|{{card.token}}|{{code}}|{{pin}}|")
    state = CallState(Account, {"card": CARD, "code": "4111", "pin": "4111"})
    async with in_step(steps=[step], state=state) as call:
        assert call.heard[0] == "Dana||||"


async def test_a_closing_tools_secret_is_still_saved():
    diary = Diary({"pin": SecretStr("4111")})
    rule = FinishRule("reserve")
    step = TaskSpec("close", "Do it.", assign=["pin"], tools=[diary.reserve], finish=rule)
    async with in_step(reserve(), "So.", steps=[step], state=CallState(Account)) as call:
        await call.say("2027-01-08")
        assert call.state.values.pin.get_secret_value() == "4111"


@pytest.mark.parametrize("secrets", [False, True])
async def test_a_resumed_call_asks_for_it_again_unless_the_app_stored_it(secrets):
    spec = agent(TaskSpec("secret", "Ask.", assign=["pin"]), NAME)
    async with in_step(finish(pin="4111"), "Name?", spec=spec, state=CallState(Account)) as first:
        await first.say("4111.")
    state = CallState.restore(Account, first.state.snapshot(secrets=secrets))
    async with text_call(ScriptedModel("Well?"), spec, state) as call:
        await call.open()
        assert call.step == ("take_name" if secrets else "secret")
        assert state.is_confirmed("pin") == secrets


def test_the_app_gives_a_required_secret_again_when_it_restores():
    class Session(BaseModel):
        token: SecretStr

    snapshot = CallState(Session, {"token": "4111"}).snapshot()
    assert json.loads(snapshot)["values"] == {}
    state = CallState.restore(Session, snapshot, {"token": "5222"})
    assert state.values.token.get_secret_value() == "5222"


@pytest.mark.parametrize("history", ["none", "summary"])
@pytest.mark.parametrize("say", [None, "Booked."])
async def test_a_step_that_hears_no_speech_hears_no_earlier_tool_call(history, say):
    steps = Diary().closing_step(say=say), TaskSpec("survey", "Ask.", history=history)
    spec = agent(*steps, summarizer=ScriptedModel("They booked."))
    async with in_step(reserve(note="4111"), "Rating?", "Well?", spec=spec) as call:
        await call.say("Friday, and note 4111.")
        await call.say("Um.")
        opening, later = call.model.requests[-2:]
        assert "4111" not in f"{opening.system} {opening.messages} {later.messages}"
        assert "has just succeeded" not in told(later)
        assert ("reserve has just succeeded" in told(opening)) == (say is None)


async def test_a_secret_that_code_passes_to_a_closing_tool_reaches_only_the_tool():
    pins = []

    async def pay(params, pin: str):
        """Pay."""
        pins.append(pin)
        await params.result_callback({"ok": True})

    step = TaskSpec("close", "Pay.", tools=[pay], finish=FinishRule(pay, confirm="Pay now?"))
    replies = "I see.", ToolCall("pay", {"pin": "(hidden)"}), "Paid.", "Bye."
    async with in_step(*replies, steps=[step], state=CallState(Account, {"pin": "4111"})) as call:
        for words in ("Hold on.", "Is it safe?", "Yes.", "Thanks."):
            await call.say(words)
        sent = [(request.system, request.messages) for request in call.model.requests]
        assert pins == ["4111"]
        assert "4111" not in f"{sent} {call.context.messages} {everything_in(call)}"
