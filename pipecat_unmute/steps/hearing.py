"""What the call has heard from the caller and from tools, in the form that code weighs."""

from collections import deque
from itertools import takewhile
from typing import Any

from pipecat_unmute import limits
from pipecat_unmute.ledger import Ledger
from pipecat_unmute.model import ToolCall
from pipecat_unmute.steps.plan import Plan
from pipecat_unmute.steps.route import Route
from pipecat_unmute.steps.transcript import Transcript
from pipecat_unmute.values.evidence import Exchange
from pipecat_unmute.values.language import fold
from pipecat_unmute.values.mentions import Mentions
from pipecat_unmute.values.results import leaves
from pipecat_unmute.values.store import plain
from pipecat_unmute.values.utterance import Utterance, split_sentences

_MAX_LEAVES = 2000


class Hearing:
    """Reads the latest speech, each message once.

    Attributes:
        returned: The latest values that tools returned when they succeeded.
        from_tools: The fields whose saved value only a tool could know.
    """

    def __init__(self, transcript: Transcript, ledger: Ledger[Any]) -> None:
        self._transcript = transcript
        self._ledger = ledger
        self._read: dict[str, Mentions] = {}
        self.returned: deque[Any] = deque(maxlen=_MAX_LEAVES)
        self.from_tools: set[str] = set()
        # How many of the caller's latest messages can be evidence. None means all.
        self._own_turns: int | None = None

    def understand(self, text: str) -> Mentions:
        """The words and mentions in a text."""
        reader = self._ledger.reader
        text = text[-limits.MAX_TURN_CHARS :]
        if text not in self._read or self._read[text].reader != reader:
            if len(self._read) > 2 * limits.CHECK_MESSAGES:
                oldest = next(iter(self._read))
                del self._read[oldest]
            self._read[text] = Mentions(Utterance(text, reader.language.phrases), reader)
        return self._read[text]

    def exchanges(self) -> list[Exchange]:
        """The caller's latest turns, oldest first, each with what the agent had just said."""
        found = []
        line = ""
        for role, text in self._transcript.latest_speech(limits.CHECK_MESSAGES):
            if role == "user":
                found.append(Exchange(self.understand(line), self.understand(text)))
            line = text if role == "assistant" else ""
        return found if self._own_turns is None else found[-self._own_turns :]

    def note_turns(self, count: int) -> None:
        """The caller has added so many messages."""
        if self._own_turns is not None:
            self._own_turns += count

    def start_afresh(self, turns: int) -> None:
        """A new order begins. The caller's words before their last turns were about the old one."""
        self._own_turns = max(turns, 1)

    def without_questions(self, said: Mentions) -> Mentions:
        """Words without the sentences that only ask, such as "Are you open on Friday?"."""
        if not said.utterance.asks:
            return said
        sentences = split_sentences(said.utterance.text)
        kept = (text for text in sentences if not self.understand(text).utterance.only_asks)
        return self.understand(" ".join(kept))

    def last_words(self, turns: int = 1) -> str:
        """The caller's last turns, as one text."""
        speech = self._transcript.latest_speech(max(limits.CHECK_MESSAGES, 2 * turns))
        said = [text for role, text in speech if role == "user"]
        return "; ".join(said[-turns:]) if turns else ""

    def turns_since_agent_spoke(self) -> int:
        """How many of the caller's messages follow the agent's last words."""
        speech = reversed(self._transcript.latest_speech(limits.CHECK_MESSAGES))
        return len(list(takewhile(lambda message: message[0] == "user", speech)))

    def latest(self, turns: int = 1) -> Mentions:
        """`last_words`, understood."""
        return self.understand(self.last_words(turns))

    def note_result(self, call: ToolCall, data: Any) -> None:
        """Keep what a tool returned. What it only echoed is still the model's word."""
        given = {fold(str(leaf)) for _, leaf in leaves(plain(call.arguments))}
        found = (leaf for _, leaf in leaves(data))
        self.returned.extend(leaf for leaf in found if fold(str(leaf)) not in given)

    def note_resumed(self, plan: Plan, route: Route) -> None:
        """A snapshot does not say who gave a value in a step with tools. Assume that a tool did."""
        for task in self._ledger.record.tasks:
            for step in plan.steps.get(task, ()):
                if step.tools and route.is_done(step):
                    for name, value in route.answers(step).items():
                        self.note_saved(name, value, by_a_tool=not step.is_tool_input(name))

    def note_saved(self, name: str, value: object, *, by_a_tool: bool) -> None:
        """Note who may change a saved value.

        The caller may change a slot that a tool offered, but not its price or its verdict.
        """
        is_a_figure = isinstance(value, int | float) or str(value).replace(".", "", 1).isdecimal()
        if by_a_tool and is_a_figure:
            self.from_tools.add(name)
        else:
            self.from_tools.discard(name)
