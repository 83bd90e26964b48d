"""Values that the caller gives before their step asks are kept, and confirmed together."""

from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import date

import pytest
from pydantic import BaseModel, SecretStr, field_validator
from salon import FRIDAY, TUESDAY, Booking, agent, events, finish, text_call
from tools import FIND, Diary

from pipecat_unmute import (
    Assign,
    CallState,
    Dropped,
    FinishRule,
    Held,
    Saved,
    TaskSpec,
    ToolCall,
)
from pipecat_unmute.testing import ScriptedModel

SERVICE = TaskSpec("choose_service", ask="Which service?", assign=["service"])
DAY = TaskSpec("choose_day", ask="Which day?", assign=["day"])
NAME = TaskSpec("take_name", ask="Your name?", assign=["name"])
STEPS = (SERVICE, DAY, NAME)
ALL = {"service": "haircut", "day": "2027-01-05", "name": "Dana"}
SAYS_ALL = "A haircut on Tuesday, for Dana."
CHECK_ALL = "I have service: haircut; day: Tuesday, January 5, 2027; name: Dana. Is that right?"
CHECK_DAY = "I have Tuesday, January 5, 2027. Is that right?"
READ_BACK = "A haircut on Tuesday, January 5, 2027 for Dana?"


class Stay(BaseModel):
    arrival: date | None = None
    departure: date | None = None
    guests: int | None = None
    name: str | None = None
    extras: list[str] = []
    mood: str | None = None
    pin: SecretStr | None = None
    breakfast: bool | None = None

    @field_validator("guests")
    @classmethod
    def fit_a_room(cls, guests):
        if guests and guests > 4:
            raise ValueError("a room takes four at most")
        return guests


def asks(name):
    return TaskSpec(f"take_{name}", ask=f"{name.title()}?", assign=[name])


def book(**values):
    return ToolCall("book", values)


def closing(runs, instructions="", confirm="A {{service}} on {{day}} for {{name}}?"):
    async def reserve(params, service: str, day: str, name: str):
        """Reserve."""
        runs.append({"service": service, "day": day, "name": name})
        await params.result_callback({"ok": True})

    rule = FinishRule(reserve, confirm=confirm, say="Booked.")
    return TaskSpec("close", instructions, tools=[reserve], finish=rule)


@asynccontextmanager
async def calling(*replies, steps=STEPS, checks=(), state=None, close=None, **options):
    """A call that nobody has spoken in. `close` adds a closing step, which fills `call.runs`."""
    runs = []
    steps = [*steps, *([] if close is None else [closing(runs, **close)])]
    model = ScriptedModel(*replies, checks=checks)
    async with text_call(model, replace(agent(*steps), **options), state) as call:
        call.model, call.runs = model, runs
        yield call


def at_hotel(*replies, steps, **options):
    steps = [asks(step) if isinstance(step, str) else step for step in steps]
    return calling(*replies, steps=steps, state=CallState(Stay), **options)


def confirmed(call):
    return {name for name in type(call.state.values).model_fields if call.state.is_confirmed(name)}


def dropped(call):
    return [(dict(event.values), event.reason) for event in events(call, Dropped)]


async def test_a_caller_who_says_everything_books_in_two_turns_and_one_request():
    async with calling(book(**ALL), close={}) as call:
        assert await call.say(SAYS_ALL) == [READ_BACK]
        assert (confirmed(call), call.runs) == (set(), [])
        assert await call.say("Yes.") == ["Booked."]
        assert (call.runs, confirmed(call)) == ([ALL], set(ALL))
        assert (len(call.model.requests), call.model.check_requests) == (1, [])


async def test_with_no_closing_tool_one_line_confirms_them_together():
    async with calling(book(**ALL), "All set.") as call:
        assert await call.say(SAYS_ALL) == [CHECK_ALL]
        assert [event.step for event in events(call, Held)] == [step.name for step in STEPS]
        assert {(event.source, event.confirmed) for event in events(call, Saved)} == {
            ("early", False)
        }
        assert await call.say("Yes.") == ["All set."]
        assert (confirmed(call), call.step) == (set(ALL), None)


