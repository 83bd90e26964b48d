"""One call's values."""

import re
from collections.abc import Collection, Mapping
from copy import copy
from datetime import date
from typing import Any, Generic, Self

from pydantic import BaseModel

from pipecat_unmute.errors import InvalidValue, SnapshotError
from pipecat_unmute.events import Dropped, ValuesT
from pipecat_unmute.ledger import GIVEN, Ledger
from pipecat_unmute.model import Json, ModelCall
from pipecat_unmute.record import Origin, Record, dump_snapshot, load_snapshot
from pipecat_unmute.values.language import Language
from pipecat_unmute.values.schema import field_schemas
from pipecat_unmute.values.spoken import Reader, is_absent
from pipecat_unmute.values.store import NOT_DATA, Store, plain, rejected


class CallState(Generic[ValuesT]):
    """One call's typed values, and how far each can be trusted.

    Args:
        model: A pydantic model. Give each field that steps collect a default.
        values: What is known at the call's start. These are not confirmed.
        language: How to read `values`, where they are not in ISO or E.164 form.

    Raises:
        InvalidValue: A value does not fit, or a field has neither a value nor a default.
    """

    def __init__(
        self, model: type[ValuesT], values: Mapping[str, Any] | None = None, *, language: str = "en"
    ) -> None:
        if not (isinstance(model, type) and issubclass(model, BaseModel)):
            raise TypeError("CallState takes a pydantic model class, as in CallState(Booking).")
        reader = Reader(Language.of(language), date.today())
        given = _read(model, values or {}, reader)
        for name, field in model.model_fields.items():
            if field.is_required() and name not in given:
                raise InvalidValue(f"{name}: give this field a default, or a value at the start")
        record = Record(confirmed=[], origins={}, hold=None, task=None, tasks={}, finished=[])
        self._ledger = Ledger(Store(model, given), record, reader)
        self._ledger.set_origin(given, GIVEN)

    @property
    def values(self) -> ValuesT:
        """The values so far."""
        return self._ledger.store.values

    @property
    def unfinished(self) -> tuple[str, ...]:
        """The names of the tasks that were started and have not finished."""
        return tuple(self._ledger.record.tasks)

    def is_confirmed(self, name: str) -> bool:
        """Whether the caller said it or agreed to it in a live step, or a tool returned it."""
        ledger = self._ledger
        ledger.note_edits()
        return _field_name(ledger.store.model, name) in ledger.record.confirmed

    def origin(self, name: str) -> Origin | None:
        """Where a value came from, or None if it has not been set."""
        ledger = self._ledger
        ledger.note_edits()
        return ledger.record.origins.get(_field_name(ledger.store.model, name))

    def update(self, /, **values: Any) -> None:
        """Set values from the app, all or none. A changed one is no longer confirmed.

        `None` resets a field to its default.
        """
        ledger = self._ledger
        given = _read(ledger.store.model, values, ledger.reader)
        cleared = {_field_name(ledger.store.model, name) for name in values} - given.keys()
        set_before = set(ledger.record.origins)
        changed = ledger.store.change(given, without=cleared)
        ledger.set_origin(cleared, None)
        ledger.set_origin((changed - cleared) | (given.keys() - set_before), GIVEN)
        if ledger.call:
            ledger.call.values_changed(changed & set_before)

    def snapshot(self) -> str:
        """Versioned JSON of the values, confirmations, origins, hold and position."""
        ledger = self._ledger
        ledger.note_edits()
        return dump_snapshot(ledger.store.inputs(), ledger.record)

    @classmethod
    def restore(cls, model: type[ValuesT], snapshot: str | bytes, *, language: str = "en") -> Self:
        """The state in a snapshot. A call given this state continues where that one was.

        A `FutureDate` that has since passed is asked again, and reported as dropped.

        Raises:
            SnapshotError: The snapshot is damaged, too new, or does not fit `model`.
        """
        values, record = load_snapshot(snapshot)
        misfit = f"The snapshot does not fit {model.__name__}"
        held = record.hold.values if record.hold else {}
        if {*values, *record.confirmed, *record.origins, *held} - model.model_fields.keys():
            raise SnapshotError(f"{misfit}: it has a field that the model lacks.")
        errors = rejected(model, values)
        expired = {name for name, error in errors.items() if error.endswith("_future")}
        try:
            store = Store(model, {name: values[name] for name in values if name not in expired})
        except InvalidValue as error:
            # A validator's message may quote the value, so only the field's name is passed on.
            field = re.split(r"[.:]", str(error))[0]
            raise SnapshotError(f"{misfit}: it fails validation at {field}.") from None
        state = cls.__new__(cls)
        state._ledger = Ledger(store, record, Reader(Language.of(language), date.today()))
        for name in sorted(expired):
            _ask_again(state._ledger, name, values[name])
        return state

    async def settle_held(self, model: ModelCall | None = None) -> None:
        """Make the values final, or wait until they are. Never raises.

        Args:
            model: Who decides, for a host with no pipeline. The default is the `summarizer`.
        """
        if self._ledger.call:
            await self._ledger.call.settle(model)
        self._ledger.note_edits()


def ledger_of(state: CallState[ValuesT]) -> Ledger[ValuesT]:
    """A state's inside, for the library's own use."""
    return state._ledger


def state_without(state: CallState[ValuesT], names: Collection[str]) -> CallState[ValuesT]:
    """A copy in which these fields were never set."""
    other = copy(state)
    other._ledger = state._ledger.without(names)
    return other


def _ask_again(ledger: Ledger[Any], name: str, expired_value: object) -> None:
    """Reopen the step that saved a value, unless a closing tool has acted in its task."""
    step = ledger.record.origins.get(name, GIVEN).step or ""
    for task in ledger.record.tasks.values():
        if not task.closed:
            task.done = [done for done in task.done if done != step]
    ledger.set_origin([name], None)
    ledger.emit(Dropped(step, {name: expired_value}, "expired"))


def _read(model: type[BaseModel], values: Mapping[str, Any], reader: Reader) -> Json:
    """The app's values in clean form, by field name, without the absent ones."""
    given = {}
    for key, value in values.items():
        name = _field_name(model, key)
        try:
            data = plain(value)
        except (ValueError, RecursionError):
            raise InvalidValue(f"{name}: {NOT_DATA}") from None
        if not is_absent(data):
            given[name] = reader.read(name, data, field_schemas(model)[name])
    return {name: value for name, value in given.items() if value is not None}


def _field_name(model: type[BaseModel], key: str) -> str:
    if key in model.model_fields:
        return key
    for name, schema in field_schemas(model).items():
        if key in schema.get("aliases", ()):
            return name
    raise InvalidValue(f"{key}: no such field. Choose from {', '.join(model.model_fields)}")
