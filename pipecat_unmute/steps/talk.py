"""Moves the call on when the model only talks, and limits what it may say meanwhile."""

from pipecat_unmute.models.protocol import ToolCall
from pipecat_unmute.spec import RESERVED_NAMES
from pipecat_unmute.steps import agreement, arguments, corrections, read_back, requests
from pipecat_unmute.steps.actions import Check
from pipecat_unmute.steps.plan import Step
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.steps.screen import Claims, LetsThrough, Screen, is_claim
from pipecat_unmute.values.mentions import stem
from pipecat_unmute.values.spoken import InvalidValue
from pipecat_unmute.values.utterance import Stance, split_words


def screen_for(scene: Scene) -> Screen:
    """What the next reply may say."""
    plan, step = scene.plan, scene.visit.step
    names = {
        *RESERVED_NAMES,
        *plan.tool_names,
        *plan.steps,
        *plan.step_names,
        *scene.app_tool_names,
    }
    descriptions = " ".join(tool.description for tool in plan.task_tools.values())
    return Screen(
        scene.state.reader.language.phrases,
        {name.lower() for name in names},
        f"{plan.spec.prompt} {step.spec.instructions if step else descriptions}",
        plan.read_backs[step.task] if step else (),
        _lets_through(scene),
        _claims(scene),
    )


def check_after(scene: Scene) -> Check | None:
    """The check that follows a reply with no call, if the caller said something new."""
    visit, step = scene.visit, scene.visit.step
    if not visit.unchecked or scene.turn.held_finish or scene.ended:
        return None
    if step is None:
        return requests.start_check(scene) if _may_want_a_task(scene) else None
    if visit.can_be_checked:
        return requests.finish_check(scene, step)
    return requests.correction_check(scene, step) if corrections.may_be_missed(scene) else None


def move_on(scene: Scene) -> None:
    """Do what the reply and its check left undone: go back, or read the closing tool's call."""
    if scene.ended:
        return
    if scene.must_go_back:
        scene.end_step("went_back")
    elif call := _call_to_read(scene):
        if scene.turn.reply_asked and _model_may_ask(scene, call):
            if scene.visit.read_back:
                scene.visit.read_back.model_may_ask = False
        else:
            read_back.of_call(scene, call)


def awaits_closing_tool(scene: Scene) -> bool:
    """Whether the current step ends by a closing tool that has yet to succeed."""
    step = scene.visit.step
    return bool(
        step and step.spec.rules and step.name not in scene.route.progress(step.task).closed
    )


def _call_to_read(scene: Scene) -> ToolCall | None:
    """The call that code can read back, unless the caller has just objected or it was tried."""
    visit, step = scene.visit, scene.visit.step
    if not (step and awaits_closing_tool(scene)) or visit.tried or visit.last_tool_failed:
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


def _model_may_ask(scene: Scene, call: ToolCall) -> bool:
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


def _lets_through(scene: Scene) -> LetsThrough:
    visit, step = scene.visit, scene.visit.step
    if scene.ended or step is None:
        return "all"
    if scene.must_go_back:
        return "nothing"
    call = _call_to_read(scene)
    if call is None or not step.spec.rules[call.name].confirm:
        return "all"
    must_tell = visit.told < visit.returned or scene.turn.untold_ids or _has_a_question(scene)
    if _model_may_ask(scene, call):
        return "all" if must_tell else "questions"
    return "statements" if must_tell else "nothing"


def _has_a_question(scene: Scene) -> bool:
    """Whether the caller's last words, in this step or as they ended the last, want an answer."""
    said = scene.hearing.latest().utterance
    return said.asks if scene.visit.turns else said.only_asks


def _claims(scene: Scene) -> Claims:
    step, plan, record = scene.visit.step, scene.plan, scene.state.record
    if scene.ended:
        return "kept"
    if awaits_closing_tool(scene):
        return "dropped" if scene.visit.returned else "end_the_reply"
    # Elsewhere "Your visit is booked for Friday" can be true, if a tool or the prompt says so.
    tasks = [step.task] if step else plan.steps
    if record.finished or scene.hearing.returned or not any(map(scene.route.tools_not_run, tasks)):
        return "kept"
    if any(task.closed or task.in_doubt for task in record.tasks.values()):
        return "kept"
    return "kept" if _prompt_claims(scene, step) else "dropped"


def _prompt_claims(scene: Scene, step: Step | None) -> bool:
    prompt = f"{scene.plan.spec.prompt}, {step.spec.instructions if step else ''}"
    has_given_values = any(o.source == "given" for o in scene.state.record.origins.values())
    reads_them = scene.plan.prompt_reads or (step and step.prompt_reads)
    return bool(has_given_values and reads_them) or is_claim(
        prompt, scene.state.reader.language.phrases
    )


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
