"""Kill the daemon and its workers at random under four writers and two subscribers, then check the recorded history.

LEMMALOG_KILLS sets the number of kills.
"""

import asyncio
import itertools
import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

import lemmalog

KILLS = int(os.environ.get("LEMMALOG_KILLS", "20"))
RULES = """
    held(W, count(N, P)) :- part(W, N, P).
    climb(0, W) :- deep(W).
    climb(N + 1, W) :- climb(N, W), N < 200.
"""
FEEDS = [["part(W, N, P)", "switch(K)", "climb(200, W)"], ["held(W, C), C > 0", "bulk(7, X)", "deep(W)"]]


def transaction(rng, writer, number):
    """Applied twice, in part or out of order, this would leave another state. Some are large enough for checkpoints."""
    changes = [("part", (writer, number, part), +1) for part in range(rng.randint(1, 3))]
    changes += [("part", (writer, number - 20, part), -1) for part in range(3)]
    changes.append(("switch", (rng.randrange(5),), rng.choice([+1, -1])))
    if rng.random() < 0.1:  # so that a sharded space spends much of its time in a fixpoint
        changes.append(("deep", (writer,), rng.choice([+1, -1])))
    if rng.random() < 0.004:
        weight = rng.choice([+1, -1])
        changes += [("bulk", (row, writer), weight) for row in range(30_000)]
    return changes


def compact(changes):
    return [change for change in changes if change[0] != "bulk" or change[1][0] == 7]


def write(daemon, writer, done, commits):
    rng = random.Random(writer)
    with daemon.connect("faults") as mem:
        for number in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
            changes = transaction(rng, writer, number)
            commits.append((mem.apply(changes).epoch, compact(changes)))
            time.sleep(0.002)


async def write_pipelined(daemon, writer, done, commits):
    async def send(changes):
        commits.append(((await mem.apply(changes)).epoch, compact(changes)))

    rng = random.Random(writer)
    async with lemmalog.aio.connect(daemon.address, "faults", timeout=60) as mem:
        for start in itertools.takewhile(lambda _: not done.is_set(), itertools.count(0, 10)):
            await asyncio.gather(*(send(transaction(rng, writer, number)) for number in range(start, start + 10)))
            await asyncio.sleep(0.02)


def listen(daemon, goals, finished):
    with daemon.connect("faults") as mem, mem.subscribe(*goals) as feed:
        updates = []
        while not finished.is_set():
            updates += filter(None, [feed.poll(0.2)])
        return updates + list(iter(lambda: feed.poll(1), None))


def answers(state):
    held = {}
    for writer, _, _ in state["part"]:
        held[writer] = held.get(writer, 0) + 1
    bulk = {row[1:] for row in state["bulk"]}
    rows = [state["part"], state["switch"], state["deep"], set(held.items()), bulk, state["deep"]]
    return dict(zip(itertools.chain(*FEEDS), rows, strict=True))


def check(commits, feeds):
    """Returns the final answers, and the number of snapshots after the first of each feed."""
    state = {"part": set(), "switch": set(), "bulk": set(), "deep": set()}
    replicas = [{goal: set() for goal in goals} for goals in FEEDS]
    pending, snapshots = [list(reversed(updates)) for updates in feeds], 0
    for epoch, changes in [(1, []), *commits]:
        for relation, row, weight in changes:
            (state[relation].add if weight > 0 else state[relation].discard)(row)
        expected = answers(state)
        for replica, updates in zip(replicas, pending, strict=True):
            if updates and updates[-1].epoch == epoch:
                for event in updates.pop().events:
                    if isinstance(event, lemmalog.Cleared):
                        replica[event.goal].clear()
                        snapshots += 1
                    else:
                        assert (event.row in replica[event.goal]) == isinstance(event, lemmalog.Retracted)
                        replica[event.goal] ^= {event.row}
            elif updates and isinstance(updates[-1].events[0], lemmalog.Cleared):
                continue  # a snapshot will replace whatever it has missed
            assert replica == {goal: expected[goal] for goal in replica}, f"at epoch {epoch}"
    assert pending == [[], []]
    return expected, snapshots // 3 - len(FEEDS)


@pytest.mark.timeout(120 + 3 * KILLS)
@pytest.mark.parametrize("shards", [1, 3])
def test_no_kill_loses_repeats_or_splits_a_commit(shards, start_daemon, cli):
    daemon, rng = start_daemon("--workers", str(shards)), random.Random(KILLS)
    with daemon.connect("faults", shards=shards) as mem:
        mem.install(RULES)
    done, finished, commits = threading.Event(), threading.Event(), []
    with ThreadPoolExecutor(6) as pool:
        listeners = [pool.submit(listen, daemon, goals, finished) for goals in FEEDS]
        writers = [pool.submit(write, daemon, writer, done, commits) for writer in range(3)]
        writers.append(pool.submit(asyncio.run, write_pipelined(daemon, 3, done, commits)))
        try:
            for kill in range(KILLS):
                seen = len(commits)
                while kill % 2 == 0 and len(commits) < seen + 20:  # every other kill may land in a recovery
                    assert [job.result() for job in (*writers, *listeners) if job.done()] == []
                    time.sleep(0.01)
                time.sleep(rng.uniform(0, 0.6))
                if rng.random() < 1 / (shards + 1):
                    daemon.kill()
                    daemon.start()
                else:
                    while not (workers := daemon.workers()):
                        time.sleep(0.01)
                    with suppress(ProcessLookupError):
                        os.kill(rng.choice(workers), signal.SIGKILL)
        finally:
            done.set()
            errors = [writer.exception() for writer in writers]
            finished.set()
        assert errors == [None] * 4
        feeds = [listener.result() for listener in listeners]

    commits.sort(key=lambda commit: commit[0])
    assert [epoch for epoch, _ in commits] == list(range(2, len(commits) + 2))
    expected, snapshots = check(commits, feeds)
    with daemon.connect("faults") as mem:
        assert mem.status()["epoch"] == len(commits) + 1
        assert {goal: set(mem.query(goal)) for goal in expected} == expected
        assert mem.count("bulk(X, W)") == 30_000 * len(expected["bulk(7, X)"])
    assert snapshots <= KILLS // 4, "subscribers must mostly resume, not start afresh"
    assert shards == 1 or daemon.events("shard lost")
    assert "Sound" in cli("check", "--data", daemon.data)
    print(f"{KILLS} kills, {len(commits)} commits, {sum(map(len, feeds))} updates, {snapshots} fresh snapshots")
