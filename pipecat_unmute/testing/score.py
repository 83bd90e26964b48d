"""Score an OpenAI-compatible model's checks on JSONL files of labelled cases."""

import argparse
import asyncio
import os
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date, time
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

from loguru import logger
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.services.openai.llm import OpenAILLMService
from pydantic import BaseModel, Field, ValidationError, create_model, field_validator

from pipecat_unmute import limits
from pipecat_unmute.hosts.pipecat.side import ServiceCall
from pipecat_unmute.model import ToolCall
from pipecat_unmute.runtime.judge import Judge
from pipecat_unmute.runtime.tasks import CallTasks, inside_of
from pipecat_unmute.spec import AgentSpec, FinishRule, TaskSpec
from pipecat_unmute.state import CallState
from pipecat_unmute.steps import requests
from pipecat_unmute.steps.actions import Ask, Check, Reply, Run, Say
from pipecat_unmute.values.language import fold

OUTCOMES = ("right", "wrong", "unproven", "refused", "not_yet", "timed_out", "failed")
VERDICTS = ("agreed", "not_yet", "timed_out", "failed", "tool_runs")
_TYPES: dict[str, Any] = {"date": date, "time": time}


class Case(BaseModel, str_min_length=1, str_strip_whitespace=True, coerce_numbers_to_str=True):
    """The agent's `request` for a `field`, the caller's `reply`, and each right answer."""

    field: str = Field(pattern=r"^[a-z][a-z0-9_]{0,63}$")
    request: str
    reply: str
    gold: list[str] | None = Field(min_length=1)

    @field_validator("field")
    @classmethod
    def _is_free(cls, name: str) -> str:
        if hasattr(BaseModel, name):
            raise ValueError("pydantic keeps that name for itself")
        return name


class AgreementCase(BaseModel, str_min_length=1, str_strip_whitespace=True):
    """A `read_back`, the caller's `reply`, and whether that `agrees` to it as it stands."""

    read_back: str
    reply: str
    agrees: bool


def load(path: Path) -> list[Case | AgreementCase]:
    """The cases in a file. Exits with the cause if any is bad."""
    cases: list[Case | AgreementCase] = []
    number = 0
    try:
        for number, line in enumerate(path.read_text("utf-8-sig").split("\n"), 1):  # noqa: B007
            if line.strip():
                kind = AgreementCase if '"read_back"' in line else Case
                cases.append(kind.model_validate_json(line))
    except (OSError, UnicodeError) as error:
        sys.exit(f"Cannot read {path}: {error}")
    except ValidationError as error:
        first = error.errors()[0]
        sys.exit(": ".join(map(str, [f"{path}, line {number}", *first["loc"], first["msg"]])))
    return cases or sys.exit(f"{path} has no cases.")


async def score(case: Case, judge: Judge, today: date, seconds: float) -> tuple[str, float]:
    """Play a call whose model forgets to finish, and return its check's outcome and latency."""
    fields: Any = {case.field: (_TYPES.get(case.field.split("_")[-1], str) | None, None)}
    state = CallState(create_model("Values", **fields))
    step = TaskSpec("ask", f"Ask for the {case.field.replace('_', ' ')}.", assign=[case.field])
    tasks = CallTasks(AgentSpec(tasks=[step], start=step), state, today=today)
    said = [{"role": "assistant", "content": case.request}, {"role": "user", "content": case.reply}]
    for messages, words in (([], case.request), (said, "Okay.")):
        tasks.turn(messages)
        ask = tasks.next()
        assert isinstance(ask, Ask)
        tasks.replied(ask, Reply(words))
        tasks.played(ask.speech)
    check = tasks.next()
    assert isinstance(check, Check)
    began = perf_counter()
    verdict = await judge.decide(check.request, seconds)
    took = perf_counter() - began
    if isinstance(verdict, str) or verdict.name == "not_yet":
        return verdict if isinstance(verdict, str) else "not_yet", took
    tasks.decided(check, verdict)
    tasks.next()
    if (saved := getattr(state.values, case.field)) is None:
        scene = inside_of(tasks).scene
        return "unproven" if scene.visit.unproven or scene.record.hold else "refused", took
    text = saved.isoformat("minutes") if isinstance(saved, time) else str(saved)
    return "right" if fold(text) in map(fold, case.gold or ()) else "wrong", took


