"""A closing tool gets each of the state's values in the type that it declares."""

import pytest
from intake import Intake
from pipecat.adapters.llm.schemas.function_schema import FunctionSchema
from salon import in_step

from pipecat_unmute import CallState, FinishRule, TaskSpec, ToolCall


@pytest.mark.parametrize(
    ("name", "declared", "saved", "from_model", "received"),
    [
        ("extras", "string", ["tea"], None, "tea"),
        ("extras", "string", ["tea"], "tea", "tea"),
        ("extras", "array", ["tea"], None, ["tea"]),
        ("amount", "number", "12.5", None, 12.5),
        ("amount", "string", "12.50", None, "12.50"),
        ("weight", "integer", 70, None, 70),
        ("day", ["string", "null"], "2027-01-08", None, "2027-01-08"),
        ("moment", "string", "2027-01-05T15:00:00+01:00", None, "2027-01-05T15:00:00+01:00"),
        ("hour", "string", "15:00:00", None, "15:00"),
        ("hour", "string", "15:00:00", "15:00:00", "15:00:00"),
    ],
)
async def test_a_value_reaches_the_tool_as_declared(name, declared, saved, from_model, received):
    runs = []

    async def order(params):
        runs.append(params.arguments[name])
        await params.result_callback({"ok": True})

    tool = FunctionSchema("order", "Order.", {name: {"type": declared}}, [name], order)
    rule = FinishRule(tool, say="Done.")
    step = TaskSpec("close", "Close.", tools=[tool], finish=rule)
    made = ToolCall("order", {name: from_model} if from_model else {})
    async with in_step(made, steps=[step], state=CallState(Intake, {name: saved})) as call:
        await call.say("Go on.")
        if not runs:
            await call.say("Yes.")
        assert [(run, type(run)) for run in runs] == [(received, type(received))]


@pytest.mark.parametrize(("name", "value"), [("extras", ["tea", "cake"]), ("amount", "12.50")])
async def test_a_states_value_in_the_tools_type_is_no_new_value(name, value):
    async def order(params, extras: str = "", amount: float = 0):
        """Order."""
        await params.result_callback({"ok": True})

    state = CallState(Intake, {name: value})
    before = state.values.model_copy(deep=True)
    step = TaskSpec("close", "Order.", tools=[order], finish=FinishRule(order, say="Done."))
    async with in_step(ToolCall("order"), steps=[step], state=state) as call:
        assert (await call.say("Go on."), state.values) == (["Done."], before)
