"""Puts the daemon together."""

import os
import signal
from functools import partial

import structlog
import zmq

from lemmalog import logs
from lemmalog.address import address_of, socket_path
from lemmalog.daemon.gateway import Gateway
from lemmalog.daemon.listener import listen
from lemmalog.limits import Limits
from lemmalog.workers.process import Worker


def serve(address: str | None, workers: int, limits: Limits, log_level: str) -> None:
    """Run until SIGINT or SIGTERM."""
    logs.configure(log_level)
    log = structlog.get_logger()
    path = socket_path(address)
    # An exception from a handler would not do: a signal that lands just before the gateway's poll does not wake it.
    stop, signalled = os.pipe()
    os.set_blocking(signalled, False)
    signal.set_wakeup_fd(signalled)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    with zmq.Context() as context, listen(context, path) as router:
        log.info("listening", address=address_of(path), pid=os.getpid())
        Gateway(router, workers, partial(Worker, context, limits, log_level)).run(stop)
    log.info("stopped")
