"""What counts as heard, on Pipecat's real TTS and output transport base classes."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from pipecat.frames import frames
from pipecat.pipeline.pipeline import Pipeline
from pipecat.services.settings import TTSSettings
from pipecat.services.tts_service import TTSService
from pipecat.transports.base_output import BaseOutputTransport
from pipecat.transports.base_transport import TransportParams
from salon import BOOK, NAME, agent, finish, frames_past_the_llm, text_call
from tools import Diary, reserve

from pipecat_unmute import AgentSpec, ModelCallLLMService, ToolCall
from pipecat_unmute.testing import ScriptedModel

RATE = 8000
every_tts = pytest.mark.parametrize("word_timestamps", [False, True])


class Voice(TTSService):
    """Each sample of a sentence's audio is that sentence's number."""

    def __init__(self, word_timestamps, fails_on):
        super().__init__(
            push_start_frame=True,
            push_stop_frames=True,
            push_text_frames=not word_timestamps,
            stop_frame_timeout_s=0.5,
            sample_rate=RATE,
            settings=TTSSettings(model=None, voice=None, language=None),
        )
        self.sentences, self.word_timestamps, self.fails_on = [""], word_timestamps, fails_on

    async def run_tts(self, text, context_id):
        if text.strip() == self.fails_on:
            yield frames.ErrorFrame("The voice is down.")
            return
        if self.word_timestamps:
            await self.add_word_timestamps([(word, 0.0) for word in text.split()], context_id)
        self.sentences.append(text.strip())
        sample = (len(self.sentences) - 1).to_bytes(2, "little")
        yield frames.TTSAudioRawFrame(sample * RATE, RATE, 1, context_id=context_id)


class Line(BaseOutputTransport):
    """Plays at once, but sticks part-way through one sentence until `gate` is set."""

    def __init__(self, voice, sticks_on):
        options = {"audio_out_sample_rate": RATE, "audio_out_end_silence_secs": 0}
        super().__init__(TransportParams(audio_out_enabled=True, **options))
        self.voice, self.sticks_on, self.gate = voice, sticks_on, asyncio.Event()
        self.chunks, self.finished, self.timed_ends = [], [], 0

    async def start(self, frame):
        await super().start(frame)
        await self.set_transport_ready(frame)

    async def write_audio_frame(self, frame):
        self.chunks.append(self.voice.sentences[int.from_bytes(frame.audio[:2], "little")])
        if self.chunks.count(self.sticks_on) == 3:
            await self.gate.wait()
        return True

    async def push_frame(self, frame, *direction):
        await super().push_frame(frame, *direction)
        self.timed_ends += isinstance(frame, frames.LLMFullResponseEndFrame) and bool(frame.pts)
        if isinstance(frame, frames.BotStoppedSpeakingFrame):
            self.finished.append(self.chunks[-1])


@asynccontextmanager
async def voiced(spec, model, word_timestamps=False, sticks_on=None, fails_on=None):
    voice = Voice(word_timestamps, fails_on)
    line = Line(voice, sticks_on)
    async with text_call(
        Pipeline([ModelCallLLMService(model), voice, line]), spec, look_ahead=False
    ) as call:

        async def exchange(words, reply):
            await call.say(words, wait=False)
            await call.until(lambda: reply in line.finished)
            await call.wait()

        call.line, call.exchange = line, exchange
        yield call


def booking(diary):
    model = ScriptedModel(
        BOOK, "Day?", ["Right.", reserve()], "Sorry?", checks=[ToolCall("agreed")]
    )
    return agent(diary.closing_step(confirm="Book it?", say="Booked.")), model


@every_tts
async def test_a_read_back_straight_after_other_speech_is_heard(word_timestamps):
    diary = Diary()
    async with voiced(*booking(diary), word_timestamps) as call:
        for words, reply in [("Book.", "Day?"), ("Friday.", "Book it?"), ("Yes.", "Booked.")]:
            await call.exchange(words, reply)
        assert len(diary.runs) == 1


@every_tts
async def test_a_yes_over_the_last_word_of_a_read_back_is_no_agreement(word_timestamps):
    diary = Diary()
    async with voiced(*booking(diary), word_timestamps, sticks_on="Book it?") as call:
        await call.exchange("Book.", "Day?")
        await call.say("Friday.", wait=False)
        await call.until(lambda: call.line.chunks.count("Book it?") == 3)
        if word_timestamps:
            await call.until(lambda: call.line.timed_ends == 3)
        await call.start_speaking("Yes.")
        call.line.gate.set()
        await call.exchange("", "Sorry?")
        assert not diary.runs


async def test_a_yes_that_began_during_the_read_back_is_none_however_late_its_turn_begins():
    diary = Diary()
    async with voiced(*booking(diary), sticks_on="Book it?") as call:
        await call.exchange("Book.", "Day?")
        await call.say("Friday.", wait=False)
        await call.until(lambda: call.line.chunks.count("Book it?") == 3)
        passed, voice = frames_past_the_llm(call), frames.VADUserStartedSpeakingFrame()
        await call.worker.queue_frame(voice)
        await call.until(lambda: voice in passed)
        call.line.gate.set()
        await call.wait()
        await call.exchange("Yeah.", "Sorry?")
        assert not diary.runs


async def test_a_read_back_that_the_tts_failed_on_is_not_heard():
    diary = Diary()
    async with voiced(*booking(diary), fails_on="Book it?") as call:
        await call.exchange("Book.", "Day?")
        await call.exchange("Friday.", "Right.")
        await call.exchange("Yes?", "Sorry?")
        assert not diary.runs


async def test_a_yes_to_the_apps_own_words_is_no_agreement():
    diary = Diary()
    async with voiced(*booking(diary)) as call:
        await call.exchange("Book.", "Day?")
        await call.exchange("Friday.", "Book it?")
        await call.worker.queue_frame(frames.TTSSpeakFrame("Still there?"))
        await call.until(lambda: "Still there?" in call.line.finished)
        await call.exchange("Yes.", "Sorry?")
        assert not diary.runs


async def test_the_apps_own_greeting_opens_the_first_step():
    model = ScriptedModel(finish(name="Dana"), "Thanks.")
    async with voiced(AgentSpec(tasks=[NAME], start=NAME), model) as call:
        await call.worker.queue_frame(frames.TTSSpeakFrame("Who is it?"))
        await call.until(lambda: "Who is it?" in call.line.finished)
        await call.exchange("Dana.", "Thanks.")
        assert call.state.is_confirmed("name")


@every_tts
async def test_the_call_ends_once_its_goodbye_has_played(word_timestamps):
    model = ScriptedModel(BOOK, "Name?", ["Noted.", finish(name="Dana")], "Bye.")
    async with voiced(agent(NAME, then="end"), model, word_timestamps) as call:
        await call.exchange("Book.", "Name?")
        await call.exchange("Dana.", "Bye.")
        await call.until(lambda: call.is_over)
        assert call.line.chunks.count("Bye.") == call.line.chunks.count("Name?")
