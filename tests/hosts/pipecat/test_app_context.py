"""The app's context holds what was said, and its messages and tools reach the model."""

from pipecat.frames.frames import LLMSetToolsFrame
from pipecat.processors.aggregators.llm_context import LLMContext
from salon import BOOK, DAY, agent, finish, in_step, text_call, tool_names
from tools import HOURS, Diary

from pipecat_unmute.testing import ScriptedModel


async def test_tools_set_during_the_call_are_offered():
    async with in_step(HOURS, "Nine to five.") as call:
        await call.worker.queue_frame(LLMSetToolsFrame([Diary().opening_hours]))
        await call.wait()
        assert await call.say("Hours?") == ["Nine to five."]


async def test_the_apps_tool_choice_is_kept_for_the_main_agent_only():
    context = LLMContext(tool_choice="required")
    model = ScriptedModel("Which day?", checks=[BOOK])
    async with text_call(model, agent(DAY), context=context) as call:
        assert await call.say("Book.") == ["Which day?"]
        assert tool_names(model.check_requests[0]) == ["book"]


async def test_the_apps_context_holds_only_what_was_said():
    async with in_step(finish(day="nonsense"), finish(day="2027-01-05"), "Your name?") as call:
        await call.say("Tuesday.")
        said = ["I want to book.", "The question?", "Tuesday.", "Your name?"]
        assert [message["content"] for message in call.context.messages] == said
