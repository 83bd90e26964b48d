"""Which sentences a screen lets through, and how soon."""

from dataclasses import replace

import pytest

from pipecat_unmute.steps.screen import Screen, SpeechStream
from pipecat_unmute.values.phrasebook import ENGLISH


def fed(screen, *chunks):
    """What is spoken as each chunk arrives."""
    return [*map(SpeechStream(screen).feed, chunks)]


@pytest.mark.parametrize(
    ("lets_through", "spoken"),
    [
        ("all", "It is free. Which day?"),
        ("statements", "It is free."),
        ("questions", "Which day?"),
        ("nothing", ""),
    ],
)
def test_only_the_kind_of_sentence_that_is_wanted_is_spoken(lets_through, spoken):
    assert Screen(lets_through=lets_through).speakable("It is free. Which day?") == spoken


@pytest.mark.parametrize(
    ("claims", "spoken"),
    [
        ("kept", "Good. You're booked. Anything else?"),
        ("dropped", "Good. Anything else?"),
        ("end_the_reply", "Good."),
    ],
)
def test_a_claim_is_kept_or_dropped_or_takes_the_rest_with_it(claims, spoken):
    assert Screen(claims=claims).speakable("Good. You're booked. Anything else?") == spoken


@pytest.mark.parametrize(
    ("sentence", "is_spoken"),
    [
        ("Which day is booked?", True),
        ("If it is booked, I'll text you.", True),
        ("No visit is booked.", True),
        ("I don't think it is booked.", True),
        ("Thanks, nothing is booked.", True),
        ("No problem, you're booked.", False),
        ("You're booked for Friday?", False),
        ("You're booked, is that all?", False),
    ],
)
def test_only_a_clause_that_states_a_fact_is_a_claim(sentence, is_spoken):
    assert Screen(claims="dropped").speakable(sentence) == (sentence if is_spoken else "")


def test_a_language_with_no_words_for_a_claim_drops_none():
    screen = Screen(replace(ENGLISH, claim=()), claims="dropped")
    assert screen.speakable("You're booked.") == "You're booked."


@pytest.mark.parametrize(
    ("orders", "sentence", "is_spoken"),
    [
        ("Guide them through each step.", "Have you done this step?", True),
        ("Say that we open at nine.", "We open at nine.", True),
        ("Ask them to call us.", "Call us.", True),
        ("Find out which day.", "Find out which day.", False),
    ],
)
def test_the_apps_words_are_dropped_only_when_they_are_an_order(orders, sentence, is_spoken):
    assert Screen(orders=orders).speakable(sentence) == (sentence if is_spoken else "")


def test_a_read_backs_short_sentence_is_not_taken_for_a_copy():
    screen = Screen(read_backs=["For {{name}}? Shall I book {{day}}?"])
    assert screen.speakable("For how long? Shall I book Monday?") == "For how long?"


def test_a_few_words_that_a_note_also_has_are_spoken():
    assert Screen().speakable("Done. Not done.") == "Done. Not done."


def test_the_bracket_that_closes_a_dropped_sentence_goes_with_it():
    assert fed(Screen(), "(I will call finish.", ") Which day?") == ["", " Which day?"]


def test_marks_between_spoken_sentences_are_kept_whatever_was_dropped_before():
    assert "".join(fed(Screen(), "Finish.", " Well.", ".", ". Yes?")) == " Well... Yes?"


def test_a_mark_that_comes_late_is_spoken_where_only_questions_are():
    assert fed(Screen(lets_through="questions"), "Really?", "!") == ["Really?", "!"]


def test_not_even_a_mark_is_spoken_where_nothing_is():
    assert Screen(lets_through="nothing").speakable("...") == ""


@pytest.mark.parametrize(("text", "withheld"), [("Good.", True), (" \n", False)])
def test_a_blank_reply_does_not_count_as_withheld(text, withheld):
    stream = SpeechStream(Screen(lets_through="nothing"))
    assert (stream.feed(text) + stream.close(), stream.withheld) == ("", withheld)


def test_reasoning_is_passed_on_whole_once_its_tag_closes():
    chunks = ["<think>Call finish.", " Or not.</think>"]
    assert fed(Screen(), *chunks) == ["", "".join(chunks)]


@pytest.mark.parametrize(("text", "length"), [("words " * 70, 396), ("x" * 420, 400)])
def test_a_sentence_that_never_ends_is_spoken_in_parts(text, length):
    assert fed(Screen(), text) == [text[:length]]


@pytest.mark.parametrize(
    ("screen", "text", "spoken"),
    [
        (Screen(), "Which day", ""),
        (Screen(), "Good. Your day", "Good."),
        (Screen(lets_through="statements"), "Good. Which day", "Good."),
        (Screen(claims="end_the_reply"), "Good. You're booked. Which day", "Good."),
    ],
    ids=["nothing came before", "a statement", "no question is wanted", "after a claim"],
)
def test_a_first_word_is_not_sent_ahead_when_it_would_not_help(screen, text, spoken):
    assert fed(screen, text) == [spoken]
