"""Writes a request's tools, and the options for them, as its provider needs."""

from collections.abc import Collection, Mapping
from typing import Any

from pipecat.adapters.llm.schemas.function_schema import FunctionSchema

from pipecat_unmute.hosts.pipecat.quirks import Quirk
from pipecat_unmute.model import Json, Tool

_ONE_CALL = {"type": "auto", "disable_parallel_tool_use": True}


class _Fitted(FunctionSchema):
    """Pipecat's adapters for OpenAI's two formats send what `to_default_dict` gives."""

    def __init__(self, schema: FunctionSchema, form: Json) -> None:
        super().__init__(
            schema.name, schema.description, schema.properties, schema.required, schema.handler
        )
        self._form = form

    def to_default_dict(self) -> Json:
        return self._form


def schema_of(tool: Tool, quirks: Collection[Quirk]) -> FunctionSchema:
    """A built-in tool in Pipecat's form. The rules read a null as no value."""
    parameters = (
        _taking_nulls(tool.parameters) if Quirk.REJECTS_NULLS in quirks else tool.parameters
    )
    required = parameters.get("required", [])
    return FunctionSchema(tool.name, tool.description, parameters["properties"], required)


def fitted(schema: FunctionSchema, quirks: Collection[Quirk]) -> FunctionSchema:
    """Any tool, as a provider with these quirks accepts it."""
    changes: Json = {}
    if Quirk.STRICT_BY_DEFAULT in quirks:
        changes["strict"] = schema.to_default_dict().get("strict", False)
    if Quirk.REJECTS_NULLS in quirks and (names := _optional_but_not_null(schema)):
        nullable = {name: _or_null(schema.properties[name]) for name in names}
        parameters = schema.to_default_dict()["parameters"]
        changes["parameters"] = parameters | {"properties": schema.properties | nullable}
    if Quirk.NO_EMPTY_REQUIRED in quirks and not schema.properties:
        changes["parameters"] = {"type": "object", "properties": {}}
    return _Fitted(schema, schema.to_default_dict() | changes) if changes else schema


def without_added_nulls(arguments: Mapping[str, Any], schema: FunctionSchema) -> Json:
    """A call's arguments less the nulls that only `fitted` allowed, so that defaults apply."""
    names = _optional_but_not_null(schema)
    return {name: v for name, v in arguments.items() if v is not None or name not in names}


def with_tool_options(extra: Json, quirks: Collection[Quirk], *, has_tools: bool) -> Json:
    """A service's `extra` settings for one reply. The app's own `tool_choice` wins."""
    # An early request may be copied from a service whose live request has the option set.
    own = {name: value for name, value in extra.items() if value is not _ONE_CALL}
    if has_tools and Quirk.KEEPS_LAST_CALL in quirks:
        own.setdefault("tool_choice", _ONE_CALL)
    return own


def _taking_nulls(schema: Json) -> Json:
    schema = dict(schema)
    if "items" in schema:
        schema["items"] = _taking_nulls(schema["items"])
    if "anyOf" in schema:
        schema["anyOf"] = [*map(_taking_nulls, schema["anyOf"])]
    if "properties" in schema:
        required = schema.get("required", ())
        schema["properties"] = {
            name: _taking_nulls(inner) if name in required else _or_null(_taking_nulls(inner))
            for name, inner in schema["properties"].items()
        }
    return schema


def _optional_but_not_null(schema: FunctionSchema) -> list[str]:
    optional = (name for name in schema.properties if name not in schema.required)
    return [name for name in optional if not _takes_null(schema.properties[name])]


def _takes_null(schema: Json) -> bool:
    # A type is one name or a list of them.
    return "null" in schema.get("type", ()) or any(map(_takes_null, schema.get("anyOf", ())))


def _or_null(schema: Json) -> Json:
    return {"anyOf": [schema, {"type": "null"}]}
