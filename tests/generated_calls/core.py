"""A host for the rules alone, in which anything may happen at any moment."""

import json
import random
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from generated_calls import world
from generated_calls.invariants import Witness, check_ending, check_request
from pipecat_unmute import (
    AgentSpec,
    CallHooks,
    CallState,
    CallTasks,
    Dropped,
    Event,
    Held,
    Saved,
    StepEnded,
    StepStarted,
    ToolCall,
)
from pipecat_unmute.runtime.tasks import inside_of
from pipecat_unmute.spec import rules_of
from pipecat_unmute.steps.actions import Ask, Check, Enter, Reply, Run, Say, Speech, Summarize
from pipecat_unmute.tools import tool_name
from pipecat_unmute.values.tool_data import read_result


def pick[T](options: Sequence[T], number: int) -> T:
    return options[number % len(options)]


@dataclass
class Audio:
    """Speech on its way to the caller, and the stay in a step that it belongs to."""

    text: str
    speech: Speech
    stay: int


class CoreCall:
    """Each public method is something that can happen. Its number chooses how it goes."""

    words = world.CALLER

    def __init__(self, agent: int) -> None:
        self._open(pick(world.AGENTS, agent), CallState(world.Order))

    def _open(self, spec: AgentSpec, state: CallState[Any]) -> None:
        self.spec, self.state = spec, state
        self.events: list[Event] = []
        self.stored, self.last_finished, self.is_hearing = self.state.snapshot(), None, False
        self.has_offer = False
        self.finished: set[str] = set()
        CallHooks(self.state).on()(self._observe)
        self.tasks = CallTasks(self.spec, self.state, today=world.TODAY)
        self.messages: list[dict[str, Any]] = []
        self.audio: deque[Audio] = deque()
        self.ask: Ask | None = None
        self.questions: list[Check | Summarize | Enter] = []
        self.tools: list[ToolCall] = []
        self.unstarted: ToolCall | None = None
        self.speaking = self.owes_reply = False
        # The oracle's own account, which reads nothing of the rules' state.
        self.stay, self.opened, self.began_in, self.spoke_in = 0, -1, -1, -1
        self.heard_read_back = self.began_after_read_back = self.may_pay = self.paid = False
        self.witness = Witness()
        self.tasks.start()

    def caller_starts(self, number: int = 0) -> None:
        if self.speaking:
            return
        if number % 2:
            self.tasks.voice_detected()
        self.speaking, self.began_in = True, self.opened
        self.began_after_read_back = self.heard_read_back
        self.tasks.caller_started()
        if number % 8 < 7:
            self.tasks.interrupted()
            self.audio.clear()
            self.ask = self.unstarted = None
            self.tools = [
                call for call in self.tools if call.name in ("pay", "check_pin", "find_slots")
            ]
        self._pump()

    def caller_says(self, number: int = 0) -> None:
        self.caller_starts(number)
        self._finish_reply()
        self.speaking, self.owes_reply = False, True
        self.spoke_in = max(self.spoke_in, self.began_in)
        self.may_pay = self.began_after_read_back
        words = pick(self.words, number // 8)
        self.witness.caller_said(words)
        self.messages.append({"role": "user", "content": words.text})
        self.is_hearing = True
        self.tasks.turn(self.messages)
        self.is_hearing = False
        self._pump()

    def caller_coughs(self, number: int = 0) -> None:
        self.caller_starts(number)
        self.speaking = False
        self.tasks.caller_stopped(self.messages)
        self._pump()

    def voice_moves(self, number: int) -> None:
        self.tasks.caller_may_go_on(number % 2 == 0)
        if number % 5 == 0:
            self.tasks.voice_detected()
            self.tasks.voice_faded()
        self._pump()

    def app_asks_again(self, _: int = 0) -> None:
        self._finish_reply()
        self.tasks.turn(self.messages, said=0)
        self._pump()

    def model_replies(self, number: int) -> None:
        if ask := self.ask:
            self.ask = None
            names = [tool.name for tool in ask.request.tools] + [*map(tool_name, ask.tools)]
            parts = pick(self.replies_for(names), number)
            whole = "".join(p for p in parts if isinstance(p, str) and not p.startswith("{"))
            text = ask.screen.speakable(whole)
            calls = [ToolCall(p.name, p.arguments) for p in parts if isinstance(p, ToolCall)]
            if text:
                self.audio.append(Audio(text, ask.speech, self.stay))
            failed = any(isinstance(part, Exception) for part in parts)
            offered = [p for call in calls if call.name == "finish" for p in call.arguments.items()]
            # What a model only repeats is reported once.
            reported = [p for e in self.events if isinstance(e, Dropped) for p in e.values.items()]
            if self.tasks.step and not failed and any(pair not in reported for pair in offered):
                self.has_offer = not inside_of(self.tasks).scene.has_ended
            self.tasks.replied(ask, Reply(text, calls, failed, withheld=text != whole))
            self._pump()

    def question_is_answered(self, number: int) -> None:
        if self.questions:
            question = self.questions.pop(0)
            if isinstance(question, Enter):
                self.tasks.entered(question)
            elif isinstance(question, Summarize):
                self.tasks.summarized(question, pick(["", "A summary."], number))
            else:
                self.tasks.decided(question, self._verdict(question, number))
            self._pump()

    def tool_moves(self, number: int) -> None:
        if call := self.unstarted:
            self.unstarted = None
            if self.tasks.closing_tool_starts(call):
                assert not self.paid, "a closing tool ran twice"
                step = next(s for s in self.spec.tasks[0].steps if s.name == "payment")
                if rules_of(step)["pay"].confirm:
                    assert self.may_pay, "it ran before a whole read-back was heard"
                    self.witness.check_agreed()
                self.heard_read_back = self.may_pay = False
                self.tools.append(call)
        elif self.tools:
            call = self.tools.pop(0)
            result = pick(world.RESULTS[call.name], number)
            failed = isinstance(result, Exception)
            result = {} if failed else result
            content = json.dumps(read_result(result).shown)
            self.paid |= "true" in content
            function = {"name": call.name, "arguments": json.dumps(call.arguments)}
            self.messages += [
                {"role": "assistant", "tool_calls": [{"id": call.id, "function": function}]},
                {"role": "tool", "content": content, "tool_call_id": call.id},
            ]
            self.tasks.tool_returned(call, result, failed=failed)
        self._pump()

    def audio_plays(self, number: int) -> None:
        if self.audio:
            audio, self.owes_reply = self.audio[0], False
            self.opened = max(self.opened, audio.stay)
            self.tasks.playing(audio.speech)
            if number % 4:
                self.audio.popleft()
                self.heard_read_back |= audio.text.startswith("Shall I pay")
                self.witness.agent_said(audio.text)
                self.messages.append({"role": "assistant", "content": audio.text})
                self.tasks.played(audio.speech)
            self._pump()

    def agent_gets_time(self, number: int) -> None:
        """With the caller quiet, the agent comes to rest, and has said something by then."""
        if self.speaking:
            self.caller_coughs()
        self.voice_moves(1)
        rng = random.Random(number)
        for _ in range(300):
            if not (self.ask or self.questions or self.tools or self.unstarted or self.audio):
                assert not self.tasks.is_busy, "it waits for something that will never come"
                assert not self.owes_reply, "a caller's turn got no reply"
                return
            for move in self._agent_moves():
                move(rng.randrange(1000))
        raise AssertionError("the agent never comes to rest")

    def hang_up(self, number: int) -> None:
        last_words = [{"role": "user", "content": "Bye."}] * (self.speaking and number % 2)
        self.tasks.end([*self.messages, *last_words], said=len(last_words))
        self.model_replies(number)
        self.question_is_answered(number)
        if number % 3:
            self.tool_moves(number)
        # What `settle_held` does, without its event loop.
        inside = inside_of(self.tasks)
        step = self.tasks.step
        if check := inside.conductor.last_check():
            self.check_request(check)
            inside.conductor.last_verdict(self._verdict(check, number // 7))
        inside.conductor.settle_early_values()
        inside.machine.settled(step)
        self.check_ending()

    def replies_for(self, tools: list[str]) -> list[Any]:
        return world.replies_for(tools)

    def verdicts_for(self, tools: list[str]) -> list[ToolCall | None]:
        return world.verdicts_for(tools)

    def check_request(self, action: Ask | Check | Summarize) -> None:
        check_request(action.request)

    def check_ending(self) -> None:
        assert not self.has_offer, "values that the model offered vanished"
        check_ending(self.events, self.state)

    def _agent_moves(self) -> list[Any]:
        return [self.model_replies, self.question_is_answered, self.tool_moves, self.audio_plays]

    def _finish_reply(self) -> None:
        # One task makes a service's requests, so a turn never starts beside a reply.
        while self.ask:
            self.model_replies(1)

    def _verdict(self, check: Check, number: int) -> Any:
        names = [tool.name for tool in check.request.tools]
        verdict = pick(self.verdicts_for(names), number)
        return ToolCall(verdict.name, verdict.arguments) if verdict else "failed"

    def _pump(self) -> None:
        while action := self.tasks.next():
            if isinstance(action, Ask | Check | Summarize):
                self.check_request(action)
            if isinstance(action, Ask):
                self.ask = action
            elif isinstance(action, Say):
                self.audio.append(Audio(action.text, action.speech, self.stay))
            elif isinstance(action, Run):
                self.unstarted = action.closing
                self.tools += [call for call in action.calls if call is not action.closing]
            elif isinstance(action, Check | Summarize | Enter):
                self.questions.append(action)
        assert self.stored == self.state.snapshot(), "a snapshot stored on events is stale"
        told = len(self.events)
        if guess := self.tasks.ahead():
            self.check_request(guess)
        assert len(self.events) == told, "a guess changed the call"

    def _observe(self, event: Event) -> None:
        self.events.append(event)
        self.stored = self.state.snapshot()
        if isinstance(event, Saved | Held | Dropped):
            self.has_offer = False
        if isinstance(event, StepEnded):
            assert not self.has_offer, "values that the model offered vanished"
            self.last_finished = event.step if event.outcome == "finished" else self.last_finished
            self.finished.add(event.step)
        if isinstance(event, Saved) and event.confirmed:
            self.witness.check_confirmed(event)
        if isinstance(event, Saved) and event.confirmed and event.source != "tool":
            is_correction = event.step in self.finished and self.witness.has_just_given(event)
            assert self.spoke_in == self.stay or is_correction, "confirmed before they spoke in it"
        elif isinstance(event, StepEnded | StepStarted):
            self.stay += 1
            self.heard_read_back = self.may_pay = False
        if isinstance(event, StepStarted) and self.is_hearing and event.step == self.last_finished:
            # The caller has gone on with the answer that ended it.
            self.opened = self.spoke_in = self.stay
        if isinstance(event, StepStarted):
            # Only a finished task may be paid for again.
            self.paid &= bool(json.loads(self.state.snapshot())["tasks"]["order"]["done"])
            step = next(s for s in self.spec.tasks[0].steps if s.name == event.step)
            if step.opening == "listen" and not step.announce:
                self.opened, self.owes_reply = self.stay, False


MOVES = {
    "caller_starts": 1,
    "caller_says": 4,
    "caller_coughs": 1,
    "voice_moves": 1,
    "app_asks_again": 0.3,
    "model_replies": 6,
    "question_is_answered": 3,
    "tool_moves": 4,
    "audio_plays": 6,
    "agent_gets_time": 2,
}


def run(seed: int) -> CoreCall:
    """One random call."""
    rng = random.Random(seed)
    call = CoreCall(rng.randrange(1000))
    for move in rng.choices([*MOVES], [*MOVES.values()], k=rng.randrange(1, 70)):
        getattr(call, move)(rng.randrange(1000))
    call.hang_up(rng.randrange(1000))
    return call
