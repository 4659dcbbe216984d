"""Strata, and the Fixpoint operator that maintains one: relations that may depend on each other, and their rules.

Given the net change of the lower strata, and of its own claims, a fixpoint goes through three phases:

1. LOSS. Lost derivations, among them those that a negation now blocks, are uncounted. A row that nothing holds up
   any more is withdrawn, and passed on as a loss in the next round.
2. RETURN. Withdrawn rows that have derivations left are proposed again at the best cost of those.
3. GAIN. New derivations are counted. Proposed rows are promoted with a new stamp, roughly cheapest first, and passed
   on. A present row that got cheaper is passed on in a RELABEL round, which counts nothing anew.

Only the net change leaves the stratum. Without recursion, each phase is one round.
"""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter

import cython

from .budget import ExhaustedError

if not cython.compiled:
    from .arrangement import Arrangement
    from .circuit import Circuit
    from .distinct import Distinct
    from .execution import Meter, Run
    from .memory import Words
    from .native import GAIN, KEPT, LOSS, MAX_COST, RELABEL, RETURN, STAMPS, TALLIES, Bool, i64

_STEPS_PER_ROUND = cython.declare(i64, 60)


class Stratum:
    """Strata are evaluated in order of `level`, each at most once in a transaction."""

    def __init__(self, level: i64, tables: Sequence[Arrangement]) -> None:
        self.level = level
        self.tables: list[Arrangement] = list(tables)
        self.circuits: list[Circuit] = [circuit for table in self.tables for circuit in table.writers]
        self.scheduled = False
        self.meter = Meter()

    def evaluate(self, run: Run) -> None:
        """Bring the open tables up to date. The caller settles them."""

    def _start(self, run: Run, phase: i64) -> None:
        run.enter(phase)
        circuit: Circuit
        for circuit in self.circuits:
            circuit.start(run)


@cython.cclass
class Fixpoint(Stratum):
    distincts: list[Distinct]
    loops: list[Circuit] = cython.declare(list, visibility="readonly")
    inventors: list[Circuit]

    def __init__(self, level: i64, distincts: Sequence[Distinct]) -> None:
        Stratum.__init__(self, level, [distinct.table for distinct in distincts])
        self.distincts = list(distincts)
        members = set(self.tables)
        circuit: Circuit
        table: Arrangement
        for circuit in self.circuits:
            circuit.place(members)
        self.loops = [circuit for circuit in self.circuits if circuit.external < len(circuit.atoms)]
        self.inventors = [circuit for circuit in self.loops if circuit.invents]
        for table in self.tables:
            if table.writers:
                table.enable(TALLIES)
            if self.loops:
                table.enable(STAMPS)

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
                distinct.offer_claims(distinct.table.claimed)
            self._start(run, GAIN)
            while self._promote(run, RELABEL) | self._promote(run, GAIN) or self._advance():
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
            any_rows: Bool = False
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
            if costly:
                run.enter(RETURN)
                for circuit in distinct.table.writers:
                    circuit.rederive(run, rows)
            else:
                distinct.restore(rows)
        distinct.offer_claims(distinct.withdrawn)

    @cython.cfunc
    def _promote(self, run: Run, phase: i64) -> Bool:
        any_rows: Bool = False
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
        if self.loops:
            run.budget.spend(_STEPS_PER_ROUND + len(self.loops))
        for circuit in self.loops:
            circuit.recurse(run)

    @cython.cfunc
    def _advance(self) -> Bool:
        """Bring the cheapest eighth of the far rows near. Promoting cheap rows first makes relabelling rare."""
        costs: list[int] = []
        distinct: Distinct
        for distinct in self.distincts:
            costs += distinct.sample_far()
        if not costs:
            return False
        costs.sort()
        for distinct in self.distincts:
            distinct.advance(costs[len(costs) >> 3])
        return True


def restamp(run: Run, tables: Sequence[Arrangement]) -> None:
    """Give the open tables of one stratum stamps later than all others, in the order that they had.

    When strata merge, doing this from the lowest up keeps every derivation that was support so.
    """
    table: Arrangement
    row: i64
    stamps = set()
    for table in tables:
        for row in range(table.count):
            if table.flags[row] & KEPT:
                stamps.add(table.stamps[row])
    later = {stamp: run.clock + 1 + rank for rank, stamp in enumerate(sorted(stamps))}
    run.clock += len(later)
    for table in tables:
        for row in range(table.count):
            if table.flags[row] & KEPT:
                table.save(row)
                table.stamps[row] = later[table.stamps[row]]
