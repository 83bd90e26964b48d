"""Carries out the rules' decisions. Each change of state is left to the machine."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import assert_never

from pipecat_unmute import limits
from pipecat_unmute.errors import InvalidValue
from pipecat_unmute.events import CheckSkipped, Dropped, Refused
from pipecat_unmute.model import ToolCall
from pipecat_unmute.steps import decisions as do
from pipecat_unmute.steps.actions import Ask, Check, Run, Say, Summarize
from pipecat_unmute.steps.machine import Machine
from pipecat_unmute.steps.plan import Step
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.steps.visit import Correction, Offer, ReadBack, Speech
from pipecat_unmute.values.store import only


class Effects:
    """What each decision does to one call."""

    def __init__(self, scene: Scene, machine: Machine) -> None:
        self._scene = scene
        self._machine = machine
        self._books = machine.books
        self._emit = scene.ledger.emit

    def apply(self, decisions: Iterable[do.Decision]) -> None:
        """Carry out what a rule decided, in order."""
        for decision in decisions:
            self._apply(decision)

    def _apply(self, decision: do.Decision) -> None:
        scene = self._scene
        visit = scene.visit
        turn = scene.turn
        match decision:
            case do.StartTask(task):
                self._machine.start_task(task)
            case do.EndStep(outcome, request):
                self._machine.end_step(outcome, request)
            case do.MeetGate():
                self._machine.meet_gate()
            case do.CountTry():
                visit.tries += 1
                self._books.count_try(scene.step)
            case do.Decline(names):
                self._books.decline(scene.step, names)
            case do.Forget(names):
                with suppress(InvalidValue):
                    scene.ledger.forget(names)
            case do.Reopen(step, correction):
                self._reopen(step, correction)
            case do.Continue(turns):
                self._machine.continue_answer(turns)
            case do.ForgetCorrections(steps):
                scene.corrections = {k: v for k, v in scene.corrections.items() if k not in steps}

            case do.Save():
                self._save(decision)
            case do.HoldValues(values):
                visit.offer = None
                self._books.hold(scene.step, values)
            case do.DropHold(reason):
                self._books.drop_hold(reason)
            case do.NoteUnproven(values):
                visit.unproven = values
                if values:
                    visit.offer = None
            case do.NoteIncomplete(values):
                visit.incomplete |= values
                if values:
                    visit.offer = None
            case do.Unconfirm(names):
                scene.ledger.unconfirm(names)
            case do.NoteChange(values):
                turn.corrected.update(values)
                turn.unacknowledged |= values
            case Dropped() | CheckSkipped():
                self._emit(decision)

            case do.HoldEarly(step, values):
                self._books.hold_early(step, values)
            case do.ReleaseEarly(step, reason):
                self._books.release_early(step.key, reason)
            case do.PassOver(dropped):
                self._books.pass_over(dropped)
            case do.ForgetOffers(names):
                if offer := visit.offer:
                    rest = only(offer.values, offer.values.keys() - set(names))
                    visit.offer = Offer(rest, offer.reason)
            case do.Confirm(names):
                self._books.confirm(names)
            case do.Undo(names):
                self._books.undo(names, "not_agreed")

            case do.Refuse():
                self._refuse(decision)
            case do.WithdrawFinish():
                self._machine.withdraw_finish()
            case do.HoldFinish(call):
                turn.held_finish = call
            case do.RunTools(calls, is_the_reply):
                if is_the_reply:
                    self._machine.move_reply("not_needed")
                self._run_tools(calls)

            case do.PutToCaller(read_back):
                visit.read_back = read_back
                self._machine.move_reply("owed")
            case do.SayReadBack():
                self._say_read_back(scene.read_back)
            case do.AskYesOrNo():
                self._ask_yes_or_no(scene.read_back)
            case do.Agreed():
                self._agree(scene.read_back)
            case do.NotAgreed(declined):
                self._machine.move_read_back(scene.read_back, "set_aside")
                if declined:
                    visit.declined.append(declined)
            case do.LetModelAsk():
                scene.read_back.model_questions -= 1

            case do.StartClosingTool(call, agreed):
                self._machine.start_closing_tool(call, agreed)
            case do.WithdrawCall(call):
                del turn.running[call.id]
                self._machine.move_reply("owed")
            case do.MarkDone(step):
                self._books.mark_done(step)
            case do.ReportRefusal(tool, reason):
                self._emit(Refused(visit.step_name, tool, reason))
            case do.SayResult():
                self._say_result(decision)
            case do.SayInDoubt():
                self._say_in_doubt()

            case do.Announce():
                self._announce()
            case do.AskQuestion():
                self._ask_question()
            case do.Acknowledge(line):
                turn.unacknowledged = {}
                if line:
                    self._say(line, Speech(visit, question="kept"))
            case do.SayInstead(line):
                self._say_as_reply(line, Speech(visit, opens=True))
            case do.Apologise():
                self._apologise()
            case do.AskAgain():
                turn.empty_replies += 1
                self._machine.move_reply("owed")
            case Ask():
                scene.rounds += 1
                turn.agenda.append(decision)
            case Check():
                self._machine.start_check(decision)
            case Summarize():
                scene.summary_request = decision
                turn.agenda.append(decision)
            case _:
                assert_never(decision)

    # Values and tools.

    def _reopen(self, step: Step, correction: Correction) -> None:
        corrections = self._scene.corrections
        self._books.redo(step)
        earlier = corrections[step.name].values if step.name in corrections else {}
        corrections[step.name] = replace(correction, values=earlier | correction.values)

    def _save(self, save: do.Save) -> None:
        scene = self._scene
        self._books.save(save)
        for name, value in save.values.items():
            scene.hearing.note_saved(name, value, by_a_tool=name in save.from_tools)
        if save.source in ("finish", "check"):
            scene.spoken_finishes = scene.spoken_finishes + 1 if scene.turn.reply_spoke else 0

    def _refuse(self, refusal: do.Refuse) -> None:
        scene = self._scene
        call = refusal.call
        arguments = call.arguments
        if not isinstance(arguments, Mapping) or len(str(arguments)) > limits.MAX_VALUE_CHARS:
            # Sent back as they came, they could make the provider reject the next request.
            call = ToolCall(call.name, {}, call.id)
        if call.name == "finish" and scene.visit.offer:
            scene.visit.offer = Offer(scene.visit.offer.values, "refused")
        scene.visit.call_ids.add(call.id)
        scene.turn.refused_in = scene.visit
        answer = {"refused": refusal.reason}
        scene.transcript.add_call(scene.as_shown(call), answer, only_for=scene.visit)
        self._machine.move_reply(
            "owed" if refusal.ask_again and not scene.has_ended else "not_needed"
        )
        self._emit(Refused(scene.visit.step_name, call.name, refusal.reason))

    def _run_tools(self, calls: Sequence[ToolCall]) -> None:
        scene = self._scene
        step = scene.visit.step
        scene.turn.running = {call.id: call for call in calls}
        scene.visit.call_ids.update(scene.turn.running)
        scene.visit.runs.update(call.name for call in calls)
        if step and step.is_look_up and not scene.visit.is_answered:
            # A loop of look-ups has no caller in it, so it needs the limit too.
            scene.rounds += 1
        if step and any(call.name in step.tools for call in calls):
            self._books.drop_hold("tool_called_again")
        tools = step.spec.tools if step else scene.plan.spec.tools
        closing = next((call for call in calls if scene.rule_for(call)), None)
        scene.turn.agenda.append(Run(calls, tuple(tools), closing))

    # Read-backs.

    def _say_read_back(self, read_back: ReadBack) -> None:
        visit = self._scene.visit
        self._machine.move_read_back(read_back, "said")
        read_back.answers = 0
        speech = Speech(visit, opens=True, results_told=len(visit.results), read_back=read_back)
        self._say_as_reply(read_back.line, speech)

    def _ask_yes_or_no(self, read_back: ReadBack) -> None:
        self._machine.move_read_back(read_back, "unclear")
        read_back.answers = 0
        read_back.clarifications += 1
        self._say_as_reply(self._scene.phrases.yes_or_no_line, Speech(self._scene.visit))

    def _agree(self, read_back: ReadBack) -> None:
        self._machine.move_read_back(read_back, "agreed")
        if read_back.proposal:
            self._scene.visit.read_back = None
        else:
            # The closing tool runs first, and its result makes a reply due again.
            self._machine.move_reply("not_needed")

    # Fixed lines.

    def _announce(self) -> None:
        scene = self._scene
        spec = scene.step.spec
        assert spec.announce
        is_whole_opening = spec.opening == "listen"
        line = scene.fill_line(spec.announce, scene.choices_to_say(scene.step))
        speech = Speech(scene.visit, opens=is_whole_opening, question="kept")
        scene.visit.announcement = speech
        if line.strip():
            # No host reports the end of a line that has no words.
            scene.visit.awaited_speech = speech
        self._say(line, speech)
        if is_whole_opening:
            self._machine.move_reply("not_needed")

    def _ask_question(self) -> None:
        scene = self._scene
        assert scene.step.spec.ask
        told = len(scene.visit.results)
        speech = Speech(scene.visit, opens=True, results_told=told, question="asked")
        line = scene.fill_line(scene.step.spec.ask, scene.choices_to_say(scene.step))
        self._say_as_reply(line, speech)

    def _say_result(self, result: do.SayResult) -> None:
        scene = self._scene
        visit = scene.visit
        line = scene.fill_line(result.line, result.values)
        visit.untold_tools = ()
        # With no step to open and no newer words to answer, the line is the whole reply.
        is_whole_reply = visit.step is None and not result.must_reply
        if is_whole_reply:
            self._machine.move_reply("not_needed")
        is_last = is_whole_reply and visit.ends_call
        speech = Speech(
            visit, opens=is_whole_reply, is_last=is_last, must_be_heard=line, question="kept"
        )
        scene.survives_barge_in.append(Say(line, speech))

    def _say_in_doubt(self) -> None:
        """The line is the whole reply, since a model would guess how it went."""
        scene = self._scene
        line = scene.apologies.in_doubt
        told = len(scene.visit.results)
        speech = Speech(scene.visit, opens=True, must_be_heard=line, results_told=told)
        scene.turn.built_ins = []
        self._machine.move_reply("not_needed")
        scene.survives_barge_in.append(Say(line, speech))

    def _apologise(self) -> None:
        scene = self._scene
        line = scene.apologies.after_tool if scene.turn.last_result else scene.apologies.general
        scene.turn.empty_replies = 0
        # The apology asks a question, so the words after it are an answer in this step.
        speech = Speech(scene.visit, opens=True, is_last=scene.visit.ends_call, question="kept")
        self._say_as_reply(line, speech)

    def _say_as_reply(self, line: str, speech: Speech) -> None:
        self._machine.move_reply("not_needed")
        self._say(line, speech)

    def _say(self, line: str, speech: Speech) -> None:
        self._machine.note_speech(line, speech)
        self._scene.turn.agenda.append(Say(line, speech))
