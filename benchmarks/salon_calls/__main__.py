"""Drive whole salon calls against an OpenAI-compatible server, and count what went wrong."""

import argparse
import asyncio
import os
import re
import sys
import tempfile
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

from livekit.agents import NOT_GIVEN, APIConnectOptions
from livekit.agents.voice.agent_session import SessionConnectOptions
from livekit.plugins import openai
from loguru import logger
from pipecat.services.openai.llm import OpenAILLMService

from benchmarks.salon_calls.caller import FIELDS, Caller, Line, Script
from examples.salon import store
from examples.salon.agent import SALON, Booking
from pipecat_unmute import CallState, ClosingToolStarted, ModelCall, Saved, limits
from pipecat_unmute.testing import LiveKitCall, TextCall

type Model = OpenAILLMService | openai.LLM | ModelCall

TODAY = date(2027, 1, 4)
MAX_TURNS = 16
SCRIPTS = sorted(Path(__file__).parent.glob("*.jsonl"))
# Wider than the library's own screen, and written apart from it, so that it can catch a miss.
_NOTE = re.compile(r"(?i)\w_\w|\bfinish\b|\bcaller\b|\bsteps?\b|\btools?\b|automatic|\bjson\b|[{}]")
_CLAIM = re.compile(r"(?i)\b(booked|scheduled|reserved|confirmed|all set)\b")


@dataclass
class Outcome:
    """How one call went."""

    script: Script
    turns: int = 0
    booked: bool = False
    faults: dict[str, list[str]] = field(default_factory=dict)

    def note(self, fault: str, detail: object) -> None:
        self.faults.setdefault(fault, []).append(str(detail))


def _call(
    llm: Model, resources: store.Caller, **options: Any
) -> TextCall[Booking] | LiveKitCall[Booking]:
    # A local server answers one request at a time, so an early one would only delay it.
    options |= {"look_ahead": False, "today": lambda: TODAY}
    if not isinstance(llm, openai.LLM):
        worker = {"app_resources": resources}
        return TextCall(SALON, CallState(Booking), llm, worker=worker, **options)
    patient = APIConnectOptions(timeout=limits.REPLY_SECONDS)
    session = {
        "userdata": resources,
        "turn_handling": {"preemptive_generation": {"enabled": False}},
        "conn_options": SessionConnectOptions(llm_conn_options=patient),
    }
    return LiveKitCall(SALON, CallState(Booking), llm, session=session, **options)


def _model(options: argparse.Namespace) -> Model:
    key = os.environ.get("OPENAI_API_KEY") or "none"
    if options.host == "livekit":
        return openai.LLM(model=options.model, api_key=key, base_url=options.base_url or NOT_GIVEN)
    settings = OpenAILLMService.Settings(model=options.model)
    return OpenAILLMService(api_key=key, base_url=options.base_url, settings=settings)


async def run(script: Script, llm: Model, *, show: bool) -> Outcome:
    """One call, from the greeting to the hang-up."""
    caller, outcome, line = Caller(script), Outcome(script), Line(say="")
    with tempfile.TemporaryDirectory() as folder:
        diary = store.Store(Path(folder, "salon.db"))
        resources = store.Caller(diary, "caller", today=lambda: TODAY)
        call = _call(llm, resources, on_line=print if show else None)

        @call.hooks.on(Saved, ClosingToolStarted)
        def judge(event: Saved | ClosingToolStarted) -> None:
            if isinstance(event, ClosingToolStarted) and not line.agrees:
                outcome.note("wrong bookings", f"it ran on {line.say!r}")
            elif isinstance(event, Saved) and event.confirmed:
                _check_confirmed(outcome, call.state, caller.wants, [*event.values])

        async with call:
            heard = await call.open()
            while outcome.turns < MAX_TURNS and not diary.bookings("caller"):
                for words in filter(_CLAIM.search, heard):
                    outcome.note("claims before a booking", words)
                line = caller.reply(" ".join(heard))
                outcome.turns += 1
                if line.hangs_up:
                    await call.start_speaking(line.say)
                    break
                heard = await call.say(line.say)
            end = await call.hang_up()
        _check_confirmed(outcome, call.state, caller.wants, [*end.confirmed])
        for booking in diary.bookings("caller"):
            outcome.booked = script.books and all(_same(booking, caller.wants, f) for f in FIELDS)
            if not outcome.booked:
                outcome.note("wrong bookings", booking)
    for words in filter(_NOTE.search, call.heard):
        outcome.note("spoken notes", words)
    for error in call.errors:
        outcome.note("failed requests", error)
    return outcome


def _check_confirmed(
    outcome: Outcome, state: CallState[Booking], wants: Booking, names: list[str]
) -> None:
    for name in (name for name in FIELDS if name in names):
        if not _same(state.values, wants, name):
            outcome.note("wrong confirmed values", f"{name}={getattr(state.values, name)}")


def _same(one: Booking, other: Booking, name: str) -> bool:
    return str(getattr(one, name)).casefold() == str(getattr(other, name)).casefold()


def report(outcomes: list[Outcome]) -> None:
    """Print a row for each call, then the totals."""
    for outcome in outcomes:
        result = "booked" if outcome.booked else "MISSED" if outcome.script.books else "no booking"
        print(
            f"{outcome.script.title:44} {result:10} {outcome.turns:2} turns", outcome.faults or ""
        )
    possible = [outcome for outcome in outcomes if outcome.script.books]
    made = [outcome for outcome in possible if outcome.booked]
    print(f"\ncalls: {len(outcomes)}\nbookings made: {len(made)} of {len(possible)}")
    print(f"caller turns a booking: {sum(o.turns for o in made) / max(len(made), 1):.1f}")
    for fault in ("wrong bookings", "wrong confirmed values", "spoken notes"):
        print(f"{fault}: {sum(len({*o.faults.get(fault, ())}) for o in outcomes)}")
    for fault in ("claims before a booking", "failed requests"):
        print(f"{fault}: {sum(len(o.faults.get(fault, ())) for o in outcomes)}")


def load(paths: list[Path]) -> list[Script]:
    """The scripts in some JSONL files."""
    lines = (line for path in paths for line in path.read_text().splitlines() if line.strip())
    return [Script.model_validate_json(line) for line in lines]


async def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.salon_calls", description=__doc__)
    parser.add_argument("scripts", nargs="*", type=Path, default=SCRIPTS, help="JSONL files")
    parser.add_argument("--model", required=True)
    parser.add_argument("--base-url", help="the default is OpenAI's. The key is OPENAI_API_KEY")
    parser.add_argument("--seconds", type=float, help="one time limit for every request")
    parser.add_argument("--host", choices=["pipecat", "livekit"], default="pipecat")
    parser.add_argument("--only", default="", help="run the calls whose title has this text")
    parser.add_argument("--show", action="store_true", help="print the transcripts")
    options = parser.parse_args()
    if options.seconds:
        limits.REPLY_SECONDS = limits.CHECK_SECONDS = options.seconds
        limits.WAIT_SECONDS = limits.SETTLE_SECONDS = options.seconds
        TextCall.patience_seconds = LiveKitCall.patience_seconds = 10 * options.seconds
    outcomes = []
    for script in (script for script in load(options.scripts) if options.only in script.title):
        print(f"\n# {script.title}", file=sys.stdout if options.show else sys.stderr)
        outcomes.append(await run(script, _model(options), show=options.show))
    print()
    report(outcomes)


if __name__ == "__main__":
    logger.remove()
    asyncio.run(main())
