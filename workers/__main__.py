"""The worker process. `process.Process` sends its settings, as JSON with some descriptors, to its standard input."""

import json
import os
import shutil
import signal
import threading
from pathlib import Path
from socket import AF_UNIX, SOCK_STREAM, fromfd, recv_fds
from typing import NoReturn

import zmq

from lemmalog.address import socket_path
from lemmalog.limits import Limits
from lemmalog.logs import log
from lemmalog.storage.spaces import Folder
from lemmalog.workers.exchange import Exchange
from lemmalog.workers.loop import work
from lemmalog.workers.marker import Marker
from lemmalog.workers.network import Door, Network, new_socket


def _die_with_daemon(folder: Path) -> NoReturn:
    while os.read(0, 1):  # which ends when the daemon does, however it does
        pass
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def main() -> None:
    # A service manager may signal every process at once; the daemon stops its workers when it has drained.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    line, descriptors, _, _ = recv_fds(fromfd(0, AF_UNIX, SOCK_STREAM), 1 << 16, 3)
    if not line:  # the daemon has died already
        return
    settings = json.loads(line)
    private, limits = socket_path(settings["requests"]).parent, Limits(**settings["limits"])
    log.configure(settings["log_level"], worker=os.getpid())

    network = Network(private)
    requests, invitations = (new_socket(network.context, zmq.DEALER) for _ in range(2))
    invitations.use_fd = descriptors[1]
    requests.bind(settings["requests"])
    invitations.bind(settings["invitations"])
    threading.Thread(target=_die_with_daemon, args=[private], daemon=True).start()
    exchange = Exchange(network, limits, invitations, Door(settings["invitations"]))
    folder = Folder(Path(settings["data"])) if settings["data"] else None
    work(requests, folder, limits, Marker(descriptors[0]), exchange)
    os._exit(0)  # without taking the spaces apart first


if __name__ == "__main__":
    main()
