"""Tells when each speech starts and finishes playing."""

from dataclasses import dataclass
from enum import Enum, auto

from pipecat.frames.frames import (
    AggregatedTextFrame,
    BotStartedSpeakingFrame,
    BotStoppedSpeakingFrame,
    Frame,
    LLMFullResponseEndFrame,
    LLMFullResponseStartFrame,
    LLMTextFrame,
    TextFrame,
    TTSAudioRawFrame,
    TTSStartedFrame,
    TTSTextFrame,
)

from pipecat_unmute.hosts.pipecat.likeness import end_of, words_of
from pipecat_unmute.runtime import Driver
from pipecat_unmute.runtime.reasoning import without_reasoning
from pipecat_unmute.steps.actions import Speech


@dataclass(eq=False)
class Sound:
    """A speech on its way through the pipeline. A reply may turn out to have no words."""

    speech: Speech
    has_words: bool = False
    has_started: bool = False


class _State(Enum):
    DUE = auto()
    # Its time has passed. A gate may yet release it, or the rest of it may follow.
    MISSED = auto()


@dataclass(eq=False)
class _Response:
    """What the LLM pushed from one start frame to its end frame."""

    start_id: int
    sound: Sound
    text: str = ""
    end_id: int | None = None
    state: _State = _State.DUE
    whole: bool = True

    @property
    def has_words(self) -> bool:
        return self.sound.has_words and bool(self.text.strip())

    def end_in(self, heard: list[str]) -> int | None:
        """Where its own words end in those that played, if they are there."""
        if not self.has_words or self.end_id is None:
            return None
        read_back = self.sound.speech.read_back
        values = [*read_back.call.arguments.values()] if read_back else []
        return end_of(self.text, heard, str(values))


@dataclass(eq=False)
class _Passage:
    """What arrives from one start frame to its end frame. It has played once both are over."""

    start_id: int
    response: _Response | None
    end_id: int | None = None
    has_sound: bool = False
    audio_is_over: bool = False

    @property
    def text_is_over(self) -> bool:
        return self.end_id is not None


