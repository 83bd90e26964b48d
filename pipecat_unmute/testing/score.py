"""Score an OpenAI-compatible model's finish check on a JSONL file of labelled cases."""

import argparse
import asyncio
import os
import sys
from collections import Counter
from datetime import date, time
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

from loguru import logger
from openai import APIError
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.services.openai.llm import OpenAILLMService
from pydantic import BaseModel, Field, ValidationError, create_model, field_validator
from tqdm import tqdm

from pipecat_unmute import AgentSpec, CallState, CallTasks, TaskSpec, limits
from pipecat_unmute.models.judge import Judge
from pipecat_unmute.models.side import model_of
from pipecat_unmute.steps.actions import Ask, Check, Reply
from pipecat_unmute.values.language import fold

OUTCOMES = ("right", "wrong", "refused", "not_yet", "timed_out", "failed")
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


def load(path: Path) -> list[Case]:
    """The cases in a file. Exits with the cause if any is bad."""
    cases, number = [], 0
    try:
        for number, line in enumerate(path.read_text("utf-8-sig").split("\n"), 1):  # noqa: B007
            cases += [Case.model_validate_json(line)] if line.strip() else []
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
        return "refused", took
    text = saved.isoformat("minutes") if isinstance(saved, time) else str(saved)
    return "right" if fold(text) in map(fold, case.gold or ()) else "wrong", took


async def main(argv: list[str] | None = None) -> None:
    """Run the command."""
    parser = argparse.ArgumentParser("python -m pipecat_unmute.testing.score", description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--model", required=True)
    parser.add_argument("--base-url", help="the default is OpenAI's. The key is OPENAI_API_KEY")
    parser.add_argument("--seconds", type=float, default=limits.CHECK_SECONDS, help="for a check")
    parser.add_argument("--today", type=date.fromisoformat, default="2019-03-01")
    args = parser.parse_args(argv)
    if not args.seconds > 0:
        parser.error("--seconds must be above 0")
    cases, key = load(args.cases), os.environ.get("OPENAI_API_KEY") or "none"
    settings = OpenAILLMService.Settings(model=args.model)
    try:
        # A judge never raises, so find a wrong address or key now. This also loads a local model.
        llm = OpenAILLMService(api_key=key, base_url=args.base_url, settings=settings)
        hello = LLMContext([{"role": "user", "content": "Say hello."}])
        await asyncio.wait_for(llm.run_inference(hello, max_tokens=64), 120)
    except Exception as error:
        cause = f"{error} {error.__cause__ or ''}" if isinstance(error, APIError) else repr(error)
        sys.exit(f"Cannot get an answer from {args.model} at {args.base_url or 'OpenAI'}: {cause}")
    rows: dict[str, list[tuple[str, float]]] = {}
    for case in tqdm(cases, unit="case"):
        # A judge remembers that forcing failed. A new one keeps the cases independent.
        result = await score(case, Judge(model_of(llm)), args.today, args.seconds)
        rows.setdefault("answered" if case.gold else "unanswered", []).append(result)
    print(" " * 10, *(f"{name:>9}" for name in ("cases", *OUTCOMES, "median", "slowest")))
    for kind, results in sorted(rows.items()):
        counts, times = Counter(name for name, _ in results), [took for _, took in results]
        cells = [len(results), *(counts[name] for name in OUTCOMES)]
        print(f"{kind:10}", *(f"{n:9}" for n in cells), f"{median(times):8.2f}s {max(times):8.2f}s")
    print("No decision is timed_out or failed. An unanswered case should get not_yet.")


if __name__ == "__main__":
    logger.remove()
    logger.add(lambda line: tqdm.write(line, sys.stderr, ""), level="WARNING", format="{message}")
    asyncio.run(main())
