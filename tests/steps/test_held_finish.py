import pytest
from salon import BOOK, FRIDAY, NAME, agent, events, finish, in_step, results, text_call
from tools import FIND, Diary

from pipecat_unmute import Dropped, Held, TaskSpec, ToolCall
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
