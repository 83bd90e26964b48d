"""The app moves the call at any moment, and the caller gets one reply."""

import asyncio

import pytest
from provider_servers.chat import Chat
from salon import BOOK, DAY, FRIDAY, MEANINGS, NAME, Booking, events, text_call
from tools import Diary, reserve

from pipecat_unmute import (
    AgentSpec,
    CallState,
    Dropped,
    FinishRule,
    InvalidValue,
    StepStarted,
    TaskGroupSpec,
    TaskSpec,
    ToolCall,
)
from pipecat_unmute.testing import ObedientModel, ScriptedModel, SilentModel, TalkingModel

ASK_NAME = TaskSpec("take_name", ask="Your name?", assign=["name"])
OTHER = TaskSpec("other", ask="Which service?", assign=["service"])
every_move = pytest.mark.parametrize(
    ("move", "reply"),
    [
        (lambda flows: flows.start(OTHER), "Which service?"),
        (lambda flows: flows.complete_step(day="2027-01-08"), "Your name?"),
    ],
    ids=["start", "complete_step"],
)


def agent(first=DAY, *, then="return", rest=(ASK_NAME,)):
    book = TaskGroupSpec("book", steps=[first, *rest], then=then)
    return AgentSpec(tasks=[book, OTHER], start="book")


@every_move
@pytest.mark.parametrize("moment", ["idle", "reply", "check", "cough"])
async def test_from_outside(move, reply, moment):
    never = asyncio.Event()
    model = ScriptedModel("Day?", never if moment == "reply" else "Noted.", checks=[never])
    async with text_call(model, agent()) as call:
        await call.open()
        if moment == "cough":
            await call.start_speaking()
        elif moment != "idle":
            await call.say("Tuesday.", wait=False)
            await call.until(lambda: len(model.requests) == 2)
        if moment == "check":
            await call.until(lambda: model.check_requests and "Noted." in call.heard)
        await move(call.flows)
        assert await (call.stop_speaking() if moment == "cough" else call.wait()) == [reply]
        assert call.errors == []


@every_move
async def test_while_the_caller_speaks_their_words_get_the_one_reply(move, reply):
    async with text_call(ScriptedModel("Day?", reply), agent()) as call:
        await call.open()
        await call.start_speaking("Let me see.")
        await move(call.flows)
        assert await call.stop_speaking() == [reply]


@every_move
@pytest.mark.pipecat_only
async def test_while_a_real_service_waits_for_its_stream(move, reply):
    server = Chat(ScriptedModel("Day?", "Dana, is it?"))
    await server.start()
    try:
        async with text_call(server.service(), agent(), look_ahead=False) as call:
            await call.open()
            server.fault = lambda seen: "hang"
            await call.say("Tuesday.", wait=False)
            await call.until(lambda: len(server.seen) == 2)
            await move(call.flows)
            assert await call.wait() == [reply]
            server.fault = lambda seen: None
            assert await call.say("What was that about?") == ["Dana, is it?"]
            assert call.errors == server.broken == []
    finally:
        await server.stop()


@every_move
@pytest.mark.parametrize("is_closing", [False, True])
@pytest.mark.parametrize("answers_first", [False, True])
async def test_from_a_tool(logs, move, reply, is_closing, answers_first):
    async def look(params):
        """Look."""
        if answers_first:
            await params.result_callback({"ok": True, "day": "2027-01-08"})
        await move(call.flows)
        if not answers_first:
            await params.result_callback({"ok": True, "day": "2027-01-08"})

    rule = FinishRule("look", {"ok": True}) if is_closing else ()
    step = TaskSpec("find", "Find a day.", assign=["day"], tools=[look], finish=rule)
    model = ScriptedModel("Day?", ToolCall("look"), reply)
    async with text_call(model, agent(step)) as call:
        await call.open()
        assert await call.say("The first that is free.") == [reply]
        assert call.step == ("other" if reply == OTHER.ask else "take_name")
        assert call.errors == [line for line in logs if "failed" in line] == []


