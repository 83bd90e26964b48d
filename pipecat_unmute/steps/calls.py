"""Decides what a reply's tool calls do."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pipecat_unmute import limits
from pipecat_unmute.events import Refused, Source
from pipecat_unmute.models.protocol import Json, ToolCall
from pipecat_unmute.spec import RESERVED_NAMES
from pipecat_unmute.steps import closing, wording
from pipecat_unmute.steps.actions import Reply, Run
from pipecat_unmute.steps.plan import MissingValue, Step
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.values.language import fold
from pipecat_unmute.values.spoken import InvalidValue
from pipecat_unmute.values.store import plain


def take(scene: Scene, reply: Reply) -> None:
    """Run the app's tools first, under the step that called them, then the built-in calls."""
    turn, visit = scene.turn, scene.visit
    turn.held_finish = None
    to_run: list[ToolCall] = []
    built_in: list[ToolCall] = []
    refused: list[tuple[ToolCall, str]] = []
    for call in reply.calls:
        if call in to_run or call in built_in:
            continue
        if reason := _objection(scene, call, [*to_run, *built_in]):
            refused.append((call, reason))
        elif _is_built_in(scene, call) or closing.needs_read_back(scene, call):
            built_in.append(call)
        else:
            to_run.append(call)
    for message in reply.reasoning:
        scene.transcript.add(message, None if to_run else visit)
    for call, reason in refused:
        refuse(scene, call, reason)
    turn.after_tools = built_in
    if to_run:
        run(scene, to_run)
        return
    act(scene)
    if turn.reply_spoke and turn.due and scene.visit is visit:
        # One more reply may put a refusal right. More would only repeat themselves aloud.
        turn.spoken_refusals += 1
        turn.due = turn.spoken_refusals == 1


def run(scene: Scene, calls: Sequence[ToolCall]) -> None:
    """Have the host run the app's tools."""
    step = scene.visit.step
    scene.turn.running = {call.id: call for call in calls}
    scene.visit.call_ids.update(scene.turn.running)
    if step and any(call.name in step.tools for call in calls):
        scene.route.drop_hold("tool_called_again")
    closes = next((call for call in calls if closing.rule_for(scene, call)), None)
    tools = step.spec.tools if step else scene.plan.spec.tools
    scene.turn.agenda.append(Run(calls, tuple(tools), closes))


def returned(scene: Scene, call: ToolCall, result: object, *, failed: bool, reply: bool) -> None:
    """Take in a tool's result. `reply` is whether the tool wants the model to answer it."""
    turn, visit = scene.turn, scene.visit
    closes = scene.closing and call.id == scene.closing.id
    if awaited := turn.running.pop(call.id, None):
        scene.transcript.add_call(call, result)
        turn.due |= reply and not closes
    turn.untold_ids.add(call.id)
    scene.acted += [] if failed or closes else [call]
    if closes:
        closing.returned(scene, call, result, failed=failed)
    elif visit.step and call.name in visit.step.tools and call.id in visit.call_ids:
        closing.note_result(scene, result, succeeded=not (failed or closing.is_error(result)))
    if scene.visit is not visit:
        turn.after_tools = []
    if awaited and not turn.running:
        turn.reply_spoke = False
        act(scene)


def act(scene: Scene) -> None:
    """Take the built-in calls in turn, until one moves the call on or is held."""
    turn, visit = scene.turn, scene.visit
    # A lost correction would leave a wrong value, while a lost finish is only asked again.
    calls, turn.after_tools = sorted(turn.after_tools, key=lambda c: c.name == "finish"), []
    for call in calls:
        step = visit.step
        if scene.ended:
            return
        if step is None:
            scene.start_task(call.name)
        elif call.name == "leave_task":
            request = str(call.arguments.get("request") or "")
            scene.end_step("left", request[: limits.MAX_VALUE_CHARS])
        elif call.name == "go_back_to_step":
            _go_back(scene, step, call)
        elif call.name != "finish":
            closing.read_back(scene, call)
            return
        elif finish(scene, call, "finish"):
            return
        if scene.visit is not visit:
            return


