"""A caller on a WebRTC connection, with Piper for a voice."""

import asyncio
import json
import time
from contextlib import suppress
from fractions import Fraction
from functools import cache

import aiohttp
import av
import numpy as np
import soxr
from aiortc import AudioStreamTrack, RTCConfiguration, RTCPeerConnection, RTCSessionDescription
from aiortc.mediastreams import MediaStreamError
from faster_whisper import WhisperModel
from pipecat.processors.frameworks.rtvi.models import PROTOCOL_VERSION
from piper import PiperVoice, SynthesisConfig
from speech_models import VOICE_FILE, WHISPER

RATE = 48_000
PACKET = RATE // 50
PATIENCE_SECONDS = 120


@cache
def _voice():
    return PiperVoice.load(VOICE_FILE)


@cache
def _recording(words):
    # With no noise, a line sounds the same in every run.
    steady = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    samples = np.concatenate(
        [part.audio_int16_array for part in _voice().synthesize(words, steady)]
    )
    return soxr.resample(samples, _voice().config.sample_rate, RATE).tobytes()


def _transcribe(samples):
    whisper = WhisperModel(str(WHISPER), device="cpu", compute_type="int8", cpu_threads=1)
    segments, _ = whisper.transcribe(samples, language="en", vad_filter=True)
    return "".join(segment.text for segment in segments)


def _pitch(samples):
    """The median pitch of the voiced parts in hertz, by autocorrelation."""
    size, shortest, longest = RATE // 25, RATE // 400, RATE // 70
    pitches = []
    for window in samples[: len(samples) // size * size].astype(float).reshape(-1, size):
        likeness = np.fft.irfft(np.abs(np.fft.rfft(window, 2 * size)) ** 2)
        period = shortest + likeness[shortest:longest].argmax()
        if window.std() > 500 and likeness[period] > likeness[0] / 2:
            pitches.append(RATE / period)
    assert len(pitches) >= 5, "The agent's audio holds no speech."
    return np.median(pitches)


class Microphone(AudioStreamTrack):
    """Sends `unsent` at the pace of speech, and silence when that is empty."""

    def __init__(self):
        super().__init__()
        self.unsent = bytearray()
        self._position = 0
        self._due = 0.0

    async def recv(self):
        # After a stall it carries on from now, since a burst would squeeze the pauses.
        self._due = max(self._due + PACKET / RATE, time.monotonic() - 0.1)
        await asyncio.sleep(self._due - time.monotonic())
        frame = av.AudioFrame(format="s16", layout="mono", samples=PACKET)
        size = frame.planes[0].buffer_size
        frame.planes[0].update(bytes(self.unsent[:size]).ljust(size, b"\0"))
        del self.unsent[:size]
        frame.sample_rate, frame.time_base, frame.pts = RATE, Fraction(1, RATE), self._position
        self._position += PACKET
        return frame


class Caller:
    """Use it with `async with`. An error inside the block carries what the client was told.

    Attributes:
        messages: The RTVI messages received.
    """

    def __init__(self, url, caller_id):
        self.messages = []
        self._sound = []
        self._url, self._caller_id = url, caller_id
        self._microphone = Microphone()
        # Any other value, None included, has aiortc ask a public STUN server.
        self._peer = RTCPeerConnection(RTCConfiguration(iceServers=[]))
        self._peer.addTrack(self._microphone)
        self._peer.on("track", self._listen)
        self._channel = self._peer.createDataChannel("chat")
        self._channel.on("open", self._introduce)
        self._channel.on("message", lambda text: self.messages.append(json.loads(text)))

    async def __aenter__(self):
        await self._peer.setLocalDescription(await self._peer.createOffer())
        offer = {"sdp": self._peer.localDescription.sdp, "type": "offer"}
        offer["request_data"] = {"caller_id": self._caller_id}
        async with aiohttp.ClientSession(raise_for_status=True) as http:
            answer = await (await http.post(f"{self._url}/api/offer", json=offer)).json()
        await self._peer.setRemoteDescription(RTCSessionDescription(answer["sdp"], "answer"))
        return self

    async def __aexit__(self, _, error, __):
        await self.hang_up()
        if error:
            error.add_note(f"\nThe call:\n{self.transcript}")

    async def hang_up(self):
        await self._peer.close()

    async def rehearse(self, words):
        """Record a line now, so that saying it starts at once."""
        return await asyncio.to_thread(_recording, words)

    async def start_saying(self, words):
        self._microphone.unsent += await self.rehearse(words)

    async def say(self, words, *, then_hear):
        """Say a line, and wait until the agent has said this one."""
        await self.start_saying(words)
        await self.hear(then_hear)

    async def press(self, keys, *, then_hear):
        """Press keys, and wait until the agent has said this line once more."""
        before = len(self.heard)
        self._send("dtmf", {"buttons": [*keys]})
        await self.until(lambda: any(then_hear in line for line in self.heard[before:]))
        await self.hear(then_hear)

    async def pitch_during(self, exchange):
        """Await a `say` or a `press`, and return the pitch of the agent's voice meanwhile."""
        start = len(self._sound)
        await exchange
        return _pitch(np.concatenate(self._sound[start:]))

    async def hear(self, words):
        """Wait until these words have played and the agent is silent."""
        await self.until(lambda: any(words in line for line in self.heard) and not self.is_hearing)

    async def until(self, condition):
        async with asyncio.timeout(PATIENCE_SECONDS):
            while not condition():
                await asyncio.sleep(0.02)

    async def transcribe(self):
        """What Whisper makes of all the audio that the agent sent."""
        samples = soxr.resample(np.concatenate(self._sound) / np.float32(2**15), RATE, 16_000)
        return await asyncio.to_thread(_transcribe, samples)

    def data(self, kind):
        """The data of each message of this type."""
        return [message.get("data") for message in self.messages if message["type"] == kind]

    def events(self, name):
        """The library's events of this name."""
        return [data for data in self.data("server-message") if data["event"] == name]

    @property
    def heard(self):
        """The agent's sentences that played to their end."""
        return [data["text"] for data in self.data("bot-tts-text")]

    @property
    def is_hearing(self):
        return len(self.data("bot-started-speaking")) > len(self.data("bot-stopped-speaking"))

    @property
    def transcript(self):
        kinds = ("-speaking", "user-transcription", "bot-tts-text", "server-message", "error")
        shown = (message for message in self.messages if message["type"].endswith(kinds))
        return "\n".join(f"{message['type']} {message.get('data') or ''}" for message in shown)

    def _introduce(self):
        self._send("client-ready", {"version": PROTOCOL_VERSION, "about": {"library": "tests"}})

    def _send(self, kind, data):
        self._channel.send(json.dumps({"label": "rtvi-ai", "type": kind, "id": kind, "data": data}))

    async def _listen(self, track):
        with suppress(MediaStreamError):
            while True:
                frame = await track.recv()
                self._sound.append(frame.to_ndarray()[0, :: len(frame.layout.channels)])
