"""Hashing, and the open-addressed array under indexes, routes and symbols. Its users write their own probe loops."""

from __future__ import annotations

import cython

if not cython.compiled:
    from .budget import Budget
    from .memory import Buffer, new_buffer
    from .native import MIX_1, MIX_2, NONE, Bool, i64, memset, p_u32, u32


def mix(word: u32) -> u32:
    """A bijection, so keys of one cell never collide."""
    word *= MIX_1
    return (word ^ (word >> 15)) * MIX_2


def hash_rows(cells: p_u32, stride: i64, offsets: p_u32, width: i64, count: i64, hashes: p_u32) -> None:
    """Hash `count` keys, where cell `c` of key `i` is `cells[i * stride + offsets[c]]`."""
    i: i64
    c: i64
    column: p_u32
    column = cells + (offsets[0] if width else 0)
    for i in range(count):
        hashes[i] = column[i * stride] if width else 0
    for c in range(1, width):
        column = cells + offsets[c]
        for i in range(count):
            hashes[i] = hashes[i] * MIX_1 + column[i * stride]
    for i in range(count):
        hashes[i] = mix(hashes[i])


def shift_for(entries: i64) -> u32:
    """A hash table for so many entries has `2 ** (32 - shift)` slots, and a probe starts at slot `hash >> shift`."""
    shift: u32 = 30
    while 8 * entries > 5 * ((cython.cast(i64, 1) << (32 - shift)) - 1):
        if not shift:
            raise MemoryError
        shift -= 1
    return shift


class Slots:
    """Slots of two words: a hash, and a payload that is 0 only in an empty slot.

    Probes are linear. Starting them by the top bits keeps the slots in order of their hashes, so that growing is a
    sequential copy.
    """

    at: p_u32

    def __init__(self, budget: Budget | None) -> None:
        self.buffer = new_buffer(budget)
        self.used = self.mask = self.shift = 0
        self.reset()

    def reserve(self, more: i64) -> None:
        """Make room for `more` entries."""
        if 8 * (self.used + more) > 5 * cython.cast(i64, self.mask):
            self._rebuild(self.used + more, True)

    def reset(self) -> None:
        self._rebuild(0, False)

    def clear(self) -> None:
        """Unlike `reset`, this keeps the room, and cannot fail."""
        memset(self.at, 0, 8 * (cython.cast(i64, self.mask) + 1))
        self.used = 0

    def _rebuild(self, wanted: i64, keep: Bool) -> None:
        shift: u32 = shift_for(wanted)
        old: Buffer = self.buffer
        buffer: Buffer = new_buffer(old.budget)
        buffer.resize(cython.cast(i64, 8) << (32 - shift))
        size: i64 = cython.cast(i64, self.mask) + 1 if keep and self.used else 0
        entries: p_u32 = self.at
        i: i64
        self.buffer, self.at = buffer, cython.cast(p_u32, buffer.data)
        self.mask, self.shift, self.used = NONE >> shift, shift, 0
        for i in range(size):
            if entries[2 * i + 1]:
                self.put(entries[2 * i], entries[2 * i + 1])

    def seek(self, hashed: u32, payload: u32) -> u32:
        """The first slot on the probe path of `hashed` that has this payload: 0 finds a free one."""
        slot: i64 = hashed >> self.shift
        while self.at[2 * slot + 1] != payload:
            slot = (slot + 1) & self.mask
        return slot

    def put(self, hashed: u32, payload: u32) -> None:
        """Add an entry, for which there must be room."""
        slot: i64 = self.seek(hashed, 0)
        self.at[2 * slot], self.at[2 * slot + 1] = hashed, payload
        self.used += 1

    def add(self, hashed: u32) -> None:
        """For a set of hashes, which must have room for one more."""
        slot: i64 = hashed >> self.shift
        while self.at[2 * slot + 1] and self.at[2 * slot] != hashed:
            slot = (slot + 1) & self.mask
        self.used += not self.at[2 * slot + 1]
        self.at[2 * slot], self.at[2 * slot + 1] = hashed, 1

    def remove(self, slot: u32) -> None:
        """Empty a slot, and move later entries back so that no probe stops short of them."""
        at: p_u32 = self.at
        free: i64 = slot
        later: i64 = (free + 1) & self.mask
        while at[2 * later + 1]:
            if ((later - (at[2 * later] >> self.shift)) & self.mask) >= ((later - free) & self.mask):
                at[2 * free], at[2 * free + 1] = at[2 * later], at[2 * later + 1]
                free = later
            later = (later + 1) & self.mask
        at[2 * free + 1] = 0
        self.used -= 1
