"""What an agent does. Specs are immutable, so one serves every call."""

import re
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from types import MappingProxyType
from typing import Any, Literal

from pipecat_unmute.errors import SpecError
from pipecat_unmute.limits import MAX_KEYS, MAX_STEPS
from pipecat_unmute.model import ModelCall, ModelService
from pipecat_unmute.spec_checks import (
    check_function,
    check_language,
    check_on_enter,
    check_summarizer,
    check_timezone,
    check_unique,
    freeze,
    is_a_count,
)
from pipecat_unmute.state import CallState
from pipecat_unmute.tools import AppTool, form_of, tool_name
from pipecat_unmute.values.phrases import Phrases

type Condition = Callable[[CallState[Any]], object]
type Target = str | TaskSpec | TaskGroupSpec
"""A task or its name, or "return" for the main agent, or "end" for the call's end."""

EXITS = ("return", "end")
RESERVED_NAMES = frozenset(
    {"finish", "not_yet", "agreed", "leave_task", "go_back_to_step", "ask_to_confirm"}
)
_HISTORIES = ("spoken", "all", "summary", "none")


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
        choices: Gives the values that it may have now, such as the free slots in the state.
    """

    variable: str
    path: Sequence[str | int] = ()
    _: KW_ONLY
    optional: bool = False
    append: bool = False
    inferred: bool = False
    choices: Callable[[CallState[Any]], Iterable[object] | None] | None = None

    def __post_init__(self) -> None:
        check_function(f"Assign {self.variable!r}", "choices", self.choices)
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
            and then the state. With `False`, code asks for no yes to a call that it makes itself.
        say: A line spoken after it succeeded. `{{name}}` reads its result.
        safe_to_repeat: The same call does no harm twice, so it may run again while in doubt.
        repeatable: The tool only looks something up. It needs no yes, makes no answer final, and
            runs again when one that it used changes.
    """

    tool: str | AppTool
    success: Mapping[str, object] = field(default_factory=dict)
    _: KW_ONLY
    confirm: str | Literal[False] | None = None
    say: str | None = None
    safe_to_repeat: bool = False
    repeatable: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.success, Mapping):
            raise SpecError(
                f"FinishRule for {tool_name(self.tool)!r}: give success as a dict, "
                'such as {"status": "booked"}.'
            )
        object.__setattr__(self, "success", MappingProxyType(dict(self.success)))


@dataclass(frozen=True, eq=False, kw_only=True)
class Node:
    """What a task and a group share: the ways into it and out of it, and who speaks in it.

    A step in a group takes the first five, and has its group's for those that it leaves out.

    Attributes:
        requires: A gate. The caller gets in only while this is true of the state.
        opened_by: The task that makes it true. The default is the one that assigns what it reads.
        can_leave: Whether the model may hand the caller back to the main agent.
        max_attempts: How many answers the caller may give to a step before it fails.
        on_fail: Where the call goes when a step fails, or a required value is declined.
        when: When the main agent should start it.
        then: Where the call goes when it finishes. A function chooses from the state.
        prompt: Takes the place of the agent's prompt.
        language: Takes the place of the agent's language.
        on_enter: Awaited before its first word, with the call's `UnmuteFlows`.
    """

    requires: Condition | None = None
    opened_by: Target | None = None
    can_leave: bool = True
    max_attempts: int | None = None
    on_fail: Target | None = None
    when: str | None = None
    then: Target | Callable[[CallState[Any]], Target | None] = "return"
    prompt: str | None = None
    language: str | None = None
    on_enter: Callable[[Any], Awaitable[object]] | None = None

    def _check_ways(self, where: str) -> None:
        check_function(where, "requires", self.requires)
        check_on_enter(where, self.on_enter)
        if self.opened_by and not self.requires:
            raise SpecError(f"{where}: opened_by needs the gate that it opens, as requires=.")
        for name in ("opened_by", "on_fail"):
            if not isinstance(getattr(self, name), str | Node | None):
                raise SpecError(f"{where}: {name} must be a task or its name.")
        if not isinstance(self.then, str | Node):
            if not callable(self.then):
                raise SpecError(f'{where}: then must be "return", "end", a task or a function.')
            check_function(where, "then", self.then)
        if self.max_attempts is not None and not is_a_count(self.max_attempts):
            raise SpecError(f"{where}: max_attempts must be a number above 0.")
        if not isinstance(self.prompt, str | None):
            raise SpecError(f"{where}: prompt must be a string.")
        if self.language is not None:
            check_language(where, self.language)


