"""What the model offered is saved, replaced or reported, and each change sends an event."""

import pytest
from salon import DAY, FRIDAY, NAME, Booking, events, finish, in_step
from situations import holding
from tools import HOURS, Diary, reserve

from pipecat_unmute import CallHooks, CallState, Changed, Dropped, FinishRule, TaskSpec, ToolCall

LEAVE = ToolCall("leave_task")


@pytest.mark.parametrize("barges_in", [False, True])
async def test_a_finish_that_waited_behind_a_tool_is_reported(barges_in):
    diary = Diary()
    diary.gate.clear()
    step = TaskSpec("ask", "Ask.", assign=["name"], tools=[diary.opening_hours])
    async with in_step([HOURS, finish(name="Dana")], "Yes?", steps=[step]) as call:
        await call.say("Dana. When do you open?", wait=False)
        await call.until(lambda: diary.runs)
        if barges_in:
            await call.say("Hello?")
        end = await call.hang_up()
    assert end.dropped == (Dropped("ask", {"name": "Dana"}, "not_reached"),)


@pytest.mark.parametrize(
    ("reply", "dropped"),
    [
        ([finish(day="03/04")], Dropped("choose_day", {"day": "03/04"}, "refused")),
        ([finish(day="Friday"), LEAVE], Dropped("choose_day", {"day": "Friday"}, "not_reached")),
    ],
)
async def test_a_finish_that_was_refused_or_outranked_is_reported(reply, dropped):
    async with in_step(reply, "I see.") as call:
        await call.say("Friday, I think.")
        assert (await call.hang_up()).dropped == (dropped,)


async def test_a_refused_value_that_a_later_one_replaced_is_not_reported():
    async with in_step(finish(day="03/04"), finish(day="Friday"), "Name?") as call:
        await call.say("Friday.")
        assert (await call.hang_up()).dropped == ()


async def test_leaving_reports_part_of_an_answer():
    both = TaskSpec("both", "Ask.", assign=["name", "day"])
    async with in_step(finish(name="Dana"), "Day?", LEAVE, "Bye.", steps=[both]) as call:
        await call.say("Dana.")
        await call.say("Never mind.")
        assert events(call, Dropped) == [Dropped("both", {"name": "Dana"}, "incomplete")]


async def test_leaving_reports_a_call_that_was_read_back():
    step = Diary().closing_step(confirm="Book it?")
    async with in_step(reserve(), LEAVE, "Bye.", steps=[step]) as call:
        await call.say("Friday.")
        await call.say("No, never mind.")
        assert events(call, Dropped) == [Dropped("close", {"day": "2027-01-08"}, "tool_not_run")]


async def test_a_hang_up_does_not_finish_a_step_whose_closing_tool_never_ran():
    diary = Diary({"reference": "R7"})
    tools, rule = [diary.opening_hours, diary.reserve], FinishRule("reserve")
    step = TaskSpec("close", "Book.", assign=["reference"], tools=tools, finish=rule)
    async with in_step(HOURS, "It would be R7.", steps=[step]) as call:
        await call.say("Look it up.")
        call.model.checks.append(finish(reference="R7"))
        end = await call.hang_up()
    assert (end.values.reference, end.runs, call.state.unfinished) == (None, (), ("book",))


async def test_a_verdict_with_no_values_does_not_save_a_hold_that_got_a_no():
    async with holding(checks=[finish()]) as call:
        await call.start_speaking("No.")
        end = await call.hang_up()
    assert (end.values.day, end.dropped[0].reason) == (None, "not_agreed")


def test_an_update_sends_an_event_only_if_it_changes_something():
    state, seen = CallState(Booking), []
    CallHooks(state).on()(seen.append)
    state.update(name="Dana")
    state.update(name="Dana")
    assert seen == [Changed()]


async def test_a_snapshot_stored_on_events_is_never_stale():
    stored = []
    async with in_step(finish(day="Friday"), "Name?", finish(name="Dana"), "Bye.") as call:
        call.hooks.on()(lambda _: stored.append(call.state.snapshot()))
        await call.say("Friday.")
        call.state.values.reference = "R1"
        await call.say("Dana.")
        assert stored[-1] == call.state.snapshot()
    state = CallState.restore(Booking, stored[-1])
    assert (state.values.day, state.values.reference, state.unfinished) == (FRIDAY, "R1", ())
    assert (DAY.name, NAME.name) == (state.origin("day").step, state.origin("name").step)


async def test_a_checks_value_that_was_refused_is_reported():
    async with in_step("Noted.", "Which month?", checks=[finish(day="03/04")]) as call:
        await call.say("The third or so.")
        assert (await call.hang_up()).dropped == (
            Dropped("choose_day", {"day": "03/04"}, "refused"),
        )


async def test_leaving_a_question_about_a_value_reports_no_tool():
    async with in_step(finish(day="Friday"), LEAVE, "Bye.") as call:
        await call.say("The usual day.")
        await call.say("Hold on, never mind.")
        assert [drop.reason for drop in events(call, Dropped)] == ["no_evidence"]
