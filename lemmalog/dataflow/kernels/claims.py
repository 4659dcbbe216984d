"""Which sources hold a base fact, and at what cost.

A row with one claim keeps it in its own columns. A row with several has `SEVERAL` for a source, and its best cost;
the claims themselves are rows of `table.shared`. Either way the row is listed in `table.claimed`, for its stratum
to act on.
"""

from __future__ import annotations

from collections.abc import Callable

import cython

from lemmalog.language.syntax import Relation

if not cython.compiled:
    from .arrangement import Arrangement
    from .native import CLAIMS, KEPT, NONE, SEVERAL, SOURCES, ZERO_CODE, Bool, i64, memcmp, memcpy, p_u32, u32

Opener = Callable[[Arrangement], None]


def claim(table: Arrangement, row: u32, source: u32, cost: i64, opener: Opener) -> None:
    """Set one source's claim. `opener` brings another arrangement into the transaction."""
    holder: u32 = table.sources[row] if table.sources else 0
    if not holder or holder == source:
        set_claim(table, row, source, cost)
        return
    best: i64 = table.claim(row)
    if holder != SEVERAL:
        shared_claims(table, opener).put(_locate(table, row, holder, True), True, best)
    shared: Arrangement = shared_claims(table, opener)
    own: u32 = _locate(table, row, source, True)
    was_best: Bool = _cost(shared, own) == best
    shared.put(own, True, cost)
    set_claim(table, row, SEVERAL, _survey(table, row, False) if was_best and cost > best else min(best, cost))


def disclaim(table: Arrangement, row: u32, source: u32, opener: Opener) -> None:
    """Remove one source's claim or, with NONE, every claim."""
    holder: u32 = table.sources[row] if table.sources else 0
    if holder != SEVERAL:
        if holder and source in (NONE, holder):
            set_claim(table, row, 0, 0)
        return
    shared: Arrangement = shared_claims(table, opener)
    if source != NONE:
        own: u32 = _locate(table, row, source, False)
        if own == NONE:
            return
        shared.put(own, False, 0)
    best: i64 = _survey(table, row, source == NONE)
    set_claim(table, row, SEVERAL if best >= 0 else 0, max(best, 0))


def set_claim(table: Arrangement, row: u32, source: u32, cost: i64) -> None:
    """Write a row's own columns. Source 0 is none."""
    if not table.sources:
        table.enable(SOURCES)
    if row < table.fresh:
        table.save(row)
    if cost:
        table.enable(CLAIMS)
    if table.claims:
        table.claims[row] = cost
    table.sources[row] = source
    table.claimed.append(row)


def copy_claim(original: Arrangement, row: u32, table: Arrangement) -> None:
    """Give the same fact in another arrangement the best claim that this row has, if any, from a nameless source."""
    cost: i64 = original.claim(row)
    copy: u32 = table.locate_one(original.cells + row * original.arity, cost >= 0)
    if copy != NONE:
        set_claim(table, copy, ZERO_CODE if cost >= 0 else 0, max(cost, 0))


def shared_claims(table: Arrangement, opener: Opener) -> Arrangement:
    if table.shared is None:
        shared: Arrangement = Arrangement(Relation(f"claims of {table.relation.name}", table.arity + 1), table.budget)
        table.sharers = shared.index(tuple(range(table.arity)))
        table.shared = shared
    if not table.shared.opened:
        opener(table.shared)
    return table.shared


@cython.cfunc
def _locate(table: Arrangement, row: u32, source: u32, insert: Bool) -> u32:
    """The row of `table.shared` for this fact and source."""
    key: p_u32 = table.claimed.extend(table.arity + 1)  # room that is never counted
    memcpy(key, table.cells + row * table.arity, 4 * table.arity)
    key[table.arity] = source
    return cython.cast(Arrangement, table.shared).locate_one(key, insert)


@cython.cfunc
def _cost(shared: Arrangement, row: u32) -> i64:
    if not shared.flags[row] & KEPT:
        return -1
    return shared.costs[row] if shared.costs else 0


@cython.cfunc
def _survey(table: Arrangement, row: u32, remove: Bool) -> i64:
    """The best cost among a fact's shared claims, or -1 if it has none left. They can be removed on the way."""
    shared: Arrangement = cython.cast(Arrangement, table.shared)
    cells: p_u32 = table.cells + row * table.arity
    shared.refresh(table.sharers)
    rows: p_u32 = table.sharers.rows_like(cells)
    unbeatable: i64 = table.claim(row)  # removing a claim, or raising its cost, makes none cheaper
    best: i64 = -1
    i: i64
    for i in range(cython.cast(i64, table.sharers.found) - 1, -1, -1):
        other: u32 = rows[i]
        cost: i64 = _cost(shared, other)
        if cost < 0 or memcmp(shared.cells + other * shared.arity, cells, 4 * table.arity):
            continue
        if remove:
            shared.put(other, False, 0)
        elif best < 0 or cost < best:
            best = cost
            if best == unbeatable:
                break
    return best
