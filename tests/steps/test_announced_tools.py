"""A closing tool may move the line, so it starts only once its step's `announce` has played."""

from contextlib import asynccontextmanager

import pytest
from salon import BOOK, TODAY, Booking, agent, events, text_call

from pipecat_unmute import CallState, CallTasks, ClosingToolStarted, FinishRule, TaskSpec, ToolCall
from pipecat_unmute.runtime.tasks import inside_of
from pipecat_unmute.steps.actions import Reply, Run
from pipecat_unmute.testing import ScriptedModel

LINE = "I'll put you through."
PUT_THROUGH = ToolCall("put_through")


async def put_through(params):
    """Transfer the call."""
    await params.result_callback({"ok": True})


def transfer(instructions="", announce=LINE, **options):
    rule = FinishRule(put_through, confirm=False, say="Please hold.")
    step = TaskSpec("transfer", instructions, announce=announce, tools=[put_through], finish=rule)
    return agent(step, **options)


@asynccontextmanager
async def announcing(pause, *replies, **options):
    """A call whose announcement is paused, with the tool's call waiting behind it."""
    async with text_call(ScriptedModel(BOOK, *replies), transfer(**options)) as call:
        call.pause_audio(pause)
        await call.say("Get me a person.", wait=False)
        await call.until(lambda: scene_of(call).turn.running or runs(call))
        if pause == "end":
            await call.until(lambda: scene_of(call).turn.started)
        assert runs(call) == 0
        yield call


def scene_of(call):
    return inside_of(call._tasks).scene


def runs(call):
    return len(events(call, ClosingToolStarted))


def announced_by_hand(spec):
    """The rules alone, and the announcement that they have just sent."""
    tasks = CallTasks(spec, CallState(Booking), today=TODAY)
    tasks.turn([{"role": "user", "content": "Get me a person."}])
    tasks.replied(tasks.next(), Reply(calls=[BOOK]))
    return tasks, tasks.next().speech


@pytest.mark.parametrize("pause", ["start", "end"])
@pytest.mark.parametrize("instructions", ["", "Put them through."])
async def test_the_tool_starts_once_the_announcement_has_played(pause, instructions):
    async with announcing(pause, PUT_THROUGH, instructions=instructions) as call:
        await call.resume_audio()
        await call.until(lambda: "Please hold." in call.heard)
        assert (call.heard, runs(call)) == ([LINE, "Please hold."], 1)


@pytest.mark.parametrize("pause", ["start", "end"])
@pytest.mark.parametrize("max_attempts", [None, 1])
@pytest.mark.parametrize("words", ["", "Thanks, I have a parcel to ask about."])
async def test_the_tool_runs_once_after_the_caller_cuts_in(pause, max_attempts, words):
    async with announcing(pause, "Of course.", max_attempts=max_attempts) as call:
        await call.say(words, wait=False)
        await call.resume_audio()
        await call.until(lambda: "Please hold." in call.heard)
        assert (call.heard.count(LINE), runs(call)) == (1, 1)


async def test_a_caller_who_objects_over_the_announcement_is_asked_first():
    async with announcing("end", PUT_THROUGH) as call:
        await call.say("No, wait.", wait=False)
        await call.resume_audio()
        await call.until(lambda: call.heard[-1].endswith("?"))
        assert runs(call) == 0
        assert await call.say("Yes.") == ["Please hold."]


async def test_a_hang_up_during_the_announcement_runs_nothing():
    async with announcing("end") as call:
        await call.hang_up()
        assert runs(call) == 0


def test_the_tool_runs_though_the_tts_failed_on_the_announcement():
    tasks, speech = announced_by_hand(transfer())
    assert tasks.next() is None
    assert tasks.explain().waits_for == "its announcement to play"
    tasks.played(speech, whole=False)
    assert isinstance(tasks.next(), Run)
    assert tasks.next() is None


async def test_an_announcement_with_no_words_is_not_waited_for():
    async with text_call(ScriptedModel(BOOK), transfer(announce="{{name}}")) as call:
        await call.say("Get me a person.")
        assert runs(call) == 1


@pytest.mark.parametrize("has_started", [True, False])
def test_words_that_interrupt_nothing_wait_only_for_an_announcement_that_is_playing(has_started):
    tasks, speech = announced_by_hand(transfer())
    assert tasks.next() is None
    if has_started:
        tasks.playing(speech)
    tasks.turn([{"role": "user", "content": text} for text in ("Get me a person.", "Hello.")])
    if has_started:
        assert tasks.next() is None
        tasks.played(speech)
    assert isinstance(tasks.next(), Run)
