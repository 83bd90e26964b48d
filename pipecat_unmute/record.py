"""What a call has done so far, and the snapshot that stores it."""

import json
from collections.abc import Collection
from copy import deepcopy
from dataclasses import asdict, dataclass, field
from functools import cache
from hashlib import sha256
from typing import Any

from pydantic import TypeAdapter, ValidationError

from pipecat_unmute.errors import SnapshotError
from pipecat_unmute.events import Source

SNAPSHOT_VERSION = 3

# A loop's keys in a task's `appended`, beside its steps' names, which cannot hold brackets.
THIS_ROUND = "(this round)"
EARLIER_ROUNDS = "(earlier rounds)"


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


@dataclass(frozen=True)
class Attempt:
    """A closing tool's call whose outcome is not known, or that the app found to have had none.

    Attributes:
        key: What `action_key()` gives each try of it.
        digest: Tells whether a later call has the same arguments, which are not stored.
    """

    tool: str
    key: str
    digest: str


@dataclass
class RunRecord:
    """What a task had saved when it finished. `appended` is what it had added to list fields."""

    task: str
    values: dict[str, Any] = field(repr=False)
    confirmed: list[str]
    appended: dict[str, list[Any]] = field(default_factory=dict, repr=False)


@dataclass
class TaskRecord:
    """The steps of one unfinished task, by name.

    Attributes:
        done: Steps that ended.
        redo: Steps that the caller went back to. They run even if `skip_if` holds.
        closed: Steps whose closing tool succeeded.
        in_doubt: Steps whose closing tool started and has not said how it went.
        attempts: The call of each such step.
        appended: What each step added to list fields, which a rerun replaces.
        unsure: The list fields to which an earlier round of a loop added something unconfirmed.
    """

    done: list[str] = field(default_factory=list)
    redo: list[str] = field(default_factory=list)
    closed: list[str] = field(default_factory=list)
    in_doubt: list[str] = field(default_factory=list)
    attempts: dict[str, Attempt] = field(default_factory=dict)
    appended: dict[str, dict[str, list[Any]]] = field(default_factory=dict, repr=False)
    unsure: list[str] = field(default_factory=list)


@dataclass
class Record:
    """Everything about a call that outlives its process, apart from the values.

    Attributes:
        task: The task in progress. Its current step is the first that is not done.
        early: What the caller gave for steps that have not begun, by "task/step".
        waiting: The tasks whose gates are being opened, with the newest last.
        tries: How many of its `max_attempts` each step has used, by "task/step".
        declined: The fields that the caller would not give.
        from_tools: The fields whose value a step took from its tool's result.
        tasks: Every task that was started and has not finished.
        finished: The tasks that finished, and `runs` what each of their runs had saved.
    """

    confirmed: list[str]
    origins: dict[str, Origin]
    hold: Hold | None
    task: str | None
    tasks: dict[str, TaskRecord]
    finished: list[str]
    runs: list[RunRecord]
    early: dict[str, dict[str, Any]] = field(default_factory=dict, repr=False)
    waiting: list[str] = field(default_factory=list)
    tries: dict[str, int] = field(default_factory=dict)
    declined: list[str] = field(default_factory=list)
    from_tools: list[str] = field(default_factory=list)


def without_fields(record: Record, names: Collection[str]) -> Record:
    """A copy that holds nothing of these fields, and in which their steps are to be asked again."""
    other = deepcopy(record)
    steps = {record.origins[name].step for name in names if name in record.origins}
    other.confirmed = [name for name in other.confirmed if name not in names]
    holders: list[dict[str, Any]] = [other.origins, *other.early.values()]
    for task in other.tasks.values():
        task.done = [step for step in task.done if step not in steps or step in task.closed]
        holders += task.appended.values()
    for run in other.runs:
        run.confirmed = [name for name in run.confirmed if name not in names]
        holders += [run.values, run.appended]
    if other.hold:
        holders.append(other.hold.values)
    for holder in holders:
        for name in holder.keys() & names:
            del holder[name]
    if other.hold and not other.hold.values:
        other.hold = None
    other.early = {step: values for step, values in other.early.items() if values}
    return other


def dump_snapshot(values: dict[str, Any], record: Record) -> str:
    """The snapshot's JSON."""
    return json.dumps({"version": SNAPSHOT_VERSION, "values": values} | asdict(record))


def load_snapshot(snapshot: str | bytes) -> tuple[dict[str, Any], Record]:
    """The values and the record. An error never quotes the snapshot, which is caller data."""
    try:
        data = json.loads(snapshot)
    except ValueError, TypeError, RecursionError:
        raise SnapshotError("The snapshot is damaged: it is not valid JSON.") from None
    if not isinstance(data, dict) or type(version := data.get("version")) is not int:
        raise SnapshotError("The snapshot is damaged: it has no version.")
    if not 1 <= version <= SNAPSHOT_VERSION:
        raise SnapshotError(
            f"The snapshot has version {version}, and this release reads versions 1 to "
            f"{SNAPSHOT_VERSION}. If a later release wrote it, upgrade pipecat-unmute."
        )
    if not isinstance(data.get("values"), dict):
        raise SnapshotError("The snapshot is damaged: it has no values.")
    try:
        # Version 1 kept no runs. What version 3 added has defaults.
        record = _record_adapter().validate_python({"runs": []} | data if version == 1 else data)
    except ValidationError as error:
        first = error.errors()[0]
        # Deeper parts of the place can be keys from the caller's values.
        place = first["loc"][0]
        raise SnapshotError(f"The snapshot is damaged at {place}: {first['msg']}.") from None
    _name_unknown_attempts(record, data)
    return data["values"], record


def _name_unknown_attempts(record: Record, data: dict[str, Any]) -> None:
    """Version 1 gave no key to a tool in doubt. Every restore of a snapshot makes the same one."""
    for task in record.tasks.values():
        for step in task.in_doubt:
            if step not in task.attempts:
                key = sha256(json.dumps([step, data], sort_keys=True).encode()).hexdigest()[:32]
                task.attempts[step] = Attempt(tool="", key=key, digest="")


@cache
def _record_adapter() -> TypeAdapter[Record]:
    return TypeAdapter(Record)
