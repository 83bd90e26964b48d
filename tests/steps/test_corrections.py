"""An answer that the caller takes back never stays confirmed, and no other loses its standing."""

from contextlib import asynccontextmanager
from datetime import date, time

import pytest
from inside import turns_in_step
from pydantic import BaseModel
from salon import DAY, FRIDAY, NAME, SERVICE, finish, in_step
from tools import FIND, Diary, reserve

from pipecat_unmute import CallState, Dropped, TaskSpec, ToolCall

CONFIRM = "A {{service}} on {{day}} for {{name}}?"
EVERY_STEP = ToolCall("not_yet", {"steps": ["choose_service", "choose_day"]})
ANSWERS = {
    "A haircut.": finish(service="haircut"),
    "Friday.": finish(day="Friday"),
    "Dana.": finish(name="Dana"),
}


def names(*steps):
    return ToolCall("not_yet", {"steps": [*steps]})


@asynccontextmanager
async def answered(count, *replies, last=(), checks=()):
    """A call whose first steps are answered, and whose next has opened."""
    lines = [*ANSWERS][:count]
    script = [reply for line in lines for reply in (ANSWERS[line], "Next?")]
    steps = [SERVICE, DAY, NAME, *last]
    async with in_step(*script, *replies, steps=steps, checks=checks) as call:
        for line in lines:
            await call.say(line)
        yield call


def confirmed(call):
    return {name for name in ("service", "day", "name") if call.state.is_confirmed(name)}


@pytest.mark.parametrize("check", [ToolCall("not_yet"), OSError(), finish(day="2027-01-04")])
async def test_a_correction_is_taken_though_the_model_only_talks(check):
    async with answered(1, "Sure, a colour. Which day?", "Day?", checks=[check]) as call:
        assert await call.say("Actually, make that a colour.") == ["I have colour. Is that right?"]
        assert (call.step, confirmed(call)) == ("choose_service", set())
        assert await call.say("Yes.") == ["Day?"]
        assert (call.state.values.service, confirmed(call)) == ("colour", {"service"})


@pytest.mark.parametrize(
    "words",
    [
        "Actually, Wednesday. Do you have parking?",
        "Is Wednesday free instead?",
        "Sorry, can we do Wednesday?",
        "wrong day",
        "no change it to wednesday",
        "No, today.",
    ],
)
async def test_a_correction_is_noticed_in_any_form(words):
    async with answered(2, "Okay.") as call:
        await call.say(words)
        assert (call.step, confirmed(call)) == ("choose_day", {"service"})


async def test_a_correction_beside_an_answer_keeps_both():
    async with answered(2, finish(name="Dana")) as call:
        await call.say("Dana, and sorry, Wednesday instead.")
        end = await call.hang_up()
        assert (end.values.day, end.confirmed) == (date(2027, 1, 6), {"service", "name"})


async def test_the_old_value_is_unconfirmed_even_if_the_model_is_down():
    async with answered(2, OSError()) as call:
        await call.say("I can't do Friday.")
        assert confirmed(call) == {"service"}


@pytest.mark.parametrize(
    ("words", "step", "left"),
    [
        ("No, I meant a trim.", "choose_service", {"day"}),
        ("Friday is no good for my sister's family.", "choose_day", {"service"}),
    ],
)
async def test_a_check_can_name_what_code_cannot_be_sure_of(words, step, left):
    async with answered(2, "Okay.", "Which?", checks=[names(step)]) as call:
        await call.say(words)
        assert (call.step, confirmed(call)) == (step, left)


@pytest.mark.parametrize("hangs_up", [True, False])
@pytest.mark.parametrize("verdict", [EVERY_STEP, names("choose_day")])
@pytest.mark.parametrize(
    "words",
    [
        *("Um, I think maybe the", "Do you have parking?", "I'd rather not give my name."),
        *("No, sorry.", "No, bye.", "Actually, how much is a colour?", "Sorry?", "Friday, yes."),
    ],
)
async def test_a_check_takes_nothing_back_that_the_caller_did_not(words, verdict, hangs_up):
    async with answered(2, "Okay.", checks=[verdict]) as call:
        await (call.start_speaking(words) if hangs_up else call.say(words))
        await call.hang_up()
        assert confirmed(call) == {"service", "day"}


