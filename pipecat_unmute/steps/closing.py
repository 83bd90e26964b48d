"""Closing tools: the read-back before one runs, running it once, and what its result ends."""

from collections.abc import Mapping, Sequence

from pipecat_unmute import limits
from pipecat_unmute.events import ClosingToolStarted, Refused, Source
from pipecat_unmute.models.protocol import ToolCall
from pipecat_unmute.spec import FinishRule
from pipecat_unmute.steps import template, wording
from pipecat_unmute.steps.actions import Say, Speech, Verdict
from pipecat_unmute.steps.plan import Step
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.steps.visit import ReadBack
from pipecat_unmute.values.language import fold
from pipecat_unmute.values.spoken import InvalidValue, is_absent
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
    allowed = step.parameters[call.name]
    required = [name for name in allowed if allowed[name]]
    if call.arguments.keys() - allowed or any(is_absent(call.arguments.get(n)) for n in required):
        return wording.BAD_ARGUMENTS.format(tool=call.name, required=required, allowed=[*allowed])
    for name, value in call.arguments.items():
        if len(str(value)) > limits.MAX_VALUE_CHARS:
            return wording.TOO_LONG.format(name=name, limit=limits.MAX_VALUE_CHARS)
    return None


def needs_read_back(scene: Scene, call: ToolCall) -> bool:
    """Whether the caller must hear this call first.

    A check decides whether they agreed. If it fails, a plain yes and the same call again will do.
    """
    rule, pending = rule_for(scene, call), scene.visit.read_back
    repeats = pending is not None and pending.status == "unjudged" and pending.call == call
    return bool(rule and rule.confirm) and not repeats


def read_back(scene: Scene, call: ToolCall) -> None:
    """Read a call's arguments to the caller instead of running it."""
    scene.visit.read_back = ReadBack(call, _line(scene, call))
    scene.turn.due = True


def judged(scene: Scene, pending: ReadBack, verdict: Verdict) -> ToolCall | None:
    """The call to run, if the caller agreed to a line that still holds."""
    scene.turn.due = True
    if isinstance(verdict, str):
        latest = scene.transcript.spoken(scene.visit)[-1:]
        is_yes = any(scene.state.reader.language.starts_with_yes(str(m["content"])) for m in latest)
        pending.status = "unjudged" if is_yes else "stale"
    elif verdict.name != "agreed":
        pending.status = "stale"
    elif _line(scene, pending.call) != pending.line:
        read_back(scene, pending.call)
    else:
        scene.turn.due = False
        return ToolCall(pending.call.name, pending.call.arguments)
    return None


def _line(scene: Scene, call: ToolCall) -> str:
    rule, step = rule_for(scene, call), scene.visit.step
    assert rule and rule.confirm and step
    # An argument that was left out must not be read from the state, which the tool will not get.
    return scene.line(rule.confirm, dict.fromkeys(step.parameters[call.name]) | {**call.arguments})


def starts(scene: Scene, call: ToolCall) -> bool:
    """Note that a closing tool is starting, unless its turn was abandoned."""
    visit, step = scene.visit, scene.visit.step
    if not step or scene.ended or scene.closing or call.id not in scene.turn.running:
        return False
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
    data = plain(result)
    found = {**call.arguments, **data} if isinstance(data, dict) else data
    try:
        values = step.read(
            found if isinstance(found, dict | list) else call.arguments, scene.state.reader
        )
        source: Source = "call_end" if scene.ended else "tool"
        scene.route.save(step, values, source, confirmed=not scene.ended)
    except InvalidValue as error:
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
    if succeeded:
        scene.visit.results.append(result)


def is_error(result: object) -> bool:
    """Whether a result reports a failure in one of the usual ways."""
    return isinstance(result, Mapping) and bool(
        result.get("error") or any(result.get(key) is False for key in ("success", "ok"))
    )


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
