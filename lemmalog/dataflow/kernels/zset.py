"""Encoded rows on their way into or out of the graph."""

from __future__ import annotations

from collections.abc import Sequence

import cython

from lemmalog.values import Row, Value

if not cython.compiled:
    from .budget import Budget
    from .costs import to_confidence
    from .memory import Buffer, Words, new_buffer
    from .native import (
        FIRST_SYMBOL,
        NONE,
        Py_INCREF,
        PyBytes_AsString,
        PyBytes_FromStringAndSize,
        PyObject_GC_UnTrack,
        PyTuple_New,
        PyTuple_SET_ITEM,
        i64,
        memcpy,
        p_i64,
        p_u32,
        u32,
    )
    from .symbols import Dictionary, Symbols, decode


class ZSet:
    """Rows with their costs, all of one weight: a change is a Z-set of lost rows and a Z-set of gained ones.

    It stays readable whatever happens to the graph afterwards, so it can be decoded a page at a time.
    """

    arity: i64
    count: i64
    footprint: i64  # roughly its bytes, once it is detached
    cell_buffer: Buffer
    cost_buffer: Buffer | None
    cells: p_u32
    costs: p_i64
    values: list[Value]

    def extend(self, count: i64) -> p_u32:
        """Add `count` rows of cost 0, and return the address of their cells."""
        self.cells = cython.cast(p_u32, self.cell_buffer.reserve(4 * self.arity * (self.count + count)))
        if self.cost_buffer is not None:
            self.costs = cython.cast(p_i64, self.cost_buffer.reserve(8 * (self.count + count)))
        self.count += count
        return self.cells + (self.count - count) * self.arity

    def clear(self) -> None:
        """Drop the rows, and give their memory back."""
        self.count, self.cell_buffer = 0, new_buffer(self.cell_buffer.budget)

    def set_cost(self, position: i64, cost: i64) -> None:
        if cost and self.cost_buffer is None:
            self.cost_buffer = new_buffer(self.cell_buffer.budget)
            self.extend(0)
        if self.costs:
            self.costs[position] = cost

    def cost(self, position: i64) -> i64:
        return self.costs[position] if self.costs else 0

    def detach(self, symbols: Symbols) -> None:
        """Keep just its own values, so that however long it waits, it holds on to no others."""
        dictionary: Dictionary = Dictionary(symbols)
        i: i64
        try:
            for i in range(self.count * self.arity):
                if FIRST_SYMBOL <= self.cells[i] < NONE:
                    self.cells[i] = dictionary.renumber(self.cells[i])
        finally:
            dictionary.finish()
        self.values = dictionary.values
        self.footprint = dictionary.size + self.count * (4 * self.arity + 8)

    def attach(self, symbols: Symbols) -> None:
        """The inverse of `detach`, for the symbols of any graph."""
        codes: Words = symbols.encode_all(self.values)
        i: i64
        for i in range(self.count * self.arity if codes.count else 0):
            if FIRST_SYMBOL <= self.cells[i] < NONE:
                self.cells[i] = codes.at[self.cells[i] - FIRST_SYMBOL]
        self.values = symbols.values

    def absorb(self, other: ZSet) -> None:
        """Append the rows of another. Both are detached."""
        start: i64 = self.count
        offset: u32 = len(self.values)
        cells: p_u32 = self.extend(other.count)
        i: i64
        for i in range(other.count * other.arity):
            cells[i] = other.cells[i] + (offset if other.cells[i] >= FIRST_SYMBOL else 0)
        for i in range(other.count if other.costs else 0):
            self.set_cost(start + i, other.costs[i])
        self.values += other.values
        self.footprint += other.footprint

    def pack(self) -> tuple[int, int, int, bytes, bytes, list[Value]]:
        """A detached Z-set as the arguments of `unpack`."""
        cells = PyBytes_FromStringAndSize(cython.cast(cython.p_char, self.cells), 4 * self.arity * self.count)
        costs = PyBytes_FromStringAndSize(cython.cast(cython.p_char, self.costs), 8 * self.count if self.costs else 0)
        return self.arity, self.count, self.footprint, cells, costs, self.values

    def rows(self, start: i64, stop: i64) -> list[Row]:
        i: i64
        return [
            decode_row(self.values, self.cells + i * self.arity, self.arity)
            for i in range(start, min(stop, self.count))
        ]

    def confidences(self, start: i64, stop: i64) -> list[float]:
        stop = min(stop, self.count)
        i: i64
        return [to_confidence(self.costs[i]) for i in range(start, stop)] if self.costs else [1.0] * (stop - start)

    def exact_costs(self) -> list[int]:
        i: i64
        return [self.cost(i) for i in range(self.count)]

    def is_certain(self) -> bool:
        """Whether every confidence is known to be 1."""
        return not self.costs

    def fit(self, start: i64, size: i64) -> tuple[int, int]:
        """Where a page of about `size` bytes ends that starts at `start`, and how many of them are left."""
        c: i64
        while start < self.count and size > 0:
            size -= 16
            for c in range(self.arity):
                value = decode(self.values, self.cells[start * self.arity + c])
                size -= 8 + len(value) if type(value) is str else 8
            start += 1
        return start, size


def new_zset(arity: i64, symbols: Symbols, budget: Budget | None) -> ZSet:
    zset: ZSet = ZSet.__new__(ZSet)
    zset.arity = arity
    zset.values = symbols.values
    zset.cell_buffer = new_buffer(budget)
    return zset


def unpack(arity: i64, count: i64, footprint: i64, cells: bytes, costs: bytes, values: Sequence[Value]) -> ZSet:
    zset: ZSet = ZSet.__new__(ZSet)
    zset.arity, zset.footprint, zset.values = arity, footprint, list(values)
    zset.cell_buffer, zset.cost_buffer = new_buffer(None), new_buffer(None) if costs else None
    memcpy(zset.extend(count), PyBytes_AsString(cells), 4 * arity * count)
    if costs:
        memcpy(zset.costs, PyBytes_AsString(costs), 8 * count)
    return zset


def decode_row(values: list[Value], cells: p_u32, arity: i64) -> Row:
    row = PyTuple_New(arity)
    c: i64
    for c in range(arity):
        value = decode(values, cells[c])
        Py_INCREF(value)
        PyTuple_SET_ITEM(row, c, value)
    if arity:  # values make no cycles, and millions of tracked rows would keep the collector busy
        PyObject_GC_UnTrack(row)
    return row
