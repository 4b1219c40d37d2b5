"""A message has one part for each of its `parts`."""

from context_lsp.core.message import Call, Media, Message, Part, Reasoning, Result, Role, Text
from context_lsp.formats.content import kind_of, other
from context_lsp.formats.fields import (
    arguments_text,
    as_object,
    json_text,
    objects,
    optional_string,
    role_of,
    string,
)
from context_lsp.formats.gemini.keys import lookup, part_list, spelled
from context_lsp.protocol.errors import InvalidParamsError
from context_lsp.protocol.wire import Json

ROLES: dict[str, Role] = {
    "user": "user",
    "model": "assistant",
    "function": "user",
    "tool": "user",
    "system": "system",
}
# A response must be an object, so clients wrap a tool's text in one of these keys.
TEXT_KEYS = ("output", "result", "content", "error", "response", "return_value", "text")


def read_message(raw: Json, where: str) -> Message:
    if "parts" not in raw and "content" in raw:
        raise InvalidParamsError(f"{where}.parts", "is required; Gemini has no `content`")
    parts = read_parts(raw.get("parts"), f"{where}.parts")
    role: Role
    if optional_string(raw, "role", where):
        role = role_of(raw, ROLES, where)
    else:
        role = "assistant" if any(isinstance(part, Call) for part in parts) else "user"
    for index, part in enumerate(parts):
        if isinstance(part, Call) and role != "assistant":
            raise InvalidParamsError(f"{where}.parts[{index}]", "a call belongs in the model role")
        if isinstance(part, Result) and role != "user":
            raise InvalidParamsError(
                f"{where}.parts[{index}]", "a function's response belongs in the user role"
            )
    return Message("tool" if any(isinstance(part, Result) for part in parts) else role, parts)


def read_parts(value: object, where: str) -> tuple[Part, ...]:
    return tuple(_part(*part) for part in objects(part_list(value), where))


def _part(part: Json, where: str) -> Part:
    signature = optional_string(part, spelled(part, "thoughtSignature"), where)
    if (value := part.get(key := spelled(part, "functionCall"))) is not None:
        call = as_object(value, where := f"{where}.{key}")
        name, arguments = string(call, "name", where), arguments_text(call, "args", where)
        return Call(optional_string(call, "id", where), name, arguments, signature)
    if (value := part.get(key := spelled(part, "functionResponse"))) is not None:
        return _result(as_object(value, f"{where}.{key}"), f"{where}.{key}")
    if part.get("text") is not None:
        text = string(part, "text", where)
        return Reasoning(text, signature) if part.get("thought") is True else Text(text)
    for name in ("inlineData", "fileData"):
        if (value := part.get(key := spelled(part, name))) is not None:
            return _media(as_object(value, f"{where}.{key}"), f"{where}.{key}")
    kinds = [key for key, value in part.items() if isinstance(value, dict)]
    if kinds:
        return other(kinds[0], part)
    return Reasoning("", signature) if signature else Text("")


def _media(source: Json, where: str) -> Media:
    mime_type = optional_string(source, spelled(source, "mimeType"), where)
    data = optional_string(source, "data", where)
    url = optional_string(source, spelled(source, "fileUri"), where)
    return Media(kind_of(mime_type), mime_type, data, url)


def _result(answer: Json, where: str) -> Result:
    response = answer.get("response")
    attached = read_parts(lookup(answer, "parts"), f"{where}.parts")
    return Result(
        optional_string(answer, "id", where),
        _response_text(response),
        string(answer, "name", where),
        isinstance(response, dict) and bool(response.get("error")),
        tuple(part for part in attached if isinstance(part, Media)),
    )


def _response_text(response: object) -> str:
    if isinstance(response, dict) and len(response) == 1:
        [(key, value)] = response.items()
        if key in TEXT_KEYS and isinstance(value, str):
            return value
    if isinstance(response, str):
        return response
    return json_text({} if response in (None, []) else response)
