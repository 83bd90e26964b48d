"""Going back reruns a step and those that depend on it, and undoes no closing tool."""

import json
from dataclasses import replace

import pytest
from pydantic import BaseModel
from salon import (
    DAY,
    FINISH_TUESDAY,
    FRIDAY,
    NAME,
    SERVICE,
    TUESDAY,
    Booking,
    events,
    finish,
    in_step,
    results,
    tool_names,
)
from situations import COLOUR, HAIRCUT, RAN_ONCE, TO_NAME, back, to_name_step
from tools import Diary, reserve

from pipecat_unmute import Assign, CallState, Held, TaskSpec, ToolCall


async def test_going_back_reruns_that_step_and_then_resumes():
    replies = [*TO_NAME, back("choose_service"), "Service?", COLOUR, "Name, then?"]
    async with in_step(*replies, steps=[SERVICE, DAY, NAME]) as call:
        await to_name_step(call)
        assert await call.say("Change the service.") == ["Service?"]
        assert call.state.values.service == "haircut"
        assert (call.state.is_confirmed("service"), call.state.is_confirmed("day")) == (False, True)
        await call.say("A colour.")
        assert (call.step, call.state.values.service) == ("take_name", "colour")
        assert call.state.is_confirmed("service")


async def test_several_steps_are_rerun_in_the_groups_order():
    replies = [*TO_NAME, back("choose_day", "choose_service"), "Service?", COLOUR, "Day?"]
    async with in_step(*replies, steps=[SERVICE, DAY, NAME]) as call:
        await to_name_step(call)
        await call.say("Change both.")
        assert call.step == "choose_service"
        await call.say("A colour.")
        assert call.step == "choose_day"


@pytest.mark.parametrize("steps", [["Choose Day"], ["day"], "choose_day", '["choose_day"]'])
async def test_a_step_may_be_named_loosely(steps):
    go = ToolCall("go_back_to_step", {"steps": steps})
    async with in_step(*TO_NAME, go, "Day?", steps=[SERVICE, DAY, NAME]) as call:
        await to_name_step(call)
        await call.say("Change the day.")
        assert call.step == "choose_day"


async def test_a_correction_wins_over_a_finish_in_the_same_reply():
    replies = [*TO_NAME, [finish(name="Dana"), back("choose_day")], "Day?"]
    async with in_step(*replies, steps=[SERVICE, DAY, NAME]) as call:
        await to_name_step(call)
        await call.say("Dana, and not Tuesday.")
        assert call.step == "choose_day"


@pytest.mark.parametrize(("again", "held"), [("2027-01-05", []), ("2027-01-08", ["choose_day"])])
async def test_a_rerun_step_never_holds_the_value_that_the_caller_rejected(again, held):
    replies = [*TO_NAME, back("choose_day"), ["This one?", finish(day=again)]]
    async with in_step(*replies, steps=[SERVICE, DAY, NAME]) as call:
        await to_name_step(call)
        await call.say("Not Tuesday.")
        end = await call.hang_up()
        assert [event.step for event in events(call, Held)] == held
        assert end.values.day == (FRIDAY if held else TUESDAY)
        assert "day" not in end.confirmed


@pytest.mark.parametrize(
    ("names", "refusal"),
    [
        (["take_card"], "cannot go back to 'take_card'. Go back to one of: choose_day"),
        (
            ["choose_day", "take_name"],
            "cannot go back to 'take_name'. Go back to one of: choose_day",
        ),
        ([], "name at least one earlier step"),
    ],
)
async def test_a_bad_name_is_refused_and_changes_nothing(names, refusal):
    async with in_step(finish(day="2027-01-05"), "Name?", back(*names), "Sorry?") as call:
        await call.say("Tuesday.")
        await call.say("Go back.")
        assert json.loads(results(call.model.requests[-1])[0]) == {"refused": refusal}
        assert call.state.is_confirmed("day")


async def test_a_first_step_answers_a_call_that_it_was_not_offered():
    async with in_step(back("greet"), "Sorry?") as call:
        await call.say("Go back.")
        assert "Go back to one of: none, no step ran before this one" in str(
            results(call.model.requests[-1])
        )


async def test_the_same_answer_again_reopens_nothing():
    day = TaskSpec("choose_day", "Ask the day for a {{service}}.", assign=["day"])
    replies = [*TO_NAME, back("choose_service"), "Service?", HAIRCUT, "Name?"]
    async with in_step(*replies, steps=[SERVICE, day, NAME]) as call:
        await to_name_step(call)
        await call.say("Change the service.")
        await call.say("A haircut after all.")
        assert call.step == "take_name"


async def test_a_change_by_the_app_reopens_the_steps_that_read_it():
    day = TaskSpec("choose_day", "Ask the day for {{reference}}.", assign=["day"])
    replies = [finish(day="2027-01-05"), "Name?", finish(name="Dana"), "Day?"]
    state = CallState(Booking, {"reference": "R1"})
    async with in_step(*replies, steps=[day, NAME], state=state) as call:
        await call.say("Tuesday.")
        call.state.update(reference="R2")
        await call.say("Dana.")
        assert call.step == "choose_day"


