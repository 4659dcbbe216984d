"""What was typed, in a file that only its owner can read. Each line of it is one entry, as a JSON string.

The file is read anew for each prompt and rewritten under a lock, so no session can bring back what another has erased.
"""

import fcntl
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from lemmalog.errors import StorageError

_MOST_ENTRIES, _LONGEST_ENTRY = 1000, 10_000


class History:
    def __init__(self, path: Path | str = "~/.lemmalog/repl_history", keep: bool = True) -> None:
        """Unless it is to `keep` them, new entries stay in memory. Erasing always reaches the file."""
        self._path, self._keep = Path(os.path.expanduser(path)), keep
        self._unsaved: list[str] = []

    def entries(self) -> list[str]:
        """Oldest first."""
        with suppress(OSError), self._locked() as file:
            return _read(file) + self._unsaved
        return list(self._unsaved)

    def add(self, entry: str) -> None:
        """After one refusal, entries stay in memory."""
        if not self._keep or len(entry) > _LONGEST_ENTRY:
            self._unsaved.append(entry)
            return
        try:
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with self._locked(os.O_CREAT) as file:
                if (entries := _read(file))[-1:] != [entry]:
                    _write(file, [*entries, entry][-_MOST_ENTRIES:])
        except OSError as error:
            self._keep = False
            self._unsaved.append(entry)
            cause = f"cannot keep the history in {self._path}: {error.strerror}"
            raise StorageError(cause, "check the path, or pass --no-history") from None

    def erase(self, is_tainted: Callable[[str], bool]) -> None:
        self._unsaved = [entry for entry in self._unsaved if not is_tainted(entry)]
        try:
            with suppress(FileNotFoundError, NotADirectoryError), self._locked() as file:
                _write(file, [entry for entry in _read(file) if not is_tainted(entry)])
        except OSError as error:
            cause = f"it is forgotten, but may still be in {self._path}: {error.strerror}"
            raise StorageError(cause, "delete that file") from None

    @contextmanager
    def _locked(self, flags: int = 0) -> Iterator[BinaryIO]:
        with open(os.open(self._path, os.O_RDWR | os.O_NOFOLLOW | flags, 0o600), "r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield file


def _read(file: BinaryIO) -> list[str]:
    entries = []
    for line in file:
        with suppress(ValueError):  # a line that a crash has cut short
            if line.startswith(b'"'):
                entries.append(json.loads(line))
    return entries


def _write(file: BinaryIO, entries: list[str]) -> None:
    os.fchmod(file.fileno(), 0o600)
    file.seek(0)
    file.write("".join(json.dumps(entry, ensure_ascii=False) + "\n" for entry in entries).encode(errors="replace"))
    file.truncate()
