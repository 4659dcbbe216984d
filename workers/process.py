"""Starts and stops a worker process on this machine."""

import json
import shutil
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

import zmq

from lemmalog.address import address_of
from lemmalog.limits import Limits


class Worker:
    """Requests can be sent on `socket` at once. `lifeline` becomes readable when the process ends."""

    def __init__(self, context: zmq.Context[zmq.Socket[bytes]], limits: Limits, log_level: str) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="lemmalog-"))  # which only this user can enter
        path = self._folder / "worker"
        self.socket = context.socket(zmq.DEALER)
        self.socket.hwm, self.socket.linger, self.socket.reconnect_ivl = 0, 0, 10
        self.socket.connect(address_of(path))
        # -P keeps a `lemmalog` in the current folder from shadowing this one; the session keeps Ctrl-C for the daemon.
        command = [sys.executable, "-P", "-m", "lemmalog.workers"]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
        assert self._process.stdin
        assert self._process.stdout
        settings = {"socket": str(path), "limits": asdict(limits), "log_level": log_level}
        self._process.stdin.write(json.dumps(settings).encode() + b"\n")
        self._process.stdin.flush()
        self.lifeline = self._process.stdout.fileno()
        self.pid = self._process.pid

    def stop(self) -> int:
        """End the process if it still runs, and return its exit status."""
        self._process.kill()
        self._process.communicate()
        self.socket.close()
        shutil.rmtree(self._folder, ignore_errors=True)
        return self._process.returncode
