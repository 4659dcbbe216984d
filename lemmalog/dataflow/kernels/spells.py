"""One group of a timeline: its events in order, and the spells that they make.

An event starts a spell of its value, which stops the spell before it, or else ends a spell of its value. Only the state
after the last event of a second counts, so no spell is empty, and no two of one value touch.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right, insort
from operator import itemgetter
from typing import Any

import cython

from lemmalog.limits import FOREVER

Event = tuple[int, int, int, bool, Any, int, int]
"""Time, order, 0 unless it is an end, whether the value is text, the value, the argument of `earliest`, and cost."""

Spell = tuple[int, int, Any, int, int]
"""Start, stop and value, and the least argument and the least cost among the events that say so during it."""

_FIRST, _SECOND = itemgetter(0), itemgetter(1)
_BY_VALUE, _ARGUMENT, _COST = itemgetter(2, 3, 4, 0, 1, 5, 6), itemgetter(5), itemgetter(6)
_FEW = 16


def sweep(events: list[Event]) -> list[Spell]:
    """All spells of a few events."""
    events.sort()
    spells = []
    number: cython.Py_ssize_t
    for start, stop, holder, first, end in _reigns(events, 0, len(events), FOREVER):
        argument = cost = FOREVER
        for number in range(first, end):
            _, _, ends, _, value, own_argument, own_cost = events[number]
            if not ends and value == holder:
                argument, cost = min(argument, own_argument), min(cost, own_cost)
        spells.append((start, stop, holder, argument, cost))
    return spells


@cython.cfunc
def _reigns(events: list[Event], position: cython.Py_ssize_t, end: cython.Py_ssize_t, stop: Any) -> list[Any]:
    """For a range of the events, if nothing holds before: each spell's start, stop and value, and its own range."""
    reigns: list[Any] = []
    holder = None
    first: cython.Py_ssize_t = position
    number: cython.Py_ssize_t
    while position < end:
        at = events[position][0]
        following: cython.Py_ssize_t = position + 1
        if following < end and events[following][0] == at:
            following = bisect_left(events, (at + 1,), following, end)
        state, ended = holder, []
        for number in range(following - 1, position - 1, -1):  # back to the last start of this second
            if not events[number][2]:
                state = events[number][4]
                break
            ended.append(events[number][4])
        if state in ended:
            state = None
        if state != holder:
            if holder is not None:
                reigns.append((events[first][0], at, holder, first, position))
            holder, first = state, position
        position = following
    if holder is not None:
        reigns.append((events[first][0], stop, holder, first, end))
    return reigns


class Spells:
    """For a large group, where a change must not visit the events that it leaves alone."""

    def __init__(self, events: list[Event]) -> None:
        self.events = sorted(events)
        self.by_value = sorted(map(_BY_VALUE, events))
        self.spells = self._sweep(-FOREVER - 1, FOREVER)

    def update(self, lost: list[Event], gained: list[Event]) -> tuple[list[Spell], list[Spell]]:
        """Returns the spells around the change, as they were and as they are."""
        _replace(self.events, lost, gained)
        _replace(self.by_value, list(map(_BY_VALUE, lost)), list(map(_BY_VALUE, gained)))
        spells = self.spells
        first, last = min(lost + gained)[0], max(lost + gained)[0]
        after = bisect_right(spells, last, key=_FIRST)
        if after and len(gained) == 1 and not lost:  # to say again what holds takes no sweep, however long it has held
            at, _, ends, _, value, argument, cost = gained[0]
            old = spells[after - 1]
            if not ends and at < old[1] and value == old[2]:
                spells[after - 1] = old[0], old[1], value, min(old[3], argument), min(old[4], cost)
                return [old], [spells[after - 1]]
        # From the spell that reaches the change to the first that starts after it, which can only grow backwards.
        before = bisect_left(spells, first, key=_SECOND)
        were = spells[before : after + 1]
        are = self._sweep(
            min(first, were[0][0]) if were else first, spells[after][0] if after < len(spells) else FOREVER
        )
        if after < len(spells):
            start, stop, value, argument, cost = spells[after]
            if are and are[len(are) - 1][1:3] == (start, value):
                start, _, _, least, best = are.pop()
                argument, cost = min(argument, least), min(cost, best)
            are.append((start, stop, value, argument, cost))
        spells[before : after + 1] = are
        return were, are

    def _sweep(self, start: int, stop: int) -> list[Spell]:
        """The spells from the events between two times, if nothing holds before."""
        reigns = _reigns(self.events, bisect_left(self.events, (start,)), bisect_left(self.events, (stop,)), stop)
        return [self._spell(*reign[:3]) for reign in reigns]

    def _spell(self, start: int, stop: int, value: Any) -> Spell:
        first = bisect_left(self.by_value, (0, type(value) is str, value, start))
        members = self.by_value[first : bisect_left(self.by_value, (0, type(value) is str, value, stop), first)]
        return start, stop, value, min(map(_ARGUMENT, members)), min(map(_COST, members))


def _replace(items: list[Any], lost: list[Any], gained: list[Any]) -> None:
    """In a sorted list."""
    if len(lost) + len(gained) > _FEW:
        gone = set(lost)
        items[:] = sorted([item for item in items if item not in gone] + gained)
        return
    for item in lost:
        del items[bisect_left(items, item)]
    for item in gained:
        insort(items, item)
