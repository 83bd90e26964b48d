"""What a hang-up saves or drops of a hold and of the caller's last words."""

import asyncio

import pytest
from salon import (
    DAY,
    FINISH_TUESDAY,
    FRIDAY,
    NAME,
    SERVICE,
    TUESDAY,
    finish,
    in_step,
    said,
    text_call,
)
from situations import CORRECTED, EARLY, endings, holding
from tools import Diary

from pipecat_unmute import AgentSpec, Dropped, TaskSpec, ToolCall, limits
from pipecat_unmute.testing import ScriptedModel

HELD = {"day": "2027-01-05"}


@endings
async def test_silence_after_the_hold_saves_it_as_written_and_unconfirmed(how):
    async with holding() as call:
        end = await call.hang_up(how)
        assert (end.values.day, end.confirmed) == (TUESDAY, {"service"})
        assert call.state.origin("day").source == "call_end"
        assert not call.model.check_requests


@endings
@pytest.mark.parametrize(
    ("decision", "day", "reason"),
    [
        (EARLY, TUESDAY, None),
        (finish(), TUESDAY, None),
        (CORRECTED, FRIDAY, None),
        (ToolCall("not_yet"), None, "not_agreed"),
        (finish(day="whenever"), None, "invalid"),
        (RuntimeError("down"), None, "failed"),
        (asyncio.Event(), None, "timed_out"),
    ],
)
async def test_words_after_the_hold_get_one_decision(how, decision, day, reason, monkeypatch):
    if reason == "timed_out":
        monkeypatch.setattr(limits, "SETTLE_SECONDS", 0.05)
        decision = asyncio.Event()
    async with holding(checks=[decision]) as call:
        words = "Make it Friday." if day == FRIDAY else "Last words."
        await call.start_speaking(words)
        end = await call.hang_up(how)
        (request,) = call.model.check_requests
        assert said(request).count(words) == 1
        assert "2027-01-05" in request.system
        assert (end.values.day, end.confirmed) == (day, {"service"})
        assert end.dropped == ((Dropped("choose_day", HELD, reason),) if reason else ())


@endings
async def test_speech_with_no_transcript_is_a_doubt(how):
    async with holding(checks=[EARLY]) as call:
        await call.start_speaking()
        end = await call.hang_up(how)
        assert end.values.day is None
        assert end.dropped == (Dropped("choose_day", HELD, "unclear_speech"),)


@endings
async def test_an_answer_just_before_the_hang_up_is_saved_unconfirmed(how):
    async with in_step(checks=[EARLY]) as call:
        await call.start_speaking("Tuesday.")
        end = await call.hang_up(how)
        assert (end.values.day, end.confirmed) == (TUESDAY, set())


async def test_an_invalid_last_answer_is_reported():
    async with in_step(checks=[finish(day="03/04")]) as call:
        await call.start_speaking("Three, four.")
        end = await call.hang_up()
        assert end.dropped == (Dropped("choose_day", {"day": "03/04"}, "invalid"),)


@pytest.mark.parametrize(("step", "words"), [(DAY, ""), (Diary().lookup_step(), "Tuesday.")])
async def test_no_decision_is_asked_without_an_answer_or_a_tools_success(step, words):
    async with in_step(steps=[step], checks=[EARLY]) as call:
        await call.start_speaking(words)
        assert (await call.hang_up()).values.day is None
        assert not call.model.check_requests


@pytest.mark.parametrize("given_in", ["reply", "last decision"])
async def test_part_of_a_steps_values_is_reported(given_in):
    both, part = TaskSpec("both", "Ask.", assign=["name", "day"]), finish(name="Dana")
    replies = [part, "And the day?"] if given_in == "reply" else ["And the day?"]
    async with in_step(*replies, steps=[both]) as call:
        await call.say("Dana.")
        call.model.checks.extend([] if given_in == "reply" else [part])
        end = await call.hang_up()
        assert end.values.name is None
        assert end.dropped == (Dropped("both", {"name": "Dana"}, "incomplete"),)


async def test_a_prompts_example_is_not_saved_even_at_the_hang_up():
    model = ScriptedModel(finish(name="A. N. Example"), "Your name?")
    async with text_call(model, AgentSpec(tasks=[NAME], start=NAME)) as call:
        await call.open()
        assert (await call.hang_up()).values.name is None


@pytest.mark.parametrize("how", ["cancel", "end"])
async def test_settling_sees_a_correction_in_a_turn_that_never_closed(how):
    replies = [finish(service="haircut"), ["Tuesday?", FINISH_TUESDAY]]
    async with in_step(*replies, steps=[SERVICE, DAY], checks=[finish(day="2027-01-08")]) as call:
        await call.say("A haircut on Tuesday.")
        await call.start_speaking("No, Friday.")
        assert (await call.hang_up(how)).values.day == FRIDAY
        assert "No, Friday." in said(call.model.check_requests[0])
