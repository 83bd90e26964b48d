"""Checks of one option of a spec. Each `SpecError` says where the mistake is, and how to fix it."""

import inspect
from collections import Counter
from collections.abc import Collection, Iterable
from zoneinfo import ZoneInfo

from pipecat_unmute.errors import SpecError
from pipecat_unmute.values.language import Language


def is_a_count(value: object) -> bool:
    """Whether a value is a whole number above 0."""
    return type(value) is int and value > 0


def check_function(where: str, name: str, function: object) -> None:
    """A function of the state is called, and never awaited."""
    if function is not None and (not callable(function) or inspect.iscoroutinefunction(function)):
        raise SpecError(f"{where}: {name} must be a plain function of the CallState.")


def check_on_enter(where: str, function: object) -> None:
    """An `on_enter` must be something to call."""
    if not (function is None or callable(function)):
        raise SpecError(f"{where}: on_enter must be an async function that takes the call's flows.")


def check_summarizer(where: str, model: object) -> None:
    """A summarizer is known by its method, as no framework can be imported here."""
    if model and not any(hasattr(model, name) for name in ("stream", "run_inference", "chat")):
        raise SpecError(
            f"{where}: summarizer must be a ModelCall, a Pipecat LLM service or a LiveKit LLM."
        )


def freeze(spec: object, where: str, **kinds: tuple[type, ...]) -> None:
    """Make tuples of a spec's lists, which may hold only these kinds of item."""
    for name, allowed in kinds.items():
        items = getattr(spec, name)
        if isinstance(items, str) or not isinstance(items, Collection):
            raise SpecError(f"{where}: {name} must be a list. Write {name}=[...].")
        for item in items:
            if not isinstance(item, allowed):
                wanted = " or ".join(kind.__name__ for kind in allowed)
                raise SpecError(f"{where}: {name} takes {wanted} objects, not {item!r}.")
        object.__setattr__(spec, name, tuple(items))


def check_language(where: str, tag: str) -> None:
    """A language must be one that dates and numbers can be read in."""
    try:
        # The default is known to be good, and looking it up would load Babel.
        if tag != "en":
            Language.of(tag).locale  # noqa: B018
    except Exception:
        raise SpecError(
            f'{where}: unknown language {tag!r}. Use a tag like "es" or "en-GB".'
        ) from None


def check_timezone(where: str, name: str | None) -> None:
    """A timezone must be an IANA name."""
    try:
        if name is not None:
            ZoneInfo(name)
    except KeyError, ValueError, OSError, TypeError:
        raise SpecError(
            f'{where}: unknown timezone {name!r}. Use a name like "Europe/Madrid".'
        ) from None


def check_unique(where: str, kind: str, names: Iterable[str]) -> None:
    """No name may appear twice."""
    for name, count in Counter(names).items():
        if count > 1:
            raise SpecError(f"{where}: the {kind} {name!r} appears twice. Keep one, or rename it.")
