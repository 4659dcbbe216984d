"""Rows of codes, their per-row state, and the hash table that finds a row by its cells.

Rows are only ever appended, so a row's number is stable within and across transactions, and an index catches up by
reading the tail. A dead row is first buried, which hides it, and later dropped when the table is compacted.

A slot of the hash table is one word, or 0. The bits of `mask` have one more than the row, and the rest a *tag*: those
bits of the hash that do not choose the slot. A buried row keeps its slot until the same cells come again.
"""

from __future__ import annotations

import weakref

import cython

if not cython.compiled:
    from .budget import Budget
    from .index import Index
    from .memory import Buffer, Words, new_buffer, new_words
    from .native import (
        BURIED,
        CELLS,
        CHUNK,
        CLAIMS,
        COLUMNS,
        COSTS,
        FLAGS,
        KEPT,
        MIX_1,
        NONE,
        OTHERS,
        POOLED,
        SOURCES,
        STAMPS,
        TALLIES,
        Bool,
        Chunk,
        i64,
        memmove,
        memset,
        p_i64,
        p_Tally,
        p_u8,
        p_u32,
        prefetch,
        u32,
        u64,
    )
    from .slots import hash_rows, shift_for


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)  # type: ignore[no-untyped-call]
def _same(stored: p_u32, cells: p_u32, offsets: p_u32, arity: i64) -> Bool:
    difference: u32 = 0
    c: i64
    for c in range(arity):
        difference |= stored[c] ^ cells[offsets[c]]
    return not difference


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)  # type: ignore[no-untyped-call]
def _tag(hashed: u32, shift: u32) -> u32:
    return cython.cast(u64, hashed) << (32 - shift)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)  # type: ignore[no-untyped-call]
def _is_other(entry: u32, tag: u32, mask: u32) -> u32:
    """Whether a slot is taken, by a row with another tag."""
    return (entry != 0) & (entry ^ tag > mask)


