"""The clinic example, along each of its paths."""

import re
from contextlib import asynccontextmanager

import pytest
from pages import ROOT, blocks
from pipecat.frames.frames import TTSUpdateSettingsFrame
from rule_hosts import call_class

from example_apps.programs import program
from examples.clinic.agent import BILLING_VOICE, CLINIC, RECEPTION_VOICE, Call
from examples.clinic.records import Records, next_week
from examples.clinic.stand_in import StandIn
from pipecat_unmute import CallState, Requested, StepStarted

ASKS_PIN = "Please key in your four-digit PIN."
TRANSFERS = ["I'll put you through to the front desk.", "Please hold."]
MONDAY, TUESDAY, WEDNESDAY = next_week(0, 9), next_week(1, 14), next_week(2, 11)
FRIDAY = next_week(4, 10)


@pytest.fixture
def records():
    return Records()


@asynccontextmanager
async def clinic_call(records, *lines):
    """A call that has got as far as these lines. Digits are keyed in."""
    async with call_class()(
        CLINIC, CallState(Call), StandIn(), worker={"app_resources": records}
    ) as call:
        await call.open()
        for line in lines:
            await (call.press(line) if line.isdecimal() else call.say(line))
        yield call
    assert call.errors == []


def steps(call):
    return [event.step for event in call.events if isinstance(event, StepStarted)]


def test_the_docs_transcript_is_what_the_program_prints():
    shown = next(b for b in blocks(ROOT / "docs" / "examples.md", "console") if "clinic" in b)
    lines = [line[8:] for line in shown.splitlines() if line.startswith("caller: ")]
    with program("examples.clinic", lines=lines) as process:
        output, _ = process.communicate()
    assert process.returncode == 0, output
    # The dates follow the calendar.
    assert [
        line for line in shown.splitlines()[1:] if "202" not in line and line not in output
    ] == []
    assert "You're booked." in output


@pytest.mark.parametrize(
    ("pick", "slot"),
    [("The second one.", TUESDAY), ("Monday, please.", MONDAY), ("The last one.", WEDNESDAY)],
    ids=["place", "day", "last"],
)
async def test_a_verified_caller_books_an_offered_slot(records, pick, slot):
    async with clinic_call(records, "I want to book.", "1234", pick) as call:
        assert records.booked == {FRIDAY}
        assert await call.say("Yes.") == ["You're booked. Anything else?"]
    assert steps(call) == ["verify", "find_slots", "choose_slot", "book_slot"]
    assert records.booked == {slot, FRIDAY}
    assert slot not in records.free


async def test_a_time_that_was_not_offered_is_refused(records):
    async with clinic_call(records, "Book.", "1234") as call:
        offer = call.heard[-1]
        assert await call.say("Friday.") == ["Sorry, that is not one of the times.", offer]
    assert call.state.values.slot is None


async def test_the_caller_picks_again_at_the_read_back(records):
    async with clinic_call(records, "Book.", "1234", "Monday.", "No, another time.") as call:
        await call.say("Wednesday.")
        await call.say("Yes.")
    assert records.booked == {WEDNESDAY, FRIDAY}


async def test_a_slot_that_someone_else_took_meanwhile_is_not_booked(records):
    async with clinic_call(records, "Book.", "1234", "Monday.") as call:
        records.free.remove(MONDAY)
        assert "has just gone" in (await call.say("Yes."))[0]
        for line in ("Tuesday.", "Tuesday.", "Yes."):
            await call.say(line)
    assert records.booked == {TUESDAY, FRIDAY}


@pytest.mark.parametrize("wish", ["Book.", "Reschedule.", "Cancel.", "My bill."])
async def test_three_wrong_pins_lead_to_a_transfer(records, wish):
    async with clinic_call(records, wish) as call:
        for pin in ("1111", "12#"):
            assert await call.press(pin) == ["Sorry, that did not work.", ASKS_PIN]
        assert await call.press("3333") == TRANSFERS
        assert call.is_over
    assert steps(call) == ["verify", "transfer"]
    assert records == Records(is_transferred=True)


