"""Carries out one command. Whatever a session prints goes through here, and so is safe for a terminal."""

import shutil
from collections.abc import Callable

import click

from lemmalog.errors import Error, UsageError, brief
from lemmalog.repl import commands, forgetting, layout, reading, syntax, writing
from lemmalog.repl.commands import Call
from lemmalog.repl.state import Reply, State, Table
from lemmalog.tabular.fields import one_line, printable
from lemmalog.times import show_time


def execute(state: State, entered: str) -> None:
    """The line and column of an error count from the start of `entered`."""
    if commands.is_comment(entered):
        return
    call = commands.parse(entered)
    try:
        for part in _ACTIONS[call.command.name](state, call):
            if isinstance(part, Table):
                click.echo("\n".join(layout.table(part, shutil.get_terminal_size().columns if state.limit else None)))
            else:
                click.echo(printable(part.expandtabs(4)))
    except Error as error:
        if error.line:
            before = entered[: call.start]
            if error.column and error.line == 1:
                error.column += len(before.rpartition("\n")[2])
            error.line += before.count("\n")
        raise


def complain(message: object, label: str = "error") -> None:
    click.echo(f"{label}: {one_line(str(message))}", err=True)


def _travel(state: State, call: Call) -> Reply:
    second = None if call.text in ("", "now") else syntax.time(call.text)
    if call.command.name == "valid-at":
        state.valid_at = second
    else:
        state.known_at = second
    return [f"{call.command.name} = {'now' if second is None else show_time(second)}"]


def _limit(state: State, call: Call) -> Reply:
    if call.text:
        if not call.text.isdecimal() or len(call.text) > 18:
            raise UsageError(f"`{brief(call.text)}` is not a number of lines", "write `limit 100`, or `limit 0`")
        state.limit = int(call.text)
    return [f"limit = {state.limit or 'none'}"]


def _help(state: State, call: Call) -> Reply:
    if call.text:
        if (command := commands.find(call.text)[0]) is None:
            raise UsageError(f"`{brief(call.text)}` is not a command", "see `help`")
        yield from (command.usage, f"  {command.summary}")
        return
    for title, group in commands.GROUPS.items():
        yield title
        yield from (f"  {f'{each.name} {each.argument}':29} {each.summary}" for each in group)
    yield "Options come first: `observe at=2024-06-01 LINE`. `help COMMAND` lists them."


def _quit(state: State, call: Call) -> Reply:
    state.done = True
    return []


_ACTIONS: dict[str, Callable[[State, Call], Reply]] = {
    "rule": writing.install,
    "lazy": writing.install,
    "batches": reading.batches,
    "rm": writing.uninstall,
    "+": writing.add,
    "-": writing.remove,
    "?": reading.query,
    "??": reading.query,
    "why": reading.why,
    "why not": reading.why_not,
    "what if": reading.what_if,
    "dump": reading.dump,
    "relations": reading.relations,
    "explain": reading.explain,
    "observe": writing.observe,
    "end": writing.end,
    "retract": writing.retract,
    "remember": writing.remember,
    "context": reading.context,
    "history": reading.history,
    "esc": reading.escalations,
    "resolve": writing.resolve,
    "forget": forgetting.forget,
    "forget fact": forgetting.forget,
    "forget episode": forgetting.forget,
    "now": writing.now,
    "valid-at": _travel,
    "known-at": _travel,
    "run": reading.run,
    "limit": _limit,
    "help": _help,
    "quit": _quit,
}
