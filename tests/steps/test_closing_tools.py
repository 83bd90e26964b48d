"""A closing tool's result ends its step, and the tool succeeds at most once."""

import pytest
from inside import turns_in_step
from manual_host import ManualHost
from pipecat.adapters.llm.schemas.function_schema import FunctionSchema
from pydantic import Field
from salon import (
    BOOK,
    FRIDAY,
    NAME,
    SERVICE,
    Booking,
    agent,
    events,
    finish,
    in_step,
    results,
    text_call,
    told,
    tool_names,
)
from situations import HAIRCUT, RAN_ONCE, closing
from tools import Diary, reserve

from pipecat_unmute import Assign, CallState, FinishRule, Refused, Saved, TaskSpec, ToolCall
from pipecat_unmute.steps.actions import Run
from pipecat_unmute.testing import ScriptedModel

CONFIRM = "Shall I book {{day}}{{note}}?"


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


@pytest.mark.parametrize("outcome", [{"status": "full"}, {"error": "secret"}, '{"status": "full"}'])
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


async def test_the_next_step_knows_the_result_even_if_say_is_cut_short():
    async with closing(Diary(), reserve(), "Name?", say="Booked.", after=[NAME]) as call:
        await call.say("Friday.")
        assert "R7" in results(call.model.requests[-1])[0]


async def test_a_tool_that_answered_is_not_in_doubt():
    async with closing(Diary({"status": "full"}), reserve(), "It is full.") as call:
        await call.say("Friday.")
        assert "may already have run" not in told(call.model.requests[-1])


async def test_words_during_the_last_tool_are_answered_before_the_call_ends():
    diary = Diary()
    diary.gate.clear()
    spec = agent(diary.closing_step(say="Booked."), then="end")
    async with in_step(reserve(), "Yes. Goodbye.", spec=spec) as call:
        await call.say("Friday.", wait=False)
        await call.until(lambda: diary.runs)
        await call.say("Did it work?", wait=False)
        await call.until(lambda: turns_in_step(call) == 2)
        diary.gate.set()
        assert await call.wait() == ["Booked.", "Yes. Goodbye."]
        assert call.is_over


def test_a_closing_tool_does_not_start_after_its_turn_was_interrupted():
    host = ManualHost(Diary().closing_step())
    host.caller("Friday.")
    host.model(reserve())
    run = host.tasks.next()
    assert isinstance(run, Run)
    host.tasks.interrupted()
    assert not host.tasks.closing_tool_starts(run.closing)


@pytest.mark.parametrize(
    "report",
    [
        pytest.param(lambda tasks, _: tasks.end(), id="the call has ended"),
        pytest.param(lambda tasks, _: tasks.caller_started(), id="the caller is speaking"),
        pytest.param(lambda tasks, call: tasks.closing_tool_starts(call), id="it has started"),
    ],
)
def test_a_closing_tool_does_not_start_if_things_have_moved_on(report):
    host = ManualHost(Diary().closing_step())
    host.caller("Friday.")
    host.model(reserve())
    run = host.tasks.next()
    report(host.tasks, run.closing)
    assert not host.tasks.closing_tool_starts(run.closing)


async def test_the_second_of_two_closing_calls_that_could_each_run_is_refused():
    diary = Diary()
    async with closing(diary, [reserve(), reserve(note="again")], "Booked.") as call:
        await call.say("Friday.")
        assert diary.runs == RAN_ONCE
        assert [event.tool for event in events(call, Refused)] == ["reserve"]


async def test_a_value_that_the_caller_agreed_to_is_kept_though_the_tool_fails():
    close = Diary({"status": "full"}).closing_step(confirm="A {{service}} on {{day}}?")
    async with in_step(HAIRCUT, "Day?", reserve(), "It is full.", steps=[SERVICE, close]) as call:
        for line in ("Just a trim.", "Friday.", "Yes."):
            await call.say(line)
        assert (await call.hang_up()).values.service == "haircut"


async def test_a_result_that_the_state_refuses_leaves_the_step_open():
    class Strict(Booking):
        reference: str | None = Field(None, min_length=5)

    steps = [Diary().closing_step(say="Booked.")]
    async with in_step(reserve(), "One moment.", steps=steps, state=CallState(Strict)) as call:
        assert await call.say("Friday.") == ["One moment."]
        assert (call.step, call.state.values) == ("close", Strict(day=FRIDAY))
        assert [event.tool for event in events(call, Refused)] == ["reserve"]


async def test_a_success_with_nothing_new_to_save_reports_no_save():
    steps = [Diary({"status": "booked"}).closing_step()]
    state = CallState(Booking, {"day": FRIDAY})
    async with in_step(reserve(), "Your reference?", steps=steps, state=state) as call:
        assert await call.say("Go on.") == ["Your reference?"]
        assert events(call, Saved) == []


async def test_a_step_that_ends_with_no_values_reports_an_empty_save():
    diary = Diary()
    rule = FinishRule("opening_hours", {"hours": "9 to 5"}, confirm=False, say="Done.")
    spec = agent(TaskSpec("close", tools=[diary.opening_hours], finish=rule))
    async with text_call(ScriptedModel(BOOK), spec) as call:
        await call.say("Go on.")
        assert events(call, Saved) == [Saved("close", {}, "tool", True)]
