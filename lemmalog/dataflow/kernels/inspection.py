"""What an arrangement knows of single rows, between transactions: for proofs, and for finding what to erase.

`Graph.probe` and `Graph.scan` run these on the shards that have the rows.
"""

from __future__ import annotations

from collections.abc import Iterable

import cython

from lemmalog.values import Row, Value

if not cython.compiled:
    from .arrangement import Arrangement
    from .costs import to_confidence
    from .encoding import encode_row
    from .index import Index
    from .native import KEPT, NONE, SEVERAL, Chunk, i64, memcmp, p_u32, u32
    from .symbols import Symbols, decode
    from .zset import decode_row


def state(table: Arrangement, symbols: Symbols, values: Row) -> tuple[int, int] | None:
    """The cost and the stamp of a row, if it holds."""
    row: u32 = _find(table, symbols, values)
    if row == NONE:
        return None
    return table.costs[row] if table.costs else 0, table.stamps[row] if table.stamps else 0


def claims(table: Arrangement, symbols: Symbols, values: Row) -> dict[Value, int]:
    """The cost at which each source claims a row."""
    row: u32 = _find(table, symbols, values) if table.sources else NONE
    if row == NONE or not table.sources[row]:
        return {}
    if table.sources[row] != SEVERAL:
        return {decode(symbols.values, table.sources[row]): table.claim(row)}
    shared: Arrangement = cython.cast(Arrangement, table.shared)
    cells: p_u32 = table.cells + row * table.arity
    shared.refresh(table.sharers)
    rows: p_u32 = table.sharers.rows_like(cells)
    found = {}
    i: i64
    for i in range(table.sharers.found):
        row = rows[i]
        claimed: p_u32 = shared.cells + row * shared.arity
        if shared.flags[row] & KEPT and not memcmp(claimed, cells, 4 * table.arity):
            found[decode(symbols.values, claimed[table.arity])] = shared.costs[row] if shared.costs else 0
    return found


def facts_naming(table: Arrangement, symbols: Symbols, values: Iterable[Value]) -> list[Row]:
    """The base facts that have one of these values in any column."""
    codes = {symbols.encode(value) for value in values}
    found = []
    row: i64
    c: i64
    for row in range(table.count if table.sources else 0):
        cells: p_u32 = table.cells + row * table.arity
        for c in range(table.arity if table.sources[row] else 0):
            if cells[c] in codes:
                found.append(decode_row(symbols.values, cells, table.arity))
                break
    return found


def facts_from(table: Arrangement, symbols: Symbols, sources: Iterable[str]) -> list[tuple[Row, str, float]]:
    """The claims of these sources: each with its fact, its source and its confidence."""
    names = {symbols.encode(source): source for source in sources}
    found = []
    cells: p_u32
    row: i64
    for row in range(table.count if table.sources else 0):
        if table.sources[row] in names:
            values = decode_row(symbols.values, table.cells + row * table.arity, table.arity)
            found.append((values, names[table.sources[row]], to_confidence(table.claim(row))))
    shared: Arrangement | None = table.shared
    if shared is not None:
        for row in range(shared.count):
            cells = shared.cells + row * shared.arity
            if shared.flags[row] & KEPT and cells[table.arity] in names:
                confidence = to_confidence(shared.costs[row] if shared.costs else 0)
                found.append((decode_row(symbols.values, cells, table.arity), names[cells[table.arity]], confidence))
    return found


def rows_starting(table: Arrangement, symbols: Symbols, values: Iterable[Value]) -> list[Row]:
    """The rows that have one of these distinct values first."""
    if table.firsts is None:
        table.firsts = table.index((0,))
    index: Index = table.firsts
    table.refresh(index)
    found = []
    code = cython.declare(Chunk)
    i: i64
    for value in values:
        code[0] = symbols.encode(value)
        rows: p_u32 = index.rows_like(code)
        for i in range(index.found):
            if table.flags[rows[i]] & KEPT:
                found.append(decode_row(symbols.values, table.cells + rows[i] * table.arity, table.arity))
    return found


def texts(symbols: Symbols) -> list[str]:
    """Every text that a row may hold."""
    return [value for value in symbols.values if type(value) is str]


@cython.cfunc
def _find(table: Arrangement, symbols: Symbols, values: Row) -> u32:
    cells = cython.declare(Chunk)
    if len(values) != table.arity:
        return NONE
    encode_row(symbols, values, cells)
    row: u32 = table.locate_one(cells, False)
    return row if row != NONE and table.flags[row] & KEPT else NONE
