"""CSV and TSV files, as observations if their header says so, or else as the rows of a plain relation."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from lemmalog.errors import DataError, Error
from lemmalog.tabular.columns import Column
from lemmalog.tabular.fields import TRUE, misspelling
from lemmalog.tabular.files import Table, place_tables
from lemmalog.tabular.headers import PREAMBLE, quote
from lemmalog.tabular.records import about, find_width, ignore
from lemmalog.transfer import observations
from lemmalog.transfer.parts import Input, Known, Options, Part, Report, Said, by_position, episodes, facts_part

Schema = Callable[[Input], Known]


def read(files: Sequence[Input], options: Options, schema: Schema, report: Report) -> dict[Input, Iterator[Part]]:
    """The top of every file is examined at once. The rest is read as the parts are taken."""
    parts, plain = {}, []
    for file in files:
        if options.relation is None and (found := _open_observations(file, options)):
            parts[file] = episodes(file, _observations(*found, options))
            _note_spellings(file, found[0], [found[1][2]], options, report)
        elif options.ignored:
            raise by_position(file)
        else:
            plain.append(table := _open_rows(file, schema))
            parts[file] = _rows(file, table, options)
            _note_spellings(file, table, range(len(table.top.columns)), options, report)
    relations = [table.relation for table in plain] + ["observation"] * (len(plain) < len(files))
    options.headers.check(dict.fromkeys(relations))
    place_tables(plain, options.headers, report.notes.append)
    return parts


def _note_spellings(file: Input, table: Table, columns: Iterable[int | None], options: Options, report: Report) -> None:
    """A later rule may order these columns, so say which of them start with text that people read as numbers."""
    for at in () if options.verbatim or table.written_here else columns:
        for line, fields in table.top.records:
            if at is not None and at < len(fields) and (fix := misspelling(fields[at])):
                said = f"{quote([fields[at]])} is read as text; to order or compute with column {at + 1}, {fix}"
                report.notes.append(f"{file.place(line)}: {said}")
                break


def _open(file: Input, relation: str, columns: Sequence[Column] | None = None) -> Table:
    tabs = file.format == "tsv"
    if columns is None:
        with about(file.path):
            columns = [Column() for _ in range(find_width(file.path, tabs))]
    return Table(file.path, relation, columns, tabs)


def _open_rows(file: Input, schema: Schema) -> Table:
    with about(file.path):
        relation, columns = schema(file)
    table = _open(file, relation, columns)
    if columns is None and [record.fields for record in table.top.records] == [[TRUE]]:
        return _open(file, relation, [])
    return table


def _rows(file: Input, table: Table, options: Options) -> Iterator[Part]:
    for block, rows in table.blocks(verbatim=options.verbatim):
        yield facts_part(file.place(block.first_line), table.relation, list(rows), options)


def _open_observations(file: Input, options: Options) -> tuple[Table, list[int | None]] | None:
    try:
        table = _open(file, "observation")
    except DataError:
        if options.observations:
            raise
        return None  # the arity of its relation may settle what is unclear
    top, width = table.top.records[:PREAMBLE], len(table.top.columns)
    with about(file.path):
        for index, (line, fields) in enumerate(top if options.headers.everywhere is not False else ()):
            if observations.names_observation(fields):
                if above := next((each for each in top[:index] if all(each.fields[1:3]) and each.fields[2:]), None):
                    raise DataError(f"{quote(above.fields)} is above the header", "move or delete it", above.line)
                if len(fields) != width:
                    table = _open(file, "observation", [Column() for _ in fields])
                table.skip_header(index)
                try:
                    return table, observations.positions(fields, options)
                except Error as error:
                    raise DataError(error.cause, error.fix, line) from None
        if not options.observations:
            for line, fields in top[:1] if options.headers.everywhere is None and not table.written_here else ():
                if len(set(map(observations.field_of, fields)).intersection(observations.FIELDS[:3])) == 2:
                    fix = "name the columns subject, relation and object, or pass --relation to read plain rows"
                    raise DataError(f"{quote(fields)} is nearly the header of observations", fix, line)
            return None
        if top and not 3 <= width <= len(observations.FIELDS):
            raise DataError(f"the table has {width} columns", f"give it 3 to 6: {', '.join(observations.FIELDS)}", 1)
    for column, name in zip(table.top.columns, observations.FIELDS, strict=False):
        column.names.append(name)
    place_tables([table], options.headers, ignore)
    return table, [at if at < width else None for at in range(len(observations.FIELDS))]


def _observations(table: Table, where: list[int | None], options: Options) -> Iterator[Said]:
    reader, width = observations.Reader(options, typed=False), len(table.top.columns)
    for block, rows in table.blocks(verbatim=options.verbatim):
        with about(table.path):
            said = [reader.read(line, row, where) for line, row in zip(block.line_numbers(width), rows, strict=True)]
        yield from said
