"""What must hold in every call, judged from events and requests alone."""

from collections.abc import Sequence
from typing import Any

from pipecat_unmute import CallState, Dropped, Event, Held, ModelRequest, Saved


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


def check_ending(events: Sequence[Event], state: CallState[Any]) -> None:
    """Every held value was saved, replaced or reported, and no saved value vanished."""
    held: str | None = None
    saved: dict[str, Any] = {}
    for event in events:
        if isinstance(event, Held):
            assert held in (None, event.step), "a hold outlived its step"
            held = event.step
        elif isinstance(event, Saved):
            assert not (event.source == "call_end" and event.confirmed), "confirmed at the end"
            saved |= event.values
        elif isinstance(event, Dropped) and event.reason == "step_skipped":
            saved = {name: value for name, value in saved.items() if name not in event.values}
        if isinstance(event, Saved | Dropped) and event.step == held:
            held = None
    assert held is None, "a held value vanished"
    assert state.values.model_dump(exclude_none=True) == saved, "the state is not what was saved"
    restored = CallState.restore(type(state.values), state.snapshot())
    assert restored.snapshot() == state.snapshot(), "the snapshot does not round-trip"
