"""The inside of a `CallState`. The library works on this, and apps use `CallState`."""

from collections.abc import Awaitable, Callable, Collection
from copy import deepcopy
from typing import Generic, NamedTuple

from pipecat_unmute.events import Dropped, Event, ValuesT
from pipecat_unmute.model import Json, ModelCall
from pipecat_unmute.record import Origin, Record
from pipecat_unmute.values.spoken import Reader
from pipecat_unmute.values.store import Store

GIVEN = Origin("given")


class LiveCall(NamedTuple):
    """What a state needs from the call that it serves.

    Attributes:
        values_changed: Told which values the app has changed.
        settle: Makes the values final, or waits until they are.
    """

    values_changed: Callable[[Collection[str]], None]
    settle: Callable[[ModelCall | None], Awaitable[None]]


class Ledger(Generic[ValuesT]):
    """One call's values, its record, and who hears of its events.

    Attributes:
        reader: Reads spoken forms in the call's language, on the call's date.
        dropped: Every `Dropped` event so far.
        call: The call that uses this state, once there is one.
    """

    def __init__(self, store: Store[ValuesT], record: Record, reader: Reader) -> None:
        self.store = store
        self.record = record
        self.reader = reader
        self.dropped: list[Dropped] = []
        self.listeners: list[Callable[[Event], None]] = []
        self.call: LiveCall | None = None

    def emit(self, event: Event) -> None:
        """Tell the listeners."""
        if isinstance(event, Dropped):
            self.dropped.append(event)
        for listener in self.listeners:
            listener(event)

    def without(self, names: Collection[str]) -> "Ledger[ValuesT]":
        """A copy in which these fields were never set."""
        other = Ledger(deepcopy(self.store), deepcopy(self.record), self.reader)
        other.forget(names)
        return other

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
