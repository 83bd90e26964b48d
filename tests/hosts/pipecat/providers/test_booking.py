"""Whole calls through each real service class and its SDK."""

import pytest
from provider_servers.claude import Claude
from provider_servers.gemini import Gemini
from provider_servers.responses import Responses, ResponsesSocket
from salon import (
    BOOK,
    DAY,
    MEANINGS,
    NAME,
    SERVICE,
    TUESDAY,
    agent,
    events,
    finish,
    results,
    text_call,
    tool_names,
)

from pipecat_unmute import FinishRule, Refused, Saved, TaskSpec, ToolCall
from pipecat_unmute.testing import ChattyModel, ForgetfulModel, ObedientModel, ScriptedModel

from .common import BOOKED, LOOK_UP, every_api, every_provider, reserve, saved, talk


@every_provider
@pytest.mark.parametrize(
    ("model", "source"),
    [(ObedientModel, "finish"), (ChattyModel, "finish"), (ForgetfulModel, "check")],
)
async def test_a_booking_completes(serve, provider, model, source):
    server = await serve(provider, model(MEANINGS), thinks=model is not ObedientModel)
    async with text_call(server.service()) as call:
        assert await talk(call) == [
            "What is the service?",
            "What is the day?",
            "What is the name?",
            "Is there anything else?",
        ]
        assert saved(call) == BOOKED
        assert {(event.source, event.confirmed) for event in events(call, Saved)} == {
            (source, True)
        }
        assert call.errors == []


async def test_a_booking_completes_with_prompt_caching(serve):
    server = await serve(Claude, ForgetfulModel(MEANINGS), thinks=True)
    async with text_call(server.service(enable_prompt_caching=True)) as call:
        await talk(call)
        assert saved(call) == BOOKED
        assert call.errors == []
    replies = [seen for seen in server.seen if seen.kind == "reply"]
    assert all("cache_control" in seen.body["system"][-1] for seen in replies)


@every_provider
@pytest.mark.parametrize("words", ["", "One moment."])
async def test_a_refused_finish_is_explained_and_tried_again(serve, provider, words):
    tries = [words, finish(day="someday")], finish(day="2027-01-05")
    model = ScriptedModel(BOOK, "Which day?", *tries, "Your name?")
    server = await serve(provider, model, thinks=True)
    async with text_call(server.service(), agent(DAY, NAME), look_ahead=False) as call:
        await call.say("I want to book.")
        assert (await call.say("Tuesday."))[-1] == "Your name?"
        (refusal,) = results(model.requests[3])
        assert "refused" in refusal and "day" in refusal
        assert saved(call) == {"day": TUESDAY}


@every_provider
async def test_a_checks_refused_finish_is_explained_to_the_model(serve, provider):
    model = ScriptedModel(
        BOOK, "Which day?", "Noted.", "Say again?", checks=[finish(day="someday")]
    )
    server = await serve(provider, model, thinks=True)
    async with text_call(server.service(), agent(DAY, NAME), look_ahead=False) as call:
        await call.say("I want to book.")
        assert await call.say("Someday.") == ["Noted.", "Say again?"]
        assert "refused" in results(model.requests[3])[0]
        assert [event.tool for event in events(call, Refused)] == ["finish"]


@every_provider
@pytest.mark.parametrize("words", ["", "Let me look."])
async def test_a_step_tool_runs_and_then_the_step_finishes(serve, provider, words):
    opening = [words, ToolCall("free_days")], "Tuesday is free."
    model = ScriptedModel(BOOK, *opening, finish(day="2027-01-05"), "Booked.")
    server = await serve(provider, model, thinks=True)
    async with text_call(server.service(), agent(LOOK_UP), look_ahead=False) as call:
        assert (await call.say("I want to book."))[-1] == "Tuesday is free."
        assert await call.say("Tuesday.") == ["Booked."]
        assert all("2027-01-05" in results(request)[0] for request in model.requests[2:])
        assert saved(call) == {"day": TUESDAY}


@pytest.mark.parametrize(
    ("provider", "thought"),
    [(Responses, "sealed"), (Gemini, "Signature")],
)
async def test_an_early_openings_call_goes_back_with_its_own_thought(serve, provider, thought):
    class Looks(ObedientModel):
        async def stream(self, request):
            if "free_days" not in tool_names(request):
                async for part in super().stream(request):
                    yield part
            elif results(request):
                yield "Tuesday is free."
            else:
                yield "I will look."
                yield ToolCall("free_days")

    server = await serve(provider, Looks(MEANINGS), thinks=True)
    async with text_call(server.service(), agent(SERVICE, LOOK_UP)) as call:
        await call.say("I want to book.")
        assert await call.say("A haircut.") == ["I will look.", "Tuesday is free."]
    assert len(server.seen) == 5
    assert server.seen[-1].request.messages[-1]["role"] == "tool"
    assert str(server.seen[-1].body).count(thought) == 1


@every_api
async def test_a_closing_tool_runs_once_the_caller_agrees(serve, provider):
    rule = FinishRule(reserve, confirm="Reserve for {{name}}?")
    step = TaskSpec("close", "Reserve.", assign=["reference"], tools=[reserve], finish=rule)
    replies = BOOK, "Your name?", ToolCall("reserve", {"name": "Dana"}), "Done."
    model = ScriptedModel(*replies, checks=[ToolCall("agreed")])
    server = await serve(provider, model, thinks=True)
    async with text_call(server.service(), agent(step), look_ahead=False) as call:
        await call.say("I want to book.")
        assert await call.say("Dana.") == ["Reserve for Dana?"]
        assert await call.say("Yes.") == ["Done."]
        assert saved(call) == {"name": "Dana", "reference": "Dana-1"}


@every_provider
async def test_an_empty_reply_is_asked_again(serve, provider):
    """The Responses services report one as an error, which must not pass for a failure."""
    model = ScriptedModel(BOOK, "", "", "Which day?")
    server = await serve(provider, model)
    async with text_call(server.service(), agent(DAY), look_ahead=False) as call:
        assert await call.say("I want to book.") == ["Which day?"]
        assert "was empty again" in model.requests[-1].messages[-1]["content"]


@every_provider
async def test_a_failed_reply_gets_an_apology_and_the_call_goes_on(serve, provider):
    server = await serve(provider, ObedientModel(MEANINGS))
    async with text_call(server.service(), look_ahead=False) as call:
        await talk(call, 2)
        server.fault = lambda seen: 500
        assert await call.say("Tuesday.") == [call.flows.tasks.gave_up_line]
        server.fault = lambda seen: None
        assert await call.say("Tuesday.") == ["What is the name?"]
        assert saved(call) == {"service": "haircut", "day": TUESDAY}


async def test_side_requests_stay_off_the_websocket(serve):
    server = await serve(ResponsesSocket, ForgetfulModel(MEANINGS))
    async with text_call(server.service()) as call:
        await talk(call)
    on_socket = [seen for seen in server.seen if seen.transport == "websocket"]
    # One live reply a turn. Every opening was asked early.
    assert [seen.kind for seen in on_socket] == ["reply"] * 4
    assert server.checks == ["json"] * 3
