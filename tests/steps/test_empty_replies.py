"""An empty or failed reply is asked again, and then apologised for."""

import asyncio
from dataclasses import replace

import pytest
from manual_host import ManualHost
from salon import (
    DAY,
    FRIDAY,
    NAME,
    TODAY,
    Booking,
    agent,
    events,
    finish,
    in_step,
    text_call,
    told,
    tool_names,
)
from tools import FIND, Diary

from pipecat_unmute import EMPTY_REPLY_ATTEMPTS, CallState, CallTasks, StepEnded
from pipecat_unmute.steps.actions import Reply
from pipecat_unmute.testing import ScriptedModel

ALL_EMPTY = [""] * (1 + EMPTY_REPLY_ATTEMPTS)


async def test_each_retry_adds_a_different_note():
    async with in_step("", " \n", "", "Which day?") as call:
        assert await call.say("Hmm.") == ["Which day?"]
        first, *retries = (told(request) for request in call.model.requests[2:])
        assert len({first, *retries}) == 4
        for system in retries:
            assert "last response was" in system
            assert "never ask for it again" in system


async def test_the_main_agent_is_asked_again_too():
    async with text_call(ScriptedModel("", "Hello.")) as call:
        assert await call.say("Hi.") == ["Hello."]


async def test_an_interrupted_reply_is_not_empty():
    async with in_step(asyncio.Event(), "Which day?") as call:
        await call.say("Hmm.", wait=False)
        await call.until(lambda: len(call.model.requests) == 3)
        await call.say("Well.")
        assert len(call.model.requests) == 4
        assert "empty" not in told(call.model.requests[-1])


async def test_after_a_tools_result_the_retry_offers_only_finish_and_it_is_not_held():
    steps = [Diary().lookup_step(), NAME]
    async with in_step(FIND, "", finish(day="2027-01-08"), "Your name?", steps=steps) as call:
        assert await call.say("Any day.") == ["Your name?"]
        assert tool_names(call.model.requests[-2]) == ["finish"]
        assert "Use the tool's result" in told(call.model.requests[-2])
        assert call.state.values.day == FRIDAY


async def test_a_step_that_stays_silent_apologises_and_stays_open():
    async with in_step(*ALL_EMPTY, finish(day="2027-01-08"), "Your name?") as call:
        call.flows.tasks.gave_up_line = "Pardon?"
        assert await call.say("Friday.") == ["Pardon?"]
        assert await call.say("Friday!") == ["Your name?"]


async def test_the_apology_after_a_tools_result_is_its_own_line():
    async with in_step(FIND, *ALL_EMPTY, steps=[Diary().lookup_step()]) as call:
        call.flows.tasks.gave_up_after_tool_line = "I found it, but lost my words."
        assert await call.say("Any day.") == ["I found it, but lost my words."]


async def test_a_non_blocking_step_fails_and_its_group_carries_on():
    spec = agent(DAY, NAME, non_blocking=[DAY])
    async with in_step(*ALL_EMPTY, "Your name?", finish(name="Dana"), "Done.", spec=spec) as call:
        assert await call.say("Friday.") == ["Your name?"]
        assert events(call, StepEnded) == [StepEnded("book", "choose_day", "failed")]
        await call.say("Dana.")
        assert "could not be completed: choose_day" in told(call.model.requests[-1])


async def test_a_provider_error_gets_an_apology_and_the_call_goes_on():
    replies = [finish(day="2027-01-08"), RuntimeError("down"), "Your name?"]
    async with in_step(*replies) as call:
        assert await call.say("Friday.") == [call.flows.tasks.gave_up_line]
        assert await call.say("Hello?") == ["Your name?"]
        assert call.state.values.day == FRIDAY
        assert ["RuntimeError" in error for error in call.errors] == [True]


@pytest.mark.parametrize("before", [[], [FIND]], ids=["no tool", "a failed tool"])
async def test_any_other_retry_keeps_the_steps_tools(before):
    steps = [Diary({"error": "down"}).lookup_step()]
    async with in_step(*before, "", "Which day?", steps=steps) as call:
        await call.say("Any day.")
        assert {"leave_task", "find_day"} <= {*tool_names(call.model.requests[-1])}


async def test_empty_replies_are_retried_differently_and_then_apologised_for():
    async with in_step(*[""] * 9) as call:
        assert await call.say("Tuesday.") == [call.flows.tasks.gave_up_line]
        assert len({told(request) for request in call.model.requests[2:]}) == 4


async def test_an_empty_reply_is_asked_again_without_waiting_for_a_check():
    async with in_step("", finish(day="2027-01-08"), "Your name?") as call:
        assert await call.say("Friday.") == ["Your name?"]
        assert not call.model.check_requests


async def test_a_main_agent_that_stays_silent_apologises():
    async with text_call(ScriptedModel(*ALL_EMPTY)) as call:
        assert (await call.say("Hi."), call.errors) == ([call.flows.tasks.gave_up_line], [])


def test_a_withheld_opening_of_a_closing_step_is_asked_again():
    host = ManualHost(NAME, Diary().closing_step())
    host.caller("Dana.")
    host.model(finish(name="Dana"))
    host.tasks.replied(host.tasks.next(), Reply(withheld=True))
    assert host.tasks.next().request.moment.empty_replies == 1


def test_a_withheld_claim_gets_the_apology_in_a_language_with_no_line_for_it():
    spec = replace(agent(Diary().closing_step()), start="book", language="de")
    tasks = CallTasks(spec, CallState(Booking), today=TODAY)
    tasks.turn([{"role": "user", "content": "Hmm."}])
    tasks.replied(tasks.next(), Reply(withheld=True))
    assert tasks.next().text == tasks.gave_up_line
