"""Gets a decision from a model, whether or not its provider can force a tool call."""

import asyncio
import json
import re
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import replace

from loguru import logger

from pipecat_unmute.model import Json, ModelCall, ModelRequest, Tool, ToolCall
from pipecat_unmute.runtime.failures import describe, is_one_off, status_of
from pipecat_unmute.runtime.leaks import LeakFilter
from pipecat_unmute.steps import wording
from pipecat_unmute.steps.actions import Verdict
from pipecat_unmute.values.schema import strict

_MAX_PROSE = 200


class Judge:
    """Asks one model for one call's decisions.

    Args:
        model: Who answers.
        forced: Whether to try a forced tool call before asking for JSON.
    """

    def __init__(self, model: ModelCall, *, forced: bool = True) -> None:
        self.model = model
        # What this provider has been found to accept. Each is learnt from one wasted request.
        self._forced = forced
        self._with_schema = True
        self._ignored_the_call = False

    async def decide(self, request: ModelRequest, seconds: float) -> Verdict:
        """A call of one of the request's tools, or why there is none. Never raises."""
        try:
            # SDK timeouts are per attempt, and Gemini rejects any under ten seconds.
            async with asyncio.timeout(seconds):
                return await self._decide(request)
        except TimeoutError:
            return "timed_out"
        except Exception as error:
            logger.warning(f"A check failed with {describe(error)}, and changes nothing.")
            return "failed"

    async def _decide(self, request: ModelRequest) -> Verdict:
        if self._forced and not self._ignored_the_call:
            try:
                verdict, has_prose = await self._ask_for_call(request)
                if verdict or not has_prose:
                    self._ignored_the_call = False
                    return verdict or "failed"
            except Exception as error:
                if not _is_rejection(error):
                    raise
                self._forced = is_one_off(error)
        try:
            return await self._ask_for_json(request)
        except Exception as error:
            if not (self._with_schema and _is_rejection(error)):
                raise
            self._with_schema = False
            return await self._ask_for_json(request)

    async def _ask_for_call(self, request: ModelRequest) -> tuple[ToolCall | None, bool]:
        names = [tool.name for tool in request.tools]
        leaks = LeakFilter(names)
        prose = ""
        calls: list[ToolCall] = []
        async with aclosing(self.model.stream(request)) as parts:
            async for part in parts:
                if isinstance(part, ToolCall):
                    calls.append(part)
                    continue
                prose += leaks.feed(part)
                # Noted at once, as the prose may go on until the time runs out.
                self._ignored_the_call = bool(prose.strip())
                if len(prose) > _MAX_PROSE:
                    break
        calls = calls or leaks.close()[1]
        calls = [call for call in calls if call.name in names and isinstance(call.arguments, dict)]
        # A model that answers both ways is in doubt.
        calls.sort(key=lambda call: call.name != "not_yet")
        return calls[0] if calls else None, bool(prose.strip())

    async def _ask_for_json(self, request: ModelRequest) -> Verdict:
        names = [tool.name for tool in request.tools]
        schema = _decision_schema(request.tools)
        note = wording.DECIDE_AS_JSON.format(schema=json.dumps(schema, ensure_ascii=False))
        as_json = replace(
            request,
            system=f"{request.system}\n\n{note}",
            tools=(),
            must_call=False,
            response_schema=schema if self._with_schema else None,
        )
        # Without an enforced schema the object may come in a code fence.
        found = re.search(r"\{.*\}", await text_of(self.model, as_json), re.DOTALL)
        answer = json.loads(found[0]) if found else {}
        if answer.get("decision") not in names:
            return "failed"
        return ToolCall(answer["decision"], dict(answer.get("values") or {}))


async def text_of(model: ModelCall, request: ModelRequest) -> str:
    """A whole answer's words."""
    return "".join([part async for part in model.stream(request) if isinstance(part, str)])


def _decision_schema(tools: Sequence[Tool]) -> Json:
    """One tool's name, and the arguments of any of them."""
    arguments: Json = {}
    for tool in tools:
        arguments |= tool.parameters["properties"]
    return {
        "type": "object",
        "properties": {
            "decision": {"type": "string", "enum": [tool.name for tool in tools]},
            "values": strict({"type": "object", "properties": arguments}),
        },
        "required": ["decision", "values"],
        "additionalProperties": False,
    }


def _is_rejection(error: Exception) -> bool:
    return status_of(error) in (400, 422) or is_one_off(error)