async def test_only_the_missing_value_is_asked_for_and_the_line_comes_last():
    async with calling(book(day="Tuesday"), finish(name="Dana"), "All set.") as call:
        assert await call.say("I want to book for Tuesday.") == ["Which service?"]
        assert await call.say("A haircut.") == ["Your name?"]
        assert await call.say("Dana.") == [CHECK_DAY]
        assert confirmed(call) == {"service", "name"}
        await call.say("Yes.")
        assert confirmed(call) == set(ALL)


async def test_finish_takes_the_values_of_later_steps():
    async with calling(book(), finish(**ALL), close={}) as call:
        await call.say("I want to book.")
        assert await call.say(SAYS_ALL) == [READ_BACK]
        assert confirmed(call).isdisjoint({"day", "name"})


async def test_a_later_value_outlasts_a_finish_that_lacks_its_own():
    async with calling(book(), finish(day="Tuesday"), "And which service?") as call:
        await call.say("I want to book.")
        assert await call.say("Tuesday.") == ["And which service?"]
        assert await call.say("A haircut.") == ["Your name?"]
        assert call.state.values.day == TUESDAY


async def test_the_model_sees_a_steps_instructions_beside_its_optional_argument():
    day = TaskSpec("choose_day", "Weekdays only.", assign=["day"])
    async with calling("Hello.", steps=[SERVICE, day]) as call:
        await call.say("Hello.")
        (tool,) = call.model.requests[0].tools
        assert "Weekdays only." in tool.parameters["properties"]["day"]["description"]
        assert not tool.parameters.get("required")


async def test_invented_values_are_dropped_and_their_steps_ask():
    async with calling(book(**ALL)) as call:
        assert await call.say("I want a haircut.") == ["Which day?"]
        assert call.state.values == Booking(service="haircut")
        assert dropped(call) == [
            ({"day": "2027-01-05"}, "no_evidence"),
            ({"name": "Dana"}, "no_evidence"),
        ]


async def test_the_callers_own_day_replaces_one_that_the_model_got_wrong():
    async with calling(book(service="haircut", day="Tuesday")) as call:
        assert await call.say("A haircut on Friday.") == ["Your name?"]
        assert (call.state.values.day, call.state.is_confirmed("day")) == (FRIDAY, False)


@pytest.mark.parametrize("words", ["A haircut, but not on Tuesday.", "A haircut, not Tuesday."])
async def test_a_value_that_the_caller_did_not_want_is_not_taken(words):
    async with calling(book(service="haircut", day="Tuesday")) as call:
        assert await call.say(words) == ["Which day?"]
        assert call.state.values.day is None


async def test_a_yes_in_the_request_is_no_yes_to_a_day_in_the_greeting():
    async with calling("How can I help you today?", book(service="haircut", day="today")) as call:
        await call.say("Hello.")
        assert await call.say("Yes, I am ringing about a haircut.") == ["Which day?"]


async def test_the_words_for_one_value_are_not_another():
    async with calling(book(service="haircut", day="Tuesday", name="on Tuesday the 5th")) as call:
        assert await call.say("A haircut on Tuesday the 5th.") == ["Your name?"]


async def test_a_value_that_only_the_agent_said_is_not_taken():
    async with calling("We have Tuesday free. Anything else?", book(day="Tuesday")) as call:
        await call.say("Hello.")
        await call.say("I want to book.")
        assert await call.say("A haircut.") == ["Which day?"]


@pytest.mark.parametrize("junk", ["soon", 7, ["Tuesday", "Friday"], {"a": 1}, "", None, "x" * 9999])
async def test_an_unreadable_value_does_not_stop_the_others(junk):
    async with calling(book(service="haircut", day=junk)) as call:
        assert await call.say("A haircut soon.") == ["Which day?"]


async def test_a_bare_no_undoes_them_and_each_step_asks():
    async with calling(book(**ALL), finish(name="Dana"), "All set.") as call:
        await call.say(SAYS_ALL)
        assert await call.say("No.") == ["Which service?"]
        assert call.state.values == Booking()
        assert await call.say("A haircut.") == ["Which day?"]
        assert await call.say("Friday.") == ["Your name?"]
        assert await call.say("Dana.") == ["All set."]
        assert (call.state.values.day, confirmed(call)) == (FRIDAY, set(ALL))


