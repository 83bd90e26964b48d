"""Puts a model's signed reasoning where its provider expects it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from pipecat.processors.aggregators.llm_context import LLMSpecificMessage

from pipecat_unmute.hosts.pipecat.private import Service
from pipecat_unmute.steps import wording

_THOUGHTS = ("thought", "reasoning")
_PLACEHOLDER = b"skip_thought_signature_validator"


@dataclass
class Reasoning(LLMSpecificMessage):
    """A provider's message, with the ids of the calls that it led to."""

    call_ids: frozenset[str] = frozenset()


def signed(messages: Sequence[Any], llm: Service) -> list[Any]:
    """A request's messages, as this service's provider accepts them."""
    # Only this turn's thoughts are needed. Those in the app's context may have lost their calls.
    thoughts = [m for m in messages if isinstance(m, Reasoning) and _type(m) in _THOUGHTS]
    result: list[Any] = []
    for message in messages:
        if thoughts and (call_id := _call_id(message)):
            place = len(result)
            while place and _role(result[place - 1]) == "assistant":
                place -= 1
            result[place:place] = [thought for thought in thoughts if call_id in thought.call_ids]
            thoughts = [thought for thought in thoughts if call_id not in thought.call_ids]
        if _type(message) not in _THOUGHTS:
            result.append(message)
    if getattr(getattr(llm.settings, "thinking", None), "type", None) == "enabled":
        turn = [*takewhile(lambda message: _role(message) != "user", reversed(result))]
        if turn and _type(turn[-1]) != "thought":
            # Claude goes on only with a turn that began by thinking, so this one is closed.
            result.append({"role": "user", "content": wording.NO_NEW_WORDS})
    return _for_gemini(result)


def _for_gemini(messages: list[Any]) -> list[Any]:
    """Pipecat applies signatures in order, and moves an unsigned call into an earlier turn."""
    signatures = [m for m in messages if _type(m) == "thought_signature"]
    if not signatures:
        return messages
    by_call = {m.message["bookmark"].get("function_call"): m for m in signatures}
    result: list[Any] = []
    for message in messages:
        if call_id := _call_id(message):
            is_parallel = result and _role(result[-1]) == "tool"
            if call_id in by_call:
                result.append(by_call[call_id])
            elif not is_parallel:
                mark = {"signature": _PLACEHOLDER, "bookmark": {"function_call": call_id}}
                result.append(LLMSpecificMessage(signatures[0].llm, signatures[0].message | mark))
        if _type(message) != "thought_signature":
            result.append(message)
    return result


def _call_id(message: Any) -> object:
    calls = message.get("tool_calls") if isinstance(message, dict) else None
    return calls and calls[-1]["id"]


def _role(message: Any) -> object:
    return message["role"] if isinstance(message, dict) else None


def _type(message: Any) -> object:
    body = getattr(message, "message", None)
    return body.get("type") if isinstance(body, dict) else None
