"""Feeds a worker's service from its socket."""

import math
import time

import zmq

from lemmalog import sockets
from lemmalog.limits import Limits
from lemmalog.sockets import Socket
from lemmalog.storage.spaces import Spaces
from lemmalog.workers.exchange import Exchange
from lemmalog.workers.marker import Marker
from lemmalog.workers.service import Service

_GROUP_SECONDS = 0.005  # how long the first write of a group may wait for later ones to be prepared


def work(socket: Socket, folder: Spaces | None, limits: Limits, marker: Marker, exchange: Exchange) -> None:
    """Until an empty message. The gateway bounds the requests in flight."""

    def reply(*frames: bytes) -> None:
        try:  # noqa: SIM105 (`suppress` would slow every reply down)
            sockets.send(socket, *frames)
        except zmq.Again:  # the gateway has gone, and this process is about to follow
            pass

    service = Service(folder, limits, marker, reply, exchange=exchange)
    poller = zmq.Poller()
    poller.register(socket, zmq.POLLIN)
    while True:
        poller.poll(math.ceil(service.rest() * 1000))
        deadline = time.monotonic() + _GROUP_SECONDS
        while sockets.is_readable(socket) and time.monotonic() < deadline:
            if not (serial := socket.recv()):
                service.close()
                exchange.wait()
                return
            service.handle(serial, socket.recv(), socket.recv())
        service.flush()
