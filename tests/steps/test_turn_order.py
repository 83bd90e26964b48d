"""What waits for the caller, a reply or a tool, and which late reports are ignored."""

from dataclasses import replace

import pytest
from manual_host import ManualHost
from pydantic import field_validator
from salon import DAY, FINISH_TUESDAY, NAME, TODAY, TUESDAY, Booking, agent, finish, results
from situations import name_step
from tools import FIND, HOURS, Diary, reserve

from pipecat_unmute import CallState, CallTasks, ToolCall
from pipecat_unmute.steps.actions import Ask, Reply, Summarize
from pipecat_unmute.testing import ScriptedModel

BOOKED = {"status": "booked", "reference": "R7"}


def checking():
    """A host whose model only talked, and the check that it has yet to answer."""
    host = ManualHost(DAY, NAME)
    host.caller("Tuesday.")
    host.tasks.played(host.model("Noted.").speech)
    return host, host.tasks.next()


def about_to_reserve(*beside, **lines):
    host = ManualHost(Diary().closing_step(**lines))
    host.caller("Friday.")
    host.model(reserve(), *beside)
    return host


def reserving(*beside, **lines):
    """A host whose closing tool has started, and that tool's call."""
    host = about_to_reserve(*beside, **lines)
    call = host.tasks.next().closing
    assert host.tasks.closing_tool_starts(call)
    return host, call


def test_a_verdict_waits_for_a_reply_that_the_app_asked_for():
    host, check = checking()
    host.tasks.turn(host.messages, said=0)
    ask = host.tasks.next()
    host.tasks.decided(check, FINISH_TUESDAY)
    assert (host.tasks.next(), host.tasks.step) == (None, "choose_day")
    host.tasks.replied(ask, Reply("One moment."))
    assert host.tasks.next().request.moment.step == "take_name"


def test_a_verdict_waits_for_an_apology_to_be_sent():
    host, check = checking()
    host.tasks.turn(host.messages, said=0)
    host.tasks.replied(host.tasks.next(), Reply(failed=True))
    host.tasks.decided(check, FINISH_TUESDAY)
    assert (host.tasks.next().text, host.tasks.step) == (host.tasks.gave_up_line, "choose_day")
    assert host.tasks.next().request.moment.step == "take_name"


def test_a_verdict_waits_for_a_running_tool():
    host, check = checking()
    host.tasks.turn(host.messages, said=0)
    host.model(HOURS)
    host.tasks.next()
    host.tasks.decided(check, FINISH_TUESDAY)
    assert (host.tasks.next(), host.tasks.step) == (None, "choose_day")
    host.tasks.tool_returned(HOURS, "9 to 5")
    assert host.tasks.next().request.moment.step == "take_name"


def test_a_verdict_waits_for_a_caller_who_speaks_without_interrupting():
    host, check = checking()
    host.tasks.caller_started()
    host.tasks.decided(check, FINISH_TUESDAY)
    assert (host.tasks.next(), host.state.values.day) == (None, None)
    host.tasks.caller_stopped(host.messages)
    assert host.tasks.next()
    assert host.state.values.day == TUESDAY


def test_a_held_finish_is_left_to_settling_once_the_call_has_ended():
    host = ManualHost(Diary().lookup_step(), NAME)
    host.caller("Any day.")
    host.model(FIND)
    host.tasks.next()
    host.tasks.tool_returned(FIND, {"free": "2027-01-08"})
    host.tasks.played(host.model("Friday is free.", finish(day="2027-01-08")).speech)
    host.tasks.end()
    assert (host.tasks.next(), host.state.values.day) == (None, None)


def test_a_closing_tools_line_waits_for_the_caller_who_barged_in():
    host, call = reserving(say="Booked.")
    host.tasks.caller_started()
    host.tasks.interrupted()
    host.tasks.tool_returned(call, BOOKED)
    assert host.tasks.next() is None
    host.tasks.caller_stopped(host.messages)
    assert host.tasks.next().text == "Booked."


