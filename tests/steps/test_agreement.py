"""A closing tool runs on the caller's own yes, whatever the model makes of their words."""

from dataclasses import replace
from typing import Literal

import pytest
from salon import SERVICE, Booking, agent, in_step, text_call
from situations import HAIRCUT, at_close, closing, read_back
from tools import Diary, reserve

from pipecat_unmute import CallState, Phrases, SpecError, ToolCall
from pipecat_unmute.testing import AgreeableModel

AGREED, NOT_YET = ToolCall("agreed"), ToolCall("not_yet")
YES_OR_NO = "Sorry, is that a yes or a no?"
READ_BACK = "Shall I book Friday, January 8, 2027?"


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


@pytest.mark.parametrize(
    "words", ["No, not Friday.", "Friday. Hold on.", "Friday? Hold on.", "Is Friday dearer?"]
)
async def test_with_no_confirm_an_objection_still_gets_a_read_back(words):
    diary = Diary()
    async with in_step(reserve(), "Done.", steps=[diary.closing_step()]) as call:
        assert await call.say(words) == ["Friday, January 8, 2027. Shall I go ahead?"]
        assert not diary.runs
        await call.say("Yes.")
        assert len(diary.runs) == 1


@pytest.mark.parametrize(
    ("confirm", "words"),
    [
        ("That is {{day}}. Shall I cancel it?", "Cancel."),
        ("That is {{day}}. Shall I cancel it?", "Yes, cancel it?"),
        ("Shall I book {{day}}, or shall I wait?", "Yes, wait."),
        ("Shall I book {{day}}, yes or no?", "Yeah, no."),
        ("Shall I book {{day}}, or isn't that good?", "Yeah, that isn't good."),
        ("Shall I book {{day}}?", "Yes, or somewhere nearer."),
    ],
)
async def test_an_objection_stands_though_the_line_may_have_its_words(confirm, words):
    assert not await books(words, confirm=confirm)


@pytest.mark.parametrize("words", ["Yes, the 8th.", "Yes, I like my barber.", "Yes, with Kim."])
async def test_a_yes_with_no_new_value_or_name_books(words):
    assert await books(words, confirm="{{day}} with Kim?")


async def test_a_german_noun_is_not_taken_for_a_new_name():
    assert await books("Ja, vielen Dank.", language="de", phrases=Phrases(yes=["ja"]))


async def test_the_lines_own_weekday_is_no_new_day_though_another_is_nearer():
    diary = Diary()
    async with closing(diary, reserve("2027-01-15"), checks=[AGREED], confirm="{{day}}?") as call:
        assert await call.say("January 15.") == ["Friday, January 15, 2027?"]
        await call.say("Yes, Friday.")
        assert diary.runs == [("reserve", {"day": "2027-01-15"})]


async def test_an_everyday_word_that_is_also_a_choice_changes_nothing():
    class Enquiry(Booking):
        topic: Literal["information", "complaint"] | None = None

    steps = [Diary().closing_step(confirm="Shall I book {{day}}?")]
    async with in_step(reserve(), steps=steps, state=CallState(Enquiry)) as call:
        await call.say("Friday.")
        assert await call.say("Oh, the information.") == [YES_OR_NO]


async def test_a_value_that_got_a_question_and_not_a_no_is_put_to_the_caller_again():
    async with in_step(HAIRCUT, "Twenty pounds.", HAIRCUT, steps=[SERVICE]) as call:
        asked = await call.say("Just a trim.")
        await call.say("How much is it?")
        assert await call.say("The trim, then.") == asked == ["I have haircut. Is that right?"]


async def test_a_no_to_a_booking_does_not_rule_out_its_day():
    async with read_back("Which day?", reserve("2027-01-05")) as call:
        await call.say("No.")
        assert await call.say("Friday.") == [READ_BACK]


async def test_a_no_in_the_step_before_is_no_objection_to_the_closing_tool():
    runs = []
    async with at_close(reserve(), runs=runs, confirm=None) as call:
        assert (await call.say("No, Friday."), runs) == (["Booked."], ["2027-01-08"])
