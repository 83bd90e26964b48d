"""What the servers share: a kit model answers, and a broken rule is a 400."""

import asyncio
import itertools
import json
import re
from dataclasses import dataclass, replace

from aiohttp import web

from pipecat_unmute import ModelRequest, Tool, ToolCall
from pipecat_unmute.steps import wording
from provider_servers.prompts import as_the_kit_reads_it, needed_to_finish

PROMPT_TOKENS, ANSWER_TOKENS = 100, 7
_JSON_NOTE = wording.DECIDE_AS_JSON.partition("{schema}")[0]


class Refusal(Exception):
    def __init__(self, message, status=400, code=None, retry_after=None):
        super().__init__(message)
        self.status, self.code = status, code
        self.retry_after = retry_after


class BrokenRule(Refusal):
    pass


def require(condition, rule):
    if not condition:
        raise BrokenRule(rule)


@dataclass
class Seen:
    """One request, as it came over the wire and as the model reads it."""

    body: dict
    request: ModelRequest
    transport: str

    @property
    def kind(self):
        if self.request.must_call:
            return "forced"
        if _JSON_NOTE in self.request.system:
            return "json" if self.request.response_schema else "loose json"
        return "reply"


class Server:
    """One provider on 127.0.0.1.

    Attributes:
        forcing: What it does with a forced call: "honours", "ignores" or "rejects".
        takes_schemas: Whether it accepts a response schema.
        fault: Maps a `Seen` to a status, "hang", "garbage", "prose", "empty", a `Refusal`, an
            `asyncio.Event` to wait for, or None.
        broken: The rules that requests broke.
    """

    path = ""

    def __init__(self, model, *, forcing="honours", takes_schemas=True, thinks=False):
        self.model, self.forcing, self.takes_schemas = model, forcing, takes_schemas
        self.thinks = thinks
        self.fault = lambda seen: None
        self.seen, self.broken, self._clients = [], [], []
        self.ids = itertools.count(1)

    async def start(self):
        app = web.Application()
        self.route(app.router)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    def service(self, **settings):
        """The real Pipecat service for this provider, pointed here."""
        llm = self.connect(**settings)
        self._clients.append(llm._client)
        return llm

    async def stop(self):
        # Some services leave their client open, which then fails in a later test's event loop.
        for client in self._clients:
            await (client.aio.aclose() if hasattr(client, "aio") else client.close())
        await self._runner.cleanup()

    def route(self, router):
        router.add_post(self.path, self._handle)

    def of(self, *kinds):
        return [seen.request for seen in self.seen if seen.kind in kinds]

    @property
    def checks(self):
        """How each check so far was asked."""
        return [seen.kind for seen in self.seen if seen.kind != "reply"]

    def streams(self, http, body):
        return body.get("stream")

    def error(self, refusal):
        return {"error": {"message": str(refusal), "type": "api_error", "code": refusal.code}}

    def frame(self, event):
        name = f"event: {event['type']}\n" if "type" in event else ""
        return f"{name}data: {json.dumps(event)}\n\n"

    async def answer(self, body, headers, transport="http"):
        """The words and the calls, or None for bytes that are no answer."""
        try:
            request = as_the_kit_reads_it(self.read(body, headers))
            _check_conversation(request)
        except BrokenRule as rule:
            self.broken.append(str(rule))
            raise
        self.seen.append(seen := Seen(body, request, transport))
        match fault := self.fault(seen):
            case int():
                raise Refusal("Something went wrong.", fault)
            case Refusal():
                raise fault
            case asyncio.Event():
                await fault.wait()
            case "hang":
                await asyncio.Event().wait()
            case "garbage":
                return None
            case "prose" | "empty":
                return "I think the caller is done." * (fault == "prose"), []
        if request.must_call and self.forcing == "rejects":
            raise Refusal("This model does not support a forced tool choice.")
        if request.must_call and self.forcing == "ignores":
            return "Let me think about whether the caller is done.", []
        if request.response_schema and not self.takes_schemas:
            raise Refusal("This model does not support a response schema.")
        if "json" in seen.kind:
            return await self._decide_as_json(request), []
        parts = [part async for part in self.model.stream(request)]
        text = "".join(part for part in parts if isinstance(part, str))
        return text, [part for part in parts if isinstance(part, ToolCall)]

    async def _handle(self, http):
        body = await http.json()
        try:
            answer = await self.answer(body, http.headers)
        except Refusal as refusal:
            if refusal.status == 200:
                return web.Response(text=self.frame(self.error(refusal)))
            # The SDKs obey this header, so their retries take no time.
            wait = {"retry-after-ms": "1"}
            if refusal.retry_after:
                wait = {"retry-after": str(refusal.retry_after)}
            return web.json_response(self.error(refusal), status=refusal.status, headers=wait)
        if not self.streams(http, body):
            text = json.dumps(self.whole(*answer)) if answer else '{"cut'
            return web.Response(text=text, content_type="application/json")
        text = "".join(map(self.frame, self.events(*answer))) if answer else 'data: {"cut\n\n'
        return web.Response(text=text, content_type="text/event-stream")

    async def _decide_as_json(self, request):
        """Kit models decide by calling a tool, so the schema in the prompt becomes one."""
        system, _, schema = request.system.partition(_JSON_NOTE)
        schema = json.loads(schema)["properties"]
        name, other = schema["decision"]["enum"]
        required = needed_to_finish(schema["values"]) if name == "finish" else []
        tools = [Tool(name, "", schema["values"] | {"required": required}), Tool(other, "")]
        asked = replace(request, system=system, tools=tools, must_call=True)
        (call,) = [part async for part in self.model.stream(asked)]
        values = _with_nulls(dict(call.arguments), schema["values"])
        text = json.dumps({"decision": call.name, "values": values})
        return text if request.response_schema else f"```json\n{text}\n```"


