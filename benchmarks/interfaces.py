"""Time the everyday operations through each interface, on a small space and a large one, beside bare peers."""

import asyncio
import inspect
import random
import sqlite3
import statistics
import time
from contextlib import closing
from functools import partial

import numpy as np
from harness import echoing, in_turn, median_seconds, serving
from report import Time, comparison

import lemmalog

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


def indexed_sqlite():
    db = sqlite3.connect(":memory:")
    for table in ("arc", "tag"):
        db.execute(f"create table {table} (x, y, primary key (x, y)) without rowid")
    return db


def draw_arcs(size, seed):
    """Arcs, and keys to look up among them."""
    keys = random.Random(seed).choices(range(size // 2), k=CALLS)
    return np.random.default_rng(seed).integers(size // 2, size=(size, 2)), keys


async def time_sqlite(array, texts, keys):
    db, rows = indexed_sqlite(), array.tolist()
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


async def everyday(size, seed, address):
    array, keys = draw_arcs(size, seed)
    texts = [(f"thing {x}", f"label {y % 1000}") for x, y in array.tolist()]
    with echoing() as round_trip:
        trip = await seconds(round_trip, range(5 * CALLS))
    peer, columns, table = await time_sqlite(array, texts, keys), {}, []
    for interface, opening in {
        "Embedded": lambda: lemmalog.open(bare=True),
        "Blocking": lambda: lemmalog.connect(address, "Blocking", bare=True, timeout=60),
        "asyncio": lambda: lemmalog.aio.connect(address, "asyncio", bare=True, timeout=60),
    }.items():
        mem = await done(opening())
        columns[interface] = await time_lemmalog(mem, array, texts, keys)
        if interface != "Embedded":
            await done(mem.drop_space(interface))
        await done(mem.close())
    for operation in columns["Embedded"]:
        base = peer.get(operation, peer["Commit"])
        row = {"Operation": operation, "Rows": f"{size:,}", "S": Time(base), "R": Time(trip)}
        for interface, times in columns.items():
            unit = "S" if interface == "Embedded" or operation.startswith(("Load", "Whole")) else "R"
            row[interface] = f"{times[operation] / row[unit].seconds:.2f} {unit}"
        table.append(row)
    return table


def point_query(settings):
    array, keys = draw_arcs(settings.sized(4_000_000), settings.seed)
    with closing(indexed_sqlite()) as db, lemmalog.open(bare=True) as mem:
        db.executemany("insert or ignore into arc values (?, ?)", array[array[:, 0].argsort()].tolist())
        mem.load("arc", array)
        asks = (
            lambda key: db.execute("select y from arc where x = ?", [key]).fetchall(),
            lambda key: mem.query("arc(X, Y)", {"X": key}),
        )
        peer, ours = in_turn(settings.rounds, *(partial(median_seconds, ask, keys) for ask in asks))
        assert all(asks[0](key) == sorted(asks[1](key)) for key in keys)
    return comparison(f"Embedded point query, {len(array):,} facts", f"SQLite in memory, {Time(peer)}", ours / peer, 2)


def rows(settings):
    with serving("--in-memory") as daemon:
        for size in (1000, settings.sized(2_000_000)):
            yield from asyncio.run(everyday(size, settings.seed, daemon.address))
    yield point_query(settings)
