"""The present moment of a call. The rules read it, and only `machine.py` changes its states."""

from collections import deque
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import time
from typing import Any

from loguru import logger

from pipecat_unmute.ledger import Ledger
from pipecat_unmute.model import Json, Tool, ToolCall
from pipecat_unmute.record import Record
from pipecat_unmute.spec import FinishRule
from pipecat_unmute.state import CallState, ledger_of
from pipecat_unmute.steps import wording
from pipecat_unmute.steps.actions import Action, Ask, Check, Enter, HangUp, Say, Summarize, Verdict
from pipecat_unmute.steps.extras import Extras, extras_for
from pipecat_unmute.steps.hearing import Hearing
from pipecat_unmute.steps.plan import Plan, Step
from pipecat_unmute.steps.route import Route
from pipecat_unmute.steps.states import (
    CallPhase,
    Cause,
    LastReply,
    LineState,
    ReadBackState,
    ReplyState,
    StepState,
    TurnState,
    VoiceState,
)
from pipecat_unmute.steps.transcript import Transcript
from pipecat_unmute.steps.visit import (
    Correction,
    HandBack,
    Heard,
    ReadBack,
    Speech,
    ToolResult,
    Visit,
)
from pipecat_unmute.values import template
from pipecat_unmute.values.phrases import Phrases
from pipecat_unmute.values.secrecy import excluded_fields, sayable
from pipecat_unmute.values.spoken import Reader
from pipecat_unmute.values.tool_data import ToolData, read_result

type Place = Step | HandBack


@dataclass(frozen=True)
class Silent:
    """The caller has no turn open."""


@dataclass(frozen=True)
class VoiceDetected:
    """The caller made a sound. Their turn can begin well after it, and then dates from here."""

    heard: Heard


@dataclass(frozen=True)
class Speaking:
    """The caller's turn is open."""

    heard: Heard


@dataclass(frozen=True)
class NoCheck:
    """No verdict is wanted."""


@dataclass(frozen=True)
class Pending:
    """A model is being asked for a verdict."""

    check: Check


@dataclass(frozen=True)
class Decided:
    """The verdict is in. It waits while the caller speaks, since their words would outdate it."""

    check: Check
    verdict: Verdict


@dataclass(frozen=True)
class Ready:
    """A closing tool may run."""


@dataclass(frozen=True)
class Running:
    """A closing tool has started. A barge-in does not stop it. `key` is its `action_key()`."""

    call: ToolCall
    key: str


@dataclass(frozen=True)
class Tried:
    """A closing tool has run in this step, and none runs again until the caller has spoken."""


@dataclass(frozen=True, repr=False)
class LateSuccess:
    """The step's closing tool did succeed. If the app said so, there is no call or result."""

    call: ToolCall | None = None
    result: ToolResult | None = None


@dataclass(frozen=True)
class AppMove:
    """The app wants this task started, or else this visit ended."""

    task: str | None = None
    visit: Visit | None = None


@dataclass(frozen=True)
class Entry:
    """Digits from the keypad that are saved in this visit, for its closing tool to take."""

    visit: Visit
    was_tried: bool = False


