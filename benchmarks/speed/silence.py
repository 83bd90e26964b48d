"""How long the caller hears nothing, in real time."""

from collections.abc import Iterable
from dataclasses import replace
from statistics import median

from benchmarks.report import table
from benchmarks.speed.call import Outcome, play_all
from benchmarks.speed.script import AGENTS, HABITS, AgentName, Setup
from benchmarks.speed.turn import Moment

# Few enough that the event loop is mostly idle. The bare column shows what sharing it costs.
_AT_ONCE = 12


async def hand_over(server: str, quick: bool) -> str:
    """Silence between the answer to one step and the question of the next."""
    delays = (400,) if quick else (150, 400, 1000)
    rows = [Setup(habit=habit, first_token_ms=delay) for delay in delays for habit in HABITS]
    rows.append(Setup(turns_per_step=3))
    if not quick:
        rows.append(Setup(steps=30))
    outcomes = await _play(server, rows, repeats=1 if quick else 2)
    return table(
        ["Model", "First token, ms", "Steps", "Turns a step", *AGENTS.values()],
        (
            [row.habit, row.first_token_ms, row.steps, row.turns_per_step]
            + [_cell(outcomes[_for(agent, row)], "hand-over") for agent in AGENTS]
            for row in rows
        ),
    )


async def other_moments(server: str, quick: bool) -> str:
    """Silence wherever else the caller waits."""
    back, fixed = Setup(goes_back=True, steps=2, turns_per_step=2), Setup(fixed_openings=True)
    long, asks = Setup(steps=2, turns_per_step=6), Setup(caller="correcting", fixed_openings=True)
    rows: dict[str, tuple[Setup, Moment]] = {
        "A plain answer to a fixed question": (asks, "plain"),
        "Free text to a fixed question": (fixed, "hand-over"),
        "Entering a task": (back, "entry"),
        "A turn inside a step": (back, "aside"),
        "Leaving a step of six turns": (long, "hand-over"),
        "A correction with a value": (back, "correction"),
        "A correction with a value, at a read-back": (asks, "correction"),
        "A correction with no value": (back, "back"),
        "Resuming after that correction": (back, "resume"),
        "Returning to the main agent": (back, "return"),
    }
    outcomes = await _play(server, [back, fixed, long, asks], repeats=1 if quick else 2)
    return table(
        ["Moment", *AGENTS.values()],
        (
            [label] + [_cell(outcomes[_for(agent, row)], moment) for agent in AGENTS]
            for label, (row, moment) in rows.items()
        ),
    )


async def _play(server: str, rows: Iterable[Setup], repeats: int) -> dict[Setup, list[Outcome]]:
    setups = dict.fromkeys(_for(agent, row) for row in rows for agent in AGENTS)
    # A long call has hand-overs enough, and takes the most time.
    calls = [s for s in setups for _ in range(repeats if s.steps < 10 else 1)]
    return await play_all(server, calls, at_once=_AT_ONCE)


def _for(agent: AgentName, row: Setup) -> Setup:
    """A bare pipeline has no step to forget, so rows that differ in habit share its calls."""
    return replace(row, agent=agent, habit="obedient" if agent == "bare" else row.habit)


def _cell(outcomes: list[Outcome], moment: Moment) -> str:
    if any(outcome.stuck for outcome in outcomes):
        return "stuck"
    waits = [wait for outcome in outcomes for wait in outcome.waits if wait.moment == moment]
    return f"{median(wait.silence for wait in waits) * 1000:,.0f}"
