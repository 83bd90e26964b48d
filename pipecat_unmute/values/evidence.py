"""Weighs a value against what was said. It catches invention, and lets interpretation by."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any, Literal

from pipecat_unmute.model import Json
from pipecat_unmute.values.contacts import as_dictated, with_symbols
from pipecat_unmute.values.language import fold, squash
from pipecat_unmute.values.mentions import Mention, Mentions, could_mean
from pipecat_unmute.values.schema import inner_schemas
from pipecat_unmute.values.spoken import Reader
from pipecat_unmute.values.utterance import Utterance
from pipecat_unmute.values.wanted import Standing, standing

Kind = Literal["date", "time", "number", "choice", "phone", "email", "yes_no", "nothing", "text"]
Finding = Literal["found", "partly", "missing", "replaced", "ruled_out"]

_KINDS: dict[str, tuple[Kind, ...]] = {
    "date": ("date",),
    "time": ("time",),
    "date-time": ("date", "time"),
    "integer": ("number",),
    "number": ("number",),
    "boolean": ("yes_no",),
    "phone": ("phone", "number"),
    "email": ("email",),
}
# A text of more words than this is a description, which the model may put in its own words.
_SHORT_TEXT = 3


@dataclass(frozen=True, repr=False)
class Part:
    """One thing that a caller can say. A list or an object has several, and a datetime two."""

    kind: Kind
    value: Any
    options: tuple[Any, ...] = ()
    past: bool = False


@dataclass(frozen=True, repr=False)
class Exchange:
    """The caller's words, and the agent's before them."""

    line: Mentions
    answer: Mentions


def parts_of(value: Any, schema: Json) -> Iterator[Part]:
    """The parts of a clean JSON value."""
    options = schema.get("anyOf") or [schema]
    if isinstance(value, Mapping):
        for key, inner in value.items():
            known = (o["properties"][key] for o in options if key in o.get("properties", ()))
            yield from parts_of(inner, next(known, schema.get("additionalProperties") or {}))
    elif isinstance(value, list):
        if not value:
            yield Part("nothing", value)
        for item in value:
            yield from parts_of(item, next((o["items"] for o in options if "items" in o), {}))
    elif isinstance(value, bool):
        yield Part("yes_no", value)
    elif value is not None:
        yield from _scalar_parts(value, options)


def _scalar_parts(value: Any, options: Sequence[Json]) -> Iterator[Part]:
    text, past = str(value), any(option.get("past") for option in options)
    kinds = {option.get("format") or option.get("type") for option in options}
    choices = tuple(choice for option in options for choice in option.get("enum", ()))
    is_number = isinstance(value, int | float) or ("number" in kinds and "string" not in kinds)
    if value in choices and not is_number:
        yield Part("choice", value, choices)
    elif is_number and re.fullmatch(r"-?[\d.]+(e[-+]?\d+)?", text):
        yield Part("number", Decimal(text))
    elif kinds & {"phone", "email"}:
        yield Part("email" if "@" in text else "phone", text)
    else:
        # A model writes a day or a time in ISO form even into a text field.
        try:
            if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
                yield Part("date", date.fromisoformat(text), past=past)
            elif re.fullmatch(r"\d{4}-\d\d-\d\dT.+", text):
                moment = datetime.fromisoformat(text)
                yield Part("date", moment.date(), past=past)
                yield Part("time", moment.time())
            elif re.fullmatch(r"\d\d:\d\d(:\d\d.*)?", text):
                yield Part("time", time.fromisoformat(text).replace(tzinfo=None))
            else:
                yield Part("text", text)
        except ValueError:
            yield Part("text", text)


def kinds_of(schema: Json) -> Iterator[Part]:
    """A part with no value for each kind of thing that a field can hold."""
    inner = inner_schemas(schema)
    for option in inner:
        yield from kinds_of(option)
    if "enum" in schema and schema.get("type") == "string":
        yield Part("choice", None, tuple(schema["enum"]))
    elif not inner:
        for kind in _KINDS.get(schema.get("format") or schema.get("type", ""), ("text",)):
            yield Part(kind, None, past=schema.get("past", False))


def mentions_like(part: Part, said: Mentions) -> list[Mention]:
    """Every mention of a value of the part's kind. Code cannot tell them for a text."""
    match part.kind:
        case "date":
            return said.dates(past=part.past)
        case "time":
            return said.times
        case "number":
            return said.numbers
        case "choice":
            return [m for m in said.choices(part.options) if _has_meaning(said.utterance, m.span)]
    return []


def standing_of(part: Part, said: Mentions, reader: Reader) -> Standing | None:
    """What one utterance does with a part, or None if it does not name it."""
    if part.kind == "text":
        return _standing_of_text(part.value, said, reader)
    if part.kind in ("phone", "email"):
        return "wanted" if _is_dictated(part, said.utterance.text, reader) else None
    others = mentions_like(part, said)
    found = [standing(said.utterance, m, others) for m in others if part.value in m.readings]
    # In "not Friday... well, Friday then", the last word counts.
    return found[-1] if found else None


def wanted_like(part: Part, said: Mentions) -> list[Mention]:
    """The values of the part's kind that an utterance asks for."""
    others = mentions_like(part, said)
    return [mention for mention in others if standing(said.utterance, mention, others) == "wanted"]


