"""The agent memory in plain Python: what was said, and what follows from it, worked out second by second.

All times lie in `SECONDS`. As in the evaluator, a relation is a dict from rows to confidences.
"""

import itertools
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from .evaluator import improve
from .model import Space
from .values import FOREVER

SECONDS = range(64)
DEFAULTS = {"works_at": "exclusive", "status": "exclusive", "tag": "multivalued", "alias_of": "multivalued"}
POLICIES = ["exclusive", "multivalued", "escalating"]


class Said(NamedTuple):
    triple: tuple
    at: int
    ends: bool
    confidence: float
    episode: str
    recorded: int
    withdrawn: int = FOREVER


class Edge(NamedTuple):
    triple: tuple
    start: int
    stop: int
    members: list

    @property
    def confidence(self):
        return max(each.confidence for each in self.members)

    @property
    def asserted(self):
        return min(each.recorded for each in self.members)


@dataclass(frozen=True)
class Memory:
    now: int
    said: tuple = ()  # in order of arrival
    episodes: int = 0
    plain: Space = field(default_factory=Space)  # policies, aliases that are written as facts, and the user's own

    def say(self, statements, ts=None, ends=False):
        """A statement is a triple and a confidence."""
        at, episode = self.now if ts is None else ts, f"ep{self.episodes + 1}"
        said = (Said(each[:3], at, ends, each[3], episode, self.now) for each in statements)
        return replace(self, said=(*self.said, *said), episodes=self.episodes + 1)

    def effects(self, statements, ts=None):
        """How many statements are added, updated and noop, and the triples that they supersede."""
        counts, superseded = Counter(), []
        for number, (subject, relation, value, _) in enumerate(statements):
            held = self.say(statements[:number], ts).holding(self.now if ts is None else ts)
            rivals = [each for each in held if each[:2] == (subject, relation) and self.policy(relation) == "exclusive"]
            kind = "noop" if (subject, relation, value) in held else "updated" if rivals else "added"
            counts[kind] += 1
            superseded += rivals * (kind == "updated")
        return counts, superseded

    def retract(self, triples, ts=None):
        wrong = {number for triple in triples for number in self.mistakes(triple, ts)}
        said = (each._replace(withdrawn=self.now) if number in wrong else each for number, each in enumerate(self.said))
        return replace(self, said=tuple(said))

    def mistakes(self, triple, ts):
        """The positions of what `retract` withdraws: the observations of some stretch of time, and the ends in it."""
        edges = [edge for edge in self.edges if edge.triple == triple]
        if ts is None:
            stops, stop = [-1, *(edge.stop for edge in edges if edge.stop <= self.now)], FOREVER
            withdrawn = (each for each in self.said if each.triple == triple and each.withdrawn != FOREVER)
            later = len(stops) <= len(edges) or any(not each.ends and each.at >= stops[-1] for each in withdrawn)
            start = stops[-1] if later or len(stops) == 1 else stops[-2]
        else:
            start, stop = next(((edge.start, edge.stop) for edge in edges if edge.start <= ts < edge.stop), (0, 0))
        live = {n: each for n, each in enumerate(self.said) if each.triple == triple and each.withdrawn == FOREVER}
        starts = [number for number, each in live.items() if not each.ends and start <= each.at < stop]
        return starts and starts + [number for number, each in live.items() if each.ends and start < each.at <= stop]

    def seen(self, valid_at=None, known_at=None):
        said = self.said
        if known_at is not None:
            known = (each for each in said if each.recorded <= known_at)
            said = tuple(each._replace(withdrawn=FOREVER) if each.withdrawn > known_at else each for each in known)
        return replace(self, now=self.now if valid_at is None else valid_at, said=said)

    def policy(self, relation):
        declared = [policy for policy in POLICIES if (relation,) in self.plain.facts.get(policy, ())]
        return declared[0] if declared else DEFAULTS.get(relation, "escalating")

    @cached_property
    def edges(self):
        """In order of time, for each triple."""
        live = sorted((each for each in self.said if each.withdrawn == FOREVER), key=lambda each: each.at)
        held, seconds = set(), defaultdict(list)
        for second in SECONDS:
            for each in (each for each in live if each.at == second):
                if each.ends:
                    held.discard(each.triple)
                    continue
                if self.policy(each.triple[1]) == "exclusive":
                    held = {triple for triple in held if triple[:2] != each.triple[:2]}
                held.add(each.triple)
            for triple in held:
                seconds[triple].append(second)
        edges = []
        for triple, own in seconds.items():
            starts = [second for second in own if second - 1 not in own]
            stops = [second + 1 if second + 1 in SECONDS else FOREVER for second in own if second + 1 not in own]
            for start, stop in zip(starts, stops, strict=True):
                members = [each for each in live if each.triple == triple and not each.ends and start <= each.at < stop]
                edges.append(Edge(triple, start, stop, members))
        return edges

    def holding(self, second):
        return {edge.triple: edge for edge in self.edges if edge.start <= second < edge.stop}

    def history(self, entity):
        """Each observation that names the entity, with its status and when its edge stops."""
        for each in sorted(self.said, key=lambda each: each.at):
            if entity not in each.triple[::2]:
                continue
            if each.withdrawn != FOREVER or each.ends:
                yield each, "end" if each.withdrawn == FOREVER else "withdrawn", None
                continue
            edge = self.holding(each.at).get(each.triple)  # none if it was overruled within its second
            stop = edge.stop if edge else each.at
            status = "past" if not edge or stop <= self.now else "future" if each.at > self.now else "current"
            yield each, status, None if stop == FOREVER else stop

    @cached_property
    def prelude(self):
        """The relations of the timeline, with their confidences."""
        return {
            "edge": {(*edge.triple, edge.start, edge.stop, edge.asserted): edge.confidence for edge in self.edges},
            "current": {triple: edge.confidence for triple, edge in self.holding(self.now).items()},
            "believed": {
                (*edge.triple, second): edge.confidence
                for edge in self.edges
                for second in SECONDS[max(edge.start, edge.asserted) : edge.stop]
            },
            "now": {(self.now,): 1.0},
        }

    @cached_property
    def aliases(self):
        """The relations that aliases and conflicts give. Only `alias` and `current_canon` have confidences."""
        current, alias = self.prelude["current"], dict(self.plain.facts.get("alias", {}))
        for edge in self.edges:
            name, relation, canonical = edge.triple
            if relation == "alias_of" and self.now < edge.stop and name != canonical:
                improve(alias, (name, canonical), edge.confidence)
        links = [(name, canonical) for name, canonical in alias if name != canonical]
        canonicals = Counter(name for name, _ in links)
        conflicts = {name for name, count in canonicals.items() if count > 1 or any(name == to for _, to in links)}
        renamed = {name: canonical for name, canonical in links if name not in conflicts}
        entities = set(itertools.chain(*current))

        groups = {name: {name} for name in itertools.chain(*alias)}
        usable = [(name, canonical) for name, canonical in alias if canonicals[name] < 2]
        for name, canonical in usable:
            merged = groups[name] | groups[canonical]
            groups |= dict.fromkeys(merged, merged)

        canon = {}
        for (subject, relation, value), confidence in current.items():
            mapped = [name for name in (subject, value) if name in renamed]
            for name in mapped:
                confidence *= alias[name, renamed[name]]
            if not mapped or relation != "alias_of":
                improve(canon, (renamed.get(subject, subject), relation, renamed.get(value, value)), confidence)

        values = Counter(triple[:2] for triple in current)
        contested = {each for each in current if values[each[:2]] > 1 and self.policy(each[1]) == "escalating"}
        return {
            "alias": alias,
            "aliased": {(name,) for name in canonicals},
            "alias_conflict": {(name,) for name in conflicts},
            "entity": {(name,) for name in entities},
            "maps_to": set(({name: name for name in entities} | renamed).items()),
            "same_as": {(name, name) for name in entities}
            | {(name, other) for name in itertools.chain(*usable) for other in groups[name]},
            "current_canon": canon,
            "escalation": contested | {(name, "alias_of", to) for name, to in alias if name in conflicts},
        }
