"""Which step comes next, and what saving, holding and going back do to the record."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from loguru import logger

from pipecat_unmute.errors import InvalidValue, SnapshotError
from pipecat_unmute.events import Dropped, DropReason, Held, Saved, Source, StepEnded
from pipecat_unmute.model import Json
from pipecat_unmute.record import Hold, Origin, TaskRecord
from pipecat_unmute.steps import wording
from pipecat_unmute.steps.plan import Plan, Step
from pipecat_unmute.values.language import fold, squash

if TYPE_CHECKING:
    from pipecat_unmute.state import CallState


class Route:
    """One call's way through the plan. It changes the record first, then tells the listeners."""

    def __init__(self, plan: Plan, state: CallState[Any]) -> None:
        self._plan, self._state, self._record = plan, state, state.record
        # Values that went on to a read-back with no evidence, and what each replaced.
        self.provisional: dict[str, tuple[Step, Json]] = {}
        if self._record.task not in (None, *plan.steps):
            raise SnapshotError(f"The snapshot is in the unknown task {self._record.task!r}.")

    def progress(self, task: str) -> TaskRecord:
        """A task's record, which is blank before it starts."""
        return self._record.tasks.get(task) or TaskRecord()

    def start(self, task: str) -> None:
        """Start a task, or resume it."""
        self._record.task = task
        self._record.tasks.setdefault(task, TaskRecord())

    def upcoming(self, task: str, after: Step | None, *, guess: bool = False) -> Step | None:
        """The first step that is neither done nor skipped. A guess tells nobody anything."""
        progress = self.progress(task)
        for step in self._plan.steps[task]:
            if step.name in progress.done or (guess and step is after):
                continue
            if step.name in progress.redo or not self._skips(step, quiet=guess):
                return step
            if not guess and (after is None or step.index > after.index):
                self._state.emit(StepEnded(task, step.name, "skipped"))
        return None

    def complete(self, task: str) -> None:
        """End a task. Starting it again is a new run."""
        self._record.task = None
        del self._record.tasks[task]
        if task not in self._record.finished:
            self._record.finished.append(task)

    def mark_done(self, step: Step) -> None:
        """End a step."""
        progress = self.progress(step.task)
        progress.done.append(step.name)
        progress.redo = [name for name in progress.redo if name != step.name]

    def check(self, step: Step, values: Json) -> None:
        """Raise `InvalidValue` if saving would fail."""
        self._state.store.check(self._changes(step, values))

    def fits(self, step: Step, values: Json) -> bool:
        """Whether saving would succeed."""
        try:
            self.check(step, values)
        except InvalidValue:
            return False
        return True

    def save(
        self,
        step: Step,
        values: Json,
        source: Source,
        *,
        confirmed: Collection[str],
        provisional: Collection[str] = (),
        ends_step: bool = True,
    ) -> None:
        """Save all of the values, or raise `InvalidValue` and do nothing."""
        state, record = self._state, self._record
        later = self._plan.steps[step.task][step.index + 1 :]
        applied = [other for other in later if self._still_applies(other)]
        before = state.store.inputs()
        changed = state.store.change(self._changes(step, values))
        if appended := step.lists & values.keys():
            self.progress(step.task).appended[step.name] = {name: values[name] for name in appended}
        if step.task in record.finished and not self.progress(step.task).done:
            # A new run's answers must not pass for one set with those of the run before.
            for other in self._plan.steps[step.task]:
                self.unconfirm(self._saved_by(other))
        self.unconfirm(values)
        record.confirmed += [name for name in values if name in confirmed]
        # A value that a closing tool only took as it stood still comes from where it did.
        own = [name for name in values if name in step.variables or name in changed]
        record.origins |= dict.fromkeys(own, Origin(source, step.name))
        for name in values:
            _, replaced = self.provisional.pop(name, (step, _only(before, name)))
            if name in provisional:
                self.provisional[name] = step, replaced
        record.hold = None
        if ends_step:
            self.mark_done(step)
        stale = [self._clear(other) for other in applied if not self._still_applies(other)]
        self.reopen_readers(changed, step)
        for event in (*self._saved_events(step, values, source, confirmed), *stale):
            state.emit(event)

    def take_back_provisional(self) -> None:
        """Undo the saves that counted on a read-back, which the caller never agreed to."""
        for name, (step, replaced) in [*self.provisional.items()]:
            del self.provisional[name]
            if name not in self._saved_by(step):
                continue
            offered = _only(self.answers(step), name)
            try:
                self._state.forget([name], keep=replaced)
            except InvalidValue:
                # The model has no default for it, or another value depends on it.
                continue
            self.progress(step.task).appended.get(step.name, {}).pop(name, None)
            self._reopen(step)
            self._state.emit(Dropped(step.name, offered, "no_evidence"))

    def will_read_back(self, step: Step, variable: str) -> bool:
        """Whether the caller will hear a value read back before any tool can act on it."""
        done = self.progress(step.task).done
        later = (s for s in self._plan.steps[step.task][step.index + 1 :] if s.name not in done)
        acting = next((other for other in later if other.tools), None)
        return acting is not None and not acting.spec.skip_if and acting.reads_back(variable)

    def awaits_closing_tool(self, step: Step) -> bool:
        """Whether a step ends by a closing tool that has yet to succeed."""
        return bool(step.spec.rules) and step.name not in self.progress(step.task).closed

    def tools_not_run(self, task: str) -> tuple[str, ...]:
        """The closing tools of a task's steps in which none has succeeded or may have."""
        progress = self.progress(task)
        ran = {*progress.closed, *progress.in_doubt}
        steps = (step for step in self._plan.steps[task] if step.name not in ran)
        return tuple(name for step in steps for name in step.spec.rules)

    def reopen_readers(self, changed: Collection[str], by: Step | None = None) -> None:
        """Ask again the steps that read a changed value."""
        for task, progress in self._record.tasks.items():
            first = by.index + 1 if by and by.task == task else 0
            for step in self._plan.steps.get(task, ())[first:]:
                ended = step.name in progress.done and step.name not in progress.closed
                if ended and not step.reads.isdisjoint(changed):
                    self._reopen(step)

    def answers(self, step: Step) -> Json:
        """What the state holds for a step, in the form that the step gave it."""
        inputs = self._state.store.inputs() | self.progress(step.task).appended.get(step.name, {})
        return {a.variable: inputs[a.variable] for a in step.spec.assigns if a.variable in inputs}

    def repeats_old_answer(self, step: Step, values: Json) -> bool:
        """Whether these are the very values that the caller went back to change."""
        if step.name not in self.progress(step.task).redo:
            return False
        old = self.answers(step)
        return all(fold(str(old.get(name))) == fold(str(new)) for name, new in values.items())

    def hold(self, step: Step, values: Json) -> None:
        """Keep an early finish's values."""
        if values and not self.repeats_old_answer(step, values):
            self._record.hold = Hold(step.name, values)
            self._state.emit(Held(step.name, values))

    def drop_hold(self, reason: DropReason) -> None:
        """Give up the held values, if there are any."""
        if hold := self._record.hold:
            self._record.hold = None
            self._state.emit(Dropped(hold.step, hold.values, reason))

    def earlier(self, step: Step) -> list[Step]:
        """The steps that the caller can ask to go back to."""
        done = self.progress(step.task).done
        return [s for s in self._plan.steps[step.task] if s.index < step.index or s.name in done]

    def go_back(self, step: Step, steps: object) -> str | None:
        """Reopen the earlier steps that a model named, or say why not."""
        chosen = self.steps_named(step, steps)
        if isinstance(chosen, str):
            return chosen
        for target in chosen:
            self.redo(target)
        return None

    def steps_named(self, step: Step, steps: object) -> list[Step] | str:
        """The earlier steps that a model named, or why the call cannot go back to them."""
        if not steps:
            return wording.NO_STEP_NAMED
        names = steps if isinstance(steps, list) else str(steps).split(",")
        earlier = self.earlier(step)
        # A model may name the value instead of its step.
        known = {squash(variable): other for other in earlier for variable in other.variables}
        known |= {squash(other.name): other for other in earlier}
        chosen = []
        for name in (str(name)[:64] for name in names):
            if (target := known.get(squash(name))) is None:
                choices = ", ".join(other.name for other in earlier) or wording.NO_EARLIER_STEP
                return wording.BAD_STEP.format(name=name, steps=choices)
            if closed := self.acted_on(target):
                return wording.STEP_IS_CLOSED.format(name=target.name, closed=closed.name)
            if target not in chosen:
                chosen.append(target)
        return chosen

    def acted_on(self, target: Step) -> Step | None:
        """The step whose closing tool has used a step's answer, which makes that final."""
        closed = self.progress(target.task).closed
        if not closed:
            return None
        steps = (step for step in self._plan.steps[target.task] if step.name in closed)
        return next((s for s in steps if s is target or s.reads & target.variables), None)

    def redo(self, step: Step) -> None:
        """Have a step run again. Its values stay, unconfirmed."""
        self._reopen(step)
        if step.name not in (redo := self.progress(step.task).redo):
            redo.append(step.name)

    def unconfirm(self, names: Collection[str]) -> None:
        """Take the confirmation from values, which stay."""
        self._record.confirmed = [name for name in self._record.confirmed if name not in names]

    def _saved_events(
        self, step: Step, values: Json, source: Source, confirmed: Collection[str]
    ) -> list[Saved]:
        """One event, or two when only some of the values are confirmed."""
        saved = {name: getattr(self._state.values, name) for name in values}
        sure = {name: value for name, value in saved.items() if name in confirmed}
        rest = {name: value for name, value in saved.items() if name not in confirmed}
        if sure and rest:
            return [Saved(step.name, sure, source, True), Saved(step.name, rest, source, False)]
        return [Saved(step.name, saved, source, not rest and source != "call_end")]

    def _changes(self, step: Step, values: Json) -> Json:
        lists = step.lists & values.keys()
        return values | {name: [*self._others_items(step, name), *values[name]] for name in lists}

    def _others_items(self, step: Step, name: str) -> list[Any]:
        default = getattr(self._state.values, name)
        items = list(self._state.store.inputs().get(name, default) or ())
        for item in self.progress(step.task).appended.get(step.name, {}).get(name, ()):
            if item in items:
                items.remove(item)
        return items

    def _reopen(self, step: Step) -> None:
        progress = self.progress(step.task)
        progress.done = [name for name in progress.done if name != step.name]
        self.unconfirm(step.variables)

    def _saved_by(self, step: Step) -> set[str]:
        origins = self._record.origins
        return {name for name in step.variables & origins.keys() if origins[name].step == step.name}

    def _still_applies(self, step: Step) -> bool:
        """Whether a conditional step has answers, and would be asked for them if it had none."""
        if not step.spec.skip_if or step.name in self.progress(step.task).closed:
            return False
        saved = self._saved_by(step)
        return bool(saved) and not self._skips(step, quiet=True, without=saved)

    def _clear(self, step: Step) -> Dropped:
        saved = self._saved_by(step)
        values = {name: value for name, value in self.answers(step).items() if name in saved}
        lists = {name: self._others_items(step, name) for name in step.lists}
        self._reopen(step)
        self._state.forget(saved, keep=lists)
        self.progress(step.task).appended.pop(step.name, None)
        return Dropped(step.name, values, "step_skipped")

    def _skips(self, step: Step, *, quiet: bool, without: Collection[str] = ()) -> bool:
        if step.spec.skip_if is None:
            return False
        try:
            return bool(step.spec.skip_if(self._state.without(without) if without else self._state))
        except Exception as error:
            if not quiet:
                logger.error(f"skip_if of {step.name!r} raised {type(error).__name__}, so it runs.")
            return False


def _only(values: Json, name: str) -> Json:
    return {name: values[name]} if name in values else {}
