"""Collects one reply from the frames that carry it."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from typing import Any

from pipecat.frames.frames import (
    Frame,
    FunctionCallFromLLM,
    LLMMarkerResponseFrame,
    LLMMessagesAppendFrame,
    LLMThoughtEndFrame,
    LLMThoughtStartFrame,
    LLMThoughtTextFrame,
)
from pipecat.processors.aggregators.llm_context import LLMSpecificMessage

from pipecat_unmute.hosts.pipecat.signatures import Reasoning
from pipecat_unmute.model import ToolCall
from pipecat_unmute.runtime.leaks import LeakFilter
from pipecat_unmute.steps.actions import Ask, Reply
from pipecat_unmute.steps.screen import SpeechStream

# Pipecat's turn-completion markers. The last two mean that the caller has more to say.
_MARKERS = "●◐○"


class ReplyReader:
    """One reply, as it streams.

    Args:
        used_ids: The ids of the call's earlier tool calls. This reply's are added.
        on_words: Called when the reply turns out to speak.
    """

    def __init__(
        self,
        ask: Ask,
        tool_names: Collection[str],
        used_ids: set[str],
        on_words: Callable[[], None],
    ) -> None:
        self.speech = ask.speech
        self.calls: list[ToolCall] = []
        self.began = self.failed = False
        self.ended = asyncio.Event()
        self._names, self._used_ids, self._on_words = tool_names, used_ids, on_words
        self._leaks = LeakFilter(tool_names)
        self._screen = SpeechStream(ask.screen)
        self._leaked: list[ToolCall] = []
        self._words: list[str] = []
        self._waits = False
        self._reasoning: list[LLMSpecificMessage] = []
        self._thought: dict[str, Any] = {"text": ""}

    def speakable(self, chunk: str) -> str:
        """The part of a chunk that goes on to the caller."""
        # A marker is for Pipecat, and must not wait for the end of a sentence.
        words = chunk if self._words else chunk.lstrip(f"{_MARKERS} ")
        marker = chunk[: len(chunk) - len(words)]
        if not marker.strip():
            marker, words = "", chunk
        text = self._heard(marker + self._screen.feed(self._leaks.feed(words)))
        # Pipecat releases text that lacked a turn marker only as the reply ends.
        return text + self.finish() if self.ended.is_set() else text

    def finish(self) -> str:
        """The speech that was held back in case it was a call."""
        self.ended.set()
        (text, leaked), self._leaks = self._leaks.close(), LeakFilter(self._names)
        self._leaked += leaked
        return self._heard(self._screen.feed(text) + self._screen.close())

    def take_calls(self, calls: Sequence[FunctionCallFromLLM]) -> None:
        """Keep the calls, so that the rules decide which of them run."""
        for call in calls:
            name, arguments, call_id = call.function_name, call.arguments, call.tool_call_id
            # Some servers give every call the same id, or none.
            is_usable = call_id and call_id not in self._used_ids
            self._used_ids.add(call_id)
            self.calls.append(ToolCall(name, arguments, *[call_id] * bool(is_usable)))

    def note(self, frame: Frame) -> None:
        """Keep what a later request needs from any other frame."""
        if isinstance(frame, LLMMarkerResponseFrame):
            self._waits |= bool(frame.marker and frame.kind != "complete")
        elif isinstance(frame, LLMMessagesAppendFrame):
            self._reasoning += [m for m in frame.messages if isinstance(m, LLMSpecificMessage)]
        elif isinstance(frame, LLMThoughtStartFrame):
            self._thought = {"type": "thought", "text": ""}
            if frame.append_to_context and frame.llm:
                self._reasoning.append(LLMSpecificMessage(frame.llm, self._thought))
        elif isinstance(frame, LLMThoughtTextFrame):
            self._thought["text"] += frame.text
        elif isinstance(frame, LLMThoughtEndFrame):
            self._thought["signature"] = frame.signature

    def reply(self) -> Reply:
        """The whole reply. Calls written as text count only when there are no real ones."""
        text = "".join(self._words)
        waits = self._waits or text.startswith(tuple(_MARKERS[1:]))
        calls = self.calls or self._leaked
        ids = frozenset(call.id for call in calls)
        reasoning = [Reasoning(kept.llm, kept.message, ids) for kept in self._reasoning]
        words = "" if waits else text.lstrip(_MARKERS)
        withheld = self._screen.withheld and not waits
        return Reply(words, calls, self.failed, waits, reasoning, withheld)

    def _heard(self, text: str) -> str:
        text = text if self._words else text.lstrip()
        if text:
            self._words.append(text)
            if not self.speech.has_words and text.strip(f"{_MARKERS} "):
                self.speech.has_words = True
                self._on_words()
        return text
