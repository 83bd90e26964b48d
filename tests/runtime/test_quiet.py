"""A closing tool waits until the caller has been quiet after their yes."""

import asyncio

import pytest
from inside import is_quiet_timer, pretend_pipelines_have, waits_for_quiet
from pipecat.frames.frames import VADUserStartedSpeakingFrame, VADUserStoppedSpeakingFrame
from pipecat.services.settings import STTSettings
from pipecat.services.stt_service import STTService
from salon import in_step
from situations import read_back
from tools import Diary, reserve

from pipecat_unmute import Dropped, limits


async def speak(call, words):
    """A turn whose voice the VAD has heard begin and end."""
    await call.worker.queue_frame(VADUserStartedSpeakingFrame())
    await call.start_speaking(words)
    await call.worker.queue_frame(VADUserStoppedSpeakingFrame(stop_secs=0.2))
    await call.stop_speaking(wait=False)


@pytest.mark.pipecat_only
async def test_a_spoken_yes_books_once_the_caller_has_been_quiet(monkeypatch):
    delays, loop = [], asyncio.get_running_loop()
    call_later = loop.call_later

    def hold_back(seconds, callback, *arguments, **options):
        if is_quiet_timer(callback):
            delays.append((seconds, callback))
            seconds = 600
        return call_later(seconds, callback, *arguments, **options)

    async with read_back() as call:
        monkeypatch.setattr(loop, "call_later", hold_back)
        await speak(call, "Yes.")
        await call.until(lambda: waits_for_quiet(call))
        seconds, time_is_up = delays[-1]
        assert (seconds, call.runs) == (pytest.approx(0.5), [])
        time_is_up()
        assert await call.wait() == ["Booked."]


async def test_a_but_after_a_pause_takes_the_yes_away(monkeypatch):
    monkeypatch.setattr(limits, "QUIET_SECONDS", 600)
    async with read_back("Which day?") as call:
        await speak(call, "Yes.")
        await call.until(lambda: waits_for_quiet(call))
        await speak(call, "But not Friday.")
        await call.wait()
        assert (call.heard[-1], call.runs) == ("Which day?", [])


async def test_a_cough_after_a_yes_does_not_take_it_away(monkeypatch):
    monkeypatch.setattr(limits, "QUIET_SECONDS", 600)
    async with read_back() as call:
        await speak(call, "Yes.")
        await call.until(lambda: waits_for_quiet(call))
        monkeypatch.setattr(limits, "QUIET_SECONDS", 0)
        await speak(call, "")
        await call.until(lambda: call.heard[-1] == "Booked.")
        assert len(call.runs) == 1


@pytest.mark.parametrize("confirm", ["Shall I book {{day}}?", None])
async def test_a_hang_up_in_the_pause_runs_nothing_and_reports_it(monkeypatch, confirm):
    monkeypatch.setattr(limits, "QUIET_SECONDS", 600)
    diary = Diary()
    async with in_step(reserve(), steps=[diary.closing_step(confirm=confirm)]) as call:
        await speak(call, "Friday.")
        if confirm:
            await call.wait()
            await speak(call, "Yes.")
        await call.until(lambda: waits_for_quiet(call))
        end = await call.hang_up()
        assert end.dropped == (Dropped("close", {"day": "2027-01-08"}, "tool_not_run"),)
        assert not diary.runs


@pytest.mark.pipecat_only
async def test_with_an_stt_and_no_vad_the_pause_counts_from_the_turns_end(monkeypatch):
    class Ears(STTService):
        async def run_stt(self, audio):
            yield None

    pretend_pipelines_have(Ears(settings=STTSettings(model=None, language=None)), monkeypatch)
    monkeypatch.setattr(limits, "QUIET_SECONDS", 600)
    async with read_back() as call:
        await call.say("Yes.", wait=False)
        await call.until(lambda: waits_for_quiet(call))
        assert not call.runs
