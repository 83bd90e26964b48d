"""Moves the call on when the model only talks."""

from pipecat_unmute import limits
from pipecat_unmute.errors import InvalidValue
from pipecat_unmute.events import CheckSkipped
from pipecat_unmute.model import ToolCall
from pipecat_unmute.steps import (
    agreement,
    arguments,
    asking,
    attempts,
    corrections,
    early,
    finishing,
    likely,
    read_back,
    requests,
    weighing,
)
from pipecat_unmute.steps.actions import Check, Verdict
from pipecat_unmute.steps.decisions import Decision, EndStep, LetModelAsk
from pipecat_unmute.steps.scene import Scene, Tried
from pipecat_unmute.steps.states import Cause, StepState
from pipecat_unmute.values.utterance import Stance


def after_reply(scene: Scene) -> list[Decision]:
    """The model has talked and called nothing."""
    if check := _check_for(scene):
        return [check]
    return [*_skipped_check(scene), *move_on(scene)]


def after_verdict(scene: Scene, verdict: Verdict) -> list[Decision]:
    """Take a verdict as the call that the reply did not make."""
    if isinstance(verdict, str):
        return []
    if scene.visit.step is None and verdict.name in scene.task_tools:
        return early.start_task(scene, verdict, "check")
    if scene.visit.step and verdict.name == "finish":
        return finishing.on_finish(scene, verdict, "check")
    return []


def move_on(scene: Scene) -> list[Decision]:
    """Do what the reply and its check left undone: go back, ask, or read a closing call."""
    if scene.has_ended or scene.turn.is_due or scene.turn.cause is Cause.APP:
        return []
    if scene.must_go_back:
        return [EndStep("went_back")]
    call = call_to_read(scene)
    if call is None:
        missed = attempts.after_miss(scene)
        if any(isinstance(decision, EndStep) for decision in missed):
            return missed
        return [*missed, *(asking.question(scene) if _leaves_no_question(scene) else [])]
    if scene.turn.reply_asked and model_may_ask(scene, call):
        return [LetModelAsk()] if scene.visit.read_back else []
    return read_back.or_run(scene, call)


def _leaves_no_question(scene: Scene) -> bool:
    """Whether the caller has nothing to answer, and has not asked for time or said goodbye."""
    turn = scene.turn
    visit = scene.visit
    if visit.step is None or turn.reply_asked or turn.kept_question or turn.held_finish:
        return False
    if any(speech.read_back or speech.question == "asked" for speech in scene.openings_sent(visit)):
        return False
    said = scene.hearing.latest().utterance
    return not (visit.turns and (said.stance == "doubt" or said.has("farewell")))


def call_to_read(scene: Scene) -> ToolCall | None:
    """The call that code can read back, unless the caller has just objected or it was tried."""
    visit = scene.visit
    if visit.step is None or not scene.route.awaits_closing_tool(visit.step):
        return None
    if isinstance(scene.closing, Tried) or visit.last_tool_failed:
        return None
    if scene.route.is_in_doubt(visit.step):
        return None
    # Before any read-back, a no may only be the answer to "Any note?".
    objections = ("no", "change", "doubt") if visit.read_back else ("change", "doubt")
    if visit.turns and _stance(scene) in objections:
        return None
    if visit.read_back is None:
        is_in_a_circle = visit.step.is_look_up and scene.rounds >= limits.MAX_ROUNDS
        return None if is_in_a_circle else arguments.from_state(scene)
    if _stance(scene) == "unclear" and scene.hearing.latest().utterance.has("farewell"):
        return None
    try:
        return arguments.settled(scene, visit.read_back.call)
    except InvalidValue:
        return None


def model_may_ask(scene: Scene, call: ToolCall) -> bool:
    """Whether a question of the model's comes before code's read-back of this call."""
    if scene.visit.read_back:
        return scene.visit.read_back.model_questions > 0
    if scene.step.reads_back_at_once:
        return False
    # With no `confirm` the app has left the asking to the model.
    if not scene.step.rules[call.name].confirm:
        return True
    # It may ask for each optional argument that the state lacks.
    lacking = scene.step.parameters[call.name].keys() - call.arguments.keys()
    return scene.visit.turns < len(lacking)


def check_may_move_on(scene: Scene) -> bool:
    """Whether the caller's words look as if the next reply's check will end this visit."""
    visit = scene.visit
    if visit.state is not StepState.ANSWERED:
        return False
    if visit.step is None:
        is_request = likely.may_want_a_task(scene) and not weighing.is_aside(scene)
        return is_request and bool(likely.tasks_on_topic(scene))
    if visit.step.tools or not visit.step.required or scene.hearing.latest().utterance.asks:
        return False
    return likely.is_answer(scene)


def _check_for(scene: Scene) -> Check | None:
    """The check that follows a reply with no call, if the caller said something new."""
    visit = scene.visit
    if visit.state is not StepState.ANSWERED or scene.turn.held_finish or scene.has_ended:
        return None
    if visit.step is None:
        return requests.start_check(scene) if likely.may_want_a_task(scene) else None
    if visit.can_be_checked:
        return requests.finish_check(scene)
    return requests.correction_check(scene) if corrections.may_be_missed(scene) else None


def _skipped_check(scene: Scene) -> list[Decision]:
    visit = scene.visit
    follows_words = visit.turns > 0 and scene.turn.cause is Cause.CALLER
    if visit.step is None or scene.has_ended or not follows_words:
        return []
    if scene.turn.held_finish:
        return [CheckSkipped(visit.step.name, "finish_is_held")]
    if not visit.is_answered:
        return [CheckSkipped(visit.step.name, "spoke_before_the_question")]
    if visit.state is StepState.ANSWERED:
        return [CheckSkipped(visit.step.name, "no_tool_has_succeeded")]
    return []


def _stance(scene: Scene) -> Stance:
    pending = scene.visit.read_back
    if pending and pending.answers:
        return agreement.stance_on(scene, pending)
    if pending or scene.visit.is_answered:
        return scene.hearing.latest().utterance.stance
    return "unclear"
