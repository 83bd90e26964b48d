"""Each kind of field in a state's model is saved, or refused by name."""

import json
from dataclasses import replace
from datetime import date
from itertools import count
from typing import Annotated, Literal

import pytest
from intake import KINDS, SAVED, Contact, Intake
from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    RootModel,
    field_validator,
    model_validator,
)
from salon import FRIDAY, NAME, TUESDAY, agent, events, finish, in_step, results

from pipecat_unmute import Assign, CallState, InvalidValue, Origin, Phone, Refused, TaskSpec
from pipecat_unmute.values.schema import field_schemas, portable


def asking(*assign, name="ask"):
    return TaskSpec(name, "Ask.", assign=assign)


async def test_every_kind_of_field_is_saved_from_its_spoken_form():
    state = CallState(Intake)
    replies = [
        reply for name, (said, _) in KINDS.items() for reply in (finish(**{name: said}), "?")
    ]
    steps = [asking(name, name=f"ask_{name}") for name in KINDS]
    async with in_step(*replies, steps=steps, state=state) as call:
        for name, saved in SAVED.items():
            await call.say(str(KINDS[name][0]))
            assert getattr(state.values, name) == saved
            assert state.is_confirmed(name)
            assert state.origin(name) == Origin("finish", f"ask_{name}")
        assert dict(state.values) == SAVED


async def test_the_specs_language_decides_how_values_are_read():
    state, spec = CallState(Intake), agent(asking("day", "phone", "amount"), NAME)
    reply = finish(day="pasado mañana", phone="612 34 56 78", amount="1.200,50")
    async with in_step(reply, "?", spec=replace(spec, language="es"), state=state) as call:
        await call.say("Pasado mañana, 612 34 56 78 y 1.200,50 euros.")
        values = state.values
        assert (values.day.day, values.phone, str(values.amount)) == (6, "+34612345678", "1200.50")


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ({"day": "03/04"}, "day: the day and the month could be either way round"),
        ({"day": "null"}, "day: no value was given"),
        ({"day": "Friday", "name": "x" * 5000}, "name: it is longer than the limit of 4000"),
        ({"day": "Friday", "contact": {"name": "Lee", "phone": "12"}}, "contact.phone: it is not"),
        ({"day": "Friday", "contact": {"who": "Lee"}}, "contact: its parts are: name, phone"),
        ({"day": "Friday", "contact": {"phone": "4155550123"}}, "contact.name: Field required"),
    ],
)
async def test_a_refusal_names_the_field_and_saves_nothing(bad, reason):
    state, step = CallState(Intake), asking("name", "day", Assign("contact", optional=True))
    async with in_step(finish(**{"name": "Dana"} | bad), "?", steps=[step], state=state) as call:
        await call.say("Here it is.")
        assert json.loads(results(call.model.requests[-1])[-1])["refused"].startswith(reason)
        assert (state.values, call.step) == (Intake(), "ask")


@pytest.mark.parametrize(
    "blanks",
    [{}, {"name": "", "extras": "null", "contact": {}}, {"extras": [""], "contact": {"name": ""}}],
)
async def test_an_absent_optional_value_keeps_the_saved_one(blanks):
    known = {"name": "Dana", "extras": ["tea"], "contact": Contact(name="Lee")}
    state = CallState(Intake, known)
    step = asking("day", *(Assign(name, optional=True) for name in known))
    async with in_step(finish(day="Friday", **blanks), "?", steps=[step], state=state) as call:
        await call.say("Friday.")
        assert dict(state.values) == dict(Intake()) | known | {"day": FRIDAY}
        assert (state.origin("name"), state.is_confirmed("name")) == (Origin("given"), False)


@pytest.mark.parametrize("key", ["Name", "fullName", "full_name"])
async def test_an_optional_value_under_another_spelling_of_its_key_is_saved(key):
    state, step = CallState(Intake), asking(Assign("name", optional=True))
    async with in_step(finish(**{key: "Dana"}), "Done.", steps=[step], state=state) as call:
        await call.say("Dana.")
        assert state.values.name == "Dana"


