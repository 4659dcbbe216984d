"""Decides the order in which a body is evaluated: filters as early as they can run, then the smallest join."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.dataflow.statistics import Statistics
from lemmalog.language.syntax import Atom, Comparison, Constant, Operation, Term, Variable, variables

_PASSING = 0.5  # the share of bindings that is taken to pass a filter
_STARTS_TRIED = 4
_FEW_ROWS = 16
_MOST_BRANCHES = 6
_MANY_READERS = 8
_SHORTLIST_ROWS = 10_000


@dataclass(frozen=True, eq=False)
class Source:
    """An atom, and how a plan sees its arrangement; `joins.Access` explains the fields."""

    atom: Atom
    arrangement: Arrangement
    after: bool = True
    weighed: bool = True
    recursive: bool = False

    @cached_property
    def names(self) -> frozenset[str]:
        return _names(self.atom.terms)

    @cached_property
    def is_narrow(self) -> bool:
        return len(self.names) < len(self.atom.terms) or self.arrangement.extent() <= _FEW_ROWS


@dataclass(frozen=True)
class Read:
    """`kind` is "Seed" for the changed rows, "Scan" for all rows, "Join" or "Antijoin"."""

    kind: str
    source: Source


@dataclass(frozen=True)
class Assign:
    """The target is a variable, or the expression itself if only a comparison needs it."""

    target: Term
    expression: Operation


@dataclass(frozen=True)
class Branches:
    """Sequences of moves that have the same effect. Each binding takes the cheapest.

    To find that, it first visits `tour` other shards.
    """

    options: Sequence[Sequence[Move]]
    tour: int = 0


@dataclass(frozen=True)
class Send:
    """To the shard that owns the value of a term, or to one of `Exchange`'s other destinations."""

    destination: Term | int
    sifting: bool = False

    @property
    def terms(self) -> tuple[Term, ...]:
        return () if isinstance(self.destination, int) else (self.destination,)


Move = Read | Assign | Comparison | Branches | Send


