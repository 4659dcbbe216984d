"""A chain of steps, ready to run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import cython

from lemmalog.values import Value

if not cython.compiled:
    from .arrangement import Arrangement
    from .execution import Frame, Run, Step
    from .index import Index
    from .memory import new_words
    from .native import CHUNK, i64


class Plan:
    """Register 0 is for faults. The constants in `inputs` come next, and then a goal's parameters."""

    def __init__(
        self,
        first: Step,
        width: i64,
        inputs: Sequence[Value],
        indexes: Sequence[tuple[Arrangement, Index]],
        exchanges: Sequence[Any],
    ) -> None:
        self.first = first
        self.width = width
        self.inputs = list(inputs)
        self.arrangements: list[Arrangement] = [arrangement for arrangement, _ in indexes]
        self.indexes: list[Index] = [index for _, index in indexes]
        self.exchanges = list(exchanges)
        """The steps that send bindings to other shards."""
        self.codes = new_words(())
        self.sweeps = -1

    def refresh(self) -> None:
        """Bring the indexes up to date. This cannot wait until a step needs one: another may be reading it."""
        i: i64
        for i in range(len(self.indexes)):
            self.arrangements[i].refresh(self.indexes[i])

    def start(self, run: Run) -> Frame:
        """The frame of the one binding that the plan starts from."""
        if self.sweeps != run.symbols.sweeps:  # a sweep may have taken the codes
            self.codes = new_words([run.symbols.encode(value) for value in self.inputs])
            self.sweeps = run.symbols.sweeps
        if run.top.width < self.width:
            run.top = Frame(self.width)
        frame: Frame = run.top
        frame.cells[0], frame.costs[0], frame.stamps[0] = 0, 0, -1
        i: i64
        for i in range(self.codes.count):
            frame.cells[(i + 1) * CHUNK] = self.codes.at[i]
        return frame

    def execute(self, run: Run) -> None:
        """Run from the frame that `start` filled."""
        self.refresh()
        if run.suspects:  # left by a plan that was stopped
            run.suspects.clear()
        run.lap()
        self.first.call(run, run.top, 1)
