"""A new order starts clean, and finished runs stay readable."""

import json

import pytest
from pydantic import BaseModel
from salon import DAY, FRIDAY, Booking, agent, finish, in_step, text_call, told

from pipecat_unmute import (
    AgentSpec,
    Assign,
    CallState,
    FinishedRun,
    FinishRule,
    TaskGroupSpec,
    TaskSpec,
    ToolCall,
)
from pipecat_unmute.testing import ScriptedModel

ORDER, PLACE = ToolCall("order"), ToolCall("place")


class Order(BaseModel):
    customer: str | None = None
    items: list[str] = []
    note: str | None = None
    address: str | None = None


async def place(params):
    """Place the order."""
    await params.result_callback({"ok": True})


FOOD = TaskSpec(
    "food", "Ask.", assign=[Assign("items", append=True), Assign("note", optional=True)]
)
WHERE = TaskSpec("where", "Ask.", assign=["address"], skip_if=lambda state: state.values.address)
CLOSE = TaskSpec("close", "Place it.", tools=[place], finish=FinishRule(place, say="Placed."))
SHOP = AgentSpec(tasks=[TaskGroupSpec("order", when="They order.", steps=[FOOD, WHERE, CLOSE])])
FIRST = {"items": ["bread", "pizza"], "note": "extra nuts", "address": "1 Oak St"}


async def after_an_order(*replies):
    model = ScriptedModel(
        *(ORDER, "What?", finish(items=["pizza"], note="extra nuts"), "Where?"),
        *(finish(address="1 Oak St"), PLACE, *replies),
    )
    call = text_call(model, SHOP, CallState(Order, {"customer": "C1", "items": ["bread"]}))
    await call.__aenter__()
    for words in ("An order.", "Pizza, extra nuts.", "1 Oak St."):
        await call.say(words)
    return call


async def test_the_second_order_has_nothing_of_the_first_but_what_the_app_gave():
    second = ORDER, "What?", finish(items=["salad"]), "Where?", finish(address="2 Elm St"), PLACE
    call = await after_an_order(*second)
    for words in ("Another order.", "A salad.", "2 Elm St."):
        await call.say(words)
    end = await call.hang_up()
    assert end.values == Order(customer="C1", items=["bread", "salad"], address="2 Elm St")
    assert end.runs[0] == FinishedRun("order", FIRST, frozenset(FIRST))
    assert end.runs[1].values == {"items": ["bread", "salad"], "address": "2 Elm St"}
    assert CallState.restore(Order, call.state.snapshot()).runs == end.runs


async def test_words_about_the_first_order_are_no_evidence_in_the_second():
    call = await after_an_order(ORDER, "What?", finish(items=["salad"], note="extra nuts"))
    await call.say("Another order.")
    assert await call.say("A salad.") == ["I have extra nuts. Is that right?"]
    await call.hang_up()


@pytest.mark.parametrize("leaves", [True, False])
async def test_an_order_that_saved_nothing_leaves_the_last_one_in_the_state(leaves):
    call = await after_an_order(ORDER, "What?", ToolCall("leave_task"), "Bye.")
    await call.say("About that order.")
    assert call.state.values.note is None
    if leaves:
        await call.say("Never mind.")
    end = await call.hang_up()
    assert (end.values, end.confirmed) == (Order(customer="C1", **FIRST), FIRST.keys())
    assert (len(end.runs), call.state.unfinished) == (1, ())


async def test_an_order_from_before_a_version_1_snapshot_is_cleared_and_kept():
    origins = {"note": {"source": "finish", "step": "food"}}
    old = {"version": 1, "values": {"note": "nuts"}, "confirmed": ["note"], "origins": origins}
    snapshot = json.dumps(old | {"hold": None, "task": None, "tasks": {}, "finished": ["order"]})
    state = CallState.restore(Order, snapshot)
    async with text_call(ScriptedModel(ORDER, "What?"), SHOP, state) as call:
        await call.say("An order.")
        assert (state.values.note, state.runs[0].values) == (None, {"note": "nuts"})


async def test_a_run_holds_typed_values_and_a_task_with_no_closing_tool_keeps_them():
    async with in_step(
        finish(day="Friday"), "Done.", ToolCall("book"), "Day?", steps=[DAY]
    ) as call:
        await call.say("Friday.")
        await call.say("Book again.")
        assert (call.state.values.day, call.state.runs[0].values) == (FRIDAY, {"day": FRIDAY})


async def test_a_start_task_with_no_when_can_be_resumed():
    model = ScriptedModel("Day?", ToolCall("leave_task"), "Sure.", ToolCall("choose_day"), "Day?")
    async with text_call(model, AgentSpec(tasks=[DAY], start=DAY)) as call:
        await call.open()
        await call.say("Is there parking?")
        assert (await call.say("Go on, then."), call.step) == (["Day?"], "choose_day")


async def test_a_task_that_ran_no_step_is_not_finished_and_does_not_end_the_call():
    skipped = TaskSpec("choose_day", "Ask.", assign=["day"], skip_if=lambda state: True)
    model = ScriptedModel(ToolCall("book"), "Nothing to do.")
    async with text_call(model, agent(skipped, then="end"), CallState(Booking)) as call:
        await call.say("I want to book.")
        assert "finished" not in told(model.requests[-1])
        assert "had no step to run" in told(model.requests[-1])
        assert (call.is_over, call.state.runs, call.state.unfinished) == (False, (), ())
        assert json.loads(call.state.snapshot())["finished"] == []


async def test_a_second_order_that_was_left_keeps_its_values_when_it_resumes():
    second = ORDER, "What?", finish(items=["salad"]), "Where?", ToolCall("leave_task"), "Sure."
    call = await after_an_order(*second, ORDER, "Where?")
    for words in ("Another order.", "A salad.", "Is there parking?", "Go on with it."):
        await call.say(words)
    assert (await call.hang_up()).values.items == ["bread", "salad"]


async def test_an_order_that_saved_nothing_is_not_resumed_by_the_next_call():
    call = await after_an_order(ORDER, "What?")
    await call.say("About that order.")
    await call.hang_up()
    assert json.loads(call.state.snapshot())["task"] is None


async def test_what_the_caller_said_earlier_in_the_new_order_is_evidence():
    call = await after_an_order(
        ORDER, "What?", finish(items=["salad"], note="extra lemon"), "Where?"
    )
    await call.say("Another order, with extra lemon.")
    await call.say("A salad.")
    assert (await call.hang_up()).values.items == ["bread", "salad"]
    assert "Is that right" not in str(call.heard)
