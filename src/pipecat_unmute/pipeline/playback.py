"""Tells when each speech starts and finishes playing."""

from collections.abc import Callable

from pipecat.frames.frames import (
    BotStartedSpeakingFrame,
    Frame,
    LLMFullResponseEndFrame,
    LLMFullResponseStartFrame,
    LLMTextFrame,
    TTSAudioRawFrame,
)

from pipecat_unmute.steps.actions import Speech

# With no TTS in the pipeline, the text itself arrives.
_SOUND = (TTSAudioRawFrame, BotStartedSpeakingFrame, LLMTextFrame)


class Playback:
    """Watches the assistant aggregator, where a reply's frames arrive in step with its audio."""

    def __init__(self, playing: Callable[[Speech], None], played: Callable[[Speech], None]) -> None:
        self._playing, self._played = playing, played
        self._expected: dict[int, Speech] = {}
        self._current: Speech | None = None

    def expect(self, start: LLMFullResponseStartFrame, speech: Speech) -> None:
        """The words after this frame are this speech."""
        self._expected[start.id] = speech

    def forget(self) -> None:
        """An interruption threw away whatever had not played."""
        self._expected.clear()
        self._current = None

    def arrived(self, _: object, frame: Frame) -> None:
        """A frame reached the assistant aggregator."""
        if isinstance(frame, LLMFullResponseStartFrame):
            self._current = self._expected.pop(frame.id, None)
        elif (speech := self._current) and speech.has_words:
            if isinstance(frame, LLMFullResponseEndFrame):
                self._current = None
                self._played(speech)
            elif not speech.started and isinstance(frame, _SOUND):
                self._playing(speech)
