"""The turn-taking of one call. A host reports what happens and does what `next()` returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING, Any

from pipecat_unmute import limits
from pipecat_unmute.errors import SpecError
from pipecat_unmute.events import Checked
from pipecat_unmute.model import ToolCall
from pipecat_unmute.spec import AgentSpec
from pipecat_unmute.steps import (
    answering,
    calls,
    closing,
    corrections,
    look_ahead,
    requests,
    screening,
    talk,
    wording,
)
from pipecat_unmute.steps.actions import (
    Action,
    Ask,
    Check,
    Reply,
    Run,
    Say,
    Speech,
    Summarize,
    Verdict,
)
from pipecat_unmute.steps.plan import plan_for
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.steps.visit import Turn, Visit
from pipecat_unmute.values.language import Language
from pipecat_unmute.values.spoken import Reader

if TYPE_CHECKING:
    from pipecat_unmute.state import CallState


class CallTasks:
    """The tasks of one call.

    Attributes:
        gave_up_line: Spoken when the model fails or stays silent.
        gave_up_after_tool_line: Spoken instead when that follows a step tool's result.
    """

    def __init__(self, spec: AgentSpec, state: CallState[Any], *, today: date) -> None:
        if not isinstance(spec, AgentSpec):
            raise SpecError("Pass an AgentSpec, as in AgentSpec(prompt, tasks=[task]).")
        if state.tasks:
            raise ValueError("This CallState already serves a call. Make one for each call.")
        model: Any = state.store.model
        self.scene = Scene(plan_for(spec, model), state)
        state.tasks, state.reader = self, Reader(Language.of(spec.language, spec.phrases), today)
        apologies = wording.APOLOGIES.get(state.reader.language.code, wording.APOLOGIES["en"])
        self.gave_up_line, self.gave_up_after_tool_line = apologies
        self._started = False

    @property
    def step(self) -> str | None:
        """The current step's name, or None while the main agent has the caller."""
        return self.scene.visit.step.name if self.scene.visit.step else None

    @property
    def is_busy(self) -> bool:
        """Whether a reply, a tool or a check is due or in flight."""
        scene, turn = self.scene, self.scene.turn
        in_flight = (turn.asking, turn.running, scene.closing, scene.summarizing)
        due = (turn.due, turn.agenda, scene.lasting, scene.verdict)
        unanswered = scene.check and not scene.verdict
        return any((*in_flight, unanswered)) or (any(due) and not scene.caller.speaking)

    def start(self, messages: Sequence[Any] = ()) -> None:
        """Open the call in its resumed or starting task. `messages` were there before it."""
        if self._started:
            return
        self._started = True
        scene, record = self.scene, self.scene.state.record
        scene.transcript.replace(messages)
        start = scene.plan.spec.start_name
        if task := record.task or (None if start in record.finished else start):
            scene.start_task(task)
        if scene.visit.ends_call:
            # The earlier call did all the steps, and this caller has yet to be heard.
            scene.visit = Visit(None, opened=True)
        if record.hold and record.hold.step != self.step:
            scene.route.drop_hold("invalid")
        scene.turn = Turn()

    def voice_detected(self) -> None:
        """The caller made a sound, which may turn out to begin a turn."""
        if not self.scene.caller.speaking:
            self.scene.caller.voice_began = self.scene.visit.heard_so_far

    def caller_may_go_on(self, may: bool) -> None:
        """Whether the caller's voice ended only a moment ago. A closing tool waits while it did."""
        self.scene.caller.may_go_on = may

    def caller_started(self) -> None:
        """The caller's turn began."""
        self.start()
        caller = self.scene.caller
        caller.speaking = caller.unclear = True
        caller.began, caller.voice_began = caller.voice_began or self.scene.visit.heard_so_far, None
        if hold := self.scene.state.record.hold:
            hold.answered = True

    def interrupted(self) -> None:
        """The reply, its speech and its tools were cancelled."""
        old, visit = self.scene.turn, self.scene.visit
        unplayed = [speech for speech in old.speeches if not speech.started]
        for speech in unplayed:
            visit.announced &= not (speech.announces and speech.visit is visit)
            if speech.must_be_heard:
                again = replace(speech, is_last=False, has_words=False)
                self.scene.lasting.append(Say(speech.must_be_heard, again))
        closes = self.scene.closing
        running = old.running.keys() - {closes.id if closes else None}
        owed = old.cut_short or old.due or old.is_unanswered
        busy = owed or old.agenda or old.asking or running or unplayed
        reading = visit.read_back and visit.read_back.status == "reading"
        cut_short = bool(busy or reading or visit.told < visit.returned or visit.ends_call)
        if visit.ends_call and not self.scene.caller.speaking:
            self.scene.hang_up()
        self.scene.turn = Turn(interrupted=True, cut_short=cut_short, ended_tasks=old.ended_tasks)

    def caller_stopped(self, messages: Sequence[Any], *, said: int = 0) -> None:
        """The caller's speech ended with no words. `said` counts earlier ones that had no turn."""
        if (old := self.scene.turn).interrupted or said:
            self.turn(messages, said=said)
            self.scene.turn.due = bool(said) or old.cut_short or old.due
        self.scene.caller.speaking = False

    def turn(self, messages: Sequence[Any], *, said: int = 1, today: date | None = None) -> None:
        """A reply is wanted.

        Args:
            messages: The whole conversation, as OpenAI chat messages.
            said: How many of them are the caller's new words. It is 0 when the app asks.
            today: The date, if it may have changed.
        """
        self.start()
        scene, old = self.scene, self.scene.turn
        if today:
            scene.state.reader = replace(scene.state.reader, today=today)
        scene.turn = Turn(due=True)
        self._hear(messages, said)
        if not said:
            scene.turn.ended_tasks, scene.turn.untold_ids = old.ended_tasks, old.untold_ids
        if said or old.after_tools:
            # With interruptions off, tools outlive their turn, and one reply serves both.
            scene.turn.running, scene.turn.after_tools = old.running, old.after_tools
            for run in (action for action in old.agenda if isinstance(action, Run)):
                self._carry_over(run)

    def next(self) -> Action | None:
        """The next thing to do, or None until something else happens."""
        scene = self.scene
        turn, speaking = scene.turn, scene.caller.speaking
        if turn.asking or (speaking and turn.interrupted):
            return None
        if scene.lasting:
            action = scene.lasting.popleft()
            return scene.say(action.text, action.speech) if isinstance(action, Say) else action
        if not (turn.agenda or turn.running or speaking):
            self._apply_what_waited()
        if turn.agenda:
            first = turn.agenda[0]
            closes = isinstance(first, Run) and first.closing
            # "Yes... but" has a pause in it.
            if closes and (speaking or scene.caller.may_go_on or scene.ended):
                return None
            return turn.agenda.popleft()
        waits = turn.running or scene.closing or scene.summarizing
        if not turn.due or waits or (scene.check and scene.check.agreement):
            return None
        return self._speak()

    def ahead(self) -> Ask | None:
        """The request to send early, beside the reply or check in flight."""
        return look_ahead.guess(self.scene)

    def preview(self, messages: Sequence[Any]) -> Ask:
        """What `turn(messages)` would most likely ask. It changes nothing."""
        return requests.preview(self.scene, messages)

    def replied(self, ask: Ask, reply: Reply) -> None:
        """The model answered. The answer to an interrupted `Ask` is ignored."""
        scene, turn, visit = self.scene, self.scene.turn, self.scene.visit
        if turn.asking is not ask:
            return
        text = reply.text.strip()
        turn.asking, turn.reply_spoke, turn.reply_asked = None, bool(text), text.endswith("?")
        if text:
            scene.note_speech(text, ask.speech)
        if reply.failed:
            self._apologise()
        elif reply.calls and not (text and visit.ends_call):
            calls.take(scene, reply)
            turn.empty_replies = 0
        elif text or (reply.withheld and not scene.ended):
            talk.after_reply(scene)
            self._fill_silence()
        elif not reply.waits and not scene.ended:
            self._retry()

    def closing_tool_starts(self, call: ToolCall) -> bool:
        """Whether a `Run`'s closing tool may start now. If so it must be left to finish."""
        return closing.starts(self.scene, call)

    def tool_returned(
        self, call: ToolCall, result: object, *, failed: bool = False, reply: bool = True
    ) -> None:
        """A tool gave its result. `failed` means it raised, and `reply` that it wants an answer."""
        calls.returned(self.scene, call, result, failed=failed, reply=reply)

    def tool_detached(self, call: ToolCall) -> None:
        """A tool goes on in the background, and the turn does not wait for it."""
        self.scene.acted.append(call)
        if self.scene.turn.running.pop(call.id, None) and not self.scene.turn.running:
            calls.act(self.scene)

    def decided(self, check: Check, verdict: Verdict) -> None:
        """A check came back. The answer to one that is no longer wanted is ignored."""
        if check is self.scene.check:
            self.scene.verdict = verdict
            name: Any = verdict if isinstance(verdict, str) else verdict.name
            if isinstance(verdict, ToolCall) and name in self.scene.plan.task_tools:
                name = "start"
            self.scene.state.emit(Checked(self.step, name))

    def summarized(self, request: Summarize, text: str) -> None:
        """The summary came back. A blank one falls back to the spoken conversation."""
        if request is self.scene.summarizing:
            self.scene.summarizing, self.scene.visit.summary = None, text.strip()

    def playing(self, speech: Speech) -> None:
        """The caller began to hear a speech."""
        speech.started = True
        if speech.visit and speech.opens:
            speech.visit.opened = True

    def played(self, speech: Speech, *, whole: bool = True) -> None:
        """A speech came to its end. It was not `whole` if the TTS failed on any of it."""
        if speech.is_last:
            self.scene.hang_up()
        if whole and speech.visit:
            self.playing(speech)
            speech.visit.told = max(speech.visit.told, speech.results_told)
            if speech.read_back and speech.read_back.status == "reading":
                speech.read_back.status = "heard"

    def app_spoke(self) -> None:
        """The caller heard words from the app itself. Their next answer may be to those."""
        visit = self.scene.visit
        visit.opened |= not self.scene.caller.has_spoken
        if visit.read_back and visit.read_back.status == "heard":
            visit.read_back.status = "stale"

    def end(self, messages: Sequence[Any] | None = None, *, said: int = 1) -> None:
        """Settling begins, and live replies can no longer save. `messages` adds last words."""
        if messages is not None:
            self._hear(messages, said)
        self.scene.ended, self.scene.summarizing = True, None
        self.scene.forget_check()

    def _hear(self, messages: Sequence[Any], said: int) -> None:
        scene, caller, visit = self.scene, self.scene.caller, self.scene.visit
        scene.transcript.replace(messages)
        if not said:
            return
        if not caller.speaking:
            self.caller_started()
        caller.speaking, caller.unclear, caller.has_spoken = False, False, True
        scene.rounds, scene.acted = 0, []
        scene.forget_check()
        visit.turns += said
        if caller.began[0] is visit:
            visit.spoke = visit.unchecked = True
            visit.tried = visit.finished_early = False
        if pending := visit.read_back:
            is_answer = caller.began[1] is pending
            pending.status = "answered" if is_answer else "stale"
            pending.answers = pending.answers + said if is_answer else 0
        if hold := scene.state.record.hold:
            hold.answered = True
        corrections.notice(scene, said)

    def _carry_over(self, run: Run) -> None:
        turn = self.scene.turn
        if run.closing is None:
            turn.agenda.append(run)
            return
        # It was waiting for quiet, and the caller's new words may be against it.
        turn.running = {id_: call for id_, call in turn.running.items() if call not in run.calls}
        turn.after_tools = []

    def _fill_silence(self) -> None:
        """Say something if the reply was withheld, and neither a check nor a rule has followed."""
        scene, turn = self.scene, self.scene.turn
        if not turn.is_unanswered or scene.check:
            return
        turn.is_unanswered = False
        if turn.due:
            return
        step = scene.visit.step
        if step and scene.route.awaits_closing_tool(step) and scene.visit.turns:
            line = scene.state.reader.language.phrases.not_done_line or self.gave_up_line
            turn.agenda.append(scene.say(line, Speech(scene.visit, opens=True)))
        else:
            self._retry()

    def _apply_what_waited(self) -> None:
        """Verdicts and held finishes wait while the caller speaks, who may yet change things."""
        scene, turn, visit = self.scene, self.scene.turn, self.scene.visit
        if scene.ended:
            return
        if (verdict := scene.verdict) is not None:
            scene.forget_check()
            talk.after_check(scene, verdict)
            self._fill_silence()
        if turn.held_finish and visit.told >= visit.returned:
            held, turn.held_finish = turn.held_finish, None
            calls.finish(scene, held, "finish")

    def _speak(self) -> Action | None:
        scene, turn, visit = self.scene, self.scene.turn, self.scene.visit
        spec, read_back = visit.step.spec if visit.step else None, visit.read_back
        if visit.step and visit.step.name in scene.corrections and not scene.ended:
            calls.correct(scene, visit.step)
            return self.next()
        # Repeat the read-back to a quiet caller, so that their next yes refers to it.
        if read_back and read_back.status in ("reading", "heard"):
            turn.due, read_back.status, read_back.answers = False, "reading", 0
            speech = Speech(visit, opens=True, results_told=visit.returned, read_back=read_back)
            return scene.say(read_back.line, speech)
        if read_back and read_back.status in ("answered", "agreed") and not scene.ended:
            answering.answered(scene, read_back)
            return self.next()
        if spec and spec.announce and not visit.announced:
            visit.announced, turn.due = True, spec.opening == "generate"
            speech = Speech(visit, opens=not turn.due, announces=True)
            return scene.say(scene.line(spec.announce), speech)
        if spec and spec.history == "summary" and visit.summary is None and not scene.ended:
            scene.summarizing = requests.summary(scene)
            return scene.summarizing
        turn.due = False
        if scene.rounds >= limits.MAX_ROUNDS:
            self._apologise()
            return turn.agenda.popleft()
        scene.rounds += 1
        turn.asking = replace(requests.reply(scene, visit), screen=screening.screen_for(scene))
        return turn.asking

    def _retry(self) -> None:
        scene, turn, step = self.scene, self.scene.turn, self.scene.visit.step
        if turn.empty_replies < limits.EMPTY_REPLY_ATTEMPTS:
            turn.empty_replies += 1
            turn.due = True
        elif step and step.name in step.group.non_blocking_names:
            scene.route.mark_done(step)
            scene.failed_steps.append(step.name)
            scene.end_step("failed")
        else:
            self._apologise()

    def _apologise(self) -> None:
        scene, turn = self.scene, self.scene.turn
        line = self.gave_up_line if turn.after_result == "none" else self.gave_up_after_tool_line
        turn.empty_replies = 0
        # The apology asks a question, so the words after it are an answer in this step.
        speech = Speech(scene.visit, opens=True, is_last=scene.visit.ends_call)
        turn.agenda.append(scene.say(line, speech))
