"""Closing tools: when one may run, and what its result ends."""

from collections.abc import Sequence

from pipecat_unmute.errors import InvalidValue
from pipecat_unmute.model import Json, ToolCall
from pipecat_unmute.steps import arguments, keypad, read_back, saving, wording
from pipecat_unmute.steps.decisions import (
    Decision,
    EndStep,
    Forget,
    ForgetCorrections,
    MarkDone,
    Reopen,
    ReportRefusal,
    SayResult,
    StartClosingTool,
    WithdrawCall,
)
from pipecat_unmute.steps.scene import Scene, Tried
from pipecat_unmute.steps.states import ReadBackState
from pipecat_unmute.steps.visit import Correction, Proposal
from pipecat_unmute.values import template
from pipecat_unmute.values.store import only
from pipecat_unmute.values.tool_data import ToolData


def objection(scene: Scene, call: ToolCall, taken: Sequence[ToolCall]) -> str | None:
    """Why the model's call of a closing tool is refused. `taken` are the reply's earlier calls."""
    if scene.has_ended:
        return wording.CALL_ENDED
    if not scene.route.awaits_closing_tool(scene.step):
        names = ", ".join(scene.step.finish.parameters["properties"])
        return wording.ALREADY_RAN.format(tool=call.name, names=names)
    if any(scene.rule_for(other) for other in taken):
        return wording.ONE_AT_A_TIME
    if not scene.route.may_run(scene.step, call):
        return wording.STILL_IN_DOUBT
    if isinstance(scene.closing, Tried):
        return wording.ASK_BEFORE_RETRY.format(tool=call.name)
    return None


def on_call_that_waits(scene: Scene, call: ToolCall) -> list[Decision]:
    """Read a call back, unless it ignores an answer that the caller has taken back."""
    if revised := revisions(scene, call):
        return [*revised, EndStep("went_back")]
    if corrected := _corrections_by_a_look_up(scene, call):
        return [*corrected, EndStep("went_back")]
    changed = arguments.changes(scene, call).keys()
    for earlier in scene.route.earlier(scene.step):
        is_mended_by_call = not earlier.tools and not changed.isdisjoint(earlier.variables)
        if earlier.name in scene.corrections and not is_mended_by_call:
            return [EndStep("went_back")]
    # The model made the call itself, so its next reply may ask what it likes.
    asking = read_back.of_call(scene, call, model_questions=1)
    return [ForgetCorrections(list(scene.corrections)), *asking]


def revisions(scene: Scene, call: ToolCall) -> list[Reopen]:
    """The answers that a call changes, and that a look-up or some choices were based on.

    What came of the old ones is out of date, so the call cannot run as it is.
    """
    earlier = scene.route.earlier(scene.step)
    basis = {name for step in earlier if step.is_look_up for name in step.reads}
    basis.update(name for step in earlier for name in scene.route.choices.depend_on(step))
    changed = only(arguments.changes(scene, call), basis) if basis else {}
    unasked = changed.keys() - {name for step in earlier for name in step.variables}
    return [
        Reopen(step, Correction(only(changed, step.variables), by_model=True))
        for step in earlier
        if step.variables & changed.keys() or (step.is_look_up and step.reads & unasked)
    ]


def _corrections_by_a_look_up(scene: Scene, call: ToolCall) -> list[Reopen]:
    """A look-up needs no yes, so each new value in its call goes to the step that asked for it."""
    if not scene.step.is_look_up or scene.step.rules[call.name].confirm:
        return []
    changed = arguments.changes(scene, call)
    return [
        Reopen(step, Correction(only(changed, step.variables), by_model=True))
        for step in scene.route.earlier(scene.step)
        if step.variables & changed.keys() and not (step.tools or scene.route.acted_on(step))
    ]


def on_failure(scene: Scene) -> list[Decision]:
    """The tool has plainly failed. Unless code goes on by itself, the model tells the caller."""
    step = scene.step
    if step.max_attempts and scene.route.has_no_tries_left(step):
        return [Forget(scene.plan.keyed_secrets & step.reads), EndStep("failed")]
    return keypad.after_tool_failure(scene)


