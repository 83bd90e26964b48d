"""Early values settle at a hang-up as any hold does, and last through a snapshot."""

from dataclasses import replace

import pytest
from salon import FRIDAY, TUESDAY, Booking, finish
from situations import endings

from pipecat_unmute import CallState, ToolCall

from .test_early_values import (
    ALL,
    CHECK_ALL,
    DAY,
    NAME,
    READ_BACK,
    SAYS_ALL,
    SERVICE,
    Stay,
    at_hotel,
    book,
    calling,
    confirmed,
    dropped,
)

EVERYTHING = Booking(service="haircut", day=TUESDAY, name="Dana")
closings = pytest.mark.parametrize("close", [None, {}], ids=["one line", "closing tool"])


@endings
async def test_a_held_value_is_saved_unconfirmed(how):
    async with calling(book(day="Tuesday")) as call:
        await call.say("Book Tuesday.")
        end = await call.hang_up(how)
    assert (end.values, end.confirmed, end.dropped) == (Booking(day=TUESDAY), set(), ())
    assert call.model.check_requests == []


@closings
async def test_values_that_were_read_back_and_not_answered_stay_unconfirmed(close):
    async with calling(book(**ALL), close=close) as call:
        await call.say(SAYS_ALL)
        end = await call.hang_up()
    assert (end.values, end.confirmed, call.runs) == (EVERYTHING, set(), [])


@closings
async def test_a_yes_at_the_hang_up_keeps_them_and_runs_no_tool(close):
    async with calling(book(**ALL), close=close) as call:
        await call.say(SAYS_ALL)
        await call.start_speaking("Yes.")
    assert (call.state.values, call.runs) == (EVERYTHING, [])


@closings
@pytest.mark.parametrize("words", ["No.", "I am not sure.", "No, goodbye.", "No, it is for Sam."])
async def test_an_objection_at_the_hang_up_undoes_them(close, words):
    async with calling(book(**ALL), close=close) as call:
        await call.say(SAYS_ALL)
        await call.start_speaking(words)
    assert call.state.values == Booking()


async def test_a_no_to_the_read_back_still_counts_after_a_goodbye():
    async with calling(book(**ALL), "What should I change?", close={}) as call:
        await call.say(SAYS_ALL)
        await call.say("No.")
        await call.start_speaking("Goodbye.")
    assert call.state.values == Booking()


@closings
async def test_a_correction_at_the_hang_up_replaces_one_and_keeps_the_rest(close):
    async with calling(book(**ALL), close=close) as call:
        await call.say(SAYS_ALL)
        await call.start_speaking("No, Friday.")
    assert call.state.values == Booking(service="haircut", day=FRIDAY, name="Dana")
    assert confirmed(call) == set()


@pytest.mark.parametrize("steps", [(SERVICE, DAY), (DAY, SERVICE)], ids=["held", "saved"])
@pytest.mark.parametrize(("words", "day"), [("Not Tuesday.", None), ("Actually Friday.", FRIDAY)])
async def test_the_last_words_can_take_an_early_value_back(steps, words, day):
    async with calling(book(day="Tuesday"), steps=steps) as call:
        await call.say("Book Tuesday.")
        await call.start_speaking(words)
    assert (call.state.values.day, confirmed(call)) == (day, set())


@pytest.mark.parametrize("steps", [("breakfast", "arrival"), ("arrival", "breakfast")])
async def test_a_no_that_answers_a_yes_or_no_question_is_no_objection(steps):
    async with at_hotel(book(arrival="Tuesday"), steps=steps) as call:
        assert await call.say("A room from Tuesday.") == ["Breakfast?"]
        await call.start_speaking("No.")
    assert call.state.values == Stay(arrival=TUESDAY, breakfast=False)


async def test_a_plain_answer_at_the_hang_up_is_saved_beside_the_held_value():
    async with calling(book(day="Tuesday")) as call:
        await call.say("Book Tuesday.")
        await call.start_speaking("A haircut.")
    assert call.state.values == Booking(service="haircut", day=TUESDAY)
    assert (confirmed(call), call.model.check_requests) == (set(), [])


