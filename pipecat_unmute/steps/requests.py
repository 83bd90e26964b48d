"""Builds each request to the model. Nothing here changes the call."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

from pipecat_unmute import limits
from pipecat_unmute.model import Json, ModelRequest, Tool
from pipecat_unmute.steps import corrections, wording
from pipecat_unmute.steps.actions import Ask, Check, Speech, Summarize
from pipecat_unmute.steps.plan import Step
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.steps.visit import ReadBack, Turn, Visit
from pipecat_unmute.steps.wording import quoted
from pipecat_unmute.values import template

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_SHORT_INSTRUCTIONS = 200
_NOT_YET = Tool("not_yet", wording.NOT_YET_TOOL)
_AGREED = Tool("agreed", wording.AGREED_TOOL)
_LEAVE = Tool(
    "leave_task",
    wording.LEAVE_TOOL,
    {
        "type": "object",
        "properties": {"request": {"type": "string", "description": wording.LEAVE_REQUEST}},
    },
)


def reply(scene: Scene, visit: Visit) -> Ask:
    """The request for a reply in a visit, which may be one that has not begun."""
    # Once settling has begun nothing can be saved, so the model is left only to talk.
    step, turn = None if scene.ended else visit.step, scene.turn
    is_retry = visit is scene.visit and turn.empty_replies > 0
    finish_only = is_retry and turn.finish_only
    messages = scene.transcript.view(visit)
    # The parts that change least come first, so that providers can cache them.
    parts = []
    if messages and isinstance(messages[0], dict) and messages[0]["role"] == "system":
        # Google ignores this message once a system instruction is set.
        parts.append(str(messages.pop(0)["content"]))
    parts += _lead(scene)
    parts += _step_prompt(scene, visit, step) if step else _main_prompt(scene, visit)
    if is_retry:
        note = wording.EMPTY_NOTES[turn.empty_replies - 1]
        parts.append(" ".join([note, wording.USE_CALLER, *[wording.USE_RESULT] * finish_only]))

    spec_tools = tuple(visit.step.spec.tools if visit.step else scene.plan.spec.tools)
    if step:
        tools = [step.finish] if finish_only else _step_tools(scene, visit, step)
    else:
        tools = [] if visit.ends_call or scene.ended else [*scene.plan.task_tools.values()]
    is_open = not (finish_only or visit.ends_call)
    messages = _well_formed(messages, is_first=not scene.transcript.latest_speech(1))
    if step and (order := _opening_note(scene, visit, step)):
        messages.append({"role": "developer", "content": order})
    request = ModelRequest("\n\n".join(parts), messages, tuple(tools))
    speech = Speech(visit, opens=True, is_last=visit.ends_call, results_told=visit.returned)
    return Ask(request, spec_tools if is_open and step is visit.step else (), is_open, speech)


def preview(scene: Scene, messages: Sequence[Any]) -> Ask:
    """The request for a reply to `messages`, as if they had begun a turn."""
    future = copy(scene)
    future.transcript, future.turn = copy(scene.transcript), Turn()
    future.transcript.replace(messages)
    future.visit = replace(scene.visit, turns=scene.visit.turns + 1, finished_early=False)
    return reply(future, future.visit)


def finish_check(scene: Scene, step: Step) -> Check:
    """Has the caller given what the step needs? At the call's end, this is the last decision."""
    visit, hold = scene.visit, scene.state.record.hold
    parts = [*_lead(scene), wording.DECIDE.format(instructions=_instructions(scene, step))]
    if visit.summary:
        parts.append(wording.SUMMARY.format(summary=quoted(visit.summary)))
    # Results go in the prompt, as calls among the messages would need their tools and signatures.
    if visit.results:
        parts.append(wording.DECIDE_RESULTS.format(results=quoted(visit.results[-3:])))
    if step.name in scene.route.progress(step.task).redo:
        parts.append(wording.REDO.format(values=quoted(scene.route.answers(step))))
    if not scene.ended:
        parts.append(wording.DECIDE_FINISH)
    if hold:
        held = wording.DECIDE_HELD if scene.ended else wording.HELD
        parts.append(held.format(values=quoted(hold.values)))
    elif scene.ended:
        parts.append(wording.DECIDE_HUNG_UP)
    return _with_corrections(scene, step, parts, limits.CHECK_SECONDS, step.finish)