async def test_today_in_a_farewell_is_no_new_day():
    async with answered(2, "Okay.") as call:
        await call.say("No, that's all for today.")
        assert confirmed(call) == {"service", "day"}


async def test_a_check_that_names_every_step_is_believed_only_where_the_words_point():
    async with answered(2, "Okay.", checks=[EVERY_STEP]) as call:
        await call.say("Sorry, Wednesday instead of Friday.")
        assert confirmed(call) == {"service"}


async def test_steps_are_offered_to_a_check_only_when_the_words_could_take_one_back():
    async with answered(1, "Okay.", "Okay.") as call:
        await call.say("Soon.")
        await call.say("No, I meant a trim.")
        first, second = (check.tools[1].parameters for check in call.model.check_requests)
        assert ("steps" in first["properties"], "steps" in second["properties"]) == (False, True)


@pytest.mark.parametrize(
    ("words", "heard"),
    [
        ("Yes, but make it Wednesday.", "A haircut on Wednesday, January 6, 2027 for Dana?"),
        ("Can we do Wednesday?", "A haircut on Wednesday, January 6, 2027 for Dana?"),
        ("No, a colour on Tuesday.", "A colour on Tuesday, January 5, 2027 for Dana?"),
        ("Are you open on Sunday?", "A haircut on Friday, January 8, 2027 for Dana?"),
    ],
)
async def test_a_correction_at_the_read_back_gets_a_new_one(words, heard):
    close = Diary().closing_step(confirm=CONFIRM)
    async with answered(3, "Okay.", "Okay.", last=[close]) as call:
        await call.say("No note.")
        assert (await call.say(words))[-1] == heard


async def test_a_step_with_tools_is_checked_for_a_correction():
    close = Diary().closing_step(confirm=CONFIRM)
    checks = [names("take_name")]
    async with answered(3, reserve(), "Okay.", "Name?", last=[close], checks=checks) as call:
        await call.say("Go on.")
        await call.say("No, it's Kim.")
        assert (call.step, confirmed(call)) == ("take_name", {"service", "day"})


@pytest.mark.parametrize(
    ("words", "checks", "left"),
    [
        ("No! I never said Friday.", [], {"service", "name"}),
        ("The name is wrong.", [], {"service", "day"}),
        ("No, it's Kim.", [names("take_name")], {"service", "day"}),
        ("No.", [], {"service", "day", "name"}),
    ],
)
async def test_a_hang_up_at_the_read_back_unconfirms_what_was_taken_back(words, checks, left):
    close = Diary().closing_step(confirm=CONFIRM)
    async with answered(3, reserve(), last=[close], checks=checks) as call:
        await call.say("Go on.")
        await call.start_speaking(words)
        assert (await call.hang_up()).confirmed == left


async def test_a_new_value_in_the_last_words_is_reported():
    async with answered(2) as call:
        await call.start_speaking("Actually, Wednesday.")
        end = await call.hang_up()
        assert (end.values.day, end.confirmed) == (FRIDAY, {"service"})
        assert end.dropped == (Dropped("choose_day", {"day": "2027-01-06"}, "went_back"),)


async def test_a_new_value_is_reported_when_the_caller_leaves_the_task():
    async with answered(2, ToolCall("leave_task"), "Okay.") as call:
        await call.say("Actually, Wednesday. Oh, leave it.")
        assert Dropped("choose_day", {"day": "2027-01-06"}, "went_back") in call.events


@pytest.mark.parametrize("confirm", [CONFIRM, None])
async def test_a_closing_call_that_ignores_a_correction_goes_back(confirm):
    diary = Diary()
    async with answered(3, reserve(), "Day?", last=[diary.closing_step(confirm=confirm)]) as call:
        assert await call.say("Actually I can't do Friday.") == ["Day?"]
        assert (call.step, diary.runs) == ("choose_day", [])


class Stay(BaseModel):
    arrives: date | None = None
    leaves: date | None = None
    device: str | None = None
    fault: str | None = None
    guests: int | None = None
    hour: time | None = None