async def test_the_check_at_the_hang_up_takes_later_values_that_were_said():
    async with calling(book(), checks=[finish(**ALL)]) as call:
        await call.say("I want to book.")
        await call.start_speaking("A haircut on Tuesday.")
    assert call.state.values == Booking(service="haircut", day=TUESDAY)


async def test_speech_with_no_words_drops_a_held_value():
    async with calling(book(day="Tuesday")) as call:
        await call.say("Book Tuesday.")
        await call.start_speaking()
    assert dropped(call) == [({"day": "2027-01-05"}, "unclear_speech")]


async def test_validators_run_at_the_hang_up():
    async with at_hotel(book(guests=9), steps=["name", "guests"]) as call:
        await call.say("A room for 9 guests.")
    assert (call.state.values, dropped(call)) == (Stay(), [({"guests": 9}, "invalid")])


async def test_a_step_that_would_be_skipped_saves_nothing():
    day = replace(DAY, skip_if=lambda state: state.values.service == "haircut")
    async with calling(book(service="haircut", day="Tuesday"), steps=[NAME, SERVICE, day]) as call:
        await call.say("A haircut on Tuesday.")
    assert call.state.values == Booking(service="haircut")


@closings
async def test_every_snapshot_in_the_task_resumes_with_the_values_still_to_be_agreed(close):
    snapshots = []
    async with calling(book(**ALL), close=close) as call:
        call.hooks.on()(lambda _: snapshots.append(call.state.snapshot()))
        await call.say(SAYS_ALL)
    states = [CallState.restore(Booking, snapshot) for snapshot in dict.fromkeys(snapshots)]
    # The values are held just before their task starts, and until then there is none to resume.
    in_the_task = [state for state in states if state.unfinished]
    assert len(in_the_task) >= len(ALL)
    for state in in_the_task:
        async with calling("All set.", close=close, state=state) as call:
            assert await call.open() == [CHECK_ALL if close is None else READ_BACK]
            assert confirmed(call) == set()
            await call.say("Yes.")
            assert (call.state.values, confirmed(call)) == (EVERYTHING, set(ALL))


@pytest.mark.parametrize("when", ["before the hang-up", "after it"])
async def test_a_resumed_call_does_not_ask_for_a_held_value_and_confirms_it(when):
    async with calling(book(day="Tuesday"), steps=[SERVICE, DAY]) as call:
        await call.say("Book Tuesday.")
        snapshot = call.state.snapshot()
    state = CallState.restore(Booking, call.state.snapshot() if when == "after it" else snapshot)
    async with calling("All set.", steps=[SERVICE, DAY], state=state) as call:
        assert await call.open() == ["Which service?"]
        assert await call.say("A haircut.") == ["I have Tuesday, January 5, 2027. Is that right?"]


async def test_a_no_in_a_resumed_call_undoes_them():
    async with calling(book(**ALL)) as call:
        await call.say(SAYS_ALL)
    async with calling(state=CallState.restore(Booking, call.state.snapshot())) as call:
        await call.open()
        assert await call.say("No.") == ["Which service?"]
        assert call.state.values == Booking()


async def test_an_announcement_that_was_never_reached_is_said_in_the_resumed_call():
    steps = [SERVICE, replace(DAY, announce="Changes cost ten pounds.")]
    async with calling(book(day="Tuesday"), steps=steps) as call:
        await call.say("Book Tuesday.")
    state = CallState.restore(Booking, call.state.snapshot())
    async with calling(steps=steps, state=state) as call:
        await call.open()
        assert "Changes cost ten pounds." in " ".join(await call.say("A haircut."))


async def test_a_second_order_that_is_only_held_does_not_mix_with_the_first():
    async with calling(book(**ALL), book(day="Friday"), close={}) as call:
        await call.say(SAYS_ALL)
        await call.say("Yes.")
        await call.say("Book another on Friday.")
        end = await call.hang_up()
    assert (end.values, end.confirmed) == (Booking(day=FRIDAY), set())
    assert [run.values for run in end.runs] == [ALL | {"day": TUESDAY}]


async def test_the_values_of_a_task_that_was_left_are_not_confirmed():
    leave = ToolCall("leave_task", {"request": "stop"})
    async with calling(book(**ALL), leave, "Okay.") as call:
        await call.say(SAYS_ALL)
        await call.say("No, forget it.")
    assert confirmed(call) == set()
