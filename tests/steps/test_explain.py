"""What a developer is told about a call that does not go on."""

from salon import DAY, NAME, agent, events, finish, in_step, text_call
from tools import Diary, reserve

from pipecat_unmute import CheckSkipped, Requested
from pipecat_unmute.testing import ScriptedModel


async def test_it_follows_the_call_from_start_to_end():
    call = text_call(ScriptedModel(), agent())
    assert call.flows.explain().waits_for == "the call to start"
    async with call:
        assert call.flows.explain().waits_for == "the caller to ask for a task"
        await call.start_speaking()
        assert call.flows.explain().waits_for == "the caller to finish speaking"
    assert call.flows.explain().waits_for == "nothing, as the call has ended"


async def test_a_refusal_is_the_reason_until_the_step_ends():
    async with in_step(finish(day="someday"), "Say again?", finish(day="2027-01-05"), "?") as call:
        await call.say("Someday.")
        why = call.flows.explain()
        assert (why.step, why.waits_for) == ("choose_day", "the caller to give day")
        assert why.last_failure.startswith("finish was refused")
        assert why.last_failure in str(why)
        await call.say("Tuesday.")
        assert call.flows.explain().last_failure is None


async def test_a_read_back_and_its_tools_failure():
    steps = [Diary({"status": "full"}).closing_step(confirm="Book it?")]
    async with in_step(reserve(), "It is full. Another day?", steps=steps) as call:
        await call.say("Friday.")
        assert call.flows.explain().waits_for == "the caller's yes to the read-back"
        await call.say("Yes.")
        why = call.flows.explain()
        assert why.waits_for == "reserve to succeed"
        assert why.last_failure == "the outcome of reserve was 'failed'"


async def test_a_check_that_cannot_run_is_reported():
    async with in_step("Noted.", steps=[Diary().lookup_step(), NAME]) as call:
        await call.say("Tuesday.")
        assert events(call, CheckSkipped) == [CheckSkipped("find", "no_tool_has_succeeded")]
        assert "none of the step's tools has succeeded" in call.flows.explain().last_failure


async def test_only_a_handler_that_names_requests_gets_them():
    async with in_step("Noted.", steps=[DAY, NAME]) as call:
        shown = []
        call.hooks.on(Requested)(shown.append)
        await call.say("Tuesday.")
        assert [(e.step, e.kind) for e in shown] == [
            ("choose_day", "reply"),
            ("choose_day", "check"),
        ]
        assert shown[0].request.system in call.model.requests[-1].system
        assert events(call, Requested) == []
