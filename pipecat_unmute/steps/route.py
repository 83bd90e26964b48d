"""Questions about the record: which step comes next, and which ones the caller can go back to."""

import json
from collections.abc import Collection, Iterable, Iterator
from hashlib import sha256
from typing import Any, NamedTuple

from pipecat_unmute.errors import InvalidValue, SnapshotError, SpecError
from pipecat_unmute.model import Json, ToolCall
from pipecat_unmute.record import THIS_ROUND, TaskRecord
from pipecat_unmute.spec import EXITS
from pipecat_unmute.state import CallState, ledger_of
from pipecat_unmute.steps import wording
from pipecat_unmute.steps.choices import Choices
from pipecat_unmute.steps.conditions import evaluate
from pipecat_unmute.steps.gates import Gates
from pipecat_unmute.steps.plan import Loop, Plan, Step
from pipecat_unmute.values.language import fold, squash
from pipecat_unmute.values.store import Change, only


class Provisional(NamedTuple):
    """A value that was saved early or with no evidence, because a read-back is to come.

    Attributes:
        replaced: The field's earlier value under its name, or nothing if it had none.
    """

    step: Step
    replaced: Json


class Route:
    """One call's way through the plan. Nothing here changes it.

    Attributes:
        provisional: The values that are undone unless the caller agrees to them, by field.
    """

    def __init__(self, plan: Plan, state: CallState[Any]) -> None:
        self._plan = plan
        self._state = state
        self._store = ledger_of(state).store
        self._record = ledger_of(state).record
        self.provisional: dict[str, Provisional] = {}
        self.gates = Gates(plan, state)
        self.choices = Choices(plan, state)
        for task in (self._record.task, *self._record.waiting):
            if task not in (None, *plan.steps):
                raise SnapshotError(f"The snapshot is in the unknown task {task!r}.")

    def progress(self, task: str) -> TaskRecord:
        """A task's record, which is blank before it starts."""
        return self._record.tasks.get(task) or TaskRecord()

    def remaining(self, task: str) -> Iterator[Step]:
        """The steps of a task that are not done, in order."""
        done = set(self.progress(task).done)
        return (step for step in self._plan.steps[task] if step.name not in done)

    def likely_next(self, task: str, after: Step | None) -> Step | None:
        """The step that would run if `after` ended with the state as it is."""
        others = (step for step in self.remaining(task) if step is not after)
        return next((step for step in others if not self.skips(step, quiet=True)), None)

    def skips(self, step: Step, *, quiet: bool = False) -> bool:
        """Whether a step is passed over. One that the caller went back to never is."""
        if self.is_rerun(step):
            return False
        early = self._record.early.get(step.key)
        is_declined = step.variables and step.variables <= set(self._record.declined)
        if is_declined and not (step.required or step.tools or early):
            return True
        if not _condition_holds(step, self._state, quiet=quiet):
            return False
        # A step that is skipped only because its value is known must take the caller's new one.
        return not early or _condition_holds(step, self._state, quiet=True, without=early)

    def tries(self, step: Step) -> int:
        """How many of a step's `max_attempts` the caller has used."""
        return self._record.tries.get(step.key, 0)

    def has_no_tries_left(self, step: Step) -> bool:
        """Whether the caller has begun or used the last of them."""
        return step.max_attempts is not None and self.tries(step) >= step.max_attempts

    def has_failed(self, task: str) -> bool:
        """Whether a task has used up a step's attempts, so that only the app can start it."""
        return bool(self._record.tries) and any(map(self.has_no_tries_left, self._plan.steps[task]))

    def steps_in(self, task: str, loop: Loop) -> tuple[Step, ...]:
        """A loop's steps."""
        return self._plan.steps[task][loop.places.start : loop.places.stop]

    def check_loops(self) -> None:
        """Raise `SpecError` for a loop whose `again` holds, and reads nothing that it changes."""
        for task, loops in self._plan.loops.items():
            for loop in loops:
                own = self.steps_in(task, loop)
                result = evaluate(loop.again, self._state)
                can_change = any(step.tools or step.writes & set(result.reads) for step in own)
                if result.value and not can_change:
                    raise SpecError(
                        f"Repeat of {own[0].name!r} has no way out: again reads nothing that its "
                        "steps assign. Add a step that asks whether there is another."
                    )

    def loop_to_repeat(self, task: str, upcoming: Step | None) -> Loop | None:
        """A loop whose round is over, and that wants another before `upcoming`."""
        steps = self._plan.steps[task]
        passed = upcoming.index if upcoming else len(steps)
        closed = self.progress(task).closed
        for loop in self._plan.loops[task]:
            if loop.places.stop > passed:
                break
            has_run = any(map(self.is_done, self.steps_in(task, loop)))
            is_final = any(step.acts and step.name in closed for step in steps[loop.places.stop :])
            if has_run and not is_final:
                label = f"again of a Repeat in {task!r} raised {{error}}, so it ends."
                if evaluate(loop.again, self._state, label=label).value:
                    return loop
        return None

    def has_an_edge(self, task: str) -> bool:
        """Whether another task may follow this one: one that waits for it, or its `then`."""
        return bool(self._record.waiting) or self._plan.groups[task].then not in EXITS

    def has_nothing_left(self, task: str) -> bool:
        """Whether a task that a hang-up cut is over. A resumed call follows any edge out of it."""
        is_over = self.likely_next(task, None) is None
        return is_over and not (self.has_an_edge(task) or self.loop_to_repeat(task, None))

    def is_done(self, step: Step) -> bool:
        """Whether a step has ended, and need not run again."""
        return step.name in self.progress(step.task).done

    def unagreed(self, task: str) -> dict[str, Step]:
        """The fields that were saved early and await the caller's yes, each with its step."""
        record = self._record
        early = {name for name, origin in record.origins.items() if origin.source == "early"}
        waiting = early - set(record.confirmed) - self._plan.inferred
        if not waiting:
            return {}
        return {
            assign.variable: step
            for step in self._plan.steps[task]
            for assign in step.assigns
            if assign.variable in waiting
            and record.origins[assign.variable].step == step.name
            and self.is_done(step)
            and not self.acted_on(step)
        }

    def to_confirm_before(self, task: str, upcoming: Step | None) -> dict[str, Step]:
        """The unagreed fields that need a line of their own now.

        They wait as long as they can: until a task or a loop's round ends, or a closing step
        would leave them out.
        """
        unagreed = self.unagreed(task)
        if unagreed and (loop := self.loop_to_repeat(task, upcoming)):
            # The next round clears these, so only a read-back of the list could confirm them later.
            unagreed = {name: step for name, step in unagreed.items() if step.loop is loop}
            upcoming = next((step for step in self.remaining(task) if step.acts), None)
            upcoming = None if upcoming is None or upcoming.spec.skip_if else upcoming
        elif upcoming and not upcoming.acts:
            return {}
        return {n: step for n, step in unagreed.items() if not _covers(upcoming, step, n)}

    def step_that_confirms(self, task: str, upcoming: Step | None) -> Step | None:
        """The step in which that line is said. It is the last of theirs, and it stays done."""
        return next(reversed(self.to_confirm_before(task, upcoming).values()), None)

    def step_that_saved(self, name: str) -> Step | None:
        """The step of the current task that a field's value came from."""
        steps = self._plan.steps.get(self._record.task or "", ())
        return next((step for step in steps if name in self.saved_by(step)), None)

    def is_rerun(self, step: Step) -> bool:
        """Whether the caller went back to a step, and it has not ended since."""
        return step.name in self.progress(step.task).redo

    def later(self, step: Step) -> tuple[Step, ...]:
        """The steps that follow a step in its task."""
        return self._plan.steps[step.task][step.index + 1 :]

    def earlier(self, step: Step) -> list[Step]:
        """The steps that the caller can ask to go back to."""
        done = set(self.progress(step.task).done)
        return [s for s in self._plan.steps[step.task] if s.index < step.index or s.name in done]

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
        """The step whose closing tool has used a step's answer, or may have. That answer is final.

        A tool uses the fields that its parameters are named after, and those that its step reads.
        Once `reserve(day)` has succeeded, for example, the step that saved `day` stays done.
        """
        progress = self.progress(target.task)
        closed = {*progress.closed, *progress.in_doubt}
        if not closed:
            return None
        for step in self._plan.steps[target.task]:
            if step.acts and step.name in closed and (step is target or step.reads & target.writes):
                return step
        return None

    def awaits_closing_tool(self, step: Step) -> bool:
        """Whether a step ends by a closing tool that has yet to succeed."""
        return bool(step.rules) and step.name not in self.progress(step.task).closed

    def is_in_doubt(self, step: Step) -> bool:
        """Whether a step's closing tool has started, and has not said how it went."""
        return step.name in self.progress(step.task).in_doubt

    def may_run(self, step: Step, call: ToolCall) -> bool:
        """Whether a closing call can do no harm: none is in doubt, or it is safe to repeat."""
        if not self.is_in_doubt(step):
            return self.awaits_closing_tool(step)
        return step.rules[call.name].safe_to_repeat and self.repeats_attempt(step, call)

    def repeats_attempt(self, step: Step, call: ToolCall) -> bool:
        """Whether a call is the very action that a step has tried before."""
        attempt = self.progress(step.task).attempts.get(step.name)
        if attempt is None:
            return False
        # A version 1 snapshot does not say what was tried.
        return attempt.digest in ("", self.digest(call, attempt.key))

    def digest(self, call: ToolCall, key: str) -> str:
        """Stands for a call in a snapshot. Secret arguments play no part in it."""
        public = only(dict(call.arguments), call.arguments.keys() - self._plan.secret_names)
        text = json.dumps([key, call.name, public], sort_keys=True, default=str)
        return sha256(text.encode()).hexdigest()[:16]

    def tools_not_run(self, task: str) -> tuple[str, ...]:
        """The closing tools of a task's steps in which none has succeeded or may have."""
        progress = self.progress(task)
        ran = {*progress.closed, *progress.in_doubt}
        steps = (step for step in self._plan.steps[task] if step.acts and step.name not in ran)
        return tuple(name for step in steps for name in step.rules)

    def will_read_back(self, step: Step, variable: str) -> bool:
        """Whether the caller will hear a value read back before any tool can act on it."""
        done = self.progress(step.task).done
        for later in self.later(step):
            if step.loop and later.loop is not step.loop:
                # By then another round may have begun, and only the last one can be put right.
                return False
            if later.tools and later.name not in done and not later.is_look_up:
                return not later.spec.skip_if and later.reads_back(variable)
        return False

    def answers(self, step: Step) -> Json:
        """What the state holds for a step, in the form that the step gave it."""
        inputs = self._store.inputs() | self.progress(step.task).appended.get(step.name, {})
        return {a.variable: inputs[a.variable] for a in step.assigns if a.variable in inputs}

    def saved_by(self, step: Step) -> set[str]:
        """The fields whose present value came from a step."""
        origins = self._record.origins
        return {name for name in step.variables & origins.keys() if origins[name].step == step.name}

    def repeats_old_answer(self, step: Step, values: Json) -> bool:
        """Whether these are the very values that the caller went back to change."""
        return self.is_rerun(step) and self.repeats(step, values)

    def repeats(self, step: Step, values: Json) -> bool:
        """Whether the state already holds these values for a step."""
        old = self.answers(step)
        return all(fold(str(old.get(name))) == fold(str(new)) for name, new in values.items())

    def still_applies(self, step: Step) -> bool:
        """Whether a conditional step has answers, and would be asked for them if it had none."""
        if not step.spec.skip_if or step.name in self.progress(step.task).closed:
            return False
        saved = self.saved_by(step)
        return bool(saved) and not _condition_holds(step, self._state, quiet=True, without=saved)

    def could_be_cleared_by(self, step: Step, change: Change) -> list[Step]:
        """The later steps whose answers apply now, and may not once a step has made a change."""
        conditional = [later for later in self.later(step) if later.spec.skip_if]
        if not conditional:
            return []
        now = self._store.values
        changed = {name for name, value in change.values.items() if value != getattr(now, name)}
        changed |= change.given | step.writes
        # This spares most steps `still_applies`, which may have to validate the whole state again.
        at_risk = (later for later in conditional if self._may_turn_on(later, changed))
        return [later for later in at_risk if self.still_applies(later)]

    def _may_turn_on(self, step: Step, changed: set[str]) -> bool:
        """Whether a step's `skip_if` could depend on these fields. Its own answer may hide that."""
        assert step.spec.skip_if
        if not (saved := self.saved_by(step)):
            return False
        result = evaluate(step.spec.skip_if, self._state)
        reads = set(result.reads)
        # One that reads no field goes by something else, such as the state's `declined`.
        return bool(result.value or not reads or reads & changed or reads & saved)

    def prepare(self, step: Step, values: Json) -> Change:
        """What saving a step's values would change. Raises `InvalidValue` if they do not fit."""
        self.choices.check(step, values)
        lists = step.lists & values.keys()
        appended = {name: [*self.items_of_others(step, name), *values[name]] for name in lists}
        self._check_item(step, values)
        return self._store.prepare(values | appended)

    def item_of(self, loop: Loop) -> Json:
        """The parts that this round of a loop has so far."""
        return only(self._store.inputs(), loop.parts & self._record.origins.keys())

    def items_before_this_round(self, task: str, name: str) -> list[Any]:
        """A loop's list without the item that is being put together."""
        own = self.progress(task).appended.get(THIS_ROUND, {}).get(name, ())
        return without_items(self._store.inputs().get(name) or (), own)

    def _check_item(self, step: Step, values: Json) -> None:
        """A part is refused if its list would not take the item, which would then be lost."""
        loop = step.loop
        if loop is None or loop.into is None or loop.parts.isdisjoint(values):
            return
        others = self.items_before_this_round(step.task, loop.into)
        most = self._plan.fields[loop.into].get("maxItems")
        if most is not None and len(others) >= most:
            raise InvalidValue(f"{loop.into}: the list is full, at {most} items")
        own_steps = self.steps_in(step.task, loop)
        to_come = (s for s in own_steps if s is not step and not self.is_done(s))
        if all(loop.parts.isdisjoint(other.variables) for other in to_come):
            item = self.item_of(loop) | only(values, loop.parts)
            self._store.prepare(values | {loop.into: [*others, item]})

    def fits(self, step: Step, values: Json) -> bool:
        """Whether saving would succeed."""
        try:
            self.prepare(step, values)
        except InvalidValue:
            return False
        return True

    def items_of_others(self, step: Step, name: str) -> list[Any]:
        """A list field without what a step has appended to it, which a rerun replaces."""
        default = getattr(self._state.values, name)
        items = self._store.inputs().get(name, default) or ()
        own = self.progress(step.task).appended.get(step.name, {}).get(name, ())
        return without_items(items, own)


def without_items(items: Iterable[Any], removed: Iterable[Any]) -> list[Any]:
    """A list with the last of each of these items taken out, as far as it has them."""
    left = list(items)[::-1]
    for item in removed:
        if item in left:
            left.remove(item)
    return left[::-1]


def _condition_holds(
    step: Step, state: CallState[Any], *, quiet: bool, without: Collection[str] = ()
) -> bool:
    if step.spec.skip_if is None:
        return False
    label = "" if quiet else f"skip_if of {step.name!r} raised {{error}}, so it runs."
    return bool(evaluate(step.spec.skip_if, state, without=without, label=label).value)


def _covers(closing: Step | None, step: Step, name: str) -> bool:
    """Whether a yes to a closing step's read-back confirms another step's value."""
    if closing is None:
        return False
    loop = step.loop
    return closing.covers(loop.into if loop and loop.into and name in loop.parts else name)
