"""Guesses the request that follows the one in flight. A wrong guess is only ever discarded."""

from pipecat_unmute import limits
from pipecat_unmute.steps import requests
from pipecat_unmute.steps.actions import Ask
from pipecat_unmute.steps.plan import Step
from pipecat_unmute.steps.scene import Scene

# After this many steps in a row, the model is taken for one that always talks as it finishes.
_SPOKEN_FINISHES = 2


def guess(scene: Scene) -> Ask | None:
    """The request worth sending early, if there is one."""
    visit = scene.visit
    if scene.has_ended or scene.caller_is_speaking or visit.turns > limits.LOOK_AHEAD_TURNS:
        return None
    if scene.is_judging_a_yes:
        # A yes needs no reply, so this is the one for a veto.
        return requests.reply(scene, visit)
    task = _next_task(scene)
    if task is None or scene.must_go_back:
        return None
    upcoming = scene.route.likely_next(task, visit.step)
    if not _opening_is_known(scene, upcoming):
        return None
    return requests.reply(scene, scene.next_visit(task, upcoming))


def _next_task(scene: Scene) -> str | None:
    """The task that the call is likely to move on in."""
    if scene.visit.step is None:
        return _task_to_start(scene)
    return scene.step.task if _step_may_end(scene) else None


def _task_to_start(scene: Scene) -> str | None:
    """The task that was left, or else the first, until one has finished."""
    is_first_reply = scene.turn.is_asking and scene.visit.turns > 0 and scene.rounds == 1
    if not (is_first_reply or scene.open_check):
        return None
    candidates = list(scene.record.tasks)
    if not scene.record.finished:
        candidates += scene.task_tools
    return next((task for task in candidates if task in scene.task_tools), None)


def _step_may_end(scene: Scene) -> bool:
    turn = scene.turn
    visit = scene.visit
    # A reply that asks a question seldom ends its step.
    if scene.open_check and not turn.reply_asked:
        return True
    if not turn.is_asking:
        return turn.held_finish is not None and turn.reply_spoke
    # The reply's words would be in the real request, so only a silent finish can be guessed.
    is_likely_silent = scene.spoken_finishes < _SPOKEN_FINISHES and not turn.empty_replies
    return is_likely_silent and visit.can_be_checked and not visit.has_untold_result


def _opening_is_known(scene: Scene, upcoming: Step | None) -> bool:
    """Whether the next request is a plain opening that reads none of the values being saved."""
    reads = scene.plan.prompt_reads
    if upcoming:
        spec = upcoming.spec
        if spec.announce or spec.opening == "listen" or spec.history == "summary":
            return False
        reads |= upcoming.prompt_reads
    return scene.visit.step is None or reads.isdisjoint(scene.step.variables)