@dataclass(frozen=True, eq=False)
class TaskSpec(Node):
    """A task, or one step of a group. `Node` has the options that it shares with groups.

    Attributes:
        name: Letters, digits and underscores. The model sees it.
        instructions: The step's prompt. `{{variable}}` reads the state. With none, code takes a
            plain answer to `ask`, and reads a closing tool's call back from the state.
        ask: The step's question, which code speaks.
        keypad: Takes the first of `assign` from the keypad: so many digits, or `True` for any.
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
    keypad: int | bool = False
    assign: Sequence[str | Assign] = ()
    tools: Sequence[AppTool] = ()
    finish: FinishRule | Sequence[FinishRule] = ()
    announce: str | None = None
    opening: Literal["generate", "listen"] = "generate"
    history: Literal["spoken", "all", "summary", "none"] | int = "spoken"
    skip_if: Condition | None = None

    def __post_init__(self) -> None:
        _check_name(self.name)
        where = f"Task {self.name!r}"
        if isinstance(self.finish, FinishRule):
            object.__setattr__(self, "finish", [self.finish])
        freeze(self, where, assign=(str, Assign), finish=(FinishRule,), tools=(object,))
        _check_tools(where, self.tools)
        check_unique(where, "variable", (assign.variable for assign in assigns_of(self)))
        self._check_opening(where)
        self._check_ways(where)
        self._check_keypad(where)
        if not is_a_count(self.history) and self.history not in _HISTORIES:
            raise SpecError(
                f'{where}: history must be "spoken", "all", "summary", "none" or a number above 0.'
            )
        check_function(where, "skip_if", self.skip_if)
        self._check_rules(where)

    def _check_rules(self, where: str) -> None:
        if len({rule.repeatable for rule in rules_of(self).values()}) > 1:
            raise SpecError(f"{where}: give a look-up and a closing tool a step each.")
        tools = {tool_name(tool): tool for tool in self.tools}
        for name in rules_of(self):
            if name not in tools:
                raise SpecError(f"{where}: add the closing tool {name!r} to its tools.")
            if not getattr(tools[name], "handler", True):
                raise SpecError(f"{where}: give the closing tool {name!r} its handler=.")

    def _check_keypad(self, where: str) -> None:
        if self.keypad is False:
            return
        if self.keypad is not True and not (is_a_count(self.keypad) and self.keypad <= MAX_KEYS):
            raise SpecError(f"{where}: keypad must be True, or a count of digits up to {MAX_KEYS}.")
        if not self.assign:
            raise SpecError(f"{where}: keypad needs a field for the digits, as assign=[...].")
        needs_more = any(not assign.optional for assign in assigns_of(self)[1:]) or self.tools
        if needs_more and len(rules_of(self)) != 1:
            raise SpecError(
                f"{where}: the digits alone cannot end this step. Give it one value and no tools, "
                "or one FinishRule whose tool takes them."
            )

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
class Repeat:
    """Steps of a group that run once for each item.

    Attributes:
        again: After each round, whether there is another.
        into: A list field of models. Each round's answers become one item, by their names.
    """

    steps: Sequence[TaskSpec]
    _: KW_ONLY
    again: Condition
    into: str | None = None

    def __post_init__(self) -> None:
        freeze(self, "Repeat", steps=(TaskSpec,))
        if not self.steps:
            raise SpecError("Repeat: give it at least one step.")
        check_function(f"Repeat of {self.steps[0].name!r}", "again", self.again)


@dataclass(frozen=True, eq=False)
class TaskGroupSpec(Node):
    """Steps that run in order. `Node` has the options that it shares with tasks.

    Attributes:
        name: The main agent's tool for the group has this name.
        steps: The `TaskSpec` objects, and any `Repeat` of some.
        non_blocking: The steps that fail and let the group carry on when the model stays silent
            in them. `True` means all.
    """

    name: str
    _: KW_ONLY
    steps: Sequence[TaskSpec | Repeat]
    non_blocking: bool | Collection[str | TaskSpec] = False

    def __post_init__(self) -> None:
        _check_name(self.name)
        where = f"Group {self.name!r}"
        freeze(self, where, steps=(TaskSpec, Repeat))
        names = [step.name for step in steps_of(self)]
        if not names:
            raise SpecError(f"{where}: give it at least one step.")
        check_unique(where, "step", names)
        self._check_ways(where)
        if not isinstance(self.non_blocking, bool):
            freeze(self, where, non_blocking=(str, TaskSpec))
        if unknown := non_blocking_names(self) - set(names):
            raise SpecError(f"{where}: non_blocking names {min(unknown)!r}. Choose from {names}.")


@dataclass(frozen=True, eq=False)
class AgentSpec:
    """The main agent and the tasks it can start.

    Attributes:
        prompt: Leads every request, after the service's own `system_instruction`.
        tasks: Tasks and groups.
        tools: The main agent's tools. The framework's own are offered in steps too.
        summarizer: Writes summaries, and answers checks that the call's own LLM cannot.
        language: A tag such as `"es-MX"`, for reading and speaking dates, numbers and phones.
        phrases: More words for yes, no and the like. English and Spanish need none.
        timezone: An IANA name, for today's date. The default is the machine's zone.
        start: The task, or its name, that the call opens in.
        on_enter: Awaited when the caller comes back from a task that has its own.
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
    on_enter: Callable[[Any], Awaitable[object]] | None = None

    def __post_init__(self) -> None:
        where = "AgentSpec"
        if not isinstance(self.prompt, str):
            raise SpecError(f"{where}: prompt must be a string. Pass tasks as tasks=[...].")
        freeze(self, where, tasks=(TaskSpec, TaskGroupSpec), tools=(object,))
        _check_tools(where, self.tools)
        names = [task.name for task in self.tasks]
        check_unique(where, "task or tool", [*names, *map(tool_name, self.tools)])
        if start_name(self) not in (None, *names):
            raise SpecError(f"{where}: start names {start_name(self)!r}. Add it to tasks.")
        groups = groups_of(self)
        if sum(len(steps_of(group)) for group in groups) > MAX_STEPS:
            raise SpecError(f"{where}: the limit is {MAX_STEPS} steps. Split the agent.")
        if not isinstance(self.phrases, Phrases | None):
            raise SpecError(f'{where}: write phrases=Phrases(yes=["..."], no=["..."]).')
        check_summarizer(where, self.summarizer)
        # The app can start any task, so only an agent with no way in at all is surely a mistake.
        if groups and not (self.start or any(group.when for group in groups)):
            raise SpecError(f"Task {groups[0].name!r} never starts: give it when=, or use start=.")
        for step in (step for group in groups for step in steps_of(group)):
            if step.history == "summary" and not self.summarizer:
                raise SpecError(f"Task {step.name!r}: a summary needs AgentSpec(summarizer=).")
        _check_targets(groups)
        _check_ways_out(groups)
        _check_options_of_steps(self)
        check_on_enter(where, self.on_enter)
        check_language(where, self.language)
        check_timezone(where, self.timezone)


