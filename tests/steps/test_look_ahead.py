"""Which request is made ahead of time, and when none is."""

from dataclasses import replace

import pytest
from manual_host import ManualHost
from salon import DAY, NAME, SERVICE, TODAY, Booking, agent, finish, said, text_call
from situations import at_service, name_step
from tools import FIND, HOURS, Diary
from watched import LINES, Watched

from pipecat_unmute import CallState, CallTasks, TaskSpec, ToolCall
from pipecat_unmute.steps.actions import Ask, Check, Reply
from pipecat_unmute.testing import ChattyModel, ForgetfulModel, ScriptedModel


async def test_the_next_opening_is_requested_beside_the_reply_and_played_when_the_step_ends():
    model = Watched()
    async with at_service(model) as call:
        model.held_on = "Ask which service"
        await call.say("A haircut.", wait=False)
        await call.until(lambda: model.about("Ask which day"))
        assert (call.step, call.heard) == ("choose_service", ["What is the service?"])
        model.gate.set()
        assert await call.wait() == ["What is the day?"]
        assert len(model.about("Ask which day")) == 1


@pytest.mark.parametrize(
    ("held_on", "lines", "early"),
    [
        ("receptionist", ["I want to book."], "Ask which service"),
        ("Ask which service", ["I want to book.", "A haircut."], "book has just finished"),
    ],
)
async def test_starting_and_ending_a_task_take_one_round_trip_too(held_on, lines, early):
    model = Watched()
    async with text_call(model, agent(SERVICE)) as call:
        for line in lines[:-1]:
            await call.say(line)
        model.held_on = held_on
        await call.say(lines[-1], wait=False)
        await call.until(lambda: model.about(early))
        model.gate.set()
        await call.wait()
        assert len(model.about(early)) == 1


async def test_it_can_be_turned_off():
    model = Watched()
    async with at_service(model, look_ahead=False) as call:
        model.held_on = "Ask which service"
        await call.say("A haircut.", wait=False)
        await call.until(lambda: len(model.about("Ask which service")) == 2)
        assert not model.about("Ask which day")
        model.gate.set()
        assert await call.wait() == ["What is the day?"]


@pytest.mark.parametrize("kind", [ChattyModel, ForgetfulModel])
async def test_after_words_the_opening_holds_them_and_does_not_wait_for_their_audio(kind):
    model = Watched(kind)
    async with at_service(model) as call:
        call.pause_audio(before="start")
        await call.say("A haircut.")
        assert call.step == "choose_day"
        words = await call.resume_audio()
        assert said(model.about("Ask which day")[-1])[-3:-1] == ["A haircut.", words[0]]
        assert words[1:] == ["What is the day?"]


async def test_the_opening_is_requested_beside_the_check():
    model = Watched(ForgetfulModel)
    async with at_service(model) as call:
        model.held_on = "Judge this step"
        await call.say("A haircut.", wait=False)
        await call.until(lambda: any("Noted." in said(r) for r in model.about("Ask which day")))
        sent = model.about("Ask which day")
        model.gate.set()
        assert (await call.wait())[-1] == "What is the day?"
        assert model.about("Ask which day") == sent


async def test_the_opening_is_requested_while_a_tools_result_is_told():
    model = Watched(ChattyModel)
    async with at_service(model, Diary().lookup_step(), NAME) as call:
        await call.say("A haircut.")
        call.pause_audio()
        await call.say("Any day.")
        assert call.step == "find"
        sent = model.about("Ask their name")
        assert (await call.resume_audio())[-1] == "What is the name?"
        assert model.about("Ask their name") == sent


async def test_an_opening_that_reads_the_value_is_requested_after_the_save():
    model, day = Watched(), TaskSpec("choose_day", "Which day for {{service}}?", assign=["day"])
    async with at_service(model, day) as call:
        await call.say("A haircut.")
        (request,) = model.about("Which day for")
        assert 'Which day for "haircut"?' in request.system


async def test_a_guess_at_the_wrong_step_is_not_used():
    shade = TaskSpec("shade", "Ask the shade.", skip_if=lambda s: s.values.service == "haircut")
    async with at_service(Watched(), shade, DAY) as call:
        assert await call.say("A haircut.") == ["What is the day?"]


@pytest.mark.parametrize("opening", ["listen", "generate"])
async def test_none_is_sent_for_a_fixed_opening(opening):
    model = Watched()
    day = TaskSpec("choose_day", "Ask which day.", announce="Day?", opening=opening)
    async with at_service(model, day) as call:
        # These words look like the answer, and the model takes them for none.
        await call.say("Perhaps a haircut.")
        assert call.step == "choose_service"
        assert not model.about("Ask which day")


async def test_in_a_step_that_drags_on_only_words_that_look_like_the_answer_send_one():
    model = Watched()
    async with at_service(model) as call:
        for line in ("Hmm.", "Is there parking?", "Let me think.") * 2:
            await call.say(line)
        assert not model.about("Ask which day")
        model.held_on = "Ask which service"
        await call.say("A haircut.", wait=False)
        await call.until(lambda: model.about("Ask which day"))
        model.gate.set()
        assert await call.wait() == ["What is the day?"]
        assert len(model.about("Ask which day")) == 1


