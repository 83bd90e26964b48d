"""Counts the caller's new messages. Comparing contexts would mistake a rewrite for one."""

from typing import Any

from pipecat.frames.frames import Frame, LLMContextUserTurnFrame, LLMMessagesAppendFrame
from pipecat.processors.aggregators.llm_response_universal import LLMUserAggregator


class CallerWords:
    """Watches the user aggregator for spoken and typed turns."""

    def __init__(self, user: LLMUserAggregator) -> None:
        # Messages that no turn has taken. The stranded ones lost their context frame.
        self._count = 0
        self._stranded = 0
        # The user messages at the last `take`, or None before the first.
        self._seen: list[Any] | None = None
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
        said = [m for m in messages if isinstance(m, dict) and m["role"] == "user"]
        count = self._count or self._count_appended(said)
        self._seen = said
        self._count = 0
        self._stranded = 0
        return count

    def _count_appended(self, said: list[Any]) -> int:
        """A text app may append to the context itself. A rewritten context holds nothing new."""
        if self._seen is None:
            # Any app may append a message to start the call.
            return 0
        if not self._seen:
            return len(said)
        for count, message in enumerate(reversed(said)):
            if message is self._seen[-1]:
                return count
        return 0

    def _typed(self, _: object, frame: Frame) -> None:
        if isinstance(frame, LLMMessagesAppendFrame):
            self._count += sum(m["role"] == "user" for m in frame.messages if isinstance(m, dict))

    def _spoken(self, _: object, frame: Frame) -> None:
        if isinstance(frame, LLMContextUserTurnFrame) and not frame.speculation:
            # It is sent both ways, and only the first of the pair counts.
            sibling = frame.broadcast_sibling_id
            if not sibling or frame.id < sibling:
                self._count += 1
