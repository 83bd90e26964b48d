"""The lines that put a closing tool's call, or values with no evidence, to the caller."""

from collections.abc import Mapping
from typing import Any

from pipecat_unmute.model import ToolCall
from pipecat_unmute.steps import arguments, attempts
from pipecat_unmute.steps.decisions import Decision, EndStep, PutToCaller, RunTools, Unconfirm
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.steps.visit import Proposal, ReadBack
from pipecat_unmute.values import template
from pipecat_unmute.values.results import leaves
from pipecat_unmute.values.spoken import is_absent


def is_needed(scene: Scene, call: ToolCall) -> bool:
    """Whether the caller must hear a closing tool's call before it runs.

    With no `confirm` they must only if an argument lacks evidence, or they have just objected.
    """
    visit = scene.visit
    if scene.step.rules[call.name].confirm or visit.read_back or scene.must_go_back:
        return True
    if scene.step.is_look_up:
        # "No, try eight" is no objection to looking.
        return not arguments.has_evidence(scene, call, arguments.changes(scene, call))
    said = scene.hearing.latest().utterance
    objects = visit.turns > 0 and (said.stance in ("no", "doubt") or said.only_asks)
    return objects or not arguments.has_evidence(scene, call, call.arguments)


def of_call(scene: Scene, call: ToolCall, *, model_questions: int = 0) -> list[Decision]:
    """Read a settled call to the caller instead of running it."""
    read_back = ReadBack(call, line_for(scene, call), model_questions=model_questions)
    # The caller who says "make it Wednesday" and hangs up no longer wants Tuesday.
    return [Unconfirm(arguments.changes(scene, call)), PutToCaller(read_back)]


def or_run(scene: Scene, call: ToolCall) -> list[Decision]:
    """Read back a call that code has made from the state, or run it if it needs no yes."""
    confirm = scene.step.rules[call.name].confirm
    if scene.step.is_look_up:
        needs_a_yes = bool(confirm)
    else:
        needs_a_yes = confirm is not False or is_needed(scene, call)
    if not (needs_a_yes or scene.visit.read_back):
        counted = attempts.on_tools(scene, [call])
        run = RunTools([call], is_the_reply=True)
        return counted if EndStep("failed") in counted else [*counted, run]
    return of_call(scene, call)


def of_values(scene: Scene, proposal: Proposal) -> list[Decision]:
    """Ask the caller whether the values that nothing vouches for are right."""
    doubtful = {name: v for name, v in proposal.values.items() if name not in proposal.vouched}
    line = _filled(scene, scene.phrases.check_line, doubtful)
    return [PutToCaller(ReadBack(ToolCall("finish", doubtful), line, proposal))]


def of_early_values(scene: Scene) -> list[Decision]:
    """Ask in one line whether the values that no step asked for are right."""
    task = scene.step.task
    fields = scene.route.to_confirm_before(task, scene.route.likely_next(task, None))
    values = {name: scene.route.answers(step)[name] for name, step in fields.items()}
    return of_values(scene, Proposal(values, "early")) if values else [EndStep("finished")]


def line_for_change(scene: Scene, values: Mapping[str, Any]) -> str:
    """The line that tells the caller which new values were taken."""
    said = _listed(scene, values, labelled=False)
    return template.render(scene.phrases.changed_line, {"values": said}, str)


def line_for(scene: Scene, call: ToolCall) -> str:
    """The rule's line, after any argument that the model chose and the line leaves out."""
    step = scene.step
    confirm = step.rules[call.name].confirm
    given = {name: value for name, value in call.arguments.items() if not is_absent(value)}
    secret = scene.plan.secrets_in(given)
    sayable = {name: value for name, value in given.items() if name not in secret}
    if not confirm:
        return _filled(scene, scene.phrases.go_ahead_line, sayable)
    said = template.paths(confirm)
    changed = arguments.changes(scene, call)
    unsaid = {
        name: value
        for name, value in sayable.items()
        if not _is_covered(name, value, said) and (name in changed or not _is_trusted(scene, name))
    }
    # An argument that was left out must not be read from the state, which the tool will not get.
    blanks = dict.fromkeys(step.parameters[call.name].keys() - secret)
    line = scene.fill_line(confirm, blanks | sayable)
    if not unsaid:
        return line
    first = _listed(scene, unsaid, labelled=True)
    return f"{first[0].upper()}{first[1:]}. {line}"


def _is_covered(name: str, value: Any, said: frozenset[tuple[str, ...]]) -> bool:
    """Whether a line says all of a value. `{{address.city}}` leaves out the street."""
    paths = (path for path, _ in leaves(value, (name,)))
    return all(any(path[: len(start)] == start for start in said) for path in paths)


def _is_trusted(scene: Scene, name: str) -> bool:
    """Whether the state's value owes nothing to the model's word alone."""
    if name not in scene.plan.fields:
        return False
    origin = scene.state.origin(name)
    is_given = origin is None or origin.source == "given"
    return is_given or scene.state.is_confirmed(name) or name in scene.hearing.from_tools


def _filled(scene: Scene, line: str, values: Mapping[str, Any]) -> str:
    said = _listed(scene, values, labelled=len(values) > 1)
    return template.render(line, {"values": said}, str).lstrip(". ")


def _listed(scene: Scene, values: Mapping[str, Any], *, labelled: bool) -> str:
    language = scene.reader.language
    fields = scene.ledger.store.model.model_fields
    parts = []
    for name, value in values.items():
        title = fields[name].title if name in fields else None
        label = title or name.replace("_", " ")
        is_choice = isinstance(value, str) and "enum" in scene.plan.fields.get(name, {})
        words = language.speak(value.replace("_", " ") if is_choice else value)
        # "Yes" or an empty list says nothing without its name.
        if labelled or isinstance(value, bool) or not words:
            words = f"{label}: {words or language.say_yes_or_no(False)}"
        parts.append(words)
    return "; ".join(parts)
