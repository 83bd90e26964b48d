"""Anthropic's Messages API."""

import json

from anthropic import AsyncAnthropic
from pipecat.services.anthropic.llm import AnthropicLLMService

from pipecat_unmute import ModelRequest, Tool

from .base import ANSWER_TOKENS, PROMPT_TOKENS, Server, called, pieces, require, require_strict

_USAGE = {"input_tokens": PROMPT_TOKENS, "output_tokens": ANSWER_TOKENS}


class Claude(Server):
    path = "/v1/messages"

    def __init__(self, model, **options):
        super().__init__(model, **options)
        # What had been read before each thought, by its signature.
        self._read_before = {}

    async def answer(self, body, headers):
        answer = await super().answer(body, headers)
        self._answered = body
        if answer and body.get("tool_choice", {}).get("disable_parallel_tool_use"):
            return answer[0], answer[1][:1]
        return answer

    def connect(self, **settings):
        kind = AnthropicLLMService
        if self.thinks is True:
            settings["thinking"] = kind.ThinkingConfig(type="enabled", budget_tokens=1024)
        client = AsyncAnthropic(api_key="test", base_url=self.url)
        return kind(api_key="test", client=client, settings=kind.Settings(**settings))

    def read(self, body, headers):
        require(body.get("tool_choice", {}).get("type") not in ("any", "tool"), "no forced calls")
        require("temperature" not in body, "the temperature cannot be set")
        require(body["tools"] or "tool_choice" not in body, "a tool choice needs tools")
        messages, turn = [], []
        for index, message in enumerate(body["messages"]):
            role, blocks = message["role"], _blocks(message["content"])
            for block in blocks:
                if block["type"] == "text":
                    require(block["text"].strip(), "a text block must not be blank")
                    messages.append({"role": role, "content": block["text"]})
                elif block["type"] == "tool_result":
                    result = {"tool_call_id": block["tool_use_id"], "content": block["content"]}
                    messages.append({"role": "tool"} | result)
                elif block["type"] == "thinking":
                    require(block["signature"] == f"signed {block['thinking']}", "bad signature")
                    is_bound = self._read_before[block["signature"]] == _prefix(body, index)
                    require(is_bound, "a thinking block is bound to a different conversation")
            if uses := [block for block in blocks if block["type"] == "tool_use"]:
                made = [called(use["id"], use["name"], json.dumps(use["input"])) for use in uses]
                messages.append({"role": "assistant", "tool_calls": made})
            if role == "assistant":
                turn += blocks
            elif blocks[-1]["type"] != "tool_result":
                turn = []
        if self.thinks is True and turn:
            require(turn[0]["type"] == "thinking", "a turn that uses tools must start by thinking")
        tools = [Tool(t["name"], t["description"], t["input_schema"]) for t in body["tools"]]
        schema = body.get("output_config", {}).get("format", {}).get("schema")
        system = "".join(block["text"] for block in _blocks(body["system"]))
        return ModelRequest(
            system, messages, tools, response_schema=schema and require_strict(schema)
        )

    def whole(self, text, calls):
        content = [{"type": "text", "text": text}] if text else []
        return {"type": "message", "role": "assistant", "content": content, "usage": _USAGE}

    def events(self, text, calls):
        blocks = []
        if self.thinks:
            thought = f"thought {next(self.ids)}"
            self._read_before[f"signed {thought}"] = _prefix(self._answered)
            deltas = [
                {"type": "thinking_delta", "thinking": thought},
                {"type": "signature_delta", "signature": f"signed {thought}"},
            ]
            blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
        if text:
            deltas = [{"type": "text_delta", "text": piece} for piece in pieces(text)]
            blocks.append(({"type": "text", "text": ""}, deltas))
        for call in calls:
            use = {"type": "tool_use", "id": f"toolu_{next(self.ids)}", "name": call.name}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
            blocks.append((use | {"input": {}}, [delta]))
        yield {"type": "message_start", "message": self.whole("", [])}
        for index, (block, deltas) in enumerate(blocks):
            yield {"type": "content_block_start", "index": index, "content_block": block}
            yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
            yield {"type": "content_block_stop", "index": index}
        stop = {"stop_reason": "tool_use" if calls else "end_turn"}
        yield {"type": "message_delta", "delta": stop, "usage": _USAGE}
        yield {"type": "message_stop"}


def _blocks(content):
    """Content as blocks, without the cache marks, which move from one request to the next."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [{key: block[key] for key in block if key != "cache_control"} for block in content]


def _prefix(body, end=None):
    messages = [(m["role"], _blocks(m["content"])) for m in body["messages"][:end]]
    return _blocks(body["system"]), body["tools"], messages
