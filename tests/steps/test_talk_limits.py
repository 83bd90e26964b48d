"""Where code does not take over from a model that only talks."""

import json

import pytest
from manual_host import ManualHost
from salon import DAY, NAME, TODAY, Booking, agent, finish, in_step, text_call
from tools import Diary, reserve

from pipecat_unmute import AgentSpec, CallState, CallTasks, TaskSpec, ToolCall
from pipecat_unmute.steps.actions import Reply
from pipecat_unmute.testing import ScriptedModel


def restored(values=None, **record):
    snapshot = json.loads(CallState(Booking, values).snapshot()) | record
    return CallState.restore(Booking, json.dumps(snapshot))


def test_a_steps_check_cannot_start_a_task():
    host = ManualHost(DAY, NAME)
    host.caller("Tuesday.")
    host.model("Noted.")
    host.tasks.decided(host.tasks.next(), ToolCall("book"))
    assert host.tasks.next() is None


def test_the_main_agents_check_cannot_finish_a_step():
    tasks = CallTasks(agent(DAY), CallState(Booking), today=TODAY)
    tasks.turn([{"role": "user", "content": "I want to book."}])
    tasks.replied(tasks.next(), Reply("Sure."))
    tasks.decided(tasks.next(), finish(day="2027-01-05"))
    assert (tasks.next(), tasks.step) == (None, None)


async def test_an_agent_with_no_tasks_gets_no_check():
    model = ScriptedModel("Hello.")
    async with text_call(model, AgentSpec("Chat.")) as call:
        await call.say("I want to book.")
    assert model.check_requests == []


async def test_a_resumed_call_whose_task_has_finished_gets_no_check():
    model = ScriptedModel("It is on Friday.")
    async with text_call(model, state=restored(finished=["book"])) as call:
        await call.say("About the haircut that I booked.")
    assert model.check_requests == []


async def test_a_word_that_is_a_tasks_topic_gets_a_check_though_it_is_also_a_no():
    task = TaskSpec("undo", "Ask their name.", when="They want to cancel.", assign=["name"])
    model = ScriptedModel("I see.", "Your name?", checks=[ToolCall("undo")])
    async with text_call(model, AgentSpec(tasks=[task])) as call:
        assert await call.say("Cancel.") == ["I see.", "Your name?"]


async def test_nothing_is_read_back_once_the_call_has_ended():
    state = CallState(Booking, {"day": "2027-01-08"})
    model = ScriptedModel("Goodbye.")
    spec = AgentSpec(tasks=[Diary().closing_step(confirm="Book it?")], start="close")
    async with text_call(model, spec, state) as call:
        await call.flows.settle()
        assert await call.say("Anyway.") == ["Goodbye."]


async def test_a_call_that_may_have_run_is_not_read_back_as_its_step_resumes():
    state = restored({"day": "2027-01-08"}, task="book", tasks={"book": {"in_doubt": ["close"]}})
    spec = agent(Diary().closing_step(confirm="Book it?"))
    async with text_call(ScriptedModel("It may have gone through."), spec, state) as call:
        assert "Book it?" not in await call.open()


@pytest.mark.parametrize("answer", ["Yes, for Kim.", "Yes, at 5 pm."])
async def test_the_line_is_not_read_again_over_a_reply_to_a_yes_with_a_new_value(answer):
    step = Diary().closing_step(confirm="Book it?")
    async with in_step(reserve(), "I cannot note that.", steps=[step]) as call:
        await call.say("Friday.")
        assert await call.say(answer) == ["I cannot note that."]


async def test_the_model_gets_one_question_after_its_call_and_then_code_asks_again():
    step = Diary().closing_step()
    async with in_step(reserve(), "Any note?", "Anything else?", steps=[step]) as call:
        line = await call.say("Whenever.")
        assert await call.say("Do you have parking?") == ["Any note?"]
        assert await call.say("Is it free?") == ["Anything else?", *line]


async def test_the_line_is_not_read_again_over_a_reply_to_a_no_that_cut_it_short():
    step = Diary().closing_step(confirm="Book it?")
    async with in_step(reserve(), "Very well.", steps=[step]) as call:
        call.pause_audio("end")
        await call.say("Friday.")
        await call.start_speaking("No.")
        await call.resume_audio()
        assert await call.stop_speaking() == ["Very well."]
