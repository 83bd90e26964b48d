"""The same agent, written for each library."""

from functools import cache
from typing import Any

from pipecat.flows import (
    FlowArgs,
    FlowFunctionHandler,
    FlowManager,
    FlowsFunctionSchema,
    NodeConfig,
)
from pydantic import BaseModel, create_model

from benchmarks.speed import script
from benchmarks.speed.script import Setup
from pipecat_unmute import AgentSpec, CallState, TaskGroupSpec, TaskSpec, UnmuteFlows


def unmute(setup: Setup) -> tuple[UnmuteFlows, CallState[BaseModel]]:
    """One call's processor and state."""
    spec, model = spec_for(setup.steps, setup.fixed_openings)
    state = CallState(model)
    return UnmuteFlows(spec, state=state, look_ahead=setup.agent == "on"), state


@cache
def spec_for(count: int, fixed_openings: bool) -> tuple[AgentSpec, type[BaseModel]]:
    """The spec with so many steps, and its state's model."""
    steps = [
        TaskSpec(
            script.field(box),
            script.instructions(box),
            assign=[script.field(box)],
            announce=script.question(box) if fixed_openings else None,
            opening="listen" if fixed_openings else "generate",
        )
        for box in range(1, count + 1)
    ]
    fields: dict[str, Any] = {step.name: (str | None, None) for step in steps}
    task = TaskGroupSpec(script.TASK, when=script.TASK_WHEN, steps=steps)
    return AgentSpec(script.PROMPT, tasks=[task]), create_model("Boxes", **fields)


def say(node: NodeConfig, line: str) -> None:
    """Have code speak a line as a node begins, ahead of any that it already has."""
    node["pre_actions"] = [{"type": "tts_say", "text": line}, *node.get("pre_actions", ())]


class Nodes:
    """The agent for `pipecat.flows`: a node for each step, whose function gives the next node.

    A node offers only what the script uses, so it sends no tokens for a way to leave the task,
    and none for going back unless this caller does.
    """

    def __init__(self, setup: Setup) -> None:
        self._setup = setup

    def first(self) -> NodeConfig:
        """The main agent, waiting for the caller."""
        node = self._main("Ask how you can help.")
        node["role_message"], node["respond_immediately"] = script.PROMPT, False
        return node

    def _main(self, task: str) -> NodeConfig:
        start = self._function(script.TASK, script.TASK_WHEN, {}, self._start)
        messages = [{"role": "developer", "content": task}]
        return NodeConfig(name="main", task_messages=messages, functions=[start])

    def _next(self, flow: FlowManager) -> NodeConfig:
        boxes = range(1, self._setup.steps + 1)
        box = next((box for box in boxes if script.field(box) not in flow.state), None)
        return self._step(box) if box else self._main("The boxes are listed. Offer more help.")

    def _step(self, box: int) -> NodeConfig:
        name = script.field(box)
        task = f"{script.instructions(box)} Then call save_{name}."
        value = {name: {"type": "string"}}
        save = self._function(f"save_{name}", "Save the answer.", value, self._save)
        messages = [{"role": "developer", "content": task}]
        node = NodeConfig(name=name, task_messages=messages, functions=[save])
        if self._setup.goes_back and box > 1:
            node["functions"].append(self._go_back(box))
        if self._setup.fixed_openings:
            say(node, script.question(box))
            node["respond_immediately"] = False
        return node

    def _go_back(self, box: int) -> FlowsFunctionSchema:
        steps = {"steps": {"type": "array", "items": {"type": "string"}}}
        purpose = "Change earlier answers. Give any new value."
        function = self._function("go_back_to_step", purpose, steps, self._back)
        function.properties |= {script.field(n): {"type": "string"} for n in range(1, box)}
        return function

    def _function(
        self, name: str, purpose: str, values: dict[str, Any], handler: FlowFunctionHandler
    ) -> FlowsFunctionSchema:
        sync = self._setup.sync_functions
        return FlowsFunctionSchema(name, purpose, values, [*values], handler, sync)

    async def _start(self, args: FlowArgs, flow: FlowManager) -> tuple[None, NodeConfig]:
        return None, self._next(flow)

    async def _save(self, args: FlowArgs, flow: FlowManager) -> tuple[None, NodeConfig]:
        flow.state.update(args)
        return None, self._next(flow)

    async def _back(self, args: FlowArgs, flow: FlowManager) -> tuple[None, NodeConfig]:
        new = {name: args[name] for name in args["steps"] if name in args}
        for name in args["steps"]:
            del flow.state[name]
        flow.state.update(new)
        node = self._next(flow)
        if new:
            say(node, f"Okay, {', '.join(new.values())}.")
        return None, node
