from context_lsp.core.message import Call, Media, Message, Part, Result, Text
from context_lsp.formats.chat.writing import json_arguments
from context_lsp.formats.responses.reading import call_id_key, read_content
from context_lsp.formats.writer import (
    NO_OUTPUT,
    Changes,
    data_url,
    edit_blocks,
    is_portable,
    left_out,
    result_content,
)
from context_lsp.protocol.wire import Json

# A computer call can be answered by nothing but a picture. This one has a single pixel.
_BLANK_SCREEN = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGP4DwABAQEA"
    "sTj2FAAAAABJRU5ErkJggg=="
)


def write(message: Message) -> list[Json]:
    if results := message.results:
        return [write_result(result, "function_call") for result in results]
    role = message.role
    blocks = [_block(part, role) for part in message.parts if type(part) is not Call]
    plain = all("text" in block for block in blocks)
    content = "\n".join(block["text"] for block in blocks) if plain else blocks
    calls = [
        {
            "type": "function_call",
            "call_id": call.id,
            "name": call.name,
            "arguments": json_arguments(call),
        }
        for call in message.calls
    ]
    return [{"role": role, "content": content}, *calls] if blocks else calls


def write_result(result: Result, call_type: str) -> Json:
    """Each kind of call has its own kind of output."""
    text = result.text or NO_OUTPUT
    output: object = text
    if call_type == "computer_call":
        output = {"type": "computer_screenshot", "image_url": _BLANK_SCREEN}
    elif call_type == "shell_call":
        outcome = {"type": "exit", "exit_code": int(result.is_error)}
        output = [{"stdout": text, "stderr": "", "outcome": outcome}]
    elif result.media:
        output = [_block(Text(text), "user"), *(_block(media, "user") for media in result.media)]
    raw = {"type": f"{call_type}_output", "call_id": result.call_id, "output": output}
    if call_type == "apply_patch_call":
        raw["status"] = "failed" if result.is_error else "completed"
    return raw


def edit(raw: Json, message: Message, changes: Changes) -> Json:
    old, new = message.parts[0], changes.get(0)
    if isinstance(old, Result) and isinstance(new, Result):
        if (old.text, old.media) != (new.text, new.media):
            output = write_result(new, raw["type"].removesuffix("_output"))["output"]
            if new.media and isinstance(raw["output"], list):
                output = result_content(raw["output"], new, "input_text", read_content)
            raw = raw | {"output": output}
        return raw | {call_id_key(raw): new.call_id} if new.call_id else raw
    if isinstance(old, Call) and isinstance(new, Call):
        key = {"function_call": "arguments", "custom_tool_call": "input"}.get(raw["type"])
        changed = {key: new.arguments} if key and new.arguments != old.arguments else {}
        return raw | {"call_id": new.id} | changed
    if raw.get("type") not in (None, "message") or "role" not in raw:
        return {"role": message.role, "content": new.text if isinstance(new, Text) else ""}
    if isinstance(content := raw["content"], str):
        return raw | {"content": new.text if isinstance(new, Text) else ""}
    role = message.role
    blocks = edit_blocks(content, message.parts, changes, lambda _, __, part: _block(part, role))
    return raw | {"content": blocks}


def _block(part: Part, role: str) -> Json:
    if isinstance(part, Media):
        if role == "user" and part.kind == "image" and is_portable(part):
            detail = part.detail or "auto"
            return {"type": "input_image", "image_url": data_url(part), "detail": detail}
        if role == "user" and part.data and part.mime_type == "application/pdf":
            return {"type": "input_file", "filename": "file.pdf", "file_data": data_url(part)}
        part = left_out(part)
    text = "" if isinstance(part, Call) else part.text
    if role == "assistant":
        return {"type": "output_text", "text": text, "annotations": []}
    return {"type": "input_text", "text": text}
