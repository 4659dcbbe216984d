"""The steps that read an arrangement. Each pairs its bindings with candidate rows, and then sifts the pairs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cython

if not cython.compiled:
    from .arrangement import Arrangement
    from .execution import Frame, Run, Step, new_registers
    from .index import Index
    from .memory import Words, new_words
    from .native import (
        CHUNK,
        GAINED,
        LOSS,
        LOST,
        MAX_COST,
        NONE,
        POOLED,
        RETURN,
        Bool,
        i64,
        memset,
        p_i64,
        p_u8,
        p_u32,
        prefetch,
        u8,
        u32,
    )
    from .slots import hash_rows


@dataclass
class Access:
    """How a step reads one atom."""

    arrangement: Arrangement
    key: dict[int, int]
    """The register that each bound column must equal, by ascending column."""
    twins: dict[int, int]
    """The earlier column that a column must equal, where a new variable repeats."""
    outputs: dict[int, int]
    """The register that each newly bound column goes to."""
    index: Index | None
    """The index on the key. Without one, a full key goes to the hash table, and anything else is a scan."""
    after: bool
    """Whether to see the arrangement after the change that is being passed on, or before it."""
    weighed: bool
    """Whether the row is a premise of the derivation, and adds to its cost."""
    recursive: bool
    """Whether the arrangement is in the head's stratum, so that stamps matter."""


