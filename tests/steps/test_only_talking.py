"""The call moves on when the model only talks, and the caller hears no note or false claim."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pipecat.processors.aggregators.llm_context import LLMContext
from salon import (
    BOOK,
    DAY,
    FRIDAY,
    MEANINGS,
    NAME,
    SERVICE,
    Booking,
    agent,
    events,
    finish,
    in_step,
    text_call,
    tool_names,
)
from tools import Diary, reserve

from pipecat_unmute import CallState, Checked, FinishRule, TaskSpec, ToolCall
from pipecat_unmute.steps import wording
from pipecat_unmute.steps.screen import Screen, SpeechStream
from pipecat_unmute.testing import ScriptedModel, TalkingModel

READ_BACK = "Shall I book Friday, January 8, 2027?"
NOT_DONE = "Nothing is final yet. What would you like to do?"


def closing_step(runs, confirm="Shall I book {{day}}?"):
    async def reserve(params, day: str):
        """Reserve."""
        runs.append(day)
        await params.result_callback({"ok": True})

    rule = FinishRule(reserve, confirm=confirm, say="Booked.")
    return TaskSpec("close", "Reserve it.", tools=[reserve], finish=rule)


def at_close(*replies, runs=None, **lines):
    steps = [DAY, closing_step([] if runs is None else runs, **lines)]
    return in_step(finish(day="Friday"), *replies, steps=steps)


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


@pytest.mark.parametrize(
    ("talk", "heard"),
    [
        ("Your appointment has been booked. Anything else?", NOT_DONE),
        ("Shall I book Monday?", NOT_DONE),
        ("Nothing is booked. Which day suits?", "Nothing is booked. Which day suits?"),
    ],
)
async def test_after_a_no_there_is_no_claim_and_no_copy_of_the_read_back(talk, heard):
    async with at_close("Okay.", talk) as call:
        await call.say("Friday.")
        assert await call.say("No.") == [heard]


async def test_the_model_may_ask_for_an_optional_argument_and_then_code_reads_back():
    steps = [DAY, Diary().closing_step(confirm="Shall I book {{day}}?")]
    async with in_step(finish(day="Friday"), "See you. Any note?", "More?", steps=steps) as call:
        assert await call.say("Friday.") == ["Any note?"]
        assert await call.say("Whatever.") == [READ_BACK]


async def test_with_no_confirm_a_claim_gives_way_to_a_read_back():
    async with at_close("You're booked.", confirm=None) as call:
        assert await call.say("Friday.") == ["Friday, January 8, 2027. Shall I go ahead?"]


async def test_a_tool_that_failed_is_told_of_and_not_read_back_again():
    steps = [DAY, Diary({"status": "full"}).closing_step(confirm="Book {{day}}{{note}}?")]
    async with in_step(finish(day="Friday"), reserve(), "It is full.", steps=steps) as call:
        await call.say("Friday.")
        assert await call.say("Yes.") == ["It is full."]


async def test_a_claim_in_an_earlier_step_is_dropped_and_the_step_is_checked():
    replies = ["I've booked you for Friday.", "Your name?"]
    steps = [DAY, NAME, closing_step([])]
    async with in_step(*replies, steps=steps, checks=[finish(day="Friday")]) as call:
        assert await call.say("Friday.") == ["Your name?"]
        assert call.state.values.day == FRIDAY


async def test_what_a_tool_has_found_may_be_told_as_booked():
    diary, told = Diary(), "Your visit is booked for Monday."
    options = {"steps": [DAY, closing_step([])], "context": LLMContext(tools=[diary.opening_hours])}
    async with in_step(ToolCall("opening_hours"), told, **options) as call:
        assert await call.say("When is my visit?") == [told]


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


async def test_the_main_agent_is_told_what_was_and_was_not_done():
    replies = [finish(day="Friday"), "Name?", ToolCall("leave_task"), "You're booked. Bye."]
    async with in_step(*replies, steps=[DAY, NAME, closing_step([])]) as call:
        await call.say("Friday.")
        assert await call.say("I have to go.") == ["Bye."]
        prompt = call.model.requests[-1].system
        assert "Done: choose_day. Not done: take_name, close." in prompt
        assert "reserve has not run" in prompt


async def test_the_main_agent_is_told_of_a_closing_step_that_was_skipped():
    steps = [DAY, replace(closing_step([]), skip_if=lambda _: True)]
    async with in_step(finish(day="Friday"), "Bye.", steps=steps) as call:
        await call.say("Friday.")
        assert "reserve has not run" in call.model.requests[-1].system


async def test_finish_is_not_offered_again_after_it_came_too_early():
    replies = [finish(service="haircut"), finish(day="Friday"), "Friday?", "Hmm."]
    async with in_step(*replies, steps=[SERVICE, DAY]) as call:
        await call.say("A haircut on Friday.")
        assert tool_names(call.model.requests[-1]) == [
            "ask_to_confirm",
            "leave_task",
            "go_back_to_step",
        ]
        await call.say("Well.")
        assert tool_names(call.model.requests[-1])[0] == "finish"


async def test_a_model_that_must_call_something_has_the_held_value_read_out():
    replies = [finish(service="haircut"), finish(day="Friday"), ToolCall("ask_to_confirm"), "Done."]
    async with in_step(*replies, steps=[SERVICE, DAY]) as call:
        heard = await call.say("A haircut on Friday.")
        assert heard == ["I have Friday, January 8, 2027. Is that right?"]
        await call.say("Yes.")
        assert call.state.is_confirmed("day")


async def test_the_answer_after_an_apology_is_not_early():
    model = ScriptedModel(BOOK, OSError(), finish(name="Dana"), "Done.")
    async with text_call(model, agent(NAME)) as call:
        await call.say("Book.")
        await call.say("Dana.")
        assert call.state.is_confirmed("name")


NOTES = [
    *(wording.END_BY_FINISH, wording.FINISH_TOOL, wording.NO_NEW_WORDS, *wording.EMPTY_NOTES),
    *(wording.BEGUN, "Speak first: ask the caller what it needs.", "Ask which day."),
    *("I will call finish now.", "Finish.", "[finish].", "Let me use the book tool."),
    *("Moving on to take_name.", "I need to use leave_task here.", "What is it for this step?"),
]
SPEECH = [
    *("We finish at five.", "I can book it.", "Once it is booked, I'll text you."),
    *("Is that a matte finish?", "It is dana_lee@example.com.", "That is $12.50, Dr. Lee."),
    *("Ask for Kim at the desk.", "We are fully booked on Friday.", "Is it booked already?"),
    "<think>The caller has not spoken. Do only this step.</think>Which day?",
]


@pytest.mark.parametrize("note", NOTES)
async def test_a_note_or_a_tool_name_is_not_spoken(note):
    async with in_step([*f"{note} Which day?"]) as call:
        assert await call.say("Hmm.") == ["Which day?"]


async def test_a_reply_that_is_only_a_note_is_asked_again():
    async with in_step("Ask which day.", "Which day?") as call:
        assert await call.say("Hmm.") == ["Which day?"]


@pytest.mark.parametrize("speech", SPEECH)
async def test_ordinary_speech_is_spoken(speech):
    async with in_step([*speech], steps=[DAY, closing_step([])]) as call:
        assert await call.say("Hmm.") == [speech]


def test_a_question_is_begun_at_once_so_that_the_tts_can_start_on_what_came_before():
    stream = SpeechStream(Screen())
    chunks = ["Got", " it.", " Which", " day", " suits", "?", " Your", " turn"]
    assert [*map(stream.feed, chunks)] == ["", "Got it.", "", " Which", "", " day suits?", "", ""]


@given(st.lists(st.sampled_from([*NOTES[:-1], *SPEECH]), max_size=4), st.integers(1, 30))
def test_the_screen_does_not_depend_on_the_chunks(sentences, size):
    screen, text = Screen(claims="dropped"), " ".join(sentences)
    stream = SpeechStream(screen)
    spoken = "".join(stream.feed(text[i : i + size]) for i in range(0, len(text), size))
    assert split(spoken + stream.close()) == split(screen.speakable(text))


def split(text):
    """The words, without the one that may be sent ahead of a sentence that is then dropped."""
    return [word.strip(".)") for word in text.split() if word not in ("If", "Do", ")")]


async def test_a_model_that_made_the_call_may_ask_one_question_before_code_reads_it_again():
    async with at_close(reserve(), "Cash or card?", "Anything else?") as call:
        await call.say("Friday.")
        assert await call.say("How do I pay?") == ["Cash or card?"]
        assert await call.say("Cash.") == [READ_BACK]


async def test_a_prompt_that_reads_a_given_value_may_tell_it_as_booked():
    told, state = "You're booked as R1. Which day?", CallState(Booking, {"reference": "R1"})
    move = TaskSpec("move", "Ask where to move {{reference}}.", assign=["day"])
    async with in_step(told, steps=[move, closing_step([])], state=state) as call:
        assert await call.say("Hmm.") == [told]
