"""Turns the rows and the changes that users pass into claims."""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Iterable
from typing import Any

import cython

from lemmalog.errors import DataError, Error

if not cython.compiled:
    from .arrangement import Arrangement
    from .claims import claim, disclaim
    from .costs import to_cost
    from .encoding import as_row, encode_values
    from .native import CHUNK, NONE, Bool, Chunk, Costs, i64, p_i64, p_u32, u32
    from .symbols import Symbols
    from .zset import ZSet

Opener = Callable[[Arrangement], None]
_CHANGE = "pass (relation, row, +1), (relation, row, +1, confidence) or (relation, row, -1)"


def write_rows(table: Arrangement, rows: ZSet, source: u32, cost: i64, opener: Opener) -> None:
    costs = cython.declare(Costs)
    start: i64
    for start in range(min(rows.count, CHUNK)):
        costs[start] = cost
    if not table.count:
        table.reserve(rows.count)
    for start in range(0, rows.count, CHUNK):
        _write(table, rows.cells + start * rows.arity, min(rows.count - start, CHUNK), True, source, costs, opener)


def write_changes(
    changes: Iterable[Any],
    asserter: u32,
    retracter: u32,
    resolve: Callable[[Any, int, bool], Arrangement | None],
    symbols: Symbols,
    opener: Opener,
) -> None:
    """Changes in a row that have the same relation and weight wait together, so that their cache misses overlap."""
    cells = cython.declare(Chunk)
    costs = cython.declare(Costs)
    values: list[object] = []
    table: Arrangement | None = None
    resolved: object = symbols  # which is no name
    asserting: Bool = False
    arity: i64 = 0
    waiting: i64 = 0
    number: i64 = 0
    for change in changes:
        number += 1
        try:
            if not isinstance(change, (tuple, list)) or not 3 <= len(change) <= 4:
                raise DataError(f"{reprlib.repr(change)} is not a change", _CHANGE)
            name, row = change[0], as_row(change[1])
            assertion: Bool = _is_assertion(change[2])
            cost: i64 = to_cost(change[3]) if len(change) == 4 else 0
        except Error as error:
            raise error.within(f"change {number}") from None
        alike: Bool = assertion == asserting and len(row) == arity and _is_same_name(name, resolved)
        if waiting and (not alike or (waiting + 1) * max(arity, 1) > CHUNK):
            encode_values(symbols, values, cells, "change", number - 1, arity)
            _write(table, cells, waiting, asserting, asserter if asserting else retracter, costs, opener)
            waiting = 0
        if not alike:
            try:
                table, resolved, asserting, arity = resolve(name, len(row), assertion), name, assertion, len(row)
            except Error as error:
                raise error.within(f"change {number}") from None
        for value in row:
            values.append(value)
        costs[waiting] = cost
        waiting += 1
    encode_values(symbols, values, cells, "change", number, arity)
    _write(table, cells, waiting, asserting, asserter if asserting else retracter, costs, opener)


@cython.cfunc
@cython.inline
def _is_same_name(name: object, other: object) -> Bool:
    return name is other or (type(name) is str and type(other) is str and name == other)


@cython.cfunc
@cython.inline
def _is_assertion(weight: Any) -> Bool:
    is_integer: Bool = type(weight) is int or (type(weight) is not bool and hasattr(weight, "__index__"))
    if is_integer and weight == 1:
        return True
    if is_integer and weight == -1:
        return False
    raise DataError(f"the weight is {reprlib.repr(weight)}", _CHANGE)


@cython.cfunc
def _write(
    table: Arrangement | None, cells: p_u32, count: i64, asserting: Bool, source: u32, costs: p_i64, opener: Opener
) -> None:
    """Claim up to CHUNK rows, or else disclaim them."""
    rows = cython.declare(Chunk)
    i: i64
    if table is None or not count:
        return
    if not table.opened:
        opener(table)
    table.locate(cells, table.arity, table.identity.at, count, rows, asserting)
    for i in range(count):
        if asserting:
            claim(table, rows[i], source, costs[i], opener)
        elif rows[i] != NONE:
            disclaim(table, rows[i], source, opener)
