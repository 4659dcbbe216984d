"""An overview as Prometheus metrics, in a file for a textfile collector. A port would show them to every local user."""

import os
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from lemmalog.daemon.overview import Overview
from lemmalog.logs import log

_SPACE_GAUGES = {
    "epoch": "The latest epoch.",
    "rows": "Stored and derived rows.",
    "memory_bytes": "Memory that counts against the limit.",
    "disk_bytes": "The size of the space's files.",
    "shards": "The number of its shards.",
    "subscriptions": "Open subscriptions.",
    "subscriber_lag": "Epochs that the slowest subscriber is behind.",
    "faults": "Rules that have had a fault.",
    "violations": "Integrity rules that a tick of the clock has broken.",
    "suspended": "Suspended batches.",
}


class _Collector:
    def __init__(self, overview: Overview) -> None:
        self._overview = overview

    def collect(self) -> Iterator[Metric]:
        overview = self._overview
        for field, description in _SPACE_GAUGES.items():
            gauge = GaugeMetricFamily(f"lemmalog_space_{field}", description, labels=["space"])
            for name, status in overview["spaces"].items():
                if status:
                    gauge.add_metric([name], status[field] if isinstance(status[field], int) else len(status[field]))
            yield gauge
        restarts = sum(worker["restarts"] for worker in overview["workers"])
        yield CounterMetricFamily("lemmalog_worker_restarts", "Workers that died.", restarts)
        seconds = HistogramMetricFamily(
            "lemmalog_request_seconds", "From gateway to worker and back.", labels=["operation"]
        )
        refused = CounterMetricFamily(
            "lemmalog_requests_refused", "Requests that a worker refused.", labels=["operation"]
        )
        bounds = [*map(str, overview["latency_bounds"]), "+Inf"]
        for operation, latency in overview["requests"].items():
            seconds.add_metric(
                [operation], list(zip(bounds, accumulate(latency["counts"]), strict=True)), latency["seconds"]
            )
            refused.add_metric([operation], latency["refused"])
        yield seconds
        yield refused


def export(path: Path, overview: Overview) -> None:
    """Replace the file. It is private, unless its owner has since given it another mode or group."""
    draft = path.with_name(f".{path.name}.draft")
    try:
        draft.unlink(missing_ok=True)
        draft.touch(0o600, exist_ok=False)
        draft.write_bytes(generate_latest(_Collector(overview)))
        if path.exists():
            os.chown(draft, -1, path.stat().st_gid)
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    except OSError as error:
        log.warning("metrics not written", path=str(path), cause=error.strerror)
