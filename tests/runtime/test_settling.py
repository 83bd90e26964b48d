"""Values become final once, before the call ends, whoever asks."""

import asyncio
from datetime import date

import pytest
from pipecat.frames.frames import EndFrame, LLMRunFrame
from salon import DAY, FINISH_TUESDAY, FRIDAY, TUESDAY, Booking, agent, events, in_step
from situations import CORRECTED, EARLY, holding

from pipecat_unmute import (
    CallHooks,
    CallState,
    CallTasks,
    Dropped,
    ModelCallLLMService,
    Saved,
    Settled,
    ToolCall,
    limits,
)
from pipecat_unmute.steps.actions import Reply
from pipecat_unmute.testing import ScriptedModel


async def test_settling_happens_once_whoever_asks_and_in_any_order():
    async with holding(checks=[CORRECTED, EARLY]) as call:
        await call.start_speaking("No, Friday.")
        asks = [call.flows.settle(), call.state.settle_held(), call.hooks.end("done")]
        *_, end = await asyncio.gather(*asks)
        assert await call.hang_up("end") is end
        assert (end.reason, end.values.day) == ("done", FRIDAY)
        assert len(call.model.check_requests) == 1
        assert events(call, Settled) == [Settled("choose_day", saved=True)]


@pytest.mark.pipecat_only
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


@pytest.mark.pipecat_only
async def test_a_reply_queued_before_the_end_frame_is_still_spoken():
    async with in_step("Goodbye now.") as call:
        await call.worker.queue_frames([LLMRunFrame(), EndFrame()])
        await call.until(lambda: call.is_over)
        assert call.heard[-1] == "Goodbye now."


@pytest.mark.parametrize("decider", ["argument", "summarizer", "service", "nobody"])
async def test_a_host_with_no_pipeline_settles_a_hold(decider):
    model = ScriptedModel(checks=[CORRECTED])
    summarizer = {"summarizer": model, "service": ModelCallLLMService(model)}.get(decider)
    state, dropped = CallState(Booking), []
    CallHooks(state).on(Dropped)(dropped.append)
    tasks = CallTasks(agent(DAY, summarizer=summarizer), state, today=date(2027, 1, 4))
    messages = [{"role": "user", "content": "Book Tuesday."}]
    tasks.turn(messages)
    tasks.replied(tasks.next(), Reply(calls=[ToolCall("book")]))
    tasks.replied(tasks.next(), Reply("Tuesday?", [EARLY]))
    tasks.end([*messages, {"role": "user", "content": "No, Friday."}])
    await state.settle_held(model if decider == "argument" else None)
    assert state.values.day == (None if decider == "nobody" else FRIDAY)
    assert [drop.reason for drop in dropped] == ["no_model"] * (decider == "nobody")


async def test_a_call_that_goes_on_after_settling_is_still_answered():
    async with in_step("One moment.") as call:
        await call.flows.settle()
        assert await call.say("Tuesday.") == ["One moment."]
        assert not call.model.requests[-1].tools


@pytest.mark.parametrize("how", ["cancel", "end"])
async def test_a_hang_up_during_a_check_closes_the_call_with_earlier_values_intact(
    how, monkeypatch
):
    monkeypatch.setattr(limits, "SETTLE_SECONDS", 0.02)
    async with in_step(FINISH_TUESDAY, "Name?", "Noted.", checks=[asyncio.Event()] * 2) as call:
        await call.say("Tuesday.")
        await call.say("Dana.", wait=False)
        await call.until(lambda: call.model.check_requests)
        end = await call.hang_up(how)
        assert (end.values.day, end.confirmed) == (TUESDAY, {"day"})
