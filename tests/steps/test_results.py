"""A closing tool's result is read for what it is, and no result can silence the call."""

import asyncio
import json
from dataclasses import dataclass

import pytest
from pydantic import BaseModel
from salon import NAME, events, in_step, results
from tools import FIND, Diary, reserve

from pipecat_unmute import ClosingToolEnded, FinishRule, TaskSpec, ToolCall, limits


class Model(BaseModel):
    status: str | None = None
    ok: bool | None = None
    error: str | None = None


@dataclass
class Plain:
    status: str


BOOKED = {"status": "booked"}
NO_RULE = {
    "succeeded": [
        *(True, "ok", "Booked.", "Reserved for Friday, reference R7", {"reference": "R7"}),
        *({"ok": True}, {"status": "CONFIRMED"}, {"id": 4, "vip": False}, [{"id": "R7"}]),
        *(Model(ok=True), Plain("booked"), '{"status": "booked"}', b'{"success": true}'),
        *({"id": 4, "error": None}, {"id": 4, "address": {"state": "CA"}}, {"code": 201, "id": 4}),
    ],
    "failed": [
        *(False, "Card declined", "Error: card declined", {"ok": False}, {"error": "no slots"}),
        *({"status": "declined"}, {"status": "error"}, {"paid": False}, {"reserved": False}),
        *(Model(ok=False, error="declined"), Plain("failed"), '{"error": "no slots"}'),
        *({"payment": {"status": "declined"}}, {"message": "Card declined"}, {"status": 402}),
        *({"errors": ["too late"]}, {"isError": True}, {"success": "false"}, {"declined": True}),
    ],
    "unclear": [
        *(None, "", {}, [], 7, "R7", "Not booked", "Error executing tool: the database is down"),
        *({"status": "pending"}, {"status": "odd"}, {"available": False}, {"status_code": 504}),
        *({"booked": True, "paid": False}, "Sorry, could not call the mcp tool", Model()),
        *({"message": "We could not book that"}, object(), {"error": "gateway timeout"}),
        *("Error calling mcp tool reserve: the request failed", "Connection failed"),
    ],
}
WITH_RULE = {
    "succeeded": [BOOKED, Model(status="Booked"), Plain("booked"), json.dumps(BOOKED)],
    "failed": [{"status": "full"}, Plain("full"), '{"error": "no slots"}', False],
    "unclear": [None, "booked", {"state": "booked"}, {"status": "pending"}, "Error: it broke"],
}


def cases(success, table):
    return [(success, result, outcome) for outcome in table for result in table[outcome]]


def step_for(diary, success):
    rule = FinishRule("reserve", success, say="Booked.")
    return TaskSpec("close", "Reserve it.", tools=[diary.reserve], finish=rule)


@pytest.mark.parametrize(
    ("success", "result", "outcome"), cases({}, NO_RULE) + cases(BOOKED, WITH_RULE)
)
async def test_only_a_success_is_announced_and_only_a_failure_runs_again(success, result, outcome):
    diary = Diary(result)
    async with in_step(reserve(), "No luck.", reserve(), steps=[step_for(diary, success)]) as call:
        said = await call.say("Friday.")
        assert events(call, ClosingToolEnded)[0].outcome == outcome
        assert ("Booked." in said) == (outcome == "succeeded")
        await call.say("Try Friday again.")
        assert len(diary.runs) == 1 + (outcome == "failed")


class Hostile:
    def __str__(self):
        raise RuntimeError


def cycle():
    loop = []
    loop.append(loop)
    return loop


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


def wide(depth):
    value = "x"
    for _ in range(depth):
        value = [value] * 50
    return value


AWKWARD = {
    "bytes": lambda: b"\xff\xd8",
    "a cycle": cycle,
    "megabytes": lambda: "x" * 5_000_000,
    "a long list": lambda: [{"n": n} for n in range(100_000)],
    "many keys": lambda: {str(n): "x" * 50 for n in range(20_000)},
    "depth": lambda: nested(5000),
    "shared parts": lambda: wide(20),
    "half a character": lambda: "\ud800",
    "a huge number": lambda: 10**5000,
    "not a number": lambda: float("nan"),
    "odd keys": lambda: {(1, 2): 3, None: 4},
    "an endless generator": lambda: iter(int, 1),
    "an object that raises": Hostile,
}


@pytest.mark.parametrize("kind", AWKWARD)
async def test_a_success_with_anything_beside_it_is_a_success(kind):
    diary = Diary({"raw": AWKWARD[kind](), "status": "booked", "reference": "R7"})
    async with in_step(reserve(), "Your name?", steps=[diary.closing_step(), NAME]) as call:
        assert await call.say("Friday.") == ["Your name?"]
        assert call.state.values.reference == "R7"
        assert len(results(call.model.requests[-1])[0].encode()) <= limits.MAX_RESULT_CHARS


@pytest.mark.parametrize("kind", AWKWARD)
async def test_whatever_an_ordinary_tool_returns_this_turn_and_the_next_get_a_reply(kind):
    diary = Diary(AWKWARD[kind]())
    async with in_step(FIND, "Hm.", "Yes?", steps=[diary.lookup_step()]) as call:
        assert await call.say("Any day.") == ["Hm."]
        assert await call.say("Hello?") == ["Yes?"]
        assert call.errors == []
        for request in call.model.requests[-2:]:
            assert len(results(request)[0].encode()) <= limits.MAX_RESULT_CHARS


async def awaits_a_cancelled_future(params):
    """Act."""
    future = asyncio.get_running_loop().create_future()
    future.cancel()
    await future


async def never_answers(params):
    """Act."""


async def never_returns(params):
    """Act."""
    await asyncio.Event().wait()


async def ignores_its_cancellation(params):
    """Act."""
    try:
        await asyncio.Event().wait()
    except asyncio.CancelledError:
        await asyncio.Event().wait()


@pytest.mark.parametrize("closes", [True, False], ids=["closing", "ordinary"])
@pytest.mark.parametrize("tool", [awaits_a_cancelled_future, never_answers, never_returns])
async def test_a_tool_that_gives_no_result_does_not_silence_the_call(tool, closes, monkeypatch):
    monkeypatch.setattr(limits, "CLOSING_TOOL_SECONDS", 0.01)
    monkeypatch.setattr(limits, "TOOL_SECONDS", 0.01)
    step = TaskSpec("act", "Act.", tools=[tool], finish=[FinishRule(tool)] * closes)
    async with in_step(ToolCall(tool.__name__), "It failed.", steps=[step]) as call:
        line = call.flows.tasks.in_doubt_line if closes else "It failed."
        assert await call.say("Do it.") == [line]


async def test_a_closing_tool_that_ignores_its_time_limit_is_given_up_on(monkeypatch):
    monkeypatch.setattr(limits, "CLOSING_TOOL_SECONDS", 0.01)
    tool = ignores_its_cancellation
    step = TaskSpec("act", "Act.", tools=[tool], finish=FinishRule(tool))
    async with in_step(ToolCall(tool.__name__), steps=[step]) as call:
        assert await call.say("Do it.") == [call.flows.tasks.in_doubt_line]
