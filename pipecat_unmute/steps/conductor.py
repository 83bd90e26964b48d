"""The order in which things are decided. It asks a rule, and has that carried out."""

from collections.abc import Sequence
from typing import Any

from pipecat_unmute.events import ToolOutcome
from pipecat_unmute.model import Json, ToolCall
from pipecat_unmute.steps import (
    answering,
    attempts,
    built_ins,
    closing,
    corrections,
    ending,
    finishing,
    keypad,
    speaking,
    talk,
    triage,
)
from pipecat_unmute.steps.actions import Action, Ask, Check, Reply, Run, Verdict
from pipecat_unmute.steps.decisions import (
    EndStep,
    RunTools,
    Save,
    SayInDoubt,
    SayInstead,
    StartClosingTool,
)
from pipecat_unmute.steps.effects import Effects
from pipecat_unmute.steps.machine import Machine
from pipecat_unmute.steps.plan import Step
from pipecat_unmute.steps.scene import AppMove, Scene
from pipecat_unmute.steps.states import LastReply, TurnState, VoiceState
from pipecat_unmute.steps.visit import ToolResult
from pipecat_unmute.values import outcomes
from pipecat_unmute.values.tool_data import ToolData


class Conductor:
    """Handles each of a host's reports that needs a rule."""

    def __init__(self, scene: Scene, machine: Machine) -> None:
        self._scene = scene
        self._machine = machine
        self._effects = Effects(scene, machine)

    def turn(self, messages: Sequence[Any], said: int) -> None:
        """A reply is wanted."""
        self._machine.turn_began(messages, said)
        self._effects.apply(corrections.on_words(self._scene, said))
        self._effects.apply(attempts.on_words(self._scene, said))

    def keyed(self, digits: str) -> None:
        """The caller has made an entry on the keypad."""
        scene = self._scene
        visit = scene.visit
        if not (visit.step and visit.step.spec.keypad) or scene.closing_call or scene.has_ended:
            self.keys_unused()
            return
        self._machine.keyed(digits)
        self._effects.apply(attempts.one_more(scene))
        if scene.visit is not visit:
            return
        decisions = keypad.on_digits(scene, digits)
        self._effects.apply(decisions)
        if scene.visit is visit and any(isinstance(decision, Save) for decision in decisions):
            self._machine.entry_saved()
            self._effects.apply(keypad.run_tool(scene))

    def keys_unused(self) -> None:
        """The caller pressed digits that no step can take."""
        self._effects.apply(keypad.on_unused_keys())

    def entry_cut_short(self, digits: str) -> None:
        """The call is ending in the middle of an entry."""
        self._effects.apply(keypad.on_hang_up(self._scene, digits))

    def start_task(self, task: str) -> None:
        """The app starts a task."""
        self._machine.start()
        self._machine.app_wants(AppMove(task=task))
        self._machine.make_app_move()

    def complete_step(self, values: Json) -> None:
        """The app ends the open step, with these clean values."""
        self._effects.apply(finishing.by_the_app(self._scene, values))
        self._machine.app_wants(AppMove(visit=self._scene.visit))
        self._machine.make_app_move()

    def next_action(self) -> Action | None:
        """The next thing for the host to do, or None until something else happens."""
        scene = self._scene
        turn = scene.turn
        if turn.is_asking or (scene.caller_is_speaking and turn.state is not TurnState.OPEN):
            return None
        has_work = scene.survives_barge_in or turn.agenda or turn.running
        if not (has_work or scene.caller_is_speaking or scene.has_ended):
            self._apply_what_waited()
        if scene.survives_barge_in:
            return self._machine.take_surviving_action()
        if turn.agenda:
            return None if self._must_wait(turn.agenda[0]) else self._machine.take_action()
        is_free = not (scene.is_waiting or scene.has_ended)
        if is_free and scene.speaker != scene.speaker_of(scene.visit):
            self._machine.hand_over()
            return self.next_action()
        if not turn.is_due or scene.is_waiting:
            return None
        self._effects.apply(speaking.next_move(scene))
        return self.next_action()

    def replied(self, ask: Ask, reply: Reply) -> None:
        """The model answered."""
        scene = self._scene
        if not (scene.turn.is_asking and scene.turn.ask is ask):
            return
        text = reply.text.strip()
        self._machine.replied(ask, text)
        is_goodbye = bool(text) and scene.visit.ends_call
        if reply.failed:
            self._effects.apply(speaking.after_failure(scene))
        elif reply.calls and not is_goodbye:
            self._take_calls(reply)
            if not scene.turn.running:
                self._cover_withheld_reply()
        elif text or (reply.withheld and not scene.has_ended):
            self._machine.reply_only_talked()
            self._effects.apply(talk.after_reply(scene))
            self._cover_withheld_reply()
        elif not (reply.waits or scene.has_ended):
            self._effects.apply(speaking.after_empty_reply(scene))

    def closing_tool_starts(self, call: ToolCall) -> bool:
        """Whether a closing tool may start now."""
        decisions = closing.on_start(self._scene, call)
        self._effects.apply(decisions)
        return any(isinstance(decision, StartClosingTool) for decision in decisions)

    def tool_returned(self, call: ToolCall, result: object, *, raised: bool, reply: bool) -> None:
        """A tool gave its result."""
        scene = self._scene
        was_awaited = call.id in scene.turn.running
        data = scene.read_result(result)
        if scene.closing_call and call.id == scene.closing_call.id:
            self._closing_tool_returned(call, data, raised=raised)
            self._machine.make_app_move()
        elif call.id in scene.unanswered:
            step, _ = scene.unanswered[call.id]
            self._machine.late_result(call, data, _outcome(step, call, data, raised=raised))
            if scene.has_ended:
                self._apply_late_success()
        else:
            succeeded = not (raised or outcomes.reports_an_error(data.whole))
            self._machine.tool_returned(
                call, ToolResult(data, succeeded), raised=raised, reply=reply
            )
        if was_awaited and not scene.turn.running:
            self._machine.all_tools_returned()
            self._apply_built_ins()

    def tool_detached(self, call: ToolCall) -> None:
        """A tool goes on in the background."""
        was_awaited = call.id in self._scene.turn.running
        self._machine.tool_detached(call)
        if was_awaited and not self._scene.turn.running:
            self._apply_built_ins()

    def end(self, messages: Sequence[Any] | None, said: int) -> None:
        """Settling begins. `messages` holds the caller's last words."""
        if messages is not None:
            self._machine.hear(messages, said)
            self._effects.apply(corrections.on_words(self._scene, said))
        self._machine.end()

    def last_check(self) -> Check | None:
        """Settle what needs no model, and return the one check that does."""
        self._apply_late_success()
        self._effects.apply(ending.unfinished_closing_call(self._scene))
        move = ending.last_move(self._scene)
        if isinstance(move, Check):
            return move
        self._effects.apply(move)
        return None

    def last_verdict(self, verdict: Verdict) -> None:
        """The last check came back."""
        self._effects.apply(ending.after_verdict(self._scene, verdict))

    def settle_early_values(self) -> None:
        """The open step is settled. Now the values that were given ahead of theirs."""
        self._effects.apply(ending.unagreed_values(self._scene))
        # Each save can decide whether the next step applies.
        while decisions := ending.next_early_values(self._scene):
            self._effects.apply(decisions)

    def _must_wait(self, action: Action) -> bool:
        """A closing tool waits for quiet, since "Yes... but" has a pause in it.

        It waits for its step's announcement too, which a transfer would cut off.
        """
        scene = self._scene
        if not (isinstance(action, Run) and action.closing):
            return False
        if action.closing.name in scene.plan.look_up_names:
            return scene.has_ended
        if scene.visit.awaited_speech:
            return True
        return scene.caller_is_speaking or scene.voice is VoiceState.RECENT or scene.has_ended

    def _take_calls(self, reply: Reply) -> None:
        """The app's tools run first, under the step that called them. Built-in calls follow."""
        visit = self._scene.visit
        calls = triage.triage_calls(self._scene, reply.calls)
        self._machine.note_offers(reply.calls)
        self._machine.reply_called(calls.built_ins, reply.reasoning, runs_tools=bool(calls.to_run))
        self._effects.apply(calls.refusals)
        self._effects.apply(attempts.on_tools(self._scene, calls.to_run))
        if self._scene.visit is not visit:
            return
        if calls.to_run:
            self._effects.apply([RunTools(calls.to_run)])
        else:
            self._apply_built_ins()
        self._machine.calls_taken(visit)

    def _apply_built_ins(self) -> None:
        self._effects.apply(built_ins.decide(self._scene, self._machine.take_built_ins()))

    def _closing_tool_returned(self, call: ToolCall, data: ToolData, *, raised: bool) -> None:
        scene = self._scene
        must_reply = scene.turn.is_due
        outcome = _outcome(scene.step, call, data, raised=raised)
        self._machine.closing_tool_returned(call, data, outcome)
        if outcome == "succeeded":
            self._effects.apply(closing.on_success(scene, call, data, must_reply=must_reply))
        elif outcome != "failed":
            self._effects.apply([SayInDoubt()])
        elif not scene.has_ended:
            self._effects.apply(closing.on_failure(scene))

    def _apply_late_success(self) -> None:
        late = self._machine.take_late_success()
        if late and late.call and late.result:
            must_reply = self._scene.turn.is_due
            self._effects.apply(
                closing.on_success(self._scene, late.call, late.result.data, must_reply=must_reply)
            )
        elif late:
            self._effects.apply([EndStep("finished")])

    def _apply_what_waited(self) -> None:
        """Verdicts and held finishes wait while the caller speaks, who may yet change things."""
        self._apply_late_success()
        if verdict := self._machine.take_verdict():
            self._apply_verdict(verdict)
            self._cover_withheld_reply()
        if call := self._machine.take_held_finish():
            self._effects.apply(finishing.on_finish(self._scene, call, "finish"))

    def _apply_verdict(self, verdict: Verdict) -> None:
        scene = self._scene
        visit = scene.visit
        self._effects.apply(corrections.named_by_check(scene, verdict))
        if answering.awaits_verdict(scene):
            self._effects.apply(answering.after_verdict(scene, verdict))
            return
        self._effects.apply(talk.after_verdict(scene, verdict))
        if scene.visit is visit:
            self._effects.apply(talk.move_on(scene))

    def _cover_withheld_reply(self) -> None:
        """Make up for words that were held back, unless a check or a rule has followed them."""
        scene = self._scene
        if scene.open_check:
            return
        question = self._machine.take_kept_question()
        was_withheld = scene.turn.last_reply is LastReply.WITHHELD
        self._machine.withheld_reply_covered()
        if scene.turn.is_due:
            return
        if question:
            self._effects.apply([SayInstead(question)])
        elif was_withheld:
            self._effects.apply(speaking.after_withheld_reply(scene))


def _outcome(step: Step, call: ToolCall, data: ToolData, *, raised: bool) -> ToolOutcome:
    success = step.rules[call.name].success
    outcome = "no_result" if raised else outcomes.closing_outcome(data.whole, success, call.name)
    if not step.is_look_up or outcome == "succeeded":
        return outcome
    # A look-up has no effect to be in doubt about, and its result can be any text.
    is_an_answer = (
        outcome == "unclear" and not success and not outcomes.reports_an_error(data.whole)
    )
    return "succeeded" if is_an_answer else "failed"
