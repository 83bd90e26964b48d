"""The rules of one call, as a host sees them."""

from collections.abc import Callable, Sequence
from datetime import date, datetime
from functools import wraps
from typing import Any, Concatenate, NamedTuple

from pipecat_unmute.errors import SpecError
from pipecat_unmute.events import Doubt, Explanation
from pipecat_unmute.ledger import LiveCall
from pipecat_unmute.model import ToolCall
from pipecat_unmute.runtime.settling import Settling
from pipecat_unmute.spec import AgentSpec, Target, name_of
from pipecat_unmute.state import CallState, ledger_of, read_values
from pipecat_unmute.steps import look_ahead, requests, wording
from pipecat_unmute.steps.actions import (
    Action,
    Ask,
    Check,
    Enter,
    Reply,
    Speech,
    Summarize,
    Verdict,
)
from pipecat_unmute.steps.conductor import Conductor
from pipecat_unmute.steps.explaining import Explainer
from pipecat_unmute.steps.machine import Machine
from pipecat_unmute.steps.plan import plan_for
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.steps.states import LineState, VoiceState
from pipecat_unmute.values.language import Language
from pipecat_unmute.values.spoken import Reader


def _tells_changes[**P, T](
    method: Callable[Concatenate[CallTasks, P], T],
) -> Callable[Concatenate[CallTasks, P], T]:
    """For a method that can change the record: a snapshot stored on events must never be stale."""

    @wraps(method)
    def then_tell(self: CallTasks, /, *args: P.args, **kwargs: P.kwargs) -> T:
        result = method(self, *args, **kwargs)
        self._scene.ledger.tell_changes()
        return result

    return then_tell


