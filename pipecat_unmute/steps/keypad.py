"""What digits from the keypad lead to. No model sees them, nor any reason that could quote them."""

from pipecat_unmute.errors import InvalidValue
from pipecat_unmute.events import Dropped
from pipecat_unmute.steps import arguments, attempts, read_back, saving
from pipecat_unmute.steps.decisions import (
    Acknowledge,
    AskQuestion,
    Decision,
    EndStep,
    Forget,
    Reopen,
    ReportRefusal,
    RunTools,
)
from pipecat_unmute.steps.scene import Entry, Scene
from pipecat_unmute.steps.states import Cause
from pipecat_unmute.steps.visit import Correction, Proposal
from pipecat_unmute.values.keys import read_keys


def on_digits(scene: Scene, digits: str) -> list[Decision]:
    """Save an entry, or ask for it again."""
    step = scene.step
    name = step.assigns[0].variable
    if step.spec.keypad is not True and len(digits) != step.spec.keypad:
        return _refuse(scene, f"{name}: it needs {step.spec.keypad} digits")
    try:
        choices = scene.route.choices.of(step, name)
        value = read_keys(name, digits, scene.plan.fields[name], scene.reader, choices)
    except InvalidValue as error:
        return _refuse(scene, str(error))
    proposal = Proposal({name: value}, "keypad", vouched=[name])
    ruling = saving.rule_on(scene, proposal, ends_step=not step.rules)
    if ruling.outcome != "saved":
        return _refuse(scene, ruling.reason)
    return [*ruling.decisions] if step.rules else [*ruling.decisions, EndStep("finished")]


def on_unused_keys() -> list[Decision]:
    """Report digits that came when no step could take them."""
    return [ReportRefusal("keypad", "digits were pressed that no step was waiting for")]


def on_hang_up(scene: Scene, digits: str) -> list[Decision]:
    """An entry that never ended may lack digits, so it is reported and not saved."""
    return [Dropped(scene.step.name, {scene.step.assigns[0].variable: digits}, "incomplete")]


def awaits_tool(scene: Scene) -> bool:
    """Whether a barge-in has come between an entry and its tool."""
    visit = scene.visit
    is_untried = scene.entry == Entry(visit, was_tried=False)
    return is_untried and not (visit.read_back or visit.declined)


def run_tool(scene: Scene) -> list[Decision]:
    """The digits are saved, so the step's closing tool can take them."""
    call = arguments.from_state(scene)
    if call is None or not scene.route.may_run(scene.step, call):
        return []
    if scene.step.rules[call.name].confirm:
        return read_back.of_call(scene, call)
    return [RunTools([call], is_the_reply=True)]


def after_tool_failure(scene: Scene) -> list[Decision]:
    """A tool has turned down what was just keyed in, here or in the step before."""
    step = scene.step
    if scene.entry and scene.entry.visit is scene.visit:
        return [Forget([step.assigns[0].variable]), *_try_again(scene)]
    if scene.turn.cause is not Cause.KEYPAD:
        return []
    keyed = [s for s in scene.route.earlier(step) if s.spec.keypad and s.variables & step.reads]
    if not (keyed and step.is_look_up):
        return []
    again = [Reopen(earlier, Correction({})) for earlier in keyed]
    forget = Forget([earlier.assigns[0].variable for earlier in keyed])
    return [*again, forget, Acknowledge(scene.phrases.try_again_line), EndStep("went_back")]


def _refuse(scene: Scene, reason: str) -> list[Decision]:
    return [ReportRefusal("keypad", reason), *(attempts.when_used_up(scene) or _try_again(scene))]


def _try_again(scene: Scene) -> list[Decision]:
    ask = [AskQuestion()] if scene.step.spec.ask else []
    return [Acknowledge(scene.phrases.try_again_line), *ask]
