"""A spec checked against a state's model, with what every call needs worked out once."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_json

from pipecat_unmute import limits
from pipecat_unmute.errors import InvalidValue, SpecError
from pipecat_unmute.model import Json, Tool
from pipecat_unmute.spec import (
    RESERVED_NAMES,
    AgentSpec,
    Assign,
    Condition,
    FinishRule,
    Node,
    Repeat,
    TaskGroupSpec,
    TaskSpec,
    assigns_of,
    groups_of,
    name_of,
    non_blocking_names,
    rules_of,
    start_name,
    steps_of,
)
from pipecat_unmute.steps import wording
from pipecat_unmute.tools import parameters_of, tool_name
from pipecat_unmute.values import template
from pipecat_unmute.values.evidence import kinds_of
from pipecat_unmute.values.keys import can_be_keyed
from pipecat_unmute.values.language import Language
from pipecat_unmute.values.schema import field_schemas, portable
from pipecat_unmute.values.secrecy import HIDDEN, secret_fields
from pipecat_unmute.values.spoken import Reader, is_absent, property_named
from pipecat_unmute.values.store import NOT_DATA, plain


class MissingValue(InvalidValue):
    """A required value that was not given. `given` holds the others."""

    def __init__(self, message: str, given: Json) -> None:
        super().__init__(message)
        self.given = given


@dataclass(frozen=True, eq=False)
class Loop:
    """A `Repeat` in its group.

    Attributes:
        places: The indexes of its steps.
        parts: The fields that make up one item of `into`.
    """

    again: Condition
    into: str | None
    places: range
    parts: frozenset[str]


class Step:
    """One step of one group.

    Attributes:
        key: Its name in the record, which no other task's step has.
        gates: The task and the step, as far as they have a `requires`.
        is_look_up: Its closing tools are repeatable. `acts` is whether it has others.
        writes: Its variables, and the list that its loop makes of them.
        instructions: What the model is told. A step with none of its own gets some.
        variables: The fields that it saves. It appends to `lists`, and the model judges `inferred`.
        rules: Its closing tools' rules, by tool name.
        prompt_reads: The fields that its instructions and its fixed opening read.
        reads: Those, and the fields that its closing tools and their lines use.
        finish: The `finish` tool, with this step's values as its parameters.
    """

    def __init__(
        self,
        spec: TaskSpec,
        group: TaskGroupSpec,
        model: type[BaseModel],
        index: int,
        loop: Loop | None,
    ) -> None:
        fields = field_schemas(model)
        self.spec = spec
        self.name = spec.name
        self.task = group.name
        self.key = f"{group.name}/{spec.name}"
        self.index = index
        self.loop = loop
        self.is_blocking = spec.name not in non_blocking_names(group)
        self.can_leave = spec.can_leave and group.can_leave
        self.max_attempts = spec.max_attempts or group.max_attempts
        self.on_fail = name_of(spec.on_fail or group.on_fail or "return")
        has_own_gate = spec.requires and spec.requires is not group.requires
        self.gates: list[Node] = [group] if group.requires else []
        self.gates += [spec] if has_own_gate else []
        self.assigns = assigns_of(spec)
        self.variables = frozenset(assign.variable for assign in self.assigns)
        self.required = frozenset(assign.variable for assign in self.assigns if not assign.optional)
        self.lists = frozenset(assign.variable for assign in self.assigns if assign.append)
        self.inferred = frozenset(assign.variable for assign in self.assigns if assign.inferred)
        self.writes = self.variables | {loop.into} if loop and loop.into else self.variables
        self.choices = {a.variable: a.choices for a in self.assigns if a.choices}
        self.rules = rules_of(spec)
        self.is_look_up = any(rule.repeatable for rule in self.rules.values())
        self.acts = bool(self.rules) and not self.is_look_up
        self.is_safe_to_repeat = any(rule.safe_to_repeat for rule in self.rules.values())
        self.reads_back_at_once = bool(self.rules) and not (spec.instructions or spec.ask)
        self.tools = {tool_name(tool): tool for tool in spec.tools}
        self.parameters = {name: parameters_of(tool) for name, tool in self.tools.items()}
        self._fields = fields

        self.instructions = self._instructions(secret_fields(model))
        self.prompt_reads = template.names(self.instructions, spec.announce, spec.ask)
        if self.choices and "choices" not in fields:
            self.prompt_reads -= {"choices"}
        _check_names(self.name, self.variables | self.prompt_reads, fields)
        acts_on: set[str] = set()
        for name, rule in self.rules.items():
            allowed = self.parameters[name].keys()
            _check_names(self.name, template.names(rule.confirm), [*allowed, *fields])
            self._check_read_back(name, rule)
            acts_on |= allowed | template.names(rule.confirm, rule.say)
        if self.is_look_up and acts_on.isdisjoint(fields.keys() - self.variables):
            # It takes what it needs from the state itself, so any earlier answer may matter.
            acts_on |= {a.variable for s in steps_of(group)[:index] for a in assigns_of(s)}
        # What an ordinary tool found, such as a verdict on an id, holds only for its arguments.
        checked = {name for parameters in self.parameters.values() for name in parameters}
        self.reads = self.prompt_reads | acts_on | (checked - self.variables)
        self._check_keypad()

        for name in self.lists:
            if fields[name].get("type") != "array":
                raise SpecError(f"Task {self.name!r}: to append, make {name!r} a list.")
        properties = {argument_of(a): portable(fields[a.variable]) for a in self.assigns}
        required = [argument_of(assign) for assign in self.assigns if not assign.optional]
        schema = {"type": "object", "properties": properties, "required": required}
        self.finish = Tool("finish", wording.FINISH_TOOL, schema)

    @property
    def is_dispensable(self) -> bool:
        """Whether its task carries on when it fails, or its value is declined."""
        is_optional = self.variables and not (self.required or self.rules)
        return not self.spec.on_fail and bool(is_optional or not self.is_blocking)

    def is_tool_input(self, variable: str) -> bool:
        """Whether one of the step's tools takes this value, which shows that it is the caller's."""
        return any(variable in parameters for parameters in self.parameters.values())

    def reads_back(self, variable: str) -> bool:
        """Whether the caller hears the whole of this value before any of its closing tools runs."""
        rules = self.rules.values()
        return bool(rules) and all((variable,) in template.paths(rule.confirm) for rule in rules)

    def covers(self, variable: str) -> bool:
        """Whether a yes to its read-back confirms a value. An unconfirmed argument is said too."""
        return self.acts and all(
            variable in self.parameters[name] or (variable,) in template.paths(rule.confirm)
            for name, rule in self.rules.items()
        )

    def read(self, result: object, reader: Reader, defaults: Json | None = None) -> Json:
        """The clean values in a result, by variable. `defaults` stand in for absent ones.

        Raises:
            InvalidValue: One is missing, too long or cannot be read.
        """
        values = dict(defaults or {})
        missing = []
        for assign in self.assigns:
            name = argument_of(assign)
            value = template.dig(result, assign.path)
            if value is None and isinstance(result, Mapping):
                # The key may be spelled another way, as "Day" is for "day".
                known = {name: self._fields[assign.variable]}
                value = next((v for k, v in result.items() if property_named(str(k), known)), None)
            if not is_absent(value):
                value = reader.read(name, bounded(name, value), self._fields[assign.variable])
            if not is_absent(value) and value != {}:
                values[assign.variable] = value
            elif not assign.optional and assign.variable not in values:
                missing.append(wording.MISSING.format(name=name))
        if missing:
            raise MissingValue("; ".join(missing), values)
        return values

    def _instructions(self, secrets: Collection[str]) -> str:
        spec = self.spec
        parts = [spec.instructions] if spec.instructions else []
        if spec.ask:
            parts.append(wording.ASK.format(question=template.without(spec.ask, secrets)))
        if self.rules and not spec.instructions:
            parts.append(wording.CALL.format(tools=" or ".join(self.rules)))
            names = dict.fromkeys(name for tool in self.rules for name in self.parameters[tool])
            shown = [name for name in names if name in self._fields and name not in secrets]
            if shown:
                values = ", ".join(f"{name}={{{{{name}}}}}" for name in shown)
                parts.append(wording.KNOWN.format(values=values))
        return "\n".join(parts)

    def _check_keypad(self) -> None:
        if not self.spec.keypad:
            return
        name = self.assigns[0].variable
        if not (self.choices or can_be_keyed(self._fields[name])):
            raise SpecError(
                f"Task {self.name!r}: digits cannot give {name!r}. Make it a str or an int."
            )
        for tool in self.rules:
            required = {p for p, parameter in self.parameters[tool].items() if parameter.required}
            if name not in self.parameters[tool] or required - self._fields.keys():
                raise SpecError(
                    f"Task {self.name!r}: to run on the digits, {tool!r} must take {name!r}, and "
                    "require nothing but fields of the state."
                )

    def _check_read_back(self, tool: str, rule: FinishRule) -> None:
        said = template.names(rule.confirm)
        for name, parameter in self.parameters[tool].items():
            if rule.confirm and parameter.required and name not in {*said, *self._fields}:
                raise SpecError(
                    f"Task {self.name!r}: the caller would agree to {tool!r} without hearing "
                    f"its {name!r}. Add {{{{{name}}}}} to confirm, or name the parameter after a "
                    "field of the state."
                )


class Plan:
    """Every step of a spec, by task.

    Attributes:
        kinds: What each field can hold: each kind of value, with its choices.
        groups: Each task as a group, and `loops` its loops.
        keyed_secrets: The secret fields that a keypad fills, which no prompt shows.
        whens: When the main agent should start each task that it can.
        tool_names: Every tool that the spec offers somewhere, and `closing_names` the closing ones.
        unspoken_names: The names of tools, tasks and steps, which are not for the caller's ears.
        read_backs: The `confirm` lines of each task.
    """

    def __init__(self, spec: AgentSpec, model: type[BaseModel]) -> None:
        fields = field_schemas(model)
        groups = groups_of(spec)
        self.spec = spec
        self.fields = fields
        self.kinds = {
            name: {(part.kind, part.options) for part in kinds_of(schema)}
            for name, schema in fields.items()
        }
        self._fields_of_kind = Counter(kind for kinds in self.kinds.values() for kind in kinds)
        self.start = start_name(spec)
        self.prompt_reads = template.names(spec.prompt)
        _check_names("the main agent", self.prompt_reads, fields)
        self.groups = {group.name: group for group in groups}
        self.steps = {group.name: _steps_of(group, model) for group in groups}
        self.loops = {
            task: tuple(dict.fromkeys(step.loop for step in steps if step.loop))
            for task, steps in self.steps.items()
        }
        for group in groups:
            _check_names(group.name, template.names(group.prompt), fields)
        self.whens = {group.name: group.when for group in groups if group.when}
        self.secret_names = secret_fields(model)
        self.main_tools = {tool_name(tool): tool for tool in spec.tools}
        every = [step for steps in self.steps.values() for step in steps]
        self.steps_by_name: dict[str, list[Step]] = {}
        for step in every:
            self.steps_by_name.setdefault(step.name, []).append(step)
        step_tools = {name for step in every for name in step.tools}
        self.tool_names = step_tools | self.main_tools.keys() | {"leave_task", "go_back_to_step"}
        self.look_up_names = {name for step in every if step.is_look_up for name in step.rules}
        self.keyed_secrets = self.secret_names & {
            s.assigns[0].variable for s in every if s.spec.keypad
        }
        self.closing_names = {name for step in every for name in step.rules}
        self.inferred = frozenset(name for step in every for name in step.inferred)
        names = (*RESERVED_NAMES, *self.tool_names, *self.steps, *(step.name for step in every))
        self.unspoken_names = frozenset(map(str.lower, names))
        self.read_backs = {
            task: [rule.confirm for s in steps for rule in s.rules.values() if rule.confirm]
            for task, steps in self.steps.items()
        }
        plain_tools = {name for step in every for name in step.tools.keys() - step.rules.keys()}
        if clash := self.closing_names & (plain_tools | self.main_tools.keys()):
            raise SpecError(
                f"The closing tool {min(clash)!r} is also offered with no FinishRule, where "
                "nothing would stop a second run. Remove it there, or give it another name."
            )
        if clash := step_tools & self.steps.keys():
            raise SpecError(f"Task {min(clash)!r}: a tool has the same name. Rename one of them.")

    def prompt_of(self, task: str | None) -> str:
        """The prompt that leads the requests of a task, or of the main agent."""
        own = self.groups[task].prompt if task else None
        return self.spec.prompt if own is None else own

    def language_of(self, task: str | None) -> Language:
        """The language of a task, or of the main agent. The app's phrases are for the latter."""
        main = Language.of(self.spec.language, self.spec.phrases)
        tag = self.groups[task].language if task else None
        if tag is None:
            return main
        return Language.of(tag, self.spec.phrases if Language.of(tag).code == main.code else None)

    def has_rival(self, name: str) -> bool:
        """Whether words that give a value for this field could as well give another's."""
        return any(self._fields_of_kind[kind] > 1 for kind in self.kinds[name])

    def without_secrets(self, values: Mapping[str, Any]) -> Json:
        """Values as the model may be shown them."""
        return {name: HIDDEN if name in self.secret_names else v for name, v in values.items()}

    def secrets_in(self, names: Collection[str]) -> list[str]:
        """Those of these names that are secret fields, which no line may say."""
        return [name for name in names if name in self.secret_names]


