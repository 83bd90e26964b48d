"""A correction with its new value is saved and acknowledged in the same turn."""

from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import date

import pytest
from salon import FRIDAY, TUESDAY, Booking, events, finish

from pipecat_unmute import Assign, CallState, Refused, TaskSpec, ToolCall

from .test_early_values import ALL, DAY, NAME, SERVICE, at_hotel, book, calling, confirmed

WEDNESDAY = date(2027, 1, 6)
NOTED = "Okay, Wednesday, January 6, 2027."


def change(*steps, **values):
    return ToolCall("go_back_to_step", {"steps": [*steps], **values})


TO_WEDNESDAY = change("choose_day", day="Wednesday")


@asynccontextmanager
async def at_name(*replies, **options):
    async with calling(book(), *replies, **options) as call:
        for words in ("I want to book.", "A haircut.", "Tuesday."):
            await call.say(words)
        yield call


@asynccontextmanager
async def at_read_back(*replies, **close):
    first = [ToolCall("reserve", ALL)] if close.get("instructions") else []
    async with at_name(finish(name="Dana"), *first, *replies, close=close) as call:
        await call.say("Dana.")
        yield call


async def reply(call, words):
    return " ".join(await call.say(words))


@pytest.mark.parametrize(
    "call_made",
    [TO_WEDNESDAY, change(day="Wednesday"), change("day", **ALL | {"day": "Wednesday"})],
)
async def test_it_is_saved_acknowledged_and_followed_by_the_open_question(call_made):
    async with at_name(call_made) as call:
        assert await reply(call, "Actually Wednesday.") == f"{NOTED} Your name?"
        assert call.state.values == Booking(service="haircut", day=WEDNESDAY)
        assert len(call.model.requests) == 2


@pytest.mark.parametrize("instructions", ["", "Reserve it."])
async def test_at_a_read_back_a_new_one_follows(instructions):
    async with at_read_back(TO_WEDNESDAY, instructions=instructions) as call:
        heard = await reply(call, "Actually Wednesday.")
        assert heard == "Okay. A haircut on Wednesday, January 6, 2027 for Dana?"
        assert (call.runs, "day" in confirmed(call)) == ([], False)
        assert await call.say("Yes.") == ["Booked."]
        assert call.runs == [ALL | {"day": "2027-01-06"}]


async def test_a_yes_with_a_correction_books_nothing():
    async with at_read_back(TO_WEDNESDAY) as call:
        assert "Wednesday" in await reply(call, "Yes, but make it Wednesday.")
        assert call.runs == []


async def test_without_a_value_the_step_asks_again():
    async with at_name(change("choose_day")) as call:
        assert await call.say("Can I change the day?") == ["Which day?"]
        assert await call.say("Friday.") == ["Your name?"]
        assert call.state.values.day == FRIDAY


async def test_a_caller_who_goes_back_can_keep_the_old_answer():
    async with at_name(change("choose_day")) as call:
        await call.say("Can I change the day?")
        assert await call.say("Tuesday.") == ["Your name?"]


async def test_two_values_change_at_once():
    both = change("choose_service", "choose_day", service="colour", day="Friday")
    async with at_name(both) as call:
        heard = await reply(call, "Actually a colour on Friday.")
        assert heard == "Okay, colour; Friday, January 8, 2027. Your name?"


async def test_one_change_has_a_value_and_the_other_is_asked_for():
    async with at_name(change("choose_service", "choose_day", day="Wednesday")) as call:
        assert (await reply(call, "Make it Wednesday, and change the service.")).endswith(
            "service?"
        )
        assert await call.say("A colour.") == ["I have Wednesday, January 6, 2027. Is that right?"]
        assert (await reply(call, "Yes.")).endswith("Your name?")
        assert call.state.values == Booking(service="colour", day=WEDNESDAY)


@pytest.mark.parametrize("order", [1, -1])
async def test_an_answer_beside_a_correction_is_not_asked_for_again(order):
    async with at_name([finish(name="Dana"), TO_WEDNESDAY][::order], close={}) as call:
        heard = await reply(call, "Dana, and make it Wednesday.")
        assert heard == "Okay. A haircut on Wednesday, January 6, 2027 for Dana?"


