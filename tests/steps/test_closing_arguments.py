"""A closing tool's arguments are the caller's or a tool's, and match the state."""

from datetime import time

import pytest
from intake import Policy
from pydantic import BaseModel
from salon import DAY, FRIDAY, NAME, TUESDAY, agent, finish, in_step, results, text_call
from tools import HOURS, Diary, reserve

from pipecat_unmute import Assign, CallState, FinishRule, TaskSpec, ToolCall
from pipecat_unmute.testing import ScriptedModel

CONFIRM = "Shall I book {{day}}?"


def paying(tool, confirm, **options):
    rule = FinishRule(tool, confirm=confirm, say="Done.")
    return TaskSpec("close", "Close.", tools=[tool], finish=rule, **options)


async def test_a_tools_figure_is_not_retyped_into_a_closing_tool():
    async def buy(params, premium: int):
        """Buy."""
        await params.result_callback({"ok": True})

    quote = TaskSpec(
        "look", "Look.", assign=["premium"], tools=[Diary({"premium": 200}).opening_hours]
    )
    cheap = ToolCall("buy", {"premium": 20})
    replies = [HOURS, ["It is 200.", finish(premium=200)], cheap, cheap]
    steps = [quote, paying(buy, "Pay {{premium}}?")]
    async with in_step(*replies, steps=steps, state=CallState(Policy)) as call:
        assert (await call.say("Quote me."))[-1] == "Pay 200?"
        assert await call.say("Make it 20.") == ["Pay 200?"]
    resumed = CallState.restore(Policy, call.state.snapshot())
    async with text_call(ScriptedModel(cheap), agent(*steps), resumed) as call:
        assert await call.say("Make it 20.") == ["Pay 200?"]


async def test_arguments_are_read_as_their_fields_and_keep_the_tools_types():
    runs = []

    async def hold(params, hour: str, premium: str):
        """Hold."""
        runs.append((hour, premium))
        await params.result_callback({"ok": True})

    made = ToolCall("hold", {"hour": "3 pm", "premium": "forty"})
    steps = [paying(hold, "{{premium}} at {{hour}}?")]
    async with in_step(made, steps=steps, state=CallState(Policy)) as call:
        assert await call.say("Forty, at 3 pm.") == ["40 at 3:00 PM?"]
        await call.say("Yes.")
        assert runs == [("15:00", "40")]
        assert call.state.values == Policy(hour=time(15), premium=40)


async def test_an_argument_that_does_not_fit_its_field_is_refused():
    async with in_step(reserve("03/04"), "Which month?", steps=[Diary().closing_step()]) as call:
        await call.say("Three four.")
        assert "day: the day and the month" in results(call.model.requests[-1])[0]


@pytest.mark.parametrize("made", [reserve("2027-01-05"), ToolCall("reserve")])
async def test_a_miscopied_or_missing_argument_is_taken_from_the_state(made):
    diary = Diary()
    async with in_step(finish(day="Friday"), made, steps=[DAY, diary.closing_step()]) as call:
        await call.say("Friday.")
        assert diary.runs == [("reserve", {"day": "2027-01-08"})]


async def test_with_no_confirm_an_invented_argument_is_put_to_the_caller():
    diary = Diary()
    async with in_step(reserve(), steps=[diary.closing_step()]) as call:
        assert await call.say("Soonish.") == ["Friday, January 8, 2027. Shall I go ahead?"]
        assert not diary.runs


async def test_an_argument_that_the_line_leaves_out_is_spoken_before_it():
    async with in_step(
        reserve(note="by the window"), steps=[Diary().closing_step(confirm=CONFIRM)]
    ) as call:
        heard = await call.say("Friday.")
        assert heard == ["Note: by the window. Shall I book Friday, January 8, 2027?"]


async def test_a_line_that_says_part_of_an_argument_does_not_cover_the_rest():
    async def send(params, address: dict):
        """Send."""

    made = ToolCall("send", {"address": {"street": "Elm Road", "city": "Leeds"}})
    steps = [paying(send, "To {{address.city}}?")]
    async with in_step(made, steps=steps, state=CallState(Policy)) as call:
        assert await call.say("Leeds.") == ["Address: Elm Road, Leeds. To Leeds?"]


async def test_a_secret_argument_is_not_spoken_and_must_be_the_callers():
    async def unlock(params, pin: str):
        """Unlock."""

    replies = [ToolCall("unlock", {"pin": pin}) for pin in ("4321", "1234")]
    async with in_step(*replies, steps=[paying(unlock, "Go?")], state=CallState(Policy)) as call:
        assert await call.say("1234") == ["Go?"]
        assert "pin: the caller was not heard" in results(call.model.requests[-1])[0]


@pytest.mark.parametrize("agrees", [True, False])
async def test_the_state_matches_a_correction_made_in_the_call_itself(agrees):
    diary = Diary()
    steps = [DAY, diary.closing_step(confirm=CONFIRM, say="Booked."), NAME]
    async with in_step(finish(day="Friday"), reserve(), reserve("Tuesday"), steps=steps) as call:
        await call.say("Friday.")
        assert await call.say("No, Tuesday.") == ["Shall I book Tuesday, January 5, 2027?"]
        if agrees:
            await call.say("Yes.")
            assert call.step == "take_name"
        end = await call.hang_up()
        assert (end.values.day, "day" in end.confirmed) == (TUESDAY if agrees else FRIDAY, agrees)


async def test_the_arguments_are_saved_even_if_the_result_lacks_its_value():
    step = Diary({"status": "booked"}).closing_step()
    async with in_step(reserve(), finish(reference="R1"), "Sorry.", steps=[step]) as call:
        await call.say("Friday.")
        assert (call.state.values.day, call.state.values.reference) == (FRIDAY, None)


async def test_a_list_is_not_appended_twice_by_the_tool_that_takes_it():
    class Order(BaseModel):
        items: list[str] = []

    async def place(params, items: list[str]):
        """Place."""
        await params.result_callback({"ok": True})

    ask = TaskSpec("ask", "Ask.", assign=[Assign("items", append=True)])
    replies = [finish(items=["soup"]), ToolCall("place", {"items": ["soup"]})]
    async with in_step(
        *replies, steps=[ask, paying(place, "{{items}}?")], state=CallState(Order)
    ) as call:
        await call.say("The hot one.")
        await call.say("Yes.")
        assert (call.state.values.items, call.state.is_confirmed("items")) == (["soup"], True)


async def test_a_wrong_copy_of_the_callers_new_day_gives_way_to_theirs():
    steps = [Diary().closing_step(confirm=CONFIRM)]
    async with in_step(reserve("2027-01-05"), steps=steps) as call:
        assert await call.say("Friday.") == ["Shall I book Friday, January 8, 2027?"]


async def test_only_a_time_field_loses_its_seconds():
    runs = []

    async def note(params, reference: str):
        """Note."""
        runs.append(reference)
        await params.result_callback({"ok": True})

    state = CallState(Policy, {"reference": "A:B:00"})
    async with in_step(ToolCall("note"), steps=[paying(note, None)], state=state) as call:
        await call.say("Go on.")
        assert runs == ["A:B:00"]


async def test_an_argument_saved_by_an_earlier_run_is_still_the_callers_to_change():
    diary = Diary()
    replies = [reserve(), "Done.", ToolCall("book"), "Day?", reserve("2027-01-05"), "Done."]
    async with in_step(*replies, steps=[diary.closing_step()]) as call:
        for line in ("Friday.", "Book another.", "Tuesday."):
            await call.say(line)
        assert [arguments["day"] for _, arguments in diary.runs] == ["2027-01-08", "2027-01-05"]