class CallTasks:
    """The tasks of one call. A host reports what happens, and does what `next()` returns.

    If `today` is a `datetime`, the model is told the time too.
    """

    def __init__(self, spec: AgentSpec, state: CallState[Any], *, today: date) -> None:
        if not isinstance(spec, AgentSpec):
            raise SpecError("Pass an AgentSpec, as in AgentSpec(prompt, tasks=[task]).")
        ledger = ledger_of(state)
        if ledger.call:
            raise ValueError("This CallState already serves a call. Make one for each call.")
        model: Any = ledger.store.model
        language = Language.of(spec.language, spec.phrases)
        apologies = wording.apologies_in(language.code)
        self._scene = Scene.opening(plan_for(spec, model), state, apologies)
        self._scene.route.gates.check()
        self._scene.route.check_loops()
        self._scene.began_at = today.time() if isinstance(today, datetime) else None
        self._machine = Machine(self._scene)
        self._has_started = False
        self._explainer = Explainer(self._scene)
        self._conductor = Conductor(self._scene, self._machine)
        self._settling = Settling(self._scene, self._machine, self._conductor)
        ledger.reader = Reader(language, _day_of(today))
        ledger.call = LiveCall(
            self._machine.app_changed_values, self._doubt_resolved, self._settling.wait
        )

    @property
    def step(self) -> str | None:
        """The current step's name, or None while the main agent has the caller."""
        return self._scene.visit.step_name

    @property
    def is_busy(self) -> bool:
        """Whether a reply, a tool or a check is due or in flight."""
        return self._scene.is_busy

    @property
    def gave_up_line(self) -> str:
        """Spoken when the model fails or stays silent."""
        return self._scene.apologies.general

    @gave_up_line.setter
    def gave_up_line(self, line: str) -> None:
        self._scene.apologies.general = line

    @property
    def gave_up_after_tool_line(self) -> str:
        """Spoken instead of `gave_up_line` after a step tool's result."""
        return self._scene.apologies.after_tool

    @gave_up_after_tool_line.setter
    def gave_up_after_tool_line(self, line: str) -> None:
        self._scene.apologies.after_tool = line

    @property
    def in_doubt_line(self) -> str:
        """Spoken when it is not known whether a closing tool took effect."""
        return self._scene.apologies.in_doubt

    @in_doubt_line.setter
    def in_doubt_line(self, line: str) -> None:
        self._scene.apologies.in_doubt = line

    # The call.

    @_tells_changes
    def start(self, messages: Sequence[Any] = ()) -> None:
        """Open the call in its resumed or starting task. `messages` were there before it."""
        if self._scene.takeovers and not self._has_started and not self._scene.turn.speeches:
            self._machine.wait_for_first_turn(messages)
        self._has_started = True
        self._machine.start(messages)

    @_tells_changes
    def end(self, messages: Sequence[Any] | None = None, *, said: int = 1) -> None:
        """Settling begins, and live replies can no longer save. `messages` adds last words."""
        self._conductor.end(messages, said)

    def explain(self) -> Explanation:
        """What the call waits for, and why the last attempt failed."""
        return self._explainer.explain()

    # The app.

    @_tells_changes
    def start_task(self, task: Target) -> None:
        """Set the open task aside and start this one, through its gate. Too late, it does nothing.

        Raises:
            ValueError: The agent has no such task.
        """
        groups = self._scene.plan.groups
        if name_of(task) not in groups:
            raise ValueError(
                f"There is no task {name_of(task)!r}. Choose from: {', '.join(groups)}."
            )
        if self._scene.line is LineState.OPEN and not self._scene.has_ended:
            self._conductor.start_task(name_of(task))

    @_tells_changes
    def complete_step(self, /, **values: Any) -> None:
        """Save these values as the app's, and end the open step.

        Raises:
            InvalidValue: A value does not fit or is another step's, or a required one is missing.
            RuntimeError: No step is open.
        """
        scene = self._scene
        self._machine.start()
        if scene.visit.step is None or scene.has_ended:
            raise RuntimeError("No step is open. To set values only, use state.update().")
        scene.ledger.note_edits()
        self._conductor.complete_step(read_values(scene.ledger.store.model, values, scene.reader))

    # The caller.

    @property
    def keypad(self) -> int | bool:
        """What the open step takes from the keypad: so many digits, any number, or nothing."""
        step = self._scene.visit.step
        return step.spec.keypad if step else False

    @_tells_changes
    def keyed(self, digits: str) -> None:
        """The caller has made a whole entry on the keypad."""
        self._conductor.keyed(digits)

    def voice_detected(self) -> None:
        """The caller made a sound, which may turn out to begin a turn."""
        self._machine.voice_detected()

    def voice_faded(self) -> None:
        """That sound is long over, and has begun no turn."""
        self._machine.voice_faded()

    def caller_may_go_on(self, may: bool) -> None:
        """Whether the caller's voice ended only a moment ago. A closing tool waits while it did."""
        self._machine.voice_changed(VoiceState.RECENT if may else VoiceState.QUIET)

    @_tells_changes
    def caller_started(self) -> None:
        """The caller's turn began."""
        self._machine.caller_started()

    def interrupted(self) -> None:
        """The reply, its speech and its tools were cancelled."""
        self._machine.interrupted()

    @_tells_changes
    def caller_stopped(self, messages: Sequence[Any], *, said: int = 0) -> None:
        """The caller's speech ended with no words. `said` counts earlier ones that had no turn."""
        if said:
            self._conductor.turn(messages, said)
        else:
            self._machine.caller_stopped(messages)

    @_tells_changes
    def turn(self, messages: Sequence[Any], *, said: int = 1, today: date | None = None) -> None:
        """A reply is wanted.

        Args:
            messages: The whole conversation, as OpenAI chat messages.
            said: How many of them are the caller's new words. It is 0 when the app asks.
            today: The date, if it may have changed.
        """
        if today:
            self._machine.date_changed(_day_of(today))
        self._scene.ledger.note_edits()
        self._conductor.turn(messages, said)

    # What to do.

    @_tells_changes
    def next(self) -> Action | None:
        """The next thing to do, or None until something else happens."""
        return self._conductor.next_action()

    def ahead(self) -> Ask | None:
        """The request to send early, beside the reply or check in flight."""
        return look_ahead.guess(self._scene)

    def preview(self, messages: Sequence[Any]) -> Ask:
        """What `turn(messages)` would most likely ask. It changes nothing."""
        return requests.preview(self._scene, messages)

    # How it went.

    @_tells_changes
    def replied(self, ask: Ask, reply: Reply) -> None:
        """The model answered. The answer to an interrupted `Ask` is ignored."""
        self._conductor.replied(ask, reply)

    @_tells_changes
    def closing_tool_starts(self, call: ToolCall) -> bool:
        """Whether a `Run`'s closing tool may start now. If so it must be left to finish."""
        return self._conductor.closing_tool_starts(call)

    @_tells_changes
    def tool_returned(
        self, call: ToolCall, result: object, *, failed: bool = False, reply: bool = True
    ) -> None:
        """A tool gave its result. `failed` means it raised, and `reply` that it wants an answer."""
        self._scene.ledger.note_edits()
        self._conductor.tool_returned(call, result, raised=failed, reply=reply)

    @_tells_changes
    def tool_detached(self, call: ToolCall) -> None:
        """A tool goes on in the background, and the turn does not wait for it."""
        self._conductor.tool_detached(call)

    def decided(self, check: Check, verdict: Verdict) -> None:
        """A check came back. The answer to one that is no longer wanted is ignored."""
        self._machine.decided(check, verdict)

    def summarized(self, request: Summarize, text: str) -> None:
        """The summary came back. A blank one falls back to the spoken conversation."""
        self._machine.summarized(request, text)

    def entered(self, action: Enter) -> None:
        """An `on_enter` has returned, and what it changed is in place."""
        self._machine.entered(action)

    def playing(self, speech: Speech) -> None:
        """The caller began to hear a speech."""
        self._machine.playing(speech)

    def played(self, speech: Speech, *, whole: bool = True) -> None:
        """A speech came to its end. It was not `whole` if the TTS failed on any of it."""
        self._machine.played(speech, whole=whole)

    def app_spoke(self) -> None:
        """The caller heard words from the app itself. Their next answer may be to those."""
        self._machine.app_spoke()

    def _doubt_resolved(self, doubt: Doubt) -> None:
        self._machine.app_resolved(doubt)
        if self._settling.driver and not self._scene.has_ended:
            self._settling.driver.wake()


def _day_of(today: date) -> date:
    return today.date() if isinstance(today, datetime) else today


class Inside(NamedTuple):
    """The parts of a `CallTasks` that the driver needs, and an app does not."""

    scene: Scene
    machine: Machine
    conductor: Conductor
    settling: Settling


def inside_of(tasks: CallTasks) -> Inside:
    """A call's inside, for the library's own use."""
    return Inside(tasks._scene, tasks._machine, tasks._conductor, tasks._settling)
