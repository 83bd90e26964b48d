"""Stand-ins for a room's audio and the speech models. Their audio is text, written as samples."""

import asyncio
from collections.abc import Callable
from time import time
from typing import Any, Literal

from livekit import rtc
from livekit.agents import DEFAULT_API_CONNECT_OPTIONS, LanguageCode, stt, tts, utils, vad
from livekit.agents.voice import io

from pipecat_unmute.limits import QUIET_SECONDS

RATE = 8000
# LiveKit keeps back the tail of a TTS's audio, and this pushes the words out ahead of it.
_PAUSE = bytes(1600)


def samples_of(text: str) -> bytes:
    """Words as audio."""
    data = text.encode()
    return data + bytes(len(data) % 2) + _PAUSE


def _text_of(samples: bytes) -> str:
    return samples.replace(b"\0", b"").decode()


class Microphone(io.AudioInput):
    """The caller's side of the room."""

    def __init__(self) -> None:
        super().__init__(label="simulated")
        self._frames: asyncio.Queue[rtc.AudioFrame] = asyncio.Queue()

    def send(self, text: str) -> None:
        """Words, or a space for a sound with none, or nothing for silence."""
        samples = samples_of(text)
        self._frames.put_nowait(rtc.AudioFrame(samples, RATE, 1, len(samples) // 2))

    async def __anext__(self) -> rtc.AudioFrame:
        return await self._frames.get()


class Loudspeaker(io.AudioOutput):
    """Plays each speech at once, unless it is paused.

    Attributes:
        paused_before: Where a speech stops until `play` is called, so that a barge-in lands there.
    """

    def __init__(self, on_speech: Callable[[str], None]) -> None:
        super().__init__(label="simulated", capabilities=io.AudioOutputCapabilities(pause=True))
        self.paused_before: Literal["start", "end"] | None = None
        self._on_speech = on_speech
        self._samples = b""
        self._has_started = False
        self._is_whole = False
        self._is_paused_by_session = False

    @property
    def is_holding(self) -> bool:
        """Whether a speech has arrived whole, and has not played to its end."""
        return self._is_whole

    @property
    def words(self) -> str:
        """Those of the current speech that have arrived."""
        return _text_of(self._samples).strip()

    async def capture_frame(self, frame: rtc.AudioFrame) -> None:
        await super().capture_frame(frame)
        self._samples += frame.data.tobytes()
        self.play()

    def flush(self) -> None:
        super().flush()
        self._is_whole = bool(self._samples)
        self.play()

    def clear_buffer(self) -> None:
        if self._samples:
            self._finish(interrupted=True)

    def pause(self) -> None:
        self._is_paused_by_session = True

    def resume(self) -> None:
        self._is_paused_by_session = False
        self.play()

    def play(self) -> None:
        """Play as far as is allowed."""
        if not self._samples or self._is_paused_by_session or self.paused_before == "start":
            return
        if not self._has_started:
            self._has_started = True
            self.on_playback_started(created_at=time())
        if self._is_whole and not self.paused_before:
            self._finish(interrupted=False)

    def _finish(self, *, interrupted: bool) -> None:
        if self._has_started and self.words:
            self._on_speech(self.words)
        seconds = len(self._samples) / 2 / RATE if self._has_started else 0
        self._samples = b""
        self._has_started = False
        self._is_whole = False
        self.on_playback_finished(playback_position=seconds, interrupted=interrupted)


class VAD(vad.VAD):
    """Hears any sound as a voice, and any silence as a long one."""

    def __init__(self) -> None:
        super().__init__(capabilities=vad.VADCapabilities(update_interval=0.1))

    def stream(self) -> vad.VADStream:
        return _VADStream(self)


class _VADStream(vad.VADStream):
    async def _main_task(self) -> None:
        kind = vad.VADEventType
        was_voice = False
        async for frame in self._input_ch:
            is_voice = isinstance(frame, rtc.AudioFrame) and any(frame.data)
            if is_voice and not was_voice:
                self._send(kind.START_OF_SPEECH, speaking=True)
            self._send(kind.INFERENCE_DONE, speaking=is_voice)
            if was_voice and not is_voice:
                self._send(kind.END_OF_SPEECH, speaking=False)
            was_voice = is_voice

    def _send(self, kind: vad.VADEventType, *, speaking: bool) -> None:
        speech, silence = (1.0, 0.0) if speaking else (0.0, QUIET_SECONDS)
        event = vad.VADEvent(kind, 0, time(), speech, silence, speaking=speaking)
        self._event_ch.send_nowait(event)


class STT(stt.STT[Any]):
    """Gives each frame's words as a final transcript."""

    def __init__(self) -> None:
        capabilities = stt.STTCapabilities(streaming=True, interim_results=False)
        super().__init__(capabilities=capabilities)

    def stream(self, **options: Any) -> stt.RecognizeStream:
        return _STTStream(stt=self, conn_options=DEFAULT_API_CONNECT_OPTIONS)

    async def _recognize_impl(self, buffer: utils.AudioBuffer, **options: Any) -> stt.SpeechEvent:
        return _transcript_of(rtc.combine_audio_frames(buffer))


class _STTStream(stt.RecognizeStream):
    async def _run(self) -> None:
        async for frame in self._input_ch:
            if isinstance(frame, rtc.AudioFrame):
                self._event_ch.send_nowait(_transcript_of(frame))


def _transcript_of(frame: rtc.AudioFrame) -> stt.SpeechEvent:
    words = stt.SpeechData(language=LanguageCode("en"), text=_text_of(frame.data.tobytes()).strip())
    return stt.SpeechEvent(stt.SpeechEventType.FINAL_TRANSCRIPT, alternatives=[words])


class TTS(tts.TTS[Any]):
    """Speaks each piece of text as it comes."""

    def __init__(self) -> None:
        capabilities = tts.TTSCapabilities(streaming=True)
        super().__init__(capabilities=capabilities, sample_rate=RATE, num_channels=1)

    def stream(self, **options: Any) -> tts.SynthesizeStream:
        return _TTSStream(tts=self, conn_options=DEFAULT_API_CONNECT_OPTIONS)

    def synthesize(self, text: str, **options: Any) -> tts.ChunkedStream:
        return self._synthesize_with_stream(text, **options)


class _TTSStream(tts.SynthesizeStream):
    async def _run(self, output_emitter: tts.AudioEmitter) -> None:
        output_emitter.initialize(
            request_id=utils.shortuuid(),
            sample_rate=RATE,
            num_channels=1,
            mime_type="audio/pcm",
            stream=True,
        )
        output_emitter.start_segment(segment_id=utils.shortuuid())
        async for text in self._input_ch:
            if isinstance(text, str):
                output_emitter.push(samples_of(text))
                output_emitter.flush()
        output_emitter.end_segment()
