"""The Distinct operator: from the derivations and claims of a relation's rows, which rows hold, and at what cost.

A row is present while it is held up: by a claim, or by its *support*, the derivations that have the row's cost and
whose premises in the same stratum are cheaper or have earlier stamps. So a cycle cannot hold itself up. `support`
may fall short of the true number, which at worst withdraws a row that then returns; it never exceeds it.

A row waits, PENDING, in `near` or `far` to be withdrawn or promoted. While it waits for promotion, `others` has its
best cost on offer and `support` refers to that. fixpoint.py drives the rounds.
"""

from __future__ import annotations

import cython

from .budget import ExhaustedError

if not cython.compiled:
    from .arrangement import Arrangement
    from .execution import Frame, Run, Sink
    from .heap import Heap
    from .memory import Words, new_buffer, new_words
    from .native import (
        CHUNK,
        GAIN,
        GAINED,
        KEPT,
        LOGGED,
        LOSS,
        LOST,
        MAX_COST,
        NONE,
        PENDING,
        PRICED,
        RELABEL,
        Bool,
        Chunk,
        Costs,
        i64,
        p_i64,
        p_Tally,
        p_u8,
        p_u32,
        prefetch,
        u8,
        u32,
    )

_STEPS_PER_ROW = cython.declare(i64, 8)
_AHEAD = cython.declare(i64, 16)


