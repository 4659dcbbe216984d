"""The circuit of a rule that filters one atom by the clock. A tick costs only the rows whose moment it passes.

The rule compares columns with two parameters instead of joining `now`: lower bounds with the earlier time, and upper
bounds with the later. Given the times before and after a tick, it so finds what holds at both. The tick itself is
passed on like a change of a first atom: the rows that it ends are lost at the old time, and those that it starts gained
at the new.
"""

from __future__ import annotations

import cython

from lemmalog.dataflow.timing import bounds

if not cython.compiled:
    from .arrangement import Arrangement
    from .circuit import Circuit
    from .execution import Run
    from .memory import Words, new_words
    from .native import CHUNK, GAINED, INT64_MAX, KEPT, LOSS, LOST, NONE, RETURN, Bool, i64, u8, u32
    from .plan import Plan
    from .schedule import Schedule
    from .symbols import Symbols


@cython.cclass
class Timer(Circuit):
    now: Arrangement
    symbols: Symbols
    starts: list[Schedule]  # the lower bounds
    stops: list[Schedule]
    ticking: Bool

    def wind(self, now: Arrangement, symbols: Symbols) -> None:
        """Finish a new timer."""
        self.now, self.symbols, self.starts, self.stops = now.replica or now, symbols, [], []
        self.inputs.append(now)
        table: Arrangement = self.arrangements[0]
        for column, lower, strict in bounds(self.rule):
            schedule: Schedule = Schedule(column, strict, symbols, table.budget)
            table.attach(schedule)
            (self.starts if lower else self.stops).append(schedule)

    def is_due(self, second: i64) -> bool:
        """Between transactions: whether a tick to this second could change anything."""
        old: u32 = self._time(KEPT)
        return bool(self._passed(old, second, True, KEPT).count or self._passed(old, second, False, KEPT).count)

    def next_due(self) -> int:
        """Between transactions: the first second to which a tick could change anything, or FOREVER."""
        table: Arrangement = self.arrangements[0]
        schedule: Schedule
        first: i64 = INT64_MAX
        for schedule in self.starts + self.stops:
            table.refresh(schedule)
            first = min(first, schedule.first_due(self._second(self._time(KEPT)), table.flags))
        return first

    @cython.cfunc
    def start(self, run: Run) -> None:
        if (self.now.lost.count or self.now.gained.count) and not (self.arriving or self.leaving):
            old: u32 = self._time(KEPT | LOST)
            new: u32 = self._time(KEPT | GAINED)
            if run.phase == LOSS:
                run.seeds = self._passed(new, self._second(old), self._second(new) < self._second(old), run.before)
            else:
                run.seeds = self._passed(old, self._second(new), self._second(old) < self._second(new), run.before)
            self.ticking = True
            try:
                if run.seeds.count:
                    self._execute(run, 0)
            finally:
                self.ticking = False
        Circuit.start(self, run)

    @cython.cfunc
    def _passed(self, start: u32, stop: i64, lower: Bool, view: u8) -> Words:
        """The rows with a lower or else an upper bound between two times. Without a time, nothing holds."""
        table: Arrangement = self.arrangements[0]
        rows: Words = new_words(())
        schedule: Schedule
        i: i64
        if start == NONE:
            for i in range(table.count):
                rows.append(i)
        else:
            schedules = self.starts if lower else self.stops
            for schedule in schedules:
                table.refresh(schedule)
                schedule.find_due(min(self._second(start), stop), max(self._second(start), stop), rows)
            if len(schedules) > 1:
                rows = new_words({rows.at[i] for i in range(rows.count)})
        kept: i64 = 0
        for i in range(rows.count):
            rows.at[kept] = rows.at[i]
            kept += table.flags[rows.at[i]] & view != 0
        rows.count = kept
        return rows

    @cython.cfunc
    @cython.exceptval(check=False)  # type: ignore[no-untyped-call]
    def _supply(self, run: Run, plan: Plan) -> Bool:
        old: u32 = self._time(KEPT | LOST)
        new: u32 = self._time(KEPT | GAINED)
        if run.phase == LOSS and (self.ticking or self.leaving):
            new = old
        elif run.phase != LOSS and run.phase != RETURN:
            old = new
        if self._second(new) < self._second(old):  # as when `since` winds the space back
            old, new = new, old
        first: i64 = len(plan.inputs) + 1
        run.top.cells[first * CHUNK], run.top.cells[(first + 1) * CHUNK] = old, new
        return old != NONE

    @cython.cfunc
    def _time(self, view: u8) -> u32:
        row: i64
        for row in range(self.now.count - 1, -1, -1):
            if self.now.flags[row] & view:
                return self.now.cells[row]
        return NONE

    @cython.cfunc
    def _second(self, code: u32) -> i64:
        return -1 if code == NONE else cython.cast(i64, self.symbols.number(code))
