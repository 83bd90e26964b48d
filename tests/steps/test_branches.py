"""`then` chooses what follows a task."""

import pytest
from front_desk import Desk, Patient, started
from salon import finish, text_call

from pipecat_unmute import AgentSpec, CallState, TaskSpec
from pipecat_unmute.testing import ScriptedModel

GUARDIAN = TaskSpec("guardian", ask="Who is your guardian?", assign=["name"])


def by_age(state):
    return GUARDIAN if state.values.minor else None


def age_call(then, state=None):
    age = TaskSpec("age", ask="Are you under age?", assign=["minor"], then=then)
    spec = AgentSpec(tasks=[age, GUARDIAN], start=age)
    return text_call(ScriptedModel("Thank you."), spec, state or CallState(Patient))


@pytest.mark.parametrize(
    ("then", "words", "heard"),
    [
        ("guardian", "No.", "Who is your guardian?"),
        (by_age, "Yes.", "Who is your guardian?"),
        (by_age, "No.", "Thank you."),
        (lambda state: "nowhere", "No.", "Thank you."),
        (lambda state: 1 / 0, "No.", "Thank you."),
    ],
)
async def test_then_leads_to_a_task_or_else_to_the_main_agent(then, words, heard):
    async with age_call(then) as call:
        await call.open()
        assert await call.say(words) == [heard]
        assert not call.is_over


async def test_a_function_can_end_the_call():
    async with age_call(lambda state: "end") as call:
        await call.open()
        assert await call.say("No.") == ["Thank you."]
        await call.until(lambda: call.is_over)


async def test_a_call_resumed_from_any_event_after_the_answer_takes_the_branch():
    snapshots = set()
    async with age_call(by_age) as call:
        await call.open()
        call.hooks.on()(lambda _: snapshots.add(call.state.snapshot()))
        await call.say("Yes.")
    for snapshot in snapshots:
        async with age_call(by_age, CallState.restore(Patient, snapshot)) as resumed:
            assert await resumed.open() == ["Who is your guardian?"]


async def test_a_branch_goes_through_the_gate_of_its_target():
    desk = Desk("look-up")
    hello = TaskSpec("hello", ask="Your name?", assign=["name"], when="First.", then="billing")
    async with desk.call(hello) as call:
        await call.flows.start("hello")
        await call.wait()
        await desk.turn(call, "Dana.", finish(name="Dana"))
        assert started(call) == ["hello", "verify"]
