"""Which of some offered values the caller's words pick: by naming it, or by its place.

A pick can be saved with no model, so any doubt gives none.
"""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from pipecat_unmute.model import Json
from pipecat_unmute.values import evidence
from pipecat_unmute.values.evidence import Part
from pipecat_unmute.values.language import fold
from pipecat_unmute.values.mentions import Mention, Mentions
from pipecat_unmute.values.utterance import HARMLESS_KINDS, Utterance, Word
from pipecat_unmute.values.wanted import standing

_HAS_A_SIGN_OR_TRAILS_OFF = re.compile(r"(?<!\w)[-.]\d|%|([,…—-]|\.\.)\s*$")


class Pick(NamedTuple):
    """A choice, and the places of the words that pick it. `kind` is what those words name."""

    value: Any
    words: frozenset[int]
    kind: str


class _Choice(NamedTuple):
    value: Any
    parts: list[Part]


class _Place(NamedTuple):
    """A place in a list: "the second" is bare, "the second one" ordinal, "option two" numbered."""

    position: int
    words: frozenset[int]
    form: str


def pick(
    values: Sequence[Any], schema: Json, said: Mentions, lines: Sequence[Mentions]
) -> Pick | None:
    """The one choice that the words ask for. `lines` are the agent's, with the newest last."""
    choices = _with_parts(values, schema)
    named = [found for choice in choices if (found := _named(choice, said))]
    named = named or _named_in_short(choices, said)
    place = _place(said)
    if place is None:
        return named[0] if len(named) == 1 else None
    offered = _as_offered(choices, lines)
    could_be_a_value = _could_be_a_value(place, choices)
    if not -len(offered) <= place.position < len(offered):
        return named[0] if len(named) == 1 and could_be_a_value else None
    by_place = Pick(offered[place.position], place.words, "place")
    rivals = [found for found in named if could_be_a_value or not found.words <= place.words]
    if could_be_a_value and not rivals:
        return None
    return by_place if all(found.value == by_place.value for found in rivals) else None


def is_all_of(found: Pick, said: Mentions) -> bool:
    """Whether the words are a finished sentence that holds nothing but a pick and courtesy."""
    utterance = said.utterance
    vocabulary = said.reader.language.words
    answers = vocabulary.answers
    if utterance.asks or _HAS_A_SIGN_OR_TRAILS_OFF.search(utterance.text):
        return False
    start, stop = min(found.words), max(found.words) + 1
    stop += _is_option_word(said, stop)
    before, after = utterance.words[:start], utterance.words[stop:]
    between = [utterance.words[i] for i in range(start, max(found.words)) if i not in found.words]
    if not all(_is_harmless(word, said) for word in (*before, *between, *after)):
        return False
    # "For two" may count people.
    follows_for = before and before[-1].text in vocabulary.before_a_count
    if follows_for and found.kind == "time" and not said.clock_times:
        return False
    pattern = " ".join([*(w.text for w in before), f"<{found.kind}>", *(w.text for w in after)])
    if any(re.search(unclear, pattern) for unclear in answers.not_plain):
        return False
    if not after:
        return (
            found.kind in ("place", "choice") or utterance.words[-1].text not in answers.unfinished
        )
    return after[-1].text in answers.endings or bool(after[-1].kinds & {"yes", "okay"})


def _is_harmless(word: Word, said: Mentions) -> bool:
    if word.kinds:
        return word.kinds <= HARMLESS_KINDS
    return word.text in said.reader.language.words.answers.framing


def _with_parts(values: Sequence[Any], schema: Json) -> list[_Choice]:
    """Each text becomes one of a set of options, so that "hot yoga" does not name "yoga"."""
    parts = [[*evidence.parts_of(value, schema)] for value in values]
    texts = tuple(
        dict.fromkeys(p.value for own in parts for p in own if p.kind in ("text", "choice"))
    )
    return [
        _Choice(value, [Part("choice", p.value, texts) if p.value in texts else p for p in own])
        for value, own in zip(values, parts, strict=True)
    ]


# By name.


def _named(choice: _Choice, said: Mentions) -> Pick | None:
    """The words "at three" name Friday at 15:00, if they ask for no other day."""
    words: set[int] = set()
    kinds = []
    for part in choice.parts:
        mentions = evidence.mentions_like(part, said)
        for mention in mentions:
            is_wanted = standing(said.utterance, mention, mentions) == "wanted"
            if is_wanted != _means(mention, part, said):
                return None
            if is_wanted:
                words.update(mention.span)
                kinds.append(part.kind)
    # "Friday afternoon" says more than a day.
    if not words or (kinds == ["date"] and said.has_part_of_day(range(min(words), max(words) + 1))):
        return None
    return Pick(choice.value, frozenset(words), kinds[-1])


def _means(mention: Mention, part: Part, said: Mentions) -> bool:
    """Among offered days, a bare "Friday" is any Friday, and not only the next."""
    if part.value in mention.readings:
        return True
    if part.kind != "date":
        return False
    weekday = said.reader.language.locale.days["format"]["wide"][part.value.weekday()]
    words = (said.utterance.words[index] for index in mention.span)
    return [word.text for word in words if not word.kinds] == [fold(weekday)]


def _named_in_short(choices: list[_Choice], said: Mentions) -> list[Pick]:
    """The word "Patel" names Dr Patel. Among other words it could be the caller's own name."""
    found = (
        Pick(choice.value, frozenset(span), "choice")
        for choice in choices
        for span in _spans_of_surname(choice, said)
    )
    return [short for short in found if is_all_of(short, said)]


def _spans_of_surname(choice: _Choice, said: Mentions) -> list[range]:
    if [part.kind for part in choice.parts] != ["choice"]:
        return []
    words = Utterance(str(choice.value), said.reader.language.phrases).words
    is_a_name = words and words[-1].looks_like_a_name and not any(word.kinds for word in words)
    return said.spans_of(words[-1].text) if is_a_name else []


