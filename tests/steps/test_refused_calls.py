"""Tool calls that are not on offer, or that never stop, are refused."""

from manual_host import ManualHost
from salon import (
    BOOK,
    DAY,
    FINISH_TUESDAY,
    NAME,
    agent,
    events,
    finish,
    in_step,
    results,
    text_call,
)
from tools import FIND, HOURS, Diary

from pipecat_unmute import AgentSpec, Saved, ToolCall, limits
from pipecat_unmute.steps.actions import Ask
from pipecat_unmute.testing import ScriptedModel


async def test_the_main_agents_tools_are_refused_in_a_step():
    diary = Diary()
    spec = AgentSpec(tasks=agent().tasks, tools=[diary.opening_hours])
    model = ScriptedModel(HOURS, "Nine to five.", BOOK, "Service?", HOURS, "Service, please?")
    async with text_call(model, spec) as call:
        for line in ("Hours?", "Book.", "Hours?"):
            await call.say(line)
        assert len(diary.runs) == 1
        assert "opening_hours is not available now" in results(model.requests[-1])[-1]


async def test_rounds_with_no_caller_turn_are_capped():
    async with in_step(*[finish(day="soon")] * 50) as call:
        assert await call.say("Soon.") == [call.flows.tasks.gave_up_line]
        assert len(call.model.requests) == 2 + limits.MAX_ROUNDS


async def test_an_invented_tool_gets_an_error_and_the_caller_a_reply():
    async with in_step(ToolCall("teleport"), "Which day?") as call:
        assert await call.say("Hmm.") == ["Which day?"]
        assert "not currently available" in results(call.model.requests[-1])[0]


async def test_a_model_that_answers_its_own_questions_gets_nowhere():
    model = ScriptedModel(BOOK, *[finish(service="haircut", day="2027-01-05", name="Dana")] * 99)
    async with text_call(model) as call:
        assert await call.say("I want to book.") == [call.flows.tasks.gave_up_line]
        assert (call.step, events(call, Saved)) == ("choose_service", [])
        assert len(model.requests) == limits.MAX_ROUNDS


async def test_an_earlier_steps_tool_is_refused():
    diary = Diary()
    async with in_step(
        FINISH_TUESDAY, "Name?", FIND, "Name?", steps=[diary.lookup_step(), NAME]
    ) as call:
        await call.say("Tuesday.")
        await call.say("Hmm.")
        assert not diary.runs
        assert "refused" in results(call.model.requests[-1])[0]


async def test_a_call_that_repeats_with_no_caller_turn_acts_once_and_is_stopped():
    diary = Diary()
    spec = AgentSpec(tools=[diary.opening_hours])
    async with text_call(ScriptedModel(*[ToolCall("opening_hours")] * 337), spec) as call:
        assert await call.say("Hours?") == [call.flows.tasks.gave_up_line]
        assert len(diary.runs) == 1


async def test_a_call_in_place_of_the_goodbye_is_refused_and_the_goodbye_follows():
    async with in_step(finish(name="Dana"), BOOK, "Goodbye.", spec=agent(NAME, then="end")) as call:
        assert await call.say("Dana.") == ["Goodbye."]
        assert "refused" in results(call.model.requests[-1])[-1]


def test_arguments_that_are_no_object_are_not_sent_back_to_the_model():
    host = ManualHost(NAME)
    host.caller("Dana.")
    host.model(ToolCall("finish", ["Dana"]))
    messages = host.tasks.next().request.messages
    made = [made["function"] for m in messages for made in m.get("tool_calls", ())]
    assert made == [{"name": "finish", "arguments": "{}"}]


def test_a_model_that_talks_through_several_steps_may_still_put_a_refusal_right():
    host = ManualHost(DAY, NAME)
    host.caller("Tuesday.")
    host.model("Lovely.", FINISH_TUESDAY)
    host.model("One moment.", BOOK)
    assert isinstance(host.tasks.next(), Ask)


def test_a_refusal_beside_a_tool_that_runs_does_not_use_up_the_second_try():
    host = ManualHost(DAY, NAME)
    host.caller("When are you open?")
    host.model("One moment.", HOURS, BOOK)
    host.tasks.next()
    host.tasks.tool_returned(HOURS, "9 to 5")
    host.model("Let me see.", BOOK)
    assert isinstance(host.tasks.next(), Ask)


def test_a_closing_call_whose_arguments_are_no_object_is_refused():
    host = ManualHost(Diary().closing_step())
    host.caller("Friday.")
    host.model(ToolCall("reserve", ["2027-01-08"]))
    assert "must be a JSON object" in results(host.tasks.next().request)[0]
