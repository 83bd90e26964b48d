"""Holds a state's values, and changes them all at once or not at all."""

import json
from base64 import b64decode, b64encode
from collections.abc import Collection, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, fields, is_dataclass
from datetime import date, time
from typing import Any

from loguru import logger
from pydantic import BaseModel, RootModel, ValidationError
from pydantic_core import PydanticSerializationError, to_json, to_jsonable_python

from pipecat_unmute.errors import InvalidValue
from pipecat_unmute.model import Json

NOT_DATA = "it is not valid text or is nested too deeply"
# JSON has no bytes, so inputs hold them as {"$bytes": their base64}.
_BYTES = "$bytes"
_NEVER_CHANGES = (type(None), str, int, float, date, time)


def plain(value: object) -> Any:
    """A value as JSON data. Unlike a dump, it keeps secrets and excluded fields."""
    if isinstance(value, RootModel):
        value = value.root
    if isinstance(value, BaseModel):
        value = _fields(value) | (value.model_extra or {})
    elif is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, Mapping):
        return {str(plain(key)): plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [plain(item) for item in value]
    if reveal := getattr(value, "get_secret_value", None):
        value = reveal()
    if isinstance(value, bytes):
        return {_BYTES: b64encode(value).decode()}
    return to_jsonable_python(value, fallback=str)


def as_content(value: object) -> str:
    """A value as JSON text, the way that a message holds a tool's result."""
    return json.dumps(plain(value), ensure_ascii=False)


def only(values: Json, names: Collection[str]) -> Json:
    """The values that have these names, in their order."""
    return {name: value for name, value in values.items() if name in names}


def rejected(model: type[BaseModel], inputs: Json) -> dict[str, str]:
    """The inputs that fail their own field's validation, with pydantic's name for the error."""
    with suppress(Exception):
        try:
            _validated(model, inputs)
        except ValidationError as error:
            failures = (
                (found["loc"][0], found["type"]) for found in error.errors() if found["loc"]
            )
            return {str(name): kind for name, kind in failures if name in inputs}
    return {}


def _validated[ValuesT: BaseModel](model: type[ValuesT], inputs: Json) -> ValuesT:
    text = to_json(inputs)
    if f'{{"{_BYTES}":'.encode() in text:
        return model.model_validate(_with_bytes(inputs), by_name=True, strict=False)
    return model.model_validate_json(text, by_name=True, strict=False)


def _with_bytes(data: Any) -> Any:
    if isinstance(data, list):
        return [_with_bytes(item) for item in data]
    if not isinstance(data, dict):
        return data
    if data.keys() == {_BYTES}:
        return b64decode(data[_BYTES])
    return {key: _with_bytes(inner) for key, inner in data.items()}


def _fields(values: BaseModel) -> Json:
    return {name: getattr(values, name) for name in type(values).model_fields}


@dataclass(frozen=True, repr=False)
class Change:
    """A change that has passed validation, and so can no longer fail.

    Attributes:
        given: The fields that it sets, and `reset` those that go back to their default.
        inputs: All of the inputs after it, and `values` what they validate to.
    """

    given: frozenset[str]
    reset: frozenset[str]
    inputs: Json
    values: Json


class Store[ValuesT: BaseModel]:
    """A model's values, with the inputs they came from.

    Every change validates the inputs again, never the values, so a validator that transforms its
    field is not applied twice.

    Attributes:
        revision: Goes up whenever the inputs change.
    """

    def __init__(self, model: type[ValuesT], inputs: Json) -> None:
        self.model = model
        self.values = self._validate(inputs)
        # The fields that the app set in place, and those of them that `take_edits` has yet to give.
        self._edited: set[str] = set()
        self._untold: set[str] = set()
        self._inputs: Json = {}
        self.revision = 0
        self._adopt(inputs)

    def inputs(self) -> Json:
        """What rebuilds the values, with anything that the app changed in place."""
        now = _fields(self.values)
        before = self._last_seen
        if new := {n for n in now if now[n] is not before[n] and now[n] != before[n]}:
            self._edited |= new
            self._untold |= new
            try:
                inputs = self._inputs | {name: plain(now[name]) for name in self._edited}
                self._validate(inputs)
            except ValueError, RecursionError:
                # Left among the inputs, it would make every later save fail.
                logger.error(f"What was set on {sorted(new)} does not fit, so snapshots omit it.")
                inputs = self._inputs
            self._adopt(inputs)
        return dict(self._inputs)

    def take_edits(self) -> set[str]:
        """The fields that the app has changed in place since this was last asked."""
        self.inputs()
        untold = self._untold
        self._untold = set()
        return untold

    def prepare(self, changes: Json, without: Collection[str] = ()) -> Change:
        """Validate changes, with the fields in `without` reset. Raises `InvalidValue`."""
        kept = {name: value for name, value in self.inputs().items() if name not in without}
        inputs = kept | deepcopy(changes)
        values = self._validate_change(inputs, changes)
        return Change(frozenset(changes), frozenset(without), inputs, values)

    def commit(self, change: Change) -> set[str]:
        """Apply the change that was last prepared, and name the fields that now differ."""
        values = change.values
        self._edited -= change.given | change.reset
        self._untold -= change.given | change.reset
        changed = {n for n in values.keys() - self._edited if values[n] != getattr(self.values, n)}
        # The same objects live on, so an app that kept `state.values` or a list in it stays right.
        vars(self.values).update({name: values[name] for name in changed})
        self.values.model_fields_set.difference_update(change.reset)
        self.values.model_fields_set.update(change.given)
        self._adopt(change.inputs)
        return changed

    def change(self, changes: Json, without: Collection[str] = ()) -> set[str]:
        """Prepare and commit in one go."""
        return self.commit(self.prepare(changes, without))

    def _validate_change(self, inputs: Json, changes: Json) -> Json:
        try:
            return _fields(self._validate(inputs, changes))
        except InvalidValue:
            # A validator that reads a clock or a diary may now reject what it took earlier.
            if not (lapsed := rejected(self.model, self._inputs).keys() - changes.keys()):
                raise
        rest = {name: value for name, value in inputs.items() if name not in lapsed}
        values = _fields(self._validate(rest, changes))
        return values | {name: getattr(self.values, name) for name in lapsed & inputs.keys()}

    def _adopt(self, inputs: Json) -> None:
        if inputs != self._inputs:
            self.revision += 1
        self._inputs = dict(inputs)
        self._last_seen = _fields(self.values)
        for name, field in self.model.model_fields.items():
            if not isinstance(self._last_seen[name], _NEVER_CHANGES):
                with suppress(TypeError):  # A connection or a lock cannot be copied.
                    self._last_seen[name] = deepcopy(self._last_seen[name])
            # A factory may give another value each time, such as a new id.
            if field.default_factory and name not in inputs:
                self._inputs[name] = plain(getattr(self.values, name))

    def _validate(self, inputs: Json, changed: Collection[str] = ()) -> ValuesT:
        together = ", ".join(changed or inputs) or "the values"
        try:
            return _validated(self.model, inputs)
        except ValidationError as error:
            reasons = (
                f"{'.'.join(map(str, found['loc'])) or together}: "
                + found["msg"].removeprefix("Value error, ")
                for found in error.errors()[:5]
            )
            raise InvalidValue("; ".join(reasons)) from None
        except PydanticSerializationError:
            raise InvalidValue(f"{together}: {NOT_DATA}") from None
        except Exception as error:
            raise InvalidValue(f"{together}: a validator raised {type(error).__name__}") from error
