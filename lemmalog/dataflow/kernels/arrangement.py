"""A relation as the graph stores it: a table that knows what a transaction changed, and can undo it.

A transaction `open`s an arrangement, and `save`s each old row before it first changes the row's state. When the
arrangement's stratum is done, `settle` turns that log into the net change, which later strata read. `seal` ends the
transaction. Until `tidy` runs, sealed transactions can be undone, newest first.

In a sharded space it holds the rows that this shard owns, and counts those of the others, which are *abroad*.
"""

from __future__ import annotations

from typing import Any

import cython

from lemmalog.language.syntax import Relation

if not cython.compiled:
    from .budget import Budget
    from .costs import to_confidence
    from .index import Index
    from .memory import Words, new_buffer, new_words
    from .native import (
        BURIED,
        COSTS,
        GAINED,
        KEPT,
        LOGGED,
        LOST,
        OTHERS,
        PRICED,
        Bool,
        Undo,
        i64,
        memcpy,
        p_i64,
        p_Undo,
        prefetch,
        u8,
        u32,
    )
    from .routing import Routes
    from .symbols import Symbols
    from .table import Table
    from .zset import ZSet, new_zset

_SAMPLE_SIZE = cython.declare(i64, 256)


class Arrangement(Table):
    log: p_Undo
    shared: Arrangement | None  # the claims of the facts that have several, as rows with the source appended
    sharers: Index
    firsts: Index | None  # the index on the first column, once `inspection` has needed it

    def __init__(self, relation: Relation, budget: Budget) -> None:
        Table.__init__(self, relation.arity, budget)
        self.relation = relation
        self.stratum: Any = None
        self.watcher: Any = None
        """For the graph's user to keep what it will here."""
        self.readers: list[Any] = []
        self.writers: list[Any] = []
        self.routes = Routes()
        self.mirrors: tuple[Arrangement, ...] = ()
        """The arrangements that have a copy of its facts, which is theirs alone and never exported."""
        self.lost, self.gained, self.claimed = new_words(()), new_words(()), new_words(())
        self.log_buffer = new_buffer(None)
        self.logged = self.log_start = self.kept_before = self.tidied = 0
        self.claims_taken = 0
        """How many rows its stratum has taken from `claimed` in this transaction."""
        self.fresh = 0
        """Rows from here on were appended by this transaction, and need no saving."""
        self.planned_size = self.version = self.announced = 0
        self.opened = self.untidy = self.is_mirror = False
        self.spread = relation.arity > 0
        """Whether its rows go to the shards by their first value. If not, the leader has them all."""
        self.replica: Arrangement | None = None
        """The rows of all shards, while they are few."""
        self.abroad = self.lost_abroad = self.gained_abroad = self.abroad_before = self.replica_version = 0
        self.asserted_abroad = False
        """Whether this transaction has sent facts to other shards, which no census may have counted yet."""

    def forsake(self) -> None:
        """Let go of the circuits, for a graph that is closed."""
        self.readers, self.writers = [], []
        self.routes.forsake()

    def open(self) -> None:
        self.opened = True
        self.fresh, self.log_start = self.count, self.logged
        self.kept_before, self.abroad_before = self.kept, self.abroad

    def save(self, row: u32) -> None:
        if row >= self.fresh or self.flags[row] & LOGGED:
            return
        self.log = cython.cast(p_Undo, self.log_buffer.reserve(cython.sizeof(Undo) * (self.logged + 1)))
        entry: p_Undo = self.log + self.logged
        entry[0].row = row
        entry[0].flags = self.flags[row]
        entry[0].tally.total = self.tallies[row].total if self.tallies else 0
        entry[0].tally.support = self.tallies[row].support if self.tallies else 0
        entry[0].stamp = self.stamps[row] if self.stamps else 0
        entry[0].cost = self.costs[row] if self.costs else 0
        entry[0].source = self.sources[row] if self.sources else 0
        entry[0].claim = self.claims[row] if self.claims else 0
        self.logged += 1
        self.flags[row] |= LOGGED

    def weigh(self) -> None:
        """Start to keep costs. Until then every row has cost 0."""
        self.enable(OTHERS)
        self.enable(COSTS)

    def put(self, row: u32, present: Bool, cost: i64) -> None:
        """Set a row's state outright, in an arrangement that counts no derivations."""
        self.save(row)
        if cost:
            self.weigh()
        if self.costs:
            self.costs[row] = cost
            self.flags[row] |= PRICED
        if present != (self.flags[row] & KEPT):
            self.flags[row] ^= KEPT
            self.kept += 1 if present else -1

    def is_empty(self, view: u8) -> Bool:
        lost: i64 = self.lost.count + self.lost_abroad if view & LOST else 0
        gained: i64 = self.gained.count + self.gained_abroad if view & GAINED else 0
        return not (self.kept or self.abroad or lost or gained)

    def settle(self) -> None:
        """Flag and list the rows that were lost and gained. One whose cost changed is both."""
        i: i64
        row: u32
        for i in range(self.log_start, self.logged):
            row = self.log[i].row
            if i + 16 < self.logged and self.flags[self.log[i + 16].row] & PRICED:
                prefetch(self.costs + self.log[i + 16].row)
            before: u8 = self.log[i].flags & KEPT
            after: u8 = self.flags[row] & KEPT
            if before == after and not (before and self.flags[row] & PRICED and self.costs[row] != self.log[i].cost):
                continue
            if before:
                self.lost.append(row)
                self.flags[row] |= LOST
                if self.costs:
                    self.others[row] = self.log[i].cost
            if after:
                self.gained.append(row)
                self.flags[row] ^= KEPT | GAINED
        self.gained.extend(self.count - self.fresh)
        for row in range(self.fresh, self.count):
            if self.flags[row] & KEPT:
                self.gained.at[self.gained.count] = row
                self.gained.count += 1
                self.flags[row] = GAINED
        self.kept -= self.gained.count

    def census(self) -> tuple[int, int, bool]:
        """Of a settled change on this shard: the numbers of lost and of gained rows, and whether they have costs."""
        return self.lost.count, self.gained.count, self.costs != cython.NULL

    def take_census(self, lost: i64, gained: i64, weighed: Bool) -> None:
        """Learn the sum of every shard's `census`."""
        self.lost_abroad, self.gained_abroad = lost - self.lost.count, gained - self.gained.count
        self.abroad -= self.lost_abroad
        if weighed:
            self.weigh()

    def set_replica(self, replica: Arrangement | None) -> None:
        """Every plan that reads the relation is then made anew."""
        self.replica = replica
        self.replica_version += 1

    def seal(self) -> Any:
        """End the transaction, in whatever state it is. Returns what `undo` needs."""
        i: i64
        for i in range(self.log_start, self.logged):
            self.flags[self.log[i].row] &= KEPT
        for i in range(self.gained.count):
            self.flags[self.gained.at[i]] = KEPT
        self.kept += self.gained.count
        self.abroad += self.gained_abroad
        self.lost_abroad = self.gained_abroad = 0
        self.lost.clear()
        self.gained.clear()
        self.claimed.clear()
        self.routes.clear()
        self.claims_taken = 0
        self.opened = self.asserted_abroad = False
        return self.log_start, self.fresh, self.count, self.kept_before, self.abroad_before

    def undo(self, mark: Any) -> None:
        start: i64 = mark[0]
        i: i64
        for i in range(start, self.logged):
            row: u32 = self.log[i].row
            self.flags[row] = self.log[i].flags
            if self.tallies:
                self.tallies[row] = self.log[i].tally
            if self.stamps:
                self.stamps[row] = self.log[i].stamp
            if self.costs:
                self.costs[row] = self.log[i].cost
            if self.sources:
                self.sources[row] = self.log[i].source
            if self.claims:
                self.claims[row] = self.log[i].claim
        self.erase(mark[1], mark[2])
        self.kept, self.abroad = mark[3], mark[4]
        self.logged = start

    def tidy(self) -> None:
        """Forget the log, and reclaim the rows that died: one by one, or all at once when they are the majority."""
        i: i64
        if self.count > 2 * self.kept + 64:
            self.compact()
        elif self.count > self.kept + self.buried:
            for i in range(self.logged):
                if not self.flags[self.log[i].row] & (KEPT | BURIED):
                    self.bury(self.log[i].row)
            for i in range(self.tidied, self.count):
                if not self.flags[i] & (KEPT | BURIED):
                    self.bury(i)
        self.tidied = self.count
        self.logged = 0
        self.untidy = False
        if self.log_buffer.size > max(1 << 18, self.count):
            self.log_buffer = new_buffer(None)

    def extent(self) -> i64:
        """The number of rows that a plan may meet. Those that died in an open or a prepared transaction count."""
        return self.count - self.buried + self.abroad + self.lost_abroad + self.gained_abroad + self.asserted_abroad

    def size_version(self) -> i64:
        """A number that goes up whenever the size has changed fourfold, which is when plans are made anew."""
        size: i64 = self.extent()
        if size > 4 * self.planned_size + 16 or self.planned_size > 4 * size + 16:
            self.planned_size = size
            self.version += 1
        return self.version

    def mark(self, symbols: Symbols) -> None:
        """Keep the values of the live rows through the coming sweep."""
        row: i64
        for row in range(self.count):
            if self.flags[row] & KEPT:
                symbols.mark(self.cells + row * self.arity, self.arity)
        symbols.mark(self.sources, self.count if self.sources else 0)
        if self.shared is not None:
            self.shared.mark(symbols)
        if self.replica is not None:
            self.replica.mark(symbols)

    def sample(self) -> list[tuple[int, ...]]:
        """The codes of some rows, spread over the whole table."""
        size: i64 = min(self.count, _SAMPLE_SIZE)
        rows = []
        i: i64
        c: i64
        for i in range(size):
            # A varying offset within each stretch keeps periodic data from looking uniform.
            row: i64 = i * self.count // size + (i * i * 40503 >> 3) % (self.count // size)
            if not self.flags[row] & BURIED:
                rows.append(tuple([self.cells[row * self.arity + c] for c in range(self.arity)]))
        return rows

    def delta(self, symbols: Symbols, exact: Bool) -> tuple[ZSet, ZSet]:
        """The settled change: the lost rows and the gained ones. Unless it is `exact`, as a reader sees it."""
        return self._copy(self.lost, self.others, symbols, exact), self._copy(self.gained, self.costs, symbols, exact)

    def contents(self, symbols: Symbols) -> ZSet:
        """All rows but those of a settled change."""
        rows: Words = new_words(())
        row: i64
        for row in range(self.count):
            if self.flags[row] & KEPT:
                rows.append(row)
        return self._copy(rows, self.costs, symbols, True)

    def _copy(self, rows: Words, costs: p_i64, symbols: Symbols, exact: Bool) -> ZSet:
        zset: ZSet = new_zset(self.arity, symbols, None)
        i: i64
        for i in range(rows.count):
            row: u32 = rows.at[i]
            both: Bool = self.flags[row] & (LOST | GAINED) == LOST | GAINED
            if exact or not (both and to_confidence(self.others[row]) == to_confidence(self.costs[row])):
                memcpy(zset.extend(1), self.cells + row * self.arity, 4 * self.arity)
                if costs:
                    zset.set_cost(zset.count - 1, costs[row])
        zset.detach(symbols)
        return zset

    def claim(self, row: u32) -> i64:
        """The cost of the row's best claim, or -1 if it has none."""
        if not (self.sources and self.sources[row]):
            return -1
        return self.claims[row] if self.claims else 0

    def facts(self) -> int:
        """The number of rows here that a source claims."""
        row: i64
        claimed: i64 = 0
        for row in range(self.count if self.sources else 0):
            claimed += self.sources[row] != 0
        return claimed

    def size(self) -> int:
        """The number of rows on all shards, with a settled change counted in."""
        return self.kept + self.gained.count + self.abroad + self.gained_abroad

    def growth(self) -> int:
        """The number of rows that a settled change adds on all shards, net."""
        return self.gained.count + self.gained_abroad - self.lost.count - self.lost_abroad

    def turnover(self) -> int:
        """The number of rows that a settled change has on all shards."""
        return self.gained.count + self.gained_abroad + self.lost.count + self.lost_abroad

    def stored(self) -> int:
        """At least the number of rows that an export would have here."""
        return self.kept + (self.shared.kept if self.shared is not None else 0)