@cython.cclass
class Join(Step):
    table: Arrangement
    index: Index | None
    key_columns: Words
    key: Words
    twins: Words
    output_columns: Words
    outputs: Words
    after: Bool
    weighed: Bool
    recursive: Bool

    def __init__(self, following: Step, carried: Iterable[int], access: Access) -> None:
        Step.__init__(self, following, carried)
        self.table, self.index = access.arrangement, access.index
        self.key_columns, self.key = new_words(access.key), new_registers(access.key.values())
        self.twins = new_words([column for pair in access.twins.items() for column in pair])
        self.output_columns, self.outputs = new_words(access.outputs), new_registers(access.outputs.values())
        self.after, self.weighed, self.recursive = access.after, access.weighed, access.recursive

    @cython.cfunc
    def push(self, run: Run, frame: Frame, count: i64) -> None:
        if run.suspects:
            self._report_unknown_keys(run, frame, count)
        self._pair(run, frame, count, run.after if self.after else run.before)

    @cython.cfunc
    def _report_unknown_keys(self, run: Run, frame: Frame, count: i64) -> None:
        """A key without a value matches nothing, so its fault would never reach the end of the plan."""
        i: i64
        c: i64
        for c in range(self.key.count):
            for i in range(count):
                if frame.cells[self.key.at[c] + i] == NONE:
                    run.report(frame.cells[i])

    @cython.cfunc
    def _pair(self, run: Run, frame: Frame, count: i64, view: u8) -> None:
        """Call `_match` on each chunk of pairs. A pair is an entry of `parents` and `rows` in the next frame."""
        out: Frame = frame.next()
        parents: p_u32 = out.parents
        rows: p_u32 = out.rows
        pairs: i64 = 0
        i: i64
        j: i64
        if self.index is None and self.key.count == self.table.arity:
            self.table.locate(frame.cells, 1, self.key.at, count, rows, False)
            for i in range(count):
                parents[pairs], rows[pairs] = i, rows[i]
                pairs += rows[i] != NONE
            run.budget.spend(count)
            self._match(run, frame, self._visible(out, pairs, view))
            return
        self._find_buckets(frame, out, count)
        for i in range(count):
            size: i64 = out.sizes[i]
            start: i64 = 0
            while start < size and not self._is_done(frame, i):
                take: i64 = min(size - start, CHUNK - pairs)
                if self.index is None:
                    for j in range(take):
                        parents[pairs + j], rows[pairs + j] = i, start + j
                elif size == 1:
                    parents[pairs], rows[pairs] = i, out.places[i]
                else:
                    bucket: p_u32 = self.index.pool + (out.places[i] + start)
                    for j in range(take):
                        parents[pairs + j], rows[pairs + j] = i, bucket[j]
                start += take
                pairs += take
                if pairs == CHUNK:
                    self._sift(run, frame, self._visible(out, pairs, view))
                    pairs = 0
        run.budget.spend(count)
        self._sift(run, frame, self._visible(out, pairs, view))

    @cython.cfunc
    def _find_buckets(self, frame: Frame, out: Frame, count: i64) -> None:
        """Put each binding's bucket in `sizes` and `places`; the place of a bucket of one is its row."""
        i: i64
        if self.index is None:  # a scan
            for i in range(count):
                out.sizes[i] = self.table.count
            return
        hash_rows(frame.cells, 1, self.key.at, self.key.count, count, out.sizes)
        self.index.find(out.sizes, count, out.sizes, out.places)

    @cython.cfunc
    @cython.exceptval(check=False)  # type: ignore[no-untyped-call]
    def _is_done(self, frame: Frame, position: i64) -> Bool:
        """Whether a binding needs no more candidates."""
        return False

    @cython.cfunc
    @cython.exceptval(check=False)  # type: ignore[no-untyped-call]
    def _visible(self, out: Frame, pairs: i64, view: u8) -> i64:
        """Keep the pairs whose row is in the view."""
        flags: p_u8 = self.table.flags
        cells: p_u32 = self.table.cells
        arity: i64 = self.table.arity
        parents: p_u32 = out.parents
        rows: p_u32 = out.rows
        kept: i64 = 0
        i: i64
        for i in range(pairs):
            row: u32 = rows[i]
            prefetch(cells + row * arity)
            parents[kept], rows[kept] = parents[i], row
            kept += flags[row] & view != 0
        return kept

    @cython.cfunc
    def _sift(self, run: Run, frame: Frame, pairs: i64) -> None:
        """Match the pairs whose row agrees with the binding and with itself."""
        cells: p_u32 = self.table.cells
        arity: i64 = self.table.arity
        parents: p_u32 = frame.next().parents
        rows: p_u32 = frame.next().rows
        kept: i64
        row: u32
        i: i64
        c: i64
        run.budget.spend(pairs)
        exact: Bool = self.index is not None and self.key.count == 1  # the hash of one cell
        for c in range(0 if exact else self.key.count):
            column: p_u32 = cells + self.key_columns.at[c]
            wanted: p_u32 = frame.cells + self.key.at[c]
            kept = 0
            for i in range(pairs):
                parent: u32 = parents[i]
                row = rows[i]
                parents[kept], rows[kept] = parent, row
                kept += column[row * arity] == wanted[parent]
            pairs = kept
        for c in range(0, self.twins.count, 2):
            kept = 0
            for i in range(pairs):
                row = rows[i]
                parents[kept], rows[kept] = parents[i], row
                kept += cells[row * arity + self.twins.at[c]] == cells[row * arity + self.twins.at[c + 1]]
            pairs = kept
        self._match(run, frame, pairs)

    @cython.cfunc
    def _match(self, run: Run, frame: Frame, pairs: i64) -> None:
        """Extend each pair's binding by its row."""
        out: Frame = frame.next()
        arity: i64 = self.table.arity
        rows: p_u32 = out.rows
        i: i64
        c: i64
        self.copy(run, frame, out, out.parents, pairs)
        for c in range(self.outputs.count):
            column: p_u32 = self.table.cells + self.output_columns.at[c]
            register: p_u32 = out.cells + self.outputs.at[c]
            for i in range(pairs):
                register[i] = column[rows[i] * arity]
        if self.weighed and (run.costly or (run.stamped and self.recursive)):
            self._weigh(run, out, pairs)
        self.forward(run, out, pairs, self.next)

    @cython.cfunc
    def _weigh(self, run: Run, out: Frame, pairs: i64) -> None:
        """Add the rows' costs. The stamp of a derivation is the latest among premises that cost as much as it does."""
        costs: p_i64 = self.table.costs
        stamped: Bool = run.stamped and self.recursive
        old: u8 = LOST if run.phase == LOSS else 0
        i: i64
        if not run.costly:
            for i in range(pairs):
                out.stamps[i] = max(out.stamps[i], self.table.stamps[out.rows[i]])
            return
        for i in range(pairs if costs else 0):
            prefetch(costs + out.rows[i])
        for i in range(pairs):
            row: u32 = out.rows[i]
            cost: i64 = 0
            if costs:
                cost = self.table.others[row] if self.table.flags[row] & old else costs[row]
            total: i64 = min(out.costs[i] + cost, MAX_COST)
            if total != out.costs[i]:
                out.stamps[i] = -1
            out.costs[i] = total
            if stamped and cost == total:
                out.stamps[i] = max(out.stamps[i], self.table.stamps[row])


@cython.cclass
class Seed(Join):
    """The first step of a delta plan: it pairs the plan's constants with the rows in `run.seeds`."""

    @cython.cfunc
    def push(self, run: Run, frame: Frame, count: i64) -> None:
        out: Frame = frame.next()
        # To a negation, a row whose cost changed is no change.
        negated: Bool = not self.weighed and run.phase != RETURN
        pairs: i64 = 0
        i: i64
        self.meter.rows_in += run.seeds.count - count
        for i in range(run.seeds.count):
            row: u32 = run.seeds.at[i]
            prefetch(self.table.cells + row * self.table.arity)
            out.parents[pairs], out.rows[pairs] = 0, row
            pairs += not (negated and self.table.flags[row] & (LOST | GAINED) == LOST | GAINED)
            if pairs == CHUNK:
                self._sift(run, frame, pairs)
                pairs = 0
        self._sift(run, frame, pairs)