def find(
    part: Part, exchanges: Sequence[Exchange], reader: Reader, *, explained: Collection[Any] = ()
) -> Finding:
    """Look for a part from the newest exchange back. `explained` are the call's other values."""
    for exchange in reversed(exchanges):
        answer = exchange.answer
        if found := standing_of(part, answer, reader):
            return _FINDINGS[found]
        if part.kind == "date" and any(
            _but_for_the_year(part, m) for m in wanted_like(part, answer)
        ):
            return "partly"
        # A newer value of its kind replaces it, unless that one answered something else.
        if any(all(r not in explained for r in m.readings) for m in wanted_like(part, answer)):
            return "replaced"
        if answer.utterance.stance in ("yes", "yes_and_more", "no") and (
            _proposes(exchange.line, part, reader)
        ):
            return "missing" if answer.utterance.stance == "no" else "found"
    # A number or an address may be dictated over several turns.
    latest = " ".join(exchange.answer.utterance.text for exchange in exchanges[-4:])
    is_whole = part.kind in ("phone", "email") and _is_dictated(part, latest, reader)
    return "found" if is_whole else "missing"


_FINDINGS: dict[Standing, Finding] = {
    "wanted": "found",
    "unsure": "missing",
    "ruled_out": "ruled_out",
}


def answers(part: Part, utterance: Utterance) -> bool:
    """Whether words are the yes, the no or the "none" that a part stands for."""
    if part.value is True:
        return utterance.has("yes", "okay") and utterance.stance not in ("no", "doubt", "question")
    return utterance.stance == "no"


def heard_instead(part: Part, said: Mentions, today: date, *, is_wrong: bool) -> Any:
    """The one day, time or choice that was plainly asked for, in place of a part.

    Unless the part `is_wrong` for certain, a day that the words could mean is left to stand.
    """
    found = wanted_like(part, said) if part.kind != "number" else []
    if len(found) != 1 or len(found[0].readings) != 1 or said.utterance.has("shift"):
        return None
    if part.kind == "date" and not is_wrong:
        day = found[0]
        if could_mean(day, part.value, today) or _but_for_the_year(part, day):
            return None
    return None if found[0].readings[0] == part.value else as_json(found[0].readings[0])


def as_json(reading: Any) -> Any:
    """A mention's reading as the reader would give it."""
    if isinstance(reading, Decimal):
        return int(reading) if reading == reading.to_integral_value() else f"{reading:f}"
    return reading.isoformat() if isinstance(reading, date | time) else reading


def _but_for_the_year(part: Part, mention: Mention) -> bool:
    day = part.value
    return any((reading.month, reading.day) == (day.month, day.day) for reading in mention.readings)


def _proposes(line: Mentions, part: Part, reader: Reader) -> bool:
    """Whether a yes to the agent's line is a yes to this part, and to no other of its kind."""
    rivals = [m for m in wanted_like(part, line) if part.value not in m.readings]
    return not rivals and standing_of(part, line, reader) == "wanted"


def _standing_of_text(text: str, said: Mentions, reader: Reader) -> Standing | None:
    value = Utterance(text, reader.language.phrases)
    spans = [span for span in said.spans_of(text) if _has_meaning(said.utterance, span)]
    is_short = len(value.unknown) <= _SHORT_TEXT
    if not spans:
        if _is_spelled(text, said, reader):
            return "wanted"
        found = [said.spans_of(word.text) for word in value.unknown]
        # A name or a number is never the model's own wording.
        exact = (word.looks_like_a_name or word.text[0].isdecimal() for word in value.unknown)
        if not found or any(is_exact and not at for is_exact, at in zip(exact, found, strict=True)):
            return None
        if sum(map(bool, found)) < len(found) * (1 if is_short else 2 / 3):
            return None
        spans = [at[-1] for at in found if at]
    else:
        spans = spans[-1:]
    if not is_short or value.has("no", "negation"):
        return "wanted"
    standings = {standing(said.utterance, Mention(span, (text,))) for span in spans}
    return "ruled_out" if "ruled_out" in standings else "wanted"


def _has_meaning(utterance: Utterance, span: range) -> bool:
    """Whether words can be a value. "Will" and "A" can, where nothing else was said."""
    words = utterance.words[span.start : span.stop]
    if any(not word.kinds or word.looks_like_a_name for word in words):
        return True
    return not (utterance.unknown or any(word.kinds & {"doubt", "question"} for word in words))


def _is_spelled(text: str, said: Mentions, reader: Reader) -> bool:
    """Whether a text is there letter by letter, or in a script that has no spaces."""
    heard = said.utterance.text
    if re.search(r"[\u0e00-\u0eff\u2e80-\ud7af]", text):
        return squash(text) in squash(heard)
    # "D as in dog, A, double N" and "four oh seven".
    letters = re.sub(r"\b(\w) (as in|for|like|de) \w+", r"\1", fold(heard))
    language = reader.language
    dictated = Mentions(Utterance(as_dictated(letters, language), language.phrases), reader)
    spans = (span for span in dictated.spans_of(text) if _has_meaning(dictated.utterance, span))
    return any(len(span) > 1 or text[0].isdecimal() for span in spans)


def _is_dictated(part: Part, text: str, reader: Reader) -> bool:
    language = reader.language
    if part.kind == "phone":
        import phonenumbers

        # The caller leaves out the country code, and may add a leading zero.
        try:
            number = str(phonenumbers.parse(part.value).national_number)
        except phonenumbers.NumberParseException:
            return False
        return number in re.sub(r"\D", "", as_dictated(text, language))
    for spelling in (with_symbols(fold(text), language), as_dictated(text, language)):
        # Spaces may part any two characters, but the address begins and ends with a word.
        spaced = r"[\s,-]*".join(map(re.escape, fold(part.value)))
        if re.search(rf"(?<![\w.]){spaced}(?!\w)", spelling):
            return True
    return False
