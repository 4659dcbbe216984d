"""Files as text, and CSV or TSV text as rows of fields. Every failure is an `Error` that names the file.

Rows come in blocks, so that a regular block is checked by a few calls that loop in C. Only a block with something
to mend or to report is gone through row by row.
"""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice, tee
from pathlib import Path
from typing import NamedTuple

from lemmalog.errors import DataError, Error
from lemmalog.limits import MAX_ARITY, MAX_TEXT
from lemmalog.tabular.fields import is_own_header

BLOCK = 500
_SEPARATORS = ",;\t"
_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t]*\n?')
_DECLARE = "add a first line `sep=,` or `sep=;`"

Progress = Callable[[int], object]
Warn = Callable[[str], object]


def ignore(_: object) -> None:
    """The `Progress` or `Warn` of a caller that wants neither."""


class Record(NamedTuple):
    line: int
    fields: list[str]


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Puts the subject in front of the errors of a block, and turns those of the system into refusals."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        fix = "check the path, its permissions and the free space"
        raise DataError(f"{subject}: {error.strerror or error}", fix) from None
    except Error as error:
        place = "".join(f", {word} {at}" for word, at in (("line", error.line), ("column", error.column)) if at)
        raise type(error)(f"{subject}{place}: {error.cause}", error.fix) from None


@contextmanager
def open_text(path: Path, newline: str | None = None) -> Iterator["io.TextIOWrapper[io.BufferedReader]"]:
    """The file as Unicode, without its byte-order mark and by default with `\\n` for every kind of line end."""
    with (
        path.open("rb") as binary,
        io.TextIOWrapper(binary, json.detect_encoding(binary.peek(4)), newline=newline) as text,
    ):
        try:
            yield text
        except UnicodeDecodeError:
            line = None
            if text.seekable():
                text.seek(0)
                text.reconfigure(errors="replace")
                line = next((number for number, content in enumerate(text, 1) if "\ufffd" in content), None)
            raise DataError("this is not UTF-8 text", 'save it as UTF-8 ("CSV UTF-8" in Excel)', line) from None


@dataclass(slots=True)
class Block:
    """Consecutive rows, and the lines that they were parsed from."""

    rows: list[list[str]]
    lines: list[str]
    first_line: int
    separator: str

    def regular_fields(self, width: int) -> list[str] | None:
        """All the fields, row after row, if `records` would change nothing and every row has this width."""
        fields = list(chain.from_iterable(self.rows))
        regular = set(map(len, self.rows)) == {width} and all(map(any, self.rows))
        return (
            fields
            if regular and "\ufeff" not in "".join(self.lines) and list(map(str.strip, fields)) == fields
            else None
        )

    def line_numbers(self, width: int) -> Iterable[int]:
        """Where each of the `records` starts."""
        if len(self.lines) == len(self.rows) and self.regular_fields(width) is not None:
            return range(self.first_line, self.first_line + len(self.lines))
        return [record.line for record in self.records(width)]

    def records(self, width: int) -> Iterator[Record]:
        """The rows that are not empty, without unquoted padding and without empty fields beyond the width."""
        # Files that were joined end to end have a byte-order mark at each seam.
        reader = csv.reader((line.removeprefix("\ufeff") for line in self.lines), _dialect(self.separator))
        start = 0
        for row in reader:
            text = "".join(self.lines[start : reader.line_num])
            fields = [_unpadded(field, text) for field in row] if '"' in text else list(map(str.strip, row))
            while len(fields) > width and not fields[-1]:
                fields.pop()
            if any(fields):
                yield Record(self.first_line + start, fields)
            start = reader.line_num


def _unpadded(field: str, text: str) -> str:
    bare = field.strip()
    return field if bare != field and '"' + field.replace('"', '""') + '"' in text else bare


def _dialect(separator: str) -> type[csv.Dialect]:
    class Dialect(csv.excel):
        delimiter = separator
        skipinitialspace = True
        strict = True

    return Dialect


