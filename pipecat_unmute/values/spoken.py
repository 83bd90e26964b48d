"""Turns the ordinary spellings of a value into its one clean form, guided by its schema."""

import math
import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

from pydantic_core import from_json

from pipecat_unmute.errors import InvalidValue
from pipecat_unmute.model import Json
from pipecat_unmute.values.contacts import read_email, read_phone
from pipecat_unmute.values.dates import read_date, read_datetime, read_time
from pipecat_unmute.values.language import Language, fold, tidy

# The longest email address. No date, number or choice comes near it, even in words.
_MAX_SPOKEN_CHARS = 254
_SPOKEN = ("date", "time", "date-time", "phone", "email", "integer", "number", "boolean")
_SEPARATOR = r"""(?:[\s.,!?¿¡'"/()]|(?<=\w) ?- ?(?=\w))"""


def is_absent(value: object) -> bool:
    """Whether a value stands for no value. Models fill fields they must not with these."""
    if isinstance(value, str):
        return len(value := value.strip()) < 20 and tidy(value) in ("", "null")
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
            return self._either(name, value, options)
        kind = schema.get("type")
        if kind in ("array", "object") and isinstance(value, str) and re.match(r"\s*[\[{]", value):
            try:
                value = from_json(value)
            except (ValueError, TypeError):
                raise ValueError(f"it must be a JSON {kind}") from None
        if kind == "array":
            return self._list(name, value, schema["items"])
        if kind == "object" and isinstance(value, Mapping):
            return self._object(name, value, schema)
        if isinstance(value, bool) and kind in ("integer", "number"):
            raise ValueError("it must be a number")
        if isinstance(value, float) and not math.isfinite(value):
            raise ValueError("it must be a finite number")
        if kind == "string" and type(value) in (int, float):
            # Pydantic would read a number as a timestamp, and 1.10 has already lost its zero.
            if value != int(value):
                raise ValueError("it must be text, in quotes")
            value = str(int(value))
        return self._text(value.strip(), schema) if isinstance(value, str) else value

    def _list(self, name: str, value: Any, item: Json) -> list[Any] | None:
        if isinstance(value, str) and "enum" in item and value not in item["enum"]:
            value = re.split(r"[,;]", value)
        given = value if isinstance(value, list) else [value]
        items = [self.read(name, inner, item) for inner in given if not is_absent(inner)]
        items = [inner for inner in items if inner not in (None, {})]
        # A list of blanks is no answer, while an empty list is the answer "none".
        return items if items or not given else None

    def _object(self, name: str, value: Mapping[str, Any], schema: Json) -> Json:
        properties, found = schema.get("properties", {}), {}
        for written, inner in value.items():
            key = property_named(written, properties) or written
            if not is_absent(inner):
                part = properties.get(key) or schema.get("additionalProperties") or {}
                found[key] = self.read(f"{name}.{key}", inner, part)
        if properties and found and found.keys().isdisjoint(properties):
            raise ValueError(f"its parts are: {', '.join(properties)}")
        return {key: inner for key, inner in found.items() if inner is not None}

    def _either(self, name: str, value: Any, options: list[Json]) -> Any:
        if isinstance(value, Mapping):
            # Of several models, the one that knows most of the keys is meant.
            options = sorted(
                (option for option in options if option.get("type") == "object"),
                key=lambda o: sum(
                    not property_named(key, o.get("properties", {})) for key in value
                ),
            )
        elif isinstance(value, list):
            options = [option for option in options if option.get("type") == "array"]
        elif not isinstance(value, str) and any(_takes(option, value) for option in options):
            return value
        elif free := [o for o in options if o.get("type") == "string" and not _is_guided(o)]:
            # Free text takes everything, so it comes last. It keeps "007" from becoming 7.
            options = [*filter(_is_guided, options), *free]
        else:
            options = sorted(options, key=lambda o: o.get("type") in ("array", "object", "boolean"))
        reasons = []
        # A date would take a date and a time, and lose the time.
        options = sorted(options, key=lambda option: option.get("format") != "date-time")
        for option in options:
            try:
                return self.read(name, value, option)
            except InvalidValue as error:
                reasons.append(str(error))
        if reasons:
            raise InvalidValue("; or ".join(dict.fromkeys(reasons)))
        return value

    def _text(self, text: str, schema: Json) -> Any:
        kind, past = schema.get("format") or schema.get("type"), schema.get("past", False)
        if text in schema.get("enum", ()) or not ("enum" in schema or kind in _SPOKEN):
            return text
        if len(text) > _MAX_SPOKEN_CHARS:
            raise ValueError(f"it is longer than the limit of {_MAX_SPOKEN_CHARS} characters")
        if "enum" in schema:
            return self._choice(text, schema["enum"])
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
                word = self.language.rewrite(text, {})
                yes, no = map(self.language.say_yes_or_no, (True, False))
                if word in (fold(yes), "yes", "yeah", "yep", "y", "true", "1"):
                    return True
                if word in (fold(no), "no", "nope", "n", "false", "0"):
                    return False
                raise ValueError("it must be true or false")
        return self._number(text)

    def _choice(self, text: str, choices: list[Any]) -> Any:
        # Signs stay, and so does what parts two digits: "A+" is not "A", nor "1.5" "15".
        noise = rf"(?<!\d){_SEPARATOR}|{_SEPARATOR}(?!\d)"
        for spell in (fold, self.language.with_digits):
            said, *known = (
                re.sub(noise, "", spell(str(choice).replace("_", " ")))
                for choice in (text, *choices)
            )
            if said and known.count(said) == 1:
                return choices[known.index(said)]
        raise ValueError(f"it must be one of: {', '.join(map(str, choices))}")

    def _number(self, text: str) -> Any:
        from babel import numbers

        # Folding would turn a square or a half into more digits.
        text = "" if "No" in map(unicodedata.category, text) else fold(text)
        text = text.rstrip(".!").strip("$€£ ").removeprefix("+")
        if re.fullmatch(r"-?\d{1,3}([ _']\d{3})+([.,]\d+)?", text):
            text = re.sub(r"[ _']", "", text)
        elif re.search(r"[^\W\d]", text):
            text = self.language.with_digits(text)
        readings = {Decimal(text)} if re.fullmatch(r"-?(\d*\.)?\d+", text) else set()
        if re.fullmatch(r"-?\d+([.,]\d+)+", text):
            with suppress(numbers.NumberFormatError):
                readings.add(numbers.parse_decimal(text, self.language.locale, strict=True))
        # A model writes English numbers whatever the caller's language.
        if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
            readings.add(Decimal(text.replace(",", "")))
        if len(readings) > 1:
            raise ValueError("its separator could mark thousands or decimals. Give a JSON number")
        if not readings:
            raise ValueError("it is not one plain number. Give a JSON number")
        number = readings.pop()
        return int(number) if number == number.to_integral_value() else f"{number:f}"


def _is_guided(schema: Json) -> bool:
    return bool(schema.keys() & {"format", "enum"})


def _takes(schema: Json, value: object) -> bool:
    kinds = ("boolean",) if isinstance(value, bool) else ("integer", "number")
    return schema.get("type") in kinds


def property_named(key: str, properties: Json) -> str | None:
    """The property that a key names, by its name or its alias, in any case or spacing."""
    if key in properties:
        return key
    for name, schema in properties.items():
        spellings = (key, name, *schema.get("aliases", ()))
        said, *known = (re.sub(r"[\s_-]", "", spelling).lower() for spelling in spellings)
        if said in known:
            return name
    return None
