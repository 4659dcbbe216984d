"""Time the durable daemon beside bare ZeroMQ, bare SQLite and the embedded engine.

Data goes to the temporary folder, so set TMPDIR to a place on the disk that you want measured.
"""

import asyncio
import random
import sqlite3
import statistics
import time
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import drivers
import numpy as np
from cases import Timing, prepare
from harness import SPAWN, apart, echoing, in_turn, median_seconds, seconds, serving
from report import Time, comparison
from trials import trial

import lemmalog

GOALS = {"closure": "path(0, Y)", "reach": "reach(0)", "org": "idle(person1)"}


def bare_sqlite(folder):
    db = sqlite3.connect(Path(folder, "bare.db"), isolation_level=None)
    db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE IF NOT EXISTS log (data)")
    return lambda _: db.execute("INSERT INTO log VALUES (?)", [bytes(64)])


def point_query(daemon, settings):
    facts = settings.sized(4_000_000)
    with daemon.connect() as mem, echoing() as trip:
        mem.load("arc", np.random.default_rng(settings.seed).integers(facts // 2, size=(facts, 2)))
        keys = random.Random(settings.seed).choices(range(facts // 2), k=2000)
        bare, ours = in_turn(
            settings.rounds,
            lambda: median_seconds(trip, keys),
            lambda: median_seconds(lambda key: mem.query("arc(X, Y)", {"X": key}), keys),
        )
    yield comparison(f"Point query through the daemon, {facts:,} facts", f"a round trip, {Time(bare)}", ours / bare, 6)


def relay(address, pipe):
    with lemmalog.connect(address, bare=True) as mem:
        for _ in mem.subscribe("pong(X)"):
            pipe.send(time.monotonic())


def write_to_subscriber(daemon, settings):
    with daemon.connect() as mem, echoing() as trip:
        mem.install("pong(X) :- ping(X).")
        pipe, other = SPAWN.Pipe()
        subscriber = SPAWN.Process(target=relay, args=(daemon.address, other))
        subscriber.start()
        pipe.recv()

        def latency():
            time.sleep(0.0005)  # the subscriber is waiting again
            start = time.monotonic()
            mem.apply([("ping", (start,), +1)])
            return pipe.recv() - start

        def bare():
            time.sleep(0.0005)
            return seconds(lambda: (trip(0), commit(0), trip(0)))

        commit = bare_sqlite(daemon.folder)
        peer, ours = in_turn(
            settings.rounds,
            *(lambda each=each: statistics.median(each() for _ in range(500)) for each in (bare, latency)),
        )
        subscriber.kill()
    against = f"a commit and two round trips, {Time(peer)}"
    yield comparison("Durable write until a subscriber has it", against, ours / peer, 2)


def pipeline(address, orders):
    async def lane(mem, keys):
        for key in keys:
            await mem.apply([("ping", (key,), +1)])

    async def main():
        async with lemmalog.aio.connect(address, bare=True) as mem:
            orders.send(None)
            for keys in iter(orders.recv, None):
                await asyncio.gather(*(lane(mem, keys[start::64]) for start in range(64)))
                orders.send(None)

    asyncio.run(main())


class Writers:
    """Processes that each keep 64 one-fact commits in flight."""

    def __init__(self, daemon, count):
        self._pipes, self._next = [], 0
        for _ in range(count):
            pipe, other = SPAWN.Pipe()
            SPAWN.Process(target=pipeline, args=(daemon.address, other), daemon=True).start()
            self._pipes.append(pipe)
        self._wait()

    def _wait(self):
        for pipe in self._pipes:
            pipe.recv()

    def rate(self, commits):
        for pipe in self._pipes:
            pipe.send(range(self._next, self._next + commits // len(self._pipes)))
            self._next += commits // len(self._pipes)
        return commits / seconds(self._wait)

    def stop(self):
        for pipe in self._pipes:
            pipe.send(None)


def throughput(daemon, settings):
    writers, commit, bare = Writers(daemon, 8), bare_sqlite(daemon.folder), settings.sized(5000)
    peer, ours = in_turn(
        settings.rounds,
        lambda: bare / seconds(lambda: list(map(commit, range(bare)))),
        lambda: writers.rate(settings.sized(24_000)),
    )
    writers.stop()
    label = "Commits a second of eight pipelining writers"
    yield comparison(label, f"SQLite's, {peer:,.0f}", ours / peer, 3, at_least=True)


def churn(case, address):
    """A long history: up to 500,000 facts are retracted and asserted again, 25 to a commit."""
    facts = list(islice(case.facts_as_tuples(), 500_000))
    with lemmalog.connect(address, case.name) as mem:
        for start in range(0, len(facts), 25):
            for weight in (-1, +1):
                mem.apply([(*fact, weight) for fact in facts[start : start + 25]])


def first_answer(case, opening):
    lemmalog.open().install("warm(1).")
    start = time.monotonic()
    with opening() as mem:
        mem.count(GOALS[case.name])
        return Timing(time.monotonic() - start, drivers.digests(mem, case))


def load_and_restart(name, daemon, settings):
    case = replace(prepare(settings, name, settings.size), updates=[])

    def embedded():
        return trial(drivers.run, case, settings.limit).load

    def durable():
        with daemon.connect(name) as mem:
            mem.drop_space(name)
        return trial(drivers.run, case, settings.limit, "Blocking", daemon.address).load

    def reopen():
        daemon.kill()
        return trial(first_answer, case, partial(lemmalog.open, daemon.data, space=name)).load

    def restart():
        elapsed = seconds(lambda: (daemon.start(), daemon.connect(name).count(GOALS[name])))
        trial(first_answer, case, partial(lemmalog.connect, daemon.address, name))  # for its check of the rows
        return elapsed

    peer, ours = in_turn(settings.rounds, embedded, durable)
    yield comparison(f"Durable load of {name}", f"embedded, {Time(peer)}", ours / peer, 2)
    apart(churn, case, daemon.address)
    peer, reopened, restarted = in_turn(settings.rounds, embedded, reopen, restart)
    yield comparison(f"`open` to first answer, {name}", f"embedded load, {Time(peer)}", reopened / peer, 1.5)
    yield comparison(f"Daemon's start to first answer, {name}", f"embedded load, {Time(peer)}", restarted / peer, 1.5)


def rows(settings):
    restarts = [partial(load_and_restart, name) for name in settings.workloads if name in GOALS]
    for measure in (point_query, write_to_subscriber, throughput, *restarts):
        with serving() as daemon:
            yield from measure(daemon, settings)
