"""Whether a gate is open, and which task opens it. Only the app, a tool or the caller can."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pipecat_unmute.errors import SpecError
from pipecat_unmute.spec import Node, TaskGroupSpec, name_of
from pipecat_unmute.state import CallState, ledger_of
from pipecat_unmute.steps.conditions import Result, evaluate
from pipecat_unmute.steps.plan import Plan, Step


class Shut(NamedTuple):
    """A gate that does not hold, the task that could open it, and the fields that it read."""

    opener: str | None
    reads: Sequence[str]


class Gates:
    """The gates of one call. Nothing here changes it. The task `finishing` counts as finished."""

    def __init__(self, plan: Plan, state: CallState[Any], *, finishing: str | None = None) -> None:
        self._finishing = finishing
        self._plan = plan
        self._state = state
        self._record = ledger_of(state).record
        steps = (step for steps in plan.steps.values() for step in steps)
        self._all = list({(gate, step.task): None for step in steps for gate in step.gates})

    def at_entry(self, task: str) -> Shut | None:
        """A task's own gate, if that keeps the caller from starting it."""
        group = self._plan.groups[task]
        return self._weigh(group, task) if group.requires else None

    def before(self, step: Step) -> Shut | None:
        """The first gate that keeps the caller from a step."""
        for gate in step.gates:
            # Its own closing tool may well undo what let a task start, as a cancellation does.
            is_passed = isinstance(gate, TaskGroupSpec) and self._has_acted(step.task)
            if not is_passed and (shut := self._weigh(gate, step.task)):
                return shut
        return None

    def still_needs(self, task: str) -> bool:
        """Whether a gate that this task should open would be shut if it finished now."""
        return any(not is_open for _, is_open in self._gates_of_opener(task))

    def was_in_vain(self, task: str) -> bool:
        """Whether finishing now would leave shut the gate that the caller waits at, or else all."""
        gates = self._gates_of_opener(task)
        if awaited := [is_open for owner, is_open in gates if owner in self._record.waiting[-1:]]:
            return not all(awaited)
        return bool(gates) and not any(is_open for _, is_open in gates)

    def steps_checked_by(self, step: Step) -> list[Step]:
        """The earlier steps that only collect what a step's tools take."""
        taken = step.reads.union(*step.parameters.values()) if step.tools else frozenset()
        earlier = self._plan.steps[step.task][: step.index]
        return [other for other in earlier if not other.tools and other.variables & taken]

    def check(self) -> None:
        """Raise `SpecError` for a gate that nothing opens, as far as the call's start shows."""
        openers = {}
        for gate, task in self._all:
            result = self._evaluate(gate, task)
            opener = None if result.value else self._opener(gate, task, result)
            if opener:
                openers[task] = opener
            elif not result.value and result.reads and not self._can_change(gate, task, result):
                raise SpecError(
                    f"Task {task!r}: nothing opens its gate, which reads {result.reads[-1]!r}. "
                    "Have another task assign that, name the task that does as opened_by=, or "
                    "give the field a value at the call's start."
                )
        for task in openers:
            path = [task]
            while path[-1] in openers and openers[path[-1]] not in path[1:]:
                path.append(openers[path[-1]])
                if path[-1] == task:
                    raise SpecError(
                        f"Task {task!r}: its gate needs {' -> '.join(path[1:])}, so it never opens."
                    )

    def _gates_of_opener(self, task: str) -> list[tuple[str, bool]]:
        """Whose gates a task is there to open, and whether each holds if it finishes now."""
        after = Gates(self._plan, self._state, finishing=task)
        writes = {name for step in self._plan.steps[task] for name in step.writes}
        gates = []
        for gate, owner in self._all:
            result = after._evaluate(gate, owner)
            if result.value and not gate.opened_by:
                is_its_gate = owner != task and not writes.isdisjoint(result.reads)
            else:
                is_its_gate = after._opener(gate, owner, result) == task
            if is_its_gate:
                gates.append((owner, bool(result.value)))
        return gates

    def _weigh(self, gate: Node, task: str) -> Shut | None:
        result = self._evaluate(gate, task)
        return None if result.value else Shut(self._opener(gate, task, result), result.reads)

    def _evaluate(self, gate: Node, task: str) -> Result:
        assert gate.requires
        hidden = {name for name in self._record.origins if not self._counts(name, gate, task)}
        result = evaluate(gate.requires, self._state, without=hidden)
        # A value that cannot open a gate can still shut it, as `blocked` does `not blocked`.
        return evaluate(gate.requires, self._state) if result.value and hidden else result

    def _counts(self, name: str, gate: Node, task: str) -> bool:
        """Whether a gate may go by a value. One that rests on the model's word counts as unset."""
        record = self._record
        origin = record.origins[name]
        if origin.source == "given":
            return True
        steps = self._plan.steps_by_name.get(origin.step or "", ())
        for step in steps:
            progress = None if step.task == self._finishing else record.tasks.get(step.task)
            done = progress.done if progress else []
            # A new run may have taken another caller's name, which the last verdict was not about.
            is_being_redone = bool(done) and step.task != task and len(steps) == 1
            is_of_this_run = step.name in done or is_being_redone
            # A task's own answers open only its steps' gates, and another's count once it is over.
            if is_of_this_run and (step.task != task or isinstance(gate, TaskGroupSpec)):
                return False
        if origin.source == "tool" or name in record.from_tools:
            return True
        # In a step with tools, the caller's word is only what the tool was meant to check.
        return name in record.confirmed and not any(step.tools for step in steps)

    def _opener(self, gate: Node, task: str, result: Result) -> str | None:
        if gate.opened_by:
            return name_of(gate.opened_by)
        # `a and b` stops at the field that fails, while `all([a, b])` reads on.
        unset = [name for name in result.reads if not self._is_set(name, gate, task)]
        for name in (*unset, *result.reads[-1:]):
            for other, steps in self._plan.steps.items():
                if other != task and any(name in step.writes for step in steps):
                    return other
        return None

    def _is_set(self, name: str, gate: Node, task: str) -> bool:
        is_known = name in self._record.origins and self._counts(name, gate, task)
        return is_known and bool(getattr(self._state.values, name, None))

    def _can_change(self, gate: Node, task: str, result: Result) -> bool:
        """Whether the app or the task's own steps give a field that a gate reads."""
        known = set(self._record.origins)
        if not isinstance(gate, TaskGroupSpec):
            known.update(name for step in self._plan.steps[task] for name in step.writes)
        return not known.isdisjoint(result.reads)

    def _has_acted(self, task: str) -> bool:
        progress = self._record.tasks.get(task)
        acted = {*progress.closed, *progress.in_doubt} if progress else set()
        return any(step.acts and step.name in acted for step in self._plan.steps[task])
