"""Reads files into a space as one transaction: they are uploaded in parts, and nothing is written before the last."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain
from pathlib import Path

from lemmalog.client.blocking import Client
from lemmalog.errors import DataError, UsageError
from lemmalog.language.parser import parse_program
from lemmalog.space.catalog import check_name
from lemmalog.tabular.columns import Column, describe
from lemmalog.transfer import dumps, jsonl, statements, tables
from lemmalog.transfer.inputs import WHOLE, open_inputs
from lemmalog.transfer.parts import Input, Known, Options, Part, Report

Connect = Callable[..., Client]
"""Takes `bare` and `clock`, if the space has to be of a certain kind."""


def import_files(names: Sequence[str], format_: str | None, options: Options, connect: Connect) -> Report:
    report = Report()
    with open_inputs(names, format_, report.notes) as files:
        if whole := next((file for file in files if file.format in WHOLE), None):
            if len(files) > 1 or options != Options():
                cause = f"{whole.name} is a whole space, which is imported as it is"
                raise UsageError(cause, "pass no other file, and no option about rows or observations")
            if whole.format == "dump":
                _restore(whole, connect, report)
            else:
                _migrate(whole, connect, report)
        else:
            with connect() as client:
                _write(client, _read(files, options, _Schema(client, options), report), report, False)
    return report


def _write(client: Client, parts: Iterator[Part], report: Report, with_memory: bool) -> None:
    commit = client.import_parts(report.count(parts, with_memory))
    report.epoch, report.faults = commit.epoch, list(map(str, commit.faults))


def _restore(file: Input, connect: Connect, report: Report) -> None:
    parts = dumps.read(file)
    _, _, bare, _, clock = header = next(parts)
    # A manual clock starts at 0 and is moved by the import, so a space that a refusal leaves behind fits any dump.
    with connect(bare=bare, clock=None if clock is None else 0) as client:
        _write(client, chain([header], parts), report, not bare)


def _migrate(file: Input, connect: Connect, report: Report) -> None:
    from lemmalog.transfer import snapshots
    from lemmalog.transfer.migration import Migration  # which loads the engine

    snapshot = snapshots.read(file)
    with connect() as client:
        migration = Migration(file, snapshot, client.agent)
        _write(client, migration.parts(), report, True)
        report.repairs = migration.repairs
        report.differences = migration.differences(client.query("current(S, R, O)"), client.status()["clock"])


class _Schema:
    """What the space knows of the relations that files are read into."""

    def __init__(self, client: Client, options: Options) -> None:
        self._client, self._options = client, options

    def __call__(self, file: Input) -> Known:
        name = self._relation(file)
        if name not in self._arities and name not in self._columns:
            return name, None
        return name, self._columns.get(name) or [Column() for _ in range(self._arities.get(name, 0))]

    def _relation(self, file: Input) -> str:
        """Unless an option names it, that of the file's name, whose letter case gives way to a known relation's."""
        if self._options.relation is not None:
            return check_name(self._options.relation)
        fix = "pass --relation NAME; observations need the names subject, relation and object, or --observations"
        stem = unicodedata.normalize("NFC", Path(file.name).stem)
        if file.is_piped or not stem.isidentifier():
            raise DataError("nothing says which relation these rows are of", fix)
        alike = {name for name in (*self._arities, *self._columns) if name.casefold() == stem.casefold()}
        return alike.pop() if len(alike) == 1 else stem

    @cached_property
    def _arities(self) -> dict[str, int]:
        return self._client.relations()

    @cached_property
    def _columns(self) -> dict[str, list[Column]]:
        return describe([clause for batch in self._client.batches() for clause in parse_program(batch.text)])


def _read(files: Sequence[Input], options: Options, schema: _Schema, report: Report) -> Iterator[Part]:
    tabular = [file for file in dict.fromkeys(files) if file.format in ("csv", "tsv")]
    parts = tables.read(tabular, options, schema, report)
    for file in dict.fromkeys(files):
        if file.format == "jsonl":
            parts[file] = jsonl.read(file, options, partial(schema, file), report.notes.append)
        elif file.format == "lines":
            if options.relation is not None or options.confidence is not None:
                cause = f"{file.name} is in the line protocol, where each line has its own relation and confidence"
                raise UsageError(cause, "leave out --relation and --confidence, or pass another --format")
            parts[file] = statements.read(file, options, report.notes.append)
    return (_fitting(part, options) for file in dict.fromkeys(files) for part in parts[file])


def _fitting(part: Part, options: Options) -> Part:
    """An option that would be passed over in silence is refused."""
    if part[0] == "episode" and options.source is not None:
        raise UsageError(f"{part[1]}: the source of an observation is its episode", "leave out --source")
    if part[0] == "facts" and (options.ts is not None or options.time_format):
        raise UsageError(f"{part[1]}: plain rows have no time", "leave out --ts and --time-format")
    return part
