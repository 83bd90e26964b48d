"""Which of the caller's words back a value, and when code puts theirs in the model's place."""

from datetime import date

import pytest
from intake import Intake
from pydantic import BaseModel, Field
from salon import FINISH_TUESDAY, NAME, SERVICE, finish, in_step
from situations import HAIRCUT

from pipecat_unmute import CallState, TaskSpec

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
