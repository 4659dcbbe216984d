"""The worker process. `process.Worker` starts it, with its settings as JSON on the first line of standard input."""

import json
import math
import os
import shutil
import sys
import threading
from pathlib import Path

import structlog
import zmq
from lemmalog.workers.service import Service

from lemmalog import logs
from lemmalog.address import address_of
from lemmalog.limits import Limits


def _die_with_daemon(folder: Path) -> None:
    sys.stdin.read()  # which ends when the daemon does, however it does
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def main() -> None:
    settings = json.loads(sys.stdin.readline())
    path = Path(settings["socket"])
    threading.Thread(target=_die_with_daemon, args=[path.parent], daemon=True).start()
    logs.configure(settings["log_level"])
    structlog.contextvars.bind_contextvars(worker=os.getpid())

    socket = zmq.Context().socket(zmq.DEALER)
    socket.hwm = 0  # the gateway bounds the requests in flight
    socket.bind(address_of(path))
    service = Service(Limits(**settings["limits"]), socket.send_multipart)
    while True:
        socket.rcvtimeo = math.ceil(service.rest() * 1000)
        try:
            route = socket.recv()
        except zmq.Again:
            pass
        else:
            service.handle(route, socket.recv(), socket.recv())
        service.attend()


if __name__ == "__main__":
    main()
