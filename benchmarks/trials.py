"""A trial is a timed run in a process of its own, whose rows must then be DuckDB's."""

from functools import cache

import duckdb_baseline
from harness import apart
from report import Time


@cache
def expected(case, applied):
    return apart(duckdb_baseline.run, case, applied).digests


def duckdb_seconds(case):
    return apart(duckdb_baseline.run, case).load


def trial(run, case, *arguments):
    timing = apart(run, case, *arguments)
    if timing.digests != (rows := expected(case, timing.applied)):
        raise SystemExit(f"{case.name}: {run.__module__} {arguments} has {timing.digests}, but DuckDB has {rows}")
    return timing


class Limited:
    """The trials of something slow on one workload, from the smallest scale up, for as long as they may fit."""

    def __init__(self, limit):
        self._limit, self._hopeful = limit, True

    def times(self, attempt):
        """The cells for the load and the mean update."""
        if not self._hopeful:
            return "skipped", "skipped"
        try:
            timing = attempt()
        except TimeoutError:
            self._hopeful = False
            return Time(self._limit, over=True), "skipped"
        self._hopeful = timing.load <= self._limit / 5
        return Time(timing.load), timing.update and Time(timing.update)
