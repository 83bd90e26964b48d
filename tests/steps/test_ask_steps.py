"""Code speaks a step's `ask`, takes a plain answer, and reads a closing call back."""

from contextlib import asynccontextmanager
from dataclasses import replace

import pytest
from salon import FRIDAY, TUESDAY, Booking, events, finish
from tools import Diary, reserve

from pipecat_unmute import (
    CallState,
    FinishRule,
    Saved,
    SpecError,
    StepStarted,
    TaskSpec,
    ToolCall,
)

from .test_early_values import DAY, NAME, SERVICE, Stay, at_hotel, book, calling, confirmed

DOWN = [ConnectionError("down")] * 20
BOOK_FRIDAY = "Book Friday, January 8, 2027?"


@asynccontextmanager
async def asked(*replies, steps=(DAY, NAME), **options):
    async with calling(*replies, steps=steps, start="book", **options) as call:
        await call.open()
        yield call


def close(diary):
    return diary.closing_step("", confirm="Book {{day}}?", say="Booked.")


async def test_a_whole_booking_needs_no_request():
    diary = Diary()
    async with asked(*DOWN, steps=[SERVICE, DAY, close(diary)], checks=DOWN) as call:
        for words in ("A haircut.", "Friday, please.", "Yes."):
            await call.say(words)
    assert call.heard == ["Which service?", "Which day?", BOOK_FRIDAY, "Booked."]
    assert diary.runs == [("reserve", {"day": "2027-01-08"})]
    assert call.model.requests == call.model.check_requests == []
    assert events(call, Saved)[0] == Saved("choose_service", {"service": "haircut"}, "plain", True)


async def test_with_the_provider_down_a_plain_answer_follows_an_unclear_one():
    diary = Diary()
    async with asked(*DOWN, steps=[SERVICE, DAY, close(diary)], checks=DOWN) as call:
        assert await call.say("Whatever is cheapest.")
        assert await call.say("A haircut.") == ["Which day?"]
        assert await call.say("Do you open late?")
        assert await call.say("Friday.") == [BOOK_FRIDAY]
        assert await call.say("Yes.") == ["Booked."]


@pytest.mark.parametrize("words", ["Do you have parking?", "No.", "Yes, and I will bring a dog."])
async def test_with_the_provider_down_a_read_back_can_still_be_agreed_to(words):
    diary = Diary()
    async with asked(*DOWN, steps=[DAY, close(diary)], checks=DOWN) as call:
        await call.say("Friday.")
        assert await call.say(words)
        assert diary.runs == []
        for _ in range(2):
            await call.say("Yes.")
        assert len(diary.runs) == 1


async def test_with_the_provider_down_a_plain_correction_gets_through():
    diary = Diary()
    async with asked(*DOWN, steps=[DAY, close(diary)], checks=DOWN) as call:
        await call.say("Tuesday.")
        assert (await call.say("No, Friday."))[-1] == BOOK_FRIDAY
        await call.say("Yes.")
        assert diary.runs == [("reserve", {"day": "2027-01-08"})]


@pytest.mark.parametrize("words", ["Not Friday.", "Friday?", "Friday or Monday.", "Friday, maybe."])
async def test_other_words_go_to_the_model(words):
    async with asked("Which suits you?") as call:
        assert await call.say(words) == ["Which suits you?"]
        assert call.state.values.day is None
        assert "Which day?" in call.model.requests[0].system


async def test_a_step_with_instructions_speaks_its_question_and_leaves_the_answer_to_the_model():
    day = replace(DAY, instructions="We close on Fridays.")
    async with asked("We are closed then. Another day?", steps=[day]) as call:
        assert (call.heard, call.model.requests) == (["Which day?"], [])
        assert (await call.say("Friday."))[0].startswith("We are closed then.")
        assert call.state.values.day is None


async def test_a_reply_that_turns_an_answer_down_leaves_one_question():
    day = replace(DAY, instructions="We close on Fridays.")
    async with asked("We are closed then. Another day?", steps=[day]) as call:
        assert " ".join(await call.say("Friday.")) == "We are closed then. Another day?"


async def test_the_question_reads_the_state_and_follows_the_announcement():
    day = replace(DAY, ask="Which day for the {{service}}?", announce="We open at nine.")
    async with asked(steps=[SERVICE, day]) as call:
        heard = await call.say("A colour.")
        assert " ".join(heard) == "We open at nine. Which day for the colour?"


async def test_a_plain_answer_that_a_validator_refuses_goes_to_the_model():
    async with at_hotel("Four at most.", steps=["guests", "name"], start="book") as call:
        await call.open()
        assert await call.say("Nine.") == ["Four at most.", "Guests?"]
        assert await call.say("Two.") == ["Name?"]


async def test_a_yes_to_the_models_own_question_is_not_the_steps_answer():
    replies = ["We do. Shall I keep you a space?", "Done. And breakfast?"]
    async with at_hotel(*replies, steps=["breakfast", "name"], start="book") as call:
        await call.open()
        await call.say("Do you have parking?")
        await call.say("Yes.")
        assert call.state.values == Stay()


async def test_a_number_for_the_models_own_question_is_not_the_steps_answer():
    replies = ["We do. How many cars?", "Noted. And how many guests?"]
    async with at_hotel(*replies, steps=["guests", "name"], start="book") as call:
        await call.open()
        await call.say("Do you have parking?")
        await call.say("One.")
        assert call.state.values == Stay()


async def test_a_side_question_beside_an_answer_is_answered():
    async with asked(finish(day="Friday"), "We do. Your name?") as call:
        assert await call.say("Friday. Do you have parking?") == ["We do. Your name?"]


