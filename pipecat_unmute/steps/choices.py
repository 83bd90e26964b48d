"""The values that an `Assign(choices=...)` allows at this moment of the call."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

from loguru import logger

from pipecat_unmute import limits
from pipecat_unmute.errors import InvalidValue
from pipecat_unmute.model import Json, Tool
from pipecat_unmute.state import CallState, ledger_of
from pipecat_unmute.steps import wording
from pipecat_unmute.steps.conditions import evaluate
from pipecat_unmute.steps.plan import Plan, Step, argument_of
from pipecat_unmute.values import choosing
from pipecat_unmute.values.given import read_given
from pipecat_unmute.values.mentions import Mentions
from pipecat_unmute.values.schema import portable
from pipecat_unmute.values.spoken import is_absent
from pipecat_unmute.values.utterance import Utterance


class Choices:
    """The choices of one call. Nothing here changes it."""

    def __init__(self, plan: Plan, state: CallState[Any]) -> None:
        self._plan = plan
        self._state = state
        self._ledger = ledger_of(state)

    def of(self, step: Step, name: str) -> list[Any] | None:
        """A value's choices in clean form, or None if the step allows any."""
        if name not in step.choices:
            return None
        schema = self.schema_of_one(name)
        try:
            given = list(islice(step.choices[name](self._state) or (), limits.MAX_CHOICES))
            clean = [read_given(name, choice, schema, self._ledger.reader) for choice in given]
            return [c for i, c in enumerate(clean) if c is not None and c not in clean[:i]]
        except Exception as error:
            logger.error(
                f"choices of {name!r} failed with {type(error).__name__}, so there are none."
            )
            return []

    def depend_on(self, step: Step) -> set[str]:
        """The fields that a step's choices are made from."""
        return {name for give in step.choices.values() for name in self._reads(give)}

    def _reads(self, give: Callable[[CallState[Any]], Iterable[object] | None]) -> Iterable[str]:
        # A generator reads nothing until it is run.
        def run(state: CallState[Any]) -> list[object]:
            return list(islice(give(state) or (), limits.MAX_CHOICES))

        return evaluate(run, self._state).reads

    def schema_of_one(self, name: str) -> Json:
        """What one choice is. A list field takes several."""
        schema = self._plan.fields[name]
        item: Json = schema.get("items", schema)
        return item

    def has_none(self, step: Step) -> bool:
        """Whether a step has nothing to offer. One with tools may yet find something."""
        needed = (step.required or step.variables) & step.choices.keys()
        return not step.tools and any(self.of(step, name) == [] for name in needed)

    def check(self, step: Step, values: Json) -> None:
        """Raise `InvalidValue` for a value that is not on offer."""
        for name in step.choices.keys() & values.keys():
            choices = self.of(step, name) or []
            given = values[name] if isinstance(values[name], list) else [values[name]]
            if any(value not in choices for value in given):
                raise _not_on_offer(name, choices)

    def in_tool(self, step: Step, tool: Tool) -> Tool:
        """A `finish` whose schema lists the choices."""
        properties = dict(tool.parameters["properties"])
        for assign in step.assigns:
            if choices := self.of(step, assign.variable):
                field = self._plan.fields[assign.variable]
                one = self.schema_of_one(assign.variable) | {"enum": choices}
                properties[argument_of(assign)] = portable(
                    field | {"items": one} if "items" in field else one
                )
        return replace(tool, parameters=tool.parameters | {"properties": properties})

    def resolved(self, step: Step, arguments: Mapping[str, Any], lines: list[Mentions]) -> Json:
        """Arguments with the choice itself in place of words for it, such as "the second one"."""
        result = dict(arguments)
        for assign in step.assigns:
            key = argument_of(assign)
            choices = self.of(step, assign.variable)
            if choices and isinstance(result.get(key), list):
                result[key] = [
                    self._choice(assign.variable, v, choices, lines) for v in result[key]
                ]
            elif choices and key in result:
                result[key] = self._choice(assign.variable, result[key], choices, lines)
        return result

    def _choice(self, name: str, value: Any, choices: list[Any], lines: list[Mentions]) -> Any:
        if not isinstance(value, str) or is_absent(value) or value in choices:
            return value
        reader = self._ledger.reader
        words = Mentions(
            Utterance(value[: limits.MAX_VALUE_CHARS], reader.language.phrases), reader
        )
        found = choosing.pick(choices, self.schema_of_one(name), words, lines)
        if found and choosing.is_all_of(found, words):
            return found.value
        try:
            return reader.read(name, value, self.schema_of_one(name))
        except InvalidValue:
            raise _not_on_offer(name, choices) from None


def _not_on_offer(name: str, choices: list[Any]) -> InvalidValue:
    return InvalidValue(wording.NOT_A_CHOICE.format(name=name, choices=wording.quoted(choices)))
