"""OpenAI chat completions, and the servers that imitate it."""

import json

from pipecat.services.ollama.llm import OLLamaLLMService
from pipecat.services.openai.llm import OpenAILLMService

from pipecat_unmute import ModelRequest, Tool

from .base import ANSWER_TOKENS, PROMPT_TOKENS, Server, called, pieces, require, require_strict

_USAGE = {
    "prompt_tokens": PROMPT_TOKENS,
    "completion_tokens": ANSWER_TOKENS,
    "total_tokens": PROMPT_TOKENS + ANSWER_TOKENS,
}


class Chat(Server):
    path = "/chat/completions"

    def connect(self, kind=OpenAILLMService, **settings):
        key = {} if kind is OLLamaLLMService else {"api_key": "test"}
        return kind(base_url=self.url, settings=kind.Settings(**settings), **key)

    def read(self, body, headers):
        system, *messages = body["messages"]
        require(system["role"] == "system", "the prompt must come first")
        require(body.get("tools") != [], "tools must not be an empty list")
        tools = [Tool(**tool["function"]) for tool in body.get("tools", ())]
        needs_tools = body.keys() & {"tool_choice", "parallel_tool_calls"}
        require(tools or not needs_tools, "tool options need tools")
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
        forced = body.get("tool_choice") == "required"
        return ModelRequest(
            system["content"], messages, tools, forced, schema and require_strict(schema)
        )

    def whole(self, text, calls):
        message = {"role": "assistant", "content": text}
        return {"choices": [{"index": 0, "message": message}], "usage": _USAGE}

    def events(self, text, calls, first_index=0):
        deltas = [{"content": piece} for piece in pieces(text)]
        for index, call in enumerate(calls, first_index):
            arguments = call.arguments
            arguments = arguments if isinstance(arguments, str) else json.dumps(arguments)
            head = called(f"call_{next(self.ids)}", call.name, arguments[:3])
            tail = {"function": {"arguments": arguments[3:]}}
            deltas += [{"tool_calls": [{"index": index} | half]} for half in (head, tail)]
        for delta in deltas:
            yield {"id": "answer", "choices": [{"index": 0, "delta": delta}]}
        last = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if calls else "stop"}
        yield {"id": "answer", "choices": [last]}
        yield {"id": "answer", "choices": [], "usage": _USAGE}
