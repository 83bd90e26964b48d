"""A `finish` that comes before the caller has answered is held."""

import pytest
from salon import (
    DAY,
    FRIDAY,
    SERVICE,
    TUESDAY,
    Booking,
    events,
    finish,
    in_step,
    note,
    results,
    tool_names,
)
from situations import CORRECTED, EARLY, HAIRCUT, TO_NAME, back, holding
from tools import FIND, Diary

from pipecat_unmute import CallState, Dropped, Held, TaskSpec, ToolCall

HELD = {"day": "2027-01-05"}


async def test_an_early_finish_that_spoke_is_held_with_no_second_reply():
    async with holding() as call:
        assert call.heard[1:] == ["Tuesday, right?"]
        assert events(call, Held) == [Held("choose_day", HELD)]
        assert call.state.values.day is None


async def test_after_a_silent_early_finish_the_model_reads_that_it_must_ask():
    async with holding("Tuesday, right?", opening=EARLY) as call:
        assert call.heard[1:] == ["Tuesday, right?"]
        assert "You must ask" in results(call.model.requests[-1])[0]


async def test_an_accepted_finish_releases_the_hold():
    async with holding(CORRECTED, "Name?") as call:
        await call.say("No, Friday.")
        assert "2027-01-05" in note(call.model.requests[-2])
        end = await call.hang_up()
        assert (end.values.day, end.dropped) == (FRIDAY, ())
        assert "day" in end.confirmed


@pytest.mark.parametrize(("second", "day"), [(CORRECTED, FRIDAY), (finish(day="?"), TUESDAY)])
async def test_another_early_finish_replaces_the_hold_unless_it_is_invalid(second, day):
    async with holding(["This day?", second], opening=EARLY) as call:
        assert call.heard[1:] == ["This day?"]
        assert (await call.hang_up()).values.day == day


async def test_a_step_with_its_own_tool_holds_nothing():
    steps = [SERVICE, Diary().lookup_step()]
    async with in_step(finish(service="haircut"), ["Tuesday?", EARLY], steps=steps) as call:
        await call.say("A haircut on Tuesday.")
        assert (await call.hang_up()).values.day is None


async def test_leaving_releases_the_hold_and_reports_it():
    async with holding(ToolCall("leave_task"), "What else?") as call:
        await call.say("Forget it.")
        end = await call.hang_up()
        assert (end.values.day, end.dropped) == (None, (Dropped("choose_day", HELD, "left"),))


async def test_a_value_known_at_the_start_can_be_held():
    state, replies = CallState(Booking, {"day": TUESDAY}), [HAIRCUT, ["Tuesday?", TO_NAME[2]]]
    async with in_step(*replies, steps=[SERVICE, DAY], state=state) as call:
        await call.say("A haircut.")
        assert events(call, Held) == [Held("choose_day", {"day": "2027-01-05"})]


async def test_finish_is_not_offered_again_after_it_came_too_early():
    replies = [finish(service="haircut"), finish(day="Friday"), "Friday?", "Hmm."]
    async with in_step(*replies, steps=[SERVICE, DAY]) as call:
        await call.say("A haircut on Friday.")
        assert tool_names(call.model.requests[-1]) == [
            "ask_to_confirm",
            "leave_task",
            "go_back_to_step",
        ]
        await call.say("Well.")
        assert tool_names(call.model.requests[-1])[0] == "finish"


async def test_a_model_that_must_call_something_has_the_held_value_read_out():
    replies = [finish(service="haircut"), finish(day="Friday"), ToolCall("ask_to_confirm"), "Done."]
    async with in_step(*replies, steps=[SERVICE, DAY]) as call:
        heard = await call.say("A haircut on Friday.")
        assert heard == ["I have Friday, January 8, 2027. Is that right?"]
        await call.say("Yes.")
        assert call.state.is_confirmed("day")


async def test_a_value_that_the_caller_ruled_out_is_not_held():
    async with in_step(HAIRCUT, ["Tuesday?", EARLY], steps=[SERVICE, DAY]) as call:
        await call.say("A haircut. I can't do Tuesday.")
        assert (call.step, events(call, Held)) == ("choose_day", [])


async def test_the_answer_that_the_caller_went_back_to_change_is_not_held():
    async with in_step(EARLY, "Name?", back("choose_day"), ["Tuesday?", EARLY]) as call:
        await call.say("Tuesday.")
        await call.say("Go back.")
        assert (call.step, events(call, Held)) == ("choose_day", [])


@pytest.mark.parametrize("tools", [[], [Diary().opening_hours]])
async def test_an_early_finish_with_no_values_holds_nothing_and_ends_nothing(tools):
    steps = [SERVICE, TaskSpec("warn", "Give the terms.", tools=tools)]
    async with in_step(HAIRCUT, ["All right?", finish()], steps=steps) as call:
        await call.say("A haircut.")
        assert (call.step, events(call, Held)) == ("warn", [])


async def test_a_tools_success_does_not_end_its_step_early_on_the_callers_older_words():
    replies = [HAIRCUT, FIND, ["Friday is free.", EARLY]]
    async with in_step(*replies, steps=[SERVICE, Diary().lookup_step()]) as call:
        await call.say("A haircut on Tuesday.")
        assert (call.step, call.state.values.day) == ("find", None)


async def test_older_words_that_a_tool_bears_out_end_its_step_unconfirmed():
    replies = [HAIRCUT, FIND, ["Friday is free.", CORRECTED], "Done."]
    async with in_step(*replies, steps=[SERVICE, Diary().lookup_step()]) as call:
        await call.say("A haircut on Friday.")
        assert (call.state.values.day, call.state.is_confirmed("day")) == (FRIDAY, False)
