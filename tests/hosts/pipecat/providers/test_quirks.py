"""The rules that only some providers have. The `serve` fixture fails a test that breaks one."""

from dataclasses import replace

import pytest
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.services.llm_service import FunctionCallParams
from pipecat.services.openai.llm import OpenAILLMService
from provider_servers.base import Refusal
from provider_servers.chat import Chat
from provider_servers.claude import Claude
from provider_servers.compatible import Gemma, Groq, Mistral, Nova, Ollama, Proxy
from provider_servers.gemini import Gemini
from provider_servers.interactions import Interactions
from provider_servers.responses import Responses, ResponsesSocket
from pydantic import BaseModel
from salon import BOOK, DAY, FRIDAY, MEANINGS, NAME, TUESDAY, agent, finish, text_call

from pipecat_unmute import Assign, CallState, FinishRule, TaskSpec, ToolCall
from pipecat_unmute.hosts.pipecat.quirks import Quirk, quirks_of
from pipecat_unmute.hosts.pipecat.turns import in_turns
from pipecat_unmute.testing import (
    ChattyModel,
    EagerModel,
    ForgetfulModel,
    ObedientModel,
    ScriptedModel,
)

from .common import BOOKED, LOOK_UP, every_api, on, reserve, saved, talk

every_other_provider = on(Groq, Proxy, Mistral, Ollama, Gemma, Nova, Interactions)
FAILED_GENERATION = "Failed to call a function."


def counting_step(runs):
    async def look_up(params: FunctionCallParams, day: str):
        """Look a day up.

        Args:
            day: Which one.
        """
        runs.append(day)
        await params.result_callback({"free": True})

    return replace(DAY, tools=[look_up])


def once(fault):
    faults = [fault]
    return lambda seen: faults.pop() if faults else None


@every_other_provider
@pytest.mark.parametrize("model", [ObedientModel, ChattyModel, ForgetfulModel])
async def test_a_booking_completes_after_a_greeting(serve, provider, model):
    server = await serve(provider, model(MEANINGS))
    context = LLMContext([{"role": "assistant", "content": "Hello, this is the salon."}])
    async with text_call(server.service(), context=context) as call:
        assert (await talk(call))[-1] == "Is there anything else?"
        assert (saved(call), call.errors) == (BOOKED, [])


@every_other_provider
async def test_the_words_before_a_hang_up_are_saved(serve, provider):
    server = await serve(provider, EagerModel(MEANINGS))
    async with text_call(server.service()) as call:
        await call.say("I want to book.")
        await call.say("A haircut on Tuesday.")
        await call.start_speaking("No, Friday.")
        assert (await call.hang_up("cancel")).values.day == FRIDAY


@every_other_provider
async def test_an_app_tool_with_no_parameters_runs_and_the_step_ends(serve, provider):
    opening = ["Let me look.", ToolCall("free_days")], "Tuesday is free."
    model = ScriptedModel(BOOK, *opening, finish(day="2027-01-05"), "Booked.")
    server = await serve(provider, model)
    async with text_call(server.service(), agent(LOOK_UP), look_ahead=False) as call:
        assert (await call.say("I want to book."))[-1] == "Tuesday is free."
        assert await call.say("Tuesday.") == ["Booked."]


@pytest.mark.parametrize("thinks", [True, "by default"])
async def test_claude_goes_on_after_a_closing_tool_has_changed_the_prompt(serve, thinks):
    step = TaskSpec(
        "close", "Reserve.", assign=["reference"], tools=[reserve], finish=FinishRule(reserve)
    )
    model = ScriptedModel(BOOK, "Your name?", ToolCall("reserve", {"name": "Dana"}), "Done.")
    server = await serve(Claude, model, thinks=thinks)
    async with text_call(server.service(), agent(step), look_ahead=False) as call:
        await call.say("I want to book.")
        assert (await call.say("Dana."), call.errors) == (["Done."], [])


async def test_claude_gets_its_thought_back_while_nothing_before_it_has_changed(serve):
    model = ScriptedModel(BOOK, "Which day?", ToolCall("free_days"), "Tuesday is free.")
    server = await serve(Claude, model, thinks=True)
    async with text_call(server.service(), agent(LOOK_UP), look_ahead=False) as call:
        await call.say("I want to book.")
        assert await call.say("What is free?") == ["Tuesday is free."]
    assert str([seen.body for seen in server.seen]).count("signed thought") == 1


@on(Mistral, Claude, Chat)
async def test_each_call_that_the_model_wants_runs_once(serve, provider):
    class LooksTwice:
        async def stream(self, request):
            if "look_up" not in [tool.name for tool in request.tools]:
                yield BOOK
                return
            made = str([message.get("tool_calls") for message in request.messages])
            left = [day for day in ("Monday", "Friday") if day not in made]
            for part in [ToolCall("look_up", {"day": day}) for day in left] or ["Which day?"]:
                yield part

    runs = []
    server = await serve(provider, LooksTwice())
    async with text_call(server.service(), agent(counting_step(runs)), look_ahead=False) as call:
        assert await call.say("I want to book.") == ["Which day?"]
    assert runs == ["Monday", "Friday"]
    assert not call.llm.settings.extra
    if provider is Claude:
        assert all(seen.body["tool_choice"]["disable_parallel_tool_use"] for seen in server.seen)


