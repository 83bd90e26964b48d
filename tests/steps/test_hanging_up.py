"""What a hang-up saves or drops of a hold and of the caller's last words."""

import asyncio

import pytest
from intake import Intake
from manual_host import ManualHost
from pydantic import BaseModel, Field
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
from situations import CORRECTED, EARLY, back, endings, holding
from tools import FIND, Diary

from pipecat_unmute import AgentSpec, Assign, CallState, Dropped, Origin, TaskSpec, ToolCall, limits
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


@pytest.mark.parametrize("words", ["Yes.", "No, thanks, bye.", "No, I have no allergies."])
async def test_only_a_plain_no_overrules_a_decision_to_keep_the_hold(words):
    async with holding(checks=[EARLY]) as call:
        await call.start_speaking(words)
        end = await call.hang_up()
        assert (end.values.day, end.dropped) == (TUESDAY, ())


async def test_a_last_answer_that_the_state_rejects_is_reported_as_invalid():
    class Party(BaseModel):
        seats: int | None = Field(None, le=8)

    steps = [TaskSpec("ask", "Ask.", assign=["seats"])]
    async with in_step(steps=steps, checks=[finish(seats=12)], state=CallState(Party)) as call:
        await call.start_speaking("Twelve.")
        assert (await call.hang_up()).dropped == (Dropped("ask", {"seats": 12}, "invalid"),)


async def test_an_old_answer_that_the_caller_gives_again_as_they_hang_up_is_saved():
    replies = [FINISH_TUESDAY, "Name?", back("choose_day"), "Which day?"]
    async with in_step(*replies, checks=[FINISH_TUESDAY]) as call:
        await call.say("Tuesday.")
        await call.say("Go back.")
        await call.start_speaking("Tuesday after all.")
        await call.hang_up()
        assert call.state.origin("day") == Origin("call_end", "choose_day")


async def test_no_decision_is_asked_just_after_going_back_to_a_step_with_tools():
    replies = [FIND, "Friday?", CORRECTED, "Name?", back("find"), "Which day?"]
    async with in_step(*replies, steps=[Diary().lookup_step(), NAME]) as call:
        for line in ("Any day.", "Yes.", "Go back."):
            await call.say(line)
        call.model.check_requests.clear()
        await call.hang_up()
        assert (call.step, call.model.check_requests) == ("find", [])


async def test_a_no_from_before_the_hold_is_no_objection_to_it():
    replies = [FIND, ["Friday is free.", CORRECTED]]
    async with in_step(*replies, steps=[Diary().lookup_step()]) as call:
        call.pause_audio()
        await call.say("No.")
        end = await call.hang_up()
        assert (end.values.day, end.dropped) == (FRIDAY, ())


async def test_a_last_no_is_saved_when_it_is_the_steps_answer():
    steps, checks = [TaskSpec("ask", "Ask.", assign=["agreed"])], [finish(agreed=False)]
    async with in_step(steps=steps, checks=checks, state=CallState(Intake)) as call:
        await call.start_speaking("No.")
        assert (await call.hang_up()).values.agreed is False


async def test_a_value_that_the_last_words_rule_out_is_reported_once():
    async with in_step(checks=[EARLY]) as call:
        await call.start_speaking("I can't do Tuesday.")
        assert (await call.hang_up()).dropped == (Dropped("choose_day", HELD, "no_evidence"),)


async def test_speech_with_no_transcript_is_a_doubt_after_other_words_too():
    async with holding("Take your time.") as call:
        await call.say("Let me see.")
        call.model.checks.append(EARLY)
        await call.start_speaking()
        assert (await call.hang_up()).dropped == (Dropped("choose_day", HELD, "unclear_speech"),)


@pytest.mark.parametrize("reply", ["Noted.", ToolCall("find_day")])
async def test_a_check_or_a_lookup_that_never_started_does_not_stop_the_last_decision(reply):
    host = ManualHost(Diary().lookup_step())
    host.caller("Any day.")
    host.model(ToolCall("find_day"))
    host.tasks.tool_returned(host.tasks.next().calls[0], {"free": "2027-01-08"})
    host.tasks.played(host.model("Friday?").speech)
    host.caller("Friday.")
    host.model(reply)
    await host.state.settle_held(ScriptedModel(checks=[CORRECTED]))
    assert host.state.values.day == FRIDAY


async def test_an_optional_value_with_no_evidence_is_left_out_of_the_last_save():
    step = TaskSpec("ask", "Ask.", assign=["day", Assign("name", optional=True)])
    async with in_step(steps=[step], checks=[finish(day="Friday", name="John")]) as call:
        await call.start_speaking("Friday.")
        end = await call.hang_up()
        assert (end.values.day, end.values.name) == (FRIDAY, None)
        assert end.dropped == (Dropped("ask", {"name": "John"}, "no_evidence"),)


async def test_a_title_does_not_cut_a_request_in_two():
    async with in_step(checks=[finish(name="Dr. Lee")], steps=[NAME]) as call:
        await call.start_speaking("Can you put it under Dr. Lee?")
        assert (await call.hang_up()).values.name == "Dr. Lee"