class Distinct(Sink):
    def __init__(self, table: Arrangement) -> None:
        self.table = table
        self.near, self.withdrawn = new_words(()), new_words(())
        self.far_buffer = new_buffer(None)
        """Pairs of a cost above `threshold` and a row."""
        self.far_count = self.threshold = self.relabels = 0

    def reset(self) -> None:
        self.near.clear()
        self.withdrawn.clear()
        self.far_count = self.relabels = 0
        if self.far_buffer.size > 1 << 16:
            self.far_buffer = new_buffer(None)

    def absorb(self, run: Run, frame: Frame, registers: p_u32, count: i64) -> None:
        table: Arrangement = self.table
        rows: i64 = table.count
        table.locate(frame.cells, 1, registers, count, frame.rows, run.phase == GAIN)
        run.budget.spend(_STEPS_PER_ROW * (table.count - rows))
        i: i64
        counting: Bool = run.phase == GAIN or run.phase == LOSS
        for i in range(count if table.costs else 0):
            row: u32 = frame.rows[i]
            prefetch((table.others if row != NONE and table.flags[row] & PENDING else table.costs) + row)
        reads_stamps: Bool = counting and (table.fresh > 0 or (run.stamped and not run.costly))  # to save or to compare
        for i in range(count if reads_stamps and table.stamps != cython.NULL else 0):
            prefetch(table.stamps + frame.rows[i])
        if run.phase == LOSS:
            self._revoke(run, frame, count)
        else:
            self._offer(run, frame, count)

    def _revoke(self, run: Run, frame: Frame, count: i64) -> None:
        table: Arrangement = self.table
        i: i64
        for i in range(count):
            row: u32 = frame.rows[i]
            if row == NONE:
                raise AssertionError("a derivation was lost that was never gained")
            if not table.flags[row] & LOGGED:
                table.save(row)
            tally: p_Tally = table.tallies + row
            tally[0].total -= 1
            if table.flags[row] & (KEPT | PENDING) != KEPT:
                continue
            if table.costs and table.costs[row] != (frame.costs[i] if run.costly else 0):
                continue
            if not run.stamped or frame.stamps[i] < table.stamps[row]:
                tally[0].support -= tally[0].support > 0
                self._doom(row)

    def _offer(self, run: Run, frame: Frame, count: i64) -> None:
        """Take derivations that are new (GAIN), cheaper than they were (RELABEL), or left to a withdrawn row."""
        table: Arrangement = self.table
        flags: p_u8 = table.flags
        tallies: p_Tally = table.tallies
        rows: p_u32 = frame.rows
        fresh: i64 = table.fresh
        new: u32 = run.phase == GAIN
        costly: Bool = run.costly
        stamped: Bool = run.stamped
        recursive: Bool = run.recursive
        i: i64
        for i in range(count):
            row: u32 = rows[i]
            state: u8 = flags[row]
            cost: i64 = frame.costs[i] if costly else 0
            best: i64 = 0
            if table.costs:
                best = table.others[row] if state & PENDING else table.costs[row]
            if not new and cost > best and state & (KEPT | GAINED | PENDING):
                continue
            if row < fresh and not state & LOGGED:
                table.save(row)
            tally: p_Tally = tallies + row
            if new and tally[0].total == NONE:
                raise ExhaustedError("derivations")
            tally[0].total += new
            if not state & (KEPT | GAINED | PENDING) or cost < best:
                self._propose(row, cost, 1)
            elif cost == best and not (cost == MAX_COST and run.phase == RELABEL):  # that one may be counted already
                earlier: Bool = frame.stamps[i] < table.stamps[row] if stamped else not recursive
                tally[0].support += earlier | (state & PENDING != 0)

    def _doom(self, row: u32) -> None:
        """Queue a present row for withdrawal, unless something still holds it up."""
        table: Arrangement = self.table
        if table.tallies and table.tallies[row].support:
            return
        if not 0 <= table.claim(row) <= (table.costs[row] if table.costs else 0):
            table.flags[row] |= PENDING
            self.near.append(row)

    def _propose(self, row: u32, cost: i64, support: u32) -> None:
        """Queue a row for promotion at a cost that beats whatever it has."""
        table: Arrangement = self.table
        state: u8 = table.flags[row]
        if cost and not table.costs:
            table.weigh()
        if cost > self.threshold:
            far: p_i64 = cython.cast(p_i64, self.far_buffer.reserve(16 * self.far_count + 16))
            far[2 * self.far_count], far[2 * self.far_count + 1] = cost, row
            self.far_count += 1
        elif not state & PENDING or table.others[row] > self.threshold:
            self.near.append(row)
            self.relabels += state & (KEPT | GAINED) != 0
        table.flags[row] = state | PENDING
        if table.costs:
            table.others[row] = cost
        if table.tallies:
            table.tallies[row].support = support

    def check_claims(self) -> None:
        """Doom the rows that rested on a claim that went, or got dearer."""
        table: Arrangement = self.table
        i: i64
        for i in range(table.claimed.count):
            if table.flags[table.claimed.at[i]] & (KEPT | PENDING) == KEPT:
                self._doom(table.claimed.at[i])

    def withdraw(self) -> Bool:
        """Make the doomed rows the frontier of a round of losses. Returns whether there are any."""
        table: Arrangement = self.table
        table.lost, self.near = self.near, table.lost
        i: i64
        for i in range(table.lost.count):
            row: u32 = table.lost.at[i]
            table.flags[row] ^= KEPT | PENDING | LOST
            if table.costs:
                table.others[row] = table.costs[row]
        table.kept -= table.lost.count
        return table.lost.count > 0

    def finish_withdrawing(self) -> None:
        table: Arrangement = self.table
        i: i64
        for i in range(table.lost.count):
            table.flags[table.lost.at[i]] ^= LOST
            self.withdrawn.append(table.lost.at[i])
        table.lost.count = 0

    def survivors(self) -> Words:
        """The withdrawn rows that still have a derivation."""
        rows: Words = new_words(())
        i: i64
        for i in range(self.withdrawn.count if self.table.tallies else 0):
            if self.table.tallies[self.withdrawn.at[i]].total:
                rows.append(self.withdrawn.at[i])
        return rows

    def restore(self, rows: Words) -> None:
        """Propose survivors whose derivations all cost 0. Under a new stamp, each of those will be support."""
        i: i64
        for i in range(rows.count):
            self._propose(rows.at[i], 0, self.table.tallies[rows.at[i]].total)

    def take_claims(self) -> None:
        table: Arrangement = self.table
        self.offer_claims(table.claimed)
        table.claims_taken += table.claimed.count
        table.claimed.clear()

    def offer_claims(self, rows: Words) -> None:
        table: Arrangement = self.table
        i: i64
        for i in range(rows.count if table.sources else 0):
            row: u32 = rows.at[i]
            if not table.sources[row]:
                continue
            cost: i64 = table.claims[row] if table.claims else 0
            state: u8 = table.flags[row]
            if not state & (KEPT | PENDING) or (
                table.costs and cost < (table.others[row] if state & PENDING else table.costs[row])
            ):
                self._propose(row, cost, 0)

    def promote(self, stamp: i64, relabel: Bool) -> Bool:
        """Make a frontier of the near rows that are absent or, to `relabel`, present. Returns whether there are any."""
        table: Arrangement = self.table
        if not (self.relabels if relabel else self.near.count):
            return False
        frontier: p_u32 = table.gained.extend(self.near.count)
        wanted: u8 = KEPT if relabel else 0
        promoted: i64 = 0
        waiting: i64 = 0
        i: i64
        for i in range(self.near.count):
            row: u32 = self.near.at[i]
            if table.costs and i + _AHEAD < self.near.count:
                table.prefetch_state(self.near.at[i + _AHEAD])
            if table.flags[row] & KEPT != wanted:
                self.near.at[waiting] = row
                waiting += 1
                continue
            table.flags[row] = table.flags[row] & LOGGED | GAINED
            if table.stamps:
                table.stamps[row] = stamp
            if table.costs:
                table.costs[row] = table.others[row]
                table.flags[row] |= PRICED
            frontier[promoted] = row
            promoted += 1
        self.near.count, table.gained.count = waiting, promoted
        if relabel:
            table.kept -= promoted
            self.relabels = 0
        return promoted > 0

    def finish_promoting(self) -> None:
        table: Arrangement = self.table
        i: i64
        for i in range(table.gained.count):
            table.flags[table.gained.at[i]] ^= GAINED | KEPT
        table.kept += table.gained.count
        table.gained.count = 0

    def sample_far(self, costs: Heap) -> None:
        far: p_i64 = cython.cast(p_i64, self.far_buffer.data)
        i: i64 = 0
        while i < self.far_count:
            costs.push(-far[2 * i])
            i += 1 + (self.far_count >> 5)

    def advance(self, threshold: i64) -> None:
        """Raise the threshold, and bring the rows below it near. An entry that was since undercut is dropped."""
        table: Arrangement = self.table
        far: p_i64 = cython.cast(p_i64, self.far_buffer.data)
        costs = cython.declare(Costs)
        rows = cython.declare(Chunk)
        kept: i64 = 0
        start: i64
        i: i64
        self.threshold = threshold
        for start in range(0, self.far_count, CHUNK):
            due: i64 = 0
            for i in range(start, min(start + CHUNK, self.far_count)):
                cost: i64 = far[2 * i]
                row: i64 = far[2 * i + 1]
                far[2 * kept], far[2 * kept + 1], costs[due], rows[due] = cost, row, cost, row
                kept += cost > threshold
                due += cost <= threshold
            for i in range(due):
                prefetch(table.others + rows[i])
            for i in range(due):
                if table.flags[rows[i]] & PENDING and table.others[rows[i]] == costs[i]:
                    self.near.append(rows[i])
                    self.relabels += table.flags[rows[i]] & KEPT
        self.far_count = kept
