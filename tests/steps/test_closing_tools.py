import asyncio
from dataclasses import replace

import pytest
from pipecat.adapters.llm.schemas.direct_function import tool_options
from pipecat.adapters.llm.schemas.function_schema import FunctionSchema
from pipecat.frames.frames import LLMRunFrame
from pipecat.processors.aggregators.llm_context import LLMContext
from salon import (
    BOOK,
    DAY,
    FRIDAY,
    NAME,
    agent,
    events,
    finish,
    in_step,
    results,
    text_call,
    tool_names,
)
from tools import Diary, reserve

from pipecat_unmute import (
    Assign,
    Dropped,
    FinishRule,
    ModelCallLLMService,
    Saved,
    TaskSpec,
    ToolCall,
    limits,
)
from pipecat_unmute.testing import ScriptedModel

AGREED = ToolCall("agreed")
CONFIRM = "Shall I book {{day}}{{note}}?"
READ_BACK = "Shall I book Friday, January 8, 2027?"
RAN_ONCE = [("reserve", {"day": "2027-01-08"})]


def closing(diary, *replies, checks=(), after=(), **lines):
    return in_step(*replies, steps=[diary.closing_step(**lines), *after], checks=checks)


async def test_a_matching_result_saves_and_the_main_agent_can_tell_it():
    async with closing(Diary(), reserve(), "Booked as R7.") as call:
        assert await call.say("Friday.") == ["Booked as R7."]
        assert events(call, Saved) == [
            Saved("close", {"day": FRIDAY, "reference": "R7"}, "tool", True)
        ]
        assert "R7" in results(call.model.requests[-1])[0]
        assert any("R7" in str(m) and m["role"] == "tool" for m in call.context.messages)


async def test_the_next_step_sees_a_result_that_nobody_has_told():
    async with closing(Diary(), reserve(), "R7. Your name?", after=[NAME]) as call:
        await call.say("Friday.")
        assert "R7" in results(call.model.requests[-1])[0]


async def test_a_match_saves_even_before_the_caller_spoke():
    model = ScriptedModel(BOOK, reserve(), "Booked.")
    async with text_call(model, agent(Diary().closing_step())) as call:
        await call.say("Book Friday.")
        assert call.state.is_confirmed("reference")


@pytest.mark.parametrize("after", [[], [NAME]])
async def test_say_speaks_the_result_with_no_request_of_its_own(after):
    say = "{{reference}} is for {{day}}."
    async with closing(Diary(), reserve(), "Your name?", say=say, after=after) as call:
        heard = await call.say("Friday.")
        assert heard == ["R7 is for Friday, January 8, 2027.", *["Your name?"] * len(after)]
        assert len(call.model.requests) == 3 + len(after)


async def test_say_can_be_the_calls_last_words():
    spec = agent(Diary().closing_step(say="Done. Goodbye."), then="end")
    async with in_step(reserve(), spec=spec) as call:
        await call.say("Friday.")
        assert (call.is_over, call.heard[-1]) == (True, "Done. Goodbye.")


@pytest.mark.parametrize("then", ["return", "end"])
async def test_say_is_spoken_again_if_it_was_cut_off_before_it_started(then):
    async with in_step(
        reserve(), "Bye.", spec=agent(Diary().closing_step(say="Done."), then=then)
    ) as call:
        call.pause_audio(before="start")
        await call.say("Friday.")
        await call.start_speaking("That is right.")
        await call.resume_audio()
        assert await call.stop_speaking() == ["Done.", "Bye."]
        assert call.is_over == (then == "end")


async def test_a_line_that_reads_an_unknown_name_is_logged(logs):
    async with closing(Diary(), reserve(), say="It is {{refrence}}.") as call:
        await call.say("Friday.")
        assert "'refrence', which is in neither result nor state" in "".join(logs)


async def test_finish_cannot_stand_in_for_the_closing_tool():
    async with closing(Diary(), finish(reference="made up"), "One moment.") as call:
        await call.say("Friday.")
        assert "finish" not in tool_names(call.model.requests[-1])
        assert "ends only when reserve succeeds" in results(call.model.requests[-1])[0]
        assert (await call.hang_up()).values.reference is None


@pytest.mark.parametrize("outcome", [{"status": "full"}, RuntimeError("secret"), None, "booked"])
async def test_after_a_failure_the_tool_runs_again_only_once_the_caller_has_spoken(outcome, logs):
    diary = Diary(outcome)
    async with closing(diary, reserve(), reserve(), "It failed.", reserve(), "Booked.") as call:
        assert await call.say("Friday.") == ["It failed."]
        assert (len(diary.runs), call.step) == (1, "close")
        assert await call.say("Try again.") == ["Booked."]
        assert "secret" not in "".join(logs)