@pytest.mark.parametrize(
    "happen",
    [
        lambda tasks: tasks.caller_started(),
        lambda tasks: tasks.caller_may_go_on(True),
        lambda tasks: tasks.end(),
    ],
    ids=["the caller speaks", "the caller has only paused", "the call ends"],
)
def test_only_a_closing_tool_is_held_back_when(happen):
    host = about_to_reserve()
    happen(host.tasks)
    assert host.tasks.next() is None

    host = ManualHost(DAY)
    host.caller("When are you open?")
    host.model(HOURS)
    happen(host.tasks)
    assert host.tasks.next().calls == [HOURS]


def test_an_interrupted_reply_is_not_taken_for_the_one_that_replaced_it():
    host = ManualHost(DAY, NAME)
    host.caller("Tuesday.")
    old = host.tasks.next()
    host.tasks.interrupted()
    host.caller("No, Friday.")
    new = host.tasks.next()
    host.tasks.replied(old, Reply(calls=[ToolCall("leave_task")]))
    host.tasks.replied(new, Reply(calls=[finish(day="2027-01-08")]))
    assert host.tasks.step == "take_name"


def test_a_reply_that_is_reported_twice_acts_once():
    host = ManualHost(DAY, NAME)
    host.caller("Tuesday.")
    ask = host.model(FINISH_TUESDAY)
    host.tasks.replied(ask, Reply(failed=True))
    assert isinstance(host.tasks.next(), Ask)


def test_another_tools_result_is_not_taken_for_the_closing_tools():
    host, call = reserving(HOURS, say="Booked.")
    host.tasks.tool_returned(HOURS, "9 to 5")
    assert (host.tasks.next(), host.tasks.step) == (None, "close")
    host.tasks.tool_returned(call, BOOKED)
    assert host.tasks.next().text == "Booked."


def test_a_closing_tool_that_raised_has_not_succeeded_whatever_its_result():
    host, call = reserving(say="Booked.")
    host.tasks.tool_returned(call, BOOKED, failed=True)
    assert (host.tasks.step, host.state.values.reference) == ("close", None)


@pytest.mark.parametrize(
    "leave",
    [
        lambda tasks, call: tasks.tool_returned(call, "Done."),
        lambda tasks, call: tasks.tool_detached(call),
    ],
    ids=["returned", "detached"],
)
def test_a_finish_waits_for_every_tool_of_its_reply(leave):
    host = ManualHost(DAY, NAME)
    host.caller("Tuesday.")
    host.model(HOURS, FIND, FINISH_TUESDAY)
    host.tasks.next()
    leave(host.tasks, HOURS)
    assert host.tasks.step == "choose_day"
    leave(host.tasks, FIND)
    assert host.tasks.step == "take_name"


@pytest.mark.parametrize("reply", [Reply(), Reply(withheld=True)], ids=["empty", "withheld"])
def test_a_silent_reply_is_not_asked_again_once_the_call_has_ended(reply):
    host = ManualHost(DAY, NAME)
    host.caller("Tuesday.")
    ask = host.tasks.next()
    host.tasks.end()
    host.tasks.replied(ask, reply)
    assert host.tasks.next() is None


def test_a_model_that_lets_the_caller_finish_is_not_asked_again():
    host = ManualHost(DAY, NAME)
    host.caller("I think maybe")
    host.tasks.replied(host.tasks.next(), Reply(waits=True))
    assert host.tasks.next() is None


def test_words_that_interrupt_nothing_share_one_reply_with_the_running_tool():
    host = ManualHost(DAY, NAME)
    host.caller("When are you open?")
    host.model(HOURS)
    host.tasks.next()
    host.caller("Hello?")
    assert host.tasks.next() is None
    host.tasks.tool_returned(HOURS, "9 to 5")
    assert "9 to 5" in results(host.tasks.next().request)[0]


def test_a_finish_that_waits_for_a_tool_outlives_a_turn_that_the_app_asked_for():
    host = ManualHost(DAY, NAME)
    host.caller("Tuesday.")
    host.model(HOURS, FINISH_TUESDAY)
    host.tasks.next()
    host.tasks.turn(host.messages, said=0)
    host.tasks.tool_returned(HOURS, "9 to 5")
    assert host.state.values.day == TUESDAY


