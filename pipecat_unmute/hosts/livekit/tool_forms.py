"""Describes and calls a tool of any form."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, get_type_hints

from livekit.agents import Agent, RunContext, StopResponse, ToolError, llm
from pydantic import ValidationError

from pipecat_unmute.hosts.livekit.chat import declared
from pipecat_unmute.model import Json, Tool, ToolCall
from pipecat_unmute.runtime.tool_runs import Answer
from pipecat_unmute.steps import wording
from pipecat_unmute.tools import Form, form_of, parameters_of


@dataclass(frozen=True, repr=False)
class ToolParams:
    """The part of Pipecat's `FunctionCallParams` that means the same on LiveKit.

    Attributes:
        app_resources: The session's `userdata`.
    """

    function_name: str
    tool_call_id: str
    arguments: Mapping[str, Any]
    result_callback: Callable[..., Awaitable[None]]
    app_resources: Any


def as_livekit_tool(tool: Any) -> llm.Tool:
    """A tool as a LiveKit LLM is offered it."""
    if isinstance(tool, llm.Tool):
        return tool
    if form_of(tool) is Form.SCHEMA:
        schema = {"type": "object", "properties": tool.properties, "required": [*tool.required]}
        return declared(Tool(tool.name, tool.description, schema))
    return declared(_described(tool))


async def call_tool(tool: Any, call: ToolCall, context: RunContext[Any], answer: Answer) -> None:
    """Run a tool, and give its result to `answer`."""
    if tool is None:
        await answer({"error": wording.NO_SUCH_TOOL.format(tool=call.name)})
        return
    if isinstance(tool, llm.FunctionTool | llm.RawFunctionTool):
        await _call_livekit_tool(tool, call, context, answer)
        return

    async def result_callback(result: object, *, properties: Any = None) -> None:
        if properties is None:
            await answer(result)
        elif properties.is_final:
            await answer(result, may_reply=properties.run_llm is not False)

    params = ToolParams(call.name, call.id, call.arguments, result_callback, _userdata(context))
    if form_of(tool) is Form.SCHEMA:
        await tool.handler(params)
    else:
        await tool(params=params, **call.arguments)


async def _call_livekit_tool(
    tool: llm.FunctionTool[..., Any] | llm.RawFunctionTool[..., Any],
    call: ToolCall,
    context: RunContext[Any],
    answer: Answer,
) -> None:
    try:
        args, kwargs = llm.utils.prepare_function_arguments(
            fnc=tool, json_arguments=dict(call.arguments), call_ctx=context
        )
        result = await tool(*args, **kwargs)
    except ToolError as error:
        # The tool says that it failed, so unlike another exception this leaves no doubt.
        await answer({"error": _message_of(error)})
    except StopResponse:
        await answer(None, may_reply=False)
    else:
        await _answer_with(result, context, answer)


def _message_of(error: ToolError) -> str:
    """LiveKit's words for a wrong argument quote it, and code may have filled it with a secret."""
    if not isinstance(error.__cause__, ValidationError):
        return error.message
    problems = error.__cause__.errors()
    return "; ".join(f"{'.'.join(map(str, p['loc']))}: {p['msg']}" for p in problems)


async def _answer_with(result: Any, context: RunContext[Any], answer: Answer) -> None:
    match result:
        case llm.ToolResult():
            await answer(result.output, may_reply=result.reply_required)
        case (Agent() as agent, output) | (output, Agent() as agent):
            await answer(output, may_reply=False)
            context.session.update_agent(agent)
        case Agent():
            await _answer_with((result, None), context, answer)
        case _:
            await answer(result)


def _described(function: Callable[..., Any]) -> Tool:
    """LiveKit reads the signature and the docstring, of a stand-in that has no `params`."""

    async def stand_in() -> None: ...

    parameters = inspect.signature(function).parameters
    named = [parameters[name] for name in parameters_of(function)]
    stand_in.__name__ = function.__name__
    stand_in.__doc__ = function.__doc__
    stand_in.__signature__ = inspect.Signature(named)  # type: ignore[attr-defined]
    hints = get_type_hints(function, include_extras=True)
    stand_in.__annotate__ = lambda _: {p.name: hints.get(p.name, Any) for p in named}
    form = llm.utils.build_legacy_openai_schema(llm.function_tool(stand_in), internally_tagged=True)
    return Tool(form["name"], form["description"].strip(), _without_titles(form["parameters"]))


def _without_titles(schema: Json) -> Json:
    """Pydantic's titles only repeat the names, at a cost in tokens."""
    schema.pop("title", None)
    for inner in schema["properties"].values():
        inner.pop("title", None)
    return schema


def _userdata(context: RunContext[Any]) -> Any:
    # LiveKit raises for a session that has none.
    with suppress(ValueError):
        return context.userdata
    return None
