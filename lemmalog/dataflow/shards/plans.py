"""The plans of a circuit on one shard. Each shard orders its own joins, and runs parts of the others' plans too."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from lemmalog.dataflow.kernels.circuit import Circuit
from lemmalog.dataflow.kernels.plan import Plan
from lemmalog.dataflow.plans import CircuitPlanner, parameters_of
from lemmalog.dataflow.shards.placing import home_of, place

if TYPE_CHECKING:
    from lemmalog.dataflow.shards.part import Part


class SharedPlanner(CircuitPlanner):
    """A plan is known by its seed and its *description*, which is its moves, packed. Every parcel carries those."""

    def __init__(self, part: Part, number: int) -> None:
        super().__init__(part.symbols)
        self._part, self.number = part, number
        self._plans: dict[int, dict[bytes, Plan]] = {}
        self._descriptions: dict[int, bytes] = {}
        self._replicas: Sequence[object] = ()

    def __call__(self, circuit: Circuit, seed: int) -> Plan:
        description = self._descriptions[seed] = self._part.pack(self._order(circuit, seed))
        plan = self.find(circuit, seed, description)
        self._plans[seed] = {description: plan}  # the sizes have changed for the other shards too
        return plan

    def agree(self, circuit: Circuit, own: Plan) -> Plan:
        """For the whole body, all shards must start from the same atom."""
        seed = len(circuit.atoms) + 1
        return self.find(circuit, seed, self._part.peers.agree(self._part.run, self._descriptions[seed]))

    def find(self, circuit: Circuit, seed: int, description: bytes) -> Plan:
        part, old = self._part, self._plans  # which hold their indexes until the new plan does
        if (replicas := [circuit.external, *(table.replica for table in circuit.arrangements)]) != self._replicas:
            self._plans, self._replicas = {}, replicas
        plans = self._plans.setdefault(seed, {})
        if description not in plans:
            end, given = home_of(circuit.rule.head, circuit.head), parameters_of(circuit.rule)
            moves = place(part.unpack(description), given, end, part.peers.wire.shards, not part.is_guest)
            plans[description] = self._assemble(circuit, seed, moves, part.peers.post)
            label(plans[description], self.number, seed, description)
        del old
        return plans[description]


def label(plan: Plan, *name: object) -> None:
    """The label of each exchange is its position, and then the name of the plan."""
    for position, exchange in enumerate(plan.exchanges):
        exchange.join(plan, (position, *name))
