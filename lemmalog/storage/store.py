"""The log of a durable space: an entry for each group of transactions, and a checkpoint now and then."""

import os
import sqlite3
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

import msgpack

from lemmalog.errors import StorageError
from lemmalog.space.log import Record
from lemmalog.storage.database import Database, Entry, Header, about, damage, failure

# The cost of a recovery is counted in rows of a checkpoint. A checkpoint is due when that is well above the live rows,
# or when the entries since the last one take more room than it does.
_RECORD_COST = 50
_LEAST_COST = 100_000
_LEAST_BYTES = 64 << 20
_MOST_WAITING = 1000


def entry_of(number: int, records: Sequence[Record]) -> Entry:
    return Entry(number, records[-1].epoch, sum(record.size for record in records), msgpack.packb(records))


def records_of(path: Path, entry: Entry) -> list[Record]:
    try:
        return [Record(*fields) for fields in msgpack.unpackb(entry.data, use_list=False)]
    except (ValueError, TypeError):
        raise damage(path, f"entry {entry.id} cannot be decoded") from None


class Store:
    """Read it through with `recover`, which touches nothing, before anything else."""

    largest = sys.maxsize

    def __init__(self, path: Path, history: int, warn: Callable[[StorageError], object]) -> None:
        self.path, self._history, self._warn = path, history, warn
        with about(path), Database(path, "owned") as database:
            self.header: Header = database.header()
        self._database: Database | None = None
        self._next = 0
        self._waiting: list[Record] = []
        self._cost = self._bytes = self._checkpoint_bytes = 0
        self._review_at = _LEAST_COST

    def recover(self) -> Iterator[Record]:
        with about(self.path), Database(self.path, "owned") as database:
            database.check_pages()
            self._next = database.extent(self.header.start).stop
            for number, entry in enumerate(chain([database.checkpoint()], database.entries("log", self.header.start))):
                records = records_of(self.path, entry)
                self._count(records, entry, is_checkpoint=not number)
                yield from records

    def amend(self, shards: int, due: int) -> None:
        if (header := self.header._replace(shards=shards, due=due)) != self.header:
            with about(self.path), self._writable().transaction():
                self._writable().set_header(header)
            self.header = header

    def append(self, records: Sequence[Record], urgent: bool, erasing: bool = False) -> None:
        if not urgent and len(self._waiting) < _MOST_WAITING:
            self._waiting += records
            return
        records = [*self._waiting, *records] if self._waiting else records
        entry = entry_of(self._next, records)
        header = self.header._replace(earliest=entry.epoch, erasing=1) if erasing else self.header
        try:
            with self._writable().transaction():
                following = self._writable().insert("log", entry)
                if erasing:
                    self._writable().set_header(header)
        except (sqlite3.Error, OSError) as error:
            raise failure(self.path, error) from None
        except BaseException:
            # An interrupt may have come just after the commit, and the caller is about to abort.
            with self._writable().transaction() as sql:
                sql.execute("DELETE FROM log WHERE id >= ?", [entry.id])
            raise
        self._next, self._waiting, self.header = following, [], header
        self._count(records, entry)

    def scrub(self, checkpoint: Callable[[], Record]) -> None:
        if not self.header.erasing:
            return
        try:
            with about(self.path):
                self._save(checkpoint, history=-1)
                self._writable().rewrite()
                with self._writable().transaction():
                    self._writable().set_header(self.header._replace(erasing=0))
        except StorageError as error:
            cause = f"the erasure is committed, but its file still holds traces: {error.cause}"
            raise StorageError(cause, f"{error.fix}, and call `forget` again") from None
        self.header = self.header._replace(erasing=0)

    def since(self, epoch: int) -> Sequence[Record] | None:
        if epoch < self.header.earliest:
            return None
        try:
            with about(self.path), ExitStack() as stack:
                database = self._database or stack.enter_context(Database(self.path, "owned"))
                start = self._next
                for number, last in database.sql.execute("SELECT id, epoch FROM log ORDER BY id DESC"):
                    if last <= epoch:
                        break
                    start = number
                entries = database.entries("log", start)
                records = [record for entry in entries for record in records_of(self.path, entry)]
        except StorageError as error:
            self._warn(error)
            return None
        return [record for record in (*records, *self._waiting) if record.epoch > epoch]

    def is_review_due(self) -> bool:
        return self._cost >= self._review_at

    def maintain(self, live: Callable[[], int], checkpoint: Callable[[], Record]) -> None:
        if not self.is_review_due():
            return
        if self._cost > _LEAST_COST + live() * 5 // 4 or self._bytes > max(self._checkpoint_bytes, _LEAST_BYTES):
            try:
                with about(self.path):
                    self._save(checkpoint, self._history)
            except (StorageError, MemoryError) as error:  # the log goes on, and a later try may find room
                self._warn(error if isinstance(error, StorageError) else StorageError("out of memory", "add some"))
                self._review_at = self._cost + _LEAST_COST
                return
        self._review_at = self._cost + _LEAST_COST // 20

    def bytes(self) -> int:
        paths = (f"{self.path}{end}" for end in ("", "-wal"))
        return sum(os.path.getsize(path) for path in paths if os.path.exists(path))

    def close(self) -> None:
        if self._database:
            self._database.sql.close()

    def _writable(self) -> Database:
        """It is opened only for the first write, since that alone takes room on the disk."""
        if self._database is None:
            self._database = Database(self.path, "write")
        return self._database

    def _count(self, records: Sequence[Record], entry: Entry, is_checkpoint: bool = False) -> None:
        if is_checkpoint:
            self._cost = self._bytes = 0
            self._checkpoint_bytes = len(entry.data)
        else:
            self._bytes += len(entry.data)
            if self._bytes > _LEAST_BYTES:
                self._review_at = min(self._review_at, self._cost + _LEAST_COST // 20)
        self._cost += sum(_RECORD_COST + sum(block[3] for block in record.blocks) for record in records)

    def _save(self, checkpoint: Callable[[], Record], history: int) -> None:
        """Write a checkpoint, and drop the entries before it but for so many changes."""
        if self._waiting:
            self.append((), urgent=True)
        record = checkpoint()
        database, entry = self._writable(), entry_of(1, [record])
        earliest, kept, first = self.header.earliest, 0, self._next
        for number, epoch, size, last in database.sql.execute("SELECT id, epoch, size, last FROM log ORDER BY id DESC"):
            if (kept := kept + size * last) > history:
                earliest = max(earliest, epoch)
                break
            first = number
        header = self.header._replace(earliest=earliest, start=self._next)
        with database.transaction():
            database.reset(header, entry, first)
        self.header = header
        self._count([record], entry, is_checkpoint=True)
        database.shrink()
