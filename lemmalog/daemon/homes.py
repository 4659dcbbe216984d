"""Which worker holds which space, how busy each is, and which spaces should move, leave or come back.

A *load* is the share of recent time for which a worker was at work, as the gateway sees it.
"""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice

from lemmalog.daemon.seats import Seat
from lemmalog.limits import FOREVER

_KEPT_PER_SECOND = 0.6  # of a load
_CROWDED, _WORTH_MOVING = 0.6, 0.15
_SETTLING_SECONDS = 3


@dataclass(eq=False)
class Home:
    """A name keeps its home while that worker may hold the space, so that two workers never open one file."""

    seat: Seat
    used: float = field(default_factory=time.monotonic)
    settled: float = field(default_factory=time.monotonic)
    """When it came here, or last declined to move."""
    loaded: bool = False
    roster: Sequence[Seat] = ()
    """The seats for the other shards, in turn, before its own."""
    told: bool = False
    """Whether its worker has the roster, and all in it live."""
    counted: Sequence[Seat] = ()
    """The seats whose totals have it."""
    worked: float = 0.0
    load: float = 0.0
    lobby: Seat | None = None
    """While it is asked to unload, the requests that wait for the outcome."""


class Homes:
    def __init__(self, seats: Sequence[Seat]) -> None:
        self._seats = seats
        self.shards: dict[str, int] = {}
        """Of each space that exists."""
        self.due: dict[str, int] = {}
        """The second at which each of some spaces is to be loaded, though nobody asks for it."""
        self.all: dict[str, Home] = {}
        self._measured = time.monotonic()
        self._crowded_since: dict[Seat, float] = {}
        self._loads, self._held = dict.fromkeys(seats, 0.0), Counter[Seat]()

    def rank(self) -> list[Seat]:
        """The seats that have a worker, least busy first. Among those that are about as busy, fewest shards first."""
        seats = (seat for seat in self._seats if seat.worker)
        return sorted(seats, key=lambda seat: (round(3 * self._load(seat)), self._held[seat]))

    def enter(self, name: str, seat: Seat) -> Home:
        home = self.all[name] = Home(seat, counted=[seat])
        self._held[seat] += 1
        return home

    def leave(self, name: str) -> None:
        if home := self.all.pop(name, None):
            for seat in home.counted:
                self._held[seat] -= 1
                self._loads[seat] -= home.load

    def seats_of(self, name: str) -> list[Seat]:
        """That of each shard."""
        home = self.all[name]
        return [home.seat, *islice(cycle([*home.roster, home.seat]), self.shards.get(name, 1) - 1)]

    def schedule(self, name: str, due: int) -> None:
        if due != FOREVER:
            self.due[name] = due

    def take_due(self) -> list[str]:
        names = [name for name, due in self.due.items() if due <= time.time()]
        for name in names:
            del self.due[name]
        return [name for name in names if name in self.shards]

    def vacate(self, seat: Seat, durable: bool) -> None:
        """Its worker has died. The spaces that it had any of are loaded again, so that their clocks go on."""
        for name, home in list(self.all.items()):
            is_hit = seat in self.seats_of(name)
            if is_hit and home.loaded:
                self.schedule(name, 0)
            if seat in home.roster:
                home.roster, home.told = [] if is_hit else [other for other in home.roster if other is not seat], False
            if home.seat is seat:
                self.leave(name)
                if not durable:
                    self.shards.pop(name, None)

    def measure(self) -> None:
        now = time.monotonic()
        seconds, self._measured = now - self._measured, now
        kept = _KEPT_PER_SECOND**seconds
        self._loads, self._held = dict.fromkeys(self._seats, 0.0), Counter()
        for name, home in self.all.items():
            home.load, home.worked = kept * home.load + (1 - kept) * min(home.worked / seconds, 1), 0
            home.counted = self.seats_of(name)
            for seat in home.counted:
                self._loads[seat] += home.load
                self._held[seat] += 1
        crowded = (seat for seat in self._seats if seat.worker and self._load(seat) > _CROWDED)
        self._crowded_since = {seat: self._crowded_since.get(seat, now) for seat in crowded}

    def idle(self, seconds: float) -> list[str]:
        unused = [name for name, home in self.all.items() if home.used < self._measured - seconds]
        asked = {request.header.space for seat in self._seats for request in seat.pending.values()} if unused else ()
        return [name for name in unused if name not in asked]

    def crowding(self) -> Iterator[tuple[str, float]]:
        """A space that would be better off on another worker, with the seconds for which that has been so."""
        if not self._crowded_since:
            return
        least, settled = self._load(self.rank()[0]), self._measured - _SETTLING_SECONDS
        for name, home in sorted(self.all.items(), key=lambda item: item[1].settled):
            is_free = home.settled < settled and not home.lobby and self.shards.get(name) == 1
            rest = self._load(home.seat) - home.load
            if is_free and home.seat in self._crowded_since and min(home.load, rest - least) > _WORTH_MOVING:
                yield name, self._measured - self._crowded_since[home.seat] + _SETTLING_SECONDS
                return

    def _load(self, seat: Seat) -> float:
        return max(self._loads[seat], seat.is_stuck())
