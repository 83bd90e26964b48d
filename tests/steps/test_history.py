"""How much of the earlier conversation a step hears."""

import asyncio
from types import SimpleNamespace

import pytest
from manual_host import ManualHost
from pipecat.processors.aggregators.llm_context import LLMContext
from salon import (
    BOOK,
    DAY,
    FINISH_TUESDAY,
    SERVICE,
    agent,
    finish,
    in_step,
    results,
    said,
    text_call,
)
from situations import name_step
from tools import FIND, Diary

from pipecat_unmute import TaskSpec, limits
from pipecat_unmute.model import Reasoning
from pipecat_unmute.steps.wording import NO_NEW_WORDS
from pipecat_unmute.testing import ScriptedModel

BEFORE = ["I want to book.", "The question?", "Any day.", "Friday is free.", "Fine.", "Good."]


@pytest.mark.parametrize(
    ("history", "earlier", "tool_results"),
    [("spoken", BEFORE, 0), ("all", BEFORE, 1), (3, BEFORE[-3:], 0), ("none", [], 0)],
)
async def test_a_step_hears_what_its_history_says(history, earlier, tool_results):
    replies = [FIND, "Friday is free.", ["Good.", finish(day="2027-01-08")], "Name?", "Again?"]
    async with in_step(*replies, steps=[Diary().lookup_step(), name_step(history=history)]) as call:
        for line in ("Any day.", "Fine.", "Hmm."):
            await call.say(line)
        opening, reply = call.model.requests[-2:]
        assert said(opening) == [*earlier, NO_NEW_WORDS]
        assert said(reply) == [*earlier, "Name?", "Hmm."]
        assert len(results(reply)) == tool_results


async def test_a_summary_takes_the_place_of_the_earlier_conversation():
    summarizer = ScriptedModel("They want Tuesday.")
    spec = agent(DAY, name_step(history="summary"), summarizer=summarizer)
    async with in_step(FINISH_TUESDAY, "Name?", "Again?", spec=spec) as call:
        await call.say("Tuesday.")
        await call.say("Hmm.")
        (asked,) = summarizer.requests
        assert said(asked)[:3] == ["I want to book.", "The question?", "Tuesday."]
        assert said(call.model.requests[-1]) == ["Name?", "Hmm."]
        assert '"They want Tuesday."' in call.model.requests[-1].system
        assert '"They want Tuesday."' in call.model.check_requests[-1].system


@pytest.mark.parametrize("failure", ["", OSError(), "hang"])
async def test_a_failed_summary_falls_back_to_the_spoken_conversation(failure, monkeypatch):
    monkeypatch.setattr(limits, "WAIT_SECONDS", 0.02)
    summarizer = ScriptedModel(asyncio.Event() if failure == "hang" else failure)
    spec = agent(DAY, name_step(history="summary"), summarizer=summarizer)
    async with in_step(FINISH_TUESDAY, "Name?", spec=spec) as call:
        assert await call.say("Tuesday.") == ["Name?"]
        assert said(call.model.requests[-1]) == ["I want to book.", "The question?", "Tuesday."]


async def test_the_apps_instructions_reach_a_step_that_hears_nothing_else():
    context = LLMContext(
        [{"role": "system", "content": "Be kind."}, {"role": "developer", "content": "No jokes."}]
    )
    async with in_step(steps=[name_step(history="none")], context=context) as call:
        request = call.model.requests[-1]
        assert request.system.startswith("Be kind.")
        assert request.messages[0] == {"role": "developer", "content": "No jokes."}


async def test_an_earlier_calls_words_stay_when_the_call_is_left_out():
    made = {"id": "a", "type": "function", "function": {"name": "greet", "arguments": "{}"}}
    context = LLMContext(
        [
            {"role": "assistant", "content": "Hello.", "tool_calls": [made]},
            {"role": "tool", "content": "{}", "tool_call_id": "a"},
        ]
    )
    model = ScriptedModel(BOOK, "Which service?")
    async with text_call(model, agent(SERVICE), context=context) as call:
        await call.say("I want to book.")
        assert model.requests[0].messages[0] == {"role": "user", "content": NO_NEW_WORDS}
        assert model.requests[1].messages[0] == {"role": "assistant", "content": "Hello."}
        assert not results(model.requests[1])


def test_a_providers_own_message_is_kept_and_reasoning_with_no_call_is_not():
    own = SimpleNamespace(llm="other", message={"role": "user", "parts": []})
    thought = Reasoning("a thought")
    host = ManualHost(DAY)
    host.messages += [own, thought]
    host.caller("Hmm.")
    messages = host.tasks.next().request.messages
    assert (own in messages, thought in messages) == (True, False)


def test_a_step_that_hears_nothing_still_hears_nothing_when_asked_again():
    host = ManualHost(TaskSpec("take_name", "Ask.", assign=["name"], history="none"))
    host.tasks.turn(host.messages, said=0)
    assert "Book." not in str(host.tasks.next().request.messages)
