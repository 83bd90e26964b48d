"""Moves the call on when the model only talks."""

from pipecat_unmute.errors import InvalidValue
from pipecat_unmute.model import ToolCall
from pipecat_unmute.steps import (
    agreement,
    answering,
    arguments,
    calls,
    corrections,
    read_back,
    requests,
)
from pipecat_unmute.steps.actions import Check, Verdict
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.values.mentions import stem
from pipecat_unmute.values.utterance import Stance, split_words


def after_reply(scene: Scene) -> None:
    """The model has talked and called nothing."""
    turn, visit = scene.turn, scene.visit
    turn.is_unanswered = not turn.reply_spoke
    if turn.reply_spoke:
        scene.rounds, scene.acted, turn.empty_replies = 0, [], 0
    if visit.read_back:
        visit.read_back.status = "stale"
    if check := _check_for(scene):
        visit.unchecked = False
        scene.check, scene.verdict = check, None
        turn.agenda.append(check)
    else:
        _move_on(scene)


def after_check(scene: Scene, verdict: Verdict) -> None:
    """Act on a verdict, as far as the caller's words bear it out."""
    visit = scene.visit
    call = None if isinstance(verdict, str) else verdict
    if visit.step and call and call.name == "not_yet":
        corrections.take_from_check(scene, call.arguments.get("steps"))
    if visit.read_back and visit.read_back.status == "answered":
        answering.judged(scene, visit.read_back, verdict)
        return
    if call and visit.step is None and call.name in scene.plan.task_tools:
        scene.start_task(call.name)
    elif call and visit.step and call.name == "finish":
        calls.finish(scene, call, "check")
    if scene.visit is visit:
        _move_on(scene)


def _check_for(scene: Scene) -> Check | None:
    """The check that follows a reply with no call, if the caller said something new."""
    visit, step = scene.visit, scene.visit.step
    if not visit.unchecked or scene.turn.held_finish or scene.ended:
        return None
    if step is None:
        return requests.start_check(scene) if _may_want_a_task(scene) else None
    if visit.can_be_checked:
        return requests.finish_check(scene, step)
    return requests.correction_check(scene, step) if corrections.may_be_missed(scene) else None


def _move_on(scene: Scene) -> None:
    """Do what the reply and its check left undone: go back, or read the closing tool's call."""
    if scene.ended or scene.turn.due:
        return
    if scene.must_go_back:
        scene.end_step("went_back")
    elif call := call_to_read(scene):
        if scene.turn.reply_asked and model_may_ask(scene, call):
            if scene.visit.read_back:
                scene.visit.read_back.model_may_ask = False
        else:
            read_back.of_call(scene, call)


def call_to_read(scene: Scene) -> ToolCall | None:
    """The call that code can read back, unless the caller has just objected or it was tried."""
    visit, step = scene.visit, scene.visit.step
    if (
        not (step and scene.route.awaits_closing_tool(step))
        or visit.tried
        or visit.last_tool_failed
    ):
        return None
    # Before any read-back, a no may only be the answer to "Any note?".
    objections = ("no", "change", "doubt") if visit.read_back else ("change", "doubt")
    if visit.turns and _stance(scene) in objections:
        return None
    if visit.read_back is None:
        return arguments.from_state(scene, step)
    try:
        return arguments.settled(scene, step, visit.read_back.call)
    except InvalidValue:
        return None


def _stance(scene: Scene) -> Stance:
    pending = scene.visit.read_back
    if pending and pending.answers:
        return agreement.stance_on(scene, pending)
    return scene.hearing.latest().utterance.stance if pending or scene.visit.spoke else "unclear"


def model_may_ask(scene: Scene, call: ToolCall) -> bool:
    """Whether a question of the model's comes before code's read-back of this call."""
    visit, step = scene.visit, scene.visit.step
    assert step
    if visit.read_back:
        return visit.read_back.model_may_ask
    # With no `confirm` the app has left the asking to the model.
    if not step.spec.rules[call.name].confirm:
        return True
    # It may ask for each optional argument that the state lacks.
    return visit.turns < len(step.parameters[call.name].keys() - call.arguments.keys())


def _may_want_a_task(scene: Scene) -> bool:
    """Whether the words could ask for a first task. A weak model starts one on "Hello?"."""
    record, tools = scene.state.record, scene.plan.task_tools
    if record.finished or not tools or scene.visit.hand_back:
        return False
    said = scene.hearing.latest().utterance
    about = " ".join(f"{tool.name} {tool.description}" for tool in tools.values())
    topics = {stem(word) for word in split_words(about) if len(word) > 3} - {"caller", "want"}
    is_on_topic = any(stem(word.text) in topics for word in said.words)
    if said.stance == "doubt" or said.only_asks:
        return is_on_topic
    # A yes may accept the main agent's own offer.
    return is_on_topic or bool(said.unknown) or said.stance == "yes"
