"""Closing tools: when one may run, running it once, and what its result ends."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from pipecat_unmute.errors import InvalidValue
from pipecat_unmute.events import ClosingToolStarted, Refused
from pipecat_unmute.model import Json, ToolCall
from pipecat_unmute.spec import FinishRule
from pipecat_unmute.steps import arguments, read_back, saving, wording
from pipecat_unmute.steps.actions import Say, Speech
from pipecat_unmute.steps.plan import Step
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.steps.visit import Proposal
from pipecat_unmute.values import template
from pipecat_unmute.values.language import fold
from pipecat_unmute.values.store import plain


def rule_for(scene: Scene, call: ToolCall) -> FinishRule | None:
    """The current step's rule for this call, if it is to a closing tool."""
    return scene.visit.step.spec.rules.get(call.name) if scene.visit.step else None


def objection(scene: Scene, step: Step, call: ToolCall, taken: Sequence[ToolCall]) -> str | None:
    """Why a closing tool may not run now."""
    if scene.ended:
        return wording.CALL_ENDED
    if step.name in scene.route.progress(step.task).closed:
        names = ", ".join(step.finish.parameters["properties"])
        return wording.ALREADY_RAN.format(tool=call.name, names=names)
    if any(rule_for(scene, other) for other in taken):
        return wording.ONE_AT_A_TIME
    if scene.visit.tried:
        return wording.ASK_BEFORE_RETRY.format(tool=call.name)
    return None


def propose(scene: Scene, call: ToolCall) -> None:
    """Read a call back, unless it ignores an answer that the caller has taken back."""
    step = scene.visit.step
    assert step
    changed = arguments.changes(scene, call).keys()
    reopened = _reopened(scene, step)
    if any(other.tools or changed.isdisjoint(other.variables) for other in reopened):
        scene.end_step("went_back")
    else:
        scene.corrections.clear()
        read_back.of_call(scene, call, by_model=True)


def starts(scene: Scene, call: ToolCall) -> bool:
    """Note that a closing tool is starting, unless its turn was abandoned or the caller went on."""
    visit, step, turn = scene.visit, scene.visit.step, scene.turn
    if not step or scene.ended or scene.closing or call.id not in turn.running:
        return False
    if scene.caller.speaking or (visit.read_back and visit.read_back.status != "agreed"):
        del turn.running[call.id]
        turn.due = True
        return False
    if visit.read_back:
        # The caller has now agreed to these, whatever the tool makes of them.
        for name in _values_read_back(scene, step, call).keys() - arguments.changes(scene, call):
            scene.route.provisional.pop(name, None)
    scene.closing, visit.read_back = call, None
    progress = scene.route.progress(step.task)
    progress.in_doubt = [*{*progress.in_doubt, step.name}]
    scene.forget_check()
    scene.state.emit(ClosingToolStarted(step.name, call.name))
    return True


def returned(scene: Scene, call: ToolCall, result: object, *, failed: bool) -> None:
    """End the step if the result matches its rule."""
    turn, visit, step, rule = scene.turn, scene.visit, scene.visit.step, rule_for(scene, call)
    assert step and rule
    progress, owed = scene.route.progress(step.task), turn.due
    scene.closing, visit.tried, turn.due = None, True, True
    if not failed:
        progress.in_doubt.remove(step.name)
    succeeded = not failed and _matches(rule, result)
    note_result(scene, result, succeeded=succeeded)
    if not succeeded:
        return
    progress.closed.append(step.name)
    scene.hearing.note_result(call, result)
    used = _values_used(scene, step, call)
    # A step whose answer was corrected in the call itself need not be asked again.
    for other in scene.route.earlier(step):
        if other.name in progress.redo and not other.variables.isdisjoint(used):
            scene.route.mark_done(other)
    data = plain(result)
    found = {**call.arguments, **data} if isinstance(data, dict) else data
    try:
        values = step.read(
            found if isinstance(found, dict | list) else call.arguments, scene.state.reader
        )
        saving.submit(scene, Proposal(used | values, "tool", vouched={*used, *values}))
    except InvalidValue as error:
        with suppress(InvalidValue):
            if used := {name: used[name] for name in used.keys() - step.lists}:
                saving.submit(scene, Proposal(used, "tool", vouched=used), ends_step=False)
        # The tool has acted, so it stays closed, and the model ends the step with `finish`.
        scene.state.emit(Refused(step.name, call.name, str(error)))
        return
    scene.end_step("finished")
    if rule.say:
        line = scene.line(rule.say, found if isinstance(found, dict) else call.arguments)
        # With no step to open and no newer words to answer, the line is the whole reply.
        is_reply = scene.visit.step is None and not owed
        turn.due &= not is_reply
        speech = Speech(scene.visit, opens=is_reply, is_last=is_reply and scene.visit.ends_call)
        speech.must_be_heard = line
        scene.lasting.append(Say(line, speech))


def note_result(scene: Scene, result: object, *, succeeded: bool) -> None:
    """Note a step tool's result, which the caller has yet to hear."""
    scene.visit.returned += 1
    scene.turn.after_result = "succeeded" if succeeded else "failed"
    scene.visit.last_tool_failed = not succeeded
    if succeeded:
        scene.visit.finished_early = False
        scene.visit.results.append(result)


def is_error(result: object) -> bool:
    """Whether a result reports a failure in one of the usual ways."""
    return isinstance(result, Mapping) and bool(
        result.get("error") or any(result.get(key) is False for key in ("success", "ok"))
    )


def _reopened(scene: Scene, step: Step) -> list[Step]:
    return [other for other in scene.route.earlier(step) if other.name in scene.corrections]


def _values_read_back(scene: Scene, step: Step, call: ToolCall) -> Json:
    """A call's values, and the other answers of this task that its line says whole."""
    said = template.paths(step.spec.rules[call.name].confirm)
    answers = {name for other in scene.route.earlier(step) for name in other.variables}
    inputs = scene.state.store.inputs()
    from_state = {name: inputs[name] for name in inputs if name in answers and (name,) in said}
    return from_state | arguments.as_values(scene, dict(call.arguments))


def _values_used(scene: Scene, step: Step, call: ToolCall) -> Json:
    """What the state needs in order to match a call that ran."""
    changed, confirmed = arguments.changes(scene, call), scene.state.record.confirmed
    origins = scene.state.record.origins
    return {
        name: value
        for name, value in _values_read_back(scene, step, call).items()
        if name in changed
        or not (name in confirmed or name not in origins or origins[name].source == "given")
    }


def _matches(rule: FinishRule, result: object) -> bool:
    if not rule.success:
        return result is not False and not is_error(result)
    return all(
        _loose(template.dig(result, name.split(".")))
        in map(_loose, wanted if isinstance(wanted, tuple | list | set | frozenset) else [wanted])
        for name, wanted in rule.success.items()
    )


def _loose(value: object) -> str:
    return fold(str(plain(value)))
