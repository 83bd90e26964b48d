"""A host with no Pipecat pipeline. The caller hangs up on a held save, and it is kept.

Run it with the caller's lines as arguments, or with none for "Can I book a haircut?".
"""

import asyncio
import re
import sys
from collections.abc import AsyncGenerator, Sequence
from datetime import date
from typing import Literal

from pydantic import BaseModel

from pipecat_unmute import (
    AgentSpec,
    CallHooks,
    CallState,
    CallTasks,
    Dropped,
    Held,
    ModelCall,
    ModelRequest,
    Saved,
    TaskSpec,
    ToolCall,
)
from pipecat_unmute.steps.actions import Ask, Check, Reply, Say


class Booking(BaseModel):
    """What the call collects."""

    service: Literal["haircut", "colour"] | None = None


BOOK = TaskSpec("book", "Ask which service.", when="They want to book.", assign=["service"])
SPEC = AgentSpec("You are a salon's receptionist.", tasks=[BOOK])


class HastyStandIn:
    """Rules in place of a model. It calls `finish` without waiting for the caller's answer."""

    async def stream(self, request: ModelRequest) -> AsyncGenerator[str | ToolCall, None]:
        """Yield the answer."""
        said = " ".join(m["content"].lower() for m in request.messages if m["role"] == "user")
        # The last service named counts, unless a no came after it.
        words = re.findall(r"\b(?:haircut|colour|no|not)\b", said)
        service = words[-1] if words and words[-1] not in ("no", "not") else None
        offered = [tool.name for tool in request.tools]
        if "book" in offered:
            yield "Goodbye." if "finished" in request.system.lower() else ToolCall("book")
        elif service:
            if "This step has just begun" in request.system:
                yield f"A {service}, is that right?"
            yield ToolCall("finish", {"service": service})
        else:
            yield ToolCall("not_yet") if request.must_call else "A haircut or a colour?"


async def answer(model: ModelCall, request: ModelRequest) -> Reply:
    """The model's whole answer."""
    parts = [part async for part in model.stream(request)]
    text = "".join(part for part in parts if isinstance(part, str))
    return Reply(text, [part for part in parts if isinstance(part, ToolCall)])


async def host(lines: Sequence[str], model: ModelCall) -> CallState[Booking]:
    """Report each of the caller's turns to `CallTasks`, and do what it asks."""
    state = CallState(Booking)
    tasks = CallTasks(SPEC, state, today=date.today())
    messages: list[dict[str, str]] = []

    @CallHooks(state).on(Held, Saved, Dropped)
    def show(event: Held | Saved | Dropped) -> None:
        print(f"        [{type(event).__name__.lower()}] {event.values}")

    def speak(text: str, action: Ask | Say) -> None:
        print(f"agent:  {text}")
        messages.append({"role": "assistant", "content": text})
        tasks.played(action.speech)

    for line in lines:
        print(f"caller: {line}")
        messages.append({"role": "user", "content": line})
        tasks.turn(messages)
        # A spec with tools, summaries or then="end" also gets Run, Summarize and HangUp.
        while action := tasks.next():
            match action:
                case Ask():
                    reply = await answer(model, action.request)
                    if words := action.screen.speakable(reply.text):
                        speak(words, action)
                    withheld = words != reply.text.strip()
                    tasks.replied(action, Reply(words, reply.calls, withheld=withheld))
                case Say():
                    speak(action.text, action)
                case Check():
                    calls = (await answer(model, action.request)).calls
                    tasks.decided(action, calls[0] if calls else "failed")

    print("(the caller hangs up)")
    await state.settle_held(model)
    print(f"service = {state.values.service}, confirmed = {state.is_confirmed('service')}")
    return state


if __name__ == "__main__":
    asyncio.run(host(sys.argv[1:] or ["Can I book a haircut?"], HastyStandIn()))
