"""Keeps secrets out of lines and events. A secret is a `SecretStr` or an excluded field."""

from collections.abc import Collection, Mapping
from dataclasses import fields, is_dataclass
from functools import lru_cache
from typing import Any

from pydantic import BaseModel, RootModel, Secret, SecretStr

from pipecat_unmute.values.language import squash
from pipecat_unmute.values.schema import field_schemas, is_secret

HIDDEN = "(hidden)"
"""What a tool's result holds in place of a secret."""


@lru_cache(maxsize=256)
def secret_fields(model: type[BaseModel]) -> frozenset[str]:
    """The fields of a state's model that are secret, or that hold a secret."""
    schemas = field_schemas(model)
    excluded = {name for name, field in model.model_fields.items() if field.exclude}
    return frozenset(name for name in schemas if name in excluded or is_secret(schemas[name]))


def excluded_fields(value: object) -> set[str]:
    """The fields that a pydantic model or dataclass leaves out of its dumps."""
    known = getattr(type(value), "__pydantic_fields__", {})
    return {name for name, field in known.items() if field.exclude}


def sayable(value: Any) -> Any:
    """A value with None in place of each secret in it. Its other parts keep their types."""
    if hasattr(value, "get_secret_value") or (isinstance(value, str) and value == HIDDEN):
        return None
    if isinstance(value, RootModel):
        return sayable(value.root)
    if isinstance(value, BaseModel | Mapping):
        parts = dict(value)
    elif is_dataclass(value):
        parts = {field.name: getattr(value, field.name) for field in fields(value)}
    elif isinstance(value, list | tuple):
        return [sayable(item) for item in value]
    elif isinstance(value, set | frozenset):
        return {item for item in value if sayable(item) is not None}
    else:
        return value
    excluded = excluded_fields(value)
    return {name: None if name in excluded else sayable(part) for name, part in parts.items()}


def masked(values: Mapping[str, Any], secret_names: Collection[str]) -> Mapping[str, Any]:
    """Values with each secret in one of pydantic's wrappers, which print and dump as stars."""
    if not secret_names:
        return values
    # A model's own arguments may spell a name in another way.
    secret = set(map(squash, secret_names))
    return {
        name: _wrapped(value) if squash(str(name)) in secret else value
        for name, value in values.items()
    }


def _wrapped(value: object) -> object:
    if value is None or hasattr(value, "get_secret_value"):
        return value
    return SecretStr(value) if isinstance(value, str) else Secret(value)
