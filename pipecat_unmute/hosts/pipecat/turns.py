"""Puts a request's messages in the order of roles that its provider needs."""

from collections.abc import Collection, Sequence
from typing import Any

from pipecat_unmute.hosts.pipecat.quirks import Quirk
from pipecat_unmute.model import Json, Note

_OPENING = "(Automatic note: the conversation so far follows.)"
_INSTRUCTIONS = ("system", "developer")


def role_of(message: Any) -> object:
    """A message's role. One in a provider's own form has none."""
    return message.get("role") if isinstance(message, dict) else None


def in_turns(messages: Sequence[Any], quirks: Collection[Quirk]) -> list[Any]:
    """The same conversation, as a provider with these quirks accepts it."""
    result = [*messages]
    if Quirk.ALTERNATES in quirks:
        result = _alternating(result)
    if Quirk.ALTERNATES in quirks or Quirk.USER_FIRST in quirks:
        roles = (role for role in map(role_of, result) if role not in (None, *_INSTRUCTIONS))
        if next(roles, None) == "assistant":
            result.insert(0, Note(role="user", content=_OPENING))
    return result


def _alternating(messages: Sequence[Any]) -> list[Any]:
    result: list[Any] = []
    for message in messages:
        if role_of(message) in _INSTRUCTIONS:
            message = {**message, "role": "user"}
        role = role_of(message)
        before = role_of(result[-1]) if result else None
        if role == before and role in ("user", "assistant"):
            message = _joined(result.pop(), message)
        elif (before, role) == ("tool", "user"):
            # A result does not end the assistant's turn. Some providers reject a blank one.
            result.append({"role": "assistant", "content": "."})
        result.append(message)
    return result


def _joined(first: Json, second: Json) -> Json:
    contents = [content for message in (first, second) if (content := message.get("content"))]
    if all(isinstance(content, str) for content in contents):
        return first | second | {"content": "\n\n".join(contents)}
    return first | second | {"content": [part for c in contents for part in _parts(c)]}


def _parts(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content
