"""How the commands on a space take their text, and print their replies."""

import json
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from lemmalog.cli.session import Command, Session, space_options
from lemmalog.desk.replies import Reply
from lemmalog.errors import DataError
from lemmalog.protocol import records
from lemmalog.tabular.fields import printable
from lemmalog.times import read_time

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def time_option(name: str, meaning: str) -> Callable[[Command], Command]:
    return click.option(name, metavar="TIME", callback=lambda *given: read_time(given[2]), help=meaning)


def text_argument(name: str) -> Callable[[Command], Command]:
    """The text is an argument, or the value of an option of the same name, or else standard input."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_text(*arguments: object, given_text: str | None, **options: Any) -> Any:
            if given_text is not None and options[name] is not None:
                raise click.UsageError(f"Pass {name.upper()} only once.")
            text = options[name] if given_text is None else given_text
            return command(*arguments, **options | {name: _read_input(name) if text in (None, "-") else text})

        as_option = click.option(f"--{name}", "given_text", metavar=name.upper(), help="The same as the argument.")
        return click.argument(name, required=False)(as_option(with_text))

    return decorate


def _read_input(name: str) -> str:
    if sys.stdin.isatty():
        raise click.UsageError(f"Missing {name.upper()}: pass it as an argument, or on standard input.")
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise DataError("standard input is not UTF-8", "convert it, as with iconv") from None


def replying(command: Callable[..., Reply], create: bool = True) -> Command:
    """Pass a command its space, and print its reply. An `--embedder` is for the connection."""

    @json_option
    @space_options
    @wraps(command)
    def with_space(session: Session, as_json: bool, embedder: str | None = None, **options: Any) -> None:
        with session.connect(create, embedder=embedder) as mem:
            show(command(mem, **options), as_json)

    return with_space


def replying_if_exists(command: Callable[..., Reply]) -> Command:
    """The same, for a command that reads or takes something back, and so has nothing to do in a new space."""
    return replying(command, create=False)


def show(reply: Reply, as_json: bool) -> None:
    """Notes go to standard error, so that a pipe gets only the result."""
    if as_json:
        click.echo(json.dumps(records.encode(reply.result), default=records.encode))
    else:
        sys.stdout.writelines(f"{printable(line)}\n" for line in reply.lines)
        sys.stdout.flush()
    for note in reply.notes:
        click.echo(printable(note), err=True)
    if not reply.succeeded:
        raise SystemExit(1)
