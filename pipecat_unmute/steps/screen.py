"""Keeps our notes, tool names and false claims out of the agent's speech, a sentence at a time."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Literal

from pipecat_unmute.steps import wording
from pipecat_unmute.values import template
from pipecat_unmute.values.phrasebook import ENGLISH
from pipecat_unmute.values.phrases import Phrases
from pipecat_unmute.values.utterance import Utterance, split_words

LetsThrough = Literal["all", "statements", "questions", "nothing"]
Claims = Literal["kept", "dropped", "end_the_reply"]

# A dot after a digit may be a decimal point, so there it takes a space to end the sentence.
_SENTENCE = re.compile(r"(?s).*?(?:(?:[!?。！？\n]|(?<!\d)\.|\.(?=\s))[.!?\"')\]*]*)")  # noqa: RUF001
_LONGEST_SENTENCE = 400
# An app strips these further on, and needs both tags to do so.
_REASONING = re.compile(r"(?s)\s*<(think|thinking|thought|reasoning)>")
_ECHO_WORDS = 5
_ABOUT_US = re.compile(
    r"""(?ix) \b(ask|tell)\ the\ caller\b | \bautomatic\ note\b | \bcarry\ on\.?(\)|$)
    | \byour\ current\ step\b
    | \b(call|calls|called|calling|invoke|invoking)\ (the\ )?\W?finish\b | ^\W*finish\W*(:|$)
    | [\[(*"']finish[\])*"'] | \bleave\ task\b | \bgo\ back\ to\ step\b(?!\ \w)"""
)
_ORDER = re.compile(r"(?i)\W*(ask|call|find out|collect|pregunta|pide|llama|averigua|the caller)\b")


@dataclass(frozen=True, repr=False)
class Screen:
    """Which sentences of one reply may be spoken.

    Attributes:
        names: The tools, tasks and steps, whose names are not for the caller.
        orders: The app's words to the model, such as "Ask which day.".
        read_backs: The `confirm` lines. A model's copy of one would get a yes that does nothing.
        lets_through: Code may be about to ask a question, or to say everything itself.
        claims: What becomes of "You're booked": kept, dropped, or dropped with all that follows.
    """

    phrases: Phrases = ENGLISH
    names: Collection[str] = ()
    orders: str = ""
    read_backs: Collection[str] = ()
    lets_through: LetsThrough = "all"
    claims: Claims = "kept"

    def speakable(self, text: str) -> str:
        """The part of a whole reply that may be spoken."""
        stream = SpeechStream(self)
        return (stream.feed(text) + stream.close()).strip()


class SpeechStream:
    """One reply on its way through a `Screen`.

    Attributes:
        withheld: Some of its words were dropped.
    """

    def __init__(self, screen: Screen) -> None:
        self.withheld = False
        self._screen = screen
        self._text = ""
        self._released = 0
        self._has_spoken = False
        self._dropped_last = False
        self._is_over = screen.lets_through == "nothing"

    def feed(self, chunk: str) -> str:
        """The sentences that this chunk completed, as far as they may be spoken."""
        self._text += chunk
        spoken = ""
        while size := self._next_size():
            spoken += self._take(size)
        return spoken + self._first_word_of_question()

    def close(self) -> str:
        """The last sentence, which had no full stop."""
        return self._take(len(self._text))

    def _next_size(self) -> int:
        if opened := _REASONING.match(self._text):
            end = self._text.find(closing := f"</{opened[1]}>")
            return end + len(closing) if end >= 0 else 0
        if found := _SENTENCE.match(self._text, 0, _LONGEST_SENTENCE):
            return found.end()
        if len(self._text) > _LONGEST_SENTENCE:
            return self._text.rfind(" ", 1, _LONGEST_SENTENCE) + 1 or _LONGEST_SENTENCE
        return 0

    def _take(self, size: int) -> str:
        sentence, self._text = self._text[:size], self._text[size:]
        released, self._released = self._released, 0
        if self._dropped_last:
            # A closing bracket can come after the full stop that ended the dropped sentence.
            sentence = sentence.lstrip(".!?)]*")
        if not (self._is_over or any(map(str.isalnum, sentence))):
            return sentence[released:]
        if _REASONING.match(sentence) or self._allows(sentence):
            self._has_spoken = True
            self._dropped_last = False
            return sentence[released:]
        self._dropped_last = True
        self.withheld |= bool(sentence.strip())
        return ""

    def _first_word_of_question(self) -> str:
        """A TTS starts on a sentence only once the next has begun, so a question's start is sent.

        Nearly all that the screen drops is a statement, so this seldom leaves a stray word.
        """
        is_open = self._screen.lets_through in ("all", "questions") and not self._is_over
        if self._released or not (self._has_spoken and is_open):
            return ""
        found = re.match(r"\s*(¿|[^\W\d]+(?=\s))", self._text)
        if not found or found[1].lower() not in _question_openers(self._screen.phrases):
            return ""
        self._released = found.end()
        return found[0]

    def _allows(self, sentence: str) -> bool:
        screen = self._screen
        if self._is_over or _is_a_note(sentence, screen):
            return False
        if any(_copies(sentence, line) for line in screen.read_backs):
            return False
        if screen.claims != "kept" and is_claim(sentence, screen.phrases):
            self._is_over = screen.claims == "end_the_reply"
            return False
        is_question = bool(re.search(r"[?？]\W*$", sentence))  # noqa: RUF001
        return screen.lets_through in ("all", "questions" if is_question else "statements")


def is_claim(sentence: str, phrases: Phrases) -> bool:
    """Whether a sentence says that something is done. "Nothing is booked yet" does not."""
    claims = _claims(phrases)
    if not claims or not _has_any(split_words(sentence), claims):
        return False
    for clause in re.split(r"[,;:]", sentence):
        said = Utterance(clause, phrases)
        opens_question = bool(said.words) and "question" in said.words[0].kinds and said.asks
        is_conditional = bool(said.words) and said.words[0].kinds >= {"link", "contrast"}
        denies = said.has("negation") or any(word.kinds == {"no"} for word in said.words[:2])
        if _has_any(split_words(clause), claims) and not (
            opens_question or denies or is_conditional
        ):
            return True
    return False


def _is_a_note(sentence: str, screen: Screen) -> bool:
    words = split_words(sentence)
    if _ABOUT_US.search(sentence) or _has_any(words, _note_fragments()):
        return True
    if _has_any(words, [("this", "step")]) and "step" not in screen.orders.lower():
        return True
    if _ORDER.match(sentence) and " ".join(words) in " ".join(split_words(screen.orders)):
        return len(words) > 2
    # "book" and "finish" are ordinary words too, so those count only when they name a tool.
    named = re.findall(r"(?i)`(\w+)|([a-z]\w*_\w+)|(\w+)\W? (?:tool|function)\b", sentence)
    return any(name.lower() in screen.names for names in named for name in names)


def _copies(sentence: str, line: str) -> bool:
    """Whether a sentence is one of a fixed line's, with anything in place of its values."""
    said = " ".join(split_words(sentence))
    for own in re.split(r"(?<=[.!?])\s+", line):
        fixed = [" ".join(split_words(part)) for part in template.fixed_parts(own)]
        is_distinct = len(" ".join(fixed).split()) > 2
        if is_distinct and re.fullmatch(".+".join(map(re.escape, fixed)), said):
            return True
    return False


def _has_any(words: list[str], phrases: Collection[tuple[str, ...]]) -> bool:
    runs = (words[i : i + n] for i in range(len(words)) for n in range(1, _ECHO_WORDS + 1))
    return any(tuple(run) in phrases for run in runs)


@cache
def _note_fragments() -> frozenset[tuple[str, ...]]:
    """Each five words in a row of our notes, and each whole sentence of four."""
    fragments = set()
    for note in wording.NOTES:
        for words in map(split_words, re.split(r"\{\w+\}|[.:]", note)):
            starts = range(max(len(words) - _ECHO_WORDS, 0) + 1) if len(words) >= 4 else ()
            fragments |= {tuple(words[start : start + _ECHO_WORDS]) for start in starts}
    return frozenset(fragments)


@lru_cache(maxsize=64)
def _claims(phrases: Phrases) -> frozenset[tuple[str, ...]]:
    return frozenset(tuple(split_words(claim))[:_ECHO_WORDS] for claim in phrases.claim)


@lru_cache(maxsize=64)
def _question_openers(phrases: Phrases) -> frozenset[str]:
    # "Tell me" and "let me know" ask too, but so do our notes begin.
    first = {phrase.split()[0] for phrase in phrases.question} - {
        "tell",
        "let",
        "give",
        "say",
        "to",
    }
    return frozenset({"¿", *first})
