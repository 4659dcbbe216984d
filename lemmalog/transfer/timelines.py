"""The edges of a snapshot, as the observations that give the same timeline here.

An edge starts with an observation for each of its episodes. It gets an `end` only if no successor stops it, so that
retracting a successor brings it back, as it would had it been observed here. Episodes are never replayed: one is
read only to find where an edge came from, when the original overwrote that.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from lemmalog.errors import DataError
from lemmalog.limits import FOREVER
from lemmalog.memory import lines
from lemmalog.times import show_time
from lemmalog.transfer.snapshots import DAMAGED, Fact, Snapshot
from lemmalog.values import Triple, Value

# The order of observations within one second.
_END, _EMPTY, _EMPTY_END, _CLOSED, _OPEN = range(5)


@dataclass
class Edge:
    line: int
    triple: Triple
    start: int
    stop: int
    asserted: int
    confidence: float
    sources: list[str]


class Event(NamedTuple):
    """An observation. Its episode is `""` if the snapshot does not tell."""

    at: int
    rank: int
    line: int
    triple: Triple
    episode: str
    recorded: int
    confidence: float

    @property
    def ends(self) -> bool:
        return self.rank in (_END, _EMPTY_END)


class Timelines:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        merged: dict[tuple[Triple, int, int], Edge] = {}
        for edge in (self._edge(fact) for fact in snapshot.facts if fact.relation == "edge"):
            if (first := merged.setdefault((edge.triple, edge.start, edge.stop), edge)) is not edge:
                snapshot.repair(edge.line, "duplicate edge", f"{_show(edge)} is merged with line {first.line}")
                first.confidence = max(first.confidence, edge.confidence)
                first.asserted = min(first.asserted, edge.asserted)
                first.sources = list(dict.fromkeys(first.sources + edge.sources))
        self._slots: dict[tuple[Value, ...], list[Edge]] = defaultdict(list)
        self._triples: dict[Triple, list[Edge]] = defaultdict(list)
        self.edges = list(merged.values())
        for edge in self.edges:
            self._slots[edge.triple[:2]].append(edge)
            self._triples[edge.triple].append(edge)

    def current(self) -> set[Triple]:
        """In the original, by its own clock."""
        return {edge.triple for edge in self.edges if edge.start <= self._snapshot.now < edge.stop}

    def events(self, exclusive: Collection[str]) -> list[Event]:
        starts = {(edge.triple[:2], edge.start) for edge in self.edges if edge.start != edge.stop}
        events: list[Event] = []
        for edge in self.edges:
            replaced = edge.triple[1] in exclusive and (edge.triple[:2], edge.stop) in starts
            events += self._events(edge, replaced)
        return sorted(events, key=lambda event: event[:3])

    def explain(self, triple: Triple, current: bool, now: int) -> str:
        """Why a triple is `current` here, or is not, unlike in the original."""
        own, then = self._triples[triple], self._snapshot.now
        clocks = f"the snapshot's clock was at {show_time(then)}, and this one is at {show_time(now)}"
        if current and any(edge.stop < edge.start <= now for edge in own):
            return "a backdated update had closed it before it began, and here timestamps decide"
        if current or not any(edge.start <= now < edge.stop for edge in own):
            return clocks
        rivals = [edge for edge in self._slots[triple[:2]] if edge.triple != triple and edge.start <= now]
        if rival := max(rivals, key=lambda edge: (edge.start, edge.line), default=None):
            return f"`{triple[1]}` is exclusive, and {_show(rival)} is the latest, of {show_time(rival.start)}"
        return "another of its edges ends it"

    def _events(self, edge: Edge, replaced: bool) -> Iterator[Event]:
        snapshot, start, stop = self._snapshot, edge.start, edge.stop
        rank = _EMPTY if start == stop else _OPEN if stop == FOREVER else _CLOSED
        if stop < start:
            detail = f"{_show(edge)} ended at {stop}, before it began; it now holds from {start} until a later value"
            snapshot.repair(edge.line, "inverted interval", detail)
        elif stop == start:
            detail = f"{_show(edge)} was replaced within its second; it stays in the history, and has no edge"
            snapshot.repair(edge.line, "empty interval", detail)
        episodes = edge.sources or [""]
        for position, episode in enumerate(episodes):
            said = snapshot.episodes[episode].at if position else start
            at = said if start < said < stop and said <= snapshot.now else start
            yield Event(at, rank, edge.line, edge.triple, episode, edge.asserted, edge.confidence)
        if start <= stop < FOREVER and not replaced:
            others = self._triples[edge.triple]
            if not any(other.start <= stop < other.stop for other in others):
                rank = _EMPTY_END if start == stop else _END
                yield Event(stop, rank, edge.line, edge.triple, episodes[-1], edge.asserted, edge.confidence)

    def _edge(self, fact: Fact) -> Edge:
        snapshot = self._snapshot
        match fact.row:
            case (subject, relation, object_, int(start), int(stop), int(asserted)) if start < FOREVER:
                times = (snapshot.seconds(time, fact.line) for time in (start, stop, min(asserted, FOREVER - 1)))
                start, stop, asserted = times
            case _:
                raise DataError("an edge is not a subject, a relation, an object and three times", DAMAGED, fact.line)
        sources = [source for source in fact.sources if source in snapshot.episodes]
        sources.sort(key=lambda source: int(source[2:]))
        edge = Edge(fact.line, (subject, str(relation), object_), start, stop, asserted, fact.confidence, sources)
        if not sources or len(sources) < len(fact.sources):
            self._find_source(edge, [source for source in fact.sources if source not in sources])
        return edge

    def _find_source(self, edge: Edge, strangers: list[str]) -> None:
        outcome = "its episodes stay"
        if not edge.sources:
            outcome = "it is credited to a new episode"
            if found := self._stated.get((edge.triple, edge.start)):
                edge.sources = [found[0]]
                edge.confidence = found[1] if "superseded" in strangers else edge.confidence
                outcome = f"it is credited to {found[0]}, which states it, with the confidence {edge.confidence}"
        had = f"the source `{', '.join(strangers)}`, which is no episode" if strangers else "no source"
        self._snapshot.repair(edge.line, "source", f"{_show(edge)} had {had}; {outcome}")

    @cached_property
    def _stated(self) -> dict[tuple[Triple, int], tuple[str, float]]:
        return {
            (said.triple, episode.at): (name, said.confidence)
            for name, episode in reversed(self._snapshot.episodes.items())
            for said in lines.read(episode.text).statements
        }


def _show(edge: Edge) -> str:
    return f"`{lines.show(*edge.triple)}`"
