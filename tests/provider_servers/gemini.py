"""Gemini, which signs its calls as Gemini 3 does."""

import base64
import json
import re

from google.genai.types import HttpOptions
from pipecat.services.google.llm import GoogleLLMService

from pipecat_unmute import ModelRequest, Tool

from .base import ANSWER_TOKENS, PROMPT_TOKENS, Server, called, pieces, require

PLACEHOLDER = "skip_thought_signature_validator"
_KEYWORDS = {"type", "description", "enum", "properties", "required", "items", "anyOf", "any_of"}
_USAGE = {"promptTokenCount": PROMPT_TOKENS, "candidatesTokenCount": ANSWER_TOKENS}


class Gemini(Server):
    path = "/v1beta/models/{method}"

    def connect(self, **settings):
        http = HttpOptions(base_url=self.url)
        settings = GoogleLLMService.Settings(**settings)
        return GoogleLLMService(api_key="test", http_options=http, settings=settings)

    def streams(self, http, body):
        return "stream" in http.match_info["method"]

    def error(self, refusal):
        return {"error": {"code": refusal.status, "message": str(refusal), "status": "FAILED"}}

    def read(self, body, headers):
        require(int(headers.get("X-Server-Timeout", 10)) >= 10, "the least deadline is 10 s")
        contents, messages = body["contents"], []
        for index, content in enumerate(contents):
            parts, role = content["parts"], "assistant" if content["role"] == "model" else "user"
            messages += [{"role": role, "content": p["text"]} for p in parts if "text" in p]
            if calls := [part["functionCall"] for part in parts if "functionCall" in part]:
                require(index, "a call must come after a user turn")
                after = contents[index + 1]["parts"] if contents[index + 1 :] else []
                require(len(after) == len(calls), "a turn's calls are answered in one turn")
                signed = (PLACEHOLDER, _seal(calls[0]["name"], calls[0]["args"]))
                require(signature(parts[0]) in signed, "a turn's first call needs its signature")
                made = [called(c["id"], c["name"], json.dumps(c["args"])) for c in calls]
                messages.append({"role": "assistant", "tool_calls": made})
            for result in (p["functionResponse"] for p in parts if "functionResponse" in p):
                text = json.dumps(result["response"])
                messages.append({"role": "tool", "tool_call_id": result["id"], "content": text})
        tools = [
            Tool(tool["name"], tool["description"], _in_subset(tool["parameters"]))
            for group in body.get("tools", ())
            for tool in group["functionDeclarations"]
        ]
        mode = body.get("toolConfig", {}).get("functionCallingConfig", {}).get("mode")
        schema = body["generationConfig"].get("responseJsonSchema")
        require(not (schema and tools), "a response schema cannot go with tools")
        system = body["systemInstruction"]["parts"][0]["text"]
        return ModelRequest(system, messages, tools, mode == "ANY", schema)

    def whole(self, text, calls):
        return _chunk([{"text": text}], finishReason="STOP")

    def events(self, text, calls):
        yield from (_chunk([{"text": piece}]) for piece in pieces(text))
        parts = [{"functionCall": {"name": c.name, "args": c.arguments}} for c in calls]
        # The signature is on the first call, or else on a last part with no text.
        seal = _seal(calls[0].name, calls[0].arguments) if calls else "speech"
        parts = parts or [{"text": ""}]
        parts[0]["thoughtSignature"] = base64.b64encode(seal.encode()).decode()
        yield _chunk(parts, finishReason="STOP")


def signature(part):
    return base64.urlsafe_b64decode(part.get("thoughtSignature", "")).decode()


def _seal(name, arguments):
    return f"{name} {json.dumps(arguments, sort_keys=True)}"


def _chunk(parts, **more):
    candidate = {"content": {"role": "model", "parts": parts}} | more
    return {"candidates": [candidate], "usageMetadata": _USAGE}


def _in_subset(schema):
    require(schema.keys() <= _KEYWORDS, f"unknown keywords {schema.keys() - _KEYWORDS}")
    options = schema.get("anyOf") or schema.get("any_of") or []
    require("type" in schema or options, "a schema needs a type")
    require(("items" in schema) == (schema.get("type") == "ARRAY"), "an array needs items")
    require("enum" not in schema or schema["type"] == "STRING", "only strings can be an enum")
    properties = schema.get("properties", {})
    require({*schema.get("required", ())} <= {*properties}, "a required property is not defined")
    require(all(re.fullmatch(r"[a-zA-Z_]\w{0,63}", name) for name in properties), "bad name")
    for inner in (*properties.values(), *options, *filter(None, [schema.get("items")])):
        _in_subset(inner)
    return schema
