"""Decides which relations every shard has a copy of, so that a join with a small one needs no exchange."""

from collections.abc import Iterable

from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.dataflow.kernels.budget import Budget
from lemmalog.dataflow.kernels.circuit import Circuit
from lemmalog.dataflow.kernels.fixpoint import Fixpoint, Stratum
from lemmalog.dataflow.kernels.zset import ZSet
from lemmalog.language.syntax import NOW, Relation

MOST_ROWS = 100_000
_MOST_BYTES = 32 << 20
_SHARE_OF_ROOM = 16  # a replica is a convenience, and must not be what fills a space
_FREE_ROWS = 64
_ROW_BYTES = 48  # besides its cells and values


class Replicas:
    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._row_bytes: dict[Relation, float] = {}
        """The mean size of the rows that were copied, or that proved too large to be."""

    def wanted(self, stratum: Stratum) -> list[Arrangement]:
        """The replicas to make before a stratum is evaluated. The work that it is about to do must pay for them."""
        work = sum(
            table.extent() if circuit.arriving else table.turnover()
            for circuit in stratum.due
            for table in circuit.arrangements
        )
        circuits = dict.fromkeys([*stratum.due, *(stratum.loops if isinstance(stratum, Fixpoint) else ())])
        tables = dict.fromkeys(table for circuit in circuits for table in _worth_copying(circuit))
        return [table for table in tables if table.extent() <= 4 * work + _FREE_ROWS and self.allows(table, ())]

    def allows(self, table: Arrangement, coming: Iterable[ZSet]) -> bool:
        """Whether a relation may have a replica, given some of its rows that are about to be copied."""
        size, mean = table.size(), self._row_bytes.get(table.relation, 0.0)
        for rows in coming:
            mean += (rows.footprint - mean * rows.count) / max(size, rows.count, 1)
            self._row_bytes[table.relation] = mean
        room = min(_MOST_BYTES, (self._budget.max_memory - self._budget.memory) // _SHARE_OF_ROOM)
        is_small = size <= MOST_ROWS and size * (mean + _ROW_BYTES) <= room
        return table.relation == NOW or (is_small and bool(table.readers))

    def forget(self, relations: Iterable[Relation]) -> None:
        for relation in relations:
            self._row_bytes.pop(relation, None)


def _worth_copying(circuit: Circuit) -> list[Arrangement]:
    """In a recursion, what is derived may far outgrow any input. Elsewhere, the other atoms must be larger."""
    atoms, tables = circuit.atoms, circuit.arrangements
    if len(atoms) < 2 or circuit.leaving or len({atom.terms[:1] for atom in atoms}) == 1:
        return []
    most = MOST_ROWS if circuit.external < len(atoms) else max(table.extent() for table in tables) // 4
    lower = zip(atoms, tables[: circuit.external], strict=False)
    return [table for atom, table in lower if not table.replica and int(not atom.negated) <= table.extent() <= most]
