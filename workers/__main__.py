"""The worker process. `process.Worker` sends its settings, as JSON with some descriptors, to its standard input."""

import json
import math
import os
import shutil
import signal
import threading
import time
from functools import partial
from pathlib import Path
from socket import AF_UNIX, SOCK_STREAM, fromfd, recv_fds
from typing import NoReturn

import zmq

from lemmalog import sockets
from lemmalog.address import address_of
from lemmalog.limits import Limits
from lemmalog.logs import log
from lemmalog.workers.marker import Marker
from lemmalog.workers.service import Service

_GROUP_SECONDS = 0.005  # how long the first write of a group may wait for later ones to be prepared


def _die_with_daemon(folder: Path) -> NoReturn:
    while os.read(0, 1):  # which ends when the daemon does, however it does
        pass
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def _serve(socket: zmq.Socket[bytes], service: Service) -> None:
    """Until an empty message."""
    poller = zmq.Poller()
    poller.register(socket, zmq.POLLIN)
    while True:
        poller.poll(math.ceil(service.rest() * 1000))
        deadline = time.monotonic() + _GROUP_SECONDS
        while sockets.is_readable(socket) and time.monotonic() < deadline:
            if not (serial := socket.recv()):
                return
            service.handle(serial, socket.recv(), socket.recv())
        service.flush()


def main() -> None:
    # A service manager may signal every process at once; the daemon stops its workers when it has drained.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    line, descriptors, _, _ = recv_fds(fromfd(0, AF_UNIX, SOCK_STREAM), 1 << 16, 2)
    if not line:  # the daemon has died already
        return
    settings = json.loads(line)
    path = Path(settings["socket"])
    log.configure(settings["log_level"], worker=os.getpid())

    socket = zmq.Context().socket(zmq.DEALER)
    socket.hwm = 0  # the gateway bounds the requests in flight
    socket.bind(address_of(path))
    threading.Thread(target=_die_with_daemon, args=[path.parent], daemon=True).start()
    folder = Path(settings["data"]) if settings["data"] else None
    service = Service(folder, Limits(**settings["limits"]), Marker(descriptors[0]), partial(sockets.send, socket))
    _serve(socket, service)
    service.close()
    os._exit(0)  # without taking the spaces apart first


if __name__ == "__main__":
    main()
