"""One turn gets one question."""

import pytest
from manual_host import ManualHost
from salon import DAY, FINISH_TUESDAY, NAME, finish, in_step, text_call

from pipecat_unmute import ToolCall
from pipecat_unmute.steps.actions import Ask, Reply
from pipecat_unmute.testing import ScriptedModel


@pytest.mark.parametrize("ends_by", ["check", "call"])
async def test_a_replys_question_gives_way_to_the_next_steps(ends_by):
    reply = ["Got it. Anything else?", *([FINISH_TUESDAY] if ends_by == "call" else [])]
    async with in_step(reply, "Your name?", checks=[FINISH_TUESDAY]) as call:
        assert await call.say("Tuesday.") == ["Got it.", "Your name?"]


async def test_it_gives_way_to_codes_question_about_a_value():
    async with in_step("Morning or afternoon?", checks=[finish(day="2027-01-08")]) as call:
        assert await call.say("Tuesday.") == ["I have Tuesday, January 5, 2027. Is that right?"]


async def test_it_gives_way_to_the_first_question_of_a_task():
    model = ScriptedModel("Sure. What for?", "Which service?", checks=[ToolCall("book")])
    async with text_call(model) as call:
        assert await call.say("I want to book.") == ["Sure.", "Which service?"]


@pytest.mark.parametrize("verdict", [ToolCall("not_yet"), OSError()])
@pytest.mark.parametrize("before", [[], ["I see."]])
async def test_it_is_asked_when_the_step_stays_open(verdict, before):
    async with in_step(" ".join([*before, "This week or next?"]), checks=[verdict]) as call:
        assert await call.say("Tuesday.") == [*before, "This week or next?"]


@pytest.mark.parametrize("words", ["Do you have parking?", "Soon.", "Hold on."])
async def test_it_does_not_wait_when_the_words_are_no_answer(words):
    async with in_step("I see. Which day?") as call:
        assert await call.say(words) == ["I see. Which day?"]


def test_a_cough_does_not_lose_the_question():
    host = ManualHost(DAY, NAME)
    host.caller("Tuesday.")
    ask = host.tasks.next()
    host.tasks.replied(ask, Reply(ask.screen.speakable("I see. This week?"), withheld=True))
    host.tasks.played(ask.speech)
    host.tasks.next()
    host.tasks.caller_started()
    host.tasks.interrupted()
    host.tasks.caller_stopped(host.messages)
    assert isinstance(host.tasks.next(), Ask)
