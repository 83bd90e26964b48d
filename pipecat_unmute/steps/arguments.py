"""A closing tool's arguments. Those named after fields of the state are read as those fields."""

from collections.abc import Collection, Mapping
from typing import Any

from pipecat_unmute.errors import InvalidValue
from pipecat_unmute.model import Json, ToolCall
from pipecat_unmute.steps import weighing, wording
from pipecat_unmute.steps.plan import bounded
from pipecat_unmute.steps.scene import Scene
from pipecat_unmute.tools import Parameter
from pipecat_unmute.values.spoken import is_absent


def settled(scene: Scene, call: ToolCall) -> ToolCall:
    """The call as it will run: in clean form, with the state's values where the model slipped.

    Raises:
        InvalidValue: An argument is missing, is not the tool's, or does not fit its field.
    """
    parameters = scene.step.parameters[call.name]
    arguments = {name: bounded(name, value) for name, value in call.arguments.items()}
    known = _known(scene, parameters)
    # An argument that is the state's value in the tool's type is not read as a new value.
    for name, value in known.items():
        if arguments.get(name) == _as_argument(scene, name, value, None, parameters[name]):
            del arguments[name]
    given = as_values(scene, arguments)
    chosen = {name: _choose(scene, name, given, known) for name in given.keys() & parameters}
    for name, value in (known | chosen).items():
        arguments[name] = _as_argument(scene, name, value, arguments.get(name), parameters[name])
    required = [name for name in parameters if parameters[name].required]
    if arguments.keys() - parameters or any(is_absent(arguments.get(name)) for name in required):
        raise InvalidValue(
            wording.BAD_ARGUMENTS.format(tool=call.name, required=required, allowed=[*parameters])
        )
    new = {name: value for name, value in chosen.items() if value != known.get(name)}
    for step in scene.plan.steps[scene.step.task]:
        scene.route.choices.check(step, new)
    scene.ledger.store.prepare(new)
    return ToolCall(call.name, arguments, call.id)


def from_state(scene: Scene) -> ToolCall | None:
    """The call of a step's one closing tool, if the state holds all that it requires."""
    tool, *other_tools = scene.step.rules
    if other_tools:
        return None
    try:
        return settled(scene, ToolCall(tool))
    except InvalidValue:
        return None


def as_values(scene: Scene, arguments: Mapping[str, Any]) -> Json:
    """The arguments that are named after fields, as those fields would save them."""
    fields = scene.plan.fields
    given = {name: v for name, v in arguments.items() if name in fields and not is_absent(v)}
    values = {name: scene.reader.read(name, value, fields[name]) for name, value in given.items()}
    return {name: value for name, value in values.items() if value is not None}


def changes(scene: Scene, call: ToolCall) -> Json:
    """The values of a settled call that the state does not hold."""
    values = as_values(scene, call.arguments)
    known = as_values(scene, _known(scene, values))
    parameters = scene.step.parameters[call.name]

    def is_the_states(name: str) -> bool:
        # A list that went to a text parameter would not read back as the same list.
        if name not in known or name not in parameters:
            return False
        as_passed = _as_argument(scene, name, known[name], None, parameters[name])
        return bool(values[name] == known[name] or call.arguments[name] == as_passed)

    return {name: value for name, value in values.items() if not is_the_states(name)}


def has_evidence(scene: Scene, call: ToolCall, names: Collection[str]) -> bool:
    """Whether these arguments of a settled call are the state's sure values, or have evidence."""
    new = changes(scene, call)
    backings = (weighing.backing_of(scene, name, new) for name in new.keys() - scene.plan.inferred)
    waiting = scene.route.provisional.keys() | scene.route.unagreed(scene.step.task).keys()
    is_provisional = not waiting.isdisjoint(names)
    return not is_provisional and all(backing in ("caller", "tool") for backing in backings)


def _known(scene: Scene, names: Collection[str]) -> Json:
    inputs = scene.ledger.store.inputs()
    return {name: inputs[name] for name in names if not is_absent(inputs.get(name))}


def _choose(scene: Scene, name: str, given: Json, known: Json) -> Any:
    """The model's value, unless it is a miscopy of the state's or of what the caller just said."""
    if given[name] == known.get(name) or name in scene.plan.inferred:
        return given[name]
    if name in known and _was_looked_up(scene, name):
        # An earlier run's price is in a tool's result too, but only the latest one holds.
        return known[name]
    backing = weighing.backing_of(scene, name, given)
    belongs_to_a_tool = name in scene.hearing.from_tools or _was_a_result(scene, name)
    if name in known and belongs_to_a_tool and backing != "tool" and _is_final(scene, name):
        return known[name]
    if backing in ("caller", "tool"):
        return given[name]
    heard = weighing.heard_instead(scene, name, given[name]) if scene.visit.is_answered else None
    if heard is not None and heard not in (known | given).values():
        return heard
    is_secret = bool(scene.plan.secrets_in([name]))
    if name in known and (is_secret or not scene.visit.is_answered):
        return known[name]
    if is_secret:
        # A secret is never read back, so nothing else would catch a wrong one.
        raise InvalidValue(wording.SAY_AGAIN.format(name=name))
    return given[name]


def _was_looked_up(scene: Scene, name: str) -> bool:
    step = scene.route.step_that_saved(name)
    is_a_result = step is not None and step.is_look_up and not step.is_tool_input(name)
    return is_a_result and _is_final(scene, name)


def _was_a_result(scene: Scene, name: str) -> bool:
    """Whether a closing tool returned a value. One that it took as an argument is the caller's."""
    origin = scene.state.origin(name)
    if origin is None or origin.source != "tool":
        return False
    steps = (step for steps in scene.plan.steps.values() for step in steps)
    return not any(step.name == origin.step and step.is_tool_input(name) for step in steps)


def _is_final(scene: Scene, name: str) -> bool:
    """Whether the caller has no say in a value: no step of theirs asks for it."""
    if name in scene.hearing.from_tools:
        return True
    saving_it = (step for step in scene.plan.steps[scene.step.task] if name in step.variables)
    return all(step.tools and not step.is_tool_input(name) for step in saving_it)


def _as_argument(scene: Scene, name: str, value: Any, given: Any, parameter: Parameter) -> Any:
    """A field's value in the type that the tool declares."""
    if parameter.is_text and isinstance(value, list | dict):
        return given if isinstance(given, str) else scene.reader.language.speak(value)
    if parameter.is_text and not isinstance(value, str):
        return str(value)
    if scene.plan.fields[name].get("format") in ("time", "date-time") and isinstance(value, str):
        # The model is told to write HH:MM, and tools expect that.
        has_seconds = value.count(":") == 2
        return value.removesuffix(":00") if has_seconds and value != given else value
    is_number = scene.plan.fields[name].get("type") == "number"
    if is_number and isinstance(value, str) and not parameter.is_text:
        return float(value)
    return value
