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


def call_message(call_id: str, name: str, arguments: str) -> Json:
    """The chat message in which a model calls a tool. `arguments` is JSON text."""
    function = {"name": name, "arguments": arguments}
    made = {"id": call_id, "type": "function", "function": function}
    return {"role": "assistant", "tool_calls": [made]}


def result_message(call_id: str, content: str) -> Json:
    """The chat message that holds a tool's result."""
    return {"role": "tool", "content": content, "tool_call_id": call_id}


class Note(dict[str, Any]):
    """A chat message that this library wrote. Its role may be `user`, yet no caller said it."""


class Recap(dict[str, Any]):
    """A `developer` message that may tell what was said. A step hears it only as it does speech."""


@dataclass(frozen=True, repr=False)
class Reasoning:
    """A provider's own record of a reply's thinking, which it wants back with that reply's calls.

    Attributes:
        message: The host's form of it.
        call_ids: The calls that it led to, where those are known.
    """

    message: Any
    call_ids: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Moment:
    """Where the call stands. A real model reads this in the prompt, and a stand-in need not.

    Attributes:
        step: The current step's name, or None for the main agent.
        is_opening: The step has yet to say anything.
        closing_tools: The tools of which one must succeed to end the step.
        empty_replies: How many replies to this turn were empty.
        step_arguments: The arguments of `finish` that are this step's own, and not a later one's.
    """

    step: str | None = None
    is_opening: bool = False
    closing_tools: tuple[str, ...] = ()
    empty_replies: int = 0
    step_arguments: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False)
class ModelRequest:
    """One request.

    Attributes:
        system: The whole system prompt.
        messages: The conversation, as OpenAI chat messages.
        tools: The tools on offer.
        must_call: Whether the answer has to be a tool call.
        response_schema: The JSON schema that the answer's text has to follow, if any.
        moment: Where the call stands, in a request for a reply.
    """

    system: str
    messages: Sequence[Any]
    tools: Sequence[Tool] = ()
    must_call: bool = False
    response_schema: Json | None = None
    moment: Moment = field(default=Moment(), compare=False)


class ModelCall(Protocol):
    """Anything that can answer a `ModelRequest`."""

    def stream(self, request: ModelRequest) -> AsyncGenerator[str | ToolCall]:
        """Yield the answer's words as they come, and each tool call once it is whole."""
        ...


class PipecatService(Protocol):
    """A Pipecat LLM service."""

    async def run_inference(self, *args: Any, **kwargs: Any) -> Any:
        """Answer outside a pipeline."""


class LiveKitLLM(Protocol):
    """A LiveKit `LLM`."""

    def chat(self, *args: Any, **kwargs: Any) -> Any:
        """Start a request."""


type ModelService = PipecatService | LiveKitLLM
"""A framework's own model. Its host knows how to ask it."""
