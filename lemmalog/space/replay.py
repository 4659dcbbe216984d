"""Lets a subscription to any goal start at a past epoch.

The graph is wound back by the inverses of the later records and then forward again, in prepared transactions that
are all aborted afterwards.
"""

from collections.abc import Generator, Sequence
from functools import cache, partial

from lemmalog.dataflow.graph import Graph
from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.space.batches import Batches
from lemmalog.space.log import Record


def replay(records: Sequence[Record], graph: Graph, batches: Batches) -> Generator[tuple[Record, list[Arrangement]]]:
    """Each record with the arrangements that it changed, which can be read until the next. Close the generator."""
    source = cache(batches.parse)
    begun = 0
    try:
        for record, backward in [*((each, True) for each in reversed(records)), *((each, False) for each in records)]:
            graph.begin()
            begun += 1
            write = partial(graph.import_blocks, record.values, record.blocks, backward, graph.table)
            if stored := record.installed or record.uninstalled:
                units = [unit for _, text, lazy in stored for unit in source(text, lazy).units]
                changed = batches.demand.change(units, bool(record.installed) != backward, write)
            else:
                write()
                changed = graph.propagate()
            if not backward:
                yield record, changed
            graph.prepare()
    finally:
        for _ in range(begun):
            graph.abort()
