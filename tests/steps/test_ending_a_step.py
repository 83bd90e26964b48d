import asyncio
import json

import pytest
from pipecat.frames.frames import InterruptionFrame, LLMMessagesAppendFrame, LLMRunFrame
from pydantic import BaseModel, model_validator
from salon import (
    BOOK,
    DAY,
    NAME,
    SERVICE,
    TUESDAY,
    Booking,
    agent,
    events,
    finish,
    in_step,
    results,
    text_call,
    tool_names,
)

from pipecat_unmute import (
    AgentSpec,
    Assign,
    CallState,
    ModelCallLLMService,
    Origin,
    Saved,
    StepEnded,
    TaskSpec,
    ToolCall,
    limits,
)
from pipecat_unmute.testing import ScriptedModel

LEAVE = ToolCall("leave_task", {"request": "opening hours"})


async def test_the_main_agent_is_offered_each_task_that_has_a_when():
    cancel = TaskSpec("cancel", "Cancel it.", when="They want to cancel.")
    spec = AgentSpec(tasks=[*agent().tasks, cancel, TaskSpec("greet", "Greet.")], start="greet")
    model = ScriptedModel(ToolCall("leave_task"), "How can I help?")
    async with text_call(model, spec) as call:
        await call.say("Hello.")
        assert [(t.name, t.description) for t in model.requests[1].tools] == [
            ("book", "They want to book."),
            ("cancel", "They want to cancel."),
        ]


async def test_only_a_later_step_is_offered_going_back():
    async with in_step(finish(day="2027-01-05"), "Your name?") as call:
        await call.say("Tuesday.")
        assert tool_names(call.model.requests[1]) == ["finish", "leave_task"]
        assert tool_names(call.model.requests[3]) == ["finish", "leave_task", "go_back_to_step"]


async def test_the_services_instruction_and_the_prompt_lead_every_request():
    model = ScriptedModel(BOOK, "Which service?", "Noted.")
    llm = ModelCallLLMService(model, system_instruction="Be brief.")
    async with text_call(llm) as call:
        await call.say("I want to book.")
        await call.say("A haircut.")
        for request in [*model.requests, model.check_requests[0]]:
            assert request.system.startswith("Be brief.\n\nYou are a salon's receptionist.")
        assert "Today is Monday 2027-01-04" in model.requests[1].system
        assert "Ask which service." in model.requests[1].system
        assert llm.settings.system_instruction == "Be brief."


async def test_a_finish_saves_a_typed_and_confirmed_value():
    async with in_step(finish(day="2027-01-05"), "Your name?") as call:
        assert await call.say("Tuesday.") == ["Your name?"]
        assert events(call, Saved) == [Saved("choose_day", {"day": TUESDAY}, "finish", True)]
        assert call.state.is_confirmed("day")
        assert call.state.origin("day") == Origin("finish", "choose_day")


async def test_the_apps_context_holds_only_what_was_said():
    async with in_step(finish(day="nonsense"), finish(day="2027-01-05"), "Your name?") as call:
        await call.say("Tuesday.")
        said = ["I want to book.", "The question?", "Tuesday.", "Your name?"]
        assert [message["content"] for message in call.context.messages] == said


async def test_a_save_is_all_or_nothing_and_the_refusal_names_the_field():
    both = TaskSpec("both", "Ask both.", assign=["name", "service"])
    async with in_step(finish(name="Dana", service="perm"), "Which?", steps=[both]) as call:
        await call.say("Dana, a perm.")
        assert call.state.values == Booking()
        (refusal,) = results(call.model.requests[-1])
        assert json.loads(refusal) == {"refused": "service: it must be one of: haircut, colour"}


async def test_a_cross_field_validator_refuses_with_its_own_reason():
    class Trip(BaseModel):
        out: int | None = 5
        back: int | None = None

        @model_validator(mode="after")
        def ordered(self):
            if self.back is not None and self.back < self.out:
                raise ValueError("back comes before out")
            return self

    steps = [TaskSpec("back", "Ask.", assign=["back"])]
    async with in_step(finish(back=3), "When?", steps=steps, state=CallState(Trip)) as call:
        await call.say("The third.")
        assert "back comes before out" in results(call.model.requests[-1])[0]
        assert call.state.values.back is None


