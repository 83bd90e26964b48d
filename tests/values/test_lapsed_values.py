"""Values that were valid when they were saved, and would not be now."""

import json

from pydantic import BaseModel, FutureDate, field_validator
from salon import DAY, NAME, TUESDAY, agent, finish, in_step, text_call

from pipecat_unmute import CallState, Dropped
from pipecat_unmute.testing import ScriptedModel


async def test_a_validator_that_changed_its_mind_does_not_block_later_saves():
    taken = set()

    class Slot(BaseModel):
        day: str | None = None
        name: str | None = None

        @field_validator("day")
        @classmethod
        def is_free(cls, day):
            assert day not in taken
            return day

    replies = [finish(day=str(TUESDAY)), "Name?", finish(name="Dana"), "Done."]
    async with in_step(*replies, state=CallState(Slot)) as call:
        await call.say("Tuesday.")
        taken.add(str(TUESDAY))
        await call.say("Dana.")
        assert (call.state.values.day, call.state.values.name) == (str(TUESDAY), "Dana")


async def test_a_future_date_that_has_passed_is_asked_again_and_the_rest_is_restored():
    class Visit(BaseModel):
        day: FutureDate | None = None
        name: str | None = None

    async with in_step(
        finish(day="2999-01-01"), "Name?", state=CallState(Visit, {"name": "Dana"})
    ) as call:
        await call.say("January 1st, 2999.")
    stored = json.loads(call.state.snapshot())
    stored["values"]["day"] = "2001-01-01"
    state = CallState.restore(Visit, json.dumps(stored))
    async with text_call(ScriptedModel(), agent(DAY, NAME), state) as call:
        assert (call.step, state.values.name, state.is_confirmed("day")) == (
            "choose_day",
            "Dana",
            False,
        )
        end = await call.hang_up()
        assert end.dropped == (Dropped("choose_day", {"day": "2001-01-01"}, "expired"),)
