"""Turns the ordinary spellings of a value into its one clean form, guided by its schema."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Any

from pydantic_core import from_json

from pipecat_unmute.errors import InvalidValue
from pipecat_unmute.model import Json
from pipecat_unmute.values.amounts import number_as_json, read_number
from pipecat_unmute.values.contacts import read_email, read_phone
from pipecat_unmute.values.dates import read_date, read_datetime
from pipecat_unmute.values.language import Language, fold, tidy
from pipecat_unmute.values.times import read_time

# The longest email address. No date, number or choice comes near it, even in words.
_MAX_SPOKEN_CHARS = 254
_SPOKEN_KINDS = ("date", "time", "date-time", "phone", "email", "integer", "number", "boolean")
_SEPARATOR = r"""(?:[\s.,!?¿¡'"/()]|(?<=\w) ?- ?(?=\w))"""
# Signs stay in a choice, and so does what parts two digits: "A+" is not "A", nor "1.5" "15".
_IGNORED_IN_A_CHOICE = re.compile(rf"(?<!\d){_SEPARATOR}|{_SEPARATOR}(?!\d)")


def is_absent(value: object) -> bool:
    """Whether a value stands for no value. Models fill fields they must not with these."""
    if isinstance(value, str):
        text = value.strip()
        # The length is checked first, to save tidying a long text.
        return len(text) < 20 and tidy(text) in ("", "null")
    return value is None


@dataclass(frozen=True)
class Reader:
    """Reads values in a language, on a day."""

    language: Language
    today: date

    def read(self, name: str, value: Any, schema: Json) -> Any:
        """The clean JSON form of `value`. What it cannot improve is left for pydantic to judge."""
        try:
            return self._read(name, value, schema)
        except InvalidValue:
            raise
        except (ValueError, ArithmeticError) as error:
            raise InvalidValue(f"{name}: {str(error).rstrip('.')}") from None

    def _read(self, name: str, value: Any, schema: Json) -> Any:
        if options := schema.get("anyOf"):
            return self._read_union(name, value, options)
        kind = schema.get("type")
        if kind in ("array", "object") and isinstance(value, str) and re.match(r"\s*[\[{]", value):
            try:
                value = from_json(value)
            except ValueError, TypeError:
                raise ValueError(f"it must be a JSON {kind}") from None
        if kind == "array":
            return self._read_list(name, value, schema["items"])
        if kind == "object" and isinstance(value, Mapping):
            return self._read_object(name, value, schema)
        if isinstance(value, bool) and kind in ("integer", "number"):
            raise ValueError("it must be a number")
        if isinstance(value, float) and not math.isfinite(value):
            raise ValueError("it must be a finite number")
        if kind == "string" and type(value) in (int, float):
            # Pydantic would read a number as a timestamp, and 1.10 has already lost its zero.
            if value != int(value):
                raise ValueError("it must be text, in quotes")
            value = str(int(value))
        if isinstance(value, str):
            return self._read_text(value.strip(), schema)
        return value

    def _read_list(self, name: str, value: Any, item: Json) -> list[Any] | None:
        if isinstance(value, str) and "enum" in item and value not in item["enum"]:
            value = re.split(r"[,;]", value)
        given = value if isinstance(value, list) else [value]
        items = [self.read(name, inner, item) for inner in given if not is_absent(inner)]
        items = [inner for inner in items if inner not in (None, {})]
        # A list of blanks is no answer, while an empty list is the answer "none".
        if given and not items:
            return None
        return items

    def _read_object(self, name: str, value: Mapping[str, Any], schema: Json) -> Json:
        properties = schema.get("properties", {})
        found = {}
        for written, inner in value.items():
            key = property_named(written, properties) or written
            if not is_absent(inner):
                inner_schema = properties.get(key) or schema.get("additionalProperties") or {}
                found[key] = self.read(f"{name}.{key}", inner, inner_schema)
        if properties and found and found.keys().isdisjoint(properties):
            raise ValueError(f"its parts are: {', '.join(properties)}")
        return {key: inner for key, inner in found.items() if inner is not None}

    def _read_union(self, name: str, value: Any, options: list[Json]) -> Any:
        if any(_takes_as_it_is(option, value) for option in options):
            return value
        reasons = []
        for option in _options_to_try(value, options):
            try:
                return self.read(name, value, option)
            except InvalidValue as error:
                reasons.append(str(error))
        if reasons:
            raise InvalidValue("; or ".join(dict.fromkeys(reasons)))
        return value

    def _read_text(self, text: str, schema: Json) -> Any:
        kind = schema.get("format") or schema.get("type")
        past = schema.get("past", False)
        is_free_text = "enum" not in schema and kind not in _SPOKEN_KINDS
        if is_free_text or text in schema.get("enum", ()):
            return text
        if len(text) > _MAX_SPOKEN_CHARS:
            raise ValueError(f"it is longer than the limit of {_MAX_SPOKEN_CHARS} characters")
        if "enum" in schema:
            return self._read_choice(text, schema["enum"])
        match kind:
            case "date":
                return read_date(text, self.language, self.today, past=past).isoformat()
            case "time":
                return read_time(text, self.language).isoformat()
            case "date-time":
                return read_datetime(text, self.language, self.today, past=past).isoformat()
            case "phone":
                return read_phone(text, self.language)
            case "email":
                return read_email(text, self.language)
            case "boolean":
                return self._read_boolean(text)
        return number_as_json(read_number(text, self.language))

    def _read_boolean(self, text: str) -> bool:
        word = self.language.rewrite(text, rules={",": ""})
        yes = fold(self.language.say_yes_or_no(True))
        no = fold(self.language.say_yes_or_no(False))
        if word in (yes, "yes", "yeah", "yep", "y", "true", "1"):
            return True
        if word in (no, "no", "nope", "n", "false", "0"):
            return False
        if re.fullmatch(self.language.words.yes, word):
            return True
        if re.fullmatch(self.language.words.no, word):
            return False
        raise ValueError("it must be true or false")

    def _read_choice(self, text: str, choices: list[Any]) -> Any:
        # The second try also takes "two" for "2".
        for spell in (fold, partial(self.language.with_digits, ordinals=False)):
            said = _bare_choice(text, spell)
            known = [_bare_choice(str(choice), spell) for choice in choices]
            if said and known.count(said) == 1:
                return choices[known.index(said)]
        raise ValueError(f"it must be one of: {', '.join(map(str, choices))}")


def _bare_choice(text: str, spell: Callable[[str], str]) -> str:
    return _IGNORED_IN_A_CHOICE.sub("", spell(text.replace("_", " ")))


def _takes_as_it_is(schema: Json, value: object) -> bool:
    """Whether a value is a boolean or a number, and the schema is of that type."""
    if isinstance(value, str | list | Mapping):
        return False
    kinds = ("boolean",) if isinstance(value, bool) else ("integer", "number")
    return schema.get("type") in kinds


def _options_to_try(value: object, options: list[Json]) -> list[Json]:
    """The options of a union that could take a value, the most likely first."""
    if isinstance(value, Mapping):
        # Of several models, the one that knows most of the keys is meant.
        models = [option for option in options if option.get("type") == "object"]
        options = sorted(models, key=lambda model: _count_unknown_keys(value, model))
    elif isinstance(value, list):
        options = [option for option in options if option.get("type") == "array"]
    elif free_text := [option for option in options if _is_free_text(option)]:
        # Free text takes everything, so it comes last. It keeps "007" from becoming 7.
        options = [*filter(_has_format_or_choices, options), *free_text]
    else:
        tried_last = ("array", "object", "boolean")
        options = sorted(options, key=lambda option: option.get("type") in tried_last)
    # A date-time comes first, as a date would take the same text and lose its time.
    return sorted(options, key=lambda option: option.get("format") != "date-time")


def _count_unknown_keys(value: Mapping[str, Any], schema: Json) -> int:
    properties = schema.get("properties", {})
    return sum(1 for key in value if not property_named(key, properties))


def _is_free_text(schema: Json) -> bool:
    return schema.get("type") == "string" and not _has_format_or_choices(schema)


def _has_format_or_choices(schema: Json) -> bool:
    return "format" in schema or "enum" in schema


def property_named(key: str, properties: Json) -> str | None:
    """The property that a key names, by its name or its alias, in any case or spacing."""
    if key in properties:
        return key
    for name, schema in properties.items():
        spellings = (name, *schema.get("aliases", ()))
        if _bare_key(key) in map(_bare_key, spellings):
            return name
    return None


def _bare_key(key: str) -> str:
    return re.sub(r"[\s_-]", "", key).lower()
