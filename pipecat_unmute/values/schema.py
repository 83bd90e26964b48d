"""JSON schemas of a state's fields, in the subset that every provider accepts."""

from functools import lru_cache
from typing import Annotated, Any

from pydantic import BaseModel, Field
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

from pipecat_unmute.model import Json

Phone = Annotated[str, Field(json_schema_extra={"format": "phone"})]
"""A phone number, saved in E.164 form such as `+14155550123`."""

Email = Annotated[str, Field(json_schema_extra={"format": "email"})]
"""An email address, saved in lower case."""

_FORMAT_HINTS = {
    "date": "YYYY-MM-DD",
    "time": "24-hour HH:MM",
    "date-time": "YYYY-MM-DDTHH:MM",
    "duration": "ISO 8601, such as PT1H30M",
    "phone": "A phone number",
    "email": "An email address",
}
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "pattern")


class _Generator(GenerateJsonSchema):
    """Adds the keywords that this library needs: `past`, `aliases` and `excluded`."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def date_schema(self, schema: core_schema.DateSchema) -> Json:
        # A PastDate turns "Friday" into last Friday.
        return super().date_schema(schema) | {"past": schema.get("now_op") == "past"}

    def datetime_schema(self, schema: core_schema.DatetimeSchema) -> Json:
        return super().datetime_schema(schema) | {"past": schema.get("now_op") == "past"}

    def model_field_schema(self, schema: Any) -> Json:
        # An alias is a name, a path, or a list of paths. Only a path of one name is a key.
        alias = schema.get("validation_alias", [])
        paths = [[alias]] if isinstance(alias, str) else alias
        aliases = [path[0] for path in paths if isinstance(path, list) and len(path) == 1]
        field = self.generate_inner(schema["schema"]) | {"aliases": aliases}
        return field | {"excluded": True} if schema.get("serialization_exclude") else field

    dataclass_field_schema = model_field_schema
    typed_dict_field_schema = model_field_schema

    def decimal_schema(self, schema: core_schema.DecimalSchema) -> Json:
        return {"type": "number"}

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Json:
        # A field that no step assigns may be of any type.
        return {}


@lru_cache(maxsize=256)
def field_schemas(model: type[BaseModel]) -> dict[str, Json]:
    """Each field's schema by field name, with references inlined and `None` left out."""
    whole = model.model_json_schema(by_alias=False, schema_generator=_Generator)
    properties = _inline(whole, whole.get("$defs", {}), frozenset())["properties"]
    return {name: properties.get(name, {}) for name in model.model_fields}


def _inline(schema: Json, definitions: Json, enclosing: frozenset[str]) -> Json:
    """A schema with no `$ref` and no null option. `enclosing` are the references it is inside."""

    def inline(inner: Json) -> Json:
        return _inline(inner, definitions, enclosing)

    schema = dict(schema)
    if reference := schema.pop("$ref", None):
        if reference in enclosing:
            # A model that holds itself would be inlined for ever.
            return {"type": "object"}
        definition = definitions[reference.rpartition("/")[2]]
        return _inline(definition | schema, definitions, enclosing | {reference})
    if options := schema.pop("anyOf", None) or schema.pop("oneOf", None):
        options = [inline(option) for option in options if option.get("type") != "null"]
        if len(options) == 1:
            only_option: Json = options[0]
            return only_option | schema
        return schema | {"anyOf": options}
    if "const" in schema:
        schema["enum"] = [schema.pop("const")]
    if "properties" in schema:
        schema["properties"] = {name: inline(inner) for name, inner in schema["properties"].items()}
    if extra := schema.pop("additionalProperties", None):
        schema["additionalProperties"] = {} if extra is True else inline(extra)
    if schema.get("type") == "array":
        schema["items"] = inline(schema.get("items") or {})
    return schema


def is_secret(schema: Json) -> bool:
    """Whether a field is a `SecretStr` or is excluded from dumps, or holds such a one."""
    if schema.get("format") == "password" or schema.get("excluded"):
        return True
    return any(map(is_secret, inner_schemas(schema)))


def inner_schemas(schema: Json) -> list[Json]:
    """The schemas of a union's options, an object's properties or a list's items."""
    items = [schema["items"]] if "items" in schema else []
    return [*schema.get("anyOf", ()), *schema.get("properties", {}).values(), *items]


def portable(schema: Json) -> Json:
    """Keep the keywords that all providers take, and put the others in the description."""
    kept: Json = {key: schema[key] for key in ("type", "required") if key in schema}
    notes = [schema.get("description"), _FORMAT_HINTS.get(schema.get("format", ""))]
    notes += [f"{key}: {schema[key]}" for key in _BOUNDS if key in schema]
    if choices := [choice for choice in schema.get("enum", ()) if choice is not None]:
        if all(isinstance(choice, str) for choice in choices):
            kept |= {"type": "string", "enum": choices}
        else:
            notes.append(f"One of {choices}")
    if "properties" in schema:
        kept["properties"] = {name: portable(inner) for name, inner in schema["properties"].items()}
    if "items" in schema:
        kept["items"] = portable(schema["items"])
    if "anyOf" in schema:
        kept["anyOf"] = [portable(option) for option in schema["anyOf"]]
    else:
        kept.setdefault("type", "string")
    if description := ". ".join(note.rstrip(".") for note in notes if note):
        kept["description"] = description
    return kept


def strict(schema: Json) -> Json:
    """The form that structured output needs: every property required, and so nullable."""
    if schema.get("type") == "object" and "properties" not in schema:
        # A closed object could hold no keys. Text that holds a JSON object is read as that object.
        notes = filter(None, [schema.get("description"), "A JSON object, written as text"])
        return {"type": "string", "description": ". ".join(notes)}
    schema = dict(schema)
    if "items" in schema:
        schema["items"] = strict(schema["items"])
    if "anyOf" in schema:
        schema["anyOf"] = [strict(option) for option in schema["anyOf"]]
    if schema.get("type") == "object":
        properties = {
            name: {"anyOf": [strict(inner), {"type": "null"}]}
            for name, inner in schema.get("properties", {}).items()
        }
        schema |= {
            "properties": properties,
            "required": [*properties],
            "additionalProperties": False,
        }
    return schema
