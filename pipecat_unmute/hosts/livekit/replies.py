"""Requests each reply, live or early, and speaks what the rules let through."""

import asyncio
from collections.abc import AsyncIterable, Callable
from contextlib import aclosing
from typing import Any

from livekit.agents import NOT_GIVEN, AgentSession, APIConnectOptions, NotGivenOr, llm
from livekit.agents.utils.aio import Chan

from pipecat_unmute.hosts.livekit.chat import Parts, aside, chat, one_try
from pipecat_unmute.hosts.livekit.speaker import Speaker
from pipecat_unmute.hosts.livekit.tools import Tools
from pipecat_unmute.model import Json, ToolCall
from pipecat_unmute.runtime import EarlyReply, ReplyReader
from pipecat_unmute.steps.actions import Ask


class Replies:
    """The replies of one call.

    Args:
        model: Gives the LLM for the next request.

    Attributes:
        tool_choice: The app's choice for this turn. Only the main agent follows it.
    """

    def __init__(
        self,
        session: AgentSession[Any],
        model: Callable[[], llm.LLM[Any]],
        tools: Tools,
        speaker: Speaker,
    ) -> None:
        self.tool_choice: NotGivenOr[llm.ToolChoice] = NOT_GIVEN
        self._session = session
        self._model = model
        self._tools = tools
        self._speaker = speaker
        self._extras: dict[str, Json] = {}

    async def stream(self, reply: ReplyReader) -> None:
        """Request a reply now."""
        options = self._session.conn_options.llm_conn_options
        async with aclosing(self._chat(self._model(), reply.ask, options)) as parts:
            await _read(parts, reply, self._speaker)

    def ask_early(self, ask: Ask) -> EarlyReply:
        """Request a reply now, and keep it unheard."""

        def setting() -> object:
            return self._model(), self._tools.for_request(ask), self._choice_for(ask)

        sent_with = setting()
        parts = self._chat(aside(self._model()), ask, one_try())
        return _Buffered(parts, self._speaker, lambda: setting() == sent_with)

    def _chat(self, model: llm.LLM[Any], ask: Ask, options: APIConnectOptions) -> Parts:
        return chat(
            model,
            ask.request,
            options,
            tools=self._tools.for_request(ask),
            tool_choice=self._choice_for(ask),
            extras=self._extras,
        )

    def _choice_for(self, ask: Ask) -> NotGivenOr[llm.ToolChoice]:
        return self.tool_choice if ask.request.moment.step is None else NOT_GIVEN


class _Buffered:
    """An early request."""

    def __init__(self, parts: Parts, speaker: Speaker, is_current: Callable[[], bool]) -> None:
        self.is_current = is_current
        self._speaker = speaker
        self._parts: Chan[str | ToolCall] = Chan()
        self._error: Exception | None = None
        self.task = asyncio.create_task(self._fill(parts))
        self.task.add_done_callback(lambda _: self._parts.close())

    async def play(self, reply: ReplyReader) -> bool:
        if self._error:
            return False
        has_begun = await _read(self._parts, reply, self._speaker)
        if self._error and has_begun:
            raise self._error
        return not self._error

    async def _fill(self, parts: Parts) -> None:
        try:
            async with aclosing(parts):
                async for part in parts:
                    self._parts.send_nowait(part)
        except Exception as error:
            self._error = error


async def _read(parts: AsyncIterable[str | ToolCall], reply: ReplyReader, speaker: Speaker) -> bool:
    """Give an answer to the reader, and say whether there was any."""
    has_begun = False
    with speaker.speaking(reply.ask.speech) as speak:
        async for part in parts:
            has_begun = True
            # Unlike what `feed` returns, `text` never holds tagged reasoning.
            spoken = len(reply.text)
            if isinstance(part, str):
                reply.feed(part)
            else:
                reply.add_call(part)
            speak(reply.text[spoken:])
        if has_begun:
            spoken = len(reply.text)
            reply.flush()
            speak(reply.text[spoken:])
    return has_begun
