"""OpenAI Responses, over HTTP and over a websocket."""

import json

from aiohttp import web
from pipecat.services.openai.responses.llm import (
    OpenAIResponsesHttpLLMService,
    OpenAIResponsesLLMService,
)

from pipecat_unmute import ModelRequest, Tool

from .base import (
    ANSWER_TOKENS,
    PROMPT_TOKENS,
    Refusal,
    Server,
    called,
    pieces,
    require,
    require_strict,
)

_USAGE = {
    "input_tokens": PROMPT_TOKENS,
    "output_tokens": ANSWER_TOKENS,
    "total_tokens": PROMPT_TOKENS + ANSWER_TOKENS,
}


class Responses(Server):
    path = "/responses"

    def connect(self, **settings):
        return OpenAIResponsesHttpLLMService(**self._options(settings))

    def _options(self, settings):
        kind = OpenAIResponsesHttpLLMService
        if self.thinks:
            settings |= {"model": "gpt-5.1", "reasoning": kind.ReasoningConfig(effort="low")}
        return {"api_key": "test", "base_url": self.url, "settings": kind.Settings(**settings)}

    def read(self, body, headers):
        messages, items = [], body["input"]
        for item, after in zip(items, [*items[1:], {}], strict=True):
            match item.get("type"):
                case "reasoning":
                    follows = after.get("type") == "function_call"
                    follows |= after.get("role") == "assistant"
                    require(follows, "reasoning must be followed by what it led to")
                case "function_call":
                    if not (messages and "tool_calls" in messages[-1]):
                        messages.append({"role": "assistant", "tool_calls": []})
                    call = called(item["call_id"], item["name"], item["arguments"])
                    messages[-1]["tool_calls"].append(call)
                case "function_call_output":
                    result = {"tool_call_id": item["call_id"], "content": item["output"]}
                    messages.append({"role": "tool"} | result)
                case _:
                    messages.append(item)
        tools = [Tool(t["name"], t["description"], t["parameters"]) for t in body.get("tools", ())]
        for tool in body.get("tools", ()):
            required = {*tool["parameters"].get("required", ())}
            has_optional = tool["parameters"]["properties"].keys() - required
            is_loose = tool.get("strict") is False
            # Pipecat adds its own tools for cancelling, which this library does not write.
            is_loose |= tool["name"].startswith("cancel_")
            require(is_loose or not has_optional, "a strict tool has no optional parameters")
        schema = body.get("text", {}).get("format", {}).get("schema")
        forced = body.get("tool_choice") == "required"
        return ModelRequest(
            body["instructions"], messages, tools, forced, schema and require_strict(schema)
        )

    def whole(self, text, calls):
        number, output = next(self.ids), []
        if self.thinks:
            thought = {"id": f"rs_{number}", "summary": [], "encrypted_content": "sealed"}
            output.append({"type": "reasoning"} | thought)
        if text:
            content = [{"type": "output_text", "text": text, "annotations": []}]
            output.append({"type": "message", "role": "assistant", "content": content})
        for call in calls:
            ids = {"id": f"fc_{next(self.ids)}", "call_id": f"call_{next(self.ids)}"}
            made = {"name": call.name, "arguments": json.dumps(call.arguments)}
            output.append({"type": "function_call"} | ids | made)
        return {"id": f"resp_{number}", "model": "test", "output": output, "usage": _USAGE}

    def events(self, text, calls):
        response = self.whole(text, calls)
        for item in response["output"]:
            yield {"type": "response.output_item.added", "item": item}
            for piece in pieces(text) if item["type"] == "message" else ():
                yield {"type": "response.output_text.delta", "delta": piece}
            yield {"type": "response.output_item.done", "item": item}
        yield {"type": "response.completed", "response": response}


class ResponsesSocket(Responses):
    def connect(self, **settings):
        ws_url = f"ws{self.url.removeprefix('http')}{self.path}"
        return OpenAIResponsesLLMService(ws_url=ws_url, **self._options(settings))

    def route(self, router):
        super().route(router)
        router.add_get(self.path, self._socket)

    async def _socket(self, http):
        socket, earlier = web.WebSocketResponse(), {None: []}
        await socket.prepare(http)
        async for message in socket:
            body = message.json()
            body["input"] = earlier[body.get("previous_response_id")] + body["input"]
            try:
                events = [*self.events(*await self.answer(body, http.headers, "websocket"))]
                response = events[-1]["response"]
                earlier[response["id"]] = body["input"] + [*map(_as_input, response["output"])]
            except Refusal as refusal:
                events = [{"type": "error"} | self.error(refusal)]
            for event in events:
                await socket.send_json(event | {"stream_id": body["stream_id"]})
        return socket


def _as_input(item):
    is_speech = item["type"] == "message"
    return {"role": "assistant", "content": item["content"][0]["text"]} if is_speech else item