@dataclass
class _Route:
    """A plan in the making, with its estimated number of bindings and its cost so far.

    `sources` and `tests` are the literals that are left, each with the names of its variables that are still unbound.
    """

    sources: dict[Source, frozenset[str]]
    tests: dict[Comparison, frozenset[str]]
    bound: set[str] = field(default_factory=set)
    computed: set[Term] = field(default_factory=set)
    moves: list[Move] = field(default_factory=list)
    bindings: float = 1.0
    cost: float = 0.0

    def fork(self) -> _Route:
        copies = dict(self.sources), dict(self.tests), set(self.bound), set(self.computed)
        return _Route(*copies, bindings=self.bindings, cost=self.cost)

    def bind(self, names: frozenset[str]) -> None:
        self.bound |= names
        self.sources = {source: missing - names for source, missing in self.sources.items()}
        self.tests = {test: missing - names for test, missing in self.tests.items()}

    def read(self, kind: str, source: Source) -> None:
        missing = self.sources.pop(source, source.names)
        self.moves.append(Read(kind, source))
        if missing and kind != "Antijoin":
            self.bind(missing)

    def is_connected(self, source: Source) -> bool:
        return len(self.sources[source]) < len(source.names)

    def is_shortlist(self, source: Source, other: Source) -> bool:
        """Whether an atom only narrows what `other` binds, and has so few rows that trying each may beat a hub."""
        is_plain = len(source.names) == len(source.atom.terms) and not source.atom.negated
        is_small = source.arrangement.extent() <= min(_SHORTLIST_ROWS, other.arrangement.extent() // 4)
        return is_plain and is_small and source.names <= self.sources[other] and source is not other

    def filter(self) -> None:
        """Add the comparisons whose variables are bound, those without arithmetic first."""
        ready = [test for test, missing in self.tests.items() if not missing]
        for test in sorted(ready, key=lambda test: any(isinstance(side, Operation) for side in test.terms)):
            del self.tests[test]
            for side in test.terms:
                if isinstance(side, Operation) and side not in self.computed:
                    self.moves.append(Assign(side, side))
                    self.computed.add(side)
            self.moves.append(test)
            self.bindings *= _PASSING

    def close(self) -> None:
        """Add every move that cannot multiply the bindings."""
        while True:
            self.filter()
            for source, missing in list(self.sources.items()):
                if not missing or (source.atom.negated and not missing & self._bindable()):
                    self.read("Antijoin" if source.atom.negated else "Join", source)
                    self.bindings *= _PASSING
            if not self._solve():
                return

    def _bindable(self) -> set[str]:
        """The variables that will be bound: not the wildcard in a goal's `!p(X, _)`."""
        positives = (missing for source, missing in self.sources.items() if not source.atom.negated)
        return set().union(*positives, *self.tests.values())

    def _solve(self) -> bool:
        for test, missing in self.tests.items():
            for target, expression in (test.terms, test.terms[::-1]) if len(missing) == 1 else ():
                solvable = test.operator == "=" and isinstance(target, Variable) and _names([expression]) <= self.bound
                if solvable and isinstance(expression, Operation):
                    del self.tests[test]
                    self.moves.append(Assign(target, expression))
                    self.bind(missing)
                    return True
        return False


def order(
    sources: Sequence[Source],
    tests: Sequence[Comparison],
    statistics: Statistics,
    seed: Source | None = None,
    given: Iterable[Term] = (),
    scan: bool = False,
) -> list[Move]:
    """The moves of a plan that starts from the changed rows of `seed`, or else from nothing but `given`.

    With `scan`, the plan runs once, so its first atom is worth an index only if many rules read the relation.
    """
    route = _Route({source: source.names for source in sources}, {test: _names(test.terms) for test in tests})
    route.bind(_names(given))
    if seed:
        route.read("Seed", seed)
        return _finish(route, statistics).moves
    route.close()
    starts = _ranked(route, statistics)[:_STARTS_TRIED]
    routes = []
    for start in starts:
        option = route.fork()
        if len(starts) > 1:
            option.bindings = option.cost = statistics.matches(start.atom, start.arrangement, route.bound)
        keyed = route.is_connected(start) or any(isinstance(term, Constant) for term in start.atom.terms)
        indexed = keyed and (not scan or len(start.arrangement.readers) > _MANY_READERS)
        option.read("Join" if indexed else "Scan", start)
        routes.append(_finish(option, statistics))
    return route.moves + min(routes, key=lambda option: option.cost).moves if routes else route.moves


def _ranked(route: _Route, statistics: Statistics) -> list[Source]:
    """The positive atoms that are left and worth considering, best first."""
    positives = [source for source in route.sources if not source.atom.negated]
    if connected := [source for source in positives if route.is_connected(source)]:
        # A cross product pays only with an atom that has constants, or hardly any rows.
        positives = connected + [source for source in positives if source.is_narrow and not route.is_connected(source)]

    def growth(source: Source) -> float:
        matches = statistics.matches(source.atom, source.arrangement, route.bound)
        if route.bound and not route.is_connected(source):
            matches = max(matches, 1.1) ** 2
        new = route.sources[source]
        return matches * _PASSING ** sum(map(new.issuperset, [*route.tests.values(), *route.sources.values()]))

    return sorted(positives, key=growth) if len(positives) > 1 else positives


def _finish(route: _Route, statistics: Statistics) -> _Route:
    route.close()
    while ranked := _ranked(route, statistics):
        best = ranked[0]
        alike = (source for source in ranked if route.sources[source] & route.sources[best])
        rivals = [source for source in alike if route.is_connected(source)]
        rivals = [*rivals, *(source for source in route.sources if route.is_shortlist(source, best))][:_MOST_BRANCHES]
        if route.cost:  # which only the plans that compete with others have
            route.bindings *= statistics.matches(best.atom, best.arrangement, route.bound)
            route.cost += route.bindings
        if best in rivals and len(rivals) > 1:
            route = _branch(route, rivals)
        else:
            route.read("Join", best)
        route.close()
    return route


def _branch(route: _Route, rivals: list[Source]) -> _Route:
    """The rivals share an unbound variable. Whichever is read first binds it, and the others are looked up by it."""
    options = []
    for first in rivals:
        option = route.fork()
        for source in (first, *rivals):
            if source in option.sources:
                option.read("Join", source)
                option.close()
        options.append(option)
    after = options[0]
    after.computed.intersection_update(*(option.computed for option in options))
    after.moves = [*route.moves, Branches([option.moves for option in options])]
    return after


def _names(terms: Iterable[Term]) -> frozenset[str]:
    return frozenset(variable.name for variable in variables(terms))
