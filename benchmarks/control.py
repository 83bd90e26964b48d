"""Time the turns in which the app is in control: gates, attempts, loops, the keypad and so on."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache
from statistics import median
from typing import Any, Self

from pydantic import BaseModel, create_model, model_validator

from benchmarks.timing import Row
from pipecat_unmute import (
    AgentSpec,
    Assign,
    CallState,
    CallTasks,
    FinishRule,
    Repeat,
    TaskGroupSpec,
    TaskSpec,
    ToolCall,
    limits,
)
from pipecat_unmute.steps.actions import Ask, Enter, Reply, Run, Say
from pipecat_unmute.testing import ScriptedModel, TextCall

_TODAY = date(2030, 3, 4)
_OK = {"ok": True}


@dataclass(frozen=True)
class Keys:
    """The caller presses these."""

    digits: str


@dataclass(frozen=True)
class Start:
    """The app starts this task."""

    task: str


@dataclass(frozen=True)
class Complete:
    """The app ends the open step with this day."""

    day: str


class Explain:
    """The app asks what the call waits for."""


type Move = str | Keys | Start | Complete | Explain


@dataclass(frozen=True)
class Case:
    """A call whose last move is timed.

    Attributes:
        moves: What happens after the opening. A string is what the caller says.
        step: The step that must then be open, so that no row times a refusal.
        replies: The model's answers.
    """

    spec: AgentSpec
    model: type[BaseModel]
    moves: Sequence[Move]
    step: str
    replies: Sequence[ToolCall | str] = ()

    def check(self, step: str | None) -> None:
        """Stop the run unless the move did its work."""
        if step != self.step:
            raise RuntimeError(f"{self.moves} led to {step}, not {self.step}.")


class Visit(BaseModel):
    """An item of the loop's list."""

    day: date


class Validated(BaseModel):
    """A validator makes each `skip_if` dearer, as it may work out one field from another."""

    @model_validator(mode="after")
    def _accept(self) -> Self:
        return self


async def _look_up(params: Any, day: str) -> None:
    """See whether a day is free."""
    await params.result_callback(_OK)


async def _change_voice(_: object) -> None:
    pass


def _ask(name: str, **options: Any) -> TaskSpec:
    options.setdefault("assign", [name])
    return TaskSpec(name, ask="Which is it?", **options)


def _notes(count: int, **options: Any) -> list[TaskSpec]:
    return [_ask(f"note_{n}", **options) for n in range(count)]


def _agent(steps: Sequence[TaskSpec | Repeat], *others: TaskSpec, **options: Any) -> AgentSpec:
    form = TaskGroupSpec("form", when="They want the form.", steps=steps, **options)
    return AgentSpec(tasks=[form, *others], start=others[0] if others else form)


@cache
def _model(count: int) -> type[BaseModel]:
    types = {"day": date, "more": bool, "pin": str} | {f"note_{n}": str for n in range(count)}
    fields: dict[str, Any] = {name: (kind | None, None) for name, kind in types.items()}
    return create_model("Values", __base__=Validated, visits=(list[Visit], []), **fields)


def cases(count: int) -> Iterator[tuple[str, Case]]:
    """Each feature, in an agent with so many steps."""
    model, day, rest = _model(count), _ask("day"), _notes(count - 1)

    gated = _agent(rest, day, requires=lambda state: state.values.day)
    yield "Pass a gate", Case(gated, model, [Start("form"), "Friday."], "note_0")

    limited = _agent(rest, _ask("pin", keypad=4, max_attempts=1, on_fail="form"))
    yield "Fail on the last attempt", Case(limited, model, [Keys("12#")], "note_0")

    look_up = TaskSpec(
        "look", tools=[_look_up], finish=FinishRule(_look_up, repeatable=True, say="It is free.")
    )
    change = ToolCall("go_back_to_step", {"steps": ["day"], "day": "2030-03-06"})
    moves = ["Friday.", "Actually, make it Wednesday."]
    spec = _agent([day, look_up, *rest[:-1]])
    yield "Run a look-up again", Case(spec, model, moves, "note_0", [change])

    free = Assign("day", choices=lambda _: ["2030-03-06", "2030-03-08"])
    choose = TaskSpec("day", ask="{{choices}}?", assign=[free])
    yield "Take a choice", Case(_agent([choose, *rest]), model, ["The second one."], "note_0")

    more = TaskSpec("more", ask="Another?", assign=["more"])
    loop = Repeat([day, more], again=lambda state: state.values.more, into="visits")
    yield (
        "Begin a loop's next round",
        Case(_agent([loop, *rest[:-1]]), model, ["Friday.", "Yes."], "day"),
    )

    branch = _agent(rest, _ask("day", then=lambda state: "form" if state.values.day else "end"))
    yield "Take a branch", Case(branch, model, ["Friday."], "note_0")

    yield "`complete_step`", Case(_agent([day, *rest]), model, [Complete("2030-03-08")], "note_0")
    yield "`start`", Case(_agent(rest, day), model, [Start("form")], "note_0")

    keypad = _agent([_ask("pin", keypad=4), *rest])
    yield "Take four keys", Case(keypad, model, [Keys("1234")], "note_0")

    handoff = _agent(rest, _ask("day", then="form"), prompt="Billing.", on_enter=_change_voice)
    yield "Hand over", Case(handoff, model, ["Friday."], "note_0")

    yield "`explain`", Case(_agent([day, *rest]), model, [Explain()], "day")
    yield "Answer in a second run with `skip_if`", _second_run(count)


