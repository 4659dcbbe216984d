"""Decides which relations every shard has a copy of, so that a join with a small one needs no exchange."""

from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.dataflow.kernels.circuit import Circuit
from lemmalog.dataflow.kernels.fixpoint import Fixpoint, Stratum
from lemmalog.language.syntax import NOW

MOST_ROWS = 100_000
_FREE_ROWS = 64


def wanted(stratum: Stratum) -> list[Arrangement]:
    """The replicas to make before a stratum is evaluated. The work that it is about to do must pay for them."""
    work = sum(
        table.extent() if circuit.arriving else table.turnover()
        for circuit in stratum.due
        for table in circuit.arrangements
    )
    circuits = dict.fromkeys([*stratum.due, *(stratum.loops if isinstance(stratum, Fixpoint) else ())])
    tables = dict.fromkeys(table for circuit in circuits for table in _worth_copying(circuit))
    return [table for table in tables if table.extent() <= min(MOST_ROWS, 4 * work + _FREE_ROWS)]


def is_kept(table: Arrangement) -> bool:
    """After a change of a relation that has a replica."""
    return table.relation == NOW or (bool(table.readers) and table.size() <= MOST_ROWS)


def _worth_copying(circuit: Circuit) -> list[Arrangement]:
    """In a recursion, what is derived may far outgrow any input. Elsewhere, the other atoms must be larger."""
    atoms, tables = circuit.atoms, circuit.arrangements
    if len(atoms) < 2 or circuit.leaving or len({atom.terms[:1] for atom in atoms}) == 1:
        return []
    most = MOST_ROWS if circuit.external < len(atoms) else max(table.extent() for table in tables) // 4
    lower = zip(atoms, tables[: circuit.external], strict=False)
    return [table for atom, table in lower if not table.replica and int(not atom.negated) <= table.extent() <= most]
