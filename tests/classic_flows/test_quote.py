"""An insurer gives a quote, which the caller revises."""

import asyncio
from typing import Literal

import pytest
from pydantic import BaseModel
from salon import text_call

from pipecat_unmute import AgentSpec, CallState, FinishRule, TaskGroupSpec, TaskSpec, ToolCall
from pipecat_unmute.testing import (
    AgreeableModel,
    ChattyModel,
    EagerModel,
    ForgetfulModel,
    ObedientModel,
    ScriptedModel,
    SilentModel,
    TalkingModel,
)


class Policy(BaseModel):
    age: int | None = None
    cover: Literal["basic", "full"] | None = None
    premium: int | None = None
    number: str | None = None


class Insurer:
    def __init__(self):
        self.quotes, self.sold = [], []
        self.is_ready = asyncio.Event()
        self.is_ready.set()

    async def get_quote(self, params, age: int, cover: str):
        """Price a policy."""
        self.quotes.append((age, cover))
        await self.is_ready.wait()
        await params.result_callback({"premium": age + (100 if cover == "full" else 50)})

    async def buy(self, params, age: int, cover: str, premium: int):
        """Sell the policy."""
        self.sold.append((age, cover, premium))
        await params.result_callback({"status": "sold", "number": "P1"})

    def agent(self, *, sells):
        price = FinishRule("get_quote", repeatable=True, say="That is {{premium}} a month.")
        sale = FinishRule("buy", {"status": "sold"}, confirm="Buy {{cover}} cover at {{premium}}?")
        steps = [
            TaskSpec("take_age", ask="How old are you?", assign=["age"]),
            TaskSpec("choose_cover", ask="Basic or full cover?", assign=["cover"]),
            TaskSpec("price", assign=["premium"], tools=[self.get_quote], finish=price),
        ]
        if sells:
            steps.append(TaskSpec("sell", assign=["number"], tools=[self.buy], finish=sale))
        return AgentSpec(tasks=[TaskGroupSpec("quote", when="They want a quote.", steps=steps)])


QUOTE = ToolCall("quote")
MEANINGS = {
    "I need a quote.": QUOTE,
    "Forty.": {"age": 40},
    "Full.": {"cover": "full"},
    "No, make it basic.": {"cover": "basic"},
    "I want a quote for basic instead.": [QUOTE, {"cover": "basic"}],
    "Yes.": True,
}
MODELS = [ObedientModel, ChattyModel, ForgetfulModel, SilentModel, AgreeableModel, TalkingModel]


async def first_quote(call):
    for line in ("I need a quote.", "Forty."):
        await call.say(line)
    assert (await call.say("Full."))[0] == "That is 140 a month."


@pytest.mark.parametrize("kind", [*MODELS, EagerModel])
async def test_a_quote_is_revised_before_it_is_accepted(kind):
    insurer = Insurer()
    async with text_call(kind(MEANINGS), insurer.agent(sells=True), CallState(Policy)) as call:
        await first_quote(call)
        heard = await call.say("No, make it basic.")
        assert heard[-2:] == ["That is 90 a month.", "Buy basic cover at 90?"]
        await call.say("Yes.")
        assert insurer.quotes == [(40, "full"), (40, "basic")]
        assert insurer.sold == [(40, "basic", 90)]


@pytest.mark.parametrize("kind", [ObedientModel, ForgetfulModel])
async def test_a_quote_is_revised_after_its_task_has_finished(kind):
    insurer = Insurer()
    async with text_call(kind(MEANINGS), insurer.agent(sells=False), CallState(Policy)) as call:
        await first_quote(call)
        assert call.step is None
        heard = await call.say("I want a quote for basic instead.")
        assert heard[-2:] == ["That is 90 a month.", "I have basic. Is that right?"]
        assert await call.say("Yes.") == ["Is there anything else?"]
        assert (call.step, insurer.quotes) == (None, [(40, "full"), (40, "basic")])


@pytest.mark.parametrize("lines", [["What about basic?"], ["Give me the cheaper kind.", "Yes."]])
async def test_an_input_changed_in_the_closing_call_is_priced_again(lines):
    insurer = Insurer()
    stale = ToolCall("buy", {"age": 40, "cover": "basic", "premium": 140})
    model = ScriptedModel(QUOTE, stale)
    async with text_call(model, insurer.agent(sells=True), CallState(Policy)) as call:
        await first_quote(call)
        for line in lines:
            await call.say(line)
        assert call.heard[-2:] == ["That is 90 a month.", "Buy basic cover at 90?"]
        await call.say("Yes.")
        assert insurer.sold == [(40, "basic", 90)]


async def test_a_quote_that_is_revised_while_it_is_worked_out_is_never_said():
    insurer = Insurer()
    spec = insurer.agent(sells=True)
    async with text_call(ObedientModel(MEANINGS), spec, CallState(Policy)) as call:
        for line in ("I need a quote.", "Forty."):
            await call.say(line)
        insurer.is_ready.clear()
        await call.say("Full.", wait=False)
        await call.until(lambda: insurer.quotes)
        await call.say("No, make it basic.", wait=False)
        insurer.is_ready.set()
        await call.wait()
        assert call.heard[2:] == ["Okay, basic.", "That is 90 a month.", "Buy basic cover at 90?"]


async def test_the_caller_cannot_name_the_price():
    insurer = Insurer()
    model = ScriptedModel(QUOTE, ToolCall("buy", {"age": 40, "cover": "full", "premium": 20}))
    async with text_call(model, insurer.agent(sells=True), CallState(Policy)) as call:
        await first_quote(call)
        assert (await call.say("I will pay 20 for that."))[-1] == "Buy full cover at 140?"
        await call.say("Yes.")
        assert insurer.sold == [(40, "full", 140)]


async def test_an_old_price_is_not_passed_off_for_a_new_quote():
    insurer = Insurer()
    old = ToolCall("buy", {"age": 40, "cover": "basic", "premium": 140})
    model = ScriptedModel(QUOTE, ToolCall("go_back_to_step", {"cover": "basic"}), old)
    async with text_call(model, insurer.agent(sells=True), CallState(Policy)) as call:
        await first_quote(call)
        for line in ("No, make it basic.", "Tell me again what that comes to.", "Yes."):
            await call.say(line)
        assert insurer.sold == [(40, "basic", 90)]
