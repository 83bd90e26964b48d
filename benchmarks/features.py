"""Time each feature on a small and a large input."""

import argparse
import asyncio
import gc
import itertools
import time
from collections.abc import Iterator
from datetime import date
from datetime import time as time_of_day
from functools import partial
from statistics import median
from typing import Any, Literal

from loguru import logger
from pipecat.processors.aggregators.llm_context import LLMContext
from pydantic import BaseModel, create_model

from benchmarks import control, shortcuts
from benchmarks.report import publish, table
from benchmarks.timing import Row, median_seconds
from pipecat_unmute import (
    AgentSpec,
    Assign,
    CallState,
    CallTasks,
    Email,
    FinishRule,
    Phone,
    TaskGroupSpec,
    TaskSpec,
    ToolCall,
    limits,
)
from pipecat_unmute.runtime.leaks import LeakFilter
from pipecat_unmute.steps.actions import Ask, Reply, Run
from pipecat_unmute.steps.screen import Screen, SpeechStream
from pipecat_unmute.testing import ScriptedModel, TextCall

TODAY = date(2030, 3, 4)
_TOOLS = ("finish", "leave_task", "go_back_to_step")
_SPEECH = "Thank you. I have you down for Friday at ten, and we will finish by noon. "


class Spoken(BaseModel):
    """A field of each kind that is read as people say it."""

    size: Literal["small van", "large van", "lorry"] | None = None
    floors: int | None = None
    phone: Phone | None = None
    email: Email | None = None
    day: date | None = None
    hour: time_of_day | None = None
    items: list[str] = []


def _model(count: int) -> type[BaseModel]:
    fields: dict[str, Any] = {f"value_{n}": (str | None, None) for n in range(count)}
    return create_model("Values", **fields)


def _spec(count: int) -> AgentSpec:
    steps = [TaskSpec(f"step_{n}", f"Ask for {n}.", assign=[f"value_{n}"]) for n in range(count)]
    return AgentSpec("Be brief.", tasks=[TaskGroupSpec("form", steps=steps)], start="form")


def _history(count: int) -> list[Any]:
    roles = itertools.cycle(("user", "assistant"))
    return [{"role": next(roles), "content": f"Sentence {n} of the call."} for n in range(count)]


def _begin(spec: AgentSpec, model: type[BaseModel]) -> CallTasks:
    tasks = CallTasks(spec, CallState(model), today=TODAY)
    tasks.start()
    return tasks


def _reply(tasks: CallTasks, reply: Reply) -> None:
    ask = tasks.next()
    assert isinstance(ask, Ask)
    tasks.ahead()
    tasks.replied(ask, reply)
    tasks.played(ask.speech)


def _form(spec: AgentSpec, model: type[BaseModel], count: int) -> None:
    """Take a call through its steps, as a host with no pipeline would."""
    tasks, messages = _begin(spec, model), _history(0)
    tasks.turn(messages)
    for n in range(count):
        _reply(tasks, Reply("What is it?"))
        messages += [{"role": "assistant", "content": "What is it?"}]
        messages += [{"role": "user", "content": f"It is blue, number {n}."}]
        tasks.turn(messages)
        _reply(tasks, Reply(calls=[ToolCall("finish", {f"value_{n}": "blue"})]))
    assert tasks.step is None


def _steps(budget: float) -> Iterator[Row]:
    sizes = {count: (_spec(count), _model(count)) for count in (3, limits.MAX_STEPS)}

    def first_call(count: int) -> None:
        _begin(_spec(count), _model(count))

    for count in sizes:
        yield "Build a spec", f"{count} steps", median_seconds(partial(_spec, count), budget)
    for count in sizes:
        label = "Build a spec and its model, and start a first call"
        yield label, f"{count} steps", median_seconds(partial(first_call, count), budget)
    for count, pair in sizes.items():
        yield "Start a later call", f"{count} steps", median_seconds(partial(_begin, *pair), budget)
    for count, pair in sizes.items():
        whole = median_seconds(partial(_form, *pair, count), budget)
        yield "Open, answer and save a step", f"mean of {count} steps", whole / count


