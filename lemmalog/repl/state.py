"""What the commands of one session share, and what they reply."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from lemmalog.repl.history import History

if TYPE_CHECKING:
    from lemmalog import Client, Memory


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


Reply = Iterable[str | Table]


@dataclass
class State:
    memory: Memory | Client
    history: History
    scratch: bool = False
    terminal: bool = False
    """Whether replies are for the eye, as tables and trees, rather than for `grep`."""
    limit: int = 0
    confirm: Callable[[str], bool] | None = None
    valid_at: int | None = None
    known_at: int | None = None
    rewound: int | None = None
    """Where `now` has put a scratch space's clock, if that is behind the real one, which never goes back."""
    batch_names: dict[str, str] = field(default_factory=dict)
    """By id. The original's scripts count batches from b0, so a scratch space shows them that way."""
    done: bool = False

    def shown(self, source: str) -> str:
        return self.batch_names.get(source, source)

    def bounded(self, lines: Sequence[str]) -> list[str]:
        return [*lines[: self.limit or None], *self.omitted(len(lines), "lines")]

    def omitted(self, total: int, what: str = "rows") -> list[str]:
        return [f"({total - self.limit:,} more {what}; `limit 0` shows all)"] if 0 < self.limit < total else []
