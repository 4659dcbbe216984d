"""Puts the daemon together."""

import os
import resource
import signal
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import zmq

from lemmalog.daemon.dispatcher import Dispatcher
from lemmalog.daemon.gateway import Gateway
from lemmalog.daemon.listeners import Listeners
from lemmalog.daemon.overview import Monitor, Overview
from lemmalog.daemon.seats import Seat
from lemmalog.errors import UsageError
from lemmalog.limits import Limits
from lemmalog.logs import log
from lemmalog.sockets import Socket
from lemmalog.storage import folder
from lemmalog.workers.blank import Blank
from lemmalog.workers.launcher import Launcher, Settings
from lemmalog.workers.process import Processes


class Ray(NamedTuple):
    address: str
    workers: int | None


def serve(
    addresses: Sequence[str],
    data: Path | None,
    workers: list[Blank] | Ray,
    limits: Limits,
    idle_seconds: int,
    log_level: str,
    key: Path | None = None,
    access: Path | None = None,
    metrics: Path | None = None,
) -> None:
    """Run until SIGINT or SIGTERM. Without `data`, spaces live in memory."""
    log.configure(log_level)
    export = _exporter(metrics) if metrics else None
    with suppress(ValueError, OSError):  # each connection takes a descriptor, and each space three of a worker's
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with ExitStack() as stack:
        context = stack.enter_context(zmq.Context())
        listeners = Listeners(context, stack, key, access)
        for address in addresses:
            listeners.listen(address)
        settings = Settings(limits, log_level, data, folder.lock(data, listeners.addresses.values()) if data else None)
        facts = {"addresses": list(listeners.addresses.values()), "data": data and str(data)}
        headers = folder.headers(data) if data else []
        launcher = _launcher(context, settings, workers, stack)
        seats = [Seat() for _ in range(launcher.seats)]
        monitor = Monitor(seats, facts, export)
        dispatcher = Dispatcher(launcher, settings, idle_seconds, seats, monitor)
        for header in headers:
            dispatcher.homes.shards[header.name] = header.shards
            dispatcher.homes.schedule(header.name, header.due)
        started = partial(log.info, "listening", pid=os.getpid(), **facts)
        Gateway(listeners, dispatcher, monitor).run(_pipe_signals(), started)
    log.info("stopped")


def _launcher(
    context: zmq.Context[Socket], settings: Settings, workers: list[Blank] | Ray, stack: ExitStack
) -> Launcher:
    if not isinstance(workers, Ray):
        return Processes(context, settings, workers)
    try:
        from lemmalog.workers.cluster import Cluster
    except ImportError:
        raise UsageError("--ray needs Ray", "install Lemmalog with the extra `ray`") from None
    return stack.enter_context(closing(Cluster(context, settings, *workers)))


def _pipe_signals() -> int:
    """An exception from a handler would not do: a signal that lands just before the gateway's poll does not wake it."""
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    signal.set_wakeup_fd(writing)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    return reading


def _exporter(path: Path) -> Callable[[Overview], None]:
    try:
        from lemmalog.daemon.metrics import export
    except ImportError:
        raise UsageError("--metrics needs prometheus-client", "install Lemmalog with the extra `metrics`") from None
    return partial(export, path)
