"""Time the everyday operations through each interface, on a small space and a large one, beside bare peers."""

import asyncio
import inspect
import random
import sqlite3
import statistics
import tempfile
import time

import numpy as np
from harness import Daemon, echoing

import lemmalog

SIZES = (1_000, 2_000_000)
CALLS = 2_000


async def done(result):
    return await result if inspect.isawaitable(result) else result


async def seconds(call, arguments):
    """The median time of a call."""
    times = []
    for argument in arguments:
        start = time.perf_counter()
        if asyncio.iscoroutine(result := call(argument)):
            await result
        times.append(time.perf_counter() - start)
    return statistics.median(times)


async def time_sqlite(array, texts, keys):
    db = sqlite3.connect(":memory:")
    for table in ("arc", "tag"):
        db.execute(f"create table {table} (x, y, primary key (x, y)) without rowid")
    rows = array.tolist()
    return {
        "Load integers": await seconds(lambda _: db.executemany("insert or ignore into arc values (?, ?)", rows), [0]),
        "Load text": await seconds(lambda _: db.executemany("insert or ignore into tag values (?, ?)", texts), [0]),
        "Point query": await seconds(lambda key: db.execute("select y from arc where x = ?", [key]).fetchall(), keys),
        "Whole answer": await seconds(lambda _: db.execute("select * from arc").fetchall(), [0]),
        "Commit": await seconds(
            lambda key: (db.execute("insert or ignore into arc values (?, -1)", [key]), db.commit()), keys
        ),
    }


async def time_lemmalog(mem, array, texts, keys):
    async def notify(key):
        await done(mem.apply([("ping", (key,), +1)]))
        await done(feed.poll())

    await done(mem.install("pong(X) :- ping(X)."))
    feed = await done(mem.subscribe("pong(X)"))
    await done(feed.poll())
    return {
        "Load integers": await seconds(lambda _: mem.load("arc", array), [0]),
        "Load text": await seconds(lambda _: mem.load("tag", texts), [0]),
        "Point query": await seconds(lambda key: mem.query("arc(X, Y)", {"X": key}), keys),
        "Whole answer": await seconds(lambda _: mem.query("arc(X, Y)"), [0]),
        "Commit": await seconds(lambda key: mem.apply([("arc", (key, -1), +1)]), keys),
        "Commit, then its update": await seconds(notify, range(CALLS)),
    }


async def report(address):
    with echoing() as round_trip:
        trip = await seconds(round_trip, range(5 * CALLS))
    print(f"R, a bare ZeroMQ round trip, is {trip * 1e6:.0f} µs.\n")
    print("| Operation | Rows | S, SQLite in memory | Embedded | Blocking | asyncio |\n" + "|---" * 6 + "|")
    for size in SIZES:
        array = np.random.default_rng(size).integers(size // 2, size=(size, 2))
        texts = [(f"thing {x}", f"label {y % 1000}") for x, y in array.tolist()]
        keys = random.Random(size).choices(range(size // 2), k=CALLS)
        peer = await time_sqlite(array, texts, keys)
        columns = []
        for opening in (
            lambda: lemmalog.open(bare=True),
            lambda: lemmalog.connect(address, "blocking", bare=True),
            lambda: lemmalog.aio.connect(address, "asyncio", bare=True),
        ):
            mem = await done(opening())
            columns.append(await time_lemmalog(mem, array, texts, keys))
            if len(columns) > 1:
                await done(mem.drop_space((await done(mem.spaces()))[0]))
            await done(mem.close())
        for operation in columns[0]:
            base = peer.get(operation, peer["Commit"])
            remote, unit = (base, "S") if operation.startswith(("Load", "Whole")) else (trip, "R")
            cells = [
                f"{columns[0][operation] / base:.2f} S",
                *(f"{c[operation] / remote:.2f} {unit}" for c in columns[1:]),
            ]
            print(f"| {operation} | {size:,} | {base * 1e6:,.1f} µs | {' | '.join(cells)} |", flush=True)


def main():
    with tempfile.TemporaryDirectory() as folder, Daemon(folder, "--in-memory") as daemon:
        asyncio.run(report(daemon.address))


if __name__ == "__main__":
    main()
