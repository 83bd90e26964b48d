"""Which of some offered values the caller's words pick: by naming it, or by its place."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from pipecat_unmute.model import Json
from pipecat_unmute.values import evidence
from pipecat_unmute.values.evidence import Part
from pipecat_unmute.values.mentions import Mention, Mentions
from pipecat_unmute.values.utterance import Word

_HARMLESS_KINDS = frozenset({"neutral", "yes", "okay", "request"})


class Pick(NamedTuple):
    """A choice, and the places of the words that pick it."""

    value: Any
    words: frozenset[int]


def pick(
    choices: Sequence[Any], schema: Json, said: Mentions, lines: Sequence[Mentions]
) -> Pick | None:
    """The one choice that the words ask for. `lines` are the agent's, with the newest last."""
    named = [found for choice in choices if (found := _named(choice, choices, schema, said))]
    by_name = named[0] if len(named) == 1 else None
    place = _place(said)
    if place is None:
        return by_name
    offered = next(
        filter(None, (_as_offered(choices, schema, line) for line in reversed(lines))), choices
    )
    if not -len(offered) <= place.value < len(offered):
        return by_name
    by_place = Pick(offered[place.value], place.words)
    # "The second" may be a day of the month too. "The second one" is not.
    is_surely_a_place = any(_is_option_word(said, index) for index in place.words)
    rivals = [found for found in named if not (is_surely_a_place and found.words <= place.words)]
    return by_place if all(found.value == by_place.value for found in rivals) else None


def is_all_of(found: Pick, said: Mentions) -> bool:
    """Whether the words hold nothing but a pick and courtesy."""
    utterance = said.utterance
    framing = said.reader.language.words.answers.framing

    def is_harmless(index: int, word: Word) -> bool:
        if word.kinds:
            return word.kinds <= _HARMLESS_KINDS and word.text not in ("and", "y")
        return word.text in framing or (index - 1 in found.words and _is_option_word(said, index))

    others = ((i, word) for i, word in enumerate(utterance.words) if i not in found.words)
    return not utterance.asks and all(is_harmless(index, word) for index, word in others)


def _named(choice: Any, choices: Sequence[Any], schema: Json, said: Mentions) -> Pick | None:
    """ "At three" names Friday at 15:00 if the words ask for no other day."""
    words: set[int] = set()
    for part in _parts(choice, choices, schema):
        wanted = evidence.wanted_like(part, said)
        own = [mention for mention in wanted if part.value in mention.readings]
        if wanted and len(own) < len(wanted):
            return None
        words.update(index for mention in own for index in mention.span)
    return Pick(choice, frozenset(words)) if words else None


def _parts(choice: Any, choices: Sequence[Any], schema: Json) -> Iterator[Part]:
    for part in evidence.parts_of(choice, schema):
        yield Part("choice", choice, tuple(choices)) if part.kind in ("text", "choice") else part


def _as_offered(choices: Sequence[Any], schema: Json, line: Mentions) -> list[Any]:
    """The choices that a line lists, in its order. A model may offer a few, or reorder them."""
    places = {}
    for index, choice in enumerate(choices):
        found = [_mentions_of(part, line) for part in _parts(choice, choices, schema)]
        if found and all(found):
            places[index] = max(mentions[0].span.start for mentions in found)
    listed = [choices[index] for index in sorted(places, key=places.__getitem__)]
    return listed if len(listed) > 1 else []


def _mentions_of(part: Part, line: Mentions) -> list[Mention]:
    return [m for m in evidence.mentions_like(part, line) if part.value in m.readings]


def _place(said: Mentions) -> Pick | None:
    """The index that "the second one", "option two" or "the last" gives."""
    utterance = said.utterance
    if utterance.has("negation", "exclusion", "alternative", "doubt") or utterance.only_asks:
        return None
    found = [place for index in range(len(utterance.words)) if (place := _place_at(said, index))]
    return found[0] if len(found) == 1 else None


def _place_at(said: Mentions, index: int) -> Pick | None:
    language = said.reader.language
    words = said.utterance.words
    text = words[index].text
    if text.endswith("a") and language.is_ordinal(f"{text[:-1]}o"):
        # Spanish ordinals agree with their noun, as in "la segunda".
        text = f"{text[:-1]}o"
    digits = language.with_digits(text).rstrip("stndrho")
    if not language.is_ordinal(text) and text not in language.words.answers.last:
        follows_option = (
            index > 0 and _is_option_word(said, index - 1) and words[index - 1].text != "one"
        )
        is_numbered = follows_option and digits.isdecimal() and int(digits) > 0
        return Pick(int(digits) - 1, frozenset({index - 1, index})) if is_numbered else None
    span = {index, index + 1} if _is_option_word(said, index + 1) else {index}
    rest = (word for other, word in enumerate(words) if other not in span)
    framing = language.words.answers.framing
    # With other words, a bare ordinal is more likely part of them: "the first of March".
    if len(span) == 1 and not all(word.kinds or word.text in framing for word in rest):
        return None
    if index > 0 and words[index - 1].text in language.words.before_a_day:
        span.add(index - 1)
    return Pick(int(digits) - 1 if digits.isdecimal() else -1, frozenset(span))


def _is_option_word(said: Mentions, index: int) -> bool:
    words = said.utterance.words
    return index < len(words) and words[index].text in said.reader.language.words.answers.options
