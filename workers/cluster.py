"""Workers as actors on a Ray cluster, which places them, and starts them again when they or their nodes die.

The daemon connects to each, so it opens no port for them. A thread for each seat waits for the actor, and then keeps
its logs. Once a connection to an actor breaks, nothing of it is trusted again: its files are closed before the gateway
hears of it, so a worker that is only cut off cannot write beside its successor.
"""

import logging
import os
import socket
import threading
import time
from contextlib import ExitStack
from importlib.metadata import version
from typing import Any

import ray
import zmq
from ray.exceptions import GetTimeoutError, RayError

from lemmalog import keys
from lemmalog.errors import UsageError, brief
from lemmalog.logs import log
from lemmalog.sockets import Socket
from lemmalog.workers.actor import Actor, Started
from lemmalog.workers.keeper import Keeper
from lemmalog.workers.launcher import Settings
from lemmalog.workers.network import connect, new_socket, unwatch, watch

_START_SECONDS = 60
_PAUSE = 0.2


class Cluster:
    def __init__(self, context: zmq.Context[Socket], settings: Settings, address: str, seats: int | None) -> None:
        """Without `seats`, there is one for each node that has CPUs. This waits for the workers to start."""
        self._context, self._settings, self._key = context, settings, keys.new_pair()
        _join(address)
        self.seats = seats or max(sum(each["Alive"] and "CPU" in each["Resources"] for each in ray.nodes()), 1)
        if (free := int(ray.available_resources().get("CPU", 0))) < self.seats:
            log.warning("too few free CPUs in the cluster", workers=self.seats, free=free)
        self._ready: dict[int, _Link] = {}
        self._closing, self._trouble = threading.Event(), ""
        self._threads = [threading.Thread(target=self._supply, args=[seat], daemon=True) for seat in range(self.seats)]
        for thread in self._threads:
            thread.start()
        try:
            self._wait_for(max(min(self.seats, free), 1))
        except BaseException:
            self.close()
            raise

    def _wait_for(self, workers: int) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while len(self._ready) < workers and not self._trouble and time.monotonic() < deadline:
            time.sleep(0.02)
        if self._trouble or not self._ready:
            fix = (
                "give each worker a free CPU, and install this version of Lemmalog, with the extra `ray`, on every node"
            )
            raise UsageError(f"Ray did not start a worker{self._trouble}", fix)

    def take(self, seat: int, needed: bool) -> "_Link | None":
        return self._ready.pop(seat, None)

    def close(self) -> None:
        self._closing.set()
        for thread in self._threads:
            thread.join()
        ray.shutdown()  # which ends the actors

    def _supply(self, seat: int) -> None:
        options: Any = {"num_cpus": 1, "max_restarts": -1, "scheduling_strategy": "SPREAD"}
        actor = ray.remote(Actor).options(**options).remote()
        while not self._closing.is_set():
            if started := self._start(actor):
                link = self._ready[seat] = _Link(self._context, started, self._key)
                link.keep(self._settings, self._closing)
                if self._ready.pop(seat, None):  # which the gateway never took
                    link.stop()
            self._closing.wait(_PAUSE)

    def _start(self, actor: Any) -> Started | None:
        limits, log_level, data, _ = self._settings
        starting = actor.start.remote(limits, log_level, bool(data), self._key.public)
        deadline = time.monotonic() + _START_SECONDS
        while not self._closing.is_set():
            try:
                started: Started = ray.get(starting, timeout=_PAUSE)
            except GetTimeoutError:
                if time.monotonic() > deadline:  # it waits for a node, or is stuck
                    log.warning("worker not started", seconds=_START_SECONDS)
                    ray.kill(actor, no_restart=False)
                    deadline += _START_SECONDS
                continue
            except RayError as error:
                if not isinstance(error, ray.exceptions.RayActorError) or error.actor_init_failed:
                    self._complain(brief(str(error).strip().splitlines()[-1]))
                return None
            if started.version == version("lemmalog"):
                return started
            self._complain(f"{started.requests.host} has version {started.version}")
            break
        return None

    def _complain(self, cause: str) -> None:
        log.error("worker not started", cause=cause)
        self._trouble = f": {cause}"
        self._closing.wait(_START_SECONDS / 6)


def _join(address: str) -> None:
    if address == "local":
        raise UsageError("--ray needs a cluster that is running", "start one with `ray start`, or leave --ray out")
    try:
        if "://" not in address and ":" in address:  # Ray itself would try for minutes
            host, _, port = address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), _START_SECONDS / 6).close()
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, OverflowError, RayError, RuntimeError, ValueError) as error:
        fix = "run the daemon on a node of the cluster, and pass `auto` or the head's host:port"
        raise UsageError(f"cannot join the Ray cluster at {address}: {brief(str(error))}", fix) from None


class _Link:
    """A `Worker` for one life of an actor."""

    def __init__(self, context: zmq.Context[Socket], started: Started, key: keys.KeyPair) -> None:
        self.pid, self.door = started.pid, started.invitations
        self._closing, self._monitors = ExitStack(), list[Socket]()
        self.socket, self._logs = new_socket(context, zmq.DEALER), new_socket(context, zmq.DEALER)
        for own, door in ((self.socket, started.requests), (self._logs, started.log)):
            self._monitors.append(watch(own))
            self._closing.callback(unwatch, own, self._monitors[-1])
            connect(own, door, key)
        self.socket.send(key.secret)
        self.lifeline, self._living = os.pipe()
        self._closing.callback(os.close, self.lifeline)
        self._killed = threading.Event()

    def keep(self, settings: Settings, closing: threading.Event) -> None:
        """Serve its logs until it is gone."""

        def receive() -> bytes | None:
            while not (self._killed.is_set() or closing.is_set()):
                ready, _, _ = zmq.select([self._logs, *self._monitors], [], [], _PAUSE)
                if ready:
                    return self._logs.recv() if ready == [self._logs] else None
            return None

        try:
            Keeper(settings.data, self._logs, receive).serve() if settings.data else receive()
        except Exception:
            log.exception("keeper failed")
        finally:
            os.close(self._living)

    def finish(self) -> None:
        self.socket.send(b"")

    def kill(self) -> None:
        self._killed.set()

    def stop(self) -> tuple[None, None]:
        self.kill()
        with self._closing:
            os.read(self.lifeline, 1)
        return None, None
