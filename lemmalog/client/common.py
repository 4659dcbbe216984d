"""What the interfaces share besides their results."""

import math
import reprlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, Self

from lemmalog.errors import DataError, UsageError
from lemmalog.results import Batch, Update
from lemmalog.values import Value

Change = tuple[str, Sequence[Value], int] | tuple[str, Sequence[Value], int, float]


def batch_id(batch: Batch | str) -> str:
    return batch.id if isinstance(batch, Batch) else batch


def goal_list(goals: tuple[str | Sequence[str], ...]) -> list[Any]:
    """The goals of a subscription, passed one by one or as a list."""
    return list(goals[0] if len(goals) == 1 and isinstance(goals[0], list | tuple) else goals)


def check_changes(changes: object) -> None:
    if isinstance(changes, str) or not isinstance(changes, Iterable):
        raise DataError(f"{type(changes).__name__} is not a list of changes", "pass [(relation, row, +1), ...]")


def check_seconds(seconds: object, name: str) -> float:
    """A time to wait, where None is forever."""
    if seconds is None:
        return math.inf
    if not isinstance(seconds, int | float) or math.isnan(seconds):
        raise UsageError(f"`{name}` is {reprlib.repr(seconds)}", "pass a number of seconds, or None to wait forever")
    return seconds


def closed(what: str) -> UsageError:
    return UsageError(f"this {what} is closed", "open a new one")


class Closing(ABC):
    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Subscription(Closing):
    """A blocking feed of updates. Iterating waits for each in turn, and ends when the subscription is closed."""

    warnings: Sequence[str]

    @abstractmethod
    def poll(self, timeout: float | None = None) -> Update | None:
        """The next update; None if there is none within `timeout` seconds, or the subscription is closed."""

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Update:
        if (update := self.poll()) is None:
            raise StopIteration
        return update
