"""Keeps the one row of `now` up to date, for as long as anything reads it."""

from functools import partial
from typing import Protocol

from lemmalog.dataflow.graph import Graph
from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.dataflow.lowering import is_helper
from lemmalog.errors import LimitError, StorageError
from lemmalog.language.syntax import NOW
from lemmalog.space.transactions import Transactions


class Owner(Protocol):
    def tame(self, error: LimitError) -> bool:
        """Remove the rule that has just run away, if there is one."""

    def has_suspended(self) -> bool: ...

    def maintain(self) -> None: ...


class Clock:
    """A tick is an epoch only if it changes rows. `owner` is dropped by `close`, since it refers back to the clock."""

    def __init__(self, graph: Graph, transactions: Transactions, owner: Owner) -> None:
        self._graph = graph
        self._transactions = transactions
        self._owner = owner
        self._now = graph.table(NOW)
        self._second: int | None = None

    def recover(self) -> None:
        for (second,) in self._now.contents(self._graph.symbols).rows(0, 1):
            self._second = int(second)

    def tick(self, needed: bool = False) -> None:
        """Prepare a tick if one is due, and commit it unless others' transactions are prepared beneath it."""
        if not (needed or self._now.readers or self._now.watcher):
            return
        transactions = self._transactions
        if (second := transactions.now()) == self._second:
            return
        while True:
            alone = not transactions.prepared
            try:
                transactions.prepare(partial(self._write, second), is_epoch=self._is_epoch)
                break
            except LimitError as error:
                if not self._owner.tame(error):
                    raise
        if alone:
            try:
                transactions.commit()
                self._owner.maintain()
            except StorageError:  # on a full disk, time stands still and reads go on
                if self._second is None:
                    raise

    def close(self) -> None:
        del self._owner

    def _write(self, second: int) -> list[Arrangement]:
        changes = [(NOW.name, (at,), weight) for at, weight in ((self._second, -1), (second, +1)) if at is not None]
        self._graph.apply(changes, "", None, lambda *_: self._now)
        self._graph.run.undos.append(partial(setattr, self, "_second", self._second))
        self._second = second
        return self._graph.propagate()

    def _is_epoch(self, changed: list[Arrangement]) -> bool:
        # A suspended batch may run again after a restart. Replaying this tick could then change rows.
        if self._owner.has_suspended():
            return True
        return any(table.watcher or not (table is self._now or is_helper(table.relation)) for table in changed)
