"""A closing tool that may have taken effect does not run twice."""

import asyncio
import json

import pytest
from salon import DAY, NAME, Booking, agent, events, finish, in_step, results, text_call

from pipecat_unmute import (
    CallState,
    ClosingToolEnded,
    ClosingToolStarted,
    Doubt,
    Dropped,
    FinishRule,
    TaskSpec,
    ToolCall,
    action_key,
    limits,
)
from pipecat_unmute.testing import ScriptedModel

PAY = ToolCall("pay", {"amount": 40})
PAID = {"status": "paid", "reference": "R7"}


class Till:
    """Each outcome is a result, an exception, or None to keep the callback for later."""

    def __init__(self, *outcomes):
        self.outcomes, self.keys, self.gate = list(outcomes), [], asyncio.Event()
        self.gate.set()

    async def pay(self, params, amount: int):
        """Take the payment."""
        self.keys.append(action_key())
        self.answer = params.result_callback
        await self.gate.wait()
        outcome = self.outcomes.pop(0) if self.outcomes else PAID
        if isinstance(outcome, Exception):
            raise outcome
        if outcome:
            await params.result_callback(outcome)

    def step(self, **options):
        rule = FinishRule("pay", {"status": "paid"}, **options)
        return TaskSpec("take", "Take it.", assign=["reference"], tools=[self.pay], finish=rule)


@pytest.mark.parametrize("confirm", [None, "Take {{amount}}?"])
async def test_after_it_raised_the_caller_is_told_and_nothing_runs_it_again(confirm):
    till = Till(TimeoutError())
    leave, again = ToolCall("leave_task"), ToolCall("book")
    replies = PAY, PAY, "I cannot.", leave, "Bye.", again, PAY, "I cannot."
    async with in_step(*replies, steps=[till.step(confirm=confirm)]) as call:
        await call.say("Forty.")
        if confirm:
            await call.say("Yes.")
        assert call.heard[-1] == call.flows.tasks.in_doubt_line
        for words in ("Try again.", "Never mind.", "Let me pay after all.", "Yes."):
            await call.say(words)
        end = await call.hang_up()
    assert len(till.keys) == 1
    assert end.in_doubt == (Doubt("book", "take", "pay", till.keys[0]),)
    assert Dropped("take", {"amount": 40}, "tool_in_doubt") in end.dropped


async def test_a_resumed_call_says_so_and_does_not_run_it_either():
    till = Till(TimeoutError())
    async with in_step(PAY, steps=[till.step()]) as first:
        await first.say("Forty.")
    state = CallState.restore(Booking, first.state.snapshot())
    async with text_call(ScriptedModel(PAY, "I cannot."), agent(till.step()), state) as call:
        assert await call.open() == [call.flows.tasks.in_doubt_line]
        await call.say("Forty, please.")
        assert (len(till.keys), (await call.hang_up()).in_doubt) == (1, first.state.in_doubt)


async def test_an_answer_that_it_may_have_used_cannot_be_changed():
    till = Till(TimeoutError())
    back = ToolCall("go_back_to_step", {"steps": ["choose_day"]})
    steps = [DAY, till.step(say="Paid for {{day}}.")]
    async with in_step(finish(day="Friday"), "How much?", PAY, back, "No.", steps=steps) as call:
        for words in ("Friday.", "Forty.", "Change the day."):
            await call.say(words)
        assert (call.step, call.state.is_confirmed("day")) == ("take", True)


async def test_a_safe_one_repeats_the_same_call_under_one_key_also_after_a_resume():
    till = Till(TimeoutError(), TimeoutError())
    step = till.step(safe_to_repeat=True)
    async with in_step(PAY, ToolCall("pay", {"amount": 50}), "No.", PAY, steps=[step]) as first:
        for words in ("Forty.", "Fifty, then.", "Forty."):
            await first.say(words)
    state = CallState.restore(Booking, first.state.snapshot())
    async with text_call(ScriptedModel("Again?", PAY, "Paid."), agent(step), state) as call:
        await call.open()
        await call.say("Yes.")
    assert till.keys == [events(first, ClosingToolStarted)[0].key] * 3
    assert (state.values.reference, state.in_doubt) == ("R7", ())


