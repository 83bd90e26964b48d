"""A `finish` saves all of its values and ends the step, or is refused with the reason."""

import json

import pytest
from manual_host import ManualHost
from pipecat.processors.aggregators.llm_context import LLMContext
from pydantic import BaseModel, model_validator
from salon import FINISH_TUESDAY, NAME, TUESDAY, Booking, events, finish, in_step, results, said

from pipecat_unmute import Assign, CallState, Held, Origin, Saved, TaskSpec, ToolCall


async def test_a_finish_saves_a_typed_and_confirmed_value():
    async with in_step(finish(day="2027-01-05"), "Your name?") as call:
        assert await call.say("Tuesday.") == ["Your name?"]
        assert events(call, Saved) == [Saved("choose_day", {"day": TUESDAY}, "finish", True)]
        assert call.state.is_confirmed("day")
        assert call.state.origin("day") == Origin("finish", "choose_day")


async def test_a_save_is_all_or_nothing_and_the_refusal_names_the_field():
    both = TaskSpec("both", "Ask both.", assign=["name", "service"])
    async with in_step(finish(name="Dana", service="perm"), "Which?", steps=[both]) as call:
        await call.say("Dana, a perm.")
        assert call.state.values == Booking()
        (refusal,) = results(call.model.requests[-1])
        assert json.loads(refusal) == {"refused": "service: it must be one of: haircut, colour"}


async def test_a_cross_field_validator_refuses_with_its_own_reason():
    class Trip(BaseModel):
        out: int | None = 5
        back: int | None = None

        @model_validator(mode="after")
        def ordered(self):
            if self.back is not None and self.back < self.out:
                raise ValueError("back comes before out")
            return self

    steps = [TaskSpec("back", "Ask.", assign=["back"])]
    async with in_step(finish(back=3), "When?", steps=steps, state=CallState(Trip)) as call:
        await call.say("The third.")
        assert "back comes before out" in results(call.model.requests[-1])[0]
        assert call.state.values.back is None


@pytest.mark.parametrize("absent", [{}, {"name": None}, {"name": " "}, {"name": "NULL"}])
async def test_an_absent_optional_value_keeps_the_saved_one(absent):
    step = TaskSpec("both", "Ask.", assign=["day", Assign("name", optional=True)])
    state = CallState(Booking, {"name": "Dana"})
    async with in_step(finish(day="2027-01-05", **absent), "Done.", steps=[step], state=state) as c:
        await c.say("Tuesday.")
        assert (state.values.name, state.values.day) == ("Dana", TUESDAY)
        assert not state.is_confirmed("name")


@pytest.mark.parametrize("arguments", [["Tuesday"], "Tuesday", None, 3])
async def test_arguments_that_are_no_object_are_refused(arguments):
    async with in_step(ToolCall("finish", arguments), "Which day?") as call:
        assert await call.say("Tuesday.") == ["Which day?"]
        assert "must be a JSON object" in results(call.model.requests[-1])[0]


async def test_a_value_past_the_limit_is_refused_and_kept_out_of_the_next_request():
    async with in_step(finish(name="x" * 1_000_000), "Shorter?", steps=[NAME]) as call:
        await call.say("A long name.")
        assert "name: it is longer than the limit of 4000" in results(call.model.requests[-1])[0]
        assert len(str(call.model.requests[-1].messages)) < 2000


async def test_a_second_finish_in_a_reply_is_taken_if_the_first_was_refused():
    async with in_step([finish(day="soon"), finish(day="2027-01-05")], "Your name?") as call:
        assert await call.say("Tuesday.") == ["Your name?"]
        assert call.state.values.day == TUESDAY


async def test_words_with_a_refused_finish_are_put_right_only_once():
    bad = ["Saving.", finish(day="soon")]
    async with in_step(bad, bad, bad) as call:
        assert await call.say("Soon.") == ["Saving.", "Saving."]


async def test_whitespace_beside_a_finish_is_silence():
    async with in_step(["\n", FINISH_TUESDAY], "Your name?") as call:
        call.pause_audio(before="start")
        await call.say("Tuesday.")
        assert call.step == "take_name"
        assert said(call.model.requests[-1])[-1] == "Tuesday."


@pytest.mark.parametrize("second", [FINISH_TUESDAY, finish(day="2027-01-08", name="Dana")])
async def test_a_second_finish_never_lands_on_the_next_step(second):
    async with in_step([FINISH_TUESDAY, second], "Your name?") as call:
        assert await call.say("Tuesday.") == ["Your name?"]
        assert (len(events(call, Saved)), events(call, Held)) == (1, [])


@pytest.mark.parametrize("order", [1, -1])
async def test_a_tool_beside_a_finish_runs_under_the_old_step(order):
    steps_seen = []

    async def note(params):
        """Note it."""
        steps_seen.append(call.step)
        await params.result_callback({"ok": True})

    batch = [ToolCall("note"), FINISH_TUESDAY][::order]
    async with in_step(batch, "Your name?", context=LLMContext(tools=[note])) as call:
        assert await call.say("Tuesday.") == ["Your name?"]
        assert (steps_seen, call.step) == (["choose_day"], "take_name")


@pytest.mark.parametrize("blank", ["", "null"])
async def test_a_blank_required_value_is_asked_for(blank):
    async with in_step(finish(name=blank), "Your name?", steps=[NAME]) as call:
        assert await call.say("Hmm.") == ["Your name?"]
        assert "name: no value was given" in results(call.model.requests[-1])[0]


@pytest.mark.parametrize(
    "name", ["\ud800", json.loads("[" * 300 + "]" * 300)], ids=["text", "depth"]
)
def test_a_value_that_is_not_json_is_refused(name):
    host = ManualHost(NAME)
    host.caller("Dana.")
    host.model(finish(name=name))
    assert "refused" in host.tasks.next().request.messages[-1]["content"]
    assert host.state.values.name is None


async def test_a_step_appends_to_a_list_that_is_not_set_yet():
    class Order(BaseModel):
        items: list[str] | None = None

    steps = [TaskSpec("ask", "Ask.", assign=[Assign("items", append=True)])]
    async with in_step(finish(items=["soup"]), "Done.", steps=steps, state=CallState(Order)) as c:
        await c.say("Soup.")
        assert c.state.values.items == ["soup"]
