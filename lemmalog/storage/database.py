"""The SQLite file of one space: a row that describes it, and numbered entries that are checked as they are read."""

from __future__ import annotations

import os
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from lemmalog.errors import StorageError
from lemmalog.limits import FOREVER

FORMAT = 1
_APPLICATION = int.from_bytes(b"Lmlg")
_PART_BYTES = 16 << 20
_SETTINGS = """
    PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = OFF; PRAGMA journal_size_limit = 4194304;
"""
_SCHEMA = f"""
    PRAGMA auto_vacuum = INCREMENTAL;
    PRAGMA application_id = {_APPLICATION};
    PRAGMA user_version = {FORMAT};
    CREATE TABLE space (name, instance, bare, manual, dropped, earliest, start, erasing, shards, due, crc);
    CREATE TABLE checkpoint (id INTEGER PRIMARY KEY, epoch, size, last, crc, data);
    CREATE TABLE log (id INTEGER PRIMARY KEY, epoch, size, last, crc, data);
    PRAGMA journal_mode = WAL;
"""

Table = Literal["checkpoint", "log"]


class Header(NamedTuple):
    name: str
    instance: str
    """Changes when the space is replaced by a restore, or by a new one of the same name."""
    bare: int
    manual: int
    dropped: int
    earliest: int
    """The log holds every transaction after this epoch."""
    start: int
    """The id of the first entry of the log that comes after the checkpoint."""
    erasing: int = 0
    """Whether the file may still hold what an erasure removed."""
    shards: int = 1
    due: int = FOREVER
    """When the clock would next change a row, as of the last time that a daemon unloaded the space."""


class Entry(NamedTuple):
    id: int
    epoch: int
    size: int
    data: bytes


def damage(path: Path, what: str) -> StorageError:
    return StorageError(f"{path} is damaged: {what}", "restore the folder from a backup; the file was left as it is")


@contextmanager
def about(path: Path) -> Iterator[None]:
    """Turn the failures of SQLite and of the file system into errors that name the path."""
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        raise failure(path, error) from None


def failure(path: Path, error: sqlite3.Error | OSError) -> StorageError:
    code = getattr(error, "sqlite_errorname", "")
    if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")) or code == "SQLITE_ERROR":
        return damage(path, str(error))
    cause = getattr(error, "strerror", None) or error
    return StorageError(
        f"cannot use {path}: {cause}", "check that the disk has room, and that this user may write there"
    )


def sync(path: Path) -> None:
    """Make a file, or the names in a folder, durable."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def creating(path: Path) -> Iterator[Path]:
    """A private, empty file to fill, which then takes the path's place. A file at the path is thus never half made."""
    draft = path.with_suffix(".draft")
    for stale in (draft, *(Path(f"{base}{end}") for base in (path, draft) for end in ("-wal", "-shm", "-journal"))):
        stale.unlink(missing_ok=True)
    draft.touch(0o600)
    try:
        yield draft
        sync(draft)
        draft.replace(path)
        sync(path.parent)
    finally:
        draft.unlink(missing_ok=True)


