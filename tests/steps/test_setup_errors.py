"""A wrong spec or argument fails before the call, and names the fix."""

import pytest
from pipecat.adapters.llm.schemas.function_schema import FunctionSchema
from pipecat.processors.aggregators.llm_context import LLMContext
from pydantic import BaseModel
from salon import DAY, NAME, Booking, agent, text_call
from tools import Diary

from pipecat_unmute import (
    AgentSpec,
    Assign,
    CallHooks,
    CallState,
    FinishRule,
    Repeat,
    SpecError,
    TaskGroupSpec,
    TaskSpec,
    UnmuteFlows,
)
from pipecat_unmute.testing import ScriptedModel

RESERVE = Diary().reserve


def task(**options):
    return TaskSpec("ask", options.pop("instructions", "Ask."), **options)


def bound(*steps, prompt=""):
    spec = AgentSpec(prompt, tasks=[TaskGroupSpec("book", when="Always.", steps=steps)])
    return UnmuteFlows(spec, state=CallState(Booking))


def tasks(**options):
    each = [TaskSpec(name, "Ask.", when="Always.", **own) for name, own in options.items()]
    return UnmuteFlows(AgentSpec(tasks=each), state=CallState(Booking))


def has_day(state):
    return state.values.day


async def finish(params): ...


