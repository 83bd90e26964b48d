"""One call's values."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from typing import Any, Self

from pydantic import BaseModel

from pipecat_unmute.errors import InvalidValue, SnapshotError
from pipecat_unmute.events import Doubt, Dropped, FinishedRun
from pipecat_unmute.ledger import GIVEN, Ledger
from pipecat_unmute.model import Json, ModelCall
from pipecat_unmute.record import (
    Origin,
    Record,
    RunRecord,
    dump_snapshot,
    load_snapshot,
    without_fields,
)
from pipecat_unmute.values.given import read_given
from pipecat_unmute.values.language import Language
from pipecat_unmute.values.schema import field_schemas
from pipecat_unmute.values.secrecy import masked
from pipecat_unmute.values.spoken import Reader
from pipecat_unmute.values.store import NOT_DATA, Store, only, rejected


class CallState[ValuesT: BaseModel]:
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
        given = read_values(model, values or {}, reader)
        for name, field in model.model_fields.items():
            if field.is_required() and name not in given:
                raise InvalidValue(f"{name}: give this field a default, or a value at the start")
        origins = dict.fromkeys(given, GIVEN)
        record = Record(
            confirmed=[], origins=origins, hold=None, task=None, tasks={}, finished=[], runs=[]
        )
        self._ledger = Ledger(Store(model, given), record, reader)

    @property
    def values(self) -> ValuesT:
        """The values so far."""
        return self._ledger.store.values

    @property
    def unfinished(self) -> tuple[str, ...]:
        """The names of the tasks that were started and have not finished."""
        return tuple(self._ledger.record.tasks)

    @property
    def runs(self) -> tuple[FinishedRun, ...]:
        """What each finished run of a task had saved, oldest first."""
        return tuple(_as_finished_run(self._ledger, run) for run in self._ledger.record.runs)

    @property
    def declined(self) -> frozenset[str]:
        """The fields that the caller would not give."""
        return frozenset(self._ledger.record.declined)

    @property
    def in_doubt(self) -> tuple[Doubt, ...]:
        """The closing tools that have started, and have not said how it went."""
        return self._ledger.doubts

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
        given = read_values(ledger.store.model, values, ledger.reader)
        cleared = {_field_name(ledger.store.model, name) for name in values} - given.keys()
        set_before = set(ledger.record.origins)
        changed = ledger.store.change(given, without=cleared)
        ledger.set_origin(cleared, None)
        ledger.set_origin((changed - cleared) | (given.keys() - set_before), GIVEN)
        if ledger.call:
            ledger.call.values_changed(changed & set_before)
        ledger.tell_changes()

    def resolve_doubt(self, doubt: Doubt, *, took_effect: bool) -> None:
        """Say how a closing tool went. Its step is then done, or else the tool may run again.

        Raises:
            ValueError: It is not one of `in_doubt`.
        """
        ledger = self._ledger
        if doubt not in ledger.doubts:
            raise ValueError("That tool is not in doubt. Pass one of state.in_doubt.")
        ledger.forget_doubt(doubt.task, doubt.step)
        if took_effect:
            progress = ledger.record.tasks[doubt.task]
            progress.closed.append(doubt.step)
            progress.done.append(doubt.step)
        if ledger.call:
            ledger.call.doubt_resolved(doubt)
        ledger.tell_changes()

    def snapshot(self, *, secrets: bool = False) -> str:
        """Versioned JSON of the values, confirmations, origins, holds, position and runs.

        Args:
            secrets: Include secret fields, in clear text. Without them, a resumed call asks again.
        """
        ledger = self._ledger
        ledger.note_edits()
        inputs = ledger.store.inputs()
        if secrets or not ledger.secret_names:
            return dump_snapshot(inputs, ledger.record)
        public = only(inputs, inputs.keys() - ledger.secret_names)
        return dump_snapshot(public, without_fields(ledger.record, ledger.secret_names))

    @classmethod
    def restore(
        cls,
        model: type[ValuesT],
        snapshot: str | bytes,
        values: Mapping[str, Any] | None = None,
        *,
        language: str = "en",
    ) -> Self:
        """The state in a snapshot. A call given this state continues where that one was.

        A `FutureDate` that has since passed is asked again, and reported as dropped.

        Args:
            values: The app's values for fields that the snapshot lacks, such as its secrets.

        Raises:
            SnapshotError: The snapshot is damaged, too new, or does not fit `model`.
        """
        stored, record = load_snapshot(snapshot)
        reader = Reader(Language.of(language), date.today())
        given = read_values(model, values or {}, reader)
        record.origins |= dict.fromkeys(given.keys() - stored.keys(), GIVEN)
        values = given | stored
        misfit = f"The snapshot does not fit {model.__name__}"
        held = {name for early in record.early.values() for name in early}
        held.update(record.hold.values if record.hold else ())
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
        state._ledger = Ledger(store, record, reader)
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


def ledger_of[ValuesT: BaseModel](state: CallState[ValuesT]) -> Ledger[ValuesT]:
    """A state's inside, for the library's own use."""
    return state._ledger


def _as_finished_run(ledger: Ledger[Any], run: RunRecord) -> FinishedRun:
    values = run.values
    # They stay as JSON if a validator would no longer take them.
    with suppress(InvalidValue):
        typed = Store(ledger.store.model, ledger.store.inputs() | values).values
        values = {name: getattr(typed, name, value) for name, value in values.items()}
    return FinishedRun(run.task, masked(values, ledger.secret_names), frozenset(run.confirmed))


def _ask_again(ledger: Ledger[Any], name: str, expired_value: object) -> None:
    """Reopen the step that saved a value, unless a closing tool has acted in its task."""
    step = ledger.record.origins.get(name, GIVEN).step or ""
    for task in ledger.record.tasks.values():
        if not task.closed:
            task.done = [done for done in task.done if done != step]
    ledger.set_origin([name], None)
    ledger.emit(Dropped(step, {name: expired_value}, "expired"))


def read_values(model: type[BaseModel], values: Mapping[str, Any], reader: Reader) -> Json:
    """The app's values in clean form, by field name, without the absent ones."""
    given = {}
    for key, value in values.items():
        name = _field_name(model, key)
        try:
            given[name] = read_given(name, value, field_schemas(model)[name], reader)
        except InvalidValue:
            raise
        except ValueError, RecursionError:
            raise InvalidValue(f"{name}: {NOT_DATA}") from None
    return {name: value for name, value in given.items() if value is not None}


def _field_name(model: type[BaseModel], key: str) -> str:
    if key in model.model_fields:
        return key
    for name, schema in field_schemas(model).items():
        if key in schema.get("aliases", ()):
            return name
    raise InvalidValue(f"{key}: no such field. Choose from {', '.join(model.model_fields)}")
