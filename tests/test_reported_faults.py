"""Faults that users of voice agent frameworks have reported, each with its right outcome."""

import asyncio
import json

import pytest
from pipecat.processors.aggregators.llm_context import LLMContext
from salon import (
    BOOK,
    DAY,
    FRIDAY,
    NAME,
    SERVICE,
    TUESDAY,
    agent,
    events,
    finish,
    in_step,
    results,
    said,
    text_call,
    tool_names,
)
from tools import FIND, Diary, reserve

from pipecat_unmute import (
    AgentSpec,
    Held,
    Saved,
    StepEnded,
    StepStarted,
    TaskSpec,
    ToolCall,
    limits,
)
from pipecat_unmute.testing import ScriptedModel

FINISH = finish(day="2027-01-05")
AS_TEXT = json.dumps({"name": "finish", "arguments": {"day": "2027-01-05"}})


async def test_a_reply_that_forgets_its_call_still_ends_the_step():
    async with in_step("Great.", "Your name?", checks=[FINISH]) as call:
        assert await call.say("Tuesday.") == ["Great.", "Your name?"]


async def test_a_confirmed_step_ends_once_though_the_model_only_announces_success():
    diary = Diary()
    steps = [diary.closing_step(confirm="Book it?")]
    replies, checks = [reserve(), "All booked!", "All booked!"], [ToolCall("agreed")] * 2
    async with in_step(*replies, steps=steps, checks=checks) as call:
        for line in ("Friday.", "Yes.", "Yes, good."):
            await call.say(line)
        assert (len(diary.runs), len(events(call, StepEnded))) == (1, 1)


async def test_a_barge_in_as_finish_runs_saves_once_and_is_answered():
    async with in_step(FINISH, asyncio.Event(), "I am here. Your name?") as call:
        await call.say("Tuesday.", wait=False)
        await call.until(lambda: len(call.model.requests) == 4)
        assert await call.say("Hello?") == ["I am here. Your name?"]
        assert (len(events(call, Saved)), call.step) == (1, "take_name")


async def test_an_interrupted_finish_does_not_block_the_next():
    async with in_step(["Lovely.", asyncio.Event(), FINISH], FINISH, "Your name?") as call:
        await call.say("Tuesday.", wait=False)
        await call.until(lambda: len(call.model.requests) == 3)
        assert await call.say("Yes, Tuesday.") == ["Your name?"]


async def test_whitespace_beside_a_finish_is_silence():
    async with in_step(["\n", FINISH], "Your name?") as call:
        call.pause_audio(before="start")
        await call.say("Tuesday.")
        assert call.step == "take_name"
        assert said(call.model.requests[-1])[-1] == "Tuesday."


async def test_an_invented_tool_gets_an_error_and_the_caller_a_reply():
    async with in_step(ToolCall("teleport"), "Which day?") as call:
        assert await call.say("Hmm.") == ["Which day?"]
        assert "not currently available" in results(call.model.requests[-1])[0]


async def test_a_trailing_word_neither_doubles_the_question_nor_answers_it():
    replies = [FINISH, "Your name?", finish(name="hello"), "Your name?"]
    async with in_step(*replies) as call:
        call.pause_audio(before="start")
        await call.say("Tuesday.")
        await call.start_speaking("Hello?")
        await call.resume_audio()
        await call.stop_speaking()
        assert (call.heard.count("Your name?"), call.state.values.name) == (1, None)


async def test_words_before_a_fast_tool_are_in_the_next_request_once():
    async with in_step(["Looking.", FIND], "Friday.", steps=[Diary().lookup_step()]) as call:
        await call.say("Any day.")
        request = call.model.requests[-1]
        assert said(request)[-2:] == ["Any day.", "Looking."]
        assert [m["role"] for m in request.messages[-3:]] == ["assistant", "assistant", "tool"]


async def test_a_new_steps_prompt_and_tools_come_together():
    async with in_step(FINISH, "Your name?") as call:
        await call.say("Tuesday.")
        request = call.model.requests[-1]
        assert "Ask their name." in request.system
        assert "Ask which day." not in request.system
        assert [*request.tools[0].parameters["properties"]] == ["name"]


@pytest.mark.parametrize("second", [FINISH, finish(day="2027-01-08", name="Dana")])
async def test_a_second_finish_never_lands_on_the_next_step(second):
    async with in_step([FINISH, second], "Your name?") as call:
        assert await call.say("Tuesday.") == ["Your name?"]
        assert (len(events(call, Saved)), events(call, Held)) == (1, [])


