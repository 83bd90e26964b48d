"""Weighs a value against what was said.

The aim is to catch a value that the model made up, and to accept one that it only reworded.
"""

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any, Literal

from pipecat_unmute.model import Json
from pipecat_unmute.values.amounts import number_as_json
from pipecat_unmute.values.contacts import as_dictated, as_spelled, phone_spellings, with_symbols
from pipecat_unmute.values.language import Language, fold, squash
from pipecat_unmute.values.mentions import Mention, Mentions, could_mean
from pipecat_unmute.values.schema import inner_schemas
from pipecat_unmute.values.spoken import Reader
from pipecat_unmute.values.utterance import Utterance
from pipecat_unmute.values.wanted import Standing, standing

Kind = Literal["date", "time", "number", "choice", "phone", "email", "yes_no", "nothing", "text"]
Finding = Literal["found", "partly", "missing", "replaced", "ruled_out"]

_KINDS_BY_TYPE: dict[str, tuple[Kind, ...]] = {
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
_SHORT_TEXT_WORDS = 3
# This share of a description's words must have been said.
_DESCRIPTION_SHARE = 2 / 3
# A phone number or an address may be dictated over this many turns.
_DICTATION_TURNS = 4
# Thai, Lao, Chinese, Japanese and Korean text is not compared word by word.
_UNSPACED_SCRIPT = re.compile(r"[\u0e00-\u0eff\u2e80-\ud7af]")
_FINDINGS: dict[Standing, Finding] = {
    "wanted": "found",
    "unsure": "missing",
    "ruled_out": "ruled_out",
}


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
            yield from parts_of(inner, _property_schema(key, schema, options))
    elif isinstance(value, list):
        if not value:
            yield Part("nothing", value)
        item_schema: Json = next((option["items"] for option in options if "items" in option), {})
        for item in value:
            yield from parts_of(item, item_schema)
    elif isinstance(value, bool):
        yield Part("yes_no", value)
    elif value is not None:
        yield from _scalar_parts(value, options)


def _property_schema(key: str, schema: Json, options: Sequence[Json]) -> Json:
    for option in options:
        properties: dict[str, Json] = option.get("properties", {})
        if key in properties:
            return properties[key]
    return schema.get("additionalProperties") or {}


def _scalar_parts(value: Any, options: Sequence[Json]) -> list[Part]:
    text = str(value)
    kinds = {option.get("format") or option.get("type") for option in options}
    choices = tuple(choice for option in options for choice in option.get("enum", ()))
    # A decimal is saved as text, such as "12.50".
    is_number = isinstance(value, int | float) or ("number" in kinds and "string" not in kinds)
    if value in choices and not is_number:
        return [Part("choice", value, choices)]
    if is_number and re.fullmatch(r"-?[\d.]+(e[-+]?\d+)?", text):
        return [Part("number", Decimal(text))]
    if kinds & {"phone", "email"}:
        return [Part("email" if "@" in text else "phone", text)]
    return _text_parts(text, past=any(option.get("past") for option in options))


def _text_parts(text: str, *, past: bool) -> list[Part]:
    # A model writes a day or a time in ISO form even into a text field.
    with suppress(ValueError):
        if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
            return [Part("date", date.fromisoformat(text), past=past)]
        if re.fullmatch(r"\d{4}-\d\d-\d\dT.+", text):
            moment = datetime.fromisoformat(text)
            return [Part("date", moment.date(), past=past), Part("time", moment.time())]
        if re.fullmatch(r"\d\d:\d\d(:\d\d.*)?", text):
            return [Part("time", time.fromisoformat(text).replace(tzinfo=None))]
    return [Part("text", text)]


def kinds_of(schema: Json) -> Iterator[Part]:
    """A part with no value for each kind of thing that a field can hold."""
    inner = inner_schemas(schema)
    for option in inner:
        yield from kinds_of(option)
    if "enum" in schema and schema.get("type") == "string":
        yield Part("choice", None, tuple(schema["enum"]))
    elif not inner:
        type_name = schema.get("format") or schema.get("type", "")
        for kind in _KINDS_BY_TYPE.get(type_name, ("text",)):
            yield Part(kind, None, past=schema.get("past", False))


def mentions_like(part: Part, said: Mentions) -> list[Mention]:
    """Every mention of a value of the part's kind. There are none for free text."""
    match part.kind:
        case "date":
            return said.dates(past=part.past)
        case "time":
            return said.times
        case "number":
            return said.numbers
        case "choice":
            choices = said.choices(part.options)
            return [choice for choice in choices if _can_be_a_value(said.utterance, choice.span)]
    return []


def standing_of(part: Part, said: Mentions, reader: Reader) -> Standing | None:
    """What one utterance does with a part, or None if it does not name it."""
    if part.kind == "text":
        return _standing_of_text(part.value, said, reader)
    if part.kind in ("phone", "email"):
        return "wanted" if _is_dictated(part, said.utterance.text, reader) else None
    mentions = mentions_like(part, said)
    # In "not Friday... well, Friday then", the last mention counts.
    for mention in reversed(mentions):
        if part.value in mention.readings:
            return standing(said.utterance, mention, mentions)
    return None


def wanted_like(part: Part, said: Mentions) -> list[Mention]:
    """The values of the part's kind that an utterance asks for."""
    others = mentions_like(part, said)
    return [mention for mention in others if standing(said.utterance, mention, others) == "wanted"]


def find(
    part: Part, exchanges: Sequence[Exchange], reader: Reader, *, explained: Container[Any] = ()
) -> Finding:
    """Look for a part from the newest exchange back. `explained` are the call's other values."""
    for exchange in reversed(exchanges):
        answer = exchange.answer
        if found := standing_of(part, answer, reader):
            return _FINDINGS[found]
        wanted = wanted_like(part, answer)
        if part.kind == "date" and any(_has_same_day_and_month(part, day) for day in wanted):
            return "partly"
        # A newer value of its kind replaces it, unless that one answered something else.
        for mention in wanted:
            if not any(reading in explained for reading in mention.readings):
                return "replaced"
        stance = answer.utterance.stance
        if stance in ("yes", "yes_and_more", "no") and _proposes(exchange.line, part, reader):
            return "missing" if stance == "no" else "found"
    if part.kind in ("phone", "email"):
        latest = [exchange.answer.utterance.text for exchange in exchanges[-_DICTATION_TURNS:]]
        if _is_dictated(part, " ".join(latest), reader):
            return "found"
    return "missing"


def answers(part: Part, utterance: Utterance) -> bool:
    """Whether words are the yes, the no or the "none" that a part stands for."""
    if part.value is True:
        return utterance.has("yes", "okay") and utterance.stance not in ("no", "doubt", "question")
    return utterance.stance == "no"


def heard_instead(part: Part, said: Mentions, today: date, *, is_wrong: bool) -> Any:
    """The one day, time or choice that was plainly asked for, in place of a part.

    Unless the part `is_wrong` for certain, a day that the words could mean is left to stand.
    """
    if part.kind == "number":
        return None
    wanted = wanted_like(part, said)
    if len(wanted) != 1 or said.utterance.has("shift"):
        return None
    mention = wanted[0]
    if len(mention.readings) != 1:
        return None
    may_stand = part.kind == "date" and not is_wrong
    if may_stand and (
        could_mean(mention, part.value, today) or _has_same_day_and_month(part, mention)
    ):
        return None
    heard = mention.readings[0]
    return None if heard == part.value else as_json(heard)


def as_json(reading: Any) -> Any:
    """A mention's reading as the reader would give it."""
    if isinstance(reading, Decimal):
        return number_as_json(reading)
    return reading.isoformat() if isinstance(reading, date | time) else reading


def _has_same_day_and_month(part: Part, mention: Mention) -> bool:
    day = part.value
    return any((reading.month, reading.day) == (day.month, day.day) for reading in mention.readings)


def _proposes(line: Mentions, part: Part, reader: Reader) -> bool:
    """Whether a yes to the agent's line is a yes to this part, and to no other of its kind."""
    if any(part.value not in mention.readings for mention in wanted_like(part, line)):
        return False
    return standing_of(part, line, reader) == "wanted"


def _standing_of_text(text: str, said: Mentions, reader: Reader) -> Standing | None:
    value = Utterance(text, reader.language.phrases)
    is_short = len(value.unknown) <= _SHORT_TEXT_WORDS
    whole = [span for span in said.spans_of(text) if _can_be_a_value(said.utterance, span)]
    if whole:
        spans = [whole[-1]]
    elif _is_spelled(text, said, reader):
        return "wanted"
    else:
        spans = _spans_of_words(value, said, share=1 if is_short else _DESCRIPTION_SHARE)
        if not spans:
            return None
    # A description, or a text such as "no onions", can hold a "no" that does not rule it out.
    if not is_short or value.has("no", "negation"):
        return "wanted"
    standings = {standing(said.utterance, Mention(span, (text,))) for span in spans}
    return "ruled_out" if "ruled_out" in standings else "wanted"


def _spans_of_words(value: Utterance, said: Mentions, *, share: float) -> list[range]:
    """Where each word of a value was last said. It is empty if less than `share` of them were."""
    spans = []
    for word in value.unknown:
        if found := said.spans_of(word.text):
            spans.append(found[-1])
        elif word.looks_like_a_name or word.text[0].isdecimal():
            # A name or a number is never the model's own wording.
            return []
    return spans if len(spans) >= len(value.unknown) * share else []


def _can_be_a_value(utterance: Utterance, span: range) -> bool:
    """Whether words can be a value. "Will" and "A" can, where nothing else was said."""
    words = utterance.words[span.start : span.stop]
    if any(not word.kinds or word.looks_like_a_name for word in words):
        return True
    if utterance.unknown:
        return False
    return not any(word.kinds & {"doubt", "question"} for word in words)


def _is_spelled(text: str, said: Mentions, reader: Reader) -> bool:
    """Whether a text is there letter by letter, or in a script that has no spaces."""
    heard = said.utterance.text
    if _UNSPACED_SCRIPT.search(text):
        return squash(text) in squash(heard)
    # "D as in dog, A, double N" becomes "d, a, nn", and "four oh seven" becomes "4 0 7".
    letters = re.sub(r"\b(\w) (as in|for|like|de) \w+", r"\1", fold(heard))
    language = reader.language
    dictated = Utterance(as_dictated(letters, language), language.phrases)
    for span in Mentions(dictated, reader).spans_of(text):
        if _can_be_a_value(dictated, span) and (len(span) > 1 or text[0].isdecimal()):
            return True
    return False


def _is_dictated(part: Part, text: str, reader: Reader) -> bool:
    if part.kind == "phone":
        return _has_phone(text, part.value, reader.language)
    return _has_email(text, part.value, reader.language)


def _has_phone(text: str, phone: str, language: Language) -> bool:
    import phonenumbers

    # The caller leaves out the country code, and may add a leading zero.
    try:
        national_number = str(phonenumbers.parse(phone).national_number)
    except phonenumbers.NumberParseException:
        return False
    spellings = phone_spellings(text, language)
    return any(national_number in re.sub(r"\D", "", spelling) for spelling in spellings)


def _has_email(text: str, address: str, language: Language) -> bool:
    # Spaces may part any two characters, but the address begins and ends with a word.
    spaced = r"[\s,-]*".join(map(re.escape, fold(address)))
    pattern = rf"(?<![\w.]){spaced}(?!\w)"
    # "One" may stand for its letters or for the digit, so both spellings are tried.
    texts = (fold(text), as_spelled(fold(text), language))
    spellings = [spell(said, language) for said in texts for spell in (with_symbols, as_dictated)]
    return any(re.search(pattern, spelling) for spelling in spellings)
