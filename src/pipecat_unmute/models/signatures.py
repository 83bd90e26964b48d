"""Puts a model's signed reasoning where its provider expects it."""

from collections.abc import Sequence
from typing import Any

from pipecat.processors.aggregators.llm_context import LLMSpecificMessage

from pipecat_unmute.models.private import Service
from pipecat_unmute.steps import wording

_THOUGHTS = ("thought", "reasoning")
_PLACEHOLDER = b"skip_thought_signature_validator"


def signed(messages: Sequence[Any], llm: Service | None = None) -> list[Any]:
    """A request's messages, as this service's provider accepts them."""
    start = next((n for n in range(len(messages), 0, -1) if _role(messages[n - 1]) == "user"), 0)
    # Earlier turns hold the thoughts behind built-in calls that are gone, and none is needed.
    earlier = [message for message in messages[:start] if _type(message) not in _THOUGHTS]
    turn: list[Any] = []
    for message in messages[start:]:
        # A thought comes before the words that it led to.
        place = len(turn)
        while place and _type(message) in _THOUGHTS and _role(turn[place - 1]) == "assistant":
            place -= 1
        turn.insert(place, message)
    thinking = getattr(llm and llm.settings, "thinking", None)
    if turn and getattr(thinking, "type", "") == "enabled" and _type(turn[0]) != "thought":
        # Claude goes on only with a turn that began by thinking, which a call of ours did not.
        turn.append({"role": "user", "content": wording.NO_NEW_WORDS})
    return _for_gemini(earlier + turn)


def _for_gemini(messages: list[Any]) -> list[Any]:
    """Pipecat applies signatures in order, and moves an unsigned call into an earlier turn."""
    signatures = [m for m in messages if _type(m) == "thought_signature"]
    if not signatures:
        return messages
    by_call = {m.message["bookmark"].get("function_call"): m for m in signatures}
    result: list[Any] = []
    for message in messages:
        if _role(message) and (calls := message.get("tool_calls")):
            call_id, is_parallel = calls[-1]["id"], result and _role(result[-1]) == "tool"
            if call_id in by_call:
                result.append(by_call[call_id])
            elif not is_parallel:
                mark = {"signature": _PLACEHOLDER, "bookmark": {"function_call": call_id}}
                result.append(LLMSpecificMessage(signatures[0].llm, signatures[0].message | mark))
        if _type(message) != "thought_signature":
            result.append(message)
    return result


def _role(message: Any) -> object:
    return message["role"] if isinstance(message, dict) else None


def _type(message: Any) -> object:
    body = getattr(message, "message", None)
    return body.get("type") if isinstance(body, dict) else None
