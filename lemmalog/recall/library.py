"""A space's search indexes. They are built for the first search, and follow the commits from then on.

A commit only leaves its changes here, and the next search takes them in. Whatever the indexes cannot follow, such as an
erasure, drops them whole.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from typing import Any

from lemmalog.dataflow.kernels import inspection
from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.dataflow.kernels.zset import ZSet
from lemmalog.memory.drafts import Episode, Observation
from lemmalog.names import episode_order, whole
from lemmalog.recall.episodes import Episodes
from lemmalog.recall.facts import ALWAYS, NEVER, TRIPLE, Facts, Spells
from lemmalog.recall.terms import Analyzer
from lemmalog.recall.vectors import Vectors
from lemmalog.space.space import Space
from lemmalog.values import Row

_OF_THE_PRELUDE = ("edge", "episode", "observation", "_vector")
_WRITABLE = (TRIPLE, "alias")  # which the prelude derives from edges, but which may have plain facts too
_LEAST_BACKLOG = 100_000

Change = tuple[str, ZSet | None, ZSet]
"""A relation, and the rows that it lost and gained."""


def library_of(space: Space) -> Library:
    """Up to date. Nothing may be prepared."""
    library, space.transactions.follower = space.transactions.follower, None  # in case this is interrupted
    if not isinstance(library, Library) or not library.is_usable(space):
        library = Library(space)
    library.catch_up()
    space.transactions.follower = library
    return library


def is_findable(row: Row) -> bool:
    """A row of numbers alone has nothing to be found by, and there may be millions."""
    return str in map(type, row) or not row


def whole_goal(space: Space, name: str) -> str:
    return whole(name, space.catalog.arity(name) or 0)


def _written_to(space: Space) -> dict[str, Arrangement]:
    catalog = space.catalog
    return {name: catalog.written[name] for name in _WRITABLE if name in catalog.written and catalog.prelude.source}


class Library:
    def __init__(self, space: Space) -> None:
        self._graph, self._prelude, self._unread = space.graph, space.catalog.prelude, space.unstored()
        self.analyzer = Analyzer()
        self.facts, self.episodes = Facts(self.analyzer, bool(self._prelude.source)), Episodes(self.analyzer)
        self.said: dict[str, set[Observation]] = {}
        """The observations of each episode that has any."""
        self._written = _written_to(space)
        self._vectors: dict[str, Vectors] = {}
        self._names: dict[str, None] = {}
        tables = (table for table in space.graph.tables.values() if self._is_wanted(table.relation.name))
        self._backlog: deque[Change] = deque((t.relation.name, None, space.graph.contents(t)) for t in tables)
        self._size = sum(rows.count for _, _, rows in self._backlog)
        self._waiting = 0

    def is_usable(self, space: Space) -> bool:
        return (self._unread, self._written) == (space.unstored(), _written_to(space)) and not self.facts.is_wasteful()

    def is_own(self, name: str) -> bool:
        """Whether a relation is the user's, and not private."""
        return not (" " in name or name[0] == "_" or name in self._prelude.arities or name in ("now", "mentions"))

    def is_searched(self, name: str) -> bool:
        """Whether a relation's rows are searched as they are."""
        return self.is_own(name) and name not in self._unread

    def spells(self, triple: Row) -> Spells:
        return self.settled(TRIPLE, triple, self.facts.spells(TRIPLE, triple))

    def settled(self, relation: str, row: Row, spells: Spells) -> Spells:
        """A fact's true spells, from those in the index.

        A plain fact of `current` or `alias` holds for all time. While its row is derived too, it can come and go
        without a change to follow. So the index has all their rows, and the claims decide.
        """
        if relation not in self._written:
            return spells
        edges = {spell: confidence for spell, confidence in spells.items() if spell not in (ALWAYS, NEVER)}
        confidence = spells.get(ALWAYS) or spells.get(NEVER)
        return edges | {ALWAYS: confidence} if confidence and self._is_claimed(relation, row) else edges

    def changes(self, changed: Iterable[Arrangement]) -> list[Change]:
        return [(t.relation.name, *self._graph.delta(t)) for t in changed if self._is_wanted(t.relation.name)]

    def follow(self, changes: list[Change]) -> bool:
        self._backlog += changes
        self._waiting += sum(10 + gained.count + (lost.count if lost else 0) for _, lost, gained in changes)
        return self._waiting < self._size + _LEAST_BACKLOG  # beyond which it is less work to start again

    def vectors(self, model: str) -> Vectors:
        if model not in self._vectors:
            vectors = self._vectors[model] = Vectors()
            for episode in self.episodes.all:
                vectors.add_episode(episode.text)
            for name in self._names:
                vectors.add_name(name)
        return self._vectors[model]

    def catch_up(self) -> None:
        while self._backlog:
            name, lost, gained = self._backlog.popleft()
            old: list[Any] = lost.rows(0, lost.count) if lost else []
            new: list[Any] = gained.rows(0, gained.count)
            self._size += len(new) - len(old) if lost else 0
            if self.is_searched(name) or name == "edge" or name in self._written:
                self._take_facts(name, old, zip(new, gained.confidences(0, gained.count), strict=True))
            elif name == "episode":
                self._take_episodes(new)
            elif name == "observation":
                self._take_observations(old, new)
            else:
                for model, text, data in new:
                    self.vectors(model).put(text, data)
        self._waiting = 0

    def _is_wanted(self, name: str) -> bool:
        built_in = name in self._written or (name in _OF_THE_PRELUDE and name in self._prelude.arities)
        return built_in or self.is_searched(name)

    def _is_claimed(self, relation: str, row: Row) -> bool:
        return bool(self._graph.probe(inspection.claims, self._written[relation], row))

    def _take_facts(self, name: str, old: list[Any], new: Iterable[tuple[Any, float]]) -> None:
        edges = name == "edge" and name in self._prelude.arities

        def split(row: Any) -> tuple[str, Any, Any] | None:
            if edges:  # which can be written as any plain fact
                return (TRIPLE, row[:3], row[3:]) if all(type(time) is int for time in row[3:]) else None
            return (name, row, ALWAYS) if is_findable(row) else None

        gone = list(filter(None, map(split, old)))
        for relation, row, spell in gone:
            for each in (ALWAYS, NEVER) if name in self._written else (spell,):
                self.facts.drop(relation, row, each)
        for row, confidence in new:
            if parts := split(row):
                relation, own, spell = parts
                derived = name in self._written and not self._is_claimed(name, row)
                self.facts.put(relation, own, NEVER if derived else spell, confidence)
                for value in own[::2] if relation == TRIPLE and self._prelude.source else ():
                    self._take_name(value)
        for relation, row, _ in gone:
            self.facts.settle(relation, row)

    def _take_name(self, value: object) -> None:
        if isinstance(value, str) and value not in self._names:
            self._names[value] = None
            for vectors in self._vectors.values():
                vectors.add_name(value)

    def _take_episodes(self, rows: list[Any]) -> None:
        for episode in sorted(map(Episode._make, rows), key=lambda episode: episode_order(episode.id)):
            self.episodes.add(episode)
            for vectors in self._vectors.values():
                vectors.add_episode(episode.text)

    def _take_observations(self, old: list[Any], new: list[Any]) -> None:
        for each in map(Observation._make, old):
            self.said[each.episode].discard(each)
        for each in map(Observation._make, new):
            self.said.setdefault(each.episode, set()).add(each)
