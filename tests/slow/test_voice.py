"""The voice examples, with real audio over loopback WebRTC. See docs/voice.md for the command."""

import re
import signal
from datetime import date, timedelta
from functools import partial

import pytest
import speech_models

from examples.clinic.records import next_week

pytestmark = pytest.mark.slow

GREETING = "How can I help?"
ASKS_SERVICE = "Would you like a haircut, a colour or a blow-dry?"
ASKS_PIN = "Please key in your four-digit PIN."


def tomorrow():
    return date.today() + timedelta(1)


@pytest.fixture(autouse=True)
def needs_speech():
    for module in ("aiortc", "faster_whisper", "piper"):
        pytest.importorskip(module, reason="needs the voice and piper dependency groups")
    if not speech_models.are_ready():
        pytest.fail("Fetch the speech models first: python tests/slow/speech_models.py")


@pytest.fixture
def serve(tmp_path):
    from voice_server import Server

    return partial(Server, tmp_path)


@pytest.fixture
def ring(monkeypatch):
    from voice_caller import Caller
    from voice_server import only_loopback

    monkeypatch.setattr("aioice.ice.get_host_addresses", only_loopback)
    return Caller


async def reach_a_held_day(caller):
    await caller.hear(GREETING)
    await caller.say("I would like an appointment tomorrow.", then_hear=ASKS_SERVICE)
    assert [event["fields"] for event in caller.events("held")] == [["day"]]


async def test_a_spoken_call_with_a_barge_in_is_booked(serve, ring):
    async with serve() as server:
        async with ring(server.url, "maria") as caller:
            await caller.hear(GREETING)
            await caller.rehearse("I would like a haircut please.")
            await caller.start_saying("I would like to book an appointment.")
            await caller.until(lambda: caller.events("step_started") and caller.is_hearing)
            await caller.say("I would like a haircut please.", then_hear="Which day")
            await caller.say("I would like to come tomorrow.", then_hear="What name")
            await caller.say("My name is Maria.", then_hear="Shall I book it?")
            assert server.store.bookings("maria") == []
            await caller.say("Yes, that is right.", then_hear="Your reference is")
        await server.until(lambda: "Call over (ended)" in server.log)

        [booking] = server.store.bookings("maria")
        assert (booking.service, booking.day, booking.name) == ("haircut", tomorrow(), "Maria")
        assert all(map(server.state("maria").is_confirmed, ["service", "day", "name"]))

        assert ASKS_SERVICE not in caller.heard
        audio = (await caller.transcribe()).lower()
        assert "how can i help" in audio
        assert "reference" in audio
        assert "dry" not in audio

        steps = [event["step"] for event in caller.events("step_started")]
        assert steps == ["choose_service", "choose_day", "take_name", "make_booking"]
        assert "Maria" not in str(caller.data("server-message"))
        assert "Maria" not in server.log


async def test_a_hang_up_on_a_held_save_keeps_the_value_unconfirmed(serve, ring):
    async with serve() as server:
        async with ring(server.url, "maria") as caller:
            await reach_a_held_day(caller)
            assert server.state("maria").values.day is None
        await server.until(lambda: "Call over (ended)" in server.log)

        state = server.state("maria")
        assert (state.values.service, state.values.day) == (None, tomorrow())
        assert not state.is_confirmed("day")


async def test_a_hang_up_in_mid_sentence_drops_the_held_value(serve, ring):
    async with serve() as server:
        async with ring(server.url, "maria") as caller:
            await reach_a_held_day(caller)
            turns = len(caller.data("user-started-speaking"))
            await caller.start_saying("No that is not the day that I wanted to come in at all.")
            await caller.until(lambda: len(caller.data("user-started-speaking")) > turns)
        await server.until(lambda: "Call over (ended)" in server.log)

        values = server.state("maria").values
        assert (values.service, values.day) == (None, None)
        assert "Dropped: ['unclear_speech']" in server.log


async def test_a_caller_who_rings_back_continues_with_a_short_answer(serve, ring):
    async with serve() as server:
        async with ring(server.url, "maria") as caller:
            await caller.hear(GREETING)
            await caller.say("I would like to book an appointment.", then_hear=ASKS_SERVICE)
            await caller.say("I would like a haircut please.", then_hear="Which day")
        await server.until(lambda: "Call over (ended)" in server.log)

        async with ring(server.url, "maria") as caller:
            await caller.hear("Which day")
            await caller.say("Friday please.", then_hear="What name")

        values = server.state("maria").values
        assert (values.service, f"{values.day:%A}") == ("haircut", "Friday")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=lambda number: number.name)
