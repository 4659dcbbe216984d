"""Which shard owns a value. Each shard has codes of its own for what it interns, so there the value itself decides."""

from __future__ import annotations

from collections.abc import Sequence
from zlib import crc32

import cython

from lemmalog.values import Value

if not cython.compiled:
    from .memory import new_buffer
    from .native import (
        CHUNK,
        FIRST_SYMBOL,
        MIX_1,
        MIX_2,
        NONE,
        Bool,
        Chunk,
        PyBytes_AsString,
        PyBytes_FromStringAndSize,
        i64,
        memcpy,
        p_u8,
        p_u32,
        u32,
        u64,
    )
    from .symbols import Symbols
    from .zset import ZSet, new_zset


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)  # type: ignore[no-untyped-call]
def _owner(word: u32, shards: u32) -> u32:
    """This is not the hash of the tables, or each shard would use only a part of their slots."""
    word *= MIX_2
    word = (word ^ (word >> 16)) * MIX_1
    return (cython.cast(u64, word) * shards) >> 32


@cython.cfunc
def _digest(value: Value) -> u32:
    """The same in every process, and never 0."""
    return crc32((value if type(value) is str else repr(value)).encode()) | 1


class Partition:
    """Of one shard among so many. The leader is shard 0."""

    def __init__(self, shard: i64, shards: i64, symbols: Symbols) -> None:
        self.shard, self.shards, self.symbols = shard, shards, symbols
        self.digests, self.sweeps = new_buffer(None), 0

    def find_owners(self, codes: p_u32, stride: i64, count: i64, owners: p_u32) -> None:
        shards: u32 = self.shards
        interned: Bool = False
        i: i64
        for i in range(count):
            owners[i] = _owner(codes[i * stride], shards)
            interned |= codes[i * stride] >= FIRST_SYMBOL
        if not interned:
            return
        if self.sweeps != self.symbols.sweeps:  # which may have taken the codes
            self.digests, self.sweeps = new_buffer(None), self.symbols.sweeps
        digests: p_u32 = cython.cast(p_u32, self.digests.reserve(4 * len(self.symbols.values)))
        for i in range(count):
            if FIRST_SYMBOL <= codes[i * stride] < NONE:
                symbol: i64 = codes[i * stride] - FIRST_SYMBOL
                if not digests[symbol]:
                    digests[symbol] = _digest(self.symbols.values[symbol])
                owners[i] = _owner(digests[symbol], shards)

    def owner(self, value: Value) -> int:
        words = cython.declare(Chunk)
        words[0] = self.symbols.encode(value)
        self.find_owners(words, 1, 1, words + 1)
        return words[1]

    def split(self, rows: ZSet, first: i64, stop: i64) -> dict[int, ZSet]:
        """Some rows of a Z-set with at least one column, by the owners of their first values."""
        owners = cython.declare(Chunk)
        parts: list[ZSet | None] = [None] * self.shards
        part: ZSet | None
        start: i64
        i: i64
        for start in range(first, min(stop, rows.count), CHUNK):
            size: i64 = min(min(stop, rows.count) - start, CHUNK)
            self.find_owners(rows.cells + start * rows.arity, rows.arity, size, owners)
            for i in range(size):
                part = parts[owners[i]]
                if part is None:
                    part = parts[owners[i]] = new_zset(rows.arity, self.symbols, None)
                memcpy(part.extend(1), rows.cells + (start + i) * rows.arity, 4 * rows.arity)
                if rows.costs:
                    part.set_cost(part.count - 1, rows.costs[start + i])
        return {shard: part for shard, part in enumerate(parts) if part is not None}

    def owners_in_block(self, cells: bytes, width: i64, values: Sequence[Value]) -> bytes:
        """A byte for each row of a block, whose codes refer to `values`."""
        count: i64 = len(cells) // (4 * width)
        codes: p_u32 = cython.cast(p_u32, PyBytes_AsString(cells))
        result = PyBytes_FromStringAndSize(cython.NULL, count)
        owners: p_u8 = cython.cast(p_u8, PyBytes_AsString(result))
        i: i64
        for i in range(count):
            code: u32 = codes[i * width]
            if code >= FIRST_SYMBOL:
                if code - FIRST_SYMBOL >= len(values):
                    raise ValueError("a block refers to a value that it lacks")
                code = _digest(values[code - FIRST_SYMBOL])
            owners[i] = _owner(code, self.shards)
        return result
