"""Where a worker's sockets listen, and how they reach those of other workers.

On one machine, they are files in a folder that only this user can enter. Between machines they are TCP ports, encrypted
with CURVE. Each worker has a key of its own to listen with, and admits one key alone: that which the daemon made when
it started, and gives only to its workers.
"""

from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

import zmq
from zmq.utils import z85

from lemmalog.address import address_of, socket_path
from lemmalog.keys import KeyPair
from lemmalog.sockets import Socket

_DOMAIN = "workers"
_SILENCE = 15_000  # milliseconds after which the other end counts as gone. ZeroMQ answers even for a busy process


class Door(NamedTuple):
    """A socket that listens. On one machine, the last two are empty."""

    address: str
    host: str = ""
    key: bytes = b""


class _Admission(NamedTuple):
    public: bytes

    def callback(self, domain: str, key: bytes) -> bool:
        return bool(z85.decode(key) == self.public)


def new_socket(context: zmq.Context[Socket], kind: int) -> Socket:
    """It queues without bound, since those who send on it limit themselves."""
    socket = context.socket(kind)
    socket.hwm = socket.linger = 0
    return socket


def watch(socket: Socket) -> Socket:
    """Before `socket` connects: a socket that becomes readable once any of its connections fails or ends."""
    socket.heartbeat_ivl, socket.heartbeat_timeout, socket.connect_timeout = _SILENCE // 5, _SILENCE, _SILENCE
    monitor: Socket = socket.get_monitor_socket(zmq.EVENT_DISCONNECTED | zmq.EVENT_CONNECT_RETRIED)
    return monitor


def unwatch(socket: Socket, monitor: Socket) -> None:
    """Close both."""
    socket.disable_monitor()
    monitor.close(0)
    socket.close()


def connect(socket: Socket, door: Door, admitted: KeyPair | None) -> None:
    if admitted:
        socket.curve_publickey, socket.curve_secretkey = admitted
        socket.curve_serverkey, socket.ipv6 = door.key, int(":" in door.host)
    socket.connect(door.address)


class Network:
    """`place` is the private folder, or else this machine's IP address and the key to listen with."""

    def __init__(self, place: Path | tuple[str, KeyPair]) -> None:
        self.context: zmq.Context[Socket] = zmq.Context()
        self.context.set(zmq.MAX_SOCKETS, self.context.get(zmq.SOCKET_LIMIT))
        self.admitted: KeyPair | None = None
        """The key to connect with."""
        self._place, self._numbers = place, count()

    def admit(self, public: bytes) -> None:
        """Between machines, call this before anything listens."""
        from zmq.auth.thread import ThreadAuthenticator  # which brings asyncio with it

        self.authenticator = ThreadAuthenticator(self.context)
        self.authenticator.configure_curve_callback(_DOMAIN, _Admission(public))
        self.authenticator.start()

    def listen(self) -> tuple[Socket, Door]:
        socket = new_socket(self.context, zmq.DEALER)
        if isinstance(self._place, Path):
            socket.bind(address := address_of(self._place / str(next(self._numbers))))
            return socket, Door(address)
        host, key = self._place
        socket.curve_server, socket.curve_secretkey, socket.ipv6 = 1, key.secret, int(":" in host)
        socket.zap_domain, socket.zap_enforce_domain = _DOMAIN.encode(), 1
        socket.bind(f"tcp://[{host}]:*" if ":" in host else f"tcp://{host}:*")
        return socket, Door(socket.get_string(zmq.LAST_ENDPOINT), host, key.public)

    def stop_listening(self, socket: Socket, door: Door) -> None:
        socket.close()
        if not door.host:
            with suppress(OSError):
                socket_path(door.address).unlink()