# The order in which the caller heard them.


def _as_offered(choices: list[_Choice], lines: Sequence[Mentions]) -> list[Any]:
    """The choices as the agent last listed them. A model may offer a few, or reorder them."""
    values = [choice.value for choice in choices]
    for line in reversed(lines):
        if line.reader.language.speak_options(values) in line.utterance.text:
            return values
        if found := _offers_in(choices, line):
            return [meant[0] for _, meant in found] if _is_a_list(found, line) else []
    return []


def _offers_in(choices: list[_Choice], line: Mentions) -> list[tuple[range, list[Any]]]:
    """Where a line speaks of the choices, in order, each with those that it could mean there."""
    found: dict[range, list[Any]] = {}
    for choice in choices:
        for span in _spans_of(choice, line):
            found.setdefault(span, []).append(choice.value)
    return sorted(found.items(), key=lambda offer: offer[0].start)


def _spans_of(choice: _Choice, line: Mentions) -> list[range]:
    if not choice.parts:
        return []
    *others, last = choice.parts
    mentions = [m for m in evidence.mentions_like(last, line) if _means(m, last, line)]
    spans = [m.span for m in mentions if all(_goes_with(m, part, line) for part in others)]
    return spans or _spans_of_surname(choice, line)


def _goes_with(time: Mention, day: Part, line: Mentions) -> bool:
    """In "Tuesday at 9 or 3, or Friday at 9", each time is on the day before it."""
    days = evidence.mentions_like(day, line)
    if not days:
        return True
    if line.times and line.times[0].span.start < days[0].span.start:
        own = [other for other in days if other.span.start >= time.span.start][:1]
    else:
        own = [other for other in days if other.span.start <= time.span.start][-1:]
    return any(_means(other, day, line) for other in own)


def _is_a_list(offers: list[tuple[range, list[Any]]], line: Mentions) -> bool:
    """Whether each is offered once, unlike Lee in "Lee is away, but Kim or Patel can see you"."""
    values = [value for _, meant in offers for value in meant]
    if not 1 < len(offers) == len(values) or any(values.count(value) > 1 for value in values):
        return False
    words = line.utterance.words
    first, last = offers[0][0].start, offers[-1][0].stop
    if any(w.kinds & {"negation", "exclusion", "contrast"} for w in words[first:last]):
        return False
    # The first may be the subject of a sentence of its own: "Lee is away. Kim or Patel?"
    rest = words[offers[0][0].stop : line.utterance.clause_of(first).stop]
    is_a_subject = rest and rest[0].text in line.reader.language.words.answers.linking
    return not is_a_subject and standing(line.utterance, Mention(offers[0][0], ("",))) == "wanted"


# By place.


def _place(said: Mentions) -> _Place | None:
    """The one place that "the second one", "option two" or "the last" gives."""
    utterance = said.utterance
    if utterance.has("negation", "exclusion", "alternative", "doubt") or utterance.only_asks:
        return None
    found = [place for index in range(len(utterance.words)) if (place := _place_at(said, index))]
    return found[0] if len(found) == 1 and _stands_alone(found[0], said) else None


def _place_at(said: Mentions, index: int) -> _Place | None:
    language = said.reader.language
    words = said.utterance.words
    text = words[index].text
    if text.endswith("a") and language.is_ordinal(f"{text[:-1]}o"):
        # Spanish ordinals agree with their noun, as in "la segunda".
        text = f"{text[:-1]}o"
    digits = language.with_digits(text).rstrip("stndrho")
    position = int(digits) - 1 if digits.isdecimal() else -1
    if not language.is_ordinal(text) and text not in language.words.answers.last:
        follows_option = index > 0 and _is_option_word(said, index - 1)
        is_numbered = follows_option and words[index - 1].text != "one" and position >= 0
        return _Place(position, frozenset({index - 1, index}), "numbered") if is_numbered else None
    has_noun = _is_option_word(said, index + 1) and words[index + 1].clause == words[index].clause
    span = {index, index + 1} if has_noun else {index}
    if index > 0 and words[index - 1].text in language.words.before_a_day:
        span.add(index - 1)
    return _Place(position, frozenset(span), "ordinal" if has_noun else "bare")


def _stands_alone(place: _Place, said: Mentions) -> bool:
    """Whether no word changes it, as one does in "the next to last one" and "the first of May"."""
    if place.form == "bare":
        return is_all_of(Pick(None, place.words, "place"), said)
    words = said.utterance.words
    start, stop = min(place.words), max(place.words) + 1
    clause = said.utterance.clause_of(start)
    joining = said.reader.language.words.answers.joining
    after = takewhile(lambda word: word.text not in joining, words[stop : clause.stop])
    is_taken_back = any(word.kinds & {"no", "change"} for word in words[stop:])
    before = (word for word in words[clause.start : start] if not word.kinds & {"no", "change"})
    return not is_taken_back and all(_is_harmless(word, said) for word in (*before, *after))


def _could_be_a_value(place: _Place, choices: list[_Choice]) -> bool:
    """Whether the words may name one instead: "the second" a day, or "number two" a table."""
    parts = [part for choice in choices for part in choice.parts]
    if place.form == "numbered":
        number = str(place.position + 1)
        written = (str(part.value) for part in parts if part.kind in ("number", "choice"))
        return any(number in re.findall(r"\d+", text) for text in written)
    return place.form == "bare" and place.position >= 0 and any(p.kind == "date" for p in parts)


def _is_option_word(said: Mentions, index: int) -> bool:
    words = said.utterance.words
    return index < len(words) and words[index].text in said.reader.language.words.answers.options
