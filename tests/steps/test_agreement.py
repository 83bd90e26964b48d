"""A closing tool runs on the caller's own yes, whatever the model makes of their words."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest
from pipecat.frames.frames import VADUserStartedSpeakingFrame, VADUserStoppedSpeakingFrame
from pipecat.services.settings import STTSettings
from pipecat.services.stt_service import STTService
from salon import agent, in_step, text_call
from tools import Diary, reserve

from pipecat_unmute import Dropped, FinishRule, Phrases, SpecError, TaskSpec, ToolCall, limits
from pipecat_unmute.hosts.pipecat import wiring
from pipecat_unmute.testing import AgreeableModel

AGREED, NOT_YET = ToolCall("agreed"), ToolCall("not_yet")
YES_OR_NO = "Sorry, is that a yes or a no?"
READ_BACK = "Shall I book Friday, January 8, 2027?"


@asynccontextmanager
async def read_back(*replies, checks=(), confirm="Shall I book {{day}}?", **options):
    """A call that has heard its read-back. `call.runs` are the tool's."""
    diary = Diary()
    spec = replace(agent(diary.closing_step(confirm=confirm, say="Booked.")), **options)
    async with in_step(reserve(), *replies, checks=checks, spec=spec) as call:
        call.runs = diary.runs
        await call.say("2027-01-08")
        yield call


async def books(words, **options):
    """Whether these words book, with a model that agrees to everything."""
    async with read_back(*[reserve()] * 3, checks=[AGREED] * 3, **options) as call:
        await call.say(words)
        return bool(call.runs)


@pytest.mark.parametrize(
    ("language", "words"),
    [
        *(("en", w) for w in ("Yes.", "yes please", "YEAH", " Yup! ", "Okay, thanks.", "Mm-hmm.")),
        *(("en", w) for w in ("That\u2019s right.", "Sounds good to me", "Go ahead and book it.")),
        *(("en", w) for w in ("Sure, no problem.", "Why not", "Yes, thanks, bye.", "Um, yes.")),
        *(("es", w) for w in ("Sí.", "si, por favor", "Vale, perfecto.", "De acuerdo, adelante")),
        *[("de", "Ja."), ("fr", "oui"), ("ja", "はい。"), ("hi", "हाँ"), ("sw", "OK")],
    ],
)
async def test_a_plain_yes_books_with_no_request(language, words):
    async with read_back(language=language) as call:
        assert await call.say(words) == ["Booked."]
        assert (len(call.model.requests), call.model.check_requests) == (3, [])


@pytest.mark.parametrize(
    "words",
    [
        *("No.", "Don't book it.", "Yeah, no.", "Absolutely not", "That's not right.", "Cancel."),
        *("Yes, but later.", "yes make it saturday", "Yes, Saturday.", "Yes, at 5.", "Right, two."),
        *("Yes, for Kim.", "Yes, a colour.", "Yes, and add a shave.", "Yes, if it is free."),
        *("Yes, how much is it", "Okay?", "is that right", "Yes, is there parking?"),
        *("Yes, hold on.", "I guess.", "Maybe.", "Okay, let me ask my wife."),
        *("Okay, bye.", "Okay, I'll go elsewhere.", "I'm good, thanks.", "I have to work."),
        *("Absolutely terrible.", "I need to confirm with him.", "Go ahead and delete it."),
        *(
            "Yes, do you have anything else",
            "Yes, in the evening.",
            "Yes, next week.",
            "I wish that was correct.",
        ),
        *("Good morning.", "Thanks.", "Great, another robot.", "Hello?", "Bananas."),
        pytest.param("No. " + "yes " * 1001, id="a no before more than can be read"),
    ],
)
async def test_no_other_english_books_though_the_model_agrees(words):
    assert not await books(words)


@pytest.mark.parametrize(
    ("language", "words"),
    [
        *(("es", w) for w in ("No.", "Sí, pero el martes.", "Sí, espere.", "Vale, ¿cuánto es?")),
        *(("es", w) for w in ("Mejor mañana.", "si puede ser antes", "No lo reserve.", "Quizás")),
        *(("de", w) for w in ("Nein.", "Ja, aber später.", "Ja, warten Sie", "Bloß nicht")),
        *[
            ("fr", "Oui, mais non"),
            ("ja", "いいえ"),
            ("hi", "है"),
            ("sw", "Hapana"),
            ("sw", "Ndiyo?"),
        ],
    ],
)
async def test_nothing_else_books_in_other_languages(language, words):
    assert not await books(words, language=language)


async def test_an_app_can_add_a_language():
    swahili = Phrases(
        yes=["ndiyo"], no=["hapana"], contrast=["lakini"], yes_or_no_line="Ndiyo au hapana?"
    )
    options = {"language": "sw", "phrases": swahili}
    assert await books("Ndiyo, asante.", **options)
    assert not await books("Ndiyo, lakini baadaye.", **options)
    async with read_back(**options) as call:
        assert await call.say("Labda.") == ["Ndiyo au hapana?"]


def test_wrong_phrases_are_refused_with_the_fix():
    with pytest.raises(TypeError, match=r"Write yes=\["):
        Phrases(yes="ja")
    with pytest.raises(ValueError, match="check_line must say"):
        Phrases(check_line="Right?")
    with pytest.raises(SpecError, match="phrases=Phrases"):
        replace(agent(), phrases={"yes": ["ja"]})


@pytest.mark.parametrize(
    ("verdict", "heard"), [(AGREED, "Booked."), (NOT_YET, "Pardon?"), (OSError(), YES_OR_NO)]
)
async def test_the_model_may_veto_a_yes_with_more_words(verdict, heard):
    async with read_back("Pardon?", checks=[verdict]) as call:
        assert await call.say("Yes, Friday suits my sister.") == [heard]
        assert READ_BACK in call.model.check_requests[0].system


