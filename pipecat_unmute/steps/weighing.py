"""Where each proposed value comes from: the caller, a tool, or nowhere."""

import re
from typing import Any, Literal

from pipecat_unmute.errors import InvalidValue
from pipecat_unmute.events import Source
from pipecat_unmute.model import Json
from pipecat_unmute.spec import Assign
from pipecat_unmute.steps import wording
from pipecat_unmute.steps.plan import Step
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.values import evidence, results, template
from pipecat_unmute.values.evidence import Exchange, Part

Backing = Literal["caller", "tool", "partly", "missing", "ruled_out"]
"""Who gave a value. `partly` is a day and a month with a year that the model chose."""

# A value is only as well backed as the weakest of its parts.
_WEAKEST_FIRST: tuple[Backing, ...] = ("ruled_out", "missing", "partly", "caller", "tool")
_FAILURE = re.compile(r"\b(denied|declined|rejected|fail|failed|invalid|wrong|incorrect|no|not)\b")


def weigh(scene: Scene, step: Step, values: Json, source: Source) -> dict[str, Backing]:
    """The backing of each value but the inferred ones.

    Raises:
        InvalidValue: One is for the step's tool to know, and is not what that returned.
    """
    exchanges = _exchanges_for(scene, source)
    assigns = (a for a in step.spec.assigns if a.variable in values and not a.inferred)
    return {
        assign.variable: _beside_tools(scene, assign, values, exchanges)
        if step.tools and not step.is_tool_input(assign.variable)
        else backing_of(scene, assign.variable, values, exchanges)
        for assign in assigns
    }


def is_aside(scene: Scene) -> bool:
    """Whether the caller's last words are no answer: a question, a doubt, a no or a mumble."""
    said = scene.hearing.latest().utterance
    return said.only_asks or said.stance in ("no", "doubt") or not said.unknown


def backing_of(
    scene: Scene, name: str, values: Json, exchanges: list[Exchange] | None = None
) -> Backing:
    """What backs one of some values, in these exchanges or else in all the latest."""
    if exchanges is None:
        exchanges = scene.hearing.exchanges()
    # Two days in a call need not be a correction: one may be the check-in and one the check-out.
    others = {n: v for n, v in scene.state.store.inputs().items() if n != name} | values
    explained = [part.value for n, value in others.items() for part in parts_of(scene, n, value)]
    found = {_backing(scene, p, exchanges, explained) for p in parts_of(scene, name, values[name])}
    return next((backing for backing in _WEAKEST_FIRST if backing in found), "caller")


def parts_of(scene: Scene, name: str, value: Any) -> list[Part]:
    """The parts of a field's value."""
    return [*evidence.parts_of(value, scene.plan.fields[name])]


def heard_instead(scene: Scene, name: str, value: Any) -> Any:
    """What the caller's last words plainly ask for in place of a value, or None."""
    parts = parts_of(scene, name, value)
    if len(parts) != 1 or isinstance(value, list | dict):
        return None
    said = scene.hearing.latest()
    if said.utterance.only_asks:
        return None
    is_wrong = {name: value} in scene.visit.declined
    heard = evidence.heard_instead(parts[0], said, scene.state.reader.today, is_wrong=is_wrong)
    return None if {name: heard} in scene.visit.declined else heard


def _exchanges_for(scene: Scene, source: Source) -> list[Exchange]:
    """The words that can be evidence for the current step's values."""
    hearing, turns = scene.hearing, scene.visit.turns
    exchanges = hearing.exchanges()
    if source != "finish":
        # A model that must choose takes "Are you open on Friday?" for an answer.
        exchanges = [Exchange(e.line, hearing.without_questions(e.answer)) for e in exchanges]
    if turns and is_aside(scene) and hearing.latest().utterance.stance != "yes":
        # After "Hang on", a model fills the name with any word that it finds in the call.
        return exchanges[-turns:]
    return exchanges


def _backing(scene: Scene, part: Part, exchanges: list[Exchange], explained: list[Any]) -> Backing:
    reader = scene.state.reader
    if part.kind in ("yes_no", "nothing"):
        # A yes names nothing, so only the step's last turns count: one for each of its values.
        step, turns = scene.visit.step, scene.visit.turns
        count = min(turns, max(len(step.variables), 1)) if step and scene.visit.spoke else 0
        latest = exchanges[-count:] if count else []
        is_said = any(evidence.answers(part, e.answer.utterance) for e in latest)
        return "caller" if is_said else "missing"
    finding = evidence.find(part, exchanges, reader, explained=explained)
    if finding in ("ruled_out", "partly"):
        return finding
    if finding == "replaced":
        return "missing"
    if finding == "found" and scene.visit.spoke:
        return "caller"
    if results.holds(scene.hearing.returned, part, reader):
        return "tool"
    return "caller" if finding == "found" else "missing"


def _beside_tools(scene: Scene, assign: Assign, values: Json, exchanges: list[Exchange]) -> Backing:
    """The caller cannot check what only a tool knows, so their yes to it is no evidence."""
    name, reader = assign.variable, scene.state.reader
    parts = parts_of(scene, name, values[name])
    data = [results.as_data(result) for result in scene.visit.results]
    if isinstance(values[name], bool):
        return _verdict(scene, assign, values, data[-1] if data else None)
    own_words = [Exchange(scene.hearing.understand(""), e.answer) for e in exchanges]
    backing = backing_of(scene, name, values, own_words)
    if known := [leaf for result in data for leaf in _named(result, assign)]:
        if not all(results.holds(known, part, reader) for part in parts):
            raise InvalidValue(wording.TOOL_KNOWS.format(name=name))
        return "ruled_out" if backing == "ruled_out" else "tool"
    # With its tool down, a price or a status must not come from the caller's "Make it 20".
    is_tools = scene.visit.last_tool_failed and any(p.kind in ("number", "choice") for p in parts)
    if backing == "missing" or (is_tools and backing != "tool"):
        raise InvalidValue(wording.NOT_FROM_TOOL.format(name=name))
    return backing


def _verdict(scene: Scene, assign: Assign, values: Json, result: Any) -> Backing:
    """A yes or no in a step with tools, such as `verified`. The latest result decides it."""
    name, value = assign.variable, values[assign.variable]
    is_said = backing_of(scene, name, values) == "caller"
    if scene.visit.last_tool_failed and not value:
        return "tool"
    if not scene.visit.results or scene.visit.last_tool_failed:
        if is_said and not value:
            return "caller"
        raise InvalidValue(wording.NOT_FROM_TOOL.format(name=name))
    if known := _named(result, assign):
        if any(str(leaf).lower() != str(value).lower() for leaf in known):
            raise InvalidValue(wording.TOOL_KNOWS.format(name=name))
        return "tool"
    # Other fields' values, as in {"premium": 200, "smoker": false}, are no verdict.
    rest = [v for path, v in results.leaves(result) if scene.plan.fields.keys().isdisjoint(path)]
    says_no = any(v is False or _FAILURE.search(str(v).lower().replace("_", " ")) for v in rest)
    says_yes = any(v is True or str(v).lower() in (name, "ok", "success") for v in rest)
    if says_no if not value else says_yes and not says_no:
        return "tool"
    if is_said and not (value and says_no):
        return "caller"
    raise InvalidValue(wording.NOT_FROM_TOOL.format(name=name))


def _named(result: Any, assign: Assign) -> list[Any]:
    """What a result holds at an `Assign`'s path, or under its name."""
    at_path = template.dig(result, assign.path)
    return [v for _, v in results.leaves(at_path)] or results.named(result, assign.variable)
