"""Writes the record, for the machine. It changes the record first, then tells the listeners."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any, NamedTuple
from uuid import uuid4

from pipecat_unmute.errors import InvalidValue
from pipecat_unmute.events import Declined, Dropped, DropReason, Held, Saved, Source, StepEnded
from pipecat_unmute.ledger import Ledger
from pipecat_unmute.model import Json, ToolCall
from pipecat_unmute.record import EARLIER_ROUNDS, Attempt, Hold, Origin, RunRecord, TaskRecord
from pipecat_unmute.steps.decisions import Save
from pipecat_unmute.steps.items import Items
from pipecat_unmute.steps.plan import Loop, Plan, Step
from pipecat_unmute.steps.route import Provisional, Route, without_items
from pipecat_unmute.values.store import only


class Cleared(NamedTuple):
    """What a new run has taken out of the state, in case that run never saves anything."""

    task: str
    values: Json
    origins: dict[str, Origin]
    confirmed: list[str]


class Bookkeeper:
    """Keeps the part of a call that goes into snapshots."""

    def __init__(self, plan: Plan, route: Route, ledger: Ledger[Any]) -> None:
        self._plan = plan
        self._route = route
        self._ledger = ledger
        self._record = ledger.record
        self._items = Items(route, ledger)
        self._cleared: Cleared | None = None
        self._passed_over: list[Dropped] = []
        self._last_completed: tuple[str, TaskRecord] | None = None
        self._restart_loops_without_their_secrets()

    # Tasks and steps.

    def start_task(self, task: str) -> bool:
        """Start a task, or resume it. True if it is a new order, for which the last was cleared."""
        record = self._record
        is_new_run = task in record.finished and task not in record.tasks
        is_new_order = is_new_run and any(step.acts for step in self._plan.steps[task])
        if is_new_order:
            self._clear_last_run(task)
        record.task = task
        record.tasks.setdefault(task, TaskRecord())
        if is_new_order:
            self._forget_declined(self._plan.steps[task])
        elif is_new_run:
            self._forget_round([step for step in self._plan.steps[task] if step.loop])
            self._keep_unrevised_answers(task)
        return is_new_order

    def leave_task(self) -> None:
        """Set the current task aside, and any that wait for it. Each can be resumed."""
        self._record.task = None
        self._record.waiting = []
        self.drop_all_early("left")

    def complete_task(self, task: str) -> None:
        """End a task, and keep what it saved. Starting it again is a new run."""
        record = self._record
        run = self._run_so_far(task)
        progress = record.tasks.pop(task)
        record.task = None
        if not progress.done:
            # Every step was skipped, so nothing has happened.
            self.undo_empty_run()
            return
        record.runs.append(run)
        self._last_completed = task, progress
        if task not in record.finished:
            record.finished.append(task)

    def take_up_again(self, step: Step) -> None:
        """Reopen the step that has just ended, even if that ended its task."""
        record = self._record
        if step.task not in record.tasks:
            assert self._last_completed
            task, record.tasks[step.task] = self._last_completed
            record.task = task
            record.runs.pop()
            if all(run.task != task for run in record.runs):
                record.finished.remove(task)
        self._reopen(step)

    def undo_empty_run(self) -> None:
        """A new order that saved nothing leaves no trace. A model may start one by mistake."""
        if self._cleared is None:
            return
        record = self._record
        task, values, origins, confirmed = self._cleared
        self._cleared = None
        record.tasks.pop(task, None)
        if record.task == task:
            record.task = None
        # What the app has set since stays.
        names = values.keys() - record.origins.keys()
        with suppress(InvalidValue):
            self._ledger.store.change(only(values, names))
            record.origins |= only(origins, names)
            record.confirmed += [name for name in confirmed if name in names]

    def advance(self, task: str, after: Step | None) -> Step | None:
        """The task's next step to run. Those that are skipped on the way are reported."""
        for step in self._route.remaining(task):
            if not self._route.skips(step):
                return step
            self.release_early(step.key, "step_skipped")
            if after is None or step.index > after.index:
                self._ledger.emit(StepEnded(task, step.name, "skipped"))
        return None

    def next_round(self, task: str, loop: Loop) -> None:
        """Keep a loop's item, and have its steps ask for another."""
        steps = self._route.steps_in(task, loop)
        closed = self._route.progress(task).closed
        has_acted = any(step.acts and step.name in closed for step in steps)
        # A round that came to nothing may be one more try at a check, so its attempts still count.
        if self._items.keep_round(steps) or has_acted:
            self.reset_tries(steps)
        self.keep_provisional([name for step in steps for name in step.variables])
        self._forget_round(steps)

    def count_try(self, step: Step) -> None:
        """The caller makes an attempt at a step."""
        self._record.tries[step.key] = self._route.tries(step) + 1

    def reset_tries(self, steps: Iterable[Step]) -> None:
        """These steps have all their attempts again."""
        for step in steps:
            self._record.tries.pop(step.key, None)

    def renew_tries(self, step: Step) -> None:
        """A step has its attempts again, unless they are guesses at a gate that is still shut."""
        route = self._route
        if not route.tries(step):
            return
        is_checked = any(step in route.gates.steps_checked_by(s) for s in route.later(step))
        if not ((step.tools or is_checked) and route.gates.still_needs(step.task)):
            self.reset_tries([step])

    def decline(self, step: Step, names: Collection[str]) -> None:
        """The caller will not give these values."""
        self._record.declined += [name for name in names if name not in self._record.declined]
        self._ledger.emit(Declined(step.name, tuple(names)))

    def run_again(self, step: Step) -> None:
        """A step that has ended did not do its job, so it runs again without its values."""
        saved = self._route.saved_by(step)
        self._reopen(step)
        progress = self._route.progress(step.task)
        progress.closed = [name for name in progress.closed if name != step.name]
        with suppress(InvalidValue):
            self._ledger.forget(saved)
        self._update_item(step, "tool")

    def mark_done(self, step: Step) -> None:
        """End a step."""
        progress = self._route.progress(step.task)
        if step.name not in progress.done:
            progress.done.append(step.name)
        progress.redo = [name for name in progress.redo if name != step.name]

    def redo(self, step: Step) -> None:
        """Have a step run again at the caller's wish. Its values stay, unconfirmed."""
        self._reopen(step)
        if not self._route.is_rerun(step):
            self._route.progress(step.task).redo.append(step.name)

    def look_up_again(self, step: Step) -> None:
        """A step had nothing to offer. The look-ups before it may find something by now."""
        for earlier in self._route.earlier(step):
            if earlier.is_look_up:
                self.reopen_readers(self._outdate(earlier), by=earlier)

    def reopen_readers(self, changed: Collection[str], by: Step | None = None) -> None:
        """Ask again the steps that read a changed value. In `by`'s task, only the later ones."""
        changed = set(changed)
        for task, progress in self._record.tasks.items():
            steps = self._plan.steps.get(task, ())
            done = set(progress.done)
            for step in self._route.later(by) if by and by.task == task else steps:
                if step.name not in done or (step.acts and step.name in progress.closed):
                    continue
                reads_it = not step.reads.isdisjoint(changed)
                if (reads_it and step.is_look_up) or self._is_no_longer_offered(step):
                    changed |= self._outdate(step)
                elif reads_it:
                    self._reopen(step)

    # Closing tools.

    def mark_in_doubt(self, step: Step, call: ToolCall) -> str:
        """A closing tool starts, so it may have acted whatever happens next. Returns its key."""
        progress = self._route.progress(step.task)
        is_retry = self._route.repeats_attempt(step, call)
        key = progress.attempts[step.name].key if is_retry else uuid4().hex
        progress.attempts[step.name] = Attempt(call.name, key, self._route.digest(call, key))
        if step.name not in progress.in_doubt:
            progress.in_doubt.append(step.name)
        self._cleared = None
        return key

    def clear_doubt(self, step: Step) -> None:
        """The closing tool has said how it went. Another call of it would be a new action."""
        if self._route.is_in_doubt(step):
            self._ledger.forget_doubt(step.task, step.name)
            del self._route.progress(step.task).attempts[step.name]

    def mark_closed(self, step: Step) -> None:
        """The closing tool has succeeded."""
        closed = self._route.progress(step.task).closed
        if step.name not in closed:
            closed.append(step.name)

    # Held values.

    def hold(self, step: Step, values: Json) -> None:
        """Keep an early finish's values."""
        self._record.hold = Hold(step.name, values)
        self._ledger.emit(Held(step.name, values))

    def mark_hold_answered(self) -> None:
        """The caller has spoken since the values were held, and may have objected."""
        if self._record.hold:
            self._record.hold.answered = True

    def drop_hold(self, reason: DropReason) -> None:
        """Give up the held values, if there are any."""
        if hold := self._record.hold:
            self._record.hold = None
            self._ledger.emit(Dropped(hold.step, hold.values, reason))

    def hold_early(self, step: Step, values: Json) -> None:
        """Keep values for a step that has not begun, beside any others that it has."""
        early = self._record.early
        early[step.key] = early.get(step.key, {}) | values
        self._ledger.emit(Held(step.name, early[step.key]))

    def release_early(self, key: str, reason: DropReason | None) -> None:
        """Stop keeping a step's early values, if it has any. With a reason, they are lost."""
        values = self._record.early.pop(key, None)
        if values and reason:
            self._ledger.emit(Dropped(key.partition("/")[2], values, reason))

    def pass_over(self, dropped: Dropped) -> None:
        """Report values that a model gave for another step, once however often it repeats them."""
        if dropped not in self._passed_over:
            self._passed_over.append(dropped)
            self._ledger.emit(dropped)

    def drop_all_early(self, reason: DropReason) -> None:
        """No step with early values will begin now."""
        for key in list(self._record.early):
            self.release_early(key, reason)

    # Saved values.

    def save(self, save: Save) -> None:
        """Put a step's values in the state, and undo what the old ones had led to."""
        route = self._route
        step = save.step
        applied_before = route.could_be_cleared_by(step, save.change)
        before = self._ledger.store.inputs()
        changed = self._ledger.store.commit(save.change)
        if lists := step.lists & save.values.keys():
            route.progress(step.task).appended[step.name] = only(save.values, lists)
        self._forget_passed_over(save)
        self._note_trust(step, save, changed)
        self._note_provisional(step, save, before)
        if self._record.hold and self._record.hold.step == step.name:
            self._record.hold = None
        self._cleared = None
        if save.ends_step:
            self.mark_done(step)
        cleared = [self._clear(later) for later in applied_before if not route.still_applies(later)]
        saved = [*self._saved_events(step, save), *self._items.update(step, save.source)]
        # In a loop, the last event may be for the list that holds the round's item.
        self.reopen_readers(changed.union(saved[-1].values if step.loop else ()), by=step)
        if save.left_out:
            self._ledger.emit(Dropped(step.name, save.left_out, "no_evidence"))
        for event in (*saved, *cleared):
            self._ledger.emit(event)

    def keep_provisional(self, names: Collection[str]) -> None:
        """The caller has agreed to these values, so they are never undone."""
        for name in names:
            self._route.provisional.pop(name, None)

    def confirm(self, names: Collection[str]) -> None:
        """The caller has agreed to values that were saved before their steps had asked."""
        self.keep_provisional(names)
        self._record.confirmed += names
        for step, own in self._by_step(names).items():
            values = {name: getattr(self._ledger.store.values, name) for name in own}
            self._ledger.emit(Saved(step, values, "early", confirmed=True))
            if saver := self._route.step_that_saved(own[0]):
                self._update_item(saver, "early")

    def undo_unproven(self) -> None:
        """Undo the saves with no evidence. They counted on a read-back, which got no yes."""
        origins = self._record.origins
        names = [name for name in self._route.provisional if name in origins]
        self.undo([name for name in names if origins[name].source != "early"], "no_evidence")

    def undo(self, names: Collection[str], reason: DropReason) -> None:
        """Put back what these fields held before the caller's unconfirmed values."""
        route = self._route
        for name in names:
            # A resumed call does not know what an early value replaced.
            provisional = route.provisional.pop(name, None)
            step = provisional.step if provisional else route.step_that_saved(name)
            replaced = provisional.replaced if provisional else {}
            if step is None or name not in route.saved_by(step):
                continue
            offered = only(route.answers(step), [name])
            self._reopen(step)
            try:
                self._ledger.forget([name], keep=replaced)
            except InvalidValue:
                # The model has no default for it, or another value depends on it.
                continue
            route.progress(step.task).appended.get(step.name, {}).pop(name, None)
            self._ledger.emit(Dropped(step.name, offered, reason))
            self._update_item(step, "early")

    def _forget_round(self, steps: Sequence[Step]) -> None:
        """Have a loop's steps ask again. Their lists stay."""
        if not steps:
            return
        progress = self._route.progress(steps[0].task)
        names = {step.name for step in steps}
        progress.done = [name for name in progress.done if name not in names]
        progress.closed = [name for name in progress.closed if name not in names]
        answers = {name for step in steps for name in self._route.saved_by(step) - step.lists}
        with suppress(InvalidValue):
            self._ledger.forget(answers)
        self._forget_declined(steps)

    def _restart_loops_without_their_secrets(self) -> None:
        """A snapshot leaves out a list that holds secrets, so every round is asked again."""
        lost = self._plan.secret_names - self._record.origins.keys()
        for task in self._record.tasks.keys() & self._plan.steps.keys():
            for loop in self._plan.loops[task]:
                steps = self._route.steps_in(task, loop)
                lists = {loop.into, *(name for step in steps for name in step.lists)}
                has_rounds = EARLIER_ROUNDS in self._route.progress(task).appended
                if has_rounds and lists & lost and not any(map(self._route.acted_on, steps)):
                    self._forget_round(steps)

    def _update_item(self, step: Step, source: Source) -> None:
        for event in self._items.update(step, source):
            self._ledger.emit(event)

    def _is_no_longer_offered(self, step: Step) -> bool:
        if not step.choices or self._route.acted_on(step):
            return False
        try:
            self._route.choices.check(step, self._route.answers(step))
        except InvalidValue:
            return True
        return False

    def _outdate(self, step: Step) -> set[str]:
        """Take back what a look-up returned, or a choice from that, since its basis has changed."""
        names = {name for name in self._route.saved_by(step) if not step.is_tool_input(name)}
        values = only(self._route.answers(step), names)
        self._reopen(step)
        with suppress(InvalidValue):
            self._ledger.forget(names)
            if values:
                self.pass_over(Dropped(step.name, values, "outdated"))
        self._update_item(step, "tool")
        return names

    def _forget_declined(self, steps: Iterable[Step]) -> None:
        names = {name for step in steps for name in step.variables}
        self._record.declined = [name for name in self._record.declined if name not in names]

    def _keep_unrevised_answers(self, task: str) -> None:
        """A caller who comes back to a quote with one new value is not asked for the others."""
        steps = self._plan.steps[task]
        early = self._record.early
        if any(step.is_look_up for step in steps) and any(step.key in early for step in steps):
            for step in takewhile(lambda step: not (step.tools or step.loop), steps):
                if step.key not in early and self._route.saved_by(step):
                    self.mark_done(step)

    def _by_step(self, names: Collection[str]) -> dict[str, list[str]]:
        steps: dict[str, list[str]] = {}
        for name in names:
            steps.setdefault(self._record.origins[name].step or "", []).append(name)
        return steps

    def _run_so_far(self, task: str) -> RunRecord:
        record = self._record
        steps = {step.name for step in self._plan.steps[task]}
        names = {name for name, origin in record.origins.items() if origin.step in steps}
        appended: dict[str, list[Any]] = {}
        for lists in self._route.progress(task).appended.values():
            for name, items in lists.items():
                appended.setdefault(name, []).extend(items)
        values = only(self._ledger.store.inputs(), names)
        return RunRecord(task, values, [n for n in record.confirmed if n in names], appended)

    def _clear_last_run(self, task: str) -> None:
        """Take the last order's values out of the state. They stay in its `RunRecord`."""
        record = self._record
        now = self._run_so_far(task)
        last = next((run for run in reversed(record.runs) if run.task == task), None)
        if last is None:
            # It finished before a version 1 snapshot, which kept no runs.
            last = now
            record.runs.append(now)
        self._cleared = Cleared(task, now.values, only(record.origins, now.values), now.confirmed)
        kept = {
            name: without_items(now.values[name], items)
            for name, items in last.appended.items()
            if name in now.values
        }
        try:
            self._ledger.forget(now.values, keep=kept)
        except InvalidValue:
            # One has no default, or another value depends on it. The rest can still go.
            for name in now.values:
                with suppress(InvalidValue):
                    self._ledger.forget([name], keep=only(kept, [name]))
            self._ledger.unconfirm(now.values)

    def _forget_passed_over(self, save: Save) -> None:
        for dropped in list(self._passed_over):
            if dropped.step == save.step.name and dropped.values.keys() <= save.values.keys():
                self._passed_over.remove(dropped)
                self._ledger.dropped = [other for other in self._ledger.dropped if other != dropped]

    def _note_trust(self, step: Step, save: Save, changed: Collection[str]) -> None:
        record = self._record
        if step.task in record.finished and not self._route.progress(step.task).done:
            # A new run's answers must not pass for one set with those of the run before.
            for other in self._plan.steps[step.task]:
                self._ledger.unconfirm(self._route.saved_by(other))
        self._ledger.unconfirm(save.values)
        unsure = () if save.source == "tool" else self._route.progress(step.task).unsure
        record.confirmed += [n for n in save.values if n in save.confirmed and n not in unsure]
        record.declined = [name for name in record.declined if name not in save.values]
        record.from_tools = [name for name in record.from_tools if name not in save.values]
        record.from_tools += sorted(save.returned)
        # A value that a closing tool only took as it stood still comes from where it did.
        own = [name for name in save.values if name in step.variables or name in changed]
        record.origins |= dict.fromkeys(own, Origin(save.source, step.name))

    def _note_provisional(self, step: Step, save: Save, before: Json) -> None:
        for name in save.values:
            earlier = self._route.provisional.pop(name, None)
            if name in save.provisional or save.source == "early":
                replaced = earlier.replaced if earlier else only(before, [name])
                self._route.provisional[name] = Provisional(step, replaced)

    def _saved_events(self, step: Step, save: Save) -> list[Saved]:
        """One event, or two when only some of the values are confirmed.

        A save of no values has one too, as it may be all that tells of the end of a hold.
        """
        saved = {name: getattr(self._ledger.store.values, name) for name in save.values}
        sure = only(saved, self._record.confirmed)
        unsure = only(saved, saved.keys() - sure.keys())
        if sure and unsure:
            return [
                Saved(step.name, sure, save.source, confirmed=True),
                Saved(step.name, unsure, save.source, confirmed=False),
            ]
        confirmed = not unsure and save.source != "call_end"
        return [Saved(step.name, saved, save.source, confirmed)]

    def _clear(self, step: Step) -> Dropped:
        """Take back the answers of a step that the caller's new answer has made pointless."""
        saved = self._route.saved_by(step)
        values = only(self._route.answers(step), saved)
        lists = {name: self._route.items_of_others(step, name) for name in step.lists}
        self._reopen(step)
        self._ledger.forget(saved, keep=lists)
        self._route.progress(step.task).appended.pop(step.name, None)
        return Dropped(step.name, values, "step_skipped")

    def _reopen(self, step: Step) -> None:
        progress = self._route.progress(step.task)
        progress.done = [name for name in progress.done if name != step.name]
        if step.is_look_up:
            progress.closed = [name for name in progress.closed if name != step.name]
        self._ledger.unconfirm(step.writes)
