"""A table's rows, grouped by the hash of some columns.

Keys that share a hash share a bucket, and dead rows stay in theirs for a while, so a reader checks the key and the
flags of each row. It has to fetch the row anyway.

The payload of a slot is one more than its only row, or else POOLED plus half the place of its bucket in the pool. A
bucket is its size, the number of its dead rows, the rows, and NONE in each word that is still free.
"""

from __future__ import annotations

import cython

if not cython.compiled:
    from .budget import Budget
    from .keys import Keys
    from .memory import new_buffer, new_words
    from .native import BURIED, CHUNK, NONE, POOLED, Chunk, i64, memcpy, memset, p_u8, p_u32, prefetch, u32
    from .slots import Slots, hash_rows

_HEADER = cython.declare(i64, 2)
_BULK = cython.declare(i64, 4096)
_CACHED_KEYS = cython.declare(i64, 1 << 16)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)  # type: ignore[no-untyped-call]
def _is_other(at: p_u32, slot: i64, hashed: u32) -> u32:
    return (at[2 * slot + 1] != 0) & (at[2 * slot] != hashed)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)  # type: ignore[no-untyped-call]
def _probe(at: p_u32, mask: u32, slot: i64, hashed: u32) -> i64:
    """From this slot on, the one that has the hash, or the empty one where it would go."""
    while _is_other(at, slot, hashed):
        slot = (slot + 1) & mask
    return slot


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)  # type: ignore[no-untyped-call]
def _bucket(pool: p_u32, payload: u32) -> p_u32:
    """For a payload that is not pooled, the pool's first bucket, which is empty."""
    return pool + 2 * cython.cast(i64, payload - POOLED if payload >= POOLED else 0)


