"""The latest transactions, kept so that a subscription to any goal can start at a past epoch.

Only their inputs are kept. To replay them, the graph is wound back by their inverses and forward again, in
prepared transactions that are all aborted afterwards.
"""

from collections import deque
from collections.abc import Generator, Sequence, Set
from functools import partial
from itertools import takewhile
from typing import NamedTuple

from lemmalog.dataflow.graph import Graph
from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.language.syntax import Relation, Rule
from lemmalog.values import Row

ClaimChange = tuple[Relation, Row, int, int]
"""A fact, and the cost of its best claim before and after; -1 is none."""

_CHANGES_PER_RULE = 10


class Record(NamedTuple):
    epoch: int
    claims: Sequence[ClaimChange]
    """Incomplete if the record is too large to keep."""
    added: Sequence[Rule]
    removed: Sequence[Rule]
    dropped: Set[str]
    size: int


class History:
    def __init__(self, capacity: int, epoch: int) -> None:
        self._capacity = capacity
        self._records: deque[Record] = deque()
        self._size = 0
        self.earliest = epoch
        """The first epoch that a subscription can start after."""

    def record(
        self, epoch: int, graph: Graph, added: Sequence[Rule], removed: Sequence[Rule], dropped: Set[str]
    ) -> Record:
        """The inputs of the transaction that the graph has just propagated, to `append` when it commits."""
        claims, size = graph.claim_changes(self._capacity)
        return Record(
            epoch, claims, added, removed, dropped, (size or 1) + _CHANGES_PER_RULE * (len(added) + len(removed))
        )

    def append(self, latest: Record) -> None:
        self._records.append(latest)
        self._size += latest.size
        while self._size > self._capacity:
            oldest = self._records.popleft()
            self._size -= oldest.size
            self.earliest = oldest.epoch

    def replay(self, since: int, graph: Graph) -> Generator[tuple[Record, list[Arrangement]]]:
        """Each transaction after `since` with what it changed, which can be read until the next. Close the iterator."""
        later = list(takewhile(lambda past: past.epoch > since, reversed(self._records)))
        begun = 0
        try:
            for past, forward in [(past, False) for past in later] + [(past, True) for past in reversed(later)]:
                graph.begin()
                begun += 1
                added, removed = (past.added, past.removed) if forward else (past.removed, past.added)
                write = partial(_write, graph, past.claims, forward)
                changed = graph.change(added, removed, write)
                if forward:
                    yield past, changed
                graph.prepare()
        finally:
            for _ in range(begun):
                graph.abort()


def _write(graph: Graph, claims: Sequence[ClaimChange], forward: bool) -> None:
    for relation, row, before, after in claims:
        graph.set_claim(graph.table(relation), row, "", after if forward else before)
