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
        # Each response has a list, whose last speech is the one that it carries.
        self._expected: dict[int, list[Speech]] = {}
        self._newest: list[Speech] = []
        self._current: list[Speech] = []

    def expect(self, start: LLMFullResponseStartFrame | None, speech: Speech) -> None:
        """The words after this frame, or those of the response still open, are this speech."""
        if start:
            self._newest = self._expected[start.id] = []
        self._newest.append(speech)

    def forget(self) -> None:
        """An interruption threw away whatever had not played."""
        self._expected.clear()
        self._current = []

    def arrived(self, _: object, frame: Frame) -> None:
        """A frame reached the assistant aggregator."""
        if isinstance(frame, LLMFullResponseStartFrame):
            self._current = self._expected.pop(frame.id, [])
        elif self._current and (speech := self._current[-1]).has_words:
            if isinstance(frame, LLMFullResponseEndFrame):
                self._current = []
                self._played(speech)
            elif not speech.started and isinstance(frame, _SOUND):
                self._playing(speech)
