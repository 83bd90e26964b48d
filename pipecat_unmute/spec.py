"""What an agent does. Specs are immutable, so one serves every call."""

import inspect
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from types import MappingProxyType
from typing import Any, Literal, Protocol
from zoneinfo import ZoneInfo

from pipecat_unmute.errors import SpecError
from pipecat_unmute.limits import MAX_STEPS
from pipecat_unmute.model import ModelCall, ModelService
from pipecat_unmute.state import CallState
from pipecat_unmute.values.language import Language
from pipecat_unmute.values.phrases import Phrases


class ToolSchema(Protocol):
    """A tool that is declared by its schema, as Pipecat's `FunctionSchema` is."""

    @property
    def name(self) -> str:
        """What the model calls it."""

    @property
    def properties(self) -> Mapping[str, Any]:
        """The JSON schema of each parameter."""

    @property
    def required(self) -> Collection[str]:
        """The parameters that every call must give."""


type AppTool = Callable[..., Awaitable[Any]] | ToolSchema

RESERVED_NAMES = frozenset(
    {"finish", "not_yet", "agreed", "leave_task", "go_back_to_step", "ask_to_confirm"}
)


@dataclass(frozen=True)
class Assign:
    """One value that a step saves.

    Attributes:
        variable: The field of the state's model.
        path: Where the value sits in the step's result. The default is `(variable,)`.
        optional: Whether the step can end without it.
        append: Add the value to a list field instead of replacing the field.
        inferred: The model is meant to judge it, as with a category. It needs no evidence, and
            is never confirmed.
    """

    variable: str
    path: Sequence[str | int] = ()
    _: KW_ONLY
    optional: bool = False
    append: bool = False
    inferred: bool = False

    def __post_init__(self) -> None:
        path = self.path.split(".") if self.path and isinstance(self.path, str) else self.path
        object.__setattr__(self, "path", tuple(path) or (self.variable,))


@dataclass(frozen=True, eq=False)
class FinishRule:
    """Ends a step when one of its tools succeeds.

    Attributes:
        tool: The closing tool, or its name. It must be one of the step's `tools`.
        success: Result fields and the value each must have. A tuple allows any of its values.
            With none, only a result that plainly is a success counts.
        confirm: A line read to the caller before the tool runs. `{{name}}` reads its arguments,
            and then the state.
        say: A line spoken after it succeeded. `{{name}}` reads its result.
        safe_to_repeat: The same call does no harm twice, so it may run again while in doubt.
    """

    tool: str | AppTool
    success: Mapping[str, object] = field(default_factory=dict)
    _: KW_ONLY
    confirm: str | None = None
    say: str | None = None
    safe_to_repeat: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.success, Mapping):
            raise SpecError(
                f"FinishRule for {tool_name(self.tool)!r}: give success as a dict, "
                'such as {"status": "booked"}.'
            )
        object.__setattr__(self, "success", MappingProxyType(dict(self.success)))


@dataclass(frozen=True, eq=False)
class TaskSpec:
    """A task, or one step of a group.

    Attributes:
        name: Letters, digits and underscores. The model sees it.
        instructions: The step's prompt. `{{variable}}` reads the state. With none, code takes a
            plain answer to `ask`, and reads a closing tool's call back from the state.
        ask: The step's question, which code speaks.
        when: When the main agent should start it. A step in a group needs none.
        assign: The values it saves. `"day"` is short for `Assign("day")`.
        tools: Direct functions or `FunctionSchema`s offered in this step only.
        finish: The closing tool or tools that end the step.
        announce: A fixed line spoken when the step starts.
        opening: `"generate"` has the model open the step. `"listen"` waits for the caller.
        history: What the step hears of the call so far. A number means the last n messages.
        skip_if: Skips the step when it returns true for the state.
    """

    name: str
    instructions: str = ""
    _: KW_ONLY
    ask: str | None = None
    when: str | None = None
    assign: Sequence[str | Assign] = ()
    tools: Sequence[AppTool] = ()
    finish: FinishRule | Sequence[FinishRule] = ()
    announce: str | None = None
    opening: Literal["generate", "listen"] = "generate"
    history: Literal["spoken", "all", "summary", "none"] | int = "spoken"
    skip_if: Callable[[CallState[Any]], object] | None = None

    def __post_init__(self) -> None:
        _check_name(self.name)
        where = f"Task {self.name!r}"
        if isinstance(self.finish, FinishRule):
            object.__setattr__(self, "finish", [self.finish])
        _freeze(self, where, assign=(str, Assign), finish=(FinishRule,), tools=(object,))
        _check_tools(where, self.tools)
        _check_unique(where, "variable", (assign.variable for assign in assigns_of(self)))
        self._check_opening(where)
        counted = type(self.history) is int and self.history > 0
        if not counted and self.history not in ("spoken", "all", "summary", "none"):
            raise SpecError(
                f'{where}: history must be "spoken", "all", "summary", "none" or a number above 0.'
            )
        if self.skip_if is not None and (
            not callable(self.skip_if) or inspect.iscoroutinefunction(self.skip_if)
        ):
            raise SpecError(f"{where}: skip_if must be a plain function of the CallState.")
        tools = {tool_name(tool): tool for tool in self.tools}
        for name in rules_of(self):
            if name not in tools:
                raise SpecError(f"{where}: add the closing tool {name!r} to its tools.")
            if not getattr(tools[name], "handler", True):
                raise SpecError(f"{where}: give the closing tool {name!r} its handler=.")

    def _check_opening(self, where: str) -> None:
        if self.ask is not None and not (isinstance(self.ask, str) and self.ask.strip()):
            raise SpecError(f'{where}: ask must be a question, such as "Which day?".')
        if not isinstance(self.instructions, str):
            raise SpecError(f"{where}: give it instructions as text.")
        object.__setattr__(self, "instructions", self.instructions.strip() and self.instructions)
        if not (self.instructions or self.ask or self.finish):
            raise SpecError(f"{where}: give it instructions, or a question as ask=.")
        if self.opening not in ("generate", "listen"):
            raise SpecError(f'{where}: opening must be "generate" or "listen".')
        if self.ask and self.opening == "listen":
            raise SpecError(f'{where}: ask already waits for the caller. Remove opening="listen".')


