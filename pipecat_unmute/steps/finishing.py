"""What follows in a live call when values are proposed for the current step."""

from pipecat_unmute.errors import InvalidValue
from pipecat_unmute.events import Source
from pipecat_unmute.model import Json, ToolCall
from pipecat_unmute.steps import attempts, early, read_back, saving, weighing, wording
from pipecat_unmute.steps.decisions import (
    Decision,
    EndStep,
    ForgetCorrections,
    HoldEarly,
    HoldFinish,
    HoldValues,
    NoteChange,
    NoteIncomplete,
    Refuse,
    ReleaseEarly,
    Save,
    WithdrawFinish,
)
from pipecat_unmute.steps.plan import MissingValue
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.steps.visit import Correction, Proposal
from pipecat_unmute.values.store import only


def on_finish(scene: Scene, call: ToolCall, source: Source) -> list[Decision]:
    """A reply or a check called `finish`."""
    return [*early.from_finish(scene, call, source), *_own_values(scene, call, source)]


def _own_values(scene: Scene, call: ToolCall, source: Source) -> list[Decision]:
    step = scene.step
    if scene.route.awaits_closing_tool(step):
        return [Refuse(call, wording.TOOL_FIRST.format(tools=" or ".join(step.rules)))]
    try:
        values = step.read(weighing.with_choices(scene, call.arguments), scene.reader)
    except MissingValue as error:
        if source == "check":
            # A check's finish with blanks means "not yet", and the reply has already asked.
            return [NoteIncomplete(error.given)]
        return [NoteIncomplete(error.given), _refusal(scene, call, source, str(error))]
    except InvalidValue as error:
        return [_refusal(scene, call, source, str(error))]
    return on_proposal(scene, call, Proposal(values, source))


def on_correction(scene: Scene) -> list[Decision]:
    """Give a reopened step the new values that came with the words that reopened it."""
    step = scene.step
    correction = scene.corrections[step.name]
    values = scene.route.answers(step) | correction.values
    used_up = ForgetCorrections([step.name])
    if correction.problem:
        return [used_up, Refuse(ToolCall("finish", correction.values), correction.problem)]
    # Newer words of the caller's, in the step itself, outrank those.
    if not correction.values or scene.visit.turns or step.tools:
        return [used_up]
    if scene.plan.secrets_in(values):
        return [used_up]
    if not (correction.by_model or scene.route.fits(step, values)):
        # The model made no call that could be refused.
        return [used_up]
    was_heard_out = bool(scene.route.saved_by(step)) or not step.spec.announce
    is_shown = scene.extras.is_shown(step) or not correction.by_model
    if not (was_heard_out and is_shown and step.required <= values.keys()):
        return [used_up, HoldEarly(step, correction.values)]
    call = ToolCall("finish", values)
    ruling = saving.rule_on(scene, _as_proposal(scene, correction, values))
    if ruling.outcome == "refused":
        return [used_up, *ruling.decisions, Refuse(call, ruling.reason)]
    decisions = [used_up, *ruling.decisions]
    if ruling.outcome == "saved":
        decisions.append(NoteChange(only(ruling.proposal.values, correction.values)))
    return [*decisions, *_what_follows(scene, call, ruling)]


def _as_proposal(scene: Scene, correction: Correction, values: Json) -> Proposal:
    """A new value is confirmed at once if the model and code both find it in the last words."""
    if not correction.by_model:
        return Proposal(values, "check", vouched=values, disputed=values, is_correction=True)
    last_words = weighing.without_questions(scene, scene.hearing.exchanges()[-1:])
    kept = values.keys() - correction.values.keys()
    sure = {name for name in kept if _was_answered(scene, name)}
    for name in correction.values:
        if weighing.backing_of(scene, name, values, last_words) == "caller":
            sure.add(name)
    # Where a read-back is to come, that confirms them.
    sure = {name for name in sure if not scene.route.will_read_back(scene.step, name)}
    disputed = values.keys() - sure
    return Proposal(values, "finish", vouched=kept, disputed=disputed, is_correction=True)


