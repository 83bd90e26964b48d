"""Builds each request to the model. Nothing here changes the call."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pipecat_unmute import limits
from pipecat_unmute.model import Json, ModelRequest, Moment, Note, Tool
from pipecat_unmute.steps import corrections, going_back, wording
from pipecat_unmute.steps.actions import Ask, Check, Speech, Summarize
from pipecat_unmute.steps.extras import with_extras
from pipecat_unmute.steps.plan import Step
from pipecat_unmute.steps.scene import Scene, Turn
from pipecat_unmute.steps.states import FinishState, StepState
from pipecat_unmute.steps.visit import Visit
from pipecat_unmute.steps.wording import quoted
from pipecat_unmute.tools import AppTool
from pipecat_unmute.values import template
from pipecat_unmute.values.secrecy import HIDDEN
from pipecat_unmute.values.store import only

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
    step = None if scene.has_ended else visit.step
    moment = _moment(scene, visit, step)
    only_finish = moment.empty_replies > 0 and scene.turn.offers_only_finish
    messages = scene.transcript.view(visit)

    # Providers cache a request's start, so what changes during a visit goes after the history.
    parts = []
    if messages and isinstance(messages[0], dict) and messages[0]["role"] == "system":
        # Google ignores this message once a system instruction is set.
        parts.append(str(messages.pop(0)["content"]))
    parts += _lead(scene, scene.speaker_of(visit))
    parts += _step_prompt(scene, visit, step) if step else _main_prompt(scene, visit)
    notes = [*(_step_notes(scene, visit, step, moment) if step else _main_notes(scene, visit))]
    if moment.empty_replies:
        notes.append(_retry_note(moment, only_finish=only_finish))
    if step and _repeats_instructions(visit, step, moment):
        notes.append(wording.OPEN.format(instructions=_instructions(scene, step)))

    messages = _well_formed(messages, is_first=not scene.transcript.latest_speech(1))
    if notes:
        messages.append(Note(role="developer", content="\n".join(notes)))

    if step:
        tools = [step.finish] if only_finish else _step_tools(scene, visit, step)
    elif visit.ends_call or scene.has_ended:
        tools = []
    else:
        tools = list(scene.task_tools.values())
    open_tools = not (only_finish or visit.ends_call)
    spec_tools: Sequence[AppTool] = ()
    if open_tools and step is visit.step:
        spec_tools = step.spec.tools if step else scene.plan.spec.tools

    request = ModelRequest("\n\n".join(parts), messages, tuple(tools), moment=moment)
    speech = Speech(visit, opens=True, is_last=visit.ends_call, results_told=len(visit.results))
    return Ask(request, tuple(spec_tools), open_tools, speech)


def preview(scene: Scene, messages: Sequence[Any]) -> Ask:
    """The request for a reply to `messages`, as if they had begun a turn."""
    visit = replace(scene.visit, turns=scene.visit.turns + 1, finish=FinishState.OFFERED)
    transcript = scene.transcript.with_messages(messages)
    return reply(replace(scene, transcript=transcript, turn=Turn(), visit=visit), visit)


def finish_check(scene: Scene) -> Check:
    """Has the caller given what the step needs? At the call's end, this is the last check."""
    step = scene.step
    visit = scene.visit
    parts = [
        *_lead(scene, scene.speaker),
        wording.DECIDE.format(instructions=_instructions(scene, step)),
    ]
    if visit.summary:
        parts.append(wording.SUMMARY.format(summary=quoted(visit.summary)))
    # Results go in the prompt, as calls among the messages would need their tools and signatures.
    if shown := [result.shown for result in visit.successes[-3:]]:
        parts.append(wording.DECIDE_RESULTS.format(results=quoted(shown)))
    if scene.route.is_rerun(step):
        parts.append(wording.REDO.format(values=_quoted_values(scene, scene.route.answers(step))))
    if not scene.has_ended:
        parts.append(wording.DECIDE_FINISH)
    if hold := scene.record.hold:
        held = wording.DECIDE_HELD if scene.has_ended else wording.HELD
        parts.append(held.format(values=quoted(hold.values)))
    elif scene.has_ended:
        parts.append(wording.DECIDE_HUNG_UP)
    finish = _finish(scene, step)
    if later := scene.extras.after(step):
        parts.append(wording.DECIDE_LATER.format(names=", ".join(later)))
    return Check(_decision_or_correction(scene, parts, finish), limits.CHECK_SECONDS)


def correction_check(scene: Scene) -> Check:
    """Did the caller take back an earlier answer? It serves a step that no check can end."""
    parts = [*_lead(scene, scene.speaker), wording.DECIDE_TAKEN_BACK]
    return Check(_decision(scene, parts, _not_yet_with_steps(scene)), limits.CHECK_SECONDS)


