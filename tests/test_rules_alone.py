"""Orders of events that a host can produce, and that a pipeline does too seldom to test."""

import json
from types import SimpleNamespace

import pytest
from salon import DAY, NAME, TODAY, Booking, agent, finish
from tools import FIND, Diary, reserve

from pipecat_unmute import CallState, CallTasks, TaskSpec, ToolCall
from pipecat_unmute.steps.actions import Ask, Reply, Run


class Host:
    def __init__(self, *steps):
        self.state, self.messages = CallState(Booking), []
        self.tasks = CallTasks(agent(*steps), self.state, today=TODAY)
        self.caller("Book.")
        self.model(ToolCall("book"))
        self.tasks.played(self.model("The question?").speech)

    def caller(self, words):
        self.messages.append({"role": "user", "content": words})
        self.tasks.turn(self.messages)

    def model(self, *parts):
        ask = self.tasks.next()
        assert isinstance(ask, Ask)
        text = "".join(part for part in parts if isinstance(part, str))
        self.tasks.replied(ask, Reply(text, [p for p in parts if isinstance(p, ToolCall)]))
        return ask


def test_a_reply_that_arrives_after_its_interruption_is_ignored():
    host = Host(DAY, NAME)
    host.caller("Tuesday.")
    ask = host.tasks.next()
    host.tasks.interrupted()
    host.tasks.replied(ask, Reply(calls=[finish(day="2027-01-05")]))
    assert host.state.values.day is None


def test_a_closing_tool_does_not_start_after_its_turn_was_interrupted():
    host = Host(Diary().closing_step())
    host.caller("Friday.")
    host.model(reserve())
    run = host.tasks.next()
    assert isinstance(run, Run)
    host.tasks.interrupted()
    assert not host.tasks.closing_tool_starts(run.closing)


def test_a_tools_values_match_whatever_their_case_and_with_nulls_beside_them():
    tasks = CallTasks(agent(Diary().lookup_step(), NAME), CallState(Booking), today=TODAY)
    tasks.turn([{"role": "user", "content": "Book."}])
    tasks.replied(tasks.next(), Reply(calls=[ToolCall("book")]))
    tasks.replied(tasks.next(), Reply(calls=[FIND]))
    tasks.next()
    tasks.tool_returned(FIND, {"days": ["FRIDAY", None]})
    ask = tasks.next()
    tasks.replied(ask, Reply("Friday it is.", [finish(day="Friday", note=None)]))
    tasks.played(ask.speech)
    assert tasks.next()
    assert tasks.step == "take_name"


@pytest.mark.parametrize(
    "name", ["\ud800", json.loads("[" * 300 + "]" * 300)], ids=["text", "depth"]
)
def test_a_value_that_is_not_json_is_refused(name):
    host = Host(NAME)
    host.caller("Dana.")
    host.model(finish(name=name))
    assert "refused" in host.tasks.next().request.messages[-1]["content"]
    assert host.state.values.name is None


def test_a_voice_within_an_open_turn_does_not_date_the_next_turn():
    host = Host(DAY, NAME)
    host.tasks.caller_started()
    host.tasks.voice_detected()
    host.caller("Tuesday.")
    host.model(finish(day="2027-01-05"))
    host.tasks.played(host.model("Your name?").speech)
    host.caller("Dana.")
    host.model(finish(name="Dana"))
    assert host.state.is_confirmed("name")


def test_a_read_back_that_plays_out_after_the_caller_cut_in_is_not_heard():
    host = Host(Diary().closing_step(confirm="Book it?"))
    host.caller("Friday.")
    host.model(reserve())
    line = host.tasks.next()
    host.caller("Yes.")
    host.tasks.played(line.speech)
    assert isinstance(host.tasks.next(), Ask)


def test_a_result_from_an_earlier_stay_in_a_step_does_not_count_in_this_one():
    host = Host(Diary().lookup_step())
    host.caller("Tuesday.")
    host.tasks.tool_returned(FIND, {"free": "2027-01-08"})
    host.model(finish(day="2027-01-05"))
    assert host.state.is_confirmed("day")


def test_a_providers_own_message_is_kept_and_reasoning_with_no_call_is_not():
    own = SimpleNamespace(llm="other", message={"role": "user", "parts": []})
    thought = SimpleNamespace(llm="other", message={"type": "thought"})
    host = Host(DAY)
    host.messages += [own, thought]
    host.caller("Hmm.")
    messages = host.tasks.next().request.messages
    assert (own in messages, thought in messages) == (True, False)


def test_words_over_an_announcement_do_not_answer_the_opening_that_follows_it():
    name = TaskSpec("take_name", "Ask.", assign=["name"], announce="Thank you.")
    host = Host(DAY, name)
    host.caller("Tuesday.")
    host.model(finish(day="2027-01-05"))
    host.tasks.played(host.tasks.next().speech)
    host.tasks.interrupted()
    host.caller("You are welcome.")
    host.model(finish(name="Welcome"))
    assert host.state.values.name is None


def test_a_line_that_tells_a_result_does_not_open_the_next_step():
    host = Host(Diary().closing_step(say="Booked."), NAME)
    host.caller("Friday.")
    host.model(reserve())
    call = host.tasks.next().closing
    host.tasks.closing_tool_starts(call)
    host.tasks.tool_returned(call, {"status": "booked", "reference": "R7"})
    host.tasks.played(host.tasks.next().speech)
    host.caller("Great.")
    host.model(finish(name="Great"))
    assert host.state.values.name is None


def test_words_that_had_no_turn_are_answered_when_the_caller_falls_silent():
    host = Host(DAY)
    host.tasks.caller_started()
    host.tasks.interrupted()
    host.tasks.caller_stopped([*host.messages, {"role": "user", "content": "Tuesday."}], said=1)
    assert isinstance(host.tasks.next(), Ask)


def test_nothing_is_guessed_while_a_result_is_untold_or_once_the_call_has_ended():
    host = Host(Diary().lookup_step(), NAME)
    host.caller("Any day.")
    host.model(FIND)
    host.tasks.next()
    host.tasks.tool_returned(FIND, {"free": "2027-01-08"})
    assert (isinstance(host.tasks.next(), Ask), host.tasks.ahead()) == (True, None)
    host = Host(DAY, NAME)
    host.caller("Tuesday.")
    assert host.tasks.next() and host.tasks.ahead()
    host.tasks.end()
    assert host.tasks.ahead() is None


def test_the_main_agent_is_told_of_a_finished_task_only_until_it_has_spoken():
    host = Host(NAME)
    host.caller("Dana.")
    host.model(finish(name="Dana"))
    assert "just finished" in host.model("Done.", ToolCall("finish")).request.system
    assert "just finished" not in host.tasks.next().request.system


def test_a_live_check_is_told_when_to_finish():
    host = Host(DAY)
    host.caller("Tuesday.")
    host.model("Noted.")
    assert "call finish with their latest answers" in host.tasks.next().request.system


def test_a_step_that_hears_nothing_still_hears_nothing_when_asked_again():
    host = Host(TaskSpec("take_name", "Ask.", assign=["name"], history="none"))
    host.tasks.turn(host.messages, said=0)
    assert "Book." not in str(host.tasks.next().request.messages)


def test_a_step_whose_opening_is_on_its_way_is_not_told_to_open():
    host = Host(DAY, NAME)
    host.caller("Tuesday.")
    host.model(finish(day="2027-01-05"))
    assert "just begun" in host.model("Your name?", FIND, ToolCall("book")).request.system
    host.tasks.next()
    host.tasks.tool_returned(FIND, {})
    assert "just begun" not in host.tasks.next().request.system
