"""A whole space as one record of its log, and the way back from a checkpoint and the records after it."""

from collections.abc import Iterable

from lemmalog.dataflow.graph import Graph
from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.language.syntax import NOW
from lemmalog.space.batches import Batches
from lemmalog.space.catalog import Catalog
from lemmalog.space.clock import Clock
from lemmalog.space.log import Record
from lemmalog.space.transactions import Transactions


class Checkpoints:
    def __init__(self, graph: Graph, catalog: Catalog, transactions: Transactions, batches: Batches) -> None:
        self._graph, self._catalog, self._transactions, self._batches = graph, catalog, transactions, batches

    def rows(self) -> int:
        """How many a checkpoint would hold."""
        return self._graph.count_stored(self._bases())

    def take(self) -> Record:
        transactions = self._transactions
        values, blocks, size = self._graph.export(self._bases(), True)
        installed = [(epoch, source.text, source.lazy) for epoch, source in self._batches.sources.items()]
        receipts = transactions.receipts.all()
        return Record(transactions.epoch, transactions.clock, size, values, blocks, installed, receipts=receipts)

    def recover(self, records: Iterable[Record], clock: Clock) -> None:
        graph, transactions = self._graph, self._transactions
        texts: dict[int, tuple[str, bool]] = {}

        def write() -> None:
            graph.budget.enforced = False  # what was stored comes back whole
            for record in records:
                graph.import_blocks(record.values, record.blocks, False, graph.table)
                texts.update((epoch, (text, lazy)) for epoch, text, lazy in record.installed)
                for epoch, _, _ in record.uninstalled:
                    del texts[epoch]
                transactions.receipts.add(record.receipts)
                transactions.epoch = transactions.committed = record.epoch
                transactions.clock = record.clock
            self._catalog.adopt(graph.propagate())

        transactions.rebuild(write)
        clock.recover()
        self._batches.recover(texts)
        transactions.tidy()

    def _bases(self) -> list[Arrangement]:
        return [self._graph.table(NOW), *self._catalog.written.values()]
