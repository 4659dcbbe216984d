"""The embedded engine with confidences from 0.5 to 1, beside the same calls with confidence 1."""

from functools import partial

import drivers
from cases import prepare
from engine import TARGETS
from harness import medians
from report import Target, Time
from trials import trial


def row(case, settings):
    def times(lowest):
        plan = partial(drivers.uncertain_plan, lowest, settings.seed)
        timing = trial(drivers.run, case, settings.limit, "Embedded", None, plan)
        return timing.load, timing.update

    turns = ((*times(1), *times(0.5)) for _ in range(min(settings.rounds, 3)))
    load, update, mixed_load, mixed_update = medians(turns)
    return {
        "Workload": case.name,
        "Load at confidence 1": Time(load),
        "Mixed load": Target(f"Load with mixed confidences, {case.name}", mixed_load / load, 3),
        "Mean update at confidence 1": Time(update),
        "Mixed update": Target(f"Update with mixed confidences, {case.name}", mixed_update / update, 5),
    }


def rows(settings):
    return (row(prepare(settings, name, settings.size), settings) for name in settings.workloads if name in TARGETS)
