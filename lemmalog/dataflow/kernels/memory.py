"""Growable raw memory. Growth moves it, so a pointer into it is good only until the next call that may grow it."""

from __future__ import annotations

import contextlib
import mmap
import sys
from collections.abc import Iterable

import cython

if not cython.compiled:
    from .budget import Budget
    from .native import (
        Py_buffer,
        PyBUF_WRITABLE,
        PyBuffer_Release,
        PyObject_GetBuffer,
        free,
        i64,
        malloc,
        memcpy,
        memset,
        p_u8,
        p_u32,
        realloc,
        u32,
    )

_HUGE_PAGE = cython.declare(i64, 2 << 20)


class Buffer:
    """Bytes that are zero until written. Large ones sit on huge pages, which random access needs to be quick.

    Work lists and undo logs have no budget: they are proportional to rows that were paid for, and a full space
    must still be able to retract.
    """

    data: p_u8
    size: i64
    budget: Budget | None
    mapping: mmap.mmap | None

    def __dealloc__(self) -> None:
        if self.size < _HUGE_PAGE:  # not `mapping`, which the cycle collector may have cleared
            free(self.data)
        if self.budget is not None:
            self.budget.memory -= self.size

    def reserve(self, size: i64) -> p_u8:
        """The address of at least `size` bytes."""
        if size >= self.size:
            self.resize(max(size + 16, self.size + (self.size if self.mapping is None else self.size >> 2)))
        return self.data

    def resize(self, size: i64) -> None:
        """Grow or shrink to about `size` bytes, which is not 0."""
        large = size >= _HUGE_PAGE
        if large:
            size = (size + _HUGE_PAGE - 1) & -_HUGE_PAGE
        if self.budget is not None:
            self.budget.charge(size - self.size)
        try:
            if large:
                self._map(size)
            else:
                data: p_u8 = cython.cast(p_u8, realloc(self.data, size) if self.mapping is None else malloc(size))
                if not data:
                    raise MemoryError
                if self.mapping is not None:
                    memcpy(data, self.data, size)
                    self.mapping = None
                elif size > self.size:
                    memset(data + self.size, 0, size - self.size)
                self.data = data
        except (MemoryError, OSError):
            if self.budget is not None:
                self.budget.memory -= size - self.size
            raise MemoryError from None
        self.size = size

    def _map(self, size: i64) -> None:
        mapping = self.mapping
        if mapping is not None and sys.platform == "linux":
            mapping.resize(size)
        else:
            mapping = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
            _advise_huge_pages(mapping)
        view = cython.declare(Py_buffer)
        PyObject_GetBuffer(mapping, cython.address(view), PyBUF_WRITABLE)
        data: p_u8 = cython.cast(p_u8, view.buf)
        PyBuffer_Release(cython.address(view))
        if mapping is not self.mapping and self.data:
            memcpy(data, self.data, min(size, self.size))
            if self.mapping is None:
                free(self.data)
        self.data = data
        self.mapping = mapping


def _advise_huge_pages(mapping: mmap.mmap) -> None:
    # The advice is unknown outside Linux, and refused by kernels that were built without huge pages.
    with contextlib.suppress(AttributeError, OSError):
        mapping.madvise(mmap.MADV_HUGEPAGE)


class Words(Buffer):
    """A list of 32-bit words."""

    at: p_u32
    count: i64

    def extend(self, count: i64) -> p_u32:
        """The address of room for `count` more words. The caller adds those that it writes to `self.count`."""
        self.at = cython.cast(p_u32, self.reserve(4 * (self.count + count)))
        return self.at + self.count

    def append(self, word: u32) -> None:
        if 4 * self.count + 4 >= self.size:
            self.extend(1)
        self.at[self.count] = word
        self.count += 1

    def clear(self) -> None:
        """Empty the list, and give back the memory of a long one."""
        self.count = 0
        if self.size > 1 << 16:
            self.resize(1 << 16)
            self.at = cython.cast(p_u32, self.data)


def new_buffer(budget: Budget | None) -> Buffer:
    buffer: Buffer = Buffer.__new__(Buffer)
    buffer.budget = budget
    return buffer


def new_words(words: Iterable[int]) -> Words:
    result: Words = Words.__new__(Words)
    for word in words:
        result.append(word)
    return result