async def test_a_correction_that_the_model_puts_in_finish_is_taken():
    async with at_name(finish(name="Dana", day="Wednesday"), "All set.") as call:
        assert await reply(call, "Dana, and make it Wednesday.") == f"{NOTED} All set."
        assert call.state.values == Booking(service="haircut", day=WEDNESDAY, name="Dana")


async def test_an_earlier_value_that_finish_repeats_or_invents_changes_nothing():
    async with at_name(finish(name="Dana", day="Friday", service="haircut"), "All set.") as call:
        assert await call.say("Dana.") == ["All set."]
        assert (call.state.values.day, confirmed(call)) == (TUESDAY, set(ALL))


async def test_an_answer_that_finish_copies_to_an_earlier_date_changes_nothing():
    replies = [book(), finish(arrival="Friday", departure="Friday")]
    async with at_hotel(*replies, steps=["arrival", "departure", "name"]) as call:
        await call.say("A room.")
        await call.say("Tuesday.")
        assert await call.say("We fly home on Friday.") == ["Name?"]
        assert (call.state.values.arrival, call.state.values.departure) == (TUESDAY, FRIDAY)


async def test_going_back_to_a_step_that_has_not_run_replaces_its_held_value():
    async with calling(book(day="Tuesday"), TO_WEDNESDAY, "And which service?") as call:
        await call.say("Book Tuesday.")
        await call.say("Actually Wednesday.")
        assert await call.say("A haircut.") == ["Your name?"]
        assert call.state.values.day == WEDNESDAY


async def test_an_invented_value_is_never_confirmed():
    async with at_name(change("choose_day", day="Friday"), "Which day, then?") as call:
        assert (await reply(call, "Can I change the day?")).count("?") == 1
        assert (call.state.values.day, "day" in confirmed(call)) == (TUESDAY, False)


async def test_a_wrong_value_gives_way_to_the_one_that_was_said():
    async with at_name(change("choose_day", day="Friday"), "Which day, then?") as call:
        assert "Friday" not in await reply(call, "Actually Wednesday.")
        assert call.state.values.day != FRIDAY


async def test_an_invented_value_for_a_step_that_was_not_named_is_ignored():
    async with at_name(change("choose_day", day="Wednesday", service="colour")) as call:
        assert await reply(call, "Actually Wednesday.") == f"{NOTED} Your name?"
        assert call.state.values.service == "haircut"


async def test_the_model_is_told_why_a_value_is_unreadable_and_the_step_asks():
    async with at_name(change("choose_day", day="later"), "I need one day.") as call:
        assert await call.say("Actually, make it later.") == ["I need one day.", "Which day?"]
        assert "names no single day" in events(call, Refused)[0].reason


@pytest.mark.parametrize("talk", ["Sure.", "Sure, Wednesday. And your name?"])
async def test_a_model_that_only_talks_does_not_lose_the_correction(talk):
    async with at_name(talk, "And your name?") as call:
        assert (await reply(call, "Actually Wednesday.")).count("?") == 1
        assert "day" not in confirmed(call) or call.state.values.day == WEDNESDAY


async def test_a_model_that_asks_as_it_goes_back_does_not_make_two_questions():
    async with at_name(["Wednesday it is. And your name?", TO_WEDNESDAY]) as call:
        assert (await reply(call, "Actually Wednesday.")).count("?") == 1
        assert call.state.values.day == WEDNESDAY


async def test_a_model_that_repeats_the_correction_does_not_loop():
    name = TaskSpec("take_name", "Ask their name.", assign=["name"])
    replies = ["Name?", TO_WEDNESDAY, TO_WEDNESDAY, "Name?"]
    async with at_name(*replies, steps=[SERVICE, DAY, name]) as call:
        assert await reply(call, "Actually Wednesday.") == f"{NOTED} Name?"
        assert call.step == "take_name"


async def test_corrections_can_follow_each_other():
    async with at_read_back(TO_WEDNESDAY, change("choose_day", day="Tuesday")) as call:
        await call.say("Actually Wednesday.")
        assert (await reply(call, "No, Tuesday after all.")).endswith("January 5, 2027 for Dana?")
        await call.say("Yes.")
        assert call.runs == [ALL]


