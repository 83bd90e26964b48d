"""A reopened step takes the new value in the correction, or asks if that cannot be used."""

from datetime import date

from intake import Intake
from manual_host import ManualHost
from pydantic import BaseModel, Field
from salon import DAY, FINISH_TUESDAY, NAME, SERVICE, events, finish, in_step
from situations import HAIRCUT
from tools import FIND, Diary

from pipecat_unmute import CallState, Refused, TaskSpec
from pipecat_unmute.steps.actions import Ask


def test_newer_words_in_the_reopened_step_outrank_the_correction():
    host = ManualHost(SERVICE, DAY)
    host.caller("A haircut.")
    host.model(HAIRCUT)
    host.tasks.played(host.model("Day?").speech)
    host.caller("Tuesday. Actually, make that a colour.")
    host.model(FINISH_TUESDAY)
    host.caller("Wait, leave it as it was.")
    assert (host.tasks.step, type(host.tasks.next())) == ("choose_service", Ask)


async def test_a_step_with_tools_looks_again():
    replies = [FIND, "Friday?", finish(day="Friday"), "Name?", "Sure.", "Shall I look again?"]
    async with in_step(*replies, steps=[Diary().lookup_step(), NAME]) as call:
        await call.say("Any day.")
        await call.say("Yes.")
        assert await call.say("Actually, make that Tuesday.") == ["Shall I look again?"]
        assert (call.step, events(call, Refused)) == ("find", [])


async def test_a_step_with_a_secret_is_not_read_out():
    steps = [TaskSpec("ask", "Ask.", assign=["day", "pin"]), NAME]
    replies = [finish(day="Friday", pin="1234"), "Name?", "Sure.", "Day and PIN?"]
    async with in_step(*replies, steps=steps, state=CallState(Intake)) as call:
        await call.say("Friday, and 1234.")
        assert await call.say("Actually, make that Tuesday.") == ["Day and PIN?"]


async def test_a_new_value_that_the_state_rejects_is_not_blamed_on_the_model():
    class Party(BaseModel):
        seats: int | None = Field(None, le=8)
        day: date | None = None

    steps = [TaskSpec("ask", "Ask.", assign=["seats"]), DAY]
    replies = [finish(seats=4), "Day?", "Sure.", "How many?"]
    async with in_step(*replies, steps=steps, state=CallState(Party)) as call:
        await call.say("Four.")
        assert await call.say("Actually, make it 12.") == ["How many?"]
        assert (call.step, events(call, Refused)) == ("ask", [])


async def test_a_correction_that_opens_with_a_no_is_still_put_to_the_caller():
    async with in_step(HAIRCUT, "Day?", "Sure.", steps=[SERVICE, DAY]) as call:
        await call.say("A haircut.")
        assert await call.say("No, a colour.") == ["I have colour. Is that right?"]
