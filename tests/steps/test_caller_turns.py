"""Which words count as the caller's answer to a step."""

import pytest
from manual_host import ManualHost
from pipecat.frames.frames import LLMRunFrame
from salon import BOOK, DAY, FINISH_TUESDAY, NAME, SERVICE, agent, finish, in_step, text_call
from tools import Diary, reserve

from pipecat_unmute import AgentSpec, TaskSpec
from pipecat_unmute.testing import ScriptedModel


async def test_words_that_began_before_the_opening_played_do_not_count_in_the_step():
    replies = [finish(service="haircut"), "Which day?", finish(day="2027-01-05"), "Tuesday?"]
    async with in_step(*replies, steps=[SERVICE, DAY]) as call:
        call.pause_audio(before="start")
        await call.say("A haircut.")
        await call.start_speaking("On Tuesday.")
        await call.resume_audio()
        assert await call.stop_speaking() == ["Tuesday?"]
        assert call.state.values.day is None


async def test_a_barge_in_on_an_opening_that_has_begun_counts_in_the_step():
    replies = [finish(service="haircut"), "Which day?", finish(day="2027-01-05"), "Done."]
    async with in_step(*replies, steps=[SERVICE, DAY]) as call:
        call.pause_audio(before="end")
        await call.say("A haircut.")
        await call.say("Tuesday.")
        assert call.state.is_confirmed("day")


@pytest.mark.pipecat_only
async def test_a_rewritten_context_is_no_caller_turn():
    async with in_step(["Tuesday?", finish(day="2027-01-05")]) as call:
        call.context.set_messages([{"role": "user", "content": "A summary."}])
        await call.worker.queue_frame(LLMRunFrame())
        await call.wait()
        assert call.state.values.day is None


@pytest.mark.pipecat_only
async def test_a_message_that_starts_the_call_is_not_the_caller():
    model = ScriptedModel(["Dana?", finish(name="Dana")])
    async with text_call(model, AgentSpec(tasks=[NAME], start=NAME)) as call:
        call.context.add_message({"role": "user", "content": "Introduce yourself."})
        await call.open()
        assert (await call.hang_up()).values.name is None


async def test_the_answer_after_an_apology_is_not_early():
    model = ScriptedModel(BOOK, OSError(), finish(name="Dana"), "Done.")
    async with text_call(model, agent(NAME)) as call:
        await call.say("Book.")
        await call.say("Dana.")
        assert call.state.is_confirmed("name")


async def test_a_trailing_word_neither_doubles_the_question_nor_answers_it():
    replies = [FINISH_TUESDAY, "Your name?", finish(name="hello"), "Your name?"]
    async with in_step(*replies) as call:
        call.pause_audio(before="start")
        await call.say("Tuesday.")
        await call.start_speaking("Hello?")
        await call.resume_audio()
        await call.stop_speaking()
        assert (call.heard.count("Your name?"), call.state.values.name) == (1, None)


def test_a_voice_within_an_open_turn_does_not_date_the_next_turn():
    host = ManualHost(DAY, NAME)
    host.tasks.caller_started()
    host.tasks.voice_detected()
    host.caller("Tuesday.")
    host.model(finish(day="2027-01-05"))
    host.tasks.played(host.model("Your name?").speech)
    host.caller("Dana.")
    host.model(finish(name="Dana"))
    assert host.state.is_confirmed("name")


def test_words_over_an_announcement_do_not_answer_the_opening_that_follows_it():
    name = TaskSpec("take_name", "Ask.", assign=["name"], announce="Thank you.")
    host = ManualHost(DAY, name)
    host.caller("Tuesday.")
    host.model(finish(day="2027-01-05"))
    host.tasks.played(host.tasks.next().speech)
    host.tasks.interrupted()
    host.caller("You are welcome.")
    host.model(finish(name="Welcome"))
    assert host.state.values.name is None


def test_a_line_that_tells_a_result_does_not_open_the_next_step():
    host = ManualHost(Diary().closing_step(say="Booked."), NAME)
    host.caller("Friday.")
    host.model(reserve())
    call = host.tasks.next().closing
    host.tasks.closing_tool_starts(call)
    host.tasks.tool_returned(call, {"status": "booked", "reference": "R7"})
    host.tasks.played(host.tasks.next().speech)
    host.caller("Great.")
    host.model(finish(name="Great"))
    assert host.state.values.name is None


@pytest.mark.parametrize("sound_first", [True, False])
def test_a_turn_dates_from_its_first_sound_even_if_the_question_plays_meanwhile(sound_first):
    host = ManualHost(DAY, NAME)
    host.caller("Tuesday.")
    host.model(FINISH_TUESDAY)
    question = host.model("Your name?").speech
    if sound_first:
        host.tasks.voice_detected()
        host.tasks.played(question)
        host.tasks.caller_started()
    else:
        host.tasks.caller_started()
        host.tasks.played(question)
    host.caller("Dana.")
    host.model(finish(name="Dana"))
    assert (host.tasks.step, host.state.values.name) == ("take_name", None)


def test_a_sound_that_began_no_turn_does_not_date_a_later_one():
    for later_turn in ("typed", "spoken"):
        host = ManualHost(DAY, NAME)
        host.caller("Tuesday.")
        host.model(finish(day="2027-01-05"))
        host.tasks.voice_detected()
        host.tasks.played(host.model("Your name?").speech)
        if later_turn == "spoken":
            host.tasks.voice_faded()
            host.tasks.caller_started()
        host.caller("Dana.")
        host.model(finish(name="Dana"))
        assert host.state.is_confirmed("name")
