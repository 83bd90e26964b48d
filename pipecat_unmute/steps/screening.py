"""Chooses the `Screen` for a reply: what the model may say at this point of the call."""

from pipecat_unmute.steps import talk
from pipecat_unmute.steps.plan import Step
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.steps.screen import Claims, LetsThrough, Screen, is_claim


def screen_for(scene: Scene) -> Screen:
    """What the next reply may say."""
    plan, step = scene.plan, scene.visit.step
    descriptions = " ".join(tool.description for tool in plan.task_tools.values())
    return Screen(
        scene.state.reader.language.phrases,
        plan.unspoken_names.union(map(str.lower, scene.app_tool_names)),
        f"{plan.spec.prompt} {step.spec.instructions if step else descriptions}",
        plan.read_backs[step.task] if step else (),
        _lets_through(scene),
        _claims(scene),
    )


def _lets_through(scene: Scene) -> LetsThrough:
    visit, step = scene.visit, scene.visit.step
    if scene.ended or step is None:
        return "all"
    if scene.must_go_back:
        return "nothing"
    call = talk.call_to_read(scene)
    if call is None or not step.spec.rules[call.name].confirm:
        return "all"
    must_tell = visit.told < visit.returned or scene.turn.untold_ids or _has_a_question(scene)
    if talk.model_may_ask(scene, call):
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
    if step and scene.route.awaits_closing_tool(step):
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
