"""The smallest view of a model: one request in, words and tool calls out."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol
from uuid import uuid4

Json = dict[str, Any]


@dataclass(frozen=True)
class Tool:
    """A tool on offer. `parameters` is the JSON schema of an object."""

    name: str
    description: str
    parameters: Json = field(default_factory=lambda: {"type": "object", "properties": {}})


@dataclass(frozen=True)
class ToolCall:
    """A model's call of a tool."""

    name: str
    arguments: Mapping[str, Any] = field(default_factory=dict, repr=False)
    # Nine letters or digits is the one form that every provider accepts.
    id: str = field(default_factory=lambda: uuid4().hex[:9], compare=False)


@dataclass(frozen=True, repr=False)
class ModelRequest:
    """One request.

    Attributes:
        system: The whole system prompt.
        messages: The conversation, as OpenAI chat messages.
        tools: The tools on offer.
        must_call: Whether the answer has to be a tool call.
        response_schema: The JSON schema that the answer's text has to follow, if any.
    """

    system: str
    messages: Sequence[Any]
    tools: Sequence[Tool] = ()
    must_call: bool = False
    response_schema: Json | None = None


class ModelCall(Protocol):
    """Anything that can answer a `ModelRequest`."""

    def stream(self, request: ModelRequest) -> AsyncGenerator[str | ToolCall, None]:
        """Yield the answer's words as they come, and each tool call once it is whole."""
        ...
