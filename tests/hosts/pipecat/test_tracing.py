"""Spans, logs and client messages report the call, with values only if asked for."""

from functools import cache

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pipecat.processors.frameworks.rtvi import RTVIServerMessageFrame
from salon import DAY, NAME, finish, in_step

SECRET = "Zebulon"


@pytest.fixture
@cache  # A process can set its tracer provider only once.
def exporter():
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    return exporter


async def traced_call(exporter, **options):
    exporter.clear()
    replies, checks = ["Noted.", "Day?"], [finish(name=SECRET), finish(day="2027-01-05")]
    worker = {"enable_tracing": True}
    async with in_step(
        *replies, steps=[NAME, DAY], checks=checks, worker=worker, **options
    ) as call:
        await call.say(SECRET)
        await call.start_speaking("Tuesday.")
        await call.hang_up()
    return call, exporter.get_finished_spans()


async def test_spans_join_pipecats_trace_with_settling_under_the_last_turn(exporter):
    _, spans = await traced_call(exporter)
    ours = {span.name: span for span in spans if span.name.startswith("unmute.")}
    last_turn = [span for span in spans if span.name == "turn"][-1]
    assert {"unmute.step_started", "unmute.check", "unmute.saved", "unmute.settled"} <= {*ours}
    assert ours["unmute.settle"].parent.span_id == last_turn.context.span_id
    assert ours["unmute.settle"].attributes["unmute.verdict"] == "finish"
    assert len({span.context.trace_id for span in spans}) == 1


@pytest.mark.parametrize("asked", [False, True])
async def test_values_stay_out_of_spans_logs_and_reprs_unless_asked_for(exporter, logs, asked):
    call, spans = await traced_call(exporter, trace_values=asked)
    ours = [dict(span.attributes) for span in spans if span.name.startswith("unmute.")]
    assert (SECRET in str(ours)) == asked
    assert SECRET not in "".join(logs) + repr(call.events)


@pytest.mark.parametrize("rtvi", [None, "steps", "values"])
async def test_the_client_gets_only_what_was_asked_for(rtvi):
    sent = []
    async with in_step(finish(name=SECRET), "Done.", steps=[NAME], rtvi=rtvi) as call:
        call.llm.add_event_handler(
            "on_before_push_frame",
            lambda _, frame: isinstance(frame, RTVIServerMessageFrame) and sent.append(frame.data),
        )
        await call.say(SECRET)
    saved = {"type": "unmute", "event": "saved", "step": "take_name", "fields": ["name"]}
    saved |= {"source": "finish", "confirmed": True}
    wanted = {None: [], "steps": [saved], "values": [saved | {"values": {"name": SECRET}}]}
    assert sent[:1] == wanted[rtvi]
