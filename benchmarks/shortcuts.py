"""Time the turns that shorten a call: plain answers, early values and corrections."""

import asyncio
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from datetime import time as time_of_day
from functools import cache
from statistics import median
from typing import Any

from pydantic import BaseModel, create_model

from benchmarks.timing import Row
from pipecat_unmute import (
    AgentSpec,
    CallState,
    CallTasks,
    TaskGroupSpec,
    TaskSpec,
    ToolCall,
    limits,
)
from pipecat_unmute.steps.actions import Ask, Reply, Say
from pipecat_unmute.testing import ScriptedModel, TextCall

_TODAY = date(2030, 3, 4)
_FRIDAY, _WEDNESDAY = date(2030, 3, 8), date(2030, 3, 6)
_SMALL_TALK = "My cousin told me about you, and she was very happy with how it all went. "


@dataclass(frozen=True)
class Case:
    """A call whose last line is timed.

    Attributes:
        call: The model's answer to that line, if it needs one.
        saved: What the state must then hold, so that no row times a refusal.
    """

    steps: int
    lines: tuple[str, ...]
    call: ToolCall | None
    saved: Mapping[str, object]

    def check(self, state: CallState[BaseModel]) -> None:
        """Stop the run unless the turn did its work."""
        found = state.values.model_dump(exclude_none=True)
        if found != self.saved:
            raise RuntimeError(f"{self.lines[-1][-40:]!r} saved {found}, not {self.saved}.")


def cases() -> Iterator[tuple[str, str, Case]]:
    """Each feature, with a few steps, with many, and in a long turn."""
    friday, both = {"day": _FRIDAY}, {"day": _FRIDAY, "hour": time_of_day(15)}
    finish = ToolCall("finish", {"day": str(_FRIDAY), "hour": "15:00"})
    go_back = ToolCall("go_back_to_step", {"steps": ["day"], "day": str(_WEDNESDAY)})
    sizes = [(f"{steps} steps", steps, False) for steps in (3, limits.MAX_STEPS)]
    for size, steps, _ in sizes:
        yield "Take a plain answer", size, Case(steps, ("Friday.",), None, friday)
    sizes.append((f"{limits.MAX_TURN_CHARS:,} characters", 3, True))
    for size, steps, is_long in sizes:
        line = _padded("Friday at 3 pm.", is_long)
        yield "Take a value early", size, Case(steps, (line,), finish, both)
    for size, steps, is_long in sizes:
        lines = "Friday.", _padded("Actually, make it Wednesday.", is_long)
        yield "Take a correction", size, Case(steps, lines, go_back, {"day": _WEDNESDAY})


def rows(budget: float) -> Iterator[Row]:
    """The median time of each case's last turn. A first run pays for lazy imports."""
    runs = range(1 + round(budget * 50))
    for feature, size, case in cases():
        samples = [through_rules(case) for _ in runs]
        yield f"{feature}, rules only", size, median(samples[1:])
    for feature, size, case in cases():
        samples = [asyncio.run(through_text_call(case)) for _ in runs]
        yield f"{feature}, through `TextCall`", size, median(samples[1:])


def through_rules(case: Case) -> float:
    """The seconds of the last turn, for a host with no pipeline."""
    spec, model = _agent(case.steps)
    state = CallState(model)
    tasks = CallTasks(spec, state, today=_TODAY)
    messages: list[Any] = []
    tasks.turn(messages)
    _work(tasks, messages, case.call)
    for line in case.lines:
        began = time.perf_counter()
        messages.append({"role": "user", "content": line})
        tasks.turn(messages)
        _work(tasks, messages, case.call)
    seconds = time.perf_counter() - began
    case.check(state)
    return seconds


async def through_text_call(case: Case) -> float:
    """The seconds of the last turn, through a pipeline."""
    spec, model = _agent(case.steps)
    llm = ScriptedModel(*[case.call] if case.call else [])
    async with TextCall(spec, CallState(model), llm, today=lambda: _TODAY) as call:
        await call.open()
        for line in case.lines:
            began = time.perf_counter()
            await call.say(line)
        seconds = time.perf_counter() - began
        case.check(call.state)
    return seconds


def _work(tasks: CallTasks, messages: list[Any], call: ToolCall | None) -> None:
    while action := tasks.next():
        if isinstance(action, Say):
            messages.append({"role": "assistant", "content": action.text})
        else:
            assert call and isinstance(action, Ask), action
            tasks.ahead()
            tasks.replied(action, Reply(calls=[call]))
        tasks.played(action.speech)


@cache
def _agent(steps: int) -> tuple[AgentSpec, type[BaseModel]]:
    types = {"day": date, "hour": time_of_day} | {f"note_{n}": str for n in range(steps - 2)}
    fields: dict[str, Any] = {name: (kind | None, None) for name, kind in types.items()}
    asks = [TaskSpec(name, ask=f"Which {name.partition('_')[0]}?", assign=[name]) for name in types]
    spec = AgentSpec(tasks=[TaskGroupSpec("form", steps=asks)], start="form")
    return spec, create_model("Values", **fields)


def _padded(line: str, is_long: bool) -> str:
    room = limits.MAX_TURN_CHARS - len(line) if is_long else 0
    return _SMALL_TALK * (room // len(_SMALL_TALK)) + line
