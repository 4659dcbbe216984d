"""Making, recovering and dropping the spaces of a data folder that the caller owns."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from lemmalog.dataflow.graph import Graph
from lemmalog.errors import StorageError
from lemmalog.limits import Limits
from lemmalog.memory.builtin import new_space
from lemmalog.space.log import Record
from lemmalog.space.space import Space
from lemmalog.storage.database import Database, Entry, Header, about, damage
from lemmalog.storage.folder import file_of, new_instance, read_floor, read_header
from lemmalog.storage.store import Store, entry_of


def exists(folder: Path, name: str) -> bool:
    path = file_of(folder, name)
    return path.exists() and not read_header(path).dropped


def create(folder: Path, name: str, bare: bool, clock: int | None) -> None:
    """A space that replaces a dropped one goes on from its epochs, so that `since` cannot mix the two up."""
    path = file_of(folder, name)
    with about(path):
        if not path.exists():
            epoch = read_floor(folder)
            Database.create(path, *_beginning(name, epoch, bare, clock))
        else:
            with Database(path, "write") as database, database.transaction():
                database.reset(*_beginning(name, database.header().earliest + 1, bare, clock))


def recover(
    folder: Path,
    name: str,
    limits: Limits,
    warn: Callable[[StorageError], object],
    progress: Callable[[int], object] | None = None,
) -> tuple[Space, str]:
    """The space and its instance. Its file is not written until all of it has been found sound."""
    path = file_of(folder, name)
    store = Store(path, limits.history, warn)
    space = new_space(Graph(limits), bool(store.header.bare), 0 if store.header.manual else None, 0, store, progress)
    with ExitStack() as stack:
        stack.callback(space.close)
        try:
            space.recover(store.recover())
        except (ValueError, TypeError, LookupError, OverflowError) as error:
            raise damage(path, f"its records make no sense ({type(error).__name__})") from None
        try:
            if store.header.erasing:  # which a crash cut short
                space.purge()
        except StorageError as error:
            warn(error)
        stack.pop_all()
    return space, store.header.instance


def drop(folder: Path, name: str, epoch: int) -> None:
    """Of a space that is closed. What stays is its name and its last epoch."""
    path = file_of(folder, name)
    with about(path), Database(path, "write") as database, database.transaction():
        header, checkpoint = _beginning(name, epoch, False, None)
        database.reset(header._replace(dropped=1), checkpoint)
    with suppress(StorageError), about(path), Database(path, "write") as database:
        database.rewrite()


def _beginning(name: str, epoch: int, bare: bool, clock: int | None) -> tuple[Header, Entry]:
    header = Header(name, new_instance(), int(bare), int(clock is not None), 0, epoch, 1)
    return header, entry_of(1, [Record(epoch, clock or 0, 0)])
