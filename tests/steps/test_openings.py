import asyncio

import pytest
from pipecat.processors.aggregators.llm_context import LLMContext
from salon import BOOK, DAY, NAME, SERVICE, agent, finish, in_step, results, said, text_call
from tools import FIND, Diary

from pipecat_unmute import AgentSpec, TaskSpec, limits
from pipecat_unmute.steps.wording import NO_NEW_WORDS
from pipecat_unmute.testing import ScriptedModel

TUESDAY = finish(day="2027-01-05")


def name_step(**options):
    return TaskSpec("take_name", "Ask their name.", assign=["name"], **options)


async def test_an_announcement_comes_before_a_generated_opening():
    steps = [DAY, name_step(announce="{{day}} it is.")]
    async with in_step(TUESDAY, "Your name?", steps=steps) as call:
        assert await call.say("Tuesday.") == ["Tuesday, January 5, 2027 it is.", "Your name?"]
        assert "Tuesday, January 5, 2027 it is." in said(call.model.requests[-1])


async def test_a_fixed_opening_that_never_played_is_spoken_again():
    steps = [DAY, name_step(announce="Your name?", opening="listen")]
    async with in_step(TUESDAY, steps=steps) as call:
        call.pause_audio(before="start")
        await call.say("Tuesday.")
        await call.start_speaking("Please.")
        await call.resume_audio()
        assert await call.stop_speaking() == ["Your name?"]


async def test_a_step_that_only_listens_takes_the_next_words_as_its_answer():
    steps = [DAY, name_step(opening="listen")]
    async with in_step(TUESDAY, finish(name="Dana"), "Done.", steps=steps) as call:
        assert await call.say("Tuesday.") == []
        await call.say("Dana.")
        assert call.state.is_confirmed("name")


async def test_a_call_can_open_in_a_task():
    model = ScriptedModel("Your name?", finish(name="Dana"), "How can I help?")
    async with text_call(model, AgentSpec(tasks=[NAME], start=NAME)) as call:
        assert (call.step, await call.open()) == ("take_name", ["Your name?"])
        assert await call.say("Dana.") == ["How can I help?"]
        assert call.state.is_confirmed("name")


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
    async with in_step(TUESDAY, "Name?", "Again?", spec=spec) as call:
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
    async with in_step(TUESDAY, "Name?", spec=spec) as call:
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


async def test_a_prompt_says_when_a_value_is_not_known():
    async with in_step(steps=[TaskSpec("greet", "Greet {{name}}.")]) as call:
        assert "Greet (not known)." in call.model.requests[-1].system
