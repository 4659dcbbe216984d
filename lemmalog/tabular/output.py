"""Results, sorted, as lines for a terminal or as CSV files that read back to the same rows."""

import csv
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import TextIO

from lemmalog.errors import UsageError
from lemmalog.tabular.fields import TRUE, are_bare, header_for, one_line, to_field, to_tabbed_field, to_term
from lemmalog.tabular.records import Progress, about, ignore
from lemmalog.values import Row, Value

_BLOCK = 2000


@dataclass(frozen=True, slots=True)
class Result:
    """A derived relation, or the answer to a `--query`."""

    name: str
    goal: str
    columns: Sequence[str]
    is_relation: bool

    def path(self, folder: Path) -> Path:
        return folder / f"{self.name}.csv"


def sort_rows(rows: list[Row]) -> None:
    """Numbers, then text by code point."""
    if rows and rows[0]:
        try:
            rows.sort(key=itemgetter(0))  # values compare much faster than tuples, and leave those little to do
            rows.sort()
        except TypeError:
            _sort_mixed(rows)


def _sort_mixed(rows: list[Row]) -> None:
    """A stable sort for each column needs no key tuples."""
    for at in reversed(range(len(rows[0]))):
        column = itemgetter(at)
        if str in (types := set(map(type, map(column, rows)))) and len(types) > 1:
            numbers = [row for row in rows if not isinstance(row[at], str)]
            rows[:] = sorted(numbers, key=column) + sorted(
                (row for row in rows if isinstance(row[at], str)), key=column
            )
        else:
            rows.sort(key=column)


def blocks(rows: Sequence[Row], progress: Progress = ignore) -> Iterator[tuple[Sequence[Row], list[list[Value]]]]:
    """Some rows at a time, and their columns. They are few enough to stay in the processor's cache."""
    for start in range(0, len(rows), _BLOCK):
        block = rows[start : start + _BLOCK]
        yield block, [list(map(itemgetter(at), block)) for at in range(len(block[0]))]
        progress(len(block))


def respell(column: list[Value], spell: Callable[[Value], Value]) -> Iterable[Value]:
    """Each distinct text is spelt once. Numbers stay as they are."""
    texts: dict[Value, Value] = {value: spell(value) for value in set(column) if isinstance(value, str)}
    return map(texts.get, column, column) if texts else column


def to_text(result: Result, rows: Sequence[Row], progress: Progress) -> Iterator[str]:
    """A relation as facts, or a goal with a line for each answer."""
    if result.is_relation:
        template = f"{result.name}({', '.join(['%s'] * len(result.columns))}).\n"
        nothing = f"# {result.name} has no rows\n"
    else:
        template = (", ".join(f"{name} = %s" for name in result.columns) or "true") + "\n"
        nothing = "false\n"
        yield f"?- {one_line(result.goal)}\n"
    if not rows:
        yield nothing
    for block, columns in blocks(rows, progress):
        spelt = zip(*(respell(column, to_term) for column in columns), strict=True) if columns else block
        yield "".join(map(template.__mod__, spelt))


def prepare_folder(folder: Path, results: Sequence[Result], facts: Path | None, inputs: Collection[Path]) -> None:
    """Creates the folder, or refuses if writing the results there would harm the inputs."""
    with about(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if facts and folder.samefile(facts):
            cause = "results in the --facts folder would overwrite input files, or be read as facts by the next run"
            raise UsageError(cause, "give --out another folder")
    names: dict[str, str] = {}
    for result in results:
        with about(path := result.path(folder)):
            if path.exists() and any(map(path.samefile, inputs)):
                raise UsageError("writing it would overwrite an input file", "give --out another folder")
            if (other := names.setdefault(result.name.casefold(), result.name)) != result.name:
                raise UsageError(f"`{other}` has the same file where letter case is ignored", "rename one relation")


def write_file(folder: Path, result: Result, rows: Sequence[Row], progress: Progress) -> None:
    """Replaces the result's file once the new one is whole."""
    with replacing(result.path(folder)) as file:
        write_table(file, result.columns, rows, ",", progress)


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[TextIO]:
    """A new file, which takes the place of `path` if the block completes."""
    partial = path.with_name(f".lemmalog-{os.getpid()}.partial")
    with about(path):
        try:
            partial.unlink(missing_ok=True)
            descriptor = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
            with open(descriptor, "w", encoding="utf-8", newline="") as file:
                yield file
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write_table(
    file: TextIO, columns: Sequence[str], rows: Sequence[Row], separator: str, progress: Progress = ignore
) -> None:
    writer = csv.writer(file, delimiter=separator, lineterminator="\n")
    if columns:
        writer.writerow(header_for(columns))
        template, spell = (
            separator.join(["%s"] * len(columns)) + "\n",
            to_field if separator == "," else to_tabbed_field,
        )
        for block, cells in blocks(rows, progress):
            if all(bare := list(map(are_bare, cells))):
                file.write("".join(map(template.__mod__, block)))
            else:
                fields = (own if bare[at] else respell(own, spell) for at, own in enumerate(cells))
                writer.writerows(zip(*fields, strict=True))
    elif rows:
        writer.writerow([TRUE])
