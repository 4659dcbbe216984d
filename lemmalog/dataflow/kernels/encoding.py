"""Checks the rows that users pass, and encodes them."""

from __future__ import annotations

import reprlib
from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import islice
from typing import Any

import cython

from lemmalog.errors import DataError, Error, LimitError
from lemmalog.limits import MAX_ARITY

if not cython.compiled:
    from .native import CHUNK, FIRST_SYMBOL, ZERO_CODE, i64, p_u32
    from .symbols import Symbols
    from .zset import ZSet, new_zset


def as_row(row: Any) -> Any:
    """The row as a tuple or a list."""
    if type(row) is tuple or type(row) is list:
        pass
    elif isinstance(row, (str, bytes, Mapping, Set)) or not hasattr(row, "__len__"):
        raise DataError(f"{reprlib.repr(row)} is not a row", "pass a tuple of values; write a single one as (value,)")
    else:
        row = tuple(islice(row, MAX_ARITY + 1))
    if len(row) > CHUNK:
        raise LimitError(f"a row has more than {MAX_ARITY} values", "split the relation")
    return row


def encode_row(symbols: Symbols, row: Any, cells: p_u32) -> None:
    c: i64
    for c in range(len(row)):
        cells[c] = symbols.encode(row[c])


def encode_rows(symbols: Symbols, rows: Any) -> ZSet:
    """An iterable of rows, or a 2-D array. Without rows, the arity is 0."""
    if getattr(rows, "ndim", None) == 2 and getattr(getattr(rows, "dtype", None), "kind", "") == "i":
        return _encode_array(symbols, rows)
    if isinstance(rows, (str, bytes, Mapping)) or hasattr(rows, "columns") or not isinstance(rows, Iterable):
        raise DataError(f"{type(rows).__name__} is not a collection of rows", "pass an iterable of tuples")
    zset: ZSet = new_zset(0, symbols, symbols.budget)
    remaining = iter(rows)
    while chunk := list(islice(remaining, 64)):
        for row in chunk:
            if type(row) is tuple or type(row) is list:
                for value in row[:8] if len(row) > 8 else row:
                    symbols.expect(value)
        for row in chunk:
            number: i64 = zset.count + 1
            try:
                row = as_row(row)
                if not zset.count:
                    zset.arity = len(row)
                elif len(row) != zset.arity:
                    raise DataError(f"{len(row)} values follow rows of {zset.arity}", "give every row the same length")
                encode_row(symbols, row, zset.extend(1))
            except Error as error:
                raise type(error)(f"row {number}: {error.cause}", error.fix) from None
    return zset


@cython.cfunc
def _encode_array(symbols: Symbols, array: Any) -> ZSet:
    if len(array):
        as_row(array[0])
    zset: ZSet = new_zset(array.shape[1], symbols, symbols.budget)
    cells: p_u32 = zset.extend(len(array))
    integers: cython.const[i64][::1]
    i: i64
    for start in range(0, len(array), 1 << 14):
        integers = array[start : start + (1 << 14)].astype("=i8", order="C", copy=False).reshape(-1)
        for i in range(len(integers)):
            small = -ZERO_CODE <= integers[i] < FIRST_SYMBOL - ZERO_CODE
            cells[i] = integers[i] + ZERO_CODE if small else symbols.encode_integer(integers[i])
        cells += len(integers)
    return zset
