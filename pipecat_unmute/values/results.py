"""Looks for a value in what a tool returned. Only a whole value counts: 5 is not in "15:30"."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pipecat_unmute.model import Json
from pipecat_unmute.values.evidence import Part, mentions_like, parts_of
from pipecat_unmute.values.language import fold, squash
from pipecat_unmute.values.mentions import Mentions
from pipecat_unmute.values.spoken import Reader
from pipecat_unmute.values.utterance import Utterance, split_words

_MAX_PROSE_CHARS = 4000
_GAP = r"[\W_]*"


def leaves(data: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each text, number and boolean in JSON data, with the keys that lead to it."""
    if isinstance(data, Mapping):
        for key, inner in data.items():
            yield from leaves(inner, (*path, str(key)))
    elif isinstance(data, list):
        for index, inner in enumerate(data):
            yield from leaves(inner, (*path, str(index)))
    elif data is not None:
        yield path, data


def named(data: Any, name: str) -> list[Any]:
    """What JSON data holds under a name, at any depth and in any case or spacing."""
    return [leaf for path, leaf in leaves(data) if squash(name) in map(squash, path)]


def holds(found: Sequence[Any], part: Part, reader: Reader) -> bool:
    """Whether one of a result's leaves is the part, or is a text that has it as whole words."""
    if part.kind == "yes_no":
        return any(leaf is part.value for leaf in found)
    found = [leaf for leaf in found if not isinstance(leaf, bool)]
    schema: Json = {"type": "number"} if part.kind == "number" else {}
    for leaf in found:
        if any(leaf_part.value == part.value for leaf_part in parts_of(leaf, schema)):
            return True
    if part.kind in ("date", "time", "number"):
        return any(_prose_names(text, part, reader) for text in _latest_prose(found))
    return _has_whole_words(found, str(part.value))


def _has_whole_words(found: Sequence[Any], text: str) -> bool:
    """Whether a leaf has a text's words. "Blow dry" is in "blow_dry", and "AB" not in "AB-12"."""
    words = split_words(text)
    if not words:
        return False
    spaced = _GAP.join(map(re.escape, words))
    pattern = rf"(?<![\w-]){spaced}(?![\w-]|[.:]\d)"
    return any(re.search(pattern, fold(str(leaf)).replace("'", "")) for leaf in found)


def _latest_prose(found: Sequence[Any]) -> Iterator[str]:
    """The texts to read, newest first. Reading is slow, and a result can be huge."""
    chars_left = _MAX_PROSE_CHARS
    for leaf in reversed(found):
        if not isinstance(leaf, str):
            continue
        if len(leaf) <= chars_left:
            yield leaf
        else:
            # The cut is made at a space, so that the text does not end in half a number.
            yield leaf[:chars_left].rpartition(" ")[0]
        chars_left -= len(leaf)
        if chars_left <= 0:
            return


def _prose_names(text: str, part: Part, reader: Reader) -> bool:
    said = Mentions(Utterance(text, reader.language.phrases), reader)
    # A time is not read from a bare number here, as no question gives it that meaning.
    found = said.clock_times if part.kind == "time" else mentions_like(part, said)
    return any(part.value == mention.readings[0] for mention in found)
