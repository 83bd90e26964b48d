"""The salon's agent, written for each library. Both add what they book to a list."""

import datetime
from functools import cache
from typing import Any

from pipecat.flows import (
    FlowArgs,
    FlowFunctionHandler,
    FlowManager,
    FlowsFunctionSchema,
    NodeConfig,
)
from pipecat.services.llm_service import FunctionCallParams

from benchmarks.speed import booking
from benchmarks.speed.agents import say
from benchmarks.speed.booking import STEPS, Booking
from benchmarks.speed.script import Setup
from pipecat_unmute import AgentSpec, CallState, FinishRule, TaskGroupSpec, TaskSpec, UnmuteFlows

_SCHEMAS: dict[str, Any] = {
    name: schema["anyOf"][0] for name, schema in Booking.model_json_schema()["properties"].items()
}


async def book(
    params: FunctionCallParams, service: str, day: str, time: str, people: int, name: str
) -> None:
    """Book the appointment."""
    params.app_resources.append(Booking.model_validate(params.arguments))
    await params.result_callback({"status": "booked"})


def unmute(setup: Setup) -> UnmuteFlows:
    """One call's processor."""
    return UnmuteFlows(
        _spec(setup.fixed_openings),
        state=CallState(Booking),
        look_ahead=setup.agent == "on",
        today=lambda: booking.TODAY,
    )


@cache
def _spec(asks: bool) -> AgentSpec:
    steps = [
        TaskSpec(name, ask=step.question, assign=[name])
        if asks
        else TaskSpec(name, step.instructions, assign=[name])
        for name, step in STEPS.items()
    ]
    rule = FinishRule(book, {"status": "booked"}, confirm=booking.READ_BACK, say=booking.BOOKED)
    close = TaskSpec("close", "" if asks else "Book the appointment.", tools=[book], finish=rule)
    task = TaskGroupSpec(booking.TASK, when=booking.TASK_WHEN, steps=[*steps, close])
    return AgentSpec(booking.PROMPT, tasks=[task])


class Nodes:
    """The agent for `pipecat.flows`: a node for each value, and `tts_say` for each fixed line."""

    def __init__(self, setup: Setup, booked: list[Booking]) -> None:
        self._asks, self._booked = setup.fixed_openings, booked

    def first(self) -> NodeConfig:
        """The main agent, waiting for the caller."""
        node = self._main("Ask how you can help.")
        node["role_message"] = f"{booking.PROMPT}\n\nToday is {booking.TODAY:%A %Y-%m-%d}."
        node["respond_immediately"] = False
        return node

    def _main(self, task: str) -> NodeConfig:
        return _node("main", task, _function(booking.TASK, booking.TASK_WHEN, {}, self._save))

    def _next(self, flow: FlowManager) -> NodeConfig:
        name = next((name for name in STEPS if name not in flow.state), None)
        node = self._step(name) if name else self._read_back(Booking(**flow.state))
        if earlier := {name: _SCHEMAS[name] for name in flow.state}:
            steps = {"steps": {"type": "array", "items": {"type": "string"}}}
            purpose = "Change earlier answers. Give any new value."
            node["functions"].append(
                _function("go_back_to_step", purpose, steps, self._back, optional=earlier)
            )
        return node

    def _step(self, name: str) -> NodeConfig:
        save = _function(f"save_{name}", "Save the answer.", {name: _SCHEMAS[name]}, self._save)
        node = _node(name, f"{STEPS[name].instructions} Then call save_{name}.", save)
        if self._asks:
            say(node, STEPS[name].question)
            node["respond_immediately"] = False
        return node

    def _read_back(self, values: Booking) -> NodeConfig:
        confirm = _function(booking.BOOK_ON_YES, "Book the appointment.", {}, self._book)
        node = _node("close", f"If the caller agrees, call {booking.BOOK_ON_YES}.", confirm)
        line = booking.READ_BACK
        for name, value in values:
            line = line.replace("{{" + name + "}}", _spoken(value))
        say(node, line)
        node["respond_immediately"] = False
        return node

    async def _save(self, args: FlowArgs, flow: FlowManager) -> tuple[None, NodeConfig]:
        flow.state.update(Booking(**args).model_dump(exclude_none=True))
        return None, self._next(flow)

    async def _back(self, args: FlowArgs, flow: FlowManager) -> tuple[None, NodeConfig]:
        for name in args["steps"]:
            del flow.state[name]
        _, node = await self._save(args, flow)
        say(node, "Okay.")
        return None, node

    async def _book(self, args: FlowArgs, flow: FlowManager) -> tuple[None, NodeConfig]:
        self._booked.append(Booking(**flow.state))
        node = self._main("The booking is made. Offer more help.")
        say(node, booking.BOOKED)
        node["respond_immediately"] = False
        return None, node


def _node(name: str, task: str, function: FlowsFunctionSchema) -> NodeConfig:
    messages = [{"role": "developer", "content": task}]
    return NodeConfig(name=name, task_messages=messages, functions=[function])


def _function(
    name: str,
    purpose: str,
    required: dict[str, Any],
    handler: FlowFunctionHandler,
    optional: dict[str, Any] | None = None,
) -> FlowsFunctionSchema:
    # For the default async functions, Pipecat would lengthen every system prompt.
    values = required | (optional or {})
    return FlowsFunctionSchema(
        name, purpose, values, [*required], handler, cancel_on_interruption=True
    )


def _spoken(value: object) -> str:
    if isinstance(value, datetime.date):
        return f"{value:%A, %B} {value.day}"
    if isinstance(value, datetime.time):
        return f"{value:%I:%M %p}".lstrip("0").replace(":00", "")
    return str(value)
