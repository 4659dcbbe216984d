"""The daemon's sockets: files that only its user can reach, and TCP ports that admit only listed keys."""

import fcntl
import os
import socket
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import zmq

from lemmalog import keys
from lemmalog.address import is_tcp, socket_path
from lemmalog.daemon.access import NOBODY, OWNER, Rights, read_access
from lemmalog.errors import Error, UsageError
from lemmalog.logs import log
from lemmalog.protocol.codec import MAX_MESSAGE
from lemmalog.sockets import Socket

_REPLIES_QUEUED = 30_000
_REQUESTS_QUEUED = 16


class Listeners:
    """There is a ROUTER for each address. Whenever `authenticator` is readable, call `authenticate`."""

    def __init__(self, context: zmq.Context[Socket], stack: ExitStack, key: Path | None, access: Path | None) -> None:
        self._context, self._stack, self._key, self._access = context, stack, key, access
        self._allowed = read_access(access) if access else {}
        self.addresses: dict[Socket, str] = {}
        self._remote: set[Socket] = set()
        self.authenticator = self._socket(zmq.REP)
        self.authenticator.bind("inproc://zeromq.zap.01")

    def listen(self, address: str) -> None:
        router = self._socket(zmq.ROUTER)
        router.linger, router.maxmsgsize, router.router_mandatory = 1000, MAX_MESSAGE, 1
        router.sndhwm, router.rcvhwm = _REPLIES_QUEUED, _REQUESTS_QUEUED
        try:
            if is_tcp(address):
                self._secure(router, address)
                router.bind(address)
            else:
                self._bind_privately(router, address)
        except (OSError, zmq.ZMQError) as error:
            raise UsageError(f"cannot listen at {address}: {error.strerror}", "choose another address") from None
        self.addresses[router] = router.get_string(zmq.LAST_ENDPOINT)

    def receive(self, router: Socket) -> tuple[bytes, Rights, Sequence[bytes]]:
        """The route and the rights of a message, and its first three frames. Any others are thrown away."""
        route, first = router.recv(), router.recv(copy=False)
        frames = [first.bytes]
        more = first.more
        while more:
            frame = router.recv(copy=False)
            frames[2:], more = [frame.bytes if len(frames) < 2 else b""], frame.more
        rights = self._allowed.get(str(first.get("User-Id")), NOBODY) if router in self._remote else OWNER
        return route, rights, frames

    def authenticate(self) -> None:
        """Answer one request of ZeroMQ's authentication protocol. The client's key becomes its user id."""
        version, number, _, peer, _, mechanism, *credentials = self.authenticator.recv_multipart()
        key = credentials[0].hex() if mechanism == b"CURVE" else ""
        if key not in self._allowed:
            log.warning("client refused", peer=peer.decode(errors="replace"), key=key)
        status = b"200" if key in self._allowed else b"400"
        self.authenticator.send_multipart([version, number, status, b"", key.encode(), b""])

    def reload(self) -> None:
        """Read the access file again. It applies to the next request of every connection."""
        if self._access:
            try:
                self._allowed = read_access(self._access)
                log.info("access reloaded", clients=len(self._allowed))
            except Error as error:
                log.error("access not reloaded", cause=error.cause)

    def _socket(self, kind: int) -> Socket:
        created = self._stack.enter_context(self._context.socket(kind))
        created.linger = 0
        return created

    def _secure(self, router: Socket, address: str) -> None:
        if not (self._key and self._access):
            fix = "make a key with `lemmalog keygen`, and pass --key and --access"
            raise UsageError(f"{address} would be open to anyone who can reach it", fix)
        router.curve_server, router.curve_secretkey = 1, keys.read(self._key).secret
        router.zap_domain, router.ipv6 = b"lemmalog", int("[" in address)
        router.tcp_keepalive, router.tcp_keepalive_idle = 1, 60
        self._remote.add(router)

    def _bind_privately(self, router: Socket, address: str) -> None:
        path = socket_path(address)
        mask = os.umask(0o077)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            lock = os.open(f"{path}.lock", os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600)
            self._stack.callback(os.close, lock)
            _take(path, lock)
            router.bind(address)
        finally:
            os.umask(mask)
        self._stack.callback(path.unlink, missing_ok=True)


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
