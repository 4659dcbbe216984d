"""Making, recovering and dropping the spaces of a data folder that the caller owns."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Protocol

from lemmalog.dataflow.graph import Graph
from lemmalog.errors import StorageError
from lemmalog.memory.builtin import new_space
from lemmalog.space.log import Log, Record
from lemmalog.space.space import Space
from lemmalog.storage.database import Database, Entry, Header, about, damage
from lemmalog.storage.folder import file_of, new_instance, read_floor, read_header
from lemmalog.storage.store import Store, entry_of

Warn = Callable[[StorageError], object]


class StoredLog(Log, Protocol):
    """A `Store`, on this machine or another."""

    path: Path
    header: Header

    def recover(self) -> Iterator[Record]: ...

    def amend(self, shards: int, due: int) -> None: ...


class Spaces(Protocol):
    """A `Folder`, on this machine or another."""

    def exists(self, name: str) -> bool: ...

    def create(self, name: str, bare: bool, clock: int | None, shards: int) -> None: ...

    def open(self, name: str, history: int, warn: Warn) -> StoredLog: ...

    def drop(self, name: str, epoch: int) -> None: ...


class Folder:
    def __init__(self, path: Path) -> None:
        self._path = path

    def exists(self, name: str) -> bool:
        path = file_of(self._path, name)
        return path.exists() and not read_header(path).dropped

    def create(self, name: str, bare: bool, clock: int | None, shards: int) -> None:
        """A space that replaces a dropped one goes on from its epochs, so that `since` cannot mix the two up."""
        path = file_of(self._path, name)
        with about(path):
            if not path.exists():
                Database.create(path, *_beginning(name, read_floor(self._path), bare, clock, shards))
            else:
                with Database(path, "write") as database, database.transaction():
                    database.reset(*_beginning(name, database.header().earliest + 1, bare, clock, shards))

    def open(self, name: str, history: int, warn: Warn) -> Store:
        return Store(file_of(self._path, name), history, warn)

    def drop(self, name: str, epoch: int) -> None:
        """Of a space that is closed. What stays is its name and its last epoch."""
        path = file_of(self._path, name)
        with about(path), Database(path, "write") as database, database.transaction():
            header, checkpoint = _beginning(name, epoch, False, None, 1)
            database.reset(header._replace(dropped=1), checkpoint)
        with suppress(StorageError), about(path), Database(path, "write") as database:
            database.rewrite()


def recover(store: StoredLog, graph: Graph, warn: Warn, progress: Callable[[int], object] | None = None) -> Space:
    """Into a new graph. The file is not written until all of it has been found sound."""
    space = new_space(graph, bool(store.header.bare), 0 if store.header.manual else None, 0, store, progress)
    with ExitStack() as stack:
        stack.callback(space.close)
        try:
            space.recover(store.recover())
        except (ValueError, TypeError, LookupError, OverflowError) as error:
            raise damage(store.path, f"its records make no sense ({type(error).__name__})") from None
        try:
            if store.header.erasing:  # which a crash cut short
                space.purge()
        except StorageError as error:
            warn(error)
        stack.pop_all()
    return space


def _beginning(name: str, epoch: int, bare: bool, clock: int | None, shards: int) -> tuple[Header, Entry]:
    header = Header(name, new_instance(), int(bare), int(clock is not None), 0, epoch, 1, shards=shards)
    return header, entry_of(1, [Record(epoch, clock or 0, 0)])
