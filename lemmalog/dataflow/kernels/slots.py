"""Hashing, and the open-addressed array under every hash table. Its users write their own probe loops."""

from __future__ import annotations

import cython

if not cython.compiled:
    from .budget import Budget
    from .memory import Buffer, new_buffer
    from .native import MIX_1, MIX_2, Bool, i64, p_u32, u32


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


class Slots:
    """Slots of `width` words: a hash, a word that is 0 only in an empty slot, and whatever else the user needs.

    A probe starts at slot `hash >> shift` and goes on linearly. Using the top bits keeps the slots in order of
    their hashes, so that growing is a sequential copy.
    """

    at: p_u32

    def __init__(self, width: i64, budget: Budget) -> None:
        self.width = width
        self.buffer = new_buffer(budget)
        self.used = self.mask = self.shift = 0
        self.reset()

    def reserve(self, more: i64) -> None:
        """Make room for `more` entries."""
        if 8 * (self.used + more) > 5 * cython.cast(i64, self.mask):
            self._rebuild(self.used + more, True)

    def reset(self) -> None:
        self._rebuild(0, False)
        self.used = 0

    def _rebuild(self, wanted: i64, keep: Bool) -> None:
        capacity: i64 = 4
        shift: u32 = 30
        while 8 * wanted > 5 * (capacity - 1):
            capacity *= 2
            shift -= 1
        if capacity > cython.cast(i64, 1) << 32:
            raise MemoryError
        width: i64 = self.width
        buffer: Buffer = new_buffer(self.buffer.budget)
        buffer.resize(4 * width * capacity)
        new: p_u32 = cython.cast(p_u32, buffer.data)
        mask: u32 = capacity - 1
        i: i64
        c: i64
        for i in range(cython.cast(i64, self.mask) + 1 if keep and self.used else 0):
            old: p_u32 = self.at + i * width
            if old[1]:
                slot: u32 = old[0] >> shift
                while new[slot * width + 1]:
                    slot = (slot + 1) & mask
                for c in range(width):
                    new[slot * width + c] = old[c]
        self.buffer, self.at, self.mask, self.shift = buffer, new, mask, shift

    def seek(self, hashed: u32, payload: u32) -> u32:
        """The first slot on the probe path of `hashed` whose second word is `payload`: 0 finds a free one."""
        slot: u32 = hashed >> self.shift
        while self.at[slot * self.width + 1] != payload:
            slot = (slot + 1) & self.mask
        return slot

    def remove(self, slot: u32) -> None:
        """Empty a slot, and move later entries back so that no probe stops short of them."""
        width: i64 = self.width
        later: u32 = (slot + 1) & self.mask
        c: i64
        while self.at[later * width + 1]:
            home: u32 = self.at[later * width] >> self.shift
            if ((later - home) & self.mask) >= ((later - slot) & self.mask):
                for c in range(width):
                    self.at[slot * width + c] = self.at[later * width + c]
                slot = later
            later = (later + 1) & self.mask
        self.at[slot * width + 1] = 0
        self.used -= 1
