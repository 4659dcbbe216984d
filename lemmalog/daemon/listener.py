"""The daemon's socket, which only its user can reach and no second daemon can take over."""

import fcntl
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import zmq

from lemmalog.address import address_of
from lemmalog.errors import UsageError
from lemmalog.protocol.codec import MAX_FRAME

_REPLIES_QUEUED = 100_000


@contextmanager
def listen(context: zmq.Context[zmq.Socket[bytes]], path: Path) -> Iterator[zmq.Socket[bytes]]:
    with ExitStack() as stack:
        router = stack.enter_context(context.socket(zmq.ROUTER))
        router.linger, router.maxmsgsize, router.sndhwm, router.router_mandatory = 0, MAX_FRAME, _REPLIES_QUEUED, 1
        mask = os.umask(0o077)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            lock = os.open(f"{path}.lock", os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600)
            stack.callback(os.close, lock)
            _take(path, lock)
            router.bind(address_of(path))
        except (OSError, zmq.ZMQError) as error:
            raise UsageError(f"cannot listen at {path}: {error.strerror}", "choose another address") from None
        finally:
            os.umask(mask)
        stack.callback(path.unlink, missing_ok=True)
        yield router


def _take(path: Path, lock: int) -> None:
    """ZeroMQ's bind replaces whatever is at the path, so make sure that it is nothing but a dead socket."""
    in_use = UsageError(f"something already listens at {path}", "connect to it, stop it, or choose another address")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise in_use from None
    if os.path.lexists(path):
        if not path.is_socket():
            raise UsageError(f"{path} exists and is not a socket", "choose another address")
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(str(path)) == 0:
                raise in_use
