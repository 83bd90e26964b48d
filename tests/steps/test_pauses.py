"""Words that go on with an answer after a pause can correct it, whatever comes next."""

import json
from datetime import time

import pytest
from pydantic import BaseModel
from salon import DAY, NAME, SERVICE, agent, events, finish, in_step
from tools import Diary, reserve

from pipecat_unmute import CallState, Email, FinishRule, StepStarted, TaskSpec
from pipecat_unmute.testing import ScriptedModel


class Contact(BaseModel):
    email: Email | None = None
    at: time | None = None
    day: str | None = None


async def send(params):
    """Send it."""


EMAIL = TaskSpec("take_email", "Ask.", assign=["email"])
NEXT = {
    "a generated question": agent(EMAIL, TaskSpec("next", "Ask.", assign=["day"])),
    "a fixed question": agent(EMAIL, TaskSpec("next", "Ask.", announce="Day?", opening="listen")),
    "a read-back": agent(
        EMAIL, TaskSpec("next", "Send.", tools=[send], finish=FinishRule(send, confirm="Send?"))
    ),
    "the main agent": agent(EMAIL),
    "the goodbye": agent(EMAIL, then="end"),
}


@pytest.mark.parametrize("following", NEXT)
@pytest.mark.parametrize("hangs_up", [False, True])
async def test_the_rest_of_an_address_replaces_its_first_half(following, hangs_up):
    whole = finish(email="sam@example.co.uk")
    first = finish(email="sam@example.co")
    async with in_step(first, "Next.", spec=NEXT[following], state=CallState(Contact)) as call:
        call.pause_audio("start")
        await call.say("sam at example dot co")
        call.model.replies = ScriptedModel(whole, "Next.").replies
        call.model.checks.append(whole)
        await call.start_speaking("dot uk")
        if not hangs_up:
            await call.stop_speaking()
            await call.resume_audio()
        end = await call.hang_up()
    assert (end.values.email, "email" in end.confirmed) == ("sam@example.co.uk", not hangs_up)
    assert [run.values for run in end.runs] in ([], [{"email": "sam@example.co.uk"}])


async def test_the_rest_of_a_time_takes_the_confirmation_from_its_first_half():
    steps = TaskSpec("take_time", "Ask.", assign=["at"]), EMAIL
    async with in_step(finish(at="15:00"), "Email?", steps=steps, state=CallState(Contact)) as call:
        call.pause_audio("start")
        await call.say("At three")
        await call.start_speaking("thirty")
        assert (await call.hang_up()).confirmed == set()


@pytest.mark.parametrize(
    ("steps", "answer", "words", "more"),
    [
        ((NAME, DAY), finish(name="Dana"), "Dana.", "Please."),
        ((NAME, DAY), finish(name="Dana"), "Dana.", "Thanks, bye."),
        ((NAME, DAY), finish(name="Dana"), "Dana.", "On Friday."),
        ((NAME, DAY), finish(name="Dana"), "Dana.", "Do you have parking?"),
        ((SERVICE, NAME), finish(service="haircut"), "A haircut.", "My sister sent me."),
        ((SERVICE, NAME), finish(service="haircut"), "A haircut.", "For two people."),
    ],
)
async def test_other_words_leave_the_answer_confirmed(steps, answer, words, more):
    async with in_step(answer, "Next?", "Next?", steps=steps) as call:
        call.pause_audio("start")
        await call.say(words)
        await call.say(more)
        assert [event.step for event in events(call, StepStarted)] == [s.name for s in steps]
        assert all(map(call.state.is_confirmed, answer.arguments))


async def test_words_after_the_next_question_began_are_an_answer_to_that():
    steps = NAME, TaskSpec("note", "Ask.", assign=["reference"])
    async with in_step(finish(name="Dana"), "Next?", "I see.", steps=steps) as call:
        await call.say("Dana.")
        await call.say("Smith.")
        assert (call.step, call.state.is_confirmed("name")) == ("note", True)


async def test_words_after_settling_reopen_nothing():
    async with in_step(finish(name="Dana"), "Day?", "Bye.", steps=(NAME, DAY)) as call:
        call.pause_audio("start")
        await call.say("Dana.")
        await call.flows.settle()
        await call.say("Smith.")
        assert call.state.is_confirmed("name")


async def test_a_choice_that_follows_a_pause_replaces_the_first():
    replies = finish(service="haircut"), "Name?", finish(service="colour"), "Name?"
    async with in_step(*replies, steps=(SERVICE, NAME)) as call:
        call.pause_audio("start")
        await call.say("A haircut,")
        await call.say("a colour.")
        assert call.state.values.service == "colour"


async def test_a_goodbye_with_other_words_leaves_the_answer_confirmed():
    async with in_step(finish(name="Dana"), "Day?", steps=(NAME, DAY)) as call:
        call.pause_audio("start")
        await call.say("Dana.")
        await call.start_speaking("My bus has come, bye.")
        assert (await call.hang_up()).confirmed == {"name"}


async def test_a_task_whose_last_answer_goes_on_has_not_finished():
    async with in_step(finish(name="Dana"), "Bye.", "I see.", steps=[NAME]) as call:
        call.pause_audio("start")
        await call.say("Dana")
        await call.say("Smith.")
        assert (json.loads(call.state.snapshot())["finished"], call.state.runs) == ([], ())


async def test_words_after_a_closing_tool_do_not_reopen_its_step():
    diary = Diary()
    async with in_step(reserve(), "Name?", "Name?", steps=[diary.closing_step(), NAME]) as call:
        call.pause_audio("start")
        await call.say("Friday.")
        await call.say("By the window.")
        assert (call.step, call.state.is_confirmed("reference")) == ("take_name", True)
