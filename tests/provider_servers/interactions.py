"""Gemini's Interactions API. Its service is in Pipecat 1.19, and not in 1.15."""

import json

import pytest
from google.genai.types import HttpOptions

from pipecat_unmute import ModelRequest, Tool

from .base import Server, called, pieces


class Interactions(Server):
    path = "/v1beta/interactions"

    def connect(self, **settings):
        module = pytest.importorskip("pipecat.services.google.interactions.llm")
        kind, http = module.GoogleInteractionsLLMService, HttpOptions(base_url=self.url)
        return kind(api_key="test", http_options=http, settings=kind.Settings(**settings))

    def read(self, body, headers):
        messages = []
        for step in body["input"]:
            match step["type"]:
                case "user_input" | "model_output":
                    role = "user" if step["type"] == "user_input" else "assistant"
                    messages += [{"role": role, "content": c["text"]} for c in step["content"]]
                case "function_call":
                    if not (messages and "tool_calls" in messages[-1]):
                        messages.append({"role": "assistant", "tool_calls": []})
                    call = called(step["id"], step["name"], json.dumps(step["arguments"]))
                    messages[-1]["tool_calls"].append(call)
                case "function_result":
                    result = {"tool_call_id": step["call_id"], "content": str(step["result"])}
                    messages.append({"role": "tool"} | result)
        tools = [Tool(t["name"], t["description"], t["parameters"]) for t in body.get("tools", ())]
        schema = body.get("response_format", {}).get("schema")
        return ModelRequest(body["system_instruction"], messages, tools, response_schema=schema)

    def whole(self, text, calls):
        steps = [{"type": "model_output", "content": [{"type": "text", "text": text}]}]
        return {"id": "1", "model": "test", "status": "completed", "steps": steps}

    def events(self, text, calls):
        steps = [({"type": "model_output"}, pieces(text))] if text else []
        for call in calls:
            made = {"id": f"call_{next(self.ids)}", "name": call.name, "arguments": call.arguments}
            steps.append(({"type": "function_call"} | made, []))
        for index, (step, words) in enumerate(steps):
            yield {"event_type": "step.start", "index": index, "step": step}
            for word in words:
                delta = {"type": "text", "text": word}
                yield {"event_type": "step.delta", "index": index, "delta": delta}
            yield {"event_type": "step.stop", "index": index}
        yield {"event_type": "interaction.completed", "interaction": self.whole("", [])}