class Playback:
    """Watches the assistant aggregator, where a response's frames arrive in step with its audio.

    Processors on the way may hold, drop, rewrite, split or merge responses. So a response is known
    by its start frame, by its words, or else by its place in the order.
    """

    def __init__(self, driver: Driver, *, has_tts: bool) -> None:
        self._driver = driver
        self._has_tts = has_tts
        self._responses: list[_Response] = []
        self._passage: _Passage | None = None
        # The text that has played, and that no response has accounted for.
        self._heard = ""
        # With word timestamps, words and end frames go by a clock and can overtake a start frame.
        self._early_ends: list[int] = []
        self._bot_is_speaking = False
        self._has_sounded = False

    def begins(self, start: LLMFullResponseStartFrame | None, sound: Sound) -> None:
        """The words after this frame, or those of the response still open, are this sound."""
        if start:
            self._responses.append(_Response(start.id, sound))
        elif self._responses:
            self._responses[-1].sound = sound

    def sent(self, _: object, frame: Frame) -> None:
        """The LLM pushes a frame."""
        if isinstance(frame, LLMTextFrame) and self._responses:
            self._responses[-1].text += without_reasoning(frame.text)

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
        self._passage = None
        self._heard = ""
        self._early_ends = []
        self._has_sounded = False

    def caller_answered(self) -> None:
        """The caller took a turn, so what has still not arrived was most likely dropped."""
        if self._passage:
            return
        self._responses = [r for r in self._responses if r.state is _State.DUE]
        for response in self._responses:
            response.state = _State.MISSED
        self._heard = ""

    def arrived(self, _: object, frame: Frame) -> None:
        """A frame reached the assistant aggregator."""
        passage = self._passage
        if isinstance(frame, TTSAudioRawFrame):
            self._sounds()
            if passage and not self._bot_is_speaking:
                # The report that the bot has stopped is urgent, and has overtaken this audio.
                passage.audio_is_over = True
        elif isinstance(frame, BotStartedSpeakingFrame):
            self._bot_is_speaking = True
            self._sounds()
            self._note_app_speech()
        elif isinstance(frame, TTSStartedFrame) and not passage:
            # Speech that follows other speech with no pause has no other sign.
            self._note_app_speech()
        elif isinstance(frame, TextFrame):
            self._text_arrived(frame)
        elif isinstance(frame, LLMFullResponseStartFrame):
            if passage:
                self._finish()
            known = (r for r in self._responses if r.start_id == frame.id)
            end_id = self._early_ends.pop(0) if self._early_ends else None
            self._passage = _Passage(frame.id, next(known, None), end_id)
        elif isinstance(frame, LLMFullResponseEndFrame):
            self._end_arrived(frame)
        elif isinstance(frame, BotStoppedSpeakingFrame):
            self._bot_is_speaking = False
            if passage and passage.has_sound:
                passage.audio_is_over = True
            if not passage or (passage.text_is_over and passage.audio_is_over):
                self._finish()

    def _text_arrived(self, frame: TextFrame) -> None:
        if isinstance(frame, TTSTextFrame):
            self._hear(f" {frame.text} ")
            if not (self._passage or self._bot_is_speaking or frame.pts):
                self._finish()
            return
        # With no TTS to speak it, the text itself is what the caller gets.
        is_plain = type(frame) in (TextFrame, AggregatedTextFrame)
        is_shown = is_plain and (frame.skip_tts or not self._has_tts)
        if not (is_shown or isinstance(frame, LLMTextFrame)):
            return
        text = without_reasoning(frame.text)
        self._hear(f" {text} " if isinstance(frame, AggregatedTextFrame) else text)
        if text.strip():
            self._sounds()
            if not self._passage:
                self._note_app_speech()
                self._finish()

    def _end_arrived(self, frame: LLMFullResponseEndFrame) -> None:
        passage = self._passage
        if frame.pts and passage and frame.id < passage.start_id:
            # The clock has held this one back until after the next response began.
            return
        if frame.pts and (passage is None or passage.text_is_over):
            self._early_ends.append(frame.id)
            return
        if passage:
            passage.end_id = frame.id
        if not frame.pts or (passage and passage.audio_is_over):
            self._finish()

    def _hear(self, text: str) -> None:
        if self._responses:
            self._heard += text

    def _sounds(self) -> None:
        self._has_sounded = True
        passage = self._passage
        if passage is None:
            return
        passage.has_sound = True
        passage.audio_is_over = False
        passage.response = passage.response or self._next_due()
        if passage.response and passage.response.has_words:
            passage.response.sound.has_started = True
            self._driver.tasks.playing(passage.response.sound.speech)

    def _next_due(self) -> _Response | None:
        return next((r for r in self._responses if r.has_words and r.state is _State.DUE), None)

    def _note_app_speech(self) -> None:
        is_ours = self._passage and self._passage.response and self._passage.response.has_words
        if not (is_ours or self._next_due()):
            self._driver.tasks.app_spoke()

    def _finish(self) -> None:
        """A stretch of speech is over. Report each response that it held."""
        own = self._passage.response if self._passage else None
        candidates = self._candidates()
        self._passage = None
        heard = words_of(self._heard) if self._has_sounded else []
        rest = heard
        for response in candidates:
            if rest and (end := response.end_in(rest)) is not None:
                rest = rest[end:]
                self._played(response)
            elif response is own:
                self._ended_with_other_words(response)
        if rest is not heard:
            self._heard = " ".join(rest) + " "
        if not self._responses:
            self._heard = ""

    def _candidates(self) -> list[_Response]:
        """The responses that the stretch which is ending may have held."""
        passage = self._passage
        if not (passage and passage.response and passage.response in self._responses):
            return [] if self._early_ends else list(self._responses)
        if self._early_ends or passage.end_id == passage.response.end_id:
            return [passage.response]
        # A processor may have merged it with those that follow.
        return self._responses[self._responses.index(passage.response) :]

    def _ended_with_other_words(self, response: _Response) -> None:
        sound = response.sound
        if not response.has_words:
            self._responses.remove(response)
        elif sound.has_started and not sound.speech.read_back:
            self._played(response)
        else:
            response.state = _State.MISSED
            self._driver.played(sound.speech, whole=False)

    def _played(self, response: _Response) -> None:
        # Whatever was sent before it, and has not played, was dropped on the way.
        del self._responses[: self._responses.index(response) + 1]
        self._driver.played(response.sound.speech, whole=response.whole)