async def test_a_closing_tool_never_completes_the_step_after_its_own():
    async def look(params):
        """Look."""
        await params.result_callback({"ok": True})
        await call.flows.complete_step()

    step = TaskSpec("find", "Look.", tools=[look], finish=FinishRule("look", {"ok": True}))
    terms = TaskSpec("terms", "Read the terms.")
    model = ScriptedModel("Ready?", ToolCall("look"), "The terms?")
    async with text_call(model, agent(step, rest=[terms, ASK_NAME])) as call:
        await call.open()
        assert await call.say("Go on.") == ["The terms?"]
        assert call.step == "terms"


@every_move
async def test_from_an_async_handler_the_passed_step_is_never_asked(move, reply):
    first = TaskSpec("first", ask="Reference?", assign=["reference"])
    day = TaskSpec("day", ask="Day?", assign=["day"])
    async with text_call(ScriptedModel(), agent(first, rest=[day, ASK_NAME])) as call:

        @call.hooks.on(StepStarted)
        async def pass_the_day(event):
            if event.step == "day":
                await move(call.flows)

        await call.open()
        await call.flows.complete_step(reference="R7")
        assert await call.wait() == [reply]


async def test_at_a_read_back_the_tool_never_runs():
    diary = Diary()
    model = ScriptedModel("Day?", reserve(), "Which, sorry?")
    async with text_call(model, agent(diary.closing_step(confirm="Book it?"))) as call:
        await call.open()
        assert (await call.say("Friday."))[0].endswith("Book it?")
        await call.flows.start("other")
        assert await call.wait() == ["Which service?"]
        await call.say("Yes.")
        assert diary.runs == []
        assert [event.reason for event in events(call, Dropped)] == ["tool_not_run"]


async def test_a_start_during_the_goodbye_keeps_the_line_open():
    model = ScriptedModel("Day?", "Goodbye.")
    async with text_call(model, agent(then="end", rest=())) as call:
        await call.open()
        call.pause_audio()
        await call.flows.complete_step(day="2027-01-08")
        await call.until(lambda: len(model.requests) == 2 and not call.flows.tasks.is_busy)
        await call.flows.start("other")
        await call.resume_audio()
        assert call.heard == ["Day?", "Goodbye.", "Which service?"]
        assert not call.is_over


@every_move
async def test_before_the_pipeline_starts_the_first_turn_gives_the_reply(move, reply):
    call = text_call(ScriptedModel(), agent())
    await move(call.flows)
    async with call:
        assert await call.wait() == []
        assert await call.open() == [reply]


async def test_a_wrong_or_late_move_changes_nothing():
    async with text_call(ScriptedModel("Day?"), agent()) as call:
        await call.open()
        with pytest.raises(ValueError, match="no task 'nope'"):
            await call.flows.start("nope")
        for values in ({}, {"day": "never"}, {"name": "Dana"}):
            with pytest.raises(InvalidValue):
                await call.flows.complete_step(**values)
        await call.hang_up()
        await call.flows.start("other")
        with pytest.raises(RuntimeError, match="No step is open"):
            await call.flows.complete_step(day=FRIDAY)
        assert call.state.values == Booking()
        assert call.heard == ["Day?"]


@pytest.mark.parametrize("model", [ObedientModel, SilentModel, TalkingModel])
async def test_the_kits_models_do_the_same_in_a_task_that_cannot_be_left(model):
    heard = []
    for can_leave in (True, False):
        steps = [DAY, NAME, Diary().closing_step(confirm="Book it?")]
        spec = AgentSpec(
            tasks=[TaskGroupSpec(BOOK.name, steps=steps, can_leave=can_leave)], start=BOOK.name
        )
        async with text_call(model(MEANINGS), spec, CallState(Booking)) as call:
            await call.open()
            for words in ("Tuesday.", "Dana.", "Yes."):
                await call.say(words)
            heard.append((call.heard, call.state.values))
    assert heard[0] == heard[1]
