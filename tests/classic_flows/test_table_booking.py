"""A restaurant books a table, and offers other times when the caller's is full."""

from datetime import date, time

import pytest
from pydantic import BaseModel
from salon import FRIDAY, text_call

from pipecat_unmute import (
    AgentSpec,
    Assign,
    CallState,
    FinishRule,
    TaskGroupSpec,
    TaskSpec,
    ToolCall,
)
from pipecat_unmute.testing import (
    AgreeableModel,
    ChattyModel,
    EagerModel,
    ForgetfulModel,
    InventingModel,
    ObedientModel,
    ScriptedModel,
    SilentModel,
    TalkingModel,
)


class Table(BaseModel):
    guests: int | None = None
    day: date | None = None
    at: time | None = None
    free: list[time] = []
    reference: str | None = None


class Restaurant:
    def __init__(self):
        self.searches, self.booked = [], []

    def free(self, guests):
        return ["18:00", "20:00", "21:00"] if guests <= 4 else ["17:00", "21:30"]

    async def find_tables(self, params, guests: int, day: str):
        """List the free times."""
        self.searches.append(guests)
        await params.result_callback({"free": self.free(guests)})

    async def check_table(self, params, guests: int, day: str, at: str):
        """Check one time."""
        self.searches.append(at)
        free = self.free(guests)
        full = {"status": "full", "alternatives": free}
        await params.result_callback({"status": "free"} if at in free else full)

    async def reserve(self, params, guests: int, day: str, at: str):
        """Reserve a table."""
        self.booked.append((guests, at))
        await params.result_callback({"status": "booked", "reference": "T1"})

    def agent(self, *checking):
        confirm = "A table for {{guests}} on {{day}} at {{at}}. Shall I book it?"
        rule = FinishRule("reserve", {"status": "booked"}, confirm=confirm, say="It's booked.")
        steps = [
            TaskSpec("party", ask="For how many people?", assign=["guests"]),
            TaskSpec("choose_day", ask="Which day?", assign=["day"]),
            TaskSpec("choose_time", ask="What time?", assign=["at"]),
            *checking,
            TaskSpec("close", assign=["reference"], tools=[self.reserve], finish=rule),
        ]
        return AgentSpec(tasks=[TaskGroupSpec("book", when="They want a table.", steps=steps)])

    def with_choices(self):
        """Code offers the other times."""
        rule = FinishRule("find_tables", repeatable=True)
        return self.agent(
            TaskSpec("search", assign=["free"], tools=[self.find_tables], finish=rule),
            TaskSpec(
                "other_time",
                ask="That time is full. I have {{choices}}. Which would you like?",
                assign=[Assign("at", choices=lambda state: state.values.free)],
                skip_if=lambda state: state.values.at in state.values.free,
            ),
        )

    def with_a_check(self):
        """The model offers them, from the result of a check that fails."""
        rule = FinishRule("check_table", {"status": "free"}, repeatable=True)
        return self.agent(TaskSpec("check", tools=[self.check_table], finish=rule))


BOOK = ToolCall("book")
MEANINGS = {
    "A table, please.": BOOK,
    "Four.": {"guests": 4},
    "Friday.": {"day": "2027-01-08"},
    "7 pm.": {"at": "19:00"},
    "8 pm.": {"at": "20:00"},
    "8 pm is fine, we will come after the film.": {"at": "20:00"},
    "Actually, we are six people.": [
        {"guests": 6},
        ToolCall("go_back_to_step", {"steps": ["party"]}),
    ],
    "No, make it 7 pm.": {"at": "19:00"},
    "No, make it 9 pm.": {"at": "21:00"},
    "Yes.": True,
}
MODELS = [
    *(ObedientModel, ChattyModel, ForgetfulModel, EagerModel),
    *(SilentModel, AgreeableModel, TalkingModel),
]
OFFER = "That time is full. I have 6:00 PM, 8:00 PM, or 9:00 PM. Which would you like?"


def read_back(guests, at):
    return f"A table for {guests} on Friday, January 8, 2027 at {at}. Shall I book it?"


async def ask_for(call, at):
    for line in ("A table, please.", "Four.", "Friday."):
        await call.say(line)
    return await call.say(at)


async def test_a_free_time_is_booked_with_no_offer():
    place, model = Restaurant(), ScriptedModel(BOOK)
    async with text_call(model, place.with_choices(), CallState(Table)) as call:
        assert await ask_for(call, "8 pm.") == [read_back(4, "8:00 PM")]
        await call.say("Yes.")
        assert (place.booked, call.state.values.day) == ([(4, "20:00")], FRIDAY)


