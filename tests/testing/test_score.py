"""The command that scores a model's checks."""

import asyncio
import json
import socket
from datetime import date
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server
from pipecat.services.openai.llm import OpenAILLMService
from pydantic import BaseModel

from pipecat_unmute import AgentSpec, CallState, TaskSpec
from pipecat_unmute.testing import TextCall, score

SHIPPED = Path(__file__).parents[2] / "benchmarks" / "finish_cases.jsonl"
HANG = object()


class Provider:
    """Answers a check by the caller's words: arguments for `finish`, or None for `not_yet`."""

    def __init__(self):
        self.answers, self.bodies, self.status, self.can_force = {}, [], 200, True

    async def handle(self, request):
        self.bodies.append(body := await request.json())
        if self.status != 200:
            return web.json_response({"error": {"message": "No such model."}}, status=self.status)
        said = [message["content"] for message in body["messages"]]
        values = next((self.answers[words] for words in said if words in self.answers), None)
        if values is HANG:
            await asyncio.Event().wait()
        name = "not_yet" if values is None else "agreed" if values == {} else "finish"
        if not body["stream"]:
            text = values if isinstance(values, str) else {"decision": name, "values": values}
            return web.json_response({"choices": [{"message": {"content": json.dumps(text)}}]})
        delta = {"content": "Okay." if "Friday." in said else "Which day?"}
        if body.get("tool_choice") == "required" and self.can_force:
            function = {"name": name, "arguments": json.dumps(values or {})}
            delta = {"tool_calls": [{"index": 0, "id": "call", "function": function}]}
        chunk = json.dumps({"choices": [{"index": 0, "delta": delta}]})
        events = f"data: {chunk}\n\ndata: [DONE]\n\n"
        return web.Response(text=events, content_type="text/event-stream")