async def test_a_no_with_a_new_value_changes_only_that_one():
    change = ToolCall("go_back_to_step", {"steps": ["choose_day"], "day": "Friday"})
    async with calling(book(**ALL), change, "All set.") as call:
        await call.say(SAYS_ALL)
        heard = " ".join(await call.say("No, Friday."))
        assert heard.count("?") == 1
        assert "Friday, January 8, 2027" in heard
        assert confirmed(call).isdisjoint({"service", "name"})
        assert await call.say("Yes.") == ["All set."]
        assert (call.state.values.day, confirmed(call)) == (FRIDAY, set(ALL))


@pytest.mark.parametrize("words", ["I am not sure.", "Do you have parking?", "No, that is wrong."])
async def test_a_model_that_finishes_whatever_is_said_confirms_nothing(words):
    eager = [finish(**ALL)] * 4
    async with calling(book(**ALL), *eager, checks=[*eager]) as call:
        await call.say(SAYS_ALL)
        assert await call.say(words)
        assert confirmed(call) == set()


async def test_a_yes_after_a_side_question_is_not_taken_for_the_line():
    async with calling(book(**ALL), "We do. Shall I keep you a space?", "Done.") as call:
        await call.say(SAYS_ALL)
        await call.say("Do you have parking?")
        await call.say("Yes.")
        assert confirmed(call) == set()


async def test_a_model_that_only_talks_still_lets_the_caller_confirm():
    async with calling(book(**ALL), *["We have parking."] * 5) as call:
        await call.say(SAYS_ALL)
        await call.say("Do you have parking?")
        await call.say("Okay.")
        assert call.heard.count(CHECK_ALL) == 2
        await call.say("Yes.")
        assert confirmed(call) == set(ALL)


async def test_a_value_that_is_replaced_while_held_is_not_saved():
    replies = [book(day="Tuesday"), finish(service="haircut")]
    async with calling(*replies) as call:
        await call.say("I want to book for Tuesday.")
        assert await call.say("A haircut, but not on Tuesday after all.") == ["Which day?"]
        assert call.state.values.day is None


async def test_a_newer_early_value_replaces_the_held_one():
    async with calling(book(day="Tuesday"), finish(service="haircut", day="Friday")) as call:
        await call.say("I want to book for Tuesday.")
        assert await call.say("A haircut, and make it Friday.") == ["Your name?"]
        assert call.state.values.day == FRIDAY


async def test_a_validator_refuses_an_early_value_and_the_model_is_told_why():
    async with at_hotel(book(guests=9), "Four at most. Guests?", steps=["guests", "name"]) as call:
        assert await call.say("A room for 9 guests.") == ["Four at most. Guests?"]
        assert "four at most" in str(call.model.requests[-1].messages)
        assert await call.say("Three.") == ["Name?"]
        assert call.state.values.guests == 3


async def test_a_skipped_step_drops_its_early_value():
    day = replace(DAY, skip_if=lambda state: state.values.service == "haircut")
    async with calling(book(service="haircut", day="Tuesday"), steps=[SERVICE, day, NAME]) as call:
        assert await call.say("A haircut on Tuesday.") == ["Your name?"]
        assert dropped(call) == [({"day": "2027-01-05"}, "step_skipped")]


async def test_a_step_that_is_skipped_when_known_takes_the_callers_new_value():
    name = replace(NAME, skip_if=lambda state: state.values.name)
    state = CallState(Booking, {"name": "Sam"})
    async with calling(book(name="Dana"), steps=[name], state=state) as call:
        assert await call.say("Book for Dana.") == ["I have Dana. Is that right?"]
        assert await call.say("No.")
        assert call.state.values.name == "Sam"


async def test_a_step_with_tools_still_runs():
    diary = Diary()
    replies = [book(service="haircut", day="Tuesday"), FIND, "Friday is free. Will that do?"]
    async with calling(*replies, steps=[SERVICE, diary.lookup_step()]) as call:
        assert await call.say("A haircut on Tuesday.") == ["Friday is free. Will that do?"]
        assert call.state.values.day is None


