"""The app's own service set-up: its instruction, its updates, a switcher, a realtime service."""

import pytest
from openai.resources.chat.completions import AsyncCompletions
from pipecat.frames.frames import LLMUpdateSettingsFrame, ManuallySwitchServiceFrame
from pipecat.pipeline.llm_switcher import LLMSwitcher
from pipecat.pipeline.service_switcher import ServiceSwitcherStrategyFailover
from pipecat.services.openai.realtime.llm import OpenAIRealtimeLLMService
from pipecat.services.openai.responses.llm import OpenAIResponsesLLMService
from pipecat.services.settings import LLMSettings
from provider_servers.chat import Chat
from provider_servers.claude import Claude
from provider_servers.gemini import Gemini
from provider_servers.responses import Responses
from salon import BOOK, MEANINGS, TUESDAY, agent, finish, text_call

from pipecat_unmute import ToolCall
from pipecat_unmute.hosts.pipecat.side import as_side_model, can_ask_early
from pipecat_unmute.steps import wording
from pipecat_unmute.testing import ForgetfulModel, ObedientModel, ScriptedModel

from .common import BOOKED, LOOK_UP, every_api, every_provider, saved, talk

PROMPT = "You are a salon's receptionist."


def leads(server):
    return {tuple(seen.request.system.split("\n\n")[:2]) for seen in server.seen}


@every_provider
async def test_the_services_instruction_leads_every_request_and_can_be_changed(serve, provider):
    server = await serve(provider, ForgetfulModel(MEANINGS))
    async with text_call(llm := server.service(system_instruction="Be brief.")) as call:
        await talk(call, 2)
        assert server.checks and leads(server) == {("Be brief.", PROMPT)}
        assert llm.settings.system_instruction == "Be brief."
        server.seen.clear()
        update = LLMUpdateSettingsFrame(delta=LLMSettings(system_instruction="Be warm."))
        await call.worker.queue_frame(update)
        await call.wait()
        assert await call.say("Tuesday.") == ["Noted.", "What is the name?"]
        assert server.checks and leads(server) == {("Be warm.", PROMPT)}
        assert llm.settings.system_instruction == "Be warm."


async def test_an_instruction_that_is_also_the_prompt_is_sent_once(serve):
    server = await serve(Chat, ForgetfulModel(MEANINGS))
    async with text_call(server.service(system_instruction=PROMPT)) as call:
        await talk(call, 2)
    assert {seen.request.system.count(PROMPT) for seen in server.seen} == {1}


@every_api
async def test_a_decision_beside_a_live_reply_does_not_get_that_replys_prompt(serve, provider):
    server = await serve(provider, ObedientModel(MEANINGS))
    async with text_call(llm := server.service(system_instruction="Be brief.")) as call:
        await talk(call, 1)
        server.seen.clear()
        server.fault = lambda seen: "hang" if seen.kind == "reply" else None
        await call.say("A haircut.", wait=False)
        await call.until(lambda: len(server.seen) == 2)
        await call.flows.settle()
        assert saved(call) == {"service": "haircut"}
        (decision,) = server.of("forced", "json")
        assert decision.system.startswith(f"Be brief.\n\n{PROMPT}")
        assert wording.END_BY_FINISH not in decision.system
    assert llm.settings.system_instruction == "Be brief."


async def test_a_switcher_moves_replies_and_checks_to_the_active_service(serve):
    servers = [await serve(kind, ForgetfulModel(MEANINGS)) for kind in (Chat, Claude, Gemini)]
    llms = [server.service() for server in servers]
    async with text_call(LLMSwitcher(llms)) as call:
        await talk(call, 2)
        for llm, line in [(llms[1], "Tuesday."), (llms[2], "Dana.")]:
            await call.worker.queue_frame(ManuallySwitchServiceFrame(service=llm))
            await call.wait()
            await call.say(line)
        assert (saved(call), call.heard[-1]) == (BOOKED, "Is there anything else?")
    assert [server.checks for server in servers] == [["forced"], ["json"], ["forced"]]


@pytest.mark.parametrize("order", [(Gemini, Claude), (Claude, Responses), (Responses, Gemini)])
async def test_one_providers_calls_and_thoughts_do_not_trouble_the_next(serve, order):
    look = ToolCall("free_days"), "Tuesday is free."
    model = ScriptedModel(BOOK, *look, *look, finish(day="2027-01-05"), "Booked.")
    llms = [(await serve(kind, model, thinks=True)).service() for kind in order]
    async with text_call(LLMSwitcher(llms), agent(LOOK_UP), look_ahead=False) as call:
        await call.say("I want to book.")
        await call.worker.queue_frame(ManuallySwitchServiceFrame(service=llms[1]))
        await call.wait()
        assert await call.say("Look again.") == ["Tuesday is free."]
        assert await call.say("Tuesday.") == ["Booked."]
        assert saved(call) == {"day": TUESDAY}


async def test_a_failover_keeps_the_step_and_its_values(serve):
    first, second = [await serve(kind, ObedientModel(MEANINGS)) for kind in (Chat, Gemini)]
    switcher = LLMSwitcher([first.service(), second.service()], ServiceSwitcherStrategyFailover)
    async with text_call(switcher) as call:
        await talk(call, 2)
        first.fault = lambda seen: 401
        assert await call.say("Tuesday.") == [call.flows.tasks.gave_up_line]
        assert await call.say("Tuesday.") == ["What is the name?"]
        assert saved(call) == {"service": "haircut", "day": TUESDAY}


async def test_a_realtime_service_is_refused_with_what_to_use_instead(serve):
    server = await serve(Chat, ScriptedModel())
    llm = OpenAIRealtimeLLMService(api_key="test", base_url=server.url.replace("http", "ws"))
    async with text_call(llm) as call:
        await call.until(lambda: call.is_over)
        assert any("is a realtime service" in e and "a text LLM service" in e for e in call.errors)


@pytest.mark.parametrize(("base_url", "is_asked"), [(None, False), ("http://127.0.0.1:9/v1", True)])
def test_a_moved_websocket_service_sends_nothing_to_the_default_host(
    base_url, is_asked, monkeypatch
):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    llm = OpenAIResponsesLLMService(api_key="none", ws_url="ws://127.0.0.1:9", base_url=base_url)
    assert (can_ask_early(llm), as_side_model(llm) is not None) == (is_asked, is_asked)


@pytest.mark.parametrize("traced", [False, True])
async def test_a_tracer_that_wraps_the_sdk_still_sees_the_messages(serve, traced, monkeypatch):
    seen, create = [], AsyncCompletions.create

    async def tracer(self, **params):
        seen.append(params["messages"])
        return await create(self, **params)

    if traced:
        monkeypatch.setattr(AsyncCompletions, "create", tracer)
    server = await serve(Chat, ObedientModel(MEANINGS))
    async with text_call(server.service()) as call:
        assert await call.say("I want to book.") == ["What is the service?"]
    assert [bool(messages) for messages in seen] == [True, True] * traced