def test_a_task_that_was_left_cannot_start_again_in_a_turn_that_the_app_asked_for():
    host = ManualHost(DAY, NAME)
    host.caller("Forget it.")
    host.model(ToolCall("leave_task"))
    host.tasks.turn(host.messages, said=0)
    host.model(ToolCall("book"))
    assert host.tasks.step is None


def test_a_tool_may_run_again_for_the_app_once_its_result_has_been_told():
    host = ManualHost(DAY, NAME)
    host.caller("When are you open?")
    host.model(HOURS)
    host.tasks.next()
    host.tasks.tool_returned(HOURS, "9 to 5")
    host.tasks.played(host.model("Nine to five.").speech)
    host.tasks.turn(host.messages, said=0)
    host.model(HOURS)
    assert host.tasks.next().calls == [HOURS]


def test_a_yes_after_the_apps_own_words_is_no_yes_to_the_read_back_before_them():
    host = about_to_reserve(confirm="Book {{day}}?")
    host.tasks.played(host.tasks.next().speech)
    host.tasks.app_spoke()
    host.caller("Yes.")
    assert isinstance(host.tasks.next(), Ask)


def test_a_closing_tool_that_fails_during_a_cough_is_still_told():
    host, call = reserving()
    host.tasks.caller_started()
    host.tasks.interrupted()
    host.tasks.tool_returned(call, {"status": "full"})
    host.tasks.caller_stopped(host.messages)
    assert isinstance(host.tasks.next(), Ask)


def test_a_closing_tool_that_waited_for_quiet_is_dropped_by_new_words():
    host = about_to_reserve()
    host.tasks.caller_may_go_on(True)
    host.caller("But not in the morning.")
    host.tasks.caller_may_go_on(False)
    assert isinstance(host.tasks.next(), Ask)


def test_a_result_that_no_turn_waits_for_gets_no_reply_of_its_own():
    host = ManualHost(DAY)
    host.tasks.tool_returned(HOURS, "9 to 5")
    assert host.tasks.next() is None


def test_a_refusal_asks_for_no_reply_once_the_call_has_ended():
    host = ManualHost(Diary().closing_step())
    host.caller("Friday.")
    ask = host.tasks.next()
    host.tasks.end()
    host.tasks.replied(ask, Reply(calls=[reserve()]))
    assert host.tasks.next() is None


def test_the_call_is_busy_from_the_callers_words_until_the_reply_is_in():
    host = ManualHost(DAY, NAME)
    assert not host.tasks.is_busy
    host.caller("Tuesday.")
    assert host.tasks.is_busy
    ask = host.tasks.next()
    assert host.tasks.is_busy
    host.tasks.replied(ask, Reply(failed=True))
    assert host.tasks.is_busy
    assert host.tasks.next().text == host.tasks.gave_up_line
    assert not host.tasks.is_busy


def test_a_check_in_flight_is_work_even_while_the_caller_speaks_and_its_verdict_only_after():
    host, check = checking()
    host.tasks.caller_started()
    assert host.tasks.is_busy
    host.tasks.decided(check, FINISH_TUESDAY)
    assert not host.tasks.is_busy
    host.tasks.caller_stopped(host.messages)
    assert host.tasks.is_busy


def test_the_call_is_busy_with_an_interrupted_closing_tool_until_its_line_is_sent():
    host, call = reserving(say="Booked.")
    host.tasks.interrupted()
    assert host.tasks.is_busy
    host.tasks.tool_returned(call, BOOKED)
    assert host.tasks.is_busy
    assert host.tasks.next().text == "Booked."
    assert not host.tasks.is_busy


def test_a_summary_in_flight_is_work_even_while_the_caller_speaks():
    spec = agent(name_step(history="summary"), summarizer=ScriptedModel())
    tasks = CallTasks(spec, CallState(Booking), today=TODAY)
    tasks.turn([{"role": "user", "content": "Book."}])
    tasks.replied(tasks.next(), Reply(calls=[ToolCall("book")]))
    assert isinstance(tasks.next(), Summarize)
    tasks.caller_started()
    assert tasks.is_busy


