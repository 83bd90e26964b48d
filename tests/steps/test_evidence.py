"""A confirmed value was said by the caller, agreed to, or returned by a tool."""

from datetime import timedelta

import pytest
from intake import Intake
from manual_host import ManualHost
from pydantic import BaseModel
from salon import DAY, FRIDAY, NAME, SERVICE, TUESDAY, agent, events, finish, in_step, text_call
from tools import FIND, Diary, reserve

from pipecat_unmute import Assign, CallState, Dropped, FinishRule, Saved, TaskSpec, ToolCall
from pipecat_unmute.testing import InventingModel, ScriptedModel

CONFIRM = "Shall I book {{day}}?"


@pytest.mark.parametrize(
    ("step", "words", "value", "said"),
    [
        (SERVICE, "Just a trim.", "haircut", "haircut"),
        (DAY, "The day after my birthday.", "2027-01-08", "Friday, January 8, 2027"),
        (DAY, "March 15th.", "2030-03-15", "Friday, March 15, 2030"),
        (DAY, "Friday.", "2027-01-15", "Friday, January 15, 2027"),
        (NAME, "Jon with an H.", "John", "John"),
    ],
)
async def test_an_interpretation_gets_through_after_one_question(step, words, value, said):
    (name,) = step.assign
    async with in_step(finish(**{name: value}), "Done.", steps=[step]) as call:
        assert await call.say(words) == [f"I have {said}. Is that right?"]
        assert getattr(call.state.values, name) is None
        assert await call.say("Yes.") == ["Done."]
        assert (str(getattr(call.state.values, name)), call.state.is_confirmed(name)) == (
            value,
            True,
        )
        assert call.model.check_requests == []


async def test_a_duration_is_put_to_the_caller_in_words():
    class Stay(BaseModel):
        length: timedelta | None = None

    step = TaskSpec("ask", "Ask.", assign=["length"])
    async with in_step(finish(length="PT1H30M"), steps=[step], state=CallState(Stay)) as call:
        assert await call.say("An hour and a half.") == ["I have 1 hour 30 minutes. Is that right?"]


async def test_a_value_that_got_a_no_is_not_put_to_the_caller_again():
    async with in_step(
        finish(name="John"), finish(name="John"), "Your name?", steps=[NAME]
    ) as call:
        await call.say("It is a secret.")
        assert await call.say("No.") == ["Your name?"]
        assert (await call.hang_up()).dropped == (
            Dropped("take_name", {"name": "John"}, "no_evidence"),
        )


async def test_an_optional_value_that_got_a_no_is_left_out():
    step = TaskSpec("ask", "Ask.", assign=["day", Assign("name", optional=True)])
    both = finish(day="Friday", name="John")
    async with in_step(both, both, "Done.", steps=[step]) as call:
        assert await call.say("Friday.") == ["I have John. Is that right?"]
        await call.say("No.")
        assert (call.state.values.day, call.state.values.name) == (FRIDAY, None)


async def test_a_wrong_copy_of_a_plain_day_gives_way_to_the_callers_own():
    async with in_step(finish(day="2027-01-05"), "Name?") as call:
        assert await call.say("Friday.") == ["I have Friday, January 8, 2027. Is that right?"]
        end = await call.hang_up()
        assert (end.values.day, end.confirmed) == (FRIDAY, set())
        assert end.dropped == (Dropped("choose_day", {"day": "2027-01-05"}, "no_evidence"),)


@pytest.mark.parametrize(
    ("line", "answer", "confirmed"),
    [
        ("How about Friday?", "Yes.", True),
        ("How about Friday?", "Hmm, well.", False),
        ("Thursday or Friday?", "Yes.", False),
        ("Friday is full. Another day?", "Yes.", False),
    ],
)
async def test_a_yes_to_a_line_that_said_it_is_evidence(line, answer, confirmed):
    async with in_step(line, finish(day="2027-01-08"), "?") as call:
        await call.say("Whenever.")
        await call.say(answer)
        assert call.state.is_confirmed("day") == confirmed


async def test_a_newer_day_replaces_an_older_one_unless_it_answered_something_else():
    async with in_step("Sure?", finish(day="Friday"), "?") as call:
        await call.say("Friday.")
        await call.say("Wednesday or Thursday is better, I mean Thursday.")
        assert not call.state.is_confirmed("day")
    step = TaskSpec("ask", "Ask.", assign=["day", "when"])
    both = finish(day="Tuesday", when="Friday")
    async with in_step("Until?", both, "?", steps=[step], state=CallState(Intake)) as call:
        await call.say("From Tuesday.")
        await call.say("Friday.")
        assert call.state.is_confirmed("day") and call.state.is_confirmed("when")


