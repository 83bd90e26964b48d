"""What a read-back says of the arguments that its line leaves out."""

from typing import Literal

import pytest
from intake import Policy
from pydantic import BaseModel, Field
from salon import DAY, NAME, SERVICE, Booking, finish, in_step, told
from situations import HAIRCUT
from tools import HOURS, Diary, reserve

from pipecat_unmute import Assign, CallState, FinishRule, TaskSpec, ToolCall


class Visit(BaseModel):
    service: Literal["haircut", "blow_dry"] | None = Field(None, title="treatment")
    code: str | None = None
    floor: Literal[1, 2] | None = None
    smokes: bool | None = None
    extras: list[str] = []


async def greet(params, name: str):
    """Greet."""


GREET = TaskSpec("close", "Close.", tools=[greet], finish=FinishRule(greet, confirm="Shall I?"))


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"service": "blow_dry"}, "blow dry"),
        ({"code": "a_1"}, "a_1"),
        ({"floor": 2}, "2"),
        ({"smokes": True}, "smokes: yes"),
        ({"extras": []}, "extras: no"),
        ({"service": "haircut", "code": "Z"}, "treatment: haircut; code: Z"),
    ],
)
async def test_a_value_is_named_only_where_it_needs_a_name(values, said):
    steps = [TaskSpec("ask", "Ask.", assign=[*values])]
    async with in_step(finish(**values), steps=steps, state=CallState(Visit)) as call:
        assert await call.say("The usual stuff.") == [f"I have {said}. Is that right?"]


@pytest.mark.parametrize(
    ("step", "heard"),
    [
        (NAME, "Shall I?"),
        (TaskSpec("guess", "Ask.", assign=[Assign("name", inferred=True)]), "Name: Dana. Shall I?"),
    ],
)
async def test_a_saved_argument_is_spoken_only_if_it_is_unconfirmed(step, heard):
    async with in_step(finish(name="Dana"), "Okay.", steps=[step, GREET]) as call:
        assert await call.say("Dana.") == [heard]


@pytest.mark.parametrize(("name", "heard"), [("Dana", "Shall I?"), ("Kim", "Name: Kim. Shall I?")])
async def test_an_argument_that_the_app_gave_is_spoken_only_if_it_was_changed(name, heard):
    state = CallState(Booking, {"name": "Dana"})
    async with in_step(ToolCall("greet", {"name": name}), steps=[GREET], state=state) as call:
        assert await call.say(f"No, for {name}.") == [heard]


async def test_with_no_confirm_a_call_that_got_a_no_is_read_back_again():
    diary = Diary()
    async with in_step(reserve(), "Which?", reserve(), steps=[diary.closing_step()]) as call:
        await call.say("Soonish.")
        await call.say("No.")
        assert await call.say("Friday.") == ["Friday, January 8, 2027. Shall I go ahead?"]
        assert not diary.runs


async def test_a_step_that_a_read_back_confirms_is_done_only_once():
    close = Diary().closing_step(confirm="A {{service}} on {{day}}?")
    replies = [HAIRCUT, "Day?", finish(day="Friday"), reserve(), "Name?", ToolCall("leave_task")]
    async with in_step(*replies, "Okay.", steps=[SERVICE, DAY, close, NAME]) as call:
        for line in ("Just a trim.", "Friday.", "Yes.", "Forget it."):
            await call.say(line)
        assert told(call.model.requests[-1]).count("choose_service") == 1


async def test_a_tools_figure_is_not_spoken_again_though_it_is_unconfirmed():
    async def buy(params, premium: int):
        """Buy."""

    tools = [Diary({"premium": 200}).opening_hours]
    steps = [
        TaskSpec("ask", "Ask.", assign=["reference"]),
        TaskSpec("look", "Look.", assign=["premium"], tools=tools),
        TaskSpec("close", "Close.", tools=[buy], finish=FinishRule(buy, confirm="Shall I?")),
    ]
    replies = [finish(reference="R7"), HOURS, ["It is 200.", finish(premium=200)], "Okay."]
    async with in_step(*replies, steps=steps, state=CallState(Policy)) as call:
        assert await call.say("R7.") == ["It is 200.", "Shall I?"]
        assert not call.state.is_confirmed("premium")
