"""Checks the rows that users pass, and encodes them."""

from __future__ import annotations

import reprlib
from collections.abc import Mapping, Set
from itertools import islice
from typing import Any

import cython

from lemmalog.errors import DataError, Error, LimitError
from lemmalog.limits import MAX_ARITY
from lemmalog.rows import Integers, check_rows

if not cython.compiled:
    from .native import CHUNK, FIRST_SYMBOL, NONE, ZERO_CODE, Bool, PyBytes_AsString, i64, p_i64, p_u32
    from .symbols import Symbols
    from .zset import ZSet


def as_row(row: Any) -> Any:
    """The row as a tuple or a list."""
    if type(row) is tuple or type(row) is list:
        pass
    elif isinstance(row, (str, bytes, Mapping, Set)) or not hasattr(row, "__len__") or not getattr(row, "ndim", 1):
        raise DataError(f"{reprlib.repr(row)} is not a row", "pass a tuple of values; write a single one as (value,)")
    else:
        row = tuple(islice(row, MAX_ARITY + 1))
    if len(row) > CHUNK:  # which equals MAX_ARITY, so that a row fits in a `Chunk`
        _check_arity(len(row))
    return row


def encode_row(symbols: Symbols, row: Any, cells: p_u32) -> None:
    c: i64
    for c in range(len(row)):
        cells[c] = symbols.encode(row[c])


def encode_rows(symbols: Symbols, rows: Any, zset: ZSet) -> None:
    """Append rows to a Z-set, which takes its arity from the first."""
    rows = check_rows(rows)
    if isinstance(rows, Integers):
        _encode_integers(symbols, rows, zset)
        return
    values: list[object] = []  # of the last rows, which are not encoded yet
    for row in rows:
        try:
            row = as_row(row)
            if not zset.count:
                zset.arity = len(row)
            elif len(row) != zset.arity:
                raise DataError(f"{len(row)} values follow rows of {zset.arity}", "give every row the same length")
        except Error as error:
            raise error.within(f"row {zset.count + 1}") from None
        if len(values) + zset.arity > CHUNK:
            _encode_last(symbols, zset, values)
        for value in row:
            values.append(value)
        zset.extend(1)
    _encode_last(symbols, zset, values)


@cython.cfunc
def _encode_last(symbols: Symbols, zset: ZSet, values: list[object]) -> None:
    encode_values(symbols, values, zset.cells + (zset.count * zset.arity - len(values)), "row", zset.count, zset.arity)


def encode_values(symbols: Symbols, values: list[object], codes: p_u32, unit: str, last: i64, arity: i64) -> None:
    """Empty a list of up to CHUNK values into `codes`. An error names their `unit`, of which they end number `last`."""
    i: i64 = 0
    symbols.find_texts(values, codes)
    try:
        for i in range(len(values)):
            if codes[i] == NONE:
                codes[i] = symbols.encode(values[i])
    except Error as error:
        raise error.within(f"{unit} {last - (len(values) - 1 - i) // arity}") from None
    del values[:]


@cython.cfunc
def _encode_integers(symbols: Symbols, rows: Integers, zset: ZSet) -> None:
    _check_arity(rows.width)
    if rows.width < 1 or (zset.count and rows.width != zset.arity):
        raise DataError(f"rows cannot have the width {rows.width} here", "give every chunk the same positive width")
    zset.arity = rows.width
    chunk: bytes
    i: i64
    for chunk in rows.chunks:
        if len(chunk) % (8 * zset.arity):
            raise DataError(f"a chunk does not hold whole rows of {zset.arity} integers", "check the width")
        count: i64 = len(chunk) // 8
        cells: p_u32 = zset.extend(count // zset.arity)
        integers: p_i64 = cython.cast(p_i64, PyBytes_AsString(chunk))
        for i in range(count):
            small: Bool = -ZERO_CODE <= integers[i] < FIRST_SYMBOL - ZERO_CODE
            cells[i] = integers[i] + ZERO_CODE if small else symbols.encode_integer(integers[i])


@cython.cfunc
def _check_arity(arity: int) -> None:
    if arity > MAX_ARITY:
        raise LimitError(f"a row has more than {MAX_ARITY} values", "split the relation")
