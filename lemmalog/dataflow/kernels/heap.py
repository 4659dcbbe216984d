"""The costs of a group's members. They take eight bytes each, where a `Bag` would take an object."""

from __future__ import annotations

import cython

if not cython.compiled:
    from .memory import Buffer
    from .native import PyObject_GC_UnTrack, i64, p_i64


class Heap(Buffer):
    """The greatest item is first."""

    at: p_i64
    count: i64

    def push(self, item: i64) -> None:
        self.at = cython.cast(p_i64, self.reserve(8 * self.count + 8))
        hole: i64 = self.count
        while hole and self.at[(hole - 1) >> 1] < item:
            self.at[hole] = self.at[(hole - 1) >> 1]
            hole = (hole - 1) >> 1
        self.at[hole] = item
        self.count += 1

    def pop(self) -> i64:
        greatest: i64 = self.at[0]
        self.count -= 1
        item: i64 = self.at[self.count]
        hole: i64 = 0
        while 2 * hole + 1 < self.count:
            child: i64 = 2 * hole + 1
            child += self.at[child + 1] > self.at[child]  # which may be `item` itself, just past the end
            if self.at[child] <= item:
                break
            self.at[hole] = self.at[child]
            hole = child
        self.at[hole] = item
        return greatest


@cython.cfunc
def _new_heap() -> Heap:
    heap: Heap = Heap.__new__(Heap)
    PyObject_GC_UnTrack(heap)  # it is in no cycle, and so many would bring on a full collection
    return heap


class CostBag:
    """A cost that is removed waits in a heap of its own, until it is the dearest or those are many."""

    def __init__(self) -> None:
        self.added, self.removed = _new_heap(), _new_heap()
        PyObject_GC_UnTrack(self)

    def add(self, cost: i64, weight: i64) -> None:
        (self.added if weight > 0 else self.removed).push(cost)
        if 2 * self.removed.count > self.added.count + 8:
            left: Heap = _new_heap()
            left.reserve(8 * self.added.count)
            while self.dearest():
                left.push(self.added.pop())
            self.added, self.removed = left, _new_heap()

    def dearest(self) -> i64:
        """0 if there is none."""
        while self.removed.count and self.removed.at[0] == self.added.at[0]:
            self.removed.pop()
            self.added.pop()
        return self.added.at[0] if self.added.count else 0
