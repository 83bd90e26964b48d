"""Guesses the request that follows the one in flight. A wrong guess is only ever discarded."""

from pipecat_unmute.spec import TaskSpec
from pipecat_unmute.steps import corrections, early, likely, requests, weighing
from pipecat_unmute.steps.actions import Ask
from pipecat_unmute.steps.plan import Step
from pipecat_unmute.steps.scene import Scene

# After this many steps in a row, the model is taken for one that always talks as it finishes.
_SPOKEN_FINISHES = 2


def guess(scene: Scene) -> Ask | None:
    """The request worth sending early, if there is one."""
    if scene.has_ended or scene.caller_is_speaking:
        return None
    if scene.is_judging_a_yes:
        # A yes needs no reply, so this is the one for a veto.
        return requests.reply(scene, scene.visit)
    if scene.must_go_back:
        return _reopened_step(scene)
    task = _next_task(scene)
    if task is None:
        return None
    upcoming, passed = _next_step(scene, task)
    needs_a_yes = passed or scene.route.unagreed(task)
    if (needs_a_yes and upcoming is None) or not _opening_is_known(scene, upcoming, passed):
        return None
    if not _way_is_known(scene, task, upcoming) or _may_be_gated(scene, [*passed, upcoming]):
        return None
    return requests.reply(scene, scene.next_visit(upcoming or scene.after_last_step(task)))


def _way_is_known(scene: Scene, task: str, upcoming: Step | None) -> bool:
    """Whether no loop, branch or change of voice lies between here and there."""
    current = scene.visit.step
    if current and current.loop and not (upcoming and upcoming.loop is current.loop):
        return False
    if upcoming:
        return not (upcoming.choices or scene.changes_voice(task))
    has_own_prompt = scene.plan.groups[task].prompt
    return not (scene.route.has_an_edge(task) or scene.changes_voice(None) or has_own_prompt)


def _may_be_gated(scene: Scene, steps: list[Step | None]) -> bool:
    """The model must not see instructions behind a gate that is shut, or may be about to."""
    for step in filter(None, steps):
        has_own_gate = any(isinstance(gate, TaskSpec) for gate in step.gates)
        if has_own_gate or scene.route.gates.before(step):
            return True
    return False


def _reopened_step(scene: Scene) -> Ask | None:
    """The caller took back an answer and gave no new one, so its step will ask again."""
    task = scene.step.task
    upcoming = scene.route.likely_next(task, scene.step)
    if not (upcoming and scene.turn.is_asking) or scene.has_values_for(upcoming):
        return None
    if not _opens_with_a_request(upcoming) or scene.route.gates.before(upcoming):
        return None
    return requests.reply(scene, scene.next_visit(upcoming))


def _next_task(scene: Scene) -> str | None:
    """The task that the call is likely to move on in."""
    if scene.visit.step is None:
        return _task_to_start(scene)
    return scene.step.task if _step_may_end(scene) else None


def _task_to_start(scene: Scene) -> str | None:
    """The task that the words are about. For another request, one that was left, or the first."""
    is_first_reply = scene.turn.is_asking and scene.visit.turns > 0 and scene.rounds == 1
    if not (is_first_reply or scene.open_check):
        return None
    said = scene.hearing.latest().utterance
    if said.stance in ("no", "doubt") or said.has("farewell"):
        return None
    candidates = likely.tasks_on_topic(scene)
    if said.stance == "yes" or (said.unknown and not said.only_asks):
        candidates += scene.record.tasks
        if not scene.record.finished:
            candidates += scene.task_tools
    # A new order clears the state, so what its first step would be told is not known yet.
    offered = scene.task_tools.keys() - (set(scene.record.finished) - scene.record.tasks.keys())
    return next((task for task in candidates if task in offered), None)


def _step_may_end(scene: Scene) -> bool:
    turn = scene.turn
    visit = scene.visit
    # A reply that asks a question seldom ends its step.
    if scene.open_check and not turn.reply_asked:
        return _may_be_answered(scene)
    if not turn.is_asking:
        return turn.held_finish is not None and turn.reply_spoke
    # The reply's words would be in the real request, so only a silent finish can be guessed.
    is_likely_silent = scene.spoken_finishes < _SPOKEN_FINISHES and not turn.empty_replies
    can_end = visit.can_be_checked and not visit.has_untold_result
    return is_likely_silent and can_end and _may_be_answered(scene)


def _may_be_answered(scene: Scene) -> bool:
    said = scene.hearing.latest().utterance
    # A yes may agree to a value that the model or a tool offered.
    if said.stance in ("yes", "yes_and_more"):
        return True
    if corrections.is_possible(scene):
        return False
    if scene.step.tools or scene.step.inferred:
        return not weighing.is_aside(scene)
    return likely.is_answer(scene)


def _next_step(scene: Scene, task: str) -> tuple[Step | None, list[Step]]:
    """The next step to speak, and those before it that the caller seems to have answered."""
    passed: list[Step] = []
    for step in scene.route.remaining(task):
        if step is scene.visit.step or scene.route.skips(step, quiet=True):
            continue
        if not (early.can_pass(scene, step) and _seems_answered(scene, step)):
            return step, passed
        passed.append(step)
    return None, passed


def _seems_answered(scene: Scene, step: Step) -> bool:
    if step.key in scene.record.early:
        return True
    current = scene.visit.step
    # "Friday" answers the open step, even if the next one takes a day too.
    is_rival = current is not None and not _kinds(scene, current).isdisjoint(_kinds(scene, step))
    return not is_rival and likely.has_values_of(scene, step)


def _kinds(scene: Scene, step: Step) -> set[object]:
    return {kind for name in step.variables for kind in scene.plan.kinds[name]}


def _opens_with_a_request(step: Step) -> bool:
    spec = step.spec
    has_fixed_opening = spec.announce or spec.ask or step.reads_back_at_once
    return not (has_fixed_opening or spec.opening == "listen" or spec.history == "summary")


def _opening_is_known(scene: Scene, upcoming: Step | None, passed: list[Step]) -> bool:
    """Whether the next request is a plain opening that reads none of the values being saved."""
    reads = scene.plan.prompt_reads
    if upcoming:
        if not _opens_with_a_request(upcoming) or scene.has_values_for(upcoming):
            return False
        reads |= upcoming.prompt_reads
    saving = [*passed, scene.visit.step] if scene.visit.step else passed
    return all(reads.isdisjoint(step.variables) for step in saving)
