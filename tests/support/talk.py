"""Small conversations, in `openai-chat` unless a format is given."""

import json
import random

WORDS = (  # noqa: SIM905
    "the parser reads each line and keeps a small table of what it has seen so that later "
    "steps can look values up again while tests check every branch for errors in time"
).split()
SUMMARY = "# A short title\n## Goal\n- Finish the work.\n## Work done\n- Some steps were taken."


def filler(tokens, seed=0):
    return " ".join(random.Random(seed).choices(WORDS, k=tokens))


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def call(*ids, name="read", **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    calls = [{"id": each, "type": "function", "function": function} for each in ids]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def result(call_id, text):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def turns(count, tokens=200, start=0):
    return [
        message
        for number in range(start, start + count)
        for message in (user(f"Question {number}?"), assistant(filler(tokens, number)))
    ]


def steps(count, tokens=200, start=0):
    return [
        message
        for n in range(start, start + count)
        for message in (call(f"c{n}", path=f"file{n}"), result(f"c{n}", filler(tokens, n)))
    ]


def tool(name, description="Does a thing."):
    schema = {"type": "object", "properties": {"path": {"type": "string"}}}
    function = {"name": name, "description": description, "parameters": schema}
    return {"type": "function", "function": function}


def text_in(value):
    """Every string in a body."""
    if isinstance(value, dict | list):
        return "\n".join(map(text_in, value.values() if isinstance(value, dict) else value))
    return value if isinstance(value, str) else ""


def without_cache_marks(value):
    if isinstance(value, dict):
        return {k: without_cache_marks(v) for k, v in value.items() if k != "cache_control"}
    return list(map(without_cache_marks, value)) if isinstance(value, list) else value


def spell_body(format, history):
    key = {"openai-responses": "input", "gemini": "contents"}.get(format, "messages")
    return {key: history}


def spell_user(format, text):
    return [{"role": "user", "parts": [{"text": text}]} if format == "gemini" else user(text)]


def spell_reply(format, text, ids=(), thinks=False):
    if format == "openai-responses":
        thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "SIGNED"}
        calls = [
            {"type": "function_call", "call_id": each, "name": "read", "arguments": "{}"}
            | ({"id": f"fc_{each}"} if thinks else {})
            for each in ids
        ]
        return [*[thought] * thinks, *[assistant(text)] * bool(text), *calls]
    if format == "anthropic":
        thought = {"type": "thinking", "thinking": "Hmm.", "signature": "SIGNED"}
        calls = [{"type": "tool_use", "id": each, "name": "read", "input": {}} for each in ids]
        content = [*[thought] * thinks, {"type": "text", "text": text}, *calls]
        return [{"role": "assistant", "content": content}]
    if format == "gemini":
        calls = [{"functionCall": {"name": f"read_{len(each)}", "args": {}}} for each in ids]
        parts = [*[{"text": text}] * bool(text), *calls]
        if parts and thinks:
            parts[0] = parts[0] | {"thoughtSignature": "SIGNED"}
        return [{"role": "model", "parts": parts}]
    if format == "ollama":
        calls = [{"function": {"name": f"read_{len(each)}", "arguments": {}}} for each in ids]
        return [assistant(text) | {"tool_calls": calls} | ({"thinking": "Hmm."} if thinks else {})]
    return [call(*ids) | {"content": text or None}]


def spell_results(format, ids, text, beside=""):
    if format == "anthropic":
        blocks = [{"type": "tool_result", "tool_use_id": each, "content": text} for each in ids]
        return [user([*[{"type": "text", "text": beside}] * bool(beside), *blocks])]
    if format == "gemini":
        answers = [{"name": f"read_{len(each)}", "response": {"output": text}} for each in ids]
        parts = [{"functionResponse": answer} for answer in answers]
        return [{"role": "user", "parts": parts + [{"text": beside}] * bool(beside)}]
    if format == "ollama":
        return [{"role": "tool", "tool_name": f"read_{len(each)}", "content": text} for each in ids]
    if format == "openai-responses":
        return [{"type": "function_call_output", "call_id": each, "output": text} for each in ids]
    return [result(each, text) for each in ids]
