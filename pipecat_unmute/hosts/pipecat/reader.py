"""Reads one reply from the frames that carry it."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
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
from pipecat.processors.aggregators.llm_context import LLMContext, LLMSpecificMessage

from pipecat_unmute.hosts.pipecat.playback import Sound
from pipecat_unmute.hosts.pipecat.quirks import Quirk
from pipecat_unmute.hosts.pipecat.side import RequestContext, tools_of
from pipecat_unmute.hosts.pipecat.signatures import BoundThought
from pipecat_unmute.hosts.pipecat.tool_forms import without_added_nulls
from pipecat_unmute.model import ToolCall
from pipecat_unmute.runtime import ReplyReader

# Pipecat's turn-completion markers. The caller has more to say after the last two.
_MARKERS = "●◐○"
_WAIT_MARKERS = ("◐", "○")


class FrameReader:
    """Gives a service's frames to the driver's reader.

    Attributes:
        quirks: What the request allowed for.
        began: The response's start frame has come.
        ended: Set once its end frame has.
    """

    def __init__(self, reply: ReplyReader, context: LLMContext, quirks: Collection[Quirk]) -> None:
        self.reply = reply
        self.quirks = quirks
        self.sound = Sound(reply.ask.speech)
        self.began = False
        self.ended = asyncio.Event()
        self._context = context
        self._basis = context.basis if isinstance(context, RequestContext) else None
        # Other servers use one id for different calls, so there an old id proves nothing.
        self._repeats = _finished_ids(context) if Quirk.REPEATS_CALLS in quirks else set()
        self._has_output = False
        self._thought: dict[str, Any] = {"text": ""}

    def speakable(self, chunk: str) -> str:
        """The part of a chunk that goes on down the pipeline."""
        marker = self._leading_marker(chunk)
        if marker.lstrip().startswith(_WAIT_MARKERS):
            self.reply.waits = True
        text = self._output(marker + self.reply.feed(chunk.removeprefix(marker)))
        # Pipecat releases text that lacked a turn marker only as the reply ends.
        return text + self.finish() if self.ended.is_set() else text

    def finish(self) -> str:
        """The speech that was held back until the reply's end."""
        self.ended.set()
        return self._output(self.reply.flush())

    def take_calls(self, calls: Sequence[FunctionCallFromLLM]) -> None:
        """Keep the calls, so that the rules decide which of them run."""
        for call in calls:
            if call.tool_call_id in self._repeats:
                continue
            self.reply.add_call(
                ToolCall(call.function_name, self._arguments(call), call.tool_call_id)
            )

    def note(self, frame: Frame) -> None:
        """Keep what a later request needs from any other frame."""
        reasoning = self.reply.reasoning
        if isinstance(frame, LLMMarkerResponseFrame):
            if frame.marker and frame.kind != "complete":
                self.reply.waits = True
        elif isinstance(frame, LLMMessagesAppendFrame):
            reasoning += [m for m in frame.messages if isinstance(m, LLMSpecificMessage)]
        elif isinstance(frame, LLMThoughtStartFrame):
            self._thought = {"type": "thought", "text": ""}
            if frame.append_to_context and frame.llm:
                reasoning.append(self._thought_of(frame.llm))
        elif isinstance(frame, LLMThoughtTextFrame):
            self._thought["text"] += frame.text
        elif isinstance(frame, LLMThoughtEndFrame):
            self._thought["signature"] = frame.signature

    def _arguments(self, call: FunctionCallFromLLM) -> Mapping[str, Any]:
        if Quirk.REJECTS_NULLS in self.quirks and isinstance(call.arguments, Mapping):
            for schema in tools_of(self._context):
                if schema.name == call.function_name:
                    return without_added_nulls(call.arguments, schema)
        return call.arguments

    def _thought_of(self, llm: str) -> LLMSpecificMessage:
        if self._basis:
            return BoundThought(llm, self._thought, self._basis)
        return LLMSpecificMessage(llm, self._thought)

    def _leading_marker(self, chunk: str) -> str:
        """A marker is for Pipecat, and must not wait for the end of a sentence."""
        if self._has_output:
            return ""
        marker = chunk.removesuffix(chunk.lstrip(f"{_MARKERS} "))
        return marker if marker.strip() else ""

    def _output(self, text: str) -> str:
        if not self._has_output:
            text = text.lstrip()
            self._has_output = bool(text)
        if text.strip(f"{_MARKERS} "):
            self.sound.has_words = True
        return text


def _finished_ids(context: LLMContext) -> set[object]:
    return {
        m["tool_call_id"] for m in context.messages if isinstance(m, dict) and m["role"] == "tool"
    }
