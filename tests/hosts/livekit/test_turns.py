"""LiveKit's own ways to begin, pause and end a turn."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace

from livekit.agents import llm
from salon import FINISH_TUESDAY, NAME, TUESDAY, agent, said
from tools import Diary, reserve

from pipecat_unmute import TaskSpec, limits
from pipecat_unmute.testing import ScriptedModel
from pipecat_unmute.testing.livekit import audio

from .calls import in_step, livekit_call, turns

PREEMPTIVE = turns(preemptive_generation={"enabled": True})
READ_BACK = "Shall I book Friday, January 8, 2027?"


def at_the_read_back(diary, *replies, **options):
    step = diary.closing_step(confirm="Shall I book {{day}}?", say="Booked.")
    return in_step(reserve(), *replies, steps=[step], **options)


async def test_a_preemptive_request_saves_nothing_until_the_turn_ends_and_is_then_used():
    async with in_step(FINISH_TUESDAY, "Your name?", session=PREEMPTIVE) as call:
        await call.start_speaking("Tuesday.")
        await call.until(lambda: said(call.model.requests[-1])[-1] == "Tuesday.")
        assert call.state.values.day is None
        assert await call.stop_speaking() == ["Your name?"]
        assert (call.state.values.day, len(call.model.requests)) == (TUESDAY, 4)


async def test_a_preemptive_request_is_dropped_if_the_caller_goes_on():
    async with in_step(FINISH_TUESDAY, "Which day then?", session=PREEMPTIVE) as call:
        await call.start_speaking("Tuesday")
        await call.until(lambda: said(call.model.requests[-1])[-1] == "Tuesday")
        assert await call.say("is no good.") == ["Which day then?"]
        assert call.state.values.day is None


async def test_a_cough_only_pauses_a_read_back(monkeypatch):
    monkeypatch.setattr(limits, "FADE_SECONDS", 0)
    diary = Diary()
    resumes = turns(
        interruption={"resume_false_interruption": True, "false_interruption_timeout": 0}
    )
    async with at_the_read_back(diary, session=resumes) as call:
        call.pause_audio()
        await call.say("Friday.")
        await call.say("")
        await call.resume_audio()
        await call.until(lambda: call.session.current_speech is None)
        await call.say("Yes.")
        assert call.heard[1:] == [READ_BACK, "Booked."]


async def test_a_transcript_that_comes_late_is_no_yes_to_what_was_said_meanwhile(monkeypatch):
    monkeypatch.setattr(limits, "FADE_SECONDS", 600)
    diary, transcript_of = Diary(), audio._transcript_of
    async with at_the_read_back(diary, "Good.") as call:
        assert await call.say("Friday.") == [READ_BACK]
        # The STT answers a frame of silence with words that were spoken before it.
        late = SimpleNamespace(data=memoryview(b"Yes."))
        monkeypatch.setattr(audio, "_transcript_of", lambda frame: transcript_of(late))
        call.session.input.audio.send("")
        await call.until(lambda: call.heard.count(READ_BACK) == 2 or diary.runs)
        assert not diary.runs


async def test_a_barge_in_drops_the_lines_that_wait_behind_the_one_it_cut():
    async with in_step(["Noted.", FINISH_TUESDAY], "Your name?", "Go on.") as call:
        call.pause_audio()
        await call.say("Tuesday.")
        await call.start_speaking("Wait.")
        await call.resume_audio()
        await call.stop_speaking()
        assert call.heard[1:] == ["Noted.", "Go on."]


async def test_a_yes_to_the_apps_own_question_books_nothing():
    diary = Diary()
    async with at_the_read_back(diary, "Good.") as call:
        await call.say("Friday.")
        await call.session.say("Are you still there?")
        assert (await call.say("Yes."))[-1] == READ_BACK
        assert not diary.runs


async def test_a_yes_to_a_read_back_that_the_tts_failed_on_books_nothing(monkeypatch):
    diary, samples_of = Diary(), audio.samples_of

    def fail_once(text):
        if text == READ_BACK:
            monkeypatch.undo()
            raise OSError
        return samples_of(text)

    async with at_the_read_back(diary, "Good.") as call:
        monkeypatch.setattr(audio, "samples_of", fail_once)
        assert await call.say("Friday.") == []
        assert (await call.say("Yes."))[-1] == READ_BACK
        assert not diary.runs


async def test_what_the_app_adds_to_a_turn_is_not_the_callers():
    async def retrieve(turn_ctx, new_message):
        turn_ctx.add_message(role="user", content="Tuesday is free.")

    async with in_step(FINISH_TUESDAY, "Your name?") as call:
        call.agent.on_user_turn_completed = retrieve
        await call.say("What is there?")
        assert {"role": "developer", "content": "Tuesday is free."} in call.model.requests[
            2
        ].messages
        assert not call.state.is_confirmed("day")


async def test_an_image_reaches_the_model():
    image = llm.ImageContent(image="data:image/png;base64,AAAA")
    async with in_step("Nice.") as call:
        sent = []
        chat = call.llm.chat
        call.llm.chat = lambda **request: sent.append(request["chat_ctx"]) or chat(**request)
        await call.session.generate_reply(
            user_input=llm.ChatMessage(role="user", content=["This.", image])
        )
        assert ["This.", image] in [message.content for message in sent[0].messages()]


async def test_with_no_vad_a_transcript_is_a_whole_turn():
    steps = [TaskSpec("day", ask="Day?", assign=["day"]), NAME]
    model = ScriptedModel("Your name?")
    spec = replace(agent(*steps), start="book")
    async with livekit_call(model, spec, session={"vad": None}) as call:
        await call.open()
        call.session.input.audio.send("Tuesday.")
        await call.until(lambda: "Your name?" in call.heard)
        assert call.state.is_confirmed("day")


async def test_words_that_come_while_a_later_reply_is_silent_cancel_it():
    never = asyncio.Event()
    async with in_step(["Noted.", FINISH_TUESDAY], [never, "Too late."], "Your name?") as call:
        await call.say("Tuesday.", wait=False)
        await call.until(lambda: call.heard[-1] == "Noted." and not call.session.current_speech)
        assert await call.say("Hello?") == ["Your name?"]


async def test_tagged_reasoning_is_not_spoken():
    async with in_step(["<think>Ask again.", "</think>", "Which day?"]) as call:
        assert await call.say("Hmm.") == ["Which day?"]


async def test_the_first_speech_of_a_turn_keeps_livekits_latency_metrics():
    async with in_step(FINISH_TUESDAY, "Your name?") as call:
        await call.say("Tuesday.")
        assert "e2e_latency" in call.session.history.messages()[-1].metrics
