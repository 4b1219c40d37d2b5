"""The largest input that is accepted."""

from context_lsp.protocol.errors import RequestFailedError

MIB = 1024 * 1024
MAX_MESSAGE_BYTES = 64 * MIB
MAX_REQUEST_BYTES = 256 * MIB
MAX_FILE_BYTES = 1024 * MIB
MAX_DEPTH = 200


def check_depth(value: object) -> None:
    """Refuse JSON that is nested too deeply for code that walks it by recursion."""
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
        if not level:
            return
    raise too_deep()


def too_deep() -> RequestFailedError:
    return RequestFailedError(
        "tooLarge", f"The JSON is nested more than {MAX_DEPTH} levels deep. Flatten it."
    )
