"""A worker as a Ray actor. Ray's own traffic may be in the clear, so no fact and no secret key goes through it."""

import os
import threading
from importlib.metadata import version
from typing import NamedTuple

import ray

from lemmalog import keys
from lemmalog.limits import Limits
from lemmalog.logs import log
from lemmalog.workers.exchange import Exchange
from lemmalog.workers.loop import work
from lemmalog.workers.marker import Marker
from lemmalog.workers.network import Door, Network
from lemmalog.workers.remote import RemoteFolder


class Started(NamedTuple):
    version: str
    pid: int
    requests: Door
    log: Door
    invitations: Door


class Actor:
    _started = False

    def start(self, limits: Limits, log_level: str, durable: bool, admitted: bytes) -> Started:
        """The first message on `requests` must be the secret half of the `admitted` key.

        A second call means that the daemon has given this process up. It then ends, and Ray makes a new one.
        """
        if self._started:
            os._exit(1)
        self._started = True
        log.configure(log_level, worker=os.getpid())
        network = Network((ray.util.get_node_ip_address(), keys.new_pair()))
        network.admit(admitted)
        (requests, logs, invitations), doors = zip(*(network.listen() for _ in range(3)), strict=True)

        def run() -> None:
            try:
                network.admitted = keys.KeyPair(admitted, requests.recv())
                exchange = Exchange(network, limits, invitations, doors[2])
                work(requests, RemoteFolder(logs) if durable else None, limits, Marker(-1), exchange)
            except BaseException:
                log.exception("worker failed")
            os._exit(1)

        threading.Thread(target=run, daemon=True).start()
        return Started(version("lemmalog"), os.getpid(), *doors)
