"""Commands from a file or a pipe. Each runs as soon as it is whole, so a program can hold a conversation."""

import io
import json
import re
from collections.abc import Iterable, Iterator

from lemmalog.errors import DataError, Error
from lemmalog.repl import commands, shell
from lemmalog.repl.state import State

_GOES_ON = re.compile(r"\s*(?:,|:-|\.)")
_UNREADABLE = re.compile("[\0\udc80-\udcff]")


def run(state: State, name: str, file: "io.BufferedReader", keep_going: bool) -> bool:
    """Whether every command succeeded."""
    succeeded = True
    try:
        for number, entered in entries(_lines(file)):
            try:
                shell.execute(state, entered)
            except Error as error:
                error.line = number + (error.line or 1) - 1
                shell.complain(f"{name}, {error}")
                succeeded = False
            if state.done or not (succeeded or keep_going):
                break
    except DataError as error:
        shell.complain(f"{name}, {error}")
        return False
    return succeeded


def entries(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Each command, with the number of its first line. A blank line ends any command.

    A rule needs no full stop, so one that lacks it waits to see whether the next line adds to it.
    """
    start, pending = 0, ""
    for number, line in enumerate(lines, 1):
        if pending and line.strip() and _continues(pending, line):
            pending += f"\n{line}"
        else:
            if pending:
                yield start, pending
            start, pending = number, line
        if not (commands.is_unfinished(pending) or commands.lacks_stop(pending)):
            yield start, pending
            pending = ""
    if pending:
        yield start, pending


def _continues(pending: str, line: str) -> bool:
    return commands.is_unfinished(pending) or commands.is_comment(line) or _GOES_ON.match(line) is not None


def _lines(file: "io.BufferedReader") -> Iterator[str]:
    number = 0
    text = io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), errors="surrogateescape")
    try:
        for line in text:
            if _UNREADABLE.search(line):
                raise UnicodeError
            number += 1
            yield line.rstrip("\n").removeprefix("\ufeff")  # files that were joined have a mark at each seam
    except UnicodeError:
        raise DataError("this is not UTF-8 text", "save the script as UTF-8", number + 1) from None
    finally:
        if not file.closed:
            text.detach()
