"""Holds a state's values, and changes them all at once or not at all."""

from collections.abc import Collection, Mapping
from copy import deepcopy
from typing import Any, Generic

from pydantic import BaseModel, ValidationError
from pydantic_core import to_json, to_jsonable_python

from pipecat_unmute.events import ValuesT
from pipecat_unmute.models.protocol import Json
from pipecat_unmute.values.spoken import InvalidValue


def plain(value: object) -> Any:
    """A value as JSON data. Unlike a dump, it keeps secrets and excluded fields."""
    if isinstance(value, BaseModel):
        value = vars(value)
    if isinstance(value, Mapping):
        return {str(plain(key)): plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [plain(item) for item in value]
    if reveal := getattr(value, "get_secret_value", None):
        value = reveal()
    return to_jsonable_python(value, fallback=str)


class Store(Generic[ValuesT]):
    """A model's values, with the inputs they came from.

    Every change validates the inputs again, never the values, so a validator that transforms its
    field is not applied twice.
    """

    def __init__(self, model: type[ValuesT], inputs: Json) -> None:
        self.model = model
        self._adopt(inputs, self._validate(inputs))

    def inputs(self) -> Json:
        """What rebuilds the values, with anything that the app changed in place."""
        inputs = {}
        for name, field in self.model.model_fields.items():
            value = getattr(self.values, name)
            if value != self._as_validated[name]:
                inputs[name] = plain(value)
            elif name in self._inputs:
                inputs[name] = self._inputs[name]
            elif field.default_factory:
                inputs[name] = plain(value)
        return inputs

    def check(self, changes: Json) -> None:
        """Raise `InvalidValue` if the changes do not fit."""
        self._validate(self.inputs() | changes)

    def change(self, changes: Json, without: Collection[str] = ()) -> set[str]:
        """Apply changes, reset the fields in `without`, and name the fields that now differ."""
        inputs = {k: v for k, v in self.inputs().items() if k not in without} | changes
        values = self._validate(inputs)
        changed = {name for name, value in values if value != getattr(self.values, name, None)}
        # The same object lives on, so an app that kept `state.values` sees the change.
        vars(self.values).update(vars(values))
        self.values.model_fields_set.update(inputs)
        self._adopt(inputs, self.values)
        return changed

    def _adopt(self, inputs: Json, values: ValuesT) -> None:
        self._inputs, self.values = inputs, values
        self._as_validated = deepcopy(vars(values))

    def _validate(self, inputs: Json) -> ValuesT:
        try:
            return self.model.model_validate_json(to_json(inputs), by_name=True, strict=False)
        except ValidationError as error:
            reasons = (
                f"{'.'.join(map(str, found['loc'])) or 'the values together'}: "
                + found["msg"].removeprefix("Value error, ")
                for found in error.errors()[:5]
            )
            raise InvalidValue("; ".join(reasons)) from None
        except Exception as error:
            raise InvalidValue(f"a validator raised {type(error).__name__}") from error
