"""The files that a command names, each with its format. A pipe is copied first, since readers look twice."""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from lemmalog.errors import DataError, Error, UsageError
from lemmalog.tabular.fields import is_own_header
from lemmalog.tabular.records import about, open_text
from lemmalog.transfer import dumps
from lemmalog.transfer.parts import Input

WHOLE = ("dump", "snapshot")
"""The formats that hold a whole space."""
SNAPSHOT_MAGIC = ("LEMMALOG1", "CORTEXLOG1")
EXTENSIONS = {".csv": "csv", ".tsv": "tsv", ".tab": "tsv", ".lines": "lines", ".dump": "dump", ".snap": "snapshot"}
EXTENSIONS |= dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl")
_FOREIGN = {".xlsx", ".xls", ".ods", ".numbers", ".parquet", ".gz", ".zip", ".zst", ".xz", ".bz2", ".space", ".dl"}


@contextmanager
def open_inputs(names: Sequence[str], format_: str | None, notes: list[str]) -> Iterator[list[Input]]:
    """In the block's errors and in `notes`, a copy goes by the name of its pipe."""
    if names.count("-") > 1:
        raise UsageError("standard input can be read only once", "pass `-` once")
    copies: dict[str, str] = {}

    def renamed(message: str) -> str:
        for copy, name in copies.items():
            message = message.replace(copy, name)
        return message

    with tempfile.TemporaryDirectory(prefix="lemmalog-") as folder:
        try:
            files = []
            for number, name in enumerate(names):
                path, shown = Path(name), "standard input" if name == "-" else name
                with about(shown):
                    if piped := name == "-" or not path.is_file():
                        path = Path(folder, f"{number}.copy")
                        copies[str(path)] = shown
                        _copy(name, path)
                    files.append(Input(path, shown, format_ or _detect(path, Path(name).suffix.lower()), piped))
            yield files
        except Error as error:
            raise type(error)(renamed(error.cause), error.fix, error.line, error.column) from None
    notes[:] = map(renamed, notes)


def _copy(name: str, path: Path) -> None:
    with path.open("wb") as copy:
        if name == "-":
            shutil.copyfileobj(sys.stdin.buffer, copy)
        else:
            with open(name, "rb") as pipe:
                shutil.copyfileobj(pipe, copy)


def _detect(path: Path, extension: str) -> str:
    if extension in _FOREIGN:
        fix = "install rules instead" if extension == ".dl" else "unpack it, or save it as CSV"
        raise DataError(f"{extension} files are not imported", fix)
    with open_text(path) as text:
        top = text.read(1 << 14).lstrip()
    if dumps.MAGIC.match(top):
        return "dump"
    if top.startswith(SNAPSHOT_MAGIC):
        return "snapshot"
    if extension in EXTENSIONS:
        return EXTENSIONS[extension]
    first = top.partition("\n")[0].rstrip()
    if first.startswith(("{", "[")) and first.endswith(("}", "]", "[", "{")):
        return "jsonl"
    if is_own_header(first.split("\t")):  # with one column, that reads an exported CSV file too
        return "tsv"
    if is_own_header(first.split(",")):
        return "csv"
    return "lines" if any("-->" in line for line in top.split("\n", 10)[:10]) else "csv"
