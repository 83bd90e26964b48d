"""Tools that only look something up, and what becomes of their results when an answer changes."""

import asyncio
from contextlib import asynccontextmanager
from datetime import date

import pytest
from pydantic import BaseModel
from salon import events, text_call

from pipecat_unmute import (
    AgentSpec,
    Assign,
    CallState,
    Dropped,
    FinishRule,
    TaskGroupSpec,
    TaskSpec,
    ToolCall,
)
from pipecat_unmute.testing import ScriptedModel

TUESDAY, FRIDAY = "2027-01-05", "2027-01-08"
ROTA = {TUESDAY: ["Ana", "Ben"], FRIDAY: ["Cleo", "Dev"]}
PRICES = {TUESDAY: 30, FRIDAY: 45}
TO_FRIDAY = ToolCall("go_back_to_step", {"steps": ["choose_day"], "day": FRIDAY})


class Booking(BaseModel):
    day: date | None = None
    free: list[str] = []
    price: int | None = None
    stylist: str | None = None


class Salon:
    def __init__(self):
        self.searches, self.booked, self.errors = [], [], []
        self.gate = asyncio.Event()
        self.gate.set()

    async def search(self, params, day: str):
        """Say who is free, and at what price."""
        self.searches.append(day)
        await self.gate.wait()
        if self.errors:
            raise self.errors.pop()
        await params.result_callback({"free": ROTA[day], "price": PRICES[day]})

    async def reserve(self, params, day: str, stylist: str, price: int = 0):
        """Book the stylist."""
        self.booked.append((day, stylist, price))
        await params.result_callback({"status": "booked"})

    def agent(self, *, looks_up=True):
        def free(state):
            return state.values.free if looks_up else ROTA[str(state.values.day)]

        look = FinishRule("search", repeatable=True)
        book = FinishRule("reserve", {"status": "booked"}, confirm="{{stylist}} on {{day}}?")
        steps = [
            TaskSpec("choose_day", ask="Which day?", assign=["day"]),
            TaskSpec("look", assign=["free", "price"], tools=[self.search], finish=look),
            TaskSpec("choose", ask="{{choices}}?", assign=[Assign("stylist", choices=free)]),
            TaskSpec("close", tools=[self.reserve], finish=book),
        ]
        steps = [step for step in steps if looks_up or step.name != "look"]
        return AgentSpec(tasks=[TaskGroupSpec("book", steps=steps)], start="book")


@asynccontextmanager
async def calling(salon, *replies, state=None, **options):
    model = ScriptedModel(*replies)
    async with text_call(model, salon.agent(**options), state or CallState(Booking)) as call:
        await call.open()
        yield call


async def test_a_new_day_drops_what_came_of_the_old_one():
    salon = Salon()
    async with calling(salon, TO_FRIDAY) as call:
        assert await call.say("Tuesday.") == ["Ana or Ben?"]
        await call.say("Ben.")
        assert (await call.say("No, Friday."))[-1] == "Cleo or Dev?"
        assert [(event.values, event.reason) for event in events(call, Dropped)] == [
            ({"free": ["Ana", "Ben"], "price": 30}, "outdated"),
            ({"stylist": "Ben"}, "outdated"),
        ]
        for line in ("The first one.", "Yes."):
            await call.say(line)
        assert (salon.searches, salon.booked) == ([TUESDAY, FRIDAY], [(FRIDAY, "Cleo", 45)])


@pytest.mark.parametrize("looks_up", [True, False])
async def test_a_day_changed_in_the_closing_call_needs_a_new_choice(looks_up):
    salon, stale = Salon(), ToolCall("reserve", {"day": FRIDAY, "stylist": "Ben"})
    async with calling(salon, stale, looks_up=looks_up) as call:
        for line in ("Tuesday.", "Ben."):
            await call.say(line)
        assert (await call.say("What about Friday?"))[-1] == "Cleo or Dev?"
        assert salon.booked == []


async def test_the_closing_call_cannot_take_an_earlier_runs_price():
    salon = Salon()
    cheap = ToolCall("reserve", {"day": FRIDAY, "stylist": "Dev", "price": 30})
    async with calling(salon, TO_FRIDAY, cheap) as call:
        for line in ("Tuesday.", "No, Friday.", "Cleo.", "No, Dev.", "Yes."):
            await call.say(line)
        assert salon.booked == [(FRIDAY, "Dev", 45)]


async def test_the_closing_call_cannot_take_a_choice_that_is_not_on_offer():
    salon, other = Salon(), ToolCall("reserve", {"day": TUESDAY, "stylist": "Dev"})
    async with calling(salon, other, "Dev is away. Ana or Ben?") as call:
        for line in ("Tuesday.", "Ben.", "No, Dev.", "Yes."):
            await call.say(line)
        assert "Dev" not in [stylist for _, stylist, _ in salon.booked]


async def test_a_day_changed_while_the_look_up_runs_is_looked_up_too():
    salon = Salon()
    salon.gate.clear()
    async with calling(salon, TO_FRIDAY) as call:
        await call.say("Tuesday.", wait=False)
        await call.until(lambda: salon.searches)
        await call.say("No, Friday.", wait=False)
        salon.gate.set()
        await call.wait()
        assert (call.heard[-1], salon.searches) == ("Cleo or Dev?", [TUESDAY, FRIDAY])


async def test_a_look_up_that_raises_is_not_in_doubt_and_runs_again():
    salon = Salon()
    salon.errors.append(ConnectionError())
    async with calling(salon, "That failed. Again?", ToolCall("search", {"day": TUESDAY})) as call:
        assert await call.say("Tuesday.") == ["That failed. Again?"]
        assert await call.say("Yes.") == ["Ana or Ben?"]
        assert (await call.hang_up()).in_doubt == ()


async def test_a_resumed_call_offers_the_same_choices_with_no_new_look_up():
    salon = Salon()
    async with calling(salon) as call:
        await call.say("Tuesday.")
        snapshot = call.state.snapshot()
    async with calling(salon, state=CallState.restore(Booking, snapshot)) as call:
        assert call.heard == ["Ana or Ben?"]
        await call.say("The last one.")
        assert (call.state.values.stylist, salon.searches) == ("Ben", [TUESDAY])
