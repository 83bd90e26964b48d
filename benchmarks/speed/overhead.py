"""What a library adds to the process: CPU, memory and import time."""

import asyncio
import gc
import sys
import time
import tracemalloc
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from statistics import median

from benchmarks.report import table
from benchmarks.speed.call import Call
from benchmarks.speed.script import AGENTS, Setup

_BASE = Setup(first_token_ms=10, real_time=False)
_HEADER = ["Bare pipeline, in all", *(f"{name}, added" for name in [*AGENTS.values()][1:])]
_IMPORT = """
import gc, sys, time
import pipecat.pipeline.pipeline, pipecat.pipeline.worker, pipecat.workers.runner
import pipecat.processors.aggregators.llm_response_universal, pipecat.services.openai.llm
gc.freeze()
sys.dont_write_bytecode = False
began = time.perf_counter()
{}
print(time.perf_counter() - began)
"""


async def cpu(server: str, quick: bool) -> str:
    """The process's CPU time for a whole booking, and for one caller turn, in ms."""
    asks = replace(_BASE, caller="plain", fixed_openings=True)
    calls = []
    for _ in range(2 if quick else 9):
        turns = await _cpu_of_turns(server, asks, range(len(asks.turns())))
        calls.append([sum(agent) for agent in zip(*turns, strict=True)])
    rows = [["A whole booking on `ask` steps", *_added(calls)]]

    short = replace(_BASE, steps=5)
    hand_overs = [i for i, turn in enumerate(short.turns()) if turn.moment == "hand-over"]
    samples = []
    for _ in range(2 if quick else 6):
        samples += await _cpu_of_turns(server, short, hand_overs)
    rows.append(["A turn that ends a step", *_added(samples)])

    marks, reach = ((20, 40), 3) if quick else ((20, 200), 10)
    long = replace(_BASE, steps=1, turns_per_step=marks[-1] + reach + 1)
    entry = [turn.moment for turn in long.turns()].index("entry")
    around = [entry + turn for mark in marks for turn in range(mark - reach, mark + reach + 1)]
    samples = await _cpu_of_turns(server, long, around)
    half = len(samples) // 2
    for mark, part in zip(marks, (samples[:half], samples[half:]), strict=True):
        rows.append([f"Turn {mark} of one step", *_added(part)])
    return table(["CPU, ms", *_HEADER], rows)


async def memory(server: str, quick: bool) -> str:
    """The Python heap that one open call holds, in KiB."""
    rows = []
    for steps in (3, 30):
        setups = [replace(_BASE, steps=steps, agent=agent) for agent in AGENTS]
        bare, *others = [await _heap(server, setup, 3 if quick else 8) for setup in setups]
        added = [f"{(size - bare) / 1024:+.0f}" for size in others]
        rows.append([f"In step 3 of {steps}", f"{bare / 1024:.0f}", *added])
    return table(["Memory a call, KiB", *_HEADER], rows)


async def imports(server: str, quick: bool) -> str:
    """The time to import a library into a new process that has already imported Pipecat."""
    rows = []
    for line in ("from pipecat.flows import FlowManager", "from pipecat_unmute import UnmuteFlows"):
        # The first run may have to compile the library, which an installed one has behind it.
        seconds = min([await _import_seconds(line) for _ in range(2 if quick else 3)])
        rows.append([f"`{line}`", f"{seconds * 1000:.0f}"])
    return table(["Import", "Time above Pipecat, ms"], rows)


@asynccontextmanager
async def _open(server: str, setups: Sequence[Setup]) -> AsyncIterator[list[Call]]:
    async with AsyncExitStack() as stack:
        yield [await stack.enter_async_context(Call(server, setup)) for setup in setups]


async def _cpu_of_turns(server: str, setup: Setup, timed: Sequence[int]) -> list[list[float]]:
    """Each agent's CPU seconds in each of these turns.

    The agents take a timed turn one after another, so that a slow spell of the machine is shared.
    """
    samples = []
    async with _open(server, [replace(setup, agent=agent) for agent in AGENTS]) as calls:
        scripts = [call.setup.turns() for call in calls]
        for index in range(max(timed) + 1):
            turns = [(call, script[index]) for call, script in zip(calls, scripts, strict=True)]
            if index not in timed:
                await asyncio.gather(*(call.take(turn) for call, turn in turns))
                continue
            seconds = []
            for call, turn in turns:
                began = time.process_time()
                await call.take(turn)
                seconds.append(time.process_time() - began)
            samples.append(seconds)
        if setup.caller:
            for call in calls:
                call.check_values()
    return samples


def _added(samples: list[list[float]]) -> list[str]:
    bare, *others = zip(*samples, strict=True)
    added = (median(a - b for a, b in zip(own, bare, strict=True)) for own in others)
    return [f"{median(bare) * 1000:.1f}", *(f"{seconds * 1000:+.1f}" for seconds in added)]


async def _heap(server: str, setup: Setup, count: int) -> float:
    async def reach_step_three(call: Call) -> None:
        for turn in setup.turns()[:4]:
            await call.take(turn)

    # The first call fills the caches that every call shares.
    async with Call(server, setup) as first:
        await reach_step_three(first)
    tracemalloc.start()
    try:
        async with _open(server, [setup] * count) as calls:
            await asyncio.gather(*map(reach_step_three, calls))
            await asyncio.sleep(0.1)
            gc.collect()
            return tracemalloc.get_traced_memory()[0] / count
    finally:
        tracemalloc.stop()


async def _import_seconds(line: str) -> float:
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", _IMPORT.format(line), stdout=pipe, stderr=pipe
    )
    output, errors = await process.communicate()
    if process.returncode:
        raise RuntimeError(errors.decode())
    return float(output)
