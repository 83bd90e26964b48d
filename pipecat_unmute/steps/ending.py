"""What becomes of the open step when the call ends."""

from pipecat_unmute.errors import InvalidValue
from pipecat_unmute.events import Dropped
from pipecat_unmute.model import Json
from pipecat_unmute.steps import agreement, asking, corrections, early, requests, saving, weighing
from pipecat_unmute.steps.actions import Check, Run, Verdict
from pipecat_unmute.steps.decisions import (
    Decision,
    DropHold,
    EndStep,
    ForgetCorrections,
    HoldEarly,
    NoteIncomplete,
    NoteUnproven,
    ReleaseEarly,
    Save,
    Undo,
)
from pipecat_unmute.steps.plan import MissingValue
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.steps.visit import Proposal
from pipecat_unmute.values.store import only


def unfinished_closing_call(scene: Scene) -> list[Decision]:
    """Report a closing tool that was about to run."""
    if scene.visit.step is None or scene.closing_call:
        return []
    name = scene.step.name
    pending = scene.visit.read_back
    if pending and not pending.proposal:
        return [Dropped(name, pending.call.arguments, "tool_not_run")]
    for action in scene.turn.agenda:
        if isinstance(action, Run) and action.closing:
            return [Dropped(name, action.closing.arguments, "tool_not_run")]
    return []


def last_move(scene: Scene) -> list[Decision] | Check:
    """What code can settle by itself, or else the one check that a model must answer."""
    visit = scene.visit
    hold = scene.record.hold
    if visit.step is None or scene.closing_call:
        return []
    pending = visit.read_back
    if scene.route.is_done(visit.step):
        # All that is open is the line that confirms early values.
        is_yes = pending is not None and agreement.stance_on(scene, pending) == "yes"
        return [EndStep("finished")] if is_yes else _correction_check(scene)
    if pending and pending.proposal and agreement.stance_on(scene, pending) == "yes":
        return _save(scene, {}, pending.proposal.values)
    if values := asking.plain_answer(scene):
        return _save(scene, {}, values)
    if hold and not hold.answered:
        return _save(scene, {}, hold.values)
    if hold and (scene.sounds_since_words or not visit.turns):
        return [DropHold("unclear_speech")]
    # A step that ends by a closing tool is never finished by a model's word.
    can_finish = not scene.route.awaits_closing_tool(visit.step)
    if can_finish and (hold or visit.can_be_checked or _was_taken_back(scene)):
        return requests.finish_check(scene)
    return _correction_check(scene)


def _correction_check(scene: Scene) -> list[Decision] | Check:
    return requests.correction_check(scene) if corrections.may_be_missed(scene) else []


def after_verdict(scene: Scene, verdict: Verdict) -> list[Decision]:
    """Save on `finish`. On anything else, what was held is dropped with the reason."""
    hold = scene.record.hold
    if isinstance(verdict, str):
        return [DropHold(verdict)]
    if verdict.name == "finish":
        own = _save(scene, dict(verdict.arguments), hold.values if hold else {}, is_verdict=True)
        return [*early.from_finish(scene, verdict, "check"), *own]
    # An earlier answer that the caller took back stays, but is no longer confirmed.
    return [*corrections.named_by_check(scene, verdict), DropHold("not_agreed")]


def unagreed_values(scene: Scene) -> list[Decision]:
    """Values that were saved early settle as holds do: a no or a doubt undoes them."""
    saved_early = {
        name: provisional.step
        for name, provisional in scene.route.provisional.items()
        if (origin := scene.state.origin(name)) and origin.source == "early"
    }
    undone = {
        name: step
        for name, step in saved_early.items()
        if scene.route.is_rerun(step)
        or _refused_the_read_back(scene)
        or _ends_on_an_objection(scene, only(scene.route.answers(step), [name]))
    }
    decisions: list[Decision] = [Undo(undone)]
    for step in dict.fromkeys(undone.values()):
        correction = scene.corrections.get(step.name)
        if correction and correction.values:
            decisions += [ForgetCorrections([step.name]), HoldEarly(step, correction.values)]
    return decisions


