"""Bookings and call snapshots in SQLite.

A call needs its hooks, and a `Caller` as the worker's `app_resources` for the closing tool:

    call = open_call(store, caller_id)
    flows = UnmuteFlows(SALON, call=call)
    worker = PipelineWorker(pipeline, app_resources=Caller(store, caller_id))
"""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from loguru import logger

from examples.salon.agent import Booking
from pipecat_unmute import CallHooks, CallState, Event, SnapshotError

_TABLES = (
    """CREATE TABLE IF NOT EXISTS bookings (
        id INTEGER PRIMARY KEY, caller_id TEXT, service TEXT, day TEXT, name TEXT,
        UNIQUE (caller_id, service, day, name))""",
    "CREATE TABLE IF NOT EXISTS snapshots (caller_id TEXT PRIMARY KEY, snapshot TEXT)",
    "CREATE TABLE IF NOT EXISTS damaged_snapshots (caller_id TEXT, snapshot TEXT)",
)


class Store:
    """One database file. Each write is committed before it returns."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        for table in _TABLES:
            self._run(table)

    def add_booking(self, caller_id: str, booking: Booking) -> str:
        """Book, and return the reference.

        The same booking again gets the same reference, so a retry after a crash books once.
        """
        row = (caller_id, booking.service, str(booking.day), booking.name)
        self._run("INSERT OR IGNORE INTO bookings VALUES (NULL, ?, ?, ?, ?)", *row)
        [(number,)] = self._run(
            "SELECT id FROM bookings WHERE (caller_id, service, day, name) = (?, ?, ?, ?)", *row
        )
        return _reference(number)

    def bookings(self, caller_id: str) -> list[Booking]:
        """A caller's bookings, oldest first."""
        rows = self._run(
            "SELECT id, service, day, name FROM bookings WHERE caller_id = ? ORDER BY id", caller_id
        )
        return [
            Booking(service=service, day=day, name=name, reference=_reference(number))
            for number, service, day, name in rows
        ]

    def save_snapshot(self, caller_id: str, snapshot: str) -> None:
        """Replace a caller's snapshot."""
        self._run("INSERT OR REPLACE INTO snapshots VALUES (?, ?)", caller_id, snapshot)

    def snapshot(self, caller_id: str) -> str | None:
        """A caller's latest snapshot."""
        rows = self._run("SELECT snapshot FROM snapshots WHERE caller_id = ?", caller_id)
        return rows[0][0] if rows else None

    def set_aside(self, caller_id: str) -> None:
        """Keep a snapshot that cannot be read, where the next one will not overwrite it."""
        self._run(
            "INSERT INTO damaged_snapshots SELECT * FROM snapshots WHERE caller_id = ?", caller_id
        )
        self._run("DELETE FROM snapshots WHERE caller_id = ?", caller_id)

    def _run(self, query: str, *parameters: object) -> list[Any]:
        with closing(sqlite3.connect(self.path)) as connection, connection:
            return connection.execute(query, parameters).fetchall()


@dataclass(frozen=True)
class Caller:
    """What the closing tool finds in `params.app_resources`."""

    store: Store
    id: str
    today: Callable[[], date] = date.today


def open_call(store: Store, caller_id: str) -> CallHooks[Booking]:
    """A call that continues the caller's unfinished one, and is stored as it goes."""
    state = _unfinished(store, caller_id) or CallState(Booking)
    call = CallHooks(state)
    stored = state.snapshot()

    # A plain handler runs at once, so a value is on disk before the agent says anything more.
    @call.on()
    def keep(_: Event) -> None:
        nonlocal stored
        if (snapshot := state.snapshot()) != stored:
            store.save_snapshot(caller_id, snapshot)
            stored = snapshot

    return call


def _unfinished(store: Store, caller_id: str) -> CallState[Booking] | None:
    if (snapshot := store.snapshot(caller_id)) is None:
        return None
    try:
        state = CallState.restore(Booking, snapshot)
    except SnapshotError as error:
        store.set_aside(caller_id)
        logger.warning(
            f"{error} It is kept in the table damaged_snapshots of {store.path}, "
            "and this call starts afresh."
        )
        return None
    return state if state.unfinished else None


def _reference(number: int) -> str:
    return f"B{100 + number}"