class Database:
    """`access` is "write", "read", or "owned" to read a file that nothing writes meanwhile, without touching it."""

    def __init__(self, path: Path, access: Literal["write", "read", "owned"]) -> None:
        self.path = path
        untouched = access == "owned" and not os.path.exists(f"{path}-wal")
        options = "mode=rw" if access == "write" else "immutable=1" if untouched else "mode=ro"
        self.sql = sqlite3.connect(
            f"{path.as_uri()}?{options}", uri=True, isolation_level=None, check_same_thread=False
        )
        if access == "write":
            with ExitStack() as stack:
                stack.callback(self.sql.close)
                self.sql.executescript(_SETTINGS)
                stack.pop_all()

    @staticmethod
    def create(path: Path, header: Header, checkpoint: Entry) -> None:
        with creating(path) as draft, Database(draft, "write") as database:
            database.sql.executescript(_SCHEMA)
            with database.transaction():
                database.reset(header, checkpoint)

    def __enter__(self) -> Database:
        return self

    def __exit__(self, *exception: object) -> None:
        self.sql.close()

    def header(self) -> Header:
        if self._pragma("application_id") != _APPLICATION:
            raise damage(self.path, "it is empty, or not a file of Lemmalog")
        if (version := self._pragma("user_version")) != FORMAT:
            cause = f"{self.path} has format {version}, but this Lemmalog reads {FORMAT}"
            raise StorageError(cause, "use the release that wrote it, or a later one")
        match self.sql.execute("SELECT * FROM space").fetchall():
            case [(*fields, crc)] if len(fields) == len(Header._fields) and crc == _header_crc(tuple(fields)):
                return Header(*fields)
        raise damage(self.path, "its header fails its checksum")

    def set_header(self, header: Header) -> None:
        self.sql.execute("DELETE FROM space")
        self.sql.execute(f"INSERT INTO space VALUES ({'?, ' * len(header)}?)", (*header, _header_crc(tuple(header))))

    def reset(self, header: Header, checkpoint: Entry, keep_from: int | None = None) -> None:
        """In a transaction, replace the header and the checkpoint, and drop the log before an id, or all of it."""
        self.sql.execute("DELETE FROM log WHERE ?1 IS NULL OR id < ?1", [keep_from])
        self.sql.execute("DELETE FROM checkpoint")
        self.insert("checkpoint", checkpoint)
        self.set_header(header)

    def checkpoint(self) -> Entry:
        match list(self.entries("checkpoint", 1)):
            case [entry]:
                return entry
        raise damage(self.path, "its checkpoint is missing")

    def check_pages(self) -> None:
        if (verdict := self._pragma("quick_check(1)")) != "ok":
            raise damage(self.path, " ".join(str(verdict).split()))

    def entries(self, table: Table, start: int) -> Iterator[Entry]:
        """The entries from an id on. A long one is stored in several rows, and has the id of the first."""
        parts: list[bytes] = []
        expected = start
        for number, epoch, size, last, crc, data in self.sql.execute(f"SELECT * FROM {table} WHERE id >= ?", [start]):
            if number != expected or not isinstance(data, bytes) or crc != _crc(number, epoch, size, last, data):
                raise damage(self.path, f"entry {expected} of its {table} is missing, or fails its checksum")
            parts.append(data)
            expected += 1
            if last:
                yield Entry(expected - len(parts), epoch, size, b"".join(parts))
                parts = []
        if parts:
            raise damage(self.path, f"entry {expected} of its {table} is missing")

    def insert(self, table: Table, entry: Entry) -> int:
        """In a transaction. Returns the next free id."""
        number = entry.id
        for start in range(0, len(entry.data), _PART_BYTES):
            part = memoryview(entry.data)[start : start + _PART_BYTES]
            fields = number, entry.epoch, entry.size, int(start + _PART_BYTES >= len(entry.data))
            self.sql.execute(f"INSERT INTO {table} VALUES (?, ?, ?, ?, ?, ?)", (*fields, _crc(*fields, part), part))
            number += 1
        return number

    def transaction(self) -> sqlite3.Connection:
        """Enter the result, which commits or rolls back at the end of the block."""
        self.sql.rollback()  # one that an interrupt left open
        self.sql.execute("BEGIN")
        return self.sql

    def extent(self, start: int) -> range:
        """The ids of the log, which is empty or else reaches `start`."""
        first, last = self.sql.execute("SELECT (SELECT min(id) FROM log), (SELECT max(id) FROM log)").fetchone()
        return range(start, start) if first is None else range(min(first, start), max(last + 1, start))

    def shrink(self) -> None:
        """Give back the free pages, if they are most of the file. Fewer will soon be used again."""
        if 3 * int(self._pragma("freelist_count")) > 2 * int(self._pragma("page_count")):
            self.sql.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(PASSIVE);")

    def rewrite(self) -> None:
        """Leave nothing in the file and its WAL but the live rows."""
        self.sql.execute("VACUUM")
        if self._pragma("wal_checkpoint(TRUNCATE)"):
            raise StorageError(f"{self.path} is being read by another process", "wait for that to finish")

    def _pragma(self, name: str) -> int | str:
        value: int | str = self.sql.execute(f"PRAGMA {name}").fetchone()[0]
        return value


def _crc(number: object, epoch: object, size: object, last: object, data: bytes | memoryview) -> int:
    return zlib.crc32(data, zlib.crc32(f"{number} {epoch} {size} {last}".encode()))


def _header_crc(fields: tuple[object, ...]) -> int:
    return zlib.crc32(" ".join(map(str, fields)).encode())