@pytest.mark.parametrize("order", [1, -1])
async def test_a_tool_beside_a_finish_runs_under_the_old_step(order):
    steps_seen = []

    async def note(params):
        """Note it."""
        steps_seen.append(call.step)
        await params.result_callback({"ok": True})

    batch = [ToolCall("note"), FINISH][::order]
    async with in_step(batch, "Your name?", context=LLMContext(tools=[note])) as call:
        assert await call.say("Tuesday.") == ["Your name?"]
        assert (steps_seen, call.step) == (["choose_day"], "take_name")


async def test_of_two_tasks_started_at_once_one_runs_and_the_other_is_refused():
    cancel = TaskSpec("cancel", "Cancel it.", when="They want to cancel.")
    model = ScriptedModel([BOOK, ToolCall("cancel")], "Which service?")
    async with text_call(model, AgentSpec(tasks=[*agent().tasks, cancel])) as call:
        assert await call.say("Book one, cancel one.") == ["Which service?"]
        assert events(call, StepStarted) == [StepStarted("book", "choose_service")]
        assert "Refused step=None tool='cancel'" in call.transcript


async def test_a_prompts_example_is_not_saved_even_at_the_hang_up():
    model = ScriptedModel(finish(name="A. N. Example"), "Your name?")
    async with text_call(model, AgentSpec(tasks=[NAME], start=NAME)) as call:
        await call.open()
        assert (await call.hang_up()).values.name is None


async def test_a_model_that_answers_its_own_questions_gets_nowhere():
    model = ScriptedModel(BOOK, *[finish(service="haircut", day="2027-01-05", name="Dana")] * 99)
    async with text_call(model) as call:
        assert await call.say("I want to book.") == [call.flows.tasks.gave_up_line]
        assert (call.step, events(call, Saved)) == ("choose_service", [])
        assert len(model.requests) == limits.MAX_ROUNDS


async def test_an_earlier_steps_tool_is_refused():
    diary = Diary()
    async with in_step(FINISH, "Name?", FIND, "Name?", steps=[diary.lookup_step(), NAME]) as call:
        await call.say("Tuesday.")
        await call.say("Hmm.")
        assert not diary.runs
        assert "refused" in results(call.model.requests[-1])[0]


@pytest.mark.parametrize("blank", ["", "null"])
async def test_a_blank_required_value_is_asked_for(blank):
    async with in_step(finish(name=blank), "Your name?", steps=[NAME]) as call:
        assert await call.say("Hmm.") == ["Your name?"]
        assert "name: no value was given" in results(call.model.requests[-1])[0]


async def test_a_call_that_repeats_with_no_caller_turn_acts_once_and_is_stopped():
    diary = Diary()
    spec = AgentSpec(tools=[diary.opening_hours])
    async with text_call(ScriptedModel(*[ToolCall("opening_hours")] * 337), spec) as call:
        assert await call.say("Hours?") == [call.flows.tasks.gave_up_line]
        assert len(diary.runs) == 1


async def test_empty_replies_are_retried_differently_and_then_apologised_for():
    async with in_step(*[""] * 9) as call:
        assert await call.say("Tuesday.") == [call.flows.tasks.gave_up_line]
        assert len({request.system for request in call.model.requests[2:]}) == 4


async def test_the_limit_covers_a_reply_that_stalls_after_its_first_token(monkeypatch):
    async with in_step(["Sure", asyncio.Event()]) as call:
        monkeypatch.setattr(limits, "REPLY_SECONDS", 0.05)
        assert await call.say("Tuesday.") == ["Sure", call.flows.tasks.gave_up_line]
        assert call.errors == ["The reply ended with TimeoutError."]


async def test_a_call_written_as_text_is_not_spoken_and_ends_the_step():
    async with in_step([AS_TEXT[:1], AS_TEXT[1:9], AS_TEXT[9:]], "Your name?") as call:
        assert await call.say("Tuesday.") == ["Your name?"]
        assert call.state.values.day == TUESDAY


async def test_a_call_made_both_ways_is_not_spoken_and_saves_once():
    async with in_step([AS_TEXT, FINISH], "Your name?") as call:
        assert await call.say("Tuesday.") == ["Your name?"]
        assert len(events(call, Saved)) == 1


