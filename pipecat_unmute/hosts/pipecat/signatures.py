"""Puts a model's signed reasoning where its provider expects it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from pipecat.processors.aggregators.llm_context import LLMSpecificMessage

from pipecat_unmute.hosts.pipecat.private import Service
from pipecat_unmute.hosts.pipecat.turns import role_of
from pipecat_unmute.model import Json, Note, Reasoning
from pipecat_unmute.steps import wording

_THOUGHTS = ("thought", "reasoning")
_SIGNATURE = "thought_signature"
_PLACEHOLDER = b"skip_thought_signature_validator"


@dataclass(frozen=True, repr=False)
class Basis:
    """All that a model had read when it began to think."""

    system: str
    tools: Sequence[Json]
    messages: Sequence[Any]


@dataclass
class BoundThought(LLMSpecificMessage):
    """A thought that its provider takes back only after the same `basis`."""

    basis: Basis | None = field(default=None, repr=False)


def for_the_rules(messages: Sequence[Any]) -> list[Any]:
    """A context's messages, with each provider's reasoning marked as such."""
    kinds = (*_THOUGHTS, _SIGNATURE)
    return [m if isinstance(m, dict) or _type(m) not in kinds else Reasoning(m) for m in messages]


def signed(messages: Sequence[Any], llm: Service, system: str, tools: Sequence[Json]) -> list[Any]:
    """A request's messages, as this service's provider accepts them."""
    result = _without_stale_thoughts(_with_thoughts_before_calls(messages), system, tools)
    if getattr(getattr(llm.settings, "thinking", None), "type", None) == "enabled":
        turn = [*takewhile(lambda message: role_of(message) != "user", reversed(result))]
        if turn and _type(turn[-1]) != "thought":
            # Claude goes on only with a turn that began by thinking, so this one is closed.
            result.append(Note(role="user", content=wording.NO_NEW_WORDS))
    return _for_gemini(result)


def _with_thoughts_before_calls(messages: Sequence[Any]) -> list[Any]:
    """Only this turn's thoughts are kept. Those in the app's context may have lost their calls."""
    unplaced = [m for m in messages if isinstance(m, Reasoning) and _type(m.message) in _THOUGHTS]
    result: list[Any] = []
    for message in messages:
        if isinstance(message, Reasoning):
            if _type(message.message) not in _THOUGHTS:
                result.append(message.message)
            continue
        if unplaced and (call_id := _call_id(message)):
            # A thought goes before the reply's words too.
            place = len(result)
            while place and role_of(result[place - 1]) == "assistant":
                place -= 1
            result[place:place] = [t.message for t in unplaced if call_id in t.call_ids]
            unplaced = [thought for thought in unplaced if call_id not in thought.call_ids]
        result.append(message)
    return result


def _without_stale_thoughts(messages: list[Any], system: str, tools: Sequence[Json]) -> list[Any]:
    """Claude rejects a thought once a new step has changed the prompt, but can do without it."""
    result: list[Any] = []
    for message in messages:
        if not isinstance(message, BoundThought):
            result.append(message)
            continue
        # One reply may hold several thoughts.
        end = len(result)
        while end and _type(result[end - 1]) == "thought":
            end -= 1
        if message.basis == Basis(system, tools, result[:end]):
            result.append(LLMSpecificMessage(message.llm, message.message))
    return result


def _for_gemini(messages: list[Any]) -> list[Any]:
    """Pipecat applies signatures in order, and moves an unsigned call into an earlier turn."""
    signatures = [m for m in messages if _type(m) == _SIGNATURE]
    if not signatures:
        return messages
    by_call = {m.message["bookmark"].get("function_call"): m for m in signatures}
    result: list[Any] = []
    for message in messages:
        if call_id := _call_id(message):
            is_parallel = result and role_of(result[-1]) == "tool"
            if call_id in by_call:
                result.append(by_call[call_id])
            elif not is_parallel:
                mark = {"signature": _PLACEHOLDER, "bookmark": {"function_call": call_id}}
                result.append(LLMSpecificMessage(signatures[0].llm, signatures[0].message | mark))
        if _type(message) != _SIGNATURE:
            result.append(message)
    return result


def _call_id(message: Any) -> object:
    calls = message.get("tool_calls") if isinstance(message, dict) else None
    return calls and calls[-1]["id"]


def _type(message: Any) -> object:
    body = getattr(message, "message", None)
    return body.get("type") if isinstance(body, dict) else None
