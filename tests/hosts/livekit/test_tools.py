"""LiveKit's own function tools, and the tools that run on both hosts."""

import asyncio
import json
from typing import Literal

import pytest
from livekit.agents import Agent, RunContext, ToolError, function_tool, llm
from pipecat.adapters.llm.schemas.function_schema import FunctionSchema
from salon import FINISH_TUESDAY, Booking, agent, results
from tools import FIND, HOURS, Diary, reserve

from pipecat_unmute import CallState, FinishRule, SpecError, TaskSpec, ToolCall, UnmuteFlows

from .calls import in_step

BOOKED = {"status": "booked", "reference": "R7"}


def closing(tool, **lines):
    rule = FinishRule(tool, {"status": "booked"}, say="Booked.", **lines)
    return TaskSpec("close", "Reserve.", assign=["day", "reference"], tools=[tool], finish=rule)


def looking_up(tool):
    return TaskSpec("find", "Find a day.", assign=["day"], tools=[tool])


async def test_a_function_tool_closes_a_step_only_after_a_yes():
    @function_tool(name="reserve")
    async def reserve_a_day(context: RunContext, day: str) -> dict:
        context.userdata.append(day)
        return BOOKED

    step, booked = closing(reserve_a_day, confirm="Book {{day}}?"), []
    async with in_step(reserve(), steps=[step], session={"userdata": booked}) as call:
        assert (await call.say("Friday."), booked) == (["Book Friday, January 8, 2027?"], [])
        assert await call.say("Yes.") == ["Booked."]
        assert (booked, call.state.values.reference) == (["2027-01-08"], "R7")
        kinds = [item.type for item in call.session.history.items]
        assert kinds.count("function_call") == kinds.count("function_call_output") == 1


async def test_a_raw_function_tool_closes_a_step():
    days = {"type": "object", "properties": {"day": {"type": "string"}}, "required": ["day"]}

    @function_tool(raw_schema={"name": "reserve", "description": "Reserve.", "parameters": days})
    async def raw(raw_arguments: dict):
        return BOOKED | raw_arguments

    async with in_step(reserve(), steps=[closing(raw)]) as call:
        assert await call.say("Friday.") == ["Booked."]


@pytest.mark.parametrize(("error", "is_in_doubt"), [(ToolError("Full."), False), (OSError(), True)])
async def test_a_tool_error_is_a_failure_and_any_other_leaves_a_doubt(error, is_in_doubt):
    @function_tool(name="reserve")
    async def failing(day: str):
        raise error

    async with in_step(reserve(), "It is full.", steps=[closing(failing)]) as call:
        await call.say("Friday.")
        assert (bool(call.state.in_doubt), call.step) == (is_in_doubt, "close")
        assert is_in_doubt or results(call.model.requests[-1]) == ['{"error": "Full."}']


async def test_a_wrong_argument_is_named_and_not_quoted():
    @function_tool
    async def find_day(week: int): ...

    wrong = ToolCall("find_day", {"week": "s3cret"})
    async with in_step(wrong, "Which week?", steps=[looking_up(find_day)]) as call:
        await call.say("Any day.")
        (result,) = results(call.model.requests[-1])
        assert "week: Input should be a valid integer" in result and "s3cret" not in result


async def test_a_barge_in_does_not_cancel_a_function_tool():
    gate, runs = asyncio.Event(), []

    @function_tool
    async def find_day():
        runs.append("began")
        await gate.wait()
        return "Friday"

    async with in_step(FIND, "Friday is free.", steps=[looking_up(find_day)]) as call:
        await call.say("Any day.", wait=False)
        await call.until(lambda: runs)
        await call.say("Hello?", wait=False)
        gate.set()
        assert await call.wait() == ["Friday is free."]
        assert (runs, results(call.model.requests[-1])) == (["began"], ['"Friday"'])


@pytest.mark.parametrize("ending", ["Hello?", "hang up"])
async def test_a_closing_tool_outlives_a_barge_in_and_a_hang_up(ending):
    diary = Diary()
    diary.gate.clear()
    async with in_step(reserve(), "Bye.", steps=[diary.closing_step(say="Booked.")]) as call:
        await call.say("Friday.", wait=False)
        await call.until(lambda: diary.runs)
        if ending == "hang up":
            call.session.shutdown(drain=False)
            await call.until(lambda: call.session.output.audio is None)
        else:
            await call.say(ending, wait=False)
        diary.gate.set()
        await call.wait()
    assert (len(diary.runs), call.state.values.reference) == (1, "R7")
    outputs = [item.output for item in call.agent.chat_ctx.items if hasattr(item, "output")]
    assert outputs == [json.dumps(BOOKED)]


