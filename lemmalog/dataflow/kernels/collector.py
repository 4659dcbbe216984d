"""The sink of a query."""

from __future__ import annotations

import cython

if not cython.compiled:
    from .execution import Frame, Run, Sink
    from .native import Bool, i64, p_u32
    from .table import Table
    from .zset import ZSet, new_zset


class EnoughError(Exception):
    """Stops a plan whose collector needs no more rows."""


class Collector(Sink):
    """Counts distinct rows, and may keep them, each at its best cost. Only a goal with wildcards has `repeats`.

    Unless `most` is 0, it stops soon after so many.
    """

    def __init__(self, arity: i64, repeats: Bool, most: i64) -> None:
        self.arity, self.repeats, self.most = arity, repeats, most
        self.count = 0
        self.seen: Table | None = None
        self.rows: ZSet | None = None

    def start(self, run: Run, keep: Bool) -> None:
        self.count = 0
        self.seen = Table(self.arity, run.budget) if self.repeats else None
        self.rows = new_zset(self.arity, run.symbols, run.budget) if keep else None

    def absorb(self, run: Run, frame: Frame, registers: p_u32, count: i64) -> None:
        rows: ZSet | None = self.rows
        i: i64
        c: i64
        if self.seen is not None:
            self.seen.locate(frame.cells, 1, registers, count, frame.rows, True)
        self.count = self.seen.count if self.seen is not None else self.count + count
        if rows is None:
            return
        for i in range(count):
            position: i64 = frame.rows[i] if self.seen is not None else rows.count
            cost: i64 = frame.costs[i] if run.costly else 0
            if position == rows.count:
                cells: p_u32 = rows.extend(1)
                for c in range(self.arity):
                    cells[c] = frame.cells[registers[c] + i]
            elif cost >= rows.cost(position):
                continue
            if run.costly:
                rows.set_cost(position, cost)
        if 0 < self.most <= self.count:
            raise EnoughError
