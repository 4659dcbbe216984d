"""Gives a space's transactions their epochs, and publishes them.

A transaction is first *prepared*: reads see it, but subscribers do not until `commit`, and `abort` can still take it
back. Prepared transactions stack up, so that their owner can make several durable at once.
"""

from collections import deque
from collections.abc import Callable, Sequence, Set

from lemmalog.dataflow.graph import Graph
from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.language.syntax import NOW, Rule
from lemmalog.results import Commit
from lemmalog.space import feeds
from lemmalog.space.budgets import EXHAUSTION, refusal
from lemmalog.space.catalog import Catalog
from lemmalog.space.feeds import Entry, Feed, Part
from lemmalog.space.history import History, Record


class Transactions:
    def __init__(self, graph: Graph, catalog: Catalog, epoch: int) -> None:
        self._graph = graph
        self._catalog = catalog
        self.history = History(graph.budget.limits.history, epoch)
        self.epoch = self._committed = epoch
        """That of the newest transaction, prepared or committed."""
        self.prepared: deque[tuple[Record, dict[Feed, list[Part]]]] = deque()
        self.loads = 0
        """How many loads hold encoded rows, whose values must not be swept."""

    def prepare(
        self,
        write: Callable[[], list[Arrangement]],
        added: Sequence[Rule] = (),
        removed: Sequence[Rule] = (),
        dropped: Set[str] = frozenset(),
        is_epoch: Callable[[list[Arrangement]], bool] | None = None,
    ) -> Commit:
        """`write` makes and propagates the changes, and returns the arrangements that changed."""
        graph = self._graph
        graph.begin()
        try:
            changed = write()
            epoch = self.epoch + (is_epoch is None or is_epoch(changed))
            record = self.history.record(epoch, graph, added, removed, dropped)
            parts = feeds.changes(changed, graph.symbols, dropped)
        except BaseException as error:
            self._roll_back(error)
            raise
        graph.prepare()
        self.prepared.append((record, parts))
        self.epoch = epoch
        return Commit(epoch, graph.faults())

    def commit(self, through: int | None = None) -> None:
        """Make the prepared transactions final, or those up to an epoch."""
        prepared = self.prepared
        while prepared and (through is None or prepared[0][0].epoch <= through):
            record, parts = prepared.popleft()
            self._committed = record.epoch
            self._graph.commit()
            self.history.append(record)
            for feed, own in parts.items():
                feed.put(Entry(record.epoch, own))
        self.tidy()

    def abort(self) -> None:
        """Take back the newest prepared transaction."""
        self.prepared.pop()
        self._graph.abort()
        self.epoch = self.prepared[-1][0].epoch if self.prepared else self._committed
        self.tidy()

    def change_views(self, added: Sequence[Rule], removed: Sequence[Rule]) -> None:
        """Add or remove rules that only subscribers see, which is no epoch. Nothing may be prepared."""
        self._graph.begin()
        try:
            self._graph.change(added, removed)
        except BaseException as error:
            self._roll_back(error)
            raise
        self._graph.prepare()
        self._graph.commit()

    def tidy(self) -> None:
        """Reclaim the arrangements and the values that are out of use, once nothing can be undone."""
        graph = self._graph
        if graph.loose and graph.is_idle() and graph.prune(self._is_named):
            self._catalog.version += 1
        if graph.is_sweep_due() and not self.loads:
            graph.sweep_all()

    def _is_named(self, table: Arrangement) -> bool:
        return table.relation == NOW or self._catalog.written.get(table.relation.name) is table

    def _roll_back(self, error: BaseException) -> None:
        """Abort the transaction under way. If a budget stopped it, raise the refusal."""
        refused = refusal(error, self._graph) if isinstance(error, EXHAUSTION) else None
        self._graph.abort()
        self.tidy()
        if refused:
            raise refused from None
