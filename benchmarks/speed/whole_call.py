"""What a whole booking costs the caller and the app."""

from benchmarks.report import table
from benchmarks.speed.booking import CALLERS
from benchmarks.speed.call import Outcome, play_all
from benchmarks.speed.script import AgentName, Setup

# Each agent, and whether code speaks its questions.
_AGENTS: dict[str, tuple[AgentName, bool]] = {
    "Bare pipeline": ("bare", False),
    "`pipecat.flows`, the model asks": ("flows", False),
    "`pipecat.flows`, fixed questions": ("flows", True),
    "pipecat-unmute, instructions": ("on", False),
    "pipecat-unmute, `ask` steps": ("on", True),
}


async def whole_call(server: str, quick: bool) -> str:
    """Each kind of caller books once with each agent."""
    setups = {
        (about, name): Setup(agent, caller=caller, fixed_openings=asks)
        for caller, about in CALLERS.items()
        for name, (agent, asks) in _AGENTS.items()
    }
    outcomes = await play_all(server, setups.values(), at_once=len(setups))
    return table(
        ["Caller", "Agent", "Caller turns", "Total silence, ms", "Requests", "Prompt tokens"],
        ([*labels, *_cells(outcomes[setup][0])] for labels, setup in setups.items()),
        labels=2,
    )


def _cells(outcome: Outcome) -> list[object]:
    if outcome.stuck:
        return ["stuck"] * 4
    silence = sum(wait.silence for wait in outcome.waits)
    turns, requests = len(outcome.waits), len(outcome.requests)
    return [turns, f"{silence * 1000:,.0f}", requests, f"{outcome.prompt_tokens:,}"]
