"""One thing that was said, as words and clauses, and the stance that it takes."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import dropwhile
from typing import Literal

from pipecat_unmute.values.language import fold
from pipecat_unmute.values.phrases import WORD_KINDS, Phrases

Stance = Literal["yes", "yes_and_more", "no", "change", "question", "doubt", "unclear"]

_STOPS = ",.;:!?()¿¡…—،؟、。，！？।"  # noqa: RUF001
# "15:30", "1,200.50" and "2027-01-08" are one word each, and so are "p.m." and "don't".
_PIECE = re.compile(
    rf"""(?P<word>[ap]\.\s?m\b\.?|(?:(?<=\d)[-:./,](?=\d)|[^\s{_STOPS}"“”«»{{}}\[\]/*_@$€£%–-])+)"""  # noqa: RUF001
    rf"|(?P<stop>[{_STOPS}])",
    re.IGNORECASE,
)
_TITLES = ("dr", "mr", "mrs", "ms", "st", "sr", "sra")
_LONGEST_PHRASE = 5


@dataclass(frozen=True)
class Word:
    """One word.

    Attributes:
        text: In lower case, with no accents or apostrophes.
        kinds: The lists of `Phrases` that hold it, or the phrase that it is part of.
        looks_like_a_name: It has a capital, and does not begin a sentence.
    """

    text: str
    clause: int
    kinds: frozenset[str]
    looks_like_a_name: bool


class Utterance:
    """What the caller or the agent said in one turn."""

    def __init__(self, text: str, phrases: Phrases) -> None:
        self.text = text
        self.words = tuple(_words(text, _kinds_by_phrase(phrases)))

    def __repr__(self) -> str:
        return "Utterance(...)"

    def has(self, *kinds: str) -> bool:
        """Whether any word is of one of these kinds."""
        return any(word.kinds.intersection(kinds) for word in self.words)

    def clause_of(self, index: int) -> range:
        """The places of the words that share a clause with this one."""
        clause = self.words[index].clause
        first = last = index
        while first > 0 and self.words[first - 1].clause == clause:
            first -= 1
        while last + 1 < len(self.words) and self.words[last + 1].clause == clause:
            last += 1
        return range(first, last + 1)

    @cached_property
    def unknown(self) -> tuple[Word, ...]:
        """The words that no list holds. Whatever the caller has to tell is in these."""
        return tuple(word for word in self.words if not word.kinds)

    @cached_property
    def asks(self) -> bool:
        """Whether it holds a question."""
        # "Is the" is neutral too: it asks in "Is the price high", and not in "Dana is the name".
        asks_within = any("question" in w.kinds and "neutral" not in w.kinds for w in self.words)
        return asks_within or self._opens_a_question

    @cached_property
    def only_asks(self) -> bool:
        """Whether it asks to know, as "Are you open on Friday?" does, and not for something."""
        # "Is Friday free instead?" asks for Friday, while "Sorry, is it dear?" only opens so.
        after_opening = dropwhile(lambda word: word.kinds & {"change", "neutral"}, self.words)
        changes = any("change" in word.kinds for word in after_opening)
        return self._opens_a_question and not (changes or self.has("request"))

    @cached_property
    def stance(self) -> Stance:
        """What it means as the answer to a yes-or-no question. Any objection outranks a yes."""
        if any(w.kinds & {"no", "negation"} and "doubt" not in w.kinds for w in self.words):
            return "no"
        if self.has("change", "exclusion"):
            return "change"
        if self.has("doubt"):
            return "doubt"
        if self.asks:
            return "question"
        if self.has("contrast", "alternative", "shift"):
            return "change"
        if any(self._leads_its_clause(i) for i, w in enumerate(self.words) if "yes" in w.kinds):
            return "yes_and_more" if self.unknown else "yes"
        # "Okay, bye" and "Okay, I'll go elsewhere" agree to nothing.
        is_plain = not (self.unknown or self.has("farewell"))
        return "yes" if self.has("okay") and is_plain else "unclear"

    @cached_property
    def _opens_a_question(self) -> bool:
        places = (index for index, word in enumerate(self.words) if "question" in word.kinds)
        has_mark = re.search(r"[?¿؟？]", self.text)  # noqa: RUF001
        return bool(has_mark) or any(map(self._leads_its_clause, places))

    def _leads_its_clause(self, index: int) -> bool:
        """Whether only known words come before it. "I wish that was correct" is no yes."""
        return all(word.kinds for word in self.words[self.clause_of(index).start : index])


def split_words(text: str) -> list[str]:
    """The `text` of each word."""
    return [_plain(found["word"]) for found in _PIECE.finditer(text) if found["word"]]


def _plain(word: str) -> str:
    return re.sub(r"'|(?<=[apm])\. ?", "", fold(word))


@lru_cache(maxsize=64)
def _kinds_by_phrase(phrases: Phrases) -> Mapping[tuple[str, ...], frozenset[str]]:
    table: dict[tuple[str, ...], frozenset[str]] = {}
    # Claims are the agent's words, and would hide the caller's: "all set" holds "all".
    for kind in (kind for kind in WORD_KINDS if kind != "claim"):
        for phrase in getattr(phrases, kind):
            key = tuple(split_words(phrase))
            table[key] = table.get(key, frozenset()) | {kind}
    return table


def _words(text: str, table: Mapping[tuple[str, ...], frozenset[str]]) -> Iterator[Word]:
    clause = 0
    for written, begins_sentence in _between_stops(text):
        plain = [_plain(word) for word in written]
        clause += 1
        start = 0
        while start < len(plain):
            sizes = range(min(_LONGEST_PHRASE, len(plain) - start), 0, -1)
            size = next((n for n in sizes if tuple(plain[start : start + n]) in table), 1)
            kinds = table.get(tuple(plain[start : start + size]), frozenset())
            if "link" in kinds:
                clause += 1
            for index in range(start, start + size):
                is_name = written[index].istitle() and not (begins_sentence and index == 0)
                if plain[index]:
                    yield Word(plain[index], clause, kinds, is_name)
            start += size


def _between_stops(text: str) -> Iterator[tuple[list[str], bool]]:
    """The words between two punctuation marks, and whether they begin a sentence."""
    written: list[str] = []
    begins_sentence = True
    for found in _PIECE.finditer(text):
        if found["word"]:
            written.append(found["word"])
        elif written and not (found["stop"] == "." and written[-1].lower() in _TITLES):
            yield written, begins_sentence
            written = []
            begins_sentence = found["stop"] in ".!?"
    yield written, begins_sentence
