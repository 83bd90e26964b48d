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

HARMLESS_KINDS = frozenset({"neutral", "yes", "okay", "request"})
"""The kinds of word that can stand beside a value and leave it as it is."""

_STOPS = ",.;:!?()¿¡…—،؟、。，！？।"  # noqa: RUF001
# These part two words, but do not end a clause.
_SEPARATORS = r"""\s"“”«»{}\[\]/*_@$€£%–-"""  # noqa: RUF001
_WORD_OR_STOP = re.compile(
    rf"""
    (?P<word>
        [ap] \. \s? m \b \.?             # "p.m." is one word.
      | (?: (?<=\d) [-:./,] (?=\d)       # So are "15:30", "1,200.50" and "2027-01-08".
          | (?<=[^\W\d]) \#              # "C#" is one too, but a keypad's "42#" is 42.
          | [^\#{_STOPS}{_SEPARATORS}]
        )+
    )
  | (?P<stop> [{_STOPS}] )
    """,
    re.VERBOSE | re.IGNORECASE,
)
# The dot after one of these does not end a sentence.
_TITLES = ("dr", "mr", "mrs", "ms", "st", "sr", "sra")
_MAX_PHRASE_WORDS = 5

_KindsByPhrase = Mapping[tuple[str, ...], frozenset[str]]


@dataclass(frozen=True)
class Word:
    """One word.

    Attributes:
        text: In lower case, with no accents or apostrophes.
        clause: A number that the words of one clause share.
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
        first = index
        while first > 0 and self.words[first - 1].clause == clause:
            first -= 1
        last = index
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
        # A question phrase that is also neutral asks only at the start of a clause. "Is the" asks
        # in "Is the price high", and not in "Dana is the name".
        if any("question" in word.kinds and "neutral" not in word.kinds for word in self.words):
            return True
        return self._opens_a_question

    @cached_property
    def only_asks(self) -> bool:
        """Whether it asks to know, as "Are you open on Friday?" does, and not for something."""
        # "Is Friday free instead?" asks for Friday, while the "sorry" that opens "Sorry, is it
        # dear?" changes nothing.
        after_opening = dropwhile(lambda word: word.kinds & {"change", "neutral"}, self.words)
        changes = any("change" in word.kinds for word in after_opening)
        return self._opens_a_question and not (changes or self.has("request"))

    @cached_property
    def stance(self) -> Stance:
        """What it means as the answer to a yes-or-no question. Any objection outranks a yes."""
        for word in self.words:
            if word.kinds & {"no", "negation"} and "doubt" not in word.kinds:
                return "no"
        if self.has("change", "exclusion"):
            return "change"
        if self.has("doubt"):
            return "doubt"
        if self.asks:
            return "question"
        if self.has("contrast", "alternative", "shift"):
            return "change"
        if self._a_clause_opens_with("yes"):
            return "yes_and_more" if self.unknown else "yes"
        # "Okay, bye" and "Okay, I'll go elsewhere" agree to nothing.
        is_plain = not (self.unknown or self.has("farewell"))
        return "yes" if self.has("okay") and is_plain else "unclear"

    @cached_property
    def _opens_a_question(self) -> bool:
        has_mark = re.search(r"[?¿؟？]", self.text)  # noqa: RUF001
        return bool(has_mark) or self._a_clause_opens_with("question")

    def _a_clause_opens_with(self, kind: str) -> bool:
        """Whether a word of a kind has only known words before it in its clause.

        "Oh yes" opens with a yes, and "I wish that was correct" does not.
        """
        for index, word in enumerate(self.words):
            if kind in word.kinds:
                before = self.words[self.clause_of(index).start : index]
                if all(earlier.kinds for earlier in before):
                    return True
        return False


def split_words(text: str) -> list[str]:
    """The `text` of each word."""
    return [_plain(found["word"]) for found in _WORD_OR_STOP.finditer(text) if found["word"]]


def split_sentences(text: str) -> list[str]:
    """The sentences of a text. "Dr. Lee" stays in one."""
    not_a_title = "".join(rf"(?<!\b{title}\.)" for title in _TITLES)
    return re.split(rf"(?i)(?<=[.!?;]){not_a_title}\s+", text)


def _plain(word: str) -> str:
    """A folded word, with "don't" as "dont" and "p.m." as "pm"."""
    return re.sub(r"'|(?<=[apm])\. ?", "", fold(word))


@lru_cache(maxsize=64)
def _kinds_by_phrase(phrases: Phrases) -> _KindsByPhrase:
    table: dict[tuple[str, ...], frozenset[str]] = {}
    for kind in WORD_KINDS:
        # Claims are the agent's words, and would hide the caller's: "all set" holds "all".
        # A refusal to answer would hide its own "not".
        if kind in ("claim", "decline"):
            continue
        for phrase in getattr(phrases, kind):
            key = tuple(split_words(phrase))
            table[key] = table.get(key, frozenset()) | {kind}
    return table


def _words(text: str, table: _KindsByPhrase) -> Iterator[Word]:
    clause = 0
    for written, begins_sentence in _between_stops(text):
        plain = [_plain(word) for word in written]
        clause += 1
        start = 0
        while start < len(plain):
            stop, kinds = _longest_phrase(plain, start, table)
            if "link" in kinds:
                clause += 1
            for index in range(start, stop):
                is_first_of_sentence = begins_sentence and index == 0
                looks_like_a_name = written[index].istitle() and not is_first_of_sentence
                if plain[index]:
                    yield Word(plain[index], clause, kinds, looks_like_a_name)
            start = stop


def _longest_phrase(
    words: list[str], start: int, table: _KindsByPhrase
) -> tuple[int, frozenset[str]]:
    """Where the longest phrase from `start` stops, and its kinds. An unknown word has none."""
    furthest = min(start + _MAX_PHRASE_WORDS, len(words))
    for stop in range(furthest, start, -1):
        if kinds := table.get(tuple(words[start:stop])):
            return stop, kinds
    return start + 1, frozenset()


def _between_stops(text: str) -> Iterator[tuple[list[str], bool]]:
    """The words between two punctuation marks, and whether they begin a sentence."""
    written: list[str] = []
    begins_sentence = True
    for found in _WORD_OR_STOP.finditer(text):
        if found["word"]:
            written.append(found["word"])
        elif written:
            if found["stop"] == "." and written[-1].lower() in _TITLES:
                continue
            yield written, begins_sentence
            written = []
            begins_sentence = found["stop"] in ".!?"
    yield written, begins_sentence
