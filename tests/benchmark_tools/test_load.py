"""Simultaneous calls share no value, and a finished call leaves nothing behind."""

import asyncio
import gc
from dataclasses import replace

import pytest

from benchmarks import load


@pytest.fixture(autouse=True)
def _collect_only_new_objects():
    """Scanning everything that the test run has loaded makes each collection slow."""
    gc.freeze()
    yield
    gc.unfreeze()


async def test_no_value_crosses_between_200_simultaneous_calls():
    before = asyncio.all_tasks()
    wave = await load.take_calls(range(200))
    assert (wave.calls, wave.faults) == (200, [])
    assert asyncio.all_tasks() <= before


async def test_a_finished_calls_state_and_processor_are_garbage_collected():
    wave = await load.take_calls(range(6))
    await asyncio.sleep(0)
    gc.collect()
    assert (wave.calls, [*wave.remains]) == (6, [])


async def test_the_load_test_notices_another_calls_value():
    wave = await load.take_calls(range(1, 3), replace(load.SPEC, prompt="Greet sender #1#."))
    assert wave.faults == ["Call 2 saw the values of calls ['1']."]
