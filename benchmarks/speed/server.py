"""An OpenAI-compatible server for the simulated model.

It has a process of its own, so that its work is not counted as the agent's.
"""

import asyncio
import json
import subprocess
import sys
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import aiohttp
from aiohttp import web

from benchmarks.speed.model import Answer, answer

CHARACTERS_PER_TOKEN = 4
TOKEN_SECONDS = 0.005


@dataclass
class Request:
    """A request as the server saw it. Its times are `time.time()`, which processes share."""

    prompt_tokens: int
    text: str
    tool: str
    began: float
    ended: float = 0.0


@contextmanager
def model_server() -> Iterator[str]:
    """Run the server on a free loopback port, and give its URL."""
    command, pipe = [sys.executable, "-m", "benchmarks.speed.server"], subprocess.PIPE
    root = Path(__file__).resolve().parents[2]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, cwd=root) as process:
        assert process.stdout
        if not (port := process.stdout.readline().strip()):
            raise RuntimeError("The model server did not start.")
        yield f"http://127.0.0.1:{port}"


async def requests_of(call_url: str) -> list[Request]:
    """The requests that one call has sent."""
    async with aiohttp.request("GET", f"{call_url}/requests") as response:
        return [Request(**request) for request in await response.json()]


_log: defaultdict[str, list[Request]] = defaultdict(list)


async def _complete(http: web.Request) -> web.StreamResponse:
    try:
        began, body = time.time(), await http.json()
    except ConnectionError:
        # It was discarded before it had been sent in full.
        return web.Response(status=400)
    habit, first_token_ms = body["model"].split(":")
    reply = answer(body, habit)
    prompt = json.dumps([body["messages"], body.get("tools", [])], separators=(",", ":"))
    request = Request(len(prompt) // CHARACTERS_PER_TOKEN, reply.text, reply.tool, began)
    _log[http.match_info["call"]].append(request)

    response, deltas = web.StreamResponse(headers={"Content-Type": "text/event-stream"}), 0
    # A client that discards a request closes its connection.
    with suppress(ConnectionError):
        await response.prepare(http)
        for delta in _deltas(reply):
            due = began + int(first_token_ms) / 1000 + deltas * TOKEN_SECONDS
            await asyncio.sleep(due - time.time())
            await response.write(_event(choices=[{"index": 0, "delta": delta}]))
            deltas += 1
        reason = "tool_calls" if reply.tool else "stop"
        await response.write(_event(choices=[{"index": 0, "delta": {}, "finish_reason": reason}]))
        usage = {"prompt_tokens": request.prompt_tokens, "completion_tokens": deltas}
        usage["total_tokens"] = sum(usage.values())
        await response.write_eof(_event(choices=[], usage=usage) + b"data: [DONE]\n\n")
    request.ended = time.time()
    return response


def _deltas(reply: Answer) -> Iterator[dict[str, Any]]:
    yield from ({"content": token} for token in _tokens(reply.text))
    if reply.tool:
        head = {"id": f"call_{uuid.uuid4().hex[:24]}", "type": "function"}
        yield {"tool_calls": [{"index": 0, **head, "function": {"name": reply.tool}}]}
        for token in _tokens(json.dumps(reply.arguments, separators=(",", ":"))):
            yield {"tool_calls": [{"index": 0, "function": {"arguments": token}}]}


def _tokens(text: str) -> list[str]:
    size = CHARACTERS_PER_TOKEN
    return [text[start : start + size] for start in range(0, len(text), size)]


def _event(**fields: object) -> bytes:
    chunk = {"id": "simulated", "object": "chat.completion.chunk", "created": 0, **fields}
    return f"data: {json.dumps(chunk)}\n\n".encode()


async def _list(http: web.Request) -> web.Response:
    return web.json_response([asdict(request) for request in _log[http.match_info["call"]]])


async def _serve() -> None:
    app = web.Application()
    app.router.add_post("/{call}/chat/completions", _complete)
    app.router.add_get("/{call}/requests", _list)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    print(runner.addresses[0][1], flush=True)
    # The pipe closes however the benchmark ends, so the server never outlives it.
    await asyncio.to_thread(sys.stdin.read)
    await runner.cleanup()


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        asyncio.run(_serve())