async def test_ollama_gets_no_early_request_and_no_forced_call(serve):
    counts = []
    for look_ahead in (True, False):
        server = await serve(Ollama, ForgetfulModel(MEANINGS))
        async with text_call(server.service(), look_ahead=look_ahead) as call:
            await talk(call, 1)
            await call.say("Perhaps a haircut.")
        counts.append(len(server.seen))
        assert set(server.checks) == {"json"}
    assert counts[0] == counts[1]


@pytest.mark.parametrize(
    ("provider", "settings"),
    [(Gemma, {"model": "ours"}), (Nova, {"model": "ours"}), (Groq, {"kind": OpenAILLMService})],
)
async def test_a_rule_is_learnt_from_its_first_rejection(serve, provider, settings):
    server = await serve(provider, ForgetfulModel(MEANINGS))
    context = LLMContext([{"role": "assistant", "content": "Hello, this is the salon."}])
    async with text_call(server.service(**settings), context=context) as call:
        await talk(call)
        assert (saved(call), call.errors, call.llm.is_usable) == (BOOKED, [], True)
    # An early request may have gone out beside the first.
    assert len(server.broken) in (1, 2)
    server.broken.clear()


@pytest.mark.parametrize(
    ("address", "quirk"),
    [
        ("https://api.groq.com/openai/v1", Quirk.NO_EMPTY_REQUIRED),
        ("http://127.0.0.1:11434/v1", Quirk.ONE_AT_A_TIME),
    ],
)
async def test_a_provider_is_known_by_its_address(serve, address, quirk, monkeypatch):
    llm = (await serve(Chat, ScriptedModel())).service()
    assert quirks_of(llm) == frozenset()
    monkeypatch.setattr("pipecat_unmute.hosts.pipecat.private.address_of", lambda llm: address)
    assert quirk in quirks_of(llm)


def test_joined_messages_keep_their_images():
    image = {"type": "image_url", "image_url": {"url": "data:,"}}
    messages = [{"role": "user", "content": [image]}, {"role": "developer", "content": "Look."}]
    (joined,) = in_turns(messages, {Quirk.ALTERNATES})
    assert joined == {"role": "user", "content": [image, {"type": "text", "text": "Look."}]}


@on(Groq, Responses, ResponsesSocket)
async def test_an_optional_value_can_be_left_out(serve, provider):
    step = replace(DAY, assign=["day", Assign("name", optional=True)])
    model = ScriptedModel(BOOK, "Which day?", finish(day="2027-01-05", name=None), "Booked.")
    server = await serve(provider, model)
    async with text_call(server.service(), agent(step), look_ahead=False) as call:
        await call.say("I want to book.")
        assert (await call.say("Tuesday."), saved(call)) == (["Booked."], {"day": TUESDAY})


async def test_a_null_from_groq_leaves_an_app_tools_default_in_place(serve):
    weeks_asked = []

    async def look_up(params: FunctionCallParams, weeks: int = 2):
        """List the free days.

        Args:
            weeks: How far to look.
        """
        weeks_asked.append(weeks)
        await params.result_callback({"days": []})

    model = ScriptedModel(BOOK, ToolCall("look_up", {"weeks": None}), "Which day?")
    server = await serve(Groq, model)
    spec = agent(replace(DAY, tools=[look_up]))
    async with text_call(server.service(), spec, look_ahead=False) as call:
        assert (await call.say("I want to book."), weeks_asked) == (["Which day?"], [2])


@pytest.mark.parametrize("status", [400, 200], ids=["at once", "in the stream"])
async def test_a_failed_generation_is_asked_again_with_no_apology(serve, status):
    server = await serve(Groq, ObedientModel(MEANINGS))
    async with text_call(server.service(), agent(DAY, NAME), look_ahead=False) as call:
        await call.say("I want to book.")
        server.fault = once(Refusal(FAILED_GENERATION, status, "tool_use_failed"))
        assert await call.say("Tuesday.") == ["What is the name?"]
        assert (call.errors, call.llm.is_usable) == ([], True)


@every_api
async def test_a_long_rate_limit_gets_an_apology_at_once_and_stops_early_requests(serve, provider):
    server = await serve(provider, ObedientModel(MEANINGS))
    async with text_call(server.service()) as call:
        await talk(call, 1)
        server.fault = lambda seen: Refusal("Slow down.", 429, retry_after=60)
        assert await call.say("A haircut.") == [call.flows.tasks.gave_up_line]
        server.fault = lambda seen: None
        server.seen.clear()
        assert await call.say("A haircut.") == ["What is the day?"]
        await call.say("Perhaps Tuesday.")
        assert sum(request.moment.is_opening for request in server.of("reply")) == 1


@on(Chat, Responses, Claude)
async def test_a_short_rate_limit_is_waited_out(serve, provider):
    server = await serve(provider, ObedientModel(MEANINGS))
    async with text_call(server.service(), look_ahead=False) as call:
        server.fault = once(429)
        assert await talk(call, 1) == ["What is the service?"]


@on(Chat, Responses, Claude, Gemini)
async def test_a_json_check_fills_a_dict(serve, provider):
    class Order(BaseModel):
        counts: dict[str, int] | None = None

    step = TaskSpec("take_order", "Take the order.", assign=["counts"])
    checks = [finish(counts={"pizza": 2})]
    model = ScriptedModel(BOOK, "Your order?", "Noted.", "Thanks.", checks=checks)
    server = await serve(provider, model, forcing="rejects")
    async with text_call(server.service(), agent(step), CallState(Order), look_ahead=False) as call:
        await call.say("I want to book.")
        await call.say("Two of the pizza.")
        assert saved(call) == {"counts": {"pizza": 2}}
