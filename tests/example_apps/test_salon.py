"""The typed examples, run as a newcomer would run them."""

import asyncio
import json
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import asynccontextmanager, closing, contextmanager
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from loguru import logger

from examples import no_pipeline
from examples.claim import stand_in as claim_stand_in
from examples.claim.agent import CLAIMS, Claim, Desk
from examples.llm import choose_llm
from examples.rules import Line
from examples.salon.agent import SALON, Booking
from examples.salon.stand_in import StandIn, read_day, read_name, read_service
from examples.salon.store import Caller, Store, open_call
from examples.terminal import run_call
from pipecat_unmute import CallState, ModelRequest, Saved, Tool, ToolCall
from pipecat_unmute.testing import ScriptedModel, TextCall

PROVIDER_VARIABLES = [
    *("OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_MODEL"),
    *("GOOGLE_API_KEY", "GEMINI_API_KEY", "GOOGLE_MODEL"),
]
MONDAY = date(2027, 1, 4)
# The salon refuses a day that has passed by the real clock.
DAY = date.today() + timedelta(10)
UP_TO_READ_BACK = ["I want to book.", "A hair cut, please.", f"{DAY:%B %d}", "My name is Dana."]
BOOKED = Booking(service="haircut", day=DAY, name="Dana", reference="B101")
UP_TO_PHONE = ["Se me ha roto.", "El móvil.", "No.", "300 euros", "El tres de marzo de 2020."]


@pytest.fixture(autouse=True)
def no_provider(monkeypatch):
    for name in [*PROVIDER_VARIABLES, "LOGURU_LEVEL"]:
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "salon.db")


@asynccontextmanager
async def salon_call(store, *lines, model=None, caller="dana"):
    hooks, resources = open_call(store, caller), {"app_resources": Caller(store, caller)}
    async with TextCall(SALON, hooks, model or StandIn(), worker=resources) as call:
        await call.open()
        for line in lines:
            await call.say(line)
        yield call


@asynccontextmanager
async def claim_call(tmp_path, *lines):
    state = CallState(Claim, {"policy": "P-1"})
    resources = {"app_resources": Desk(state, tmp_path / "claims.db")}
    async with TextCall(CLAIMS, state, claim_stand_in.StandIn(), worker=resources) as call:
        await call.open()
        for line in lines:
            await call.say(line)
        yield call


