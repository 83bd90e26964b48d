"""Which of the caller's words back a value, and when code puts theirs in the model's place."""

from datetime import date

import pytest
from intake import Intake
from pydantic import BaseModel, Field
from salon import DAY, FINISH_TUESDAY, NAME, SERVICE, finish, in_step
from situations import HAIRCUT, back
from tools import FIND, HOURS, Diary

from pipecat_unmute import Assign, CallState, TaskSpec

IS_IT_TUESDAY = "I have Tuesday, January 5, 2027. Is that right?"


@pytest.mark.parametrize(
    ("words", "reply"),
    [
        ("Hang on.", "I have Dana. Is that right?"),
        ("Yes.", "Done."),
        ("The one I mentioned.", "Done."),
    ],
)
async def test_words_from_an_earlier_step_count_unless_the_last_are_no_answer(words, reply):
    async with in_step(HAIRCUT, "Name?", finish(name="Dana"), "Done.", steps=[SERVICE, NAME]) as c:
        await c.say("A haircut, for Dana.")
        assert await c.say(words) == [reply]


async def test_a_value_that_got_a_no_is_saved_once_the_caller_says_it():
    john = finish(name="John")
    async with in_step(john, "Your name?", john, "Done.", steps=[NAME]) as call:
        await call.say("It is a secret.")
        await call.say("No.")
        assert await call.say("John.") == ["Done."]
        assert call.state.is_confirmed("name")


async def test_a_day_in_a_question_never_replaces_the_models():
    async with in_step(FINISH_TUESDAY) as call:
        assert await call.say("Are you open on Friday?") == [IS_IT_TUESDAY]


async def test_a_day_that_fills_one_field_is_not_put_in_another():
    steps = [TaskSpec("ask", "Ask.", assign=["day", "when"])]
    both = finish(day="Tuesday", when="Friday")
    async with in_step(both, steps=steps, state=CallState(Intake)) as call:
        assert await call.say("Friday.") == [IS_IT_TUESDAY]


async def test_a_day_that_the_state_rejects_never_replaces_the_models():
    class Soon(BaseModel):
        day: date | None = Field(None, le=date(2027, 1, 6))

    steps = [TaskSpec("ask", "Ask.", assign=["day"])]
    async with in_step(FINISH_TUESDAY, steps=steps, state=CallState(Soon)) as call:
        assert await call.say("Friday.") == [IS_IT_TUESDAY]


async def test_a_tools_offer_is_no_evidence_once_the_caller_asks_for_another():
    replies = [FIND, "Friday?", finish(day="Friday"), "Tuesday, then?"]
    async with in_step(*replies, steps=[Diary().lookup_step()]) as call:
        await call.say("Any day.")
        await call.say("Tuesday, please.")
        assert (call.step, call.state.values.day) == ("find", None)


async def test_a_number_that_the_caller_chose_from_a_tools_offers_is_theirs_to_change():
    step = TaskSpec("ask", "Ask.", assign=["seats"], tools=[Diary({"free": [2, 4]}).opening_hours])
    replies = [HOURS, "Two or four?", finish(seats=4), "Day?", "Sure.", "How many?"]
    async with in_step(*replies, steps=[step, DAY], state=CallState(Intake)) as call:
        await call.say("What is free?")
        await call.say("Four.")
        assert (call.step, call.state.values.seats) == ("choose_day", 4)
        await call.say("Actually, make it 2.")
        assert (call.step, call.state.is_confirmed("seats")) == ("ask", False)


async def test_a_yes_in_another_step_is_no_answer_in_this_one():
    steps = [TaskSpec("ask", "Ask.", assign=["agreed"]), DAY]
    replies = [finish(agreed=False), "Day?", back("ask"), "Do you agree?"]
    options = {"state": CallState(Intake), "checks": [finish(agreed=True)]}
    async with in_step(*replies, steps=steps, **options) as call:
        await call.say("No.")
        await call.say("Okay, go back.")
        end = await call.hang_up()
        assert (end.values.agreed, end.dropped[0].reason) == (False, "no_evidence")


async def test_a_day_never_replaces_a_list():
    steps = [TaskSpec("ask", "Ask.", assign=[Assign("extras", append=True)])]
    async with in_step(finish(extras=["2027-01-05"]), steps=steps, state=CallState(Intake)) as call:
        await call.say("Friday.")
        await call.say("Yes.")
        assert call.state.values.extras == ["2027-01-05"]
