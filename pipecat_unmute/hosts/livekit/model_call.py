"""A LiveKit LLM on top of a `ModelCall`."""

import json
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from livekit.agents import DEFAULT_API_CONNECT_OPTIONS, NOT_GIVEN, APIConnectOptions, llm, utils

from pipecat_unmute.hosts.livekit.messages import RequestContext, message_of
from pipecat_unmute.model import ModelCall, ModelRequest, Tool, ToolCall


class ModelCallLLM(llm.LLM[Any]):
    """Puts any `ModelCall` in a session."""

    def __init__(self, model: ModelCall) -> None:
        if not hasattr(model, "stream"):
            raise TypeError("ModelCallLLM takes a ModelCall: an object with stream().")
        super().__init__()
        self._model = model

    @property
    def model(self) -> str:
        """The name that LiveKit's metrics show."""
        return type(self._model).__name__

    def chat(
        self,
        *,
        chat_ctx: llm.ChatContext,
        tools: list[llm.Tool] | None = None,
        conn_options: APIConnectOptions = DEFAULT_API_CONNECT_OPTIONS,
        parallel_tool_calls: object = NOT_GIVEN,
        tool_choice: object = NOT_GIVEN,
        extra_kwargs: object = NOT_GIVEN,
    ) -> llm.LLMStream:
        """Start a request."""
        tools = tools or []
        if isinstance(chat_ctx, RequestContext):
            request = chat_ctx.request
        else:
            request = ModelRequest("", [*filter(None, map(message_of, chat_ctx.items))])
        forms = llm.ToolContext(tools).parse_function_tools("openai", strict=False)
        offered = [_tool_of(**form["function"]) for form in forms]
        stream = _Stream(self, chat_ctx=chat_ctx, tools=tools, conn_options=conn_options)
        stream.model = self._model
        stream.request = replace(request, tools=offered, must_call=tool_choice == "required")
        return stream


class _Stream(llm.LLMStream):
    model: ModelCall
    request: ModelRequest

    async def _run(self) -> None:
        answer_id = utils.shortuuid()
        async with aclosing(self.model.stream(self.request)) as parts:
            async for part in parts:
                self._event_ch.send_nowait(llm.ChatChunk(id=answer_id, delta=_delta_of(part)))


def _tool_of(name: str, parameters: dict[str, Any], description: str = "", **_: object) -> Tool:
    return Tool(name, description, parameters)


def _delta_of(part: str | ToolCall) -> llm.ChoiceDelta:
    if isinstance(part, str):
        return llm.ChoiceDelta(role="assistant", content=part)
    arguments = json.dumps(part.arguments, default=str)
    call = llm.FunctionToolCall(name=part.name, arguments=arguments, call_id=part.id)
    return llm.ChoiceDelta(role="assistant", tool_calls=[call])
