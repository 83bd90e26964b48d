"""The salon example, run as a newcomer would run it."""

import asyncio
import json
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import date, timedelta

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from loguru import logger
from rule_hosts import call_class

from example_apps.programs import program, read_until, rows
from examples.llm import choose_llm
from examples.salon.agent import SALON, Booking
from examples.salon.stand_in import StandIn
from examples.salon.store import Caller, Store, open_call
from pipecat_unmute import CallState, ModelRequest, Saved, Tool, ToolCall
from pipecat_unmute.testing import ScriptedModel

# The salon refuses a day that has passed by the real clock.
DAY = date.today() + timedelta(10)

UP_TO_READ_BACK = ["I want to book.", "A hair cut, please.", f"{DAY:%B %d}", "My name is Dana."]
BOOKED = Booking(service="haircut", day=DAY, name="Dana", reference="B101")


@asynccontextmanager
async def salon_call(store, *lines, model=None, caller="dana"):
    hooks, resources = open_call(store, caller), {"app_resources": Caller(store, caller)}
    async with call_class()(SALON, hooks, model or StandIn(), worker=resources) as call:
        await call.open()
        for line in lines:
            await call.say(line)
        yield call


async def test_code_takes_the_plain_answers_and_one_row_is_booked(store):
    async with salon_call(store, *UP_TO_READ_BACK) as call:
        assert store.bookings("dana") == []
        assert await call.say("Yes, please.") == [
            "You're booked. Your reference is B101. Anything else?"
        ]
        await call.say("Yes.")
    sources = [event.source for event in call.events if isinstance(event, Saved)]
    assert sources == ["plain", "plain", "finish", "tool"]
    assert store.bookings("dana") == [BOOKED] == [call.state.values]


async def test_several_answers_in_one_sentence_go_straight_to_the_read_back(store):
    sentence = f"Hi, I'm Dana and I'd like a haircut on {DAY:%d %B}"
    async with salon_call(store, sentence, "yes"):
        assert store.bookings("dana") == [BOOKED]


@pytest.mark.parametrize("days_ahead", [2, 7])
async def test_a_weekday_is_corrected_in_one_turn(store, days_ahead):
    day = date.today() + timedelta(days_ahead)
    async with salon_call(store, "I want to book", "a haircut tomorrow, I'm Dana") as call:
        noted, read_back = await call.say(f"actually {day:%A}")
        assert noted == "Okay." and f"{day:%A, %B} {day.day}" in read_back
        await call.say("yes")
    assert store.bookings("dana") == [BOOKED.model_copy(update={"day": day})]


async def test_one_sentence_can_answer_and_correct(store):
    lines = ["A haircut tomorrow.", f"Dana, and make it {DAY:%B %d}.", "Yes."]
    async with salon_call(store, *lines):
        assert store.bookings("dana") == [BOOKED]


async def test_an_answer_to_a_later_question_is_kept(store):
    async with salon_call(store, "I want to book") as call:
        assert await call.say("I'm Dana") == ["Got it.", call.heard[1]]
        for line in ["haircut", f"{DAY:%B %d}", "yes"]:
            await call.say(line)
    assert store.bookings("dana") == [BOOKED]


async def test_a_caller_who_books_nothing_gets_a_fitting_line_each_time(store):
    async with salon_call(store) as call:
        assert await call.say("xyzzy") == [StandIn.offer]
        [question] = await call.say("yes")
        assert await call.say("blorp") == [StandIn.pardon, question]
        assert await call.say("never mind") == [StandIn.left]
        assert await call.say("bye") == [StandIn.goodbye]


@pytest.mark.parametrize("correction", [["No, a colour."], ["No.", "The service.", "A colour."]])
async def test_a_correction_at_the_read_back_changes_only_that_value(store, correction):
    async with salon_call(store, *UP_TO_READ_BACK, *correction, "Yes."):
        assert store.bookings("dana") == [BOOKED.model_copy(update={"service": "colour"})]


async def test_a_caller_can_leave_and_come_back_with_a_change(store):
    async with salon_call(store, *UP_TO_READ_BACK, "Never mind.") as call:
        assert call.step is None and store.bookings("dana") == []
        for line in ["Book a colour.", "Yes."]:
            await call.say(line)
    assert store.bookings("dana") == [BOOKED.model_copy(update={"service": "colour"})]


async def test_an_ambiguous_day_is_asked_again_with_the_cause(store):
    async with salon_call(store, *UP_TO_READ_BACK[:2], "03/04") as call:
        question = "Which day would suit you?"
        assert call.heard[-3:] == [question, "Sorry, that could be either of two days.", question]
    assert call.state.values.day is None


async def test_a_hang_up_on_an_unanswered_request_still_stores_the_answer(store):
    class Stalling(StandIn):
        is_stalled = False

        async def stream(self, request):
            if request.moment.step == "take_name":
                self.is_stalled = True
                await asyncio.Event().wait()
            async for part in super().stream(request):
                yield part

    model = Stalling()
    async with salon_call(store, *UP_TO_READ_BACK[:3], model=model) as call:
        await call.say("My name is Dana.", wait=False)
        await call.until(lambda: model.is_stalled)
    stored = CallState.restore(Booking, store.snapshot("dana"))
    assert stored.values.name == "Dana" and not stored.is_confirmed("name")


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
    ("name", "text", "value"),
    [
        ("service", "A hair cut, please.", "haircut"),
        ("service", "not a cut, a COLOR", "colour"),
        ("service", "a trim or a colour", None),
        ("day", "not monday, tomorrow", "tomorrow"),
        ("day", "Friday next week", "Friday next week"),
        ("day", "On the 12th of March.", "the 12th of March"),
        ("day", "Tuesday or Friday", None),
        ("name", "it's dana", "Dana"),
        ("name", "Um, Dana, thanks.", "Dana"),
        ("name", "No, it's José.", "José"),
        *[
            ("name", text, None)
            for text in ["hmm", "I don't know", "no way", "I'm thinking", "why?", "blow dry", "42"]
        ],
        ("name", "sdfkjh", None),
    ],
)
async def test_the_stand_in_reads_ordinary_speech_and_no_nonsense(name, text, value):
    finish = Tool("finish", "", {"properties": {name: {}}, "required": [name]})
    request = ModelRequest("", [{"role": "user", "content": text}], [finish], must_call=True)
    [call] = [part async for part in StandIn().stream(request)]
    assert call == (ToolCall("finish", {name: value}) if value else ToolCall("not_yet"))


async def complete_with_the_stand_in(request):
    """An OpenAI-compatible server's one route."""
    body = await request.json()
    assert body["model"] == "local"
    system = "\n".join(m["content"] for m in body["messages"] if m["role"] == "system")
    offered = [tool["function"] for tool in body.get("tools", ())]
    tools = [Tool(tool["name"], "", tool["parameters"]) for tool in offered]
    asked = ModelRequest(system, body["messages"], tools, body.get("tool_choice") == "required")
    # A request's `moment` does not go over the wire. Only a step offers `leave_task`.
    if any(tool.name == "leave_task" for tool in tools):
        asked = replace(asked, moment=replace(asked.moment, step="a step"))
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


@pytest.mark.pipecat_only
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