def start_check(scene: Scene) -> Check:
    """Has the caller asked for a task that the main agent did not start?"""
    parts = [*_lead(scene, scene.speaker), wording.DECIDE_START]
    request = _decision(scene, parts, *scene.task_tools.values(), _NOT_YET)
    return Check(request, limits.CHECK_SECONDS)


def agreement_check(scene: Scene) -> Check:
    """The caller said yes and something more. Does that take the yes away?"""
    parts = [
        *_lead(scene, scene.speaker),
        wording.DECIDE_AGREED.format(line=quoted(scene.read_back.line)),
    ]
    request = _decision_or_correction(scene, parts, _AGREED)
    return Check(request, limits.WAIT_SECONDS, agreement=True)


def summary(scene: Scene) -> Summarize:
    """The request for a summary of the call so far."""
    messages = [*scene.transcript.spoken(Visit(None)), _user(wording.SUMMARIZE_NOW)]
    return Summarize(ModelRequest(wording.SUMMARIZE, messages))


def _moment(scene: Scene, visit: Visit, step: Step | None) -> Moment:
    awaits_tool = step is not None and scene.route.awaits_closing_tool(step)
    return Moment(
        visit.step_name,
        is_opening=step is not None and scene.has_yet_to_speak(visit),
        closing_tools=tuple(step.rules) if step and awaits_tool else (),
        empty_replies=scene.turn.empty_replies if visit is scene.visit else 0,
        step_arguments=tuple(step.finish.parameters["properties"]) if step else (),
    )


def _retry_note(moment: Moment, *, only_finish: bool) -> str:
    note = f"{wording.EMPTY_NOTES[moment.empty_replies - 1]} {wording.USE_CALLER}"
    return f"{note} {wording.USE_RESULT}" if only_finish else note


def _decision_or_correction(scene: Scene, parts: list[str], tool: Tool) -> ModelRequest:
    # A small model that is offered steps to name says `not_yet` even to a plain answer.
    if not corrections.is_possible(scene):
        return _decision(scene, parts, tool, _NOT_YET)
    return _decision(scene, [*parts, wording.DECIDE_CHANGED], tool, _not_yet_with_steps(scene))


def _not_yet_with_steps(scene: Scene) -> Tool:
    properties = {"steps": _earlier_steps(scene, scene.step)}
    return replace(_NOT_YET, parameters={"type": "object", "properties": properties})


def _decision(scene: Scene, parts: list[str], *tools: Tool) -> ModelRequest:
    said = scene.transcript.spoken(scene.visit)[-limits.CHECK_MESSAGES :]
    messages = [*said, _user(wording.DECIDE_NOW)]
    return ModelRequest("\n\n".join(parts), messages, tools, must_call=True)


def _lead(scene: Scene, task: str | None) -> Iterator[str]:
    if prompt := scene.plan.prompt_of(task):
        yield _render(scene, prompt)
    today = scene.reader.today
    facts = [wording.TODAY.format(weekday=_WEEKDAYS[today.weekday()], date=today)]
    if scene.began_at:
        # The present time would change the prompt each minute, and so defeat caching.
        facts.append(wording.CLOCK.format(time=scene.began_at))
    facts.append(wording.LANGUAGE.format(language=scene.reader.language.name))
    yield " ".join(facts)
    keyed = [name for name, origin in scene.record.origins.items() if origin.source == "keypad"]
    if keyed:
        yield wording.KEYED.format(
            values=_quoted_values(scene, only(scene.ledger.store.inputs(), keyed))
        )


def _quoted_values(scene: Scene, values: Mapping[str, Any]) -> str:
    return quoted(scene.plan.without_secrets(values))


def _instructions(scene: Scene, step: Step) -> str:
    return _render(scene, step.instructions, scene.choices_to_say(step))


def _render(scene: Scene, text: str, more: Json | None = None) -> str:
    hidden = dict.fromkeys(scene.plan.keyed_secrets, HIDDEN)
    rendered = template.render(text, vars(scene.state.values) | hidden | (more or {}), quoted)
    return text if rendered == text else f"{rendered}\n{wording.QUOTES}"


def _step_prompt(scene: Scene, visit: Visit, step: Step) -> Iterator[str]:
    rules = step.rules
    yield wording.STEP.format(instructions=_instructions(scene, step))
    if scene.route.awaits_closing_tool(step):
        yield wording.END_BY_TOOL.format(tools=" or ".join(rules))
        for name, rule in rules.items():
            if rule.confirm:
                yield wording.WILL_READ_BACK.format(tool=name)
    else:
        yield wording.END_BY_FINISH
    if visit.summary:
        yield wording.SUMMARY.format(summary=quoted(visit.summary))
    if scene.route.is_rerun(step):
        yield wording.REDO.format(values=_quoted_values(scene, scene.route.answers(step)))


