"""A reply that only spoke is checked for the `finish` that it left out."""

import asyncio

import pytest
from manual_host import ManualHost
from pipecat.frames.frames import LLMRunFrame
from salon import (
    DAY,
    FINISH_TUESDAY,
    FRIDAY,
    NAME,
    TUESDAY,
    events,
    finish,
    in_step,
    results,
    said,
    tool_names,
)
from tools import FIND, Diary

from pipecat_unmute import Checked, limits

SAYS_TUESDAY, SAYS_FRIDAY = finish(day="2027-01-05"), finish(day="2027-01-08")


async def test_a_reply_that_only_spoke_is_checked_unheard():
    async with in_step("Noted.", "Your name?", checks=[["Sure.", SAYS_TUESDAY]]) as call:
        assert await call.say("Tuesday.") == ["Noted.", "Your name?"]
        (check,) = call.model.check_requests
        assert tool_names(check) == ["finish", "not_yet"]
        assert check.must_call
        assert said(check)[-3:-1] == ["Tuesday.", "Noted."]
        assert call.state.origin("day").source == "check"
        assert call.state.is_confirmed("day")


async def test_an_opening_and_the_main_agent_are_not_checked():
    async with in_step(finish(name="Dana"), "Anything else?", "Bye.", steps=[NAME]) as call:
        await call.say("Dana.")
        await call.say("No.")
        assert not call.model.check_requests


async def test_one_caller_turn_is_checked_once():
    async with in_step("Hmm.", "Still there?") as call:
        await call.say("Let me think.")
        await call.worker.queue_frame(LLMRunFrame())
        assert await call.wait() == ["Still there?"]
        assert events(call, Checked) == [Checked("choose_day", "not_yet")]
        assert call.step == "choose_day"


async def test_a_checks_bad_value_is_refused_like_the_replys_own():
    async with in_step("Noted.", "March or April?", checks=[finish(day="03/04")]) as call:
        assert await call.say("Three, four.") == ["Noted.", "March or April?"]
        assert "day: " in results(call.model.requests[-1])[0]


async def test_a_checks_blank_finish_does_not_repeat_the_question():
    async with in_step("Which day, then?", checks=[finish(day="")]) as call:
        assert await call.say("Hmm.") == ["Which day, then?"]


async def test_a_correction_replaces_a_check_in_flight_and_does_not_wait_for_it():
    checks = [[asyncio.Event(), SAYS_TUESDAY], SAYS_FRIDAY]
    async with in_step("Noted.", "Friday it is.", "Your name?", checks=checks) as call:
        await call.say("Tuesday.", wait=False)
        await call.until(lambda: call.model.check_requests and "Noted." in call.heard)
        assert await call.say("No, Friday.") == ["Friday it is.", "Your name?"]
        assert call.state.values.day == FRIDAY


@pytest.mark.parametrize(("words", "day"), [("No, Friday.", FRIDAY), ("", TUESDAY)])
async def test_a_verdict_waits_while_the_caller_speaks(words, day):
    gate = asyncio.Event()
    replies = ["Noted.", *["Friday it is."] * bool(words), "Your name?"]
    async with in_step(*replies, checks=[[gate, SAYS_TUESDAY], SAYS_FRIDAY]) as call:
        await call.say("Tuesday.", wait=False)
        await call.until(lambda: call.model.check_requests and "Noted." in call.heard)
        await call.start_speaking(words)
        gate.set()
        await call.until(lambda: events(call, Checked))
        await call.wait()
        assert call.state.values.day is None
        assert (await call.stop_speaking())[-1] == "Your name?"
        assert call.heard.count("Your name?") == 1
        assert call.state.values.day == day


@pytest.mark.parametrize("failure", [{"error": "no diary"}, {"ok": False}, RuntimeError("down")])
async def test_a_step_with_tools_is_checked_only_after_one_succeeded(failure):
    replies = ["One moment.", FIND, "That failed.", FIND, "Friday is free.", "Your name?"]
    steps = [Diary(failure).lookup_step(), NAME]
    async with in_step(*replies, steps=steps, checks=[SAYS_FRIDAY]) as call:
        await call.say("Any day.")
        await call.say("Look, then.")
        assert not call.model.check_requests
        assert await call.say("Try again.") == ["Friday is free.", "Your name?"]
        assert "2027-01-08" in call.model.check_requests[0].system


async def test_a_check_reads_a_bounded_part_of_a_long_call():
    async with in_step(*["Take your time."] * 20) as call:
        for _ in range(20):
            await call.say("Hmm.")
        assert len(call.model.check_requests[-1].messages) == limits.CHECK_MESSAGES + 1


async def test_a_reply_that_forgets_its_call_still_ends_the_step():
    async with in_step("Great.", "Your name?", checks=[FINISH_TUESDAY]) as call:
        assert await call.say("Tuesday.") == ["Great.", "Your name?"]


def test_a_live_check_is_told_when_to_finish():
    host = ManualHost(DAY)
    host.caller("Tuesday.")
    host.model("Noted.")
    assert "call finish with their latest answers" in host.tasks.next().request.system


async def test_a_checks_reading_of_an_answer_is_put_to_the_caller():
    async with in_step("Okay.", checks=[SAYS_FRIDAY]) as call:
        heard = await call.say("On my birthday.")
        assert heard == ["Okay.", "I have Friday, January 8, 2027. Is that right?"]
