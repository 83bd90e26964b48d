"""What the calls that code answers itself lead to."""

from collections.abc import Sequence

from pipecat_unmute import limits
from pipecat_unmute.model import ToolCall
from pipecat_unmute.steps import closing, early, finishing, going_back, read_back, wording
from pipecat_unmute.steps.decisions import Decision, EndStep, Refuse
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.steps.visit import Proposal

WAYS_OUT = ("go_back_to_step", "leave_task")


def decide(scene: Scene, calls: Sequence[ToolCall]) -> list[Decision]:
    """Take one of a reply's built-in calls. One that is simply refused gives way to the next."""
    if scene.has_ended:
        return []
    decisions: list[Decision] = []
    for call in sorted(calls, key=_priority):
        own = _decide_one(scene, call, calls)
        decisions += own
        if call.name == "ask_to_confirm" or not isinstance(own[-1], Refuse):
            break
    return decisions


def _priority(call: ToolCall) -> int:
    """A lost correction would leave a wrong value, while a lost finish is only asked again."""
    if call.name in WAYS_OUT:
        return 0
    return 2 if call.name == "finish" else 1


def _decide_one(scene: Scene, call: ToolCall, calls: Sequence[ToolCall]) -> list[Decision]:
    if scene.visit.step is None:
        return early.start_task(scene, call, "finish")
    match call.name:
        case "leave_task":
            request = str(call.arguments.get("request") or "")
            return [EndStep("left", request[: limits.MAX_VALUE_CHARS])]
        case "go_back_to_step":
            return going_back.on_call(scene, call, calls)
        case "ask_to_confirm":
            return _ask_to_confirm(scene, call)
        case "finish":
            return finishing.on_finish(scene, call, "finish")
        case _:
            return closing.on_call_that_waits(scene, call)


def _ask_to_confirm(scene: Scene, call: ToolCall) -> list[Decision]:
    hold = scene.record.hold
    if hold is None or scene.plan.secrets_in(hold.values):
        return [Refuse(call, wording.ASK_FIRST)]
    if scene.turn.reply_asked:
        return []
    return read_back.of_values(scene, Proposal(hold.values, "finish"))
