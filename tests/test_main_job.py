"""A million facts through the daemon, updates from several processes, and a subscriber that keeps up."""

import multiprocessing
import random
import zlib
from concurrent.futures import ProcessPoolExecutor

import workloads

import lemmalog

GOALS = ["reports_to(X, Y)", "team_size(M, N)", "idle(P)", "idle_at(C, N)"]
WRITERS = 4


def write(address, updates):
    with lemmalog.connect(address, "org", agent=multiprocessing.current_process().name) as mem:
        return [mem.apply(changes).epoch for changes in updates]


def replay(update, replica):
    for event in update.events:
        rows = replica[event.goal]
        if isinstance(event, lemmalog.Cleared):
            rows.clear()
        elif isinstance(event, lemmalog.Retracted):
            rows.remove(event.row)
        else:
            assert event.row not in rows
            rows.add(event.row)


def test_a_replica_of_the_org_workload_ends_equal_to_query(daemon):
    org = workloads.org(random.Random(1), 1.0)
    shares = [[] for _ in range(WRITERS)]
    for changes in org.updates:  # those of one subject stay in order
        shares[zlib.crc32(changes[0][1][0].encode()) % WRITERS].append(changes)
    replica = {goal: set() for goal in GOALS}

    with daemon.connect("org") as mem, ProcessPoolExecutor(WRITERS, multiprocessing.get_context("spawn")) as pool:
        mem.install(org.program)
        feed = mem.subscribe(*GOALS)
        loaded = mem.load("fact", org.inputs["fact"]).epoch
        assert [mem.count(goal) for goal in GOALS[:3]] == [1_507_412, 38_453, 178_790]
        writers = [pool.submit(write, daemon.address, share) for share in shares]
        epochs = []
        finished = False
        while not finished:
            finished = all(writer.done() for writer in writers)
            while update := feed.poll(0.05):
                replay(update, replica)
                epochs.append(update.epoch)

        committed = sorted(epoch for writer in writers for epoch in writer.result())
        assert committed == list(range(loaded + 1, loaded + 1001))
        assert epochs == sorted(set(epochs))
        assert len(epochs) > 300, "the feed must have come as changes, not as a late snapshot"
        assert [len(replica[goal]) for goal in GOALS[:3]] == [1_507_259, 38_449, 178_798]
        for goal in GOALS:
            assert replica[goal] == set(mem.query(goal))
        assert mem.drop_space("org") == 1_000_000
