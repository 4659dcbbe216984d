"""Strata, and the Fixpoint operator that maintains one: relations that may depend on each other, and their rules.

Given the net change of the lower strata, and of its own claims, a fixpoint goes through three phases:

1. LOSS. Lost derivations, among them those that a negation now blocks, are uncounted. A row that nothing holds up
   any more is withdrawn, and passed on as a loss in the next round.
2. RETURN. Withdrawn rows that have derivations left are proposed again at the best cost of those.
3. GAIN. New derivations are counted. Proposed rows are promoted with a new stamp, roughly cheapest first, and passed
   on. A present row that got cheaper is passed on in a RELABEL round, which counts nothing anew.

Only the net change leaves the stratum. Without recursion, each phase is one round.

Shards go through the rounds in step. A round in which bindings may cross ends with a *meeting*, where they exchange
them until none is left, and pool their *votes* on what is still to do.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from operator import attrgetter

import cython

from .budget import ExhaustedError

if not cython.compiled:
    from .arrangement import Arrangement
    from .circuit import Circuit
    from .distinct import Distinct
    from .execution import Meter, Run
    from .heap import Heap
    from .memory import Words
    from .native import GAIN, KEPT, LOSS, MAX_COST, RELABEL, RETURN, STAMPS, TALLIES, Bool, i64
    from .routing import Route

_STEPS_PER_ROUND = cython.declare(i64, 60)
_FEW_LOOPS = cython.declare(i64, 4)  # so few that each may as well sift the frontier itself

# The votes. Some shard has rows that are near, far or to be relabelled; has costs; or may look for costs in RETURN.
_NEAR = cython.declare(i64, 1)
_FAR = cython.declare(i64, 2)
_RELABELS = cython.declare(i64, 4)
_WEIGHED = cython.declare(i64, 8)
_RETURNING = cython.declare(i64, 16)


class Stratum:
    """Strata are evaluated in order of `level`, each at most once in a transaction."""

    def __init__(self, level: i64, tables: Sequence[Arrangement]) -> None:
        self.level = level
        self.tables: list[Arrangement] = list(tables)
        self.due: list[Circuit] = []
        """The circuits that the transaction concerns."""
        self.scheduled, self.votes = False, 0
        self.meter = Meter()

    @property
    def circuits(self) -> list[Circuit]:
        return [circuit for table in self.tables for circuit in table.writers]

    def evaluate(self, run: Run) -> None:
        """Bring the open tables up to date. The caller settles them."""

    def rest(self) -> None:
        """The transaction is done with it."""
        circuit: Circuit
        for circuit in self.due:
            circuit.due = False
        del self.due[:]
        self.scheduled, self.votes = False, 0

    def vote(self, run: Run) -> int:
        return 0

    def _start(self, run: Run, phase: i64) -> None:
        run.enter(phase)
        circuit: Circuit
        for circuit in self.due:
            circuit.start(run)
        self._meet(run)

    def _meet(self, run: Run) -> None:
        table: Arrangement
        if run.meets_at_start:
            self.votes = self.votes & _RETURNING | run.peers.meet(run, self.vote)
            for table in self.tables if self.votes & _WEIGHED else ():
                table.weigh()


@cython.cclass
class Fixpoint(Stratum):
    distincts: list[Distinct]
    members: set[Arrangement]
    loops: list[Circuit] = cython.declare(list, visibility="readonly")
    inventors: list[Circuit]

    def __init__(self, level: i64, distincts: Sequence[Distinct]) -> None:
        Stratum.__init__(self, level, [distinct.table for distinct in distincts])
        self.distincts = list(distincts)
        self.members, self.loops, self.inventors = set(self.tables), [], []
        for circuit in self.circuits:
            self.add(circuit)

    def add(self, circuit: Circuit) -> None:
        """Take in a new writer of one of the tables."""
        table: Arrangement
        circuit.place(self.members)
        circuit.head.enable(TALLIES)
        if circuit.external < len(circuit.atoms):
            for table in self.tables if not self.loops else ():
                table.enable(STAMPS)
            self.loops.append(circuit)
            if circuit.invents:
                self.inventors.append(circuit)

    def remove(self, circuit: Circuit) -> None:
        for circuits in (self.loops, self.inventors):
            if circuit in circuits:
                circuits.remove(circuit)

    def vote(self, run: Run) -> int:
        votes: i64 = 0
        distinct: Distinct
        circuit: Circuit
        for distinct in self.distincts:
            votes |= _NEAR * (distinct.near.count > 0) | _FAR * (distinct.far_count > 0)
            votes |= _RELABELS * (distinct.relabels > 0) | _WEIGHED * (distinct.table.costs != cython.NULL)
        for circuit in self.circuits if votes & _NEAR and run.phase == LOSS else ():
            votes |= _RETURNING * circuit.is_costly()
        return votes if run.meets_in_rounds else votes & _RETURNING

    @cython.cfunc
    def evaluate(self, run: Run) -> None:
        distinct: Distinct
        circuit: Circuit
        for circuit in self.inventors:
            circuit.added = 0
            run.budget.confine(circuit.text)
        try:
            for distinct in self.distincts:
                distinct.threshold = 0 if self.loops else MAX_COST
                distinct.check_claims()
            self._start(run, LOSS)
            self._withdraw(run)
            for distinct in self.distincts:
                if distinct.withdrawn.count:
                    self._return(run, distinct)
                distinct.take_claims()
            if self.votes & _RETURNING:
                run.enter(RETURN)
                self._meet(run)
            self._start(run, GAIN)
            while self._promote(run, RELABEL) | self._promote(run, GAIN) or self._advance(run):
                pass
        except (ExhaustedError, MemoryError):
            if self.inventors:
                run.budget.confine(max(self.inventors, key=attrgetter("added")).rule.text)
            raise
        finally:
            for distinct in self.distincts:
                distinct.reset()
        if self.inventors:
            run.budget.confine("")

    @cython.cfunc
    def _withdraw(self, run: Run) -> None:
        distinct: Distinct
        while True:
            any_rows: Bool = self.votes & _NEAR != 0
            for distinct in self.distincts:
                any_rows |= distinct.withdraw()
            if not any_rows:
                return
            self._round(run)
            for distinct in self.distincts:
                distinct.finish_withdrawing()

    @cython.cfunc
    def _return(self, run: Run, distinct: Distinct) -> None:
        rows: Words = distinct.survivors()
        costly: Bool = False
        circuit: Circuit
        if rows.count:
            for circuit in distinct.table.writers:
                costly |= circuit.is_costly()
            if costly and (self.votes & _RETURNING or not run.meets_at_start):  # or else the costs came only since
                run.enter(RETURN)
                for circuit in distinct.table.writers:
                    circuit.rederive(run, rows)
            else:
                distinct.restore(rows)
        distinct.offer_claims(distinct.withdrawn)

    @cython.cfunc
    def _promote(self, run: Run, phase: i64) -> Bool:
        any_rows: Bool = self.votes & (_RELABELS if phase == RELABEL else _NEAR) != 0
        distinct: Distinct
        for distinct in self.distincts:
            any_rows |= distinct.promote(run.clock + 1, phase == RELABEL)
        if any_rows:
            run.clock += 1
            run.enter(phase)
            self._round(run)
            for distinct in self.distincts:
                distinct.finish_promoting()
        return any_rows

    @cython.cfunc
    def _round(self, run: Run) -> None:
        circuit: Circuit
        table: Arrangement
        loops: list[Circuit] = self.loops if len(self.loops) <= _FEW_LOOPS else self._deal(run)
        if self.loops:
            run.budget.spend(_STEPS_PER_ROUND + len(loops))
        for circuit in loops:
            circuit.recurse(run)
        if loops is not self.loops:
            for table in self.tables:
                table.routes.clear()
        if run.meets_in_rounds:
            self._meet(run)

    @cython.cfunc
    def _deal(self, run: Run) -> list[Circuit]:
        """The loops that the frontier has rows for."""
        reached: dict[Circuit, object] = {}
        table: Arrangement
        route: Route
        circuit: Circuit
        for table in self.tables:
            if table.lost.count or table.gained.count:
                table.routes.deal(table, table.lost, table.gained, run.symbols)
                for route in table.routes.taken:
                    for circuit in route.circuits:
                        if circuit.head.stratum is self:
                            reached[circuit] = None
        return list(reached)

    @cython.cfunc
    def _advance(self, run: Run) -> Bool:
        """Bring the cheapest eighth of the far rows near. Promoting cheap rows first makes relabelling rare."""
        costs: Heap = Heap.__new__(Heap)  # negated
        distinct: Distinct
        for distinct in self.distincts:
            distinct.sample_far(costs)
        if not (costs.count or self.votes & _FAR):
            return False
        for _ in range(costs.count >> 3):
            costs.pop()
        for distinct in self.distincts if costs.count else ():
            distinct.advance(-costs.at[0])
        if run.meets_in_rounds:
            self._meet(run)
        return True


def stamps_of(tables: Sequence[Arrangement]) -> list[int]:
    table: Arrangement
    row: i64
    stamps = set()
    for table in tables:
        for row in range(table.count):
            if table.flags[row] & KEPT:
                stamps.add(table.stamps[row])
    return list(stamps)


def restamp(run: Run, tables: Sequence[Arrangement], stamps: Iterable[int]) -> None:
    """Replace the `stamps` of one stratum's open tables by ones later than all others, in the order that they had.

    When strata merge, doing this from the lowest up keeps every derivation that was support so.
    """
    table: Arrangement
    row: i64
    later = {stamp: run.clock + 1 + rank for rank, stamp in enumerate(sorted(stamps))}
    run.clock += len(later)
    for table in tables:
        for row in range(table.count):
            if table.flags[row] & KEPT:
                table.save(row)
                table.stamps[row] = later[table.stamps[row]]