def correction_check(scene: Scene, step: Step) -> Check:
    """Did the caller take back an earlier answer? It serves a step that no check can end."""
    parts = [*_lead(scene), wording.DECIDE_TAKEN_BACK]
    not_yet = _not_yet(scene, step)
    return Check(_decision(scene, parts, not_yet), limits.CHECK_SECONDS)


def start_check(scene: Scene) -> Check:
    """Has the caller asked for a task that the main agent did not start?"""
    parts = [*_lead(scene), wording.DECIDE_START]
    request = _decision(scene, parts, *scene.plan.task_tools.values(), _NOT_YET)
    return Check(request, limits.CHECK_SECONDS)


def agreement_check(scene: Scene, step: Step, read_back: ReadBack) -> Check:
    """The caller said yes and something more. Does that take the yes away?"""
    parts = [*_lead(scene), wording.DECIDE_AGREED.format(line=quoted(read_back.line))]
    check = _with_corrections(scene, step, parts, limits.WAIT_SECONDS, _AGREED)
    return replace(check, agreement=True)


def summary(scene: Scene) -> Summarize:
    """The request for a summary of the call so far."""
    messages = [*scene.transcript.spoken(Visit(None)), _user(wording.SUMMARIZE_NOW)]
    return Summarize(ModelRequest(wording.SUMMARIZE, messages))


def _with_corrections(
    scene: Scene, step: Step, parts: list[str], seconds: float, tool: Tool
) -> Check:
    # A small model that is offered steps to name says `not_yet` even to a plain answer.
    if not corrections.is_possible(scene):
        return Check(_decision(scene, parts, tool, _NOT_YET), seconds)
    parts.append(wording.DECIDE_CHANGED)
    return Check(_decision(scene, parts, tool, _not_yet(scene, step)), seconds)


def _not_yet(scene: Scene, step: Step) -> Tool:
    if steps := _earlier_steps(scene, step):
        return replace(_NOT_YET, parameters={"type": "object", "properties": {"steps": steps}})
    return _NOT_YET


def _decision(scene: Scene, parts: list[str], *tools: Tool) -> ModelRequest:
    said = scene.transcript.spoken(scene.visit)[-limits.CHECK_MESSAGES :]
    messages = [*said, _user(wording.DECIDE_NOW)]
    return ModelRequest("\n\n".join(parts), messages, tools, must_call=True)


def _lead(scene: Scene) -> Iterator[str]:
    if scene.plan.spec.prompt:
        yield _render(scene, scene.plan.spec.prompt)
    today = scene.state.reader.today
    yield wording.TODAY.format(weekday=_WEEKDAYS[today.weekday()], date=today)


def _instructions(scene: Scene, step: Step) -> str:
    return _render(scene, step.spec.instructions)


def _render(scene: Scene, text: str) -> str:
    rendered = template.render(text, vars(scene.state.values), quoted)
    return text if rendered == text else f"{rendered}\n{wording.QUOTES}"


def _step_prompt(scene: Scene, visit: Visit, step: Step) -> Iterator[str]:
    progress, rules = scene.route.progress(step.task), step.spec.rules
    yield wording.STEP.format(instructions=_instructions(scene, step))
    if scene.route.awaits_closing_tool(step):
        yield wording.END_BY_TOOL.format(tools=" or ".join(rules))
        yield from (wording.WILL_READ_BACK.format(tool=n) for n, r in rules.items() if r.confirm)
    else:
        yield wording.END_BY_FINISH
    if visit.summary:
        yield wording.SUMMARY.format(summary=quoted(visit.summary))
    if step.name in progress.redo:
        yield wording.REDO.format(values=quoted(scene.route.answers(step)))
    if step.name in progress.in_doubt:
        yield wording.IN_DOUBT.format(tools=" or ".join(rules))
    if scene.has_yet_to_speak(visit):
        yield wording.BEGUN
    if visit is scene.visit and (hold := scene.state.record.hold):
        yield wording.HELD.format(values=quoted(hold.values))
    if visit.read_back:
        call = visit.read_back.call
        note = wording.NOT_SAVED if visit.read_back.proposal else wording.READ_BACK
        yield note.format(tool=call.name, values=quoted(call.arguments))


