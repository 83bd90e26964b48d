"""A snapshot restores the whole state, or is refused with a clear error."""

import json
import traceback

import pytest
from intake import KINDS, SAVED, Intake
from pydantic import BaseModel, field_validator
from salon import FRIDAY, TUESDAY, Booking, text_call
from stored import INTAKE, VERSION_1, VERSION_2, changed

from pipecat_unmute import CallState, Origin, SnapshotError
from pipecat_unmute.testing import ScriptedModel


@pytest.mark.parametrize("name", KINDS)
def test_each_kind_of_value_survives_a_round_trip(name):
    snapshot = CallState(Intake, {name: SAVED[name]}).snapshot(secrets=True)
    restored = CallState.restore(Intake, snapshot.encode())
    value = getattr(restored.values, name)
    assert (value, repr(value)) == (SAVED[name], repr(SAVED[name]))
    assert json.loads(restored.snapshot(secrets=True)) == json.loads(snapshot)


async def test_a_version_1_snapshot_opens_whole():
    state = CallState.restore(Intake, VERSION_1)
    assert dict(state.values) == SAVED
    assert {name for name in KINDS if not state.is_confirmed(name)} == {"phone"}
    assert state.origin("phone") == Origin("given")
    assert state.origin("pin") == Origin("finish", "take_details")
    book = json.loads(state.snapshot())["tasks"]["book"]
    assert book["appended"] == {"take_details": {"extras": ["tea"]}}
    async with text_call(ScriptedModel("Tuesday, then?"), INTAKE, state) as call:
        await call.open()
        assert call.step == "check_day"
        end = await call.hang_up()
    assert (end.values.day, state.origin("day")) == (TUESDAY, Origin("call_end", "check_day"))


async def test_a_version_2_snapshot_opens_whole():
    state = CallState.restore(Intake, VERSION_2)
    assert dict(state.values) == SAVED | {"day": TUESDAY, "extras": ["tea", "coffee"]}
    assert {name for name in KINDS if not state.is_confirmed(name)} == {"phone", "day"}
    written_again = json.loads(state.snapshot(secrets=True))
    added = {"early": {}, "waiting": [], "tries": {}, "declined": [], "from_tools": []}
    assert [task.pop("unsure") for task in written_again["tasks"].values()] == [[]]
    assert written_again == json.loads(VERSION_2) | added | {"version": 3}
    async with text_call(ScriptedModel("Friday, then?"), INTAKE, state) as call:
        await call.open()
        assert call.step == "check_day"
        end = await call.hang_up()
    assert (end.values.day, state.origin("day")) == (FRIDAY, Origin("call_end", "check_day"))


@pytest.mark.parametrize(
    ("snapshot", "message"),
    [
        (changed(version=4), "has version 4, and this release reads versions 1 to 3"),
        (changed(version="1"), "damaged: it has no version"),
        (changed(version=True), "damaged: it has no version"),
        ("[]", "damaged: it has no version"),
        (VERSION_1[:-20], "damaged: it is not valid JSON"),
        ("[" * 100_000, "damaged: it is not valid JSON"),
        (b"\xff\x00\xfe", "damaged: it is not valid JSON"),
        (None, "damaged: it is not valid JSON"),
        (changed(values=None), "damaged: it has no values"),
        ('{"version": 1, "values": {}}', "damaged at confirmed: Field required"),
        (changed(hold={"step": "check_day"}), "damaged at hold: Field required"),
        (changed(origins={"hunter2": "hunter2"}), "damaged at origins"),
        (changed(values={"day": "hunter2"}), "does not fit Intake: it fails validation at day"),
        (
            changed(values={"hunter2": 1}),
            "does not fit Intake: it has a field that the model lacks",
        ),
        (changed(hold={"step": "check_day", "values": {"hunter2": 1}}), "that the model lacks"),
        (changed(version=3, runs=[], early={"check_day": {"hunter2": 1}}), "that the model lacks"),
        (changed(version=3, runs=[], early={"check_day": "hunter2"}), "damaged at early"),
    ],
    ids=lambda part: str(part)[-30:],
)
def test_a_bad_snapshot_gets_a_clear_error_that_quotes_no_value(snapshot, message):
    with pytest.raises(SnapshotError, match=message) as caught:
        CallState.restore(Intake, snapshot)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_a_validators_own_message_stays_out_of_the_error():
    class Picky(BaseModel):
        name: str | None = None

        @field_validator("name")
        @classmethod
        def known(cls, name):
            raise ValueError(f"{name} is not a customer")

    with pytest.raises(SnapshotError) as caught:
        CallState.restore(Picky, CallState(Booking, {"name": "Dana"}).snapshot())
    assert str(caught.value) == "The snapshot does not fit Picky: it fails validation at name."