async def test_a_model_that_asks_the_next_question_itself_is_not_echoed():
    async with asked(["Great. Your name?", finish(day="Friday")]) as call:
        assert " ".join(await call.say("Friday would suit my sister.")).count("?") == 1


async def test_a_caller_who_speaks_first_is_asked_the_question():
    async with calling(steps=[DAY, NAME], start="book") as call:
        assert await call.say("Hello?") == ["Which day?"]
        assert call.model.requests == []


@pytest.mark.parametrize("before", ["start", "end"])
async def test_a_cough_over_the_question_does_not_lose_the_answer(before):
    # Pipecat has the model ask about a barge-in with no words.
    async with asked("Sorry? Which day?", steps=[SERVICE, DAY, NAME]) as call:
        call.pause_audio(before)
        await call.say("A haircut.", wait=False)
        await call.until(lambda: call.step == "choose_day")
        await call.start_speaking()
        await call.resume_audio()
        await call.stop_speaking()
        assert call.heard[-1].endswith("Which day?")
        assert await call.say("Friday.") == ["Your name?"]


async def test_words_before_the_question_played_do_not_answer_it():
    async with at_hotel("Sorry?", steps=["arrival", "departure", "name"], start="book") as call:
        await call.open()
        call.pause_audio("start")
        await call.say("Tuesday.", wait=False)
        await call.until(lambda: len(events(call, StepStarted)) == 2)
        await call.start_speaking("Friday.")
        await call.resume_audio()
        assert await call.stop_speaking()
        assert call.state.values.departure is None


async def test_with_the_provider_down_a_cough_does_not_lose_the_answer():
    async with asked(*DOWN, checks=DOWN) as call:
        await call.say("")
        assert await call.say("Friday.") == ["Your name?"]


async def test_a_no_to_the_read_back_is_not_met_with_the_same_read_back():
    diary = Diary()
    async with asked("What should I change?", steps=[DAY, close(diary)]) as call:
        await call.say("Friday.")
        assert await call.say("No.") == ["What should I change?"]
        assert diary.runs == []


async def test_a_closing_tool_that_fails_is_not_read_back_again_at_once():
    diary = Diary({"status": "full"})
    async with asked("That day is full. Another?", steps=[DAY, close(diary)]) as call:
        await call.say("Friday.")
        assert await call.say("Yes.") == ["That day is full. Another?"]


async def test_a_new_day_after_a_failure_is_read_back():
    diary = Diary({"status": "full"})
    change = ToolCall("go_back_to_step", {"steps": ["choose_day"], "day": "Tuesday"})
    async with asked("Full. Another day?", change, steps=[DAY, close(diary)]) as call:
        for words in ("Friday.", "Yes."):
            await call.say(words)
        assert (await call.say("Tuesday."))[-1] == "Book Tuesday, January 5, 2027?"
        assert await call.say("Yes.") == ["Booked."]
        assert call.state.values.day == TUESDAY


async def test_a_closing_step_that_lacks_an_argument_leaves_it_to_the_model():
    async with asked("For which day?", reserve(), steps=[SERVICE, close(Diary())]) as call:
        assert await call.say("A haircut.") == ["For which day?"]
        assert await call.say("Friday.") == [BOOK_FRIDAY]


@pytest.mark.parametrize("confirm", ["Shall I send it?", None])
async def test_a_closing_tool_with_no_arguments_waits_for_a_yes(confirm):
    async def send(params):
        """Send."""
        await params.result_callback({"ok": True})

    rule = FinishRule(send, confirm=confirm, say="Sent.")
    async with asked(steps=[DAY, TaskSpec("close", tools=[send], finish=rule)]) as call:
        assert await call.say("Friday.") == [confirm or "Shall I go ahead?"]
        assert await call.say("Yes.") == ["Sent."]


async def test_a_resumed_call_asks_the_open_question():
    async with asked(steps=[SERVICE, DAY, NAME]) as call:
        await call.say("A haircut.")
    async with calling(state=CallState.restore(Booking, call.state.snapshot())) as call:
        assert await call.open() == ["Which day?"]
        assert await call.say("Friday.") == ["Your name?"]


async def test_a_second_run_asks_again():
    async with asked("Done.", book(), "Done again.", steps=[DAY]) as call:
        await call.say("Tuesday.")
        assert await call.say("Book another.") == ["Which day?"]
        assert await call.say("Friday.") == ["Done again."]
        assert call.state.values.day == FRIDAY


async def test_spanish():
    steps = ["arrival", "guests", "breakfast", "name"]
    async with at_hotel(steps=steps, start="book", language="es") as call:
        await call.open()
        for words in ("El viernes.", "Dos.", "Sí, por favor."):
            await call.say(words)
        assert call.state.values == Stay(arrival=FRIDAY, guests=2, breakfast=True)
        assert (len(confirmed(call)), call.model.requests) == (3, [])


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({}, "instructions, or a question"),
        ({"ask": " "}, "ask must be a question"),
        ({"ask": ["Day?"]}, "ask must be a question"),
        ({"ask": "Day?", "opening": "listen"}, "Remove opening"),
    ],
)
def test_a_step_with_nothing_to_say_is_a_spec_error(options, advice):
    with pytest.raises(SpecError, match=advice):
        TaskSpec("choose_day", assign=["day"], **options)


async def test_a_question_that_reads_an_unknown_field_is_a_spec_error():
    with pytest.raises(SpecError, match="colour"):
        async with asked(steps=[replace(DAY, ask="Which day for {{colour}}?")]):
            pass
