"""Offers the app's tools, has Pipecat run them, and reports their results to the rules."""

import asyncio
import functools
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from typing import Any, cast

from pipecat.adapters.llm.schemas.direct_function import DirectFunctionWrapper
from pipecat.adapters.llm.schemas.function_schema import FunctionSchema
from pipecat.adapters.llm.schemas.tools_schema import ToolsSchema
from pipecat.frames.frames import (
    Frame,
    FunctionCallCancelFrame,
    FunctionCallFromLLM,
    FunctionCallInProgressFrame,
    FunctionCallResultFrame,
    FunctionCallResultProperties,
    UserImageRequestFrame,
)
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.services.llm_service import FunctionCallParams

from pipecat_unmute.hosts.pipecat import private
from pipecat_unmute.hosts.pipecat.side import RequestContext, schema_of, tools_of
from pipecat_unmute.hosts.pipecat.signatures import signed
from pipecat_unmute.hosts.pipecat.tap import Tap
from pipecat_unmute.model import ToolCall
from pipecat_unmute.runtime import Driver
from pipecat_unmute.runtime.tool_runs import TakeResult
from pipecat_unmute.spec import AppTool
from pipecat_unmute.steps.actions import Ask, Run
from pipecat_unmute.values.store import as_content, plain

Handler = Callable[[FunctionCallParams], Awaitable[Any]]


class Tools:
    """The tools of one call."""

    def __init__(self, driver: Driver, context: LLMContext) -> None:
        self._driver = driver
        self._context = context
        self._schemas: dict[Any, FunctionSchema] = {}
        self._running: dict[str, ToolCall] = {}
        self._guarded: dict[str, tuple[ToolCall, Handler]] = {}
        self._late_results: dict[str, str] = {}

    def context_for(self, llm: private.Service, ask: Ask) -> LLMContext:
        """The context that one request is sent with. The app's own stays the transcript."""
        built_in = [schema_of(tool) for tool in ask.request.tools]
        tools = self._offer([*built_in, *ask.tools], with_apps=ask.open_tools)
        context = RequestContext(signed(ask.request.messages, llm), tools)
        context.moment = ask.request.moment
        if ask.open_tools and ask.request.moment.step is None:
            context.set_tool_choice(self._context.tool_choice)
        return context

    async def run(self, tap: Tap, run: Run) -> None:
        """Start the calls as ordinary Pipecat function calls, on the app's context."""
        private.register_tools(tap.llm, LLMContext(tools=self._offer(run.tools, with_apps=True)))
        for schema in map(self._schema, run.tools):
            if run.closing and schema.name == run.closing.name and schema.handler:
                # Registered by name, this outranks and outlasts any other handler for the tool.
                self._guarded[run.closing.id] = run.closing, schema.handler
                tap.llm.register_function(schema.name, self._guard)
        self._running |= {call.id: call for call in run.calls if call is not run.closing}
        await tap.run_calls(
            [FunctionCallFromLLM(c.name, c.id, c.arguments, self._context) for c in run.calls]
        )

    def pushing(self, frame: Frame) -> None:
        """Follow the calls through the frames that report on them."""
        if isinstance(frame, FunctionCallResultFrame):
            properties = frame.properties or FunctionCallResultProperties()
            if properties.is_final and (call := self._running.pop(frame.tool_call_id, None)):
                self._returned(call, frame, properties)
        elif isinstance(frame, FunctionCallCancelFrame):
            self._cancelled(frame)
        elif isinstance(frame, UserImageRequestFrame | FunctionCallInProgressFrame):
            # Pipecat itself asks the model again when an image or an async result arrives.
            detached = isinstance(frame, UserImageRequestFrame) or not frame.cancel_on_interruption
            if detached and (call := self._running.get(frame.tool_call_id or "")):
                self._driver.tool_detached(call)

    def refresh(self) -> None:
        """Note the app's own tools, and mend its record of closing tools that outlived a turn."""
        self._driver.app_offers([tool.name for tool in tools_of(self._context)])
        for message in self._context.messages if self._late_results else ():
            if isinstance(message, dict) and message["role"] == "tool":
                late = self._late_results.get(message["tool_call_id"])
                if late and message["content"] in ("CANCELLED", "IN_PROGRESS"):
                    message["content"] = late

    def _cancelled(self, frame: FunctionCallCancelFrame) -> None:
        call = self._running.pop(frame.tool_call_id, None)
        # Pipecat's own time-out asks the model again, which would abandon the rest of the turn.
        if frame.run_llm and self._driver.awaits(frame.tool_call_id):
            frame.run_llm = False
            if call:
                self._driver.tool_timed_out(call)

    def _returned(
        self, call: ToolCall, frame: FunctionCallResultFrame, wanted: FunctionCallResultProperties
    ) -> None:
        may_reply = False not in (wanted.run_llm, frame.run_llm)
        if self._driver.awaits(call.id):
            # The stock re-run would wait for the audio to end, and would come once for each call.
            frame.properties = replace(wanted, run_llm=False)
        messages = self._context.messages
        failed = bool(frame.error)
        self._driver.tool_returned(call, frame.result, messages, failed=failed, may_reply=may_reply)

    async def _guard(self, params: FunctionCallParams) -> None:
        """Pipecat's handler for a closing tool. A barge-in cancels this, and not the tool."""
        call, handler = self._guarded.pop(params.tool_call_id)
        pipecats_task = asyncio.current_task()
        wanted = FunctionCallResultProperties()

        async def start(answer: TakeResult) -> None:
            async def result_callback(result: Any, *, properties: Any = None) -> None:
                nonlocal wanted
                if properties is None or properties.is_final:
                    wanted = properties or wanted
                    await answer(result)

            await handler(replace(params, result_callback=result_callback))

        async def keep(result: object) -> None:
            if pipecats_task and not (pipecats_task.done() or pipecats_task.cancelling()):
                properties = replace(wanted, run_llm=False)
                await params.result_callback(plain(result), properties=properties)
            else:
                self._late_results[call.id] = as_content(result)
                self.refresh()

        await self._driver.run_tool(call, start, keep, seconds=private.timeout_of(handler))

    def _offer(self, tools: Iterable[AppTool], *, with_apps: bool) -> ToolsSchema:
        closing = self._driver.closing_tools
        offered = {
            schema.name: _with_handler(schema, None) if schema.name in closing else schema
            for schema in map(self._schema, tools)
        }
        app = self._context.tools
        if not (with_apps and isinstance(app, ToolsSchema)):
            return ToolsSchema([*offered.values()])
        functions = {wrapper.name: wrapper.function for wrapper in app.direct_functions}
        for schema in (schema for schema in app.standard_tools if schema.name not in closing):
            offered.setdefault(schema.name, self._schema(functions.get(schema.name, schema)))
        return ToolsSchema([*offered.values()], app.custom_tools)

    def _schema(self, tool: AppTool) -> FunctionSchema:
        """A tool's schema. Reading a function's docstring is slow, so it is done once."""
        if not callable(tool):
            return cast(FunctionSchema, tool)
        if tool not in self._schemas:

            @functools.wraps(tool)
            async def handler(params: FunctionCallParams) -> None:
                await tool(params=params, **params.arguments)

            schema = DirectFunctionWrapper(tool).to_function_schema()
            self._schemas[tool] = _with_handler(schema, handler)
        return self._schemas[tool]


def _with_handler(schema: FunctionSchema, handler: Handler | None) -> FunctionSchema:
    return FunctionSchema(
        schema.name, schema.description, schema.properties, schema.required, handler
    )