def pieces(text):
    return re.findall(r"\s*\S+", text)


def called(call_id, name, arguments):
    function = {"name": name, "arguments": arguments}
    return {"id": call_id, "type": "function", "function": function}


def require_strict(schema):
    """Structured output takes only closed objects whose every property is required."""
    require(schema.keys() & {"type", "anyOf"}, "a schema needs a type")
    require(not schema.keys() & {"oneOf", "allOf", "default"}, "unsupported schema keyword")
    properties = schema.get("properties", {})
    if schema.get("type") == "object":
        require(schema.get("additionalProperties") is False, "an object must forbid extras")
        require({*schema.get("required", ())} == {*properties}, "every property must be required")
    items = [schema["items"]] if schema.get("type") == "array" else []
    for inner in (*properties.values(), *schema.get("anyOf", ()), *items):
        require_strict(inner)
    return schema


def _with_nulls(value, schema):
    """What a strict schema makes a model write: null for each property that it has no value for."""
    schema = schema.get("anyOf", [schema])[0]
    if isinstance(value, dict) and schema["type"] == "string":
        return json.dumps(value)
    if isinstance(value, dict):
        return {k: _with_nulls(value.get(k), inner) for k, inner in schema["properties"].items()}
    if isinstance(value, list):
        return [_with_nulls(item, schema["items"]) for item in value]
    return value


def _check_conversation(request):
    names = [tool.name for tool in request.tools]
    require(len(names) == len({*names}), "tool names must be unique")
    require(all(re.fullmatch(r"[a-zA-Z_][\w-]{0,63}", name) for name in names), "bad tool name")
    require(request.tools or not request.must_call, "a tool choice needs tools")
    require(request.messages, "there must be a message")
    require(request.messages[-1]["role"] != "assistant", "the last turn must not be the model's")
    waiting, used = set(), set()
    for message in request.messages:
        if message["role"] == "tool":
            require(message["tool_call_id"] in waiting, "a result must follow its call")
            waiting.remove(message["tool_call_id"])
            continue
        ids = {call["id"] for call in message.get("tool_calls") or ()}
        require(not waiting, "a call must be followed by its result")
        require(not ids & used, "call ids must be unique")
        waiting, used = ids, used | ids
    require(not waiting, "a call must be followed by its result")