async def test_the_reply_to_a_veto_is_requested_beside_the_check_of_a_yes():
    model = Watched()
    async with at_service(model, Diary().closing_step(confirm="Book {{day}}?")) as call:
        await call.say("A haircut.")
        assert await call.say("Reserve it.") == ["Book Friday, January 8, 2027?"]
        model.held_on = "They were asked"
        await call.say("Yes, in principle.", wait=False)
        await call.until(lambda: model.about("has not run yet"))
        model.gate.set()
        await call.wait()
        assert len(model.about("has not run yet")) == 1


async def test_the_task_that_was_left_is_the_one_guessed():
    model = Watched()
    model.model.meanings = LINES | {"Carry on.": ToolCall("book")}
    async with at_service(model) as call:
        await call.say("A haircut.")
        await call.say("Forget it.")
        model.held_on = "Unfinished"
        await call.say("Carry on.", wait=False)
        await call.until(lambda: said(model.about("Ask which day")[-1])[-1] == "Carry on.")
        model.gate.set()
        assert await call.wait() == ["What is the day?"]


@pytest.mark.pipecat_only
async def test_a_model_that_talks_as_it_finishes_stops_costing_a_discarded_request():
    model = Watched(ChattyModel)
    async with at_service(model) as call:
        for line in ("A haircut.", "Tuesday.", "Dana."):
            await call.say(line)
        openings = [r for r in model.about("Ask their name") if r.moment.is_opening]
        assert (len(openings), len(model.about("book has just finished"))) == (2, 1)


def test_nothing_is_guessed_while_a_result_is_untold_or_once_the_call_has_ended():
    host = ManualHost(Diary().lookup_step(), NAME)
    host.caller("Any day.")
    host.model(FIND)
    host.tasks.next()
    host.tasks.tool_returned(FIND, {"free": "2027-01-08"})
    assert (isinstance(host.tasks.next(), Ask), host.tasks.ahead()) == (True, None)
    host = ManualHost(DAY, NAME)
    host.caller("Tuesday.")
    assert host.tasks.next() and host.tasks.ahead()
    host.tasks.end()
    assert host.tasks.ahead() is None


def test_a_tasks_opening_is_guessed_only_beside_the_first_reply_to_the_callers_words():
    tasks = CallTasks(agent(), CallState(Booking), today=TODAY)
    tasks.turn([], said=0)
    assert (isinstance(tasks.next(), Ask), tasks.ahead()) == (True, None)
    tasks.turn([{"role": "user", "content": "I want to book. When are you open?"}])
    ask = tasks.next()
    assert tasks.ahead().request.moment.step == "choose_service"
    tasks.replied(ask, Reply(calls=[HOURS]))
    assert (tasks.next().calls, tasks.ahead()) == ([HOURS], None)
    tasks.tool_returned(HOURS, "9 to 5")
    assert (isinstance(tasks.next(), Ask), tasks.ahead()) == (True, None)


def test_a_tasks_opening_is_guessed_beside_the_check_that_may_start_it():
    tasks = CallTasks(agent(), CallState(Booking), today=TODAY)
    tasks.turn([{"role": "user", "content": "I want to book."}])
    tasks.replied(tasks.next(), Reply("Of course."))
    assert isinstance(tasks.next(), Check)
    assert tasks.ahead().request.moment.step == "choose_service"


def test_nothing_is_guessed_while_the_caller_speaks():
    host = ManualHost(DAY, NAME)
    host.caller("Tuesday.")
    assert host.tasks.next() and host.tasks.ahead()
    host.tasks.caller_started()
    assert host.tasks.ahead() is None


def test_nothing_is_guessed_beside_the_retry_of_an_empty_reply():
    host = ManualHost(DAY, NAME)
    host.caller("Tuesday.")
    host.model("")
    assert (isinstance(host.tasks.next(), Ask), host.tasks.ahead()) == (True, None)


def test_nothing_is_guessed_once_an_earlier_answer_is_taken_back():
    host = ManualHost(SERVICE, DAY, NAME)
    host.caller("A haircut.")
    host.model(finish(service="haircut"))
    host.tasks.played(host.model("Which day?").speech)
    host.caller("Actually, a colour instead.")
    assert (isinstance(host.tasks.next(), Ask), host.tasks.ahead()) == (True, None)


@pytest.mark.parametrize("options", [{"opening": "listen"}, {"history": "summary"}], ids=str)
def test_nothing_is_guessed_for_a_step_that_begins_by_listening_or_with_a_summary(options):
    spec = agent(DAY, name_step(**options), summarizer=ScriptedModel())
    tasks = CallTasks(replace(spec, start="book"), CallState(Booking), today=TODAY)
    tasks.start()
    tasks.app_spoke()
    tasks.turn([{"role": "user", "content": "Tuesday."}])
    assert (isinstance(tasks.next(), Ask), tasks.ahead()) == (True, None)


def holding_a_finish(*words):
    host = ManualHost(Diary().lookup_step(), NAME)
    host.caller("Any day.")
    host.model(FIND)
    host.tasks.next()
    host.tasks.tool_returned(FIND, {"free": "2027-01-08"})
    host.model(*words, finish(day="2027-01-08"))
    return host


def test_nothing_is_guessed_for_a_held_finish_until_the_words_that_tell_are_known():
    assert holding_a_finish().tasks.ahead() is None


def test_a_background_tools_result_does_not_stop_the_guess_for_a_held_finish():
    host = holding_a_finish("Friday is free.")
    host.tasks.tool_returned(HOURS, "9 to 5")
    assert host.tasks.ahead().request.moment.step == "take_name"