@pytest.mark.parametrize("words", ["Are you open on Friday?", "Hold on.", "I can't do Friday."])
async def test_a_checks_guess_after_an_aside_leaves_the_step_where_it_is(words):
    async with in_step("Sure. Which day?", checks=[finish(day="Friday")]) as call:
        assert await call.say(words) == ["Sure. Which day?"]
        assert (call.step, call.state.values.day) == ("choose_day", None)


@pytest.mark.parametrize(
    "words", ["The day is the 8th.", "Friday is when I'm free.", "Friday. Is there parking?"]
)
async def test_a_check_finds_an_answer_that_only_looks_like_a_question_or_has_one_beside_it(words):
    async with in_step("Okay.", "Name?", checks=[finish(day="Friday")]) as call:
        await call.say(words)
        assert call.state.is_confirmed("day")


@pytest.mark.parametrize("agrees", [True, False])
async def test_a_value_goes_on_unconfirmed_to_a_read_back_that_says_it(agrees):
    steps = [DAY, Diary().closing_step(confirm=CONFIRM, say="Booked.")]
    async with in_step(finish(day="2027-01-08"), reserve(), steps=steps) as call:
        assert await call.say("On my birthday.") == ["Shall I book Friday, January 8, 2027?"]
        assert (call.state.values.day, call.state.is_confirmed("day")) == (FRIDAY, False)
        if agrees:
            await call.say("Yes.")
        end = await call.hang_up()
        assert (end.values.day, "day" in end.confirmed) == (FRIDAY if agrees else None, agrees)
        assert (
            Dropped("choose_day", {"day": "2027-01-08"}, "no_evidence") in end.dropped
        ) != agrees


async def test_a_hang_up_puts_back_what_an_unproven_value_replaced():
    steps = [DAY, Diary().closing_step(confirm=CONFIRM)]
    async with in_step(finish(day="2027-01-08"), reserve(), steps=steps) as call:
        call.state.update(day=TUESDAY)
        await call.say("On my birthday.")
        assert (await call.hang_up()).values.day == TUESDAY


async def test_only_the_values_with_evidence_are_confirmed_on_the_way_to_a_read_back():
    steps = [TaskSpec("ask", "Ask.", assign=["day", "name"]), Diary().closing_step(confirm=CONFIRM)]
    async with in_step(finish(day="2027-01-08", name="Dana"), reserve(), steps=steps) as call:
        await call.say("Dana, on my birthday.")
        assert [([*e.values], e.confirmed) for e in events(call, Saved)] == [
            (["name"], True),
            (["day"], False),
        ]


@pytest.mark.parametrize("later", [{}, {"confirm": "Book it?"}])
async def test_with_no_such_read_back_it_is_asked_at_once(later):
    async with in_step(
        finish(day="2027-01-08"), steps=[DAY, Diary().closing_step(**later)]
    ) as call:
        assert await call.say("On my birthday.") == [
            "I have Friday, January 8, 2027. Is that right?"
        ]


@pytest.mark.parametrize("how", ["cancel", "end"])
async def test_a_hang_up_reports_an_invention_and_does_not_save_it(how):
    model = InventingModel({"Book.": ToolCall("book")}, inventions={"name": "John"})
    async with text_call(model, agent(NAME)) as call:
        await call.say("Book.")
        await call.start_speaking("I'd rather not say.")
        end = await call.hang_up(how)
        assert end.values.name is None
        # The model made it up twice: for the task's tool, and in the last check.
        assert end.dropped == (Dropped("take_name", {"name": "John"}, "no_evidence"),) * 2


async def test_a_yes_to_the_question_counts_at_a_hang_up():
    async with in_step(finish(service="haircut"), steps=[SERVICE]) as call:
        await call.say("A trim.")
        await call.start_speaking("Yes.")
        end = await call.hang_up()
        assert (end.values.service, end.confirmed, end.dropped) == ("haircut", set(), ())


@pytest.mark.parametrize("words", ["No.", "I'm not sure.", "Not Tuesday!"])
async def test_a_model_cannot_keep_a_hold_that_the_caller_refused(words):
    early = finish(day="Tuesday")
    async with in_step(
        finish(service="haircut"), ["Tuesday?", early], steps=[SERVICE, DAY], checks=[early]
    ) as call:
        await call.say("A haircut on Tuesday.")
        await call.start_speaking(words)
        end = await call.hang_up()
        assert (end.values.day, end.dropped[0].reason) == (None, "not_agreed")


