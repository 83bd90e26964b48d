"""What digits on a phone's keypad mean for a field."""

from collections.abc import Sequence
from datetime import date, time
from typing import Any

from pipecat_unmute.errors import InvalidValue
from pipecat_unmute.model import Json
from pipecat_unmute.values.spoken import Reader


def can_be_keyed(schema: Json) -> bool:
    """Whether digits can stand for a value of this type."""
    has_no_digits = schema.get("format") in ("email", "date-time", "duration")
    return schema.get("type") in ("string", "integer", "number", "boolean") and not has_no_digits


def read_keys(
    name: str, digits: str, schema: Json, reader: Reader, choices: Sequence[Any] | None = None
) -> Any:
    """The clean value. An error never quotes the digits, which may be a secret.

    Raises:
        InvalidValue: They stand for no value of the field.
    """
    if schema.get("type") == "boolean":
        choices = [True, False]
    elif choices is None:
        choices = schema.get("enum")
    try:
        if choices is not None:
            return _from_menu(digits, choices)
        if schema.get("format") == "date":
            return _as_date(digits, reader).isoformat()
        if schema.get("format") == "time":
            return time.fromisoformat(digits.zfill(4)).isoformat()
        return reader.read(name, digits, schema)
    except ValueError:
        raise InvalidValue(f"{name}: the digits are no value for it") from None


def _from_menu(digits: str, choices: Sequence[Any]) -> Any:
    """Choices that are numbers are keyed as themselves. For others, 1 is the first."""
    if all(str(choice).isdecimal() for choice in choices):
        return choices[[str(choice) for choice in choices].index(digits)]
    if not 1 <= int(digits) <= len(choices):
        raise ValueError
    return choices[int(digits) - 1]


def _as_date(digits: str, reader: Reader) -> date:
    """Eight digits, in the order in which the call's language writes a date."""
    if len(digits) != len("YYYYMMDD"):
        raise ValueError
    pattern = reader.language.locale.date_formats["short"].pattern
    parts = {}
    for letter in sorted("yMd", key=pattern.index):
        length = 4 if letter == "y" else 2
        parts[letter] = int(digits[:length])
        digits = digits[length:]
    return date(parts["y"], parts["M"], parts["d"])