@pytest.mark.parametrize(
    ("success", "result", "ends"),
    [
        ({}, "ok", True),
        ({}, {"error": "full"}, False),
        ({}, False, False),
        ({"status": ("booked", "moved")}, {"status": "Moved "}, True),
        ({"order.paid": True}, {"order": {"paid": True}}, True),
        ({"order.paid": True}, {"order": {}}, False),
    ],
)
async def test_success_is_read_from_the_result(success, result, ends):
    async def pay(params):
        await params.result_callback(result)

    tool = FunctionSchema("pay", "Pay.", {"name": {"type": "string"}}, ["name"], pay)
    step = TaskSpec(
        "pay_step", "Pay.", assign=["name"], tools=[tool], finish=FinishRule(tool, success)
    )
    async with in_step(ToolCall("pay", {"name": "Dana"}), "So.", steps=[step]) as call:
        await call.say("Dana.")
        assert call.state.values.name == ("Dana" if ends else None)


async def test_a_value_is_read_from_its_path_in_the_result():
    diary = Diary({"bookings": [{"id": 41}]})
    assign = [Assign("reference", ("bookings", 0, "id"))]
    step = TaskSpec(
        "close", "Go.", assign=assign, tools=[diary.reserve], finish=FinishRule("reserve")
    )
    async with in_step(reserve(), "Done.", steps=[step]) as call:
        await call.say("Friday.")
        assert call.state.values.reference == "41"


async def test_a_success_that_lacks_the_value_is_never_run_again():
    diary = Diary({"status": "booked"})
    replies = [reserve(), "Your reference?", reserve(), finish(reference="R9"), "Done."]
    async with closing(diary, *replies) as call:
        await call.say("Friday.")
        await call.say("R9.")
        assert (diary.runs, call.state.values.reference) == (RAN_ONCE, "R9")


@pytest.mark.parametrize(
    ("call_made", "refusal"),
    [
        (ToolCall("reserve"), "reserve needs ['day']"),
        (reserve(day=" "), "reserve needs ['day']"),
        (reserve(hour=3), "takes only ['day', 'note']"),
        (reserve(note="x" * 5000), "note: it is longer than the limit"),
    ],
)
async def test_bad_arguments_are_refused_before_anything_runs(call_made, refusal):
    diary = Diary()
    async with closing(diary, call_made, "Which day?", confirm=CONFIRM) as call:
        assert await call.say("Friday.") == ["Which day?"]
        assert refusal in results(call.model.requests[-1])[0]
        assert not diary.runs


async def test_parallel_calls_run_the_tool_once():
    diary = Diary()
    batch = [reserve(), reserve(), reserve("2027-01-09"), finish(reference="x")]
    async with closing(diary, batch, "Name?", after=[NAME]) as call:
        assert await call.say("Friday.") == ["Name?"]
        assert (diary.runs, call.state.values.reference) == (RAN_ONCE, "R7")


@pytest.mark.parametrize("words", ["Hello?", ""])
async def test_a_barge_in_neither_cancels_the_tool_nor_runs_it_again(words):
    diary = Diary()
    diary.gate.clear()
    async with closing(diary, reserve(), "Anything else?", say="Booked.") as call:
        await call.say("Friday.", wait=False)
        await call.until(lambda: diary.runs)
        await call.say(words, wait=False)
        await call.until(lambda: "CANCELLED" in str(call.context.messages))
        diary.gate.set()
        assert await call.wait() == ["Booked.", "Anything else?"]
        assert (diary.runs, call.state.values.reference) == (RAN_ONCE, "R7")
        assert "CANCELLED" not in str(call.context.messages)


@pytest.mark.parametrize("how", ["cancel", "end"])
async def test_a_tool_still_running_at_the_hang_up_has_its_result_saved(how):
    diary = Diary()
    diary.gate.clear()
    async with closing(diary, reserve()) as call:
        await call.say("Friday.", wait=False)
        await call.until(lambda: diary.runs)
        ending = asyncio.create_task(call.hang_up(how))
        await call.until(lambda: call.flows.tasks.scene.ended)
        await asyncio.sleep(0.02)
        diary.gate.set()
        end = await ending
        assert (end.values.reference, end.confirmed) == ("R7", set())


async def test_a_tool_that_outlasts_the_hang_up_is_reported(monkeypatch):
    monkeypatch.setattr(limits, "SETTLE_SECONDS", 0.02)
    diary = Diary()
    diary.gate.clear()
    async with closing(diary, reserve()) as call:
        await call.say("Friday.", wait=False)
        await call.until(lambda: diary.runs)
        end = await call.hang_up()
        assert end.dropped == (Dropped("close", {"day": "2027-01-08"}, "tool_timed_out"),)


