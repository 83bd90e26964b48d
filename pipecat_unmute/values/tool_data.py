"""Turns whatever a tool returned into JSON data. No result can make that fail or take long."""

import json
import math
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from itertools import islice
from typing import Any

from pydantic import BaseModel, RootModel
from pydantic_core import from_json, to_jsonable_python

from pipecat_unmute import limits
from pipecat_unmute.values.secrecy import HIDDEN, excluded_fields

_LEFT_OUT = "(left out)"
_CONTAINERS = (BaseModel, Mapping, list, tuple, set, frozenset)
_MAX_DEPTH = 32
_MAX_INT_BITS = 1024
_MAX_PARTS = 20_000
# The characters of a text and the items of a list that are kept. The first size is for code.
# The model gets the largest that fits its limit.
_SIZES = ((100_000, 2_000), (2_000, 50), (400, 10), (80, 3))


@dataclass(frozen=True, repr=False)
class ToolData:
    """One result.

    Attributes:
        whole: With its secrets, for code to match and to save.
        public: Without them, for lines and events.
        shown: What the model gets: `public`, within `limits.MAX_RESULT_CHARS`.
    """

    whole: Any
    public: Any
    shown: Any


def read_result(
    result: object, secret_names: Collection[str] = (), secret_digits: Collection[str] = ()
) -> ToolData:
    """Read a result. JSON text, as an MCP client gives, is read as the data that it holds.

    Args:
        secret_digits: What the caller keyed in, which is hidden wherever the result repeats it.
    """
    source = result
    if isinstance(result, str | bytes):
        with suppress(ValueError, TypeError):
            source = from_json(result)
    whole = _Copier(*_SIZES[0], hidden=None).copy(source)
    public = _Copier(*_SIZES[0], hidden=secret_names).copy(source)
    if secret_digits:
        public = _without_digits(public, secret_digits)
    if isinstance(result, str) and public == whole and len(result) <= limits.MAX_RESULT_CHARS:
        return ToolData(whole, public, _valid_text(result))
    return ToolData(whole, public, _within_limit(public))


def _without_digits(data: Any, secrets: Collection[str]) -> Any:
    if isinstance(data, dict):
        return {_without_digits(k, secrets): _without_digits(v, secrets) for k, v in data.items()}
    if isinstance(data, list):
        return [_without_digits(item, secrets) for item in data]
    if isinstance(data, bool) or not isinstance(data, str | int):
        return data
    hidden = re.sub(rf"(?<!\d)({'|'.join(secrets)})(?!\d)", HIDDEN, str(data))
    return data if hidden == str(data) else hidden


def _within_limit(data: Any) -> Any:
    smaller = (_Copier(*size, hidden=None).copy(data) for size in _SIZES)
    for candidate in smaller:
        text = json.dumps(candidate, ensure_ascii=False)
        if len(text) <= limits.MAX_RESULT_CHARS:
            return candidate
    # Quotes are escaped again when this is sent, which can double it.
    return f"{text[: limits.MAX_RESULT_CHARS // 2 - 20]}... {_LEFT_OUT}"


def _valid_text(text: str) -> str:
    return text.encode(errors="replace").decode()


class _Copier:
    """Copies one value, within a size. `hidden` names secret keys, and None keeps all secrets."""

    def __init__(self, max_chars: int, max_items: int, hidden: Collection[str] | None) -> None:
        self._max_chars = max_chars
        self._max_items = max_items
        self._hidden = hidden
        self._parts_left = _MAX_PARTS
        self._enclosing: list[int] = []

    def copy(self, value: object) -> Any:
        try:
            return self._copy(value)
        except Exception:
            # The app's own `__str__`, `__iter__` or property has raised.
            return _LEFT_OUT

    def _copy(self, value: object) -> Any:
        match value:
            case Enum():
                return self.copy(value.value)
            case None | bool():
                return value
            case int():
                return value if value.bit_length() <= _MAX_INT_BITS else _LEFT_OUT
            case float():
                return value if math.isfinite(value) else str(value)
            case str():
                return self._text(value)
            case bytes() | bytearray():
                return self._text(value[: self._max_chars + 1].decode(errors="replace"))
            case date() | time() | timedelta() | Decimal():
                return to_jsonable_python(value)
            case RootModel():
                return self.copy(value.root)
            case BaseException():
                return {"error": type(value).__name__}
        if reveal := getattr(value, "get_secret_value", None):
            return self.copy(reveal()) if self._hidden is None else HIDDEN
        if isinstance(value, _CONTAINERS) or is_dataclass(value):
            return self._container(value)
        return self._text(str(value))

    def _text(self, text: str) -> str:
        kept = _valid_text(text[: self._max_chars])
        return kept if len(text) <= self._max_chars else f"{kept}... {_LEFT_OUT}"

    def _container(self, value: Any) -> Any:
        # Only containers are given up, so a status beside a huge list is never lost.
        is_too_much = self._parts_left <= 0 or len(self._enclosing) >= _MAX_DEPTH
        if is_too_much or id(value) in self._enclosing:
            return _LEFT_OUT
        self._enclosing.append(id(value))
        try:
            if isinstance(value, list | tuple | set | frozenset):
                return self._list(value)
            return self._object(value)
        finally:
            self._enclosing.pop()

    def _list(self, items: Collection[Any]) -> list[Any]:
        self._parts_left -= min(len(items), self._max_items)
        kept = [self.copy(item) for item in islice(items, self._max_items)]
        return kept if len(items) == len(kept) else [*kept, _LEFT_OUT]

    def _object(self, value: Any) -> dict[str, Any]:
        if isinstance(value, BaseModel):
            parts = dict(value)
        elif isinstance(value, Mapping):
            parts = dict(islice(value.items(), _SIZES[0][1]))
        else:
            parts = {field.name: getattr(value, field.name) for field in fields(value)}
        self._parts_left -= len(parts)
        hidden = () if self._hidden is None else {*self._hidden, *excluded_fields(value)}
        return {
            str(self.copy(key)): HIDDEN if key in hidden else self.copy(inner)
            for key, inner in parts.items()
        }
