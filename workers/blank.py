"""Starts a worker process that has no settings yet. This imports little, so that a daemon can do it first."""

import socket
import subprocess
import sys
from typing import NamedTuple


class Blank(NamedTuple):
    process: subprocess.Popen[bytes]
    line: socket.socket
    """Its standard input, which can carry descriptors too. Each side reads the end of it when the other is gone."""


def start() -> Blank:
    # -P keeps a `lemmalog` in the current folder from shadowing this one; the session keeps Ctrl-C for the daemon.
    command = [sys.executable, "-P", "-m", "lemmalog.workers"]
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(command, stdin=theirs.fileno(), stdout=subprocess.DEVNULL, start_new_session=True)
    return Blank(process, ours)