async def test_the_third_try_can_still_be_right(records):
    async with clinic_call(records, "Book.", "1111", "2222", "1234") as call:
        assert call.step == "choose_slot"
    assert not records.is_transferred


async def test_the_caller_cannot_talk_their_way_past_the_pin(records):
    async with clinic_call(records, "Cancel.") as call:
        assert await call.say("Never mind that.") == ["I need your PIN first.", ASKS_PIN]
    assert steps(call) == ["verify"]


async def test_a_caller_who_asks_for_a_person_needs_no_pin(records):
    async with clinic_call(records) as call:
        assert await call.say("I want a person.") == TRANSFERS
        assert call.is_over
    assert records.is_transferred


async def test_the_only_appointment_is_moved_without_asking_which(records):
    async with clinic_call(records, "Move my appointment.", "1234", "The first one.") as call:
        assert call.heard[-1].startswith("Shall I move Friday")
        assert await call.say("Yes.") == ["It's moved. Anything else?"]
    assert records.booked == {MONDAY}
    assert FRIDAY in records.free


async def test_one_pin_serves_a_booking_and_then_a_cancellation(records):
    async with clinic_call(records, "Book.", "1234", "Monday.", "Yes.", "Cancel.") as call:
        assert call.heard[-1].startswith("Which appointment do you mean: Monday")
        await call.say("The second one.")
        assert await call.say("Yes.") == ["It's cancelled. Anything else?"]
    assert call.heard.count(ASKS_PIN) == 1
    assert records.booked == {MONDAY}


async def test_a_no_keeps_the_appointment(records):
    async with clinic_call(records, "Cancel.", "1234", "No.", "Never mind.") as call:
        assert call.step is None
    assert records.booked == {FRIDAY}


async def test_a_cancelled_appointment_cannot_be_cancelled_again(records):
    async with clinic_call(records, "Cancel.", "1234", "Yes.") as call:
        assert await call.say("Cancel another.") == ["I found nothing to change. Anything else?"]
    assert records.booked == set()


async def test_a_caller_who_had_nothing_to_cancel_can_cancel_what_they_then_book():
    records = Records(booked=set())
    async with clinic_call(records, "Cancel.", "1234", "Book.", "Monday.", "Yes.") as call:
        assert records.booked == {MONDAY}
        await call.say("Cancel.")
        assert await call.say("Yes.") == ["It's cancelled. Anything else?"]
    assert records.booked == set()


@pytest.mark.pipecat_only
async def test_billing_has_its_own_prompt_and_voice_and_no_model_sees_the_pin(records):
    requests, voices = [], []

    def note_voice(_, frame):
        if isinstance(frame, TTSUpdateSettingsFrame):
            voices.append((frame.delta.voice, len(call.heard)))

    async with clinic_call(records) as call:
        call.hooks.on(Requested)(requests.append)
        call.llm.add_event_handler("on_before_process_frame", note_voice)
        await call.say("I have a question about my bill.")
        await call.press("1234")
        await call.say("Why is that?")
        await call.say("No, that's all.")

    (billing, start), (reception, end) = voices
    assert (billing, reception) == (BILLING_VOICE, RECEPTION_VOICE)
    assert call.heard[start] == "This is John in billing. You owe 40 dollars."
    assert call.heard[end:] == ["Thanks for calling. Goodbye."]
    prompts = {event.step: event.request.system for event in requests if event.kind == "reply"}
    assert "You are John" in prompts["discuss_bill"]
    assert "receptionist" not in prompts["discuss_bill"]
    assert "receptionist" in prompts[None]
    # A tool call's random id could hold the same digits.
    assert not re.search(r"\b1234\b", str([vars(event.request) for event in requests]))