def next_early_values(scene: Scene) -> list[Decision]:
    """Save or drop the values of the first step that has early ones."""
    steps = scene.plan.steps.get(scene.record.task or "", ())
    step = next((step for step in steps if step.key in scene.record.early), None)
    if step is None:
        return []
    held = scene.record.early[step.key]
    if scene.route.skips(step):
        return [ReleaseEarly(step, "step_skipped")]
    if scene.route.gates.before(step):
        return [ReleaseEarly(step, "not_reached")]
    if scene.sounds_since_words:
        return [ReleaseEarly(step, "unclear_speech")]
    values = {name: _as_last_said(scene, name, value) for name, value in held.items()}
    if None in values.values() or _ends_on_an_objection(scene, held):
        return [ReleaseEarly(step, "not_agreed")]
    if not step.required <= values.keys():
        return [ReleaseEarly(step, "incomplete")]
    try:
        change = scene.route.prepare(step, values)
    except InvalidValue:
        return [ReleaseEarly(step, "invalid")]
    # A step that must run still does, if the call is resumed.
    ends_step = early.can_pass(scene, step)
    # As "early" values, they are put to the caller in that call before its task ends.
    return [ReleaseEarly(step), Save(step, values, change, "early", ends_step)]


def _as_last_said(scene: Scene, name: str, value: object) -> object:
    """A held value, the one that the caller put in its place, or None if they only took it back."""
    if not early.is_taken_back(scene, {name: value}):
        return value
    return weighing.heard_instead(scene, name, value, is_wrong=True)


def _ends_on_an_objection(scene: Scene, values: Json) -> bool:
    """Whether the last words are a plain no or a doubt that could be about these values.

    They could if the values were read back, or were in the words just before this step.
    """
    visit = scene.visit
    if visit.step is None or not _plainly_objects(scene):
        return False
    recent = scene.hearing.exchanges()[-visit.turns - 1 :]
    backings = (weighing.backing_of(scene, name, values, recent) for name in values)
    return visit.read_back is not None or any(backing != "missing" for backing in backings)


def _refused_the_read_back(scene: Scene) -> bool:
    """Whether the open read-back got a no, and nothing shows which of its values was wrong."""
    pending = scene.visit.read_back
    if pending is None or (pending.proposal and not pending.is_of_early_values):
        return False
    if scene.must_go_back:
        return False
    answers = [
        exchange.answer.utterance
        for exchange in scene.hearing.exchanges()
        if exchange.line.utterance.text.endswith(pending.line)
    ]
    return bool(answers) and answers[-1].stance == "no"


def _was_taken_back(scene: Scene) -> bool:
    """The words that sent the call back to a step often hold its new answer."""
    return scene.route.is_rerun(scene.step) and scene.caller_turns > 0 and not scene.step.tools


def _plainly_objects(scene: Scene) -> bool:
    """Whether the caller's last words in this step are a no or a doubt, and nothing more."""
    said = scene.hearing.latest().utterance
    is_plain = said.stance in ("no", "doubt") and not (said.unknown or said.has("farewell"))
    return scene.visit.turns > 0 and is_plain


def _objects_to_hold(scene: Scene, held: Json) -> bool:
    """Whether the words since a hold are against it, whatever a model says."""
    is_ruled_out = any(weighing.backing_of(scene, name, held) == "ruled_out" for name in held)
    return _plainly_objects(scene) or (scene.visit.turns > 0 and is_ruled_out)


def _save(scene: Scene, arguments: Json, held: Json, *, is_verdict: bool = False) -> list[Decision]:
    """Save a verdict's arguments, with the held values for any that it leaves out."""
    try:
        values = scene.step.read(
            weighing.with_choices(scene, arguments), scene.reader, defaults=held
        )
    except MissingValue as error:
        return [NoteIncomplete(error.given)]
    except InvalidValue:
        return _drop_invalid(scene, arguments, held, [])
    if not scene.visit.is_answered and scene.route.repeats_old_answer(scene.step, values):
        return []
    kept = {name: value for name, value in held.items() if values.get(name) == value}
    if is_verdict and kept and _objects_to_hold(scene, kept):
        return [DropHold("not_agreed")]
    ruling = saving.rule_on(scene, Proposal(values, "call_end", vouched=kept.keys()))
    if ruling.outcome == "saved":
        return [*ruling.decisions, EndStep("finished")]
    if ruling.outcome == "refused":
        return _drop_invalid(scene, arguments, held, list(ruling.decisions))
    return [*ruling.decisions, DropHold("not_agreed")]


def _drop_invalid(
    scene: Scene, arguments: Json, held: Json, decisions: list[Decision]
) -> list[Decision]:
    """Report a step's values once: as the hold, as unproven, or else as the verdict gave them."""
    notes = [decision.values for decision in decisions if isinstance(decision, NoteUnproven)]
    unproven = notes[-1] if notes else scene.visit.unproven
    if arguments and not (held or unproven):
        return [*decisions, Dropped(scene.step.name, arguments, "invalid")]
    return [*decisions, DropHold("invalid")]
