"""A save sets the origin and confirmation of its own values, and reopens only its readers."""

from dataclasses import replace

from salon import (
    BOOK,
    DAY,
    FINISH_TUESDAY,
    FRIDAY,
    NAME,
    SERVICE,
    TUESDAY,
    Booking,
    agent,
    finish,
    in_step,
)
from situations import COLOUR, HAIRCUT
from tools import Diary, reserve

from pipecat_unmute import CallState, Origin, TaskSpec, ToolCall

DAY_FOR_SERVICE = TaskSpec("choose_day", "Ask the day for a {{service}}.", assign=["day"])


async def test_a_known_value_that_the_caller_gives_again_comes_from_its_step():
    async with in_step(FINISH_TUESDAY, "Name?", state=CallState(Booking, {"day": TUESDAY})) as call:
        await call.say("Tuesday.")
        assert call.state.origin("day") == Origin("finish", "choose_day")


async def test_a_value_that_a_closing_tool_changed_comes_from_that_tool():
    steps = [DAY, Diary().closing_step(confirm="Shall I book {{day}}?", say="Booked.")]
    async with in_step(FINISH_TUESDAY, reserve("2027-01-05"), reserve(), steps=steps) as call:
        await call.say("Tuesday.")
        await call.say("No, Friday.")
        assert await call.say("Yes.") == ["Booked."]
        assert (call.state.values.day, call.state.origin("day")) == (
            FRIDAY,
            Origin("tool", "close"),
        )


async def test_only_the_first_save_of_a_new_run_unconfirms_the_run_before():
    first = [HAIRCUT, "Day?", FINISH_TUESDAY, "Done."]
    second = [BOOK, "Service?", COLOUR, "Day?", finish(day="Friday"), "Done."]
    async with in_step(*first, *second, steps=[SERVICE, DAY]) as call:
        for line in ("A haircut.", "Tuesday.", "Book another.", "A colour."):
            await call.say(line)
        assert not call.state.is_confirmed("day")
        await call.say("Friday.")
        assert (await call.hang_up()).confirmed == {"service", "day"}


async def test_a_change_in_another_task_reopens_the_paused_steps_that_read_it():
    swap = TaskSpec("swap", "Ask the new service.", assign=["service"], when="They want to swap.")
    spec = agent(SERVICE, DAY_FOR_SERVICE, NAME)
    replies = [HAIRCUT, "Day?", FINISH_TUESDAY, "Name?", ToolCall("leave_task"), ToolCall("swap")]
    replies += ["To what?", COLOUR, "Swapped.", BOOK, "Day?"]
    async with in_step(*replies, spec=replace(spec, tasks=[*spec.tasks, swap])) as call:
        for line in ("A haircut.", "Tuesday.", "Let me swap.", "A colour.", "Carry on booking."):
            await call.say(line)
        assert (call.step, call.state.is_confirmed("day")) == ("choose_day", False)


async def test_a_reader_that_never_ran_takes_no_confirmation_away():
    both = TaskSpec("both", "Ask.", assign=["service", "day"])
    day = replace(DAY_FOR_SERVICE, skip_if=lambda state: state.values.day)
    reply = finish(service="haircut", day="Tuesday")
    async with in_step(reply, "Name?", steps=[both, day, NAME]) as call:
        await call.say("A haircut on Tuesday.")
        assert (call.step, call.state.is_confirmed("day")) == ("take_name", True)


async def test_a_change_by_the_app_never_reopens_a_step_whose_closing_tool_succeeded():
    replies = [finish(day="Friday"), reserve(), "Name?", finish(name="Dana"), "Done."]
    async with in_step(*replies, steps=[DAY, Diary().closing_step(), NAME]) as call:
        await call.say("Friday.")
        call.state.update(day=TUESDAY)
        await call.say("Dana.")
        assert (call.step, call.state.is_confirmed("reference")) == (None, True)
