"""Runs transactions and queries over the graph that graph.py builds.

A transaction is `begin`, then writes or changes of the graph, then `propagate`, and then `prepare` or `abort`.
Prepared transactions stack up: `commit` makes them final, and `abort` undoes the newest.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from heapq import heappop, heappush
from typing import Any
from weakref import WeakSet

import cython

from lemmalog.language.syntax import Relation
from lemmalog.limits import Limits
from lemmalog.results import Fault
from lemmalog.rows import Integers, Rows
from lemmalog.values import Value

from .blocks import Block
from .collector import EnoughError

if not cython.compiled:
    from .arrangement import Arrangement
    from .blocks import Exporter, import_block
    from .budget import Budget
    from .circuit import Circuit
    from .claims import copy_claim, disclaim
    from .collector import Collector
    from .encoding import encode_rows
    from .execution import Frame, Run
    from .fixpoint import Stratum
    from .memory import Words
    from .native import CHUNK, NONE, READ, Bool, i64, u32
    from .plan import Plan
    from .routing import Route
    from .symbols import Symbols
    from .writes import put_rows, write_changes, write_rows
    from .zset import ZSet, new_zset

_FEW_READERS = cython.declare(i64, 32)  # beyond which those that a change does not reach plan anew only when one does


@cython.cclass
class Engine:
    budget = cython.declare(Budget, visibility="readonly")
    symbols = cython.declare(Symbols, visibility="readonly")
    run = cython.declare(Run, visibility="readonly")
    busy: Bool = cython.declare(Bool, visibility="public")  # with a transaction or a query, so no other may start
    opened: list[Arrangement] | None = cython.declare(list, visibility="readonly")  # by the transaction under way
    schedule: list[tuple[int, Stratum]] = cython.declare(list, visibility="readonly")  # a heap
    prepared: Any
    encoded: Any
    untidy: list[Arrangement]
    torn: Bool = cython.declare(Bool, visibility="readonly")  # by an interrupt in the middle of an abort
    is_guest: Bool = cython.declare(Bool, visibility="readonly")

    def __init__(self, limits: Limits, host: Engine | None) -> None:
        """A guest works for one read of its `host`, with the host's values and within the budget of that read."""
        self.is_guest = host is not None
        self.budget = Budget(limits) if host is None else host.budget
        self.symbols = Symbols(self.budget) if host is None else host.symbols
        self.run = Run(self.budget, self.symbols)
        self.schedule, self.untidy = [], []
        self.prepared, self.encoded = deque(), WeakSet()

    def begin(self) -> None:
        self._start_request(False)
        self.opened, self.busy = [], True

    @cython.cfunc
    def _start_request(self, reading: Bool) -> None:
        if self.is_guest:
            self.budget.enforced = True
        else:
            self.budget.start(reading)
        self.run.rule = ""
        if self.run.faults:
            self.run.faults = {}

    @cython.ccall
    def open(self, table: Arrangement) -> None:
        """Bring an arrangement into the transaction, and have its stratum evaluated."""
        if not table.opened:
            table.open()
            cython.cast(list, self.opened).append(table)
        stratum: Stratum | None = table.stratum
        if stratum is not None and not stratum.scheduled:
            stratum.scheduled = True
            heappush(self.schedule, (stratum.level, stratum))

    @cython.ccall
    def wake(self, circuit: Circuit) -> None:
        """Have a circuit run when its stratum is evaluated."""
        if not circuit.due:
            self.open(circuit.head)
            circuit.due = True
            cython.cast(Stratum, circuit.head.stratum).due.append(circuit)

    def encode(self, rows: Rows | Integers, onto: ZSet | None) -> ZSet:
        """Rows to `load` later, which may be added to earlier ones. Sweeps spare their values."""
        if onto is None:
            onto = new_zset(0, self.symbols, self.budget)
            self.encoded.add(onto)
        self._start_request(False)
        self.budget.grow()
        try:
            encode_rows(self.symbols, rows, onto)
            return onto
        finally:
            self.budget.enforced = self.is_guest

    def load(self, table: Arrangement, rows: ZSet, source: Value | None, cost: i64) -> None:
        """As `write_rows`. To disclaim rows whoever claims them, the source is None."""
        self.open(table)
        write_rows(table, rows, NONE if source is None else self.symbols.encode(source), cost, self.open)

    def new_replica(self, table: Arrangement, parts: Iterable[ZSet]) -> Arrangement:
        """An arrangement like this one, in which these rows seem to be from before the transaction."""
        replica: Arrangement = Arrangement(table.relation, self.budget)
        for rows in parts:
            put_rows(replica, rows, True)
        return replica

    def change_replica(self, replica: Arrangement, lost: ZSet, gained: ZSet) -> None:
        self.open(replica)
        put_rows(replica, lost, False)
        put_rows(replica, gained, True)
        replica.settle()

    def copy_claims(self, original: Arrangement, table: Arrangement) -> None:
        """Make the base facts of one arrangement those of another, each at its best cost."""
        self.open(table)
        table.is_mirror = True
        row: i64
        for row in range(original.count if original.sources else 0):
            if original.sources[row]:
                copy_claim(original, row, table)

    def drop_claims(self, table: Arrangement) -> None:
        self.open(table)
        row: i64
        for row in range(table.count if table.sources else 0):
            disclaim(table, row, NONE, self.open)

    def apply(
        self,
        changes: Iterable[Any],
        asserter: Value,
        retracter: Value | None,
        resolve: Callable[[Any, int, bool], Arrangement | None],
        divert: Callable[[Arrangement, Any, bool], None] | None = None,
    ) -> None:
        """Apply changes as users write them. A retraction removes the claim of `retracter`, or if None, all.

        `resolve` takes a name, an arity and whether the change is an assertion. It may refuse the change.
        """
        asserting: u32 = self.symbols.encode(asserter)
        retracting: u32 = NONE if retracter is None else self.symbols.encode(retracter)
        write_changes(changes, asserting, retracting, resolve, self.symbols, self.open, divert)

    def import_blocks(
        self, values: Sequence[Value], blocks: Iterable[Block], backward: Bool, find: Callable[[Relation], Arrangement]
    ) -> None:
        """Redo what was exported, or undo it."""
        codes: Words = self.symbols.encode_all(values)
        for block in blocks:
            table: Arrangement = find(Relation(block[0], block[1]))
            self.open(table)
            import_block(table, block, codes, backward, self.open)

    def propagate(self) -> list[Arrangement]:
        """Evaluate the strata that the transaction reaches. Returns the arrangements that changed."""
        changed: list[Arrangement] = []
        Engine.reflect(self)
        while self.schedule:
            Engine.evaluate(self, self.schedule[0][1], changed)
            heappop(self.schedule)
        Engine.conclude(self)
        return changed

    @cython.ccall
    def reflect(self) -> None:
        """Pass the changed claims on to the mirrors."""
        table: Arrangement
        mirror: Arrangement
        i: i64
        for table in cython.cast(list, self.opened):
            for mirror in table.mirrors if table.claimed.count else ():
                self.open(mirror)
                for i in range(table.claimed.count):
                    copy_claim(table, table.claimed.at[i], mirror)

    @cython.ccall
    def evaluate(self, stratum: Stratum, changed: list[Arrangement]) -> None:
        """Settle a stratum's arrangements, add those that changed to the list, and wake the circuits they concern."""
        table: Arrangement
        circuit: Circuit
        route: Route
        for table in stratum.tables:
            self.open(table)
            stratum.meter.rows_in += table.claimed.count
        self.run.lap()
        started: i64 = self.run.mark
        stratum.evaluate(self.run)
        stratum.rest()
        for table in stratum.tables:
            table.settle()
            if (table.lost.count or table.gained.count) and table.stratum is stratum:
                stratum.meter.rows_out += table.lost.count + table.gained.count
                changed.append(table)
                table.routes.deal(table, table.lost, table.gained, self.symbols)
                table.routes.count(table)
                for route in table.routes.taken:
                    for circuit in route.circuits:
                        if circuit.head.stratum is not stratum:
                            self.wake(circuit)
        self.run.lap()
        stratum.meter.nanoseconds += self.run.mark - started

    @cython.ccall
    def conclude(self) -> None:
        """After the last stratum, bring the plans and the indexes up to date."""
        table: Arrangement
        circuit: Circuit
        route: Route
        self._unschedule()
        self.run.rule = ""
        for table in cython.cast(list, self.opened):
            if not self.is_guest and table.size_version() != table.announced:
                table.announced = table.version
                reached = [circuit for route in table.routes.taken for circuit in route.circuits]
                for circuit in table.readers if len(table.readers) <= _FEW_READERS else reached:
                    circuit.prepare()
            table.routes.clear()
            table.refresh_all()

    @cython.cfunc
    def _unschedule(self) -> None:
        stratum: Stratum
        while self.schedule:
            stratum = self.schedule.pop()[1]
            stratum.rest()

    def delta(self, table: Arrangement) -> tuple[ZSet, ZSet]:
        """After `propagate`: the rows that an arrangement lost, and those that it gained."""
        return table.delta(self.symbols, False)

    def contents(self, table: Arrangement) -> ZSet:
        return table.contents(self.symbols)

    def export_changes(self, most: i64) -> tuple[list[Value], list[Block], int]:
        """What the open transaction did to claims, and its size. If that is above `most`, only the size."""
        claimed = []
        size: i64 = 0
        table: Arrangement
        for table in cython.cast(list, self.opened):
            if table.claims_taken and not table.is_mirror:
                size += table.claims_taken
                claimed.append(table)
        return Engine.export(self, claimed, False) if size <= most else ([], [], size)

    @cython.ccall
    def export(self, tables: Iterable[Arrangement], whole: Bool) -> tuple[list[Value], list[Block], int]:
        exporter: Exporter = Exporter(self.symbols)
        try:
            for table in tables:
                exporter.add(table, whole)
        finally:
            exporter.dictionary.finish()
        size: i64 = max(exporter.size, exporter.dictionary.size >> 9)  # a long text counts as several changes
        return exporter.dictionary.values, exporter.blocks, size

    def faults(self) -> Sequence[Fault]:
        """Those of the latest transaction or query: one for each rule that had any."""
        return list(self.run.faults.values())

    @cython.ccall
    def prepare(self) -> None:
        """End the transaction under way. Its effects are visible from here on, but can still be undone."""
        self.budget.enforced = False
        marks = []
        table: Arrangement
        for table in cython.cast(list, self.opened):
            marks.append(table.seal())
            if not table.untidy:
                table.untidy = True
                self.untidy.append(table)
        self.prepared.append((self.opened, marks, self.run.undos))
        self.opened, self.busy = None, False
        self.run.undos = []

    def abort(self) -> None:
        """Undo the transaction under way or, if there is none, the newest prepared one."""
        table: Arrangement
        if self.opened is not None:
            self._unschedule()
            Engine.prepare(self)
        tables, marks, undos = self.prepared.pop()
        for table, mark in zip(tables, marks, strict=True):
            table.undo(mark)
        torn: Bool = self.torn
        self.torn = True
        for undo in reversed(undos):
            undo()
        self.torn = torn
        self._tidy()

    def commit(self) -> None:
        """Make the prepared transactions final."""
        self.prepared.clear()
        self._tidy()

    @cython.cfunc
    def _tidy(self) -> None:
        table: Arrangement
        while self.untidy and not self.prepared:
            table = self.untidy.pop()
            table.tidy()

    def is_idle(self) -> bool:
        return self.opened is None and not self.prepared

    def hasten_sweep(self) -> None:
        self.symbols.sweep_at = -1

    def is_sweep_due(self) -> bool:
        return self.symbols.size > self.symbols.sweep_at and self.opened is None and not self.prepared

    def sweep(self, tables: Iterable[Arrangement]) -> None:
        """Forget the values that none of these arrangements holds."""
        table: Arrangement
        self.symbols.start_marking()
        for table in tables:
            table.mark(self.symbols)
        rows: ZSet
        for rows in self.encoded:
            self.symbols.mark(rows.cells, rows.count * rows.arity)
        self.symbols.sweep()

    def read(
        self,
        goal: str,
        plan: Plan,
        collector: Collector,
        parameters: Iterable[Value],
        premises: list[Arrangement],
        keep: Bool,
    ) -> ZSet | int:
        """Run a goal's plan. Returns the rows if they are to be kept, or else their number."""
        self._start_request(True)
        run: Run = self.run
        run.enter(READ)
        run.rule, run.costly, run.stamped = goal, False, False
        table: Arrangement
        for table in premises:
            run.costly |= keep and table.costs != cython.NULL
        self.busy = True
        try:
            frame: Frame = plan.start(run)
            register: i64 = len(plan.inputs)
            for value in parameters:
                register += 1
                frame.cells[register * CHUNK] = self.symbols.encode(value)
            collector.start(run, keep)
            try:
                plan.execute(run)
                if plan.exchanges:
                    run.peers.meet(run, None)
            except EnoughError:
                pass
            return collector.rows if collector.rows is not None else collector.count
        finally:
            collector.rows = collector.seen = None
            self.budget.enforced = self.busy = False