async def test_a_tools_own_timeout_is_kept():
    @tool_options(timeout_secs=0.01)
    async def pay(params):
        """Pay."""
        await asyncio.Event().wait()

    step = TaskSpec("pay_step", "Pay.", tools=[pay], finish=FinishRule(pay))
    async with in_step(ToolCall("pay"), "It timed out.", steps=[step]) as call:
        assert await call.say("Pay.") == ["It timed out."]
        assert "may already have run" in call.model.requests[-1].system


async def test_the_tool_runs_only_after_the_read_back_and_a_yes():
    diary = Diary()
    async with closing(diary, reserve(), confirm=CONFIRM, say="Booked.") as call:
        assert await call.say("Friday.") == [READ_BACK]
        assert not diary.runs
        assert await call.say("Yes.") == ["Booked."]
        assert diary.runs == RAN_ONCE
        assert (len(call.model.requests), call.model.check_requests) == (3, [])


async def test_a_model_that_calls_again_after_a_no_only_reads_back_again():
    diary = Diary()
    async with closing(diary, reserve(), reserve(), confirm=CONFIRM) as call:
        await call.say("Friday.")
        assert await call.say("No.") == [READ_BACK]
        end = await call.hang_up()
        assert not diary.runs
        assert end.dropped == (Dropped("close", {"day": "2027-01-08"}, "tool_not_run"),)


async def test_changed_arguments_are_read_back_again():
    diary, checks = Diary(), [ToolCall("not_yet"), AGREED]
    replies = [reserve(), reserve("2027-01-05"), "Booked."]
    async with closing(diary, *replies, checks=checks, confirm=CONFIRM) as call:
        await call.say("Friday.")
        assert await call.say("Make it Tuesday.") == ["Shall I book Tuesday, January 5, 2027?"]
        await call.say("Yes.")
        assert diary.runs == [("reserve", {"day": "2027-01-05"})]


@pytest.mark.parametrize("words", ["Yes.", ""])
async def test_a_read_back_that_was_cut_short_is_read_again(words):
    diary = Diary()
    async with closing(diary, reserve(), reserve(), checks=[AGREED], confirm=CONFIRM) as call:
        call.pause_audio()
        await call.say("Friday.")
        await call.start_speaking(words)
        await call.resume_audio()
        assert await call.stop_speaking() == [READ_BACK]
        assert not diary.runs


async def test_a_yes_is_judged_again_with_the_words_that_follow_it():
    diary, checks = Diary(), [[asyncio.Event(), AGREED], ToolCall("not_yet")]
    async with closing(diary, reserve(), "Which day?", checks=checks, confirm=CONFIRM) as call:
        await call.say("Friday.")
        await call.say("Yes, put me in.", wait=False)
        await call.until(lambda: call.model.check_requests)
        assert await call.say("No, wait.") == ["Which day?"]
        assert not diary.runs


async def test_no_closing_tool_starts_once_the_call_has_ended():
    diary, gate = Diary(), asyncio.Event()
    async with closing(diary, [gate, reserve()]) as call:
        await call.say("Friday.", wait=False)
        await call.until(lambda: len(call.model.requests) == 3)
        await call.flows.settle()
        gate.set()
        await call.wait()
        assert not diary.runs


@pytest.mark.parametrize("target", ["close", "choose_day"])
async def test_going_back_cannot_undo_or_rerun_what_a_closing_tool_did(target):
    diary, back = Diary(), ToolCall("go_back_to_step", {"steps": [target]})
    replies = [finish(day="2027-01-08"), reserve(), "Name?", back, "It is booked already."]
    async with in_step(*replies, steps=[DAY, diary.closing_step(), NAME]) as call:
        await call.say("Friday.")
        await call.say("Change that.")
        assert "'close' has already acted on it" in results(call.model.requests[-1])[-1]
        assert (call.step, diary.runs) == ("take_name", RAN_ONCE)


async def test_a_prompt_to_a_quiet_caller_repeats_the_read_back():
    async with closing(Diary(), reserve(), "Are you there?", confirm=CONFIRM) as call:
        await call.say("Friday.")
        await call.worker.queue_frame(LLMRunFrame())
        assert await call.wait() == [READ_BACK]


async def test_a_yes_to_a_later_reply_is_no_yes_to_the_read_back():
    diary = Diary()
    async with closing(
        diary, reserve(), "Cash?", "Good.", checks=[AGREED], confirm=CONFIRM
    ) as call:
        for line in ("Friday.", "Yes, how do I pay?", "Yes."):
            await call.say(line)
        assert not diary.runs


