"""Decides what a reply's tool calls do."""

from collections.abc import Mapping, Sequence

from pipecat_unmute import limits
from pipecat_unmute.errors import InvalidValue
from pipecat_unmute.events import Refused, Source
from pipecat_unmute.model import ToolCall
from pipecat_unmute.spec import RESERVED_NAMES
from pipecat_unmute.steps import arguments, closing, read_back, saving, weighing, wording
from pipecat_unmute.steps.actions import Reply, Run
from pipecat_unmute.steps.plan import MissingValue, Step
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.steps.visit import Proposal
from pipecat_unmute.values.schema import is_secret

# A lost correction would leave a wrong value, while a lost finish is only asked again.
_FIRST = ("go_back_to_step", "leave_task")


def take(scene: Scene, reply: Reply) -> None:
    """Run the app's tools first, under the step that called them, then the built-in calls."""
    turn, visit = scene.turn, scene.visit
    turn.held_finish = None
    to_run: list[ToolCall] = []
    built_in: list[ToolCall] = []
    refused: list[tuple[ToolCall, str]] = []
    for call in reply.calls:
        try:
            call = _as_it_will_run(scene, call)
        except InvalidValue as error:
            refused.append((call, str(error)))
            continue
        if call in to_run or call in built_in:
            continue
        if reason := _objection(scene, call, [*to_run, *built_in]):
            refused.append((call, reason))
        elif _is_built_in(scene, call) or _must_wait(scene, call, reply):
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
    succeeded = not (failed or closing.is_error(result))
    if succeeded and not closes:
        scene.hearing.note_result(call, result)
    if closes:
        closing.returned(scene, call, result, failed=failed)
    elif visit.step and call.name in visit.step.tools and call.id in visit.call_ids:
        closing.note_result(scene, result, succeeded=succeeded)
    if scene.visit is not visit:
        turn.after_tools = []
    if awaited and not turn.running:
        turn.reply_spoke = False
        act(scene)


def act(scene: Scene) -> None:
    """Take the built-in calls in turn, until one moves the call on or is held."""
    turn, visit = scene.turn, scene.visit
    calls = sorted(turn.after_tools, key=lambda c: (c.name not in _FIRST, c.name == "finish"))
    turn.after_tools = []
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
        elif call.name == "ask_to_confirm":
            _ask_to_confirm(scene, call)
            return
        elif call.name != "finish":
            closing.propose(scene, call)
            return
        elif finish(scene, call, "finish"):
            return
        if scene.visit is not visit:
            return


def finish(scene: Scene, call: ToolCall, source: Source) -> bool:
    """Save or hold a finish, and say whether it was either."""
    visit, step = scene.visit, scene.visit.step
    assert step
    if scene.route.awaits_closing_tool(step):
        refuse(scene, call, wording.TOOL_FIRST.format(tools=" or ".join(step.spec.rules)))
        return False
    try:
        values = step.read(call.arguments, scene.state.reader)
    except InvalidValue as error:
        visit.incomplete = error.given if isinstance(error, MissingValue) else visit.incomplete
        # A check's finish with blanks means "not yet", and the reply has already asked.
        if not (source == "check" and isinstance(error, MissingValue)):
            _refuse_finish(scene, call, source, str(error))
        return False
    return propose(scene, call, Proposal(values, source))


def propose(scene: Scene, call: ToolCall, proposal: Proposal) -> bool:
    """Submit a finish's values and take the turn on from there. False if nothing came of it."""
    turn, visit = scene.turn, scene.visit
    try:
        outcome, proposal = saving.submit(scene, proposal)
    except InvalidValue as error:
        _refuse_finish(scene, call, proposal.source, str(error))
        return False
    match outcome:
        case "saved":
            scene.spoken_finishes = scene.spoken_finishes + 1 if turn.reply_spoke else 0
            scene.end_step("finished")
        case "early":
            refuse(scene, call, wording.ASK_FIRST)
            visit.finished_early = True
            turn.due = not turn.reply_spoke
        case "untold":
            refuse(scene, call, wording.TELL_FIRST)
            speeches = scene.on_its_way(visit)
            turn.due = not any(speech.results_told == visit.returned for speech in speeches)
            turn.held_finish = call
        case "unproven" if scene.must_go_back:
            # The caller's words were a correction, and no answer to this step.
            scene.end_step("went_back")
        case "unproven":
            # The reply has answered a side question, and the check only guessed.
            if proposal.source == "check" and visit.spoke and weighing.is_aside(scene):
                return False
            read_back.of_values(scene, proposal)
    return True


def correct(scene: Scene, step: Step) -> None:
    """Give a reopened step the new values that were in the words that reopened it."""
    new = scene.corrections.pop(step.name)
    values = scene.route.answers(step) | new
    # Newer words of the caller's, in the step itself, outrank those.
    if not new or scene.visit.turns or step.tools or not _can_be_said(scene, values):
        return
    if not scene.route.fits(step, values):
        return
    proposal = Proposal(values, "check", vouched=values.keys(), is_correction=True)
    propose(scene, ToolCall("finish", values), proposal)


def refuse(scene: Scene, call: ToolCall, reason: str) -> None:
    """Answer a call with a refusal, and have the model reply to it."""
    visit = scene.visit
    if not isinstance(call.arguments, Mapping) or len(str(call.arguments)) > limits.MAX_VALUE_CHARS:
        call = ToolCall(call.name, {}, call.id)
    visit.call_ids.add(call.id)
    scene.transcript.add_call(call, {"refused": reason}, only_for=visit)
    scene.turn.due = not scene.ended
    scene.state.emit(Refused(visit.step.name if visit.step else None, call.name, reason))


def _refuse_finish(scene: Scene, call: ToolCall, source: Source, reason: str) -> None:
    turn = scene.turn
    refuse(scene, call, reason)
    if source == "check":
        # A reply that ended on a question has asked already.
        turn.due &= not turn.reply_asked
    else:
        turn.due &= scene.visit.spoke or not turn.reply_spoke


def _ask_to_confirm(scene: Scene, call: ToolCall) -> None:
    hold = scene.state.record.hold
    if hold is None or not _can_be_said(scene, hold.values):
        refuse(scene, call, wording.ASK_FIRST)
    elif not scene.turn.reply_asked:
        read_back.of_values(scene, Proposal(hold.values, "finish"))


def _can_be_said(scene: Scene, values: Mapping[str, object]) -> bool:
    return not any(is_secret(scene.plan.fields[name]) for name in values)


def _as_it_will_run(scene: Scene, call: ToolCall) -> ToolCall:
    step = scene.visit.step
    if step and closing.rule_for(scene, call) and isinstance(call.arguments, Mapping):
        return arguments.settled(scene, step, call)
    return call


def _must_wait(scene: Scene, call: ToolCall, reply: Reply) -> bool:
    """Whether this is a closing tool's call that cannot run at once."""
    if closing.rule_for(scene, call) is None:
        return False
    return any(other.name in _FIRST for other in reply.calls) or read_back.is_needed(scene, call)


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
        offered = call.name in ("finish", "ask_to_confirm", *_FIRST, *step.tools)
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
        # The model has the correction in hand, and the step asks for it.
        scene.corrections.clear()
        scene.end_step("went_back")
