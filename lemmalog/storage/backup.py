"""Checking a folder, copying it while it is in use, and putting a copy back."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from lemmalog.errors import StorageError, UsageError
from lemmalog.space.log import Record
from lemmalog.storage.database import Database, about, creating, damage, sync
from lemmalog.storage.folder import FLOOR, SUFFIX, check_file_name, file_of, lock, new_instance
from lemmalog.storage.store import entry_of, records_of

_BACKUP = ".backup"  # so that a copy cannot be served as it is, with epochs that were used before


class Summary(NamedTuple):
    space: str
    epoch: int
    clock: int


def files(folder: Path, *suffixes: str) -> list[Path]:
    with about(folder):
        found = sorted(path for path in folder.iterdir() if path.suffix in (suffixes or (SUFFIX, _BACKUP)))
    if not found:
        raise UsageError(f"{folder} has no {' or '.join(suffixes or (SUFFIX, _BACKUP))} files", "check the path")
    return found


def check(path: Path) -> Summary | None:
    """Read all of a file, as of one moment. A dropped space has no summary."""
    with about(path), Database(path, "owned" if path.suffix == _BACKUP else "read") as database, database.transaction():
        header = database.header()
        check_file_name(path, header)
        database.check_pages()
        last = records_of(path, database.checkpoint())[-1]
        for entry in database.entries("log", database.extent(header.start).start):
            records = records_of(path, entry)
            for record in records if entry.id >= header.start else ():
                if record.epoch < last.epoch:
                    raise damage(path, f"epoch {record.epoch} follows epoch {last.epoch}")
                last = record
    return None if header.dropped else Summary(header.name, last.epoch, last.clock)


def backup(folder: Path, target: Path) -> list[Summary]:
    """Each space is copied as of one epoch. The target appears only once it is whole and checked."""
    if os.path.lexists(target):
        raise UsageError(f"{target} exists", "name a new folder for the backup")
    sources, summaries = files(folder, SUFFIX), []
    with about(target), _draft_folder(target.parent) as draft:
        for source in sources:
            with about(source), Database(source, "read") as original:
                if original.header().erasing:
                    raise StorageError(
                        f"{source} still holds what is being erased", "let `forget` finish, or repeat it"
                    )
                copy = draft / source.with_suffix(_BACKUP).name
                with about(target), creating(copy) as empty, Database(empty, "write") as written:
                    original.sql.backup(written.sql)
            try:
                summaries.append(check(copy))
            except StorageError as error:
                raise StorageError(error.cause.replace(str(copy), str(source)), error.fix) from None
        draft.rename(target)
        sync(target.parent)
    return [summary for summary in summaries if summary]


def restore(source: Path, folder: Path) -> list[Summary]:
    """Epochs go on from the time in microseconds, which is above any that the lost folder can have reached."""
    checked = {path: check(path) for path in files(source, _BACKUP)}
    summaries = {path: summary for path, summary in checked.items() if summary}
    descriptor = lock(folder)
    try:
        if any(folder.glob(f"*{SUFFIX}")):
            raise UsageError(f"{folder} has spaces in it", "move it aside, or restore into a new folder")
        with about(folder), _draft_folder(folder) as draft:
            epoch = max([time.time_ns() // 1000, *(summary.epoch + 1 for summary in summaries.values())])
            with creating(folder / FLOOR) as floor:
                floor.write_text(f"{epoch}\n")
            for path, summary in summaries.items():
                with creating(file_of(draft, summary.space)) as copy:
                    shutil.copyfile(path, copy)
                    with Database(copy, "write") as database, database.transaction():
                        header = database.header()
                        number = database.extent(header.start).stop
                        database.insert("log", entry_of(number, [Record(epoch, summary.clock, 1)]))
                        database.set_header(header._replace(instance=new_instance(), earliest=epoch))
            for path in list(draft.iterdir()):
                with creating(folder / path.name) as placed:
                    path.replace(placed)
    finally:
        os.close(descriptor)
    return list(summaries.values())


@contextmanager
def _draft_folder(parent: Path) -> Iterator[Path]:
    parent.mkdir(0o700, parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(prefix=".draft-", dir=parent))
    try:
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)
