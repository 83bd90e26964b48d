"""Orders of events that a host can produce, and that a pipeline does too seldom to test."""

import json

import pytest
from salon import DAY, NAME, TODAY, Booking, agent, finish
from tools import FIND, Diary, reserve

from pipecat_unmute import CallState, CallTasks, ToolCall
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
