"""What the caller's answer to a read-back leads to."""

from pipecat_unmute.model import ToolCall
from pipecat_unmute.steps import agreement, calls, read_back, requests
from pipecat_unmute.steps.actions import Speech, Verdict
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.steps.visit import Proposal, ReadBack


def answered(scene: Scene, pending: ReadBack) -> None:
    """Act on a plain yes, let the model veto any other yes, and leave an objection to its reply."""
    step = scene.visit.step
    assert step
    stance = "change" if scene.must_go_back else agreement.stance_on(scene, pending)
    if stance == "yes":
        _agreed(scene, pending)
    elif stance == "yes_and_more":
        pending.status = "answered"
        scene.check = requests.agreement_check(scene, step, pending)
        scene.turn.agenda.append(scene.check)
    elif stance == "unclear":
        _ask_yes_or_no(scene, pending)
    else:
        pending.status = "stale"
        if pending.proposal and stance == "no" and len(pending.call.arguments) == 1:
            scene.visit.declined.append(dict(pending.call.arguments))
        if pending.proposal and stance == "no":
            scene.route.drop_hold("not_agreed")


def judged(scene: Scene, pending: ReadBack, verdict: Verdict) -> None:
    """The model has had its say on a yes that came with other words."""
    scene.turn.due = True
    if isinstance(verdict, str):
        _ask_yes_or_no(scene, pending)
    elif verdict.name == "agreed":
        _agreed(scene, pending)
    else:
        pending.status = "stale"


def _agreed(scene: Scene, pending: ReadBack) -> None:
    if proposal := pending.proposal:
        scene.visit.read_back = None
        agreed = Proposal(proposal.values, proposal.source, vouched=proposal.values.keys())
        calls.propose(scene, pending.call, agreed)
    elif read_back.line_for(scene, pending.call) != pending.line:
        # The state has changed under the line, so they agreed to something else.
        read_back.of_call(scene, pending.call)
    else:
        pending.status = "agreed"
        scene.turn.due = False
        calls.run(scene, [ToolCall(pending.call.name, pending.call.arguments)])


def _ask_yes_or_no(scene: Scene, pending: ReadBack) -> None:
    """Once for each read-back. After that the model may make more of the words than code can."""
    if pending.was_unclear:
        pending.status = "stale"
        return
    pending.status = "heard"
    pending.was_unclear = True
    pending.answers = 0
    scene.turn.due = False
    line = scene.state.reader.language.phrases.yes_or_no_line
    scene.turn.agenda.append(scene.say(line, Speech(scene.visit)))