def _was_answered(scene: Scene, name: str) -> bool:
    """Whether the caller gave a field's value when its step asked for it."""
    origin = scene.state.origin(name)
    is_answer = origin is not None and origin.source in ("finish", "check", "plain", "keypad")
    return is_answer and name not in scene.route.provisional


def on_early_values(scene: Scene) -> list[Decision]:
    """A step with early values begins. It ends at once, or else holds them and runs."""
    step = scene.step
    values = scene.record.early[step.key]
    if early.is_taken_back(scene, values):
        return [ReleaseEarly(step, "not_agreed")]
    if not step.required <= values.keys():
        return [ReleaseEarly(step), NoteIncomplete(values)]
    call = ToolCall("finish", values)
    ruling = saving.rule_on(scene, Proposal(values, "early", vouched=values))
    if ruling.outcome == "refused":
        return [ReleaseEarly(step, "invalid"), Refuse(call, ruling.reason)]
    if scene.visit.turns or scene.visit.is_open or not early.can_pass(scene, step):
        return [ReleaseEarly(step), HoldValues(values)]
    return [ReleaseEarly(step), *ruling.decisions, EndStep("finished")]


def by_the_app(scene: Scene, values: Json) -> list[Decision]:
    """Save what the app gives to end the open step. Raises `InvalidValue` if that will not do."""
    step = scene.step
    if values and step.variables and step.variables.isdisjoint(values):
        raise InvalidValue(
            f"{min(values)}: the open step is {step.name!r}, which does not assign it"
        )
    if missing := step.required - values.keys() - scene.route.answers(step).keys():
        raise InvalidValue(f"{min(missing)}: the step {step.name!r} cannot end without it")
    change = scene.route.prepare(step, values)
    return [Save(step, values, change, "given", ends_step=False)] if values else []


def on_proposal(scene: Scene, call: ToolCall, proposal: Proposal) -> list[Decision]:
    """Have the values ruled on, and take the turn on from there."""
    ruling = saving.rule_on(scene, proposal)
    return [*ruling.decisions, *_what_follows(scene, call, ruling)]


def _what_follows(scene: Scene, call: ToolCall, ruling: saving.Ruling) -> list[Decision]:
    visit = scene.visit
    match ruling.outcome:
        case "saved":
            return [*attempts.on_save(scene, ruling.proposal.values), EndStep("finished")]
        case "refused":
            return [_refusal(scene, call, ruling.proposal.source, ruling.reason)]
        case "early":
            ask_again = not scene.turn.reply_spoke
            return [Refuse(call, wording.ASK_FIRST, ask_again), WithdrawFinish()]
        case "untold":
            sent = scene.openings_sent(visit)
            is_being_told = any(speech.results_told == len(visit.results) for speech in sent)
            return [Refuse(call, wording.TELL_FIRST, not is_being_told), HoldFinish(call)]
        case "unproven":
            return _after_unproven(scene, ruling.proposal)


def _after_unproven(scene: Scene, proposal: Proposal) -> list[Decision]:
    if scene.must_go_back:
        # The caller's words were a correction, and no answer to this step.
        return [EndStep("went_back")]
    if attempts.declined(scene):
        # A model makes up what the caller would not give.
        return attempts.after_miss(scene)
    if proposal.source == "check" and scene.visit.is_answered and weighing.is_aside(scene):
        # The reply has answered a side question, and the check only guessed.
        return []
    return read_back.of_values(scene, proposal)


def _refusal(scene: Scene, call: ToolCall, source: Source, reason: str) -> Refuse:
    """The model replies again, unless the caller already has a question to answer."""
    if source == "check":
        return Refuse(call, reason, ask_again=not scene.turn.reply_asked)
    has_just_opened = scene.turn.reply_spoke and not scene.visit.is_answered
    return Refuse(call, reason, ask_again=not has_just_opened)
