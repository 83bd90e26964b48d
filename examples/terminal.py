"""A call typed in a terminal, through a real pipeline, with each event shown as it happens."""

import asyncio
import re
import signal
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from pipecat.services.llm_service import LLMService

from pipecat_unmute import (
    AgentSpec,
    CallEnd,
    CallHooks,
    Checked,
    ClosingToolStarted,
    Dropped,
    Event,
    Gated,
    Held,
    Refused,
    Saved,
    StepEnded,
    StepStarted,
)
from pipecat_unmute.testing import TextCall


def show(event: Event) -> None:
    """Print an event."""
    match event:
        case StepStarted(step=step):
            _note("step", step)
        case StepEnded(step=step, outcome=outcome) if outcome != "finished":
            _note(outcome.replace("_", " "), step)
        case Gated(task=task, opened_by=opener):
            _note("gate", f"{task} needs {opener}" if opener else f"{task} is shut")
        case Checked(verdict=verdict):
            _note("check", verdict)
        case Saved(values=values, source=source, confirmed=confirmed):
            trust = "confirmed" if confirmed else "not confirmed"
            _note("saved", f"{_pairs(values)} (by {source}, {trust})" if values else "nothing")
        case Held(values=values):
            _note("held", _pairs(values))
        case Dropped(values=values, reason=reason):
            _note("dropped", f"{_pairs(values)} ({reason})")
        case Refused(tool=tool, reason=reason):
            _note("refused", f"{tool}: {reason}")
        case ClosingToolStarted(tool=tool):
            _note("tool", tool)
        case CallEnd():
            print(f"\nCallEnd: {event.reason}")
            for name, value in event.values.model_dump(mode="json", exclude_defaults=True).items():
                trust = "confirmed" if name in event.confirmed else "not confirmed"
                print(f"  {name} = {value} ({trust})")
            for dropped in event.dropped:
                print(f"  dropped: {_pairs(dropped.values)} ({dropped.reason})")


async def run_call(
    spec: AgentSpec, hooks: CallHooks[Any], llm: LLMService[Any], app_resources: object = None
) -> None:
    """Take one call from standard input.

    A line such as "press 1234#" presses keys. The end of input and Ctrl-C are a hang-up.
    """
    print("Type what the caller says. Ctrl-D or Ctrl-C hangs up.\n")
    call = TextCall(spec, hooks, llm, worker={"app_resources": app_resources}, on_line=_show_speech)
    hooks.on()(show)
    async with call:
        talking = asyncio.create_task(_talk(call))
        loop = asyncio.get_running_loop()
        # Only the talking stops, so that the call still settles.
        before = signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(talking.cancel))
        with suppress(asyncio.CancelledError):
            await talking
        signal.signal(signal.SIGINT, before)
        if not call.is_over:
            print("\r(the caller hangs up)" if sys.stdin.isatty() else "(the caller hangs up)")


async def _talk(call: TextCall[Any]) -> None:
    lines: SimpleQueue[str | None] = SimpleQueue()
    # A daemon thread, as a read that is still waiting must not keep the program alive.
    threading.Thread(target=_read, args=[lines], daemon=True).start()
    await call.open()
    while not call.is_over:
        if sys.stdin.isatty():
            print("caller: ", end="", flush=True)
        # The agent may end the call while nobody is typing.
        while lines.empty() and not call.is_over:
            await asyncio.sleep(0.02)
        if call.is_over or (line := lines.get()) is None:
            return
        if not sys.stdin.isatty():
            print(f"caller: {line}")
        if keys := re.fullmatch(r"press ([0-9*#][0-9*# ]*)", line, re.IGNORECASE):
            await call.press(keys[1].replace(" ", ""))
        else:
            await call.say(line)


def _read(lines: SimpleQueue[str | None]) -> None:
    # Not `sys.stdin` itself, whose lock a waiting thread would still hold when Python exits.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as source:
        for line in source:
            lines.put(line.decode(errors="replace").strip())
    lines.put(None)


def _show_speech(line: str) -> None:
    if line.startswith("agent:"):
        print(line, flush=True)


def _note(kind: str, text: str) -> None:
    print(f"        [{kind}] {text}", flush=True)


def _pairs(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={_text(value)}" for name, value in values.items())


def _text(value: object) -> str:
    return f"[{', '.join(map(str, value))}]" if isinstance(value, list) else str(value)
