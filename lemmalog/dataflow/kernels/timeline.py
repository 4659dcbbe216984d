"""The Timeline operator: folds the derivations of one rule into the spells of each group.

The rule's head is the group's variables, then `since(At, Order)`, `until(Ends)`, `latest(Value)` and `earliest(X)`.
A derivation is an event. The table of events has those five columns and the cost, in two halves, after the group's.
A small group is read back from it for each change. A large one stays sorted in `groups`, which is only a cache.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import cython

from lemmalog.language.syntax import Relation, Rule
from lemmalog.results import Fault

from .budget import ExhaustedError
from .spells import Spells, sweep

if not cython.compiled:
    from .arrangement import Arrangement
    from .execution import Frame, Run, Sink
    from .fixpoint import Stratum
    from .index import Index
    from .memory import Words, new_words
    from .native import (
        FIRST_SYMBOL,
        GAIN,
        KEPT,
        LOSS,
        NONE,
        PENDING,
        TALLIES,
        Bool,
        PyBytes_AsString,
        PyBytes_FromStringAndSize,
        i64,
        memcmp,
        memcpy,
        p_u32,
        u32,
    )
    from .symbols import Symbols, decode

_LARGE = cython.declare(i64, 8)
_STEPS_PER_SPELL = cython.declare(i64, 20)


@cython.cclass
class Timeline(Sink):
    output = cython.declare(Arrangement, visibility="readonly")
    events = cython.declare(Arrangement, visibility="readonly")
    text: str
    width: i64  # of a group
    index: Index
    groups: dict[bytes, Any]
    touched: Words
    scratch: Words

    def __init__(self, rule: Rule, output: Arrangement) -> None:
        self.text, self.output, self.width = rule.text, output, output.arity - 4
        self.events = Arrangement(Relation(f"events of {rule.head.name}", self.width + 7), output.budget)
        self.events.enable(TALLIES)
        self.index = self.events.index(tuple(range(self.width)))
        self.groups = {}
        self.touched, self.scratch = new_words(()), new_words([0] * self.events.arity)

    def stratum(self, level: i64) -> Stratum:
        return Timelines(level, self)

    @cython.cfunc
    def absorb(self, run: Run, frame: Frame, registers: p_u32, count: i64) -> None:
        events: Arrangement = self.events
        cells: p_u32 = self.scratch.at
        i: i64
        c: i64
        for i in range(count):
            for c in range(self.width + 5):
                cells[c] = frame.cells[registers[c] + i]
            cost: i64 = frame.costs[i] if run.costly else 0
            cells[self.width + 5], cells[self.width + 6] = cost >> 31, cost & 0x7FFFFFFF  # which look like integers
            if not self._is_valid(run, cells + self.width):
                continue
            row: u32 = events.locate_one(cells, True)
            if not events.flags[row] & PENDING:
                events.save(row)
                events.flags[row] |= PENDING
                self.touched.append(row)
            if run.phase == GAIN and events.tallies[row].total == NONE:
                raise ExhaustedError("derivations")
            events.tallies[row].total += 1 if run.phase == GAIN else -1

    @cython.cfunc
    def _is_valid(self, run: Run, cells: p_u32) -> Bool:
        c: i64
        for c in range(5):
            if c != 3 and cells[c] >= FIRST_SYMBOL and type(decode(run.symbols.values, cells[c])) is not int:
                if run.phase == GAIN:
                    run.faults.setdefault(self.text, Fault(self.text, "a timeline of what is no integer", {}))
                return False
        return True

    @cython.cfunc
    def publish(self, run: Run) -> None:
        """Bring the spells of the groups that were touched up to date."""
        events: Arrangement = self.events
        changes: dict[bytes, tuple[list[Any], list[Any]]] = {}
        i: i64
        events.refresh(self.index)
        for i in range(self.touched.count):
            row: u32 = self.touched.at[i]
            if not events.flags[row] & PENDING:
                continue
            key: bytes = PyBytes_FromStringAndSize(
                cython.cast(cython.p_char, events.cells + row * events.arity), 4 * self.width
            )
            if key in self.groups:
                self._settle(run.symbols, row, changes.setdefault(key, ([], [])))
            else:
                self._publish_small(run, key, events.cells + row * events.arity)
        for key, (lost, gained) in changes.items():
            if lost or gained:
                group = self.groups[key]
                spells = group.update(lost, gained)
                run.undos.append(partial(group.update, gained, lost))
                self._replace(run, key, spells)
                if len(group.events) < _LARGE:
                    del self.groups[key]

    @cython.cfunc
    def _publish_small(self, run: Run, key: bytes, cells: p_u32) -> None:
        events: Arrangement = self.events
        rows: p_u32 = self.index.rows_like(cells)
        old = []
        change: tuple[list[Any], list[Any]] = [], []
        i: i64
        for i in range(self.index.found):
            row: u32 = rows[i]
            if not memcmp(events.cells + row * events.arity, cells, 4 * self.width):
                if events.flags[row] & KEPT:
                    old.append(self._event(run.symbols, row))
                if events.flags[row] & PENDING:
                    self._settle(run.symbols, row, change)
        if change[0] or change[1]:
            gone = set(change[0])
            new = [event for event in old if event not in gone] + change[1] if gone else old + change[1]
            if len(new) >= _LARGE:
                run.undos.append(partial(self.groups.pop, key, None))
                self.groups[key] = Spells(new)
            self._replace(run, key, (sweep(old), sweep(new)))

    @cython.cfunc
    def _settle(self, symbols: Symbols, row: u32, change: tuple[list[Any], list[Any]]) -> None:
        """Add a touched event to those that were lost or gained, if it is either."""
        events: Arrangement = self.events
        present: Bool = events.tallies[row].total > 0
        events.flags[row] ^= PENDING
        if present != (events.flags[row] & KEPT):
            change[1 if present else 0].append(self._event(symbols, row))
            events.put(row, present, 0)

    @cython.cfunc
    def _event(self, symbols: Symbols, row: u32) -> Any:
        cells: p_u32 = self.events.cells + row * self.events.arity + self.width
        values = symbols.values
        value = decode(values, cells[3])
        cost: i64 = cython.cast(i64, cells[5]) << 31 | cells[6]
        at, order, ends = decode(values, cells[0]), decode(values, cells[1]), decode(values, cells[2])
        return at, order, ends, type(value) is str, value, decode(values, cells[4]), cost

    @cython.cfunc
    def _replace(self, run: Run, key: bytes, old_and_new: tuple[list[Any], list[Any]]) -> None:
        run.budget.spend(_STEPS_PER_SPELL * len(old_and_new[1]))
        cells: p_u32 = self.scratch.at
        memcpy(cells, PyBytes_AsString(key), 4 * self.width)
        c: i64
        same: i64 = 0
        while same < min(len(old_and_new[0]), len(old_and_new[1])) and old_and_new[0][same] == old_and_new[1][same]:
            same += 1
        for present, spells in enumerate(old_and_new):
            for spell in spells[same:]:
                for c in range(4):
                    cells[self.width + c] = run.symbols.encode(spell[c])
                self.output.put(self.output.locate_one(cells, True), present == 1, spell[4])


@cython.cclass
class Timelines(Stratum):
    """The stratum of a `Timeline`: it holds the spells and the events."""

    timeline: Timeline

    def __init__(self, level: i64, timeline: Timeline) -> None:
        Stratum.__init__(self, level, [timeline.output, timeline.events])
        self.timeline = timeline

    @cython.cfunc
    def evaluate(self, run: Run) -> None:
        try:
            self._start(run, LOSS)
            self._start(run, GAIN)
            self.timeline.publish(run)
        finally:
            self.timeline.touched.clear()
