"""Tools on a real MCP server, whose results reach Pipecat as text."""

import sys
from pathlib import Path

import pytest
import pytest_asyncio
from mcp import StdioServerParameters
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.services.mcp_service import MCPClient
from salon import DAY, agent, events, in_step, results, text_call
from tools import reserve

from pipecat_unmute import AgentSpec, ClosingToolEnded, FinishRule, TaskSpec
from pipecat_unmute.testing import ScriptedModel

SERVER = StdioServerParameters(
    command=sys.executable, args=[str(Path(__file__).with_name("mcp_diary.py"))]
)
DAYS = {
    "Friday.": ("2027-01-08", "succeeded", "R7"),
    "Tuesday.": ("2027-01-05", "failed", None),
    "Wednesday.": ("2027-01-06", "unclear", None),
}

# The tests share one server, since it takes a second to start.
pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def client():
    async with MCPClient(SERVER) as client:
        yield client


@pytest_asyncio.fixture(loop_scope="module")
async def tools(client):
    """Asking for them connects again, if a test has closed the client."""
    return (await client.tools()).standard_tools


async def result_in_a_call(spec, **options):
    model = ScriptedModel(reserve(), "Done.")
    async with text_call(model, spec, look_ahead=False, **options) as call:
        await call.say("Friday.")
    (result,) = results(model.requests[-1])
    return result


@pytest.mark.parametrize("success", [{}, {"status": "booked"}])
async def test_a_success_an_error_and_an_exception_are_each_read_for_what_they_are(tools, success):
    rule = FinishRule("reserve", success, say="Booked, {{reference}}.")
    step = TaskSpec("close", "Book.", assign=["reference"], tools=tools, finish=rule)
    for words, (day, outcome, reference) in DAYS.items():
        async with in_step(reserve(day), "It is full.", steps=[step]) as call:
            said = await call.say(words)
            assert [e.outcome for e in events(call, ClosingToolEnded)] == [outcome]
            assert call.state.values.reference == reference
            assert (said == ["Booked, R7."]) == (outcome == "succeeded")


async def test_the_main_agents_tool_serves_one_call_after_another(tools):
    spec = AgentSpec(tools=tools)
    for _ in range(2):
        assert "R7" in await result_in_a_call(spec)


async def test_a_steps_tool_serves_one_call_after_another(tools):
    step = TaskSpec("find", "Find a day.", assign=["day"], tools=tools)
    for _ in range(2):
        async with in_step(reserve(), "Done.", steps=[step]) as call:
            await call.say("Friday.")
            assert "R7" in results(call.model.requests[-1])[-1]


async def test_pipecat_still_closes_the_client_of_a_contexts_tool(tools):
    assert "R7" in await result_in_a_call(agent(DAY), context=LLMContext(tools=tools))
    assert "R7" not in await result_in_a_call(agent(DAY), context=LLMContext(tools=tools))
