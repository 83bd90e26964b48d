"""A closing tool runs only on arguments that the caller heard read back in full."""

import asyncio

import pytest
from manual_host import ManualHost
from pipecat.frames.frames import LLMMessagesAppendFrame, LLMRunFrame
from salon import agent, events, in_step, text_call
from situations import RAN_ONCE, closing
from tools import Diary, reserve

from pipecat_unmute import Dropped, FinishRule, SpecError, StepEnded, TaskSpec, ToolCall
from pipecat_unmute.steps.actions import Ask
from pipecat_unmute.testing import AgreeableModel

AGREED = ToolCall("agreed")
CONFIRM = "Shall I book {{day}}{{note}}?"
READ_BACK = "Shall I book Friday, January 8, 2027?"


def test_a_required_argument_that_the_line_leaves_out_is_refused_with_the_fix():
    async def pay(params, amount: int):
        """Pay."""

    step = TaskSpec("take", "Pay.", tools=[pay], finish=FinishRule(pay, confirm="Pay {{name}}?"))
    with pytest.raises(SpecError, match=r"'take'.*Add \{\{amount\}\} to confirm"):
        text_call(AgreeableModel({}), agent(step))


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


async def test_a_confirmed_step_ends_once_though_the_model_only_announces_success():
    diary = Diary()
    steps = [diary.closing_step(confirm="Book it?")]
    replies, checks = [reserve(), "All booked!", "All booked!"], [ToolCall("agreed")] * 2
    async with in_step(*replies, steps=steps, checks=checks) as call:
        for line in ("Friday.", "Yes.", "Yes, good."):
            await call.say(line)
        assert (len(diary.runs), len(events(call, StepEnded))) == (1, 1)


def test_a_read_back_that_plays_out_after_the_caller_cut_in_is_not_heard():
    host = ManualHost(Diary().closing_step(confirm="Book it?"))
    host.caller("Friday.")
    host.model(reserve())
    line = host.tasks.next()
    host.caller("Yes.")
    host.tasks.played(line.speech)
    assert isinstance(host.tasks.next(), Ask)


@pytest.mark.parametrize("reply", ["Are you there?", "Take your time."])
async def test_a_reply_that_the_app_asks_for_is_not_replaced_by_the_read_back(reply):
    diary = Diary()
    step = diary.closing_step(confirm="Book it?")
    async with in_step(reserve(), reply, "Good.", steps=[step]) as call:
        line = await call.say("Friday.")
        prompt = {"role": "developer", "content": "Ask if they are there."}
        await call.worker.queue_frame(LLMMessagesAppendFrame([prompt], run_llm=True))
        assert await call.wait() == [reply]
        assert (await call.say("Yes."), diary.runs) == (line, [])
