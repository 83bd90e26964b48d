"""Offers and runs the app's tools, in whichever form they are written."""

import asyncio
from collections.abc import Sequence
from typing import Any

from livekit.agents import AgentSession, FunctionToolsExecutedEvent, RunContext, llm
from livekit.agents.voice import SpeechHandle

from pipecat_unmute.hosts.livekit.conversation import Conversation
from pipecat_unmute.hosts.livekit.speaker import Speaker
from pipecat_unmute.hosts.livekit.tool_forms import as_livekit_tool, call_tool
from pipecat_unmute.model import ToolCall
from pipecat_unmute.runtime import Driver
from pipecat_unmute.runtime.tool_runs import Answer
from pipecat_unmute.steps.actions import Ask, Run
from pipecat_unmute.tools import AppTool, Form, form_of, timeout_of, tool_name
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
        self._cancellable: set[asyncio.Task[None]] = set()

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

    def run(self, run: Run) -> None:
        """Start the calls."""
        tools = self._apps.function_tools | {tool_name(tool): tool for tool in run.tools}
        for call in run.calls:
            tool = tools.get(call.name)
            task = self._driver.spawn(self._run(call, tool))
            # A LiveKit tool counts on running to its end, as it would in any other agent.
            if call is not run.closing and form_of(tool) is not Form.LIVEKIT:
                self._cancellable.add(task)
                task.add_done_callback(self._cancellable.discard)

    def cancel(self) -> None:
        """Cancel the tools that a barge-in cancels."""
        while self._cancellable:
            self._cancellable.pop().cancel()

    def _form(self, tool: AppTool) -> llm.Tool:
        """Reading a function's signature and docstring is slow, so it is done once."""
        if tool not in self._forms:
            self._forms[tool] = as_livekit_tool(tool)
        return self._forms[tool]

    async def _run(self, call: ToolCall, tool: AppTool | None) -> None:
        is_closing = call.name in self._driver.closing_tools
        # Code may have filled a closing call with the state's secrets. Only the tool gets them.
        arguments = self._driver.public_arguments(call) if is_closing else call.arguments
        made = llm.FunctionCall(call_id=call.id, name=call.name, arguments=as_content(arguments))
        task = asyncio.current_task()

        async def start(answer: Answer) -> None:
            async def answer_with_notes(result: object, *, may_reply: bool = True) -> None:
                # Once it has answered, what is left of a tool is no work that the turn waits for.
                self._cancellable.discard(task)
                if self._driver.awaits(call.id):
                    self._driver.app_wrote(self._conversation.read())
                await answer(result, may_reply=may_reply)

            context = _Context(self._session, self._speaker, made)
            await call_tool(tool, call, context, answer_with_notes)

        async def keep(result: object) -> None:
            output = llm.FunctionCallOutput(
                call_id=call.id, name=call.name, output=as_content(result), is_error=False
            )
            # The two stay side by side, whatever was said while the tool ran.
            made.created_at = output.created_at
            await self._conversation.add([made, output])
            done = FunctionToolsExecutedEvent(function_calls=[made], function_call_outputs=[output])
            self._session.emit("function_tools_executed", done)

        seconds = timeout_of(getattr(tool, "handler", tool))
        await self._driver.run_tool(call, start, keep, seconds=seconds)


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
