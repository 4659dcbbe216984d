"""Derived facts as they were at another time. The index has only today's, so each relation is read whole, once."""

import heapq
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from operator import itemgetter

from lemmalog.errors import LimitError
from lemmalog.recall.facts import ALWAYS, Ranked
from lemmalog.recall.library import Library, is_findable, whole_goal
from lemmalog.space.readers import Viewpoint
from lemmalog.space.space import Space
from lemmalog.values import Row, Value

_PAGE = 10_000


def timed_relations(space: Space, library: Library) -> list[str]:
    """Those that are searched, and depend on the clock."""
    return sorted(filter(library.is_searched, space.catalog.program.dependents(["now"])))


def rank(
    space: Space,
    library: Library,
    names: Iterable[str],
    question: str,
    boosts: Mapping[Value, float],
    at: int,
    size: int,
    warnings: list[str],
) -> list[Ranked]:
    """The best rows of these relations. In place of BM25, a row has its share of the weight of the question's terms."""
    asked = frozenset(library.analyzer.asked(question))

    @cache
    def terms(value: Value) -> frozenset[str]:
        return asked.intersection(library.analyzer.terms(str(value)))

    @cache
    def weight(own: frozenset[str]) -> float:
        return sum(map(library.facts.idf, own))

    found, total = [], {term for term in asked if library.facts.has(term)}
    for name in names if asked or boosts else ():
        for row, confidence in _rows(space, name, at, warnings):
            own, boost = terms(name).union(*map(terms, row)), sum(map(boosts.__getitem__, boosts.keys() & row))
            if (own or boost) and is_findable(row):
                found.append((own, boost, confidence, name, row))
                total |= own
    whole = weight(frozenset(total)) or 1
    scored = ((weight(own) / whole + boost, confidence, name, row) for own, boost, confidence, name, row in found)
    best = heapq.nlargest(size, scored, key=itemgetter(0, 1))
    return [Ranked(name, row, {ALWAYS: confidence}, score) for score, confidence, name, row in best]


def timeless(space: Space, names: set[str], at: int) -> list[str]:
    """A warning for each input of these relations that keeps no history."""
    with space.reading(names, Viewpoint(at)) as reader:
        return reader.warnings(names)


def left_out(name: str, error: LimitError) -> str:
    return f"`{name}` is left out: {error.cause}"


def _rows(space: Space, name: str, at: int, warnings: list[str]) -> Iterator[tuple[Row, float]]:
    try:
        found = space.query(whole_goal(space, name), None, Viewpoint(at)).rows
    except LimitError as error:
        warnings.append(left_out(name, error))
        return
    for start in range(0, found.count, _PAGE):
        yield from zip(found.rows(start, start + _PAGE), found.confidences(start, start + _PAGE), strict=True)
