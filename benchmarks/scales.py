"""Each workload at each scale through each interface, beside DuckDB, and how the embedded engine's costs grow."""

from functools import partial

import drivers
from cases import prepare
from harness import free_megabytes, serving
from report import Target, Time, figure
from trials import Limited, duckdb_seconds, trial

INTERFACES = ("Embedded", "Blocking", "asyncio", "MCP")
HEADROOM = 1.25


def remote(case, limit, interface):
    with serving("--in-memory") as daemon:
        return trial(drivers.run, case, limit, interface, daemon.address)


def ratios(peer, load, update):
    if not isinstance(update, Time):
        return load
    return f"{figure(load.seconds / peer)} D; D / {figure(peer / update.seconds)}"


def climb(name, settings, runs):
    """The rows of a workload. `runs` gains the scale, the case and the embedded timing of each that fits in memory."""
    mcp = Limited(settings.limit)
    for scale in sorted(settings.scales):
        row = {"Workload": name, "Scale": f"{scale:g}"}
        if runs:
            smaller, case, timing = runs[-1]
            if HEADROOM * max(case.footprint, timing.footprint) * scale / smaller > free_megabytes():
                yield row | {"D": "too little memory"} | dict.fromkeys(INTERFACES, "skipped")
                continue
        case = prepare(settings, name, scale)
        peer, timings = duckdb_seconds(case), [trial(drivers.run, case, settings.limit)]
        timings += [remote(case, settings.limit, interface) for interface in INTERFACES[1:-1]]
        times = [(Time(timing.load), Time(timing.update)) for timing in timings]
        times.append(mcp.times(partial(remote, case, settings.limit, "MCP")))
        runs.append((scale, case, timings[0]))
        yield row | {"D": Time(peer)} | {key: ratios(peer, *each) for key, each in zip(INTERFACES, times, strict=True)}


def growth(name, runs):
    """Between the two largest scales that ran, in proportion to ten times the facts."""
    (low, _, small), (high, _, large) = runs[-2:]
    fewer, more = (case.facts + sum(size for size, _ in timing.digests.values()) for _, case, timing in runs[-2:])
    tenfold, step = 10 * fewer / more, f"{low:g} to {high:g}"
    label = f"for ten times the facts, {name}, scale {step}"
    return {
        "Workload": name,
        "Scales": step,
        "Facts, in and out": figure(more / fewer),
        "Load": Target(f"Time {label}", tenfold * large.load / small.load, 15),
        "Peak memory": Target(f"Memory {label}", tenfold * large.peak / max(small.peak, 1), 11),
        "Mean update, unscaled": figure(large.update / small.update),
    }


def rows(settings):
    runs = {name: [] for name in settings.workloads}
    for name, own in runs.items():
        yield from climb(name, settings, own)
    yield from (growth(name, own) for name, own in runs.items() if len(own) > 1)
