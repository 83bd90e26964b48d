"""A `finish` after a tool's result waits until the caller has heard the result."""

import pytest
from manual_host import ManualHost
from salon import (
    BOOK,
    FRIDAY,
    NAME,
    TODAY,
    Booking,
    agent,
    events,
    finish,
    in_step,
    results,
    text_call,
    tool_names,
)
from tools import FIND, Diary

from pipecat_unmute import CallState, CallTasks, Dropped, Held, TaskSpec, ToolCall
from pipecat_unmute.steps.actions import Reply
from pipecat_unmute.testing import ScriptedModel

FINISH = finish(day="2027-01-08")


def looking_up(*replies, **options):
    return in_step(*replies, steps=[Diary().lookup_step(), NAME], **options)


async def test_a_finish_is_held_until_the_caller_has_heard_the_result():
    async with looking_up(FIND, FINISH, "Friday is free.", "Your name?") as call:
        call.pause_audio()
        await call.say("Any day.")
        assert "tell them what it means first" in results(call.model.requests[-1])[-1]
        assert events(call, Held) == [Held("find", {"day": "2027-01-08"})]
        assert call.state.values.day is None
        assert await call.resume_audio() == ["Friday is free.", "Your name?"]
        assert call.state.values.day == FRIDAY
        assert not call.model.check_requests


async def test_a_finish_beside_the_words_that_tell_needs_no_second_reply():
    async with looking_up(FIND, ["Friday is free.", FINISH], "Your name?") as call:
        assert await call.say("Any day.") == ["Friday is free.", "Your name?"]
        assert call.state.is_confirmed("day")


async def test_a_barge_in_drops_the_held_finish():
    async with looking_up(FIND, FINISH, "Friday is free.", "Which day, then?") as call:
        call.pause_audio()
        await call.say("Any day.")
        await call.start_speaking("Not Friday!")
        await call.resume_audio()
        assert await call.stop_speaking() == ["Which day, then?"]
        assert (call.step, call.state.values.day) == ("find", None)


async def test_another_call_drops_the_held_finish():
    diary = Diary()
    step = TaskSpec("find", "Find.", assign=["day"], tools=[diary.find_day, diary.opening_hours])
    replies = [FIND, FINISH, ToolCall("opening_hours"), "Friday is free."]
    async with in_step(*replies, steps=[step]) as call:
        assert await call.say("Any day.") == ["Friday is free."]
        assert call.step == "find"
        assert events(call, Dropped) == [
            Dropped("find", {"day": "2027-01-08"}, "tool_called_again")
        ]


async def test_a_held_finish_is_settled_at_a_hang_up():
    async with looking_up(FIND, FINISH, "Friday is free.") as call:
        call.pause_audio()
        await call.say("Any day.")
        end = await call.hang_up()
        assert (end.values.day, end.confirmed) == (FRIDAY, set())


@pytest.mark.parametrize(("day", "saved"), [("2027-01-08", FRIDAY), ("2027-01-09", None)])
async def test_only_a_tools_own_values_may_end_a_step_before_the_caller_speaks(day, saved):
    model = ScriptedModel(BOOK, FIND, ["Friday is free.", finish(day=day)], "Your name?")
    async with text_call(model, agent(Diary().lookup_step(), NAME)) as call:
        await call.say("I want to book.")
        end = await call.hang_up()
        assert (end.values.day, end.confirmed) == (saved, set())


async def test_a_step_keeps_its_own_tool_results_and_later_steps_do_not():
    async with looking_up(FIND, "Friday?", FINISH, "Your name?") as call:
        await call.say("Any day.")
        await call.say("Yes.")
        assert results(call.model.requests[-2]) == ['{"free": "2027-01-08"}']
        assert results(call.model.requests[-1]) == []


def test_a_tools_values_match_whatever_their_case_and_with_nulls_beside_them():
    tasks = CallTasks(agent(Diary().lookup_step(), NAME), CallState(Booking), today=TODAY)
    tasks.turn([{"role": "user", "content": "Book."}])
    tasks.replied(tasks.next(), Reply(calls=[ToolCall("book")]))
    tasks.replied(tasks.next(), Reply(calls=[FIND]))
    tasks.next()
    tasks.tool_returned(FIND, {"days": ["FRIDAY", None]})
    ask = tasks.next()
    tasks.replied(ask, Reply("Friday it is.", [finish(day="Friday", note=None)]))
    tasks.played(ask.speech)
    assert tasks.next()
    assert tasks.step == "take_name"


def test_a_result_from_an_earlier_stay_in_a_step_does_not_count_in_this_one():
    host = ManualHost(Diary().lookup_step())
    host.caller("Tuesday.")
    host.tasks.tool_returned(FIND, {"free": "2027-01-08"})
    host.model(finish(day="2027-01-05"))
    assert host.state.is_confirmed("day")


async def test_a_finish_that_came_too_early_is_offered_again_once_a_tool_succeeds():
    model = ScriptedModel(BOOK, FINISH, FIND, "Friday?")
    async with text_call(model, agent(Diary().lookup_step(), NAME)) as call:
        await call.say("I want to book Friday.")
        assert ["finish" in tool_names(request) for request in model.requests[2:]] == [False, True]