async def test_a_validator_refuses_the_new_value():
    replies = [book(), change("take_guests", guests=9), "Four at most. Guests?"]
    async with at_hotel(*replies, steps=["guests", "name"]) as call:
        await call.say("A room.")
        await call.say("Two.")
        assert await call.say("Actually 9 guests.") == ["Four at most. Guests?"]
        assert (call.state.values.guests, confirmed(call)) == (2, set())
        assert await call.say("Four.") == ["Name?"]


async def test_the_other_value_of_a_step_is_kept():
    both = TaskSpec("both", ask="What and when?", assign=["service", "day"])
    replies = [book(), finish(service="haircut", day="Tuesday"), change("both", day="Wednesday")]
    async with calling(*replies, steps=[both, NAME]) as call:
        await call.say("I want to book.")
        await call.say("A haircut on Tuesday.")
        assert await reply(call, "Actually Wednesday.") == f"{NOTED} Your name?"
        assert confirmed(call) == {"service", "day"}


async def test_appended_items_are_replaced():
    extras = TaskSpec("extras", ask="Extras?", assign=[Assign("extras", append=True)])
    replies = [book(), finish(extras=["cot"]), change("extras", extras=["crib"])]
    async with at_hotel(*replies, steps=[extras, "name"]) as call:
        await call.say("A room.")
        await call.say("A cot.")
        assert await reply(call, "Actually a crib.") == "Okay, crib. Name?"
        assert call.state.values.extras == ["crib"]


async def test_one_of_two_dates_changes():
    replies = [book(), change("take_departure", departure="Saturday")]
    async with at_hotel(*replies, steps=["arrival", "departure", "name"]) as call:
        for words in ("A room.", "Tuesday.", "Friday."):
            await call.say(words)
        assert (
            await reply(call, "Actually I leave Saturday.")
            == "Okay, Saturday, January 9, 2027. Name?"
        )
        assert (call.state.values.arrival, "arrival" in confirmed(call)) == (TUESDAY, True)


async def test_a_correction_brings_in_a_step_that_was_skipped():
    day = replace(DAY, skip_if=lambda state: state.values.service == "haircut")
    async with calling(book(), change(service="colour"), steps=[SERVICE, day, NAME]) as call:
        await call.say("I want to book.")
        await call.say("A haircut.")
        assert await reply(call, "Actually a colour.") == "Okay, colour. Which day?"


async def test_a_value_for_a_step_that_was_skipped_is_taken():
    name = replace(NAME, skip_if=lambda state: state.values.name)
    state = CallState(Booking, {"name": "Sam"})
    async with calling(book(), change(name="Dana"), steps=[name, DAY], state=state) as call:
        await call.say("I want to book.")
        assert await reply(call, "Actually it is for Dana.") == "Okay, Dana. Which day?"


async def test_a_correction_survives_a_hang_up_and_a_snapshot():
    async with at_read_back(TO_WEDNESDAY) as call:
        await call.say("Actually Wednesday.")
    assert call.state.values.day == WEDNESDAY
    state = CallState.restore(Booking, call.state.snapshot())
    async with calling(state=state, close={}) as call:
        assert await call.open() == ["A haircut on Wednesday, January 6, 2027 for Dana?"]


@pytest.mark.parametrize("before", ["start", "end"])
async def test_a_cough_over_the_acknowledgement_leaves_a_question_to_answer(before):
    async with at_name(TO_WEDNESDAY) as call:
        call.pause_audio(before)
        await call.say("Actually Wednesday.", wait=False)
        await call.until(lambda: call.state.values.day == WEDNESDAY)
        await call.start_speaking()
        await call.resume_audio()
        assert (await call.stop_speaking())[-1:] == ["Your name?"]


async def test_spanish():
    async with calling(book(), change(day="miércoles"), steps=[DAY, NAME], language="es") as call:
        await call.say("Quiero reservar.")
        await call.say("El martes.")
        heard = await reply(call, "No, mejor el miércoles.")
        assert heard.endswith("miércoles, 6 de enero de 2027. Your name?")
        assert "Okay" not in heard
