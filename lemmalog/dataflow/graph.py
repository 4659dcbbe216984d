"""The shape of the operator graph: which arrangements, circuits and strata there are, and how rules come and go."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import count
from typing import Any, TypeVar

from lemmalog.dataflow.closures import Closures
from lemmalog.dataflow.explain import explain
from lemmalog.dataflow.kernels import inspection
from lemmalog.dataflow.kernels.aggregate import Aggregate, Aggregation
from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.dataflow.kernels.circuit import Circuit
from lemmalog.dataflow.kernels.distinct import Distinct
from lemmalog.dataflow.kernels.engine import Engine
from lemmalog.dataflow.kernels.fixpoint import Fixpoint, Stratum, restamp, stamps_of
from lemmalog.dataflow.kernels.timeline import Timeline
from lemmalog.dataflow.kernels.timer import Timer
from lemmalog.dataflow.plans import CircuitPlanner, Query
from lemmalog.dataflow.timing import is_timer
from lemmalog.language.components import components
from lemmalog.language.syntax import NOW, Relation, Rule, Variable, terms_of, variables
from lemmalog.limits import FOREVER, Limits
from lemmalog.results import Explanation
from lemmalog.values import Row, Value

Found = TypeVar("Found")
Borrow = Callable[[Relation], Arrangement | None]


class Graph(Engine):
    """Holds a multiset of lowered rules, which must be stratified. Equal rules share one circuit.

    A guest of a `host` reads the arrangements that `borrow` finds, which must not change while it holds any rows.

    Read rows through the graph, not from an arrangement: in a sharded space, `shards.Leader` stands in for this class.
    """

    lost = False
    """Whether a shard has gone, so that it is of no more use."""

    def __init__(self, limits: Limits, host: Engine | None = None, borrow: Borrow = lambda relation: None) -> None:
        super().__init__(limits, host)
        if not host:  # even a function that does nothing lets the process's other threads run during long work
            self.budget.progress = lambda steps: None
        self._borrow = borrow
        self.tables: dict[Relation, Arrangement] = {}
        self._circuits: dict[Rule, Circuit] = {}
        self._holds: Counter[Rule] = Counter()
        self._closures = Closures()
        self._sinks: dict[Arrangement, Distinct] = {}
        self._levels = count()
        self.loose: set[Arrangement] = set()
        """Arrangements that may have no more use."""
        self._changing: list[Circuit] = []
        """Those that the transaction adds or removes."""

    def new_guest(self, borrow: Borrow) -> Graph:
        return Graph(self.budget.limits, self, borrow)

    def table(self, relation: Relation) -> Arrangement:
        """The arrangement of a relation, which is made if need be."""
        if relation not in self.tables:
            if borrowed := self._borrow(relation):
                return borrowed
            table = Arrangement(relation, self.budget)
            sink = self._sinks[table] = Distinct(table)
            table.stratum = Fixpoint(next(self._levels), [sink])
            self.tables[relation] = table
            self.loose.add(table)
        return self.tables[relation]

    def change(
        self, added: Sequence[Rule], removed: Sequence[Rule], write: Callable[[], object] | None = None
    ) -> list[Arrangement]:
        """In a transaction that has just begun, add or else remove rules, `write` facts, and `propagate`."""
        for stratum in self._reshape(added, removed):
            self._restamp(stratum.tables, self._stamps(stratum.tables), self.run.clock)
        if write:
            write()
        changed = self.propagate()
        self._finish_reshaping()
        return changed

    def prune(self, keep: Callable[[Arrangement], bool]) -> bool:
        """Between transactions, drop the arrangements that are empty and unused. Returns whether there were any."""
        unused = [t for t in self.loose if not (t.size() or t.readers or t.writers or t.watcher or keep(t))]
        self._drop([table.relation for table in unused])
        return bool(unused)

    def query(self, goal: Rule, given: Sequence[Variable], tables: Mapping[Relation, Arrangement], most: int) -> Query:
        return Query(goal, given, tables, self.symbols, most)

    def probe(self, look: Callable[[Arrangement, Any, Row], Found], table: Arrangement, row: Row) -> Found:
        """What a function of `inspection` tells of one row."""
        return look(table, self.symbols, row)

    def scan(self, look: Callable[..., list[Found]], table: Arrangement, values: Iterable[Value]) -> list[Found]:
        """What a function of `inspection` finds for these values."""
        return look(table, self.symbols, values)

    def texts(self) -> list[str]:
        """Every text that a row may hold."""
        return inspection.texts(self.symbols)

    def count_facts(self, tables: Sequence[Arrangement]) -> int:
        return sum(table.facts() for table in tables)

    def count_stored(self, tables: Sequence[Arrangement]) -> int:
        """At least the number of rows that an `export` of them would have."""
        return sum(table.stored() for table in tables)

    def is_due(self, second: int) -> bool:
        """Between transactions: whether a tick to this second could change anything."""
        return any(not isinstance(each, Timer) or each.is_due(second) for each in self.table(NOW).readers)

    def next_due(self) -> int:
        """The first second for which that is so: 0 if it is for any, and FOREVER if for none."""
        readers = self.table(NOW).readers
        return min((each.next_due() if isinstance(each, Timer) else 0 for each in readers), default=FOREVER)

    def explain(self) -> Explanation:
        return explain(self.strata())

    def shards(self) -> list[dict[str, int]]:
        """What each holds, and has sent to the others."""
        rows = sum(table.kept + (table.replica.kept if table.replica else 0) for table in self.tables.values())
        return [{"pid": os.getpid(), "rows": rows, "memory_bytes": self.budget.memory, "sent_bytes": 0}]

    def check(self) -> None:
        """Raise if it is `lost`, as far as that can be told without waiting."""

    def running(self) -> str:
        """The text of the rule to blame for the latest request, if a budget stopped it."""
        return self.budget.inventor or self.run.rule

    def strata(self) -> list[Stratum]:
        return sorted({table.stratum for table in self.tables.values()}, key=lambda stratum: stratum.level)

    def sweep_all(self) -> None:
        self.sweep(table for stratum in self.strata() for table in stratum.tables)

    def purge(self) -> None:
        """Between transactions, let go of every value that no row holds."""
        self.run.faults.clear()
        for stratum in self.strata():
            if isinstance(stratum, Aggregation):
                stratum.aggregate.purge()
        self.sweep_all()

    def close(self) -> None:
        """Break the cycles of references, so that the memory is freed now rather than by some later collection."""
        for table in self.tables.values():
            table.stratum = table.watcher = None
            table.forsake()
        self._borrow = lambda relation: None

    def _reshape(self, added: Sequence[Rule], removed: Sequence[Rule]) -> list[Stratum]:
        """Wire the rules in, or mark them as leaving. Returns the strata that this merged, lowest first."""
        if added:
            self.budget.grow()
        self.run.undos.append(partial(self._hold, removed, added))
        new, gone = self._hold(added, removed)
        arriving = [self._build(rule) for rule in new]
        leaving = [self._circuits[rule] for rule in gone]
        self._changing += [*arriving, *leaving]
        self.run.undos.append(self._changing.clear)
        self.run.undos.append(partial(self._detach, arriving))
        merged = self._attach(arriving)
        self.run.undos.append(partial(self._attach, leaving))
        for circuit in self._changing:
            circuit.arriving, circuit.leaving = not leaving, bool(leaving)
            self.wake(circuit)
        for head in dict.fromkeys(circuit.head for circuit in self._changing):
            self._mirror(head)
        return merged

    def _finish_reshaping(self) -> None:
        for circuit in self._changing:
            if not circuit.leaving:
                self.run.rule = circuit.rule.text
                circuit.prepare()
        self._detach([circuit for circuit in self._changing if circuit.leaving])
        self._changing.clear()

    def _stamps(self, tables: Sequence[Arrangement]) -> Iterable[int]:
        return stamps_of(tables)

    def _restamp(self, tables: Sequence[Arrangement], stamps: Iterable[int], clock: int) -> None:
        for table in tables:
            self.open(table)
        self.run.clock = clock
        restamp(self.run, tables, stamps)

    def _drop(self, relations: Iterable[Relation]) -> None:
        for relation in relations:
            if table := self.tables.pop(relation, None):
                del self._sinks[table]
                table.stratum = None
        self.loose.clear()

    def _planner(self, rule: Rule) -> CircuitPlanner:
        return CircuitPlanner(self.symbols)

    def _hold(self, added: Iterable[Rule], removed: Iterable[Rule]) -> tuple[list[Rule], list[Rule]]:
        """Count rules in and out. Returns those that start to run as a result, and those that stop."""
        new = [rule for rule in dict.fromkeys(added) if rule not in self._holds]
        self._holds.update(added)
        self._holds.subtract(removed)
        gone = [rule for rule in dict.fromkeys(removed) if not self._holds[rule]]
        for rule in gone:
            del self._holds[rule]
        return self._closures.change(new, gone)

    def _mirror(self, table: Arrangement) -> None:
        """Let the steps of a relation's closures, and nothing else, follow its facts."""
        old, new = table.mirrors, tuple(map(self.table, self._closures.steps(table.relation)))
        if new != old:
            self.run.undos.append(partial(setattr, table, "mirrors", old))
            table.mirrors = new
            for mirror in {*old} - {*new}:
                self.drop_claims(mirror)
            for mirror in {*new} - {*old}:
                Engine.copy_claims(self, table, mirror)  # each shard does this for itself

    def _build(self, rule: Rule) -> Circuit:
        tables = {atom.relation: self.table(atom.relation) for atom in (rule.head, *rule.atoms)}
        head = tables[rule.head.relation]
        sink = (Timeline if rule.is_timeline else Aggregate)(rule, head) if rule.aggregates else self._sinks[head]
        if rule.aggregates and rule.head.terms[0] in rule.aggregates:  # there is one group
            head.spread = False
        invents = not set(variables(terms_of(rule.positives))).issuperset(variables(rule.head.terms))
        circuit = (Timer if is_timer(rule) else Circuit)(rule, tables, sink, invents, self._planner(rule))
        if isinstance(circuit, Timer):
            circuit.wind(self.table(NOW), self.symbols)
        circuit.inputs[:] = [table for table in circuit.inputs if self.tables.get(table.relation) is table]
        return circuit

    def _attach(self, circuits: Sequence[Circuit]) -> list[Stratum]:
        """Wire circuits in, unless they are. Returns the strata that this merged, lowest first."""
        unsettling = []
        for circuit in circuits:
            circuit.leaving = False
            if circuit.rule not in self._circuits:
                self._circuits[circuit.rule] = circuit
                circuit.connect()
                stratum = circuit.head.stratum
                in_order = all(table.stratum.level <= stratum.level for table in circuit.inputs)
                if in_order and isinstance(circuit.sink, Distinct):
                    stratum.add(circuit)
                else:
                    unsettling.append(circuit)
        return self._stratify(unsettling)

    def _detach(self, circuits: Sequence[Circuit]) -> None:
        unsettling = []
        for circuit in circuits:
            if self._circuits.pop(circuit.rule, None):
                circuit.disconnect()
                stratum = circuit.head.stratum
                is_link = any(table.stratum is stratum and table is not circuit.head for table in circuit.inputs)
                if not is_link and isinstance(circuit.sink, Distinct):
                    stratum.remove(circuit)
                else:
                    unsettling.append(circuit)
            circuit.drop_plans()
            self.loose.update([circuit.head, *circuit.inputs])
        self._stratify(unsettling)

    def _stratify(self, circuits: Sequence[Circuit]) -> list[Stratum]:
        """Put the heads of these circuits, and all that depends on them, in strata above every other."""
        heads = [table for circuit in circuits for table in circuit.head.stratum.tables if table.stratum]
        merged: list[Stratum] = []
        for tables in reversed(list(components(heads, lambda table: (reader.head for reader in table.readers)))):
            old = sorted({table.stratum for table in tables}, key=lambda stratum: stratum.level)
            if len(old) > 1:
                merged += old
            sinks = [table.writers[0].sink if table.writers else self._sinks[table] for table in tables]
            stratum: Stratum
            if isinstance(sinks[0], Aggregate | Timeline):
                stratum = sinks[0].stratum(next(self._levels))
            else:
                stratum = Fixpoint(next(self._levels), [sink for sink in sinks if isinstance(sink, Distinct)])
            stratum.meter = old[0].meter if len(old[0].tables) <= len(stratum.tables) else stratum.meter
            for table in tables:
                table.stratum = stratum
        return merged