def finish(scene: Scene, call: ToolCall, source: Source) -> bool:
    """Save or hold a finish, and say whether it was either."""
    turn, visit, step = scene.turn, scene.visit, scene.visit.step
    assert step
    if step.spec.rules and step.name not in scene.route.progress(step.task).closed:
        refuse(scene, call, wording.TOOL_FIRST.format(tools=" or ".join(step.spec.rules)))
        return False
    try:
        values = step.read(call.arguments, scene.state.reader)
        is_early = not visit.spoke and not _comes_from(visit.results, call.arguments)
        is_untold = visit.told < visit.returned and not turn.finish_only
        if is_early or is_untold:
            scene.route.check(step, values)
        else:
            scene.route.save(step, values, source, confirmed=visit.spoke)
    except InvalidValue as error:
        visit.incomplete = error.given if isinstance(error, MissingValue) else visit.incomplete
        # A check's finish with blanks means "not yet", and the reply has already asked.
        if not (source == "check" and isinstance(error, MissingValue)):
            refuse(scene, call, str(error))
            turn.due &= visit.spoke or not turn.reply_spoke
        return False
    if is_early:
        refuse(scene, call, wording.ASK_FIRST)
        turn.due = not turn.reply_spoke
        if scene.caller.has_spoken and not step.tools:
            scene.route.hold(step, values)
    elif is_untold:
        refuse(scene, call, wording.TELL_FIRST)
        telling = any(speech.results_told == visit.returned for speech in scene.on_its_way(visit))
        turn.due, turn.held_finish = not telling, call
        scene.route.hold(step, values)
    else:
        scene.spoken_finishes = scene.spoken_finishes + 1 if turn.reply_spoke else 0
        scene.end_step("finished")
    return True


def refuse(scene: Scene, call: ToolCall, reason: str) -> None:
    """Answer a call with a refusal, and have the model reply to it."""
    visit = scene.visit
    if not isinstance(call.arguments, Mapping) or len(str(call.arguments)) > limits.MAX_VALUE_CHARS:
        call = ToolCall(call.name, {}, call.id)
    visit.call_ids.add(call.id)
    scene.transcript.add_call(call, {"refused": reason}, only_for=visit)
    scene.turn.due = not scene.ended
    scene.state.emit(Refused(visit.step.name if visit.step else None, call.name, reason))


def _is_built_in(scene: Scene, call: ToolCall) -> bool:
    return call.name in RESERVED_NAMES or call.name in scene.plan.steps


def _objection(scene: Scene, call: ToolCall, taken: Sequence[ToolCall]) -> str | None:
    step, plan = scene.visit.step, scene.plan
    if not isinstance(call.arguments, Mapping):
        return wording.NOT_AN_OBJECT
    if call in scene.acted:
        return wording.REPEATED.format(tool=call.name)
    if call.name in plan.steps and any(other.name in plan.steps for other in taken):
        return wording.ONE_AT_A_TIME
    if not _is_built_in(scene, call) and call.name not in plan.tool_names:
        return None
    if step:
        offered = call.name in ("finish", "leave_task", "go_back_to_step", *step.tools)
    else:
        offered = call.name in plan.task_tools or call.name in plan.main_tools
    if not offered and call.name not in scene.app_tool_names:
        return wording.NOT_OFFERED.format(tool=call.name)
    if call.name in scene.turn.ended_tasks:
        return wording.JUST_ENDED.format(task=call.name)
    if step and closing.rule_for(scene, call):
        return closing.objection(scene, step, call, taken)
    return None


def _go_back(scene: Scene, step: Step, call: ToolCall) -> None:
    if reason := scene.route.go_back(step, call.arguments.get("steps")):
        refuse(scene, call, reason)
    else:
        scene.end_step("went_back")


def _comes_from(results: Sequence[Any], arguments: Mapping[str, Any]) -> bool:
    """Whether every value can be found in what the step's tools returned."""
    found = " | ".join(_leaves(plain(results)))
    return bool(results) and all(leaf in found for leaf in _leaves(plain(arguments)))


def _leaves(value: Json | list[Any] | object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _leaves(inner)
    elif value is not None:
        yield fold(str(value))
