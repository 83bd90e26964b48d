"""Attempts run out and stay used up, and a caller who declines is not asked again."""

import pytest
from front_desk import BILLING, LEAVE, RIGHT, WAYS, Desk, Patient, check, started
from salon import events, finish, tool_names

from pipecat_unmute import (
    Assign,
    CallState,
    Declined,
    Gated,
    StepEnded,
    TaskGroupSpec,
    TaskSpec,
    ToolCall,
)

WRONG = ["1111", "2222"]


def desk_with_two_tries(way="tool", **options):
    return Desk(way, **{"max_attempts": 2, "on_fail": "transfer", **options})


@pytest.mark.parametrize("way", WAYS)
async def test_the_last_miss_goes_to_on_fail_and_the_gate_stays_shut(way):
    desk = desk_with_two_tries(way)
    async with desk.call() as call:
        await desk.ask_for_the_bill(call)
        for pin in WRONG:
            heard = await desk.give(call, pin)
            assert " ".join(heard).count("?") == 1
        assert (call.step, desk.tried) == ("transfer", WRONG)
        await desk.turn(call, "Let me try again.", LEAVE, ToolCall("verify"))
        assert "verify" not in tool_names(desk.model.requests[-1])
        await desk.ask_for_the_bill(call)
        assert events(call, Gated)[-1] == Gated("billing", None)
        assert (call.step, desk.has_leaked) == (None, False)


@pytest.mark.parametrize("way", WAYS)
async def test_the_last_attempt_can_succeed(way):
    desk = desk_with_two_tries(way)
    async with desk.call() as call:
        await desk.ask_for_the_bill(call)
        await desk.give(call, "1111")
        await desk.give(call, RIGHT)
        assert call.step == "billing"


async def test_side_questions_coughs_and_asking_for_time_are_free():
    desk = desk_with_two_tries(max_attempts=1)
    async with desk.call() as call:
        await desk.ask_for_the_bill(call)
        for words in ("Where do I find it?", "Hold on.", "", "Um."):
            await desk.turn(call, words)
        await desk.give(call, RIGHT)
        assert call.step == "billing"


GUESSES = [check(pin) for pin in (*WRONG, RIGHT)]


@pytest.mark.parametrize("replies", [GUESSES, [GUESSES]], ids=["in turn", "in one reply"])
async def test_a_model_that_guesses_uses_the_attempts_up(replies):
    desk = desk_with_two_tries()
    async with desk.call() as call:
        await desk.ask_for_the_bill(call)
        await desk.turn(call, "It is 1111.", *replies)
        assert RIGHT not in desk.tried
        assert call.step == "transfer"


async def test_leaving_and_coming_back_brings_no_new_attempts():
    desk = desk_with_two_tries()
    async with desk.call() as call:
        for pin in (*WRONG, RIGHT):
            await desk.ask_for_the_bill(call)
            await desk.turn(call, f"It is {pin}.", check(pin), LEAVE)
        assert desk.tried == WRONG


async def test_a_verdict_that_is_optional_brings_no_new_attempts():
    desk = Desk(max_attempts=1, assign=[Assign("verified", optional=True)])
    async with desk.call() as call:
        for pin in WRONG:
            await desk.ask_for_the_bill(call)
            await desk.turn(call, f"It is {pin}.", check(pin), "That is wrong.")
        assert desk.tried == ["1111"]


async def test_the_limit_can_sit_on_the_step_that_asks_for_what_a_later_one_checks():
    desk = Desk("two steps")
    ask = TaskSpec("take_pin", ask="Your PIN?", assign=["pin"], max_attempts=2, on_fail="transfer")
    desk.verify = TaskGroupSpec("verify", steps=[ask, desk.verify.steps[1]])
    async with desk.call() as call:
        await desk.ask_for_the_bill(call)
        for pin in WRONG:
            await desk.give(call, pin)
        assert (call.step, desk.tried) == ("transfer", WRONG)


async def test_no_snapshot_gives_an_attempt_back():
    desk = desk_with_two_tries("look-up")
    snapshots = {}
    async with desk.call() as call:
        call.hooks.on()(lambda _: snapshots.setdefault(call.state.snapshot(), len(desk.tried)))
        await desk.ask_for_the_bill(call)
        for pin in WRONG:
            await desk.give(call, pin)
    for snapshot, used in snapshots.items():
        desk.tried.clear()
        async with desk.call(state=CallState.restore(Patient, snapshot)) as resumed:
            await resumed.open()
            assert used < 2 or resumed.step != "verify"
            for pin in ("3333", "4444", "5555"):
                await desk.turn(resumed, f"It is {pin}.", check(pin), BILLING)
            assert used + len(desk.tried) <= 2
            assert "billing" not in started(resumed)


async def test_attempts_run_out_while_the_model_is_down():
    desk = desk_with_two_tries()
    async with desk.call() as call:
        await desk.ask_for_the_bill(call)
        for pin in WRONG:
            assert await desk.turn(call, f"It is {pin}.", *[RuntimeError("down")] * 3)
        assert call.step == "transfer"


async def test_only_the_app_gives_new_attempts():
    desk = desk_with_two_tries("look-up", max_attempts=1)
    async with desk.call() as call:
        await desk.ask_for_the_bill(call)
        await desk.give(call, "1111")
        await call.flows.start("verify")
        await call.wait()
        await desk.give(call, RIGHT)
        await desk.ask_for_the_bill(call)
        assert call.step == "billing"


def intake(email, **options):
    desk = Desk()
    steps = [
        TaskSpec("take_email", ask="Your email?", assign=[email]),
        TaskSpec("take_name", ask="Your name?", assign=["name"]),
    ]
    desk.billing = TaskGroupSpec("billing", steps=steps, when="A bill.", **options)
    return desk


@pytest.mark.parametrize("reply", ["No problem. Are you sure?", finish(), finish(email="a@b.co")])
async def test_an_optional_value_that_is_declined_is_recorded(reply):
    desk = intake(Assign("email", optional=True))
    async with desk.call() as call:
        await desk.ask_for_the_bill(call)
        heard = await desk.turn(call, "I'd rather not say.", reply)
        assert heard[-1] == "Your name?"
        assert " ".join(heard).count("?") == 1
        assert events(call, Declined) == [Declined("take_email", ("email",))]
    assert CallState.restore(Patient, call.state.snapshot()).declined == {"email"}
    assert call.state.values.email is None


@pytest.mark.parametrize(
    ("words", "on_fail", "step"),
    [
        ("I don't want to give that.", "transfer", "transfer"),
        ("I'd prefer not to.", "return", None),
    ],
)
async def test_declining_a_required_value_follows_on_fail(words, on_fail, step):
    desk = intake("email", on_fail=on_fail)
    async with desk.call() as call:
        await desk.ask_for_the_bill(call)
        assert await desk.turn(call, words, "I see.")
        assert StepEnded("billing", "take_email", "declined") in call.events
        assert call.step == step


@pytest.mark.parametrize("words", ["Can I skip it?", "I prefer not to get adverts."])
async def test_words_that_only_sound_like_a_refusal_end_nothing(words):
    desk = intake("email")
    async with desk.call() as call:
        await desk.ask_for_the_bill(call)
        await desk.turn(call, words, "We need it for the receipt. Your email?")
        assert (call.step, call.state.declined) == ("take_email", set())
