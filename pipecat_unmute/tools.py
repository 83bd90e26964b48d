"""The forms that an app's tool can take, read without importing a framework."""

import inspect
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Protocol


class ToolSchema(Protocol):
    """A tool that is declared by its schema, as Pipecat's `FunctionSchema` is."""

    @property
    def name(self) -> str:
        """What the model calls it."""

    @property
    def properties(self) -> Mapping[str, Any]:
        """The JSON schema of each parameter."""

    @property
    def required(self) -> Collection[str]:
        """The parameters that every call must give."""


type AppTool = Callable[..., Awaitable[Any]] | ToolSchema


class Form(Enum):
    """How a tool is written. The first two run on every host."""

    DIRECT_FUNCTION = auto()
    SCHEMA = auto()
    LIVEKIT = auto()


@dataclass(frozen=True)
class Parameter:
    """One parameter of a tool. `is_text` means that the tool declares it as a string."""

    required: bool
    is_text: bool


def form_of(tool: Any) -> Form | None:
    """How a tool is written, or None if it is no tool."""
    if hasattr(tool, "properties"):
        return Form.SCHEMA
    if hasattr(tool, "info") and callable(tool):
        return Form.LIVEKIT
    if inspect.iscoroutinefunction(tool):
        first = next(iter(inspect.signature(tool).parameters), None)
        return Form.DIRECT_FUNCTION if first == "params" else None
    return None


def tool_name(tool: Any) -> str:
    """The name that the model calls a tool by. A name stands for itself."""
    if hasattr(tool, "info"):
        return str(tool.info.name)
    return str(getattr(tool, "__name__", None) or getattr(tool, "name", tool))


def parameters_of(tool: Any) -> dict[str, Parameter]:
    """The parameters that the model fills."""
    form = form_of(tool)
    if form is Form.SCHEMA:
        return _declared_in(tool.properties, tool.required)
    if form is Form.LIVEKIT and hasattr(tool.info, "raw_schema"):
        schema = tool.info.raw_schema["parameters"]
        return _declared_in(schema.get("properties", {}), schema.get("required", ()))
    declared = list(inspect.signature(tool).parameters.values())
    if form is Form.LIVEKIT:
        declared = [p for p in declared if "RunContext" not in str(p.annotation)]
    else:
        _params, *declared = declared
    text_types = (str, str | None, "str", "str | None")
    return {
        p.name: Parameter(required=p.default is p.empty, is_text=p.annotation in text_types)
        for p in declared
        if p.kind is not p.VAR_KEYWORD
    }


def runs_in_background(handler: object) -> bool:
    """Whether Pipecat's `@tool_options` gave a function `cancel_on_interruption=False`."""
    return getattr(handler, "_pipecat_cancel_on_interruption", True) is False


def timeout_of(handler: object) -> float | None:
    """The `timeout_secs` that Pipecat's `@tool_options` gave a function."""
    return getattr(handler, "_pipecat_timeout_secs", None)


def _declared_in(properties: Mapping[str, Any], required: Collection[str]) -> dict[str, Parameter]:
    return {
        name: Parameter(name in required, schema.get("type") == "string")
        for name, schema in properties.items()
    }
