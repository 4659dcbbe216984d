"""One shard's part of a graph. The leader's orders name the methods of the last section, or those of `Graph`."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from lemmalog.dataflow.graph import Borrow, Graph
from lemmalog.dataflow.kernels import inspection
from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.dataflow.kernels.blocks import Block
from lemmalog.dataflow.kernels.budget import ExhaustedError
from lemmalog.dataflow.kernels.circuit import Circuit
from lemmalog.dataflow.kernels.collector import Collector
from lemmalog.dataflow.kernels.exchange import LEADER, Exchange, Post
from lemmalog.dataflow.kernels.fixpoint import Stratum
from lemmalog.dataflow.kernels.partition import Partition
from lemmalog.dataflow.kernels.plan import Plan
from lemmalog.dataflow.kernels.zset import ZSet
from lemmalog.dataflow.planner import Move
from lemmalog.dataflow.plans import assemble_goal, has_repeats
from lemmalog.dataflow.shards import messages, replicas
from lemmalog.dataflow.shards.peers import ENOUGH, Peers, Wire
from lemmalog.dataflow.shards.placing import place
from lemmalog.dataflow.shards.plans import SharedPlanner, label
from lemmalog.language.syntax import NOW, Relation, Rule, Term
from lemmalog.limits import Limits
from lemmalog.results import Fault
from lemmalog.values import Value

_OWN, _BORROWED, _ABSENT = range(3)


class Census(NamedTuple):
    """What a stratum did to an arrangement on one shard. `delta` is for its replica."""

    relation: tuple[str, int]
    lost: int
    gained: int
    weighed: bool
    delta: tuple[ZSet, ZSet] | None


class _Goal(NamedTuple):
    text: str
    most: int
    premises: list[Arrangement]
    collector: Collector
    plan: Plan


class Part(Graph):
    def __init__(self, limits: Limits, wire: Wire, host: Part | None = None, borrow: Borrow | None = None) -> None:
        """Without `borrow`, a guest reads the arrangements that the leader lends it."""
        self._lent: dict[Relation, Arrangement] = {}
        super().__init__(limits, host, borrow or self._lent.get)
        self._host = host
        self.peers: Peers
        self._goals: dict[int, _Goal]
        if host:
            self.peers, self._goals = host.peers, host._goals
        else:
            self.budget.divide(wire.neighbours)
            self.peers = Peers(wire, Post(Partition(wire.shard, wire.shards, self.symbols), self.budget))
            self._goals, self.budget.progress = {}, self.peers.check
            self.table(NOW).set_replica(Arrangement(NOW, self.budget))  # for the timers
        self.run.peers = self.peers
        self._numbered: dict[int, Circuit] = {}
        self._next_number = 0
        self._woken: dict[int, None] = {}

    def pack(self, value: object) -> bytes:
        return messages.pack(value, self._refer)

    def unpack(self, data: bytes) -> Any:
        return messages.unpack(data, self._find_table)

    def wake(self, circuit: Circuit) -> None:
        super().wake(circuit)
        self._woken[circuit.planner.number] = None

    def shards(self) -> list[dict[str, int]]:
        return [own | {"sent_bytes": self.peers.sent_bytes} for own in super().shards()]

    def close(self) -> None:
        super().close()
        self._circuits.clear()
        self._numbered.clear()
        self._lent.clear()
        if not self.is_guest:
            self._goals.clear()
            vars(self.peers).pop("find", None)
            self.budget.progress = lambda steps: None
            self.peers.wire.close()

    def _refer(self, table: Arrangement) -> object:
        for where, graph in ((_OWN, self), (_BORROWED, self._host)):
            if graph and graph.tables.get(table.relation) is table:
                return where, *table.relation
        return _ABSENT, *table.relation

    def _find_table(self, where: int, name: str, arity: int) -> Arrangement:
        if where == _ABSENT:
            return Arrangement(Relation(name, arity), self.budget)
        return (self._host if where == _BORROWED and self._host else self).table(Relation(name, arity))

    def _planner(self, rule: Rule) -> SharedPlanner:
        self._next_number += 1
        return SharedPlanner(self, self._next_number)

    def _attach(self, circuits: Sequence[Circuit]) -> list[Stratum]:
        self._numbered.update((circuit.planner.number, circuit) for circuit in circuits)
        return super()._attach(circuits)

    def _detach(self, circuits: Sequence[Circuit]) -> None:
        for circuit in circuits:
            self._numbered.pop(circuit.planner.number, None)
        super()._detach(circuits)

    def _find_in_circuit(self, position: int, number: int, seed: int, description: bytes) -> tuple[Any, Plan, Exchange]:
        circuit = self._numbered[number]
        plan = circuit.planner.find(circuit, seed, description)
        return circuit, plan, plan.exchanges[position]

    def _find_in_goal(self, position: int, number: int) -> tuple[str, Plan, Exchange]:
        goal = self._goals[number]
        return goal.text, goal.plan, goal.plan.exchanges[position]

    def _place_goal(self, goal: Rule, given: Sequence[Term], moves: Sequence[Move]) -> list[Move]:
        """Equal rows must meet on one shard."""
        end = (*goal.head.terms, LEADER)[0] if has_repeats(goal, given) else None
        return place(moves, given, end, self.peers.wire.shards, False)

    # Orders.

    def take_rules(
        self, added: Sequence[Rule], removed: Sequence[Rule], lent: Sequence[tuple[Any, Arrangement]], number: int
    ) -> list[Stratum]:
        self._lent.update((Relation(*relation), table) for relation, table in lent)
        self._next_number = number
        return Graph._reshape(self, added, removed)

    def take_rows(self, table: Arrangement, rows: ZSet, source: Value | None, cost: int) -> None:
        rows.attach(self.symbols)
        Graph.load(self, table, rows, source, cost)

    def take_block(self, table: Arrangement, values: Sequence[Value], block: Block, backward: bool) -> None:
        Graph.import_blocks(self, values, [block], backward, lambda _: table)

    def take_part_in(
        self, table: Arrangement, due: Sequence[int], clock: int, agenda: tuple[bool, bool]
    ) -> tuple[list[Census], list[int], int, Sequence[Fault]]:
        """Evaluate a stratum, with these circuits in this order. Also returns those that it wakes, and the clock."""
        stratum, circuits, changed = table.stratum, [self._numbered[number] for number in due], list[Arrangement]()
        for circuit in circuits:
            self.wake(circuit)
        stratum.due[:], self.run.clock, self._woken, self.peers.find = circuits, clock, {}, self._find_in_circuit
        self.run.meets_at_start, self.run.meets_in_rounds = agenda
        self.peers.post.clear()
        self.evaluate(stratum, changed)
        assert self.peers.post.is_empty(), "the agenda lacked a meeting"
        counted = []
        for each in changed:
            wanted = each.replica and (each.relation == NOW or each.census()[1] <= replicas.MOST_ROWS)
            counted.append(Census(each.relation, *each.census(), each.delta(self.symbols, True) if wanted else None))
        return counted, list(self._woken), self.run.clock, self.faults()

    def count_added(self, circuits: Sequence[int]) -> list[int]:
        return [self._numbered[number].added for number in circuits]

    def take_census(self, table: Arrangement, lost: int, gained: int, weighed: bool) -> None:
        if not table.opened:
            self.open(table)
        table.take_census(lost, gained, weighed)

    def conclude_if_possible(self) -> None:
        """What there is no room to build now is built when it is needed, and can then be refused."""
        with suppress(ExhaustedError, MemoryError):
            self.conclude()

    def picture(self, table: Arrangement) -> tuple[ZSet, ZSet, ZSet]:
        """The rows of a settled arrangement: those that stay, those that are lost, and those that are gained."""
        return table.contents(self.symbols), *table.delta(self.symbols, True)

    def replicate(self, table: Arrangement, kept: ZSet, lost: ZSet, gained: ZSet) -> None:
        for rows in (kept, lost, gained):
            rows.attach(self.symbols)
        self.replace_replica(table, replica := self.new_replica(table, [kept, lost]))
        self.change_replica(replica, lost, gained)

    def replace_replica(self, table: Arrangement, replica: Arrangement | None) -> None:
        self.run.undos.append(partial(table.set_replica, table.replica))
        table.set_replica(replica)

    def update_replica(self, table: Arrangement, lost: ZSet, gained: ZSet) -> None:
        assert table.replica
        for rows in (lost, gained):
            rows.attach(self.symbols)
        self.change_replica(table.replica, lost, gained)

    def define_goal(
        self, number: int, goal: Rule, given: Sequence[Term], most: int, premises: Any, moves: Sequence[Move]
    ) -> None:
        collector, plan = assemble_goal(goal, given, most, self._place_goal(goal, given, moves), self.peers.post)
        label(plan, number)
        self._goals[number] = _Goal(goal.text, most, list(premises), collector, plan)

    def forget_goals(self, numbers: Sequence[int]) -> None:
        for number in numbers:
            self._goals.pop(number, None)

    def read_goal(self, number: int, parameters: Sequence[Value], keep: bool) -> tuple[Any, Sequence[Fault]]:
        goal, self.peers.find = self._goals[number], self._find_in_goal
        rows = self.read(goal.text, goal.plan, goal.collector, parameters, goal.premises, keep)
        if isinstance(rows, ZSet):
            if 0 < goal.most <= rows.count and goal.plan.exchanges:
                self.peers.halt(ENOUGH)
            rows.detach(self.symbols)
        return rows, self.faults()

    def inspect(self, look: str, table: Arrangement, values: Sequence[Value]) -> Any:
        return getattr(inspection, look)(table, self.symbols, values)
