"""Base facts and their claims as plain data: what a transaction changed, or all of them.

The log, the checkpoints and the history for `since` all hold these blocks. Each gives the *state* of its rows, so
importing it needs nothing of the request that made it. docs/storage.md defines the layout, which is part of the
stored format.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import cython

if not cython.compiled:
    from .arrangement import Arrangement
    from .claims import set_claim, shared_claims
    from .memory import Words, new_words
    from .native import (
        CHUNK,
        FIRST_SYMBOL,
        KEPT,
        NONE,
        SEVERAL,
        ZERO_CODE,
        Bool,
        Chunk,
        PyBytes_AsString,
        PyBytes_FromStringAndSize,
        i64,
        p_i64,
        p_u32,
        p_Undo,
        u32,
    )
    from .symbols import Dictionary, Symbols

Block = tuple[str, int, bool, int, bytes, int | bytes, int | bytes, int | bytes]
"""Name, arity, whether the rows are shared claims, and their count, cells, sources, costs, and costs before."""

ZERO, FIRST_VALUE, SEVERAL_SOURCES = ZERO_CODE, FIRST_SYMBOL, SEVERAL
"""The codes with a meaning of their own, for those who read blocks in plain Python."""

_SOURCE = cython.declare(i64, 0)
_COST = cython.declare(i64, 1)
_COST_BEFORE = cython.declare(i64, 2)
_BLOCK_CELLS = cython.declare(i64, 1 << 24)


class Exporter:
    """Gathers `blocks`, whose codes refer to the values of its `dictionary`."""

    def __init__(self, symbols: Symbols) -> None:
        self.dictionary = Dictionary(symbols)
        self.blocks: list[Block] = []
        self.rows, self.saved = new_words(()), new_words(())
        self.size = 0

    def add(self, table: Arrangement, whole: Bool) -> None:
        """Export all claims of an arrangement, or those that the open transaction changed."""
        self._add(table, table, whole)
        if table.shared is not None and (whole or table.shared.opened):
            self._add(table.shared, table, whole)

    def _add(self, table: Arrangement, owner: Arrangement, whole: Bool) -> None:
        shared: Bool = table is not owner
        logged: i64 = 0 if whole else table.logged - table.log_start
        fresh: i64 = 0 if whole else table.fresh
        total: i64 = logged + table.count - fresh
        arity: i64 = table.arity
        item: i64 = 0
        i: i64
        c: i64
        while item < total:
            self.rows.count = self.saved.count = 0
            while item < total and self.rows.count * arity < _BLOCK_CELLS:
                i = self.rows.count
                self.rows.append(table.log[table.log_start + item].row if item < logged else fresh + item - logged)
                self.saved.append(table.log_start + item if item < logged else NONE)
                same: Bool = self._field(table, shared, i, _COST) == self._field(table, shared, i, _COST_BEFORE)
                if same and (
                    shared or item >= logged or table.log[self.saved.at[i]].source == table.sources[self.rows.at[i]]
                ):
                    self.rows.count = self.saved.count = i
                item += 1
            if self.rows.count:
                data = PyBytes_FromStringAndSize(cython.NULL, 4 * arity * self.rows.count)
                cells: p_u32 = cython.cast(p_u32, PyBytes_AsString(data))
                for i in range(self.rows.count):
                    for c in range(arity):
                        code: u32 = table.cells[self.rows.at[i] * arity + c]
                        cells[i * arity + c] = code if code < FIRST_SYMBOL else self.dictionary.renumber(code)
                sources, costs = self._column(table, shared, _SOURCE), self._column(table, shared, _COST)
                before = self._column(table, shared, _COST_BEFORE)
                self.blocks.append(
                    (owner.relation[0], owner.arity, shared, self.rows.count, data, sources, costs, before)
                )
                self.size += self.rows.count

    def _field(self, table: Arrangement, shared: Bool, position: i64, field: i64) -> i64:
        """A cost is -1 where there is no claim."""
        row: u32 = self.rows.at[position]
        if field == _SOURCE:
            return 0 if shared else table.sources[row]
        if field == _COST and shared:
            return -1 if not table.flags[row] & KEPT else table.costs[row] if table.costs else 0
        if field == _COST:
            return table.claim(row)
        if self.saved.at[position] == NONE:
            return -1
        entry: p_Undo = table.log + self.saved.at[position]
        if shared:
            return entry[0].cost if entry[0].flags & KEPT else -1
        return entry[0].claim if entry[0].source else -1

    def _column(self, table: Arrangement, shared: Bool, field: i64) -> int | bytes:
        """One number if all rows have the same, or else a 64-bit one for each."""
        first: i64 = self._field(table, shared, 0, field)
        i: i64 = 1
        while i < self.rows.count and self._field(table, shared, i, field) == first:
            i += 1
        if i == self.rows.count:
            return self.dictionary.renumber(first) if field == _SOURCE else first
        data = PyBytes_FromStringAndSize(cython.NULL, 8 * self.rows.count)
        numbers: p_i64 = cython.cast(p_i64, PyBytes_AsString(data))
        for i in range(self.rows.count):
            number: i64 = self._field(table, shared, i, field)
            numbers[i] = self.dictionary.renumber(number) if field == _SOURCE else number
        return data


def import_block(
    table: Arrangement, block: Any, codes: Words, backward: Bool, opener: Callable[[Arrangement], None]
) -> None:
    """Give the rows their state after the block. Going `backward` restores their costs, but not their sources."""
    shared: Bool = block[2]
    count: i64 = block[3]
    data: bytes = block[4]
    sources, costs = block[5], block[7 if backward else 6]
    target: Arrangement = shared_claims(table, opener) if shared else table
    arity: i64 = target.arity
    if len(data) != 4 * arity * count or not (_fits(sources, count) and _fits(costs, count)):
        raise ValueError("the columns of a block differ in length")
    if not target.count:
        target.reserve(count)
    stored: p_u32 = cython.cast(p_u32, PyBytes_AsString(data))
    cells: p_u32 = codes.extend(min(count, CHUNK) * arity)  # room that is never counted
    rows = cython.declare(Chunk)
    start: i64
    i: i64
    for start in range(0, count, CHUNK):
        size: i64 = min(count - start, CHUNK)
        for i in range(size * arity):
            cells[i] = _own(codes, stored[start * arity + i])
        target.locate(cells, arity, target.identity.at, size, rows, True)
        for i in range(size):
            cost: i64 = _at(costs, start + i)
            if shared:
                target.put(rows[i], cost >= 0, max(cost, 0))
            elif cost < 0:
                set_claim(target, rows[i], 0, 0)
            else:
                set_claim(target, rows[i], ZERO_CODE if backward else _own(codes, _at(sources, start + i)), cost)


@cython.cfunc
def _fits(column: object, count: i64) -> Bool:
    return type(column) is int or (type(column) is bytes and len(column) == 8 * count)


@cython.cfunc
@cython.inline
def _at(column: Any, position: i64) -> i64:
    if type(column) is bytes:
        return cython.cast(p_i64, PyBytes_AsString(column))[position]
    return cython.cast(i64, column)


@cython.cfunc
@cython.inline
def _own(codes: Words, code: u32) -> u32:
    if code < FIRST_SYMBOL:
        return code
    if code - FIRST_SYMBOL >= codes.count:
        raise ValueError("a block refers to a value that it lacks")
    return codes.at[code - FIRST_SYMBOL]
