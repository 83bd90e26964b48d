"""The processor finds its place in a pipeline, or says what to change."""

import pytest
from pipecat.frames.frames import EndFrame, LLMRunFrame
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import (
    LLMContextAggregatorPair,
    LLMUserAggregatorParams,
)
from pipecat.processors.filters.identity_filter import IdentityFilter
from pipecat.turns.user_turn_strategies import ExternalUserTurnStrategies
from pipecat.workers.runner import WorkerRunner
from salon import Booking, agent

from pipecat_unmute import CallState, ModelCallLLMService, UnmuteFlows
from pipecat_unmute.testing import ScriptedModel


async def run(order):
    turns = LLMUserAggregatorParams(user_turn_strategies=ExternalUserTurnStrategies())
    model, pair = ScriptedModel("Hello."), LLMContextAggregatorPair(LLMContext(), user_params=turns)
    parts = {
        "user": pair.user(),
        "flows": UnmuteFlows(agent(), state=CallState(Booking)),
        "llm": ModelCallLLMService(model),
        "assistant": pair.assistant(),
    }
    stages = [parts.get(name) or IdentityFilter() for name in order.split()]
    worker, errors = PipelineWorker(Pipeline([Pipeline(stages[:2]), *stages[2:]])), []
    worker.add_event_handler("on_pipeline_error", lambda _, frame: errors.append(frame.error))
    runner = WorkerRunner(handle_sigint=False)
    await runner.add_workers(worker)
    if "other" in order:
        await worker.queue_frames([LLMRunFrame(), EndFrame()])
    await runner.run()
    return model, errors


@pytest.mark.parametrize(
    ("order", "message"),
    [
        ("flows user llm assistant", "must follow the user aggregator"),
        ("user llm flows assistant", "must follow the user aggregator, before the LLM"),
        ("user flows assistant", "must come before the LLM service"),
        ("user flows llm", "needs the assistant aggregator"),
    ],
)
async def test_a_misplaced_processor_ends_the_call_and_says_what_to_change(order, message):
    _, errors = await run(order)
    assert message in errors[0]
    assert "aggregators.user(), flows, llm" in errors[0]


async def test_other_processors_and_nested_pipelines_may_sit_in_between():
    model, errors = await run("user other flows other llm assistant")
    assert ("receptionist" in model.requests[0].system, errors) == (True, [])
