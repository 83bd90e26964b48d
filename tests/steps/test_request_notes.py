"""Each request tells the model where the call stands, and nothing that is no longer so."""

from dataclasses import replace

import pytest
from manual_host import ManualHost
from salon import (
    BOOK,
    DAY,
    FINISH_TUESDAY,
    NAME,
    SERVICE,
    Booking,
    agent,
    finish,
    in_step,
    note,
    said,
    text_call,
    told,
    tool_names,
)
from situations import HAIRCUT, back, closing, holding, read_back
from tools import FIND, Diary, reserve

from pipecat_unmute import AgentSpec, CallState, TaskSpec, ToolCall
from pipecat_unmute.model import Moment
from pipecat_unmute.steps import wording
from pipecat_unmute.steps.actions import Check, Reply
from pipecat_unmute.testing import ScriptedModel


def repeated(request):
    return [line for line in note(request).splitlines() if line.startswith("Your task now")]


async def test_short_instructions_are_repeated_last_only_as_the_step_opens():
    async with in_step("Which day?") as call:
        await call.say("Hmm.")
        _, opening, reply = call.model.requests
        assert opening.messages[-1]["role"] == "developer"
        assert opening.messages[-1]["content"].startswith("Your task now: Ask which day.")
        assert repeated(reply) == []


@pytest.mark.parametrize(
    "step",
    [Diary().lookup_step(), TaskSpec("greet", "Greet."), replace(DAY, instructions="x" * 201)],
    ids=["it has tools", "it saves nothing", "they are long"],
)
async def test_other_steps_instructions_are_not_repeated(step):
    async with in_step(steps=[step]) as call:
        assert note(call.model.requests[-1]) == wording.BEGUN


async def test_a_retry_is_not_told_to_ask_for_an_answer_that_no_check_has_read():
    async with in_step("", "Noted.") as call:
        await call.say("Tuesday.")
        assert repeated(call.model.requests[-1]) == []


def test_a_retry_with_no_answer_to_use_is_told_to_ask_again():
    host = ManualHost(DAY)
    host.tasks.turn(host.messages, said=0)
    assert repeated(host.model("").request) == []
    assert "Ask which day." in repeated(host.model("Which day?").request)[0]


async def test_only_a_steps_opening_is_told_that_it_has_just_begun():
    async with in_step("Which day?", steps=[Diary().lookup_step()]) as call:
        await call.say("Hmm.")
        assert [note(request) for request in call.model.requests] == ["", wording.BEGUN, ""]
        assert [r.moment.is_opening for r in call.model.requests] == [False, True, False]


async def test_the_moment_tells_the_steps_own_arguments_from_a_later_steps():
    async with in_step("Which day?") as call:
        await call.say("Hmm.")
        request = call.model.requests[-1]
        assert [*request.tools[0].parameters["properties"]] == ["day", "name"]
        assert request.moment.step_arguments == ("day",)


async def test_the_model_is_told_that_the_caller_has_not_spoken_only_before_anyone_has():
    spec = AgentSpec(tasks=[NAME], start=NAME)
    model = ScriptedModel("Your name?", "Again?")
    async with text_call(model, spec) as call:
        await call.open()
        await call.say("Hmm.")
        assert said(model.requests[0]) == [wording.NO_WORDS_YET]
        assert said(model.requests[1]) == ["Your name?", "Hmm."]


@pytest.mark.parametrize("confirm", [None, "Shall I book {{day}}?"])
async def test_a_closing_step_is_told_of_its_tool_and_of_any_read_back(confirm):
    async with closing(Diary(), confirm=confirm) as call:
        request = call.model.requests[-1]
        assert "It ends when reserve succeeds" in request.system
        assert ("Do not ask for a go-ahead: call reserve" in request.system) == bool(confirm)
        assert request.moment.closing_tools == ("reserve",)


async def test_a_closing_step_whose_success_lacked_a_value_is_no_longer_sent_to_its_tool():
    async with closing(Diary({"status": "booked"}), reserve(), "One moment.") as call:
        await call.say("Friday.")
        request = call.model.requests[-1]
        assert wording.END_BY_FINISH in request.system
        assert request.moment.closing_tools == ()


async def test_a_closing_step_is_told_that_a_tool_which_raised_may_have_run():
    async with closing(Diary(OSError()), reserve(), "It may have failed.") as call:
        await call.say("Friday.")
        await call.say("Oh.")
        before, after = call.model.requests[-2:]
        assert "may already have run" not in told(before)
        assert "reserve may already have run" in note(after)


async def test_the_reply_to_a_no_is_told_what_was_read_back():
    async with read_back("Which day, then?") as call:
        await call.say("No.")
        prompt = note(call.model.requests[-1])
        assert "reserve has not run yet" in prompt
        assert '{"day": "2027-01-08"}' in prompt


async def test_the_reply_and_its_check_are_told_what_is_held():
    async with holding("Is Tuesday right?") as call:
        await call.say("Hmm.")
        for text in (note(call.model.requests[-1]), call.model.check_requests[-1].system):
            assert 'Not saved yet: {"day": "2027-01-05"}' in text


