"""Which of a stratum's meetings the shards can do without. Each costs a small commit more than its joins do."""

from typing import NamedTuple

from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.dataflow.kernels.circuit import Circuit
from lemmalog.dataflow.kernels.fixpoint import Fixpoint, Stratum
from lemmalog.dataflow.shards.placing import home_of
from lemmalog.language.syntax import NOW


class Agenda(NamedTuple):
    start: bool
    """Whether bindings may cross before the first round of a phase. If not, none ever do."""
    rounds: bool
    """Whether they may in the rounds of a recursion."""


def agenda(stratum: Stratum, replicas: bool) -> Agenda:
    """This must foresee every exchange that `placing` may add, whatever the order of the joins."""
    loops = stratum.loops if isinstance(stratum, Fixpoint) else []
    if not all(_stays(circuit, circuit.arrangements[circuit.external :], replicas) for circuit in loops):
        return Agenda(True, True)
    due = all(not _is_whole(circuit) and _stays(circuit, _changed(circuit), replicas) for circuit in stratum.due)
    # Any rule may be run backwards, for a row that is withdrawn.
    return Agenda(not (due and all(_stays(circuit, [], replicas) for circuit in stratum.circuits)), False)


def _changed(circuit: Circuit) -> list[Arrangement]:
    """Those that plans may start from. At a tick, a timer starts from rows that have not changed."""
    return [table for table in circuit.arrangements if table.turnover() or is_ticking(circuit)]


def is_ticking(circuit: Circuit) -> bool:
    return any(table.relation == NOW and table.turnover() for table in circuit.inputs)


def _is_whole(circuit: Circuit) -> bool:
    """Whether it may run the plan for its whole body, on which the shards must agree."""
    lower = zip(circuit.atoms, circuit.arrangements[: circuit.external], strict=False)
    return circuit.arriving or circuit.leaving or not all(a.negated or t.kept or t.abroad for a, t in lower)


def _stays(circuit: Circuit, seeds: list[Arrangement], replicas: bool) -> bool:
    """Whether the plans that start from these arrangements, or from the head, find all that they need in one place."""
    home = home_of(circuit.rule.head, circuit.head)
    return all(
        home_of(atom, table) == home or (replicas and table.replica and table not in seeds and at < circuit.external)
        for at, (atom, table) in enumerate(zip(circuit.atoms, circuit.arrangements, strict=True))
    )
