"""Reading a workspace's own files, which are not trusted to point anywhere else."""

from pathlib import Path

from context_lsp.core.limits import MIB

LARGEST_FILE = 8 * MIB


class UnusableFileError(Exception):
    """Its text completes a sentence that starts with the file's name."""


def read_inside(root: Path, path: Path) -> str:
    try:
        if not path.resolve().is_relative_to(root):
            raise UnusableFileError("is outside the workspace, and was not read")
        if not path.is_file() or path.stat().st_size > LARGEST_FILE:
            raise UnusableFileError(f"is not a file of at most {LARGEST_FILE // MIB} MiB")
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeError:
        raise UnusableFileError("is not UTF-8. Save it as UTF-8") from None
    except (OSError, RuntimeError, ValueError) as error:
        raise UnusableFileError(f"cannot be read: {getattr(error, 'strerror', error)}") from None
    if "\0" in text:
        raise UnusableFileError("has NUL characters, as UTF-16 does. Save it as UTF-8")
    return text
