"""Speech that runs on this machine with no key: Whisper hears and Piper speaks.

Each model is downloaded on first use. Any other Pipecat STT or TTS service can take their place.
"""

import asyncio
import os
from functools import cache
from pathlib import Path
from typing import Any

from pipecat.services.piper.tts import PIPER_CACHE_DIR, PiperTTSService
from pipecat.services.tts_service import TTSService
from pipecat.services.whisper.stt import WhisperSTTService
from piper import PiperVoice  # type: ignore[import-not-found, unused-ignore]
from piper.download_voices import download_voice  # type: ignore[import-not-found, unused-ignore]


def make_stt() -> WhisperSTTService:
    """`WHISPER_MODEL` is a faster-whisper model's name or folder."""
    # Larger models hear better, but a CPU then keeps the caller waiting.
    model = os.getenv("WHISPER_MODEL") or "base.en"
    # Pipecat's threshold of 0.4 throws away one-word answers, such as "Monday", as noise.
    settings = WhisperSTTService.Settings(model=model, no_speech_prob=0.6)
    return WhisperSTTService(device="cpu", compute_type="int8", settings=settings)


def make_tts(voice: str) -> PiperTTSService:
    """`PIPER_DIR` is the folder that holds voices."""
    return SwitchingPiper(download_dir=_folder(), settings=PiperTTSService.Settings(voice=voice))


class SwitchingPiper(PiperTTSService):
    """Pipecat's Piper service keeps its first voice. This one obeys `TTSUpdateSettingsFrame`."""

    async def _update_settings(self, delta: Any) -> dict[str, Any]:
        # Not the parent's method, which only warns that the change is ignored.
        changed = await TTSService._update_settings(self, delta)
        if "voice" in changed:
            self._voice = await asyncio.to_thread(load_voice, delta.voice)
        return changed


@cache
def load_voice(name: str) -> PiperVoice:
    """A Piper voice. It is loaded once, so that a change of voice keeps no caller waiting."""
    file = _folder() / f"{name}.onnx"
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        download_voice(name, file.parent)
    return PiperVoice.load(file)


def _folder() -> Path:
    return Path(os.getenv("PIPER_DIR") or PIPER_CACHE_DIR)