@dataclass(frozen=True, eq=False)
class TaskGroupSpec:
    """Steps that run in order.

    Attributes:
        name: The main agent's tool for the group has this name.
        steps: The `TaskSpec` objects.
        when: When the main agent should start it.
        non_blocking: The steps that fail and let the group carry on when the model stays silent
            in them. `True` means all.
        then: `"return"` to the main agent after the last step, or `"end"` the call.
    """

    name: str
    _: KW_ONLY
    steps: Sequence[TaskSpec]
    when: str | None = None
    non_blocking: bool | Collection[str | TaskSpec] = False
    then: Literal["return", "end"] = "return"

    def __post_init__(self) -> None:
        _check_name(self.name)
        where = f"Group {self.name!r}"
        _freeze(self, where, steps=(TaskSpec,))
        names = [step.name for step in self.steps]
        if not names:
            raise SpecError(f"{where}: give it at least one step.")
        _check_unique(where, "step", names)
        if self.then not in ("return", "end"):
            raise SpecError(f'{where}: then must be "return" or "end".')
        if not isinstance(self.non_blocking, bool):
            _freeze(self, where, non_blocking=(str, TaskSpec))
        if unknown := non_blocking_names(self) - set(names):
            raise SpecError(f"{where}: non_blocking names {min(unknown)!r}. Choose from {names}.")


@dataclass(frozen=True, eq=False)
class AgentSpec:
    """The main agent and the tasks it can start.

    Attributes:
        prompt: Leads every request, after the service's own `system_instruction`.
        tasks: Tasks and groups.
        tools: The main agent's tools. Tools on the `LLMContext` are offered in steps too.
        summarizer: Writes summaries, and answers checks that the call's own LLM cannot.
        language: A tag such as `"es-MX"`, for reading and speaking dates, numbers and phones.
        phrases: More words for yes, no and the like. English and Spanish need none.
        timezone: An IANA name, for today's date. The default is the machine's zone.
        start: The task, or its name, that the call opens in.
    """

    prompt: str = ""
    _: KW_ONLY
    tasks: Sequence[TaskSpec | TaskGroupSpec] = ()
    tools: Sequence[AppTool] = ()
    summarizer: ModelCall | ModelService | None = None
    language: str = "en"
    phrases: Phrases | None = None
    timezone: str | None = None
    start: str | TaskSpec | TaskGroupSpec | None = None

    def __post_init__(self) -> None:
        where = "AgentSpec"
        if not isinstance(self.prompt, str):
            raise SpecError(f"{where}: prompt must be a string. Pass tasks as tasks=[...].")
        _freeze(self, where, tasks=(TaskSpec, TaskGroupSpec), tools=(object,))
        _check_tools(where, self.tools)
        names = [task.name for task in self.tasks]
        _check_unique(where, "task or tool", [*names, *map(tool_name, self.tools)])
        if start_name(self) not in (None, *names):
            raise SpecError(f"{where}: start names {start_name(self)!r}. Add it to tasks.")
        groups = groups_of(self)
        if sum(len(group.steps) for group in groups) > MAX_STEPS:
            raise SpecError(f"{where}: the limit is {MAX_STEPS} steps. Split the agent.")
        if not isinstance(self.phrases, Phrases | None):
            raise SpecError(f'{where}: write phrases=Phrases(yes=["..."], no=["..."]).')
        summarizer = self.summarizer
        if summarizer and not any(hasattr(summarizer, n) for n in ("stream", "run_inference")):
            raise SpecError(f"{where}: summarizer must be a ModelCall or a Pipecat LLM service.")
        for group in groups:
            if not group.when and group.name != start_name(self):
                raise SpecError(f"Task {group.name!r} never starts: give it when=, or use start=.")
            for step in group.steps:
                if step.history == "summary" and not summarizer:
                    raise SpecError(f"Task {step.name!r}: a summary needs AgentSpec(summarizer=).")
        _check_language(where, self.language)
        _check_timezone(where, self.timezone)


