"""An event as plain data, for spans and for the client."""

import re
from dataclasses import fields

from pydantic_core import to_jsonable_python

from pipecat_unmute.events import Event
from pipecat_unmute.model import Json


def report(event: Event, *, values: bool) -> Json:
    """The event's name and fields. Without `values`, caller data gives way to field names."""
    data = {"event": re.sub(r"(?<=.)(?=[A-Z])", "_", type(event).__name__).lower()}
    data |= {f.name: getattr(event, f.name) for f in fields(event) if f.repr or values}
    if hasattr(event, "values"):
        data["fields"] = [*event.values]  # type: ignore[assignment]
    result: Json = to_jsonable_python(data, fallback=str)
    return result