async def score_agreement(
    case: AgreementCase, judge: Judge, today: date, seconds: float
) -> tuple[list[str], float]:
    """The model's own verdict on an answer to a read-back, and whether the tool would then run."""

    async def act(params: object) -> None:
        """Do what was read back."""

    rule = FinishRule(act, confirm=case.read_back)
    step = TaskSpec("close", "Call act.", tools=[act], finish=rule)
    tasks = CallTasks(
        AgentSpec(tasks=[step], start=step), CallState(create_model("No")), today=today
    )
    tasks.turn([], said=0)
    ask = tasks.next()
    assert isinstance(ask, Ask)
    tasks.replied(ask, Reply(calls=[ToolCall("act")]))
    line = tasks.next()
    assert isinstance(line, Say)
    tasks.played(line.speech)
    tasks.turn(
        [{"role": "assistant", "content": line.text}, {"role": "user", "content": case.reply}]
    )
    # A call asks the model about few answers. This asks about all, to score the model.
    request = requests.agreement_check(inside_of(tasks).scene).request
    began = perf_counter()
    verdict = await judge.decide(request, seconds)
    took = perf_counter() - began
    if isinstance(action := tasks.next(), Check):
        tasks.decided(action, verdict)
        action = tasks.next()
    outcomes = [verdict if isinstance(verdict, str) else verdict.name]
    return [*outcomes, "tool_runs"] if isinstance(action, Run) else outcomes, took


def _print_table(columns: Sequence[str], rows: dict[str, list[tuple[list[str], float]]]) -> None:
    print(" " * 10, *(f"{name:>9}" for name in ("cases", *columns, "median", "slowest")))
    for kind, results in sorted(rows.items()):
        counts = Counter(name for names, _ in results for name in names)
        times = [took for _, took in results]
        cells = [len(results), *(counts[name] for name in columns)]
        print(f"{kind:10}", *(f"{n:9}" for n in cells), f"{median(times):8.2f}s {max(times):8.2f}s")


async def main(argv: list[str] | None = None) -> None:
    """Run the command."""
    parser = argparse.ArgumentParser("python -m pipecat_unmute.testing.score", description=__doc__)
    parser.add_argument("cases", type=Path, nargs="+")
    parser.add_argument("--model", required=True)
    parser.add_argument("--base-url", help="the default is OpenAI's. The key is OPENAI_API_KEY")
    parser.add_argument("--seconds", type=float, default=limits.CHECK_SECONDS, help="for a check")
    parser.add_argument("--today", type=date.fromisoformat, default="2019-03-01")
    args = parser.parse_args(argv)
    if not args.seconds > 0:
        parser.error("--seconds must be above 0")
    cases = [case for path in args.cases for case in load(path)]
    key = os.environ.get("OPENAI_API_KEY") or "none"
    settings = OpenAILLMService.Settings(model=args.model)
    try:
        # A judge never raises, so find a wrong address or key now. This also loads a local model.
        llm = OpenAILLMService(api_key=key, base_url=args.base_url, settings=settings)
        hello = LLMContext([{"role": "user", "content": "Say hello."}])
        await asyncio.wait_for(llm.run_inference(hello, max_tokens=64), 120)
    except Exception as error:
        cause = f"{error} {error.__cause__ or ''}" if str(error) else repr(error)
        sys.exit(f"Cannot get an answer from {args.model} at {args.base_url or 'OpenAI'}: {cause}")
    finishes: dict[str, list[tuple[list[str], float]]] = defaultdict(list)
    agreements: dict[str, list[tuple[list[str], float]]] = defaultdict(list)
    for number, case in enumerate(cases, 1):
        print(f"Case {number} of {len(cases)}", end="\r", file=sys.stderr)
        # A judge remembers that forcing failed. A new one keeps the cases independent.
        judge = Judge(ServiceCall(llm))
        if isinstance(case, AgreementCase):
            result = await score_agreement(case, judge, args.today, args.seconds)
            agreements["a_yes" if case.agrees else "not_a_yes"].append(result)
        else:
            outcome, took = await score(case, judge, args.today, args.seconds)
            finishes["answered" if case.gold else "unanswered"].append(([outcome], took))
    if finishes:
        _print_table(OUTCOMES, finishes)
        print("No decision is timed_out or failed. An unanswered case should get not_yet.")
    if agreements:
        _print_table(VERDICTS, agreements)
        print("The verdicts are the model's. tool_runs is what code then decides.")


if __name__ == "__main__":
    logger.remove()
    logger.add(sys.stderr, level="WARNING", format="{message}")
    asyncio.run(main())
