"""The last decision reaches the provider however the call ends."""

import pytest
from provider_servers.chat import Chat
from provider_servers.claude import Claude
from provider_servers.gemini import Gemini
from salon import FRIDAY, MEANINGS, agent, text_call

from pipecat_unmute import limits
from pipecat_unmute.testing import EagerModel

from .common import every_api, every_provider, on


async def hold_a_day_and_start_to_correct_it(call):
    await call.say("I want to book.")
    assert await call.say("A haircut on Tuesday.") == ["I have 2027-01-05. Is that right?"]
    await call.start_speaking("No, Friday.")


@every_provider
@pytest.mark.parametrize("how", ["end", "cancel", "settle"])
async def test_a_last_correction_is_saved(serve, provider, how):
    server = await serve(provider, EagerModel(MEANINGS))
    async with text_call(server.service()) as call:
        await hold_a_day_and_start_to_correct_it(call)
        if how == "settle":
            await call.flows.settle()
            assert call.state.values.day == FRIDAY
        end = await call.hang_up("end" if how == "end" else "cancel")
        assert (end.values.day, end.confirmed, end.dropped) == (FRIDAY, {"service"}, ())
        assert (len(server.checks), call.errors) == (1, [])


@pytest.mark.parametrize("forcing", ["honours", "rejects"])
async def test_google_is_still_asked_once_its_client_is_closed(serve, forcing):
    server = await serve(Gemini, EagerModel(MEANINGS), forcing=forcing)
    async with text_call(llm := server.service()) as call:
        await hold_a_day_and_start_to_correct_it(call)
        await llm._close_client()
        assert (await call.hang_up()).values.day == FRIDAY
        assert (await call.hooks.end()).values.day == FRIDAY
        assert llm._client is None


@on(Chat, Gemini)
async def test_a_shared_summarizer_settles_one_call_after_another(serve, provider):
    live, other = [await serve(kind, EagerModel(MEANINGS)) for kind in (Claude, provider)]
    spec = agent(summarizer=other.service())
    for _ in range(2):
        async with text_call(live.service(), spec) as call:
            await hold_a_day_and_start_to_correct_it(call)
            assert (await call.hang_up()).values.day == FRIDAY
    assert other.checks == ["forced"] * 2


@every_api
@pytest.mark.parametrize(("fault", "reason"), [(500, "failed"), ("hang", "timed_out")])
async def test_a_decision_that_does_not_come_drops_the_held_value(
    serve, provider, fault, reason, monkeypatch
):
    if fault == "hang":
        monkeypatch.setattr(limits, "SETTLE_SECONDS", 0.05)
    server = await serve(provider, EagerModel(MEANINGS))
    async with text_call(server.service()) as call:
        await hold_a_day_and_start_to_correct_it(call)
        server.fault = lambda seen: fault
        end = await call.hang_up()
        assert (end.values.service, end.values.day) == ("haircut", None)
        assert [(dropped.step, dropped.reason) for dropped in end.dropped] == [
            ("choose_day", reason)
        ]
