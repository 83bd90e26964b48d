"""What a call has done so far, and the snapshot that stores it."""

import json
from dataclasses import asdict, dataclass, field
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from pipecat_unmute.errors import SnapshotError
from pipecat_unmute.events import Source

SNAPSHOT_VERSION = 1


@dataclass(frozen=True)
class Origin:
    """Where a value came from. `step` is None for one that the app gave."""

    source: Source
    step: str | None = None


@dataclass
class Hold:
    """The values of a `finish` that came too early."""

    step: str
    values: dict[str, Any] = field(repr=False)
    answered: bool = False


@dataclass
class TaskRecord:
    """The steps of one unfinished task, by name.

    Attributes:
        done: Steps that ended.
        redo: Steps that the caller went back to. They run even if `skip_if` holds.
        closed: Steps whose closing tool succeeded.
        in_doubt: Steps whose closing tool started and has not answered.
        appended: What each step added to list fields, which a rerun replaces.
    """

    done: list[str] = field(default_factory=list)
    redo: list[str] = field(default_factory=list)
    closed: list[str] = field(default_factory=list)
    in_doubt: list[str] = field(default_factory=list)
    appended: dict[str, dict[str, list[Any]]] = field(default_factory=dict, repr=False)


@dataclass
class Record:
    """Everything about a call that outlives its process, apart from the values.

    Attributes:
        task: The task in progress. Its current step is the first that is not done.
        tasks: Every task that was started and has not finished.
        finished: The tasks that finished.
    """

    confirmed: list[str]
    origins: dict[str, Origin]
    hold: Hold | None
    task: str | None
    tasks: dict[str, TaskRecord]
    finished: list[str]


def dump_snapshot(values: dict[str, Any], record: Record) -> str:
    """The snapshot's JSON."""
    return json.dumps({"version": SNAPSHOT_VERSION, "values": values} | asdict(record))


def load_snapshot(snapshot: str | bytes) -> tuple[dict[str, Any], Record]:
    """The values and the record. An error never quotes the snapshot, which is caller data."""
    try:
        data = json.loads(snapshot)
    except (ValueError, TypeError, RecursionError):
        raise SnapshotError("The snapshot is damaged: it is not valid JSON.") from None
    if not isinstance(data, dict) or type(version := data.get("version")) is not int:
        raise SnapshotError("The snapshot is damaged: it has no version.")
    if version != SNAPSHOT_VERSION:
        raise SnapshotError(
            f"The snapshot has version {version}, and this release reads version "
            f"{SNAPSHOT_VERSION}. If a later release wrote it, upgrade pipecat-unmute."
        )
    if not isinstance(data.get("values"), dict):
        raise SnapshotError("The snapshot is damaged: it has no values.")
    try:
        return data["values"], _record_adapter().validate_python(data)
    except ValidationError as error:
        first = error.errors()[0]
        # Deeper parts of the place can be keys from the caller's values.
        place = first["loc"][0]
        raise SnapshotError(f"The snapshot is damaged at {place}: {first['msg']}.") from None


@cache
def _record_adapter() -> TypeAdapter[Record]:
    return TypeAdapter(Record)
