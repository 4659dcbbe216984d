"""One group of a timeline: its events in order, and the spells that they make.

An event starts a spell of its value, which stops the spell before it, or else ends a spell of its value. Only the state
after the last event of a second counts, so no spell is empty, and no two of one value touch.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right, insort
from operator import itemgetter
from typing import Any

from lemmalog.limits import FOREVER

Event = tuple[int, int, int, bool, Any, int, int]
"""Time, order, 0 unless it is an end, whether the value is text, the value, the argument of `earliest`, and cost."""

Spell = tuple[int, int, Any, int, int]
"""Start, stop and value, and the least argument and the least cost among the events that say so during it."""

_FIRST, _SECOND = itemgetter(0), itemgetter(1)
_FEW = 16


class Spells:
    def __init__(self, events: list[Event]) -> None:
        self.events = sorted(events)
        self.spells = _sweep(self.events, FOREVER)

    def update(self, lost: list[Event], gained: list[Event]) -> tuple[list[Spell], list[Spell]]:
        """Returns the spells around the change, as they were and as they are."""
        if len(lost) + len(gained) > _FEW:
            self.events = sorted([*set(self.events).difference(lost), *gained])
        else:
            for event in lost:
                del self.events[bisect_left(self.events, event)]
            for event in gained:
                insort(self.events, event)
        spells = self.spells
        first, last = min(lost + gained)[0], max(lost + gained)[0]
        after = bisect_right(spells, last, key=_FIRST)
        if after and len(gained) == 1 and not lost:  # to say again what holds takes no sweep, however long it has held
            at, _, ends, _, value, argument, cost = gained[0]
            old = spells[after - 1]
            if not ends and at < old[1] and value == old[2]:
                spells[after - 1] = old[0], old[1], value, min(old[3], argument), min(old[4], cost)
                return [old], [spells[after - 1]]
        # From the spell that reaches the change to the first that starts after it, which no change can alter.
        before = bisect_left(spells, first, key=_SECOND)
        start = min(first, spells[before][0]) if before < len(spells) else first
        stop = spells[after][1] if after < len(spells) else FOREVER
        were = spells[before : after + 1]
        are = _sweep(self.events[bisect_left(self.events, (start,)) : bisect_left(self.events, (stop,))], stop)
        spells[before : after + 1] = are
        return were, are


def _sweep(events: list[Event], stop: int) -> list[Spell]:
    spells = []
    holder = state = None  # the value of the open spell, and the value after the events so far
    start = least = best = 0
    position = 0
    for number, event in enumerate(events):
        if not event[2]:
            state = event[4]
        elif state == event[4]:
            state = None
        if number + 1 < len(events) and events[number + 1][0] == event[0]:
            continue
        if state != holder:
            if holder is not None:
                spells.append((start, event[0], holder, least, best))
            holder, start, least, best = state, event[0], FOREVER, FOREVER
        for said in events[position : number + 1]:
            if not said[2] and said[4] == holder:
                least, best = min(least, said[5]), min(best, said[6])
        position = number + 1
    if holder is not None and start < stop:
        spells.append((start, stop, holder, least, best))
    return spells
