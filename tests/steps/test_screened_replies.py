"""What a reply may say depends on where the call stands."""

from dataclasses import replace

import pytest
from manual_host import ManualHost
from pipecat.processors.aggregators.llm_context import LLMContext
from salon import DAY, NAME, Booking, agent, finish, in_step, text_call
from situations import TO_NAME, at_close, closing, closing_step, snapshots_on, to_name_step
from tools import HOURS, Diary, reserve

from pipecat_unmute import AgentSpec, CallState, ClosingToolStarted, FinishRule, TaskSpec, ToolCall
from pipecat_unmute.testing import ScriptedModel

FRIDAY = finish(day="Friday")
READ_BACK = "Shall I book Friday, January 8, 2027?"
CLAIM = "You're booked. Which day?"


async def test_a_reply_to_a_correction_says_nothing_before_the_call_goes_back():
    replies = [*TO_NAME, "And your name?"]
    async with in_step(*replies, spec=agent()) as call:
        await to_name_step(call)
        heard = await call.say("Actually, make it Friday.")
        assert heard == ["I have Friday, January 8, 2027. Is that right?"]


async def test_with_no_confirm_the_models_own_question_is_spoken_whole():
    async with at_close("Friday is free. Shall I?", confirm=None) as call:
        assert await call.say("Friday.") == ["Friday is free. Shall I?"]


async def test_the_model_may_ask_for_an_optional_argument_and_say_nothing_else():
    steps = [DAY, Diary().closing_step(confirm="Shall I book {{day}}?")]
    async with in_step(FRIDAY, "Lovely. Any note?", steps=steps) as call:
        assert await call.say("Friday.") == ["Any note?"]


async def test_a_side_question_is_answered_before_the_read_back():
    async with at_close("Okay.", "It is ten dollars.") as call:
        await call.say("Friday.")
        assert "It is ten dollars." in " ".join(await call.say("How much is it?"))


async def test_a_question_that_came_with_the_last_steps_answer_is_not_answered_again():
    async with at_close("Lovely.") as call:
        assert await call.say("Can I have Friday?") == [READ_BACK]


async def test_a_result_that_the_last_step_did_not_tell_is_told_before_the_read_back():
    options = {
        "steps": [DAY, closing_step([])],
        "context": LLMContext(tools=[Diary().opening_hours]),
    }
    async with in_step([HOURS, FRIDAY], "We open at nine. Is that fine?", **options) as call:
        assert " ".join(await call.say("Friday.")) == f"We open at nine. {READ_BACK}"


def test_a_result_that_the_caller_cut_off_may_be_told_in_the_next_turn():
    step = closing_step([])
    host = ManualHost(DAY, replace(step, tools=[*step.tools, Diary().opening_hours]))
    host.caller("Friday.")
    host.model(FRIDAY)
    host.model(HOURS)
    host.tasks.tool_returned(*host.tasks.next().calls, {"hours": "9 to 5"})
    host.tasks.interrupted()
    host.caller("Right.")
    assert host.tasks.next().screen.speakable("We open at nine.") == "We open at nine."


def test_a_reply_after_the_call_has_ended_is_not_kept_back_for_a_read_back():
    host = ManualHost(DAY, closing_step([]))
    host.caller("Friday.")
    host.model(FRIDAY)
    host.tasks.end()
    assert host.tasks.next().screen.speakable("Bye. See you soon.") == "Bye. See you soon."


async def test_what_follows_a_claim_is_spoken_once_a_tool_has_given_a_result():
    async with closing(Diary({"status": "full"}), reserve(), CLAIM) as call:
        assert await call.say("Friday.") == ["Which day?"]


async def test_an_agent_with_no_closing_tool_may_say_that_something_is_booked():
    async with in_step(CLAIM) as call:
        assert await call.say("Hmm.") == [CLAIM]


async def test_once_a_task_has_finished_a_claim_may_be_true():
    spec = AgentSpec(tasks=[*agent(DAY, closing_step([])).tasks, NAME], start=NAME)
    async with text_call(ScriptedModel("Name?", finish(name="Dana"), CLAIM), spec) as call:
        await call.open()
        assert await call.say("Dana.") == [CLAIM]


@pytest.mark.parametrize("has_returned", [True, False], ids=["it succeeded", "it is in doubt"])
async def test_a_claim_is_spoken_only_if_an_earlier_calls_closing_tool_succeeded(has_returned):
    async def pay(params):
        """Pay."""

    payment = TaskSpec("payment", "Take it.", tools=[pay], finish=FinishRule(pay))
    spec = agent(Diary().closing_step(), NAME, payment)
    async with in_step(reserve(), "Name?", spec=spec) as first:
        taken = snapshots_on(first, ClosingToolStarted)
        await first.say("Friday.")
        taken.append(first.state.snapshot())
    state = CallState.restore(Booking, taken[has_returned])
    async with text_call(ScriptedModel(ToolCall("leave_task"), CLAIM), spec, state) as call:
        await call.open()
        await call.say("Is it done?")
        assert (CLAIM in call.heard) == has_returned


@pytest.mark.parametrize(
    ("prompt", "given", "heard"),
    [
        ("Their visit is booked for Monday.", {}, CLAIM),
        ("Their reference is {{reference}}.", {"reference": "R1"}, CLAIM),
        ("Their reference is {{reference}}.", {}, "Which day?"),
        ("Be kind.", {"reference": "R1"}, "Which day?"),
    ],
)
async def test_a_claim_is_spoken_if_the_prompt_may_have_told_of_it(prompt, given, heard):
    spec = replace(agent(DAY, closing_step([])), prompt=prompt)
    async with text_call(ScriptedModel(CLAIM), spec, CallState(Booking, given)) as call:
        assert await call.say("Hello?") == [heard]


async def test_a_given_value_that_the_step_does_not_read_backs_no_claim():
    state = CallState(Booking, {"reference": "R1"})
    async with in_step(CLAIM, steps=[DAY, closing_step([])], state=state) as call:
        assert await call.say("Hmm.") == ["Which day?"]