async def test_no_request_ends_on_the_models_turn_and_a_rejected_one_is_not_repeated():
    async with in_step("Great.", ValueError("400"), checks=[FINISH]) as call:
        await call.say("Tuesday.")
        assert len(call.model.requests) == 4
        for request in [*call.model.requests, *call.model.check_requests]:
            chat = [message for message in request.messages if message["role"] != "developer"]
            assert chat[-1]["role"] == "user"


async def test_a_barge_in_during_a_tool_leaves_every_call_with_a_result():
    diary = Diary()
    diary.gate.clear()
    async with in_step(FIND, "Yes?", steps=[diary.lookup_step()]) as call:
        await call.say("Any day.", wait=False)
        await call.until(lambda: diary.runs)
        assert await call.say("Wait.") == ["Yes?"]
        messages = call.model.requests[-1].messages
        made = [made["id"] for m in messages for made in m.get("tool_calls", ())]
        assert made == [m["tool_call_id"] for m in messages if m["role"] == "tool"] != []


@pytest.mark.parametrize("how", ["cancel", "end"])
async def test_settling_sees_a_correction_in_a_turn_that_never_closed(how):
    replies = [finish(service="haircut"), ["Tuesday?", FINISH]]
    async with in_step(*replies, steps=[SERVICE, DAY], checks=[finish(day="2027-01-08")]) as call:
        await call.say("A haircut on Tuesday.")
        await call.start_speaking("No, Friday.")
        assert (await call.hang_up(how)).values.day == FRIDAY
        assert "No, Friday." in said(call.model.check_requests[0])


@pytest.mark.parametrize("how", ["cancel", "end"])
async def test_a_hang_up_during_a_check_closes_the_call_with_earlier_values_intact(
    how, monkeypatch
):
    monkeypatch.setattr(limits, "SETTLE_SECONDS", 0.02)
    async with in_step(FINISH, "Name?", "Noted.", checks=[asyncio.Event()] * 2) as call:
        await call.say("Tuesday.")
        await call.say("Dana.", wait=False)
        await call.until(lambda: call.model.check_requests)
        end = await call.hang_up(how)
        assert (end.values.day, end.confirmed) == (TUESDAY, {"day"})


async def test_a_fixed_line_plays_before_the_opening_is_back():
    name = TaskSpec("take_name", "Ask.", assign=["name"], announce="Thank you.")
    async with in_step(FINISH, asyncio.Event(), steps=[DAY, name]) as call:
        await call.say("Tuesday.", wait=False)
        await call.until(lambda: len(call.heard) == 2)
        assert call.heard[-1] == "Thank you."


async def test_a_fixed_opening_costs_no_request():
    name = TaskSpec("take_name", "Ask.", assign=["name"], announce="Your name?", opening="listen")
    async with in_step(FINISH, finish(name="Dana"), "Done.", steps=[DAY, name]) as call:
        assert await call.say("Tuesday.") == ["Your name?"]
        assert len(call.model.requests) == 3
        await call.say("Dana.")
        assert call.state.is_confirmed("name")


BACK = ToolCall("go_back_to_step", {"steps": ["choose_service"]})


async def test_a_skipped_step_is_weighed_again_after_a_correction():
    shade = TaskSpec("shade", "Ask.", skip_if=lambda state: state.values.service != "colour")
    replies = [finish(service="haircut"), "Day?", BACK, "?", finish(service="colour"), "Shade?"]
    async with in_step(*replies, steps=[SERVICE, shade, DAY]) as call:
        await call.say("A haircut.")
        assert call.step == "choose_day"
        await call.say("Change that.")
        await call.say("A colour.")
        assert call.step == "shade"


async def test_after_a_change_only_the_answers_that_depend_on_it_are_asked_again():
    day = TaskSpec("choose_day", "Ask the day for {{service}}.", assign=["day"])
    last = TaskSpec("last", "Ask the reference.", assign=["reference"])
    replies = [finish(service="haircut"), "?", FINISH, "?", finish(name="Dana"), "?", BACK, "?"]
    replies += [finish(service="colour"), "?", finish(day="2027-01-08"), "?"]
    async with in_step(*replies, steps=[SERVICE, day, NAME, last]) as call:
        for line in ("A haircut.", "Tuesday.", "Dana.", "Change the service.", "A colour."):
            await call.say(line)
        assert (call.step, call.state.is_confirmed("day")) == ("choose_day", False)
        await call.say("Friday.")
        assert (call.step, call.state.is_confirmed("name")) == ("last", True)
        assert "go_back_to_step" in tool_names(call.model.requests[-1])
