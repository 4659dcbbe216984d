"""Keeps the one row of `now` up to date, whenever that makes a difference."""

from functools import partial
from typing import Protocol

from lemmalog.dataflow.graph import Graph
from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.dataflow.lowering import is_helper
from lemmalog.errors import StorageError, UsageError
from lemmalog.language.syntax import NOW
from lemmalog.limits import FOREVER
from lemmalog.results import Commit
from lemmalog.space.transactions import IsEpoch, Transactions, Write
from lemmalog.times import show_time


class Owner(Protocol):
    def force(self, write: Write, is_epoch: IsEpoch) -> Commit:
        """Prepare a transaction that no rule can refuse."""

    def suspended(self) -> list[str]: ...

    def maintain(self) -> None: ...


class Clock:
    """A tick is an epoch only if it changes rows. `owner` is dropped by `close`, since it refers back to the clock."""

    def __init__(self, graph: Graph, transactions: Transactions, owner: Owner) -> None:
        self._graph = graph
        self._transactions = transactions
        self._owner = owner
        self._now = graph.table(NOW)
        self._second: int | None = None
        self._quiet: int | None = None
        """A second up to which no tick would change a row."""

    def recover(self) -> None:
        for (second,) in self._graph.contents(self._now).rows(0, 1):
            self._second = int(second)

    def read(self) -> int:
        """The time that the space's rows are for."""
        self.tick(needed=True)
        assert self._second is not None
        return self._second

    def tick_to_write(self, needed: bool = False) -> None:
        """New rows must meet the right time, even if no old one cares."""
        if needed or self._now.readers or self._now.watcher:
            self.tick(needed=True)

    def tick(self, needed: bool = False) -> None:
        """Prepare a tick if one is due, and commit it unless others' transactions are prepared beneath it."""
        transactions = self._transactions
        if not (needed or self._now.readers or self._now.watcher) or transactions.supposing:
            return
        if (second := transactions.now()) == self._second or not (needed or self._is_due(second)):
            return
        before = len(transactions.prepared)
        self._owner.force(partial(self._write, second), self._is_epoch)
        if not before or len(transactions.prepared) == 1:
            try:
                transactions.commit()
                self._owner.maintain()
            except StorageError:  # on a full disk, time stands still and reads go on
                if self._second is None:
                    raise

    def set(self, second: int) -> Commit:
        """Prepare a move of a manual clock, which is always an epoch."""
        transactions = self._transactions
        if not transactions.is_manual:
            raise UsageError("this space's clock follows the wall", "make a space with `clock=` for a manual one")
        if second < transactions.clock:
            cause = f"the clock is at {transactions.clock} ({show_time(transactions.clock)}), and never goes back"
            raise UsageError(cause, "pass a later time, or read the past with `valid_at`")

        def write() -> list[Arrangement]:
            self._graph.run.undos.append(partial(setattr, transactions, "clock", transactions.clock))
            transactions.clock = second
            return self._write(second)

        return self._owner.force(write, lambda _: True)

    def next_due(self) -> int:
        """Between transactions: the first second at which the wall clock may change a row, or FOREVER."""
        return FOREVER if self._transactions.is_manual else self._graph.next_due()

    def close(self) -> None:
        del self._owner

    def _is_due(self, second: int) -> bool:
        if second == self._quiet:
            return False
        if self._now.watcher or self._graph.is_due(second):
            return True
        self._quiet = second
        return False

    def _write(self, second: int) -> list[Arrangement]:
        changes = [(NOW.name, (at,), weight) for at, weight in ((self._second, -1), (second, +1)) if at is not None]
        self._graph.apply(changes, "", None, lambda *_: self._now)
        self._graph.run.undos.append(partial(setattr, self, "_second", self._second))
        self._second, self._quiet = second, None
        return self._graph.propagate()

    def _is_epoch(self, changed: list[Arrangement]) -> bool:
        # A suspended batch may run again after a restart. Replaying this tick could then change rows.
        if self._owner.suspended():
            return True
        return any(table.watcher or not (table is self._now or is_helper(table.relation)) for table in changed)
