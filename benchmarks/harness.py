"""What the benchmarks share: timers, a process apart, a daemon, and a bare ZeroMQ echo."""

import multiprocessing
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import zmq

import lemmalog


def seconds(call):
    start = time.perf_counter()
    result = call()  # which is not freed on the clock
    elapsed = time.perf_counter() - start
    del result
    return elapsed


def median_seconds(call, arguments):
    return statistics.median(seconds(lambda argument=argument: call(argument)) for argument in arguments)


def megabytes(field, pid="self"):
    status = Path(f"/proc/{pid}/status")
    return int(re.search(rf"{field}:\s*(\d+)", status.read_text())[1]) / 1024 if status.exists() else float("nan")


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


class Daemon:
    """`lemmalog serve` with one worker, in a folder."""

    def __init__(self, folder, *options):
        self.folder, self.address, self.data = folder, f"ipc://{folder}/daemon", Path(folder, "daemon.data")
        self._options = ["--listen", self.address, "--workers", "1", *options]
        self.start()

    def start(self):
        with Path(self.folder, "log").open("a") as log:
            command = [sys.executable, "-P", "-m", "lemmalog", "serve", *self._options]
            self.process = subprocess.Popen(command, stderr=log)

    def connect(self, space="default", bare=True):
        return lemmalog.connect(self.address, space, bare=bare, timeout=60)

    def kill(self):
        self.process.kill()
        self.process.wait()
        time.sleep(0.5)  # for its worker to follow

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.terminate()
        self.process.wait()


def _echo(address):
    socket = zmq.Context().socket(zmq.ROUTER)
    socket.bind(address)
    while True:
        socket.send_multipart(socket.recv_multipart())


@contextmanager
def echoing():
    """A function that makes one round trip to another process."""
    with tempfile.TemporaryDirectory() as folder, zmq.Context() as context, context.socket(zmq.DEALER) as socket:
        server = multiprocessing.get_context("spawn").Process(target=_echo, args=[f"ipc://{folder}/echo"], daemon=True)
        server.start()
        socket.connect(f"ipc://{folder}/echo")
        try:
            yield lambda _: (socket.send(bytes(64)), socket.recv())
        finally:
            server.kill()
