"""Who answers the finish check, how it is asked, and what a bad answer changes."""

import json

import pytest
from pipecat.frames.frames import (
    FunctionCallFromLLM,
    LLMContextFrame,
    LLMFullResponseEndFrame,
    LLMFullResponseStartFrame,
    LLMTextFrame,
)
from pipecat.pipeline.llm_switcher import LLMSwitcher
from pipecat.services.deepseek.llm import DeepSeekLLMService
from pipecat.services.llm_service import LLMService
from provider_servers.base import Refusal
from provider_servers.chat import Chat
from provider_servers.claude import Claude
from provider_servers.gemini import Gemini
from provider_servers.responses import Responses
from salon import BOOK, DAY, MEANINGS, NAME, agent, events, finish, text_call

from pipecat_unmute import Checked, ModelCallLLMService, ModelRequest, Tool, ToolCall, limits
from pipecat_unmute.testing import ForgetfulModel, ScriptedModel

from .common import BOOKED, every_api, on, saved, talk


class OwnService(LLMService):
    """An app's own service, which answers context frames and nothing else."""

    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        if not isinstance(frame, LLMContextFrame):
            await self.push_frame(frame, direction)
            return
        context = frame.context
        tools = [
            Tool(tool.name, "", tool.to_default_dict()["parameters"])
            for tool in context.tools.standard_tools
        ]
        request = ModelRequest(self.settings.system_instruction, context.messages, tools)
        await self.push_frame(LLMFullResponseStartFrame())
        async for part in ForgetfulModel(MEANINGS).stream(request):
            if isinstance(part, str):
                await self.push_frame(LLMTextFrame(part))
            else:
                made = FunctionCallFromLLM(part.name, part.id, part.arguments, context)
                await self.run_function_calls([made])
        await self.push_frame(LLMFullResponseEndFrame())


class InferringService(OwnService):
    async def run_inference(self, context, max_tokens=None, system_instruction=None):
        return json.dumps({"decision": "finish", "values": {"service": "haircut"}})


def verdicts(call):
    return [event.verdict for event in events(call, Checked)]


def on_checks(fault):
    return lambda seen: None if seen.kind == "reply" else fault


@on(Chat, Gemini)
async def test_a_service_that_can_force_a_call_answers_its_own_checks(serve, provider):
    server, summarizer = await serve(provider, ForgetfulModel(MEANINGS)), ScriptedModel()
    async with text_call(server.service(), agent(summarizer=summarizer)) as call:
        await talk(call, 2)
        assert saved(call) == {"service": "haircut"}
    assert server.checks == ["forced"]
    assert [tool.name for tool in server.of("forced")[0].tools] == ["finish", "not_yet"]
    assert summarizer.check_requests == []


async def test_an_openai_compatible_service_answers_its_own_checks(serve):
    server = await serve(Chat, ForgetfulModel(MEANINGS), forcing="ignores")
    async with text_call(server.service(kind=DeepSeekLLMService)) as call:
        await talk(call, 3)
        assert call.step == "take_name"
    # Pipecat sends DeepSeek no response schema.
    assert server.checks == ["forced", "loose json", "loose json"]


@on(Responses, Claude)
async def test_the_summarizer_answers_for_a_service_that_cannot(serve, provider):
    server = await serve(provider, ForgetfulModel(MEANINGS))
    summarizer = ScriptedModel(checks=[finish(service="haircut")])
    async with text_call(server.service(), agent(summarizer=summarizer)) as call:
        await talk(call, 2)
        assert saved(call) == {"service": "haircut"}
    assert server.checks == []


@pytest.mark.parametrize(
    ("provider", "how"), [(Chat, "forced"), (Gemini, "forced"), (Claude, "json")]
)
async def test_the_summarizer_can_be_a_service_in_no_pipeline(serve, provider, how):
    server = await serve(provider, ForgetfulModel(MEANINGS))
    async with text_call(OwnService(), agent(summarizer=server.service())) as call:
        await talk(call)
        assert saved(call) == BOOKED
    assert [seen.kind for seen in server.seen] == [how] * 3


async def test_the_summarizer_can_be_a_switcher():
    summarizer = LLMSwitcher([ModelCallLLMService(ForgetfulModel(MEANINGS))])
    async with text_call(OwnService(), agent(summarizer=summarizer)) as call:
        await talk(call, 2)
        assert saved(call) == {"service": "haircut"}


@pytest.mark.parametrize("has_summarizer", [False, True])
async def test_run_inference_answers_when_no_summarizer_can(has_summarizer, logs):
    summarizer = OwnService() if has_summarizer else None
    async with text_call(InferringService(), agent(summarizer=summarizer)) as call:
        await talk(call, 2)
        assert saved(call) == {"service": "haircut"}
    assert logs == []


async def test_with_nobody_to_ask_there_is_no_check_and_one_warning(logs):
    async with text_call(OwnService()) as call:
        await talk(call, 2)
        assert await call.say("A colour.") == ["Noted."]
        await call.hang_up()
        assert saved(call) == {}
    (warning,) = logs
    assert "OwnService" in warning and "no finish check" in warning and "summarizer" in warning


