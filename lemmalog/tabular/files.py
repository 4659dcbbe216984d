"""A folder of CSV and TSV files as the facts of a program.

The top of every file is examined before any is read in full, so that most refusals come at once. Rows are then
streamed: memory does not grow with the size of a file.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from lemmalog.errors import DataError, Error, UsageError, brief
from lemmalog.limits import MAX_TEXT
from lemmalog.tabular.columns import Column
from lemmalog.tabular.fields import TRUE, from_field, is_own_header, misspelling, to_values
from lemmalog.tabular.headers import Top, Verdict, quote
from lemmalog.tabular.records import BLOCK, Block, Progress, Record, Warn, about, find_separator, ignore, read_blocks
from lemmalog.values import Row, Value, canonical, exact

_EXTENSIONS = (".csv", ".tsv")
_TOTAL = re.compile(r"(?:grand )?totals?:?", re.IGNORECASE)


def find_files(folder: Path, relations: Collection[str], needed: Collection[str], warn: Warn) -> dict[str, Path]:
    """The file of each relation that has one. The `needed` relations have no other source of facts."""
    with about(folder):
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    files: dict[str, Path] = {}
    for path in (path for path in paths if path.suffix.lower() in _EXTENSIONS):
        with about(path):
            names = _matching(path.stem, relations)
            if not names:
                warn(f"{path} is not used: the program has no relation of that name")
            elif len(names) > 1:
                raise DataError(f"it could hold `{names[0]}` or `{names[1]}`", "give it the exact name of one")
            elif names[0] in files:
                raise DataError(f"{files[names[0]].name} holds `{names[0]}` too", "merge the two files, or remove one")
            elif path.stat() and not path.is_file():
                raise DataError("this is not a regular file", "put a CSV or TSV file in its place")
            else:
                files[names[0]] = path
    missing = [name for name in needed if name not in files]
    for path in paths:
        if path.suffix.lower() not in ("", ".dl") and (names := _matching(path.name.partition(".")[0], missing)):
            raise DataError(f"{path}: `{names[0]}` is not read from this file", f"save it as {names[0]}.csv")
    return files


def _matching(stem: str, relations: Collection[str]) -> list[str]:
    stem = unicodedata.normalize("NFC", stem)
    return [stem] if stem in relations else [name for name in relations if name.casefold() == stem.casefold()]


class Table:
    """The file of one relation."""

    def __init__(self, path: Path, relation: str, columns: Sequence[Column], tabs: bool = False) -> None:
        self.path = path
        self.relation = relation
        self._columns = columns
        self._width = len(columns) or 1
        self._header: list[str] | None = None
        with about(path):
            self.size = path.stat().st_size
            self._separator, self._skip = find_separator(path, self._width, tabs)
            blocks = read_blocks(path, self._separator, self._skip, ignore)
            records = chain.from_iterable(block.records(self._width) for block in blocks)
            self.top = Top(relation, columns, list(islice(records, BLOCK)))
        self.written_here = bool(self.top.records) and is_own_header(self.top.records[0].fields)

    def skip_header(self, index: int) -> None:
        """Start below this row of the top."""
        record = self.top.records[index]
        self._check_width(record)
        self._header = record.fields
        self._skip = record.line + "".join(record.fields).count("\n")

    def rows(self, progress: Progress = ignore, verbatim: bool = False) -> Iterator[Row]:
        """The facts. `verbatim` accepts totals, repeated headers and spellings that would not order as they read."""
        return chain.from_iterable(rows for _, rows in self.blocks(progress, verbatim))

    def blocks(self, progress: Progress = ignore, verbatim: bool = False) -> Iterator[tuple[Block, Iterable[Row]]]:
        """The same, a block of the file at a time."""
        width, last = self._width, None
        suspicious = not (verbatim or self.written_here)
        with about(self.path):
            for block in read_blocks(self.path, self._separator, self._skip, progress):
                fields = block.regular_fields(width)
                if fields is None or (suspicious and self._header in block.rows):
                    fields = list(self._irregular_fields(block, suspicious))
                if fields:
                    last = block
                    columns = [self._values(block, at, fields[at::width], verbatim) for at in range(width)]
                    yield block, zip(*columns, strict=True) if self._columns else [()]
            if last and suspicious:
                _refuse_total(list(last.records(width))[-1])

    def _irregular_fields(self, block: Block, suspicious: bool) -> Iterator[str]:
        for record in block.records(self._width):
            self._check_width(record)
            if suspicious and record.fields == self._header:
                raise DataError(
                    "the header is repeated", "delete this row; if it is a fact, pass --verbatim", record.line
                )
            yield from record.fields

    def _check_width(self, record: Record) -> None:
        if (found := len(record.fields)) == self._width:
            return
        cause = f"{quote(record.fields)} has {found} field{'s' * (found > 1)}"
        if found > self._width:
            fix = "quote fields that hold the separator, or give the relation a term such as `_` for each column"
        else:
            fix = "delete titles and notes, fill in every column, and separate fields with commas, semicolons or tabs"
        raise DataError(f"{cause}, but `{self.relation}` has arity {len(self._columns)}", fix, record.line)

    def _values(self, block: Block, at: int, fields: list[str], verbatim: bool) -> Sequence[Value]:
        """One column of a block. A refusal is traced back to its line, which regular blocks do not keep."""
        try:
            return self._convert(at, fields, verbatim)
        except Error:
            for line, row in block.records(self._width):
                try:
                    self._convert(at, [row[at]], verbatim)
                except Error as error:
                    raise type(error)(error.cause, error.fix, line) from None
            raise

    def _convert(self, at: int, fields: list[str], verbatim: bool) -> Sequence[Value]:
        if not self._columns:
            if set(fields) != {TRUE}:
                raise DataError(f"`{self.relation}` has no columns", f"write {TRUE} for true, and nothing for false")
            return fields
        text = "".join(fields)
        values = list(map(from_field, fields)) if self.written_here and '"' in text else to_values(fields)
        if len(text) > MAX_TEXT:
            values = list(map(canonical, values))
        if self._columns[at].ordered and not verbatim and str in set(map(type, values)):
            for value in dict.fromkeys(values):
                if fix := misspelling(value):
                    cause = f"the program orders or computes with column {at + 1}, where {quote([str(value)])} is text"
                    raise DataError(cause, f"{fix}, or pass --verbatim to treat it as text")
        return values


def _refuse_total(record: Record) -> None:
    label, *rest = filter(None, record.fields)
    if _TOTAL.fullmatch(label) and rest and all(exact(field) is not None or misspelling(field) for field in rest):
        fix = "delete this row; if it is a fact, pass --verbatim"
        raise DataError(f"{quote(record.fields)} looks like a row of totals", fix, record.line)


@dataclass(frozen=True, slots=True)
class Headers:
    """What the user says about headers: of all files, and of the relations that are known to have one."""

    everywhere: bool | None = None
    relations: Collection[str] = ()

    def of(self, relation: str) -> bool | None:
        if relation in self.relations:
            return True
        return False if self.relations and self.everywhere is None else self.everywhere

    def check(self, read: Collection[str]) -> None:
        """Given the relations whose tables are read. With a misspelt name, a header would become a fact."""
        for name in self.relations:
            if name not in read:
                fix = f"name one of: {', '.join(read)}" if read else "pass its CSV or TSV file, or leave the option out"
                raise UsageError(f"--header-in: no table is read for a relation `{brief(name)}`", fix)


def open_tables(
    files: Mapping[str, Path], relations: Mapping[str, Sequence[Column]], headers: Headers, warn: Warn
) -> list[Table]:
    """The tables, each placed at its first fact."""
    headers.check(files)
    return place_tables([Table(path, name, relations[name]) for name, path in files.items()], headers, warn)


def place_tables(tables: list[Table], headers: Headers, warn: Warn) -> list[Table]:
    """Place each at its first fact. Each file is evidence about the first rows of the others."""
    foreign = [table.top for table in tables if table.top.records and not table.written_here]
    verdicts = [top.judge(0) for top in foreign]
    values = {
        field
        for top, verdict in zip(foreign, verdicts, strict=True)
        for record in top.records[verdict is not Verdict.FACT :]
        for field in record.fields
    }
    for table in tables:
        with about(table.path):
            if table.written_here:
                table.skip_header(0)
            elif not table.top.records:
                warn(f"{table.path} has no rows")
            else:
                _place(table, headers.of(table.relation), values, Verdict.HEADER in verdicts, warn)
    return tables


def _place(table: Table, header: bool | None, values: set[str], expected: bool, warn: Warn) -> None:
    top = table.top
    index = top.find_header(header, values, expected)
    line, fields = top.records[index or 0]
    where = f"{table.path}, line {line}"
    if index is None:
        if header is None and top.judge(0, values) is Verdict.UNKNOWN:
            warn(f"{where}: {quote(fields)} is read as a fact; pass --header or --no-header to say which it is")
        return
    table.skip_header(index)
    if misplaced := top.misplaced(index):
        if header is None:
            raise DataError(
                misplaced, "put the columns in the program's order, or pass --header to read them as is", line
            )
        warn(f"{where}: {misplaced}; columns are read by position")
    if header is None or index:
        warn(f"{where}: {quote(fields)} is read as a header" + ", and what is above it as a title" * (index > 0))
    if index + 1 == len(top.records):
        warn(f"{table.path} has no rows below its header")
