"""Tells when each speech starts and finishes playing."""

from collections.abc import Callable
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

from pipecat_unmute.steps.actions import Speech
from pipecat_unmute.steps.tasks import CallTasks

# With no TTS in the pipeline, the text itself arrives.
_SOUND = (TTSAudioRawFrame, BotStartedSpeakingFrame, LLMTextFrame)


@dataclass(eq=False)
class _Response:
    start_id: int
    speech: Speech
    end_id: int | None = None
    text_is_over: bool = False
    sound_is_over: bool = False
    whole: bool = True


class Playback:
    """Watches the assistant aggregator, where a response's frames arrive in step with its audio.

    Args:
        on_played: Called after the rules have heard of a speech's end.
    """

    def __init__(self, tasks: CallTasks, on_played: Callable[[], None]) -> None:
        self._tasks, self._on_played = tasks, on_played
        self._responses: list[_Response] = []
        self._current: _Response | None = None

    def begins(self, start: LLMFullResponseStartFrame | None, speech: Speech) -> None:
        """The words after this frame, or those of the response still open, are this speech."""
        if start:
            self._responses.append(_Response(start.id, speech))
        elif self._responses:
            self._responses[-1].speech = speech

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
        self._responses, self._current = [], None

    def arrived(self, _: object, frame: Frame) -> None:
        """A frame reached the assistant aggregator."""
        current = self._current
        if isinstance(frame, _SOUND):
            if current and current.speech.has_words:
                current.sound_is_over = False
                self._tasks.playing(current.speech)
            elif isinstance(frame, BotStartedSpeakingFrame) and not self._has_words_due():
                self._tasks.app_spoke()
        elif isinstance(frame, LLMFullResponseStartFrame):
            if current:
                self._finish(current)
            self._current = next((r for r in self._responses if r.start_id == frame.id), None)
        elif isinstance(frame, LLMFullResponseEndFrame):
            for response in [r for r in self._responses if r.end_id == frame.id]:
                # With word timestamps this frame goes by a clock, and can be ahead of the audio.
                response.text_is_over = True
                if not frame.pts or response.sound_is_over:
                    self._finish(response)
        elif isinstance(frame, BotStoppedSpeakingFrame) and current and current.speech.started:
            current.sound_is_over = True
            if current.text_is_over:
                self._finish(current)

    def _has_words_due(self) -> bool:
        return any(response.speech.has_words for response in self._responses)

    def _finish(self, response: _Response) -> None:
        self._responses.remove(response)
        self._current = None if response is self._current else self._current
        if response.speech.has_words:
            self._tasks.played(response.speech, whole=response.whole)
            self._on_played()
