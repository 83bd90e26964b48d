"""Gemini's thought signatures, for the calls that no Gemini reply made."""

from collections.abc import Sequence
from typing import Any

from pipecat.processors.aggregators.llm_context import LLMSpecificMessage

_PLACEHOLDER = b"skip_thought_signature_validator"


def signed(messages: Sequence[Any]) -> list[Any]:
    """Sign each unsigned call, or Pipecat's adapter moves it back into an earlier signed turn."""
    signatures = [m for m in messages if isinstance(m, LLMSpecificMessage) and _call_of(m)]
    if not signatures:
        return list(messages)
    known = set(map(_call_of, signatures))
    result: list[Any] = []
    for message in messages:
        calls = message.get("tool_calls") if isinstance(message, dict) else None
        is_parallel = result and isinstance(result[-1], dict) and result[-1]["role"] == "tool"
        if calls and calls[0]["id"] not in known and not is_parallel:
            mark = {"signature": _PLACEHOLDER, "bookmark": {"function_call": calls[0]["id"]}}
            result.append(
                LLMSpecificMessage(signatures[0].llm, {"type": "thought_signature"} | mark)
            )
        result.append(message)
    return result


def _call_of(message: LLMSpecificMessage) -> object:
    body = message.message
    return body.get("bookmark", {}).get("function_call") if isinstance(body, dict) else None
