"""A step is skipped while its condition holds, and weighed again after a change."""

from salon import DAY, MEANINGS, NAME, SERVICE, Booking, agent, events, finish, in_step, text_call
from situations import COLOUR, HAIRCUT, TO_NAME, back, to_name_step

from pipecat_unmute import CallState, Dropped, StepEnded, TaskSpec
from pipecat_unmute.testing import ObedientModel


async def test_an_answer_that_no_longer_applies_is_cleared_and_reported():
    shade = TaskSpec(
        "shade", "Ask.", assign=["reference"], skip_if=lambda s: s.values.service != "colour"
    )
    replies = [
        COLOUR,
        "Shade?",
        finish(reference="red"),
        "Name?",
        back("service"),
        "?",
        HAIRCUT,
        "?",
    ]
    async with in_step(*replies, steps=[SERVICE, shade, NAME]) as call:
        for line in ("A colour.", "Red.", "Change the service.", "A haircut."):
            await call.say(line)
        assert call.state.values == Booking(service="haircut")
        assert events(call, Dropped) == [Dropped("shade", {"reference": "red"}, "step_skipped")]


async def test_a_step_skipped_for_a_known_value_can_be_gone_back_to():
    name = TaskSpec("take_name", "Ask.", assign=["name"], skip_if=lambda s: s.values.name)
    state = CallState(Booking, {"name": "Dana"})
    replies = [back("take_name"), "Name?", finish(name="Kim"), "Day?"]
    async with in_step(*replies, steps=[name, DAY], state=state) as call:
        assert events(call, StepEnded) == [StepEnded("book", "take_name", "skipped")]
        await call.say("It is not for me.")
        await call.say("Kim.")
        assert (call.step, state.values.name) == ("choose_day", "Kim")


async def test_a_condition_that_raises_is_logged_and_its_step_runs(logs):
    name = TaskSpec("take_name", "Ask.", assign=["name"], skip_if=lambda s: 1 / 0)
    async with text_call(ObedientModel(MEANINGS), agent(name)) as call:
        await call.say("I want to book.")
        assert call.step == "take_name"
        assert "".join(logs).count("skip_if of 'take_name' raised ZeroDivisionError") == 1


async def test_a_skipped_step_is_reported_once():
    name = TaskSpec("take_name", "Ask.", assign=["name"], skip_if=lambda _: True)
    async with in_step(*TO_NAME, steps=[name, SERVICE, DAY]) as call:
        await to_name_step(call)
        assert [ended.outcome for ended in events(call, StepEnded)].count("skipped") == 1


async def test_a_skipped_step_is_weighed_again_after_a_correction():
    shade = TaskSpec("shade", "Ask.", skip_if=lambda state: state.values.service != "colour")
    replies = [
        finish(service="haircut"),
        "Day?",
        back("choose_service"),
        "?",
        finish(service="colour"),
        "Shade?",
    ]
    async with in_step(*replies, steps=[SERVICE, shade, DAY]) as call:
        await call.say("A haircut.")
        assert call.step == "choose_day"
        await call.say("Change that.")
        await call.say("A colour.")
        assert call.step == "shade"


async def test_a_step_that_is_skipped_between_two_others_is_reported():
    name = TaskSpec("take_name", "Ask.", assign=["name"], skip_if=lambda _: True)
    async with in_step(HAIRCUT, "Day?", steps=[SERVICE, name, DAY]) as call:
        await call.say("A haircut.")
        assert events(call, StepEnded)[1:] == [StepEnded("book", "take_name", "skipped")]


async def test_a_step_with_no_condition_logs_nothing_about_one(logs):
    async with in_step() as call:
        assert (call.step, "skip_if" in "".join(logs)) == ("choose_day", False)


async def test_a_step_that_is_skipped_before_it_ran_drops_nothing():
    shade = TaskSpec(
        "shade", "Ask.", assign=["reference"], skip_if=lambda s: s.values.service == "haircut"
    )
    async with in_step(HAIRCUT, "Name?", steps=[SERVICE, shade, NAME]) as call:
        await call.say("A haircut.")
        assert (call.step, events(call, Dropped)) == ("take_name", [])