@pytest.mark.parametrize("app_sets", [None, ["water", "tea"]])
async def test_a_rerun_replaces_only_what_its_own_step_appended(app_sets):
    class Order(BaseModel):
        items: list[str] = ["water"]
        name: str | None = None

    food, drink = (TaskSpec(n, "Ask.", assign=[Assign("items", append=True)]) for n in "ab")
    replies = [finish(items="soup"), "?", finish(items=["tea"]), "?", back("a"), "?"]
    state = CallState(Order)
    async with in_step(
        *replies, finish(items="pie"), "?", steps=[food, drink, NAME], state=state
    ) as c:
        for line in ("Soup.", "Tea.", "Not soup."):
            await c.say(line)
        if app_sets:
            state.update(items=app_sets)
        await c.say("Pie.")
        assert state.values.items == ["water", "tea", "pie"]


async def test_an_answer_taken_back_at_the_hang_up_is_no_longer_confirmed():
    checks = [ToolCall("not_yet", {"steps": ["choose_service"]})]
    async with in_step(HAIRCUT, "Day?", steps=[SERVICE, DAY], checks=checks) as call:
        await call.say("A haircut.")
        await call.start_speaking("No, make it a colour.")
        end = await call.hang_up()
        (decision,) = call.model.check_requests
        assert "choose_service" in str(decision.tools[1].parameters)
        assert (end.values.service, end.confirmed) == ("haircut", set())


@pytest.mark.parametrize(("decided", "source"), [("colour", "call_end"), ("haircut", "finish")])
async def test_a_hang_up_just_after_going_back_keeps_the_new_answer(decided, source):
    replies, checks = [HAIRCUT, "Day?", back("choose_service"), "Which?"], [finish(service=decided)]
    async with in_step(*replies, steps=[SERVICE, DAY], checks=checks) as call:
        await call.say("A haircut.")
        await call.say("No, make it a colour.")
        end = await call.hang_up()
        assert 'earlier answer: {"service": "haircut"}' in call.model.check_requests[0].system
        assert (end.values.service, end.confirmed) == (decided, set())
        assert call.state.origin("service").source == source


@pytest.mark.parametrize("target", ["close", "choose_day"])
async def test_going_back_cannot_undo_or_rerun_what_a_closing_tool_did(target):
    diary, back = Diary(), ToolCall("go_back_to_step", {"steps": [target]})
    replies = [finish(day="2027-01-08"), reserve(), "Name?", back, "It is booked already."]
    async with in_step(*replies, steps=[DAY, diary.closing_step(), NAME]) as call:
        await call.say("Friday.")
        await call.say("Change that.")
        assert "'close' has already acted on it" in results(call.model.requests[-1])[-1]
        assert (call.step, diary.runs) == ("take_name", RAN_ONCE)


async def test_going_back_to_a_step_that_the_tool_did_not_use_is_allowed():
    diary, back = Diary(), ToolCall("go_back_to_step", {"steps": ["take_name"]})
    replies = [finish(name="Dana"), reserve(), "Day?", back, "Name?", finish(name="Kim"), "Day?"]
    async with in_step(*replies, steps=[NAME, diary.closing_step(), DAY]) as call:
        for line in ("Dana, on Friday.", "Wrong name.", "Kim."):
            await call.say(line)
        assert (call.step, call.state.values.name, diary.runs) == ("choose_day", "Kim", RAN_ONCE)


async def test_what_a_closing_tool_saved_stays_when_its_condition_changes():
    diary, back = Diary(), ToolCall("go_back_to_step", {"steps": ["take_name"]})
    close = replace(diary.closing_step(), skip_if=lambda state: state.values.name == "Kim")
    replies = [finish(name="Dana"), reserve(), "Day?", back, "Name?", finish(name="Kim"), "Day?"]
    async with in_step(*replies, steps=[NAME, close, DAY]) as call:
        for line in ("Dana, on Friday.", "Wrong name.", "Kim."):
            await call.say(line)
        assert call.state.values.reference == "R7"


async def test_after_a_change_only_the_answers_that_depend_on_it_are_asked_again():
    day = TaskSpec("choose_day", "Ask the day for {{service}}.", assign=["day"])
    last = TaskSpec("last", "Ask the reference.", assign=["reference"])
    replies = [
        finish(service="haircut"),
        "?",
        FINISH_TUESDAY,
        "?",
        finish(name="Dana"),
        "?",
        back("choose_service"),
        "?",
    ]
    replies += [finish(service="colour"), "?", finish(day="2027-01-08"), "?"]
    async with in_step(*replies, steps=[SERVICE, day, NAME, last]) as call:
        for line in ("A haircut.", "Tuesday.", "Dana.", "Change the service.", "A colour."):
            await call.say(line)
        assert (call.step, call.state.is_confirmed("day")) == ("choose_day", False)
        await call.say("Friday.")
        assert (call.step, call.state.is_confirmed("name")) == ("last", True)
        assert "go_back_to_step" in tool_names(call.model.requests[-1])


async def test_a_rerun_step_can_reopen_a_later_one_that_is_done():
    replies = [*TO_NAME, back("choose_service"), "Service?", back("choose_day"), "Service first?"]
    async with in_step(*replies, COLOUR, "Day?", steps=[SERVICE, DAY, NAME]) as call:
        await to_name_step(call)
        for line in ("Go back.", "And redo the other one.", "A colour."):
            await call.say(line)
        assert call.step == "choose_day"
