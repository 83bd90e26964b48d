"""Only what was heard was said, whatever the processors after the LLM do to a reply."""

import pytest
from pipecat.frames import frames
from pipecat.pipeline.pipeline import Pipeline
from pipecat.processors.frame_processor import FrameProcessor
from salon import NAME, finish, text_call
from tools import Diary

from pipecat_unmute import AgentSpec, ModelCallLLMService
from pipecat_unmute.testing import ScriptedModel

from .test_playback import Line, Voice, booking


class Rewriter(FrameProcessor):
    """Buffers each reply, and sends the texts that `change` makes of it in new frames."""

    def __init__(self, change):
        super().__init__()
        self.change, self.text = change, ""

    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        if isinstance(frame, frames.LLMTextFrame):
            self.text += frame.text
        elif isinstance(frame, frames.LLMFullResponseEndFrame):
            text, self.text = self.text, ""
            for part in self.change(text):
                await self.push_frame(frames.LLMFullResponseStartFrame())
                await self.push_frame(frames.LLMTextFrame(part))
                await self.push_frame(frames.LLMFullResponseEndFrame())
        elif not isinstance(frame, frames.LLMFullResponseStartFrame):
            await self.push_frame(frame, direction)


class Gate(FrameProcessor):
    """Holds speech back, as Pipecat's voicemail gate does."""

    def __init__(self):
        super().__init__()
        self.held = []

    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        kinds = frames.TTSStartedFrame | frames.TTSStoppedFrame | frames.TTSTextFrame
        if self.held is not None and isinstance(frame, kinds | frames.TTSAudioRawFrame):
            self.held.append(frame)
        else:
            await self.push_frame(frame, direction)

    async def release(self):
        held, self.held = self.held, None
        for frame in held:
            await self.push_frame(frame)


def merged(text):
    return [] if text == "Right." else [text.replace("Day:", "Right. Day:")]


CHANGES = {
    "re-emitted": (lambda text: [text], 1),
    "restyled": (lambda text: [text.upper().replace(" 8,", " eighth,")], 1),
    "split": (lambda text: text.split(". "), 1),
    "merged": (merged, 1),
    "dropped": (lambda text: [] if "Book it" in text else [text], 0),
    "replaced": (lambda text: ["I cannot say that." if "Book it" in text else text], 0),
    "cut short": (lambda text: [text.split(". ")[-1]], 0),
    "no question": (lambda text: [text.replace("Book it?", "")], 0),
    "another question": (lambda text: [text.replace("Book it?", "Still there?")], 0),
    "another day": (lambda text: [text.replace("Friday", "Monday")], 0),
}


@pytest.mark.parametrize("has_tts", [False, True])
@pytest.mark.parametrize("name", CHANGES)
async def test_a_yes_runs_the_tool_only_if_the_read_backs_own_words_played(name, has_tts):
    change, runs = CHANGES[name]
    diary, voice = Diary(), Voice(False, None)
    spec, model = booking(diary)
    sound = [voice, Line(voice, None)] if has_tts else []
    stages = Pipeline([ModelCallLLMService(model), Rewriter(change), *sound])
    async with text_call(stages, spec, look_ahead=False) as call:
        for words in ("Book.", "Friday.", "Yes."):
            await call.say(words)
        assert len(diary.runs) == runs


@pytest.mark.parametrize("is_released", [False, True])
async def test_speech_behind_a_gate_opens_its_step_only_once_it_is_released(is_released):
    model = ScriptedModel("Your name?", finish(name="Dana"), "Thanks.")
    voice, gate = Voice(False, None), Gate()
    line = Line(voice, None)
    stages = Pipeline([ModelCallLLMService(model), voice, gate, line])
    async with text_call(stages, AgentSpec(tasks=[NAME], start=NAME), look_ahead=False) as call:
        await call.say("Hello.")
        if is_released:
            await gate.release()
            await call.until(lambda: line.finished)
            await call.wait()
        await call.say("Dana.")
        assert call.state.is_confirmed("name") == is_released