@pytest.mark.parametrize("absent", [{}, {"name": None}, {"name": " "}, {"name": "NULL"}])
async def test_an_absent_optional_value_keeps_the_saved_one(absent):
    step = TaskSpec("both", "Ask.", assign=["day", Assign("name", optional=True)])
    state = CallState(Booking, {"name": "Dana"})
    async with in_step(finish(day="2027-01-05", **absent), "Done.", steps=[step], state=state) as c:
        await c.say("Tuesday.")
        assert (state.values.name, state.values.day) == ("Dana", TUESDAY)
        assert not state.is_confirmed("name")


@pytest.mark.parametrize("arguments", [["Tuesday"], "Tuesday", None, 3])
async def test_arguments_that_are_no_object_are_refused(arguments):
    async with in_step(ToolCall("finish", arguments), "Which day?") as call:
        assert await call.say("Tuesday.") == ["Which day?"]
        assert "must be a JSON object" in results(call.model.requests[-1])[0]


async def test_a_value_past_the_limit_is_refused_and_kept_out_of_the_next_request():
    async with in_step(finish(name="x" * 1_000_000), "Shorter?", steps=[NAME]) as call:
        await call.say("A long name.")
        assert "name: it is longer than the limit of 4000" in results(call.model.requests[-1])[0]
        assert len(str(call.model.requests[-1].messages)) < 2000


async def test_a_second_finish_in_a_reply_is_taken_if_the_first_was_refused():
    async with in_step([finish(day="soon"), finish(day="2027-01-05")], "Your name?") as call:
        assert await call.say("Tuesday.") == ["Your name?"]
        assert call.state.values.day == TUESDAY


async def test_words_with_a_refused_finish_are_put_right_only_once():
    bad = ["Saving.", finish(day="soon")]
    async with in_step(bad, bad, bad) as call:
        assert await call.say("Soon.") == ["Saving.", "Saving."]


async def test_leaving_keeps_earlier_values_and_starting_again_resumes():
    replies = [finish(day="2027-01-05"), "Your name?", LEAVE, "Nine to five.", BOOK, "Name, then?"]
    async with in_step(*replies) as call:
        await call.say("Tuesday.")
        assert await call.say("When are you open?") == ["Nine to five."]
        assert '"opening hours"' in call.model.requests[-1].system
        assert (call.step, call.state.values.day) == (None, TUESDAY)
        assert events(call, StepEnded)[-1] == StepEnded("book", "take_name", "left")
        await call.say("Carry on.")
        assert call.step == "take_name"


@pytest.mark.parametrize("ending", [LEAVE, finish(name="Dana")])
async def test_a_task_is_not_started_again_in_the_turn_that_ended_it(ending):
    async with in_step(ending, BOOK, "Anything else?", steps=[NAME]) as call:
        assert await call.say("Dana, book it.") == ["Anything else?"]
        assert call.step is None


async def test_a_finished_task_can_run_again_from_its_start():
    replies = [finish(name="Dana"), "Anything else?", BOOK, "Name?", finish(name="Kim"), "Done."]
    async with in_step(*replies, steps=[NAME]) as call:
        for line in ("Dana.", "One more.", "Kim."):
            await call.say(line)
        assert [saved.values["name"] for saved in events(call, Saved)] == ["Dana", "Kim"]
        assert "Finished in this call: book" in call.model.requests[-4].system


async def test_words_that_began_before_the_opening_played_do_not_count_in_the_step():
    replies = [finish(service="haircut"), "Which day?", finish(day="2027-01-05"), "Tuesday?"]
    async with in_step(*replies, steps=[SERVICE, DAY]) as call:
        call.pause_audio(before="start")
        await call.say("A haircut.")
        await call.start_speaking("On Tuesday.")
        await call.resume_audio()
        assert await call.stop_speaking() == ["Tuesday?"]
        assert call.state.values.day is None


