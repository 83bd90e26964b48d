"""The salon's entry point for LiveKit."""

import asyncio
from datetime import date, timedelta
from types import SimpleNamespace

from livekit.agents import NOT_GIVEN

from examples.salon import on_livekit
from examples.salon.stand_in import StandIn
from examples.salon.store import Store
from pipecat_unmute import ModelCallLLM
from pipecat_unmute.testing.livekit import audio
from pipecat_unmute.testing.livekit.call import simulated_session


async def test_its_session_keeps_turn_detection_on_this_machine(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "test")
    session = on_livekit.make_session(caller=object())
    assert (session.turn_detection, session.options.interruption["mode"]) == ("vad", "vad")


async def test_a_job_books(monkeypatch, tmp_path):
    microphone, heard, sessions = audio.Microphone(), asyncio.Queue(), []

    def make_session(caller):
        session = simulated_session(ModelCallLLM(StandIn()), {"userdata": caller}, preemptive=True)
        session.input.audio = microphone
        session.output.audio = audio.Loudspeaker(heard.put_nowait)
        sessions.append(session)
        return session

    monkeypatch.setattr(on_livekit, "make_session", make_session)
    monkeypatch.setenv("SALON_DB", str(tmp_path / "salon.db"))
    day = date.today() + timedelta(days=30)
    await on_livekit.take_call(
        SimpleNamespace(job=SimpleNamespace(metadata="dana"), room=NOT_GIVEN)
    )
    async with asyncio.timeout(30), sessions[0] as session:
        for line in ["I want to book.", "A haircut.", f"{day:%B %d}", "My name is Dana.", "Yes."]:
            await heard.get()
            await session.wait_for_idle()
            microphone.send(line)
            microphone.send("")
        assert (await heard.get()).startswith("You're booked.")
    assert [booking.day for booking in Store(tmp_path / "salon.db").bookings("dana")] == [day]
