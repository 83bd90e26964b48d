"""An `AgentSession` as the driver's `Host`."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Sequence
from contextlib import ExitStack, suppress
from contextvars import ContextVar
from datetime import date
from enum import Enum, auto
from typing import Any

from livekit import rtc
from livekit.agents import Agent, AgentSession, NotGivenOr, SpeechCreatedEvent, llm, utils
from livekit.agents.voice import SpeechHandle

from pipecat_unmute.hosts.livekit.caller import Caller
from pipecat_unmute.hosts.livekit.conversation import Conversation
from pipecat_unmute.hosts.livekit.replies import Replies
from pipecat_unmute.hosts.livekit.speaker import Speaker
from pipecat_unmute.hosts.livekit.tools import Tools
from pipecat_unmute.hosts.livekit.worker import Worker
from pipecat_unmute.runtime import Driver, EarlyReply, Host, ReplyReader
from pipecat_unmute.runtime.tasks import CallTasks
from pipecat_unmute.steps.actions import Ask, Run, Say

# LiveKit announces a speech just before it creates the task that calls `llm_node` for it.
_handle: ContextVar[SpeechHandle] = ContextVar("handle")


class _Presence(Enum):
    """Whether the session is this agent's to speak in."""

    AWAY = auto()
    ACTIVE = auto()
    # It may say no more, and still hears the caller's last words.
    LEAVING = auto()


