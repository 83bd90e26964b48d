"""Take many calls at once on one spec. Fail if a value crosses calls, or if anything leaks."""

import argparse
import asyncio
import gc
import re
import subprocess
import sys
import time
import weakref
from collections import Counter
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field
from os import getpid

from loguru import logger
from pipecat.services.llm_service import FunctionCallParams
from pydantic import BaseModel

from benchmarks.report import publish, table
from pipecat_unmute import (
    AgentSpec,
    CallState,
    FinishRule,
    ModelRequest,
    TaskGroupSpec,
    TaskSpec,
    ToolCall,
)
from pipecat_unmute.testing import ChattyModel, ForgetfulModel, ObedientModel, TextCall

# One object or one KiB left by each call is a leak. Less is the allocator and bounded caches.
MAX_OBJECTS_PER_CALL = 0.5
MAX_KIB_PER_CALL = 1.0
RSS_NOISE_KIB = 4096
_MARK = re.compile(r"#(\d+)#")


class Parcel(BaseModel):
    """Every value carries its call's number, as in `sender #7#`."""

    sender: str | None = None
    street: str | None = None
    label: str | None = None


async def print_label(params: FunctionCallParams, street: str) -> None:
    """Print the parcel's label.

    Args:
        street: Where it goes.
    """
    await asyncio.sleep(0)
    await params.result_callback({"label": f"label for {street}"})


_SENDER = TaskSpec("sender", "Ask who sends it.", assign=["sender"])
_STREET = TaskSpec("street", "Ask where it goes.", assign=["street"])
_LABEL = TaskSpec(
    "label",
    "Print the label from {{sender}} to {{street}}.",
    assign=["label"],
    tools=[print_label],
    finish=FinishRule(print_label, say="I have the {{label}}."),
)
SPEC = AgentSpec(
    "You take parcels.",
    tasks=[TaskGroupSpec("send", steps=[_SENDER, _STREET, _LABEL])],
    start="send",
)


@dataclass
class Wave:
    """What a set of simultaneous calls left behind.

    Attributes:
        remains: Each call's state and processor, for as long as anything holds them.
    """

    calls: int = 0
    faults: list[str] = field(default_factory=list)
    remains: weakref.WeakSet[object] = field(default_factory=weakref.WeakSet)


class _Witness:
    """A weak model that notes whose values its requests hold."""

    def __init__(self, model: ObedientModel) -> None:
        self._model = model
        self.marks: set[str] = set()

    async def stream(self, request: ModelRequest) -> AsyncGenerator[str | ToolCall]:
        self.marks.update(_MARK.findall(f"{request.system} {request.messages}"))
        async for part in self._model.stream(request):
            yield part


async def take_calls(numbers: range, spec: AgentSpec = SPEC) -> Wave:
    """Take these calls, all open at the same time."""
    wave, all_open = Wave(), asyncio.Barrier(len(numbers))
    async with asyncio.TaskGroup() as group:
        for number in numbers:
            group.create_task(_take_call(number, spec, wave, all_open))
    return wave


async def _take_call(number: int, spec: AgentSpec, wave: Wave, all_open: asyncio.Barrier) -> None:
    sender, street = f"sender #{number}#", f"street #{number}#"
    habit = (ObedientModel, ChattyModel, ForgetfulModel)[number % 3]
    model = _Witness(habit({sender: {"sender": sender}, street: {"street": street}}))
    # One caller in four hangs up mid-turn, so that the call's end has a value to settle.
    hangs_up = number % 4 == 0
    async with TextCall(spec, CallState(Parcel), model) as call:
        wave.remains.update([call.state, call.flows])
        await call.open()
        await all_open.wait()
        await call.say(sender)
        await (call.start_speaking(street) if hangs_up else call.say(street))
        end = await call.hang_up("end" if number % 5 == 0 else "cancel")

    wave.calls += 1
    label = None if hangs_up else f"label for {street}"
    if end.values != Parcel(sender=sender, street=street, label=label):
        wave.faults.append(f"Call {number} ended with {end.values!r} and dropped {end.dropped}.")
    seen = model.marks | {*_MARK.findall(f"{call.transcript} {call.context.messages}")}
    if others := seen - {str(number)}:
        wave.faults.append(f"Call {number} saw the values of calls {sorted(others)}.")
    wave.faults += [f"Call {number} had an error: {error}" for error in call.errors]


def _rss_kib() -> int:
    try:
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmRSS"))
    except FileNotFoundError:
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(getpid())]))


def _census() -> Counter[str]:
    # Finalizers that the first pass runs can free more.
    gc.collect()
    gc.collect()
    return Counter(type(each).__qualname__ for each in gc.get_objects())


async def run(calls: int, at_once: int) -> tuple[str, list[str]]:
    """A table with a row for each wave of calls, and the faults found."""
    rows, faults, sizes, counts = [], [], [], []
    for first in range(0, calls, at_once):
        began = time.monotonic()
        wave = await take_calls(range(first, first + at_once))
        seconds = time.monotonic() - began
        # The loop lets go of the last call's task on its next pass.
        await asyncio.sleep(0.05)
        counts.append(_census())
        sizes.append(_rss_kib())
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        faults += wave.faults
        faults += [f"A task outlived its call: {task!r}" for task in tasks]
        faults += [f"A finished call's {type(each).__name__} is held." for each in wave.remains]
        done, objects = f"{first + at_once:,}", f"{counts[-1].total():,}"
        size = f"{sizes[-1] / 1024:.1f}"
        rows.append([done, f"{seconds:.1f}", size, objects, len(tasks), len(wave.faults)])
        print(f"{done} of {calls:,} calls", file=sys.stderr)

    # The first waves fill caches and bring the heap to its working size.
    warm = (len(rows) - 1) // 2
    since = (len(rows) - 1 - warm) * at_once
    if counts[-1].total() - counts[warm].total() > MAX_OBJECTS_PER_CALL * since:
        grown = (counts[-1] - counts[warm]).most_common(8)
        faults.append(f"Live objects grew over the last {since:,} calls: {grown}")
    if (kib := sizes[-1] - sizes[warm]) > MAX_KIB_PER_CALL * since + RSS_NOISE_KIB:
        faults.append(f"RSS grew by {kib:,} KiB over the last {since:,} calls.")
    header = ["Calls so far", "Seconds", "RSS, MiB", "Live objects", "Tasks left", "Faults"]
    return table(header, rows, labels=0), faults


def main() -> None:
    """Run the command."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.load", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="600 calls in place of 2,000")
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    options = parser.parse_args()
    logger.remove()
    logger.add(sys.stderr, level="ERROR")
    text, faults = asyncio.run(run(600 if options.quick else 2000, at_once=200))
    publish("load", text, write=options.write)
    if faults:
        raise SystemExit("\n".join([f"{len(faults)} faults:", *faults[:20]]))
    print("\nNo value crossed calls, no task was left, and memory is flat.")


if __name__ == "__main__":
    main()