@pytest.fixture
async def provider(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    provider, app = Provider(), web.Application()
    app.router.add_post("/v1/chat/completions", provider.handle)
    async with Server(app, host="127.0.0.1") as server:
        provider.url = str(server.make_url("/v1"))
        yield provider


@pytest.fixture
def run(provider, tmp_path, capsys):
    """Run the command on cases or on a file, and return each row's counts that are not zero."""

    async def run(cases, *options, url=None):
        if isinstance(path := cases, list):
            path = tmp_path / "cases.jsonl"
            path.write_text("\n".join(c if isinstance(c, str) else json.dumps(c) for c in cases))
        await score.main([str(path), "--model", "m", "--base-url", url or provider.url, *options])
        head, *rows, _ = (line.split() for line in capsys.readouterr().out.splitlines())
        return {
            kind: {name: int(n) for name, n in zip(head[1:-2], cells[1:-2], strict=True) if int(n)}
            for kind, *cells in rows
        }

    return run


def case(reply="Friday.", gold=("2019-03-08",), field="date"):
    return {"field": field, "request": "Which day?", "reply": reply, "gold": gold}


@pytest.mark.parametrize("can_force", [True, False])
async def test_answered_and_unanswered_cases_are_counted_apart(run, provider, can_force):
    provider.can_force = can_force
    provider.answers = {
        "Friday.": {"date": "2019-03-08"},
        "The eighth.": {"date": "2019-03-09"},
        "Eight, three.": {"date": "08/03"},
        "Not Monday.": {"date": "2019-03-04"},
        "I came on Monday.": {"date": "2019-03-04"},
    }
    answered = [case(reply) for reply in ("Friday.", "The eighth.", "Eight, three.", "March 8.")]
    replies = ("Not Monday.", "I came on Monday.", "Hold on.", "Pardon?")
    unanswered = [case(reply, None) for reply in replies]
    assert await run([*unanswered, *answered]) == {
        "answered": {"right": 1, "unproven": 1, "refused": 1, "not_yet": 1},
        "unanswered": {"wrong": 1, "unproven": 1, "not_yet": 2},
    }
    assert sum("response_format" in body for body in provider.bodies) == (0 if can_force else 8)


@pytest.mark.parametrize(
    ("field", "given", "gold"),
    [
        ("city", "sf", ["SF", "San Francisco"]),
        ("city", "San Francisco", ["SF", "San Francisco"]),
        ("start_time", "6:30 pm", ["18:30"]),
        ("date", "tomorrow", ["2027-01-05"]),
        ("party_size", 4, [4]),
    ],
)
async def test_the_saved_value_may_match_any_gold_form(run, provider, field, given, gold):
    provider.answers = {f"{given}.": {field: given}}
    table = await run([case(f"{given}.", gold, field)], "--today", "2027-01-04")
    assert table == {"answered": {"right": 1}}


async def test_the_agreement_check_is_scored_apart_from_what_code_then_decides(run, provider):
    cases = score.load(SHIPPED.with_name("agreement_cases.jsonl"))
    provider.answers = {case.reply: {} for case in cases}
    assert await run([case.model_dump() for case in cases]) == {
        "a_yes": {"agreed": 10, "tool_runs": 10},
        "not_a_yes": {"agreed": 10},
    }
    provider.answers = {}
    table = await run([case.model_dump() for case in cases])
    assert table["a_yes"] == {"not_yet": 10, "tool_runs": 7}


async def test_a_stalled_model_counts_as_timed_out(run, provider):
    provider.answers = {"Friday.": HANG}
    assert await run([case()], "--seconds", "0.05") == {"answered": {"timed_out": 1}}


async def test_a_model_that_only_talks_counts_as_failed(run, provider):
    provider.answers, provider.can_force = {"Friday.": "Lovely weather."}, False
    assert await run([case()]) == {"answered": {"failed": 1}}


async def test_the_request_is_the_one_that_a_real_call_sends(run, provider):
    class Values(BaseModel):
        start_date: date | None = None

    step = TaskSpec("ask", "Ask for the start date.", assign=["start_date"])
    settings = OpenAILLMService.Settings(model="m")
    llm = OpenAILLMService(api_key="none", base_url=provider.url, settings=settings)
    spec = AgentSpec(tasks=[step], start=step)
    async with TextCall(spec, CallState(Values), llm, today=lambda: date(2019, 3, 1)) as call:
        await call.open()
        await call.say("Friday.")
        (live,) = (body for body in provider.bodies if body.get("tool_choice") == "required")
    await run([case(field="start_date")])
    assert provider.bodies[-1] == live


async def test_the_shipped_cases_are_half_answered(run):
    assert await run(SHIPPED) == {"answered": {"not_yet": 10}, "unanswered": {"not_yet": 10}}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{oops", "Invalid JSON"),
        ("[]", "Input should be an object"),
        ({"field": "date", "request": "When?", "reply": "Now."}, "gold: Field required"),
        (case(reply=" "), "reply: String should have at least 1"),
        (case(gold="Friday"), "gold: Input should be a valid array"),
        (case(field="The Day"), "field: String should match"),
        (case(field="model_config"), "field: .*pydantic"),
    ],
)
async def test_a_bad_line_is_named_before_any_request(run, provider, line, cause):
    with pytest.raises(SystemExit, match=f"cases.jsonl, line 3: {cause}"):
        await run([case(), "", line])
    assert provider.bodies == []


async def test_a_missing_or_empty_file_is_named(run, tmp_path):
    with pytest.raises(SystemExit, match=r"Cannot read .*absent.jsonl.*No such file"):
        await run(tmp_path / "absent.jsonl")
    with pytest.raises(SystemExit, match="has no cases"):
        await run([])


async def test_a_server_that_refuses_the_model_is_quoted(run, provider):
    provider.status = 404
    with pytest.raises(SystemExit, match=r"from m at http://127.0.0.1.*404.*No such model"):
        await run([case()])


async def test_an_unreachable_server_is_named(run):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{not_listening.getsockname()[1]}/v1"
        with pytest.raises(SystemExit, match=f"at {url}: Connection error"):
            await run([case()], url=url)
