"""A call that starts from a snapshot continues where the last one stopped."""

import asyncio
import json
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from intake import Intake
from pydantic import BaseModel
from salon import (
    DAY,
    FRIDAY,
    NAME,
    SERVICE,
    TODAY,
    Booking,
    agent,
    finish,
    in_step,
    note,
    text_call,
)
from situations import EARLY, back, holding, snapshots_on
from stored import INTAKE, VERSION_1, changed

from pipecat_unmute import (
    CallState,
    CallTasks,
    ClosingToolStarted,
    FinishRule,
    Held,
    Origin,
    Saved,
    Settled,
    SnapshotError,
    TaskSpec,
    ToolCall,
)
from pipecat_unmute.testing import ScriptedModel


@pytest.mark.parametrize("stored_on", [Saved, Settled])
async def test_ringing_back_after_the_last_step_settled_does_not_end_the_new_call(stored_on):
    spec, snapshots = agent(DAY, then="end"), []
    async with in_step(spec=spec, checks=[EARLY]) as call:
        call.hooks.on(stored_on)(lambda _: snapshots.append(call.state.snapshot()))
        await call.start_speaking("Tuesday.")
    assert call.state.unfinished == ()
    state = CallState.restore(Booking, snapshots[0])
    async with text_call(ScriptedModel("Hello."), spec, state) as call:
        assert (await call.open(), call.is_over) == (["Hello."], False)


async def test_a_caller_who_rings_back_continues_at_the_open_step():
    async with in_step(finish(service="haircut"), "Day?", steps=(SERVICE, DAY, NAME)) as first:
        taken = snapshots_on(first, Saved)
        await first.say("A haircut.")
    state = CallState.restore(Booking, taken[0])
    assert state.unfinished == ("book",)
    model = ScriptedModel("Which day?", finish(day="Friday"), "Your name?")
    async with text_call(model, state=state) as call:
        assert (await call.open(), call.step) == (["Which day?"], "choose_day")
        await call.say("Friday.")
        end = await call.hang_up()
    assert end.values == Booking(service="haircut", day=FRIDAY)
    assert end.confirmed == {"service", "day"}
    assert state.origin("service") == Origin("finish", "choose_service")


async def test_a_snapshot_from_the_last_save_does_not_ask_again():
    async with in_step(finish(day="Friday"), "Done.", steps=[DAY]) as first:
        taken = snapshots_on(first, Saved)
        await first.say("Friday.")
    state = CallState.restore(Booking, taken[0])
    async with text_call(ScriptedModel("Hello again."), agent(DAY), state) as call:
        assert (await call.open(), call.step) == (["Hello again."], None)
        assert (state.values.day, json.loads(state.snapshot())["finished"]) == (FRIDAY, ["book"])


async def test_a_resumed_hold_is_shown_to_the_model_and_can_be_corrected():
    replies = finish(service="haircut"), ["Tuesday?", finish(day="Tuesday")]
    async with in_step(*replies, steps=(SERVICE, DAY, NAME)) as first:
        taken = snapshots_on(first, Held)
        await first.say("A haircut on Tuesday.")
    state = CallState.restore(Booking, taken[0])
    model = ScriptedModel("Was it Tuesday?", finish(day="Friday"), "Your name?")
    async with text_call(model, state=state) as call:
        await call.open()
        assert '{"day": "2027-01-05"}' in note(model.requests[0])
        assert state.values.day is None
        await call.say("No, Friday.")
        end = await call.hang_up()
    assert (end.values.day, end.dropped) == (FRIDAY, ())


