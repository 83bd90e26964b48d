"""Other steps' values, as optional arguments of a task's tool, `finish` and `go_back_to_step`."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

from pipecat_unmute import limits
from pipecat_unmute.model import Json, Tool
from pipecat_unmute.spec import Assign
from pipecat_unmute.steps import wording
from pipecat_unmute.steps.plan import Plan, Step, argument_of
from pipecat_unmute.values import template
from pipecat_unmute.values.schema import portable


@dataclass(frozen=True)
class Extra:
    """A value that the model may give outside its step. `schema` holds the step's instructions."""

    step: Step
    assign: Assign
    schema: Json


class Extras:
    """The extras of one plan. A method returns some of them, by argument name."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._shown = {step for steps in plan.steps.values() for step in _shown_whole(steps)}
        self._of_step = dict(pair for steps in plan.steps.values() for pair in self._by_step(steps))
        self.task_tools = {task: self.task_tool(task, when) for task, when in plan.whens.items()}

    def is_shown(self, step: Step) -> bool:
        """Whether a model that gives a step's values elsewhere has read all of its instructions."""
        return step in self._shown

    def at_start(self, task: str) -> dict[str, Extra]:
        """What a task's tool takes."""
        return self._of(self._plan.steps[task][: limits.NEARBY_STEPS])

    def after(self, step: Step) -> dict[str, Extra]:
        """What a step's `finish` takes beside its own values."""
        later = self._plan.steps[step.task][step.index + 1 :]
        return self._of(later[: limits.NEARBY_STEPS])

    def of_steps(self, steps: Iterable[Step]) -> dict[str, Extra]:
        """What `go_back_to_step` takes for these steps, beside their names."""
        return {name: extra for name, extra in self._of(steps).items() if name != "steps"}

    def task_tool(self, task: str, description: str) -> Tool:
        """The main agent's tool for a task."""
        return with_extras(Tool(task, description), self.at_start(task))

    def finish(self, step: Step) -> Tool:
        """A step's `finish`, with the later steps' values."""
        return with_extras(step.finish, self.after(step))

    def _of(self, steps: Iterable[Step]) -> dict[str, Extra]:
        return {name: extra for step in steps for name, extra in self._of_step[step].items()}

    def _by_step(self, steps: Iterable[Step]) -> Iterator[tuple[Step, dict[str, Extra]]]:
        # An argument belongs to the first step that has it.
        taken: set[str] = set()
        for step in steps:
            note = template.as_names(_own_words(step)) if self.is_shown(step) else ""
            extras = {}
            for assign in step.assigns:
                name = argument_of(assign)
                if name not in taken and self._can_be_extra(step, assign):
                    extras[name] = Extra(step, assign, self._schema(assign, note))
                    note = ""
                taken.add(name)
            yield step, extras

    def _can_be_extra(self, step: Step, assign: Assign) -> bool:
        """A step's tools must run first, a secret is never read back, and a yes names nothing."""
        is_yes_or_no = self._plan.fields[assign.variable].get("type") == "boolean"
        return not (step.tools or assign.variable in self._plan.secret_names or is_yes_or_no)

    def _schema(self, assign: Assign, note: str) -> Json:
        schema = portable(self._plan.fields[assign.variable])
        own = schema.get("description")
        description = " ".join(filter(None, [own and f"{own}.", note]))
        return schema | {"description": description} if description else schema


def _own_words(step: Step) -> str:
    return step.spec.instructions or step.spec.ask or ""


def _shown_whole(steps: Collection[Step]) -> Iterator[Step]:
    """The steps whose instructions are short, and read nothing but the caller's answers."""
    # Any other value, such as a tool's, may be unknown or old when the model reads the extras.
    answers = {name for step in steps if not step.tools for name in step.variables}
    for step in steps:
        is_short = len(step.spec.instructions) <= limits.SHORT_INSTRUCTIONS_CHARS
        if is_short and not step.tools and template.names(step.spec.instructions) <= answers:
            yield step


def with_extras(tool: Tool, extras: Mapping[str, Extra]) -> Tool:
    """A tool that also takes these, none of which is required."""
    if not extras:
        return tool
    properties = tool.parameters["properties"] | {name: e.schema for name, e in extras.items()}
    description = tool.description
    if tool.name != "go_back_to_step":
        description = f"{description} {wording.EXTRAS}"
    return replace(
        tool, description=description, parameters=tool.parameters | {"properties": properties}
    )


@lru_cache(maxsize=64)
def extras_for(plan: Plan) -> Extras:
    """The extras, shared by every call with this plan."""
    return Extras(plan)
