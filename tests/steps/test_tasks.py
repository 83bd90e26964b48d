"""Tasks start, are left, run again and end the call."""

import pytest
from pipecat.frames.frames import InterruptionFrame
from salon import BOOK, DAY, NAME, TUESDAY, agent, events, finish, in_step, text_call, told
from situations import TO_NAME

from pipecat_unmute import (
    AgentSpec,
    Saved,
    StepEnded,
    StepStarted,
    TaskGroupSpec,
    TaskSpec,
    ToolCall,
)
from pipecat_unmute.testing import ScriptedModel

LEAVE = ToolCall("leave_task", {"request": "opening hours"})


async def test_leaving_keeps_earlier_values_and_starting_again_resumes():
    replies = [finish(day="2027-01-05"), "Your name?", LEAVE, "Nine to five.", BOOK, "Name, then?"]
    async with in_step(*replies) as call:
        await call.say("Tuesday.")
        assert await call.say("When are you open?") == ["Nine to five."]
        assert '"opening hours"' in told(call.model.requests[-1])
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
        assert "Finished in this call: book" in told(call.model.requests[-4])


@pytest.mark.parametrize("goodbye", ["Goodbye.", ["Goodbye.", BOOK]])
async def test_a_group_can_end_the_call_after_a_goodbye(goodbye):
    async with in_step(finish(name="Dana"), goodbye, spec=agent(NAME, then="end")) as call:
        await call.say("Dana.")
        await call.until(lambda: call.is_over)
        assert call.heard[-1] == "Goodbye."
        assert not call.model.requests[-1].tools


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


async def test_another_tasks_first_run_leaves_a_confirmed_value_alone():
    first = TaskSpec("choose_day", "Ask.", assign=["day"])
    other = TaskGroupSpec("move", when="They want to move it.", steps=[NAME, first])
    spec = AgentSpec(tasks=[*agent(DAY).tasks, other])
    replies = [TO_NAME[2], "Done.", ToolCall("move"), "Name?", finish(name="Dana"), "Day?"]
    async with in_step(*replies, spec=spec) as call:
        for line in ("Tuesday.", "Move it.", "Dana."):
            await call.say(line)
        assert call.state.is_confirmed("day")


@pytest.mark.parametrize(
    ("words", "starts"),
    [
        ("I need a trim.", True),
        ("Is it possible to book?", True),
        ("Hello?", False),
        ("Do you have parking?", False),
        ("No thanks, bye.", False),
    ],
)
async def test_the_main_agent_is_checked_only_on_words_that_could_ask_for_a_task(words, starts):
    async with text_call(ScriptedModel("Sure.", "Service?", checks=[BOOK])) as call:
        await call.say(words)
        assert (call.step == "choose_service") == starts


async def test_a_task_that_the_caller_left_is_not_started_by_a_check():
    async with in_step(ToolCall("leave_task"), "Okay.", "Well.", checks=[BOOK]) as call:
        await call.say("Forget it.")
        await call.say("I will book another time.")
        assert (call.step, call.model.check_requests) == (None, [])


async def test_of_two_tasks_started_at_once_one_runs_and_the_other_is_refused():
    cancel = TaskSpec("cancel", "Cancel it.", when="They want to cancel.")
    model = ScriptedModel([BOOK, ToolCall("cancel")], "Which service?")
    async with text_call(model, AgentSpec(tasks=[*agent().tasks, cancel])) as call:
        assert await call.say("Book one, cancel one.") == ["Which service?"]
        assert events(call, StepStarted) == [StepStarted("book", "choose_service")]
        assert "Refused step=None tool='cancel'" in call.transcript
