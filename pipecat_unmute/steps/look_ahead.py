"""Guesses the request that follows the one in flight. A wrong guess is only ever discarded."""

from pipecat_unmute import limits
from pipecat_unmute.steps import requests
from pipecat_unmute.steps.actions import Ask
from pipecat_unmute.steps.scene import Scene


def guess(scene: Scene) -> Ask | None:
    """The request worth sending early, if there is one."""
    visit, turn, step = scene.visit, scene.turn, scene.visit.step
    if scene.ended or scene.caller.speaking or visit.turns > limits.LOOK_AHEAD_TURNS:
        return None
    if scene.check and scene.check.agreement:
        return requests.reply(scene, visit)
    if scene.must_go_back:
        return None
    if step is None:
        task = _likely_task(scene)
    else:
        # Speech would be in the real request, and a reply that asks seldom ends its step.
        by_reply = turn.asking and scene.spoken_finishes < 2 and not turn.empty_replies
        by_check = scene.check and not turn.reply_asked
        by_playback = turn.held_finish and turn.reply_spoke and not turn.asking
        can_end = visit.can_be_checked and visit.told >= visit.returned
        task = step.task if (by_reply and can_end) or by_check or by_playback else None
    if task is None:
        return None
    upcoming = scene.route.upcoming(task, step, guess=True)
    reads = scene.plan.prompt_reads
    if upcoming:
        spec = upcoming.spec
        if spec.announce or spec.opening == "listen" or spec.history == "summary":
            return None
        reads |= upcoming.prompt_reads
    if step and reads & step.variables:
        return None
    return requests.reply(scene, scene.next_visit(task, upcoming))


def _likely_task(scene: Scene) -> str | None:
    """The task that was left, or else the first, until one has finished."""
    record, turn = scene.state.record, scene.turn
    if not (scene.check or (turn.asking and scene.visit.turns and scene.rounds == 1)):
        return None
    tasks = [*record.tasks, *([] if record.finished else scene.plan.task_tools)]
    return next((task for task in tasks if task in scene.plan.task_tools), None)
