"""Chooses the `Screen` for a reply: what the model may say at this point of the call."""

from pipecat_unmute.steps import attempts, talk
from pipecat_unmute.steps.plan import Step
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.steps.screen import Claims, LetsThrough, Screen, is_claim
from pipecat_unmute.steps.states import Cause


def screen_for(scene: Scene) -> Screen:
    """What the next reply may say."""
    plan = scene.plan
    step = scene.visit.step
    descriptions = " ".join(plan.whens.values())
    return Screen(
        scene.phrases,
        plan.unspoken_names.union(map(str.lower, scene.app_tool_names)),
        f"{plan.prompt_of(scene.speaker)} {step.instructions if step else descriptions}",
        plan.read_backs[step.task] if step else (),
        _lets_through(scene),
        _claims(scene),
    )


def _lets_through(scene: Scene) -> LetsThrough:
    step = scene.visit.step
    if scene.has_ended or scene.turn.cause is Cause.APP:
        return "all"
    if scene.must_go_back:
        return "nothing"
    if talk.check_may_move_on(scene) or attempts.may_end_the_asking(scene):
        # The next step would then ask its own question, and one turn gets one.
        return "statements_first"
    if step is None:
        return "all"
    call = talk.call_to_read(scene)
    if call is None or not (step.rules[call.name].confirm or step.reads_back_at_once):
        return "all"
    must_tell = scene.visit.has_untold_result or scene.turn.untold or _has_a_question(scene)
    if talk.model_may_ask(scene, call):
        return "all" if must_tell else "questions"
    return "statements" if must_tell else "nothing"


def _has_a_question(scene: Scene) -> bool:
    """Whether the caller's last words, in this step or as they ended the last, want an answer."""
    said = scene.hearing.latest().utterance
    return said.asks if scene.visit.turns else said.only_asks


def _claims(scene: Scene) -> Claims:
    step = scene.visit.step
    record = scene.record
    if scene.has_ended:
        return "kept"
    if step and scene.route.awaits_closing_tool(step):
        return "dropped" if scene.visit.results else "end_the_reply"
    if scene.ledger.doubts:
        return "dropped"
    # Elsewhere "Your visit is booked for Friday" can be true, if a tool or the prompt says so.
    tasks = [step.task] if step else scene.plan.steps
    if record.finished or scene.hearing.returned or not any(map(scene.route.tools_not_run, tasks)):
        return "kept"
    if any(task.closed for task in record.tasks.values()):
        return "kept"
    return "kept" if _prompt_claims(scene, step) else "dropped"


def _prompt_claims(scene: Scene, step: Step | None) -> bool:
    """Whether the app's own prompt may have told the model of something that is done."""
    prompt = f"{scene.plan.prompt_of(scene.speaker)}, {step.spec.instructions if step else ''}"
    has_given_values = any(o.source == "given" for o in scene.record.origins.values())
    reads_them = scene.plan.prompt_reads or (step and step.prompt_reads)
    return bool(has_given_values and reads_them) or is_claim(prompt, scene.phrases)
