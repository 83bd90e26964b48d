"""The inside of a `CallState`. The library works on this, and apps use `CallState`."""

import re
from collections.abc import Awaitable, Callable, Collection
from dataclasses import replace
from typing import NamedTuple

from pydantic import BaseModel

from pipecat_unmute.events import Changed, Doubt, Dropped, Event, Held, Refused, Saved
from pipecat_unmute.model import Json, ModelCall
from pipecat_unmute.record import Origin, Record
from pipecat_unmute.values.secrecy import masked, secret_fields
from pipecat_unmute.values.spoken import Reader
from pipecat_unmute.values.store import Store

GIVEN = Origin("given")


class LiveCall(NamedTuple):
    """What a state needs from the call that it serves.

    Attributes:
        values_changed: Told which values the app has changed.
        doubt_resolved: Told of a doubt that the app has resolved in the record.
        settle: Makes the values final, or waits until they are.
    """

    values_changed: Callable[[Collection[str]], None]
    doubt_resolved: Callable[[Doubt], None]
    settle: Callable[[ModelCall | None], Awaitable[None]]


class Ledger[ValuesT: BaseModel]:
    """One call's values, its record, and who hears of its events.

    Attributes:
        reader: Reads spoken forms in the call's language, on the call's date.
        dropped: Every `Dropped` event so far.
        finishers: What a shutdown awaits, with its reason: each `CallHooks.end`.
        request_listeners: Who hears of each request, which no other listener does.
        handlers: The async handlers that have yet to finish.
        call: The call that uses this state, once there is one.
    """

    def __init__(self, store: Store[ValuesT], record: Record, reader: Reader) -> None:
        self.store = store
        self.record = record
        self.reader = reader
        self.secret_names = secret_fields(store.model)
        self.dropped: list[Dropped] = []
        self.listeners: list[Callable[[Event], None]] = []
        self.request_listeners: list[Callable[[Event], None]] = []
        self.handlers: set[object] = set()
        self.finishers: list[Callable[[str], Awaitable[object]]] = []
        self.call: LiveCall | None = None
        self._last_told = self._outline()

    @property
    def doubts(self) -> tuple[Doubt, ...]:
        """The closing tools that have started, and have not said how it went."""
        return tuple(
            Doubt(task, step, progress.attempts[step].tool, progress.attempts[step].key)
            for task, progress in self.record.tasks.items()
            for step in progress.in_doubt
        )

    def emit(self, event: Event) -> None:
        """Tell the listeners. Every event passes here, so this is where secrets are masked."""
        if isinstance(event, Saved | Held | Dropped):
            event = replace(event, values=masked(event.values, self.secret_names))
        elif isinstance(event, Refused):
            event = replace(event, reason=self._without_secret_reasons(event.reason))
        if isinstance(event, Dropped):
            self.dropped.append(event)
        self._last_told = self._outline()
        for listener in self.listeners:
            listener(event)

    def tell_changes(self) -> None:
        """Send `Changed` if the snapshot differs from what it was at the last event."""
        if self._outline() != self._last_told:
            self.emit(Changed())

    def forget_doubt(self, task: str, step: str) -> None:
        """A closing tool is no longer in doubt, and no longer counts among what was dropped."""
        self.record.tasks[task].in_doubt.remove(step)
        self.dropped = [
            drop
            for drop in self.dropped
            if drop.step != step or drop.reason not in ("tool_timed_out", "tool_in_doubt")
        ]

    def forget(self, names: Collection[str], keep: Json | None = None) -> None:
        """Reset fields to their defaults, or to what `keep` has for them."""
        self.store.change(keep or {}, without=names)
        self.set_origin(names, None)

    def note_edits(self) -> None:
        """Count what the app has set on `state.values` itself as given by the app."""
        self.set_origin(self.store.take_edits(), GIVEN)

    def set_origin(self, names: Collection[str], origin: Origin | None) -> None:
        """Give values another origin or none, which takes away their confirmation."""
        record = self.record
        self.unconfirm(names)
        record.origins = {name: old for name, old in record.origins.items() if name not in names}
        if origin:
            record.origins |= dict.fromkeys(names, origin)

    def unconfirm(self, names: Collection[str]) -> None:
        """Take the confirmation from values, which stay."""
        self.record.confirmed = [name for name in self.record.confirmed if name not in names]

    def _outline(self) -> object:
        """What differs whenever the snapshot does, at a small part of a snapshot's cost."""
        record = self.record
        hold = record.hold
        tasks = [
            (name, *task.done, *task.redo, len(task.done), len(task.closed), len(task.in_doubt))
            for name, task in record.tasks.items()
        ]
        trust = (len(record.confirmed), len(record.origins))
        held = (hold and (hold.step, hold.answered), len(record.early))
        way = (*record.waiting, *record.tries.items(), *record.declined)
        return self.store.revision, trust, held, way, record.task, tasks, len(record.runs)

    def _without_secret_reasons(self, reason: str) -> str:
        """A validator's message may quote the value that it refuses."""
        for name in self.secret_names:
            if re.search(rf"(^|[;,] ){re.escape(name)}[.:,]", reason):
                return f"{name}: the reason is left out, as the field is secret"
        return reason
