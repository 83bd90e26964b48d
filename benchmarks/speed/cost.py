"""Requests and prompt tokens of a whole call, as the server counts them."""

from dataclasses import replace

from benchmarks.report import table
from benchmarks.speed.call import Outcome, play_all
from benchmarks.speed.script import AGENTS, HABITS, Setup


async def cost(server: str, quick: bool) -> str:
    """Each cell is requests / prompt tokens."""
    # The model waits long enough for a request that will be discarded to reach the server.
    base = Setup(first_token_ms=100, real_time=False)
    rows = [replace(base, habit=habit) for habit in HABITS]
    rows += [replace(base, turns_per_step=turns) for turns in (3, 8)]
    if not quick:
        rows += [replace(base, steps=30, habit=habit) for habit in HABITS]
        rows.append(replace(base, steps=30, turns_per_step=3))
    setups = [setup for row in rows for setup in _columns(row)]
    outcomes = await play_all(server, setups, at_once=12)
    lines = []
    for row in rows:
        calls = [outcomes[setup][0] for setup in _columns(row)]
        cells = [*map(_cell, calls), _discarded(*calls[-2:])]
        lines.append([row.habit, row.steps, row.turns_per_step, *cells])
    names = [AGENTS["flows"], "Flows, sync functions", AGENTS["off"], AGENTS["on"]]
    return table(["Model", "Steps", "Turns a step", *names, "Of which discarded"], lines)


def _columns(row: Setup) -> list[Setup]:
    # Flows' functions are async by default, for which Pipecat lengthens every system prompt.
    flows = replace(row, agent="flows")
    return [flows, replace(flows, sync_functions=True), replace(row, agent="off"), row]


def _cell(outcome: Outcome) -> str:
    return "stuck" if outcome.stuck else f"{len(outcome.requests)} / {outcome.prompt_tokens:,}"


def _discarded(off: Outcome, on: Outcome) -> str:
    """An early request that is used replaces an identical one, so any others were discarded."""
    if off.stuck or on.stuck:
        return "stuck"
    tokens = on.prompt_tokens - off.prompt_tokens
    return f"{len(on.requests) - len(off.requests)} / {tokens:,} ({tokens / on.prompt_tokens:.0%})"
