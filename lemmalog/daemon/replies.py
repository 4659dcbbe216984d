"""Sends replies without ever waiting for a client, and bounds what piles up for one that does not read."""

from collections import deque

import zmq

from lemmalog import sockets
from lemmalog.errors import UnavailableError
from lemmalog.logs import log
from lemmalog.protocol import codec

MAX_UNREAD_BYTES = 128 << 20
_LARGE = 8 << 10  # the socket's high-water mark is bound enough for smaller ones


class Replies:
    def __init__(self) -> None:
        self._unsent: dict[bytes, deque[tuple[zmq.MessageTracker, int]]] = {}

    def send(self, router: zmq.Socket[bytes], route: bytes, header: bytes, body: bytes) -> None:
        try:
            if len(body) < _LARGE:
                sockets.send(router, route, header, body)
            elif self._unsent_bytes(route) > MAX_UNREAD_BYTES:
                refusal = UnavailableError("too many replies to this client are unread", "read them, and ask again")
                sockets.send(router, route, *codec.encode_error(codec.unpack(header)[1], refusal))
            else:
                frame = zmq.Frame(body, track=True, copy=False)
                tracker = router.send_multipart([route, header, frame], zmq.DONTWAIT, copy=False, track=True)
                assert tracker
                self._unsent.setdefault(route, deque()).append((tracker, len(body)))
        except zmq.Again:
            log.warning("reply dropped", reason="the client does not read")
        except zmq.ZMQError as error:
            if error.errno != zmq.EHOSTUNREACH:
                raise

    def _unsent_bytes(self, route: bytes) -> int:
        for other, unsent in list(self._unsent.items()):
            while unsent and unsent[0][0].done:
                unsent.popleft()
            if not unsent:
                del self._unsent[other]
        return sum(size for _, size in self._unsent.get(route, ()))
