"""`lemmalog repl`."""

import io
import sys
from collections.abc import Sequence
from typing import cast

import click

import lemmalog
from lemmalog.cli.session import Session, space_options

_INTERRUPTED = 130


@click.command()
@click.argument("scripts", nargs=-1, type=click.File("rb"))
@click.option("--scratch", is_flag=True, help="Use a bare space in memory, with a manual clock and no daemon.")
@click.option("--keep-going", is_flag=True, help="Go on with a script after an error.")
@click.option("-i", "--interactive", is_flag=True, help="Stay at the prompt after the scripts.")
@click.option("--no-history", is_flag=True, envvar="LEMMALOG_NO_HISTORY", help="Do not save what is typed.")
@space_options
def repl(
    session: Session,
    scripts: Sequence[io.BufferedReader],
    scratch: bool,
    keep_going: bool,
    interactive: bool,
    no_history: bool,
) -> None:
    """Explore a memory at a prompt, or run scripts of the same commands.

    Without SCRIPTS, commands come from standard input. The exit code is 1 if a command of a script fails.
    """
    from lemmalog.repl import script  # `lemmalog --help` imports this module, and needs no parser
    from lemmalog.repl.history import History
    from lemmalog.repl.state import State

    on_terminal = sys.stdin is not None and sys.stdin.isatty()
    if interactive and not on_terminal:
        raise click.UsageError("--interactive needs a terminal")
    if scratch:
        _refuse_daemon_options()
    if not (scripts or on_terminal or sys.stdin is None):
        scripts = [cast(io.BufferedReader, sys.stdin.buffer)]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    history = History(keep=not no_history)
    try:
        with lemmalog.open(agent=session.agent or "repl", bare=True, clock=0) if scratch else session.connect() as mem:
            state, succeeded = State(mem, history, scratch), True
            for file in scripts:
                if not state.done and (succeeded or keep_going):
                    succeeded &= script.run(state, getattr(file, "name", "stdin").strip("<>"), file, keep_going)
            if on_terminal and (interactive or not scripts):
                from lemmalog.repl import terminal

                terminal.run(state, "scratch" if scratch else session.space)
            elif not succeeded:
                sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)


def _refuse_daemon_options() -> None:
    """Whoever names a space expects their writes to reach it."""
    for name in ("address", "data", "space"):
        if click.get_current_context().get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE:
            raise click.UsageError(f"--scratch uses no daemon, so it cannot go with --{name}")
