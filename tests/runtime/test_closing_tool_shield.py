"""A closing tool that has started runs to its end, and a stale one never starts."""

import asyncio

import pytest
from inside import has_ended
from pipecat.adapters.llm.schemas.direct_function import tool_options
from pipecat.frames.frames import CancelFrame
from pipecat.processors.aggregators.llm_context import LLMContext
from salon import BOOK, agent, frames_past_the_llm, in_step, text_call, tool_names
from situations import RAN_ONCE, closing
from tools import Diary, reserve

from pipecat_unmute import Dropped, FinishRule, ModelCallLLMService, TaskSpec, ToolCall, limits
from pipecat_unmute.testing import ScriptedModel


@pytest.mark.parametrize("words", ["Hello?", ""])
@pytest.mark.pipecat_only
async def test_a_barge_in_neither_cancels_the_tool_nor_runs_it_again(words):
    diary = Diary()
    diary.gate.clear()
    async with closing(diary, reserve(), "Anything else?", say="Booked.") as call:
        await call.say("Friday.", wait=False)
        await call.until(lambda: diary.runs)
        await call.say(words, wait=False)
        await call.until(lambda: "CANCELLED" in str(call.context.messages))
        diary.gate.set()
        assert await call.wait() == ["Booked.", "Anything else?"]
        assert (diary.runs, call.state.values.reference) == (RAN_ONCE, "R7")
        assert "CANCELLED" not in str(call.context.messages)


@pytest.mark.parametrize("how", ["cancel", "end"])
@pytest.mark.pipecat_only
async def test_a_tool_still_running_at_the_hang_up_has_its_result_saved(how):
    diary = Diary()
    diary.gate.clear()
    async with closing(diary, reserve()) as call:
        await call.say("Friday.", wait=False)
        await call.until(lambda: diary.runs)
        passed = frames_past_the_llm(call)
        ending = asyncio.create_task(call.hang_up(how))
        await call.until(lambda: has_ended(call))
        if how == "cancel":
            # This is the frame on which the service cancels the tools that it is running.
            await call.until(lambda: any(isinstance(frame, CancelFrame) for frame in passed))
        diary.gate.set()
        end = await ending
        assert (end.values.reference, end.confirmed) == ("R7", set())


async def test_a_tool_that_outlasts_the_hang_up_is_reported(monkeypatch):
    monkeypatch.setattr(limits, "SETTLE_SECONDS", 0.02)
    diary = Diary()
    diary.gate.clear()
    async with closing(diary, reserve()) as call:
        await call.say("Friday.", wait=False)
        await call.until(lambda: diary.runs)
        end = await call.hang_up()
        assert end.dropped == (Dropped("close", {"day": "2027-01-08"}, "tool_timed_out"),)
        diary.gate.set()


async def test_a_tools_own_timeout_is_kept():
    @tool_options(timeout_secs=0.01)
    async def pay(params):
        """Pay."""
        await asyncio.Event().wait()

    step = TaskSpec("pay_step", "Pay.", tools=[pay], finish=FinishRule(pay))
    async with in_step(ToolCall("pay"), "It timed out.", steps=[step]) as call:
        assert await call.say("Pay.") == [call.flows.tasks.in_doubt_line]
        assert [doubt.tool for doubt in call.state.in_doubt] == ["pay"]


async def test_no_closing_tool_starts_once_the_call_has_ended():
    diary, gate = Diary(), asyncio.Event()
    async with closing(diary, [gate, reserve()]) as call:
        await call.say("Friday.", wait=False)
        await call.until(lambda: len(call.model.requests) == 3)
        await call.flows.settle()
        gate.set()
        await call.wait()
        assert not diary.runs


@pytest.mark.pipecat_only
async def test_the_apps_own_registration_of_the_tool_does_not_get_round_the_rules():
    diary = Diary()
    options = {"steps": [diary.closing_step()], "context": LLMContext(tools=[diary.reserve])}
    async with in_step(reserve(), "Booked.", reserve(), "It is.", **options) as call:
        call.llm.register_function("reserve", diary.opening_hours)
        await call.say("Friday.")
        await call.say("Is it booked?")
        assert (diary.runs, call.state.values.reference) == (RAN_ONCE, "R7")
        assert "reserve" not in tool_names(call.model.requests[-1])


@pytest.mark.pipecat_only
async def test_a_call_still_queued_at_a_barge_in_does_not_run():
    diary, gate = Diary(), asyncio.Event()

    @tool_options(cancel_on_interruption=False)
    async def log(params):
        """Log the call."""
        await gate.wait()

    model = ScriptedModel(BOOK, "Day?", [ToolCall("log"), reserve()], "Yes?")
    llm = ModelCallLLMService(model, run_in_parallel=False)
    async with text_call(llm, agent(diary.closing_step()), context=LLMContext(tools=[log])) as call:
        await call.say("Book.")
        await call.say("Friday.", wait=False)
        await call.until(lambda: "log" in str(call.context.messages))
        await call.say("Wait.")
        gate.set()
        await call.until(lambda: "did not run" in str(call.context.messages))
        assert not diary.runs


@pytest.mark.pipecat_only
async def test_the_services_time_out_neither_stops_the_tool_nor_adds_a_reply():
    diary, model = Diary(), ScriptedModel(BOOK, "Day?", reserve())
    llm = ModelCallLLMService(model, function_call_timeout_secs=0.01)
    diary.gate.clear()
    async with text_call(llm, agent(diary.closing_step(say="Booked."))) as call:
        await call.say("Book.")
        await call.say("Friday.", wait=False)
        await call.until(lambda: "CANCELLED" in str(call.context.messages))
        diary.gate.set()
        assert await call.wait() == ["Booked."]
