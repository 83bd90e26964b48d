"""Where each proposed value comes from: the caller, a tool, or nowhere."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from pipecat_unmute.errors import InvalidValue
from pipecat_unmute.events import Source
from pipecat_unmute.model import Json
from pipecat_unmute.spec import Assign
from pipecat_unmute.steps import wording
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.values import choosing, evidence, results, template
from pipecat_unmute.values.choosing import Pick
from pipecat_unmute.values.evidence import Exchange, Part
from pipecat_unmute.values.mentions import Mentions

Backing = Literal["caller", "tool", "partly", "missing", "ruled_out"]
"""Who gave a value. `partly` is a day and a month with a year that the model chose."""

# A value is only as well backed as the weakest of its parts.
_WEAKEST_FIRST: tuple[Backing, ...] = ("ruled_out", "missing", "partly", "caller", "tool")
_FAILURE = re.compile(r"\b(denied|declined|rejected|fail|failed|invalid|wrong|incorrect|no|not)\b")


class _Parts:
    """The parts of some values. They are seldom needed, and a long call has hundreds."""

    def __init__(self, scene: Scene, values: Json) -> None:
        self._scene = scene
        self._values = values

    def __contains__(self, reading: object) -> bool:
        parts = (p for name, v in self._values.items() for p in parts_of(self._scene, name, v))
        return any(part.value == reading for part in parts)


def weigh(scene: Scene, values: Json, source: Source) -> dict[str, Backing]:
    """The backing of each value but the inferred ones.

    Raises:
        InvalidValue: One is for the step's tool to know, and is not what that returned.
    """
    step = scene.step
    exchanges = _step_exchanges(scene, source)
    backings = {}
    for assign in step.assigns:
        name = assign.variable
        if name not in values or assign.inferred:
            continue
        if step.tools and not step.is_tool_input(name):
            backings[name] = _beside_tools(scene, assign, values, exchanges)
        else:
            backings[name] = backing_of(scene, name, values, exchanges)
    return backings


def fields_returned(scene: Scene) -> set[str]:
    """The open step's fields that its latest result gives, with nothing for a model to judge."""
    step = scene.step
    if not scene.visit.successes or scene.visit.last_tool_failed:
        return set()
    result = scene.visit.successes[-1].whole
    names = {assign.variable for assign in step.assigns if _named(result, assign)}
    # From a step's only tool, {"match": true} can mean nothing but its verdict.
    if len(step.tools) == 1 and [type(leaf) for _, leaf in results.leaves(result)] == [bool]:
        names |= step.variables
    return names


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
    if exchanges and (found := picked(scene, name, exchanges[-1].answer)):
        is_the_pick = values[name] in (found.value, [found.value])
        if is_the_pick or not isinstance(values[name], list):
            return "caller" if is_the_pick else "missing"
    # Two days in a call need not be a correction: one may be the check-in and one the check-out.
    others = {n: v for n, v in scene.ledger.store.inputs().items() if n != name} | values
    explained = _Parts(scene, others)
    backings = {
        _backing(scene, p, exchanges, explained) for p in parts_of(scene, name, values[name])
    }
    return next((backing for backing in _WEAKEST_FIRST if backing in backings), "caller")


def picked(scene: Scene, name: str, said: Mentions) -> Pick | None:
    """The run-time choice that some words pick, if the open step has choices for this field."""
    step = scene.visit.step
    choices = scene.route.choices.of(step, name) if step else None
    if not (choices and scene.visit.is_answered):
        return None
    schema = scene.route.choices.schema_of_one(name)
    return choosing.pick(choices, schema, said, _own_lines(scene))


def with_choices(scene: Scene, arguments: Mapping[str, Any]) -> Json:
    """The open step's arguments, with a run-time choice in place of any words for it."""
    if not scene.step.choices:
        return dict(arguments)
    return scene.route.choices.resolved(scene.step, arguments, _own_lines(scene))


def _own_lines(scene: Scene) -> list[Mentions]:
    """What the agent has said in the open step."""
    return [exchange.line for exchange in scene.hearing.exchanges()[-max(scene.visit.turns, 1) :]]


def parts_of(scene: Scene, name: str, value: Any) -> list[Part]:
    """The parts of a field's value."""
    return [*evidence.parts_of(value, scene.plan.fields[name])]


def heard_instead(scene: Scene, name: str, value: Any, *, is_wrong: bool = False) -> Any:
    """What the caller's last words plainly ask for in place of a value, or None."""
    parts = parts_of(scene, name, value)
    said = scene.hearing.latest()
    if isinstance(value, list | dict) or said.utterance.only_asks:
        return None
    if scene.visit.step and name in scene.step.choices:
        # "After two" names a choice too, so only a plain pick overrules the model.
        found = picked(scene, name, said)
        if found is None or found.value == value or {name: found.value} in scene.visit.declined:
            return None
        return found.value if choosing.is_all_of(found, said) else None
    if len(parts) != 1:
        return None
    is_wrong = is_wrong or {name: value} in scene.visit.declined
    heard = evidence.heard_instead(parts[0], said, scene.reader.today, is_wrong=is_wrong)
    return None if {name: heard} in scene.visit.declined else heard


