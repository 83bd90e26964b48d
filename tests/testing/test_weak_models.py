"""Each of the kit's weak models gets through a call."""

from datetime import date

import pytest
from salon import BOOK, DAY, MEANINGS, SERVICE, TUESDAY, agent, events, text_call
from situations import back
from tools import Diary

from pipecat_unmute import Dropped, Refused, Saved
from pipecat_unmute.steps import wording
from pipecat_unmute.testing import (
    ChattyModel,
    EagerModel,
    ForgetfulModel,
    InventingModel,
    ObedientModel,
    SilentModel,
    TalkingModel,
)

MODELS = [ObedientModel, ChattyModel, ForgetfulModel, EagerModel, SilentModel]
LINES = ["I want to book.", "A haircut.", "Tuesday.", "Dana."]


@pytest.mark.parametrize("kind", MODELS)
async def test_every_weak_model_completes_a_booking(kind):
    async with text_call(kind(MEANINGS)) as call:
        last_words = [(await call.say(line))[-1] for line in LINES]
        end = await call.hang_up()
        assert last_words == [
            "What is the service?",
            "What is the day?",
            "What is the name?",
            "Is there anything else?",
        ]
        assert (end.values.service, end.values.day, end.values.name) == ("haircut", TUESDAY, "Dana")
        assert end.confirmed == {"service", "day", "name"}


@pytest.mark.parametrize("how", ["cancel", "end"])
@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("turns", [1, 2, 3])
async def test_a_hang_up_in_any_turn_keeps_every_answer(kind, how, turns):
    async with text_call(kind(MEANINGS)) as call:
        for line in LINES[:turns]:
            await call.say(line)
        await call.start_speaking(LINES[turns])
        end = await call.hang_up(how)
        given = ["haircut", date(2027, 1, 5), "Dana"][:turns]
        assert [*end.values.model_dump(exclude_none=True).values()] == given


@pytest.mark.parametrize("kind", [ObedientModel, EagerModel, SilentModel])
async def test_a_weak_model_does_the_same_whatever_the_prompts_say(kind, monkeypatch):
    async def transcript():
        spec = agent(SERVICE, DAY, Diary().closing_step(confirm="Book it?"))
        async with text_call(kind(MEANINGS), spec) as call:
            for line in ("I want to book.", "A haircut.", "Tuesday.", "Yes."):
                await call.say(line)
            assert call.state.values.reference
        return call.heard

    usual = await transcript()
    for name in ("BEGUN", "END_BY_TOOL", "OPEN", "NO_NEW_WORDS", "DECIDE_NOW"):
        monkeypatch.setattr(wording, name, "Other words.")
    monkeypatch.setattr(wording, "EMPTY_NOTES", ["Other words."] * 3)
    assert await transcript() == usual


@pytest.mark.parametrize("kind", [ObedientModel, ChattyModel, ForgetfulModel, TalkingModel])
async def test_a_model_passes_what_it_knows_to_the_task_and_to_finish(kind):
    meanings = MEANINGS | {"Book for Dana.": [BOOK, {"name": "Dana"}]}
    async with text_call(kind(meanings)) as call:
        assert (await call.say("Book for Dana."))[-1] == "What is the service?"
        await call.say("A haircut on Tuesday.")
        early = [event.values for event in events(call, Saved) if event.source == "early"]
        assert early == [{"day": TUESDAY}, {"name": "Dana"}]


async def test_a_model_passes_a_new_value_as_it_goes_back():
    meanings = MEANINGS | {"Make it Tuesday.": [back("choose_day"), {"day": "2027-01-05"}]}
    async with text_call(ObedientModel(meanings)) as call:
        for line in ("I want to book.", "A haircut.", "No, Friday."):
            await call.say(line)
        assert await call.say("Make it Tuesday.") == [
            "Okay, Tuesday, January 5, 2027.",
            "What is the name?",
        ]
        assert call.state.values.day == TUESDAY


async def test_the_eager_model_keeps_each_value_for_its_own_steps_opening():
    async with text_call(EagerModel(MEANINGS)) as call:
        assert await call.say("Book a haircut.") == ["I have haircut. Is that right?"]
        assert await call.say("A haircut on Tuesday.") == ["I have 2027-01-05. Is that right?"]
        assert [event.step for event in events(call, Refused)] == ["choose_service", "choose_day"]
        assert call.state.values.day is None


async def test_the_inventing_model_makes_up_later_values_and_they_are_dropped():
    async with text_call(InventingModel(MEANINGS, inventions={"name": "Robin"})) as call:
        await call.say("I want to book.")
        assert await call.say("A haircut.") == ["What is the day?"]
        dropped = [(event.step, event.values, event.reason) for event in events(call, Dropped)]
        assert dropped == [("take_name", {"name": "Robin"}, "no_evidence")]
