"""A client's socket to the daemon, for the blocking and asyncio interfaces alike."""

from typing import Any, TypeVar

import zmq

from lemmalog.address import address_of, socket_path
from lemmalog.errors import UnavailableError

Socket = TypeVar("Socket", bound=zmq.Socket[Any])


def dial(socket: Socket, address: str, timeout: float) -> Socket:
    """Connect a DEALER. Returns a socket that becomes readable if the daemon goes away, so no call waits forever."""
    # With `immediate`, a request waits for a connection rather than in a queue, where it could be applied much later.
    socket.immediate, socket.linger, socket.rcvhwm, socket.reconnect_ivl = 1, 0, 0, 20
    socket.sndhwm, socket.sndtimeo = 0, round(timeout * 1000)
    monitor = socket.get_monitor_socket(zmq.EVENT_DISCONNECTED)
    socket.connect(address)
    return monitor


def hang_up(socket: Socket, monitor: Socket) -> None:
    socket.disable_monitor()
    monitor.close(0)
    socket.close()


def resolve(address: str | None) -> str:
    return address_of(socket_path(address))


def absent(address: str) -> UnavailableError:
    return UnavailableError(f"no daemon answers at {address}", "start one with `lemmalog serve`")


def gone(address: str) -> UnavailableError:
    return UnavailableError(f"the daemon at {address} went away before it replied", "start it, and connect again")
