"""Values that must be one of those on offer at this moment of the call."""

from contextlib import asynccontextmanager
from datetime import date, datetime, time

import pytest
from pydantic import BaseModel
from salon import events, finish, text_call

from pipecat_unmute import (
    AgentSpec,
    Assign,
    CallState,
    Refused,
    StepEnded,
    TaskGroupSpec,
    TaskSpec,
    ToolCall,
)
from pipecat_unmute.testing import ScriptedModel


class Visit(BaseModel):
    doctor: str | None = None
    at: time | None = None
    day: date | None = None
    slot: datetime | None = None
    room: int | None = None
    tests: list[str] = []
    name: str | None = None


OFFERS = {
    "doctor": ["Dr Lee", "Dr Patel", "Dr Kim"],
    "at": [time(9), time(13), time(14)],
    "day": [date(2027, 1, 5), date(2027, 1, 15), date(2027, 2, 2)],
    "slot": [datetime(2027, 1, day, hour) for day, hour in [(5, 9), (5, 15), (8, 9), (8, 16)]],
    "room": [2, 1, 12],
    "tests": ["blood", "hearing", "sight"],
}


@asynccontextmanager
async def offering(field, *replies, by_model=False, choices=None, language="en"):
    """A call in which the choices have been listed, by code or by the model's first reply."""
    assign = [Assign(field, choices=choices or (lambda _: OFFERS[field]))]
    opening = {"instructions": "Offer {{choices}}."} if by_model else {"ask": "{{choices}}?"}
    steps = [
        TaskSpec("choose", assign=assign, **opening),
        TaskSpec("take_name", ask="Your name?", assign=["name"]),
    ]
    spec = AgentSpec(tasks=[TaskGroupSpec("book", steps=steps)], start="book", language=language)
    model = ScriptedModel(*replies)
    async with text_call(model, spec, CallState(Visit)) as call:
        call.model = model
        await call.open()
        yield call


@pytest.mark.parametrize(
    ("field", "words", "place", "language"),
    [
        ("doctor", "The second one.", 1, "en"),
        ("doctor", "Kim, please.", 2, "en"),
        ("doctor", "La última, por favor.", 2, "es"),
        ("at", "At two.", 2, "en"),
        ("at", "La segunda.", 1, "es"),
        ("day", "Friday.", 1, "en"),
        ("slot", "Tuesday at three.", 1, "en"),
        ("slot", "Option three.", 2, "en"),
        ("room", "The first one.", 0, "en"),
    ],
)
async def test_a_plain_pick_needs_no_model(field, words, place, language):
    async with offering(field, language=language) as call:
        assert await call.say(words) == ["Your name?"]
        assert getattr(call.state.values, field) == OFFERS[field][place]
        assert call.state.is_confirmed(field)
        assert call.model.requests == []


UNCLEAR = {
    "doctor": [
        *("One second.", "At last.", "Not the first one.", "The next to last one."),
        *("The first one, no, the second.", "The fourth one.", "The second one, um"),
    ],
    "at": ["By two.", "For two.", "After two.", "2 pm to"],
    "day": ["Tuesday.", "The second.", "The third.", "Friday morning."],
    "slot": ["Friday at three.", "At nine.", "The first one on Friday."],
    "room": ["Number two.", "-1"],
}


@pytest.mark.parametrize("field", UNCLEAR)
async def test_code_picks_nothing_from_unclear_words(field):
    for words in UNCLEAR[field]:
        async with offering(field, "Which was that?") as call:
            assert await call.say(words) == ["Which was that?"]
            assert getattr(call.state.values, field) is None


@pytest.mark.parametrize(
    ("field", "line", "place"),
    [
        ("doctor", "Would you like Kim or Lee?", 0),
        ("slot", "Tuesday at 3 pm or Friday at 9 am?", 2),
        ("slot", "4 pm on Friday or 9 am on Tuesday?", 0),
    ],
)
async def test_a_place_follows_the_order_that_the_model_gave(field, line, place):
    async with offering(field, line, finish(**{field: "the second one"}), by_model=True) as call:
        assert await call.say("The second one.") == ["Your name?"]
        assert getattr(call.state.values, field) == OFFERS[field][place]


@pytest.mark.parametrize(
    "line", ["Dr Lee is away, but Dr Kim or Dr Patel can see you. Which?", "The man or the woman?"]
)
async def test_a_place_in_no_clear_list_is_put_to_the_caller(line):
    async with offering("doctor", line, finish(doctor="Dr Kim"), by_model=True) as call:
        assert await call.say("The first one.") == ["I have Dr Kim. Is that right?"]


async def test_a_plain_pick_overrules_the_models():
    line = "Dr Lee, Dr Patel or Dr Kim?"
    async with offering("doctor", line, finish(doctor="Dr Kim"), by_model=True) as call:
        assert await call.say("The second one.") == ["I have Dr Patel. Is that right?"]


async def test_a_choice_that_is_only_mentioned_does_not():
    async with offering("at", finish(at="14:00")) as call:
        assert await call.say("Something after 1 pm.") == ["I have 2:00 PM. Is that right?"]


async def test_the_schema_and_the_refusal_list_the_choices():
    async with offering("doctor", finish(doctor="Dr Who"), "Not him. Who else?") as call:
        assert await call.say("Dr Who.") == ["Not him. Who else?"]
        tool = next(tool for tool in call.model.requests[0].tools if tool.name == "finish")
        assert tool.parameters["properties"]["doctor"]["enum"] == OFFERS["doctor"]
        (refusal,) = events(call, Refused)
        assert all(doctor in refusal.reason for doctor in OFFERS["doctor"])
        assert call.state.values.doctor is None


async def test_a_list_takes_several_choices_and_nothing_else():
    replies = finish(tests=["blood", "x-ray"]), finish(tests=["blood", "the last one"])
    async with offering("tests", *replies) as call:
        assert await call.say("Blood and sight.") == ["Your name?"]
        assert (call.state.values.tests, len(events(call, Refused))) == (["blood", "sight"], 1)


async def test_a_choice_is_offered_once():
    async with offering("room", choices=lambda _: [4, 4, None, 7]) as call:
        assert call.heard == ["4 or 7?"]


@pytest.mark.parametrize("choices", [lambda _: [], lambda _: 1 / 0])
async def test_a_step_with_nothing_to_offer_fails(choices):
    async with offering("doctor", "Nobody is free.", choices=choices) as call:
        assert call.heard == ["Nobody is free."]
        assert [event.outcome for event in events(call, StepEnded)] == ["failed"]


async def test_a_correction_can_pick_by_its_place_in_the_earlier_list():
    back = ToolCall("go_back_to_step", {"steps": ["choose"], "at": "the first one"})
    async with offering("at", back) as call:
        await call.say("The second one.")
        assert await call.say("Actually, the first one.") == ["I have 9:00 AM. Is that right?"]


async def test_words_that_are_no_choice_are_refused_with_the_list():
    async with offering("slot", finish(slot="Sunday"), "Not that day.") as call:
        await call.say("I was hoping for Sunday.")
        assert "must be one of" in events(call, Refused)[0].reason