@pytest.mark.parametrize(
    ("first", "value", "second", "words"),
    [
        ("arrives", "Tuesday", "leaves", "Actually, Friday."),
        ("arrives", "Tuesday", "fault", "I can't do Tuesday morning."),
        ("device", "phone", "fault", "Sorry, the phone doesn't work."),
        ("hour", "7 pm", "guests", "No, it needs to be for 1."),
        ("guests", "4", "fault", "Sorry, room 12 is cold."),
    ],
)
async def test_an_answer_to_the_open_step_is_no_correction(first, value, second, words):
    steps = [TaskSpec(f"ask_{name}", "Ask.", assign=[name]) for name in (first, second)]
    async with in_step(
        finish(**{first: value}), "?", "?", steps=steps, state=CallState(Stay)
    ) as call:
        await call.say(value)
        await call.say(words)
        assert call.state.is_confirmed(first)


async def test_words_while_the_closing_tool_runs_do_not_reopen_what_it_acts_on():
    diary = Diary()
    diary.gate.clear()
    async with answered(3, reserve(), "Done.", last=[diary.closing_step()]) as call:
        await call.say("Go on.", wait=False)
        await call.until(lambda: diary.runs)
        await call.say("Actually, Wednesday.", wait=False)
        await call.until(lambda: turns_in_step(call) == 2)
        assert "day" in confirmed(call)
        diary.gate.set()
        await call.wait()


async def test_a_check_cannot_add_a_guess_to_the_correction_that_code_found():
    async with answered(2, "Okay.", checks=[names("choose_service")]) as call:
        await call.say("Actually, Wednesday.")
        assert confirmed(call) == {"service"}


async def test_naming_a_field_that_the_open_step_also_saves_is_no_correction():
    again = TaskSpec("check_name", "Ask.", assign=["name"])
    async with answered(3, "Okay.", last=[again]) as call:
        await call.say("Change the name.")
        assert call.step == "check_name"


async def test_a_hang_up_does_not_take_the_last_steps_answer_for_a_correction():
    async with in_step(ANSWERS["A haircut."], "Day?", steps=[SERVICE, DAY]) as call:
        await call.say("Actually a haircut, mate.")
        assert (await call.hang_up()).confirmed == {"service"}
        assert call.model.check_requests == []


async def test_a_correction_that_code_found_needs_no_check():
    async with answered(3, "Okay.", last=[Diary().closing_step()]) as call:
        await call.say("Actually, Wednesday.")
        assert (call.step, call.model.check_requests) == ("choose_day", [])


@pytest.mark.parametrize(
    ("words", "left"),
    [
        ("No, it's Kim.", {"service", "day"}),
        ("No, my dentist needs the day.", {"service", "name"}),
    ],
)
async def test_of_several_steps_that_a_check_names_a_text_is_the_last_resort(words, left):
    checks = [names("choose_day", "take_name")]
    async with answered(3, "Okay.", "Which?", last=[Diary().closing_step()], checks=checks) as call:
        await call.say(words)
        assert confirmed(call) == left


async def test_only_a_not_yet_can_name_a_step():
    checks = [finish(steps=["choose_service"])]
    async with answered(2, "Okay.", checks=checks) as call:
        await call.say("No, I meant a trim.")
        assert confirmed(call) == {"service", "day"}


async def test_an_answer_that_a_closing_tool_has_acted_on_cannot_be_taken_back():
    steps = [DAY, Diary().closing_step(), NAME]
    async with in_step(ANSWERS["Friday."], reserve(), "Name?", "Sorry.", steps=steps) as call:
        await call.say("Friday.")
        await call.say("Actually, Wednesday.")
        assert (call.step, confirmed(call)) == ("take_name", {"day"})


async def test_a_day_that_was_looked_up_is_looked_up_again_though_the_call_has_the_new_one():
    diary = Diary()
    steps = [diary.lookup_step(), diary.closing_step(confirm="{{day}}?")]
    replies = [FIND, ["Friday is free.", ANSWERS["Friday."]], "Any note?", reserve("Tuesday")]
    async with in_step(*replies, "Let me look.", steps=steps) as call:
        await call.say("The first free day.")
        assert (await call.say("Actually, Tuesday."), call.step) == (["Let me look."], "find")


async def test_a_closing_call_waits_for_a_correction_to_a_value_that_it_does_not_take():
    diary = Diary()
    async with answered(3, reserve(), last=[diary.closing_step()]) as call:
        assert await call.say("Actually, a colour.") == ["I have colour. Is that right?"]
        assert not diary.runs
