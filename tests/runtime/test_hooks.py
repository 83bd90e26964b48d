"""Events reach the app's handlers in order, and no handler holds up the call."""

import asyncio

import pytest
from salon import TUESDAY, finish, in_step

from pipecat_unmute import CallEnd, Saved, limits

SECRET = "Zebulon"


async def test_events_reach_the_hooks_in_order():
    replies = [finish(day="soon"), "Which day?", "Noted.", "Your name?"]
    async with in_step(*replies, checks=[finish(), finish(day="2027-01-05")]) as call:
        await call.say("Soon.")
        await call.say("Tuesday.")
        await call.hang_up()
        assert [type(event).__name__ for event in call.events] == [
            *["StepStarted", "Refused", "Checked", "Checked", "Saved", "StepEnded"],
            *["StepStarted", "Settled", "CallEnd"],
        ]


async def test_a_slow_handler_delays_nothing_and_is_awaited_at_the_end():
    gate, seen = asyncio.Event(), []
    async with in_step(finish(day="2027-01-05"), "Your name?") as call:

        @call.hooks.on(Saved, CallEnd)
        async def slow(event):
            await gate.wait()
            seen.append(type(event))

        assert await call.say("Tuesday.") == ["Your name?"]
        asyncio.get_running_loop().call_later(0.01, gate.set)
        await call.hang_up()
        assert seen == [Saved, CallEnd]


@pytest.mark.parametrize("kind", ["plain", "async", "stuck"])
async def test_a_handler_that_fails_is_logged_without_its_text(kind, logs, monkeypatch):
    monkeypatch.setattr(limits, "HOOK_SECONDS", 0.01)

    def plain(event):
        raise ValueError(SECRET)

    async def later(event):
        await asyncio.Event().wait() if kind == "stuck" else plain(event)

    async with in_step(finish(day="2027-01-05"), "Your name?") as call:
        call.hooks.on(Saved)(plain if kind == "plain" else later)
        assert await call.say("Tuesday.") == ["Your name?"]
        assert (await call.hang_up()).values.day == TUESDAY
    assert "A handler for Saved raised" in "".join(logs)
    assert SECRET not in "".join(logs)


async def test_a_handler_may_end_the_call():
    ends = []
    async with in_step(finish(day="2027-01-05"), "Your name?") as call:

        @call.hooks.on(Saved)
        async def stop(_):
            ends.append(await call.hooks.end("enough"))

        await call.say("Tuesday.")
        assert [await call.hang_up()] == ends
        assert ends[0].reason == "enough"
