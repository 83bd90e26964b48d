"""Run many generated calls: `python -m generated_calls`, from the tests folder."""

import argparse
import asyncio
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import rule_hosts
from loguru import logger
from tqdm import tqdm

from generated_calls import clinic, core, pipeline


@contextmanager
def naming(kind: str, seed: int) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        error.add_note(f"In the {kind} call with seed {seed}.")
        raise


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--core", type=int, default=100_000, help="calls on the rules alone")
    parser.add_argument("--clinic", type=int, default=2_000, help="with gates, loops and a keypad")
    parser.add_argument("--pipeline", type=int, default=2_000, help="calls through a pipeline")
    parser.add_argument("--pairs", type=int, default=500, help="look-ahead on against off")
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--host", choices=["pipecat", "livekit"], default="pipecat")
    options = parser.parse_args()
    rule_hosts.chosen = options.host
    logger.remove()
    for kind, count in vars(options).items():
        if kind in ("seed", "host") or not count:
            continue
        began, seen = time.monotonic(), Counter[str]()
        for seed in tqdm(range(options.seed, options.seed + count), kind, disable=None):
            with naming(kind, seed):
                if kind == "pairs":
                    await pipeline.compare_look_ahead(seed)
                    continue
                if kind == "pipeline":
                    call = (await pipeline.run(seed)).call
                else:
                    call = core.run(seed) if kind == "core" else clinic.run(seed)
                seen.update(type(event).__name__ for event in call.events)
        print(f"{kind}: {count} passed in {time.monotonic() - began:.0f} s. {dict(seen) or ''}")


asyncio.run(main())