def _steps_of(group: TaskGroupSpec, model: type[BaseModel]) -> tuple[Step, ...]:
    steps: list[Step] = []
    for part in group.steps:
        loop = _loop(part, len(steps), model) if isinstance(part, Repeat) else None
        for spec in part.steps if isinstance(part, Repeat) else [part]:
            steps.append(Step(spec, group, model, len(steps), loop))
    _check_loops_have_their_own_fields(steps)
    return tuple(steps)


def _check_loops_have_their_own_fields(steps: Collection[Step]) -> None:
    """Each round clears its answers, and another step's answer would start a round or end one."""
    first_with: dict[str, Step] = {}
    for step in steps:
        for name in sorted(step.variables - step.lists):
            first = first_with.setdefault(name, step)
            if first.loop is not step.loop:
                raise SpecError(
                    f"Task {step.name!r}: {first.name!r} assigns {name!r} too, and a Repeat "
                    "clears it in every round. Give each a field of its own."
                )


def _loop(repeat: Repeat, first: int, model: type[BaseModel]) -> Loop:
    fields, secrets = field_schemas(model), secret_fields(model)
    name = repeat.steps[0].name
    variables = {assign.variable for step in repeat.steps for assign in assigns_of(step)}
    item: Json = {}
    if repeat.into is not None:
        _check_names(name, [repeat.into], fields)
        item = fields[repeat.into].get("items", {})
        if variables.isdisjoint(item.get("properties", ())):
            raise SpecError(
                f"Repeat of {name!r}: make {repeat.into!r} a list of models whose fields are named "
                "after what the steps assign. For a plain list, use Assign(append=True)."
            )
        if missing := set(item.get("required", ())) - variables:
            raise SpecError(
                f"Repeat of {name!r}: no step assigns {min(missing)!r}, which an item needs."
            )
    parts = frozenset(variables.intersection(item.get("properties", ())))
    for part in sorted(parts):
        if part in secrets and repeat.into not in secrets:
            raise SpecError(
                f"Repeat of {name!r}: {part!r} is secret, and {repeat.into!r} would show it. "
                "Make it a SecretStr in the item's model too."
            )
    return Loop(repeat.again, repeat.into, range(first, first + len(repeat.steps)), parts)


@lru_cache(maxsize=64)
def plan_for(spec: AgentSpec, model: type[BaseModel]) -> Plan:
    """The plan, shared by every call with this spec and model."""
    return Plan(spec, model)


def argument_of(assign: Assign) -> str:
    """The name under which the model gives a value."""
    # `finish` stays flat, which weak models handle best, however deep a tool's result is.
    first = assign.path[0]
    is_name = len(assign.path) == 1 and re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", str(first))
    return str(first) if is_name else assign.variable


def bounded(name: str, value: object) -> Any:
    """A value as JSON data, or `InvalidValue` if it is too long or is no such data."""
    try:
        if len(to_json(value, fallback=str).decode()) <= limits.MAX_VALUE_CHARS:
            return plain(value)
    except ValueError:
        raise InvalidValue(f"{name}: {NOT_DATA}") from None
    raise InvalidValue(wording.TOO_LONG.format(name=name, limit=limits.MAX_VALUE_CHARS))


def _check_names(task: str, names: Collection[str], known: Collection[str]) -> None:
    if unknown := set(names) - set(known):
        raise SpecError(
            f"Task {task!r}: {min(unknown)!r} is not a field of the state. "
            f"Add it to the model, or use one of: {', '.join(known)}."
        )
