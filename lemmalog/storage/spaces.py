"""Making, recovering and dropping the spaces of a data folder that the caller owns."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from lemmalog.errors import StorageError
from lemmalog.limits import Limits
from lemmalog.space.log import Record
from lemmalog.space.space import Space
from lemmalog.storage.database import Database, Header, about, damage
from lemmalog.storage.folder import file_of, new_instance, read_floor, read_header
from lemmalog.storage.store import Store, entry_of


def exists(folder: Path, name: str) -> bool:
    path = file_of(folder, name)
    return path.exists() and not read_header(path).dropped


def create(folder: Path, name: str, bare: bool) -> None:
    """A space that replaces a dropped one goes on from its epochs, so that `since` cannot mix the two up."""
    path = file_of(folder, name)
    with about(path):
        if not path.exists():
            epoch = read_floor(folder)
            header = Header(name, new_instance(), int(bare), 0, epoch, 1)
            Database.create(path, header, entry_of(1, [Record(epoch, 0, 0)]))
        else:
            _empty(path, read_header(path).earliest + 1, bare, dropped=False)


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
    space = Space(limits, log=store, progress=progress)
    with ExitStack() as stack:
        stack.callback(space.close)
        try:
            space.recover(store.recover())
        except (ValueError, TypeError, LookupError, OverflowError) as error:
            raise damage(path, f"its records make no sense ({type(error).__name__})") from None
        stack.pop_all()
    return space, store.header.instance


def drop(folder: Path, name: str, epoch: int) -> None:
    """Of a space that is closed. What stays is its name and its last epoch."""
    path = file_of(folder, name)
    with about(path):
        _empty(path, epoch, bare=False, dropped=True)
    with suppress(StorageError), about(path), Database(path, "write") as database:
        database.sql.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")


def _empty(path: Path, epoch: int, bare: bool, dropped: bool) -> None:
    with Database(path, "write") as database, database.transaction():
        header = Header(database.header().name, new_instance(), int(bare), int(dropped), epoch, 1)
        database.reset(header, entry_of(1, [Record(epoch, 0, 0)]))
