"""Compare pipecat-unmute with pipecat.flows and a bare pipeline, on a simulated model."""

import argparse
import asyncio
import gc
import sys
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from loguru import logger

from benchmarks.report import hardware, publish
from benchmarks.speed import cost, on_livekit, overhead, silence, timeline, whole_call
from benchmarks.speed.call import play_all
from benchmarks.speed.script import AGENTS, Setup
from benchmarks.speed.server import model_server

PARTS: dict[str, Callable[[str, bool], Awaitable[str | None]]] = {
    "call": whole_call.whole_call,
    "timeline": timeline.timeline,
    "hand-over": silence.hand_over,
    "moments": silence.other_moments,
    "livekit": on_livekit.hand_over,
    "cost": cost.cost,
    "cpu": overhead.cpu,
    "memory": overhead.memory,
    "import": overhead.imports,
}


async def _run(server: str, names: list[str], *, quick: bool, write: bool) -> None:
    # A first call pays for lazy imports, which no table should.
    warm_up = [Setup(agent, first_token_ms=10, steps=2, real_time=False) for agent in AGENTS]
    warm_up += [replace(setup, caller="correcting", fixed_openings=True) for setup in warm_up]
    await play_all(server, warm_up, at_once=len(warm_up))
    gc.collect()
    gc.freeze()
    publish("hardware", hardware(), write=write)
    for name in names:
        began = time.monotonic()
        if text := await PARTS[name](server, quick):
            publish(name, text, write=write)
        print(f"({name} took {time.monotonic() - began:.0f} s)", file=sys.stderr)
        gc.collect()


def main() -> None:
    """Run the command."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=[*PARTS], help="these parts")
    parser.add_argument("--quick", action="store_true", help="fewer rows and samples")
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    options = parser.parse_args()
    logger.remove()
    logger.add(sys.stderr, level="ERROR")
    with model_server() as server:
        asyncio.run(_run(server, options.only, quick=options.quick, write=options.write))


if __name__ == "__main__":
    main()
