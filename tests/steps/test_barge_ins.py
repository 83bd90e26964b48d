"""A barge-in loses no turn, saves nothing twice and is answered."""

import asyncio
from dataclasses import replace

import pytest
from manual_host import ManualHost
from pipecat.frames.frames import LLMRunFrame
from salon import DAY, FINISH_TUESDAY, NAME, TODAY, Booking, agent, events, finish, in_step, note
from tools import FIND, Diary, reserve

from pipecat_unmute import CallState, CallTasks, Saved, ToolCall
from pipecat_unmute.steps.actions import Ask, Check, HangUp, Reply


def cough(host):
    host.tasks.caller_started()
    host.tasks.interrupted()
    host.tasks.caller_stopped(host.messages)


async def test_a_cough_that_cancels_the_reply_does_not_lose_the_turn():
    async with in_step(asyncio.Event(), finish(day="2027-01-05"), "Your name?") as call:
        await call.say("Tuesday.", wait=False)
        await call.until(lambda: len(call.model.requests) == 3)
        assert await call.say("") == ["Your name?"]
        assert call.state.is_confirmed("day")


@pytest.mark.pipecat_only
async def test_words_whose_turn_a_cough_swept_from_the_queue_are_still_answered():
    async with in_step(asyncio.Event(), finish(day="2027-01-05"), "Your name?") as call:
        await call.start_speaking("Tuesday.")
        await call.worker.queue_frame(LLMRunFrame())
        await call.until(lambda: len(call.model.requests) == 3)
        await call.stop_speaking(wait=False)
        await call.until(lambda: "Tuesday." in str(call.context.messages))
        assert await call.say("") == ["Your name?"]
        assert call.state.is_confirmed("day")


async def test_a_barge_in_as_finish_runs_saves_once_and_is_answered():
    async with in_step(FINISH_TUESDAY, asyncio.Event(), "I am here. Your name?") as call:
        await call.say("Tuesday.", wait=False)
        await call.until(lambda: len(call.model.requests) == 4)
        assert await call.say("Hello?") == ["I am here. Your name?"]
        assert (len(events(call, Saved)), call.step) == (1, "take_name")


async def test_an_interrupted_finish_does_not_block_the_next():
    async with in_step(
        ["Lovely.", asyncio.Event(), FINISH_TUESDAY], FINISH_TUESDAY, "Your name?"
    ) as call:
        await call.say("Tuesday.", wait=False)
        await call.until(lambda: len(call.model.requests) == 3)
        assert await call.say("Yes, Tuesday.") == ["Your name?"]


async def test_a_barge_in_during_a_tool_leaves_every_call_with_a_result():
    diary = Diary()
    diary.gate.clear()
    async with in_step(FIND, "Yes?", steps=[diary.lookup_step()]) as call:
        await call.say("Any day.", wait=False)
        await call.until(lambda: diary.runs)
        assert await call.say("Wait.") == ["Yes?"]
        messages = call.model.requests[-1].messages
        made = [made["id"] for m in messages for made in m.get("tool_calls", ())]
        assert made == [m["tool_call_id"] for m in messages if m["role"] == "tool"] != []


def test_a_reply_that_arrives_after_its_interruption_is_ignored():
    host = ManualHost(DAY, NAME)
    host.caller("Tuesday.")
    ask = host.tasks.next()
    host.tasks.interrupted()
    host.tasks.replied(ask, Reply(calls=[finish(day="2027-01-05")]))
    assert host.state.values.day is None


def test_words_that_had_no_turn_are_answered_when_the_caller_falls_silent():
    host = ManualHost(DAY)
    host.tasks.caller_started()
    host.tasks.interrupted()
    host.tasks.caller_stopped([*host.messages, {"role": "user", "content": "Tuesday."}], said=1)
    assert isinstance(host.tasks.next(), Ask)


def test_a_cough_after_the_question_has_played_gets_no_reply():
    host = ManualHost(DAY)
    cough(host)
    assert host.tasks.next() is None


def test_a_veto_is_answered_even_if_the_app_interrupted_its_check():
    host = ManualHost(Diary().closing_step(confirm="Book {{day}}?"))
    host.caller("Friday.")
    host.model(reserve())
    host.tasks.played(host.tasks.next().speech)
    host.caller("Yes, in principle.")
    check = host.tasks.next()
    host.tasks.interrupted()
    host.tasks.decided(check, ToolCall("not_yet"))
    assert "reserve has not run yet" in note(host.tasks.next().request)


def test_a_reply_that_is_interrupted_twice_is_still_owed():
    host = ManualHost(DAY)
    host.caller("Tuesday.")
    host.tasks.interrupted()
    cough(host)
    assert isinstance(host.tasks.next(), Ask)


def test_a_cough_has_a_read_back_said_again_only_if_it_cut_the_line_short():
    host = ManualHost(Diary().closing_step(confirm="Shall I book it?"))
    host.caller("Friday.")
    host.model(reserve())
    first = host.tasks.next()
    host.tasks.playing(first.speech)
    cough(host)
    again = host.tasks.next()
    assert again.text == first.text
    host.tasks.played(again.speech)
    cough(host)
    assert host.tasks.next() is None


def test_a_result_whose_telling_a_cough_cut_short_is_told_again():
    host = ManualHost(Diary().lookup_step())
    host.caller("Any day.")
    host.model(FIND)
    host.tasks.next()
    host.tasks.tool_returned(FIND, {"free": "2027-01-08"})
    host.tasks.playing(host.model("Friday is free.").speech)
    assert isinstance(host.tasks.next(), Check)
    cough(host)
    assert isinstance(host.tasks.next(), Ask)


def test_a_goodbye_that_a_cough_cut_short_is_said_again_and_ends_the_call():
    tasks = CallTasks(
        replace(agent(NAME, then="end"), start="book"), CallState(Booking), today=TODAY
    )
    tasks.start()
    tasks.app_spoke()
    messages = [{"role": "user", "content": "Dana."}]
    tasks.turn(messages)
    tasks.replied(tasks.next(), Reply(calls=[finish(name="Dana")]))
    goodbye = tasks.next()
    tasks.replied(goodbye, Reply("Goodbye."))
    tasks.playing(goodbye.speech)
    tasks.caller_started()
    tasks.interrupted()
    tasks.caller_stopped(messages)
    again = tasks.next()
    tasks.replied(again, Reply("Bye now."))
    tasks.played(again.speech)
    assert tasks.next() == HangUp()