def _values(budget: float) -> Iterator[Row]:
    for name, kind, said in (
        ("size", "choice", "Large Van."),
        ("floors", "number", "twenty three"),
        ("phone", "phone number", "plus 1 415 555 0134"),
        ("email", "email address", "sam dot lee at example dot org"),
        ("day", "date", "2030-03-08"),
        ("day", "date", "the eighth of March"),
        ("day", "date", "Friday"),
        ("hour", "time", "3:30 pm"),
    ):
        update = partial(CallState(Spoken).update, **{name: said})
        yield f"Read and save: {kind}", f'"{said}"', median_seconds(update, budget)
    for count in (3, 300):
        update = partial(CallState(Spoken).update, items=[f"item {n}" for n in range(count)])
        yield "Read and save: list", f"{count} items", median_seconds(update, budget)


def _states(budget: float) -> Iterator[Row]:
    for count, size in ((3, 10), (limits.MAX_STEPS, limits.MAX_VALUE_CHARS - 2)):
        model, label = _model(count), f"{count} values of {size:,} characters"
        state = CallState(model, dict.fromkeys(model.model_fields, "x" * size))
        yield "Save one value", label, median_seconds(partial(state.update, value_0="y"), budget)
        yield "Snapshot", label, median_seconds(state.snapshot, budget)
        restore = partial(CallState.restore, model, state.snapshot())
        yield "Restore", label, median_seconds(restore, budget)


def _filter(text: str) -> None:
    leaks = LeakFilter(_TOOLS)
    for start in range(0, len(text), 4):
        leaks.feed(text[start : start + 4])
    leaks.close()


def _leaks(budget: float) -> Iterator[Row]:
    yield "Leak filter", "two sentences", median_seconds(partial(_filter, _SPEECH), budget)
    for label, unit in (
        ("speech", _SPEECH),
        ("spaces", " "),
        ("one word", "a"),
        ("open brackets", "[ "),
        ("nested JSON", '{"a":'),
        ("empty objects", "{}"),
        ("tags", "<tool_call>"),
        ("calls", "finish(a=1) "),
    ):
        text = (unit * 20_000)[:20_000]
        seconds = median_seconds(partial(_filter, text), budget)
        yield "Leak filter", f"20,000 characters of {label}", seconds


async def _book(params: Any, day: str) -> None:
    """Book the van."""
    await params.result_callback({"ok": True})


_FIELDS = ("size", "floors", "phone", "day", "hour", "items")
_MOVE = AgentSpec(
    start="move",
    tasks=[
        TaskGroupSpec(
            "move",
            steps=[
                TaskSpec("ask", "Ask.", assign=[Assign(name, optional=True) for name in _FIELDS]),
                TaskSpec(
                    "close", "Book.", tools=[_book], finish=FinishRule(_book, confirm="{{day}}?")
                ),
            ],
        )
    ],
)
_RAMBLE = "Well my cousin moved on the 3rd of May at 4 pm with two vans, and it took six hours. "


async def _answer_seconds(lines: list[str], values: dict[str, Any], turns: int) -> float:
    """The time of a call's last turn, through a pipeline."""
    samples = []
    for _ in range(turns):
        model = ScriptedModel("Well?", ToolCall("finish", values), "Okay.", "Okay.")
        async with TextCall(_MOVE, CallState(Spoken), model, today=lambda: TODAY) as call:
            await call.open()
            for line in lines:
                began = time.perf_counter()
                await call.say(line)
            samples.append(time.perf_counter() - began)
    return median(samples)


def _evidence(budget: float) -> Iterator[Row]:
    def weigh(words: str, values: dict[str, Any]) -> None:
        tasks = _begin(_MOVE, Spoken)
        tasks.turn([], said=0)
        _reply(tasks, Reply("Well?"))
        tasks.turn([{"role": "user", "content": words}])
        _reply(tasks, Reply(calls=[ToolCall("finish", values)]))

    long = limits.MAX_TURN_CHARS
    day, items = {"day": "2030-03-08"}, [f"box {n}" for n in range(300)]
    cases: list[tuple[str, str, dict[str, Any]]] = [
        ("a day in a sentence", "Could we do the eighth of March, please?", day),
        (
            "three values in a sentence",
            "A lorry on Friday at 3 pm",
            day | {"size": "lorry", "hour": "15:00"},
        ),
        (f"a day in {long:,} characters", (_RAMBLE * 50)[: long - 20] + ". Friday.", day),
        (f"a day in {long:,} characters of numbers", ("may 1 2 " * long)[:long], day),
        ("a list of 300 items", ", ".join(items), {"items": items}),
    ]
    turns = round(budget * 50)
    for label, words, values in cases:
        yield (
            "Find evidence, rules only",
            label,
            median_seconds(partial(weigh, words, values), budget),
        )
    for label, words, values in cases[:3]:
        yield (
            "Find evidence, through `TextCall`",
            label,
            asyncio.run(_answer_seconds([words], values, turns)),
        )
    for label, words in (
        ("a plain yes", "Yes, please."),
        ("a correction", "No, make it Thursday."),
        (f"a yes and {long:,} characters", ("Yes. " + _RAMBLE * 50)[:long]),
    ):
        seconds = asyncio.run(_answer_seconds(["Friday.", words], day, turns))
        yield "Answer a read-back, through `TextCall`", label, seconds