async def test_a_retry_that_fails_leaves_the_first_try_in_doubt():
    till = Till(TimeoutError(), {"status": "declined"})
    async with in_step(PAY, PAY, "Declined.", steps=[till.step(safe_to_repeat=True)]) as call:
        await call.say("Forty.")
        await call.say("Again.")
        assert len(call.state.in_doubt) == 1


async def test_a_call_after_a_plain_failure_is_a_new_action():
    till = Till({"status": "declined"})
    async with in_step(PAY, "Declined.", PAY, "Paid.", steps=[till.step()]) as call:
        await call.say("Forty.")
        await call.say("Try again.")
    assert len(set(till.keys)) == 2


@pytest.mark.parametrize("took_effect", [True, False])
async def test_the_app_resolves_the_doubt_in_mid_call(took_effect):
    till = Till(TimeoutError())
    replies = ["Your name?"] if took_effect else [PAY, "Your name?"]
    async with in_step(PAY, *replies, steps=[till.step(), NAME]) as call:
        await call.say("Forty.")
        (doubt,) = call.state.in_doubt
        call.state.resolve_doubt(doubt, took_effect=took_effect)
        assert await (call.wait() if took_effect else call.say("Try again.")) == ["Your name?"]
        assert till.keys == [doubt.key] * (1 if took_effect else 2)
        with pytest.raises(ValueError, match="not in doubt"):
            call.state.resolve_doubt(doubt, took_effect=True)
        assert (await call.hang_up()).dropped == ()


async def test_the_app_resolves_a_version_1_doubt_before_the_call_resumes():
    old = {"version": 1, "values": {}, "confirmed": [], "origins": {}, "hold": None, "finished": []}
    snapshot = json.dumps(old | {"task": "book", "tasks": {"book": {"in_doubt": ["take"]}}})
    state = CallState.restore(Booking, snapshot)
    assert state.in_doubt == CallState.restore(Booking, snapshot).in_doubt
    state.resolve_doubt(state.in_doubt[0], took_effect=True)
    async with text_call(ScriptedModel("Name?"), agent(Till().step(), NAME), state) as call:
        assert (await call.open(), call.step) == (["Name?"], "take_name")


async def test_a_result_after_its_time_limit_ends_the_doubt_and_the_step(monkeypatch):
    monkeypatch.setattr(limits, "CLOSING_TOOL_SECONDS", 0.01)
    till = Till(None)
    async with in_step(PAY, "Anything else?", steps=[till.step(say="Paid.")]) as call:
        await call.say("Forty.")
        await till.answer(PAID)
        assert await call.wait() == ["Paid."]
        assert [e.outcome for e in events(call, ClosingToolEnded)] == ["no_result", "succeeded"]
        await call.say("Thanks.")
        assert results(call.model.requests[-1]) == [json.dumps(PAID)]
        end = await call.hang_up()
    assert (end.values.reference, end.in_doubt, end.dropped) == ("R7", (), ())


async def test_a_late_success_is_kept_when_the_caller_has_left_the_task(monkeypatch):
    monkeypatch.setattr(limits, "CLOSING_TOOL_SECONDS", 0.01)
    till = Till(None)
    replies = PAY, ToolCall("leave_task"), "Fine.", ToolCall("book"), "Your name?"
    async with in_step(*replies, steps=[till.step(), NAME]) as call:
        await call.say("Forty.")
        await call.say("Never mind.")
        await till.answer(PAID)
        assert events(call, ClosingToolEnded)[-1].result == PAID
        assert await call.say("Go on with it.") == ["Your name?"]


@pytest.mark.parametrize("how", ["cancel", "end"])
async def test_a_hang_up_does_not_cancel_it_and_its_result_reaches_the_app(how, monkeypatch):
    monkeypatch.setattr(limits, "SETTLE_SECONDS", 0.01)
    till = Till()
    till.gate.clear()
    async with in_step(PAY, steps=[till.step()]) as call:
        await call.say("Forty.", wait=False)
        await call.until(lambda: till.keys)
        assert len((await call.hang_up(how)).in_doubt) == 1
        till.gate.set()
    end = await call.hooks.end()
    assert events(call, ClosingToolEnded)[0].result == PAID
    assert (end.values.reference, end.in_doubt, end.dropped) == ("R7", (), ())


def test_there_is_no_key_outside_a_closing_tool():
    with pytest.raises(RuntimeError, match="only inside a closing tool"):
        action_key()
