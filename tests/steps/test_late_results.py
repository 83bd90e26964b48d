"""What a late result or the app's word does to a closing tool in doubt, at any moment."""

import pytest
from manual_host import ManualHost
from salon import NAME, results, told
from tools import Diary, reserve

from pipecat_unmute import ToolCall
from pipecat_unmute.steps.actions import Ask

BOOKED = {"status": "booked", "reference": "R7"}


def in_doubt(**options):
    host = ManualHost(Diary().closing_step(**options), NAME)
    host.caller("Friday.")
    host.model(reserve())
    call = host.tasks.next().closing
    host.tasks.closing_tool_starts(call)
    host.tasks.tool_returned(call, {}, failed=True)
    host.tasks.played(host.tasks.next().speech)
    return host, call


def leave(host):
    host.caller("Never mind.")
    host.model(ToolCall("leave_task"))
    return host.model("Fine.")


def test_the_next_step_is_shown_a_late_success():
    host, call = in_doubt()
    host.tasks.tool_returned(call, BOOKED)
    assert "R7" in results(host.tasks.next().request)[-1]


@pytest.mark.parametrize("has_left", [False, True])
def test_a_late_failure_ends_the_doubt_and_not_the_step(has_left):
    host, call = in_doubt()
    if has_left:
        leave(host)
    host.tasks.tool_returned(call, {"status": "full"})
    if has_left:
        host.caller("Let me book after all.")
        host.model(ToolCall("book"))
    host.tasks.next()
    assert (host.state.in_doubt, host.tasks.step) == ((), "close")


async def test_a_success_after_settling_is_saved():
    host, call = in_doubt()
    await host.state.settle_held()
    host.tasks.tool_returned(call, BOOKED)
    assert (host.state.values.reference, host.state.in_doubt) == ("R7", ())


def test_the_main_agent_is_told_of_a_doubt_until_the_app_resolves_it():
    host, _ = in_doubt()
    assert "not known whether book took effect" in leave(host).request.system
    host.state.resolve_doubt(host.state.in_doubt[0], took_effect=True)
    assert host.tasks.next() is None
    host.caller("Go on with it.")
    assert "not known whether" not in told(host.model(ToolCall("book")).request)
    assert host.tasks.step == "take_name"


def test_a_tool_that_had_no_effect_leaves_its_step_open():
    host, _ = in_doubt()
    host.state.resolve_doubt(host.state.in_doubt[0], took_effect=False)
    assert (host.tasks.next(), host.tasks.step) == (None, "close")


def repeating():
    host, first = in_doubt(safe_to_repeat=True)
    host.caller("Try Friday again.")
    host.model(reserve())
    return host, first, host.tasks.next().closing


def test_a_repeat_does_not_start_once_the_first_try_has_succeeded():
    host, first, second = repeating()
    host.tasks.tool_returned(first, BOOKED)
    assert not host.tasks.closing_tool_starts(second)
    assert isinstance(host.tasks.next(), Ask)
    assert host.state.values.reference == "R7"


def test_the_first_trys_failure_says_nothing_of_a_repeat_that_is_running():
    host, first, second = repeating()
    host.tasks.closing_tool_starts(second)
    host.tasks.tool_returned(first, {"status": "full"})
    assert len(host.state.in_doubt) == 1


@pytest.mark.parametrize("told_by", ["the first try", "the app"])
def test_a_step_waits_for_its_running_tool_whoever_else_knows_how_it_went(told_by):
    host, first, second = repeating()
    host.tasks.closing_tool_starts(second)
    host.tasks.interrupted()
    if told_by == "the app":
        host.state.resolve_doubt(host.state.in_doubt[0], took_effect=True)
    else:
        host.tasks.tool_returned(first, BOOKED)
    assert (host.tasks.next(), host.tasks.step) == (None, "close")
    host.tasks.tool_returned(second, BOOKED)
    assert (host.tasks.step, host.state.values.reference) == ("take_name", "R7")
