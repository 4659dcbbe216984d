"""Workers as processes on this machine."""

import json
import math
import shutil
import socket
import tempfile
import time
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path

import zmq

from lemmalog.address import address_of
from lemmalog.errors import UnavailableError
from lemmalog.sockets import Socket
from lemmalog.workers import blank, marker
from lemmalog.workers.launcher import Settings
from lemmalog.workers.network import Door, new_socket


class Processes:
    """There is a seat for each of the `blanks`, which are its first workers."""

    def __init__(self, context: zmq.Context[Socket], settings: Settings, blanks: list[blank.Blank]) -> None:
        self._context, self._settings, self._blanks, self.seats = context, settings, blanks, len(blanks)
        self._failed = -math.inf

    def take(self, seat: int, needed: bool) -> "Process | None":
        if not (needed or self._blanks) or time.monotonic() < self._failed + 1:
            return None
        try:
            with ExitStack() as stack:
                started = self._blanks.pop(0) if self._blanks else blank.start()
                for undo in (started.process.wait, started.line.close, started.process.kill):
                    stack.callback(undo)
                folder = Path(tempfile.mkdtemp(prefix="lemmalog-"))  # which only this user can enter
                stack.callback(shutil.rmtree, folder, ignore_errors=True)
                return Process(self._context, self._settings, started, folder, stack)
        except (OSError, zmq.ZMQError) as error:
            self._failed = time.monotonic()
            fix = "free some resources, and see that TMPDIR is a short path that can be written"
            raise UnavailableError(f"cannot start a worker: {error.strerror or error}", fix) from None


class Process:
    def __init__(
        self, context: zmq.Context[Socket], settings: Settings, started: blank.Blank, folder: Path, stack: ExitStack
    ) -> None:
        """It takes over `stack`, which ends the process and removes the folder."""
        self._process, self._line = started
        requests, self.door = address_of(folder / "worker"), Door(address_of(folder / "shards"))
        told = {"requests": requests, "invitations": self.door.address, "limits": asdict(settings.limits)}
        told |= {"log_level": settings.log_level, "data": str(settings.data or "")}
        # The door listens from now on, so a leader that is turned away there knows that this worker is dead.
        with tempfile.TemporaryFile(buffering=0) as shared, socket.socket(socket.AF_UNIX) as door:
            door.bind(str(folder / "shards"))
            door.listen(1024)
            door.setblocking(False)
            shared.write(bytes(marker.SIZE))
            self._marker = marker.Marker(shared.fileno())
            descriptors = [shared.fileno(), door.fileno(), *([] if settings.lock is None else [settings.lock])]
            with suppress(ConnectionError):  # the lifeline tells of that
                socket.send_fds(self._line, [json.dumps(told).encode()], descriptors)
        self.lifeline = self._line.fileno()
        self.pid = self._process.pid
        self.socket = stack.enter_context(new_socket(context, zmq.DEALER))
        self.socket.reconnect_ivl = 5
        self.socket.connect(requests)
        self._stack = stack.pop_all()

    def finish(self) -> None:
        self.socket.send(b"")

    def kill(self) -> None:
        self._process.kill()

    def stop(self) -> tuple[int, marker.Doing]:
        self.kill()
        self._process.wait()  # before its folder goes
        self._stack.close()
        return self._process.returncode, self._marker.read()
