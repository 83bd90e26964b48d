"""What becomes of the open step when the call ends."""

from pipecat_unmute.events import Dropped
from pipecat_unmute.models.protocol import Json
from pipecat_unmute.steps import requests
from pipecat_unmute.steps.actions import Check, Verdict
from pipecat_unmute.steps.plan import MissingValue, Step
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.values.spoken import InvalidValue


def last_check(scene: Scene) -> Check | None:
    """Settle what needs no model, and return the one decision that does."""
    visit, step, hold = scene.visit, scene.visit.step, scene.state.record.hold
    if step is None:
        return None
    if scene.closing:
        scene.state.emit(Dropped(step.name, scene.closing.arguments, "tool_timed_out"))
        scene.closing = None
    elif visit.read_back:
        scene.state.emit(Dropped(step.name, visit.read_back.call.arguments, "tool_not_run"))
    if hold and not hold.answered:
        _save(scene, step, {}, hold.values)
    elif hold and (scene.caller.unclear or not visit.turns):
        scene.route.drop_hold("unclear_speech")
    elif hold or visit.can_be_checked or _was_taken_back(scene, step):
        return requests.finish_check(scene, step)
    return None


def apply(scene: Scene, verdict: Verdict) -> None:
    """Save on `finish`. On anything else, what was held is dropped with the reason."""
    step, hold = scene.visit.step, scene.state.record.hold
    assert step
    if isinstance(verdict, str):
        scene.route.drop_hold(verdict)
    elif verdict.name == "finish":
        _save(scene, step, dict(verdict.arguments), hold.values if hold else {})
    else:
        # An earlier answer that the caller took back stays, but is no longer confirmed.
        scene.route.go_back(step, verdict.arguments.get("steps"))
        scene.route.drop_hold("not_agreed")


def report_leftovers(scene: Scene) -> None:
    """Report what the open step had been given, and could not save."""
    scene.route.drop_hold("failed")
    if (step := scene.visit.step) and scene.visit.incomplete:
        scene.state.emit(Dropped(step.name, scene.visit.incomplete, "incomplete"))


def _was_taken_back(scene: Scene, step: Step) -> bool:
    """The words that sent the call back to a step often hold its new answer."""
    is_rerun = step.name in scene.route.progress(step.task).redo
    return is_rerun and scene.caller.has_spoken and not step.tools


def _save(scene: Scene, step: Step, arguments: Json, held: Json) -> None:
    try:
        values = step.read(arguments, scene.state.reader, defaults=held)
        if not scene.visit.spoke and scene.route.repeats_old_answer(step, values):
            return
        scene.route.save(step, values, "call_end", confirmed=False)
    except MissingValue as error:
        scene.visit.incomplete |= error.given
    except InvalidValue:
        if arguments and not held:
            scene.state.emit(Dropped(step.name, arguments, "invalid"))
        scene.route.drop_hold("invalid")
    else:
        scene.end_step("finished")
