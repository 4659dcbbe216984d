"""The state of the whole daemon, for `lemmalog status` and for metrics. docs/daemon.md lists the fields."""

import math
import os
import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from lemmalog.daemon.access import OWNER, READ, Rights
from lemmalog.daemon.seats import Seat
from lemmalog.errors import Error
from lemmalog.protocol import codec, messages

Overview = dict[str, Any]
Send = Callable[[Seat, codec.Header, bytes, bytes, Callable[[bytes, bytes], object]], object]

BOUNDS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
_TIMED = messages.ARGUMENTS.keys() - {"poll", "overview"}  # how long a poll takes is up to the writers
_PATIENCE = 0.5
_EXPORT_SECONDS = 15
_HEADER = codec.Header(1, "", "overview")


@dataclass
class _Latency:
    counts: list[int] = field(default_factory=lambda: [0] * (len(BOUNDS) + 1))
    seconds: float = 0.0
    refused: int = 0


class Monitor:
    """Asks the workers, but does not wait long for one that is busy: it is shown as it last was."""

    def __init__(self, seats: Sequence[Seat], facts: Overview, export: Callable[[Overview], object] | None) -> None:
        self._seats, self._facts, self._export = seats, facts, export
        self._started = time.monotonic()
        self._latencies: defaultdict[str, _Latency] = defaultdict(_Latency)
        self._reports: dict[Seat, dict[str, Any]] = {}
        self._asked: set[Seat] = set()
        self._waiting: list[tuple[Rights, Callable[[Overview], object]]] = []
        self._deadline = math.inf
        self._next_export = self._started if export else math.inf

    def count(self, operation: str, seconds: float, succeeded: bool) -> None:
        if operation in _TIMED:
            latency = self._latencies[operation]
            latency.counts[bisect_left(BOUNDS, seconds)] += 1
            latency.seconds += seconds
            latency.refused += not succeeded

    def survey(self, rights: Rights, answer: Callable[[Overview], object]) -> None:
        self._waiting.append((rights, answer))

    def rest(self) -> int:
        """Milliseconds until `attend` is due."""
        return 20 if self._waiting else 1000

    def attend(self, spaces: Collection[str], send: Send) -> None:
        now = time.monotonic()
        if self._export and now >= self._next_export:
            self._next_export = now + _EXPORT_SECONDS
            self.survey(OWNER, self._export)
        if not self._waiting:
            return
        if self._deadline == math.inf:
            self._deadline = now + _PATIENCE
            for seat in self._seats:
                if seat.worker and seat not in self._asked:
                    self._ask(seat, send)
        if not self._asked or now >= self._deadline:
            waiting, self._waiting, self._deadline = self._waiting, [], math.inf
            for rights, answer in waiting:
                answer(self._overview(rights, spaces))

    def _ask(self, seat: Seat, send: Send) -> None:
        try:
            send(seat, _HEADER, *codec.encode_request(_HEADER, {}), partial(self._receive, seat))
            self._asked.add(seat)
        except Error:  # too much is waiting for it already
            pass

    def _receive(self, seat: Seat, header: bytes, body: bytes) -> None:
        self._asked.discard(seat)
        self._reports[seat] = codec.unpack(body) if codec.is_success(header) else {}

    def _overview(self, rights: Rights, spaces: Collection[str]) -> Overview:
        reports = [self._reports.get(seat, {}) for seat in self._seats]
        loaded = {
            name: status | {"worker": report["pid"]}
            for seat, report in zip(self._seats, reports, strict=True)
            if seat.worker and report.get("pid") == seat.worker.pid
            for name, status in report["spaces"].items()
        }
        overview: Overview = {
            "spaces": {name: loaded.get(name) for name in sorted(spaces) if rights.level(name) >= READ}
        }
        if rights.sees_daemon():
            overview |= self._facts | {"pid": os.getpid(), "uptime_seconds": round(time.monotonic() - self._started)}
            overview["workers"] = [
                {
                    "pid": seat.worker and seat.worker.pid,
                    "host": (seat.worker and seat.worker.door.host) or None,
                    "busy": seat in self._asked,
                    "restarts": seat.restarts,
                    "queued_bytes": seat.queued_bytes,
                }
                for seat in self._seats
            ]
            overview["latency_bounds"] = BOUNDS
            overview["requests"] = {operation: vars(latency) for operation, latency in sorted(self._latencies.items())}
        return overview