@pytest.mark.parametrize("kind", MODELS)
async def test_a_full_time_gives_way_to_one_on_offer(kind):
    place = Restaurant()
    async with text_call(kind(MEANINGS), place.with_choices(), CallState(Table)) as call:
        assert await ask_for(call, "7 pm.") == [OFFER]
        heard = await call.say("8 pm is fine, we will come after the film.")
        assert heard[-1] == read_back(4, "8:00 PM")
        await call.say("Yes.")
        assert (place.searches, place.booked) == ([4], [(4, "20:00")])


@pytest.mark.parametrize("kind", [ObedientModel, AgreeableModel, TalkingModel])
@pytest.mark.parametrize("first", [["7 pm.", "The second one."], ["8 pm."]])
async def test_a_larger_party_gets_a_new_offer(kind, first):
    place = Restaurant()
    async with text_call(kind(MEANINGS), place.with_choices(), CallState(Table)) as call:
        await ask_for(call, first[0])
        for line in first[1:]:
            await call.say(line)
        heard = await call.say("Actually, we are six people.")
        assert heard[-1] == "That time is full. I have 5:00 PM or 9:30 PM. Which would you like?"
        assert await call.say("The last one.") == [read_back(6, "9:30 PM")]
        await call.say("Yes.")
        assert (place.searches, place.booked) == ([4, 6], [(6, "21:30")])


@pytest.mark.parametrize("first", [["7 pm.", "The second one."], ["8 pm."]])
@pytest.mark.parametrize(("words", "booked"), [("7 pm", []), ("9 pm", [(4, "21:00")])])
async def test_a_time_changed_at_the_read_back_is_booked_only_if_free(first, words, booked):
    place = Restaurant()
    async with text_call(ObedientModel(MEANINGS), place.with_choices(), CallState(Table)) as call:
        await ask_for(call, first[0])
        for line in (*first[1:], f"No, make it {words}.", "Yes."):
            await call.say(line)
        assert place.booked == booked


async def test_a_full_time_in_the_closing_call_is_checked_and_not_booked():
    place = Restaurant()
    full = ToolCall("reserve", {"guests": 4, "day": "2027-01-08", "at": "19:00"})
    model = ScriptedModel(BOOK, full, "Seven is full.")
    async with text_call(model, place.with_a_check(), CallState(Table)) as call:
        await ask_for(call, "8 pm.")
        assert (await call.say("What about 7 pm?"))[-1] == "Seven is full."
        await call.say("Yes.")
        assert (place.searches, place.booked) == (["20:00", "19:00"], [])


async def test_a_time_that_the_model_makes_up_is_never_booked():
    place, model = Restaurant(), InventingModel(MEANINGS, inventions={"at": "20:00"})
    async with text_call(model, place.with_choices(), CallState(Table)) as call:
        await ask_for(call, "7 pm.")
        await call.say("Let me ask my wife.")
        await call.say("Yes.")
        assert (call.step, place.booked) == ("other_time", [])


@pytest.mark.parametrize("kind", MODELS)
async def test_a_failed_check_runs_again_on_the_callers_next_time(kind):
    place = Restaurant()
    async with text_call(kind(MEANINGS), place.with_a_check(), CallState(Table)) as call:
        assert await ask_for(call, "7 pm.")
        assert (await call.say("8 pm."))[-1] == read_back(4, "8:00 PM")
        await call.say("Yes.")
        assert (place.searches, place.booked) == (["19:00", "20:00"], [(4, "20:00")])


@pytest.mark.parametrize("words", ["Eight, then.", "The second one."])
async def test_the_model_offers_the_alternatives_and_checks_the_one_taken(words):
    place = Restaurant()
    check = ToolCall("check_table", {"guests": 4, "day": "2027-01-08", "at": "20:00"})
    model = ScriptedModel(BOOK, "Seven is full. Would 6 pm, 8 pm or 9 pm do?", check)
    async with text_call(model, place.with_a_check(), CallState(Table)) as call:
        await ask_for(call, "7 pm.")
        assert (await call.say(words))[-1] == read_back(4, "8:00 PM")
        await call.say("Yes.")
        assert (place.searches, place.booked) == (["19:00", "20:00"], [(4, "20:00")])
