"""Keeps a loop's list in step with its answers, for the bookkeeper."""

from collections.abc import Sequence
from typing import Any

from pipecat_unmute.errors import InvalidValue
from pipecat_unmute.events import Saved, Source
from pipecat_unmute.ledger import Ledger
from pipecat_unmute.record import Origin
from pipecat_unmute.steps.plan import Step
from pipecat_unmute.steps.route import Route, without_items
from pipecat_unmute.values.store import only

# In a task's `appended`, beside its steps' names, which cannot hold brackets.
_THIS_ROUND = "(this round)"
_EARLIER_ROUNDS = "(earlier rounds)"


class Items:
    """The round's item is in the list as soon as it is valid, so a hang-up loses none."""

    def __init__(self, route: Route, ledger: Ledger[Any]) -> None:
        self._route = route
        self._ledger = ledger
        self._record = ledger.record

    def update(self, step: Step, source: Source) -> list[Saved]:
        """One of a step's answers has changed, or has gained or lost its confirmation."""
        loop = step.loop
        if loop is None or loop.into is None or loop.parts.isdisjoint(step.variables):
            return []
        store = self._ledger.store
        progress = self._route.progress(step.task)
        own = progress.appended.setdefault(_THIS_ROUND, {})
        before = store.inputs().get(loop.into) or []
        # From the end, as an earlier round may have added an equal item.
        others = without_items(reversed(before), own.get(loop.into, ()))[::-1]
        item = only(store.inputs(), loop.parts & self._record.origins.keys())
        try:
            own[loop.into] = [item] if item else []
            store.change({loop.into: [*others, *own[loop.into]]})
        except InvalidValue:
            # The item still lacks a part, or the list would be too long.
            own[loop.into] = []
            if before == others:
                return []
            store.change({loop.into: others})
        self._ledger.set_origin([loop.into], Origin(source, step.name))
        is_sure = item.keys() <= set(self._record.confirmed) and loop.into not in progress.unsure
        if is_sure:
            self._record.confirmed.append(loop.into)
        return [Saved(step.name, {loop.into: getattr(store.values, loop.into)}, source, is_sure)]

    def keep_round(self, steps: Sequence[Step]) -> None:
        """What this round added to lists stays, whatever the next one saves."""
        progress = self._route.progress(steps[0].task)
        kept = progress.appended.setdefault(_EARLIER_ROUNDS, {})
        added = [progress.appended.pop(step.name, {}) for step in steps]
        if (loop := steps[0].loop) and loop.into:
            added.append({loop.into: progress.appended.get(_THIS_ROUND, {}).pop(loop.into, [])})
        for name, items in (pair for lists in added for pair in lists.items()):
            kept[name] = [*kept.get(name, ()), *items]
            if items and name not in (*self._record.confirmed, *progress.unsure):
                progress.unsure.append(name)