@cython.cclass
class Antijoin(Join):
    """Keeps the bindings that no row matches. `frame.parents` marks those that one does."""

    @cython.cfunc
    def push(self, run: Run, frame: Frame, count: i64) -> None:
        memset(frame.parents, 0, 4 * count)
        self._pair(run, frame, count, run.blocked_after if self.after else run.blocked_before)
        kept: i64 = 0
        i: i64
        for i in range(count):
            frame.rows[kept] = i
            kept += not frame.parents[i]
        self.select(run, frame, kept, count)

    @cython.cfunc
    @cython.exceptval(check=False)  # type: ignore[no-untyped-call]
    def _is_done(self, frame: Frame, position: i64) -> Bool:
        return frame.parents[position] != 0

    @cython.cfunc
    def _match(self, run: Run, frame: Frame, pairs: i64) -> None:
        parents: p_u32 = frame.next().parents
        i: i64
        for i in range(pairs):
            frame.parents[parents[i]] = 1


@cython.cclass
class Semijoin(Join):
    """For a goal's atom that binds nothing that is needed: each binding goes on once, with its cheapest match."""

    weighing: Bool

    @cython.cfunc
    def push(self, run: Run, frame: Frame, count: i64) -> None:
        self.weighing = run.costly and self.table.costs != cython.NULL
        memset(frame.parents, 0, 4 * count)
        Join.push(self, run, frame, count)
        kept: i64 = 0
        i: i64
        for i in range(count):
            if frame.parents[i] and self.weighing:
                frame.costs[i] = min(frame.costs[i] + self.table.costs[frame.parents[i] - 1], MAX_COST)
            frame.rows[kept] = i
            kept += frame.parents[i] != 0
        self.select(run, frame, kept, count)

    @cython.cfunc
    @cython.exceptval(check=False)  # type: ignore[no-untyped-call]
    def _is_done(self, frame: Frame, position: i64) -> Bool:
        return frame.parents[position] != 0 and not (self.weighing and self.table.costs[frame.parents[position] - 1])

    @cython.cfunc
    def _match(self, run: Run, frame: Frame, pairs: i64) -> None:
        """`frame.parents` has one more than the best row so far."""
        out: Frame = frame.next()
        i: i64
        for i in range(pairs):
            best: p_u32 = frame.parents + out.parents[i]
            if not best[0] or (self.weighing and self.table.costs[out.rows[i]] < self.table.costs[best[0] - 1]):
                best[0] = out.rows[i] + 1


@cython.cclass
class Measure(Step):
    """Adds each binding's candidates on this shard to a register for each of `joins`, for an `Intersect` elsewhere."""

    joins: list[Join]
    registers: Words
    first: Bool

    def __init__(self, following: Step, joins: Sequence[Join], registers: Iterable[int], first: Bool) -> None:
        Step.__init__(self, following, ())
        self.joins, self.registers, self.first = list(joins), new_registers(registers), first

    @cython.cfunc
    def push(self, run: Run, frame: Frame, count: i64) -> None:
        out: Frame = frame.next()
        c: i64
        i: i64
        for c in range(self.registers.count):
            sums: p_u32 = frame.cells + self.registers.at[c]
            self.joins[c]._find_buckets(frame, out, count)
            for i in range(count):  # a sum must look like an integer, and survive one more addition
                sums[i] = min(out.sizes[i] + (0 if self.first else sums[i]), POOLED >> 1)
        self.forward(run, frame, count, self.next)


@cython.cclass
class Intersect(Step):
    """Several atoms bind the same variable: each binding takes the branch that has the fewest candidates.

    A branch joins one of the atoms and looks up the others, so a hub on one side of a cyclic join is never scanned.
    `joins` has the first of each branch, and `measured` the register, or 0, with its candidates on other shards.
    """

    branches: list[Step]
    joins: list[Join]
    measured: Words

    def __init__(
        self, branches: Sequence[Step], joins: Sequence[Join], measured: Iterable[int], carried: Iterable[int]
    ) -> None:
        Step.__init__(self, branches[0], carried)
        self.branches, self.joins, self.measured = list(branches), list(joins), new_registers(measured)

    @cython.cfunc
    def push(self, run: Run, frame: Frame, count: i64) -> None:
        out: Frame = frame.next()
        fewest: p_u32 = frame.rows
        choices: p_u32 = frame.parents
        branch: Step
        join: Join
        choice: u32
        i: i64
        if run.suspects:
            for join in self.joins:
                join._report_unknown_keys(run, frame, count)
        for choice, join in enumerate(self.joins):
            join._find_buckets(frame, out, count)
            for i in range(count if self.measured.at[choice] else 0):
                out.sizes[i] += frame.cells[self.measured.at[choice] + i]
            for i in range(count):
                if choice == 0 or out.sizes[i] < fewest[i]:
                    fewest[i], choices[i] = out.sizes[i], choice
        for choice, branch in enumerate(self.branches):
            kept: i64 = 0
            for i in range(count):
                out.rows[kept] = i
                kept += choices[i] == choice and fewest[i] > 0
            self.copy(run, frame, out, out.rows, kept)
            self.forward(run, out, kept, branch)
