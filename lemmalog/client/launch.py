"""Finds the daemon for an address or a data folder, and starts it if it is not running."""

import fcntl
import os
import socket
import sys
import time
from pathlib import Path
from typing import NamedTuple

from lemmalog.address import OWNER, data_folder, is_tcp, private_address, resolve, socket_path
from lemmalog.errors import StorageError, UnavailableError, UsageError

_START_SECONDS = 60


class Target(NamedTuple):
    address: str
    data: Path | None

    @classmethod
    def find(cls, address: str | None, data: str | None) -> "Target":
        """A folder alone means the daemon that has it open, or else one at an address of its own."""
        if (folder := data_folder(data)) is None:
            return cls(resolve(address), None)
        owner = _owner(folder)
        if address is None and not os.environ.get("LEMMALOG_ADDRESS"):
            return cls(owner[0] if owner else private_address(folder), folder)
        resolved = resolve(address)
        # The owner is read again, since a daemon may have started on the folder meanwhile.
        if resolved not in owner and (is_tcp(resolved) or is_listening(resolved)) and resolved not in _owner(folder):
            raise UsageError(f"the daemon at {resolved} does not keep its data in {folder}", "pass only one of the two")
        return cls(resolved, folder)

    def start(self) -> None:
        """Return once a daemon listens. It outlives this process, and logs to a file beside its socket."""
        if is_tcp(self.address) or is_listening(self.address):
            return
        path = socket_path(self.address)
        try:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            log = os.open(f"{path}.log", os.O_CREAT | os.O_RDWR | os.O_APPEND | os.O_NOFOLLOW, 0o600)
        except OSError as error:
            raise UsageError(f"cannot start a daemon at {path}: {error.strerror}", "choose another address") from None
        try:
            fcntl.flock(log, fcntl.LOCK_EX)  # of all who start at once, one does
            if not is_listening(self.address):
                self._spawn(log)
        finally:
            fcntl.flock(log, fcntl.LOCK_UN)
            os.close(log)

    def _spawn(self, log: int) -> None:
        import subprocess

        command = [sys.executable, "-P", "-m", "lemmalog", "serve", "--listen", self.address]
        command += ["--data", str(self.data)] if self.data else []
        logged, deadline, quiet = os.fstat(log).st_size, time.monotonic() + _START_SECONDS, subprocess.DEVNULL
        daemon = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=log, cwd="/", start_new_session=True)
        while b'"listening"' not in (said := os.pread(log, 1 << 16, logged)):
            if daemon.poll() is not None or time.monotonic() > deadline:
                last = said.decode(errors="replace").strip().rpartition("\n")[2].removeprefix("Error: ")
                cause, _, fix = last.partition(". Fix: ")
                kind = StorageError if daemon.returncode else UnavailableError
                raise kind(f"the daemon did not start: {cause}", fix.rstrip(".") or "run `lemmalog serve` to see why")
            time.sleep(0.005)
        daemon.returncode = 0  # nobody is to wait for it


def is_listening(address: str) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(socket_path(address))) == 0


def is_open(folder: Path) -> bool:
    """Whether a process owns a data folder."""
    try:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError:
        return False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


def _owner(folder: Path) -> list[str]:
    """The addresses of the daemon that has a folder open, sockets first."""
    try:
        return (folder / OWNER).read_text().splitlines() if is_open(folder) else []
    except OSError:
        return []
