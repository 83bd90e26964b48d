"""Offers the app's tools, has Pipecat run them, and reports their results to the rules."""

import asyncio
import functools
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from typing import Any

from loguru import logger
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

from pipecat_unmute import limits
from pipecat_unmute.hosts.pipecat import private
from pipecat_unmute.hosts.pipecat.side import schema_of, tools_of
from pipecat_unmute.hosts.pipecat.signatures import signed
from pipecat_unmute.hosts.pipecat.tap import Tap
from pipecat_unmute.model import ToolCall
from pipecat_unmute.runtime.judge import describe
from pipecat_unmute.spec import RESERVED_NAMES, AppTool
from pipecat_unmute.steps import wording
from pipecat_unmute.steps.actions import Ask, Run
from pipecat_unmute.steps.tasks import CallTasks
from pipecat_unmute.steps.transcript import as_content
from pipecat_unmute.values.store import plain

Handler = Callable[[FunctionCallParams], Awaitable[Any]]


class Tools:
    """The tools of one call.

    Attributes:
        closing: One future for each closing tool that has yet to answer.
    """

    def __init__(
        self,
        tasks: CallTasks,
        context: LLMContext,
        spawn: Callable[[Any], asyncio.Task[None]],
        wake: Callable[[], None],
    ) -> None:
        self.closing: set[asyncio.Future[None]] = set()
        self._tasks, self._context, self._spawn, self._wake = tasks, context, spawn, wake
        self._schemas: dict[Any, FunctionSchema] = {}
        self._running: dict[str, ToolCall] = {}
        self._guarded: dict[str, tuple[ToolCall, Handler]] = {}
        self._late_results: dict[str, str] = {}

    def context_for(self, llm: private.Service, ask: Ask) -> LLMContext:
        """The context that one request is sent with. The app's own stays the transcript."""
        built_in = [schema_of(tool) for tool in ask.request.tools]
        tools = self._offer([*built_in, *ask.tools], with_apps=ask.open_tools)
        context = LLMContext(signed(ask.request.messages, llm), tools)
        if ask.open_tools and not (ask.speech.visit and ask.speech.visit.step):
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
                self._tasks.tool_detached(call)
                self._wake()

    def refresh(self) -> None:
        """Put right the app's record of closing tools that Pipecat took for cancelled."""
        scene = self._tasks.scene
        ours = {*RESERVED_NAMES, *scene.plan.steps, *scene.plan.closing_names}
        scene.app_tool_names = {tool.name for tool in tools_of(self._context)} - ours
        for message in self._context.messages if self._late_results else ():
            if isinstance(message, dict) and message["role"] == "tool":
                late = self._late_results.get(message["tool_call_id"])
                if late and message["content"] in ("CANCELLED", "IN_PROGRESS"):
                    message["content"] = late

    def _cancelled(self, frame: FunctionCallCancelFrame) -> None:
        call, scene = self._running.pop(frame.tool_call_id, None), self._tasks.scene
        # Pipecat's own time-out asks the model again, which would abandon the rest of the turn.
        if frame.run_llm and frame.tool_call_id in scene.turn.running:
            frame.run_llm = False
            if call:
                reason = wording.TOOL_FAILED.format(tool=call.name, cause="a time-out")
                self._tasks.tool_returned(call, {"error": reason}, failed=True)
                self._wake()

    def _returned(
        self, call: ToolCall, frame: FunctionCallResultFrame, wanted: FunctionCallResultProperties
    ) -> None:
        scene = self._tasks.scene
        is_steps = bool(scene.visit.step and call.name in scene.visit.step.tools)
        reply = bool(frame.result or is_steps) and False not in (wanted.run_llm, frame.run_llm)
        if call.id in scene.turn.running:
            # The stock re-run would wait for the audio to end, and would come once for each call.
            frame.properties = replace(wanted, run_llm=False)
            scene.transcript.add_notes(self._context.messages)
        self._tasks.tool_returned(call, frame.result, failed=bool(frame.error), reply=reply)
        self._wake()

    async def _guard(self, params: FunctionCallParams) -> None:
        """Run a closing tool in a task that a barge-in cannot cancel."""
        call, handler = self._guarded.pop(params.tool_call_id)
        if not self._tasks.closing_tool_starts(call):
            await params.result_callback({"refused": wording.NOT_RUN}, properties=_no_re_run())
            self._wake()
            return
        answered = asyncio.get_running_loop().create_future()
        self.closing.add(answered)
        waiter = asyncio.current_task()

        async def answer(result: Any, *, properties: Any = None, failed: bool = False) -> None:
            if answered.done() or (properties and not properties.is_final):
                return
            answered.set_result(None)
            self.closing.discard(answered)
            self._tasks.tool_returned(call, result, failed=failed)
            if waiter and not waiter.done() and not waiter.cancelling():
                await params.result_callback(plain(result), properties=_no_re_run(properties))
            else:
                self._late_results[call.id] = as_content(result)
                self.refresh()
            self._wake()

        async def close() -> None:
            seconds = private.timeout_of(handler) or limits.CLOSING_TOOL_SECONDS
            try:
                async with asyncio.timeout(seconds):
                    await handler(replace(params, result_callback=answer))
                    await asyncio.wait([answered])
            except Exception as error:
                logger.error(f"The closing tool {call.name!r} failed with {describe(error)}.")
                reason = wording.TOOL_FAILED.format(tool=call.name, cause=type(error).__name__)
                await answer({"error": reason}, failed=True)

        await asyncio.wait([self._spawn(close())])

    def _offer(self, tools: Iterable[AppTool], *, with_apps: bool) -> ToolsSchema:
        closing = self._tasks.scene.plan.closing_names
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
        if isinstance(tool, FunctionSchema):
            return tool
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


def _no_re_run(wanted: FunctionCallResultProperties | None = None) -> FunctionCallResultProperties:
    return replace(wanted or FunctionCallResultProperties(), run_llm=False)
