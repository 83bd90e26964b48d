"""The app's own tools run beside a step's, and their results are told once."""

import asyncio

import pytest
from pipecat.adapters.llm.schemas.direct_function import tool_options
from pipecat.adapters.llm.schemas.function_schema import FunctionSchema
from pipecat.frames.frames import FunctionCallResultProperties
from pipecat.processors.aggregators.llm_context import LLMContext
from salon import BOOK, NAME, TUESDAY, events, finish, in_step, results, text_call, tool_names
from situations import holding
from tools import FIND, HOURS, Diary

from pipecat_unmute import Dropped, TaskSpec, ToolCall
from pipecat_unmute.testing import ScriptedModel


async def test_a_tool_on_the_context_works_in_a_step_and_lands_in_the_transcript():
    context = LLMContext(tools=[Diary().opening_hours])
    async with in_step(HOURS, "Nine to five.", context=context) as call:
        assert await call.say("When are you open?") == ["Nine to five."]
        assert all("opening_hours" in tool_names(request) for request in call.model.requests)
        assert results(call.model.requests[-1]) == ['{"hours": "9 to 5"}']
        assert [m["role"] for m in call.context.messages[-3:]] == ["assistant", "tool", "assistant"]


@pytest.mark.parametrize(("result", "run_llm"), [({"ok": True}, False), (None, None)])
async def test_a_tool_that_wants_no_reply_gets_none(result, run_llm):
    async def mute(params):
        """Mute."""
        await params.result_callback(result, properties=FunctionCallResultProperties(run_llm))

    async with in_step(ToolCall("mute"), context=LLMContext(tools=[mute])) as call:
        assert await call.say("Hush.") == []


async def test_two_tools_in_a_reply_get_one_reply():
    diary = Diary()
    context = LLMContext(tools=[diary.opening_hours])
    async with in_step(
        [HOURS, FIND], "Both.", steps=[diary.lookup_step()], context=context
    ) as call:
        assert await call.say("Tell me both.") == ["Both."]
        assert len(results(call.model.requests[-1])) == 2


async def test_a_tool_that_raises_is_reported_to_the_model_and_loses_nothing():
    steps = [NAME, Diary(RuntimeError("down")).lookup_step()]
    async with in_step(finish(name="Dana"), FIND, "The diary is down.", steps=steps) as call:
        assert await call.say("Dana.") == ["The diary is down."]
        assert "failed" in results(call.model.requests[-1])[0]
        assert call.state.values.name == "Dana"


@pytest.mark.pipecat_only
async def test_an_async_tool_does_not_hold_up_the_step_and_its_result_is_told():
    gate = asyncio.Event()

    @tool_options(cancel_on_interruption=False)
    async def send_text(params):
        """Send a text."""
        await gate.wait()
        await params.result_callback({"sent": True})

    replies = [[ToolCall("send_text"), finish(day="2027-01-05")], "Your name?", "It is sent."]
    async with in_step(*replies, context=LLMContext(tools=[send_text])) as call:
        assert await call.say("Tuesday, and text me.") == ["Your name?"]
        await call.say("", wait=True)
        gate.set()
        await call.until(lambda: "It is sent." in call.heard)
        assert call.state.values.day == TUESDAY


async def test_an_async_step_tool_counts_when_its_result_comes():
    gate = asyncio.Event()

    @tool_options(cancel_on_interruption=False)
    async def find_day(params):
        """Find a day."""
        await gate.wait()
        await params.result_callback({"free": "2027-01-05"})

    step = TaskSpec("find", "Find.", assign=["day"], tools=[find_day])
    checks = [finish(day="2027-01-05")]
    async with in_step(
        FIND, "Tuesday is free.", "Name?", steps=[step, NAME], checks=checks
    ) as call:
        assert await call.say("Any day.") == []
        gate.set()
        await call.until(lambda: "Name?" in call.heard)
        assert call.state.values.day == TUESDAY


async def test_a_server_that_reuses_a_call_id_keeps_each_result():
    context = LLMContext(tools=[Diary("first", "second").opening_hours])
    async with in_step(HOURS, "One.", HOURS, "Two.", context=context) as call:
        await call.say("Hours?")
        await call.say("Again?")
        assert [m["content"] for m in call.context.messages if m["role"] == "tool"] == [
            '"first"',
            '"second"',
        ]


@pytest.mark.pipecat_only
async def test_a_handler_gets_the_apps_context_and_what_it_writes_is_sent():
    async def note(params):
        params.context.add_message({"role": "developer", "content": "A regular."})
        await params.result_callback({"ok": params.app_resources})

    context = LLMContext(tools=[FunctionSchema("note", "Note.", {}, [])])
    async with in_step(
        ToolCall("note"), "So.", context=context, worker={"app_resources": 7}
    ) as call:
        call.llm.register_function("note", note)
        await call.say("Hello.")
        assert "A regular." in str(context.messages)
        assert "A regular." in str(call.model.requests[-1].messages)
        assert results(call.model.requests[-1]) == ['{"ok": 7}']


async def test_a_tool_of_the_apps_leaves_a_held_value_held():
    context = LLMContext(tools=[Diary().opening_hours])
    async with holding(HOURS, "Nine to five.", context=context) as call:
        assert await call.say("When are you open?") == ["Nine to five."]
        assert events(call, Dropped) == []


async def test_a_call_that_a_reply_makes_twice_runs_once():
    diary = Diary()
    twice = [FIND, ToolCall("find_day")]
    async with in_step(twice, "Friday?", steps=[diary.lookup_step()]) as call:
        assert (await call.say("Any day."), len(diary.runs)) == (["Friday?"], 1)


async def test_a_tool_runs_beside_the_call_that_starts_a_task():
    diary = Diary()
    model = ScriptedModel([BOOK, HOURS], "Nine to five. Which service?")
    async with text_call(model, context=LLMContext(tools=[diary.opening_hours])) as call:
        await call.say("I want to book. When are you open?")
        assert (diary.runs, call.step) == ([("opening_hours", {})], "choose_service")


async def test_a_later_steps_tool_works_in_every_step_if_it_is_on_the_context_too():
    diary = Diary()
    steps, context = [NAME, diary.lookup_step()], LLMContext(tools=[diary.find_day])
    async with in_step(FIND, "Friday. Your name?", steps=steps, context=context) as call:
        await call.say("When are you free?")
        assert (diary.runs, call.step) == ([("find_day", {})], "take_name")
