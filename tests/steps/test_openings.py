"""How a step opens: with a fixed line, a generated one or by listening."""

import asyncio

from manual_host import ManualHost
from salon import (
    DAY,
    FINISH_TUESDAY,
    NAME,
    SERVICE,
    TODAY,
    TUESDAY,
    Booking,
    agent,
    events,
    finish,
    in_step,
    note,
    said,
    text_call,
)
from situations import holding, name_step
from tools import FIND

from pipecat_unmute import AgentSpec, CallState, CallTasks, Dropped, StepStarted, TaskSpec, ToolCall
from pipecat_unmute.steps.actions import Ask, Reply
from pipecat_unmute.testing import ScriptedModel


async def test_an_announcement_comes_before_a_generated_opening():
    steps = [DAY, name_step(announce="{{day}} it is.")]
    async with in_step(FINISH_TUESDAY, "Your name?", steps=steps) as call:
        assert await call.say("Tuesday.") == ["Tuesday, January 5, 2027 it is.", "Your name?"]
        assert "Tuesday, January 5, 2027 it is." in said(call.model.requests[-1])
        assert note(call.model.requests[-1]).startswith("Your task now: Ask their name.")


async def test_a_fixed_opening_that_never_played_is_spoken_again():
    steps = [DAY, name_step(announce="Your name?", opening="listen")]
    async with in_step(FINISH_TUESDAY, steps=steps) as call:
        call.pause_audio(before="start")
        await call.say("Tuesday.")
        await call.start_speaking("Please.")
        await call.resume_audio()
        assert await call.stop_speaking() == ["Your name?"]


async def test_a_step_that_only_listens_takes_the_next_words_as_its_answer():
    steps = [DAY, name_step(opening="listen")]
    async with in_step(FINISH_TUESDAY, finish(name="Dana"), "Done.", steps=steps) as call:
        assert await call.say("Tuesday.") == []
        await call.say("Dana.")
        assert call.state.is_confirmed("name")


async def test_a_call_can_open_in_a_task():
    model = ScriptedModel("Your name?", finish(name="Dana"), "How can I help?")
    async with text_call(model, AgentSpec(tasks=[NAME], start=NAME)) as call:
        assert (call.step, await call.open()) == ("take_name", ["Your name?"])
        assert await call.say("Dana.") == ["How can I help?"]
        assert call.state.is_confirmed("name")


async def test_a_fixed_line_plays_before_the_opening_is_back():
    name = TaskSpec("take_name", "Ask.", assign=["name"], announce="Thank you.")
    async with in_step(FINISH_TUESDAY, asyncio.Event(), steps=[DAY, name]) as call:
        await call.say("Tuesday.", wait=False)
        await call.until(lambda: len(call.heard) == 2)
        assert call.heard[-1] == "Thank you."


async def test_a_fixed_opening_costs_no_request():
    name = TaskSpec("take_name", "Ask.", assign=["name"], announce="Your name?", opening="listen")
    async with in_step(FINISH_TUESDAY, finish(name="Dana"), "Done.", steps=[DAY, name]) as call:
        assert await call.say("Tuesday.") == ["Your name?"]
        assert len(call.model.requests) == 3
        await call.say("Dana.")
        assert call.state.is_confirmed("name")


def test_a_step_whose_opening_is_on_its_way_is_not_told_to_open():
    host = ManualHost(DAY, NAME)
    host.caller("Tuesday.")
    host.model(finish(day="2027-01-05"))
    assert "Your task now" in note(host.model("Your name?", FIND, ToolCall("book")).request)
    host.tasks.next()
    host.tasks.tool_returned(FIND, {})
    assert note(host.tasks.next().request) == ""


def test_the_apps_own_greeting_opens_the_first_step():
    state = CallState(Booking)
    tasks = CallTasks(AgentSpec(tasks=[NAME], start=NAME), state, today=TODAY)
    tasks.start()
    tasks.app_spoke()
    tasks.turn([{"role": "user", "content": "Dana."}])
    tasks.replied(tasks.next(), Reply(calls=[finish(name="Dana")]))
    assert state.is_confirmed("name")


async def test_no_step_opens_after_one_that_was_saved_at_the_hang_up():
    async with holding() as call:
        assert (await call.hang_up()).values.day == TUESDAY
        assert events(call, StepStarted)[-1].step == "choose_day"


async def test_a_resumed_call_does_not_open_in_a_starting_task_that_has_finished():
    spec = AgentSpec(tasks=[NAME], start=NAME)
    async with text_call(ScriptedModel("Your name?", finish(name="Dana"), "Done."), spec) as first:
        await first.open()
        await first.say("Dana.")
    state = CallState.restore(Booking, first.state.snapshot())
    async with text_call(ScriptedModel("Welcome back."), spec, state) as call:
        assert (await call.open(), call.step) == (["Welcome back."], None)


async def test_a_resumed_call_that_opens_in_another_step_drops_what_was_held():
    async with holding() as first:
        state = CallState.restore(Booking, first.state.snapshot())
    async with text_call(ScriptedModel("Your name?"), agent(SERVICE, NAME, DAY), state) as call:
        await call.open()
        assert events(call, Dropped) == [Dropped("choose_day", {"day": "2027-01-05"}, "invalid")]


def test_no_summary_is_asked_for_once_the_call_has_ended():
    spec = agent(name_step(history="summary"), summarizer=ScriptedModel())
    tasks = CallTasks(spec, CallState(Booking), today=TODAY)
    tasks.turn([{"role": "user", "content": "Book."}])
    tasks.replied(tasks.next(), Reply(calls=[ToolCall("book")]))
    tasks.end()
    assert isinstance(tasks.next(), Ask)
