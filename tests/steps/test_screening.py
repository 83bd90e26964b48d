"""The caller hears no note to the model, no tool name and no false claim."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pipecat.processors.aggregators.llm_context import LLMContext
from salon import DAY, FRIDAY, NAME, Booking, finish, in_step
from situations import at_close, closing_step
from tools import Diary

from pipecat_unmute import CallState, TaskSpec, ToolCall
from pipecat_unmute.steps import wording
from pipecat_unmute.steps.screen import Screen, SpeechStream

NOT_DONE = "Nothing is final yet. What would you like to do?"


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


async def test_with_no_confirm_a_claim_gives_way_to_a_read_back():
    async with at_close("You're booked.", confirm=None) as call:
        assert await call.say("Friday.") == ["Friday, January 8, 2027. Shall I go ahead?"]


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
]
REASONING = "<think>The caller has not spoken. Do only this step.</think>Which day?"


@pytest.mark.parametrize("note", NOTES)
async def test_a_note_or_a_tool_name_is_not_spoken(note):
    async with in_step([*f"{note} Which day?"]) as call:
        assert await call.say("Hmm.") == ["Which day?"]


async def test_a_reply_that_is_only_a_note_is_asked_again():
    async with in_step("Ask which day.", "Which day?") as call:
        assert await call.say("Hmm.") == ["Which day?"]


@pytest.mark.parametrize(
    "speech", [*SPEECH, pytest.param(REASONING, marks=pytest.mark.pipecat_only)]
)
async def test_ordinary_speech_is_spoken(speech):
    async with in_step([*speech], steps=[DAY, closing_step([])]) as call:
        assert await call.say("Hmm.") == [speech]


def test_a_question_is_begun_at_once_so_that_the_tts_can_start_on_what_came_before():
    stream = SpeechStream(Screen())
    chunks = ["Got", " it.", " Which", " day", " suits", "?", " Your", " turn"]
    assert [*map(stream.feed, chunks)] == ["", "Got it.", "", " Which", "", " day suits?", "", ""]


@given(st.lists(st.sampled_from([*NOTES[:-1], *SPEECH, REASONING]), max_size=4), st.integers(1, 30))
def test_the_screen_does_not_depend_on_the_chunks(sentences, size):
    screen, text = Screen(claims="dropped"), " ".join(sentences)
    stream = SpeechStream(screen)
    spoken = "".join(stream.feed(text[i : i + size]) for i in range(0, len(text), size))
    assert split(spoken + stream.close()) == split(screen.speakable(text))


def split(text):
    """The words, without the one that may be sent ahead of a sentence that is then dropped."""
    return [word.strip(".)") for word in text.split() if word not in ("If", "Do", ")")]


async def test_a_prompt_that_reads_a_given_value_may_tell_it_as_booked():
    told, state = "You're booked as R1. Which day?", CallState(Booking, {"reference": "R1"})
    move = TaskSpec("move", "Ask where to move {{reference}}.", assign=["day"])
    async with in_step(told, steps=[move, closing_step([])], state=state) as call:
        assert await call.say("Hmm.") == [told]
