"""Every refusal is an `Error` that gives the cause, the place if there is one, and a fix."""

from collections.abc import Mapping, Sequence
from typing import Self


class Error(Exception):
    """A request was refused. It changed nothing."""

    def __init__(self, cause: str, fix: str, line: int | None = None, column: int | None = None) -> None:
        super().__init__(cause, fix, line, column)
        self.cause = cause
        self.fix = fix
        self.line = line
        self.column = column

    def within(self, part: str) -> Self:
        """The same error, said of one part of the input."""
        return type(self)(f"{part}: {self.cause}", self.fix, self.line, self.column)

    def __str__(self) -> str:
        place = ", ".join(f"{word} {at}" for word, at in (("line", self.line), ("column", self.column)) if at)
        return f"{place + ': ' if place else ''}{self.cause}. Fix: {self.fix}."


class RuleError(Error):
    """Rules or a goal are not valid."""


class DataError(Error):
    """A fact, a value or a file is not valid."""


class UsageError(Error):
    """An argument is wrong, or names something that does not exist."""


class LimitError(Error):
    """The request ran past a budget or a stated limit."""


class ConflictError(Error):
    """A guard did not hold, or the transaction would break an integrity rule.

    `rows` has some of the answers that stood in the way, each mapping variables to values.
    """

    rows: Sequence[Mapping[str, int | float | str]] = ()


class AccessError(Error):
    """The client's key is not allowed in, or lacks the right."""


class StorageError(Error):
    """A data folder is in use, damaged or full, or cannot be read or written."""


class ProtocolError(Error):
    """A message does not follow the wire specification."""


class UnavailableError(Error):
    """The daemon is gone or too busy. Unlike other errors, this leaves open whether a write was applied."""

    sent = True
    """False if the latest try is known not to have reached the daemon."""


class ModelError(Error):
    """An embedder, an extractor or a reader failed. The `episode` that was to be extracted is kept."""

    episode: str | None = None


def failure(part: str, error: Exception) -> Error:
    """For a fault of Lemmalog's own."""
    return Error(f"the {part} failed with {type(error).__name__}", "report this, with the daemon's log")


def no_space(name: str) -> UsageError:
    return UsageError(f"there is no space {name!r}", "connect again to make a new one")


def lost_shard() -> UnavailableError:
    return UnavailableError("a shard of this space ended", "send the request again")


def absent_shard() -> UnavailableError:
    return UnavailableError("a worker that was to hold a shard of this space is gone", "send the request again")


def brief(text: str, length: int = 200) -> str:
    """The text on one line, cut to a length that suits a message."""
    line = " ".join(text[: 4 * length].split())
    return line if len(line) <= length else line[: length - 3] + "..."