def _second_run(count: int) -> Case:
    """The first run answers every step, and each has a `skip_if` that a new answer could change."""
    notes = _notes(count - 1, skip_if=lambda state: state.values.more, keypad=1)
    moves: list[Move] = ["Friday.", *[Keys("1")] * len(notes), Start("form"), "Wednesday."]
    spec = _agent([_ask("day"), *notes])
    return Case(spec, _model(count), moves, "note_0", ["Anything else?"])


def rows(budget: float) -> Iterator[Row]:
    """The median processor time of each case's last move. A first run pays for lazy imports."""
    sizes = {f"{count} steps": dict(cases(count)) for count in (3, limits.MAX_STEPS)}
    ways: dict[str, Callable[[Case], float]] = {
        "rules only": through_rules,
        "through `TextCall`": lambda case: asyncio.run(through_text_call(case)),
    }
    for way, run in ways.items():
        for feature in sizes["3 steps"]:
            for size, by_feature in sizes.items():
                case = by_feature[feature]
                # A call of hundreds of moves takes seconds, and is warm by its last.
                runs = 1 if len(case.moves) > 100 else 1 + round(budget * 20)
                samples = [run(case) for _ in range(runs)]
                yield f"{feature}, {way}", size, median(samples[1:] or samples)


def through_rules(case: Case) -> float:
    """The seconds of the last move, for a host with no pipeline."""
    tasks = CallTasks(case.spec, CallState(case.model), today=_TODAY)
    messages: list[Any] = []
    replies = iter(case.replies)
    tasks.turn(messages, said=0)
    _work(tasks, messages, replies)
    for move in case.moves:
        began = time.process_time()
        match move:
            case str():
                messages.append({"role": "user", "content": move})
                tasks.turn(messages)
            case Keys(digits):
                tasks.keyed(digits.removesuffix("#"))
            case Start(task):
                tasks.start_task(task)
            case Complete(day):
                tasks.complete_step(day=day)
            case Explain():
                tasks.explain()
        _work(tasks, messages, replies)
    seconds = time.process_time() - began
    case.check(tasks.step)
    return seconds


async def through_text_call(case: Case) -> float:
    """The seconds of the last move, through a pipeline."""
    llm = ScriptedModel(*case.replies)
    async with TextCall(case.spec, CallState(case.model), llm, today=lambda: _TODAY) as call:
        await call.open()
        for move in case.moves:
            began = time.process_time()
            match move:
                case str():
                    await call.say(move)
                case Keys(digits):
                    await call.press(digits)
                case Start(task):
                    await call.flows.start(task)
                    await call.wait()
                case Complete(day):
                    await call.flows.complete_step(day=day)
                    await call.wait()
                case Explain():
                    call.flows.explain()
        seconds = time.process_time() - began
        case.check(call.step)
    return seconds


def _work(tasks: CallTasks, messages: list[Any], replies: Iterator[ToolCall | str]) -> None:
    while action := tasks.next():
        match action:
            case Say():
                messages.append({"role": "assistant", "content": action.text})
                tasks.played(action.speech)
            case Ask():
                reply = next(replies)
                tasks.ahead()
                tasks.replied(
                    action, Reply(reply) if isinstance(reply, str) else Reply(calls=[reply])
                )
                tasks.played(action.speech)
            case Run(closing=ToolCall() as call):
                tasks.closing_tool_starts(call)
                tasks.tool_returned(call, _OK)
            case Enter():
                tasks.entered(action)
            case _:
                raise RuntimeError(f"No case needs a {type(action).__name__}.")
