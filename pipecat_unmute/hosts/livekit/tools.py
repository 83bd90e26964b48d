"""Offers and runs the app's tools, in whichever form they are written."""

import asyncio
import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from livekit.agents import AgentSession, FunctionToolsExecutedEvent, RunContext, llm
from livekit.agents.voice import SpeechHandle

from pipecat_unmute.hosts.livekit.conversation import Conversation
from pipecat_unmute.hosts.livekit.speaker import Speaker
from pipecat_unmute.hosts.livekit.tool_forms import as_livekit_tool, call_tool
from pipecat_unmute.model import ToolCall
from pipecat_unmute.runtime import Driver
from pipecat_unmute.runtime.tool_runs import Answer
from pipecat_unmute.steps import wording
from pipecat_unmute.steps.actions import Ask, Run
from pipecat_unmute.tools import AppTool, Form, form_of, runs_in_background, timeout_of, tool_name
from pipecat_unmute.values.store import as_content


class Tools:
    """The tools of one call."""

    def __init__(
        self,
        session: AgentSession[Any],
        driver: Driver,
        conversation: Conversation,
        speaker: Speaker,
    ) -> None:
        self._session = session
        self._driver = driver
        self._conversation = conversation
        self._speaker = speaker
        self._apps = llm.ToolContext.empty()
        self._forms: dict[AppTool, llm.Tool] = {}
        self._cancellable: dict[str, tuple[asyncio.Task[None], llm.FunctionCallOutput]] = {}

    @property
    def can_cancel(self) -> bool:
        """Whether a tool is running that a barge-in cancels."""
        return bool(self._cancellable)

    def offer(self, tools: Sequence[llm.Tool]) -> None:
        """These are the agent's and the session's own tools, which every step offers."""
        self._apps = llm.ToolContext(tools)
        self._driver.app_offers(self._apps.function_tools)

    def for_request(self, ask: Ask) -> list[llm.Tool]:
        """The tools that a request offers beside the built-in ones."""
        offered = [self._form(tool) for tool in ask.tools]
        if ask.open_tools:
            taken = {*map(tool_name, (*ask.tools, *ask.request.tools)), *self._driver.closing_tools}
            offered += [tool for tool in self._apps.flatten() if tool.id not in taken]
        return offered

    async def run(self, run: Run) -> None:
        """Start the calls. Each has a stand-in result meanwhile, so that none is made twice."""
        tools = self._apps.function_tools | {tool_name(tool): tool for tool in run.tools}
        for call in run.calls:
            tool = tools.get(call.name)
            made, output = self._items_for(call, is_closing=call is run.closing)
            await self._conversation.add([made, output])
            in_background = call is not run.closing and runs_in_background(_handler_of(tool))
            task = self._driver.spawn(self._run(call, tool, made, output, in_background))
            if in_background:
                self._driver.tool_detached(call)
            # A LiveKit tool counts on running to its end, as it would in any other agent.
            elif call is not run.closing and form_of(tool) is not Form.LIVEKIT:
                self._cancellable[call.id] = task, output

    def cancel(self) -> None:
        """Cancel the tools that a barge-in cancels."""
        while self._cancellable:
            _, (task, output) = self._cancellable.popitem()
            output.output = as_content({"error": wording.CUT_OFF.format(tool=output.name)})
            task.cancel()

    def _form(self, tool: AppTool) -> llm.Tool:
        """Reading a function's signature and docstring is slow, so it is done once."""
        if tool not in self._forms:
            self._forms[tool] = as_livekit_tool(tool)
        return self._forms[tool]

    def _items_for(
        self, call: ToolCall, *, is_closing: bool
    ) -> tuple[llm.FunctionCall, llm.FunctionCallOutput]:
        # Code may have filled a closing call with the state's secrets. Only the tool gets them.
        arguments = self._driver.public_arguments(call) if is_closing else call.arguments
        waiting = as_content({"status": wording.STILL_RUNNING.format(tool=call.name)})
        return (
            llm.FunctionCall(call_id=call.id, name=call.name, arguments=as_content(arguments)),
            llm.FunctionCallOutput(call_id=call.id, name=call.name, output=waiting, is_error=False),
        )

    async def _run(
        self,
        call: ToolCall,
        tool: AppTool | None,
        made: llm.FunctionCall,
        output: llm.FunctionCallOutput,
        in_background: bool,
    ) -> None:
        async def start(answer: Answer) -> None:
            async def take(result: object, *, may_reply: bool = True) -> None:
                is_awaited = self._driver.awaits(call.id)
                if is_awaited:
                    self._driver.app_wrote(self._conversation.read())
                await answer(result, may_reply=may_reply)
                # The rules tell a closing tool's result, however late it is.
                is_told = is_awaited or call.name in self._driver.closing_tools
                if result and may_reply and not is_told:
                    self._tell_of(call)

            await call_tool(tool, call, _Context(self._session, self._speaker, made), take)

        async def keep(result: object) -> None:
            self._cancellable.pop(call.id, None)
            output.output = as_content(result)
            done = FunctionToolsExecutedEvent(function_calls=[made], function_call_outputs=[output])
            self._session.emit("function_tools_executed", done)

        seconds = timeout_of(_handler_of(tool)) or (math.inf if in_background else None)
        await self._driver.run_tool(call, start, keep, seconds=seconds)

    def _tell_of(self, call: ToolCall) -> None:
        """Ask for a reply to a result that outlived its turn, unless one is coming."""
        if not self._driver.caller_is_speaking and self._conversation.is_current:
            # A session that is closing refuses new speech.
            with suppress(RuntimeError):
                self._session.generate_reply(
                    instructions=wording.RETURNED_LATE.format(tool=call.name)
                )


def _handler_of(tool: AppTool | None) -> object:
    return getattr(tool, "handler", tool)


class _Context(RunContext[Any]):
    """A turn here can have several speeches, or none, where LiveKit's tools expect one."""

    def __init__(
        self, session: AgentSession[Any], speaker: Speaker, call: llm.FunctionCall
    ) -> None:
        handle = speaker.turn_handle
        if handle is None or handle.interrupted:
            handle = SpeechHandle.create()
        super().__init__(session=session, speech_handle=handle, function_call=call)
        self._speaker = speaker

    async def wait_for_playout(self) -> None:
        await self._speaker.finish()
