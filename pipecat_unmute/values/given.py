"""Reads the app's own values. Only text can be a spoken form, so anything else stays as it is."""

import math
from collections.abc import Iterable, Mapping
from enum import Enum
from typing import Any

from pipecat_unmute.model import Json
from pipecat_unmute.values.spoken import Reader, is_absent, property_named
from pipecat_unmute.values.store import plain

_TYPES_OF_NUMBER = ("integer", "number")


def read_given(name: str, value: object, schema: Json, reader: Reader) -> Any:
    """A value as the store takes it. None means that there is none."""
    kind = schema.get("type")
    if isinstance(value, str) and not isinstance(value, Enum):
        return _read_text(name, value, schema, reader)
    if isinstance(value, list | tuple | set | frozenset) and kind == "array":
        return _read_list(name, value, schema["items"], reader)
    if isinstance(value, Mapping) and kind == "object":
        return _read_object(name, value, schema, reader)
    if value is not None and _is_of_another_type(value, schema):
        return reader.read(name, plain(value), schema)
    return plain(value)


def _read_text(name: str, text: str, schema: Json, reader: Reader) -> Any:
    if _is_free_text(schema):
        return text
    return None if is_absent(text) else reader.read(name, text, schema)


def _read_list(name: str, items: Iterable[object], schema: Json, reader: Reader) -> list[Any]:
    """A blank text is no item, unless any text will do."""
    pairs = ((item, read_given(name, item, schema, reader)) for item in items)
    return [read for item, read in pairs if read is not None or item is None]


def _read_object(name: str, value: Mapping[Any, Any], schema: Json, reader: Reader) -> Json:
    properties = schema.get("properties", {})
    found = {}
    for written, inner in value.items():
        key = property_named(str(plain(written)), properties) or str(plain(written))
        inner_schema = properties.get(key) or schema.get("additionalProperties") or {}
        part = read_given(f"{name}.{key}", inner, inner_schema, reader)
        if part is not None or inner is None:
            found[key] = part
    if properties and value and found.keys().isdisjoint(properties):
        # The reader has the words for this.
        return reader.read(name, plain(value), schema) or {}
    return found


def _is_free_text(schema: Json) -> bool:
    has_no_form = "enum" not in schema and schema.get("format", "password") == "password"
    return not schema or (schema.get("type") == "string" and has_no_form)


def _is_of_another_type(value: object, schema: Json) -> bool:
    """Whether a value needs converting or refusing, as 415 for a text or one item for a list."""
    kind = schema.get("type")
    if kind == "array":
        return True
    if "anyOf" in schema:
        return isinstance(value, Mapping | list | int | float)
    if isinstance(value, bool):
        return kind in _TYPES_OF_NUMBER
    if isinstance(value, Enum) or not isinstance(value, int | float):
        return False
    return kind == "string" or (isinstance(value, float) and not math.isfinite(value))