async def test_an_inferred_value_is_saved_on_the_models_word_and_never_confirmed():
    async def act(params, service: str):
        """Act."""
        await params.result_callback({"ok": True})

    judge = TaskSpec("judge", "Judge.", assign=[Assign("service", inferred=True)])
    close = TaskSpec("close", "Act.", tools=[act], finish=FinishRule(act, confirm="{{service}}?"))
    replies = [finish(service="colour"), ToolCall("act", {"service": "colour"}), "Done."]
    async with in_step(*replies, steps=[judge, close]) as call:
        assert await call.say("My roots are showing.") == ["colour?"]
        await call.say("Yes.")
        end = await call.hang_up()
        assert (end.values.service, end.confirmed, end.dropped) == ("colour", set(), ())


async def test_a_secret_with_no_evidence_is_asked_again_and_never_spoken():
    step = TaskSpec("ask", "Ask.", assign=["pin"])
    async with in_step(finish(pin="4321"), "Again?", steps=[step], state=CallState(Intake)) as call:
        assert await call.say("1234") == ["Again?"]


async def test_the_second_one_of_a_tools_offers_is_confirmed_at_once():
    diary = Diary({"free": ["2027-01-05", "2027-01-08"]})
    replies = [FIND, "Tuesday or Friday?", finish(day="2027-01-08"), "Done."]
    async with in_step(*replies, steps=[diary.lookup_step()]) as call:
        await call.say("Any day.")
        await call.say("The second one.")
        assert call.state.is_confirmed("day")


async def test_what_a_tool_only_echoed_is_no_evidence():
    async def is_free(params, day: str):
        """Look at a day."""
        await params.result_callback({"day": day, "free": True})

    step = TaskSpec("find", "Find.", assign=["day"], tools=[is_free])
    model = ScriptedModel(
        *(ToolCall("book"), "Day?", ToolCall("is_free", {"day": "2027-01-08"})),
        ["It is free.", finish(day="2027-01-08")],
    )
    async with text_call(model, agent(step)) as call:
        await call.say("Book.")
        assert (await call.say("Soonish."))[-1] == "I have Friday, January 8, 2027. Is that right?"


async def test_a_no_to_the_day_that_code_heard_drops_it():
    async with in_step(finish(day="2027-01-05"), "Which day?") as call:
        await call.say("Friday.")
        await call.say("No.")
        assert Dropped("choose_day", {"day": "2027-01-08"}, "not_agreed") in call.events


async def test_a_day_alone_never_stands_in_for_a_day_and_a_time():
    step, state = TaskSpec("ask", "Ask.", assign=["moment"]), CallState(Intake)
    async with in_step(finish(moment="2027-01-05T15:00"), steps=[step], state=state) as call:
        assert await call.say("Friday.") == [
            "I have Tuesday, January 5, 2027, 3:00 PM. Is that right?"
        ]


async def test_a_hang_up_keeps_what_the_app_put_over_an_unproven_value():
    steps = [DAY, Diary().closing_step(confirm=CONFIRM)]
    async with in_step(finish(day="2027-01-08"), reserve(), steps=steps) as call:
        await call.say("On my birthday.")
        call.state.update(day=TUESDAY)
        assert (await call.hang_up()).values.day == TUESDAY


async def test_an_optional_value_that_was_ruled_out_is_left_out_and_reported():
    step = TaskSpec("ask", "Ask.", assign=["name", Assign("day", optional=True)])
    async with in_step(finish(name="Dana", day="Friday"), "Done.", steps=[step]) as call:
        assert await call.say("Dana. I can't do Friday.") == ["Done."]
        assert (call.state.values.name, call.state.values.day) == ("Dana", None)
        assert events(call, Dropped) == [Dropped("ask", {"day": "2027-01-08"}, "no_evidence")]


def test_the_same_words_name_another_day_after_midnight():
    host = ManualHost(TaskSpec("ask", "Ask.", assign=["day"]), DAY)
    host.caller("Tomorrow.")
    host.model(finish(day="2027-01-05"))
    host.tasks.played(host.model("Which day was that?").speech)
    host.tasks.turn([*host.messages, host.messages[-1]], today=TUESDAY)
    host.model(finish(day="2027-01-06"))
    assert (str(host.state.values.day), host.state.is_confirmed("day")) == ("2027-01-06", True)


async def test_an_inferred_value_gets_no_question_even_with_no_read_back_to_come():
    judge = TaskSpec("judge", "Judge.", assign=[Assign("service", inferred=True)])
    async with in_step(finish(service="colour"), "Done.", steps=[judge]) as call:
        assert await call.say("My roots are showing.") == ["Done."]
        assert call.state.values.service == "colour"
