"""Each of the kit's weak models gets through a call."""

from datetime import date

import pytest
from salon import DAY, MEANINGS, SERVICE, TUESDAY, agent, text_call
from tools import Diary

from pipecat_unmute.steps import wording
from pipecat_unmute.testing import (
    ChattyModel,
    EagerModel,
    ForgetfulModel,
    ObedientModel,
    SilentModel,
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
            for line in ("Book a haircut.", "A haircut.", "Tuesday.", "Yes."):
                await call.say(line)
            assert call.state.values.reference
        return call.heard

    usual = await transcript()
    for name in ("BEGUN", "END_BY_TOOL", "OPEN", "NO_NEW_WORDS", "DECIDE_NOW"):
        monkeypatch.setattr(wording, name, "Other words.")
    monkeypatch.setattr(wording, "EMPTY_NOTES", ["Other words."] * 3)
    assert await transcript() == usual
