"""LiveKit's real OpenAI plugin, against a server on loopback."""

from contextlib import asynccontextmanager

import pytest
from livekit.plugins import openai
from provider_servers.chat import Chat
from salon import DAY, MEANINGS, SERVICE, TUESDAY, agent

from pipecat_unmute import Checked, Requested, TaskSpec, testing

from .calls import livekit_call

LINES = ["I want to book.", "A haircut.", "Tuesday.", "Dana."]


@asynccontextmanager
async def served(model, **habits):
    server = Chat(model, **habits)
    await server.start()
    llm = openai.LLM(api_key="test", base_url=server.url)
    try:
        yield server, llm
        assert not server.broken
    finally:
        await llm.aclose()
        await server.stop()


@pytest.mark.parametrize("habit", ["Obedient", "Chatty", "Forgetful", "Eager", "Silent"])
async def test_each_weak_model_books(habit):
    model = getattr(testing, f"{habit}Model")(MEANINGS)
    async with served(model) as (_, llm), livekit_call(llm) as call:
        for line in LINES:
            await call.say(line)
        end = await call.hang_up()
    assert (end.values.day, end.confirmed) == (TUESDAY, {"service", "day", "name"})
    assert not call.errors


@pytest.mark.parametrize("forcing", ["ignores", "rejects"])
async def test_a_server_that_cannot_force_a_call_is_asked_for_json(forcing):
    model = testing.ForgetfulModel(MEANINGS)
    async with served(model, forcing=forcing) as (server, llm), livekit_call(llm) as call:
        for line in LINES[:3]:
            await call.say(line)
        assert (call.state.values.day, server.checks[-1]) == (TUESDAY, "loose json")
        assert not call.errors


async def test_failed_checks_and_early_requests_are_no_errors_of_the_session():
    model = testing.ForgetfulModel(MEANINGS)
    async with served(model) as (server, llm), livekit_call(llm) as call:
        await call.say("I want to book.")
        server.fault = lambda seen: (
            500 if seen.kind != "reply" or "Ask which day" in seen.request.system else None
        )
        for _ in range(6):
            await call.say("A haircut.")
        verdicts = [event.verdict for event in call.events if isinstance(event, Checked)]
        assert verdicts.count("failed") == 6
        assert (call.errors, call.is_over) == ([], False)
        server.fault = lambda seen: None
        await call.say("A haircut.")
        assert call.step == "choose_day"


async def test_side_requests_count_in_the_sessions_usage():
    model = testing.ForgetfulModel(MEANINGS)
    async with served(model) as (server, llm), livekit_call(llm, look_ahead=False) as call:
        usage = []
        llm.on("metrics_collected", usage.append)
        for line in LINES[:2]:
            await call.say(line)
        assert len(usage) == len(server.seen) > len(server.of("reply"))


async def test_a_livekit_llm_can_be_the_summarizer():
    day = TaskSpec(DAY.name, DAY.instructions, assign=["day"], history="summary")
    model = testing.ObedientModel(MEANINGS)
    async with served(testing.ScriptedModel("They want a haircut.")) as (_, summarizer):
        async with livekit_call(model, agent(SERVICE, day, summarizer=summarizer)) as call:
            requests = []
            call.hooks.on(Requested)(requests.append)
            for line in LINES[:2]:
                await call.say(line)
        assert "They want a haircut." in requests[-1].request.system
