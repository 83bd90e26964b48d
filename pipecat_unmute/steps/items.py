"""Keeps a loop's list in step with its answers, for the bookkeeper."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pipecat_unmute.errors import InvalidValue
from pipecat_unmute.events import Saved, Source
from pipecat_unmute.ledger import Ledger
from pipecat_unmute.record import EARLIER_ROUNDS, THIS_ROUND, Origin
from pipecat_unmute.steps.plan import Loop, Step
from pipecat_unmute.steps.route import Route


class Items:
    """The round's item is in the list as soon as it is valid, so a hang-up loses none."""

    def __init__(self, route: Route, ledger: Ledger[Any]) -> None:
        self._route = route
        self._ledger = ledger
        self._record = ledger.record

    def update(self, step: Step, source: Source) -> list[Saved]:
        """A step's answers have changed, which may have changed its item or the trust in that."""
        loop = step.loop
        if loop is None or loop.into is None:
            return []
        store = self._ledger.store
        progress = self._route.progress(step.task)
        before = store.inputs().get(loop.into) or []
        others = self._route.items_before_this_round(step.task, loop.into)
        item = self._route.item_of(loop)
        own = [item] if item else []
        if [*others, *own] != before:
            try:
                store.change({loop.into: [*others, *own]})
            except InvalidValue:
                # The item still lacks a part.
                own = []
                if others != before:
                    with suppress(InvalidValue):
                        store.change({loop.into: others})
        progress.appended.setdefault(THIS_ROUND, {})[loop.into] = own
        is_sure = loop.into not in progress.unsure and all(
            name in self._record.confirmed for item in own for name in item
        )
        if [*others, *own] != before:
            self._ledger.set_origin([loop.into], Origin(source, step.name))
        elif is_sure == (loop.into in self._record.confirmed) or not self._is_from(loop, step.task):
            return []
        self._ledger.unconfirm([loop.into])
        if is_sure:
            self._record.confirmed.append(loop.into)
        return [Saved(step.name, {loop.into: getattr(store.values, loop.into)}, source, is_sure)]

    def keep_round(self, steps: Sequence[Step]) -> bool:
        """What this round added to lists stays, whatever the next one saves. True if it did add."""
        progress = self._route.progress(steps[0].task)
        kept = progress.appended.setdefault(EARLIER_ROUNDS, {})
        added = [progress.appended.pop(step.name, {}) for step in steps]
        if (loop := steps[0].loop) and loop.into:
            added.append({loop.into: progress.appended.get(THIS_ROUND, {}).pop(loop.into, [])})
        for name, items in (pair for lists in added for pair in lists.items()):
            kept[name] = [*kept.get(name, ()), *items]
            if items and name not in (*self._record.confirmed, *progress.unsure):
                progress.unsure.append(name)
        return any(items for lists in added for items in lists.values())

    def _is_from(self, loop: Loop, task: str) -> bool:
        """Whether a loop has added to its list in this run of its task."""
        return any(
            lists.get(loop.into or "") for lists in self._route.progress(task).appended.values()
        )