async def test_a_tool_that_is_safe_to_repeat_runs_again_only_after_the_caller_speaks():
    runs, release = [], asyncio.Event()

    async def reserve(params):
        """Reserve it."""
        runs.append(1)
        await release.wait()
        await params.result_callback({"reference": "R1"})

    rule = FinishRule(reserve, safe_to_repeat=True)
    step = TaskSpec("close", "Book.", assign=["reference"], tools=[reserve], finish=rule)
    async with in_step(ToolCall("reserve"), steps=[step]) as first:
        taken = snapshots_on(first, ClosingToolStarted)
        await first.say("Yes.", wait=False)
        await first.until(lambda: runs)
        release.set()
    state = CallState.restore(Booking, taken[0])
    model = ScriptedModel(ToolCall("reserve"), "Try again?", ToolCall("reserve"), "Booked.")
    async with text_call(model, agent(step), state) as call:
        assert (await call.open(), len(runs)) == (["Try again?"], 1)
        assert "reserve may already have run" in note(model.requests[0])
        await call.say("Yes.")
        assert (len(runs), state.values.reference) == (2, "R1")


def test_a_snapshot_from_another_agent_is_refused_when_the_call_is_built():
    with pytest.raises(SnapshotError, match="unknown task 'claim'"):
        text_call(ScriptedModel(), INTAKE, CallState.restore(Intake, changed(task="claim")))


def places(data, path=()):
    if isinstance(data, dict | list):
        for key in data if isinstance(data, dict) else range(len(data)):
            yield (*path, key)
            # The origins are all alike, and would crowd out the other parts.
            if key != "origins":
                yield from places(data[key], (*path, key))


JUNK = [None, "hunter2", 7, 1.5, True, [], ["hunter2"], {}, {"hunter2": "hunter2"}, "\ud800"]


@settings(max_examples=300)
@given(st.sampled_from([*places(json.loads(VERSION_1))]), st.sampled_from([*JUNK, ...]))
async def test_any_damage_is_refused_or_leaves_a_state_that_can_resume(path, junk):
    parent = data = json.loads(VERSION_1)
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1]] = junk
    if junk is ...:
        del parent[path[-1]]
    try:
        state = CallState.restore(Intake, json.dumps(data))
        tasks = CallTasks(INTAKE, state, today=TODAY)
    except SnapshotError as error:
        assert "hunter2" not in str(error) or path == ("task",)
    else:
        tasks.turn([], said=0)
        assert tasks.next()
        await state.settle_held()
        assert CallState.restore(Intake, state.snapshot(secrets=True)).values == state.values


async def test_a_silent_call_that_resumes_a_reopened_step_asks_for_no_decision():
    async with in_step(EARLY, "Name?", back("choose_day"), "Which day?") as first:
        await first.say("Tuesday.")
        await first.say("Go back.")
        state = CallState.restore(Booking, first.state.snapshot())
    model = ScriptedModel("Which day?")
    async with text_call(model, agent(DAY, NAME), state) as call:
        await call.open()
        await call.hang_up()
        assert (call.step, model.check_requests) == ("choose_day", [])


async def test_a_resumed_hold_that_the_caller_had_spoken_after_is_not_saved_in_silence():
    async with holding() as first:
        await first.start_speaking("No.")
        state = CallState.restore(Booking, first.state.snapshot())
    async with text_call(ScriptedModel("Was it Tuesday?", checks=[EARLY]), state=state) as call:
        await call.open()
        end = await call.hang_up()
    assert (end.values.day, [dropped.reason for dropped in end.dropped]) == (
        None,
        ["unclear_speech"],
    )


class Table(BaseModel):
    size: int | None = None
    day: date | None = None


async def test_a_figure_that_the_caller_gave_can_be_corrected_after_a_resume():
    spec = agent(TaskSpec("size", "Ask.", assign=["size"]), DAY)
    model = ScriptedModel(ToolCall("book"), "How many?", finish(size=2), "Which day?")
    async with text_call(model, spec, CallState(Table)) as first:
        await first.say("Book.")
        await first.say("Two.")
    state = CallState.restore(Table, first.state.snapshot())
    async with text_call(ScriptedModel("Which day?", "I see."), spec, state) as call:
        await call.open()
        assert await call.say("Actually, make it four.") == ["I have 4. Is that right?"]
