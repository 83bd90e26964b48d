"""A TTS that makes silence of the right length, and an output that plays it in real time."""

import asyncio
import time
from collections.abc import AsyncGenerator
from dataclasses import dataclass

from pipecat.frames.frames import (
    Frame,
    OutputAudioRawFrame,
    StartFrame,
    TTSAudioRawFrame,
    TTSTextFrame,
)
from pipecat.services.settings import TTSSettings
from pipecat.services.tts_service import TTSService
from pipecat.transports.base_output import BaseOutputTransport
from pipecat.transports.base_transport import TransportParams

SAMPLE_RATE = 16_000
SYNTHESIS_SECONDS = 0.08
SECONDS_PER_CHARACTER = 0.06
_CHUNK_SECONDS = 0.02


@dataclass(frozen=True)
class Played:
    """A sentence that the caller heard to its end."""

    text: str
    began: float
    ended: float


class StandInTTS(TTSService):
    """Unless `real_time` is set, each sentence is one chunk and comes at once."""

    def __init__(self, *, real_time: bool) -> None:
        super().__init__(
            settings=TTSSettings(model=None, voice=None, language=None),
            push_start_frame=True,
            push_stop_frames=True,
        )
        self._real_time = real_time

    async def run_tts(self, text: str, context_id: str) -> AsyncGenerator[Frame]:
        """Yield a sentence's audio."""
        chunks = 1
        if self._real_time:
            await asyncio.sleep(SYNTHESIS_SECONDS)
            chunks = round(len(text.strip()) * SECONDS_PER_CHARACTER / _CHUNK_SECONDS)
        audio = bytes(2 * round(SAMPLE_RATE * _CHUNK_SECONDS) * chunks)
        yield TTSAudioRawFrame(audio, SAMPLE_RATE, 1, context_id=context_id)


class Earpiece(BaseOutputTransport):
    """Puts each sentence in `played`. Pipecat sends a sentence's text right behind its audio."""

    def __init__(self) -> None:
        super().__init__(
            TransportParams(
                audio_out_enabled=True,
                audio_out_10ms_chunks=round(_CHUNK_SECONDS * 100),
                audio_out_end_silence_secs=0,
            )
        )
        self.played: asyncio.Queue[Played] = asyncio.Queue()
        self._began, self._chunks = 0.0, 0
        self.add_event_handler("on_before_push_frame", self._note_text)

    async def start(self, frame: StartFrame) -> None:
        """There is nothing to connect to."""
        await super().start(frame)
        await self.set_transport_ready(frame)

    async def write_audio_frame(self, frame: OutputAudioRawFrame) -> bool:
        """Take as long as the audio lasts."""
        if not self._chunks:
            self._began = time.time()
        self._chunks += 1
        await asyncio.sleep(self._ends() - time.time())
        return True

    def _ends(self) -> float:
        return self._began + self._chunks * _CHUNK_SECONDS

    def _note_text(self, _: object, frame: Frame) -> None:
        if isinstance(frame, TTSTextFrame):
            self.played.put_nowait(Played(frame.text.strip(), self._began, self._ends()))
            self._chunks = 0
