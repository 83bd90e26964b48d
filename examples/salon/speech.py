"""Speech that runs on this machine with no key: Whisper hears and Piper speaks.

Each model is downloaded on first use. Any other Pipecat STT or TTS service can take their place.
"""

import os
from pathlib import Path

from pipecat.services.piper.tts import PiperTTSService
from pipecat.services.whisper.stt import WhisperSTTService


def make_stt() -> WhisperSTTService:
    """`WHISPER_MODEL` is a faster-whisper model's name or folder."""
    # Larger models hear better, but a CPU then keeps the caller waiting.
    model = os.getenv("WHISPER_MODEL") or "base.en"
    # Pipecat's threshold of 0.4 throws away one-word answers, such as "Monday", as noise.
    settings = WhisperSTTService.Settings(model=model, no_speech_prob=0.6)
    return WhisperSTTService(device="cpu", compute_type="int8", settings=settings)


def make_tts() -> PiperTTSService:
    """`PIPER_VOICE` is a voice's name, and `PIPER_DIR` the folder that holds voices."""
    voice = os.getenv("PIPER_VOICE") or "en_US-ljspeech-medium"
    folder = os.getenv("PIPER_DIR")
    return PiperTTSService(
        download_dir=Path(folder) if folder else None,
        settings=PiperTTSService.Settings(voice=voice),
    )
