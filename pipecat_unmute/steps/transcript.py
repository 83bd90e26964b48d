"""The conversation that each request sees."""

import json
from collections.abc import Sequence
from copy import copy
from itertools import islice
from typing import Any

from pipecat_unmute.model import Json, Reasoning, Recap, ToolCall, call_message, result_message
from pipecat_unmute.steps.visit import Visit
from pipecat_unmute.values.store import as_content


class Transcript:
    """The app's messages as the turn began, then what the turn has added.

    The app's own transcript gets speech only after it played, so a turn keeps its own additions.
    Built-in calls are among them, and only the visit that made one ever sees it.
    """

    def __init__(self) -> None:
        self._base: list[Any] = []
        self._added: list[tuple[Any, Visit | None]] = []
        self._generation = 0

    @property
    def position(self) -> tuple[int, int]:
        """Where the next message will go."""
        return self._generation, len(self._added)

    @property
    def ends_on_instruction(self) -> bool:
        """Whether the app's last message is its own words to the model."""
        return bool(self._base) and _is_instruction(self._base[-1])

    def replace(self, messages: Sequence[Any]) -> None:
        """Start a turn from the app's messages."""
        self._base = list(messages)
        self._added = []
        self._generation += 1

    def with_messages(self, messages: Sequence[Any]) -> Transcript:
        """A copy in which a turn has started from these messages."""
        other = copy(self)
        other.replace(messages)
        return other

    def add_notes(self, messages: Sequence[Any]) -> None:
        """Take in the instructions that a tool wrote to the app's messages during this turn."""
        known = {id(message) for message in (*self._base, *(added for added, _ in self._added))}
        for message in messages:
            if _is_instruction(message) and id(message) not in known:
                self.add(message)

    def add(self, message: Any, only_for: Visit | None = None) -> None:
        """Add a message to this turn."""
        self._added.append((message, only_for))

    def withdraw(self, text: str) -> None:
        """Take back a line that this turn added. It leaves a gap, so that positions stay true."""
        line = ({"role": "assistant", "content": text}, None)
        if line in self._added:
            self._added[len(self._added) - 1 - self._added[::-1].index(line)] = (None, None)

    def add_call(self, call: ToolCall, result: object, only_for: Visit | None = None) -> None:
        """Add a call with its result, so that neither is ever seen alone."""
        # A turn that began while the tool ran has the host's placeholder for it.
        self._base = [m for m in self._base if not isinstance(m, dict) or _call_ids(m) != {call.id}]
        arguments = json.dumps(call.arguments, default=str)
        self.add(call_message(call.id, call.name, arguments), only_for)
        self.add(result_message(call.id, as_content(result)), only_for)

    def view(self, visit: Visit) -> list[Any]:
        """The messages for a visit's replies."""
        history = visit.step.spec.history if visit.step else "all"
        # Another visit's message leaves a gap, so that positions stay true.
        added = [message if owner in (None, visit) else None for message, owner in self._added]
        messages = self._base + added
        first = self._first_heard(messages, visit)
        kept: list[Any] = []
        # Going backwards, this tells whether the turn that a message is in has a kept call.
        leads_to_call = False
        for index in reversed(range(len(messages))):
            message = messages[index]
            if isinstance(message, Reasoning):
                # Providers reject reasoning whose call is gone, and calls whose reasoning is.
                if leads_to_call:
                    kept.append(message)
            elif not isinstance(message, dict):
                if message and index >= first:
                    kept.append(message)
            elif ids := _call_ids(message):
                if history == "all" or ids <= visit.call_ids:
                    kept.append(message)
                    leads_to_call = True
                elif _is_spoken(message) and index >= first:
                    kept.append({"role": "assistant", "content": message["content"]})
            elif index >= first or (_is_instruction(message) and not isinstance(message, Recap)):
                kept.append(message)
                if message["role"] == "user":
                    leads_to_call = False
        return kept[::-1]

    def spoken(self, visit: Visit) -> list[Json]:
        """The part of `view` that was said aloud."""
        said = filter(_is_spoken, self.view(visit))
        return [{"role": message["role"], "content": message["content"]} for message in said]

    def latest_speech(self, count: int) -> list[tuple[str, str]]:
        """The role and the words of the last spoken messages before this turn's reply."""
        said = islice(filter(_is_spoken, reversed(self._base)), count)
        return [(message["role"], _text_of(message)) for message in said][::-1]

    def _first_heard(self, messages: list[Any], visit: Visit) -> int:
        """Where the speech that a step's `history` allows begins."""
        history = visit.step.spec.history if visit.step else "all"
        summary_failed = visit.summary == ""
        if history in ("none", "summary") and not summary_failed:
            return self._first_own(messages, visit)
        if isinstance(history, int):
            own = self._first_own(messages, visit)
            before = [index for index in range(own) if _is_spoken(messages[index])][-history:]
            return before[0] if before else own
        return 0

    def _first_own(self, messages: list[Any], visit: Visit) -> int:
        """Where a visit's own messages begin."""
        generation, offset = visit.began_at
        if generation == self._generation:
            return len(self._base) + offset
        # The app may have rewritten its messages since, so the visit's turns are counted back.
        said = [index for index in range(len(self._base)) if _is_spoken(messages[index])]
        callers = [index for index in said if messages[index]["role"] == "user"]
        first = callers[-visit.turns :][0] if visit.turns and callers else len(self._base)
        opening = [index for index in said if index < first][-1:]
        is_opening = visit.is_open and opening and opening[0] not in callers
        return opening[0] if is_opening else first


def _is_instruction(message: object) -> bool:
    return isinstance(message, dict) and message["role"] in ("system", "developer")


def _is_spoken(message: object) -> bool:
    return (
        isinstance(message, dict)
        and message["role"] in ("user", "assistant")
        and bool(message.get("content"))
    )


def _text_of(message: Json) -> str:
    content = message["content"]
    return content if isinstance(content, str) else " ".join(p.get("text", "") for p in content)


def _call_ids(message: Json) -> set[str] | None:
    if message["role"] == "tool":
        return {message["tool_call_id"]}
    calls = message.get("tool_calls")
    return {call["id"] for call in calls} if calls else None
