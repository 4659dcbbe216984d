"""`lemmalog status`."""

import json
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import click

from lemmalog.cli.session import Session, daemon_options
from lemmalog.results import Fault
from lemmalog.tabular.fields import one_line


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print it all as JSON.")
@daemon_options
def status(session: Session, as_json: bool) -> None:
    """Show a running daemon's spaces, workers and latency."""
    with session.attach() as client:
        overview = client.overview()
    click.echo(json.dumps(overview, indent=2) if as_json else "\n".join(map(one_line, _lines(overview))))


def _lines(overview: dict[str, Any]) -> Iterator[str]:
    if "pid" in overview:
        yield f"Daemon {overview['pid']} at {', '.join(overview['addresses'])}, up {overview['uptime_seconds']:,} s"
        yield f"Data: {overview['data'] or 'in memory only'}"
        for worker in overview["workers"]:
            state = (
                "not running" if not worker["pid"] else "busy, so its figures may be old" if worker["busy"] else "ready"
            )
            name = f"{worker['pid'] or '-'}" + (f" on {worker['host']}" if worker["host"] else "")
            yield f"Worker {name}: {state}, {worker['restarts']} restarts"
    for name, space in overview["spaces"].items():
        yield from _space_lines(name, space) if space else [f"Space {name}: on disk, not loaded"]
    for operation, latency in overview.get("requests", {}).items():
        total, tail = sum(latency["counts"]), _bound(overview["latency_bounds"], latency["counts"], 0.99)
        times = f"mean {latency['seconds'] / total * 1e3:.2f} ms, 99% {tail}"
        yield f"Requests to {operation}: {total:,}, {latency['refused']:,} refused, {times}"


def _space_lines(name: str, space: dict[str, Any]) -> Iterator[str]:
    sizes = f"{space['memory_bytes'] / 1e6:,.1f} MB in memory, {space['disk_bytes'] / 1e6:,.1f} MB on disk"
    feeds = f"{space['subscriptions']:,} subscriptions, lag {space['subscriber_lag']:,} epochs"
    yield f"Space {name}: epoch {space['epoch']}, {space['rows']:,} rows, {sizes}, {feeds}"
    for number, shard in enumerate(space["shards"] if len(space["shards"]) > 1 else ()):
        sizes = f"{shard['memory_bytes'] / 1e6:,.1f} MB in memory, {shard['sent_bytes'] / 1e6:,.1f} MB sent"
        yield f"  Shard {number} in worker {shard['pid']}: {shard['rows']:,} rows, {sizes}"
    for fault in space["faults"]:
        latest = Fault(fault["rule"], fault["cause"], fault["sample"])
        yield f"  Fault in {fault['transactions']:,} transactions: {latest}"
    for violation in space["violations"]:
        yield f"  Broken by {violation['rows']:,} rows: `{violation['rule']}`"
    for suspended in space["suspended"]:
        yield f"  Suspended batch {suspended['batch']}: {suspended['cause']}"


def _bound(bounds: list[float], counts: list[int], share: float) -> str:
    reached = (bound for bound, below in zip(bounds, accumulate(counts), strict=False) if below >= share * sum(counts))
    return next((f"within {bound * 1e3:g} ms" for bound in reached), f"above {bounds[-1]} s")
