"""One call ends every open call of a process."""

import asyncio
import signal

import pytest
from salon import TUESDAY, events, in_step
from situations import holding
from tools import Diary, reserve

from pipecat_unmute import CallEnd, Settled, end_all_calls, end_calls_on_shutdown


async def test_every_open_call_is_settled_reported_and_hung_up():
    async with holding() as first, holding() as second:
        await end_all_calls()
        for call in (first, second):
            (end,) = events(call, CallEnd)
            assert (end.reason, end.values.day) == ("shutdown", TUESDAY)
            await call.until(lambda call=call: call.is_over)


async def test_it_waits_for_a_closing_tool():
    diary = Diary()
    diary.gate.clear()
    async with in_step(reserve(), steps=[diary.closing_step()]) as call:
        await call.say("Friday.", wait=False)
        await call.until(lambda: diary.runs)
        ending = asyncio.create_task(end_all_calls())
        diary.gate.set()
        await ending
        assert events(call, CallEnd)[0].values.reference == "R7"


async def test_a_call_that_is_over_is_left_alone():
    async with holding() as call:
        await call.hang_up()
    await end_all_calls()
    assert [end.reason for end in events(call, CallEnd)] == ["ended"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
async def test_a_signal_reaches_the_servers_own_handler_after_the_calls_have_settled(number):
    before = {each: signal.getsignal(each) for each in (signal.SIGTERM, signal.SIGINT)}
    settled_by_then = []
    try:
        async with holding() as call:
            signal.signal(number, lambda *_: settled_by_then.append(events(call, Settled)))
            end_calls_on_shutdown()
            end_calls_on_shutdown()
            signal.raise_signal(number)
            await call.until(lambda: settled_by_then)
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)
    assert settled_by_then == [[Settled("choose_day", saved=True)]]
