"""A message's parts are, in order: its thinking, content, images and calls."""

from context_lsp.core.message import Call, Media, Message, Part, Reasoning, Role, Text
from context_lsp.formats.content import result_of
from context_lsp.formats.fields import (
    arguments_text,
    as_list,
    as_object,
    objects,
    optional_string,
    role_of,
    string,
    wrong_type,
)
from context_lsp.protocol.wire import Json

ROLES: dict[str, Role] = {
    "system": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
}
# Ollama takes bare base64, whose first characters give the file's type away.
_IMAGE_TYPES = {"/9j/": "image/jpeg", "R0lG": "image/gif", "UklG": "image/webp"}


def read_message(raw: Json, where: str) -> Message:
    role = role_of(raw, ROLES, where)
    parts: list[Part] = []
    if role == "assistant" and (thinking := optional_string(raw, "thinking", where)):
        parts.append(Reasoning(thinking))
    if content := optional_string(raw, "content", where):
        parts.append(Text(content))
    for index, image in enumerate(as_list(raw.get("images"), f"{where}.images")):
        if not isinstance(image, str):
            raise wrong_type(image, "a base64 string", f"{where}.images[{index}]")
        parts.append(Media("image", _IMAGE_TYPES.get(image[:4], "image/png"), image))
    if role == "tool":
        name = optional_string(raw, "tool_name", where) or optional_string(raw, "name", where)
        return Message(role, (result_of(optional_string(raw, "tool_call_id", where), parts, name),))
    if role == "assistant":
        parts += [_call(*call) for call in objects(raw.get("tool_calls"), f"{where}.tool_calls")]
    return Message(role, tuple(parts))


def _call(call: Json, where: str) -> Call:
    inside = f"{where}.function"
    function = as_object(call.get("function"), inside)
    return Call(
        optional_string(call, "id", where),
        string(function, "name", inside),
        arguments_text(function, "arguments", inside),
    )
