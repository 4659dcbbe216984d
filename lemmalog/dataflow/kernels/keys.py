"""The hashed keys of a table's rows, a chunk at a time, for an index to take in."""

from __future__ import annotations

import cython

if not cython.compiled:
    from .budget import Budget
    from .memory import Buffer, Words, new_buffer
    from .native import BURIED, CHUNK, NONE, Chunk, i64, memset, p_u8, p_u32, u32
    from .slots import Slots, hash_rows

_SAMPLED = cython.declare(u32, 64)


class Keys:
    columns: Words
    cells: p_u32
    flags: p_u8
    arity: i64
    count: i64
    grouped: Buffer | None  # pairs of a hash and a row

    def point(self, cells: p_u32, arity: i64, flags: p_u8, count: i64) -> None:
        self.cells, self.arity, self.flags, self.count = cells, arity, flags, count

    def read(self, start: i64, hashes: p_u32, rows: p_u32) -> i64:
        """Returns the size of the chunk at this position. A buried row is NONE."""
        size: i64 = min(self.count - start, CHUNK)
        i: i64
        if self.grouped is not None:
            pairs: p_u32 = cython.cast(p_u32, self.grouped.data) + 2 * start
            for i in range(size):
                hashes[i], rows[i] = pairs[2 * i], pairs[2 * i + 1]
            return size
        flags: p_u8 = self.flags + start
        hash_rows(self.cells + start * self.arity, self.arity, self.columns.at, self.columns.count, size, hashes)
        for i in range(size):
            rows[i] = NONE if flags[i] & BURIED else start + i
        return size

    def estimate(self, budget: Budget | None) -> i64:
        """The number of distinct keys, from those in one part of the hashes' range."""
        hashes = cython.declare(Chunk)
        rows = cython.declare(Chunk)
        seen: Slots = Slots(budget)
        start: i64
        i: i64
        for start in range(0, self.count, CHUNK):
            seen.reserve(CHUNK)
            for i in range(self.read(start, hashes, rows)):
                if hashes[i] <= NONE // _SAMPLED:
                    seen.add(hashes[i] * _SAMPLED)
        return min(seen.used * _SAMPLED, self.count)

    def group(self) -> None:
        """From here on, read them by the top byte of their hashes: each part of an index then stays in the cache."""
        hashes = cython.declare(Chunk)
        rows = cython.declare(Chunk)
        places = cython.declare(Chunk)
        grouped: Buffer = new_buffer(None)
        pairs: p_u32 = cython.cast(p_u32, grouped.reserve(8 * self.count))
        total: u32 = 0
        start: i64
        i: i64
        memset(places, 0, 4 * CHUNK)
        for start in range(0, self.count, CHUNK):
            for i in range(self.read(start, hashes, rows)):
                places[hashes[i] >> 24] += 1
        for i in range(CHUNK):
            places[i], total = total, total + places[i]
        for start in range(0, self.count, CHUNK):
            for i in range(self.read(start, hashes, rows)):
                place: i64 = places[hashes[i] >> 24]
                pairs[2 * place], pairs[2 * place + 1] = hashes[i], rows[i]
                places[hashes[i] >> 24] = place + 1
        self.grouped = grouped
