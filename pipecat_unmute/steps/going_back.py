"""What the model's `go_back_to_step` leads to."""

from collections.abc import Sequence

from pipecat_unmute import limits
from pipecat_unmute.model import Json, ToolCall
from pipecat_unmute.steps import early, weighing, wording
from pipecat_unmute.steps.decisions import (
    Decision,
    EndStep,
    ForgetCorrections,
    ForgetOffers,
    PassOver,
    Refuse,
    Reopen,
)
from pipecat_unmute.steps.extras import Extra
from pipecat_unmute.steps.plan import Step
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.steps.visit import Correction


def extras_of(scene: Scene, step: Step) -> dict[str, Extra]:
    """The new values that the tool takes in a step."""
    return scene.extras.of_steps(scene.route.earlier(step)[-limits.NEARBY_STEPS :])


def on_call(scene: Scene, call: ToolCall, calls: Sequence[ToolCall]) -> list[Decision]:
    """Reopen the steps that the call names or has new values for. `calls` are the reply's."""
    given, unreadable = early.read(scene, call.arguments, extras_of(scene, scene.step))
    new = {step: _changed(scene, step, values) for step, values in given.items()}
    # A model repeats every value that it knows, so a step that it did not name needs evidence.
    implied = [step for step, values in new.items() if _was_just_said(scene, step, values)]
    names = call.arguments.get("steps") or [step.name for step in implied]
    named = scene.route.steps_named(scene.step, names)
    if isinstance(named, str):
        # A held value's step has not run, so its new value only takes the old one's place.
        return [*early.later_values(scene, call, "finish"), Refuse(call, named)]
    chosen = [
        step
        for step in dict.fromkeys([*named, *implied])
        if new.get(step) or step.variables.isdisjoint(scene.turn.corrected)
    ]
    if not chosen:
        return [Refuse(call, wording.ALREADY_CHANGED)]
    problems = {failure.step: failure.reason for failure in unreadable}
    # With no value from the model, each step asks for it, and what code found is not used.
    replaced = [step.name for step in chosen if new.get(step)] or list(scene.corrections)
    decisions: list[Decision] = [ForgetCorrections(replaced)]
    decisions += [PassOver(failure.dropped) for failure in unreadable]
    for step in chosen:
        if new.get(step) or step in problems:
            correction = Correction(
                new.get(step, {}), by_model=True, problem=problems.get(step, "")
            )
            decisions.append(Reopen(step, correction))
        else:
            decisions += [Reopen(step, Correction({})), ForgetCorrections([step.name])]
    return [*decisions, *_other_answers(scene, calls), EndStep("went_back")]


def _changed(scene: Scene, step: Step, values: Json) -> Json:
    repeats = scene.route.repeats
    return {name: value for name, value in values.items() if not repeats(step, {name: value})}


def _was_just_said(scene: Scene, step: Step, values: Json) -> bool:
    if not values or scene.route.acted_on(step):
        return False
    last_words = scene.hearing.exchanges()[-1:]
    return all(weighing.backing_of(scene, name, values, last_words) == "caller" for name in values)


def _other_answers(scene: Scene, calls: Sequence[ToolCall]) -> list[Decision]:
    """In "Dana, and make it Wednesday", the name waits for its step to come round again."""
    step = scene.step
    if scene.route.is_done(step):
        return []
    extras = scene.extras.of_steps([step]) | scene.extras.after(step)
    arguments = {name: value for call in calls for name, value in call.arguments.items()}
    taken = early.take(scene, arguments, extras, scene.hearing.exchanges())
    return [ForgetOffers(arguments.keys() & extras.keys()), *taken]
