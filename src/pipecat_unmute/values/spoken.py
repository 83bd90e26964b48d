"""Turns the ordinary spellings of a value into its one clean form, guided by its schema."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

from pydantic_core import from_json

from pipecat_unmute.models.protocol import Json
from pipecat_unmute.values.dates import read_date, read_time
from pipecat_unmute.values.language import Language, fold


class InvalidValue(ValueError):
    """A value that does not fit its field. The message names the field and the reason."""


def is_absent(value: object) -> bool:
    """Whether a value stands for no value. Models fill fields they must not with these."""
    return value is None or (isinstance(value, str) and value.strip().lower() in ("", "null"))


@dataclass(frozen=True)
class Reader:
    """Reads values in a language, on a day."""

    language: Language
    today: date

    def read(self, name: str, value: Any, schema: Json) -> Any:
        """The clean JSON form of `value`. What it cannot improve is left for pydantic to judge."""
        if options := schema.get("anyOf"):
            return self._read_either(name, value, options)
        kind = schema.get("type")
        if kind in ("array", "object") and isinstance(value, str) and value.lstrip()[:1] in "[{":
            with suppress(ValueError):
                value = from_json(value)
        if kind == "array":
            items = value if isinstance(value, list) else _listed(value, schema["items"])
            return [self.read(name, item, schema["items"]) for item in items if not is_absent(item)]
        if isinstance(value, Mapping) and (properties := schema.get("properties")):
            return {
                key: self.read(f"{name}.{key}", inner, properties.get(key, {}))
                for key, inner in value.items()
                if not is_absent(inner)
            }
        if isinstance(value, bool) and kind in ("integer", "number"):
            raise InvalidValue(f"{name}: it must be a number")
        if kind == "string" and type(value) is int:
            value = str(value)
        if not isinstance(value, str):
            return value
        try:
            return self._read_text(value.strip(), schema)
        except (ValueError, ArithmeticError) as error:
            raise InvalidValue(f"{name}: {str(error).rstrip('.')}") from None

    def _read_either(self, name: str, value: Any, options: list[Json]) -> Any:
        # Free text is the last resort of a union, as it would take everything.
        errors = []
        for option in sorted(options, key=lambda option: option.keys() <= {"type", "title"}):
            if isinstance(value, list) != (option.get("type") == "array"):
                continue
            if isinstance(value, Mapping) and value.keys() - option.get("properties", value).keys():
                continue
            try:
                return self.read(name, value, option) if _is_guided(option, value) else value
            except InvalidValue as error:
                errors.append(error)
        if errors:
            raise errors[0]
        return value

    def _read_text(self, text: str, schema: Json) -> Any:
        if "enum" in schema:
            return self._choice(text, schema["enum"])
        match schema.get("format") or schema.get("type"):
            case "date":
                return read_date(text, self.language, self.today, past=schema.get("past", False))
            case "time":
                return read_time(text, self.language, self.today)
            case "phone":
                return self._phone(text)
            case "email":
                return self._email(text)
            case "integer" | "number":
                return self._number(text)
            case "boolean":
                word = fold(text).strip(".!")
                return True if word in self.language.words.yes else word
        return text

    def _choice(self, text: str, choices: list[Any]) -> Any:
        if text in choices:
            return text
        # The looser spelling comes second, so that "A+" and "A-" stay apart.
        for noise in (r"[\s_]+|\.$", r"[\W_]+"):
            said, *known = (
                re.sub(noise, "", self.language.with_digits(str(c))) for c in (text, *choices)
            )
            if said and known.count(said) == 1:
                return choices[known.index(said)]
        raise ValueError(f"it must be one of: {', '.join(map(str, choices))}")

    def _number(self, text: str) -> Any:
        from babel import numbers

        if not re.fullmatch(r"-?\d+", text):
            text = re.sub(r"(?<=\d)[ _](?=\d{3}\b)", "", fold(text))
            text = self.language.with_digits(text).strip("$€£ ").rstrip(".")
        readings = {Decimal(text)} if re.fullmatch(r"-?\d+(\.\d+)?", text) else set()
        if re.fullmatch(r"-?\d+([.,]\d+)+", text):
            with suppress(numbers.NumberFormatError):
                readings.add(numbers.parse_decimal(text, self.language.locale, strict=True))
        if len(readings) != 1:
            cause = "its separator could mark thousands or decimals" if readings else "not a number"
            raise ValueError(f"{cause}. Give it as a JSON number")
        number = readings.pop()
        return int(number) if number == number.to_integral_value() else str(number)

    def _phone(self, text: str) -> str:
        import phonenumbers

        text = self._with_symbols(self.language.with_digits(text))
        for word, count in self.language.words.repeats.items():
            text = re.sub(rf"\b{word} (\d)", r"\1" * count, text)
        # The parser would dial letters, or drop an extension, and so change the number.
        if not re.search(r"[^\W\d_]|#", text):
            with suppress(phonenumbers.NumberParseException):
                number = phonenumbers.parse(re.sub(r"[^\d+]", "", text), self.language.region)
                length = phonenumbers.is_possible_number_with_reason(number)
                if length == phonenumbers.ValidationResult.IS_POSSIBLE:
                    return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)
        raise ValueError("it is not a whole phone number. Give only its digits, with the area code")

    def _email(self, text: str) -> str:
        from email_validator import validate_email

        address = self._with_symbols(text.lower()).removeprefix("mailto:")
        address = "".join(address.split()).strip("<>.,")
        return validate_email(address, check_deliverability=False).normalized

    def _with_symbols(self, text: str) -> str:
        for word, symbol in self.language.words.symbols.items():
            spelled = word.replace("o", "[oó]").replace("a", "[aá]")
            text = re.sub(rf"(?<!\S)[(\[]?{spelled}[)\]]?(?!\S)", symbol, text)
        return text


def _is_guided(schema: Json, value: object) -> bool:
    return isinstance(value, list | Mapping) or bool(schema.keys() & {"format", "enum"})


def _listed(value: object, item: Json) -> list[Any]:
    if isinstance(value, str) and "enum" in item and value not in item["enum"]:
        return re.split(r"[,;]", value)
    return [value]
