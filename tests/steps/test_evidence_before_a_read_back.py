"""A value with no evidence goes on to a later read-back only when that is safe."""

from dataclasses import replace

import pytest
from intake import Intake
from salon import DAY, FINISH_TUESDAY, NAME, finish, in_step
from situations import back
from tools import Diary, reserve

from pipecat_unmute import CallState, TaskSpec

SAYS_FRIDAY = finish(day="2027-01-08")
IS_IT_FRIDAY = "I have Friday, January 8, 2027. Is that right?"
CLOSE = Diary().closing_step(confirm="Shall I book {{day}}?")


async def test_a_checks_guess_is_asked_at_once():
    async with in_step("Okay.", steps=[DAY, CLOSE], checks=[SAYS_FRIDAY]) as call:
        assert await call.say("On my birthday.") == ["Okay.", IS_IT_FRIDAY]


@pytest.mark.parametrize("words", ["Do you have parking?", "No, I have no diary.", "Hmm."])
async def test_a_guess_after_words_that_are_no_answer_is_asked_at_once(words):
    async with in_step(SAYS_FRIDAY, steps=[DAY, CLOSE]) as call:
        assert await call.say(words) == [IS_IT_FRIDAY]


async def test_a_read_back_that_may_be_skipped_is_not_counted_on():
    steps = [DAY, replace(CLOSE, skip_if=lambda state: state.values.name)]
    async with in_step(SAYS_FRIDAY, steps=steps) as call:
        assert await call.say("On my birthday.") == [IS_IT_FRIDAY]


async def test_a_step_whose_tools_will_not_run_again_is_not_in_the_way():
    name = replace(NAME, tools=[Diary().opening_hours])
    replies = [FINISH_TUESDAY, "Name?", finish(name="Dana"), reserve("2027-01-05")]
    replies += [back("choose_day"), "Day?", SAYS_FRIDAY, reserve()]
    async with in_step(*replies, steps=[DAY, name, CLOSE]) as call:
        for line in ("Tuesday.", "Dana.", "No, go back."):
            await call.say(line)
        assert await call.say("On my birthday.") == ["Shall I book Friday, January 8, 2027?"]


async def test_a_secret_is_asked_again_whatever_a_later_line_reads():
    close = replace(Diary().closing_step(confirm="{{day}}, with {{pin}}?"), assign=[])
    steps = [TaskSpec("ask", "Ask.", assign=["pin"]), close]
    async with in_step(finish(pin="4321"), "Again?", steps=steps, state=CallState(Intake)) as call:
        assert await call.say("1234") == ["Again?"]
        assert (call.step, call.state.values.pin) == ("ask", None)
