"""Has the session speak, and tells when each speech starts, ends or is cut off."""

import asyncio
from collections.abc import AsyncIterable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from livekit.agents import AgentSession, AgentStateChangedEvent
from livekit.agents.utils.aio import Chan
from livekit.agents.voice import SpeechHandle

from pipecat_unmute.runtime import Driver
from pipecat_unmute.steps.actions import Speech


@dataclass(eq=False)
class _Sound:
    """One of LiveKit's speeches. That of a turn has no `speech` until its first word."""

    words: Chan[str] = field(default_factory=Chan)
    speech: Speech | None = None


class Speaker:
    """Every speech goes through `llm_node`, and a turn's first is that turn's reply.

    Each later one is a reply of its own. With `session.say`, the TTS would not start on it until
    the speech before had played.

    Args:
        on_barge_in: Called when a speech has been cut off.

    Attributes:
        turn_handle: LiveKit's speech for the latest turn.
    """

    def __init__(
        self, session: AgentSession[Any], driver: Driver, on_barge_in: Callable[[], None]
    ) -> None:
        self.turn_handle: SpeechHandle | None = None
        self._session = session
        self._driver = driver
        self._on_barge_in = on_barge_in
        self._sounds: dict[SpeechHandle, _Sound] = {}
        self._open_turn: _Sound | None = None
        self._later: WeakKeyDictionary[SpeechHandle, Chan[str]] = WeakKeyDictionary()

    def words_of(self, handle: SpeechHandle) -> AsyncIterable[str] | None:
        """The words of a speech that this speaker asked for, or None if it is a new turn."""
        return self._later.get(handle)

    def open_turn(self, handle: SpeechHandle) -> AsyncIterable[str]:
        """The words of the next speech, or none if `close_turn` comes first."""
        self.close_turn()
        self.turn_handle = handle
        self._open_turn = self._sounds[handle] = _Sound()
        return self._open_turn.words

    def close_turn(self) -> None:
        """Nothing is about to be said."""
        if self._open_turn:
            self._open_turn.words.close()
        self._open_turn = None

    @contextmanager
    def speaking(self, speech: Speech) -> Iterator[Callable[[str], None]]:
        """Yields what to give a speech's words to. One that gets no words is never made."""
        sound: _Sound | None = None

        def speak(words: str) -> None:
            nonlocal sound
            if words and (sound or words.strip()):
                sound = sound or self._begin(speech)
                sound.words.send_nowait(words)

        try:
            yield speak
        finally:
            if sound:
                sound.words.close()

    async def finish(self) -> None:
        """Wait until what has been said so far has played."""
        for handle in [handle for handle, sound in self._sounds.items() if sound.speech]:
            await handle.wait_for_playout()

    def cut_off(self) -> None:
        """Drop every speech. LiveKit would play those that wait behind an interrupted one."""
        sounds = self._sounds
        self._sounds = {}
        for handle in sounds:
            handle.interrupt(force=True)

    def notice_barge_in(self) -> None:
        """Report a barge-in now, before a new turn begins that it must not cancel."""
        if any(handle.interrupted for handle in self._sounds):
            self._on_barge_in()

    def watch(self, handle: SpeechHandle) -> None:
        """Follow a new speech, which may be the app's own."""
        self._driver.spawn(self._follow(handle))

    def state_changed(self, event: AgentStateChangedEvent) -> None:
        """The agent may have begun to speak."""
        handle = self._session.current_speech
        if event.new_state != "speaking" or handle is None or handle.interrupted:
            return
        sound = self._sounds.get(handle)
        if sound is None:
            self._driver.tasks.app_spoke()
        elif sound.speech:
            self._driver.tasks.playing(sound.speech)

    def _begin(self, speech: Speech) -> _Sound:
        sound = self._open_turn
        self._open_turn = None
        if sound is None:
            sound = _Sound()
            # A session that is closing refuses new speech.
            with suppress(RuntimeError):
                handle = self._session.generate_reply()
                self._sounds[handle] = sound
                self._later[handle] = sound.words
        sound.speech = speech
        return sound

    async def _follow(self, handle: SpeechHandle) -> None:
        done = asyncio.get_running_loop().create_future()
        handle.add_done_callback(done.set_result)
        # A cough only pauses a speech, so the caller's voice alone is no barge-in.
        await handle.wait_if_not_interrupted([done])
        if not handle.interrupted:
            self._played(handle)
        elif handle in self._sounds or self._cut_off_the_app(handle):
            self._on_barge_in()

    def _cut_off_the_app(self, handle: SpeechHandle) -> bool:
        """Whether the caller spoke over the app's own speech, with some of ours in the queue."""
        was_playing = handle is self._session.current_speech
        return was_playing and self._driver.caller_is_speaking and bool(self._sounds)

    def _played(self, handle: SpeechHandle) -> None:
        sound = self._sounds.pop(handle, None)
        if sound and sound.speech:
            # A speech that failed leaves no message, or an interrupted one.
            messages = [item for item in handle.chat_items if item.type == "message"]
            was_heard = bool(messages) and not messages[-1].interrupted
            self._driver.played(sound.speech, whole=was_heard)