class Index:
    pool: p_u32
    found: u32
    place: u32

    def __init__(self, columns: tuple[int, ...], budget: Budget) -> None:
        self.columns = columns
        self.key = new_words(columns)
        self.keys: Keys = Keys.__new__(Keys)
        self.keys.columns = self.key
        self.slots = Slots(budget)
        self.pool_buffer = new_buffer(budget)
        self.pool = cython.cast(p_u32, self.pool_buffer.reserve(4 * _HEADER))
        self.pool_used, self.indexed = _HEADER, 0

    def find(self, hashes: p_u32, count: i64, sizes: p_u32, places: p_u32) -> None:
        """For each hash, the number of rows, and where in the pool they are. The place of a single row is that row."""
        at: p_u32 = self.slots.at
        i: i64
        self._probe_all(hashes, count, places)
        for i in range(count):
            payload: u32 = at[2 * cython.cast(i64, places[i]) + 1]
            bucket: p_u32 = _bucket(self.pool, payload)
            size: u32 = bucket[0]
            place: u32 = bucket[_HEADER] if size == 1 else bucket + _HEADER - self.pool
            sizes[i] = size + ((payload != 0) & (payload < POOLED))
            places[i] = place if size else payload - 1

    def _probe_all(self, hashes: p_u32, count: i64, slots: p_u32) -> None:
        """As `Table.locate` does, this takes the first steps without a branch."""
        at: p_u32 = self.slots.at
        mask: u32 = self.slots.mask
        shift: u32 = self.slots.shift
        i: i64
        for i in range(count):
            slot: i64 = hashes[i] >> shift
            slots[i] = (slot + _is_other(at, slot, hashes[i])) & mask
        for i in range(count):
            slots[i] = (slots[i] + _is_other(at, slots[i], hashes[i])) & mask
        for i in range(count):
            slot = _probe(at, mask, slots[i], hashes[i])
            prefetch(_bucket(self.pool, at[2 * slot + 1]))
            slots[i] = slot

    def rows_like(self, cells: p_u32) -> p_u32:
        """The rows whose key may be that of these cells. There are `found` of them, until the next call."""
        found: p_u32 = cython.cast(p_u32, cython.address(self.found))
        place: p_u32 = cython.cast(p_u32, cython.address(self.place))
        hash_rows(cells, 0, self.key.at, self.key.count, 1, found)
        self.find(found, 1, found, place)
        return self.pool + self.place if self.found > 1 else place

    def add(self, cells: p_u32, arity: i64, flags: p_u8, count: i64) -> None:
        """Catch up with a table that now has `count` rows."""
        self.keys.point(cells, arity, flags, count)
        if count <= _BULK + 8 * self.indexed:
            self._insert()
            return
        self.reset()
        distinct: i64 = self.keys.estimate(self.pool_buffer.budget)
        self.slots.reserve(distinct)
        try:
            if 10 * distinct < 9 * count:
                if distinct > _CACHED_KEYS:
                    self.keys.group()
                self._make_buckets()
            self._insert()
        except BaseException:
            self.slots.clear()
            self.indexed = 0
            raise
        finally:
            self.keys.grouped = None

    def _insert(self) -> None:
        hashes = cython.declare(Chunk)
        rows = cython.declare(Chunk)
        slots = cython.declare(Chunk)
        i: i64
        while self.indexed < self.keys.count:
            size: i64 = self.keys.read(self.indexed, hashes, rows)
            self.slots.reserve(size)
            at: p_u32 = self.slots.at
            self._probe_all(hashes, size, slots)
            for i in range(size):
                slot: p_u32 = at + 2 * _probe(at, self.slots.mask, slots[i], hashes[i])
                if rows[i] == NONE:
                    pass
                elif not slot[1] & ~POOLED:
                    self.slots.used += not slot[1]
                    slot[0], slot[1] = hashes[i], rows[i] + 1
                else:
                    bucket: p_u32 = _bucket(self.pool, slot[1])
                    if bucket[_HEADER + bucket[0]] != NONE or slot[1] < POOLED:
                        bucket = _move(self, slot)
                    bucket[_HEADER + bucket[0]] = rows[i]
                    bucket[0] += 1
                self.indexed += 1

    def _make_buckets(self) -> None:
        """Give an empty index buckets that fit. A slot whose one row is to come is just POOLED."""
        hashes = cython.declare(Chunk)
        rows = cython.declare(Chunk)
        at: p_u32
        start: i64
        i: i64
        for start in range(0, self.keys.count, CHUNK):
            size: i64 = self.keys.read(start, hashes, rows)
            self.slots.reserve(size)
            at = self.slots.at
            for i in range(size):
                if rows[i] != NONE:
                    slot: p_u32 = at + 2 * _probe(at, self.slots.mask, hashes[i] >> self.slots.shift, hashes[i])
                    self.slots.used += not slot[1]
                    slot[0], slot[1] = hashes[i], slot[1] + 1
        at = self.slots.at
        for i in range(cython.cast(i64, self.slots.mask) + 1):
            at[2 * i + 1] = self._new_bucket(at[2 * i + 1]) if at[2 * i + 1] > 1 else at[2 * i + 1] * POOLED

    def _new_bucket(self, capacity: i64) -> u32:
        """The payload of an empty one at the end of the pool."""
        place: i64 = self.pool_used
        end: i64 = place + _HEADER + capacity + (capacity & 1)
        i: i64
        if end >= NONE:
            raise MemoryError
        if 4 * end + 4 >= self.pool_buffer.size:
            self.pool = cython.cast(p_u32, self.pool_buffer.reserve(4 * end + 4))
        for i in range(place + _HEADER, end):
            self.pool[i] = NONE
        self.pool_used = end
        return POOLED + (place >> 1)

    def bury(self, cells: p_u32, flags: p_u8) -> None:
        """Note that the indexed row with these cells was just buried, and purge its bucket once half is dead."""
        hashes = cython.declare(Chunk)
        hash_rows(cells, 0, self.key.at, self.key.count, 1, hashes)
        slot: i64 = _probe(self.slots.at, self.slots.mask, hashes[0] >> self.slots.shift, hashes[0])
        bucket: p_u32 = _bucket(self.pool, self.slots.at[2 * slot + 1])
        rows: p_u32 = bucket + _HEADER
        kept: i64 = 0
        i: i64
        if bucket[0]:
            bucket[1] += 1
            if 2 * cython.cast(i64, bucket[1]) < bucket[0]:
                return
            for i in range(bucket[0]):
                rows[kept] = rows[i]
                kept += not flags[rows[i]] & BURIED
            memset(rows + kept, 0xFF, 4 * (bucket[0] - kept))
            bucket[0], bucket[1] = kept, 0
        if not kept:
            self.slots.remove(slot)

    def reset(self) -> None:
        self.slots.reset()
        self.pool_used, self.indexed = _HEADER, 0
        self.pool_buffer.resize(4 * _HEADER + 16)
        self.pool = cython.cast(p_u32, self.pool_buffer.data)
        memset(self.pool, 0, self.pool_buffer.size)


@cython.cfunc
def _move(index: Index, slot: p_u32) -> p_u32:
    """Give a slot a bucket with room. Its old one is reclaimed when the table is compacted."""
    size: i64 = _bucket(index.pool, slot[1])[0]
    payload: u32 = index._new_bucket(2 * size + 2)
    bucket: p_u32 = _bucket(index.pool, payload)
    if size:
        memcpy(bucket, _bucket(index.pool, slot[1]), 4 * (_HEADER + size))
    else:
        bucket[0], bucket[_HEADER] = 1, slot[1] - 1
    slot[1] = payload
    return bucket
