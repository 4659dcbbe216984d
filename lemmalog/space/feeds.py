"""Subscriptions: what each watches, and the updates that wait for it.

A goal that is a whole relation is watched where it is stored. Any other becomes a rule, whose head is its view.
Subscribers pull. Nothing here waits for one, and one that falls too far behind gets a snapshot instead.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.dataflow.kernels.symbols import Symbols
from lemmalog.dataflow.kernels.zset import ZSet
from lemmalog.dataflow.lowering import lower
from lemmalog.errors import LimitError
from lemmalog.language.inline import inline
from lemmalog.language.normal import normalize
from lemmalog.language.syntax import Atom, Operation, Relation, Rule, Term, terms_of, variables
from lemmalog.limits import MAX_ARITY
from lemmalog.results import ADDED, CLEARED, RETRACTED
from lemmalog.space.sources import Unit

_PART_BYTES = 500


@dataclass
class View:
    """One goal of a subscription. `relation` holds its answers once `rules` are in the graph."""

    relation: Relation
    rules: Sequence[Rule]
    name: str | None
    """The relation, if the goal is a single atom."""
    reads: Sequence[str]

    @classmethod
    def of(cls, goal: Rule, constants: Mapping[Term, Term], inlined: Mapping[str, Rule]) -> View:
        """`constants` has the values of `bind`."""
        single = goal.positives[0] if len(goal.positives) == len(goal.atoms) == 1 and not goal.comparisons else None
        goal = inline(goal, inlined)
        reads = [atom.name for atom in goal.atoms]
        if single and single.terms == goal.head.terms and single.name not in inlined:
            return cls(single.relation, (), single.name, reads)
        goal, shared = _share(replace(goal, text=f"the subscription to {goal.text}"), constants)
        own = _named(goal.substitute(constants))
        return cls(own.head.relation, [*shared, *lower(normalize(own))], single.name if single else None, reads)


def _named(goal: Rule) -> Rule:
    body = ", ".join(map(str, (*goal.atoms, *goal.comparisons)))
    return replace(goal, head=replace(goal.head, name=f"answers to {goal.head} :- {body}"))


def _share(goal: Rule, constants: Mapping[Term, Term]) -> tuple[Rule, list[Rule]]:
    """Let the subscriptions to a join that differ only in `bind` share it, with their values as one more atom.

    Otherwise a change of an atom without those values would run the plan of each. Returns a goal for one's own rows.
    """
    computed = variables(term for term in terms_of([*goal.atoms, *goal.comparisons]) if isinstance(term, Operation))
    joined = (term for term in terms_of(goal.positives) if term in constants and term not in computed)
    given = tuple(dict.fromkeys(joined))
    if all(not set(given).isdisjoint(atom.terms) for atom in goal.atoms):
        return goal, []
    if not given or len(given) + len(goal.head.terms) > MAX_ARITY:
        return goal, []
    goal = goal.substitute({term: value for term, value in constants.items() if term not in given})
    wanted = Atom(f"parameters {', '.join(map(str, given))} of {_named(goal).head.name}", given)
    head = replace(goal.head, terms=(*given, *goal.head.terms))
    join = _named(replace(goal, head=head, atoms=(wanted, *goal.atoms)))
    own = Rule(wanted, (), (), goal.text).substitute(constants)
    return Rule(goal.head, (join.head,), (), goal.text), [own, *lower(normalize(join))]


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
    changed: Iterable[Arrangement], symbols: Symbols, dropped: Sequence[str], only: Feed | None = None
) -> dict[Feed, list[Part]]:
    """What a propagated transaction means to each feed. A goal over a `dropped` relation is cleared."""
    parts: dict[Feed, list[Part]] = {}
    for table in changed:
        if table.watcher:
            lost, gained = table.delta(symbols)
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


def snapshot(epoch: int, tables: Sequence[Arrangement], symbols: Symbols) -> Entry:
    cleared = [Part(CLEARED, position, None) for position in range(len(tables))]
    return Entry(epoch, cleared + [Part(ADDED, position, t.contents(symbols)) for position, t in enumerate(tables)])
