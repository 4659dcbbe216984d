"""A data folder: one file for each space, and one process that owns them all."""

import fcntl
import hashlib
import os
import re
import secrets
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from lemmalog.address import OWNER
from lemmalog.errors import StorageError
from lemmalog.storage.database import Database, Header, about, damage, sync

SUFFIX = ".space"
FLOOR = "first-epoch"
_LOCK_PATIENCE = 2.0  # the workers of a daemon that was killed take a moment to follow it


def lock(folder: Path, addresses: Iterable[str] = ()) -> int:
    """Make the folder if need be, and own it until the returned descriptor and its copies are closed.

    A daemon leaves its `addresses` there, for the commands that are given only the folder.
    """
    with about(folder), ExitStack() as stack:
        for missing in reversed([path for path in (folder, *folder.parents) if not path.exists()]):
            missing.mkdir(0o700, exist_ok=True)
            sync(missing.parent)
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        stack.callback(os.close, descriptor)
        deadline = time.monotonic() + _LOCK_PATIENCE
        while time.monotonic() < deadline:
            with suppress(BlockingIOError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _sign(folder / OWNER, sorted(addresses))
                stack.pop_all()
                return descriptor
            time.sleep(0.01)
    fix = "close it there first; to share it, run `lemmalog serve --data` on it and use `lemmalog.connect`"
    raise StorageError(f"{folder} is open elsewhere", fix)


def _sign(path: Path, addresses: list[str]) -> None:
    with suppress(OSError):  # a full disk must not keep anyone from reading
        path.unlink(missing_ok=True)
        if addresses:
            path.touch(0o600)
            path.write_text("\n".join(addresses))


def file_of(folder: Path, name: str) -> Path:
    """Any name gives a plain file name, which differs from all others in more than letter case."""
    readable = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:40] or "space"
    return folder / f"{readable}-{hashlib.sha256(name.encode()).hexdigest()[:24]}{SUFFIX}"


def new_instance() -> str:
    return secrets.token_hex(8)


def read_header(path: Path) -> Header:
    """Of a file in a folder that the caller owns."""
    with about(path), Database(path, "owned") as database:
        header = database.header()
    check_file_name(path, header)
    return header


def check_file_name(path: Path, header: Header) -> None:
    if path.stem != (proper := file_of(path.parent, header.name)).stem:
        cause = f"{path} holds the space {header.name!r}, whose file is {proper.with_suffix(path.suffix).name}"
        raise StorageError(cause, "give it that name or, if it is a copy, move it out of the folder")


def read_floor(folder: Path) -> int:
    """The epoch at which new spaces start: after a restore, one above all that the lost folder can have used."""
    path = folder / FLOOR
    text = path.read_bytes().strip() if path.exists() else b"0"
    if not text.isdigit() or len(text) > 18:
        raise damage(path, "it is not a number")
    return int(text)


def headers(folder: Path) -> list[Header]:
    """Of the spaces that exist."""
    return [header for header in map(read_header, sorted(folder.glob(f"*{SUFFIX}"))) if not header.dropped]
