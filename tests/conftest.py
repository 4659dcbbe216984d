import asyncio
import inspect
import itertools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

import lemmalog

_spaces = itertools.count()


class Daemon:
    """A real `lemmalog serve` on a socket of its own."""

    def __init__(self, folder, *options):
        self.path = Path(folder) / "socket"
        self.address = f"ipc://{self.path}"
        self.data = Path(folder) / "socket.data"
        self._log = Path(folder) / "log"
        self.options = options
        self.start()

    def start(self):
        command = [sys.executable, "-P", "-m", "lemmalog", "serve", "--listen", self.address, *self.options]
        with self._log.open("a") as log:
            self.process = subprocess.Popen(command, stderr=log, env=os.environ | {"TMPDIR": str(self.path.parent)})

    def connect(self, space=None, **options):
        return lemmalog.connect(self.address, space or f"space{next(_spaces)}", timeout=30, **{"bare": True} | options)

    def events(self, name=None):
        lines = self._log.read_text().split("\n")[:-1]
        assert not (stray := [line for line in lines if not line.startswith("{")]), "\n".join(stray)
        logged = list(map(json.loads, lines))
        return [event for event in logged if name in (None, event["event"])]

    def workers(self):
        return [child.pid for child in psutil.Process(self.process.pid).children()]

    def worker(self):
        [pid] = self.workers()
        return pid

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        return self.process.wait(30)


class Awaiting:
    """Drives the asyncio interface from blocking code, so that one test serves every interface."""

    def __init__(self, target, loop):
        self._target, self._loop = target, loop

    def __getattr__(self, name):
        attribute = getattr(self._target, name)
        return (lambda *args, **kwargs: self._finish(attribute(*args, **kwargs))) if callable(attribute) else attribute

    def _finish(self, result):
        result = self._loop.run_until_complete(result) if inspect.isawaitable(result) else result
        return Awaiting(result, self._loop) if isinstance(result, lemmalog.aio.Subscription) else result


@pytest.fixture
def start_daemon():
    daemons = []
    with tempfile.TemporaryDirectory() as root:  # pytest's own folders are too long for a socket

        def start(*options):
            daemons.append(Daemon(tempfile.mkdtemp(dir=root), *options))
            return daemons[-1]

        yield start
        for daemon in daemons:
            daemon.stop()


@pytest.fixture(scope="session")
def daemon():
    with tempfile.TemporaryDirectory() as folder:
        daemon = Daemon(folder, "--workers", "2", "--max-recursion-steps", "200000")
        yield daemon
        assert daemon.stop() == 0
        assert [event for event in daemon.events() if event["level"] == "error"] == []


@pytest.fixture
def home(monkeypatch, cli):
    """A new user's home folder. The daemon that a command starts there is stopped afterwards."""
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv("HOME", folder)
        for name in [name for name in os.environ if name.startswith("LEMMALOG_")]:
            monkeypatch.delenv(name)
        yield Path(folder)
        cli("stop")


@pytest.fixture
def cli():
    def run(*arguments, status=0, **options):
        command = [sys.executable, "-P", "-m", "lemmalog", *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, **{"input": ""} | options)
        assert (result.returncode, "Traceback" in result.stderr) == (status, False), result.stderr
        return result.stdout + result.stderr

    return run


@pytest.fixture
def mem():
    with lemmalog.open(bare=True) as mem:
        yield mem


INTERFACES = ["embedded", "blocking", "asyncio", "sharded"]


@pytest.fixture(params=INTERFACES)
def any_mem(request):
    """A new bare space through each interface, and one on three shards, with a small budget for runaway rules."""
    yield from through_interface(request, bare=True)


@pytest.fixture(params=INTERFACES)
def any_memory(request):
    """The same with the prelude, and a manual clock at 5000."""
    yield from through_interface(request, bare=False, clock=5000)


def through_interface(request, **options):
    if request.param == "embedded":
        with lemmalog.open(limits=lemmalog.Limits(recursion_steps=200_000), **options) as mem:
            yield mem
    elif request.param != "asyncio":
        with request.getfixturevalue("daemon").connect(shards=3 if request.param == "sharded" else 1, **options) as mem:
            yield mem
    else:
        loop = asyncio.new_event_loop()
        opening = lemmalog.aio.connect(
            request.getfixturevalue("daemon").address, f"space{next(_spaces)}", timeout=30, **options
        )
        mem = Awaiting(loop.run_until_complete(opening), loop)
        yield mem
        mem.close()
        loop.run_until_complete(asyncio.sleep(0))
        loop.close()