def test_a_closing_tools_line_does_not_end_a_call_that_goes_on():
    host, call = reserving(say="Booked.")
    host.tasks.tool_returned(call, BOOKED)
    host.tasks.played(host.tasks.next().speech)
    assert host.tasks.next() is None


def test_the_call_does_not_end_on_a_closing_tools_line_while_newer_words_are_unanswered():
    spec = agent(Diary().closing_step(say="Booked."), then="end")
    tasks = CallTasks(replace(spec, start="book"), CallState(Booking), today=TODAY)
    tasks.start()
    tasks.app_spoke()
    messages = [{"role": "user", "content": "Friday."}]
    tasks.turn(messages)
    tasks.replied(tasks.next(), Reply(calls=[reserve()]))
    call = tasks.next().closing
    assert tasks.closing_tool_starts(call)
    tasks.interrupted()
    tasks.turn([*messages, {"role": "user", "content": "Where do I park?"}])
    tasks.tool_returned(call, BOOKED)
    tasks.played(tasks.next().speech)
    assert isinstance(tasks.next(), Ask)


def test_a_yes_that_comes_as_the_call_ends_runs_no_tool():
    host = about_to_reserve(confirm="Book {{day}}?")
    host.tasks.played(host.tasks.next().speech)
    host.caller("Yes.")
    host.tasks.end()
    assert host.tasks.next().request.tools == ()


def test_work_that_the_host_had_yet_to_take_is_made_up_for_after_a_cough():
    host = ManualHost(DAY)
    host.caller("Tuesday.")
    ask = host.tasks.next()
    host.tasks.replied(ask, Reply(calls=[HOURS]))
    host.tasks.tool_detached(HOURS)
    host.tasks.caller_started()
    host.tasks.interrupted()
    host.tasks.caller_stopped(host.messages)
    assert isinstance(host.tasks.next(), Ask)


def test_no_summary_is_asked_for_once_the_call_has_ended():
    spec = agent(name_step(history="summary"), summarizer=ScriptedModel())
    tasks = CallTasks(spec, CallState(Booking), today=TODAY)
    tasks.turn([{"role": "user", "content": "Book."}])
    tasks.replied(tasks.next(), Reply(calls=[ToolCall("book")]))
    tasks.end()
    assert isinstance(tasks.next(), Ask)


def test_a_finish_that_waited_for_a_result_does_not_use_up_the_second_try():
    host = ManualHost(Diary().lookup_step(), NAME)
    host.caller("Any day.")
    host.model(FIND)
    host.tasks.next()
    host.tasks.tool_returned(FIND, {"free": "2027-01-08"})
    told = host.model("Friday is free.", finish(day="2027-01-08"))
    host.tasks.played(told.speech)
    host.model("Your name?", ToolCall("go_back_to_step", {"steps": ["nowhere"]}))
    assert isinstance(host.tasks.next(), Ask)


def test_agreed_values_that_no_longer_fit_are_refused_once():
    is_full = []

    class Checked(Booking):
        @field_validator("day")
        @classmethod
        def _has_room(cls, day):
            if day and is_full:
                raise ValueError("that day is full")
            return day

    tasks = CallTasks(agent(DAY), CallState(Checked), today=TODAY)
    tasks.turn([{"role": "user", "content": "Book."}])
    tasks.replied(tasks.next(), Reply(calls=[ToolCall("book")]))
    tasks.replied(ask := tasks.next(), Reply("Which day?"))
    tasks.played(ask.speech)
    messages = [{"role": "user", "content": "The usual one."}]
    tasks.turn(messages)
    tasks.replied(tasks.next(), Reply(calls=[FINISH_TUESDAY]))
    tasks.played(tasks.next().speech)
    is_full.append(True)
    tasks.turn([*messages, {"role": "user", "content": "Yes."}])
    assert results(tasks.next().request) == ['{"refused": "day: that day is full"}']


def test_a_doubt_that_the_app_resolves_leaves_work_to_do():
    host, call = reserving()
    host.tasks.tool_returned(call, {}, failed=True)
    host.tasks.played(host.tasks.next().speech)
    assert not host.tasks.is_busy
    host.state.resolve_doubt(host.state.in_doubt[0], took_effect=True)
    assert host.tasks.is_busy
