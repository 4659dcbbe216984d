"""Estimates the sizes of joins from samples of the rows, so that constants and skew are accounted for."""

from collections import Counter
from collections.abc import Set
from operator import itemgetter

from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.dataflow.kernels.symbols import Symbols
from lemmalog.language.syntax import Atom, Constant, Variable


class Statistics:
    """Estimates for making one plan. They go stale, so the next plan takes its own."""

    def __init__(self, symbols: Symbols) -> None:
        self._symbols = symbols
        self._samples: dict[Arrangement, list[tuple[int, ...]]] = {}
        self._matches: dict[tuple[Atom, tuple[int, ...]], float] = {}

    def matches(self, atom: Atom, table: Arrangement, bound: Set[str]) -> float:
        """How many rows match the atom for a typical binding of the variables in `bound`."""
        key = tuple(
            column for column, term in enumerate(atom.terms) if isinstance(term, Variable) and term.name in bound
        )
        if (atom, key) not in self._matches:
            self._matches[atom, key] = self._estimate(atom, table, key)
        return self._matches[atom, key]

    def _estimate(self, atom: Atom, table: Arrangement, key: tuple[int, ...]) -> float:
        if table not in self._samples:
            self._samples[table] = table.sample()
        sample = rows = self._samples[table]
        for column, term in enumerate(atom.terms):
            if isinstance(term, Constant):
                code = self._symbols.encode(term.value)
                rows = [row for row in rows if row[column] == code]
        # The rows that share a first value are on one shard, and the sample is of this one's.
        stored = (0 in key and table.count - table.buried) or table.extent()
        size = stored * (len(rows) + 0.5) / (len(sample) + 0.5)
        if not key or size <= 1:
            return size
        # The chance that two rows share a key weights each key by its rows, as the bindings that arrive tend to.
        collisions = sum(count * (count - 1) for count in Counter(map(itemgetter(*key), rows)).values())
        return 1 + (size - 1) * (collisions + 1) / (len(rows) * (len(rows) - 1) + 2)
