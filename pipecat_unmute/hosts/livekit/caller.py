"""Follows the caller's voice and words, from the start of a turn to its end."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

from livekit.agents import (
    AgentSession,
    ConversationItemAddedEvent,
    UserInputTranscribedEvent,
    UserStateChangedEvent,
    llm,
)
from livekit.agents.voice import SpeechHandle

from pipecat_unmute import limits
from pipecat_unmute.hosts.livekit.conversation import Conversation
from pipecat_unmute.runtime import Driver

# LiveKit commits a turn's words a few turns of the event loop after it calls `llm_node`. A user
# message that the app put in the turn's context never is, so the wait needs an end.
_TICKS_TO_COMMIT = 50


class Caller:
    """LiveKit reports a turn only if it has words, so a timer here ends one that has none.

    Args:
        on_words: Called when a transcript shows that the caller's sound was speech.
    """

    def __init__(
        self,
        session: AgentSession[Any],
        driver: Driver,
        conversation: Conversation,
        on_words: Callable[[], None],
    ) -> None:
        self._session = session
        self._driver = driver
        self._conversation = conversation
        self._on_words = on_words
        self._final = ""
        self._interim = ""
        self._timer: asyncio.TimerHandle | None = None
        self._committed = asyncio.Event()

    @property
    def pending_words(self) -> str:
        """What has been transcribed, and is in no message yet."""
        return f"{self._final} {self._interim}".strip()

    def state_changed(self, event: UserStateChangedEvent) -> None:
        """The caller's voice began or ended."""
        if event.new_state == "speaking":
            self._stop_timer()
            self._driver.tasks.voice_detected()
            self._begin_turn()
            self._driver.quiet.voice_began()
        elif event.old_state == "speaking":
            self._driver.quiet.voice_ended(seconds_ago=time.time() - event.created_at)
            self._wait_for_words()

    def transcribed(self, event: UserInputTranscribedEvent) -> None:
        """The STT has words. With no VAD, they are the first sign of a turn."""
        words = event.transcript.strip()
        if not words:
            return
        self._begin_turn()
        if event.is_final:
            self._final = f"{self._final} {words}"
            self._interim = ""
            self._on_words()
        else:
            self._interim = words
        if self._session.user_state != "speaking":
            self._wait_for_words()

    def item_added(self, event: ConversationItemAddedEvent) -> None:
        """A message has joined the session's history."""
        if event.item.type == "message" and event.item.role == "user":
            # Only a spoken message has a confidence. A typed one leaves spoken words pending.
            if event.item.transcript_confidence is not None:
                self._final = ""
                self._interim = ""
            self._committed.set()

    async def wait_for_turn(self, handle: SpeechHandle, context: llm.ChatContext) -> None:
        """Wait until LiveKit has committed the words, if any, that this speech answers."""
        while not handle.scheduled:
            self._committed.clear()
            await self._committed.wait()
        for _ in range(_TICKS_TO_COMMIT):
            if self._conversation.has_all_words_of(context):
                return
            await asyncio.sleep(0)

    def turn_taken(self, *, was_spoken: bool) -> None:
        """The rules have the caller's words."""
        self._stop_timer()
        if not was_spoken:
            return
        self._driver.quiet.turn_ended()
        if self._session.user_state == "speaking":
            self._begin_turn()
        elif self._driver.quiet.has_vad:
            # The STT may still hold the rest of their words, which answer nothing said from now on.
            tasks = self._driver.tasks
            tasks.voice_detected()
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(limits.FADE_SECONDS, tasks.voice_faded)

    def forget(self) -> None:
        """The caller is no longer speaking to this agent."""
        self._stop_timer()
        self._end_turn()

    def _begin_turn(self) -> None:
        if not self._driver.caller_is_speaking:
            self._driver.tasks.caller_started()

    def _wait_for_words(self) -> None:
        self._stop_timer()
        seconds = limits.FADE_SECONDS
        if self.pending_words:
            seconds += self._session.options.endpointing["max_delay"]
        self._timer = asyncio.get_running_loop().call_later(seconds, self._end_turn)

    def _end_turn(self) -> None:
        self._final = ""
        self._interim = ""
        if self._driver.caller_is_speaking:
            messages, said = self._conversation.take()
            self._driver.caller_stopped(messages, said=said)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