@contextmanager
def program(module, *arguments, lines):
    """A running example whose input stays open after these lines."""
    with subprocess.Popen(
        [sys.executable, "-m", module, *map(str, arguments)],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PYTHONUTF8": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    ) as process:
        try:
            process.stdin.write("".join(f"{line}\n" for line in lines))
            process.stdin.flush()
            yield process
        finally:
            process.kill()


def read_until(process, text):
    output = ""
    while text not in output:
        line = process.stdout.readline()
        assert line, f"It ended without {text!r}:\n{output}"
        output += line
    return output


def rows(path, query):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(query).fetchall()


async def test_the_finish_check_ends_each_salon_step_and_one_row_is_booked(store):
    async with salon_call(store, *UP_TO_READ_BACK) as call:
        assert store.bookings("dana") == []
        assert await call.say("Yes, please.") == [
            "You're booked. Your reference is B101. Anything else?"
        ]
        await call.say("Yes.")
    sources = [event.source for event in call.events if isinstance(event, Saved)]
    assert sources == ["check", "check", "check", "tool"]
    assert store.bookings("dana") == [BOOKED] == [call.state.values]


async def test_several_answers_in_one_sentence_need_only_a_yes_each(store):
    sentence = f"Hi, I'm Dana and I'd like a trim on {DAY:%d %B}"
    async with salon_call(store, sentence, "yes", "yep", "that's right", "ok"):
        assert store.bookings("dana") == [BOOKED]


@pytest.mark.parametrize(
    "correction", [["No, a colour.", "Yes."], ["No.", "The service.", "A colour."]]
)
async def test_a_correction_at_the_read_back_changes_only_that_value(store, correction):
    async with salon_call(store, *UP_TO_READ_BACK, *correction, "Yes."):
        assert store.bookings("dana") == [BOOKED.model_copy(update={"service": "colour"})]


async def test_a_caller_can_leave_and_come_back_with_a_change(store):
    async with salon_call(store, *UP_TO_READ_BACK, "Never mind.") as call:
        assert call.step is None and store.bookings("dana") == []
        for line in ["Book a colour.", "Yes.", "Yes."]:
            await call.say(line)
    assert store.bookings("dana") == [BOOKED.model_copy(update={"service": "colour"})]


async def test_an_ambiguous_day_is_asked_again_with_the_cause(store):
    async with salon_call(store, *UP_TO_READ_BACK[:2], "03/04") as call:
        assert "either way round" in call.heard[-1]
    assert call.state.values.day is None


async def test_a_hang_up_on_an_unanswered_check_still_stores_the_answer(store):
    class Stalling(StandIn):
        checking = False

        async def stream(self, request):
            if request.must_call and "hung up" not in request.system:
                self.checking = True
                await asyncio.Event().wait()
            async for part in super().stream(request):
                yield part

    model = Stalling()
    async with salon_call(store, "I want to book.", model=model) as call:
        await call.say("A colour.", wait=False)
        await call.until(lambda: model.checking)
    stored = CallState.restore(Booking, store.snapshot("dana"))
    assert stored.values.service == "colour" and not stored.is_confirmed("service")


async def test_a_caller_continues_after_the_process_was_killed(store):
    options = ["--db", store.path, "--caller", "dana"]
    with program("examples.salon", *options, lines=UP_TO_READ_BACK[:3]) as process:
        output = read_until(process, f"[saved] day={DAY}")
    assert output.startswith("Model: a rule-based stand-in")
    async with salon_call(store, caller="someone else") as other:
        assert other.state.values == Booking()
    async with salon_call(store, "Dana", "Yes") as call:
        assert call.heard[0] == "What name shall I book it under?"
    assert store.bookings("dana") == [BOOKED]
    assert open_call(store, "dana").state.values == Booking()


async def test_a_crash_just_after_the_row_was_written_books_once(store):
    class Crashing(Store):
        def save_snapshot(self, caller_id, snapshot):
            if not self.bookings(caller_id):
                super().save_snapshot(caller_id, snapshot)

    async with salon_call(Crashing(store.path), *UP_TO_READ_BACK, "Yes."):
        pass
    async with salon_call(store, "Yes.", "Yes.") as call:
        assert "cut off" in call.heard[0]
    assert store.bookings("dana") == [BOOKED] == [call.state.values]


async def test_a_resumed_booking_for_a_day_that_has_passed_is_not_made(store):
    async with salon_call(store, *UP_TO_READ_BACK):
        pass
    store.save_snapshot("dana", store.snapshot("dana").replace(str(DAY), "2020-01-06"))
    async with salon_call(store, "Yes.") as call:
        assert "that day has passed" in call.heard[-1]
    assert store.bookings("dana") == []


async def test_a_damaged_snapshot_is_reported_and_kept(store):
    store.save_snapshot("dana", '{"version": 1, "val')
    warnings = []
    sink = logger.add(warnings.append, level="WARNING", filter="examples")
    async with salon_call(store, *UP_TO_READ_BACK, "Yes."):
        logger.remove(sink)
    assert "The snapshot is damaged" in warnings[0]
    assert rows(store.path, "SELECT * FROM damaged_snapshots") == [("dana", '{"version": 1, "val')]
    assert store.bookings("dana") == [BOOKED]


@pytest.mark.parametrize(
    ("read", "text", "value"),
    [
        (read_service, "A hair cut, please.", "haircut"),
        (read_service, "not a cut, a COLOR", "colour"),
        (read_service, "a trim or a colour", None),
        (read_day, "Friday, please.", "2027-01-08"),
        (read_day, "not monday, sat", "2027-01-09"),
        (read_day, "Friday next week", "2027-01-15"),
        (read_day, "the 2nd", "2027-02-02"),
        (read_day, "On the 12th of March.", "2027-03-12"),
        (read_day, "Tuesday or Friday", None),
        (read_day, "Feb 30", None),
        (read_name, "it's dana", "Dana"),
        (read_name, "Um, Dana, thanks.", "Dana"),
        (read_name, "No, it's José.", "José"),
        *[
            (read_name, text, None)
            for text in ["hmm", "I don't know", "no way", "I'm thinking", "why?", "blow dry", "42"]
        ],
    ],
)
def test_the_stand_in_reads_ordinary_speech_and_no_nonsense(read, text, value):
    assert read(Line(text, asked=True, today=MONDAY)) == value


async def complete_with_the_stand_in(request):
    """An OpenAI-compatible server's one route."""
    body = await request.json()
    assert body["model"] == "local"
    system = "\n".join(m["content"] for m in body["messages"] if m["role"] == "system")
    offered = [tool["function"] for tool in body.get("tools", ())]
    tools = [Tool(tool["name"], "", tool["parameters"]) for tool in offered]
    asked = ModelRequest(system, body["messages"], tools, body.get("tool_choice") == "required")
    [part] = [part async for part in StandIn().stream(asked)]
    message = {"role": "assistant", "content": part}
    if isinstance(part, ToolCall):
        function = {"name": part.name, "arguments": json.dumps(part.arguments)}
        made = {"index": 0, "id": part.id, "type": "function", "function": function}
        message = {"role": "assistant", "tool_calls": [made]}
    if not body.get("stream"):
        return web.json_response({"choices": [{"index": 0, "message": message}]})
    chunk = json.dumps({"choices": [{"index": 0, "delta": message}]})
    return web.Response(text=f"data: {chunk}\n\ndata: [DONE]\n\n", content_type="text/event-stream")


async def test_an_openai_compatible_server_takes_the_whole_call(store, monkeypatch, capsys):
    app = web.Application()
    app.router.add_post("/v1/chat/completions", complete_with_the_stand_in)
    async with TestServer(app, host="127.0.0.1") as server:
        monkeypatch.setenv("OPENAI_BASE_URL", str(server.make_url("/v1")))
        monkeypatch.setenv("OPENAI_MODEL", "local")
        llm = choose_llm(ScriptedModel())
        async with salon_call(store, *UP_TO_READ_BACK, "Yes.", model=llm) as call:
            assert call.errors == []
    assert "Model: local" in capsys.readouterr().out
    assert store.bookings("dana") == [BOOKED]


def test_a_piped_claim_is_filed_and_the_agent_ends_the_call(tmp_path):
    lines = [
        *("Me han robado el portátil", "Es la 4471/26", "Sí", "El cargador y la funda"),
        *("1.200,50 euros", "El tres de marzo de 2020", "612 34 56 78"),
        *("Es ana arroba example punto com", "Sí"),
    ]
    with program("examples.claim", "--db", tmp_path / "claims.db", lines=lines) as process:
        output = process.stdout.read()
        assert process.wait() == 0, output
    assert "martes, 3 de marzo de 2020" in output
    assert "policy = P-2041 (not confirmed)" in output and "reference = S001 (confirmed)" in output
    assert "DEBUG" not in output and "caller hangs up" not in output
    [(claim,)] = rows(tmp_path / "claims.db", "SELECT claim FROM claims")
    assert Claim.model_validate_json(claim) == Claim(
        policy="P-2041",
        cause="robo",
        police_report="4471/26",
        items=["portátil", "cargador", "funda"],
        euros=Decimal("1200.50"),
        bought_on=date(2020, 3, 3),
        phone="+34612345678",
        email="ana@example.com",
    )


@pytest.mark.parametrize("ending", ["end of input", "ctrl-c"])
async def test_the_terminal_hangs_up_and_prints_the_call_end(store, ending, monkeypatch, capsys):
    call = open_call(store, "dana")
    if ending == "ctrl-c":
        call.on(Saved)(lambda _: signal.raise_signal(signal.SIGINT))
    reader, writer = map(os.fdopen, os.pipe(), "rw")
    with reader, writer:
        monkeypatch.setattr(sys, "stdin", reader)
        print("Book, please.", "A haircut.", sep="\n", file=writer, flush=True)
        if ending == "end of input":
            writer.close()
        await run_call(SALON, call, choose_llm(StandIn()))
    output = capsys.readouterr().out
    assert "[check] finish\n        [saved] service=haircut (by check, confirmed)" in output
    assert output.endswith("hangs up)\n\nCallEnd: ended\n  service = haircut (confirmed)\n")


async def test_a_claim_asks_for_a_police_report_only_once_it_is_a_theft(tmp_path):
    async with claim_call(tmp_path, *UP_TO_PHONE) as call:
        assert not any("denuncia" in line for line in call.heard)
        await call.say("Espere, fue un robo.")
        await call.say("Un robo.")
        assert call.step == "ask_police_report"
        await call.say("No la tengo.")
        assert call.step == "ask_phone"
    assert (call.state.values.cause, call.state.values.police_report) == ("robo", None)


async def test_a_claim_refuses_half_a_phone_number_and_needs_no_email(tmp_path):
    async with claim_call(tmp_path, *UP_TO_PHONE, "612 34") as call:
        assert "cifras" in call.heard[-1]
        await call.say("seis uno dos tres cuatro cinco seis siete ocho")
        await call.say("No, gracias.")
        assert call.heard[-1].endswith("Le llamaremos al 612 34 56 78. ¿Lo registro?")
    assert not (tmp_path / "claims.db").exists()


@pytest.mark.parametrize(
    ("lines", "service", "confirmed"),
    [
        (["Can I book a haircut?"], "haircut", False),
        (["Can I book a haircut?", "No."], None, False),
        (["Can I book a haircut?", "No, a colour."], "colour", True),
    ],
)
async def test_a_host_with_no_pipeline_settles_a_held_save(lines, service, confirmed, capsys):
    state = await no_pipeline.host(lines, no_pipeline.HastyStandIn())
    assert "[held] {'service': 'haircut'}" in capsys.readouterr().out
    assert (state.values.service, state.is_confirmed("service")) == (service, confirmed)
