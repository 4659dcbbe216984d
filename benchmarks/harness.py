"""What the benchmarks share: settings, timers, a process apart, a daemon, and a bare ZeroMQ echo."""

import multiprocessing
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import zmq
from workloads import WORKLOADS

import lemmalog

SPAWN = multiprocessing.get_context("spawn")


@dataclass(frozen=True)
class Settings:
    folder: Path
    """Where the inputs are kept for the length of the run."""
    seed: int = 1
    workloads: tuple = tuple(WORKLOADS)
    scales: tuple = (0.1, 1, 10)
    size: float = 1
    """The scale of the sections that have only one."""
    rounds: int = 5
    limit: float = 20

    def sized(self, count):
        return int(count * self.size)


def seconds(call):
    start = time.perf_counter()
    result = call()  # which is not freed on the clock
    elapsed = time.perf_counter() - start
    del result
    return elapsed


def median_seconds(call, arguments):
    return statistics.median(seconds(lambda argument=argument: call(argument)) for argument in arguments)


def medians(turns):
    """The median of each place in these tuples."""
    return map(statistics.median, zip(*turns, strict=True))


def in_turn(rounds, *measures):
    """The median of each measure, taken in turn so that all see the same noise."""
    return medians([measure() for measure in measures] for _ in range(rounds))


def _megabytes(file, field):
    return int(re.search(rf"{field}:\s*(\d+)", file.read_text())[1]) / 1024 if file.exists() else float("nan")


def megabytes(field, pid="self"):
    return _megabytes(Path(f"/proc/{pid}/status"), field)


def free_megabytes():
    return _megabytes(Path("/proc/meminfo"), "MemAvailable")


def _answer(pipe, function, arguments):
    pipe.send(function(*arguments))


def apart(function, *arguments):
    """The result of a call in a new process. Raises TimeoutError if `limited` ended that."""
    ours, theirs = SPAWN.Pipe(duplex=False)
    process = SPAWN.Process(target=_answer, args=(theirs, function, arguments))
    process.start()
    theirs.close()
    try:
        return ours.recv()
    except EOFError:
        process.join()
        failure = TimeoutError if process.exitcode == -signal.SIGALRM else ChildProcessError
        raise failure(f"{function.__module__}.{function.__name__} ended with {process.exitcode}") from None
    finally:
        ours.close()
        process.join()


@contextmanager
def limited(limit):
    """End this process, even in native code, if the block takes more than `limit` seconds, unless that is None."""
    if limit:
        signal.setitimer(signal.ITIMER_REAL, limit)
    yield
    if limit:
        signal.setitimer(signal.ITIMER_REAL, 0)


class Daemon:
    """`lemmalog serve` in a folder, with one worker unless the options say otherwise."""

    def __init__(self, folder, *options):
        self.folder, self.address, self.data = folder, f"ipc://{folder}/daemon", Path(folder, "daemon.data")
        self._options = ["--listen", self.address, "--workers", "1", *options]
        self.start()

    def start(self):
        with Path(self.folder, "log").open("a") as log:
            command = [sys.executable, "-P", "-m", "lemmalog", "serve", *self._options]
            self.process = subprocess.Popen(command, stderr=log)

    def connect(self, space="default", bare=True, shards=1):
        return lemmalog.connect(self.address, space, bare=bare, shards=shards, timeout=60)

    def kill(self):
        self.process.kill()
        self.process.wait()
        time.sleep(0.5)  # for its worker to follow


@contextmanager
def serving(*options):
    with tempfile.TemporaryDirectory() as folder:
        daemon = Daemon(folder, *options)
        try:
            yield daemon
        finally:
            daemon.process.terminate()
            daemon.process.wait()


def _echo(address):
    socket = zmq.Context().socket(zmq.ROUTER)
    socket.bind(address)
    while True:
        socket.send_multipart(socket.recv_multipart())


@contextmanager
def echoing():
    """A function that makes one round trip to another process."""
    with tempfile.TemporaryDirectory() as folder, zmq.Context() as context, context.socket(zmq.DEALER) as socket:
        server = SPAWN.Process(target=_echo, args=[f"ipc://{folder}/echo"], daemon=True)
        server.start()
        socket.connect(f"ipc://{folder}/echo")
        try:
            yield lambda _: (socket.send(bytes(64)), socket.recv())
        finally:
            server.kill()
