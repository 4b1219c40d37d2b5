from context_lsp.core.message import Call, Media, Message, Part, Result
from context_lsp.formats.fields import without
from context_lsp.formats.gemini.reading import part_list, spelled
from context_lsp.formats.writer import NO_OUTPUT, Changes, arguments_object, edit_blocks, left_out
from context_lsp.protocol.wire import Json


def write(message: Message) -> list[Json]:
    role = "model" if message.role == "assistant" else "user"
    return [{"role": role, "parts": [_part(part) for part in message.parts]}]


def edit(raw: Json, message: Message, changes: Changes) -> Json:
    return raw | {"parts": edit_blocks(blocks(raw), message.parts, changes, _rewrite)}


def blocks(raw: Json) -> list[Json]:
    return part_list(raw.get("parts")) or []


def _rewrite(block: Json, old: Part, new: Part) -> Json:
    written = _part(new)
    if isinstance(old, Call) and isinstance(new, Call):
        key = spelled(block, "functionCall")
        signed = {spelled(block, "thoughtSignature"): new.signature} if new.signature else {}
        return block | {key: block[key] | written["functionCall"]} | signed
    if isinstance(old, Result) and isinstance(new, Result):
        key = spelled(block, "functionResponse")
        answer = block[key] if new.media else without(block[key], "parts")
        fresh = written["functionResponse"]
        if new.text == old.text:
            fresh = without(fresh, "response")
        return block | {key: answer | fresh}
    return written


def _part(part: Part) -> Json:
    if isinstance(part, Call):
        call = {"name": part.name, "args": arguments_object(part.arguments)}
        signed = {"thoughtSignature": part.signature} if part.signature else {}
        return {"functionCall": _with_id(call, part.id), **signed}
    if isinstance(part, Result):
        response = {"error" if part.is_error else "output": part.text or NO_OUTPUT}
        answer = {"name": part.name, "response": response}
        return {"functionResponse": _with_id(answer, part.call_id)}
    if isinstance(part, Media):
        if part.data:
            return {"inlineData": {"mimeType": part.mime_type, "data": part.data}}
        part = left_out(part)
    return {"text": part.text}


def _with_id(holder: Json, call_id: str) -> Json:
    return holder | {"id": call_id} if call_id else holder