async def test_a_step_with_an_announcement_still_runs_and_checks_the_value():
    day = replace(DAY, announce="Changes cost ten pounds.")
    async with calling(book(day="Tuesday"), steps=[day, NAME]) as call:
        heard = await call.say("Book Tuesday.")
        assert " ".join(heard) == f"Changes cost ten pounds. {CHECK_DAY}"
        assert call.state.values.day is None
        assert await call.say("Yes.") == ["Your name?"]
        assert confirmed(call) == {"day"}


async def test_a_listening_step_still_says_its_announcement():
    day = TaskSpec("day", "Take it.", assign=["day"], announce="Name a day.", opening="listen")
    async with calling(book(day="Tuesday"), steps=[day, NAME]) as call:
        assert await call.say("Book Tuesday.") == ["Name a day."]
        assert confirmed(call) == set()


async def test_a_step_whose_instructions_were_too_long_to_show_still_runs():
    day = TaskSpec("choose_day", "Mind the rules. " * 200, assign=["day"])
    async with calling(book(day="Tuesday"), "Tuesday, yes?", steps=[day, NAME]) as call:
        assert await call.say("Book Tuesday.") == ["Tuesday, yes?"]
        assert call.state.values.day is None


async def test_a_step_with_half_of_its_values_asks_for_the_rest():
    both = TaskSpec("both", "Ask for the day and name.", assign=["day", "name"])
    replies = [book(day="Tuesday"), "Your name?", finish(day="Tuesday", name="Dana"), "All set."]
    async with calling(*replies, steps=[both]) as call:
        assert await call.say("Book Tuesday.") == ["Your name?"]
        await call.say("Dana.")
        assert call.state.values == Booking(day=TUESDAY, name="Dana")


async def test_an_optional_value_need_not_be_given():
    both = TaskSpec("both", "Ask.", assign=["day", Assign("name", optional=True)])
    async with calling(book(day="Tuesday"), steps=[both]) as call:
        assert await call.say("Book Tuesday.") == [CHECK_DAY]


async def test_a_no_takes_back_only_the_items_that_were_appended_early():
    extras = TaskSpec("extras", ask="Any extras?", assign=[Assign("extras", append=True)])
    state = CallState(Stay, {"extras": ["towels"]})
    async with calling(book(extras=["cot"]), steps=[extras], state=state) as call:
        assert await call.say("A room with a cot.") == ["I have cot. Is that right?"]
        assert call.state.values.extras == ["towels", "cot"]
        assert await call.say("No.") == ["Any extras?"]
        assert call.state.values.extras == ["towels"]


async def test_an_inferred_value_goes_along_and_is_never_read_out():
    step = TaskSpec("who", "Ask.", assign=["name", Assign("mood", inferred=True)])
    async with at_hotel(book(name="Dana", mood="calm"), "All set.", steps=[step]) as call:
        assert await call.say("A room for Dana.") == ["I have Dana. Is that right?"]
        await call.say("Yes.")
        assert (call.state.values.mood, confirmed(call)) == ("calm", {"name"})


@pytest.mark.parametrize(("name", "value"), [("pin", "4111"), ("breakfast", True)])
async def test_secrets_and_yeses_are_never_taken_early(name, value):
    async with at_hotel(book(**{name: value}), steps=[name]) as call:
        assert await call.say("Yes, breakfast, and my pin is 4111.") == [f"{name.title()}?"]
        assert call.state.values == Stay()


async def test_one_date_does_not_fill_two_fields():
    both = book(arrival="Friday", departure="Friday")
    async with at_hotel(both, steps=["arrival", "departure"]) as call:
        assert await call.say("A room from Friday.") == ["Departure?"]


@pytest.mark.parametrize("words", ["From Tuesday to Friday.", "I leave Friday and arrive Tuesday."])
async def test_two_dates_fill_two_fields(words):
    both = book(arrival="Tuesday", departure="Friday")
    async with at_hotel(both, steps=["arrival", "departure", "name"]) as call:
        assert await call.say(words) == ["Name?"]
        assert call.state.values == Stay(arrival=TUESDAY, departure=FRIDAY)


