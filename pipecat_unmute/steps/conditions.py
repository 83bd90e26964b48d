"""Runs the app's functions of the state, and notes which fields they read."""

import inspect
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any, NamedTuple

from loguru import logger
from pydantic import BaseModel

from pipecat_unmute.errors import InvalidValue
from pipecat_unmute.record import Origin
from pipecat_unmute.state import CallState, ledger_of
from pipecat_unmute.values.store import Store, only


class Result(NamedTuple):
    """What a function returned, or None if it raised, and the fields that it read, in order."""

    value: Any
    reads: list[str]


def evaluate(
    function: Callable[[CallState[Any]], object],
    state: CallState[Any],
    *,
    without: Collection[str] = (),
    label: str = "",
) -> Result:
    """Call a function as if some fields had never been set. With a `label`, an error is logged."""
    reads: list[str] = []
    try:
        return Result(function(_View(state, without, reads)), reads)
    except Exception as error:
        if label:
            logger.error(label.format(error=type(error).__name__))
        return Result(None, reads)


class _View(CallState[Any]):
    """A state with some fields hidden. It copies nothing, as a long task has hundreds of these."""

    def __init__(self, state: CallState[Any], hidden: Collection[str], reads: list[str]) -> None:
        self._ledger = ledger_of(state)
        self._hidden = hidden
        self._reads = reads
        self._values = _Values(_source(self._ledger.store, hidden), hidden, reads)

    @property
    def values(self) -> Any:
        return self._values

    def is_confirmed(self, name: str) -> bool:
        self._reads.append(name)
        return super().is_confirmed(name) and name not in self._hidden

    def origin(self, name: str) -> Origin | None:
        self._reads.append(name)
        return None if name in self._hidden else super().origin(name)


class _Values:
    """Stands for the state's model, with the default in place of each hidden field."""

    def __init__(self, values: BaseModel, hidden: Collection[str], reads: list[str]) -> None:
        self.__values = values
        self.__hidden = hidden
        self.__reads = reads

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.__values)

    def __iter__(self) -> Any:
        return iter(self.__whole())

    def __getattr__(self, name: str) -> Any:
        model = type(self.__values)
        if field := model.model_fields.get(name):
            self.__reads.append(name)
            if name not in self.__hidden:
                return getattr(self.__values, name)
            return None if field.is_required() else field.get_default(call_default_factory=True)
        own = inspect.getattr_static(model, name, None)
        if not hasattr(BaseModel, name) and (isinstance(own, property) or inspect.isfunction(own)):
            # The model's own property reads fields too.
            return own.__get__(self)
        return getattr(self.__whole(), name)

    def __whole(self) -> BaseModel:
        names = type(self.__values).model_fields
        return self.__values.model_copy(update={name: getattr(self, name) for name in names})


def _source(store: Store[Any], hidden: Collection[str]) -> BaseModel:
    """A validator may have worked out other fields from the hidden ones, so it runs again."""
    values: BaseModel = store.values
    if not (hidden and _has_validators(store.model)):
        return values
    inputs = store.inputs()
    with suppress(InvalidValue):
        values = Store(store.model, only(inputs, inputs.keys() - set(hidden))).values
    return values


def _has_validators(model: type[BaseModel]) -> bool:
    return bool(model.__pydantic_decorators__.model_validators or model.__pydantic_post_init__)
