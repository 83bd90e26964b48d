"""Follows the edges between tasks, for the machine: gates, loops, `then` and `on_fail`.

Each method writes the record on its way, and returns where the caller ends up.
"""

from dataclasses import replace
from typing import Literal

from loguru import logger

from pipecat_unmute import limits
from pipecat_unmute.events import Gated
from pipecat_unmute.spec import EXITS, TaskGroupSpec, TaskSpec, name_of
from pipecat_unmute.steps.bookkeeping import Bookkeeper
from pipecat_unmute.steps.conditions import evaluate
from pipecat_unmute.steps.plan import Step
from pipecat_unmute.steps.scene import Place, Scene
from pipecat_unmute.steps.visit import HandBack


class Router:
    """The way through one call's tasks."""

    def __init__(self, scene: Scene, books: Bookkeeper) -> None:
        self._scene = scene
        self._books = books
        self._route = scene.route
        self._record = scene.record

    def start(self, task: str, hops: int = 0) -> Place:
        """Start a task, or resume it."""
        scene = self._scene
        if hops > limits.MAX_HOPS:
            logger.error(f"The call goes round in a circle at {task!r}, so the main agent has it.")
            self._books.leave_task()
            return HandBack(task, "failed")
        if task not in self._record.tasks and (shut := self._route.gates.at_entry(task)):
            # A task that never begins must not clear its last run, nor count as unfinished.
            return self._through_gate(task, shut.opener, hops)
        if self._books.start_task(task):
            scene.hearing.start_afresh(scene.visit.turns)
        scene.failed_steps = []
        upcoming = self._route.likely_next(task, None)
        if upcoming and self._route.choices.has_none(upcoming):
            self._books.look_up_again(upcoming)
        return self.onward(task, None, hops)

    def onward(self, task: str, after: Step | None, hops: int = 0) -> Place:
        """Go on in the current task, or past its end."""
        upcoming = self._books.advance(task, after)
        if confirming := self._route.step_that_confirms(task, upcoming):
            return confirming
        if loop := self._route.loop_to_repeat(task, upcoming):
            self._books.next_round(task, loop)
            self._scene.hearing.start_afresh(1)
            return self.onward(task, None, hops)
        if upcoming is None:
            return self._finish(task, hops)
        if shut := self._route.gates.before(upcoming):
            checking = self._last_check(task)
            if checking and not checking.acts and not checking.writes.isdisjoint(shut.reads):
                return self._try_again(checking, hops)
            return self._through_gate(task, shut.opener, hops)
        if upcoming.is_look_up and not self._route.awaits_closing_tool(upcoming):
            # The snapshot was stored before its result was saved.
            self._books.run_again(upcoming)
        if self._has_failed(upcoming):
            return self.stop(upcoming, "failed", hops)
        return upcoming

    def stop(self, step: Step, outcome: Literal["failed", "declined"], hops: int = 0) -> Place:
        """A step cannot be completed, and its task cannot go on without it."""
        self._set_aside(step.task)
        if step.on_fail not in EXITS and not self._route.has_failed(step.on_fail):
            return self.start(step.on_fail, hops + 1)
        return HandBack(step.task, outcome, ends_call=step.on_fail == "end")

    def _through_gate(self, task: str, opener: str | None, hops: int) -> Place:
        # An opener that has just run would only give the same result again.
        is_useless = opener in (task, *self._record.waiting, *self._scene.turn.ended_tasks)
        if opener is None or is_useless or self._route.has_failed(opener):
            self._scene.ledger.emit(Gated(task, None))
            self._set_aside(task)
            return HandBack(task, "shut")
        self._record.waiting.append(task)
        # A snapshot that is stored on this event resumes in the opener.
        self._record.task = opener
        self._scene.ledger.emit(Gated(task, opener))
        return self.start(opener, hops + 1)

    def _finish(self, task: str, hops: int) -> Place:
        scene = self._scene
        checking = self._last_check(task)
        if checking and self._route.gates.was_in_vain(task):
            return self._try_again(checking, hops)
        back = scene.after_last_step(task)
        # While a gate stays shut, a new run must not bring new attempts at it.
        if not (checking and self._route.gates.still_needs(task)):
            self._books.reset_tries(scene.plan.steps[task])
        self._books.complete_task(task)
        scene.turn.ended_tasks.add(task)
        if self._record.waiting:
            return self.start(self._record.waiting.pop(), hops + 1)
        target = self._then(task)
        if target in EXITS or self._route.has_failed(target):
            return replace(back, ends_call=target == "end" and not back.ran_no_step)
        return self.start(target, hops + 1)

    def _last_check(self, task: str) -> Step | None:
        """The last step that has ended, and whose tool has had one of the caller's attempts."""
        route = self._route
        for step in reversed(self._scene.plan.steps[task]):
            own = [step, *route.gates.steps_checked_by(step)] if step.tools else []
            if route.is_done(step) and any(map(route.tries, own)):
                return step
        return None

    def _try_again(self, checking: Step, hops: int) -> Place:
        """A step has ended on a verdict such as `verified=False`, which is one attempt missed."""
        self._books.run_again(checking)
        # The same answers would only get the same verdict.
        for step in self._route.gates.steps_checked_by(checking):
            self._books.run_again(step)
        if self._route.has_no_tries_left(checking):
            return self.stop(checking, "failed", hops)
        return self.onward(checking.task, None, hops)

    def _has_failed(self, step: Step) -> bool:
        """Whether a step would ask in vain, as in a call that is resumed after its last attempt."""
        route = self._route
        may_have_acted = step.name in route.progress(step.task).closed or route.is_in_doubt(step)
        return route.has_no_tries_left(step) and not (may_have_acted or self._record.hold)

    def _then(self, task: str) -> str:
        then = self._scene.plan.groups[task].then
        if not callable(then):
            return name_of(then)
        label = f"then of {task!r} raised {{error}}, so the main agent has the caller."
        chosen = evaluate(then, self._scene.state, label=label).value or "return"
        name = name_of(chosen) if isinstance(chosen, str | TaskSpec | TaskGroupSpec) else ""
        if name in EXITS or name in self._scene.plan.groups:
            return name
        # What it returned may be a caller's value, so it is not logged.
        logger.error(f"then of {task!r} named no task, so the main agent has the caller.")
        return "return"

    def _set_aside(self, task: str) -> None:
        self._scene.turn.ended_tasks.update([task, *self._record.waiting])
        self._books.leave_task()
        self._books.undo_empty_run()