async def test_a_signal_settles_every_open_call_and_stops_the_server(serve, ring, number):
    async with serve() as server, ring(server.url, "first") as first:
        await reach_a_held_day(first)
        async with ring(server.url, "second") as second:
            await reach_a_held_day(second)
            assert [server.state(name).values.day for name in ("first", "second")] == [None, None]

            server.process.send_signal(number)
            await server.until(lambda: server.has_exited)

        assert [server.state(name).values.day for name in ("first", "second")] == [tomorrow()] * 2
        assert server.log.count("Call over (shutdown)") == 2
        assert "Application shutdown complete" in server.log
        assert "Traceback" not in server.log


async def test_a_clinic_caller_keys_in_a_pin_and_books_an_offered_slot(serve, ring):
    async with serve("clinic") as server:
        async with ring(server.url, "maria") as caller:
            await caller.hear(GREETING)
            await caller.say("I would like to book an appointment.", then_hear=ASKS_PIN)
            await caller.press("1234#", then_hear="Which would you like?")
            await caller.say("I would like the second one.", then_hear="Shall I book it?")
            await caller.say("Yes, that is right.", then_hear="Anything else?")
        await server.until(lambda: "Call over (ended)" in server.log)

        assert server.records()["booked"] == [next_week(1, 14), next_week(4, 10)]
        # Ports and timestamps can hold the same digits inside a longer number.
        assert not re.search(r"\b1234\b", server.log + caller.transcript)


async def test_a_clinic_caller_is_transferred_after_three_wrong_pins(serve, ring):
    async with serve("clinic") as server, ring(server.url, "maria") as caller:
        await caller.hear(GREETING)
        await caller.say("I would like to book an appointment.", then_hear=ASKS_PIN)
        await caller.press("1111", then_hear=ASKS_PIN)
        await caller.press("2222", then_hear=ASKS_PIN)
        await caller.press("3333", then_hear="front desk")
        await server.until(lambda: "Call over (ended)" in server.log)

        assert server.records()["is_transferred"]
        assert server.records()["booked"] == [next_week(4, 10)]
        assert [event["step"] for event in caller.events("step_started")] == ["verify", "transfer"]
        assert "front desk" in (await caller.transcribe()).lower()


async def test_the_clinics_billing_agent_has_another_voice(serve, ring):
    async with serve("clinic") as server, ring(server.url, "maria") as caller:
        await caller.hear(GREETING)
        before = await caller.pitch_during(caller.say("I would like to pay.", then_hear=ASKS_PIN))
        billing = await caller.pitch_during(caller.press("1234", then_hear="any questions"))
        after = await caller.pitch_during(caller.say("No, that is all.", then_hear="Goodbye"))

        # The receptionist has a woman's voice, and the billing agent a man's.
        assert billing < 150 < min(before, after)


async def test_the_daily_pipeline_is_built_on_the_real_transport(tmp_path, monkeypatch):
    pytest.importorskip("daily")
    from pipecat.runner.types import DailyRunnerArguments
    from pipecat.runner.utils import create_transport
    from pipecat.transports.daily.transport import DailyTransport
    from voice_server import settings

    from examples import voice
    from examples.salon.store import Caller, Store, open_call
    from examples.salon.voice import AGENT

    for name, value in settings(tmp_path).items():
        monkeypatch.setenv(name, value)
    # Only a running pipeline joins the room, and this one never runs.
    args = DailyRunnerArguments(room_url="https://127.0.0.1/room")
    transport = await create_transport(args, voice.TRANSPORTS)
    caller = Caller(Store(tmp_path / "salon.db"), "maria")

    worker = await voice.make_worker(transport, AGENT, open_call(caller.store, caller.id), caller)

    assert isinstance(transport, DailyTransport)
    stages = [transport.input()]
    while stages[-1].next:
        stages.append(stages[-1].next)
    assert transport.output() in stages
    assert worker.app_resources is caller
    assert transport._params.audio_in_enabled
    assert transport._params.audio_out_enabled
    for event in ("on_client_connected", "on_client_disconnected"):
        assert transport._event_handlers[event].handlers
