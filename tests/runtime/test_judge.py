"""A check's failed, late or invented answer changes nothing."""

import asyncio
import json

import pytest
from salon import NAME, events, in_step

from pipecat_unmute import Checked, ToolCall, limits


@pytest.mark.parametrize(
    ("answers", "verdict"),
    [
        ([RuntimeError("down")], "failed"),
        ([""], "failed"),
        (["I think so.", "I think so."], "failed"),
        (["Prose.", '{"decision": "finish", "values": {"day": '], "failed"),
        ([ToolCall("leave_task")], "failed"),
        ([asyncio.Event()], "timed_out"),
    ],
)
async def test_a_check_that_goes_wrong_changes_nothing(answers, verdict, monkeypatch):
    monkeypatch.setattr(limits, "CHECK_SECONDS", 0.05 if verdict == "timed_out" else 8)
    async with in_step("Noted.", checks=answers) as call:
        assert await call.say("Tuesday.") == ["Noted."]
        assert events(call, Checked) == [Checked("choose_day", verdict)]
        assert (call.step, call.state.values.day) == ("choose_day", None)


@pytest.mark.parametrize(
    ("words", "name", "saved"),
    [
        ("It is D A N A.", "Dana", "Dana"),
        ("Zoë Marsh, with dots.", "Zoe Marsh", "Zoe Marsh"),
        ("Zoë, with dots.", "Zoe Marsh", None),
        ("Hang on.", "name1234567", None),
        ("Hang on.", "Quentin", None),
    ],
)
async def test_text_that_nobody_said_is_not_taken_from_a_json_answer(words, name, saved):
    answer = json.dumps({"decision": "finish", "values": {"name": name}})
    async with in_step("Noted.", "Done.", steps=[NAME], checks=["I refuse.", answer]) as call:
        await call.say(words)
        assert call.state.values.name == saved


async def test_prose_that_runs_out_the_time_sends_the_next_check_as_json(monkeypatch):
    monkeypatch.setattr(limits, "CHECK_SECONDS", 0.05)
    async with in_step("Hmm.", "Hmm.", checks=[["Let me see", asyncio.Event()]]) as call:
        await call.say("Soon.")
        await call.say("Later.")
        assert [check.must_call for check in call.model.check_requests] == [True, False]
