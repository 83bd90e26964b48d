"""Looks for a value in what a tool returned. Only a whole value counts: 5 is not in "15:30"."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from pipecat_unmute.models.protocol import Json
from pipecat_unmute.values.evidence import Part, mentions_like, parts_of
from pipecat_unmute.values.language import fold, squash
from pipecat_unmute.values.mentions import Mentions
from pipecat_unmute.values.spoken import Reader
from pipecat_unmute.values.store import plain
from pipecat_unmute.values.utterance import Utterance, split_words

_MAX_PROSE_CHARS = 2000
_GAP = r"[\W_]*"


def as_data(result: object) -> Any:
    """A result as JSON data, also when the tool gave it as JSON text."""
    if isinstance(result, str):
        with suppress(ValueError):
            return from_json(result)
    return plain(result)


def leaves(data: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each text, number and boolean in JSON data, with the keys that lead to it."""
    if isinstance(data, Mapping | list):
        for key, inner in data.items() if isinstance(data, Mapping) else enumerate(data):
            yield from leaves(inner, (*path, str(key)))
    elif data is not None:
        yield path, data


def named(data: Any, name: str) -> list[Any]:
    """What JSON data holds under a name, at any depth and in any case or spacing."""
    return [leaf for path, leaf in leaves(data) if squash(name) in map(squash, path)]


def holds(leaf: Any, part: Part, reader: Reader) -> bool:
    """Whether one leaf of a result is the part, or is a text that has it as whole words."""
    if isinstance(leaf, bool) or part.kind == "yes_no":
        return leaf is part.value
    schema: Json = {"type": "number"} if part.kind == "number" else {}
    if any(found.value == part.value for found in parts_of(leaf, schema)):
        return True
    text = str(leaf)[:_MAX_PROSE_CHARS]
    if part.kind in ("date", "time", "number"):
        said = Mentions(Utterance(text, reader.language.phrases), reader)
        # A time is not read from a bare number here, as no question gives it that meaning.
        found = said.clock_times if part.kind == "time" else mentions_like(part, said)
        return any(part.value == mention.readings[0] for mention in found) and not (
            part.kind == "date" and not isinstance(leaf, str)
        )
    # "Blow dry" is "blow_dry", while "AB" is only part of "AB-12".
    words = map(re.escape, split_words(str(part.value)))
    whole = rf"(?<![\w-]){_GAP.join(words)}(?![\w-]|[.:]\d)"
    return bool(squash(str(part.value))) and bool(re.search(whole, fold(text).replace("'", "")))
