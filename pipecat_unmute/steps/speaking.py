"""What the agent says when speech is due, and when the model gives none."""

from dataclasses import replace

from pipecat_unmute import limits
from pipecat_unmute.steps import answering, finishing, requests, screening
from pipecat_unmute.steps.decisions import (
    Announce,
    Apologise,
    AskAgain,
    Decision,
    EndStep,
    SayInstead,
    SayReadBack,
)
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.steps.states import ReadBackState


def next_move(scene: Scene) -> list[Decision]:
    """What code can say or decide by itself comes first. The model is asked last."""
    if scene.visit.step and (decisions := _step_move(scene)):
        return decisions
    if scene.rounds >= limits.MAX_ROUNDS:
        return [Apologise()]
    return [replace(requests.reply(scene, scene.visit), screen=screening.screen_for(scene))]


def after_failure() -> list[Decision]:
    """The request failed. The caller has waited once already, so it is not sent again."""
    return [Apologise()]


def after_empty_reply(scene: Scene) -> list[Decision]:
    """Ask again a few times, and then give up on the step or on the turn."""
    step = scene.visit.step
    if scene.turn.empty_replies < limits.EMPTY_REPLY_ATTEMPTS:
        return [AskAgain()]
    if step and not step.is_blocking:
        return [EndStep("failed")]
    return [Apologise()]


def after_withheld_reply(scene: Scene) -> list[Decision]:
    """In a closing step the withheld words were most likely a false claim, so say the truth."""
    step = scene.visit.step
    if step and scene.route.is_in_doubt(step):
        return [SayInstead(scene.apologies.in_doubt)]
    if step and scene.route.awaits_closing_tool(step) and scene.visit.turns:
        return [SayInstead(scene.phrases.not_done_line or scene.apologies.general)]
    return after_empty_reply(scene)


def _step_move(scene: Scene) -> list[Decision]:
    visit = scene.visit
    spec = scene.step.spec
    is_live = not scene.has_ended
    read_back = visit.read_back.state if visit.read_back else None
    if is_live and scene.step.name in scene.corrections:
        return finishing.on_correction(scene)
    if read_back in (ReadBackState.READING, ReadBackState.HEARD):
        # One that was heard is repeated, so that a quiet caller's next yes refers to it.
        return [SayReadBack()]
    if is_live and read_back in (ReadBackState.ANSWERED, ReadBackState.AGREED):
        return answering.on_answer(scene)
    is_opening = scene.has_yet_to_speak(visit) and not visit.results
    if is_opening and scene.route.is_in_doubt(scene.step) and not scene.step.is_safe_to_repeat:
        return [SayInstead(scene.apologies.in_doubt)]
    if spec.announce and visit.announcement is None:
        return [Announce()]
    if is_live and spec.history == "summary" and visit.summary is None:
        return [requests.summary(scene)]
    return []
