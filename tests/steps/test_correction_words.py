"""Which words take back which kind of answer, and which only let a check say so."""

from contextlib import asynccontextmanager
from datetime import date, datetime, time
from typing import Literal

import pytest
from pydantic import BaseModel
from salon import finish, in_step

from pipecat_unmute import CallState, FinishRule, TaskSpec, ToolCall


class Stay(BaseModel):
    day: date | None = None
    leaves: date | None = None
    visits: list[date] = []
    moment: datetime | None = None
    hour: time | None = None
    guests: int | None = None
    room: Literal["single", "double"] | None = None
    spare: Literal["single", "double"] | None = None
    grade: Literal["good", "poor"] | None = None
    device: str | None = None
    fault: str | None = None
    smokes: bool | None = None


ANSWERS = {
    "day": "Tuesday",
    "visits": "Tuesday",
    "moment": "Tuesday at 7 pm",
    "hour": "7 pm",
    "guests": "4",
    "room": "double",
    "grade": "poor",
    "device": "phone",
}


def asking(name):
    return TaskSpec(f"ask_{name}", "Ask.", assign=[name])


async def send(params):
    """Send the form."""
    await params.result_callback({"fault": "none"})


async def send_with_tip(params, tip: int = 0):
    """Send the form, with a tip."""


def sending(tool=send, confirm="Shall I send it?", saves="fault"):
    rule = FinishRule(tool, confirm=confirm, say="Sent.")
    return TaskSpec("close", "Send.", assign=[saves], tools=[tool], finish=rule)


@asynccontextmanager
async def after(name, next_step, opening="Next?"):
    """A call in which one field is confirmed, and the next step has opened."""
    replies = [finish(**{name: ANSWERS[name]}), opening, "Okay.", "Which?"]
    async with in_step(*replies, steps=[asking(name), next_step], state=CallState(Stay)) as call:
        await call.say(ANSWERS[name])
        assert call.state.is_confirmed(name)
        yield call


def offers_steps(call):
    tools = [tool for check in call.model.check_requests for tool in check.tools]
    return any("steps" in tool.parameters.get("properties", {}) for tool in tools)


@pytest.mark.parametrize(
    ("answered", "asked", "words"),
    [
        ("day", "guests", "No, my sister's family can't come Tuesday."),
        ("day", "guests", "Actually, my sister wants today."),
        ("hour", "guests", "I can't do 7 pm."),
        ("hour", "guests", "Actually, 8 pm."),
        ("hour", "smokes", "No, make it 4."),
        ("guests", "smokes", "No, 5."),
        ("room", "grade", "Actually, a single."),
        ("device", "guests", "No, not the phone."),
    ],
)
async def test_these_words_take_an_answer_back(answered, asked, words):
    async with after(answered, asking(asked)) as call:
        await call.say(words)
        assert (call.step, call.state.is_confirmed(answered)) == (f"ask_{answered}", False)


@pytest.mark.parametrize(
    ("answered", "asked", "words"),
    [
        ("day", "guests", "Actually Tuesday is the best day."),
        ("day", "guests", "My sister's family can't come Tuesday."),
        ("day", "guests", "Wednesday is my birthday, I don't drive."),
        ("day", "guests", "No, I am in town today."),
        ("day", "leaves", "Not Tuesday."),
        ("hour", "fault", "No, it's 4."),
        ("guests", "fault", "No, 12."),
        ("guests", "smokes", "No, it's 12 Oak Street."),
        ("room", "spare", "Actually, a single."),
        ("device", "guests", "My phone isn't here."),
    ],
)
async def test_these_words_leave_an_answer_standing(answered, asked, words):
    async with after(answered, asking(asked)) as call:
        await call.say(words)
        assert (call.step, call.state.is_confirmed(answered)) == (f"ask_{asked}", True)


@pytest.mark.parametrize(
    ("answered", "words", "stands"),
    [
        ("day", "The day.", False),
        ("day", "Yes, but change the day.", False),
        ("day", "Yes, that day suits my sister.", True),
        ("guests", "5.", False),
        ("device", "Not the phone.", False),
        ("grade", "Good.", True),
    ],
)
async def test_at_a_read_back_fewer_words_take_an_answer_back(answered, words, stands):
    async with after(answered, sending()) as call:
        await call.say(words)
        assert call.state.is_confirmed(answered) == stands


async def test_a_number_may_be_for_a_parameter_that_is_no_field():
    async with after("guests", sending(send_with_tip), ToolCall("send_with_tip")) as call:
        await call.say("No, 5.")
        assert call.state.is_confirmed("guests")


async def test_the_question_about_one_value_is_no_read_back_of_the_others():
    async with after("day", asking("room")) as call:
        call.model.replies.appendleft(finish(room="double"))
        assert await call.say("A big bed.") == ["I have double. Is that right?"]
        await call.say("My sister comes on Wednesday.")
        assert call.state.is_confirmed("day")


@pytest.mark.parametrize(
    ("answered", "asked", "words"),
    [
        ("moment", "guests", "Actually, Wednesday."),
        ("visits", "guests", "Actually, Wednesday."),
        ("hour", "smokes", "No, make it 4."),
        ("day", "leaves", "Wrong day. I go home on Friday."),
    ],
)
async def test_a_new_value_that_is_in_doubt_is_not_guessed(answered, asked, words):
    async with after(answered, asking(asked)) as call:
        await call.start_speaking(words)
        end = await call.hang_up()
        assert (end.confirmed, end.dropped) == (set(), ())


@pytest.mark.parametrize(
    ("answered", "asked", "words", "may"),
    [
        ("day", "guests", "I don't like the day.", True),
        ("day", "guests", "It has been a long day.", False),
        ("day", "guests", "Wednesday.", True),
        ("day", "guests", "Tuesday and Wednesday.", False),
        ("day", "guests", "My sister's family can't come Tuesday.", True),
        ("day", "leaves", "Friday.", False),
        ("day", "leaves", "Not that, Friday.", True),
        ("device", "leaves", "Actually, Friday.", False),
        ("device", "leaves", "Actually, Friday, and a tablet.", True),
        ("device", "leaves", "Change it.", True),
        ("device", "leaves", "No, a tablet.", True),
        ("device", "leaves", "No.", False),
        ("device", "leaves", "No, I don't drive.", False),
        ("device", "leaves", "Sorry, a tablet.", True),
        ("device", "leaves", "Sorry.", False),
    ],
)
async def test_a_check_may_name_a_step_only_if_the_words_could_mean_it(answered, asked, words, may):
    async with after(answered, asking(asked)) as call:
        await call.say(words)
        assert (len(call.model.check_requests), offers_steps(call)) == (1, may)


async def test_a_day_is_no_answer_to_a_step_that_gets_its_own_from_a_tool():
    async with after("day", sending(confirm=None, saves="leaves")) as call:
        await call.say("Wednesday.")
        assert offers_steps(call)


async def test_a_check_is_offered_no_steps_before_any_was_answered():
    async with in_step("Okay.") as call:
        await call.say("Actually, I have lost my diary.")
        assert (len(call.model.check_requests), offers_steps(call)) == (1, False)
