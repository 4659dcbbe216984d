"""The embedded engine beside DuckDB: medians of runs in which the two take turns."""

import drivers
from cases import prepare
from harness import medians
from report import Target, Time, figure
from trials import duckdb_seconds, expected, trial

# With D for DuckDB's time: the load in multiples of D, the updates that must fit in D, and megabytes.
TARGETS = {
    "closure": (1, 700, 400),
    "chain": (1, 600, 60),
    "reach": (2, 15_000, 150),
    "triangles": (2, 7_500, 90),
    "org": (1.4, 7_000, 150),
}
COLUMNS = {"Load": "{} D", "Mean update": "D / {}", "Peak memory": "{} MB"}


def row(case, settings):
    def turn():
        peer, ours = duckdb_seconds(case), trial(drivers.run, case, settings.limit)
        return peer, ours.load, ours.update, ours.peak

    peer, load, update, peak = medians(turn() for _ in range(settings.rounds))
    values, bounds = (load / peer, peer / update, peak), TARGETS.get(case.name, [None] * 3)
    cells = {
        column: Target(f"{column}, {case.name}", value, bound, form, at_least=column == "Mean update")
        if bound
        else form.format(figure(value))
        for (column, form), value, bound in zip(COLUMNS.items(), values, bounds, strict=True)
    }
    derived = sum(size for size, _ in expected(case, len(case.updates)).values())
    return {"Workload": case.name, "Facts": f"{case.facts:,}", "Derived": f"{derived:,}", "D": Time(peer), **cells}


def rows(settings):
    return (row(prepare(settings, name, settings.size), settings) for name in settings.workloads)
