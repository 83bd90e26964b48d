import asyncio
from contextlib import asynccontextmanager
from datetime import date

import pytest
from pipecat.frames.frames import EndFrame, LLMRunFrame
from salon import (
    DAY,
    FRIDAY,
    NAME,
    SERVICE,
    TUESDAY,
    Booking,
    agent,
    events,
    finish,
    in_step,
    results,
    said,
    text_call,
)
from tools import Diary

from pipecat_unmute import (
    CallState,
    CallTasks,
    Dropped,
    Held,
    ModelCallLLMService,
    Saved,
    Settled,
    TaskSpec,
    ToolCall,
    limits,
)
from pipecat_unmute.steps.actions import Reply
from pipecat_unmute.testing import ScriptedModel

EARLY, CORRECTED = finish(day="2027-01-05"), finish(day="2027-01-08")
HELD = {"day": "2027-01-05"}
endings = pytest.mark.parametrize("how", ["cancel", "end"])


@asynccontextmanager
async def holding(*replies, opening=("Tuesday, right?", EARLY), **options):
    """A call whose day step tried to finish as it opened."""
    first = [finish(service="haircut"), opening]
    async with in_step(*first, *replies, steps=[SERVICE, DAY, NAME], **options) as call:
        await call.say("A haircut on Tuesday.")
        yield call


async def test_an_early_finish_that_spoke_is_held_with_no_second_reply():
    async with holding() as call:
        assert call.heard[1:] == ["Tuesday, right?"]
        assert events(call, Held) == [Held("choose_day", HELD)]
        assert call.state.values.day is None


async def test_after_a_silent_early_finish_the_model_reads_that_it_must_ask():
    async with holding("Tuesday, right?", opening=EARLY) as call:
        assert call.heard[1:] == ["Tuesday, right?"]
        assert "You must ask" in results(call.model.requests[-1])[0]


async def test_an_accepted_finish_releases_the_hold():
    async with holding(CORRECTED, "Name?") as call:
        await call.say("No, Friday.")
        assert "2027-01-05" in call.model.requests[-2].system
        end = await call.hang_up()
        assert (end.values.day, end.dropped) == (FRIDAY, ())
        assert "day" in end.confirmed


@pytest.mark.parametrize(("second", "day"), [(CORRECTED, FRIDAY), (finish(day="?"), TUESDAY)])
async def test_another_early_finish_replaces_the_hold_unless_it_is_invalid(second, day):
    async with holding(["This day?", second], opening=EARLY) as call:
        assert call.heard[1:] == ["This day?"]
        assert (await call.hang_up()).values.day == day


async def test_a_step_with_its_own_tool_holds_nothing():
    steps = [SERVICE, Diary().lookup_step()]
    async with in_step(finish(service="haircut"), ["Tuesday?", EARLY], steps=steps) as call:
        await call.say("A haircut on Tuesday.")
        assert (await call.hang_up()).values.day is None


async def test_leaving_releases_the_hold_and_reports_it():
    async with holding(ToolCall("leave_task"), "What else?") as call:
        await call.say("Forget it.")
        end = await call.hang_up()
        assert (end.values.day, end.dropped) == (None, (Dropped("choose_day", HELD, "left"),))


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


async def test_settling_happens_once_whoever_asks_and_in_any_order():
    async with holding(checks=[CORRECTED, EARLY]) as call:
        await call.start_speaking("No, Friday.")
        asks = [call.flows.settle(), call.state.settle_held(), call.hooks.end("done")]
        *_, end = await asyncio.gather(*asks)
        assert await call.hang_up("end") is end
        assert (end.reason, end.values.day) == ("done", FRIDAY)
        assert len(call.model.check_requests) == 1
        assert events(call, Settled) == [Settled("choose_day", saved=True)]


async def test_the_end_frame_passes_only_once_the_values_are_final():
    async with holding(checks=[CORRECTED]) as call:
        seen = []
        call.llm.add_event_handler(
            "on_before_process_frame",
            lambda _, frame: isinstance(frame, EndFrame) and seen.append(call.state.values.day),
        )
        await call.start_speaking("No, Friday.")
        await call.hang_up("end")
        assert seen == [FRIDAY]


async def test_a_live_reply_cannot_save_once_settling_has_begun():
    gate = asyncio.Event()
    async with in_step([gate, EARLY]) as call:
        await call.say("Tuesday?", wait=False)
        await call.until(lambda: len(call.model.requests) == 3)
        await call.flows.settle()
        gate.set()
        await call.wait()
        assert not events(call, Saved)


async def test_a_reply_queued_before_the_end_frame_is_still_spoken():
    async with in_step("Goodbye now.") as call:
        await call.worker.queue_frames([LLMRunFrame(), EndFrame()])
        await call.until(lambda: call.is_over)
        assert call.heard[-1] == "Goodbye now."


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


@pytest.mark.parametrize("decider", ["argument", "summarizer", "service", "nobody"])
async def test_a_host_with_no_pipeline_settles_a_hold(decider):
    model = ScriptedModel(checks=[CORRECTED])
    summarizer = {"summarizer": model, "service": ModelCallLLMService(model)}.get(decider)
    state = CallState(Booking)
    tasks = CallTasks(agent(DAY, summarizer=summarizer), state, today=date(2027, 1, 4))
    messages = [{"role": "user", "content": "Book Tuesday."}]
    tasks.turn(messages)
    tasks.replied(tasks.next(), Reply(calls=[ToolCall("book")]))
    tasks.replied(tasks.next(), Reply("Tuesday?", [EARLY]))
    tasks.end([*messages, {"role": "user", "content": "No, Friday."}])
    await state.settle_held(model if decider == "argument" else None)
    assert state.values.day == (None if decider == "nobody" else FRIDAY)
    assert [drop.reason for drop in state.dropped] == ["no_model"] * (decider == "nobody")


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


async def test_a_call_that_goes_on_after_settling_is_still_answered():
    async with in_step("One moment.") as call:
        await call.flows.settle()
        assert await call.say("Tuesday.") == ["One moment."]
        assert not call.model.requests[-1].tools


@pytest.mark.parametrize("stored_on", [Saved, Settled])
async def test_ringing_back_after_the_last_step_settled_does_not_end_the_new_call(stored_on):
    spec, snapshots = agent(DAY, then="end"), []
    async with in_step(spec=spec, checks=[EARLY]) as call:
        call.hooks.on(stored_on)(lambda _: snapshots.append(call.state.snapshot()))
        await call.start_speaking("Tuesday.")
    assert call.state.unfinished == ()
    state = CallState.restore(Booking, snapshots[0])
    async with text_call(ScriptedModel("Hello."), spec, state) as call:
        assert (await call.open(), call.is_over) == (["Hello."], False)
