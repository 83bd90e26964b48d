"""Makes one request of a LiveKit LLM."""

import copy
import json
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress
from typing import Any

from livekit.agents import NOT_GIVEN, APIConnectOptions, NotGivenOr, llm

from pipecat_unmute import limits
from pipecat_unmute.hosts.livekit.messages import RequestContext
from pipecat_unmute.model import Json, ModelRequest, Tool, ToolCall

type Parts = AsyncGenerator[str | ToolCall]


async def chat(
    model: llm.LLM[Any],
    request: ModelRequest,
    options: APIConnectOptions,
    *,
    tools: Sequence[llm.Tool] = (),
    tool_choice: NotGivenOr[llm.ToolChoice] = NOT_GIVEN,
    extras: dict[str, Json] | None = None,
) -> Parts:
    """Yield the answer's words and calls.

    Args:
        tools: Offered beside those of the request.
        extras: What the provider wants back with its calls. This answer's are added.
    """
    extras = {} if extras is None else extras
    offered = [*map(declared, request.tools), *tools]
    stream = model.chat(
        chat_ctx=RequestContext(request, extras),
        tools=offered,
        tool_choice=tool_choice if offered else NOT_GIVEN,
        conn_options=options,
    )
    async with stream:
        async for chunk in stream:
            if chunk.delta is None:
                continue
            if chunk.delta.content:
                yield chunk.delta.content
            for call in chunk.delta.tool_calls:
                if call.extra:
                    extras[call.call_id] = call.extra
                yield ToolCall(call.name, _parsed(call.arguments), call.call_id)


def declared(tool: Tool) -> llm.Tool:
    """A tool for a model to call. It has no body, as LiveKit never runs it."""

    async def never_run(raw_arguments: Json) -> None: ...

    schema = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return llm.function_tool(never_run, raw_schema=schema)


def one_try() -> APIConnectOptions:
    """A side request is of use only now, and the driver keeps its time limit."""
    return APIConnectOptions(max_retry=0, timeout=max(limits.REPLY_SECONDS, limits.CHECK_SECONDS))


def aside(model: llm.LLM[Any]) -> llm.LLM[Any]:
    """A copy that shares the client and reports usage, but no errors.

    A session closes after a few errors in a row, whichever request they came from.
    """

    def emit(event: str, *details: Any) -> None:
        if event != "error":
            model.emit(event, *details)

    twin = copy.copy(model)
    vars(twin)["emit"] = emit
    return twin


class SideCall:
    """A LiveKit LLM as a `ModelCall`, for checks and summaries."""

    def __init__(self, model: llm.LLM[Any]) -> None:
        self._model = model

    def stream(self, request: ModelRequest) -> Parts:
        """Yield the answer. `chat` takes no response schema, so only the prompt gives that."""
        tool_choice: NotGivenOr[llm.ToolChoice] = "required" if request.must_call else NOT_GIVEN
        return chat(aside(self._model), request, one_try(), tool_choice=tool_choice)


def _parsed(arguments: str) -> Any:
    # Broken JSON is left for the rules to refuse. LiveKit's repair could cut a value short.
    with suppress(ValueError):
        return json.loads(arguments or "{}")
    return arguments
