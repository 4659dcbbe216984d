"""How a plan runs: a chain of steps pushes frames of bindings, depth first, into a sink.

A frame holds up to CHUNK bindings by column, one column for each register. Steps loop over a column at a time, which
spreads the cost of interpreting the plan, and lets them overlap cache misses.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import cython

from lemmalog.results import Fault

if not cython.compiled:
    from .budget import Budget
    from .memory import Words, new_buffer, new_words
    from .native import (
        CHUNK,
        CLOCK_MONOTONIC,
        GAIN,
        GAINED,
        KEPT,
        LOSS,
        LOST,
        NONE,
        READ,
        RETURN,
        clock_gettime,
        i64,
        p_i64,
        p_u32,
        timespec,
        u32,
    )
    from .symbols import Symbols, decode


def new_registers(registers: Iterable[int]) -> Words:
    """The offsets of these registers' columns in a frame."""
    return new_words([register * CHUNK for register in registers])


class Frame:
    """`parents`, `rows`, `places` and `sizes` are scratch. The last two belong to the step that fills the frame."""

    def __init__(self, width: i64) -> None:
        self.width = width
        self.buffer = new_buffer(None)
        self.costs: p_i64 = cython.cast(p_i64, self.buffer.reserve(CHUNK * (32 + 4 * width)))
        self.stamps = self.costs + CHUNK
        self.parents: p_u32 = cython.cast(p_u32, self.stamps + CHUNK)
        self.rows = self.parents + CHUNK
        self.places = self.rows + CHUNK
        self.sizes = self.places + CHUNK
        self.cells = self.sizes + CHUNK
        self.below: Frame | None = None

    def next(self) -> Frame:
        if self.below is None:
            self.below = Frame(self.width)
        return self.below


class Run:
    """The state of a graph's one running plan."""

    def __init__(self, budget: Budget, symbols: Symbols) -> None:
        self.budget = budget
        self.symbols = symbols
        self.top = Frame(8)
        self.seeds = new_words(())
        self.clock = 0
        """The latest stamp."""
        self.peers: Any = None
        """In a sharded space, the `Peers` that bindings are exchanged with."""
        self.meets_at_start = self.meets_in_rounds = False
        """The `Agenda` of the stratum that is being evaluated there."""
        self.costly = self.stamped = self.recursive = False
        """Frames carry costs unless all are 0, and stamps unless the rule is not recursive or all are the latest."""
        self.mark = 0
        self.undos: list[Callable[[], object]] = []
        """What an abort of the transaction must call, last first, for state outside the arrangements."""
        self.rule = ""
        self.faults: dict[str, Fault] = {}
        self.suspects: list[tuple[str, dict[str, int]]] = []
        """The cause and the codes of each fault in a binding that the rest of the body may yet rule out."""
        self.enter(READ)

    def enter(self, phase: i64) -> None:
        """Set the views. Losses lead from the old rows to those that are kept; gains from those to the new rows.

        A negation sees the opposite: losses lead to the old and new rows together blocking, gains from there.
        """
        self.phase = phase
        self.budget.losing = phase in (LOSS, RETURN)
        self.reporting = phase in (GAIN, READ)
        if phase == LOSS:
            self.before, self.after = KEPT | LOST, KEPT
            self.blocked_before, self.blocked_after = KEPT | LOST, KEPT | LOST | GAINED
        else:
            self.before, self.after = KEPT, KEPT | GAINED
            self.blocked_before, self.blocked_after = KEPT | LOST | GAINED, KEPT | GAINED

    def lap(self) -> i64:
        """The nanoseconds since the last call."""
        now = cython.declare(timespec)
        clock_gettime(CLOCK_MONOTONIC, cython.address(now))
        last: i64 = self.mark
        self.mark = now.tv_sec * 1000000000 + now.tv_nsec
        return self.mark - last

    def report(self, suspect: u32) -> None:
        """Name the rule in a fault. `suspect` is the content of a fault register, which counts from 1."""
        if self.rule not in self.faults:
            cause, codes = self.suspects[suspect - 1]
            sample = {name: decode(self.symbols.values, code) for name, code in codes.items() if code != NONE}
            self.faults[self.rule] = Fault(self.rule, cause, sample)


class Meter:
    """What an operator has done so far."""

    rows_in: i64
    rows_out: i64
    nanoseconds: i64


class Step:
    """One operator of a plan. `carried` lists the registers that it is given and later steps need."""

    meter: Meter  # set by the planner, which keeps it when the step is replaced

    def __init__(self, following: Step, carried: Iterable[int]) -> None:
        self.next = following
        self.carried = new_registers(carried)

    def push(self, run: Run, frame: Frame, count: i64) -> None:
        """Handle the bindings of a frame, which is the step's to overwrite."""
        self.forward(run, frame, count, self.next)

    def call(self, run: Run, frame: Frame, count: i64) -> None:
        self.meter.rows_in += count
        self.push(run, frame, count)
        self.meter.nanoseconds += run.lap()

    def forward(self, run: Run, frame: Frame, count: i64, target: Step) -> None:
        if count:
            self.meter.rows_out += count
            self.meter.nanoseconds += run.lap()
            target.call(run, frame, count)

    def copy(self, run: Run, source: Frame, target: Frame, positions: p_u32, count: i64) -> None:
        """Gather the bindings at these positions. Within one frame, the positions must ascend."""
        i: i64
        c: i64
        for c in range(self.carried.count):
            old: p_u32 = source.cells + self.carried.at[c]
            new: p_u32 = target.cells + self.carried.at[c]
            for i in range(count):
                new[i] = old[positions[i]]
        for i in range(count if run.costly else 0):
            target.costs[i] = source.costs[positions[i]]
        for i in range(count if run.stamped else 0):
            target.stamps[i] = source.stamps[positions[i]]

    def select(self, run: Run, frame: Frame, kept: i64, count: i64) -> None:
        """Pass on the `kept` bindings, out of `count`, whose positions are in `frame.rows`."""
        if kept < count:
            self.copy(run, frame, frame, frame.rows, kept)
        self.forward(run, frame, kept, self.next)


class Sink:
    """Where derivations end up."""

    def absorb(self, run: Run, frame: Frame, registers: p_u32, count: i64) -> None:
        """Take the derivations of a frame, whose head cells are in these registers."""


@cython.cclass
class Emit(Step):
    """The last step of a plan."""

    sink: Sink

    def __init__(self, sink: Sink, head: Iterable[int]) -> None:
        self.sink = sink
        self.carried = new_registers(head)

    @cython.cfunc
    def push(self, run: Run, frame: Frame, count: i64) -> None:
        self.sink.absorb(run, frame, self.carried.at, count)
        self.meter.rows_out += count
