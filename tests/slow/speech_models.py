"""The speech models of the voice tests. Run this file to fetch them."""

import os
import subprocess
from pathlib import Path

FOLDER = Path(os.getenv("VOICE_TEST_MODELS") or Path(__file__).parents[2] / "models")
WHISPER = FOLDER / "whisper-tiny"
VOICE = "en_US-ljspeech-medium"
VOICE_FILE = FOLDER / f"{VOICE}.onnx"
BILLING_VOICE = "en_US-john-medium"


def are_ready():
    files = [VOICE_FILE, FOLDER / f"{BILLING_VOICE}.onnx", WHISPER / "model.bin"]
    return all(file.exists() for file in files)


def fetch():
    from faster_whisper import download_model
    from piper.download_voices import download_voice

    FOLDER.mkdir(parents=True, exist_ok=True)
    for voice in (VOICE, BILLING_VOICE):
        download_voice(voice, FOLDER)
    if not (WHISPER / "model.bin").exists():
        try:
            download_model("tiny", output_dir=str(WHISPER))
        except OSError:
            print("The ready-made Whisper model is out of reach. Converting the original.")
            _convert_whisper()
    print(f"The speech models are in {FOLDER}.")


def _convert_whisper():
    # The converter needs PyTorch, which is too large to add to the project's environment.
    command = ["uvx", "--from", "ctranslate2", "--with", "torch", "--with", "transformers"]
    command += ["ct2-transformers-converter"]
    command += ["--model", "openai/whisper-tiny", "--output_dir", str(WHISPER), "--force"]
    command += ["--quantization", "int8", "--copy_files", "tokenizer.json"]
    subprocess.run(command, check=True)


if __name__ == "__main__":
    fetch()
