"""`ModelCallLLMService` as an ordinary Pipecat service."""

import pytest
from pipecat.metrics.metrics import TTFBMetricsData
from pipecat.processors.aggregators.llm_context import LLMContext
from salon import MEANINGS, text_call

from pipecat_unmute import ModelCallLLMService
from pipecat_unmute.testing import ObedientModel, ScriptedModel

from .common import metered_call, reported, talk


def test_anything_but_a_model_call_is_refused():
    with pytest.raises(TypeError, match=r"an object with stream\(\)"):
        ModelCallLLMService("gpt-4.1")


async def test_run_inference_passes_on_the_prompt_and_the_schema():
    model = ScriptedModel(["Hel", "lo."], checks=["{}"])
    llm = ModelCallLLMService(model, system_instruction="Be brief.")
    context, schema = LLMContext([{"role": "user", "content": "Hi."}]), {"type": "object"}
    assert await llm.run_inference(context) == "Hello."
    assert await llm.run_inference(context, None, "As JSON.", schema) == "{}"
    (plain,), (structured,) = model.requests, model.check_requests
    assert (plain.system, plain.messages) == ("Be brief.", context.messages)
    assert (structured.system, structured.response_schema) == ("As JSON.", schema)


async def test_a_models_error_is_reported_without_its_text():
    async with text_call(ScriptedModel(ValueError("Dana"))) as call:
        assert await call.say("I am Dana.") == [call.flows.tasks.gave_up_line]
        assert call.errors == ["The model failed with ValueError."]


async def test_each_reply_reports_one_time_to_first_byte():
    async with metered_call(ModelCallLLMService(ObedientModel(MEANINGS))) as call:
        await talk(call, 2)
    assert len(reported(call, TTFBMetricsData)) == 4
