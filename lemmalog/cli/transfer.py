"""`lemmalog import` and `lemmalog export`."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from lemmalog.cli.session import Session, space_options
from lemmalog.client.blocking import Client
from lemmalog.desk.advice import has_prelude
from lemmalog.errors import UsageError
from lemmalog.tabular.fields import one_line
from lemmalog.tabular.files import Headers
from lemmalog.times import check_time, read_time
from lemmalog.transfer import exporting
from lemmalog.transfer.inputs import EXTENSIONS
from lemmalog.transfer.parts import Options, Report

_FORMATS = ["csv", "tsv", "jsonl", "lines", "dump"]
_SHOWN_OF_A_KIND = 5


def _time(context: click.Context, parameter: click.Parameter, text: str | None) -> int | None:
    return check_time(read_time(text), parameter.opts[0])


@click.command("import")
@click.argument("files", nargs=-1, required=True, metavar="FILE...", type=click.Path(allow_dash=True, readable=False))
@click.option("--format", "format_", type=click.Choice([*_FORMATS, "snapshot"], False), help="[default: detected]")
@click.option("--relation", metavar="NAME", help="Read plain rows of this relation.  [default: the file's name]")
@click.option("--observations", is_flag=True, help="Read observations, even from columns without those names.")
@click.option("--header/--no-header", default=None, help="Whether tables have a header.  [default: detected]")
@click.option("--header-in", multiple=True, metavar="NAME", help="This relation's table has a header. Repeatable.")
@click.option("--verbatim", is_flag=True, help="Read suspect rows and spellings as they are.")
@click.option("--source", metavar="NAME", help="The source of plain rows.  [default: the agent]")
@click.option("--confidence", type=click.FloatRange(0, 1, min_open=True), help="For rows that give none.")
@click.option("--ts", metavar="TIME", callback=_time, help="For observations that give no time.  [default: now]")
@click.option("--time-format", metavar="FORM", help="How times are spelt, such as %d/%m/%Y.  [default: ISO 8601]")
@click.option("--ignore", "ignored", multiple=True, metavar="NAME", help="A field to leave out. Repeatable.")
@click.option("--skip-bad-lines", is_flag=True, help="In the line protocol, report such lines and take the others.")
@click.option("--json", "as_json", is_flag=True, help="Print the whole report as JSON.")
@space_options
def import_(
    session: Session,
    files: tuple[str, ...],
    format_: str | None,
    header: bool | None,
    header_in: tuple[str, ...],
    as_json: bool,
    **given: Any,
) -> None:
    """Read files into a space, all or nothing.

    A FILE is CSV, TSV, JSON Lines, line-protocol text, a dump, or a snapshot of the original Lemmalog; `-` is standard
    input. Rows with a subject, a relation and an object by those names are observations. Others are plain facts.
    """
    from lemmalog.transfer.importing import import_files  # an export starts sooner without the parser

    options = Options(headers=Headers(header, header_in), **given)
    if options.observations and options.relation is not None:
        raise click.UsageError("--relation is for plain rows, so it does not go with --observations")

    def connect(bare: bool = False, **kind: Any) -> Client:
        return session._replace(bare=bare or session.bare).connect(**kind)

    report = import_files(files, format_, options, connect)
    if as_json:
        click.echo(json.dumps(vars(report)))
        return
    for message in (*report.notes, *report.faults):
        click.echo(f"note: {one_line(message)}", err=True)
    for line in _describe(report):
        click.echo(one_line(line))


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('ch') else 's'}"


def _describe(report: Report) -> Iterator[str]:
    counts = {"observation": report.observations, "episode": report.episodes, "batch": report.batches}
    written = [_counted(number, noun) for noun, number in counts.items() if number]
    written += [f"{_counted(number, 'row')} of {relation}" for relation, number in report.facts.items()]
    yield f"imported {', '.join(written) or 'nothing'} (epoch {report.epoch})"
    kinds = Counter[str]()
    for repair in report.repairs:
        kinds[repair["kind"]] += 1
        if kinds[repair["kind"]] <= _SHOWN_OF_A_KIND or repair["kind"] == "batch left out":
            yield f"line {repair['line']}, {repair['kind']}: {repair['detail']}"
    for kind, number in kinds.items():
        if number > _SHOWN_OF_A_KIND and kind != "batch left out":
            yield f"{kind}: {number - _SHOWN_OF_A_KIND:,} more, which --json lists"
    for each in report.differences:
        yield f"{'now' if each['current'] else 'no longer'} current: {each['fact']}, because {each['reason']}"


@click.command()
@click.argument("file", default="-", type=click.Path(allow_dash=True, dir_okay=False, readable=False))
@click.option("--format", "format_", type=click.Choice(_FORMATS, False), help="[default: from the extension]")
@click.option("--relation", metavar="NAME", help="Write the rows of this relation.")
@click.option("--query", metavar="GOAL", help="Write the answer to this goal.")
@click.option("--valid-at", metavar="TIME", callback=_time, help="What held then.")
@click.option("--known-at", metavar="TIME", callback=_time, help="By what the space knew then.")
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@space_options
def export(
    session: Session,
    file: str,
    format_: str | None,
    relation: str | None,
    query: str | None,
    as_json: bool,
    **times: int | None,
) -> None:
    """Write a space to FILE, or to standard output.

    By default this is a dump, which `import` turns back into the same space. CSV, TSV and JSON Lines get the
    observations, and the line protocol gets the current facts, unless --relation or --query chooses other rows.
    """
    if relation is not None and query is not None:
        raise click.UsageError("pass --relation or --query, not both")
    chosen = relation is not None or query is not None
    format_ = format_ or _format_of(file, chosen)
    if format_ == "dump" and chosen:
        raise click.UsageError("a dump is of the whole space; choose another format for --relation or --query")
    if not (chosen or format_ == "lines") and any(time is not None for time in times.values()):
        raise click.UsageError("--valid-at and --known-at need --relation, --query or the line protocol")
    session.check_space()  # even the default one, lest an empty export replace a good file
    with session.connect() as client:
        goal = query if relation is None else exporting.goal_of(client, relation)
        if goal is None and format_ != "dump" and not has_prelude(client.relations()):
            raise UsageError("a bare space has no observations", "pass --relation or --query, or export a dump")
        if chosen or format_ == "lines":
            answer = client.query("current(S, R, O)" if goal is None else goal, None, **times)
        with exporting.open_output(file) as output:
            if format_ == "dump":
                report = exporting.dump(client, output)
            elif chosen or format_ == "lines":
                report = exporting.write_answer(answer, relation is None, format_, output)
            else:
                report = exporting.write_observations(client, format_, output)
    if as_json:
        click.echo(json.dumps({"file": file, "format": format_} | report), err=file == "-")
        return
    for warning in report["warnings"]:
        click.echo(f"note: {one_line(warning)}", err=True)
    if file != "-":
        click.echo(one_line(f"exported {_counted(report['rows'], 'row')} to {file} (epoch {report['epoch']})"))


def _format_of(file: str, chosen: bool) -> str:
    extension = Path(file).suffix.lower()
    found = (EXTENSIONS | {".txt": "lines", "": "csv" if chosen else "dump"}).get(extension)
    if found is None or found not in _FORMATS:
        raise click.UsageError(f"no format is written as {extension}; pass --format, or name the file .csv or .dump")
    return found
