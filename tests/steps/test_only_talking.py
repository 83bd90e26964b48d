"""The call moves on to its closing tool when the model only talks."""

import pytest
from salon import DAY, MEANINGS, SERVICE, agent, events, finish, in_step, text_call
from situations import at_close, closing_step
from tools import Diary, reserve

from pipecat_unmute import Checked
from pipecat_unmute.testing import TalkingModel

READ_BACK = "Shall I book Friday, January 8, 2027?"


async def test_a_model_that_never_calls_a_tool_books_from_the_greeting():
    runs = []
    async with text_call(TalkingModel(MEANINGS), agent(SERVICE, DAY, closing_step(runs))) as call:
        for line in ("I want to book.", "A haircut.", "Tuesday.", "Yes."):
            await call.say(line)
        assert runs == ["2027-01-05"]
        assert "You're booked." not in call.heard
        assert events(call, Checked)[0] == Checked(None, "start")


@pytest.mark.parametrize(
    "talk", ["You're booked!", "Lovely, that is in the diary.", "Anything else?", "Shall I?"]
)
async def test_code_reads_back_in_place_of_whatever_the_model_says(talk):
    runs = []
    async with at_close(talk, runs=runs) as call:
        assert await call.say("Friday.") == [READ_BACK]
        assert (await call.say("Yes."), runs) == (["Booked."], ["2027-01-08"])


async def test_a_side_question_at_the_read_back_is_answered_before_it_is_repeated():
    async with at_close("Okay.", "We do. Anything else? You're all set.") as call:
        await call.say("Friday.")
        assert await call.say("Do you have parking?") == ["We do.", READ_BACK]


async def test_the_model_may_ask_for_an_optional_argument_and_then_code_reads_back():
    steps = [DAY, Diary().closing_step(confirm="Shall I book {{day}}?")]
    async with in_step(finish(day="Friday"), "See you. Any note?", "More?", steps=steps) as call:
        assert await call.say("Friday.") == ["Any note?"]
        assert await call.say("Whatever.") == [READ_BACK]


async def test_a_tool_that_failed_is_told_of_and_not_read_back_again():
    steps = [DAY, Diary({"status": "full"}).closing_step(confirm="Book {{day}}{{note}}?")]
    async with in_step(finish(day="Friday"), reserve(), "It is full.", steps=steps) as call:
        await call.say("Friday.")
        assert await call.say("Yes.") == ["It is full."]


async def test_a_model_that_made_the_call_may_ask_one_question_before_code_reads_it_again():
    async with at_close(reserve(), "Cash or card?", "Anything else?") as call:
        await call.say("Friday.")
        assert await call.say("How do I pay?") == ["Cash or card?"]
        assert await call.say("Cash.") == [READ_BACK]
