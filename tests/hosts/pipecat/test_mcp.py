"""A closing tool on a real MCP server, whose results reach Pipecat as text."""

import sys
from pathlib import Path

from mcp import StdioServerParameters
from pipecat.services.mcp_service import MCPClient
from salon import events, in_step
from tools import reserve

from pipecat_unmute import ClosingToolEnded, FinishRule, TaskSpec

SERVER = StdioServerParameters(
    command=sys.executable, args=[str(Path(__file__).with_name("mcp_diary.py"))]
)
DAYS = {
    "Friday.": ("2027-01-08", "succeeded", "R7"),
    "Tuesday.": ("2027-01-05", "failed", None),
    "Wednesday.": ("2027-01-06", "unclear", None),
}


async def test_a_success_an_error_and_an_exception_are_each_read_for_what_they_are():
    # One test, since the server takes a second to start.
    async with MCPClient(SERVER) as client:
        tools = (await client.tools()).standard_tools
        for success in ({}, {"status": "booked"}):
            rule = FinishRule("reserve", success, say="Booked, {{reference}}.")
            step = TaskSpec("close", "Book.", assign=["reference"], tools=tools, finish=rule)
            for words, (day, outcome, reference) in DAYS.items():
                async with in_step(reserve(day), "It is full.", steps=[step]) as call:
                    said = await call.say(words)
                    assert [e.outcome for e in events(call, ClosingToolEnded)] == [outcome]
                    assert call.state.values.reference == reference
                    assert (said == ["Booked, R7."]) == (outcome == "succeeded")
