"""Sorts a reply's tool calls into those that run, those that code answers, and the refused."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pipecat_unmute.errors import InvalidValue
from pipecat_unmute.model import ToolCall
from pipecat_unmute.spec import RESERVED_NAMES
from pipecat_unmute.steps import arguments, closing, read_back, wording
from pipecat_unmute.steps.built_ins import WAYS_OUT
from pipecat_unmute.steps.decisions import Refuse
from pipecat_unmute.steps.scene import Scene


@dataclass(frozen=True, repr=False)
class Triage:
    """One reply's calls, without repeats.

    Attributes:
        built_ins: The calls that code answers. A closing call that must be read back is one.
    """

    to_run: list[ToolCall] = field(default_factory=list)
    built_ins: list[ToolCall] = field(default_factory=list)
    refusals: list[Refuse] = field(default_factory=list)


def triage_calls(scene: Scene, calls: Sequence[ToolCall]) -> Triage:
    """Sort the calls, in the order that the model made them."""
    triage = Triage()
    for call in calls:
        try:
            call = _as_it_will_run(scene, call)
        except InvalidValue as error:
            triage.refusals.append(Refuse(call, str(error)))
            continue
        taken = [*triage.to_run, *triage.built_ins]
        if call in taken:
            continue
        if reason := _objection(scene, call, taken):
            triage.refusals.append(Refuse(call, reason))
        elif _is_built_in(scene, call) or _must_wait(scene, call, calls):
            triage.built_ins.append(call)
        else:
            triage.to_run.append(call)
    return triage


def _as_it_will_run(scene: Scene, call: ToolCall) -> ToolCall:
    if scene.rule_for(call) and isinstance(call.arguments, Mapping):
        return arguments.settled(scene, call)
    return call


def _must_wait(scene: Scene, call: ToolCall, calls: Sequence[ToolCall]) -> bool:
    """Whether this is a closing tool's call that cannot run at once."""
    if scene.rule_for(call) is None:
        return False
    if any(other.name in WAYS_OUT for other in calls) or closing.revisions(scene, call):
        return True
    return read_back.is_needed(scene, call)


def _is_built_in(scene: Scene, call: ToolCall) -> bool:
    return call.name in RESERVED_NAMES or call.name in scene.plan.steps


def _objection(scene: Scene, call: ToolCall, taken: Sequence[ToolCall]) -> str | None:
    tasks = scene.plan.steps.keys()
    if not isinstance(call.arguments, Mapping):
        return wording.NOT_AN_OBJECT
    if call in scene.calls_already_run:
        return wording.REPEATED.format(tool=call.name)
    if call.name in tasks and any(other.name in tasks for other in taken):
        return wording.ONE_AT_A_TIME
    step = scene.visit.step
    if step and call.name == "leave_task" and not step.can_leave:
        return wording.CANNOT_LEAVE
    if not _is_offered(scene, call) or (step and scene.route.gates.before(step)):
        return wording.NOT_OFFERED.format(tool=call.name)
    if call.name in scene.turn.ended_tasks:
        return wording.JUST_ENDED.format(task=call.name)
    if scene.rule_for(call):
        return closing.objection(scene, call, taken)
    return None


def _is_offered(scene: Scene, call: ToolCall) -> bool:
    plan = scene.plan
    is_ours = _is_built_in(scene, call) or call.name in plan.tool_names
    # The host may have tools that the spec knows nothing of, so an unknown name is left to it.
    if not is_ours or call.name in scene.app_tool_names:
        return True
    if step := scene.visit.step:
        return call.name in ("finish", "ask_to_confirm", *WAYS_OUT, *step.tools)
    return call.name in scene.task_tools or call.name in plan.main_tools
