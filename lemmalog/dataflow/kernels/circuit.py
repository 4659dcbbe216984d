"""A rule in the graph: it turns changes of its body into lost and gained derivations, storing nothing itself.

A change of atom `i` runs a delta plan, which starts from the changed rows, and joins them with the earlier atoms as
they are after the change and the later ones as they were before it. Each derivation that is affected is thus found
exactly once.
"""

from __future__ import annotations

from collections.abc import Container, Mapping
from itertools import zip_longest
from typing import Any

import cython

from lemmalog.language.syntax import Atom, Constant, Relation, Rule

if not cython.compiled:
    from .arrangement import Arrangement
    from .execution import Run, Sink
    from .memory import Words
    from .native import GAIN, LOSS, RETURN, Bool, i64
    from .plan import Plan
    from .routing import Route

_WORTH_PREPARING = cython.declare(i64, 1000)


class Circuit:
    """`plans` has a delta plan for each atom, then one that starts from the head, then one for the whole body.

    A circuit that is `arriving` has no derivations counted yet. One that is `leaving` gives all of its up.
    """

    def __init__(
        self, rule: Rule, arrangements: Mapping[Relation, Arrangement], sink: Sink, invents: Bool, planner: Any
    ) -> None:
        """`planner` is a `CircuitPlanner`."""
        self.rule = rule
        self.text = rule.text
        self.head = arrangements[rule.head.relation]
        self.atoms: list[Atom] = list(rule.atoms)
        self.arrangements: list[Arrangement] = [arrangements[atom.relation] for atom in self.atoms]
        self.written = list(zip(self.atoms, self.arrangements, strict=True))
        self.inputs: list[Arrangement] = list(dict.fromkeys(self.arrangements))
        """The arrangements that it is among the `readers` of."""
        self.sink, self.invents, self.planner, self.certain = sink, invents, planner, rule.certain
        self.arriving = self.leaving = self.due = False
        self.connections: dict[tuple[Arrangement, Atom | None], Route] = {}
        self.plans: list[Plan | None] = []
        self.retired: list[Plan | None] = []
        """Plans that are no longer run, but hold indexes that their successors may want."""
        self.version = self.external = 0
        self.added = 0
        """The rows that recursion has added to the head, which tells a runaway from the rules around it."""
        self.place([])

    def place(self, stratum: Container[Arrangement]) -> None:
        """Put the atoms of lower strata first, `external` of them, and then those of the head's own.

        The order depends on nothing else, so all shards have the same.
        """
        lower = [pair for pair in self.written if pair[1] not in stratum]
        pairs = lower + [pair for pair in self.written if pair[1] in stratum]
        if (
            self.plans
            and len(lower) == self.external
            and pairs == list(zip(self.atoms, self.arrangements, strict=True))
        ):
            return
        self.external = len(lower)
        self.atoms = [atom for atom, _ in pairs]
        self.arrangements = [arrangement for _, arrangement in pairs]
        self.negated = [atom.negated for atom in self.atoms]
        self._list_routes()
        self._retire()

    def connect(self) -> None:
        """Become a writer of the head, and a reader of the inputs, each by the route for its atom's constants."""
        table: Arrangement
        self.head.writers.append(self)
        for table in self.inputs:
            table.readers.append(self)
        for table in self.inputs:  # a route takes memory, so this may stop halfway
            for atom in dict.fromkeys(each for each in self.atoms if each.relation == table.relation) or [None]:
                terms = enumerate(atom.terms if atom else ())
                fixed = {column: term.value for column, term in terms if isinstance(term, Constant)}
                self.connections[table, atom] = table.routes.add(self, tuple(fixed), tuple(fixed.values()), table)
        self._list_routes()

    def disconnect(self) -> None:
        table: Arrangement
        self.head.writers.remove(self)
        for table in self.inputs:
            table.readers.remove(self)
        while self.connections:
            (table, _), route = self.connections.popitem()
            table.routes.remove(self, route)
        self._list_routes()

    def _list_routes(self) -> None:
        """An atom has None if it takes all rows."""
        route: Route | None
        routes = []
        for pair in zip(self.arrangements, self.atoms, strict=True):
            route = self.connections.get(pair)
            routes.append(route if route is not None and route.columns else None)
        self.routes: list[Route | None] = routes

    def start(self, run: Run) -> None:
        """Pass on the losses or the gains of the lower strata."""
        whole: Bool = self.leaving if run.phase == LOSS else self.arriving
        i: i64
        if run.phase == GAIN and not self.leaving:
            for i in range(self.external):
                # With no derivation before, all are new, and the planner is free to start where it likes.
                whole = whole or not (self.negated[i] or self.arrangements[i].kept or self.arrangements[i].abroad)
            self.arriving = False
        if whole:
            if not self._is_barren(run, len(self.atoms) if run.phase == GAIN else -1):
                self._execute(run, len(self.atoms) + 1)
        elif not (self.arriving or self.leaving):
            self._propagate(run, 0, self.external)

    def recurse(self, run: Run) -> None:
        """Pass on the frontier of the head's own stratum."""
        if not (self.arriving or self.leaving):
            rows: i64 = self.head.count
            try:
                self._propagate(run, self.external, len(self.atoms))
            finally:
                self.added += self.head.count - rows

    def rederive(self, run: Run, rows: Words) -> None:
        """Find the derivations that these rows of the head have left."""
        if not (self.arriving or self.leaving or self._is_barren(run, -1)):
            run.seeds = rows
            self._execute(run, len(self.atoms))

    def is_costly(self) -> Bool:
        i: i64
        for i in range(0 if self.certain else len(self.atoms)):
            if self.arrangements[i].costs and not self.negated[i]:
                return True
        return False

    def prepare(self) -> None:
        """Plan for small changes now, and build their indexes, so that the first one after a load does not wait."""
        rows: i64 = 0
        i: i64
        for i in range(len(self.atoms)):
            rows += self.arrangements[i].extent()
        if rows >= _WORTH_PREPARING:
            for i in range(len(self.atoms) + (self.is_costly() and self.head.tallies != cython.NULL)):
                self._plan(i).refresh()
            self.retired = []

    def _propagate(self, run: Run, start: i64, stop: i64) -> None:
        i: i64
        for i in range(start, stop):
            table: Arrangement = self.arrangements[i]
            lost: Bool = (run.phase == LOSS) != (self.negated[i] is True)
            seeds: Words = table.lost if lost else table.gained
            route: Route | None = self.routes[i]
            if route is not None and table.routes.dealt:
                seeds = route.lost if lost else route.gained
            if seeds.count and not self._is_barren(run, i):
                run.seeds = seeds
                self._execute(run, i)

    def _is_barren(self, run: Run, seed: i64) -> Bool:
        """Whether an atom other than the seed has no rows in the view that a delta plan takes of it."""
        i: i64
        for i in range(len(self.atoms) if run.peers is None else self.external):  # the census comes after a stratum
            if (
                i != seed
                and not self.negated[i]
                and self.arrangements[i].is_empty(run.after if i < seed else run.before)
            ):
                return True
        return False

    def _execute(self, run: Run, seed: i64) -> None:
        run.rule = self.text
        plan: Plan = self._plan(seed)
        if run.peers is not None and seed > len(self.atoms):
            plan = self.planner.agree(self, plan)
        run.costly = self.is_costly()
        run.recursive = self.external < len(self.atoms)
        # A frontier has the latest stamp of all, and a withdrawn head will get a later one still.
        latest: Bool = run.phase != LOSS and not run.costly and self.external <= seed < len(self.atoms)
        run.stamped = run.recursive and not latest and run.phase != RETURN
        plan.start(run)
        if not self._supply(run, plan):
            return
        if seed > len(self.atoms) and run.phase == LOSS:
            run.after, run.blocked_after = run.before, run.blocked_before
            plan.execute(run)
            run.enter(LOSS)
        else:
            plan.execute(run)

    def _supply(self, run: Run, plan: Plan) -> Bool:
        """Give a plan that has started its parameters. Returns whether it can derive anything."""
        return True

    def _plan(self, seed: i64) -> Plan:
        version: i64 = 0
        i: i64
        for i in range(len(self.atoms)):
            route: Route | None = self.routes[i]
            version += self.arrangements[i].replica_version
            if len(self.atoms) > 1:  # one atom leaves no choice of order
                version += self.arrangements[i].size_version() + (route.version if route is not None else 0)
        if version != self.version:
            self.version = version
            self._retire()
        plan: Plan | None = self.plans[seed]
        if plan is None:
            plan = self.plans[seed] = self.planner(self, seed)
        return plan

    def drop_plans(self) -> None:
        """Let go of the indexes that only this circuit uses."""
        self.plans, self.retired = [None] * len(self.plans), []

    def _retire(self) -> None:
        self.retired = [new or old for new, old in zip_longest(self.plans, self.retired)]
        self.plans = [None] * (len(self.atoms) + 2)
