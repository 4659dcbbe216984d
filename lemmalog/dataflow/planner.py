"""Decides the order in which a body is evaluated: filters as early as they can run, then the smallest join."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.dataflow.statistics import Statistics
from lemmalog.language.syntax import Atom, Comparison, Constant, Operation, Term, Variable, terms_of, variables

_PASSING = 0.5  # the share of bindings that is taken to pass a filter
_STARTS_TRIED = 4
_MOST_BRANCHES = 3


@dataclass(frozen=True, eq=False)
class Source:
    """An atom, and how a plan sees its arrangement; `joins.Access` explains the fields."""

    atom: Atom
    arrangement: Arrangement
    after: bool = True
    weighed: bool = True
    recursive: bool = False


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
    """Sequences of moves that have the same effect. Each binding takes the cheapest."""

    options: Sequence[Sequence[Move]]


Move = Read | Assign | Comparison | Branches


@dataclass
class _Route:
    """A plan in the making, with its estimated number of bindings and its cost so far."""

    sources: list[Source]
    tests: list[Comparison]
    bound: set[Term]
    moves: list[Move] = field(default_factory=list)
    bindings: float = 1.0
    cost: float = 0.0

    def fork(self) -> _Route:
        return _Route(list(self.sources), list(self.tests), set(self.bound), bindings=self.bindings, cost=self.cost)

    def missing(self, terms: Iterable[Term]) -> set[Variable]:
        return set(variables(terms)) - self.bound

    def read(self, kind: str, source: Source) -> None:
        self.sources = [other for other in self.sources if other is not source]
        self.moves.append(Read(kind, source))
        if kind != "Antijoin":
            self.bound.update(source.atom.terms)

    def filter(self) -> None:
        """Add the comparisons whose variables are bound, those without arithmetic first."""
        ready = [test for test in self.tests if not self.missing(test.terms)]
        for test in sorted(ready, key=lambda test: any(isinstance(side, Operation) for side in test.terms)):
            self.tests.remove(test)
            for side in test.terms:
                if isinstance(side, Operation) and side not in self.bound:
                    self.assign(side, side)
            self.moves.append(test)
            self.bindings *= _PASSING

    def assign(self, target: Term, expression: Operation) -> None:
        self.moves.append(Assign(target, expression))
        self.bound.add(target)

    def close(self) -> None:
        """Add every move that cannot multiply the bindings."""
        while True:
            self.filter()
            for source in list(self.sources):
                missing = self.missing(source.atom.terms)
                if not missing or (source.atom.negated and all(self._is_free(term) for term in missing)):
                    self.read("Antijoin" if source.atom.negated else "Join", source)
                    self.bindings *= _PASSING
            if not self._solve():
                return

    def _is_free(self, variable: Variable) -> bool:
        """Whether nothing will bind a variable of a negation, as in a goal's `!p(X, _)`."""
        binders: list[Atom | Comparison] = [
            *self.tests,
            *(source.atom for source in self.sources if not source.atom.negated),
        ]
        return variable not in variables(terms_of(binders))

    def _solve(self) -> bool:
        for test in self.tests:
            for target, expression in (test.terms, test.terms[::-1]) if test.operator == "=" else ():
                if (
                    isinstance(target, Variable)
                    and isinstance(expression, Operation)
                    and not self.missing([expression])
                ):
                    self.tests.remove(test)
                    self.assign(target, expression)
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

    With `scan`, the plan runs once, so its first atom is not worth an index.
    """
    route = _Route(list(sources), list(tests), set(given))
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
        keyed = any(isinstance(term, Constant) or term in route.bound for term in start.atom.terms)
        option.read("Join" if keyed and not scan else "Scan", start)
        routes.append(_finish(option, statistics))
    return route.moves + min(routes, key=lambda option: option.cost).moves if routes else route.moves


def _ranked(route: _Route, statistics: Statistics) -> list[Source]:
    """The positive atoms that are left, best first."""

    def growth(source: Source) -> float:
        terms = source.atom.terms
        matches = statistics.matches(source.atom, source.arrangement, route.bound)
        if route.moves and not route.bound.intersection(variables(terms)):
            matches = max(matches, 1.1) ** 2  # a cross product pays only if it is tiny
        others: list[Atom | Comparison] = [
            *route.tests,
            *(other.atom for other in route.sources if other is not source),
        ]
        return matches * _PASSING ** sum(route.missing(other.terms) <= set(terms) for other in others)

    positives = [source for source in route.sources if not source.atom.negated]
    return sorted(positives, key=growth) if len(positives) > 1 else positives


def _finish(route: _Route, statistics: Statistics) -> _Route:
    route.close()
    while ranked := _ranked(route, statistics):
        best = ranked[0]
        new = route.missing(best.atom.terms)
        rivals = [
            source
            for source in ranked
            if route.missing(source.atom.terms) == new and route.bound.intersection(variables(source.atom.terms))
        ][:_MOST_BRANCHES]
        if route.cost or len(ranked) > 1:
            route.bindings *= statistics.matches(best.atom, best.arrangement, route.bound)
            route.cost += route.bindings
        if best in rivals and len(rivals) > 1:
            route = _branch(route, rivals)
        else:
            route.read("Join", best)
        route.close()
    return route


def _branch(route: _Route, rivals: list[Source]) -> _Route:
    options = []
    for first in rivals:
        option = route.fork()
        option.read("Join", first)
        option.filter()
        for other in rivals:
            if other is not first:
                option.read("Join", other)
        options.append(option)
    after = options[0]
    after.moves = [*route.moves, Branches([option.moves for option in options])]
    return after
