"""The present moment of a call, and the moves from one step to another."""

from __future__ import annotations

from collections import ChainMap, deque
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from loguru import logger

from pipecat_unmute.events import Dropped, DropReason, Outcome, StepEnded, StepStarted
from pipecat_unmute.model import Json, ToolCall
from pipecat_unmute.steps.actions import Check, HangUp, Say, Speech, Summarize, Verdict
from pipecat_unmute.steps.hearing import Hearing
from pipecat_unmute.steps.plan import Plan, Step
from pipecat_unmute.steps.route import Route
from pipecat_unmute.steps.transcript import Transcript
from pipecat_unmute.steps.visit import Caller, HandBack, Turn, Visit
from pipecat_unmute.values import template

if TYPE_CHECKING:
    from pipecat_unmute.state import CallState

_DROP_REASONS: dict[Outcome, DropReason] = {"left": "left", "went_back": "went_back"}


class Scene:
    """The state that the rules share.

    Attributes:
        rounds: Model replies since one that only spoke, or since the caller did.
        acted: The tool calls that ran in those rounds.
        check: The decision that is wanted, and `verdict` its answer until it is applied.
        closing: The closing tool's call that is running. It outlives a barge-in.
        lasting: Actions that do too.
        app_tool_names: The tools that the app offers in every step.
        spoken_finishes: How many steps in a row were ended by a reply that spoke.
        corrections: The steps that the caller's words reopened, with any new values in them.
        ended: Settling has begun.
    """

    def __init__(self, plan: Plan, state: CallState[Any]) -> None:
        self.plan, self.state = plan, state
        self.route = Route(plan, state)
        self.transcript = Transcript()
        self.hearing = Hearing(self.transcript, state)
        self.visit = Visit(None, opened=True)
        self.turn = Turn()
        self.caller = Caller()
        self.rounds = self.spoken_finishes = 0
        self.acted: list[ToolCall] = []
        self.check: Check | None = None
        self.verdict: Verdict | None = None
        self.summarizing: Summarize | None = None
        self.closing: ToolCall | None = None
        self.lasting: deque[Say | HangUp] = deque()
        self.failed_steps: list[str] = []
        self.corrections: dict[str, Json] = {}
        self.app_tool_names: Collection[str] = ()
        self.hanging_up = self.ended = False
        self._note_resumed_values()

    def start_task(self, task: str) -> None:
        """Go to a task's first open step."""
        self.route.start(task)
        self.failed_steps = []
        self._enter(self.next_visit(task, self.route.upcoming(task, None)))

    def end_step(self, outcome: Outcome, request: str = "") -> None:
        """Go on from the current step."""
        step = self.visit.step
        assert step
        if outcome == "left":
            self.state.record.task = None
            self.drop_corrections()
        self.route.drop_hold(_DROP_REASONS.get(outcome, "step_failed"))
        self.drop_unproven()
        self.state.emit(StepEnded(step.task, step.name, outcome))
        if self.ended:
            self.visit = Visit(None)
            if not self.route.upcoming(step.task, step, guess=True):
                self.route.complete(step.task)
        elif outcome == "left":
            self._enter(Visit(None, set(), hand_back=HandBack(step.task, request)))
        else:
            self._enter(self.next_visit(step.task, self.route.upcoming(step.task, step)))

    def next_visit(self, task: str, step: Step | None) -> Visit:
        """The visit to a step of a task, or to the main agent after its last."""
        # A result that nobody has told the caller about goes along, so that somebody can.
        visit = Visit(step, set(self.turn.untold_ids), self.transcript.position)
        if step is None:
            ends_call = self.plan.steps[task][0].group.then == "end"
            not_run = self.route.tools_not_run(task)
            visit.hand_back = HandBack(task, None, tuple(self.failed_steps), ends_call, not_run)
        return visit

    def drop_unproven(self) -> None:
        """Report the values that the current step was given with no evidence."""
        if (step := self.visit.step) and (values := self.visit.unproven):
            self.visit.unproven = {}
            self.state.emit(Dropped(step.name, values, "no_evidence"))

    def drop_corrections(self) -> None:
        """Report the new values for reopened steps, which the call will not get back to now."""
        pending, self.corrections = self.corrections, {}
        for step, values in pending.items():
            if values:
                self.state.emit(Dropped(step, values, "went_back"))

    @property
    def must_go_back(self) -> bool:
        """Whether the caller has taken back an answer, and its step has yet to run again."""
        step = self.visit.step
        if step is None or not self.corrections:
            return False
        redo = self.route.progress(step.task).redo
        return any(
            other.name in self.corrections and other.name in redo and other.index < step.index
            for other in self.route.earlier(step)
        )

    def line(self, text: str, *scopes: Mapping[str, Any]) -> str:
        """A fixed line, with its values as they are said."""
        values = ChainMap(*map(dict, scopes), vars(self.state.values))
        if unknown := template.names(text) - values.keys():
            logger.warning(f"A line reads {min(unknown)!r}, which is in neither result nor state.")
        return template.render(text, values, self.state.reader.language.speak)

    def say(self, text: str, speech: Speech) -> Say:
        """A fixed line, noted as part of this turn."""
        self.note_speech(text, speech)
        return Say(text, speech)

    def note_speech(self, text: str, speech: Speech) -> None:
        """Note words that are on their way to the caller."""
        self.transcript.add({"role": "assistant", "content": text})
        self.turn.speeches.append(speech)
        self.turn.untold_ids.clear()

    def on_its_way(self, visit: Visit) -> list[Speech]:
        """What a visit has said in this turn, whether or not it has played yet."""
        return [speech for speech in self.turn.speeches if speech.visit is visit and speech.opens]

    def has_yet_to_speak(self, visit: Visit) -> bool:
        """Whether a visit's opening has neither played nor been sent."""
        return not (visit.opened or self.on_its_way(visit))

    def hang_up(self) -> None:
        """End the call, once."""
        if not self.hanging_up:
            self.hanging_up = True
            self.lasting.append(HangUp())

    def forget_check(self) -> None:
        """Stop waiting for a decision."""
        self.check = self.verdict = None

    def _note_resumed_values(self) -> None:
        """A snapshot does not say who gave a value in a step with tools. Assume a tool did."""
        for task, progress in self.state.record.tasks.items():
            steps = (
                s for s in self.plan.steps.get(task, ()) if s.tools and s.name in progress.done
            )
            for step in steps:
                for name, value in self.route.answers(step).items():
                    self.hearing.note_saved(name, value, by_a_tool=not step.is_tool_input(name))

    def _enter(self, visit: Visit) -> None:
        turn, step = self.turn, visit.step
        self.visit, self.summarizing = visit, None
        self.forget_check()
        turn.due, turn.held_finish, turn.empty_replies, turn.after_result = True, None, 0, "none"
        turn.is_unanswered = False
        if visit.hand_back:
            turn.ended_tasks.add(visit.hand_back.task)
            if visit.hand_back.request is None:
                self.route.complete(visit.hand_back.task)
        if step:
            visit.tried = step.name in self.route.progress(step.task).in_doubt
            if step.spec.opening == "listen" and not step.spec.announce:
                visit.opened, turn.due = True, False
            self.state.emit(StepStarted(step.task, step.name))
