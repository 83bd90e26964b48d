"""When a closing tool's argument differs from the state, whoever owns the value decides."""

from dataclasses import replace
from datetime import date

import pytest
from intake import Policy
from pydantic import BaseModel
from salon import DAY, FRIDAY, NAME, SERVICE, Booking, agent, finish, in_step
from situations import HAIRCUT, closing_step
from tools import FIND, HOURS, Diary, reserve

from pipecat_unmute import Assign, CallState, FinishRule, TaskGroupSpec, TaskSpec, ToolCall

GET_QUOTE = [HOURS, ["It is 200.", finish(premium=200)]]


async def buy(params, premium: int):
    """Buy."""


async def pay(params, reference: str):
    """Pay."""


async def greet(params, name: str):
    """Greet."""


def ending_in(tool, confirm, *other_tools, **options):
    rule = FinishRule(tool, confirm=confirm)
    return TaskSpec("last", "Close.", tools=[tool, *other_tools], finish=rule, **options)


def quote(diary):
    return TaskSpec("look", "Look.", assign=["premium"], tools=[diary.opening_hours])


async def test_a_true_copy_of_the_state_stands_though_the_caller_mentions_another_day():
    steps = [DAY, Diary().closing_step(confirm="{{day}}?")]
    async with in_step(finish(day="Friday"), "Any note?", reserve(), steps=steps) as call:
        await call.say("Friday.")
        assert await call.say("My sister arrives on Tuesday.") == ["Friday, January 8, 2027?"]


async def test_the_model_may_change_a_value_that_is_its_own_to_judge():
    judge = TaskSpec("judge", "Ask.", assign=[Assign("reference", inferred=True)])
    replies = [finish(reference="routine"), ToolCall("pay", {"reference": "urgent"})]
    async with in_step(*replies, steps=[judge, ending_in(pay, "As {{reference}}?")]) as call:
        assert await call.say("The roof leaks.") == ["As urgent?"]


async def test_a_change_that_the_callers_words_may_have_meant_is_read_back():
    replies = [finish(name="Dana"), "Hello.", ToolCall("greet", {"name": "Daniela"})]
    async with in_step(*replies, steps=[NAME, ending_in(greet, "For {{name}}?")]) as call:
        await call.say("Dana.")
        assert await call.say("No, use the long form.") == ["For Daniela?"]


async def test_the_caller_may_change_a_day_that_the_app_gave():
    state = CallState(Booking, {"day": FRIDAY})
    steps = [Diary().closing_step(confirm="{{day}}?")]
    async with in_step(reserve("2027-01-05"), steps=steps, state=state) as call:
        assert await call.say("Tuesday.") == ["Tuesday, January 5, 2027?"]


async def test_the_caller_may_change_a_day_that_a_tool_offered():
    diary = Diary()
    steps = [diary.lookup_step(), diary.closing_step(confirm="{{day}}?")]
    replies = [FIND, ["Friday is free.", finish(day="Friday")], "Any note?", reserve("2027-01-05")]
    async with in_step(*replies, steps=steps) as call:
        await call.say("The first free day.")
        assert await call.say("Tuesday suits me.") == ["Tuesday, January 5, 2027?"]


ASK_IF_UNKNOWN = TaskSpec(
    "ask", "Ask.", assign=["reference"], skip_if=lambda state: bool(state.values.reference)
)


@pytest.mark.parametrize(
    ("later", "heard"),
    [
        pytest.param([ending_in(pay, "{{reference}}?")], "R7?", id="no step asks"),
        pytest.param([ASK_IF_UNKNOWN, ending_in(pay, "{{reference}}?")], "R9?", id="a step asks"),
        pytest.param(
            [ending_in(pay, "{{reference}}?", assign=["reference"])], "R9?", id="its own step asks"
        ),
    ],
)
async def test_a_closing_tools_result_is_the_callers_to_change_only_if_a_step_asks(later, heard):
    replies = [reserve(), "Booked as R7.", ToolCall("pay", {"reference": "R9"})]
    async with in_step(*replies, steps=[Diary().closing_step(), *later]) as call:
        await call.say("Friday.")
        assert await call.say("Pay for R9.") == [heard]


async def test_a_tools_figure_stands_though_the_closing_step_also_saves_it():
    steps = [quote(Diary({"premium": 200})), ending_in(buy, "Pay {{premium}}?", assign=["premium"])]
    replies = [*GET_QUOTE, "Okay.", ToolCall("buy", {"premium": 20})]
    async with in_step(*replies, steps=steps, state=CallState(Policy)) as call:
        await call.say("Quote me.")
        assert await call.say("Make it 20.") == ["Pay 200?"]


async def test_a_tools_figure_gives_way_to_a_newer_one_from_a_tool():
    diary = Diary({"premium": 200}, {"premium": 150})
    steps = [quote(diary), ending_in(buy, "Pay {{premium}}?", diary.opening_hours)]
    replies = [*GET_QUOTE, "Okay.", HOURS, ToolCall("buy", {"premium": 150})]
    async with in_step(*replies, steps=steps, state=CallState(Policy)) as call:
        await call.say("Quote me.")
        assert await call.say("Is there a discount?") == ["Pay 150?"]


async def test_a_figure_that_the_app_has_cleared_is_not_put_back():
    steps = [quote(Diary({"premium": 200})), ending_in(buy, "Pay {{premium}}?")]
    replies = [*GET_QUOTE, "Okay.", ToolCall("buy", {"premium": 20})]
    async with in_step(*replies, steps=steps, state=CallState(Policy)) as call:
        await call.say("Quote me.")
        call.state.update(premium=None)
        assert await call.say("Make it 20.") == ["Pay 20?"]


async def test_the_day_of_one_argument_is_not_taken_for_another():
    class Stay(BaseModel):
        arrives: date | None = None
        leaves: date | None = None

    async def hold(params, arrives: str, leaves: str):
        """Hold."""

    made = ToolCall("hold", {"arrives": "2027-01-08", "leaves": "2027-01-10"})
    steps = [ending_in(hold, "{{arrives}} to {{leaves}}?")]
    async with in_step(made, steps=steps, state=CallState(Stay)) as call:
        heard = await call.say("Friday, for a short stay.")
        assert heard == ["Friday, January 8, 2027 to Sunday, January 10, 2027?"]


async def test_a_miscopied_secret_is_taken_from_the_state():
    runs = []

    async def unlock(params, pin: str):
        """Unlock."""
        runs.append(pin)
        await params.result_callback({"ok": True})

    made, state = ToolCall("unlock", {"pin": "4321"}), CallState(Policy, {"pin": "1234"})
    async with in_step(made, "Done.", steps=[ending_in(unlock, None)], state=state) as call:
        await call.say("Go on.")
        assert runs == ["1234"]


async def test_a_value_that_still_awaits_its_read_back_is_put_to_the_caller_in_another_task():
    async def join_list(params, service: str):
        """Join the waiting list."""

    waiting = TaskGroupSpec("wait", when="They will wait.", steps=[ending_in(join_list, None)])
    spec = agent(SERVICE, closing_step([], confirm="A {{service}} on {{day}}?"))
    spec = replace(spec, tasks=[*spec.tasks, waiting])
    replies = [HAIRCUT, "Day?", ToolCall("leave_task"), ToolCall("wait"), ToolCall("join_list")]
    async with in_step(*replies, spec=spec) as call:
        await call.say("Just a trim.")
        assert await call.say("Put me on the list.") == ["haircut. Shall I go ahead?"]
