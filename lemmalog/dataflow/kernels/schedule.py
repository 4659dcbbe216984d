"""A table's rows in order of the second at which the clock passes one of their cells."""

from __future__ import annotations

import cython

from lemmalog.limits import MAX_TIME
from lemmalog.values import ratio

if not cython.compiled:
    from .budget import Budget
    from .index import Index
    from .memory import Words, new_words
    from .native import (
        BURIED,
        FIRST_SYMBOL,
        INT64_MAX,
        KEPT,
        ZERO_CODE,
        Bool,
        Due,
        i64,
        p_Due,
        p_u8,
        p_u32,
        p_void,
        qsort,
        u32,
    )
    from .symbols import Symbols, decode

_LAST_SECOND = cython.declare(i64, MAX_TIME)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)  # type: ignore[no-untyped-call]
def _compare(left: p_void, right: p_void) -> cython.int:
    first: i64 = cython.cast(p_Due, left)[0].second
    second: i64 = cython.cast(p_Due, right)[0].second
    return (first > second) - (first < second)


class Schedule(Index):
    """The entries form sorted runs, each more than twice as long as the next. Those of dead rows wait for `reset`.

    A row is due at the first second that reaches its cell or, if `strict`, exceeds it. One that is never due is left
    out.
    """

    entries: p_Due

    def __init__(self, column: i64, strict: Bool, symbols: Symbols, budget: Budget) -> None:
        Index.__init__(self, (column,), budget)
        self.strict, self.symbols = strict, symbols
        self.ends = new_words(())
        self.pool_used = 0

    def add(self, cells: p_u32, arity: i64, flags: p_u8, count: i64) -> None:
        used: i64 = self.pool_used
        row: i64
        for row in range(self.indexed, count):
            second: i64 = 0 if flags[row] & BURIED else self._second(cells[row * arity + self.key.at[0]])
            if 0 < second <= _LAST_SECOND:
                self.entries = cython.cast(p_Due, self.pool_buffer.reserve(cython.sizeof(Due) * (used + 1)))
                self.entries[used].second, self.entries[used].row = second, row
                used += 1
        if used > self.pool_used:
            self._add_run(self.pool_used, used)
        self.pool_used, self.indexed = used, count

    def _second(self, code: u32) -> i64:
        if code < FIRST_SYMBOL:
            return code - ZERO_CODE + self.strict
        if not -1 < self.symbols.number(code) <= _LAST_SECOND:
            return 0
        numerator, denominator = ratio(decode(self.symbols.values, code)) or (0, 1)
        return numerator // denominator + 1 if self.strict else -(-numerator // denominator)

    def _add_run(self, start: i64, stop: i64) -> None:
        self._sort(start, stop)
        while self.ends.count:
            before: i64 = self.ends.at[self.ends.count - 2] if self.ends.count > 1 else 0
            if self.entries[start - 1].second > self.entries[start].second:
                if start - before > 2 * (stop - start):
                    break
                self._sort(before, stop)
            self.ends.count -= 1
            start = before
        self.ends.append(stop)

    def _sort(self, start: i64, stop: i64) -> None:
        qsort(self.entries + start, stop - start, cython.sizeof(Due), _compare)

    def find_due(self, after: i64, until: i64, rows: Words) -> None:
        """Append the rows, dead ones too, that are due later than `after` and no later than `until`."""
        run: i64
        for run in range(self.ends.count):
            entry: i64 = self._seek(run, after)
            while entry < self.ends.at[run] and self.entries[entry].second <= until:
                rows.append(self.entries[entry].row)
                entry += 1

    def first_due(self, after: i64, flags: p_u8) -> i64:
        """The first second later than `after` at which a live row is due, or INT64_MAX."""
        first: i64 = INT64_MAX
        run: i64
        for run in range(self.ends.count):
            entry: i64 = self._seek(run, after)
            while entry < self.ends.at[run] and not flags[self.entries[entry].row] & KEPT:
                entry += 1
            if entry < self.ends.at[run]:
                first = min(first, self.entries[entry].second)
        return first

    def _seek(self, run: i64, after: i64) -> i64:
        """Where a run's entries start that are due later than `after`."""
        low: i64 = self.ends.at[run - 1] if run else 0
        high: i64 = self.ends.at[run]
        while low < high:
            middle: i64 = (low + high) >> 1
            if self.entries[middle].second > after:
                high = middle
            else:
                low = middle + 1
        return low

    def bury(self, cells: p_u32, flags: p_u8) -> None:
        """A reader checks the flags."""

    def reset(self) -> None:
        Index.reset(self)
        self.ends.clear()
        self.pool_used = 0