async def test_a_line_whose_state_has_changed_is_read_back_again():
    diary = Diary()
    async with closing(diary, reserve(), confirm="{{day}} for {{name}}?") as call:
        call.state.update(name="Dana")
        await call.say("Friday.")
        call.state.update(name="Kim")
        assert (await call.say("Yes."), diary.runs) == (
            ["Friday, January 8, 2027 for Kim?"],
            [],
        )


async def test_the_apps_own_registration_of_the_tool_does_not_get_round_the_rules():
    diary = Diary()
    options = {"steps": [diary.closing_step()], "context": LLMContext(tools=[diary.reserve])}
    async with in_step(reserve(), "Booked.", reserve(), "It is.", **options) as call:
        call.llm.register_function("reserve", diary.opening_hours)
        await call.say("Friday.")
        await call.say("Is it booked?")
        assert (diary.runs, call.state.values.reference) == (RAN_ONCE, "R7")
        assert "reserve" not in tool_names(call.model.requests[-1])


async def test_a_call_still_queued_at_a_barge_in_does_not_run():
    diary, gate = Diary(), asyncio.Event()

    @tool_options(cancel_on_interruption=False)
    async def log(params):
        """Log the call."""
        await gate.wait()

    model = ScriptedModel(BOOK, "Day?", [ToolCall("log"), reserve()], "Yes?")
    llm = ModelCallLLMService(model, run_in_parallel=False)
    async with text_call(llm, agent(diary.closing_step()), context=LLMContext(tools=[log])) as call:
        await call.say("Book.")
        await call.say("Friday.", wait=False)
        await call.until(lambda: "log" in str(call.context.messages))
        await call.say("Wait.")
        gate.set()
        await call.until(lambda: "did not run" in str(call.context.messages))
        assert not diary.runs


async def test_the_services_time_out_neither_stops_the_tool_nor_adds_a_reply():
    diary, model = Diary(), ScriptedModel(BOOK, "Day?", reserve())
    llm = ModelCallLLMService(model, function_call_timeout_secs=0.01)
    diary.gate.clear()
    async with text_call(llm, agent(diary.closing_step(say="Booked."))) as call:
        await call.say("Book.")
        await call.say("Friday.", wait=False)
        await call.until(lambda: "CANCELLED" in str(call.context.messages))
        diary.gate.set()
        assert await call.wait() == ["Booked."]


async def test_the_next_step_knows_the_result_even_if_say_is_cut_short():
    async with closing(Diary(), reserve(), "Name?", say="Booked.", after=[NAME]) as call:
        await call.say("Friday.")
        assert "R7" in results(call.model.requests[-1])[0]


async def test_going_back_to_a_step_that_the_tool_did_not_use_is_allowed():
    diary, back = Diary(), ToolCall("go_back_to_step", {"steps": ["take_name"]})
    replies = [finish(name="Dana"), reserve(), "Day?", back, "Name?", finish(name="Kim"), "Day?"]
    async with in_step(*replies, steps=[NAME, diary.closing_step(), DAY]) as call:
        for line in ("Dana, on Friday.", "Wrong name.", "Kim."):
            await call.say(line)
        assert (call.step, call.state.values.name, diary.runs) == ("choose_day", "Kim", RAN_ONCE)


async def test_a_tool_that_answered_is_not_in_doubt():
    async with closing(Diary({"status": "full"}), reserve(), "It is full.") as call:
        await call.say("Friday.")
        assert "may already have run" not in call.model.requests[-1].system


async def test_what_a_closing_tool_saved_stays_when_its_condition_changes():
    diary, back = Diary(), ToolCall("go_back_to_step", {"steps": ["take_name"]})
    close = replace(diary.closing_step(), skip_if=lambda state: state.values.name == "Kim")
    replies = [finish(name="Dana"), reserve(), "Day?", back, "Name?", finish(name="Kim"), "Day?"]
    async with in_step(*replies, steps=[NAME, close, DAY]) as call:
        for line in ("Dana, on Friday.", "Wrong name.", "Kim."):
            await call.say(line)
        assert call.state.values.reference == "R7"


async def test_words_during_the_last_tool_are_answered_before_the_call_ends():
    diary = Diary()
    diary.gate.clear()
    spec = agent(diary.closing_step(say="Booked."), then="end")
    async with in_step(reserve(), "Yes. Goodbye.", spec=spec) as call:
        await call.say("Friday.", wait=False)
        await call.until(lambda: diary.runs)
        await call.say("Did it work?", wait=False)
        await call.until(lambda: call.flows.tasks.scene.visit.turns == 2)
        diary.gate.set()
        assert await call.wait() == ["Booked.", "Yes. Goodbye."]
        assert call.is_over
