"""Spares OpenAI requests the SDK's walk through every message and tool.

That walk only copies plain JSON, yet it is a fifth of a request's CPU and grows with the call.
The SDK sends `extra_body` as it is, so the bytes on the wire hold the same JSON.
"""

from types import FunctionType
from typing import Any

from pipecat_unmute.models.private import Service, is_a
from pipecat_unmute.models.protocol import Json


def send_as_plain_json(llm: Service) -> None:
    """Move a service's messages and tools to `extra_body`, if nothing else reads them."""
    if not is_a(llm, "BaseOpenAILLMService"):
        return
    from openai.resources.chat.completions import AsyncCompletions
    from pipecat.services.openai.base_llm import BaseOpenAILLMService

    # A subclass's own request, or a tracer that has wrapped the SDK, expects them in place.
    create = vars(AsyncCompletions)["create"]
    is_wrapped = (
        type(create) is not FunctionType or create.__globals__["__package__"] != "openai._utils"
    )
    service: Any = llm
    if (
        is_wrapped
        or type(service).get_chat_completions is not BaseOpenAILLMService.get_chat_completions
    ):
        return
    build = service.build_chat_completion_params

    def build_plain(params_from_context: Any) -> Json:
        params: Json = build(params_from_context)
        lists = [key for key in ("messages", "tools") if type(params.get(key)) is list]
        # As tuples, they are also spared the SDK's search of the body for large media.
        moved = {key: tuple(params.pop(key)) for key in lists}
        return {"messages": []} | params | {"extra_body": moved | (params.get("extra_body") or {})}

    service.build_chat_completion_params = build_plain