def on_start(scene: Scene, call: ToolCall) -> list[Decision]:
    """Start a closing tool, unless its turn was abandoned or the caller has gone on talking."""
    if scene.has_ended or scene.closing_call or call.id not in scene.turn.running:
        return []
    pending = scene.visit.read_back
    if scene.caller_is_speaking or (pending and pending.state is not ReadBackState.AGREED):
        return [WithdrawCall(call)]
    if scene.route.gates.before(scene.step):
        return [WithdrawCall(call)]
    if not scene.route.may_run(scene.step, call):
        # It was waiting for quiet when an earlier try turned out to have succeeded.
        return [WithdrawCall(call)]
    agreed: set[str] = set()
    if pending:
        # The caller has now agreed to these, whatever the tool makes of them.
        agreed = _values_read_back(scene, call).keys() - arguments.changes(scene, call)
    return [StartClosingTool(call, agreed)]


def on_success(
    scene: Scene, call: ToolCall, result: ToolData, *, must_reply: bool
) -> list[Decision]:
    """Save what the tool used and what it returned, and end the step."""
    step = scene.step
    used = _values_used(scene, call)
    # A step whose answer was corrected in the call itself need not be asked again.
    corrected = [
        MarkDone(earlier)
        for earlier in scene.route.earlier(step)
        if scene.route.is_rerun(earlier) and not earlier.variables.isdisjoint(used)
    ]
    source = result.whole if isinstance(result.whole, list) else _named(call, result.whole)
    try:
        values = used | step.read(source, scene.reader)
    except InvalidValue as error:
        return [*corrected, *_stay_open(scene, call, used, str(error))]
    ruling = saving.rule_on(scene, Proposal(values, "tool", vouched=values.keys()))
    if ruling.outcome == "refused":
        return [*corrected, *_stay_open(scene, call, used, ruling.reason)]
    decisions = [*corrected, *ruling.decisions, EndStep("finished")]
    is_outdated = step.is_look_up and scene.must_go_back
    if (line := step.rules[call.name].say) and not is_outdated:
        decisions.append(SayResult(line, _named(call, result.public), must_reply))
    return decisions


def _named(call: ToolCall, data: object) -> Json:
    """A call's arguments, with the fields of its result over them."""
    return {**call.arguments, **data} if isinstance(data, dict) else dict(call.arguments)


def _stay_open(scene: Scene, call: ToolCall, used: Json, reason: str) -> list[Decision]:
    """The tool has acted, and its result does not fit. The model ends the step with `finish`."""
    refusal = ReportRefusal(call.name, reason)
    values = only(used, used.keys() - scene.step.lists)
    if not values:
        return [refusal]
    ruling = saving.rule_on(scene, Proposal(values, "tool", vouched=values), ends_step=False)
    return [*ruling.decisions, refusal]


def _values_read_back(scene: Scene, call: ToolCall) -> Json:
    """A call's values, and the other answers of this task that its line says whole."""
    said = template.paths(scene.step.rules[call.name].confirm)
    answers = {name for earlier in scene.route.earlier(scene.step) for name in earlier.writes}
    from_state = only(scene.ledger.store.inputs(), {name for name in answers if (name,) in said})
    passed = arguments.as_values(scene, call.arguments)
    unchanged = only(scene.ledger.store.inputs(), passed.keys() - arguments.changes(scene, call))
    return from_state | passed | unchanged


def _values_used(scene: Scene, call: ToolCall) -> Json:
    """What a call that ran has changed, and the callers' unconfirmed values that it confirms."""
    record = scene.record
    from_steps = {name for name, origin in record.origins.items() if origin.source != "given"}
    unconfirmed = from_steps - set(record.confirmed)
    if scene.step.is_look_up and not scene.step.rules[call.name].confirm:
        # The caller has heard nothing of this call, so it confirms nothing.
        unconfirmed = set()
    return only(_values_read_back(scene, call), arguments.changes(scene, call).keys() | unconfirmed)
