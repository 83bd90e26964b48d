"""A reply or a tool that stalls is given up on, and the call goes on."""

import asyncio

import pytest
from pipecat.processors.aggregators.llm_context import LLMContext
from salon import BOOK, DAY, NAME, TUESDAY, agent, finish, in_step, text_call
from tools import HOURS, Diary

from pipecat_unmute import ModelCallLLMService, limits
from pipecat_unmute.testing import ScriptedModel


@pytest.mark.pipecat_only
async def test_a_tool_that_times_out_does_not_lose_the_finish_beside_it():
    diary, model = Diary(), ScriptedModel(BOOK, "Day?", [HOURS, finish(day="2027-01-05")], "Name?")
    llm = ModelCallLLMService(model, function_call_timeout_secs=0.01)
    diary.gate.clear()
    context = LLMContext(tools=[diary.opening_hours])
    async with text_call(llm, agent(DAY, NAME), context=context) as call:
        await call.say("Book.")
        assert await call.say("Tuesday. Hours?") == ["Name?"]
        assert call.state.values.day == TUESDAY


@pytest.mark.pipecat_only
async def test_the_limit_covers_a_reply_that_stalls_after_its_first_token(monkeypatch):
    async with in_step(["Sure", asyncio.Event()]) as call:
        monkeypatch.setattr(limits, "REPLY_SECONDS", 0.05)
        assert await call.say("Tuesday.") == ["Sure", call.flows.tasks.gave_up_line]
        assert call.errors == ["The reply ended with TimeoutError."]