async def test_a_barge_in_on_an_opening_that_has_begun_counts_in_the_step():
    replies = [finish(service="haircut"), "Which day?", finish(day="2027-01-05"), "Done."]
    async with in_step(*replies, steps=[SERVICE, DAY]) as call:
        call.pause_audio(before="end")
        await call.say("A haircut.")
        await call.say("Tuesday.")
        assert call.state.is_confirmed("day")


async def test_a_cough_that_cancels_the_reply_does_not_lose_the_turn():
    async with in_step(asyncio.Event(), finish(day="2027-01-05"), "Your name?") as call:
        await call.say("Tuesday.", wait=False)
        await call.until(lambda: len(call.model.requests) == 3)
        assert await call.say("") == ["Your name?"]
        assert call.state.is_confirmed("day")


async def test_rounds_with_no_caller_turn_are_capped():
    async with in_step(*[finish(day="soon")] * 50) as call:
        assert await call.say("Soon.") == [call.flows.tasks.gave_up_line]
        assert len(call.model.requests) == 2 + limits.MAX_ROUNDS


@pytest.mark.parametrize("goodbye", ["Goodbye.", ["Goodbye.", BOOK]])
async def test_a_group_can_end_the_call_after_a_goodbye(goodbye):
    async with in_step(finish(name="Dana"), goodbye, spec=agent(NAME, then="end")) as call:
        await call.say("Dana.")
        await call.until(lambda: call.is_over)
        assert call.heard[-1] == "Goodbye."
        assert not call.model.requests[-1].tools


async def test_typed_text_from_a_client_counts_as_the_callers_turn():
    async with in_step(finish(day="2027-01-05"), "Your name?") as call:
        typed = [{"role": "user", "content": "Tuesday."}]
        await call.worker.queue_frame(LLMMessagesAppendFrame(typed, run_llm=True))
        assert await call.wait() == ["Your name?"]
        assert call.state.is_confirmed("day")


async def test_a_second_run_does_not_confirm_a_mix_of_two():
    replies = [finish(day="2027-01-05"), "?", finish(name="Dana"), "?", BOOK, "?"]
    async with in_step(*replies, finish(day="2027-01-08"), "?") as call:
        for line in ("Tuesday.", "Dana.", "One more.", "Friday."):
            await call.say(line)
        assert (await call.hang_up()).confirmed == {"day"}


async def test_the_apps_own_interruption_of_the_goodbye_still_ends_the_call():
    async with in_step(finish(name="Dana"), "Goodbye.", spec=agent(NAME, then="end")) as call:
        call.pause_audio()
        await call.say("Dana.")
        await call.worker.queue_frame(InterruptionFrame())
        await call.until(lambda: call.is_over)
        assert call.state.is_confirmed("name")


async def test_a_rewritten_context_is_no_caller_turn():
    async with in_step(["Tuesday?", finish(day="2027-01-05")]) as call:
        call.context.set_messages([{"role": "user", "content": "A summary."}])
        await call.worker.queue_frame(LLMRunFrame())
        await call.wait()
        assert call.state.values.day is None


async def test_words_that_a_text_app_appends_itself_are_a_caller_turn():
    async with in_step(finish(day="2027-01-05"), "Your name?") as call:
        call.context.add_message({"role": "user", "content": "Tuesday."})
        await call.worker.queue_frame(LLMRunFrame())
        await call.wait()
        assert call.state.is_confirmed("day")


async def test_a_message_that_starts_the_call_is_not_the_caller():
    model = ScriptedModel(["Dana?", finish(name="Dana")])
    async with text_call(model, AgentSpec(tasks=[NAME], start=NAME)) as call:
        call.context.add_message({"role": "user", "content": "Introduce yourself."})
        await call.open()
        assert (await call.hang_up()).values.name is None


async def test_words_whose_turn_a_cough_swept_from_the_queue_are_still_answered():
    async with in_step(asyncio.Event(), finish(day="2027-01-05"), "Your name?") as call:
        await call.start_speaking("Tuesday.")
        await call.worker.queue_frame(LLMRunFrame())
        await call.until(lambda: len(call.model.requests) == 3)
        await call.stop_speaking(wait=False)
        await call.until(lambda: "Tuesday." in str(call.context.messages))
        assert await call.say("") == ["Your name?"]
        assert call.state.is_confirmed("day")
