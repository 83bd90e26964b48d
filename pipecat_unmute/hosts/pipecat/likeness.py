"""Tells whether the words that played are a line's own, after processors had their way with it."""

import re
from difflib import SequenceMatcher

# The share of each sentence's words that must play as they are. Numbers are often spelled out.
_ENOUGH = 0.5
_SENTENCE_END = re.compile(r"(?<=\w{3}[.!?])\s+")
_WORD = re.compile(r"\d+|[\u3040-\u9fff]|[^\W\d_\u3040-\u9fff]+")
# A capital inside a sentence marks a name, a day or a month.
_NAME = re.compile(r"(?<=[\w,:] )[A-Z][^\W\d_]{2,}")


def words_of(text: str) -> list[str]:
    """A text's words and numbers, without case or marks."""
    return _WORD.findall(text.casefold())


def end_of(line: str, heard: list[str], values: str = "") -> int | None:
    """How many of the heard words it took to say the line, or None if they do not say it.

    Its numbers, its names and any word of `values` must have played in some form.
    """
    words = words_of(line)
    vital = {*words_of(values), *words_of(" ".join(_NAME.findall(line)))}
    kept: set[int] = set()
    end = None
    for kind, start, stop, at, to in SequenceMatcher(None, words, heard, False).get_opcodes():
        own = words[start:stop]
        is_cut = kind == "delete" and (len(own) > 1 or stop == len(words))
        if kind == "equal" or (own and "".join(own) == "".join(heard[at:to])):
            kept.update(range(start, stop))
        elif is_cut or not _keeps_values(own, heard[at:to], vital):
            return None
        if own:
            end = to
    return end if _keeps_each_sentence(line, kept) else None


def _keeps_each_sentence(line: str, kept: set[int]) -> bool:
    start = 0
    for sentence in map(words_of, _SENTENCE_END.split(line)):
        places = {place for place, word in enumerate(sentence, start) if not word.isdecimal()}
        if len(places & kept) < _ENOUGH * len(places):
            return False
        start += len(sentence)
    return True


def _keeps_values(own: list[str], instead: list[str], vital: set[str]) -> bool:
    """Whether a rewrite only spells values out, as "forty" does "40" and "Doctor" does "Dr"."""
    digits = "".join(filter(str.isdecimal, own))
    other_digits = "".join(filter(str.isdecimal, instead))
    if digits and (not instead or other_digits not in ("", digits)):
        return False
    names = [word for word in own if word in vital and not word.isdecimal()]
    return all(re.search(".*?".join(name), "".join(instead)) for name in names)
