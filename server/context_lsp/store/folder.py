"""A session's large outputs, checkpoints and search index, which only their owner can read."""

import os
import shutil
from pathlib import Path

from context_lsp.store.failures import storage_failure


class Folder:
    """With no `home`, it has no paths and writes nothing."""

    def __init__(self, home: Path | None, session_id: str) -> None:
        self.path = home / "sessions" / session_id if home else None

    def output_path(self, entry_id: int, part: int) -> str:
        return self.place(f"output-{entry_id}-{part}.txt" if part else f"output-{entry_id}.txt")

    def checkpoint_path(self, number: int) -> str:
        return self.place(f"checkpoint-{number:03}.md")

    def place(self, name: str) -> str:
        return str(self.path / name) if self.path else ""

    def write(self, path: str, text: str) -> None:
        """On disk when it returns, so that no stored event points to a file that is not."""
        if not path:
            return
        try:
            self.create()
            with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(text.encode("utf-8", "backslashreplace"))
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise storage_failure(error, self.path) from None

    def create(self) -> None:
        if self.path:
            for folder in (self.path.parent, self.path):
                folder.mkdir(mode=0o700, exist_ok=True)

    def delete(self) -> None:
        try:
            if self.path and self.path.exists():
                shutil.rmtree(self.path)
        except OSError as error:
            raise storage_failure(error, self.path) from None
