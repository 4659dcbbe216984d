"""Writes a space, its observations, or the answer to a goal, each as of one epoch."""

import os
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from io import TextIOWrapper
from pathlib import Path
from typing import Any, TextIO

from lemmalog.client.blocking import Client
from lemmalog.errors import DataError, UsageError, brief
from lemmalog.limits import FOREVER
from lemmalog.memory import lines
from lemmalog.names import whole
from lemmalog.results import Answer
from lemmalog.tabular.output import blocks, replacing, respell, sort_rows, write_table
from lemmalog.tabular.records import about
from lemmalog.times import show_time
from lemmalog.transfer import dumps
from lemmalog.transfer.observations import FIELDS
from lemmalog.values import Row

_PRIVATE = 0o600


@contextmanager
def open_output(name: str) -> Iterator[TextIO]:
    """A file is private, and appears only once it is whole."""
    if name == "-":
        stream = TextIOWrapper(sys.stdout.buffer, "utf-8", newline="")
        with about("standard output"):
            try:
                yield stream
            finally:
                stream.detach()
    elif (path := Path(name)).exists() and not path.is_file():  # a pipe or a device, which must not be replaced
        with about(path), path.open("w", encoding="utf-8", newline="") as file:
            yield file
    else:
        with replacing(path.resolve() if path.is_symlink() else path, _PRIVATE) as file:
            yield file


def dump(client: Client, file: TextIO) -> dict[str, Any]:
    with suppress(OSError):  # the shell may have made the file
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            os.fchmod(file.fileno(), _PRIVATE)
    writer = dumps.Writer(file.write)
    report: dict[str, Any] = {"epoch": 0, "rows": 0, "warnings": []}

    def start(kind: dict[str, Any]) -> None:
        report["epoch"] = kind["epoch"]
        writer.start(kind)

    def take(item: Any) -> None:
        report["rows"] += len(item[1]) if len(item) == 4 else 0
        writer.take(item)

    client.dump(start, take)
    writer.finish()
    return report


def goal_of(client: Client, relation: str) -> str:
    arities = client.relations()
    if relation not in arities:
        close = get_close_matches(relation, arities, 1)
        fix = f"did you mean `{close[0]}`?" if close else "pass one that has rules or facts"
        raise UsageError(f"there is no relation `{brief(relation)}`", fix)
    return whole(relation, arities[relation])


def write_answer(answer: Answer, named: bool, format_: str, file: TextIO) -> dict[str, Any]:
    """In JSON, a row is an object if its columns are `named`."""
    if format_ == "lines":
        _write_lines(answer, file)
    else:
        sort_rows(answer)
        _write_rows(answer, answer.columns if named else [""] * len(answer.columns), format_, file)
    return _report(answer)


def write_observations(client: Client, format_: str, file: TextIO) -> dict[str, Any]:
    """Those that were not withdrawn, in the order that they were made, which is what breaks ties."""
    answer = client.query(f"observation(S, R, O, At, Ends, Order, _, _, {FOREVER})")
    times = {at: show_time(int(at)) for at in {row[3] for row in answer}}
    ordered = sorted(zip(answer, answer.confidences, strict=True), key=lambda each: each[0][5])
    _write_rows([(*row[:3], weight, times[row[3]], row[4]) for row, weight in ordered], FIELDS, format_, file)
    return _report(answer)


def _report(answer: Answer) -> dict[str, Any]:
    return {"epoch": answer.epoch, "rows": len(answer), "warnings": [*answer.warnings, *map(str, answer.faults)]}


def _write_rows(rows: Sequence[Row], columns: Sequence[str], format_: str, file: TextIO) -> None:
    if format_ != "jsonl":
        write_table(file, columns, rows, "\t" if format_ == "tsv" else ",")
        return
    keys, brackets = [name and f"{dumps.to_json(name)}:" for name in columns], "{%s}\n" if any(columns) else "[%s]\n"
    for block, cells in blocks(rows):
        slots = list(map(_slot, cells))
        template = brackets % ",".join(key + (slot or "%s") for key, slot in zip(keys, slots, strict=True))
        values = (own if slots[at] else respell(own, dumps.to_json) for at, own in enumerate(cells))
        file.write("".join(map(template.__mod__, block if all(slots) else zip(*values, strict=True))))


def _slot(values: list[Any]) -> str | None:
    """What makes JSON of each of these values, if they are of one kind and none needs an escape."""
    try:
        text = "".join(values)
    except TypeError:
        return None if str in set(map(type, values)) else "%s"
    return '"%s"' if text.isprintable() and '"' not in text and "\\" not in text else None


def _write_lines(answer: Answer, file: TextIO) -> None:
    """Nothing is written unless every line reads back as it is meant."""
    if len(answer.columns) != 3:
        cause = f"a line has a subject, a relation and an object, but the answer has {len(answer.columns)} columns"
        raise UsageError(cause, "export three columns, or choose another format")
    shown = []
    for row, confidence in zip(answer, answer.confidences, strict=True):
        shown.append(line := lines.show(row[0], row[1], row[2], confidence))
        if lines.read(line).statements != [(*row, confidence)]:
            raise DataError(f"the line protocol cannot spell `{brief(line)}`", "export JSON Lines or CSV")
    file.writelines(f"{line}\n" for line in sorted(shown))
