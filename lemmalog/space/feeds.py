"""Subscriptions: what each watches, and the updates that wait for it.

Subscribers pull. Nothing here waits for one, and one that falls too far behind gets a snapshot instead.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lemmalog.dataflow.graph import Graph
from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.dataflow.kernels.zset import ZSet
from lemmalog.errors import LimitError
from lemmalog.language.syntax import Rule
from lemmalog.results import ADDED, CLEARED, RETRACTED
from lemmalog.space.sources import Unit
from lemmalog.space.views import View

_PART_BYTES = 500


class Part(NamedTuple):
    """Events of one kind for the goal at one position of a subscription."""

    kind: int
    goal: int
    rows: ZSet | None


class Entry(NamedTuple):
    """An update, still encoded."""

    epoch: int
    parts: list[Part]

    def size(self) -> int:
        return sum(_PART_BYTES + (rows.footprint if rows else 0) for _, _, rows in self.parts)


@dataclass(eq=False)
class Feed:
    """The space's side of a subscription. `stale` means that it needs a snapshot before anything else."""

    views: Sequence[View]
    warnings: list[str]
    capacity: int
    wake: Callable[[], object]
    stale: bool = False
    error: LimitError | None = None
    """Why the space has ended it."""
    _stale_from: int = 0
    entries: deque[Entry] = field(default_factory=deque)
    _waiting: int = 0
    _largest: int = 0

    def names(self) -> list[str]:
        return [name for view in self.views for name in view.reads]

    def rules(self) -> list[Rule]:
        return [rule for view in self.views for rule in view.rules]

    def units(self) -> list[Unit]:
        return [Unit(view.relation.name, view.reads, view.rules) for view in self.views]

    def lag(self, epoch: int) -> int:
        """The number of epochs since the oldest that the subscriber has yet to take."""
        if not (self.entries or self.stale):
            return 0
        return epoch + 1 - (self.entries[0].epoch if self.entries else self._stale_from or epoch + 1)

    def put(self, entry: Entry) -> None:
        if self.stale:
            return
        self.entries.append(entry)
        self._waiting += (size := entry.size())
        self._largest = max(self._largest, size)
        if self._waiting - self._largest > self.capacity:  # one large epoch does not make a subscriber slow
            self.fall_behind()
        self.wake()

    def fall_behind(self) -> None:
        self._stale_from = self.entries[0].epoch if self.entries else 0
        self.entries.clear()
        self.stale, self._waiting, self._largest = True, 0, 0

    def take(self) -> Entry | None:
        if not self.entries:
            return None
        entry = self.entries.popleft()
        self._waiting -= entry.size()
        self._largest = min(self._largest, self._waiting)
        return entry


def watch(feed: Feed, tables: Iterable[Arrangement]) -> None:
    """`Arrangement.watcher` is the set of feeds, and positions in them, that watch it."""
    for position, table in enumerate(tables):
        table.watcher = table.watcher or {}
        table.watcher[feed, position] = None


def unwatch(feed: Feed, tables: Iterable[Arrangement]) -> None:
    for position, table in enumerate(tables):
        del table.watcher[feed, position]


def changes(
    changed: Iterable[Arrangement], graph: Graph, dropped: Sequence[str], only: Feed | None = None
) -> dict[Feed, list[Part]]:
    """What a propagated transaction means to each feed. A goal over a `dropped` relation is cleared."""
    parts: dict[Feed, list[Part]] = {}
    for table in changed:
        if table.watcher:
            lost, gained = graph.delta(table)
            for feed, position in table.watcher:
                if feed.stale or only not in (None, feed):
                    continue
                if lost.count:
                    cleared = feed.views[position].name in dropped
                    part = Part(CLEARED, position, None) if cleared else Part(RETRACTED, position, lost)
                    parts.setdefault(feed, []).append(part)
                if gained.count:
                    parts.setdefault(feed, []).append(Part(ADDED, position, gained))
    for own in parts.values():
        own.sort(key=lambda part: (part.kind, part.goal))
    return parts


def snapshot(epoch: int, tables: Sequence[Arrangement], graph: Graph) -> Entry:
    cleared = [Part(CLEARED, position, None) for position in range(len(tables))]
    return Entry(epoch, cleared + [Part(ADDED, position, graph.contents(t)) for position, t in enumerate(tables)])
