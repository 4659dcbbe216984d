"""Hands a table's changed rows to just the circuits whose atom has the same constants, however many others read it."""

from __future__ import annotations

from typing import Any

import cython

from lemmalog.values import Row

if not cython.compiled:
    from .memory import Words, new_words
    from .native import CHUNK, Bool, Chunk, i64, p_u32
    from .slots import Slots, hash_rows
    from .symbols import Symbols
    from .table import Table


class Route:
    """The circuits with an atom that has `values` in `columns`, and the changed rows that may match it.

    `size` is the net number of rows that it has carried. `version` goes up when that calls for new plans.
    """

    def __init__(self, columns: tuple[int, ...], values: Row) -> None:
        self.columns, self.values = columns, values
        self.circuits: list[Any] = []
        self.lost, self.gained = new_words(()), new_words(())
        self.size = self.planned_size = self.version = 0


class Router:
    """The routes on one set of columns.

    `slots` finds the first `placed` of `listed` by hash, unless `sweeps` is out of date. A route that has lost its last
    circuit stays listed for a while.
    """

    def __init__(self, columns: tuple[int, ...], table: Table) -> None:
        self.key = new_words(columns)
        self.routes: dict[Row, Route] = {}
        self.listed: list[Route] = []
        self.slots = Slots(table.budget)
        self.sweeps, self.placed = -1, 0

    def deal(self, table: Table, rows: Words, lost: Bool, symbols: Symbols, taken: list[Route]) -> None:
        hashes = cython.declare(Chunk)
        start: i64
        i: i64
        if self.sweeps != symbols.sweeps or self.placed < len(self.listed):
            self._place(symbols)
        at: p_u32 = self.slots.at
        for start in range(0, rows.count, CHUNK):
            size: i64 = min(rows.count - start, CHUNK)
            table.hash_at(rows.at + start, size, self.key, hashes)
            for i in range(size):
                slot: i64 = hashes[i] >> self.slots.shift
                while at[2 * slot + 1]:
                    if at[2 * slot] == hashes[i]:
                        route: Route = self.listed[at[2 * slot + 1] - 1]
                        if not (route.lost.count or route.gained.count):
                            taken.append(route)
                        (route.lost if lost else route.gained).append(rows.at[start + i])
                    slot = (slot + 1) & self.slots.mask

    def _place(self, symbols: Symbols) -> None:
        hashes = cython.declare(Chunk)
        offsets: Words = new_words(range(self.key.count))
        if self.sweeps != symbols.sweeps:  # which may have taken the codes
            self.slots.clear()
            self.sweeps, self.placed = symbols.sweeps, 0
        self.slots.reserve(3 * len(self.listed))  # so sparse that most other rows stop at their first slot
        while self.placed < len(self.listed):
            route: Route = self.listed[self.placed]
            if route.circuits:
                codes: Words = new_words([symbols.encode(value) for value in route.values])
                hash_rows(codes.at, 0, offsets.at, offsets.count, 1, hashes)
                self.slots.put(hashes[0], self.placed + 1)
            self.placed += 1


class Routes:
    """All routes from one table. That of the atoms without constants is `everything`, and lists no rows."""

    def __init__(self) -> None:
        self.routers: dict[tuple[int, ...], Router] = {}
        self.everything = Route((), ())
        self.taken: list[Route] = []
        self.dealt = False
        """Whether the routes list the table's lost and gained rows. Those with any are `taken`."""

    def add(self, circuit: object, columns: Any, values: Any, table: Table) -> Route:
        route: Route = self.everything
        if columns:
            if columns not in self.routers:
                self.routers[columns] = Router(columns, table)
            router: Router = self.routers[columns]
            if values not in router.routes:
                router.routes[values] = Route(columns, values)
                router.listed.append(router.routes[values])
            route = router.routes[values]
        route.circuits.append(circuit)
        return route

    def remove(self, circuit: object, route: Route) -> None:
        route.circuits.remove(circuit)
        if route.columns and not route.circuits:
            router: Router = self.routers[route.columns]
            del router.routes[route.values]
            route.values = ()
            if len(router.listed) > 2 * len(router.routes):
                router.listed, router.sweeps = list(router.routes.values()), -1
            if not router.routes:
                del self.routers[route.columns]

    def forsake(self) -> None:
        router: Router
        route: Route
        self.everything.circuits = []
        for router in self.routers.values():
            for route in router.routes.values():
                route.circuits = []

    def deal(self, table: Table, lost: Words, gained: Words, symbols: Symbols) -> None:
        router: Router
        self.dealt = True
        self.taken.append(self.everything)
        for router in self.routers.values():
            router.deal(table, lost, True, symbols, self.taken)
            router.deal(table, gained, False, symbols, self.taken)

    def count(self, table: Table) -> None:
        """Count what was dealt as a net change. One that a sample of the table could not see needs no new plan."""
        route: Route
        for route in self.taken:
            route.size += route.gained.count - route.lost.count
            size: i64 = max(route.size, -route.size)
            if max(size, route.planned_size) > 4 * min(size, route.planned_size) + 16 + (table.count >> 6):
                route.planned_size = size
                route.version += 1

    def clear(self) -> None:
        route: Route
        if self.dealt:
            for route in self.taken:
                route.lost.clear()
                route.gained.clear()
            del self.taken[:]
            self.dealt = False