async def test_append_adds_to_what_the_list_holds():
    state = CallState(Intake, {"guests": [{"name": "Lee"}]})
    steps = [asking(Assign("guests", "guest", append=True), name=name) for name in ("a", "b")]
    replies = finish(guest={"name": "Sam"}), "?", finish(guest=[{"name": "Sam"}]), "Done."
    async with in_step(*replies, steps=steps, state=state) as call:
        await call.say("Sam.")
        await call.say("Another Sam.")
        assert [guest.name for guest in state.values.guests] == ["Lee", "Sam", "Sam"]


class Stay(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, extra="forbid")

    arrive: date | None = None
    leave: date | None = None
    code: Annotated[str, AfterValidator(lambda code: f"R-{code}")] | None = None
    room: int | None = None

    @field_validator("room")
    @classmethod
    def exists(cls, room):
        return {1: 1}[room]

    @model_validator(mode="after")
    def in_order(self):
        if self.arrive and self.leave and self.leave <= self.arrive:
            raise ValueError("the stay must end after it begins")
        return self


async def test_a_strict_frozen_model_saves_and_its_cross_field_validator_refuses():
    state = CallState(Stay, {"arrive": TUESDAY})
    replies = finish(leave="today"), "Later?", finish(leave="Friday"), "Done."
    async with in_step(*replies, steps=[asking("leave")], state=state) as call:
        await call.say("Today.")
        assert [e.reason for e in events(call, Refused)] == [
            "leave: the stay must end after it begins"
        ]
        await call.say("Friday.")
        assert (state.values.arrive, state.values.leave) == (TUESDAY, FRIDAY)


def test_a_validator_that_transforms_is_applied_once():
    state = CallState(Stay, {"code": "7"})
    state.update(arrive=TUESDAY)
    assert CallState.restore(Stay, state.snapshot()).values.code == state.values.code == "R-7"


def test_a_validator_that_crashes_refuses_by_name():
    with pytest.raises(InvalidValue, match=r"^room: a validator raised KeyError$"):
        CallState(Stay).update(room=2)


def test_a_default_factory_runs_once_for_the_call():
    class Ticket(BaseModel):
        number: int = Field(default_factory=count().__next__)
        name: str | None = None

    state = CallState(Ticket)
    state.update(name="Dana")
    assert (state.values.number, CallState.restore(Ticket, state.snapshot()).values.number) == (
        0,
        0,
    )
    assert state.origin("number") is None


def test_aliases_and_names_reach_the_same_field():
    class Aliased(BaseModel):
        phone: Phone | None = Field(None, validation_alias=AliasChoices("tel", "mobile"))

    for key in ("phone", "tel", "mobile"):
        state = CallState(Aliased, {key: "415 555 0123"})
        assert (state.values.phone, state.origin(key)) == ("+14155550123", Origin("given"))


def test_a_union_of_models_is_read_as_the_one_with_those_keys():
    class Card(BaseModel):
        kind: Literal["card"]
        expires: date

    class Transfer(BaseModel):
        kind: Literal["transfer"]
        phone: Phone

    class Payment(BaseModel):
        method: Annotated[Card | Transfer, Field(discriminator="kind")] | None = None

    state = CallState(Payment, {"method": {"kind": "Transfer", "phone": "415 555 0123"}})
    assert state.values.method == Transfer(kind="transfer", phone="+14155550123")


def test_root_and_recursive_models_keep_their_values():
    class Tree(BaseModel):
        tags: RootModel[list[str]] | None = None
        children: list[Tree] = []

    given = Tree(tags=["a"], children=[Tree(tags=["b"])])
    assert CallState(Tree, dict(given)).values == given


def test_the_model_is_shown_only_keywords_that_every_provider_takes():
    shown = {name: portable(schema) for name, schema in field_schemas(Intake).items()}
    assert shown["day"] == {"type": "string", "description": "YYYY-MM-DD"}
    assert shown["tier"] == {"type": "integer", "description": "One of [1, 2]"}
    assert [*shown["guests"]["items"]["properties"]] == ["name", "phone"]
    for word in ("$ref", "const", "format", "aliases", "past", "default", "null"):
        assert f'"{word}"' not in json.dumps(shown)
