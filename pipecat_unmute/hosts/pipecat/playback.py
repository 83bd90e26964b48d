"""Tells when each speech starts and finishes playing."""

from dataclasses import dataclass

from pipecat.frames.frames import (
    BotStartedSpeakingFrame,
    BotStoppedSpeakingFrame,
    Frame,
    LLMFullResponseEndFrame,
    LLMFullResponseStartFrame,
    LLMTextFrame,
    TTSAudioRawFrame,
)

from pipecat_unmute.runtime import Driver
from pipecat_unmute.steps.actions import Speech

# With no TTS in the pipeline, the text itself arrives.
_SOUND = (TTSAudioRawFrame, BotStartedSpeakingFrame, LLMTextFrame)


@dataclass(eq=False)
class Sound:
    """A speech on its way through the pipeline. A reply may turn out to have no words."""

    speech: Speech
    has_words: bool = False
    has_started: bool = False


@dataclass(eq=False)
class _Response:
    """The frames from one response's start to its end. It has played once both are over."""

    start_id: int
    sound: Sound
    end_id: int | None = None
    text_is_over: bool = False
    audio_is_over: bool = False
    whole: bool = True


class Playback:
    """Watches the assistant aggregator, where a response's frames arrive in step with its audio."""

    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._responses: list[_Response] = []
        self._current: _Response | None = None

    def begins(self, start: LLMFullResponseStartFrame | None, sound: Sound) -> None:
        """The words after this frame, or those of the response still open, are this sound."""
        if start:
            self._responses.append(_Response(start.id, sound))
        elif self._responses:
            self._responses[-1].sound = sound

    def ends(self, end: LLMFullResponseEndFrame) -> None:
        """This frame closes the newest response."""
        if self._responses:
            self._responses[-1].end_id = end.id

    def tts_failed(self) -> None:
        """Some of what has yet to play never will."""
        for response in self._responses:
            response.whole = False

    def forget(self) -> None:
        """An interruption threw away whatever had not played."""
        self._responses = []
        self._current = None

    def arrived(self, _: object, frame: Frame) -> None:
        """A frame reached the assistant aggregator."""
        current = self._current
        if isinstance(frame, _SOUND):
            if current and current.sound.has_words:
                current.audio_is_over = False
                current.sound.has_started = True
                self._driver.tasks.playing(current.sound.speech)
            elif isinstance(frame, BotStartedSpeakingFrame) and not self._has_words_due():
                self._driver.tasks.app_spoke()
        elif isinstance(frame, LLMFullResponseStartFrame):
            if current:
                self._finish(current)
            self._current = next((r for r in self._responses if r.start_id == frame.id), None)
        elif isinstance(frame, LLMFullResponseEndFrame):
            for response in [r for r in self._responses if r.end_id == frame.id]:
                # With word timestamps this frame goes by a clock, and can be ahead of the audio.
                response.text_is_over = True
                if not frame.pts or response.audio_is_over:
                    self._finish(response)
        elif isinstance(frame, BotStoppedSpeakingFrame) and current and current.sound.has_started:
            current.audio_is_over = True
            if current.text_is_over:
                self._finish(current)

    def _has_words_due(self) -> bool:
        return any(response.sound.has_words for response in self._responses)

    def _finish(self, response: _Response) -> None:
        self._responses.remove(response)
        if response is self._current:
            self._current = None
        if response.sound.has_words:
            self._driver.played(response.sound.speech, whole=response.whole)