async def book(params): ...


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: TaskSpec("two words", "Ask."), "'two words': start the name with a letter"),
        (lambda: TaskSpec("finish", "Ask."), "built-in tool's name"),
        (lambda: task(instructions=" "), "'ask': give it instructions"),
        (lambda: task(assign="day"), r"'ask': assign must be a list"),
        (lambda: task(assign=["day", Assign("day")]), "'day' appears twice"),
        (lambda: task(opening="speak"), "opening must be"),
        (lambda: task(history=0), "history must be"),
        (lambda: task(skip_if=True), "skip_if must be a plain function"),
        (lambda: task(tools=[print]), "'print' must be an async function whose first"),
        (lambda: task(tools=[finish]), "Rename your tool"),
        (lambda: task(finish=FinishRule("reserve")), "add the closing tool 'reserve' to its tools"),
        (
            lambda: task(tools=[FunctionSchema("pay", "", {}, [])], finish=FinishRule("pay")),
            "give the closing tool 'pay' its handler",
        ),
        (lambda: FinishRule("pay", ["ok"]), "give success as a dict"),
        (lambda: TaskGroupSpec("book", steps=["choose_day"]), "steps takes TaskSpec or Repeat"),
        (lambda: TaskGroupSpec("book", steps=[]), "'book': give it at least one step"),
        (lambda: TaskGroupSpec("book", steps=[DAY, DAY]), "'choose_day' appears twice"),
        (lambda: TaskGroupSpec("book", steps=[DAY], then=3), "then must be"),
        (lambda: TaskGroupSpec("book", steps=[DAY], non_blocking=[NAME]), "names 'take_name'"),
        (lambda: AgentSpec([DAY]), "prompt must be a string"),
        (lambda: AgentSpec(tasks=[DAY]), "'choose_day' never starts"),
        (lambda: AgentSpec(start=DAY), "Add it to tasks"),
        (lambda: AgentSpec(tasks=agent().tasks, tools=[book]), "'book' appears twice"),
        (lambda: AgentSpec(timezone="Mars/Base"), "unknown timezone"),
        (lambda: AgentSpec(language="klingon"), "unknown language"),
        (lambda: AgentSpec(summarizer="gpt"), "summarizer must be"),
        (lambda: agent(task(history="summary")), "'ask': a summary needs"),
        (lambda: agent(*(TaskSpec(f"s{n}", "Ask.") for n in range(201))), "limit is 200 steps"),
        (lambda: bound(task(assign=["dya"])), "'ask': 'dya' is not a field"),
        (lambda: bound(task(instructions="{{nme}}")), "'ask': 'nme' is not a field"),
        (lambda: bound(DAY, prompt="{{nme}}"), "'nme' is not a field"),
        (lambda: bound(task(assign=[Assign("day", append=True)])), "make 'day' a list"),
        (lambda: bound(task(tools=[book])), "'book': a tool has the same name"),
        (
            lambda: bound(task(tools=[RESERVE], finish=FinishRule(RESERVE, confirm="{{dya}}?"))),
            "'ask': 'dya' is not a field",
        ),
        (
            lambda: bound(task(tools=[RESERVE]), Diary().closing_step()),
            "'reserve' is also offered with no FinishRule",
        ),
        (lambda: agent(then="pay"), "'book': then names 'pay'.*choose from: book, return, end"),
        (lambda: agent(task(on_fail=NAME)), "'ask': on_fail names 'take_name'"),
        (lambda: agent(on_fail="book"), "on_fail must lead out of 'book'"),
        (lambda: agent(requires=has_day, opened_by="end"), "opened_by names 'end'"),
        (lambda: agent(task(then="end")), "give then, prompt, language and on_enter to its group"),
        (lambda: task(opened_by="book"), "opened_by needs the gate"),
        (lambda: task(requires=book), "requires must be a plain function"),
        (lambda: task(max_attempts=0), "max_attempts must be a number above 0"),
        (lambda: tasks(end={}), "'end': then and on_fail use that word"),
        (lambda: tasks(a={"then": "b"}, b={"then": "a"}), "a -> b -> a has no way out"),
        (lambda: tasks(a={"requires": has_day}), "nothing opens its gate, which reads 'day'"),
        (lambda: tasks(a={"requires": has_day, "assign": ["day"]}), "nothing opens its gate"),
        (
            lambda: tasks(
                a={"requires": has_day, "opened_by": "b"}, b={"requires": has_day, "opened_by": "a"}
            ),
            "its gate needs b -> a, so it never opens",
        ),
        (lambda: bound(Repeat([NAME], again=lambda state: True)), "has no way out"),
        (lambda: UnmuteFlows(DAY, state=CallState(Booking)), "Pass an AgentSpec"),
    ],
)
def test_a_wrong_spec_fails_when_built_and_names_the_fix(build, message):
    with pytest.raises(SpecError, match=message):
        build()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: UnmuteFlows(agent()), "either call="),
        (lambda: UnmuteFlows(agent(), call=CallState(Booking)), "Pass a CallState as state="),
        (lambda: UnmuteFlows(agent(), state=CallState(Booking), rtvi=True), "rtvi must be"),
        (lambda: CallState(Booking()), "pydantic model class"),
        (lambda: CallHooks(Booking), "takes a CallState"),
        (lambda: CallHooks(CallState(Booking)).on(print), "Name event classes"),
    ],
)
def test_a_wrong_argument_says_what_is_wanted(build, message):
    with pytest.raises((TypeError, ValueError), match=message):
        build()


def test_a_state_serves_one_call():
    state = CallState(Booking)
    UnmuteFlows(agent(), state=state)
    with pytest.raises(ValueError, match="Make one for each call"):
        UnmuteFlows(agent(), state=state)


def test_a_state_field_that_nothing_can_fill_is_named():
    class Needy(BaseModel):
        day: str

    with pytest.raises(ValueError, match="day: give this field a default"):
        CallState(Needy)


@pytest.mark.parametrize("tool", [finish, book])
@pytest.mark.pipecat_only
async def test_an_app_tool_with_the_name_of_one_of_ours_is_refused(tool):
    async with text_call(ScriptedModel(), context=LLMContext(tools=[tool])) as call:
        await call.until(lambda: call.is_over)
        assert f"Rename the context's tool {tool.__name__!r}" in call.errors[0]


@pytest.mark.parametrize("typo", ["dya", "the day", "day | upper", "day-of-week"])
def test_a_mistyped_placeholder_fails_before_the_call(typo):
    step = TaskSpec("ask", "Ask.", announce=f"Is it {{{{{typo}}}}}?")
    with pytest.raises(SpecError, match="is not a field of the state"):
        text_call(ScriptedModel(), agent(step))
