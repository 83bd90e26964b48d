"""What the agent says when speech is due, and when the model gives none."""

from dataclasses import replace

from pipecat_unmute import limits
from pipecat_unmute.model import ToolCall
from pipecat_unmute.steps import (
    answering,
    arguments,
    asking,
    attempts,
    finishing,
    keypad,
    read_back,
    requests,
    screening,
    talk,
)
from pipecat_unmute.steps.decisions import (
    Acknowledge,
    Announce,
    Apologise,
    AskAgain,
    Decision,
    EndStep,
    MeetGate,
    SayInstead,
    SayReadBack,
)
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.steps.states import Cause, QuestionState, ReadBackState, StepState
from pipecat_unmute.steps.visit import Proposal


def next_move(scene: Scene) -> list[Decision]:
    """What code can say or decide by itself comes first. The model is asked last."""
    step = scene.visit.step
    if step and not scene.has_ended and (decisions := _before_speech(scene)):
        return decisions
    if scene.turn.unacknowledged:
        return [_acknowledgement(scene)]
    if step and (decisions := _step_move(scene)):
        return decisions
    if scene.rounds >= limits.MAX_ROUNDS:
        return [Apologise()]
    return [replace(requests.reply(scene, scene.visit), screen=screening.screen_for(scene))]


def after_failure(scene: Scene) -> list[Decision]:
    """The request failed. The caller has waited once already, so it is not sent again."""
    step = scene.visit.step
    if step is None or scene.has_ended or scene.turn.cause is Cause.APP or scene.turn.reply_spoke:
        return [Apologise()]
    if scene.must_go_back:
        return [EndStep("went_back")]
    if attempts.may_end_the_asking(scene):
        return attempts.after_miss(scene)
    # Code carries on alone where it can, so that a plain answer still gets through.
    if scene.visit.question is QuestionState.STANDS and not scene.visit.read_back:
        return [Apologise()]
    return _own_question(scene) or [Apologise()]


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


def _before_speech(scene: Scene) -> list[Decision]:
    """The step may not be able to run, or may have its values already."""
    if scene.route.gates.before(scene.step):
        return [MeetGate()]
    if not scene.route.is_done(scene.step) and scene.route.choices.has_none(scene.step):
        return [EndStep("failed")]
    if scene.step.name in scene.corrections:
        return finishing.on_correction(scene)
    if scene.step.key in scene.record.early:
        return finishing.on_early_values(scene)
    return []


def _acknowledgement(scene: Scene) -> Acknowledge:
    if scene.turn.reply_spoke:
        return Acknowledge("")
    if scene.visit.step and scene.step.acts and _call_to_read_at_once(scene):
        return Acknowledge(scene.phrases.noted_line)
    return Acknowledge(read_back.line_for_change(scene, scene.turn.unacknowledged))


def _step_move(scene: Scene) -> list[Decision]:
    visit = scene.visit
    spec = scene.step.spec
    is_live = not scene.has_ended
    pending = visit.read_back.state if visit.read_back else None
    if pending in (ReadBackState.READING, ReadBackState.HEARD):
        # One that was heard is repeated, so that a quiet caller's next yes refers to it.
        return [SayReadBack()]
    if is_live and pending in (ReadBackState.ANSWERED, ReadBackState.AGREED):
        return answering.on_answer(scene)
    if is_live and keypad.awaits_tool(scene) and (decisions := keypad.run_tool(scene)):
        return decisions
    is_opening = scene.has_yet_to_speak(visit) and not visit.results
    if is_opening and scene.route.is_in_doubt(scene.step) and not scene.step.is_safe_to_repeat:
        return [SayInstead(scene.apologies.in_doubt)]
    if spec.announce and visit.announcement is None:
        return [Announce()]
    if is_live and scene.turn.cause is not Cause.APP and (decisions := _without_a_model(scene)):
        return decisions
    if is_live and spec.history == "summary" and visit.summary is None:
        return [requests.summary(scene)]
    return []


def _without_a_model(scene: Scene) -> list[Decision]:
    visit = scene.visit
    if visit.state is StepState.ANSWERED and (values := asking.plain_answer(scene)):
        proposal = Proposal(values, "plain", vouched=values)
        return finishing.on_proposal(scene, ToolCall("finish", values), proposal)
    is_unasked = visit.question is QuestionState.UNASKED and not scene.openings_sent(visit)
    if is_unasked and (decisions := _own_question(scene)) and not _model_speaks_first(scene):
        return decisions
    return []


def _own_question(scene: Scene) -> list[Decision]:
    if call := _call_to_read_at_once(scene):
        return read_back.or_run(scene, call)
    return asking.question(scene)


def _call_to_read_at_once(scene: Scene) -> ToolCall | None:
    """A closing call needs no model in a step with no instructions, or to follow a correction."""
    step = scene.step
    is_run_again = step.is_look_up and len(step.tools) == 1 and step.reads & scene.turn.corrected
    is_for_code = step.reads_back_at_once or is_run_again or _was_only_corrected(scene)
    return talk.call_to_read(scene) if is_for_code else None


def _was_only_corrected(scene: Scene) -> bool:
    """Whether the last read-back's call differs from the state only by this turn's change."""
    old = scene.turn.left_read_back
    if old is None or list(scene.step.tools) != [old.name]:
        return False
    is_from_state = old.arguments.keys() <= scene.plan.fields.keys()
    return is_from_state and arguments.changes(scene, old).keys() <= scene.turn.corrected


def _model_speaks_first(scene: Scene) -> bool:
    """Whether there is something to answer or to tell before the step's question."""
    visit = scene.visit
    turn = scene.turn
    if turn.ask and turn.ask.speech.visit is visit:
        return False
    # What a look-up found is for its `say`, or for the next step's own question, to tell.
    untold = {*turn.untold.values(), *visit.untold_tools} - scene.plan.look_up_names
    if turn.cause is Cause.KEYPAD:
        # A failed tool has no name here. Digits that it turned down need no model's words.
        untold.discard("")
    if untold or visit.incomplete or turn.refused_in is visit:
        return True
    if turn.cause is Cause.KEYPAD:
        return False
    said = scene.hearing.latest().utterance
    if visit.turns:
        # Only words such as "Hello?" need no reply of their own.
        return any(word.kinds != {"neutral"} for word in said.words)
    # "Tuesday. Do you have parking?" ended the last step, and its question is still open.
    return bool(turn.ask) and not turn.speeches and _has_a_side_question(scene)


def _has_a_side_question(scene: Scene) -> bool:
    """A reply that is all one question, as "Is Friday free?" is, was taken for the answer."""
    said = scene.hearing.latest()
    rest = scene.hearing.without_questions(said)
    return bool(rest.utterance.words) and len(rest.utterance.words) < len(said.utterance.words)