def _opening_note(scene: Scene, visit: Visit, step: Step) -> str | None:
    """A small model carries on from the last message, so an opening's order is repeated there."""
    # An answer that no check has read is to be used, and not asked for again.
    is_retry = visit is scene.visit and scene.turn.empty_replies > 0 and not visit.unchecked
    if step.tools or not step.variables or not (is_retry or scene.has_yet_to_speak(visit)):
        return None
    # Long instructions would be paid for twice.
    if len(step.spec.instructions) > _SHORT_INSTRUCTIONS:
        return None
    return wording.OPEN.format(instructions=_instructions(scene, step))


def _main_prompt(scene: Scene, visit: Visit) -> Iterator[str]:
    record, back = scene.state.record, visit.hand_back
    if back and back.ends_call:
        yield wording.GOODBYE.format(task=back.task)
        return
    # An early request is built before the record shows that the task finished.
    is_news = scene.has_yet_to_speak(visit)
    just = [back.task] if back and back.request is None and is_news else []
    if finished := [task for task in record.finished if task not in just]:
        yield wording.FINISHED.format(tasks=", ".join(finished))
    for task in (task for task in record.tasks if task not in just and task in scene.plan.steps):
        yield from _unfinished(scene, task)
    if just:
        yield wording.JUST_FINISHED.format(task=just[0])
    elif back and is_news:
        yield wording.JUST_LEFT.format(task=back.task, request=quoted(back.request or None))
    if back and back.failed_steps:
        yield wording.JUST_FAILED.format(steps=", ".join(back.failed_steps))
    if back and back.tools_not_run:
        yield wording.NOT_RUN_YET.format(tools=" and ".join(back.tools_not_run))


def _unfinished(scene: Scene, task: str) -> Iterator[str]:
    progress = scene.route.progress(task)
    left = [step.name for step in scene.plan.steps[task] if step.name not in progress.done]
    done = ", ".join(progress.done) or "nothing"
    yield wording.PAUSED.format(task=task, done=done, left=", ".join(left))
    if tools := scene.route.tools_not_run(task):
        yield wording.NOT_RUN_YET.format(tools=" and ".join(tools))


def _step_tools(scene: Scene, visit: Visit, step: Step) -> list[Tool]:
    can_finish = not scene.route.awaits_closing_tool(step)
    tools = [step.finish, _LEAVE] if can_finish and not visit.finished_early else [_LEAVE]
    if visit.finished_early and scene.state.record.hold:
        # A model that is set on calling something would otherwise leave the task.
        tools.insert(0, Tool("ask_to_confirm", wording.CONFIRM_TOOL, step.finish.parameters))
    if steps := _earlier_steps(scene, step):
        schema = {"type": "object", "properties": {"steps": steps}, "required": ["steps"]}
        tools.append(Tool("go_back_to_step", wording.GO_BACK_TOOL, schema))
    return tools


def _earlier_steps(scene: Scene, step: Step) -> Json | None:
    names = [other.name for other in scene.route.earlier(step)]
    return {"type": "array", "items": {"type": "string", "enum": names}} if names else None


def _well_formed(messages: list[Any], *, is_first: bool) -> list[Any]:
    """Newer Gemini and Claude models reject a request that opens on a call or ends on a reply."""
    chat = [m for m in messages if isinstance(m, dict) and m["role"] not in ("system", "developer")]
    if chat and chat[0].get("tool_calls"):
        messages.insert(0, _user(wording.NO_NEW_WORDS))
    if not chat and is_first:
        messages.append(_user(wording.NO_WORDS_YET))
    elif not chat or chat[-1]["role"] == "assistant":
        messages.append(_user(wording.NO_NEW_WORDS))
    return messages


def _user(text: str) -> dict[str, str]:
    return {"role": "user", "content": text}