def read_blocks(path: Path, separator: str, skip: int, progress: Progress) -> Iterator[Block]:
    """The rows after the first `skip` lines. `progress` gets the number of bytes read since its last call."""
    with open_text(path) as text:
        parsed, kept = tee(islice(text, skip, None))
        reader = csv.reader(parsed, _dialect(separator))
        done = position = 0
        while True:
            rows: list[list[str]] = []
            try:
                rows.extend(islice(reader, BLOCK))
            except csv.Error:
                line = skip + done + 1 + sum(1 + "".join(row).count("\n") for row in rows)
                fix = 'put the whole field in quotes, and write each quote inside it as ""'
                raise DataError(
                    "a quote is not closed at the end of its field, or a field is huge", fix, line
                ) from None
            if not rows:
                return
            yield Block(rows, list(islice(kept, reader.line_num - done)), skip + done + 1, separator)
            done = reader.line_num
            progress(text.buffer.tell() - position)
            position = text.buffer.tell()


def _first_lines(path: Path) -> tuple[list[str], str | None]:
    """The top of a file, and the separator that its first line declares, if it does."""
    # The limit is global. It leaves room for the longest value with every character escaped.
    csv.field_size_limit(max(csv.field_size_limit(), 8 * MAX_TEXT))
    with open_text(path) as text:
        lines = text.readlines(1 << 16)
    declared = _DECLARATION.fullmatch(lines[0]) if lines else None
    return (lines[1:], declared[1]) if declared and declared[1] not in '" ' else (lines, None)


def find_width(path: Path, tabs: bool) -> int:
    """The number of columns of a table that nothing else describes: what most rows have, but for empty last ones."""
    lines, declared = _first_lines(path)
    candidates = [(0, 1)]
    for separator in declared or ("\t" if tabs else _SEPARATORS):
        if widths := Counter(_widths(lines, separator, MAX_ARITY + 1)):
            width = max(widths, key=lambda width: (widths[width], width))
            if (filled := min(width, max(_widths(lines, separator, 0)))) > 1:
                candidates.append((widths[width], filled))
    if tabs and len(candidates) == 1 and not declared and len(lines) > 1 and "\t" not in "".join(lines):
        return 1 if is_own_header([lines[0].strip()]) else find_width(path, False)
    most = max(rows for rows, _ in candidates)
    best = [width for rows, width in candidates if rows == most]
    if len(set(best)) > 1 and "\t" not in "".join(lines):
        raise DataError("both commas and semicolons split the rows into columns", _DECLARE, 1)
    return best[-1]


def find_separator(path: Path, width: int, tabs: bool = False) -> tuple[str, int]:
    """The separator that gives rows of this width, and the number of lines (0 or 1) that only declare it."""
    lines, declared = _first_lines(path)
    if declared:
        return declared, 1
    usual = "\t" if tabs or path.suffix.lower() == ".tsv" else ","
    widths = {separator: _widths(lines, separator, width) for separator in dict.fromkeys([usual, *_SEPARATORS])}
    # A table with the wrong number of columns must be refused, not read as fewer and longer fields.
    for separator in "\t;" if width == 1 else "\t":
        if len(widths[separator]) > 1 and min(widths[separator]) > 1:
            return separator, 0
    if width == 1:
        return usual, 0
    fitting = [separator for separator, found in widths.items() if set(found) == {width}]
    if fitting == [",", ";"]:
        raise DataError(f"both commas and semicolons split every row into {width} fields", _DECLARE, 1)
    if fitting:
        return fitting[0], 0
    # Some row is a title or a mistake. The separator that splits most rows gives the message that makes sense.
    return max(widths, key=lambda separator: sum((found > 1) + (found == width) for found in widths[separator])), 0


def _widths(lines: Iterable[str], separator: str, width: int) -> list[int]:
    """The number of fields in each row that is not empty, not counting empty fields beyond the width."""
    rows = csv.reader(lines, _dialect(separator), strict=False)
    try:
        filled = [(row, [at for at, field in enumerate(row, 1) if field.strip()]) for row in islice(rows, BLOCK)]
    except csv.Error:
        return []
    return [max(places[-1], min(len(row), width)) for row, places in filled if places]