def _screen(text: str) -> None:
    stream = SpeechStream(Screen(names=_TOOLS, claims="dropped"))
    for start in range(0, len(text), 4):
        stream.feed(text[start : start + 4])
    stream.close()


def _screens(budget: float) -> Iterator[Row]:
    yield "Screen a reply", "two sentences", median_seconds(partial(_screen, _SPEECH), budget)
    for label, unit in (("speech", _SPEECH), ("one word", "a"), ("full stops", "a. ")):
        text = (unit * 20_000)[:20_000]
        yield (
            "Screen a reply",
            f"20,000 characters of {label}",
            median_seconds(partial(_screen, text), budget),
        )


def _results(budget: float) -> Iterator[Row]:
    rule = FinishRule(_book, say="Booked.")
    step = TaskSpec("close", "Book it.", tools=[_book], finish=rule)
    spec = AgentSpec(tasks=[step], start=step)
    model = _model(1)

    def close(result: object) -> None:
        tasks = _begin(spec, model)
        tasks.turn([], said=0)
        _reply(tasks, Reply(calls=[ToolCall("_book", {"day": "Friday"})]))
        run = tasks.next()
        assert isinstance(run, Run) and run.closing and tasks.closing_tool_starts(run.closing)
        tasks.tool_returned(run.closing, result)
        assert tasks.step is None

    rows = [{"id": number, "note": f"row {number}"} for number in range(100_000)]
    for label, result in (
        ("three fields", {"status": "booked", "reference": "R7", "vans": 2}),
        ("the same as JSON text", '{"status": "booked", "reference": "R7", "vans": 2}'),
        ("5 MB of text beside a status", {"status": "booked", "log": "word " * 1_000_000}),
        ("100,000 rows beside a status", {"status": "booked", "rows": rows}),
    ):
        yield (
            "Run a closing tool, rules only",
            label,
            median_seconds(partial(close, result), budget),
        )


async def _turn_seconds(count: int, turns: int) -> float:
    samples = []
    spec, model = _spec(3), _model(3)
    for _ in range(turns):
        llm, context = ScriptedModel("What is it?", "Pardon?"), LLMContext(_history(count))
        async with TextCall(spec, CallState(model), llm, context=context, look_ahead=False) as call:
            await call.say("Hello.")
            began = time.perf_counter()
            heard = await call.say("Let me think.")
            samples.append(time.perf_counter() - began)
            assert heard == ["Pardon?"]
    return median(samples)


def _turns(budget: float) -> Iterator[Row]:
    def turn(tasks: CallTasks, history: list[Any]) -> None:
        tasks.turn([*history, {"role": "user", "content": str(next(numbers))}])
        _reply(tasks, Reply("Pardon?"))

    numbers = itertools.count()
    for count in (10, 1000):
        work = partial(turn, _begin(_spec(3), _model(3)), _history(count))
        yield "A turn, rules only", f"{count:,} messages", median_seconds(work, budget)
    for count in (10, 1000):
        seconds = asyncio.run(_turn_seconds(count, turns=round(budget * 50)))
        yield "A turn through `TextCall`", f"{count:,} messages", seconds


def main() -> None:
    """Run the command."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.features", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="fewer samples")
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    options = parser.parse_args()
    logger.remove()
    gc.freeze()
    rows = [
        (feature, size, f"{seconds * 1000:,.3f}")
        for part in (
            _steps,
            _values,
            _states,
            _evidence,
            shortcuts.rows,
            control.rows,
            _results,
            _screens,
            _leaks,
            _turns,
        )
        for feature, size, seconds in part(0.06 if options.quick else 0.3)
    ]
    text = table(["Feature", "Input", "Time, ms"], rows, labels=2)
    publish("features", text, write=options.write)


if __name__ == "__main__":
    main()
