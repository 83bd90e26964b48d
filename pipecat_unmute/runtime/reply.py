"""Collects one reply as it streams, and lets through only what may be spoken."""

from collections.abc import Callable, Collection
from typing import Any

from pipecat_unmute.model import Reasoning, ToolCall
from pipecat_unmute.runtime.leaks import LeakFilter
from pipecat_unmute.runtime.reasoning import ReasoningSplitter, Stretch
from pipecat_unmute.steps.actions import Ask, Reply
from pipecat_unmute.steps.screen import SpeechStream


class ReplyReader:
    """The answer to one `Ask`.

    Args:
        tool_names: The tools whose calls the model might write as text.
        used_ids: The ids of the call's earlier tool calls. This reply's are added.
        on_words: Called when the reply turns out to speak.

    Attributes:
        text: The words that have been let through, without any tagged reasoning.
        calls: The tool calls so far.
        failed: Set it if the provider reports a failure without raising.
        waits: Set it if the model chose to let the caller finish their sentence.
        reasoning: Add the provider's messages that must precede the calls in later requests.
    """

    def __init__(
        self,
        ask: Ask,
        tool_names: Collection[str],
        used_ids: set[str],
        on_words: Callable[[], None],
    ) -> None:
        self.ask = ask
        self.text = ""
        self.calls: list[ToolCall] = []
        self.failed = False
        self.waits = False
        self.reasoning: list[Any] = []
        self._tool_names = tool_names
        self._used_ids = used_ids
        self._on_words = on_words
        self._leaks = LeakFilter(tool_names)
        self._splitter = ReasoningSplitter()
        self._screen = SpeechStream(ask.screen)
        self._written_calls: list[ToolCall] = []

    def feed(self, chunk: str) -> str:
        """Take some of the model's text, and return what can be spoken now."""
        return "".join(map(self._read, self._splitter.feed(chunk)))

    def flush(self) -> str:
        """The text is over. Return what was held back, as far as it can be spoken."""
        last = self._splitter.close()
        spoken = "" if last.is_reasoning else self._read(last)
        rest, written_calls = self._leaks.close()
        self._written_calls += written_calls
        self._leaks = LeakFilter(self._tool_names)
        spoken += self._let_through(self._screen.feed(rest) + self._screen.close())
        # Reasoning that never closed goes last, or the app would strip the speech with it.
        return spoken + last.text if last.is_reasoning else spoken

    def add_call(self, call: ToolCall) -> None:
        """Take a tool call. The rules decide later whether it runs."""
        # Some servers give every call the same id, or none.
        if not call.id or call.id in self._used_ids:
            call = ToolCall(call.name, call.arguments)
        self._used_ids.add(call.id)
        self.calls.append(call)

    def result(self) -> Reply:
        """The whole reply. Calls written as text count only when there are no real ones."""
        calls = self.calls or self._written_calls
        call_ids = frozenset(call.id for call in calls)
        return Reply(
            text="" if self.waits else self.text,
            calls=calls,
            failed=self.failed,
            waits=self.waits,
            reasoning=[Reasoning(message, call_ids) for message in self.reasoning],
            withheld=self._screen.withheld and not self.waits,
        )

    def _read(self, stretch: Stretch) -> str:
        if stretch.is_reasoning:
            # It is neither speech nor a call, and is passed on for the app to strip.
            return stretch.text
        return self._let_through(self._screen.feed(self._leaks.feed(stretch.text)))

    def _let_through(self, words: str) -> str:
        if words.strip() and not self.text.strip():
            self._on_words()
        self.text += words
        return words
