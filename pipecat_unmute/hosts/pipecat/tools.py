"""Has Pipecat run the app's tools, and reports their results to the rules."""

import asyncio
from dataclasses import replace
from typing import Any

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
from pipecat_unmute.hosts.pipecat.offers import Offers
from pipecat_unmute.hosts.pipecat.private import Handler
from pipecat_unmute.hosts.pipecat.side import tools_of
from pipecat_unmute.hosts.pipecat.tap import Tap
from pipecat_unmute.hosts.pipecat.words import CallerWords
from pipecat_unmute.model import ToolCall
from pipecat_unmute.runtime import Driver
from pipecat_unmute.runtime.tool_runs import Answer
from pipecat_unmute.steps.actions import Run
from pipecat_unmute.tools import timeout_of
from pipecat_unmute.values.store import as_content


class Tools:
    """The tools of one call."""

    def __init__(
        self, driver: Driver, context: LLMContext, offers: Offers, words: CallerWords
    ) -> None:
        self._driver = driver
        self._context = context
        self._offers = offers
        self._words = words
        self._running: dict[str, ToolCall] = {}
        self._guarded: dict[str, tuple[ToolCall, Handler]] = {}
        self._late_results: dict[str, str] = {}

    async def run(self, tap: Tap, run: Run) -> None:
        """Start the calls as ordinary Pipecat function calls, on the app's context."""
        offered = self._offers.offer(run.tools, with_apps=True)
        private.register_tools(tap.llm, LLMContext(tools=offered))
        for schema in map(self._offers.schema, run.tools):
            if run.closing and schema.name == run.closing.name and schema.handler:
                self._guarded[run.closing.id] = run.closing, schema.handler
                tap.register(schema.name, self._guard)
        handlers = {schema.name: schema.handler for schema in offered.standard_tools}
        for call in run.calls:
            if call is not run.closing:
                self._running[call.id] = call
                self._driver.watch(call, seconds=timeout_of(handlers.get(call.name)))
        await tap.run_calls([self._for_pipecat(call, run) for call in run.calls])

    def pushing(self, frame: Frame) -> None:
        """Follow the calls through the frames that report on them."""
        if isinstance(frame, FunctionCallResultFrame):
            properties = frame.properties or FunctionCallResultProperties()
            if properties.is_final and (call := self._running.pop(frame.tool_call_id, None)):
                self._returned(call, frame, properties)
            # Pipecat puts this in the app's context, from which every later request is made.
            frame.result = self._driver.shown(frame.result)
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
        if not self._late_results:
            return
        for message in self._context.messages:
            if isinstance(message, dict) and message["role"] == "tool":
                late = self._late_results.get(message["tool_call_id"])
                message["content"] = late or message["content"]

    def _for_pipecat(self, call: ToolCall, run: Run) -> FunctionCallFromLLM:
        """Code may have filled a closing call with the state's secrets. Only the tool gets them."""
        arguments = self._driver.public_arguments(call) if call is run.closing else call.arguments
        return FunctionCallFromLLM(call.name, call.id, arguments, self._context)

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
        messages = self._words.read(self._context.messages)
        failed = bool(frame.error)
        self._driver.tool_returned(call, frame.result, messages, failed=failed, may_reply=may_reply)

    async def _guard(self, params: FunctionCallParams) -> None:
        """Pipecat's handler for a closing tool. A barge-in cancels this, and not the tool."""
        call, handler = self._guarded.pop(params.tool_call_id)
        pipecats_task = asyncio.current_task()
        wanted = FunctionCallResultProperties()

        async def start(answer: Answer) -> None:
            async def result_callback(result: Any, *, properties: Any = None) -> None:
                nonlocal wanted
                if properties is None or properties.is_final:
                    wanted = properties or wanted
                    await answer(result)

            await handler(
                replace(params, arguments=call.arguments, result_callback=result_callback)
            )

        async def keep(result: object) -> None:
            if pipecats_task and not (pipecats_task.done() or pipecats_task.cancelling()):
                properties = replace(wanted, run_llm=False)
                await params.result_callback(result, properties=properties)
            else:
                self._late_results[call.id] = as_content(result)
                self.refresh()

        await self._driver.run_tool(call, start, keep, seconds=timeout_of(handler))
