"""A table's rows, grouped by the hash of some columns.

Keys that share a hash share a bucket, and dead rows stay in theirs for a while, so a reader checks the key and the
flags of each row. It has to fetch the row anyway.

A slot is the hash, the bucket's size, its place in the pool and its capacity. A bucket of one row stands in the slot
instead of its place. In the pool, the word before a bucket counts its dead rows.
"""

from __future__ import annotations

import cython

if not cython.compiled:
    from .budget import Budget
    from .memory import new_buffer, new_words
    from .native import BURIED, CHUNK, NONE, Chunk, i64, memcpy, p_u8, p_u32, prefetch, u32
    from .slots import Slots, hash_rows


class Index:
    pool: p_u32

    def __init__(self, columns: tuple[int, ...], budget: Budget) -> None:
        self.columns = columns
        self.key = new_words(columns)
        self.slots = Slots(4, budget)
        self.pool_buffer = new_buffer(budget)
        self.pool_used = self.indexed = 0

    def find(self, hashed: u32) -> p_u32:
        """The slot of this hash, or the empty one where it would go."""
        slot: i64 = hashed >> self.slots.shift
        at: p_u32 = self.slots.at
        while at[4 * slot + 1] and at[4 * slot] != hashed:
            slot = (slot + 1) & self.slots.mask
        return at + 4 * slot

    def bucket(self, slot: p_u32) -> p_u32:
        """The rows of a slot that is not empty. There are `slot[1]` of them."""
        return slot + 2 if slot[3] == 1 else self.pool + slot[2]

    def add(self, cells: p_u32, arity: i64, flags: p_u8, count: i64) -> None:
        """Catch up with a table that now has `count` rows."""
        hashes = cython.declare(Chunk)
        i: i64
        slot: p_u32
        while self.indexed < count:
            size: i64 = min(count - self.indexed, CHUNK)
            self.slots.reserve(size)
            hash_rows(cells + self.indexed * arity, arity, self.key.at, self.key.count, size, hashes)
            for i in range(size):
                prefetch(self.slots.at + 4 * cython.cast(i64, hashes[i] >> self.slots.shift))
            for i in range(size):
                if not flags[self.indexed] & BURIED:
                    slot = self.find(hashes[i])
                    if slot[1]:
                        if slot[1] == slot[3]:
                            self._grow(slot)
                        self.pool[slot[2] + slot[1]] = self.indexed
                        slot[1] += 1
                    else:
                        slot[0], slot[1], slot[2], slot[3] = hashes[i], 1, self.indexed, 1
                        self.slots.used += 1
                self.indexed += 1

    def _grow(self, slot: p_u32) -> None:
        """Move a full bucket to the end of the pool. Its old place is reclaimed when the table is compacted."""
        capacity: i64 = 2 * cython.cast(i64, slot[3]) + 1
        place: i64 = self.pool_used + 1
        if place + capacity >= NONE:
            raise MemoryError
        self.pool = cython.cast(p_u32, self.pool_buffer.reserve(4 * (place + capacity)))
        if slot[3] == 1:
            self.pool[place] = slot[2]
        else:
            memcpy(self.pool + (place - 1), self.pool + (slot[2] - 1), 4 * cython.cast(i64, slot[1]) + 4)
        slot[2], slot[3] = place, capacity
        self.pool_used = place + capacity

    def bury(self, cells: p_u32, flags: p_u8) -> None:
        """Note that the indexed row with these cells was just buried, and purge its bucket once half is dead."""
        hashes = cython.declare(Chunk)
        hash_rows(cells, 0, self.key.at, self.key.count, 1, hashes)
        slot: p_u32 = self.find(hashes[0])
        rows: p_u32 = self.bucket(slot)
        kept: u32 = 0
        i: i64
        if slot[3] > 1:
            dead: p_u32 = self.pool + (slot[2] - 1)
            dead[0] += 1
            if 2 * cython.cast(i64, dead[0]) < slot[1]:
                return
            dead[0] = 0
            for i in range(slot[1]):
                rows[kept] = rows[i]
                kept += not flags[rows[i]] & BURIED
        if kept:
            slot[1] = kept
        else:
            self.slots.remove((slot - self.slots.at) >> 2)

    def reset(self) -> None:
        self.slots.reset()
        self.pool_buffer = new_buffer(self.pool_buffer.budget)
        self.pool_used = self.indexed = 0