def _step_notes(scene: Scene, visit: Visit, step: Step, moment: Moment) -> Iterator[str]:
    if scene.route.is_in_doubt(step):
        doubt = wording.MAY_REPEAT if step.is_safe_to_repeat else wording.IN_DOUBT
        yield doubt.format(tools=" or ".join(step.rules))
    if declined := [
        name for name in scene.record.declined if name in step.variables - step.required
    ]:
        yield wording.DECLINED.format(names=", ".join(declined))
    if visit.untold_tools and scene.has_yet_to_speak(visit):
        yield wording.UNTOLD.format(tools=" and ".join(visit.untold_tools))
    if moment.is_opening and not _repeats_instructions(visit, step, moment):
        yield wording.BEGUN
    if visit is scene.visit and (hold := scene.record.hold):
        yield wording.HELD.format(values=quoted(hold.values))
    if visit.read_back:
        call = visit.read_back.call
        note = wording.NOT_SAVED if visit.read_back.proposal else wording.READ_BACK
        yield note.format(tool=call.name, values=_quoted_values(scene, call.arguments))


def _repeats_instructions(visit: Visit, step: Step, moment: Moment) -> bool:
    """A small model carries on from the last message, so an opening's order is repeated there."""
    # Long instructions would be paid for twice.
    if step.tools or not step.variables or len(step.instructions) > _SHORT_INSTRUCTIONS:
        return False
    # An answer that no check has read is to be used, and not asked for again.
    must_ask_again = moment.empty_replies > 0 and visit.state is not StepState.ANSWERED
    return moment.is_opening or must_ask_again


def _main_prompt(scene: Scene, visit: Visit) -> Iterator[str]:
    back = visit.hand_back
    if back and back.ends_call:
        goodbye = wording.GOODBYE if back.outcome == "finished" else wording.STOPPED_GOODBYE
        yield goodbye.format(task=back.task)
        return
    # An early request is built before the record shows that the task finished.
    just_ended = back.task if back and back.outcome == "finished" else None
    finished = dict.fromkeys(scene.record.finished)
    if back and just_ended and not back.ran_no_step:
        finished[just_ended] = None
    if finished:
        yield wording.FINISHED.format(tasks=", ".join(finished))
    for task in scene.record.tasks:
        if task != just_ended and task in scene.plan.steps:
            yield from _unfinished(scene, task)
    if back and back.failed_steps:
        yield wording.JUST_FAILED.format(steps=", ".join(back.failed_steps))
    if back and back.tools_not_run:
        yield wording.NOT_RUN_YET.format(tools=" and ".join(back.tools_not_run))


def _main_notes(scene: Scene, visit: Visit) -> Iterator[str]:
    back = visit.hand_back
    if back is None or back.ends_call or not scene.has_yet_to_speak(visit):
        return
    if back.outcome == "left":
        yield wording.JUST_LEFT.format(task=back.task, request=quoted(back.request or None))
    elif back.outcome != "finished":
        yield wording.STOPPED[back.outcome].format(task=back.task)
    elif back.ran_no_step:
        yield wording.NOTHING_TO_DO.format(task=back.task)
    else:
        yield wording.JUST_FINISHED.format(task=back.task)


def _unfinished(scene: Scene, task: str) -> Iterator[str]:
    done = ", ".join(scene.route.progress(task).done) or "nothing"
    left = ", ".join(step.name for step in scene.route.remaining(task))
    note = wording.HAS_FAILED if scene.route.has_failed(task) else wording.PAUSED
    yield note.format(task=task, done=done, left=left)
    if tools := scene.route.tools_not_run(task):
        yield wording.NOT_RUN_YET.format(tools=" and ".join(tools))
    if scene.route.progress(task).in_doubt:
        yield wording.TASK_IN_DOUBT.format(task=task)


def _step_tools(scene: Scene, visit: Visit, step: Step) -> list[Tool]:
    tools = []
    if visit.finish is FinishState.WITHDRAWN:
        if scene.record.hold:
            # A model that is set on calling something would otherwise leave the task.
            tools.append(Tool("ask_to_confirm", wording.CONFIRM_TOOL, step.finish.parameters))
    elif not scene.route.awaits_closing_tool(step):
        tools.append(_finish(scene, step))
    if step.can_leave:
        tools.append(_LEAVE)
    if steps := _earlier_steps(scene, step):
        schema = {"type": "object", "properties": {"steps": steps}, "required": ["steps"]}
        go_back = Tool("go_back_to_step", wording.GO_BACK_TOOL, schema)
        tools.append(with_extras(go_back, going_back.extras_of(scene, step)))
    return tools


def _finish(scene: Scene, step: Step) -> Tool:
    tool = scene.extras.finish(step)
    return scene.route.choices.in_tool(step, tool) if step.choices else tool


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


def _user(text: str) -> Note:
    return Note(role="user", content=text)
