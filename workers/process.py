"""Starts and stops a worker process on this machine."""

import json
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import zmq

from lemmalog.address import address_of
from lemmalog.limits import Limits
from lemmalog.workers import marker


class Settings(NamedTuple):
    limits: Limits
    log_level: str
    data: Path | None
    lock: int | None
    """The descriptor that owns the data folder. Workers hold it too, so no other daemon starts while one lives."""


class Worker:
    """Requests can be sent on `socket` at once. `lifeline` becomes readable when the process ends."""

    def __init__(self, context: zmq.Context[zmq.Socket[bytes]], settings: Settings) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="lemmalog-"))  # which only this user can enter
        path = self._folder / "worker"
        # -P keeps a `lemmalog` in the current folder from shadowing this one; the session keeps Ctrl-C for the daemon.
        command = [sys.executable, "-P", "-m", "lemmalog.workers"]
        with tempfile.TemporaryFile(buffering=0) as shared:
            shared.write(bytes(marker.SIZE))
            self.marker = marker.Marker(shared.fileno())
            kept = [shared.fileno(), *([] if settings.lock is None else [settings.lock])]
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(command, 0, stdin=pipe, stdout=pipe, pass_fds=kept, start_new_session=True)
        assert self._process.stdin
        assert self._process.stdout
        line = {"socket": str(path), "marker": kept[0], "limits": asdict(settings.limits)}
        line |= {"log_level": settings.log_level, "data": str(settings.data or "")}
        with suppress(BrokenPipeError):  # the lifeline tells of that
            self._process.stdin.write(json.dumps(line).encode() + b"\n")
        self.lifeline = self._process.stdout.fileno()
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
        self._process.communicate()
        self.socket.close()
        shutil.rmtree(self._folder, ignore_errors=True)
        return self._process.returncode