@dataclass(eq=False, repr=False)
class Turn:
    """The agent's work on one caller turn. A barge-in or the next turn throws it away.

    Attributes:
        agenda: The actions that the host has yet to take.
        ask: The latest request for a reply.
        speeches: What was sent to the caller. Those in `started` have begun to play.
        kept_question: A reply's question, which is asked only if nothing else is.
        refused_aloud: How many replies spoke, and yet left another reply due.
        last_result: The latest result of the current step's tools.
        running: The tool calls that have not returned, by id.
        built_ins: The built-in calls that wait for those.
        untold: The tool calls that no speech has followed, by id. A failed one has no name.
        held_finish: A `finish` that goes through once the caller has heard the tools' results.
        ended_tasks: The tasks that ended in this turn, which must not start again in it.
        refused_in: The visit in which a call was last refused.
        corrected: The fields that it corrected. The caller has not been told of `unacknowledged`.
        left_read_back: The closing call that was being read back when it went back to a step.
    """

    state: TurnState = TurnState.OPEN
    reply: ReplyState = ReplyState.IDLE
    cause: Cause = Cause.CALLER
    last_reply: LastReply = LastReply.NOTHING
    agenda: deque[Action] = field(default_factory=deque)
    ask: Ask | None = None
    speeches: list[Speech] = field(default_factory=list)
    started: set[Speech] = field(default_factory=set)
    empty_replies: int = 0
    kept_question: str = ""
    refused_aloud: int = 0
    last_result: ToolResult | None = None
    running: dict[str, ToolCall] = field(default_factory=dict)
    built_ins: list[ToolCall] = field(default_factory=list)
    untold: dict[str, str] = field(default_factory=dict)
    held_finish: ToolCall | None = None
    ended_tasks: set[str] = field(default_factory=set)
    refused_in: Visit | None = None
    corrected: set[str] = field(default_factory=set)
    unacknowledged: Json = field(default_factory=dict)
    left_read_back: ToolCall | None = None

    @property
    def is_due(self) -> bool:
        """Whether the caller is owed speech that has not been asked for."""
        return self.reply is ReplyState.DUE

    @property
    def is_asking(self) -> bool:
        """Whether a request for a reply is in flight."""
        return self.reply is ReplyState.ASKING

    @property
    def reply_spoke(self) -> bool:
        """Whether the latest reply had words, and no tool has returned since."""
        return self.last_reply in (LastReply.STATEMENT, LastReply.QUESTION)

    @property
    def reply_asked(self) -> bool:
        """Whether the latest reply ended on a question."""
        return self.last_reply in (LastReply.QUESTION, LastReply.QUESTION_BEFORE_RESULTS)

    @property
    def offers_only_finish(self) -> bool:
        """Whether the model met a tool's success with silence, and is being asked again."""
        return bool(self.empty_replies and self.last_result and self.last_result.succeeded)

    @property
    def unplayed(self) -> list[Speech]:
        """The speeches that have not begun to play."""
        return [speech for speech in self.speeches if speech not in self.started]


