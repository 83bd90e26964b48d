"""The call moves on to its closing tool when the model only talks."""

import pytest
from salon import DAY, MEANINGS, SERVICE, agent, events, finish, in_step, text_call
from situations import at_close, closing_step
from tools import Diary, reserve

from pipecat_unmute import Checked, FinishRule, TaskSpec, ToolCall
from pipecat_unmute.testing import ScriptedModel, TalkingModel

READ_BACK = "Shall I book Friday, January 8, 2027?"


async def test_a_model_that_never_calls_a_tool_books_from_the_greeting():
    runs = []
    async with text_call(TalkingModel(MEANINGS), agent(SERVICE, DAY, closing_step(runs))) as call:
        for line in ("I want to book.", "A haircut.", "Tuesday.", "Yes."):
            await call.say(line)
        assert runs == ["2027-01-05"]
        assert "You're booked." not in call.heard
        assert events(call, Checked)[0] == Checked(None, "start")


@pytest.mark.parametrize(
    "talk", ["You're booked!", "Lovely, that is in the diary.", "Anything else?", "Shall I?"]
)
async def test_code_reads_back_in_place_of_whatever_the_model_says(talk):
    runs = []
    async with at_close(talk, runs=runs) as call:
        assert await call.say("Friday.") == [READ_BACK]
        assert (await call.say("Yes."), runs) == (["Booked."], ["2027-01-08"])


async def test_a_side_question_at_the_read_back_is_answered_before_it_is_repeated():
    async with at_close("Okay.", "We do. Anything else? You're all set.") as call:
        await call.say("Friday.")
        assert await call.say("Do you have parking?") == ["We do.", READ_BACK]


async def test_the_model_may_ask_for_an_optional_argument_and_then_code_reads_back():
    steps = [DAY, Diary().closing_step(confirm="Shall I book {{day}}?")]
    async with in_step(finish(day="Friday"), "See you. Any note?", "More?", steps=steps) as call:
        assert await call.say("Friday.") == ["Any note?"]
        assert await call.say("Whatever.") == [READ_BACK]


async def test_a_tool_that_failed_is_told_of_and_not_read_back_again():
    steps = [DAY, Diary({"status": "full"}).closing_step(confirm="Book {{day}}{{note}}?")]
    async with in_step(finish(day="Friday"), reserve(), "It is full.", steps=steps) as call:
        await call.say("Friday.")
        assert await call.say("Yes.") == ["It is full."]


async def test_a_model_that_made_the_call_may_ask_one_question_before_code_reads_it_again():
    async with at_close(reserve(), "Cash or card?", "Anything else?") as call:
        await call.say("Friday.")
        assert await call.say("How do I pay?") == ["Cash or card?"]
        assert await call.say("Cash.") == [READ_BACK]


async def test_code_does_not_choose_between_two_closing_tools():
    async def join_list(params, day: str):
        """Join the waiting list."""

    tools = [Diary().reserve, join_list]
    rules = [FinishRule(tool, confirm="{{day}}?") for tool in tools]
    steps = [DAY, TaskSpec("close", "Book or wait.", tools=tools, finish=rules)]
    async with in_step(finish(day="Friday"), "You can book or wait.", steps=steps) as call:
        assert await call.say("Friday.") == ["You can book or wait."]


@pytest.mark.parametrize(
    ("words", "is_checked"),
    [
        ("Can I book?", True),
        ("Are you booking now?", True),
        ("My hair is a mess.", True),
        ("Yes.", True),
        ("Hold on, the kettle.", False),
        ("Do you have parking?", False),
        ("Hello.", False),
    ],
)
async def test_the_main_agent_is_checked_only_if_the_words_could_ask_for_a_task(words, is_checked):
    model = ScriptedModel("I see.")
    async with text_call(model) as call:
        await call.say(words)
        assert bool(model.check_requests) == is_checked


async def test_a_no_to_the_models_own_question_does_not_hold_up_the_read_back():
    steps = [DAY, Diary().closing_step(confirm="Shall I book {{day}}?")]
    async with in_step(finish(day="Friday"), "Any note?", "Okay.", steps=steps) as call:
        await call.say("Friday.")
        assert await call.say("No.") == [READ_BACK]


async def test_with_no_confirm_the_models_question_is_not_followed_by_a_read_back():
    async with at_close("Shall I?", confirm=None) as call:
        assert await call.say("Friday.") == ["Shall I?"]


@pytest.mark.parametrize("words", ["No.", "Hold on.", "Yes, but for Kim."])
async def test_the_models_reply_to_an_objection_is_heard_in_place_of_the_read_back(words):
    async with at_close("Okay.", "What would suit you?") as call:
        await call.say("Friday.")
        assert await call.say(words) == ["What would suit you?"]


async def test_a_caller_who_hesitates_before_any_read_back_is_given_time():
    steps = [DAY, Diary().closing_step(confirm="Shall I book {{day}}?")]
    async with in_step(finish(day="Friday"), "Any note?", "Take your time.", steps=steps) as call:
        await call.say("Friday.")
        assert await call.say("Hold on.") == ["Take your time."]


async def test_a_call_that_failed_is_not_read_back_in_a_later_turn():
    steps = [DAY, Diary({"status": "full"}).closing_step(confirm="Book {{day}}?")]
    async with in_step(finish(day="Friday"), reserve(), "Full.", "I know.", steps=steps) as call:
        for line in ("Friday.", "Yes."):
            await call.say(line)
        assert await call.say("A pity.") == ["I know."]


async def test_the_main_agent_is_not_checked_once_the_caller_has_left_a_task():
    async with in_step(ToolCall("leave_task"), "Okay.", "I see.") as call:
        await call.say("Forget it.")
        await call.say("My hair is a mess.")
        assert call.model.check_requests == []
