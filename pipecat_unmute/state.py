"""One call's values."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping
from copy import copy, deepcopy
from datetime import date
from typing import TYPE_CHECKING, Any, Generic, Self

from pydantic import BaseModel

from pipecat_unmute.errors import InvalidValue, SnapshotError
from pipecat_unmute.events import Dropped, Event, ValuesT
from pipecat_unmute.model import Json, ModelCall
from pipecat_unmute.record import Origin, Record, dump_snapshot, load_snapshot
from pipecat_unmute.runtime.settling import Settling
from pipecat_unmute.values.language import Language
from pipecat_unmute.values.schema import field_schemas
from pipecat_unmute.values.spoken import Reader, is_absent
from pipecat_unmute.values.store import Store, plain, rejected

if TYPE_CHECKING:
    from pipecat_unmute.steps.tasks import CallTasks

_GIVEN = Origin("given")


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
        self.reader = Reader(Language.of(language), date.today())
        given = self._read(model, values or {})
        for name, field in model.model_fields.items():
            if field.is_required() and name not in given:
                raise InvalidValue(f"{name}: give this field a default, or a value at the start")
        self._open(Store(model, given), Record([], {}, None, None, {}, []))
        self.record.origins = dict.fromkeys(given, _GIVEN)

    def _open(self, store: Store[ValuesT], record: Record) -> None:
        # The rules in `steps/` work on these. Apps use the methods below.
        self.store, self.record = store, record
        self.tasks: CallTasks | None = None
        self.dropped: list[Dropped] = []
        self.listeners: list[Callable[[Event], None]] = []
        self.settling = Settling(self)

    @property
    def values(self) -> ValuesT:
        """The values so far."""
        return self.store.values

    @property
    def unfinished(self) -> tuple[str, ...]:
        """The names of the tasks that were started and have not finished."""
        return tuple(self.record.tasks)

    def is_confirmed(self, name: str) -> bool:
        """Whether the caller said it or agreed to it in a live step, or a tool returned it."""
        self._note_edits()
        return _field_name(self.store.model, name) in self.record.confirmed

    def origin(self, name: str) -> Origin | None:
        """Where a value came from, or None if it has not been set."""
        self._note_edits()
        return self.record.origins.get(_field_name(self.store.model, name))

    def update(self, /, **values: Any) -> None:
        """Set values from the app, all or none. A changed one is no longer confirmed.

        `None` resets a field to its default.
        """
        given = self._read(self.store.model, values)
        cleared = {_field_name(self.store.model, name) for name in values} - given.keys()
        known = {*self.record.origins}
        changed = self.store.change(given, without=cleared)
        self._mark(cleared, None)
        self._mark((changed - cleared) | (given.keys() - self.record.origins.keys()), _GIVEN)
        if self.tasks:
            self.tasks.scene.route.reopen_readers(changed & known)

    def snapshot(self) -> str:
        """Versioned JSON of the values, confirmations, origins, hold and position."""
        self._note_edits()
        return dump_snapshot(self.store.inputs(), self.record)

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
        state = cls.__new__(cls)
        state.reader = Reader(Language.of(language), date.today())
        expired = {n for n, error in rejected(model, values).items() if error.endswith("_future")}
        try:
            state._open(Store(model, {n: v for n, v in values.items() if n not in expired}), record)
        except InvalidValue as error:
            # A validator's message may quote the value, so only the field's name is passed on.
            field = re.split(r"[.:]", str(error))[0]
            raise SnapshotError(f"{misfit}: it fails validation at {field}.") from None
        for name in sorted(expired):
            step = record.origins.get(name, _GIVEN).step or ""
            for task in (task for task in record.tasks.values() if not task.closed):
                task.done = [done for done in task.done if done != step]
            state.emit(Dropped(step, {name: values[name]}, "expired"))
        state._mark(expired, None)
        return state

    async def settle_held(self, model: ModelCall | None = None) -> None:
        """Make the values final, or wait until they are. Never raises.

        Args:
            model: Who decides, for a host with no pipeline. The default is the `summarizer`.
        """
        await self.settling.wait(model)
        self._note_edits()

    def emit(self, event: Event) -> None:
        """Tell the listeners."""
        if isinstance(event, Dropped):
            self.dropped.append(event)
        for listener in self.listeners:
            listener(event)

    def without(self, names: Collection[str]) -> Self:
        """A copy in which these fields were never set."""
        other = copy(self)
        other.store, other.record = deepcopy(self.store), deepcopy(self.record)
        other.forget(names)
        return other

    def forget(self, names: Collection[str], keep: Json | None = None) -> None:
        """Reset fields to their defaults, or to what `keep` has for them."""
        self.store.change(keep or {}, without=names)
        self._mark(names, None)

    def _note_edits(self) -> None:
        self._mark(self.store.take_edits(), _GIVEN)

    def _mark(self, names: Collection[str], origin: Origin | None) -> None:
        record = self.record
        record.confirmed = [name for name in record.confirmed if name not in names]
        record.origins = {k: v for k, v in record.origins.items() if k not in names}
        record.origins |= dict.fromkeys(names, origin) if origin else {}

    def _read(self, model: type[ValuesT], values: Mapping[str, Any]) -> Json:
        given = {}
        for key, value in values.items():
            name = _field_name(model, key)
            try:
                data = plain(value)
            except (ValueError, RecursionError):
                raise InvalidValue(
                    f"{name}: it is not valid text or is nested too deeply"
                ) from None
            if not is_absent(data):
                given[name] = self.reader.read(name, data, field_schemas(model)[name])
        return {name: value for name, value in given.items() if value is not None}


def _field_name(model: type[BaseModel], key: str) -> str:
    if key in model.model_fields:
        return key
    for name, schema in field_schemas(model).items():
        if key in schema.get("aliases", ()):
            return name
    raise InvalidValue(f"{key}: no such field. Choose from {', '.join(model.model_fields)}")
