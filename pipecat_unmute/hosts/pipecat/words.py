"""Counts the caller's new messages. Comparing contexts would mistake a rewrite for one."""

from typing import Any

from pipecat.frames.frames import Frame, LLMContextUserTurnFrame, LLMMessagesAppendFrame
from pipecat.processors.aggregators.llm_response_universal import LLMUserAggregator

from pipecat_unmute.steps.transcript import Transcript


class CallerWords:
    """Watches the user aggregator for spoken and typed turns."""

    def __init__(self, user: LLMUserAggregator, transcript: Transcript) -> None:
        self._transcript = transcript
        self._count = self._stranded = 0
        self._has_begun = False
        user.add_event_handler("on_before_process_frame", self._typed)
        user.add_event_handler("on_before_push_frame", self._spoken)

    @property
    def turn_is_coming(self) -> bool:
        """Whether there are words whose context frame is still on its way to the LLM."""
        return self._count > self._stranded

    def interrupted(self) -> None:
        """The LLM's queue was emptied, with any context frame in it."""
        self._stranded = self._count

    def take(self, messages: list[Any]) -> int:
        """How many of these messages are the caller's, and new."""
        count = self._count
        # A text app may append to the context itself. So may any app, to start the call.
        if not count and self._has_begun:
            count = self._transcript.count_appended(messages)
        self._has_begun = True
        self._count = self._stranded = 0
        return count

    def _typed(self, _: object, frame: Frame) -> None:
        if isinstance(frame, LLMMessagesAppendFrame):
            self._count += sum(m["role"] == "user" for m in frame.messages if isinstance(m, dict))

    def _spoken(self, _: object, frame: Frame) -> None:
        if isinstance(frame, LLMContextUserTurnFrame) and not frame.speculation:
            # It is sent both ways, and only the first of the pair counts.
            self._count += frame.id < (frame.broadcast_sibling_id or frame.id + 1)
