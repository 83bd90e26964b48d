"""What must hold in every call, judged from events and requests alone."""

from collections.abc import Sequence
from datetime import date
from typing import Any

from generated_calls import world
from pipecat_unmute import (
    CallState,
    ClosingToolEnded,
    ClosingToolStarted,
    Dropped,
    Event,
    Held,
    ModelRequest,
    Saved,
)

_SPOKEN: dict[str, object] = {
    **{word: word for word in ("small", "large", "ribbon", "one", "R2")},
    "January 5": date(2027, 1, 5),
    "January 8": date(2027, 1, 8),
}


class Witness:
    """Hears the call, and knows from the caller's labels what they gave and what they agreed to."""

    def __init__(self) -> None:
        self._given: set[object] = {"noon", "R1"}  # The tools return these.
        self._line = ""
        self._answers: list[world.Words] = []
        self._has_spoken_since = False

    def agent_said(self, text: str) -> None:
        assert world.NOTE not in text, "a note was spoken"
        if "a yes or a no" not in text:
            self._line = text
        self._has_spoken_since = True

    def caller_said(self, words: world.Words) -> None:
        self._given.update(words.gives)
        self._answers = [words] if self._has_spoken_since else [*self._answers, words]
        self._has_spoken_since = False
        if words.agrees:
            self._given.update(v for said, v in _SPOKEN.items() if said in self._line)

    def check_confirmed(self, event: Saved) -> None:
        assert self._given >= {*event.values.values()}, "confirmed with no evidence"
        if event.source == "early":
            said = {value for words, value in _SPOKEN.items() if words in self._line}
            assert said >= {*event.values.values()}, "an early value was confirmed unheard"
            assert self._answers[-1].agrees, "an early value was confirmed without a yes"

    def has_just_given(self, event: Saved) -> bool:
        """Whether the caller's last words hold these values, as those of a correction do."""
        return {*event.values.values()} <= {*self._answers[-1].gives}

    def check_agreed(self) -> None:
        assert self._line.startswith("Shall I pay"), "it ran with no read-back"
        # Words that mean nothing get "yes or no?", and the caller may answer before they hear it.
        unclear = ("Bananas.", "Small.") if "small" in self._line else ("Bananas.",)
        answers = [words for words in self._answers if words.text not in unclear]
        assert answers and all(words.agrees for words in answers), "it ran without a yes"


def check_request(request: ModelRequest) -> None:
    """No provider would reject it."""
    names = [tool.name for tool in request.tools]
    assert len(names) == len({*names}), "a tool is offered twice"
    chat = [m for m in request.messages if m["role"] not in ("system", "developer")]
    assert not chat or not chat[0].get("tool_calls"), "it opens on a call"
    assert request.messages[-1]["role"] != "assistant", "it ends on the model's turn"
    awaited: list[str] = []
    for message in request.messages:
        if message["role"] == "tool":
            assert awaited and awaited.pop(0) == message["tool_call_id"], "a result has no call"
        else:
            assert not awaited, "a call has no result"
            awaited = [call["id"] for call in message.get("tool_calls", ())]
            assert awaited or message["content"].strip(), "a message is blank"
    assert not awaited, "a call has no result"


def check_closing_tools(events: Sequence[Event]) -> None:
    """Within a run, a closing tool starts again only after a result that is plainly a failure."""
    outcome = "failed"
    for event in events:
        if isinstance(event, ClosingToolStarted):
            assert outcome in ("failed", "succeeded"), "a tool in doubt ran again"
            outcome = "running"
        elif isinstance(event, ClosingToolEnded):
            outcome = event.outcome


def check_ending(events: Sequence[Event], state: CallState[Any]) -> None:
    """Every held value was saved, replaced or reported, and no saved value vanished."""
    check_closing_tools(events)
    held: set[str] = set()
    saved: dict[str, Any] = {}
    confirmed: set[str] = set()
    # Saved early or with no evidence, and so perhaps undone at the hang-up.
    unsure: set[str] = set()
    for event in events:
        if isinstance(event, Held):
            held.add(event.step)
        elif isinstance(event, Saved):
            assert not (event.source == "call_end" and event.confirmed), "confirmed at the end"
            saved |= event.values
            unsure -= event.values.keys()
            confirmed = (confirmed - event.values.keys()) | {
                *(event.values if event.confirmed else ())
            }
        elif isinstance(event, Dropped) and event.reason == "step_skipped":
            saved = {name: value for name, value in saved.items() if name not in event.values}
        elif isinstance(event, Dropped) and event.reason in ("no_evidence", "not_agreed"):
            unsure |= event.values.keys() - confirmed
        if isinstance(event, Saved | Dropped):
            held.discard(event.step)
    assert not held, "a held value vanished"
    for name, value in state.values:
        # A new order starts without the last one's values, which stay in its run.
        is_cleared = value is None and any(name in run.values for run in state.runs)
        assert name in unsure or is_cleared or value == saved.get(name), "it is not what was saved"
        assert name in confirmed or not state.is_confirmed(name), "confirmed with no event"
    in_doubt = {e.step for e in events if isinstance(e, Dropped) and e.reason.startswith("tool_")}
    assert in_doubt >= {doubt.step for doubt in state.in_doubt}, "a doubt was not reported"
    restored = CallState.restore(type(state.values), state.snapshot())
    assert restored.snapshot() == state.snapshot(), "the snapshot does not round-trip"
