"""Reads a reply that is plainly one value, such as "Friday, please."

What this takes is confirmed with no model, so it gives up at the first word that it cannot place.
"""

import re
from dataclasses import dataclass
from typing import Any

from pipecat_unmute.errors import InvalidValue
from pipecat_unmute.model import Json
from pipecat_unmute.values import evidence
from pipecat_unmute.values.contacts import has_word_gap
from pipecat_unmute.values.evidence import Part
from pipecat_unmute.values.mentions import Mention, Mentions, stem
from pipecat_unmute.values.utterance import Word, split_words

_MAX_CHARS = 200
_HARMLESS_KINDS = frozenset({"neutral", "yes", "okay", "request"})
# A sign can change a number, and the words of an utterance leave it out: "-5", "5%", "€5".
_SIGN = re.compile(r"[^\w\s.,;:!¡'\u2019$-]|(?<!\w)-")
_DOLLARS = ("dollar", "dollars", "buck", "bucks")


@dataclass(frozen=True, repr=False)
class Question:
    """What a reply answers.

    Attributes:
        name: The field that it asks for, and `schema` that field's schema.
        has_rival: Another field is of the same kind, so the reply's words could be about that one.
    """

    line: Mentions
    name: str
    schema: Json
    has_rival: bool = False


def part_asked_for(schema: Json) -> Part | None:
    """The kind of value that a field holds, if a plain reply can give it."""
    parts = list(evidence.kinds_of(schema))
    is_single = len(parts) == 1 or schema.get("format") == "phone"
    if not is_single or schema.get("type") in ("array", "object") or parts[0].kind == "text":
        return None
    return parts[0]


def plain_value(question: Question, said: Mentions) -> Any:
    """The value that is all of a reply, in clean form, or None."""
    part = part_asked_for(question.schema)
    words = said.utterance
    if part is None or len(words.text) > _MAX_CHARS or re.search(r"[?¿؟？]", words.text):  # noqa: RUF001
        return None
    if part.kind in ("phone", "email"):
        return _contact(question, said, part)
    if words.asks or _SIGN.search(words.text):
        return None
    if part.kind == "yes_no":
        return _yes_or_no(question, said)
    mentions = evidence.mentions_like(part, said)
    if len(mentions) != 1 or not _is_clear(question, said, part, mentions[0]):
        return None
    return evidence.as_json(mentions[0].readings[0])


def _contact(question: Question, said: Mentions, part: Part) -> Any:
    language = said.reader.language
    pattern = rf"(?is){language.words.lead_in}(?P<value>.*?){language.words.lead_out}[.!]*"
    found = re.fullmatch(pattern, said.utterance.text.strip().replace("\u2019", "'"))
    assert found
    if part.kind == "email" and has_word_gap(found["value"], language):
        return None
    return _read(question, said, found["value"])


def _yes_or_no(question: Question, said: Mentions) -> Any:
    """It takes a word that says so. To "Would you like a receipt?", "That's fine" may mean no."""
    line = question.line.utterance
    if line.has("negation", "no", "alternative"):
        return None
    words = said.utterance
    echoes = _echoes(question)
    is_all_known = all(
        _is_harmless(word, said) or stem(word.text) in echoes for word in words.words
    )
    if words.stance in ("yes", "yes_and_more") and words.has("yes") and is_all_known:
        return True
    # The reader also takes "1" and "n" from a model, which are no words of a caller's.
    return None if words.unknown else _read(question, said, words.text.strip(" .!¡"))


def _read(question: Question, said: Mentions, text: str) -> Any:
    try:
        return said.reader.read(question.name, text, question.schema)
    except InvalidValue:
        return None


def _is_clear(question: Question, said: Mentions, part: Part, mention: Mention) -> bool:
    """Whether a mention has one meaning, and the words around it add nothing."""
    if len(mention.readings) != 1 or mention.is_partial:
        return False
    # After "Monday or Tuesday?", "the second" is no date.
    if part.kind in ("date", "time") and evidence.mentions_like(part, question.line):
        return False
    # "Friday morning" also gives a time, and "8 tonight" a day.
    if part.kind == "date" and said.has_part_of_day(mention.span):
        return False
    if part.kind == "time" and said.clock_times and said.dates():
        return False
    words = said.utterance.words
    before = words[: mention.span.start]
    after = words[mention.span.stop :]
    bends = said.reader.language.words.bend_an_answer
    if any(word.text in bends and not word.kinds - {"neutral"} for word in before[-2:]):
        return False
    known = _echoes(question)
    if part.kind == "number":
        if not _counts_what_was_asked(question, said, mention):
            return False
        known |= set(map(stem, said.reader.language.words.people))
    return all(
        _is_harmless(word, said, may_set=not question.has_rival)
        or (not word.kinds and stem(word.text) in known)
        for word in (*before, *after)
    )


def _is_harmless(word: Word, said: Mentions, *, may_set: bool = False) -> bool:
    """With `may_set`, "make it" gives the value. It could otherwise correct another field."""
    framing = said.reader.language.words.around_an_answer
    if word.kinds == {"change"}:
        return may_set and word.text in ("make", "it", "should", "be")
    if word.kinds - _HARMLESS_KINDS:
        return word.text in framing and word.kinds == {"contrast"}
    return bool(word.kinds) or word.text in framing


def _echoes(question: Question) -> set[str]:
    """The question's own words. "I leave on Friday" is plain after "When do you leave?"."""
    last = re.split(r"(?<=[.!?])\s+", question.line.utterance.text.strip())[-1]
    if question.has_rival or question.line.utterance.has("negation", "exclusion"):
        return set()
    return {stem(word) for word in split_words(f"{last} {question.name}")}


def _counts_what_was_asked(question: Question, said: Mentions, mention: Mention) -> bool:
    """To "How many rooms for your guests?", neither "four guests" nor "four of us" is plain."""
    language = said.reader.language
    vocabulary = language.words
    words = said.utterance.words
    asked = [word.text for word in question.line.utterance.words]
    counted = [asked[i + 1] for i, word in enumerate(asked[:-1]) if word in vocabulary.how_many]
    topic = {stem(word) for word in (*counted, *split_words(question.name))}
    people = set(map(stem, vocabulary.people))
    if topic & people:
        topic |= people

    units = [words[i].text for i in mention.span if words[i].text in vocabulary.money_words]
    if "$" in said.utterance.text:
        units.append("dollars")
    is_a_count = any(word in vocabulary.how_many for word in asked)
    takes_dollars = language.region == "US" and not is_a_count
    units = [unit for unit in units if not (unit in _DOLLARS and takes_dollars)]

    following = words[mention.span.stop :][:2]
    if following and not following[0].kinds:
        units.append(following[0].text)
    elif len(following) == 2 and following[1].text in vocabulary.people:
        units.append(following[1].text)
    preceding = [word.text for word in words[: mention.span.start]]
    # "We are four" and "a room for four" count people, whatever was asked.
    if not units and preceding and preceding[-1] in (*vocabulary.people, "are", "for", "of"):
        return bool(topic & people)
    named = topic | ({stem(word) for word in asked} if not is_a_count else set())
    return all(stem(unit) in named or f"{unit}s" in asked for unit in units)
