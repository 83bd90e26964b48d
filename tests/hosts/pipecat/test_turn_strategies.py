"""Pipecat's turn-completion markers and uninterruptible turns."""

import asyncio

import pytest
from inside import turns_in_step
from pipecat.frames.frames import (
    ProposedUserStartedSpeakingFrame,
    ProposedUserStoppedSpeakingFrame,
    TranscriptionFrame,
)
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import LLMUserAggregatorParams
from pipecat.turns.user_start import ExternalUserTurnStartStrategy
from pipecat.turns.user_stop import ExternalUserTurnStopStrategy
from pipecat.turns.user_turn_strategies import (
    ExternalUserTurnStrategies,
    FilterIncompleteUserTurnStrategies,
)
from salon import DAY, MEANINGS, NAME, TUESDAY, agent, finish, in_step, said, text_call
from tools import Diary

from pipecat_unmute import ToolCall
from pipecat_unmute.testing import ObedientModel


def turns(strategies):
    return LLMUserAggregatorParams(user_turn_strategies=strategies)


class Marking(ObedientModel):
    """Marks the caller's turn as complete or unfinished, as Pipecat asks."""

    async def stream(self, request):
        if said(request)[-1] == "Let me see":
            yield "◐"
            return
        async for part in super().stream(request):
            yield f"● {part}" if isinstance(part, str) else part


@pytest.mark.parametrize("look_ahead", [True, False])
async def test_turn_markers_are_neither_spoken_nor_taken_for_an_empty_reply(look_ahead):
    strategies = FilterIncompleteUserTurnStrategies(
        start=[ExternalUserTurnStartStrategy()], stop=[ExternalUserTurnStopStrategy()]
    )
    options = {"user_params": turns(strategies), "look_ahead": look_ahead}
    async with text_call(Marking(MEANINGS), agent(DAY, NAME), **options) as call:

        async def say(text):
            await call.worker.queue_frame(ProposedUserStartedSpeakingFrame())
            await call.wait()
            await call.worker.queue_frame(TranscriptionFrame(text, "caller", ""))
            await call.worker.queue_frame(ProposedUserStoppedSpeakingFrame())
            await call.until(lambda: text in str(call.context.messages))
            await call.wait()

        for line in ("I want to book.", "Let me see", "Tuesday."):
            await say(line)
        assert call.heard == ["What is the day?", "What is the name?"]
        assert call.state.is_confirmed("day")


async def test_with_interruptions_off_words_over_a_reply_wait_their_turn():
    gate = asyncio.Event()
    strategies = ExternalUserTurnStrategies(enable_interruptions=False)
    replies = [
        [gate, finish(day="2027-01-05")],
        "Your name?",
        finish(name="Hello"),
        "Name, please?",
    ]
    async with in_step(*replies, user_params=turns(strategies)) as call:
        await call.say("Tuesday.", wait=False)
        await call.until(lambda: len(call.model.requests) == 3)
        await call.say("Hello?", wait=False)
        gate.set()
        assert await call.wait() == ["Your name?", "Name, please?"]
        assert (call.state.values.day, call.state.values.name) == (TUESDAY, None)


async def test_with_interruptions_off_words_during_a_tool_get_one_reply_and_lose_no_finish():
    diary = Diary()
    diary.gate.clear()
    options = {
        "user_params": turns(ExternalUserTurnStrategies(enable_interruptions=False)),
        "context": LLMContext(tools=[diary.opening_hours]),
    }
    batch = [ToolCall("opening_hours"), finish(day="2027-01-05")]
    async with in_step(batch, "Nine to five. Your name?", **options) as call:
        await call.say("Tuesday. Hours?", wait=False)
        await call.until(lambda: "IN_PROGRESS" in str(call.context.messages))
        await call.say("Hello?", wait=False)
        await call.until(lambda: turns_in_step(call) == 2)
        diary.gate.set()
        assert await call.wait() == ["Nine to five. Your name?"]
        assert "IN_PROGRESS" not in str(call.model.requests[-1].messages)
        assert call.state.values.day == TUESDAY