async def test_a_plain_no_needs_no_check():
    async with read_back("What shall I change?") as call:
        assert await call.say("No.") == ["What shall I change?"]
        assert call.model.check_requests == []


async def test_unclear_words_get_one_yes_or_no_and_then_the_model():
    async with read_back() as call:
        assert await call.say("Hmm.") == [YES_OR_NO]
        assert await call.say("Yes.") == ["Booked."]
    async with read_back("Do you mean another day?") as call:
        await call.say("Hmm.")
        assert await call.say("Bananas.") == ["Do you mean another day?"]


@pytest.mark.parametrize(("words", "runs"), [("Yes, cancel it.", True), ("Don't cancel.", False)])
async def test_the_lines_own_verb_is_no_objection(words, runs):
    assert await books(words, confirm="That is {{day}}. Shall I cancel it?") == runs


async def test_the_kits_agreeable_model_cannot_book_on_a_no():
    diary = Diary()
    model = AgreeableModel({"Book.": ToolCall("book"), "Friday.": {"day": "Friday"}, "No.": False})
    async with text_call(model, agent(diary.closing_step(confirm="Shall I book {{day}}?"))) as call:
        for line in ("Book.", "Friday."):
            await call.say(line)
        assert (await call.say("No."), diary.runs) == ([READ_BACK], [])


@pytest.mark.parametrize("words", ["No, not Friday.", "Friday? Hold on.", "Is Friday dearer?"])
async def test_with_no_confirm_an_objection_still_gets_a_read_back(words):
    diary = Diary()
    async with in_step(reserve(), "Done.", steps=[diary.closing_step()]) as call:
        assert await call.say(words) == ["Friday, January 8, 2027. Shall I go ahead?"]
        assert not diary.runs
        await call.say("Yes.")
        assert len(diary.runs) == 1


async def speak(call, words):
    """A turn whose voice the VAD has heard begin and end."""
    await call.worker.queue_frame(VADUserStartedSpeakingFrame())
    await call.start_speaking(words)
    await call.worker.queue_frame(VADUserStoppedSpeakingFrame(stop_secs=0.2))
    await call.stop_speaking(wait=False)


def waits_for_quiet(call):
    return call.flows.tasks.scene.turn.agenda


async def test_a_spoken_yes_books_once_the_caller_has_been_quiet(monkeypatch):
    delays, loop = [], asyncio.get_running_loop()
    call_later = loop.call_later

    def hold_back(seconds, callback, *arguments, **options):
        if getattr(callback, "__name__", "") == "_is_quiet":
            delays.append((seconds, callback))
            seconds = 600
        return call_later(seconds, callback, *arguments, **options)

    async with read_back() as call:
        monkeypatch.setattr(loop, "call_later", hold_back)
        await speak(call, "Yes.")
        await call.until(lambda: waits_for_quiet(call))
        seconds, time_is_up = delays[-1]
        assert (seconds, call.runs) == (pytest.approx(0.5), [])
        time_is_up()
        assert await call.wait() == ["Booked."]


async def test_a_but_after_a_pause_takes_the_yes_away(monkeypatch):
    monkeypatch.setattr(limits, "QUIET_SECONDS", 600)
    async with read_back("Which day?") as call:
        await speak(call, "Yes.")
        await call.until(lambda: waits_for_quiet(call))
        await speak(call, "But not Friday.")
        await call.wait()
        assert (call.heard[-1], call.runs) == ("Which day?", [])


async def test_a_cough_after_a_yes_does_not_take_it_away(monkeypatch):
    monkeypatch.setattr(limits, "QUIET_SECONDS", 600)
    async with read_back() as call:
        await speak(call, "Yes.")
        await call.until(lambda: waits_for_quiet(call))
        monkeypatch.setattr(limits, "QUIET_SECONDS", 0)
        await speak(call, "")
        await call.until(lambda: call.heard[-1] == "Booked.")
        assert len(call.runs) == 1


@pytest.mark.parametrize("confirm", ["Shall I book {{day}}?", None])
async def test_a_hang_up_in_the_pause_runs_nothing_and_reports_it(monkeypatch, confirm):
    monkeypatch.setattr(limits, "QUIET_SECONDS", 600)
    diary = Diary()
    async with in_step(reserve(), steps=[diary.closing_step(confirm=confirm)]) as call:
        await speak(call, "Friday.")
        if confirm:
            await call.wait()
            await speak(call, "Yes.")
        await call.until(lambda: waits_for_quiet(call))
        end = await call.hang_up()
        assert end.dropped == (Dropped("close", {"day": "2027-01-08"}, "tool_not_run"),)
        assert not diary.runs


async def test_with_an_stt_and_no_vad_the_pause_counts_from_the_turns_end(monkeypatch):
    class Ears(STTService):
        async def run_stt(self, audio):
            yield None

    ears, flattened = Ears(settings=STTSettings(model=None, language=None)), wiring._flattened
    monkeypatch.setattr(wiring, "_flattened", lambda pipeline: [ears, *flattened(pipeline)])
    monkeypatch.setattr(limits, "QUIET_SECONDS", 600)
    async with read_back() as call:
        await call.say("Yes.", wait=False)
        await call.until(lambda: waits_for_quiet(call))
        assert not call.runs


def test_a_required_argument_that_the_line_leaves_out_is_refused_with_the_fix():
    async def pay(params, amount: int):
        """Pay."""

    step = TaskSpec("take", "Pay.", tools=[pay], finish=FinishRule(pay, confirm="Pay {{name}}?"))
    with pytest.raises(SpecError, match=r"'take'.*Add \{\{amount\}\} to confirm"):
        text_call(AgreeableModel({}), agent(step))
