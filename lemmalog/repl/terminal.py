"""The session on a terminal: prompts, editing and interruption."""

import sys
from difflib import get_close_matches

import click
from prompt_toolkit import PromptSession
from prompt_toolkit.clipboard import InMemoryClipboard
from prompt_toolkit.completion import ThreadedCompleter
from prompt_toolkit.filters import is_searching
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.output import create_output

from lemmalog.errors import Error
from lemmalog.repl import commands, script, shell
from lemmalog.repl.completion import Completions
from lemmalog.repl.state import State
from lemmalog.tabular.fields import printable
from lemmalog.times import show_time

_ROWS = 50


def run(state: State, name: str) -> None:
    state.confirm = _confirm
    if sys.stdout.isatty():
        state.terminal, state.limit = True, state.limit or _ROWS
    kept = "Nothing in this space is kept" if state.scratch else "Every write is kept"
    click.echo(f"Lemmalog. {kept}. `help` lists the commands, and Ctrl-D leaves.", err=True)
    clipboard, keys, output = InMemoryClipboard(), _keys(), create_output(always_prefer_tty=True)
    while not state.done:
        try:
            # Each prompt has a session of its own, since a session would hold on to entries that were erased.
            typed = PromptSession[str](
                history=InMemoryHistory(state.history.entries()),
                completer=ThreadedCompleter(Completions(state)),
                complete_while_typing=False,
                multiline=True,
                prompt_continuation=lambda width, *_: "... ".rjust(width),
                key_bindings=keys,
                clipboard=clipboard,
                enable_suspend=True,
                output=output,
            ).prompt(_prompt(state, name))
        except KeyboardInterrupt:
            continue
        except EOFError:
            return
        try:
            _perform(state, typed)
        except KeyboardInterrupt:
            click.echo("\ncancelled" + "; the daemon may still finish a write" * (not state.scratch), err=True)


def _perform(state: State, typed: str) -> None:
    """A paste may hold several commands. Those after an error are left out."""
    entries = [entered for _, entered in script.entries(typed.split("\n")) if entered.strip()]
    for number, entered in enumerate(entries, 1):
        _record(state, entered)
        try:
            shell.execute(state, entered)
        except Error as error:
            error.line = error.line if "\n" in entered else None
            shell.complain(error)
            if number < len(entries):
                shell.complain("the rest of the paste was not run", "warning")
            return
        if state.done:
            return


def _record(state: State, entered: str) -> None:
    """A request to forget is never recorded, even if it is misspelt or declined."""
    command = commands.find(entered)[0]
    if get_close_matches((command.name if command else entered).split()[0].lower(), ["forget"], 1, 0.7):
        return
    try:
        state.history.add(entered)
    except Error as error:
        shell.complain(error, "warning")


def _prompt(state: State, name: str) -> str:
    times = (("valid-at", state.valid_at), ("known-at", state.known_at))
    shown = (f" {label} {show_time(at).removesuffix('T00:00:00Z')}" for label, at in times if at is not None)
    return f"{printable(name)}{''.join(shown)}> "


def _keys() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("enter", filter=~is_searching)
    def enter(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.complete_state and buffer.complete_state.current_completion:
            buffer.complete_state = None
        elif _wants_more(buffer.text):
            buffer.insert_text("\n")
        else:
            buffer.validate_and_handle()

    return keys


def _wants_more(typed: str) -> bool:
    lines = typed.split("\n")
    if not lines[-1].strip():
        return False
    *_, (_, last) = script.entries(lines)
    return commands.is_unfinished(last) or commands.lacks_stop(last)


def _confirm(question: str) -> bool:
    try:
        answer = PromptSession[str](output=create_output(always_prefer_tty=True)).prompt(f"{question} [y/N] ")
    except (EOFError, KeyboardInterrupt):
        return False
    return answer.strip().lower() in ("y", "yes")
