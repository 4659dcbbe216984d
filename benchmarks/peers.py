"""The embedded engine beside DuckDB and clingo, which recompute, and Pathway, which is incremental."""

from functools import partial
from importlib import import_module

import drivers
from cases import prepare
from report import Time
from trials import Limited, duckdb_seconds, trial


def run_peer(case, peer, limit):
    """Only the peer's own process imports it."""
    return import_module(f"{peer}_baseline").run(case, limit)


def rows(settings):
    for name in settings.workloads:
        clingo, pathway = Limited(settings.limit), Limited(settings.limit)
        for scale in sorted(scale for scale in settings.scales if scale <= 1):
            case = prepare(settings, name, scale)
            ours = trial(drivers.run, case, settings.limit)
            load, update = pathway.times(partial(trial, run_peer, case, "pathway", settings.limit))
            yield {
                "Workload": name,
                "Scale": f"{scale:g}",
                "Lemmalog": Time(ours.load),
                "DuckDB": Time(duckdb_seconds(case)),
                "clingo": clingo.times(partial(trial, run_peer, case, "clingo", settings.limit))[0],
                "Pathway": load,
                "Lemmalog's update": Time(ours.update),
                "Pathway's update": update,
            }
