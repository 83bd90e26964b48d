"""Which of a reply's built-in calls is taken, and when `ask_to_confirm` reads nothing out."""

from manual_host import ManualHost
from pydantic import BaseModel, SecretStr
from salon import FINISH_TUESDAY, SERVICE, events, finish, in_step
from situations import EARLY, HAIRCUT, closing, holding
from tools import Diary, reserve

from pipecat_unmute import CallState, Held, Refused, StepEnded, TaskSpec, ToolCall
from pipecat_unmute.steps.actions import Ask

CONFIRM = ToolCall("ask_to_confirm")


async def test_leaving_outranks_a_closing_call_that_comes_before_it():
    diary = Diary()
    async with closing(diary, [reserve(), ToolCall("leave_task")], "What else?") as call:
        assert await call.say("Friday. Oh, forget it.") == ["What else?"]
        assert (events(call, StepEnded), diary.runs) == ([StepEnded("book", "close", "left")], [])


async def test_asking_to_confirm_with_nothing_held_is_refused_and_no_finish_beside_it_saves():
    async with in_step([FINISH_TUESDAY, CONFIRM], "Tuesday, then?") as call:
        assert await call.say("Tuesday.") == ["Tuesday, then?"]
        assert [refused.tool for refused in events(call, Refused)] == ["ask_to_confirm"]
        assert call.state.values.day is None


async def test_a_reply_that_asks_its_own_question_gets_no_read_back_on_top():
    async with holding(["Tuesday, right?", CONFIRM], opening=EARLY) as call:
        assert (call.heard[1:], call.errors) == (["Tuesday, right?"], [])


async def test_a_held_secret_is_never_read_out():
    class Account(BaseModel):
        service: str | None = None
        pin: SecretStr | None = None

    steps = [SERVICE, TaskSpec("take_pin", "Ask their PIN.", assign=["pin"])]
    replies = [HAIRCUT, finish(pin="4821"), CONFIRM, "Your PIN again?"]
    async with in_step(*replies, steps=steps, state=CallState(Account)) as call:
        assert await call.say("A haircut, and my PIN is 4821.") == ["Your PIN again?"]
        assert [held.step for held in events(call, Held)] == ["take_pin"]


def test_a_closing_call_that_needs_no_read_back_does_not_run_beside_a_way_out():
    host = ManualHost(Diary().closing_step())
    host.caller("Friday.")
    host.model(reserve(), ToolCall("leave_task"))
    assert (host.tasks.step, type(host.tasks.next())) == (None, Ask)