async def test_a_tools_filler_plays_while_it_runs():
    @function_tool
    async def find_day(context: RunContext):
        await context.wait_for_playout()
        async with context.with_filler("Still looking."):
            await call.until(lambda: "Still looking." in call.heard)
        return "Friday"

    replies = ["Let me look.", FIND], "Friday is free."
    async with in_step(*replies, steps=[looking_up(find_day)]) as call:
        assert await call.say("Any day.") == ["Let me look.", "Still looking.", "Friday is free."]


async def test_a_tool_that_asks_for_a_reply_of_its_own_still_has_its_result_told():
    @function_tool
    async def find_day(context: RunContext):
        await context.session.generate_reply(instructions="Say that you are looking.")
        return "Friday"

    async with in_step(FIND, "Looking.", "Friday is free.", steps=[looking_up(find_day)]) as call:
        await call.say("Any day.")
        await call.until(lambda: "Friday is free." in call.heard)
        assert results(call.model.requests[-1]) == ['"Friday"']


async def test_there_is_no_limit_of_three_tool_rounds():
    @function_tool
    async def find_day(week: int):
        return "Nothing" if week < 6 else "Friday"

    calls = [ToolCall("find_day", {"week": week}) for week in range(1, 7)]
    async with in_step(*calls, "Friday is free.", steps=[looking_up(find_day)]) as call:
        assert await call.say("Any day.") == ["Friday is free."]


async def test_the_agents_own_tool_can_hand_the_call_to_another_agent():
    other = Agent(instructions="You are the manager.")

    @function_tool
    async def get_manager():
        return other, "Putting you through."

    async with in_step(ToolCall("get_manager"), tools=[get_manager]) as call:
        assert await call.say("A manager, please.") == []
        assert call.session.current_agent is other


async def test_what_a_tool_writes_to_the_context_reaches_its_own_turn():
    @function_tool
    async def find_day(context: RunContext):
        own = context.session.current_agent
        chat = own.chat_ctx.copy()
        chat.add_message(role="system", content="Be quick.")
        await own.update_chat_ctx(chat)
        return "Tuesday"

    async with in_step(FIND, "Tuesday is free.", steps=[looking_up(find_day)]) as call:
        await call.say("Any day.")
        assert {"role": "system", "content": "Be quick."} in call.model.requests[-1].messages


async def test_a_direct_function_is_described_by_its_signature_and_docstring():
    async def find_day(params, part: Literal["am", "pm"], people: int = 1):
        """Find a free day.

        Args:
            part: The part of the day.
        """

    async with in_step(steps=[looking_up(find_day)]) as call:
        tool = next(tool for tool in call.model.requests[-1].tools if tool.name == "find_day")
    assert tool.description == "Find a free day."
    assert tool.parameters == {
        "type": "object",
        "properties": {
            "part": {"type": "string", "enum": ["am", "pm"], "description": "The part of the day."},
            "people": {"type": "integer", "default": 1},
        },
        "required": ["part"],
    }


async def test_a_function_schema_runs_its_handler():
    async def handler(params):
        await params.result_callback({"free": "2027-01-05", "for": params.app_resources})

    step = looking_up(FunctionSchema("find_day", "Find a day.", {}, [], handler))
    replies = FIND, ["Tuesday is free.", FINISH_TUESDAY], "Bye."
    async with in_step(*replies, steps=[step], session={"userdata": "Dana"}) as call:
        await call.say("Any day.")
        assert results(call.model.requests[3]) == ['{"free": "2027-01-05", "for": "Dana"}']


async def test_a_toolsets_tools_are_offered_in_a_step():
    @function_tool
    async def opening_hours():
        return "9 to 5"

    toolset = llm.Toolset(id="desk", tools=[opening_hours])
    async with in_step(HOURS, "Nine to five.", tools=[toolset]) as call:
        await call.say("When are you open?")
        assert results(call.model.requests[-1]) == ['"9 to 5"']


def test_pipecat_refuses_a_function_tool_and_names_the_fix():
    @function_tool
    async def find_day(): ...

    with pytest.raises(SpecError, match="'find_day' is a LiveKit function tool"):
        UnmuteFlows(agent(looking_up(find_day)), state=CallState(Booking))
