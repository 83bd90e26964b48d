"""What only a tool knows is saved as the tool gave it."""

import pytest
from intake import Intake, Policy
from salon import NAME, finish, in_step, results
from tools import FIND, HOURS, Diary

from pipecat_unmute import Assign, CallState, TaskSpec


async def saved(result, words, **values):
    """What is saved of a `finish` that follows a tool's result, and the caller's next words."""
    diary = Diary(result)
    step = TaskSpec("look", "Look.", assign=[*values], tools=[diary.opening_hours])
    first = ["It is 20, all right?"] if result is None else [HOURS, "It is 20, all right?"]
    replies = [*first, finish(**values), "Well."]
    async with in_step(*replies, steps=[step], state=CallState(Policy)) as call:
        await call.say("Go on then.")
        await call.say(words)
        return (await call.hang_up()).values.model_dump(exclude_none=True)


@pytest.mark.parametrize(
    "result",
    [None, OSError(), {"error": "wrong PIN"}, {"verified": False}, '{"verified": false}'],
)
@pytest.mark.parametrize("words", ["Yes.", "I am verified."])
async def test_a_verdict_needs_its_tool(result, words):
    assert await saved(result, words, verified=True) == {}


@pytest.mark.parametrize(
    "result",
    [{"match": False, "tries_left": 2}, {"status": "denied"}, {"ok": True, "match": False}],
)
async def test_a_verdict_under_another_name_is_still_the_tools(result):
    assert await saved(result, "Yes.", verified=True) == {}


@pytest.mark.parametrize(
    ("result", "value"),
    [
        ({"verified": True}, True),
        ({"ok": True}, True),
        ({"status": "verified"}, True),
        ({"verified": False}, False),
        ({"error": "wrong PIN"}, False),
    ],
)
async def test_the_tools_verdict_is_saved(result, value):
    assert await saved(result, "Hmm.", verified=value) == {"verified": value}


@pytest.mark.parametrize(
    ("result", "words"),
    [
        ({"premium": 200}, "Make it 20."),
        ({"quote": {"Premium": 200, "excess": 20}}, "Yes."),
        ({"quote": {"Premium": 200}}, "Make it 20."),
        ({"price": 200}, "Yes."),
        ({"price": "20.50", "from": "20:00", "until": "2027-01-20"}, "Yes."),
        ("It costs 200 dollars.", "Yes."),
        (None, "Yes."),
        ({"error": "down"}, "Make it 20."),
    ],
)
async def test_a_premium_of_200_cannot_be_retyped_as_20(result, words):
    assert await saved(result, words, premium=20) == {}


@pytest.mark.parametrize(
    "result",
    [
        {"premium": 200},
        {"quote": {"Premium": 200}},
        {"price": "200.00"},
        "It costs $200.",
        '{"premium": 200}',
    ],
)
async def test_the_tools_figure_and_the_callers_yes_are_saved_together(result):
    assert await saved(result, "Yes.", premium=200, accepted=True) == {
        "premium": 200,
        "accepted": True,
    }


@pytest.mark.parametrize(("value", "is_saved"), [("ab-12", True), ("AB", False), ("B-12", False)])
async def test_only_a_whole_text_counts(value, is_saved):
    assert bool(await saved({"id": "AB-12"}, "Yes.", reference=value)) == is_saved


async def test_a_hang_up_does_not_save_a_retyped_value_that_was_waiting():
    diary = Diary({"premium": 200})
    step = TaskSpec("look", "Look.", assign=["premium"], tools=[diary.opening_hours])
    replies = [[HOURS, finish(premium=20)], "It is 20."]
    options = {"state": CallState(Policy), "checks": [finish(premium=20)] * 2}
    async with in_step(*replies, steps=[step], **options) as call:
        await call.say("Quote me.")
        assert (await call.hang_up()).values.premium is None


@pytest.mark.parametrize(("name", "value"), [("amount", "12.50"), ("weight", -2.5)])
async def test_the_caller_cannot_take_back_a_tools_figure(name, value):
    diary = Diary({name: value})
    step = TaskSpec("look", "Look.", assign=[name], tools=[diary.opening_hours])
    replies = [HOURS, "All right?", finish(**{name: value}), "Name?", "It stands. Your name?"]
    async with in_step(*replies, steps=[step, NAME], state=CallState(Intake)) as call:
        for line in ("Go on then.", "Yes.", f"The {name} is wrong."):
            await call.say(line)
        assert (call.step, call.state.is_confirmed(name)) == ("take_name", True)


@pytest.mark.parametrize(
    ("result", "value"), [({"verified": True}, False), ({"tries_left": 2}, True), (None, False)]
)
async def test_a_verdict_that_neither_the_tool_nor_the_caller_gave_is_refused(result, value):
    assert await saved(result, "Hmm.", verified=value) == {}


async def test_the_callers_no_needs_no_tool():
    assert await saved(None, "No.", accepted=False) == {"accepted": False}


async def test_the_caller_can_give_a_text_while_the_tool_is_down():
    assert await saved({"error": "down"}, "It is AB12.", reference="AB12") == {"reference": "AB12"}


@pytest.mark.parametrize(
    ("name", "value", "kept"), [("premium", 200, 200), ("verified", True, None)]
)
async def test_a_later_failure_voids_a_verdict_and_leaves_a_figure(name, value, kept):
    diary = Diary({"ok": True, "price": 200}, {"error": "down"})
    step = TaskSpec("look", "Look.", assign=[name], tools=[diary.opening_hours, diary.find_day])
    replies = [HOURS, FIND, "All right?", finish(**{name: value}), "Well."]
    async with in_step(*replies, steps=[step], state=CallState(Policy)) as call:
        await call.say("Go on then.")
        await call.say("Yes.")
        assert getattr(call.state.values, name) == kept


@pytest.mark.parametrize(
    ("assign", "words", "reason"),
    [
        ("premium", "Yes.", "neither a tool nor the caller gave this value"),
        (Assign("premium", path="quote.price"), "Make it 20.", "exactly as the tool returned it"),
    ],
)
async def test_a_wrong_figure_is_refused_and_never_put_to_the_caller(assign, words, reason):
    diary = Diary({"quote": {"price": 200}})
    step = TaskSpec("look", "Look.", assign=[assign], tools=[diary.opening_hours])
    replies = [HOURS, "All right?", finish(premium=20), "It is 200."]
    async with in_step(*replies, steps=[step], state=CallState(Policy)) as call:
        await call.say("Go on then.")
        assert await call.say(words) == ["It is 200."]
        assert reason in results(call.model.requests[-1])[-1]
