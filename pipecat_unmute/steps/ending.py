"""What becomes of the open step when the call ends."""

from pipecat_unmute.errors import InvalidValue
from pipecat_unmute.events import Dropped
from pipecat_unmute.model import Json
from pipecat_unmute.steps import agreement, corrections, requests, saving, weighing
from pipecat_unmute.steps.actions import Check, Run, Verdict
from pipecat_unmute.steps.plan import MissingValue, Step
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.steps.visit import Proposal


def last_check(scene: Scene) -> Check | None:
    """Settle what needs no model, and return the one decision that does."""
    visit, step, hold = scene.visit, scene.visit.step, scene.state.record.hold
    if step is None:
        return None
    _report_closing_tool(scene, step)
    pending = visit.read_back
    says_yes = pending and pending.answers and agreement.stance_on(scene, pending) == "yes"
    if pending and pending.proposal and says_yes:
        _save(scene, step, {}, pending.proposal.values)
    elif hold and not hold.answered:
        _save(scene, step, {}, hold.values)
    elif hold and (scene.caller.unclear or not visit.turns):
        scene.route.drop_hold("unclear_speech")
    elif hold or visit.can_be_checked or _was_taken_back(scene, step):
        return requests.finish_check(scene, step)
    elif corrections.may_be_missed(scene):
        return requests.correction_check(scene, step)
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
        corrections.take_from_check(scene, verdict.arguments.get("steps"))
        scene.route.drop_hold("not_agreed")


def report_leftovers(scene: Scene) -> None:
    """Report what the call had been given, and could not save."""
    scene.route.drop_hold("failed")
    if (step := scene.visit.step) and scene.visit.incomplete:
        scene.state.emit(Dropped(step.name, scene.visit.incomplete, "incomplete"))
    scene.drop_unproven()
    scene.drop_corrections()
    scene.route.take_back_provisional()


def _report_closing_tool(scene: Scene, step: Step) -> None:
    pending = scene.visit.read_back
    waiting = (run.closing for run in scene.turn.agenda if isinstance(run, Run) and run.closing)
    if scene.closing:
        scene.state.emit(Dropped(step.name, scene.closing.arguments, "tool_timed_out"))
        scene.closing = None
    elif call := pending.call if pending and not pending.proposal else next(waiting, None):
        scene.state.emit(Dropped(step.name, call.arguments, "tool_not_run"))


def _was_taken_back(scene: Scene, step: Step) -> bool:
    """The words that sent the call back to a step often hold its new answer."""
    is_rerun = step.name in scene.route.progress(step.task).redo
    return is_rerun and scene.caller.has_spoken and not step.tools


def _objects_to_hold(scene: Scene, held: Json) -> bool:
    """Whether the words since a hold are a plain no or a doubt, whatever a model says."""
    said = scene.hearing.latest().utterance
    is_plain = said.stance in ("no", "doubt") and not (said.unknown or said.has("farewell"))
    is_ruled_out = any(weighing.backing_of(scene, name, held) == "ruled_out" for name in held)
    return scene.visit.turns > 0 and (is_plain or is_ruled_out)


def _save(scene: Scene, step: Step, arguments: Json, held: Json) -> None:
    try:
        values = step.read(arguments, scene.state.reader, defaults=held)
        if not scene.visit.spoke and scene.route.repeats_old_answer(step, values):
            return
        kept = {name: value for name, value in held.items() if values.get(name) == value}
        if arguments and kept and _objects_to_hold(scene, kept):
            scene.route.drop_hold("not_agreed")
            return
        outcome, _ = saving.submit(scene, Proposal(values, "call_end", vouched=kept.keys()))
    except MissingValue as error:
        scene.visit.incomplete |= error.given
    except InvalidValue:
        if arguments and not held and not scene.visit.unproven:
            scene.state.emit(Dropped(step.name, arguments, "invalid"))
        scene.route.drop_hold("invalid")
    else:
        if outcome == "saved":
            scene.end_step("finished")
        else:
            scene.route.drop_hold("not_agreed")
