"""A whole host with no Pipecat pipeline. The caller hangs up on a held save, and it is kept.

Run it with the caller's lines as arguments, or with none for "Can I book a haircut?".
"""

import asyncio
import inspect
import json
import re
import sys
from collections.abc import AsyncGenerator, Sequence
from dataclasses import replace
from datetime import date
from types import SimpleNamespace
from typing import Any, Literal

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
    Tool,
    ToolCall,
)
from pipecat_unmute.runtime import Driver, Host, ReplyReader
from pipecat_unmute.steps.actions import Run, Say, Speech


class PrintingHost(Host):
    """Runs any spec whose tools are functions. It speaks by printing."""

    def __init__(self, spec: AgentSpec, state: CallState[Any], model: ModelCall) -> None:
        self.messages: list[dict[str, Any]] = []
        self.has_hung_up = False
        self._model = model
        self._woken = asyncio.Event()
        self._tasks = CallTasks(spec, state, today=date.today())
        self.driver = Driver(self._tasks, self)

    async def hear(self, words: str) -> None:
        """Take one turn of the caller's, and work until the agent has nothing left to do."""
        print(f"caller: {words}")
        self.messages.append({"role": "user", "content": words})
        self._tasks.turn(self.messages)
        await self.driver.work()
        while self._tasks.is_busy:
            await self._woken.wait()
            self._woken.clear()
            await self.driver.work()

    @property
    def model(self) -> ModelCall:
        return self._model

    async def stream_reply(self, reply: ReplyReader) -> None:
        request = reply.ask.request
        tools = [*request.tools, *map(describe, reply.ask.tools)]
        async for part in self._model.stream(replace(request, tools=tools)):
            if isinstance(part, str):
                reply.feed(part)  # A voice host speaks what this returns.
            else:
                reply.add_call(part)
        reply.flush()
        if words := reply.text.strip():
            self._speak(words, reply.ask.speech)

    async def say(self, line: Say) -> None:
        self._speak(line.text, line.speech)

    async def run_tools(self, run: Run) -> None:
        functions = {tool.__name__: tool for tool in run.tools if callable(tool)}
        for call in run.calls:
            self.driver.spawn(self._run_tool(call, functions))

    async def hang_up(self) -> None:
        self.has_hung_up = True

    def wake(self) -> None:
        self._woken.set()

    def _speak(self, words: str, speech: Speech) -> None:
        print(f"agent:  {words}")
        self.messages.append({"role": "assistant", "content": words})
        self.driver.played(speech)

    async def _run_tool(self, call: ToolCall, functions: dict[str, Any]) -> None:
        async def start(answer: Any) -> None:
            await functions[call.name](SimpleNamespace(result_callback=answer), **call.arguments)

        async def keep(result: object) -> None:
            function = {"name": call.name, "arguments": json.dumps(call.arguments)}
            made = {"id": call.id, "type": "function", "function": function}
            content = json.dumps(result, default=str)
            self.messages.append({"role": "assistant", "tool_calls": [made]})
            self.messages.append({"role": "tool", "content": content, "tool_call_id": call.id})

        await self.driver.run_tool(call, start, keep)


def describe(function: Any) -> Tool:
    """A tool function as the model is offered it."""
    _params, *names = inspect.signature(function).parameters
    schema = {"type": "object", "properties": {name: {} for name in names}}
    return Tool(function.__name__, function.__doc__ or "", schema)


class Booking(BaseModel):
    """What the call collects."""

    service: Literal["haircut", "colour"] | None = None


BOOK = TaskSpec("book", "Ask which service.", when="They want to book.", assign=["service"])
SPEC = AgentSpec("You are a salon's receptionist.", tasks=[BOOK])


class HastyStandIn:
    """Rules in place of a model. It calls `finish` without waiting for the caller's answer."""

    async def stream(self, request: ModelRequest) -> AsyncGenerator[str | ToolCall]:
        """Yield the answer."""
        said = " ".join(m["content"].lower() for m in request.messages if m["role"] == "user")
        # The last service named counts, unless a no came after it.
        words = re.findall(r"\b(?:haircut|colour|no|not)\b", said)
        service = words[-1] if words and words[-1] not in ("no", "not") else None
        offered = [tool.name for tool in request.tools]
        if "book" in offered:
            yield "Goodbye." if "finished" in request.system.lower() else ToolCall("book")
        elif service:
            if request.moment.is_opening:
                yield f"A {service}, is that right?"
            yield ToolCall("finish", {"service": service})
        else:
            yield ToolCall("not_yet") if request.must_call else "A haircut or a colour?"


async def host(lines: Sequence[str], model: ModelCall) -> CallState[Booking]:
    """Play the caller's lines, and hang up."""
    state = CallState(Booking)

    @CallHooks(state).on(Held, Saved, Dropped)
    def show(event: Held | Saved | Dropped) -> None:
        print(f"        [{type(event).__name__.lower()}] {event.values}")

    call = PrintingHost(SPEC, state, model)
    for line in lines:
        await call.hear(line)
    print("(the caller hangs up)")
    await call.driver.close()
    print(f"service = {state.values.service}, confirmed = {state.is_confirmed('service')}")
    return state


if __name__ == "__main__":
    asyncio.run(host(sys.argv[1:] or ["Can I book a haircut?"], HastyStandIn()))
