"""Time the durable daemon beside bare ZeroMQ, bare SQLite and the embedded engine, and print the ratios.

Data goes to the temporary folder, so set TMPDIR to a place on the disk that you want measured.
"""

import argparse
import asyncio
import multiprocessing
import random
import sqlite3
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import workloads
from harness import Daemon, apart, echoing, median_seconds, seconds

import lemmalog

SPAWN = multiprocessing.get_context("spawn")
ROUNDS = 5


def rounds(*measures):
    """The median of each measure, taken in turn so that all see the same noise."""
    return map(statistics.median, zip(*([measure() for measure in measures] for _ in range(ROUNDS)), strict=True))


def bare_sqlite(folder):
    db = sqlite3.connect(Path(folder, "bare.db"), isolation_level=None)
    db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE IF NOT EXISTS log (data)")
    return lambda _: db.execute("INSERT INTO log VALUES (?)", [bytes(64)])


def point_query(daemon):
    with daemon.connect() as mem, echoing() as trip:
        mem.load("arc", np.random.default_rng(0).integers(2_000_000, size=(4_000_000, 2)))
        keys = random.Random(0).choices(range(2_000_000), k=2000)
        bare, ours = rounds(
            lambda: median_seconds(trip, keys),
            lambda: median_seconds(lambda key: mem.query("arc(X, Y)", {"X": key}), keys),
        )
    yield "Point query, 4M facts", f"a round trip, {bare * 1e6:.0f} µs", ours / bare, "≤ 6"


def relay(address, pipe):
    with lemmalog.connect(address, bare=True) as mem:
        for _ in mem.subscribe("pong(X)"):
            pipe.send(time.monotonic())


def write_to_subscriber(daemon):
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
        peer, ours = rounds(
            *(lambda each=each: statistics.median(each() for _ in range(500)) for each in (bare, latency))
        )
        subscriber.kill()
    yield (
        "Durable write until a subscriber has it",
        f"a commit and two round trips, {peer * 1e6:.0f} µs",
        ours / peer,
        "≤ 2",
    )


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


def throughput(daemon):
    writers, commit = Writers(daemon, 8), bare_sqlite(daemon.folder)
    peer, ours = rounds(lambda: 5000 / seconds(lambda: list(map(commit, range(5000)))), lambda: writers.rate(24_000))
    writers.stop()
    yield "Commits a second of eight pipelining writers", f"SQLite's, {peer:,.0f}", ours / peer, "≥ 3"


def stalled_subscriber(daemon):
    """The same million events, ten to a commit, go into two spaces in turn. One has a subscriber that stops reading."""
    with daemon.connect("watched") as watched, daemon.connect("free") as free:
        feed, times = watched.subscribe("q(X)"), {watched: 0.0, free: 0.0}
        feed.poll()
        for mem in times:
            mem.install("q(X) :- p(X).")
        for start in range(0, 500_000, 1000):
            steps = [
                [("p", (at + n,), weight) for n in range(5) for weight, at in ((1, x), (-1, x - 1000))]
                for x in range(start, start + 1000, 5)
            ]
            for mem in times:
                times[mem] += seconds(lambda mem=mem, steps=steps: list(map(mem.apply, steps)))
        replica = set()
        for event in (event for update in iter(lambda: feed.poll(0), None) for event in update.events):
            replica = set() if isinstance(event, lemmalog.Cleared) else replica ^ {event.row}
        assert replica == set(watched.query("q(X)")) == {(number,) for number in range(499_000, 500_000)}
    yield (
        "A writer's time with a stalled subscriber",
        f"without, {times[free]:.1f} s",
        times[watched] / times[free],
        "≤ 1.2",
    )


def timed_load(name, address):
    workload = workloads.WORKLOADS[name](random.Random(1), 1.0)
    inputs = {key: rows if name == "org" else np.array(rows) for key, rows in workload.inputs.items()}
    lemmalog.open().install("warm(1).")
    with lemmalog.connect(address, name, bare=True) if address else lemmalog.open(bare=True) as mem:
        if mem.batches():
            mem.drop_space(name)
            lemmalog.connect(address, name, bare=True).close()
        return seconds(lambda: (mem.install(workload.program), [mem.load(*each) for each in inputs.items()]))


def churn(name, address):
    """A long history: up to 500,000 facts are retracted and asserted again, 25 to a commit."""
    relation, rows = next(iter(workloads.WORKLOADS[name](random.Random(1), 1.0).inputs.items()))
    with lemmalog.connect(address, name) as mem:
        for start in range(0, min(len(rows), 500_000), 25):
            for weight in (-1, +1):
                mem.apply([(relation, row, weight) for row in rows[start : start + 25]])


def timed_open(folder, name, goal):
    lemmalog.open().install("warm(1).")
    return seconds(lambda: lemmalog.open(folder, space=name).count(goal))


def load_and_restart(name, goal, daemon):
    def embedded():
        return apart(timed_load, name, None)

    def restart():
        daemon.kill()
        return seconds(lambda: (daemon.start(), daemon.connect(name).count(goal)))

    def reopen():
        daemon.kill()
        return apart(timed_open, daemon.data, name, goal)

    peer, ours = rounds(embedded, lambda: apart(timed_load, name, daemon.address))
    yield f"Durable load of {name}", f"embedded, {peer:.2f} s", ours / peer, "≤ 2"
    apart(churn, name, daemon.address)
    peer, reopened, restarted = rounds(embedded, reopen, restart)
    yield f"`open` to first answer, {name}", f"embedded load, {peer:.2f} s", reopened / peer, "≤ 1.5"
    yield f"Daemon's start to first answer, {name}", f"embedded load, {peer:.2f} s", restarted / peer, "≤ 1.5"


def main():
    measures = {each.__name__: each for each in (point_query, write_to_subscriber, throughput, stalled_subscriber)}
    for name, goal in (("closure", "path(0, Y)"), ("reach", "reach(0)"), ("org", "idle(person1)")):
        measures[name] = partial(load_and_restart, name, goal)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(measures))
    print("| Measure | Against | Ratio | Target |\n" + "|---" * 4 + "|")
    for name in parser.parse_args().names or measures:
        with tempfile.TemporaryDirectory() as folder, Daemon(folder) as daemon:
            for label, peer, ratio, target in measures[name](daemon):
                print(f"| {label} | {peer} | {ratio:.2f} | {target} |", flush=True)


if __name__ == "__main__":
    main()
