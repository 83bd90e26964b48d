"""Providers that speak OpenAI's chat format, each with rules of its own."""

import asyncio
from dataclasses import replace
from itertools import pairwise

from pipecat.services.groq.llm import GroqLLMService
from pipecat.services.mistral.llm import MistralLLMService
from pipecat.services.ollama.llm import OLLamaLLMService

from .base import Refusal, require
from .chat import Chat


class Groq(Chat):
    """Checks tools before a generation, and the calls after it."""

    def connect(self, kind=GroqLLMService, **settings):
        return super().connect(kind, **settings)

    def read(self, body, headers):
        request = super().read(body, headers)
        for tool in request.tools:
            is_valid = tool.parameters["properties"] or "required" not in tool.parameters
            require(is_valid, "'required' present but 'properties' is missing")
        return request

    async def answer(self, body, headers):
        answer = await super().answer(body, headers)
        tools = {t["function"]["name"]: t["function"]["parameters"] for t in body.get("tools", ())}
        for call in answer[1] if answer else ():
            if call.name not in tools or not _nulls_fit(call.arguments, tools[call.name]):
                raise Refusal("Tool call validation failed.", code="tool_use_failed")
        return answer


class Proxy(Chat):
    """Wants what Groq rejects."""

    def read(self, body, headers):
        request = super().read(body, headers)
        require(all("required" in t.parameters for t in request.tools), "required must be a list")
        return request


class Ollama(Chat):
    """Serves one request at a time, and ignores `tool_choice`."""

    def __init__(self, model, **options):
        super().__init__(model, **options | {"forcing": "ignores"})
        self._slot = asyncio.Lock()

    def connect(self, kind=OLLamaLLMService, **settings):
        return super().connect(kind, **settings)

    async def answer(self, body, headers):
        async with self._slot:
            return await super().answer(body, headers)


class Nova(Chat):
    """Amazon Nova behind a proxy."""

    def connect(self, **settings):
        return super().connect(**{"model": "us.amazon.nova-lite-v1:0"} | settings)

    def read(self, body, headers):
        request = super().read(body, headers)
        is_first = request.messages[0]["role"] == "user"
        require(is_first, "A conversation must start with a user message.")
        return request


class Gemma(Chat):
    """vLLM with a chat template that counts turns."""

    def connect(self, **settings):
        return super().connect(**{"model": "google/gemma-3-12b-it"} | settings)

    def read(self, body, headers):
        request = super().read(body, headers)
        roles = [message["role"] for message in request.messages]
        pairs = [*pairwise(["assistant", *roles])]
        allowed = {"user": ["assistant"], "assistant": ["user", "tool"]}
        allowed["tool"] = ["assistant", "tool"]
        is_valid = roles[0] == "user" and all(after in allowed[one] for one, after in pairs)
        require(is_valid, "Conversation roles must alternate user/assistant/user/assistant/...")
        return replace(request, messages=[*_by_paragraph(request.messages)])


class Mistral(Gemma):
    """Begins each answer with the calls that the conversation already holds."""

    def connect(self, **settings):
        return Chat.connect(self, MistralLLMService, **settings)

    def read(self, body, headers):
        messages = [message for message in body["messages"] if not message.get("prefix")]
        self._old_calls = [call for m in messages for call in m.get("tool_calls") or ()]
        return super().read(body | {"messages": messages}, headers)

    def events(self, text, calls):
        for index, call in enumerate(self._old_calls):
            yield {"choices": [{"index": 0, "delta": {"tool_calls": [{"index": index} | call]}}]}
        yield from super().events(text, calls, first_index=len(self._old_calls))


def _by_paragraph(messages):
    """A kit model knows each line by itself, where a real one reads a joined message."""
    for message in messages:
        if message["role"] == "user":
            yield from (message | {"content": part} for part in message["content"].split("\n\n"))
        else:
            yield message


def _nulls_fit(value, schema):
    if "anyOf" in schema:
        return any(_nulls_fit(value, option) for option in schema["anyOf"])
    if value is None or schema.get("type") == "null":
        return value is None and schema.get("type") == "null"
    inner = schema.get("properties", {})
    return all(_nulls_fit(value[name], inner[name]) for name in inner if name in value)
