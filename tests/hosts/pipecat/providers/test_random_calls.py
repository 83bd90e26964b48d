"""Erratic models and callers never lead to a request that a provider would reject."""

import random
from dataclasses import replace

import pytest
from pipecat.processors.aggregators.llm_context import LLMContext
from salon import NAME, SERVICE, agent, text_call

from pipecat_unmute import FinishRule, TaskSpec, ToolCall

from .common import LOOK_UP, every_api, reserve

VALUES = {"service": "haircut", "day": "2027-01-05", "name": "Dana", "steps": ["choose_day"]}


async def opening_hours(params):
    """Give the opening hours."""
    await params.result_callback({"open": "9 to 5"})


class ErraticModel:
    def __init__(self, seed):
        self.seed = seed

    async def stream(self, request):
        names = [tool.name for tool in request.tools]
        dice = random.Random(f"{self.seed} {names} {len(request.messages)} {len(request.system)}")
        if not request.must_call and dice.random() < 0.6:
            yield dice.choice(["Noted.", "Which one?"])
        count = 1 if request.must_call else min(dice.choice([0, 0, 1, 1, 2]), len(names))
        for tool in dice.sample(request.tools, count):
            values = {k: VALUES[k] for k in tool.parameters["properties"] if k in VALUES}
            yield ToolCall(tool.name, values if dice.random() < 0.8 else dict.fromkeys(values, "?"))


@every_api
@pytest.mark.parametrize("seed", [7])
async def test_every_request_is_accepted(serve, provider, seed):
    dice = random.Random(seed)
    rule = FinishRule(reserve, confirm=dice.choice([None, "Reserve for {{name}}?"]))
    close = TaskSpec("close", "Reserve.", assign=["reference"], tools=[reserve], finish=rule)
    steps = [
        replace(step, history=dice.choice([step.history, "all", "none", 1]))
        for step in dice.sample([LOOK_UP, close, SERVICE, NAME], 3)
    ]
    server = await serve(provider, ErraticModel(seed), thinks=True)
    context = LLMContext(tools=[opening_hours])
    async with text_call(server.service(), agent(*steps), context=context) as call:
        for _ in range(10):
            if dice.random() < 0.3:
                call.pause_audio(dice.choice(["start", "end"]))
            await call.say(dice.choice(["Yes.", "Go on.", "Dana.", ""]), wait=dice.random() < 0.8)
            if dice.random() < 0.6:
                await call.resume_audio()
        assert server.seen and server.broken == []