async def test_a_held_date_is_not_replaced_by_the_answer_for_another_date():
    replies = [book(departure="Friday"), finish(arrival="Tuesday")]
    async with at_hotel(*replies, steps=["arrival", "departure", "name"]) as call:
        assert await call.say("A room until Friday.") == ["Arrival?"]
        assert await call.say("Tuesday.") == ["Name?"]
        assert call.state.values == Stay(arrival=TUESDAY, departure=FRIDAY)


async def test_what_a_closing_tool_leaves_out_is_confirmed_before_it():
    diary = Diary()
    steps = [SERVICE, DAY, diary.closing_step("", confirm="Book {{day}}?", say="Booked.")]
    async with calling(book(service="haircut", day="Tuesday"), steps=steps) as call:
        assert await call.say("A haircut on Tuesday.") == ["I have haircut. Is that right?"]
        assert await call.say("Yes.") == ["Book Tuesday, January 5, 2027?"]
        assert (confirmed(call), diary.runs) == ({"service"}, [])
        assert await call.say("Yes.") == ["Booked."]


@pytest.mark.parametrize("instructions", ["", "Reserve it."])
async def test_a_closing_tool_with_no_confirm_does_not_run_on_unagreed_values(instructions):
    close = {"instructions": instructions, "confirm": None}
    async with calling(book(**ALL), ToolCall("reserve", ALL), close=close) as call:
        (line,) = await call.say(SAYS_ALL)
        assert ("Dana" in line, call.runs, confirmed(call)) == (True, [], set())
        assert await call.say("Yes.") == ["Booked."]
        assert call.runs == [ALL]


async def test_a_task_that_is_left_and_resumed_still_confirms_its_early_values():
    leave = ToolCall("leave_task", {"request": "stop"})
    replies = [book(day="Tuesday"), leave, "Okay.", book(), finish(name="Dana")]
    async with calling(*replies, steps=[DAY, NAME]) as call:
        await call.say("Book Tuesday.")
        await call.say("Forget it.")
        assert confirmed(call) == set()
        assert await call.say("Let us book after all.") == ["Your name?"]
        assert await call.say("Dana.") == [CHECK_DAY]


async def test_leaving_drops_what_is_held():
    leave = ToolCall("leave_task", {"request": "stop"})
    async with calling(book(day="Tuesday"), leave, "Okay.") as call:
        await call.say("Book Tuesday.")
        await call.say("Forget it.")
        assert dropped(call) == [({"day": "2027-01-05"}, "left")]


async def test_a_second_order_takes_its_own_early_values_and_none_of_the_first():
    async with calling(book(**ALL), book(**ALL | {"service": "colour"}), close={}) as call:
        await call.say(SAYS_ALL)
        await call.say("Yes.")
        assert await call.say("And book a colour too.") == ["Which day?"]
        assert call.state.values == Booking(service="colour")


async def test_a_yes_over_the_start_of_the_line_confirms_nothing():
    async with calling(book(**ALL), "Sure.") as call:
        call.pause_audio("start")
        await call.say(SAYS_ALL, wait=False)
        await call.until(lambda: len(events(call, Saved)) == 3)
        await call.start_speaking("Yes.")
        await call.resume_audio()
        assert (await call.stop_speaking())[-1] == CHECK_ALL
        assert confirmed(call) == set()


@pytest.mark.pipecat_only
async def test_the_line_is_said_again_after_a_cough_has_been_asked_about():
    async with calling(book(**ALL), "Sorry, was that you?", "Fine.", "All set.") as call:
        await call.say(SAYS_ALL)
        # Pipecat has the model ask about a barge-in with no words.
        await call.say("")
        assert (await call.say("Yes."))[-1] == CHECK_ALL
        assert confirmed(call) == set()
        assert await call.say("Yes.") == ["All set."]
        assert confirmed(call) == set(ALL)


async def test_spanish():
    replies = [book(day="martes"), "Listo."]
    async with calling(*replies, steps=[DAY], language="es") as call:
        (line,) = await call.say("Quiero reservar para el martes.")
        assert "martes, 5 de enero" in line
        assert "right" not in line
        assert await call.say("Sí.") == ["Listo."]
        assert confirmed(call) == {"day"}