@on(Chat, Gemini)
@pytest.mark.parametrize("forcing", ["ignores", "rejects"])
async def test_a_provider_that_will_not_force_is_asked_for_json_from_then_on(
    serve, provider, forcing
):
    server = await serve(provider, ForgetfulModel(MEANINGS), forcing=forcing)
    async with text_call(server.service()) as call:
        await talk(call)
        assert (saved(call), call.errors, call.llm.is_usable) == (BOOKED, [], True)
    assert server.checks == ["forced", "json", "json", "json"]


@every_api
async def test_a_provider_that_rejects_the_schema_gets_it_in_the_prompt_alone(serve, provider):
    server = await serve(provider, ForgetfulModel(MEANINGS), forcing="rejects", takes_schemas=False)
    async with text_call(server.service()) as call:
        await talk(call, 3)
        assert call.step == "take_name"
    assert [kind for kind in server.checks if kind != "forced"] == ["json", *["loose json"] * 2]


@pytest.mark.parametrize("status", [400, 200], ids=["at once", "in the stream"])
async def test_groqs_failed_generation_falls_back_for_that_check_alone(serve, status):
    server = await serve(Chat, ForgetfulModel(MEANINGS))
    failure = Refusal("Failed to call a function.", status, "tool_use_failed")
    server.fault = lambda seen: (
        failure if seen.kind == "forced" and len(server.checks) == 1 else None
    )
    async with text_call(server.service()) as call:
        await talk(call, 3)
        assert call.step == "take_name"
    assert server.checks == ["forced", "json", "forced"]


@pytest.mark.parametrize("forcing", ["honours", "ignores"])
async def test_the_apps_own_tool_options_stay_out_of_a_check(serve, forcing):
    server = await serve(Chat, ForgetfulModel(MEANINGS), forcing=forcing)
    extra = {"tool_choice": "auto", "parallel_tool_calls": False, "user": "salon"}
    async with text_call(llm := server.service(extra={**extra})) as call:
        await talk(call, 2)
        assert saved(call) == {"service": "haircut"}
    assert server.checks[0] == "forced"
    assert all(seen.body["user"] == "salon" for seen in server.seen)
    assert llm.settings.extra == extra


@every_api
async def test_a_bad_answer_to_a_check_changes_nothing(serve, provider, logs):
    server = await serve(provider, ForgetfulModel(MEANINGS))
    faults = [500, 429, "garbage", "empty", "prose"]
    async with text_call(server.service(), look_ahead=False) as call:
        await talk(call, 1)
        for fault in faults:
            server.fault = on_checks(fault)
            assert await call.say("A haircut.") == ["Noted."]
        assert verdicts(call) == ["failed"] * len(faults)
        assert (saved(call), call.errors, call.llm.is_usable) == ({}, [], True)
        server.fault = on_checks(None)
        assert await call.say("A haircut.") == ["Noted.", "What is the day?"]
    assert not any("haircut" in line for line in logs)


@every_api
async def test_a_check_that_hangs_runs_out_and_changes_nothing(serve, provider, monkeypatch):
    monkeypatch.setattr(limits, "CHECK_SECONDS", 0.05)
    server = await serve(provider, ForgetfulModel(MEANINGS))
    server.fault = on_checks("hang")
    async with text_call(server.service()) as call:
        assert await talk(call, 2) == ["What is the service?", "Noted."]
        assert (verdicts(call), saved(call), call.errors) == (["timed_out"], {}, [])
        server.fault = on_checks(None)


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        (ToolCall("finish", '{"day": "2027-01'), "failed"),
        (ToolCall("finish", '["2027-01-05"]'), "failed"),
        (ToolCall("leave_task"), "failed"),
        ([finish(day="2027-01-05"), ToolCall("not_yet")], "not_yet"),
        (["Done.", finish(day="2027-01-05")], "finish"),
        ('{"name": "finish", "arguments": {"day": "2027-01-05"}}', "finish"),
    ],
    ids=["cut off", "a list", "another tool", "both ways", "with words", "written as text"],
)
async def test_only_one_clear_finish_counts(serve, answer, verdict):
    model = ScriptedModel(BOOK, "Which day?", "Noted.", "Your name?", checks=[answer])
    server = await serve(Chat, model)
    async with text_call(server.service(), agent(DAY, NAME), look_ahead=False) as call:
        await call.say("I want to book.")
        heard = await call.say("Tuesday.")
        assert verdicts(call) == [verdict]
        assert heard == ["Noted.", *["Your name?"] * (verdict == "finish")]


async def test_a_turn_is_answered_while_the_last_check_is_still_out(serve):
    server = await serve(Chat, ForgetfulModel(MEANINGS))
    server.fault = on_checks("hang")
    async with text_call(server.service()) as call:
        await talk(call, 1)
        await call.say("A haircut.", wait=False)
        await call.until(lambda: server.checks)
        server.fault = on_checks(None)
        assert (await call.say("A colour."))[-1] == "What is the day?"
        assert saved(call) == {"service": "colour"}
