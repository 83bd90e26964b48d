"""What a call was given and will not save, so that none of it vanishes unreported."""

from pipecat_unmute.events import Dropped
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.steps.visit import Offer


def unsaved(scene: Scene) -> list[Dropped]:
    """All that the visit, which is now over, was given and did not save."""
    visit = scene.visit
    lost = [Offer(visit.incomplete, "incomplete"), Offer(visit.unproven, "no_evidence")]
    if visit.offer:
        lost.append(visit.offer)
    return [Dropped(scene.step.name, offer.values, offer.reason) for offer in lost if offer.values]


def in_doubt(scene: Scene) -> list[Dropped]:
    """The closing calls whose outcome is still unknown as the call ends."""
    calls = {(step.task, step.name): call for step, call in scene.unanswered.values()}
    lost = []
    for doubt in scene.ledger.doubts:
        if scene.closing_call and doubt.task == scene.step.task:
            lost.append(Dropped(doubt.step, scene.closing_call.arguments, "tool_timed_out"))
        else:
            call = calls.get((doubt.task, doubt.step))
            lost.append(Dropped(doubt.step, call.arguments if call else {}, "tool_in_doubt"))
    return lost


def corrections(scene: Scene) -> list[Dropped]:
    """The new values for reopened steps that the call will not get back to."""
    return [
        Dropped(step, correction.values, "went_back")
        for step, correction in scene.corrections.items()
        if correction.values
    ]
