"""Starts and stops a worker process on this machine."""

import json
import shutil
import socket
import tempfile
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import zmq

from lemmalog.address import address_of
from lemmalog.limits import Limits
from lemmalog.workers import blank, marker


class Settings(NamedTuple):
    limits: Limits
    log_level: str
    data: Path | None
    lock: int | None
    """The descriptor that owns the data folder. Workers hold it too, so no other daemon starts while one lives."""


class Worker:
    """Requests can be sent on `socket` at once. `lifeline` becomes readable when the process ends."""

    def __init__(self, context: zmq.Context[zmq.Socket[bytes]], settings: Settings, spares: list[blank.Blank]) -> None:
        """It takes a process from `spares` if there is one."""
        self._process, self._line = spares.pop(0) if spares else blank.start()
        self._folder = Path(tempfile.mkdtemp(prefix="lemmalog-"))  # which only this user can enter
        path = self._folder / "worker"
        told = {"socket": str(path), "limits": asdict(settings.limits)}
        told |= {"log_level": settings.log_level, "data": str(settings.data or "")}
        with tempfile.TemporaryFile(buffering=0) as shared:
            shared.write(bytes(marker.SIZE))
            self.marker = marker.Marker(shared.fileno())
            descriptors = [shared.fileno(), *([] if settings.lock is None else [settings.lock])]
            with suppress(ConnectionError):  # the lifeline tells of that
                socket.send_fds(self._line, [json.dumps(told).encode()], descriptors)
        self.lifeline = self._line.fileno()
        self.pid = self._process.pid
        self.socket = context.socket(zmq.DEALER)
        self.socket.hwm, self.socket.linger, self.socket.reconnect_ivl = 0, 0, 5
        self.socket.connect(address_of(path))

    def finish(self) -> None:
        """Have the process close its spaces and end."""
        self.socket.send(b"")

    def stop(self) -> int:
        """End the process if it still runs, and return its exit status."""
        self._process.kill()
        self._process.wait()
        self._line.close()
        self.socket.close()
        shutil.rmtree(self._folder, ignore_errors=True)
        return self._process.returncode