class LiveKitHost(Host):
    """Stands between a driver and one session."""

    def __init__(
        self, agent: Agent, tasks: CallTasks, today: Callable[[], date], *, look_ahead: bool
    ) -> None:
        self.driver = Driver(tasks, self, look_ahead=look_ahead)
        self._agent = agent
        self._session: AgentSession[Any] = agent.session
        self._today = today
        self._conversation = Conversation(agent)
        self._speaker = Speaker(self._session, self.driver, on_barge_in=self._interrupt)
        self._caller = Caller(self._session, self.driver, self._conversation, self._heard_words)
        self._tools = Tools(self._session, self.driver, self._conversation, self._speaker)
        self._replies = Replies(self._session, lambda: self.model, self._tools, self._speaker)
        self._presence = _Presence.AWAY
        self._listening = ExitStack()
        # A turn that stayed open would keep a tool's filler from playing.
        self._worker = Worker(self.driver, on_idle=self._speaker.close_turn)
        self._closing: asyncio.Task[None] | None = None
        self._session.once("close", self._session_closed)

    # What the agent reports.

    async def join(self, session: AgentSession[Any]) -> None:
        """The agent has the session, for the first time or after another agent."""
        if session is not self._session or self._closing:
            raise RuntimeError("This UnmuteAgent has served a call. Make one for each session.")
        if not isinstance(self.model, llm.LLM):
            raise TypeError("UnmuteAgent needs a text LLM. A realtime model, or none, will not do.")
        self._tools.offer(llm.ToolContext([*session.tools, *self._agent.tools]).flatten())
        self._conversation.skip_earlier_words()
        self.driver.tasks.start(self._conversation.read())
        await self.driver.warm_up()
        self._listen()
        self._presence = _Presence.ACTIVE

    def leave(self) -> None:
        """The agent may say no more. A speech that is playing goes on."""
        if self._presence is _Presence.ACTIVE:
            self._presence = _Presence.LEAVING
            self._stop_work()

    async def part(self) -> bool:
        """The session is done with the agent. Whether that was the call's end, and no handoff."""
        self.leave()
        is_handoff = not self._conversation.is_current
        if is_handoff:
            self._caller.forget()
            self.driver.interrupted()
        else:
            await asyncio.shield(self._close())
        self._listening.close()
        self._presence = _Presence.AWAY
        return not is_handoff

    def reply(
        self,
        context: llm.ChatContext,
        tools: list[llm.Tool],
        tool_choice: NotGivenOr[llm.ToolChoice],
    ) -> AsyncIterable[str]:
        """LiveKit wants the words of a speech: a new turn's first, or a later one."""
        handle = _handle.get()
        if (words := self._speaker.words_of(handle)) is not None:
            return words
        return self._take_turn(handle, context, tools, tool_choice)

    # What the driver asks for.

    @property
    def model(self) -> Any:
        """The agent's own LLM, or else the session's."""
        return self._agent.llm if utils.is_given(self._agent.llm) else self._session.llm

    async def stream_reply(self, reply: ReplyReader) -> None:
        """Make the request on the session's LLM."""
        await self._replies.stream(reply)

    async def say(self, line: Say) -> None:
        """Speak a fixed line."""
        with self._speaker.speaking(line.speech) as speak:
            speak(line.text)

    async def run_tools(self, run: Run) -> None:
        """Start the tools. LiveKit's own executor would stop after a few rounds."""
        await self._tools.run(run)

    async def hang_up(self) -> None:
        """Close the session."""
        self._session.shutdown()

    def wake(self) -> None:
        """Have the worker do what is due, unless the agent may not speak."""
        if self._presence is _Presence.ACTIVE:
            self._worker.wake()

    async def finish_speaking(self) -> None:
        """LiveKit does not say when the TTS has taken a speech, only when it has played."""
        await self._speaker.finish()

    async def enter(self, on_enter: Callable[[Any], Awaitable[object]]) -> None:
        """The handler gets the agent."""
        await on_enter(self._agent)

    def last_words(self) -> tuple[Sequence[Any], int]:
        """The conversation, with the words of a turn that LiveKit never committed."""
        messages, said = self._conversation.take()
        if pending := self._caller.pending_words:
            return [*messages, {"role": "user", "content": pending}], said + 1
        return messages, said

    def ask_early(self, ask: Ask) -> EarlyReply:
        """Send the request beside the live one."""
        return self._replies.ask_early(ask)

    async def _take_turn(
        self,
        handle: SpeechHandle,
        context: llm.ChatContext,
        tools: list[llm.Tool],
        tool_choice: NotGivenOr[llm.ToolChoice],
    ) -> AsyncGenerator[str]:
        self._speaker.notice_barge_in()
        self._tools.offer(tools)
        if not handle.scheduled:
            # This is preemptive generation. LiveKit cancels it if the caller goes on.
            self.driver.speculate(self._conversation.read(context, is_unfinished=True))
        await self._caller.wait_for_turn(handle, context)
        if self._conversation.has_new_words:
            self._speaker.notice_barge_in()
            self._give_way()
        else:
            await self._worker.finish()
        if self._presence is not _Presence.ACTIVE or handle.interrupted:
            return
        messages, said = self._conversation.take(context)
        self.driver.tasks.turn(messages, said=said, today=self._today())
        if said:
            self._caller.turn_taken(was_spoken=handle.input_details.modality == "audio")
        self._replies.tool_choice = tool_choice
        self._worker.begin_turn()
        words = self._speaker.open_turn(handle)
        self.wake()
        async for piece in words:
            yield piece

    def _stop_work(self) -> None:
        self._worker.cancel()
        self._speaker.close_turn()
        self._tools.cancel()

    def _interrupt(self) -> None:
        self._stop_work()
        self._speaker.cut_off()
        self.driver.interrupted()

    def _give_way(self) -> None:
        """The caller has spoken. LiveKit cuts off only a speech, and not work that has none yet."""
        if self._worker.is_working or self._tools.can_cancel:
            self._interrupt()

    def _heard_words(self) -> None:
        if self._session.current_speech is None:
            self._give_way()

    def _listen(self) -> None:
        session = self._session
        self._on(session, "speech_created", self._speech_created)
        self._on(session, "agent_state_changed", self._speaker.state_changed)
        self._on(session, "user_state_changed", self._caller.state_changed)
        self._on(session, "user_input_transcribed", self._caller.transcribed)
        self._on(session, "conversation_item_added", self._caller.item_added)
        # A session with no room has no keypad of its own.
        with suppress(RuntimeError):
            self._on(session.room_io.room, "sip_dtmf_received", self._key_pressed)

    def _on(self, source: rtc.EventEmitter[Any], event: str, handler: Callable[..., None]) -> None:
        source.on(event, handler)
        self._listening.callback(source.off, event, handler)

    def _speech_created(self, event: SpeechCreatedEvent) -> None:
        if event.source == "generate_reply":
            _handle.set(event.speech_handle)
        self._speaker.watch(event.speech_handle)

    def _key_pressed(self, dtmf: rtc.SipDTMF) -> None:
        if dtmf.participant in (None, self._session.room_io.linked_participant):
            self.driver.keys.press(dtmf.digit)

    def _session_closed(self, _: object) -> None:
        # After a handoff this is the only sign of the call's end.
        self._close()

    def _close(self) -> asyncio.Task[None]:
        if self._closing is None:
            self.driver.start_settling()
            self._caller.forget()
            self._closing = asyncio.create_task(self.driver.close())
        return self._closing
