"""The app gives, updates and edits the values of a `CallState`."""

from decimal import Decimal
from threading import Lock
from typing import Any

import pytest
from intake import Contact, Intake
from pydantic import BaseModel, ConfigDict, create_model
from salon import FRIDAY, TUESDAY, Booking, finish, in_step

from pipecat_unmute import CallState, InvalidValue, Origin


def test_bad_values_at_the_start_say_what_to_change():
    with pytest.raises(InvalidValue, match="dya: no such field. Choose from service, day"):  # noqa: RUF043
        CallState(Booking, {"dya": FRIDAY})
    with pytest.raises(InvalidValue, match="name: give this field a default"):
        CallState(Contact)
    with pytest.raises(TypeError, match="model class"):
        CallState(Booking())


def test_values_at_the_start_are_read_in_the_given_language():
    assert CallState(Intake, {"phone": "612345678"}, language="es").values.phone == "+34612345678"


def test_a_value_that_contains_itself_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(InvalidValue, match=r"^extras: .*nested too deeply"):
        CallState(Intake, {"extras": loop})


def test_an_update_is_all_or_nothing():
    state = CallState(Booking, {"name": "Dana"})
    with pytest.raises(InvalidValue, match=r"^service: "):
        state.update(name="Lee", service=["perm"])
    assert state.values == Booking(name="Dana")


def test_none_resets_a_field_and_its_origin():
    state = CallState(Intake, {"extras": ["tea"]})
    state.update(extras=None)
    assert (state.values.extras, state.origin("extras")) == ([], None)


@pytest.mark.parametrize(
    "change", [lambda s, day: s.update(day=day), lambda s, day: setattr(s.values, "day", day)]
)
async def test_a_value_that_the_app_changes_is_no_longer_confirmed(change):
    async with in_step(finish(day="Tuesday"), "Name?", finish(name="Dana"), "Done.") as call:
        state = call.state
        await call.say("Tuesday.")
        change(state, TUESDAY)
        assert state.is_confirmed("day")
        change(state, FRIDAY)
        await call.say("Dana.")
        end = await call.hang_up()
        assert (end.values.day, end.confirmed) == (FRIDAY, {"name"})
        assert state.origin("day") == Origin("given")


async def test_the_callers_answer_replaces_what_the_app_set_in_place():
    async with in_step(finish(day="Tuesday"), "Name?") as call:
        call.state.values.day = FRIDAY
        await call.say("Tuesday.")
        assert (call.state.values.day, call.state.is_confirmed("day")) == (TUESDAY, True)


async def test_a_wrong_value_set_in_place_is_logged_and_blocks_no_save(logs):
    async with in_step(finish(day="Tuesday"), "Name?") as call:
        call.state.values.reference = 4471
        await call.say("Tuesday.")
        assert (call.state.values.day, call.state.values.reference) == (TUESDAY, 4471)
        assert CallState.restore(Booking, call.state.snapshot()).values == Booking(day=TUESDAY)
    (line,) = (line for line in logs if "reference" in line)
    assert "4471" not in line


def test_an_object_that_the_app_put_in_the_state_survives_a_save():
    class Session(BaseModel):
        lock: Any = None
        name: str | None = None

    state = CallState(Session)
    state.values.lock = lock = Lock()
    state.update(name="Dana")
    assert state.values.lock is lock


def test_a_list_that_the_app_kept_stays_part_of_the_state():
    state = CallState(Intake)
    values, extras = state.values, state.values.extras
    extras.append("tea")
    state.update(name="Dana")
    extras.append("cake")
    assert (values.name, state.values.extras) == ("Dana", ["tea", "cake"])
    assert CallState.restore(Intake, state.snapshot()).values.extras == ["tea", "cake"]


def test_two_calls_share_no_default():
    CallState(Intake).values.extras.append("tea")
    assert CallState(Intake).values.extras == []


@pytest.mark.parametrize(
    ("kind", "value", "config"),
    [
        (Decimal, Decimal("1.250"), {}),
        (Decimal, Decimal("1E+3"), {}),
        (float, 1.25, {}),
        (str, "Null", {}),
        (str, " two  words\n", {}),
        (list[int | None], [1, None, 2], {}),
        (list[str], ["", "null"], {}),
        (dict[str, Decimal | None], {"a": Decimal("1.200"), "b": None}, {}),
        (bytes, b" a\n", {}),
        (bytes, b"\xff", {}),
        (bytes, b"abcd", {"val_json_bytes": "base64"}),
        (list[bytes], [b"\x00\xff"], {}),
    ],
)
def test_a_typed_value_is_stored_and_restored_exactly_as_given(kind, value, config):
    model = create_model("Typed", given=(kind | None, None), __config__=ConfigDict(**config))
    state = CallState(model, {"given": value}, language="es")
    assert repr(state.values.given) == repr(value)
    assert repr(CallState.restore(model, state.snapshot()).values.given) == repr(value)
