"""`{{variable}}` and `{{variable.part}}` in prompts and lines."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import is_dataclass
from typing import Any, Literal

# A mistyped name matches too, so that the spec's check reports it and it is never read aloud.
_PLACEHOLDER = re.compile(r"\{\{\s*([^\W\d][^{}:\n]*)\}\}")


def names(*templates: str | Literal[False] | None) -> frozenset[str]:
    """The variables that templates read."""
    return frozenset(path[0] for text in templates for path in paths(text))


def paths(template: str | Literal[False] | None) -> frozenset[tuple[str, ...]]:
    """What a template reads, each as a variable and then its parts."""
    return frozenset(tuple(_keys(path)) for path in _PLACEHOLDER.findall(template or ""))


def fixed_parts(template: str) -> list[str]:
    """The text before, between and after a template's values."""
    # `split` also returns each placeholder's name, at the odd places.
    return _PLACEHOLDER.split(template)[::2]


def render(template: str, values: Mapping[str, Any], show: Callable[[Any], str]) -> str:
    """Fill a template in one pass, so that a value is never read as a template."""
    return _PLACEHOLDER.sub(lambda found: show(dig(values, _keys(found[1]))), template)


def without(template: str, hidden: Collection[str]) -> str:
    """A template that no longer reads some variables."""
    return _PLACEHOLDER.sub(
        lambda found: "" if _keys(found[1])[0] in hidden else found[0], template
    )


def as_names(template: str) -> str:
    """A template with each value's name in its place, as in "<day>"."""
    return _PLACEHOLDER.sub(lambda found: f"<{found[1].strip()}>", template)


def dig(value: Any, path: Iterable[str | int]) -> Any:
    """What sits at a path in dicts, lists and models, or None."""
    for key in path:
        if hasattr(value, "model_fields_set") or is_dataclass(value):
            value = getattr(value, "__dict__", None)
        if isinstance(value, Mapping):
            value = value.get(key)
        elif isinstance(value, list | tuple) and re.fullmatch(r"-?[0-9]{1,9}", str(key)):
            index = int(key)
            if not -len(value) <= index < len(value):
                return None
            value = value[index]
        else:
            return None
    return value


def _keys(path: str) -> list[str]:
    return [key.strip() for key in path.split(".")]
