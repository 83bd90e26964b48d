"""Every change to a call's states. The rules only read the scene, and return decisions.

A call is several small machines that run side by side. Each has its table in `transitions.py`, or,
where its states carry data, its methods in `Machine`.

These rules couple them:

- Words answer only what the caller had heard as they began to speak. So the step moves to ANSWERED,
  and the read-back does, only if `Speaking.heard` names it.
- The caller's words start a new `Turn` and end any check, whose verdict would be out of date.
- A barge-in throws the `Turn` away. The step, the check and a running closing tool go on.
- Entering a step makes a reply due, and ends the check and the summary of the step before.
- A closing tool starts only once its step's announcement has ended, been cut off or been lost.
- A closing tool that has run stays `Tried` until the caller speaks in its step.
- One that is in doubt stays so in the record, whatever the caller says, until its result comes or
  the app resolves it.
- The app and the keypad take over a turn: its reply is given up, and its running tools go on.
- Once the call is settling, no step is entered and no refusal asks for a reply.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

from pipecat_unmute.events import (
    Checked,
    ClosingToolEnded,
    ClosingToolStarted,
    Doubt,
    Dropped,
    DropReason,
    Outcome,
    Settled,
    StepEnded,
    StepStarted,
    ToolOutcome,
)
from pipecat_unmute.model import ToolCall
from pipecat_unmute.steps import losses, wording
from pipecat_unmute.steps.actions import (
    Action,
    Ask,
    Check,
    Enter,
    HangUp,
    Run,
    Say,
    Summarize,
    Verdict,
)
from pipecat_unmute.steps.bookkeeping import Bookkeeper
from pipecat_unmute.steps.plan import Step
from pipecat_unmute.steps.router import Router
from pipecat_unmute.steps.scene import (
    AppMove,
    Decided,
    Entry,
    LateSuccess,
    NoCheck,
    Pending,
    Place,
    Ready,
    Running,
    Scene,
    Silent,
    Speaking,
    Tried,
    Turn,
    VoiceDetected,
)
from pipecat_unmute.steps.states import (
    CallPhase,
    Cause,
    FinishState,
    LastReply,
    LineState,
    ReadBackState,
    ReplyState,
    StepState,
    TurnState,
    VoiceState,
)
from pipecat_unmute.steps.transitions import (
    CALL,
    LAST_REPLY,
    QUESTION,
    READ_BACK,
    REPLY,
    STEP,
    LastReplyEvent,
    QuestionEvent,
    ReadBackEvent,
    ReplyEvent,
    StepEvent,
    after,
)
from pipecat_unmute.steps.visit import HandBack, Offer, ReadBack, Speech, ToolResult, Visit
from pipecat_unmute.values.spoken import is_absent
from pipecat_unmute.values.tool_data import ToolData, read_result

_HOLD_IS_DROPPED_AS: dict[Outcome, DropReason] = {"left": "left", "went_back": "went_back"}


class Machine:
    """Owns a call's `Scene`. A public method is a thing that happened or was decided."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self.books = Bookkeeper(scene.plan, scene.route, scene.ledger)
        self._router = Router(scene, self.books)
        self._emit = scene.ledger.emit
        scene.hearing.note_resumed(scene.plan, scene.route)

    # The call.

    def start(self, messages: Sequence[Any] = ()) -> None:
        """Open the call in its resumed or starting task, once."""
        scene = self._scene
        if scene.phase is not CallPhase.NEW:
            return
        scene.phase = after(CALL, scene.phase, "started")
        scene.transcript.replace(messages)
        tasks = filter(None, (scene.record.task, *scene.record.waiting))
        open_steps = {step.key for task in tasks for step in scene.route.remaining(task)}
        for key in scene.record.early.keys() - open_steps:
            self.books.release_early(key, "invalid")
        if scene.record.task:
            self.start_task(scene.record.task)
        elif scene.plan.start and scene.plan.start not in scene.record.finished:
            self.start_task(scene.plan.start)
        if scene.visit.ends_call:
            # The earlier call did all the steps, and this caller has yet to be heard.
            scene.visit = Visit(None, StepState.ASKED)
        if scene.record.hold and scene.record.hold.step != scene.visit.step_name:
            self.books.drop_hold("invalid")
        scene.turn = Turn()

    def wait_for_first_turn(self, messages: Sequence[Any]) -> None:
        """The app moved the call before its host began, when there was nobody to speak to."""
        self._scene.transcript.replace(messages)
        self._scene.turn = Turn()

    def end(self) -> None:
        """Settling begins."""
        scene = self._scene
        scene.phase = after(CALL, scene.phase, "ended")
        scene.just_saved = None
        scene.summary_request = None
        scene.entering = None
        scene.app_move = None
        scene.check = NoCheck()

    def settled(self, open_step: str | None) -> None:
        """Nothing more can be saved. Report all that the call was given and could not save."""
        scene = self._scene
        scene.phase = after(CALL, scene.phase, "settled")
        self.books.drop_hold("failed")
        self.books.drop_all_early("not_reached")
        task = scene.record.task
        if task and scene.visit.step is None and scene.route.has_nothing_left(task):
            self.books.complete_task(task)
        self._report(losses.in_doubt(scene))
        self._report_unsaved()
        self._report_corrections()
        self.books.undo_unproven()
        self.books.undo_empty_run()
        self._emit(Settled(open_step, saved=open_step != scene.visit.step_name))

    def date_changed(self, today: date) -> None:
        """Words such as "tomorrow" are read from this date."""
        self._scene.ledger.reader = replace(self._scene.reader, today=today)

    def app_changed_values(self, names: Collection[str]) -> None:
        """The steps that read them are asked again."""
        self.books.reopen_readers(names)

    def app_resolved(self, doubt: Doubt) -> None:
        """The app has put in the record how a closing tool went."""
        scene = self._scene
        scene.unanswered = {
            call_id: (step, call)
            for call_id, (step, call) in scene.unanswered.items()
            if (step.task, step.name) != (doubt.task, doubt.step)
        }
        step = scene.visit.step
        if step is None or (step.task, step.name) != (doubt.task, doubt.step):
            return
        if not (scene.closing_call or scene.route.awaits_closing_tool(step)):
            scene.late_success = LateSuccess()

    def app_offers(self, tool_names: Collection[str]) -> None:
        """The app offers these tools in every step."""
        self._scene.app_tool_names = tool_names

    def app_wrote(self, messages: Sequence[Any]) -> None:
        """A tool may have added instructions to the app's messages during this turn."""
        self._scene.transcript.add_notes(messages)

    # The caller: Silent -> VoiceDetected -> Speaking -> Silent.

    def voice_detected(self) -> None:
        """The caller made a sound."""
        scene = self._scene
        if not scene.caller_is_speaking:
            scene.caller = VoiceDetected(scene.visit.heard_so_far)

    def voice_faded(self) -> None:
        """A sound has turned out to begin no turn."""
        if isinstance(self._scene.caller, VoiceDetected):
            self._scene.caller = Silent()

    def voice_changed(self, voice: VoiceState) -> None:
        """The caller's voice is recent, or no longer is."""
        self._scene.voice = voice

    def caller_started(self) -> None:
        """The caller's turn began."""
        self.start()
        scene = self._scene
        if isinstance(scene.caller, VoiceDetected):
            scene.caller = Speaking(scene.caller.heard)
        else:
            scene.caller = Speaking(scene.visit.heard_so_far)
        scene.sounds_since_words += 1
        self.books.mark_hold_answered()

    def caller_stopped(self, messages: Sequence[Any]) -> None:
        """The caller's turn brought no words, so what it cut short is taken up again."""
        scene = self._scene
        old = scene.turn
        if old.state is not TurnState.OPEN:
            self.turn_began(messages, said=0)
            # A tool that returned meanwhile may have left fixed lines, which are then the reply.
            lines = [action for action in old.agenda if isinstance(action, Say)]
            for line in lines:
                scene.transcript.withdraw(line.text)
                self.note_speech(line.text, line.speech)
                scene.turn.agenda.append(line)
            if (lines or old.state is TurnState.INTERRUPTED) and not old.is_due:
                self.move_reply("not_needed")
        if scene.caller_is_speaking:
            scene.caller = Silent()

    def hear(self, messages: Sequence[Any], said: int) -> None:
        """Take the app's messages, of which `said` are the caller's new words."""
        scene = self._scene
        if said and not scene.caller_is_speaking:
            # Words that opened no turn were typed, so no earlier sound was their start.
            self.voice_faded()
            self.caller_started()
        scene.transcript.replace(messages)
        if not said:
            return
        assert isinstance(scene.caller, Speaking)
        heard = scene.caller.heard
        visit = scene.visit
        scene.caller = Silent()
        scene.caller_turns += 1
        scene.sounds_since_words = 0
        scene.hearing.note_turns(said)
        scene.check = NoCheck()
        self._reset_rounds()
        self.books.mark_hold_answered()
        visit.turns += said
        if heard.visit is visit:
            self._move_step(visit, "answered")
            visit.finish = FinishState.OFFERED
            if isinstance(scene.closing, Tried):
                scene.closing = Ready()
        if visit.read_back and heard.read_back is visit.read_back:
            self.move_read_back(visit.read_back, "answered")
            visit.read_back.answers += said
        elif visit.read_back:
            self.move_read_back(visit.read_back, "set_aside")
            visit.read_back.answers = 0

    # The turn: OPEN -> INTERRUPTED or CUT_SHORT -> OPEN.

    def turn_began(self, messages: Sequence[Any], said: int) -> None:
        """A reply is wanted: to the caller's words, or by the app if `said` is 0."""
        self.start()
        old = self._scene.turn
        self._scene.turn = turn = Turn(reply=ReplyState.DUE)
        self._carry_over_announcement(old, said)
        self._uncount_waiting_tool(old)
        self.hear(messages, said)
        if not said:
            turn.ended_tasks = old.ended_tasks
            turn.untold = old.untold
            self._note_app_prompt()
        if said or old.built_ins:
            self._carry_over_tools(old)

    def interrupted(self) -> None:
        """The reply, its speech and its tools were cancelled."""
        scene = self._scene
        old = scene.turn
        scene.visit.awaited_speech = None
        self._uncount_waiting_tool(old)
        for speech in old.unplayed:
            if speech is scene.visit.announcement:
                scene.visit.announcement = None
            if speech.must_be_heard:
                again = replace(speech, is_last=False)
                scene.survives_barge_in.append(Say(speech.must_be_heard, again))
        if scene.visit.ends_call and not scene.caller_is_speaking:
            self._hang_up()
        state = TurnState.CUT_SHORT if scene.has_more_to_say else TurnState.INTERRUPTED
        scene.turn = Turn(state, ended_tasks=old.ended_tasks)

    def _carry_over_announcement(self, old: Turn, said: int) -> None:
        """With interruptions off it plays on. If a whole turn came first, it was likely lost."""
        scene = self._scene
        speech = scene.visit.awaited_speech
        is_unsent = any(isinstance(line, Say) and line.speech is speech for line in old.agenda)
        if speech in old.started:
            scene.turn.started.add(speech)
        elif said or is_unsent:
            scene.visit.awaited_speech = None

    def _uncount_waiting_tool(self, old: Turn) -> None:
        """A closing tool that never started must not use up an attempt when it is called again."""
        for action in old.agenda:
            if isinstance(action, Run) and action.closing:
                self._scene.visit.runs[action.closing.name] -= 1

    def _note_app_prompt(self) -> None:
        """The model answers the app's own words, so a later yes is not a yes to a read-back."""
        scene = self._scene
        if scene.transcript.ends_on_instruction and scene.visit.is_open:
            scene.turn.cause = Cause.APP
            pending = scene.visit.read_back
            if pending and pending.state in (ReadBackState.READING, ReadBackState.HEARD):
                self.move_read_back(pending, "set_aside")

    def take_surviving_action(self) -> Say | Enter | HangUp:
        """The host takes the next action that a barge-in does not cancel."""
        action = self._scene.survives_barge_in.popleft()
        if isinstance(action, Say):
            self.note_speech(action.text, action.speech)
        return action

    def take_action(self) -> Action:
        """The host takes the next action of the turn."""
        turn = self._scene.turn
        action = turn.agenda.popleft()
        if isinstance(action, Ask):
            self.move_reply("requested")
            turn.ask = action
        return action

    # The model's reply.

    def replied(self, ask: Ask, text: str) -> None:
        """The reply is in, and these are the words of it that go to the caller."""
        turn = self._scene.turn
        self.move_reply("replied")
        turn.last_reply = LastReply.NOTHING
        turn.kept_question = " ".join(ask.screen.kept_questions)
        if text:
            turn.last_reply = LastReply.QUESTION if text.endswith("?") else LastReply.STATEMENT
            self.note_speech(text, ask.speech)

    def reply_only_talked(self) -> None:
        """The reply had words, spoken or withheld, and called nothing."""
        scene = self._scene
        self._move_last_reply("withheld")
        if scene.turn.reply_spoke:
            self._reset_rounds()
            scene.turn.empty_replies = 0

    def withheld_reply_covered(self) -> None:
        """Something else is about to be said in place of a withheld reply."""
        self._move_last_reply("covered")

    def take_kept_question(self) -> str:
        """The reply's question that waited for its check."""
        turn = self._scene.turn
        question = turn.kept_question
        turn.kept_question = ""
        return question

    def note_offers(self, calls: Iterable[ToolCall]) -> None:
        """Remember what the model gave in `finish`, so that none of it can vanish unreported."""
        visit = self._scene.visit
        for call in calls:
            if visit.step and call.name == "finish" and isinstance(call.arguments, Mapping):
                given = read_result(call.arguments).whole
                values = {name: value for name, value in given.items() if not is_absent(value)}
                earlier = visit.offer.values if visit.offer else {}
                visit.offer = Offer(earlier | values, "not_reached")

    def reply_called(
        self, built_ins: Sequence[ToolCall], reasoning: Iterable[Any], *, runs_tools: bool
    ) -> None:
        """The reply made calls. Its built-in ones wait for the app's tools."""
        scene = self._scene
        scene.turn.held_finish = None
        scene.turn.built_ins = list(built_ins)
        for message in reasoning:
            scene.transcript.add(message, only_for=None if runs_tools else scene.visit)

    def take_built_ins(self) -> list[ToolCall]:
        """The built-in calls have no more tools to wait for."""
        turn = self._scene.turn
        calls = turn.built_ins
        turn.built_ins = []
        return calls

    def calls_taken(self, visit: Visit) -> None:
        """The rules have dealt with a reply that made calls in this visit."""
        scene = self._scene
        turn = scene.turn
        turn.empty_replies = 0
        if turn.reply_spoke and turn.is_due and scene.visit is visit and not turn.running:
            # One more reply may put a refusal right. More would only repeat themselves aloud.
            turn.refused_aloud += 1
            if turn.refused_aloud > 1:
                self.move_reply("not_needed")

    def withdraw_finish(self) -> None:
        """`finish` came too early, and is not offered again until the caller has spoken."""
        self._scene.visit.finish = FinishState.WITHDRAWN

    def take_held_finish(self) -> ToolCall | None:
        """The held finish, if the caller has now heard the tools' results."""
        turn = self._scene.turn
        if self._scene.visit.has_untold_result:
            return None
        call = turn.held_finish
        turn.held_finish = None
        return call

    # Tools. The closing tool: Ready -> Running -> Tried -> Ready.

    def tool_returned(
        self, call: ToolCall, result: ToolResult, *, raised: bool, reply: bool
    ) -> None:
        """An ordinary tool gave its result. `reply` is whether it wants an answer."""
        scene = self._scene
        visit = scene.visit
        if reply and call.id in scene.turn.running:
            self.move_reply("owed")
        self._note_answer(call, result)
        if not raised:
            scene.calls_already_run.append(call)
        if visit.step and call.name in visit.step.tools and call.id in visit.call_ids:
            self._note_step_result(result)

    def closing_tool_returned(self, call: ToolCall, data: ToolData, outcome: ToolOutcome) -> None:
        """The closing tool gave its result, or gave none."""
        scene = self._scene
        result = ToolResult(data, outcome == "succeeded")
        scene.closing = Tried()
        self.move_reply("owed")
        self._note_answer(call, result)
        self._note_step_result(result)
        self._note_outcome(scene.step, call, data, outcome)

    def late_result(self, call: ToolCall, data: ToolData, outcome: ToolOutcome) -> None:
        """A closing tool that was given up on has answered after all."""
        scene = self._scene
        step, _ = scene.unanswered.pop(call.id)
        if outcome == "succeeded" and step is not scene.visit.step:
            self.books.mark_done(step)
        elif outcome == "succeeded" and not scene.closing_call:
            scene.late_success = LateSuccess(call, ToolResult(data, succeeded=True))
        self._note_outcome(step, call, data, outcome)

    def take_late_success(self) -> LateSuccess | None:
        """A success that came late, now that no reply is in its way."""
        scene = self._scene
        late = scene.late_success
        scene.late_success = None
        if late and late.call and late.result:
            scene.transcript.add_call(scene.as_shown(late.call), late.result.data.shown)
            self._note_answer(late.call, late.result)
            self._note_step_result(late.result)
        return late

    def tool_detached(self, call: ToolCall) -> None:
        """A tool goes on in the background, and the turn does not wait for it."""
        self._scene.calls_already_run.append(call)
        self._scene.turn.running.pop(call.id, None)

    def all_tools_returned(self) -> None:
        """Whatever the reply said, it said before it knew the results."""
        self._move_last_reply("tools_returned")

    # The check: NoCheck -> Pending -> Decided -> NoCheck.

    def decided(self, check: Check, verdict: Verdict) -> None:
        """A verdict came in. One that is no longer wanted is ignored."""
        scene = self._scene
        if check is not scene.open_check:
            return
        scene.check = Decided(check, verdict)
        name: Any = verdict
        if isinstance(verdict, ToolCall):
            name = "start" if verdict.name in scene.task_tools else verdict.name
        self._emit(Checked(scene.visit.step_name, name))

    def take_verdict(self) -> Verdict | None:
        """The verdict to act on, if one is in."""
        scene = self._scene
        if not isinstance(scene.check, Decided):
            return None
        verdict = scene.check.verdict
        if scene.is_judging_a_yes:
            self.move_reply("owed")
        scene.check = NoCheck()
        if isinstance(verdict, ToolCall):
            self.note_offers([verdict])
        return verdict

    def summarized(self, request: Summarize, text: str) -> None:
        """A summary came in. One that is no longer wanted is ignored."""
        scene = self._scene
        if request is scene.summary_request:
            scene.summary_request = None
            scene.visit.summary = text.strip()

    # What the caller hears.

    def playing(self, speech: Speech) -> None:
        """The caller began to hear a speech."""
        self._scene.turn.started.add(speech)
        self._move_question(speech.visit, speech.question)
        if speech.opens:
            self._move_step(speech.visit, "opened")

    def played(self, speech: Speech, *, whole: bool) -> None:
        """A speech came to its end. Only a whole one tells a result or a read-back."""
        if speech is speech.visit.awaited_speech:
            speech.visit.awaited_speech = None
        # The app may have moved the call on while its goodbye played.
        if speech.is_last and speech.visit is self._scene.visit:
            self._hang_up()
        if whole:
            self.playing(speech)
            speech.visit.results_heard = max(speech.visit.results_heard, speech.results_told)
            if speech.read_back:
                self.move_read_back(speech.read_back, "played")

    def app_spoke(self) -> None:
        """The caller heard the app's own words: a greeting, or something said over a read-back."""
        visit = self._scene.visit
        self._move_question(visit, "app_spoke")
        if not self._scene.caller_turns:
            self._move_step(visit, "opened")
        if visit.read_back:
            self.move_read_back(visit.read_back, "talked_over")

    # Moving between steps.

    def start_task(self, task: str) -> None:
        """Go to a task's first open step, or through the task that opens its gate."""
        self._go_to(self._router.start(task))

    def end_step(self, outcome: Outcome, request: str) -> None:
        """Go on from the current step. `request` is what a caller who left the task wants."""
        scene = self._scene
        step = scene.step
        ended = scene.visit
        has_not_ended = outcome in ("failed", "declined")
        stops_task = has_not_ended and not step.is_dispensable
        if outcome == "left":
            self._leave_task()
        elif stops_task:
            self._report_corrections()
        elif has_not_ended:
            self.books.mark_done(step)
            self.books.renew_tries(step)
            if outcome == "failed":
                scene.failed_steps.append(step.name)
        elif outcome == "finished" and not step.tools:
            # A tool's verdict may yet leave a gate shut, so those tries count until the task ends.
            self.books.renew_tries(step)
        self._close_visit(outcome)
        if scene.has_ended:
            scene.visit = Visit(None)
        elif outcome == "left":
            self._enter(Visit(None, hand_back=HandBack(step.task, "left", request)))
        elif stops_task:
            self._go_to(self._router.stop(step, "failed" if outcome == "failed" else "declined"))
        else:
            self._go_to(self._router.onward(step.task, after=step))
            if outcome == "finished" and scene.can_continue(ended):
                scene.just_saved = ended

    def meet_gate(self) -> None:
        """The open step's gate has shut since the caller came in."""
        step = self._scene.step
        self._close_visit("left")
        self._go_to(self._router.onward(step.task, after=step))

    def _leave_task(self) -> None:
        self.books.leave_task()
        self._report_corrections()
        self.books.undo_empty_run()

    def _close_visit(self, outcome: Outcome) -> None:
        scene = self._scene
        step = scene.step
        ended = scene.visit
        self.books.drop_hold(_HOLD_IS_DROPPED_AS.get(outcome, "step_failed"))
        if outcome == "finished":
            ended.incomplete = {}
            ended.offer = None
        if ended.read_back and not ended.read_back.proposal:
            if outcome == "went_back":
                scene.turn.left_read_back = ended.read_back.call
            elif outcome != "finished" or scene.route.awaits_closing_tool(step):
                self._emit(Dropped(step.name, ended.read_back.call.arguments, "tool_not_run"))
        self._report_unsaved()
        self._emit(StepEnded(step.task, step.name, outcome))

    def _go_to(self, place: Place) -> None:
        self._enter(self._scene.next_visit(place))

    def continue_answer(self, turns: int) -> None:
        """Return to the visit that has just ended, as if the caller had never paused."""
        scene = self._scene
        earlier = scene.just_saved
        assert earlier and earlier.step
        if step := scene.visit.step:
            self.books.drop_hold("went_back")
            self._report_unsaved()
            self._emit(StepEnded(step.task, step.name, "went_back"))
        self.books.take_up_again(earlier.step)
        earlier.turns += turns
        earlier.read_back = None
        self._move_step(earlier, "answered")
        self._enter(earlier)
        self.move_reply("owed")

    def _enter(self, visit: Visit) -> None:
        scene = self._scene
        turn = scene.turn
        scene.visit = visit
        scene.summary_request = None
        scene.check = NoCheck()
        scene.closing = Ready()
        scene.late_success = None
        scene.just_saved = None
        turn.built_ins = []
        turn.held_finish = None
        turn.kept_question = ""
        turn.empty_replies = 0
        turn.last_result = None
        self._move_last_reply("covered")
        self.move_reply("owed")
        if visit.hand_back:
            turn.ended_tasks.add(visit.hand_back.task)
        if step := visit.step:
            if scene.route.is_in_doubt(step):
                scene.closing = Tried()
            is_silent = step.spec.opening == "listen" and not step.spec.announce
            if is_silent and not scene.has_values_for(step):
                self._move_step(visit, "opened")
                self.move_reply("not_needed")
            self._emit(StepStarted(step.task, step.name))

    def _hang_up(self) -> None:
        scene = self._scene
        if scene.line is LineState.OPEN:
            scene.line = LineState.HANGING_UP
            scene.survives_barge_in.append(HangUp())

    # Another task's voice.

    def hand_over(self) -> None:
        """The open visit is another task's, so that one's language and `on_enter` apply."""
        scene = self._scene
        plan = scene.plan
        task = scene.speaker_of(scene.visit)
        had_own_voice = scene.speaker and plan.groups[scene.speaker].on_enter
        own = plan.groups[task].on_enter if task else None
        scene.speaker = task
        language = plan.language_of(task)
        wording.translate(scene.apologies, scene.reader.language.code, language.code)
        scene.ledger.reader = replace(scene.reader, language=language)
        if on_enter := own or (plan.spec.on_enter if had_own_voice else None):
            scene.entering = Enter(on_enter)
            scene.survives_barge_in.append(scene.entering)

    def entered(self, action: Enter) -> None:
        """An `on_enter` has returned."""
        if action is self._scene.entering:
            self._scene.entering = None

    # The app and the keypad, which cut in on the agent's work.

    def app_wants(self, move: AppMove) -> None:
        """The app has asked for a move. It is made at once, or when the closing tool returns."""
        self._scene.app_move = move

    def make_app_move(self) -> None:
        """Move the call as the app asked, unless a closing tool must return first."""
        scene = self._scene
        move = scene.app_move
        if move is None or scene.closing_call:
            return
        scene.app_move = None
        if move.visit not in (None, scene.visit):
            # The closing tool has ended that step itself.
            return
        self._take_over(Cause.CALLER)
        if move.task is None:
            self.books.mark_done(scene.step)
            self.books.reset_tries([scene.step])
            self.end_step("finished", "")
            scene.just_saved = None
            return
        if scene.visit.step:
            self._leave_task()
            self._close_visit("left")
        scene.turn.ended_tasks.clear()
        self.books.reset_tries(scene.plan.steps[move.task])
        self.start_task(move.task)

    def keyed(self, digits: str) -> None:
        """The caller has answered the open step on the keypad, whatever they had heard of it."""
        scene = self._scene
        visit = scene.visit
        self._take_over(Cause.KEYPAD)
        if scene.step.assigns[0].variable in scene.plan.secret_names:
            scene.keyed_secrets.add(digits)
        # No check is wanted, as it would see none of this answer.
        self._move_step(visit, "opened")
        self._move_step(visit, "answered")
        self._move_step(visit, "checked")
        scene.entry = None
        visit.read_back = None
        visit.results_heard = len(visit.results)
        scene.closing = Ready()
        scene.turn.ended_tasks.clear()
        self.move_reply("owed")

    def entry_saved(self) -> None:
        """The digits are saved, and the step's closing tool is to take them."""
        self._scene.entry = Entry(self._scene.visit)

    def unsay(self, line: Say) -> None:
        """A line that was about to be spoken is out of date."""
        turn = self._scene.turn
        turn.speeches = [speech for speech in turn.speeches if speech is not line.speech]
        self._scene.transcript.withdraw(line.text)
        if line.speech is line.speech.visit.awaited_speech:
            line.speech.visit.awaited_speech = None

    def _take_over(self, cause: Cause) -> None:
        """Give up the reply in flight and all that has not begun. Running tools go on."""
        scene = self._scene
        turn = scene.turn
        scene.takeovers += 1
        for action in turn.agenda:
            if isinstance(action, Say):
                self.unsay(action)
            elif isinstance(action, Run):
                self._stop_awaiting(action)
        turn.agenda.clear()
        # A closing tool that the host has yet to start would run in whatever step is open by then.
        turn.running = {
            call.id: call
            for call in turn.running.values()
            if call.name not in scene.plan.closing_names or call is scene.closing_call
        }
        turn.reply = ReplyState.IDLE
        turn.last_reply = LastReply.NOTHING
        turn.cause = cause
        turn.ask = None
        turn.built_ins = []
        turn.held_finish = None
        turn.kept_question = ""
        turn.unacknowledged = {}
        scene.check = NoCheck()
        self._reset_rounds()

    # What is lost.

    def _report_unsaved(self) -> None:
        visit = self._scene.visit
        lost = losses.unsaved(self._scene)
        visit.incomplete = {}
        visit.unproven = {}
        visit.offer = None
        self._report(lost)

    def _report_corrections(self) -> None:
        lost = losses.corrections(self._scene)
        self._scene.corrections = {}
        self._report(lost)

    def _report(self, lost: Iterable[Dropped]) -> None:
        for dropped in lost:
            self._emit(dropped)

    # Tools.

    def _carry_over_tools(self, old: Turn) -> None:
        """With interruptions off, tools outlive their turn, and one reply serves both turns."""
        turn = self._scene.turn
        turn.running = old.running
        turn.built_ins = old.built_ins
        for run in (action for action in old.agenda if isinstance(action, Run)):
            if run.closing:
                # It was waiting for quiet, and the caller's new words may be against it.
                self._stop_awaiting(run)
                turn.built_ins = []
            else:
                turn.agenda.append(run)

    def _stop_awaiting(self, run: Run) -> None:
        turn = self._scene.turn
        turn.running = {call.id: call for call in turn.running.values() if call not in run.calls}

    def start_closing_tool(self, call: ToolCall, agreed: Collection[str]) -> None:
        """A closing tool starts. `agreed` are the saved values that its read-back said."""
        scene = self._scene
        scene.check = NoCheck()
        scene.visit.read_back = None
        is_for_entry = scene.entry == Entry(scene.visit)
        scene.entry = Entry(scene.visit, was_tried=True) if is_for_entry else None
        self.books.keep_provisional(agreed)
        scene.just_saved = None
        # A look-up changes nothing, so it is never in doubt.
        key = self.books.mark_in_doubt(scene.step, call) if scene.step.acts else call.id
        scene.closing = Running(call, key)
        self._emit(ClosingToolStarted(scene.step.name, call.name, key))

    def _note_outcome(
        self, step: Step, call: ToolCall, data: ToolData, outcome: ToolOutcome
    ) -> None:
        scene = self._scene
        if outcome == "succeeded":
            self.books.clear_doubt(step)
            self.books.mark_closed(step)
            # No other try of the same action matters now.
            scene.unanswered = {k: v for k, v in scene.unanswered.items() if v[0] is not step}
        elif outcome != "failed":
            scene.unanswered[call.id] = step, call
        elif not scene.closing_call and all(s is not step for s, _ in scene.unanswered.values()):
            # A retry that fails says nothing of an earlier try that gave no answer.
            self.books.clear_doubt(step)
        self._emit(ClosingToolEnded(step.name, call.name, outcome, data.public))

    def _note_answer(self, call: ToolCall, result: ToolResult) -> None:
        scene = self._scene
        if scene.turn.running.pop(call.id, None):
            scene.transcript.add_call(scene.as_shown(call), result.data.shown)
        scene.turn.untold[call.id] = call.name if result.succeeded else ""
        if result.succeeded:
            scene.hearing.note_result(call, result.data.whole)

    def _note_step_result(self, result: ToolResult) -> None:
        scene = self._scene
        scene.visit.results.append(result)
        scene.turn.last_result = result
        if result.succeeded:
            scene.visit.finish = FinishState.OFFERED

    def _reset_rounds(self) -> None:
        self._scene.rounds = 0
        self._scene.calls_already_run = []

    # Checks and speech.

    def start_check(self, check: Check) -> None:
        """A model is to be asked for a verdict."""
        scene = self._scene
        scene.check = Pending(check)
        scene.turn.agenda.append(check)
        if check.agreement:
            self.move_read_back(scene.read_back, "checked")
        else:
            self._move_step(scene.visit, "checked")

    def note_speech(self, text: str, speech: Speech) -> None:
        """These words are on their way to the caller."""
        scene = self._scene
        scene.transcript.add({"role": "assistant", "content": text})
        scene.turn.speeches.append(speech)
        scene.turn.untold.clear()

    # The tables.

    def move_reply(self, event: ReplyEvent) -> None:
        """Move the reply by its table."""
        turn = self._scene.turn
        turn.reply = after(REPLY, turn.reply, event)

    def _move_last_reply(self, event: LastReplyEvent) -> None:
        turn = self._scene.turn
        turn.last_reply = after(LAST_REPLY, turn.last_reply, event)

    def _move_step(self, visit: Visit, event: StepEvent) -> None:
        visit.state = after(STEP, visit.state, event)

    def _move_question(self, visit: Visit, event: QuestionEvent) -> None:
        visit.question = after(QUESTION, visit.question, event)

    def move_read_back(self, read_back: ReadBack, event: ReadBackEvent) -> None:
        """Move a read-back by its table."""
        read_back.state = after(READ_BACK, read_back.state, event)
