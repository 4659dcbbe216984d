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
    from .native import CHUNK, NONE, Bool, Chunk, Costs, i64, memcpy, p_i64, p_u32, u32
    from .symbols import Symbols
    from .zset import ZSet, new_zset

Opener = Callable[[Arrangement], None]
Divert = Callable[[Arrangement, Any, bool], None]
"""Takes a Z-set of changes, and whether they are assertions, in place of the arrangement."""
_CHANGE = "pass (relation, row, +1), (relation, row, +1, confidence) or (relation, row, -1)"


def write_rows(table: Arrangement, rows: ZSet, source: u32, cost: i64, opener: Opener) -> None:
    """Claim the rows at this cost, unless they have costs of their own. With the cost -1, disclaim them."""
    costs = cython.declare(Costs)
    start: i64
    for start in range(min(rows.count, CHUNK)):
        costs[start] = cost
    if not table.count and cost >= 0:
        table.reserve(rows.count)
    for start in range(0, rows.count, CHUNK):
        own: p_i64 = rows.costs + start if rows.costs else costs
        _write(table, rows.cells + start * rows.arity, min(rows.count - start, CHUNK), cost >= 0, source, own, opener)


def put_rows(table: Arrangement, rows: ZSet, present: Bool) -> None:
    i: i64
    for i in range(rows.count):
        table.put(table.locate_one(rows.cells + i * rows.arity, True), present, rows.cost(i))


def write_changes(
    changes: Iterable[Any],
    asserter: u32,
    retracter: u32,
    resolve: Callable[[Any, int, bool], Arrangement | None],
    symbols: Symbols,
    opener: Opener,
    divert: Divert | None,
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
            if divert is None:
                _write(table, cells, waiting, asserting, asserter if asserting else retracter, costs, opener)
            else:
                _divert(table, cells, waiting, asserting, costs, symbols, divert)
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
    if divert is None:
        _write(table, cells, waiting, asserting, asserter if asserting else retracter, costs, opener)
    else:
        _divert(table, cells, waiting, asserting, costs, symbols, divert)


@cython.cfunc
def _divert(
    table: Arrangement | None, cells: p_u32, count: i64, asserting: Bool, costs: p_i64, symbols: Symbols, divert: Divert
) -> None:
    i: i64
    if table is not None and count:
        rows: ZSet = new_zset(table.arity, symbols, None)
        memcpy(rows.extend(count), cells, 4 * table.arity * count)
        for i in range(count):
            rows.set_cost(i, costs[i])
        divert(table, rows, asserting)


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