# A spec takes several spellings of most things. These give the library one.


def assigns_of(task: TaskSpec) -> tuple[Assign, ...]:
    """A task's `assign`, with names spelled out."""
    return tuple(Assign(item) if isinstance(item, str) else item for item in task.assign)


def rules_of(task: TaskSpec) -> Mapping[str, FinishRule]:
    """A task's `finish`, by tool name."""
    assert not isinstance(task.finish, FinishRule)
    names = [tool_name(rule.tool) for rule in task.finish]
    check_unique(f"Task {task.name!r}", "closing tool", names)
    return dict(zip(names, task.finish, strict=True))


def non_blocking_names(group: TaskGroupSpec) -> frozenset[str]:
    """A group's `non_blocking`, as names."""
    if isinstance(group.non_blocking, bool):
        return frozenset(step.name for step in steps_of(group) if group.non_blocking)
    return frozenset(name_of(step) for step in group.non_blocking)


def groups_of(agent: AgentSpec) -> tuple[TaskGroupSpec, ...]:
    """An agent's `tasks`, with each lone task as a group of one step."""
    return tuple(_as_group(task) if isinstance(task, TaskSpec) else task for task in agent.tasks)


def steps_of(group: TaskGroupSpec) -> tuple[TaskSpec, ...]:
    """A group's `steps`, with those of each `Repeat` in its place."""
    parts = (part.steps if isinstance(part, Repeat) else [part] for part in group.steps)
    return tuple(step for part in parts for step in part)


