"""What the caller's answer to a read-back leads to."""

from dataclasses import replace

from pipecat_unmute.model import ToolCall
from pipecat_unmute.steps import agreement, finishing, read_back, requests
from pipecat_unmute.steps.actions import Verdict
from pipecat_unmute.steps.decisions import (
    Agreed,
    AskYesOrNo,
    Decision,
    DropHold,
    NotAgreed,
    RunTools,
)
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.steps.states import ReadBackState


def on_answer(scene: Scene) -> list[Decision]:
    """Act on a plain yes, let the model veto any other yes, and leave an objection to its reply."""
    pending = scene.read_back
    stance = "change" if scene.must_go_back else agreement.stance_on(scene, pending)
    if stance == "yes":
        return _agreed(scene)
    if stance == "yes_and_more":
        return [requests.agreement_check(scene)]
    if stance == "unclear":
        return _ask_yes_or_no(scene)
    if stance == "no" and pending.proposal:
        # A no to several values does not say which one is wrong.
        values = dict(pending.call.arguments)
        return [NotAgreed(declined=values if len(values) == 1 else None), DropHold("not_agreed")]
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
    if proposal := pending.proposal:
        agreed = replace(proposal, vouched=proposal.values.keys(), is_correction=False)
        return [Agreed(), *finishing.on_proposal(scene, pending.call, agreed)]
    if read_back.line_for(scene, pending.call) != pending.line:
        # The state has changed under the line, so they agreed to something else.
        return read_back.of_call(scene, pending.call)
    # Each run of a call needs an id of its own.
    return [Agreed(), RunTools([ToolCall(pending.call.name, pending.call.arguments)])]


def _ask_yes_or_no(scene: Scene) -> list[Decision]:
    """Once for each read-back. After that the model may make more of the words than code can."""
    return [NotAgreed()] if scene.read_back.clarifications else [AskYesOrNo()]
