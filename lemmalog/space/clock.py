"""Keeps the one row of `now` up to date, for as long as anything reads it."""

from collections.abc import Callable

from lemmalog.dataflow.graph import Graph
from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.dataflow.lowering import is_helper
from lemmalog.errors import LimitError
from lemmalog.language.syntax import NOW
from lemmalog.space.transactions import Transactions


class Clock:
    """Whole seconds that never go back. A tick is an epoch only if it changes rows."""

    def __init__(self, graph: Graph, transactions: Transactions, time: Callable[[], float]) -> None:
        self._graph = graph
        self._transactions = transactions
        self._time = time
        self._now = graph.table(NOW)
        self._second: int | None = None
        self._stall: tuple[int, str] | None = None
        """The epoch at which a tick ran away, and why. It is tried again once something else has changed."""

    def is_read(self) -> bool:
        """Whether a rule or a subscription reads `now`, so that the space's owner should tick every second."""
        return bool(self._now.readers or self._now.watcher)

    def tick(self, needed: bool = False) -> None:
        if not (needed or self._now.readers or self._now.watcher) or self._transactions.prepared or self._is_stalled():
            return
        second = int(self._time())
        if self._second is not None and second <= self._second:
            return

        def write() -> list[Arrangement]:
            if self._second is not None:
                self._graph.set_claim(self._now, (self._second,), "", -1)
            self._graph.set_claim(self._now, (second,), "", 0)
            return self._graph.propagate()

        try:
            self._transactions.prepare(write, is_epoch=self._is_epoch)
        except LimitError as error:
            self._stall = self._transactions.epoch, error.cause
        else:
            self._second = second
            self._transactions.commit()

    def catch_up(self, needed: bool) -> None:
        """Tick before a read, which is refused rather than answered as of a clock that has stopped."""
        self.tick(needed)
        if self._stall and self._is_stalled():
            raise LimitError(f"the clock cannot advance: {self._stall[1]}", "uninstall the batch of that rule")

    def _is_stalled(self) -> bool:
        return self._stall is not None and self._stall[0] == self._transactions.epoch

    def _is_epoch(self, changed: list[Arrangement]) -> bool:
        return any(table.watcher or not (table is self._now or is_helper(table.relation)) for table in changed)
