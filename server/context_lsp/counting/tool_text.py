"""Tool definitions and output schemas, as the text that a provider makes of them."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from context_lsp.core.request import Function
from context_lsp.protocol.wire import Json

_SCALARS = {"integer": "number", "number": "number", "string": "string", "boolean": "boolean"}
_DEEPEST = 12


def as_typescript(function: Function) -> str:
    """OpenAI shows its models each function as a type in a namespace."""
    schema = function.schema or {}
    takes = f"_: {_Declarer(schema).object(schema, 0)}" if _properties(schema) else ""
    return f"{_comment(function.description)}type {function.name} = ({takes}) => any;\n\n"


def as_json(function: Function) -> str:
    described = {"description": function.description} if function.description else {}
    definition = {**described, "name": function.name, "parameters": function.schema or {}}
    return json.dumps(definition, ensure_ascii=False)


def as_words(function: Function) -> str:
    """Gemini counts names, descriptions and values, and the JSON around them by the keyword."""
    return " ".join([function.name, function.description, *schema_words(function.schema)])


STYLES: dict[str, Callable[[Function], str]] = {
    "typescript": as_typescript,
    "json": as_json,
    "words": as_words,
}


def schema_words(schema: Any) -> Iterator[str]:
    if isinstance(schema, list):
        for element in schema:
            yield from schema_words(element)
    elif isinstance(schema, dict):
        for key, value in schema.items():
            if key == "properties" and isinstance(value, dict):
                yield from value
                yield from schema_words(list(value.values()))
            else:
                yield from schema_words(value)
    elif isinstance(schema, str):
        yield schema.lower() if schema.isupper() else schema


def count_fields(schema: Any) -> int:
    if isinstance(schema, list):
        return sum(map(count_fields, schema))
    if not isinstance(schema, dict):
        return 0
    return len(_properties(schema)) + sum(map(count_fields, schema.values()))


def count_keywords(schema: Any) -> int:
    """Those that say something. Providers drop the empty ones."""
    if isinstance(schema, list):
        return sum(map(count_keywords, schema))
    if not isinstance(schema, dict):
        return 0
    fields = list(_properties(schema).values())
    others = [value for key, value in schema.items() if key != "properties"]
    return sum(map(bool, schema.values())) + count_keywords(fields + others)


def strip_schema(schema: Any, keys: tuple[str, ...]) -> Any:
    """The schema without these keywords. A property may have the name of one, and stays."""
    if isinstance(schema, list):
        return [strip_schema(element, keys) for element in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: {name: strip_schema(each, keys) for name, each in value.items()}
        if key == "properties" and isinstance(value, dict)
        else strip_schema(value, keys)
        for key, value in schema.items()
        if key not in keys
    }


class _Declarer:
    def __init__(self, root: Json) -> None:
        definitions = root.get("$defs") or root.get("definitions")
        self._definitions = dict(definitions) if isinstance(definitions, dict) else {}

    def object(self, schema: Json, depth: int) -> str:
        required = schema.get("required")
        lines = []
        for name, field in _properties(schema).items():
            field = field if isinstance(field, dict) else {}
            optional = "" if isinstance(required, list) and name in required else "?"
            default = field.get("default")
            remark = "" if default is None else f" // default: {default}"
            title = f"// {field['title']}\n//\n" if field.get("title") else ""
            lines.append(
                f"{title}{_comment(field.get('description'))}"
                f"{name}{optional}: {self._type(field, depth + 1)},{remark}\n"
            )
        return f"{{\n{''.join(lines)}}}"

    def _type(self, schema: Any, depth: int) -> str:
        if not isinstance(schema, dict) or depth > _DEEPEST:
            return "any"
        if "$ref" in schema:
            # Each is spelled out once, so that no schema can multiply itself.
            name = str(schema["$ref"]).rpartition("/")[2]
            return self._type(self._definitions.pop(name, None), depth + 1)
        if isinstance(values := schema.get("enum"), list):
            return " | ".join(json.dumps(value, ensure_ascii=False) for value in values)
        if isinstance(options := schema.get("anyOf") or schema.get("oneOf"), list):
            return " | ".join(self._type(option, depth + 1) for option in options)
        kind = schema.get("type")
        if isinstance(kind, list):
            kinds = dict.fromkeys(map(str, kind))
            return " | ".join(self._type(schema | {"type": each}, depth + 1) for each in kinds)
        if kind == "array":
            return f"{self._type(schema.get('items'), depth + 1)}[]"
        if kind == "object":
            return self.object(schema, depth) if _properties(schema) else "object"
        return "null" if kind == "null" else _SCALARS.get(str(kind), "any")


def _properties(schema: Json) -> Json:
    properties = schema.get("properties")
    return properties if isinstance(properties, dict) else {}


def _comment(text: object) -> str:
    return "".join(f"// {line}\n" for line in str(text).strip().split("\n")) if text else ""
