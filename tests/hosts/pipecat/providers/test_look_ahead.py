"""Early requests on real services: what is sent, what happens on a failure, and the metrics."""

import asyncio

from pipecat.adapters.llm.schemas.direct_function import tool_options
from pipecat.metrics.metrics import LLMUsageMetricsData, TTFBMetricsData
from pipecat.processors.aggregators.llm_context import LLMContext
from provider_servers.base import PROMPT_TOKENS
from salon import MEANINGS, text_call

from pipecat_unmute.testing import ObedientModel

from .common import every_api, every_provider, metered_call, reported, talk


def opens_the_day(seen):
    return "Ask which day." in seen.request.system and seen.request.moment.is_opening


def hold_reply_until_asked_early(server, then=None):
    """The answer to "A haircut." waits for the early request, which proves that they overlap."""
    asked = asyncio.Event()

    def fault(seen):
        if not opens_the_day(seen):
            return asked
        is_first = not asked.is_set()
        asked.set()
        return then if is_first else None

    server.fault = fault


@every_provider
async def test_the_next_opening_is_requested_once_and_beside_the_reply(serve, provider):
    server = await serve(provider, ObedientModel(MEANINGS))
    async with text_call(server.service()) as call:
        await talk(call, 1)
        hold_reply_until_asked_early(server)
        assert await call.say("A haircut.") == ["What is the day?"]
    assert len(server.seen) == 4


@every_api
async def test_an_early_request_is_the_one_that_would_have_been_sent(serve, provider):
    @tool_options(cancel_on_interruption=False, cancellable_by_llm=True)
    async def send_text(params):
        """Send the caller a text."""

    bodies = []
    for look_ahead in (True, False):
        server = await serve(provider, ObedientModel(MEANINGS))
        llm, context = server.service(system_instruction="Be brief."), LLMContext(tools=[send_text])
        llm.append_system_instruction("Use no symbols.")
        async with text_call(llm, context=context, look_ahead=look_ahead) as call:
            await talk(call, 3)
        bodies.append(sorted((seen.body for seen in server.seen), key=str))
    assert bodies[0] == bodies[1]


@every_provider
async def test_a_failed_early_request_is_asked_again_and_leaves_no_trace(serve, provider):
    server = await serve(provider, ObedientModel(MEANINGS))
    async with text_call(server.service()) as call:
        await talk(call, 1)
        hold_reply_until_asked_early(server, then=400)
        assert await call.say("A haircut.") == ["What is the day?"]
        assert (call.errors, call.llm.is_usable) == ([], True)
    assert len([*filter(opens_the_day, server.seen)]) == 2


@every_provider
async def test_a_used_early_request_is_measured_like_any_other(serve, provider):
    server = await serve(provider, ObedientModel(MEANINGS))
    async with metered_call(server.service()) as call:
        await talk(call)
    usage = reported(call, LLMUsageMetricsData)
    assert len(server.seen) == 8
    assert [tokens.prompt_tokens for tokens in usage] == [PROMPT_TOKENS] * 8
    assert len(reported(call, TTFBMetricsData)) == 8


@every_api
async def test_a_discarded_early_request_reports_its_usage_and_is_not_heard(serve, provider):
    server, reply = await serve(provider, ObedientModel(MEANINGS)), asyncio.Event()
    async with metered_call(server.service()) as call:
        await talk(call, 1)
        call.metrics.clear()
        server.fault = lambda seen: None if opens_the_day(seen) else reply
        # These words look like the answer, and the model takes them for none.
        await call.say("Perhaps a haircut.", wait=False)
        await call.until(lambda: reported(call, LLMUsageMetricsData))
        reply.set()
        await call.wait()
        assert call.heard == ["What is the service?"] * 2
        assert "day" not in str(call.context.messages)
        assert len(reported(call, LLMUsageMetricsData)) == 2 + server.checks.count("forced")
        assert len(reported(call, TTFBMetricsData)) == 1