def start_name(agent: AgentSpec) -> str | None:
    """An agent's `start`, as a name."""
    return None if agent.start is None else name_of(agent.start)


def taken_names(agent: AgentSpec) -> set[str]:
    """The names that a tool of the framework's own must not have."""
    return {*RESERVED_NAMES, *(task.name for task in agent.tasks)}


def name_of(task: Target) -> str:
    """A target's name."""
    return task if isinstance(task, str) else task.name


def _as_group(task: TaskSpec) -> TaskGroupSpec:
    shared = {option.name: getattr(task, option.name) for option in fields(Node)}
    return TaskGroupSpec(task.name, steps=[task], **shared)


def _check_targets(groups: Sequence[TaskGroupSpec]) -> None:
    """Every edge must lead to a task."""
    names = [group.name for group in groups]
    known = {"then": [*names, *EXITS], "on_fail": [*names, *EXITS], "opened_by": names}
    for group in groups:
        if group.name in EXITS:
            raise SpecError(f"Task {group.name!r}: then and on_fail use that word. Rename it.")
        nodes: list[TaskSpec | TaskGroupSpec] = [group, *steps_of(group)]
        for node in nodes:
            if node.on_fail and name_of(node.on_fail) == group.name:
                raise SpecError(f"Task {node.name!r}: on_fail must lead out of {group.name!r}.")
            for option, allowed in known.items():
                target = getattr(node, option)
                if not (target is None or callable(target) or name_of(target) in allowed):
                    raise SpecError(
                        f"Task {node.name!r}: {option} names {name_of(target)!r}. Add that to the "
                        f"agent's tasks, or choose from: {', '.join(allowed)}."
                    )


def _check_ways_out(groups: Sequence[TaskGroupSpec]) -> None:
    """Following `then` must come to an end."""
    thens = {group.name: group.then for group in groups}
    for start in thens:
        path = [start]
        while not callable(then := thens[path[-1]]) and name_of(then) not in EXITS:
            if name_of(then) in path:
                raise SpecError(
                    f"Task {start!r}: {' -> '.join([*path, name_of(then)])} has no way out. "
                    "Make one then a function that chooses from the state."
                )
            path.append(name_of(then))


def _check_options_of_steps(agent: AgentSpec) -> None:
    """A step may have a task's options only if it is also a task on its own."""
    for group in groups_of(agent):
        for step in steps_of(group):
            own = (step.prompt, step.language, step.on_enter, step.then != "return")
            if any(own) and step not in agent.tasks:
                raise SpecError(
                    f"Task {step.name!r}: give then, prompt, language and on_enter to its group."
                )


def _check_name(name: object) -> None:
    # The strictest provider's rule for a tool name.
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", name):
        raise SpecError(
            f"Task {name!r}: start the name with a letter, and use up to 64 letters, digits and _."
        )
    if name in RESERVED_NAMES:
        raise SpecError(f"Task {name!r}: that is a built-in tool's name. Rename it.")


def _check_tools(where: str, tools: Sequence[AppTool]) -> None:
    for tool in tools:
        name = tool_name(tool)
        if name in RESERVED_NAMES:
            raise SpecError(f"{where}: {name!r} is a built-in tool's name. Rename your tool.")
        if not form_of(tool):
            raise SpecError(
                f"{where}: the tool {name!r} must be an async function whose first parameter is "
                "named params, a FunctionSchema, or a LiveKit function tool."
            )
    check_unique(where, "tool", map(tool_name, tools))
