"""How much of the earlier conversation a step hears."""

import asyncio
from types import SimpleNamespace

import pytest
from manual_host import ManualHost
from pipecat.processors.aggregators.llm_context import LLMContext, LLMSpecificMessage
from salon import (
    BOOK,
    DAY,
    FINISH_TUESDAY,
    SERVICE,
    TODAY,
    Booking,
    agent,
    finish,
    in_step,
    results,
    said,
    text_call,
)
from situations import name_step
from tools import FIND, Diary

from pipecat_unmute import AgentSpec, CallState, CallTasks, TaskSpec, limits
from pipecat_unmute.model import Reasoning
from pipecat_unmute.steps.wording import NO_NEW_WORDS, NO_WORDS_YET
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


@pytest.mark.pipecat_only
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


def call_and_result(call_id, **more):
    made = {"id": call_id, "type": "function", "function": {"name": "greet", "arguments": "{}"}}
    return [
        {"role": "assistant", "tool_calls": [made], **more},
        {"role": "tool", "content": "{}", "tool_call_id": call_id},
    ]


def first_request(messages, step=DAY):
    """The opening request of a call that starts in a step, after these messages."""
    tasks = CallTasks(AgentSpec(tasks=[step], start=step), CallState(Booking), today=TODAY)
    tasks.start(messages)
    tasks.turn(messages, said=0)
    return tasks.next().request


def test_a_providers_own_message_may_open_the_conversation():
    own = SimpleNamespace(llm="other", message={"role": "user", "parts": []})
    assert first_request([own, {"role": "user", "content": "Hello."}]).messages[0] is own


def test_a_step_that_hears_nothing_gets_no_providers_message_and_no_words_of_a_call():
    own = SimpleNamespace(llm="other", message={"role": "user", "parts": []})
    earlier = [own, *call_and_result("a", content="Hello.")]
    request = first_request(earlier, name_step(history="none"))
    assert own not in request.messages
    assert said(request) == [NO_NEW_WORDS]


def test_reasoning_is_kept_only_in_the_turn_of_the_call_that_it_led_to():
    idle, useful = Reasoning("idle"), Reasoning("useful")
    earlier = [idle, {"role": "user", "content": "Hello."}, useful, *call_and_result("a")]
    messages = first_request(earlier, name_step(history="all")).messages
    assert (idle in messages, useful in messages) == (False, True)


def test_a_number_of_messages_counts_only_those_that_were_spoken():
    earlier = [{"role": "user", "content": words} for words in ("One.", "Two.", "Three.")]
    earlier += [*call_and_result("a"), {"role": "developer", "content": "Be kind."}]
    assert said(first_request(earlier, name_step(history=2))) == ["Two.", "Three."]


def test_a_step_that_hears_nothing_does_not_take_the_words_before_it_for_its_opening():
    host = ManualHost(DAY, name_step(history="none", opening="listen"))
    host.caller("Tuesday.")
    host.model(FINISH_TUESDAY)
    host.caller("Dana.")
    assert said(host.tasks.next().request) == ["Dana."]


def test_a_step_whose_opening_never_played_does_not_hear_the_last_steps_words():
    host = ManualHost(DAY, name_step(history="none"))
    host.caller("Tuesday.")
    host.model("Good.", FINISH_TUESDAY)
    host.messages.append({"role": "assistant", "content": "Good."})
    host.caller("Dana.")
    assert said(host.tasks.next().request) == ["Dana."]


@pytest.mark.parametrize("left", [[], [{"role": "user", "content": "Dana."}]])
def test_a_step_that_hears_nothing_goes_on_when_the_app_has_cut_the_conversation(left):
    host = ManualHost(name_step(history="none"))
    host.caller("Dana.")
    host.tasks.turn(left, said=0)
    assert said(host.tasks.next().request) == (["Dana."] if left else [NO_WORDS_YET])


def test_a_tools_result_leaves_a_providers_own_message_in_place():
    own = SimpleNamespace(llm="other", message={"role": "user", "parts": []})
    host = ManualHost(Diary().lookup_step())
    host.messages.append(own)
    host.caller("Any day.")
    host.model(FIND)
    host.tasks.tool_returned(*host.tasks.next().calls, {"free": "2027-01-08"})
    assert own in host.tasks.next().request.messages


def test_a_refused_call_leaves_no_trace_in_the_next_steps_request():
    host = ManualHost(DAY, name_step(history="all"))
    host.caller("Tuesday.")
    host.model(finish())
    host.model(FINISH_TUESDAY)
    *messages, _order = host.tasks.next().request.messages
    assert messages == host.messages


@pytest.mark.pipecat_only
async def test_only_the_instructions_that_a_tool_writes_join_the_turn_and_each_joins_once():
    old, new = ({"role": "developer", "content": text} for text in ("Be kind.", "Be quick."))
    aside = {"role": "user", "content": "An aside."}

    async def find_day(params):
        """Find a day."""
        context.add_messages([new, aside, LLMSpecificMessage("other", {})])
        await params.result_callback({"free": "2027-01-08"})

    context, step = LLMContext([old]), TaskSpec("find", "Find.", assign=["day"], tools=[find_day])
    async with in_step(FIND, "Friday is free.", steps=[step], context=context) as call:
        assert await call.say("Any day.") == ["Friday is free."]
        messages = call.model.requests[-1].messages
        assert [messages.count(message) for message in (old, new, aside)] == [1, 1, 0]