def test_the_next_steps_early_request_is_not_told_what_this_step_holds():
    host = ManualHost(SERVICE, DAY, NAME)
    host.caller("A haircut on Tuesday.")
    host.model(HAIRCUT)
    host.tasks.played(host.model("Tuesday, right?", FINISH_TUESDAY).speech)
    host.caller("Yes, that is the one.")
    assert "Not saved yet" in note(host.tasks.next().request)
    assert "Not saved yet" not in told(host.tasks.ahead().request)


def test_the_next_steps_early_request_is_not_told_of_this_steps_empty_reply():
    host = ManualHost(Diary().lookup_step(), NAME)
    host.caller("Any day.")
    host.model(FIND)
    host.tasks.tool_returned(*host.tasks.next().calls, {"free": "2027-01-08"})
    host.model("")
    host.tasks.replied(host.tasks.next(), Reply(withheld=True))
    assert isinstance(host.tasks.next(), Check)
    early = host.tasks.ahead().request
    assert "empty" not in told(early)
    assert tool_names(early) == ["finish", "leave_task", "go_back_to_step"]


async def test_a_step_that_runs_again_and_its_check_are_told_the_earlier_answer():
    replies = [HAIRCUT, "Day?", back("choose_service"), "Which service?", "Which one?"]
    async with in_step(*replies, steps=[SERVICE, DAY]) as call:
        for line in ("A haircut.", "Change the service.", "Hmm."):
            await call.say(line)
        for request in (call.model.requests[-1], call.model.check_requests[-1]):
            assert 'earlier answer: {"service": "haircut"}' in request.system


async def test_a_check_is_told_what_the_steps_tools_returned():
    async with in_step(FIND, "Friday is free.", "Good.", steps=[Diary().lookup_step()]) as call:
        await call.say("Any day.")
        await call.say("Fine.")
        assert 'returned: [{"free": "2027-01-08"}]' in call.model.check_requests[-1].system


async def test_only_the_last_check_is_told_that_the_caller_has_hung_up():
    async with in_step("Which day?") as call:
        await call.say("Hmm.")
    live, last = (request.system for request in call.model.check_requests)
    assert (wording.DECIDE_FINISH in live, wording.DECIDE_HUNG_UP in live) == (True, False)
    assert (wording.DECIDE_FINISH in last, wording.DECIDE_HUNG_UP in last) == (False, True)


async def test_the_last_check_is_told_what_was_held():
    async with holding() as call:
        await call.start_speaking("Thanks, bye.")
    assert 'proposed and not saved: {"day": "2027-01-05"}' in call.model.check_requests[-1].system


async def test_the_main_agent_is_told_to_say_goodbye_and_not_to_carry_on():
    async with in_step(finish(name="Dana"), "Goodbye.", spec=agent(NAME, then="end")) as call:
        await call.say("Dana.")
        prompt = told(call.model.requests[-1])
        assert "Say a short goodbye" in prompt
        assert "carry on" not in prompt


async def test_a_task_is_news_as_it_finishes_and_is_listed_as_finished_afterwards():
    async with in_step(finish(name="Dana"), "Done.", "Yes?", steps=[NAME]) as call:
        await call.say("Dana.")
        await call.say("Hello?")
        news, later = call.model.requests[-2:]
        assert (note(news), note(later)) == (wording.JUST_FINISHED.format(task="book"), "")
        assert later.system.endswith("in English.\n\n" + wording.FINISHED.format(tasks="book"))
        assert news.system == later.system


async def test_a_task_that_was_left_in_its_first_step_has_nothing_done():
    leave = ToolCall("leave_task", {"request": "parking"})
    async with in_step(leave, "Out back.") as call:
        await call.say("Can I park?")
        request = call.model.requests[-1]
        assert "Done: nothing. Not done: choose_day, take_name." in request.system
        assert 'has just left book. Answer their request: "parking"' in note(request)


async def test_a_task_that_was_left_with_no_request_says_that_it_is_not_known():
    async with in_step(ToolCall("leave_task"), "Okay.") as call:
        await call.say("Forget it.")
        assert "Answer their request: (not known)" in note(call.model.requests[-1])


async def test_a_spec_with_no_prompt_leads_with_the_date():
    model = ScriptedModel(BOOK, "Which day?")
    async with text_call(model, replace(agent(DAY), prompt="")) as call:
        await call.say("I want to book.")
        assert model.requests[0].system == "Today is Monday 2027-01-04. The call is in English."


async def test_the_main_agents_first_words_after_a_task_are_not_a_steps_opening():
    async with in_step(finish(name="Dana"), "Done.", steps=[NAME]) as call:
        await call.say("Dana.")
        assert call.model.requests[-1].moment == Moment(step=None, is_opening=False)


def test_the_early_request_after_the_last_step_does_not_call_its_task_unfinished():
    host = ManualHost(NAME)
    host.caller("Dana.")
    host.tasks.next()
    prompt = told(host.tasks.ahead().request)
    assert "book has just finished" in prompt
    assert "Unfinished" not in prompt


async def test_the_main_agent_is_not_told_of_a_left_task_that_the_spec_no_longer_has():
    async with in_step(ToolCall("leave_task"), "Okay.") as first:
        await first.say("Forget it.")
    state, model = CallState.restore(Booking, first.state.snapshot()), ScriptedModel("Hello.")
    async with text_call(model, AgentSpec("Be kind."), state) as call:
        assert await call.say("Hello?") == ["Hello."]
        assert "Unfinished" not in model.requests[0].system
