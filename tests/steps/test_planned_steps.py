"""What a step's declaration means for the values that it takes."""

import pytest
from salon import NAME, finish, in_step
from tools import Diary, reserve

from pipecat_unmute import Assign, FinishRule, TaskSpec


@pytest.mark.parametrize(("result", "saved"), [([{"id": "R7"}], "R7"), ([{"seat": 4}], None)])
async def test_a_value_is_read_from_a_result_that_is_a_list(result, saved):
    diary = Diary(result)
    assign = [Assign("reference", (0, "id"), optional=True)]
    rule = FinishRule(diary.reserve)
    step = TaskSpec("close", "Reserve.", assign=assign, tools=[diary.reserve], finish=rule)
    async with in_step(reserve(), "Your name?", steps=[step, NAME]) as call:
        assert await call.say("Friday.") == ["Your name?"]
        assert call.state.values.reference == saved


async def test_a_value_with_no_evidence_is_put_to_the_caller_before_an_ordinary_tool_gets_it():
    async with in_step(finish(name="Dana"), steps=[NAME, Diary().lookup_step()]) as call:
        assert await call.say("It is Kim.") == ["I have Dana. Is that right?"]
        assert call.state.values.name is None