class Table:
    """The columns after `cells` are null until they are enabled, and read as zero where nothing was written."""

    flags: p_u8
    cells: p_u32
    tallies: p_Tally
    stamps: p_i64
    costs: p_i64
    others: p_i64  # a second cost: the old one of a LOST row, the best on offer for a PENDING one
    sources: p_u32
    claims: p_i64  # the cost of the best claim
    widths: p_i64
    slots: p_u32
    mask: u32
    shift: u32

    def __init__(self, arity: i64, budget: Budget) -> None:
        self.arity = arity
        self.budget = budget
        self.count = self.buried = self.capacity = 0
        self.kept = 0
        """The number of KEPT rows."""
        self.slot_buffer = new_buffer(budget)
        self.identity = new_words(range(arity + 1))
        self.buffers: list[Buffer] = [new_buffer(budget) for _ in range(COLUMNS)]
        self.indexes: list[weakref.ref[Index]] = []
        self.widths[FLAGS] = 1
        self.widths[CELLS] = 4 * arity
        self._resize(0)
        self._rehash(0)

    def enable(self, column: i64) -> None:
        if not self.widths[column]:
            width: i64 = 4 if column == SOURCES else 8
            self.buffers[column].reserve(width * self.capacity)
            self.widths[column] = width
            self._point()

    def reserve(self, more: i64) -> None:
        if 8 * (self.count + more) > 5 * cython.cast(i64, self.mask):
            self._rehash(self.count + more)
        if self.count + more > self.capacity:
            if self.count + more >= POOLED:
                raise MemoryError
            self._resize(max(self.count + more, self.capacity + (self.capacity >> 1)))

    def _resize(self, capacity: i64) -> None:
        column: i64
        self.capacity = min(self.capacity, capacity)
        try:
            for column in range(COLUMNS):
                if self.widths[column] or column == CELLS:
                    self.buffers[column].resize(self.widths[column] * capacity + 8)
            self.capacity = capacity
        finally:
            self._point()

    def _point(self) -> None:
        self.flags = self.buffers[FLAGS].data
        self.cells = cython.cast(p_u32, self.buffers[CELLS].data)
        self.tallies = cython.cast(p_Tally, self.buffers[TALLIES].data)
        self.stamps = cython.cast(p_i64, self.buffers[STAMPS].data)
        self.costs = cython.cast(p_i64, self.buffers[COSTS].data)
        self.others = cython.cast(p_i64, self.buffers[OTHERS].data)
        self.sources = cython.cast(p_u32, self.buffers[SOURCES].data)
        self.claims = cython.cast(p_i64, self.buffers[CLAIMS].data)

    def _rehash(self, rows: i64) -> None:
        """Give the hash table room for so many rows. It is filled anew from the cells, so it can grow where it is."""
        hashes = cython.declare(Chunk)
        reached = cython.declare(Chunk)
        shift: u32 = shift_for(rows)
        used: i64 = self.slot_buffer.size
        self.slot_buffer.resize(cython.cast(i64, 4) << (32 - shift))
        slots: p_u32 = cython.cast(p_u32, self.slot_buffer.data)
        mask: u32 = NONE >> shift
        start: i64
        i: i64
        memset(slots, 0, min(used, self.slot_buffer.size))
        self.slots, self.shift, self.mask = slots, shift, mask
        for start in range(0, self.count, CHUNK):
            size: i64 = min(self.count - start, CHUNK)
            hash_rows(self.cells + start * self.arity, self.arity, self.identity.at, self.arity, size, hashes)
            for i in range(size):
                reached[i] = ((hashes[i] >> shift) + (slots[hashes[i] >> shift] != 0)) & mask
            for i in range(size):
                slot: u32 = reached[i]
                while slots[slot]:
                    slot = (slot + 1) & mask
                slots[slot] = 0 if self.flags[start + i] & BURIED else _tag(hashes[i], shift) | (start + i + 1)

    def locate(self, cells: p_u32, stride: i64, offsets: p_u32, count: i64, rows: p_u32, insert: Bool) -> None:
        """Find up to CHUNK keys, laid out as for `hash_rows`. A missing one is appended with no flags, or is NONE.

        The first steps of the probes are passes without a branch, so that their cache misses overlap. Prefetching a
        whole chunk would not do as well: the processor drops the requests that it has no room for.
        """
        hashes = cython.declare(Chunk)
        reached = cython.declare(Chunk)
        wrong = cython.declare(Chunk)
        missed = cython.declare(Chunk)
        if insert:
            self.reserve(count)
        arity: i64 = self.arity
        slots: p_u32 = self.slots
        mask: u32 = self.mask
        shift: u32 = self.shift
        stored: p_u32 = self.cells
        flags: p_u8 = self.flags
        tallies: p_Tally = self.tallies
        i: i64
        c: i64
        miss: i64
        slot: u32
        tag: u32
        row: u32
        hash_rows(cells, stride, offsets, arity, count, hashes)
        for i in range(count):
            slot, tag = hashes[i] >> shift, _tag(hashes[i], shift)
            reached[i] = (slot + _is_other(slots[slot], tag, mask)) & mask
        for i in range(count):
            slot = reached[i]
            reached[i] = (slot + _is_other(slots[slot], _tag(hashes[i], shift), mask)) & mask
        for i in range(count):  # guess each row by its hash alone; 0 stands in where there is none
            slot, tag = reached[i], _tag(hashes[i], shift)
            while _is_other(slots[slot], tag, mask):
                slot = (slot + 1) & mask
            row = slots[slot] & mask
            reached[i], wrong[i] = slot, row == 0
            rows[i] = row = row - (row != 0)
            prefetch(stored + row * arity)
            prefetch(flags + row)
            if tallies:
                prefetch(tallies + row)
        for c in range(arity if self.count else 0):
            column: p_u32 = cells + offsets[c]
            for i in range(count):
                wrong[i] |= stored[rows[i] * arity + c] ^ column[i * stride]
        for i in range(count if self.buried else 0):
            wrong[i] |= flags[rows[i]] & BURIED
        misses: i64 = 0
        for i in range(count):
            missed[misses] = i
            misses += wrong[i] != 0
        for miss in range(misses):
            i = missed[miss]
            key: p_u32 = cells + i * stride
            slot, tag = reached[i], _tag(hashes[i], shift)
            row = (slots[slot] & mask) - 1
            while row != NONE and (slots[slot] ^ tag > mask or not _same(stored + row * arity, key, offsets, arity)):
                slot = (slot + 1) & mask
                row = (slots[slot] & mask) - 1
            if row == NONE or flags[row] & BURIED:
                row = self.count if insert else NONE
                if insert:
                    for c in range(arity):
                        stored[row * arity + c] = key[offsets[c]]
                    slots[slot] = tag | (row + 1)
                    self.count += 1
            rows[i] = row

    def hash_at(self, rows: p_u32, count: i64, columns: Words, hashes: p_u32) -> None:
        """Hash some columns of up to CHUNK rows, as `hash_rows` would."""
        i: i64
        c: i64
        for i in range(count):
            hashes[i] = 0
        for c in range(columns.count):
            column: p_u32 = self.cells + columns.at[c]
            for i in range(count):
                hashes[i] = hashes[i] * MIX_1 + column[rows[i] * self.arity]
        hash_rows(hashes, 1, self.identity.at, 1, count, hashes)

    def locate_one(self, cells: p_u32, insert: Bool) -> u32:
        rows = cython.declare(Chunk)
        self.locate(cells, 0, self.identity.at, 1, rows, insert)
        return rows[0]

    def prefetch_state(self, row: u32) -> None:
        """For a table with costs."""
        prefetch(self.costs + row)
        prefetch(self.others + row)
        prefetch(self.stamps + row if self.stamps else self.costs)

    def index(self, columns: tuple[int, ...]) -> Index:
        """The shared index on these columns. It lives as long as a plan holds it; `refresh` it before reading."""
        for index in self.live_indexes():
            if index.columns == columns and type(index) is Index:
                return index
        return self.attach(Index(columns, self.budget))

    def attach(self, index: Index) -> Index:
        """Keep an index up to date for as long as it lives."""
        self.indexes = [weakref.ref(each) for each in (*self.live_indexes(), index)]
        return index

    def live_indexes(self) -> list[Index]:
        return [index for reference in self.indexes if (index := reference()) is not None]

    def refresh(self, index: Index) -> None:
        if index.indexed < self.count:
            index.add(self.cells, self.arity, self.flags, self.count)

    def refresh_all(self) -> None:
        for reference in self.indexes:
            index: Index | None = reference()
            if index is not None:
                self.refresh(index)

    def erase(self, start: i64, stop: i64) -> None:
        """Zero the state of these rows, but not their cells."""
        column: i64
        for column in range(COLUMNS):
            width: i64 = self.widths[column]
            if width and column != CELLS:
                memset(self.buffers[column].data + start * width, 0, (stop - start) * width)

    def bury(self, row: u32) -> None:
        """Hide a dead row, and let the indexes drop it. No transaction may be open or prepared."""
        cells: p_u32 = self.cells + row * self.arity
        self.flags[row] = BURIED
        self.buried += 1
        for reference in self.indexes:
            index: Index | None = reference()
            if index is not None and row < index.indexed:
                index.bury(cells, self.flags)

    def compact(self) -> None:
        """Drop every dead row, which renumbers the others. No transaction may be open or prepared."""
        column: i64
        row: i64
        kept: i64 = 0
        for column in range(COLUMNS - 1, -1, -1):  # the flags move last
            width: i64 = self.widths[column]
            data: p_u8 = self.buffers[column].data
            kept = 0
            for row in range(self.count if width else 0):
                if self.flags[row] & KEPT:
                    memmove(data + kept * width, data + row * width, width)
                    kept += 1
        self.erase(kept, self.count)
        self.count, self.buried = kept, 0
        self._rehash(kept)
        self._resize(kept + (kept >> 1) + CHUNK)
        index: Index
        for index in self.live_indexes():
            index.reset()
            self.refresh(index)

    def footprint(self) -> int:
        """The bytes that the rows and their indexes take."""
        size: i64 = self.slot_buffer.size
        buffer: Buffer
        index: Index
        for buffer in self.buffers:
            size += buffer.size
        for index in self.live_indexes():
            size += index.slots.buffer.size + index.pool_buffer.size
        return size
