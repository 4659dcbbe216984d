"""One connection to the daemon, for the blocking and asyncio interfaces alike."""

import os
import sys
from contextlib import ExitStack
from functools import cache
from typing import NamedTuple

import zmq

from lemmalog import keys, sockets
from lemmalog.address import is_tcp, resolve
from lemmalog.errors import AccessError, UnavailableError, UsageError

WAIT_SECONDS = 0.1
"""How long to wait for a handshake before a request counts as failed, and is perhaps tried again."""

_EVENTS = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_DISCONNECTED


@cache
def _context(pid: int) -> zmq.Context[zmq.Socket[bytes]]:
    """One for each process, since a context does not survive a fork."""
    context = zmq.Context()
    context.set(zmq.MAX_SOCKETS, context.get(zmq.SOCKET_LIMIT))
    return context


class Endpoint(NamedTuple):
    address: str
    key: keys.KeyPair | None
    server_key: bytes | None

    @classmethod
    def of(cls, address: str | None, key: str | os.PathLike[str] | None, server_key: str | None) -> "Endpoint":
        resolved = resolve(address)
        if not is_tcp(resolved):
            return cls(resolved, None, None)
        if key is None or server_key is None:
            raise UsageError(f"{resolved} needs keys", "pass your key's file as `key`, and the daemon's `server_key`")
        return cls(resolved, keys.read(key), keys.parse_public(server_key))

    def absent(self) -> UnavailableError:
        fix = "check that it runs, and `server_key`" if self.key else "start one with `lemmalog serve`"
        error = UnavailableError(f"no daemon answers at {self.address}", fix)
        error.sent = False
        return error


class Link:
    """Nothing is sent until it is `connected`, and once that ends it is closed, so no request lingers in a queue."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self.connected = False
        try:
            with ExitStack() as stack:
                socket = self.socket = stack.enter_context(_context(os.getpid()).socket(zmq.DEALER))
                socket.linger, socket.hwm, socket.reconnect_ivl = 0, 0, 10
                socket.heartbeat_ivl, socket.heartbeat_timeout = 5000, 30_000  # which even a busy daemon answers
                socket.routing_id = b"c" + os.urandom(15)  # so that no other client can guess it, and get its replies
                if endpoint.key and endpoint.server_key:
                    socket.curve_publickey, socket.curve_secretkey = endpoint.key
                    socket.curve_serverkey, socket.ipv6 = endpoint.server_key, int("[" in endpoint.address)
                self.monitor = stack.enter_context(socket.get_monitor_socket(_EVENTS))
                socket.connect(endpoint.address)
                stack.pop_all()
        except zmq.ZMQError as error:
            fix = "check the address, and the process's limit on open files"
            raise UsageError(f"cannot connect to {endpoint.address}: {error.strerror}", fix) from None

    def check(self) -> None:
        """Take note of what has happened to the connection, and raise if it has ended."""
        while sockets.is_readable(self.monitor):
            event = int.from_bytes(self.monitor.recv_multipart()[0][:2], sys.byteorder)
            if event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
                self.connected = True
            elif event == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
                raise AccessError(
                    f"the daemon at {self._endpoint.address} refuses this key", "add it to its access file"
                )
            elif self.connected:
                raise UnavailableError(f"the daemon at {self._endpoint.address} went away", "start it again")

    def close(self) -> None:
        self.socket.disable_monitor()
        self.monitor.close(0)
        self.socket.close()
