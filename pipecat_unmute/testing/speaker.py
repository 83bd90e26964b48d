"""Stands in for the TTS and the transport: it plays text, and can be paused."""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from pipecat.frames.frames import (
    BotStartedSpeakingFrame,
    BotStoppedSpeakingFrame,
    ControlFrame,
    EndFrame,
    Frame,
    InterruptionFrame,
    LLMAssistantPushAggregationFrame,
    LLMFullResponseEndFrame,
    LLMTextFrame,
    SystemFrame,
    TTSSpeakFrame,
    TTSStartedFrame,
    TTSStoppedFrame,
    TTSTextFrame,
)
from pipecat.processors.frame_processor import FrameDirection

from pipecat_unmute.hosts.pipecat.wiring import Voiced


@dataclass
class Probe(ControlFrame):
    """Shows that every earlier frame has come this far."""

    arrived: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass
class UrgentProbe(SystemFrame):
    """Shows that every earlier system frame has come this far."""

    arrived: asyncio.Event = field(default_factory=asyncio.Event)


class Speaker(Voiced):
    """Keeps frames in order behind paused speech, and drops them on an interruption."""

    def __init__(self, on_speech: Callable[[str], None]) -> None:
        super().__init__()
        self.paused_before: Literal["start", "end"] | None = None
        self._on_speech = on_speech
        self._waiting: deque[Frame] = deque()
        self._words = ""

    async def process_frame(self, frame: Frame, direction: FrameDirection) -> None:
        """Play a frame, or queue it."""
        await super().process_frame(frame, direction)
        if isinstance(frame, InterruptionFrame):
            self._waiting = deque(kept for kept in self._waiting if not kept.interruptible)
            self._report()
        if direction is FrameDirection.UPSTREAM or isinstance(frame, SystemFrame):
            await self.push_frame(frame, direction)
        elif not isinstance(frame, Probe):
            self._waiting.append(frame)
        if isinstance(frame, EndFrame):
            self.paused_before = None
        if isinstance(frame, InterruptionFrame) or not isinstance(frame, SystemFrame):
            await self._play()
        if isinstance(frame, Probe):
            await self.push_frame(frame)

    async def cleanup(self) -> None:
        """Report the words that a hang-up cut short."""
        self._report()
        await super().cleanup()  # type: ignore[no-untyped-call]

    async def _play(self) -> None:
        while self._waiting and not self._pauses_at(self._waiting[0]):
            frame = self._waiting.popleft()
            if isinstance(frame, LLMTextFrame | TTSSpeakFrame):
                self._words += frame.text
            if isinstance(frame, LLMFullResponseEndFrame | TTSSpeakFrame):
                self._report()
            if isinstance(frame, TTSSpeakFrame):
                await self._speak(frame)
            else:
                await self.push_frame(frame)

    async def _speak(self, line: TTSSpeakFrame) -> None:
        """Send what a TTS and a transport send for the app's own words."""
        text = TTSTextFrame(line.text, "sentence")
        text.append_to_context = bool(line.append_to_context)
        await self.push_frame(TTSStartedFrame(append_to_context=text.append_to_context))
        await self.broadcast_frame(BotStartedSpeakingFrame)
        await self.push_frame(text)
        await self.push_frame(TTSStoppedFrame())
        await self.broadcast_frame(BotStoppedSpeakingFrame)
        if text.append_to_context:
            await self.push_frame(LLMAssistantPushAggregationFrame())

    def _pauses_at(self, frame: Frame) -> bool:
        if self.paused_before == "end":
            return bool(self._words) and isinstance(frame, LLMFullResponseEndFrame)
        return self.paused_before == "start" and isinstance(frame, LLMTextFrame | TTSSpeakFrame)

    def _report(self) -> None:
        if words := self._words.strip():
            self._on_speech(words)
        self._words = ""
