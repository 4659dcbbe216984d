"""Puts the daemon together."""

import os
import signal
from contextlib import suppress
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
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with zmq.Context() as context, listen(context, path) as router, suppress(KeyboardInterrupt):
        log.info("listening", address=address_of(path), pid=os.getpid())
        Gateway(router, workers, partial(Worker, context, limits, log_level)).run()
    log.info("stopped")