# A spec takes several spellings of most things. These give the library one.


def assigns_of(task: TaskSpec) -> tuple[Assign, ...]:
    """A task's `assign`, with names spelled out."""
    return tuple(Assign(item) if isinstance(item, str) else item for item in task.assign)


def rules_of(task: TaskSpec) -> Mapping[str, FinishRule]:
    """A task's `finish`, by tool name."""
    assert not isinstance(task.finish, FinishRule)
    names = [tool_name(rule.tool) for rule in task.finish]
    _check_unique(f"Task {task.name!r}", "closing tool", names)
    return dict(zip(names, task.finish, strict=True))


def non_blocking_names(group: TaskGroupSpec) -> frozenset[str]:
    """A group's `non_blocking`, as names."""
    if isinstance(group.non_blocking, bool):
        return frozenset(step.name for step in group.steps if group.non_blocking)
    return frozenset(_name_of(step) for step in group.non_blocking)


def groups_of(agent: AgentSpec) -> tuple[TaskGroupSpec, ...]:
    """An agent's `tasks`, with each lone task as a group of one step."""
    return tuple(
        TaskGroupSpec(task.name, when=task.when, steps=[task])
        if isinstance(task, TaskSpec)
        else task
        for task in agent.tasks
    )


def start_name(agent: AgentSpec) -> str | None:
    """An agent's `start`, as a name."""
    return None if agent.start is None else _name_of(agent.start)


def tool_name(tool: str | AppTool) -> str:
    """The name that the model calls a tool by."""
    return str(getattr(tool, "__name__", None) or getattr(tool, "name", tool))


def _name_of(task: str | TaskSpec | TaskGroupSpec) -> str:
    return task if isinstance(task, str) else task.name


def _freeze(spec: object, where: str, **kinds: tuple[type, ...]) -> None:
    for name, allowed in kinds.items():
        items = getattr(spec, name)
        if isinstance(items, str) or not isinstance(items, Collection):
            raise SpecError(f"{where}: {name} must be a list. Write {name}=[...].")
        for item in items:
            if not isinstance(item, allowed):
                wanted = " or ".join(kind.__name__ for kind in allowed)
                raise SpecError(f"{where}: {name} takes {wanted} objects, not {item!r}.")
        object.__setattr__(spec, name, tuple(items))


def _check_name(name: object) -> None:
    # The strictest provider's rule for a tool name.
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", name):
        raise SpecError(
            f"Task {name!r}: start the name with a letter, and use up to 64 letters, digits and _."
        )
    if name in RESERVED_NAMES:
        raise SpecError(f"Task {name!r}: that is a built-in tool's name. Rename it.")


def _check_language(where: str, tag: str) -> None:
    try:
        # The default is known to be good, and looking it up would load Babel.
        if tag != "en":
            Language.of(tag).locale  # noqa: B018
    except Exception:
        raise SpecError(
            f'{where}: unknown language {tag!r}. Use a tag like "es" or "en-GB".'
        ) from None


def _check_timezone(where: str, name: str | None) -> None:
    try:
        if name is not None:
            ZoneInfo(name)
    except KeyError, ValueError, OSError, TypeError:
        raise SpecError(
            f'{where}: unknown timezone {name!r}. Use a name like "Europe/Madrid".'
        ) from None


def _check_unique(where: str, kind: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise SpecError(f"{where}: the {kind} {name!r} appears twice. Keep one, or rename it.")


def _check_tools(where: str, tools: Sequence[AppTool]) -> None:
    for tool in tools:
        name = tool_name(tool)
        if name in RESERVED_NAMES:
            raise SpecError(f"{where}: {name!r} is a built-in tool's name. Rename your tool.")
        if not hasattr(tool, "properties") and not _is_direct_function(tool):
            raise SpecError(
                f"{where}: the tool {name!r} must be a FunctionSchema, "
                "or an async function whose first parameter is named params."
            )
    _check_unique(where, "tool", map(tool_name, tools))


def _is_direct_function(tool: object) -> bool:
    if not inspect.iscoroutinefunction(tool):
        return False
    return next(iter(inspect.signature(tool).parameters), None) == "params"
