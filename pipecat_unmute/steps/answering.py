"""What the caller's answer to a read-back leads to."""

from pipecat_unmute.model import ToolCall
from pipecat_unmute.steps import agreement, attempts, finishing, read_back, requests
from pipecat_unmute.steps.actions import Verdict
from pipecat_unmute.steps.decisions import (
    Agreed,
    AskQuestion,
    AskYesOrNo,
    Confirm,
    Decision,
    DropHold,
    EndStep,
    NotAgreed,
    RunTools,
    Undo,
)
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.steps.states import ReadBackState
from pipecat_unmute.steps.visit import Proposal


def on_answer(scene: Scene) -> list[Decision]:
    """Act on a plain yes, let the model veto any other yes, and leave an objection to its reply."""
    pending = scene.read_back
    is_taken_back = scene.must_go_back or _has_lost_a_value(scene)
    stance = "change" if is_taken_back else agreement.stance_on(scene, pending)
    if stance == "yes":
        return _agreed(scene)
    if stance == "yes_and_more":
        return [requests.agreement_check(scene)]
    said = scene.hearing.latest(pending.answers).utterance
    is_leaving = said.has("farewell") and not said.has("okay")
    if stance == "unclear" and not is_leaving:
        return _ask_yes_or_no(scene)
    is_bare = not said.unknown
    if stance == "no" and pending.is_of_early_values:
        # A bare no does not say which one is wrong, so each step asks for its own.
        undo: list[Decision] = [Undo(_still_unagreed(scene)), EndStep("went_back")]
        return [NotAgreed(), *(undo if is_bare else [])]
    if stance == "no" and pending.proposal:
        # A no to several values does not say which one is wrong.
        values = dict(pending.call.arguments)
        declined = NotAgreed(declined=values if len(values) == 1 else None)
        ask_again = [AskQuestion()] if is_bare and scene.step.spec.ask else []
        return [declined, DropHold("not_agreed"), *(attempts.when_used_up(scene) or ask_again)]
    return [NotAgreed()]


def awaits_verdict(scene: Scene) -> bool:
    """Whether the verdict that comes is on the caller's answer to a read-back."""
    pending = scene.visit.read_back
    return pending is not None and pending.state is ReadBackState.JUDGING


def after_verdict(scene: Scene, verdict: Verdict) -> list[Decision]:
    """The model has had its say on a yes that came with other words."""
    if isinstance(verdict, str):
        return _ask_yes_or_no(scene)
    if verdict.name == "agreed":
        return _agreed(scene)
    return [NotAgreed()]


def _agreed(scene: Scene) -> list[Decision]:
    pending = scene.read_back
    if pending.is_of_early_values:
        return [Agreed(), Confirm(_still_unagreed(scene)), EndStep("finished")]
    if proposal := pending.proposal:
        agreed = Proposal(proposal.values, proposal.source, vouched=proposal.values.keys())
        return [Agreed(), *finishing.on_proposal(scene, pending.call, agreed)]
    if read_back.line_for(scene, pending.call) != pending.line:
        # The state has changed under the line, so they agreed to something else.
        return read_back.of_call(scene, pending.call)
    # Each run of a call needs an id of its own.
    call = ToolCall(pending.call.name, pending.call.arguments)
    counted = attempts.on_tools(scene, [call])
    return counted if EndStep("failed") in counted else [*counted, Agreed(), RunTools([call])]


def _has_lost_a_value(scene: Scene) -> bool:
    """Whether the caller has taken back the early value of the very step that reads them."""
    return scene.read_back.is_of_early_values and not scene.route.is_done(scene.step)


def _still_unagreed(scene: Scene) -> list[str]:
    """The early values in the read-back, but for any that the app has changed since."""
    unagreed = scene.route.unagreed(scene.step.task)
    return [name for name in scene.read_back.call.arguments if name in unagreed]


def _ask_yes_or_no(scene: Scene) -> list[Decision]:
    """Once for each read-back. After that the model may make more of the words than code can."""
    return [NotAgreed()] if scene.read_back.clarifications else [AskYesOrNo()]