def without_questions(scene: Scene, exchanges: list[Exchange]) -> list[Exchange]:
    """A model that must choose takes "Are you open on Friday?" for a day, so checks get these."""
    return [Exchange(e.line, scene.hearing.without_questions(e.answer)) for e in exchanges]


def without_lines(scene: Scene, exchanges: list[Exchange]) -> list[Exchange]:
    """The caller's own words, so that a yes backs nothing that only the agent said."""
    return [Exchange(scene.hearing.understand(""), e.answer) for e in exchanges]


def exchanges_for(scene: Scene, source: Source) -> list[Exchange]:
    """The latest exchanges, as far as they can back a value from this source."""
    exchanges = scene.hearing.exchanges()
    return exchanges if source == "finish" else without_questions(scene, exchanges)


def _step_exchanges(scene: Scene, source: Source) -> list[Exchange]:
    """The words that can be evidence for the current step's values."""
    turns = scene.visit.turns
    exchanges = exchanges_for(scene, source)
    if turns and is_aside(scene) and scene.hearing.latest().utterance.stance != "yes":
        # After "Hang on", a model fills the name with any word that it finds in the call.
        return exchanges[-turns:]
    return exchanges


def _backing(scene: Scene, part: Part, exchanges: list[Exchange], explained: _Parts) -> Backing:
    reader = scene.reader
    if part.kind in ("yes_no", "nothing"):
        return _backing_of_yes_or_no(scene, part, exchanges)
    finding = evidence.find(part, exchanges, reader, explained=explained)
    if finding in ("ruled_out", "partly"):
        return finding
    if finding == "replaced":
        return "missing"
    if finding == "found" and scene.visit.is_answered:
        return "caller"
    if results.holds(scene.hearing.returned, part, reader):
        return "tool"
    return "caller" if finding == "found" else "missing"


def _backing_of_yes_or_no(scene: Scene, part: Part, exchanges: list[Exchange]) -> Backing:
    """A yes names nothing, so only the step's last turns count: one for each of its values."""
    if not scene.visit.is_answered:
        return "missing"
    count = min(scene.visit.turns, max(len(scene.step.variables), 1))
    is_said = any(evidence.answers(part, e.answer.utterance) for e in exchanges[-count:])
    return "caller" if is_said else "missing"


def _beside_tools(scene: Scene, assign: Assign, values: Json, exchanges: list[Exchange]) -> Backing:
    """The caller cannot check what only a tool knows, so their yes to it is no evidence."""
    name = assign.variable
    parts = parts_of(scene, name, values[name])
    data = [result.whole for result in scene.visit.successes]
    if isinstance(values[name], bool):
        return _verdict(scene, assign, values, data[-1] if data else None)
    backing = backing_of(scene, name, values, without_lines(scene, exchanges))
    if known := [leaf for result in data for leaf in _named(result, assign)]:
        if not all(results.holds(known, part, scene.reader) for part in parts):
            raise InvalidValue(wording.TOOL_KNOWS.format(name=name))
        return "ruled_out" if backing == "ruled_out" else "tool"
    # With its tool down, a price or a status must not come from the caller's "Make it 20".
    could_be_a_price = any(part.kind in ("number", "choice") for part in parts)
    must_be_from_tool = scene.visit.last_tool_failed and could_be_a_price
    if backing == "missing" or (must_be_from_tool and backing != "tool"):
        raise InvalidValue(wording.NOT_FROM_TOOL.format(name=name))
    return backing


def _verdict(scene: Scene, assign: Assign, values: Json, result: Any) -> Backing:
    """A yes or no in a step with tools, such as `verified`. The latest result decides it."""
    name = assign.variable
    value = values[name]
    is_said = backing_of(scene, name, values) == "caller"
    if scene.visit.last_tool_failed and not value:
        return "tool"
    if not scene.visit.successes or scene.visit.last_tool_failed:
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
    result_agrees = (says_yes and not says_no) if value else says_no
    if result_agrees:
        return "tool"
    if is_said and not (value and says_no):
        return "caller"
    raise InvalidValue(wording.NOT_FROM_TOOL.format(name=name))


def _named(result: Any, assign: Assign) -> list[Any]:
    """What a result holds at an `Assign`'s path, or under its name."""
    at_path = template.dig(result, assign.path)
    return [v for _, v in results.leaves(at_path)] or results.named(result, assign.variable)
