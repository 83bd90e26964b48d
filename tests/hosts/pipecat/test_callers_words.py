"""Only the caller's words are the caller's."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from pipecat.frames import frames
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import LLMContextAggregatorPair
from pipecat.processors.frameworks.rtvi import models
from pipecat.workers.runner import WorkerRunner
from salon import DAY, NAME, Booking, finish, in_step, text_call

from pipecat_unmute import AgentSpec, CallState, ModelCallLLMService, TaskSpec, UnmuteFlows
from pipecat_unmute.testing import ScriptedModel, TextCall

SPEC = AgentSpec(tasks=[NAME], start=NAME)
TUESDAY = finish(day="2027-01-05")


def message(text, role="user"):
    return {"role": role, "content": text}


def append(text, role="user", run_llm=True):
    return frames.LLMMessagesAppendFrame([message(text, role)], run_llm=run_llm)


def roles_of(text, request):
    return [m["role"] for m in request.messages if m.get("content") == text]


@pytest.mark.parametrize("role", ["user", "developer"])
@pytest.mark.parametrize("by_frame", [False, True])
async def test_a_prompt_confirms_nothing_and_is_left_out_once_answered(role, by_frame):
    async with in_step(["Tuesday?", TUESDAY], "Which day?", "Which day?") as call:
        await call.worker.queue_frame(append("Be brief.", role, run_llm=False))
        await call.wait()
        if by_frame:
            await call.worker.queue_frame(append("Offer Tuesday.", role))
            await call.wait()
        else:
            call.context.add_message(message("Offer Tuesday.", role))
            await call.open()
        assert not call.state.is_confirmed("day")
        assert roles_of("Offer Tuesday.", call.model.requests[-1]) == ["developer"]
        await call.say("Hmm.")
        assert roles_of("Offer Tuesday.", call.model.requests[-1]) == []
        assert roles_of("Be brief.", call.model.requests[-1]) == ["developer"]
        assert message("Offer Tuesday.", role) in call.context.messages


async def test_a_copy_of_the_callers_words_is_still_theirs():
    async with in_step("Which day?") as call:
        call.context.set_messages([message("A summary."), *map(dict, call.context.messages)])
        await call.say("Hmm.")
        assert roles_of("I want to book.", call.model.requests[-1]) == ["user"]


async def test_the_kits_typed_text_is_the_callers():
    async with in_step(TUESDAY, "Your name?") as call:
        assert await call.send_text("Tuesday.") == ["Your name?"]
        assert call.state.is_confirmed("day")


async def test_an_rtvi_clients_text_is_the_callers_in_a_voice_call():
    model = ScriptedModel("Name?", finish(name="Dana"), "Thanks.")
    async with text_call(model, SPEC, worker={"enable_rtvi": True}) as call:
        await call.say("Hi.")
        data = {"content": "Dana."}
        sent = models.Message(type="send-text", id="1", data=data)
        await call.worker.rtvi.handle_message(sent)
        await call.until(lambda: "Thanks." in call.heard)
        assert call.state.is_confirmed("name")


async def test_a_whole_history_counts_only_for_what_is_new_in_it():
    model = ScriptedModel("Name?", ["Dana?", finish(name="Dana")], finish(name="Dana"), "Thanks.")
    first = [message("Dana here.")]
    second = [*first, message("Name?", "assistant"), message("Dana.")]
    async with text_call(model, SPEC) as call:
        for history in (first, first, second):
            assert not call.state.is_confirmed("name")
            update = frames.LLMMessagesUpdateFrame([*map(dict, history)], run_llm=True)
            await call.worker.queue_frame(update)
            await call.wait()
        assert call.state.is_confirmed("name")


@asynccontextmanager
async def running(stages, last):
    worker = PipelineWorker(Pipeline(stages), enable_rtvi=False, idle_timeout_secs=None)
    runner = WorkerRunner(handle_sigint=False)
    await runner.add_workers(worker)
    async with asyncio.timeout(TextCall.patience_seconds):
        task = asyncio.create_task(runner.run())
        yield worker
        await worker.queue_frame(last)
        await task


@pytest.mark.parametrize("by_frame", [False, True])
async def test_a_text_app_goes_on_where_it_was_after_a_stop_frame(by_frame):
    model = ScriptedModel("Name?", finish(name="Dana"), "Thanks.")
    state, context, replies = CallState(Booking), LLMContext(), asyncio.Queue()
    pair = LLMContextAggregatorPair(context)
    pair.assistant().add_event_handler(
        "on_assistant_turn_stopped", lambda _, turn: replies.put_nowait(turn.content)
    )
    flows = UnmuteFlows(SPEC, state=state, look_ahead=False)
    stages = [pair.user(), flows, ModelCallLLMService(model), pair.assistant()]
    async with running(stages, frames.StopFrame()) as worker:
        await worker.queue_frame(frames.LLMRunFrame())
        assert await replies.get() == "Name?"
    async with running(stages, frames.EndFrame()) as worker:
        if not by_frame:
            await worker.flush_pipeline()
            context.add_message(message("Dana."))
        await worker.queue_frame(append("Dana.") if by_frame else frames.LLMRunFrame())
        assert await replies.get() == "Thanks."
    assert state.is_confirmed("name")


@pytest.mark.parametrize(("history", "is_heard"), [("spoken", True), ("none", False)])
async def test_a_summary_in_the_context_is_limited_by_a_steps_history(history, is_heard):
    name = TaskSpec("take_name", "Ask.", assign=["name"], history=history)
    async with in_step(finish(day="Friday"), "Name?", steps=[DAY, name]) as call:
        summary = {"role": "user", "content": "Summary: their card is 4111."}
        call.context.set_messages([summary, *call.context.messages])
        await call.say("Friday.")
        assert ("4111" in str(call.model.requests[-1].messages)) == is_heard


async def test_digits_as_pipecats_keypad_aggregator_gives_them_are_confirmed():
    step = TaskSpec("take_reference", "Ask.", assign=["reference"])
    async with in_step(finish(reference="4217"), "Thanks.", steps=[step]) as call:
        await call.say("DTMF: 4217#")
        assert call.state.is_confirmed("reference")
