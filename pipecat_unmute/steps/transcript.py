"""The conversation that each request sees."""

import json
from collections.abc import Sequence
from itertools import islice
from typing import Any

from pipecat_unmute.model import Json, ToolCall
from pipecat_unmute.steps.visit import Visit
from pipecat_unmute.values.store import plain

_REASONING = ("thought", "thought_signature", "reasoning")


class Transcript:
    """The app's messages as the turn began, then what the turn has added.

    The app's own transcript gets speech only after it played, so a turn keeps its own additions.
    Built-in calls are among them, and only the visit that made one ever sees it.
    """

    def __init__(self) -> None:
        self._base: list[Any] = []
        self._added: list[tuple[Any, Visit | None]] = []
        self._generation = 0
        self._caller_latest: Json | None = None

    @property
    def position(self) -> tuple[int, int]:
        """Where the next message will go."""
        return self._generation, len(self._added)

    def count_appended(self, messages: Sequence[Any]) -> int:
        """How many user messages follow the last one seen. None do in a rewritten context."""
        said = _with_role(messages, "user")
        for count, message in enumerate(reversed(said)):
            if message is self._caller_latest:
                return count
        return 0 if self._caller_latest else len(said)

    def replace(self, messages: Sequence[Any]) -> None:
        """Start a turn from the app's messages."""
        self._caller_latest = next(reversed(_with_role(messages, "user")), None)
        self._base, self._added = list(messages), []
        self._generation += 1

    def add_notes(self, messages: Sequence[Any]) -> None:
        """Take in the instructions that a tool wrote to the app's messages during this turn."""
        known = {id(message) for message in (*self._base, *(added for added, _ in self._added))}
        for message in _with_role(messages, "system", "developer"):
            if id(message) not in known:
                self.add(message)

    def add(self, message: Any, only_for: Visit | None = None) -> None:
        """Add a message to this turn."""
        self._added.append((message, only_for))

    def add_call(self, call: ToolCall, result: object, only_for: Visit | None = None) -> None:
        """Add a call with its result, so that neither is ever seen alone."""
        # A turn that began while the tool ran has Pipecat's placeholder for it.
        self._base = [m for m in self._base if not isinstance(m, dict) or _call_ids(m) != {call.id}]
        function = {"name": call.name, "arguments": json.dumps(call.arguments, default=str)}
        made = {"id": call.id, "type": "function", "function": function}
        self.add({"role": "assistant", "tool_calls": [made]}, only_for)
        self.add({"role": "tool", "content": as_content(result), "tool_call_id": call.id}, only_for)

    def view(self, visit: Visit) -> list[Any]:
        """The messages for a visit's replies."""
        history = visit.step.spec.history if visit.step else "all"
        messages = self._base + [m if o in (None, visit) else None for m, o in self._added]
        first = 0
        if history in ("none", "summary") and visit.summary != "":
            first = self._first_own(messages, visit)
        elif isinstance(history, int):
            own = self._first_own(messages, visit)
            before = [index for index in range(own) if _is_spoken(messages[index])][-history:]
            first = before[0] if before else own
        kept: list[Any] = []
        before_call = False
        for index in range(len(messages) - 1, -1, -1):
            message = messages[index]
            if not isinstance(message, dict):
                # Providers reject reasoning whose call is gone, and calls whose reasoning is.
                if message and (before_call if _is_reasoning(message) else index >= first):
                    kept.append(message)
            elif ids := _call_ids(message):
                if history == "all" or ids <= visit.call_ids:
                    kept.append(message)
                    before_call = True
                elif _is_spoken(message) and index >= first:
                    kept.append({"role": "assistant", "content": message["content"]})
            elif index >= first or message["role"] in ("system", "developer"):
                kept.append(message)
                before_call &= message["role"] != "user"
        return kept[::-1]

    def spoken(self, visit: Visit) -> list[Json]:
        """The part of `view` that was said aloud."""
        said = filter(_is_spoken, self.view(visit))
        return [{"role": message["role"], "content": message["content"]} for message in said]

    def latest_speech(self, count: int) -> list[tuple[str, str]]:
        """The role and the words of the last spoken messages before this turn's reply."""
        said = islice(filter(_is_spoken, reversed(self._base)), count)
        return [(message["role"], _text_of(message)) for message in said][::-1]

    def _first_own(self, messages: list[Any], visit: Visit) -> int:
        generation, offset = visit.began_at
        if generation == self._generation:
            return len(self._base) + offset
        said = [index for index in range(len(self._base)) if _is_spoken(messages[index])]
        callers = [index for index in said if messages[index]["role"] == "user"]
        first = callers[-visit.turns :][0] if visit.turns and callers else len(self._base)
        opening = [index for index in said if index < first][-1:]
        is_opening = visit.opened and opening and opening[0] not in callers
        return opening[0] if is_opening else first


def as_content(result: object) -> str:
    """A tool's result as a message holds it."""
    return json.dumps(plain(result), ensure_ascii=False)


def _with_role(messages: Sequence[Any], *roles: str) -> list[Json]:
    return [m for m in messages if isinstance(m, dict) and m["role"] in roles]


def _is_spoken(message: object) -> bool:
    return (
        isinstance(message, dict)
        and message["role"] in ("user", "assistant")
        and bool(message.get("content"))
    )


def _text_of(message: Json) -> str:
    content = message["content"]
    return content if isinstance(content, str) else " ".join(p.get("text", "") for p in content)


def _is_reasoning(message: Any) -> bool:
    return isinstance(message.message, dict) and message.message.get("type") in _REASONING


def _call_ids(message: Json) -> set[str] | None:
    if message["role"] == "tool":
        return {message["tool_call_id"]}
    calls = message.get("tool_calls")
    return {call["id"] for call in calls} if calls else None
