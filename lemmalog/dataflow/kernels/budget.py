"""Counts the memory that a graph holds and the steps that one request takes, and stops it at the limits."""

from __future__ import annotations

import time
from collections.abc import Callable

import cython

from lemmalog.limits import Limits

if not cython.compiled:
    from .native import Bool, PyErr_CheckSignals, i64

_STEPS_BETWEEN_CHECKS = cython.declare(i64, 1 << 22)
_USUAL = cython.declare(i64, 0)
_GROWING = cython.declare(i64, 1)
_RELAXED = cython.declare(i64, 2)


class ExhaustedError(Exception):
    """A budget ran out. The argument names its field of `Limits`."""


class Budget:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.progress: Callable[[int], object] = lambda steps: None
        self.max_memory = limits.memory
        self.max_steps = self.max_write_steps = limits.steps
        self.max_query_steps = limits.query_steps
        self.reading, self.expires = False, 0.0
        self.max_recursion_steps = limits.recursion_steps
        self.memory = self.ceiling = self.steps = self.deadline = self.checkpoint = self.reported = 0
        self.enforced = self.losing = False
        self.excused = 0
        self.inventor = ""
        self.requests, self.room = 0, _USUAL

    def divide(self, shards: i64) -> None:
        """Share the memory limit among so many shards on one machine."""
        self.max_memory = max(self.max_memory // shards, 1)

    def terms(self) -> tuple[int, bool, int, bool]:
        """What another shard needs to `adopt` the request under way."""
        return self.requests, self.reading, self.room, self.enforced

    def adopt(self, requests: i64, reading: Bool, room: i64, enforced: Bool) -> None:
        if requests != self.requests:
            self.start(reading)
        if room == _GROWING:
            self.grow()
        elif room == _RELAXED and self.room != _RELAXED:
            self.relax()
        self.requests, self.enforced = requests, enforced

    def start(self, reading: Bool) -> None:
        """Begin a request. Clear `enforced` before work that must not fail, such as a rollback."""
        self.steps = self.excused = self.reported = 0
        self.max_steps = self.max_query_steps if reading else self.max_write_steps
        self.reading, self.expires = reading, 0
        self.enforced = True
        self.requests += 1
        self.ceiling, self.room = self.max_memory + self.max_memory // 2, _USUAL
        self.confine("")

    def grow(self) -> None:
        """Hold the request to the memory limit itself. Others get half as much again, so a full space stays usable."""
        self.ceiling, self.room = self.max_memory, _GROWING

    def relax(self) -> None:
        """Let a request that must not fail for want of room take as much again as the limit, however full the space."""
        self.ceiling, self.room, self.enforced = self.memory + self.max_memory, _RELAXED, True

    def charge(self, size: i64) -> None:
        """Account for memory that is about to be taken or, if negative, has been given back."""
        if size > 0 and self.enforced and self.memory + size > self.ceiling:
            raise ExhaustedError("memory")
        self.memory += size

    def spend(self, steps: i64) -> None:
        self.steps += steps
        if self.losing:  # which undoes work that was paid for, and must be possible however that was spread out
            self.excused += steps
        if self.steps > self.checkpoint:
            self._check()

    def confine(self, inventor: str) -> None:
        """Apply the tighter limit for a recursion in which this rule invents values, or with no rule, lift it."""
        self.inventor = inventor
        counted: i64 = self.steps - self.excused
        self.deadline = self.max_steps
        if inventor and self.max_recursion_steps < self.max_steps - counted:
            self.deadline = counted + self.max_recursion_steps
        self.checkpoint = min(self.deadline + self.excused, self.reported + _STEPS_BETWEEN_CHECKS)

    def _check(self) -> None:
        if self.steps - self.excused > self.deadline:
            overall = "query_steps" if self.reading else "steps"
            raise ExhaustedError(overall if self.deadline == self.max_steps else "recursion_steps")
        # The time runs from the first check, a few milliseconds in, so that short requests need not read the clock.
        self.expires = self.expires or time.monotonic() + self.limits.seconds
        if time.monotonic() > self.expires:
            raise ExhaustedError("seconds")
        PyErr_CheckSignals()
        self.progress(self.steps - self.reported)
        self.reported = self.steps
        self.checkpoint = min(self.deadline + self.excused, self.reported + _STEPS_BETWEEN_CHECKS)
