"""What follows in a live call when values are proposed for the current step."""

from pipecat_unmute.errors import InvalidValue
from pipecat_unmute.events import Source
from pipecat_unmute.model import ToolCall
from pipecat_unmute.steps import read_back, saving, weighing, wording
from pipecat_unmute.steps.decisions import (
    Decision,
    EndStep,
    ForgetCorrections,
    HoldFinish,
    NoteIncomplete,
    Refuse,
    WithdrawFinish,
)
from pipecat_unmute.steps.plan import MissingValue
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.steps.visit import Proposal


def on_finish(scene: Scene, call: ToolCall, source: Source) -> list[Decision]:
    """A reply or a check called `finish`."""
    step = scene.step
    if scene.route.awaits_closing_tool(step):
        return [Refuse(call, wording.TOOL_FIRST.format(tools=" or ".join(step.rules)))]
    try:
        values = step.read(call.arguments, scene.reader)
    except MissingValue as error:
        if source == "check":
            # A check's finish with blanks means "not yet", and the reply has already asked.
            return [NoteIncomplete(error.given)]
        return [NoteIncomplete(error.given), _refusal(scene, call, source, str(error))]
    except InvalidValue as error:
        return [_refusal(scene, call, source, str(error))]
    return on_proposal(scene, call, Proposal(values, source))


def on_correction(scene: Scene) -> list[Decision]:
    """Give a reopened step the new values that were in the words that reopened it."""
    step = scene.step
    new = scene.corrections[step.name]
    values = scene.route.answers(step) | new
    used_up = ForgetCorrections([step.name])
    # Newer words of the caller's, in the step itself, outrank those.
    if not new or scene.visit.turns or step.tools:
        return [used_up]
    if scene.plan.secrets_in(values) or not scene.route.fits(step, values):
        return [used_up]
    proposal = Proposal(values, "check", vouched=values.keys(), is_correction=True)
    return [used_up, *on_proposal(scene, ToolCall("finish", values), proposal)]


def on_proposal(scene: Scene, call: ToolCall, proposal: Proposal) -> list[Decision]:
    """Have the values ruled on, and take the turn on from there."""
    ruling = saving.rule_on(scene, proposal)
    return [*ruling.decisions, *_what_follows(scene, call, ruling)]


def _what_follows(scene: Scene, call: ToolCall, ruling: saving.Ruling) -> list[Decision]:
    visit = scene.visit
    match ruling.outcome:
        case "saved":
            return [EndStep("finished")]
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
