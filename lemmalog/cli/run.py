"""`lemmalog run`: a program and a folder of facts in, the derived relations out. Nothing is kept."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

import click
from tqdm import tqdm

import lemmalog
from lemmalog.cli.options import limit_options
from lemmalog.errors import Error, UsageError, brief
from lemmalog.language.parser import parse_goal, parse_program
from lemmalog.language.program import Program
from lemmalog.language.syntax import NOW, Atom, Rule
from lemmalog.limits import Limits
from lemmalog.names import whole
from lemmalog.results import Answer, Batch
from lemmalog.tabular.columns import Column, describe
from lemmalog.tabular.fields import one_line
from lemmalog.tabular.files import Headers, Table, find_files, open_tables
from lemmalog.tabular.output import Result, prepare_folder, sort_rows, to_text, write_file
from lemmalog.tabular.records import about, open_text

_DELAY = 1.0
_PATH = click.Path(path_type=Path, readable=False)


class _Console:
    """Standard error: warnings, and a bar for the stage that is under way if it is slow and someone is watching."""

    def __init__(self) -> None:
        self._bar: tqdm[NoReturn] | None = None
        self._warned: set[str] = set()

    @contextmanager
    def stage(self, label: str, unit: str = " steps", total: int | None = None, hidden: bool = False) -> Iterator[None]:
        watched = sys.stderr is not None and sys.stderr.isatty()
        with tqdm(
            desc=one_line(label),
            unit=unit,
            total=total,
            unit_scale=True,
            miniters=0,
            delay=_DELAY,
            leave=False,
            disable=hidden or not watched,
        ) as self._bar:
            yield

    def advance(self, amount: int) -> None:
        if self._bar is not None:
            self._bar.update(amount)

    def step(self, steps: int) -> None:
        """The engine's progress. A stage that has a total counts something else."""
        self.advance(steps if self._bar is not None and self._bar.total is None else 0)

    def warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            click.echo(one_line(message), err=True)

    def report(self, reply: Batch | Answer) -> None:
        for warning in reply.warnings:
            self.warn(f"Warning: {warning}")
        for fault in reply.faults:
            self.warn(f"Fault: {fault}")


@contextmanager
def _printable_errors() -> Iterator[None]:
    """Errors quote files and their names, which may hold anything."""
    try:
        yield
    except Error as error:
        raise type(error)(one_line(error.cause), one_line(error.fix), error.line, error.column) from None


@click.command()
@click.argument("program", type=_PATH)
@click.option("--facts", type=_PATH, metavar="DIR", help="Read each NAME.csv or NAME.tsv here as the relation NAME.")
@click.option("--query", "queries", multiple=True, metavar="GOAL", help="Answer this goal instead. Repeatable.")
@click.option("--out", type=_PATH, metavar="DIR", help="Write a CSV file for each result here instead of printing.")
@click.option("--header/--no-header", default=None, help="Every file starts with column names, or none does.")
@click.option("--header-in", multiple=True, metavar="NAME", help="Only this relation's file has a header. Repeatable.")
@click.option("--verbatim", is_flag=True, help="Accept totals, repeated headers, and dates or numbers spelt any way.")
@limit_options
@_printable_errors()
def run(
    program: Path,
    facts: Path | None,
    queries: tuple[str, ...],
    out: Path | None,
    header: bool | None,
    header_in: tuple[str, ...],
    verbatim: bool,
    limits: Limits,
) -> None:
    """Run a Datalog PROGRAM on CSV and TSV files, and print the relations that it derives."""
    if not out and sys.stdout is None:
        raise UsageError("standard output is closed", "redirect it to a file, or pass --out")
    console = _Console()
    with about(program), open_text(program) as file:
        text = file.read()
    clauses, goals = _parse(program, text, queries)
    relations = describe(clauses, goals)
    results = _answers(goals) or _derived(clauses, relations)
    tables = _tables(facts, clauses, relations, Headers(header, header_in), console)
    if not results:
        console.warn(f"Warning: {program} has no rules, so it derives nothing; add one, or pass --query")
    if out:
        prepare_folder(out, results, facts, [program, *(table.path for table in tables)])

    with lemmalog.open(bare=True, limits=limits, progress=console.step) as space:
        for table in tables:
            with console.stage(f"Reading {table.path.name}", "B", table.size):
                space.load(table.relation, table.rows(console.advance, verbatim))
        with about(program), console.stage("Deriving"):
            batch = space.install(text)
        console.report(batch)
        for result in results:
            with about(_subject(result.goal)), console.stage(f"Collecting {result.name}"):
                answer = space.query(result.goal)
            console.report(answer)
            _deliver(result, answer, out, console)


def _subject(goal: str) -> str:
    return f"goal `{brief(goal, 60)}`"


def _parse(program: Path, text: str, queries: Sequence[str]) -> tuple[list[Rule], list[Rule]]:
    """The clauses and the goals, checked now so that a slip does not wait for the facts to load."""
    checked = Program()

    def arity(name: str) -> int | None:
        return NOW.arity if name == NOW.name else checked.arity(name)

    with about(program):
        clauses = parse_program(text)
        checked.check(clauses, arity)
        checked.add(clauses)
    goals = []
    for number, query in enumerate(queries):
        with about(_subject(query)):
            goals.append(goal := parse_goal(query))
            rule = Rule(Atom(f"?{number}", ()), goal.atoms, (), goal.text)
            checked.check([rule], arity)
            checked.add([rule])
    return clauses, goals


def _answers(goals: Sequence[Rule]) -> list[Result]:
    return [
        Result(f"query{number}", goal.text, [str(term) for term in goal.head.terms], is_relation=False)
        for number, goal in enumerate(goals, 1)
    ]


def _derived(clauses: Sequence[Rule], relations: dict[str, list[Column]]) -> list[Result]:
    results = []
    for name in sorted({clause.head.name for clause in clauses if not (clause.is_fact or clause.is_integrity)}):
        goal = whole(name, len(relations[name]))
        names = [next(iter(column.names), "") for column in relations[name]]
        results.append(Result(name, goal, names, is_relation=True))
    return results


def _tables(
    facts: Path | None, clauses: Sequence[Rule], relations: dict[str, list[Column]], headers: Headers, console: _Console
) -> list[Table]:
    def warn(message: str) -> None:
        console.warn(f"Note: {message}")

    needed = relations.keys() - {clause.head.name for clause in clauses}
    files = find_files(facts, relations, needed, warn) if facts else {}
    return open_tables(files, relations, headers, warn)


def _deliver(result: Result, answer: Answer, out: Path | None, console: _Console) -> None:
    # Rows that scroll by on a terminal are their own progress, and a bar would be drawn among them.
    hidden = not out and sys.stdout.isatty()
    with console.stage(f"Writing {result.name}", " rows", len(answer), hidden):
        sort_rows(answer)
        if out:
            write_file(out, result, answer, console.advance)
            return
        with about("standard output"):
            for text in to_text(result, answer, console.advance):
                click.echo(text.encode(), nl=False)