@dataclass(eq=False, repr=False)
class Scene:
    """All that the rules know of a call.

    Attributes:
        caller_turns: How many turns of the caller's brought words.
        sounds_since_words: How many turns they have begun since the last of those.
        rounds: Model replies since one that only spoke, or since the caller did.
        calls_already_run: The tool calls that ran in those rounds.
        spoken_finishes: How many steps in a row were ended by a reply that spoke.
        survives_barge_in: Actions that are taken even if the turn is interrupted.
        summary_request: The summary that the current step waits for.
        failed_steps: The current task's steps that failed and let it carry on.
        corrections: The steps that the caller's words reopened, with any new values in them.
        unanswered: The closing calls that are in doubt, with their steps, by id.
        late_success: One that waits for the reply in flight before it ends its step.
        just_saved: The visit before this one, if the caller's answer ended it.
        app_tool_names: The tools that the app offers in every step.
        began_at: The time of day at the call's start, if the host knows it.
        speaker: The task whose language and voice are in place. None is the main agent.
        entering: The `on_enter` that all speech waits for.
        app_move: What the app has asked for while a closing tool runs.
        takeovers: How often the app or the keypad has cut in on the agent's work.
        entry: The last entry on the keypad that was for a closing tool. It outlasts a barge-in.
        keyed_secrets: The digits that the caller has keyed in for secret fields.
    """

    plan: Plan
    state: CallState[Any]
    ledger: Ledger[Any]
    route: Route
    transcript: Transcript
    hearing: Hearing
    apologies: wording.Apologies

    phase: CallPhase = CallPhase.NEW
    line: LineState = LineState.OPEN
    caller: Silent | VoiceDetected | Speaking = Silent()
    voice: VoiceState = VoiceState.QUIET
    check: NoCheck | Pending | Decided = NoCheck()
    closing: Ready | Running | Tried = Ready()
    visit: Visit = field(default_factory=lambda: Visit(None, StepState.ASKED))
    turn: Turn = field(default_factory=Turn)

    caller_turns: int = 0
    sounds_since_words: int = 0
    rounds: int = 0
    calls_already_run: list[ToolCall] = field(default_factory=list)
    spoken_finishes: int = 0
    survives_barge_in: deque[Say | Enter | HangUp] = field(default_factory=deque)
    summary_request: Summarize | None = None
    failed_steps: list[str] = field(default_factory=list)
    corrections: dict[str, Correction] = field(default_factory=dict)
    unanswered: dict[str, tuple[Step, ToolCall]] = field(default_factory=dict)
    late_success: LateSuccess | None = None
    just_saved: Visit | None = None
    app_tool_names: Collection[str] = ()
    began_at: time | None = None
    speaker: str | None = None
    entering: Enter | None = None
    app_move: AppMove | None = None
    takeovers: int = 0
    entry: Entry | None = None
    keyed_secrets: set[str] = field(default_factory=set)

    @classmethod
    def opening(cls, plan: Plan, state: CallState[Any], apologies: wording.Apologies) -> Scene:
        """The scene of a call that has yet to start."""
        ledger = ledger_of(state)
        transcript = Transcript()
        hearing = Hearing(transcript, ledger)
        return cls(plan, state, ledger, Route(plan, state), transcript, hearing, apologies)

    @property
    def record(self) -> Record:
        """What goes into snapshots."""
        return self.ledger.record

    @property
    def extras(self) -> Extras:
        """The values that the model may give outside their steps."""
        return extras_for(self.plan)

    @property
    def reader(self) -> Reader:
        """Reads spoken forms in the call's language."""
        return self.ledger.reader

    @property
    def phrases(self) -> Phrases:
        """The language's words and fixed lines."""
        return self.ledger.reader.language.phrases

    @property
    def step(self) -> Step:
        """The current step, for a rule that applies only in one."""
        assert self.visit.step
        return self.visit.step

    @property
    def read_back(self) -> ReadBack:
        """The current read-back, for a rule that applies only when there is one."""
        assert self.visit.read_back
        return self.visit.read_back

    @property
    def task_tools(self) -> dict[str, Tool]:
        """The main agent's tools for tasks. One with no `when` has a tool once it was left."""
        left = (task for task in self.record.tasks if task in self.plan.steps)
        tools = dict(self.extras.task_tools)
        for task in left:
            if task not in tools and task != self.record.task:
                tools[task] = self.extras.task_tool(task, wording.RESUME_TOOL)
        return {task: tool for task, tool in tools.items() if not self.route.has_failed(task)}

    @property
    def has_ended(self) -> bool:
        """Whether settling has begun."""
        return self.phase in (CallPhase.SETTLING, CallPhase.SETTLED)

    @property
    def caller_is_speaking(self) -> bool:
        """Whether the caller's turn is open."""
        return isinstance(self.caller, Speaking)

    @property
    def open_check(self) -> Check | None:
        """The check whose verdict has yet to be acted on."""
        return None if isinstance(self.check, NoCheck) else self.check.check

    @property
    def closing_call(self) -> ToolCall | None:
        """The closing tool's call that is running."""
        return self.closing.call if isinstance(self.closing, Running) else None

    @property
    def is_judging_a_yes(self) -> bool:
        """Whether the caller is waiting for the check of their answer to a read-back."""
        return self.open_check is not None and self.open_check.agreement

    @property
    def is_waiting(self) -> bool:
        """Whether a reply must wait for something that it depends on."""
        has_tools_running = self.turn.running or self.closing_call
        is_preparing = self.summary_request or self.entering
        return bool(has_tools_running or is_preparing or self.is_judging_a_yes)

    @property
    def is_busy(self) -> bool:
        """Whether a reply, a tool or a check is in flight, or is due and free to start."""
        turn = self.turn
        if turn.is_asking or turn.running or self.closing_call or self.summary_request:
            return True
        if isinstance(self.check, Pending) or self.entering:
            return True
        has_work = turn.is_due or turn.agenda or self.survives_barge_in or self.open_check
        return bool(has_work or self.late_success) and not self.caller_is_speaking

    @property
    def has_more_to_say(self) -> bool:
        """Whether an interruption now would leave the caller without something that is owed."""
        turn = self.turn
        visit = self.visit
        if turn.state is TurnState.CUT_SHORT or turn.reply is not ReplyState.IDLE:
            return True
        if turn.agenda or turn.unplayed:
            return True
        if turn.kept_question or turn.last_reply is LastReply.WITHHELD:
            return True
        # A closing tool goes on, and its result makes a reply due.
        closing_id = self.closing_call.id if self.closing_call else None
        if turn.running.keys() - {closing_id}:
            return True
        is_reading = visit.read_back is not None and visit.read_back.state is ReadBackState.READING
        return is_reading or visit.has_untold_result or visit.ends_call

    @property
    def must_go_back(self) -> bool:
        """Whether the caller has taken back an answer, and its step has yet to run again."""
        step = self.visit.step
        if step is None or not self.corrections:
            return False
        reopened = self.corrections.keys() & self.route.progress(step.task).redo
        return any(other.name in reopened for other in self.plan.steps[step.task][: step.index])

    def has_values_for(self, step: Step) -> bool:
        """Whether the caller has already given what a step would wait for."""
        correction = self.corrections.get(step.name)
        is_corrected = correction is not None and bool(correction.values)
        return is_corrected or step.key in self.record.early or self.route.is_done(step)

    def can_continue(self, ended: Visit) -> bool:
        """Whether more words could reopen an answer. Not once another task or item has begun."""
        step = ended.step
        if not (step and ended.is_answered and step.variables) or step.tools:
            return False
        if back := self.visit.hand_back:
            return back.task == step.task and back.outcome == "finished"
        return self.step.task == step.task and self.route.is_done(step)

    def speaker_of(self, visit: Visit) -> str | None:
        """The task that speaks in a visit. One that ends the call says its own goodbye."""
        if visit.step:
            return visit.step.task
        return self.speaker if visit.ends_call else None

    def changes_voice(self, task: str | None) -> bool:
        """Whether a move to a task, or to the main agent, changes language or runs a handler."""
        if task == self.speaker:
            return False
        groups = [self.plan.groups[name] for name in (task, self.speaker) if name]
        return any(group.on_enter or group.language for group in groups)

    def read_result(self, result: object) -> ToolData:
        """A tool's result, with this call's secrets hidden where others would see them."""
        return read_result(result, self.plan.secret_names, self.keyed_secrets)

    def choices_to_say(self, step: Step) -> Json:
        """What `{{choices}}` reads in a step."""
        if not step.choices or "choices" in self.plan.fields:
            return {}
        choices = self.route.choices.of(step, next(iter(step.choices))) or []
        return {"choices": self.reader.language.speak_options(choices)}

    def rule_for(self, call: ToolCall) -> FinishRule | None:
        """The current step's rule for this call, if it is to a closing tool."""
        return self.visit.step.rules.get(call.name) if self.visit.step else None

    def as_shown(self, call: ToolCall) -> ToolCall:
        """A call for the transcript. Code may have filled a closing one with secrets."""
        if call.name not in self.plan.closing_names:
            return call
        return ToolCall(call.name, self.plan.without_secrets(call.arguments), call.id)

    def next_visit(self, place: Place) -> Visit:
        """A visit to a step, or to the main agent. It has not begun."""
        # A result that nobody has told the caller about goes along, so that somebody can.
        untold = self.turn.untold
        began_at = self.transcript.position
        if isinstance(place, HandBack):
            return Visit(None, call_ids=set(untold), began_at=began_at, hand_back=place)
        if place.spec.history in ("none", "summary"):
            succeeded = tuple(name for name in untold.values() if name in self.plan.closing_names)
            return Visit(place, began_at=began_at, untold_tools=succeeded)
        return Visit(place, call_ids=set(untold), began_at=began_at)

    def openings_sent(self, visit: Visit) -> list[Speech]:
        """This turn's speeches that open a visit, whether or not they have played yet."""
        return [speech for speech in self.turn.speeches if speech.visit is visit and speech.opens]

    def has_yet_to_speak(self, visit: Visit) -> bool:
        """Whether a visit's opening has neither played nor been sent."""
        return not (visit.is_open or self.openings_sent(visit))

    def fill_line(self, text: str, own_values: Mapping[str, Any] | None = None) -> str:
        """A fixed line, with its values as they are said. `own_values` outrank the state's."""
        values = {
            name: self._sayable(name, own_values or {})
            for name in template.names(text)
            if name in (own_values or {}) or name in vars(self.state.values)
        }
        if unknown := template.names(text) - values.keys():
            logger.warning(f"A line reads {min(unknown)!r}, which is in neither result nor state.")
        return template.render(text, values, self._speak)

    def _speak(self, value: object) -> str:
        return self.phrases.empty_list_line if value == [] else self.reader.language.speak(value)

    def _sayable(self, name: str, own_values: Mapping[str, Any]) -> Any:
        if name in own_values:
            return None if name in self.plan.secret_names else sayable(own_values[name])
        is_excluded = name in excluded_fields(self.state.values)
        return None if is_excluded else sayable(getattr(self.state.values, name))

    def after_last_step(self, task: str) -> HandBack:
        """The return to the main agent after a task. A guess makes it before the step has ended."""
        is_in_it = self.visit.step is not None and self.visit.step.task == task
        ran_no_step = not (is_in_it or self.route.progress(task).done)
        return HandBack(
            task,
            failed_steps=tuple(self.failed_steps),
            ends_call=self.plan.groups[task].then == "end" and not ran_no_step,
            tools_not_run=self.route.tools_not_run(task),
            ran_no_step=ran_no_step,
        )
