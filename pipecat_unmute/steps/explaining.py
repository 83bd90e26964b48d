"""Tells a developer what the call waits for, and why it has not gone on."""

from pipecat_unmute import events
from pipecat_unmute.events import Event, Explanation
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.steps.states import CallPhase

_VERDICTS = {
    "not_yet": "the check found no answer in the caller's words",
    "failed": "the check's request failed",
    "timed_out": "the check ran out of time",
    "no_model": "there is no model that can answer a check",
}
_SKIPS = {
    "spoke_before_the_question": "the caller began to speak before the step's question had played",
    "no_tool_has_succeeded": "the model only talked, and none of the step's tools has succeeded",
    "finish_is_held": "finish is held until the caller has heard a tool's result",
}


class Explainer:
    """Listens to one call's events, and keeps the last that was a setback."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._last_failure: str | None = None
        self._turn = 0
        scene.ledger.listeners.append(self._note)

    def explain(self) -> Explanation:
        """The call as it is now."""
        scene = self._scene
        step = scene.visit.step
        if step is None:
            return Explanation(None, None, _waits_for(scene), last_failure=self._last_failure)
        failure = self._last_failure
        if scene.visit.unproven:
            failure = f"there is no evidence for {', '.join(scene.visit.unproven)}"
        elif scene.visit.last_tool_failed and not step.rules:
            failure = "the step's tool failed"
        return Explanation(
            step.task, step.name, _waits_for(scene), scene.route.tries(step), failure
        )

    def _note(self, event: Event) -> None:
        if isinstance(event, events.StepEnded) and event.outcome == "finished":
            self._last_failure = None
        # A check that follows a refusal only repeats that the step is open.
        is_follow_up = isinstance(event, events.Checked | events.CheckSkipped)
        if is_follow_up and self._last_failure and self._turn == self._scene.caller_turns:
            return
        if failure := _as_failure(event):
            self._last_failure = failure
            self._turn = self._scene.caller_turns


def _as_failure(event: Event) -> str | None:
    match event:
        case events.Refused(tool=tool, reason=reason):
            return f"{tool} was refused: {reason}"
        case events.Checked(verdict=verdict):
            return _VERDICTS.get(verdict)
        case events.CheckSkipped(reason=reason):
            return _SKIPS[reason]
        case events.ClosingToolEnded(tool=tool, outcome=outcome) if outcome != "succeeded":
            return f"the outcome of {tool} was {outcome!r}"
        case events.StepEnded(step=step, outcome="failed" | "declined" as outcome):
            return f"{step} ended as {outcome!r}"
        case events.Gated(task=task, opened_by=None):
            return f"the gate of {task} is shut, and no task can open it now"
    return None


def _waits_for(scene: Scene) -> str:
    if scene.has_ended:
        return "nothing, as the call has ended"
    if scene.phase is CallPhase.NEW:
        return "the call to start"
    if scene.visit.awaited_speech and scene.turn.agenda and scene.step.acts:
        return "its announcement to play"
    if scene.turn.running or scene.closing_call:
        calls = [scene.closing_call] if scene.closing_call else scene.turn.running.values()
        return f"the result of {', '.join(call.name for call in calls)}"
    if scene.entering:
        return "on_enter to return"
    if scene.caller_is_speaking:
        return "the caller to finish speaking"
    if scene.turn.is_asking or scene.summary_request:
        return "the model's reply"
    if scene.open_check:
        return "a check's verdict"
    return _wanted_in_step(scene) if scene.visit.step else "the caller to ask for a task"


def _wanted_in_step(scene: Scene) -> str:
    visit = scene.visit
    step = scene.step
    if scene.route.is_in_doubt(step):
        return "its closing tool's doubt to be resolved"
    if visit.read_back:
        if visit.heard_so_far.read_back:
            return "the caller's yes to the read-back"
        return "the read-back to be heard whole"
    if not visit.is_open:
        has_spoken = scene.openings_sent(visit)
        return "its opening to play" if has_spoken else "a turn to open it, as an LLMRunFrame gives"
    if step.spec.keypad:
        return f"{step.assigns[0].variable} on the keypad"
    if scene.route.awaits_closing_tool(step):
        return f"{' or '.join(step.rules)} to succeed"
    if scene.record.hold:
        return f"the caller to agree to {', '.join(scene.record.hold.values)}"
    names = [a.variable for a in step.assigns if a.variable not in visit.incomplete]
    return f"the caller to give {', '.join(names)}" if names else "the caller to answer"
