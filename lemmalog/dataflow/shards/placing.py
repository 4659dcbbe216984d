"""Adds to a plan the moves that take each binding to the rows that it needs.

A binding goes to the one shard that owns an atom's first value, if it has that value, and to all of them if not. It
stays where it is if that is the place, or if the atom has a replica.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import Enum

from lemmalog.dataflow.assembler import binds
from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.dataflow.kernels.exchange import ALL, LEADER, NEXT
from lemmalog.dataflow.planner import Branches, Move, Read, Send
from lemmalog.language.syntax import Atom, Constant, Term, Variable

Home = Term | int
"""The shard that owns the value of a term, or LEADER."""


class _Vague(Enum):
    EVERYWHERE = "Every shard has the same bindings, as when they all start a plan that has no seed."
    SOMEWHERE = "Each binding is on one shard."


def home_of(atom: Atom, table: Arrangement) -> Home:
    return atom.terms[0] if table.spread else LEADER


def place(moves: Sequence[Move], given: Iterable[Term], end: Home | None, shards: int, replicas: bool) -> list[Move]:
    """Each solution ends up at `end` or, if that is None, on any one shard."""
    trip = _Trip(shards, replicas, set(given), _Vague.EVERYWHERE)
    trip.take(moves)
    if end is None:
        trip.leave_everywhere()
    else:
        trip.go(end)
    return trip.moves


class _Trip:
    def __init__(self, shards: int, replicas: bool, bound: set[Term], at: Home | _Vague) -> None:
        self._shards, self._replicas, self._bound, self.at = shards, replicas, bound, at
        self.moves: list[Move] = []

    def take(self, moves: Sequence[Move]) -> None:
        for move in moves:
            if isinstance(move, Read):
                self._read(move)
            elif isinstance(move, Branches):
                self._branch(move)
            else:
                self.moves.append(move)
            self._bound |= binds(move)

    def go(self, home: Home) -> None:
        if self.at != home:
            self.moves.append(Send(home, sifting=self.at is _Vague.EVERYWHERE))
            self.at = home

    def leave_everywhere(self) -> None:
        if self.at is _Vague.EVERYWHERE:
            self.go(min((term for term in self._bound if isinstance(term, Variable)), key=repr, default=LEADER))

    def _read(self, read: Read) -> None:
        home = home_of(read.source.atom, read.source.arrangement)
        if replica := self._replica(read):
            read = replace(read, source=replace(read.source, arrangement=replica))
        elif read.kind == "Seed":
            self.at = home
        elif isinstance(home, int | Constant) or home in self._bound:
            self.go(home)
        elif read.kind == "Antijoin":  # in a goal's `!p(_, X)`, which no shard may have a row for
            self.leave_everywhere()
            self.moves += [read, Send(NEXT)] * (self._shards - 1)
            self.at = _Vague.SOMEWHERE
        else:
            self.moves += [] if self.at is _Vague.EVERYWHERE else [Send(ALL)]
            self.at = home
        self.moves.append(read)

    def _branch(self, branches: Branches) -> None:
        self.leave_everywhere()  # or two shards might choose differently for one binding
        firsts = [option[0] for option in branches.options if isinstance(option[0], Read)]
        homes = {home_of(read.source.atom, read.source.arrangement) for read in firsts if not self._replica(read)}
        tour = 0 if homes <= {self.at} else self._shards - 1
        start = _Vague.SOMEWHERE if tour else self.at
        trips = [_Trip(self._shards, self._replicas, set(self._bound), start) for _ in branches.options]
        for trip, option in zip(trips, branches.options, strict=True):
            trip.take(option)
        self.moves.append(Branches([trip.moves for trip in trips], tour))
        self.at = trips[0].at if all(trip.at == trips[0].at for trip in trips) else _Vague.SOMEWHERE

    def _replica(self, read: Read) -> Arrangement | None:
        is_settled = self._replicas and read.kind != "Seed" and not read.source.recursive
        return read.source.arrangement.replica if is_settled else None
