"""Keeps our notes, tool names and false claims out of the agent's speech, a sentence at a time."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Literal

from pipecat_unmute.steps import wording
from pipecat_unmute.values import template
from pipecat_unmute.values.phrasebook import ENGLISH
from pipecat_unmute.values.phrases import Phrases
from pipecat_unmute.values.utterance import Utterance, split_words

LetsThrough = Literal["all", "statements", "statements_first", "questions", "nothing"]
Claims = Literal["kept", "dropped", "end_the_reply"]

_SENTENCE = re.compile(
    r"""
    .*?
    (?: [!?。！？\n]
      | (?<!\d) \.
      | \. (?=\s)    # A dot after a digit may be a decimal point, so it needs a space after it.
    )
    [.!?"')\]*]*     # Closing marks stay with their sentence.
    """,  # noqa: RUF001
    re.VERBOSE | re.DOTALL,
)
_MAX_SENTENCE_CHARS = 400
_ENDS_AS_QUESTION = re.compile(r"[?？]\W*$")  # noqa: RUF001
_FIRST_WORD = re.compile(r"\s*(?P<word>¿|[^\W\d]+(?=\s))")
# "Tell me" and "let me know" ask too, but our notes also begin with these words.
_NOTE_OPENERS = frozenset({"tell", "let", "give", "say", "to"})
# Reasoning passes whole, because an app strips it further on and needs both tags to do so.
_REASONING = re.compile(r"(?s)\s*<(?P<tag>think|thinking|thought|reasoning)>")
# This many words in a row from one of our notes show that the model is repeating it.
_ECHO_WORDS = 5
_MIN_ECHO_WORDS = 4
_ABOUT_OUR_NOTES = re.compile(
    r"""
    \b (ask|tell) [ ]the[ ]caller \b
  | \b automatic[ ]note \b
  | \b carry[ ]on \.? (\)|$)
  | \b your[ ]current[ ]step \b
  | \b (call|calls|called|calling|invoke|invoking) [ ] (the[ ])? \W? finish \b
  | ^ \W* finish \W* (:|$)                  # "Finish." or "Finish: Tuesday"
  | [\[(*"'] finish [\])*"']                # "[finish]"
  | \b leave[ ]task \b
  | \b go[ ]back[ ]to[ ]step \b (?![ ]\w)   # "Go back to step two" can be meant for the caller.
    """,
    re.VERBOSE | re.IGNORECASE,
)
_OPENS_AS_ORDER = re.compile(
    r"(?i)\W*(ask|call|find out|collect|pregunta|pide|llama|averigua|the caller)\b"
)
# "Book" and "finish" are ordinary words too, so a name counts only when it is written as code.
_CODE_NAME = re.compile(
    r"""
    `(\w+)                               # `book`
  | ([a-z]\w*_\w+)                       # take_name
  | (\w+) \W? [ ] (?:tool|function) \b   # the book tool
    """,
    re.VERBOSE | re.IGNORECASE,
)


@dataclass(frozen=True, repr=False)
class Screen:
    """Which sentences of one reply may be spoken.

    Attributes:
        names: The tools, tasks and steps, whose names are not for the caller.
        orders: The app's words to the model, such as "Ask which day.".
        read_backs: The `confirm` lines. A model's copy of one would get a yes that does nothing.
        lets_through: The kind of sentence that may be spoken. It is "statements" when code is
            about to ask a question, and "nothing" when code says everything itself. With
            "statements_first" code may be about to ask, so questions go to `kept_questions`.
        claims: What becomes of "You're booked": kept, dropped, or dropped with all that follows.
    """

    phrases: Phrases = ENGLISH
    names: Collection[str] = ()
    orders: str = ""
    read_backs: Collection[str] = ()
    lets_through: LetsThrough = "all"
    claims: Claims = "kept"
    kept_questions: list[str] = field(default_factory=list)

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
        screen.kept_questions.clear()
        self._pending = ""
        # The first word of a question can be spoken before the rest of it has arrived.
        self._chars_sent_early = 0
        self._has_spoken = False
        self._dropped_last_sentence = False
        self._drops_the_rest = screen.lets_through == "nothing"

    def feed(self, chunk: str) -> str:
        """The sentences that this chunk completed, as far as they may be spoken."""
        self._pending += chunk
        spoken = ""
        while length := self._next_sentence_length():
            spoken += self._take_sentence(length)
        return spoken + self._first_word_of_question()

    def close(self) -> str:
        """The last sentence, which had no full stop."""
        return self._take_sentence(len(self._pending))

    def _next_sentence_length(self) -> int:
        """The length of the first pending sentence, or 0 while it is not complete."""
        if reasoning := _REASONING.match(self._pending):
            closing_tag = f"</{reasoning['tag']}>"
            position = self._pending.find(closing_tag)
            return position + len(closing_tag) if position >= 0 else 0
        if sentence := _SENTENCE.match(self._pending, 0, _MAX_SENTENCE_CHARS):
            return sentence.end()
        if len(self._pending) > _MAX_SENTENCE_CHARS:
            last_space = self._pending.rfind(" ", 1, _MAX_SENTENCE_CHARS)
            return last_space + 1 if last_space >= 0 else _MAX_SENTENCE_CHARS
        return 0

    def _take_sentence(self, length: int) -> str:
        """Remove a sentence from the pending text, and return what is to be spoken of it."""
        sentence = self._pending[:length]
        self._pending = self._pending[length:]
        already_sent = self._chars_sent_early
        self._chars_sent_early = 0
        if self._dropped_last_sentence:
            # A closing bracket can come after the full stop that ended the dropped sentence.
            sentence = sentence.lstrip(".!?)]*")
        has_words = any(map(str.isalnum, sentence))
        if not has_words and not self._drops_the_rest:
            return sentence[already_sent:]
        if _REASONING.match(sentence) or self._allows(sentence):
            self._has_spoken = True
            self._dropped_last_sentence = False
            return sentence[already_sent:]
        self._dropped_last_sentence = True
        if sentence.strip():
            self.withheld = True
        return ""

    def _first_word_of_question(self) -> str:
        """The first word of the pending sentence, if it opens a question.

        A TTS starts on a sentence only once the next has begun, so this word is sent early.
        Nearly all that the screen drops is a statement, so this seldom leaves a stray word.
        """
        if self._chars_sent_early or self._drops_the_rest or not self._has_spoken:
            return ""
        if self._screen.lets_through not in ("all", "questions"):
            return ""
        found = _FIRST_WORD.match(self._pending)
        if not found or found["word"].lower() not in _question_openers(self._screen.phrases):
            return ""
        self._chars_sent_early = found.end()
        return found[0]

    def _allows(self, sentence: str) -> bool:
        screen = self._screen
        if self._drops_the_rest or _is_a_note(sentence, screen):
            return False
        if any(_copies_line(sentence, line) for line in screen.read_backs):
            return False
        if screen.claims != "kept" and is_claim(sentence, screen.phrases):
            if screen.claims == "end_the_reply":
                self._drops_the_rest = True
            return False
        kind = "questions" if _ENDS_AS_QUESTION.search(sentence) else "statements"
        if screen.lets_through == "statements_first" and kind == "questions":
            screen.kept_questions.append(sentence.strip())
            return False
        return screen.lets_through in ("all", "statements_first", kind)


def is_claim(sentence: str, phrases: Phrases) -> bool:
    """Whether a sentence says that something is done. "Nothing is booked yet" does not."""
    claims = _claim_phrases(phrases)
    if not claims or not _has_phrase(split_words(sentence), claims):
        return False
    for clause in re.split(r"[,;:]", sentence):
        if _has_phrase(split_words(clause), claims) and _asserts(Utterance(clause, phrases)):
            return True
    return False


def _asserts(clause: Utterance) -> bool:
    """Whether a clause states a fact, and is not a question, a condition or a denial."""
    first_kinds = clause.words[0].kinds if clause.words else frozenset()
    is_question = "question" in first_kinds
    # A word such as "if" is listed both as a link and as a contrast.
    is_condition = first_kinds >= {"link", "contrast"}
    opens_with_no = any(word.kinds == {"no"} for word in clause.words[:2])
    return not (is_question or is_condition or opens_with_no or clause.has("negation"))


def _is_a_note(sentence: str, screen: Screen) -> bool:
    """Whether a sentence repeats or discusses what was written for the model alone."""
    words = split_words(sentence)
    if _ABOUT_OUR_NOTES.search(sentence) or _has_phrase(words, _note_fragments()):
        return True
    # An app whose own prompt speaks of steps may be guiding the caller through some.
    if _has_phrase(words, [("this", "step")]) and "step" not in screen.orders.lower():
        return True
    if _OPENS_AS_ORDER.match(sentence) and " ".join(words) in _bare_words(screen.orders):
        return len(words) > 2
    # Each match fills one of the pattern's groups, and leaves the others empty.
    matches = _CODE_NAME.findall(sentence)
    return any(name.lower() in screen.names for groups in matches for name in groups)


def _copies_line(sentence: str, line: str) -> bool:
    """Whether a sentence is one of a fixed line's, with anything in place of its values."""
    said = _bare_words(sentence)
    for line_sentence in re.split(r"(?<=[.!?])\s+", line):
        fixed = [_bare_words(part) for part in template.fixed_parts(line_sentence)]
        # A sentence as short as "For {{name}}?" would match much ordinary speech.
        is_distinct = len(" ".join(fixed).split()) > 2
        if is_distinct and re.fullmatch(".+".join(map(re.escape, fixed)), said):
            return True
    return False


def _bare_words(text: str) -> str:
    return " ".join(split_words(text))


def _has_phrase(words: list[str], phrases: Collection[tuple[str, ...]]) -> bool:
    for start in range(len(words)):
        for length in range(1, _ECHO_WORDS + 1):
            if tuple(words[start : start + length]) in phrases:
                return True
    return False


@cache
def _note_fragments() -> frozenset[tuple[str, ...]]:
    """Each five words in a row of our notes, and each whole sentence of four."""
    fragments = set()
    for note in wording.NOTES:
        for stretch in re.split(r"\{\w+\}|[.:]", note):
            words = split_words(stretch)
            if len(words) < _MIN_ECHO_WORDS:
                continue
            last_start = max(len(words) - _ECHO_WORDS, 0)
            for start in range(last_start + 1):
                fragments.add(tuple(words[start : start + _ECHO_WORDS]))
    return frozenset(fragments)


@lru_cache(maxsize=64)
def _claim_phrases(phrases: Phrases) -> frozenset[tuple[str, ...]]:
    return frozenset(tuple(split_words(claim))[:_ECHO_WORDS] for claim in phrases.claim)


@lru_cache(maxsize=64)
def _question_openers(phrases: Phrases) -> frozenset[str]:
    first_words = {phrase.split()[0] for phrase in phrases.question}
    return frozenset({"¿", *(first_words - _NOTE_OPENERS)})
