"""Real workers: where spaces and their shards go, when they leave, and how they come back."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
import zmq
from oracle.driver import drive
from test_recovery import ENDLESS, until

import lemmalog
from lemmalog import Added, LimitError, Retracted, UsageError, keys
from lemmalog.storage.folder import headers
from lemmalog.workers.network import Network, connect, new_socket

CLOSURE = "path(X, Y) :- arc(X, Y). path(X, Z) :- path(X, Y), arc(Y, Z)."


def pids(mem):
    return [shard["pid"] for shard in mem.status()["shards"]]


def is_loaded(mem, name):
    return mem.overview()["spaces"][name] is not None


def weighed(answer):
    return dict(zip(answer, answer.confidences, strict=True))


@pytest.mark.parametrize("seed", range(6))
def test_a_sharded_space_of_the_daemon_agrees_with_the_oracle(seed, daemon):
    with daemon.connect(shards=2 + seed % 2) as mem:
        drive(mem, seed, patience=30)


@pytest.mark.parametrize("options", [(), ("--in-memory",)])
def test_resharding_keeps_rows_claims_and_feeds(options, start_daemon, cli):
    daemon = start_daemon("--workers", "3", *options)
    with daemon.connect("s", bare=False, shards=2, agent="ann") as mem, daemon.connect("s", agent="bob") as bob:
        assert len(set(pids(bob))) == 2
        mem.install(CLOSURE)
        mem.load("arc", [(f"n{n}", f"n{n + 1}") for n in range(30)], confidence=0.9)
        bob.load("arc", [(f"n{n}", f"n{n + 1}") for n in range(0, 30, 2)])
        mem.observe("Ann --works_at--> Acme\nBob --works_at[0.5]--> Initech")
        feed = mem.subscribe("path(n0, Y)")
        feed.poll()
        for shards in (3, 1, 5):
            before = weighed(mem.query("path(X, Y)")), weighed(mem.query("current(S, R, O)")), mem.status()["epoch"]
            assert f"{shards} shard" in cli("reshard", "s", shards, "--address", daemon.address)
            after = weighed(mem.query("path(X, Y)")), weighed(mem.query("current(S, R, O)")), mem.status()["epoch"]
            assert (after, len(pids(mem)), len(set(pids(mem)))) == (before, shards, min(shards, 3))
            assert mem.evidence("path(n0, n2)") == {"ann", "bob"}
            mem.apply([("arc", ("n0", shards), +1)])
            assert feed.poll().events == [Added("path", (shards,))]
        assert cli("status", "--address", daemon.address).count("  Shard ") == 5
    if not options:
        daemon.stop()
        with lemmalog.open(daemon.data, space="s") as embedded:
            assert embedded.count("path(n0, Y)") == 33
        daemon.start()
        with daemon.connect("s") as mem:
            assert (len(pids(mem)), mem.count("path(n0, Y)")) == (5, 33)


def test_a_bad_number_of_shards_is_refused(daemon):
    for shards in (0, 65, 2.0, "2", True, None):
        with pytest.raises(UsageError, match="from 1 to 64"):
            daemon.connect("never", shards=shards)
    with daemon.connect() as mem, pytest.raises(UsageError, match="no space 'never'"):
        mem.reshard("never", 2)


def test_two_workers_can_each_hold_a_shard_of_the_others_space(start_daemon):
    daemon = start_daemon("--workers", "2")
    with daemon.connect("a") as first, daemon.connect("b") as second, ThreadPoolExecutor(2) as pool:

        def grow(mem):
            mem.install(CLOSURE)
            for number in range(60):
                mem.apply([("arc", (number, number + 1), +1)])
            return mem.count("path(X, Y)")

        for name in "ab":
            first.reshard(name, 2)
        assert pids(first) == pids(second)[::-1]
        assert list(pool.map(grow, [first, second])) == [60 * 61 // 2] * 2


@pytest.mark.parametrize("victim", [0, 1])
def test_a_shard_that_is_killed_in_the_middle_of_a_fixpoint_loses_nothing(victim, start_daemon):
    daemon = start_daemon("--workers", "2")
    with daemon.connect("s", shards=2) as mem, ThreadPoolExecutor(1) as pool:
        mem.install("n(0) :- go(). n(X + 1) :- n(X), X < 3000.")
        feed, epoch = mem.subscribe("n(X), X mod 1000 = 0"), mem.apply([("kept", (1,), +1)]).epoch
        feed.poll()
        worker = psutil.Process(pids(mem)[victim])

        def waits():
            return sum(psutil.Process(thread.id).num_ctx_switches().voluntary for thread in worker.threads())

        before, writing = waits(), pool.submit(mem.apply, [("go", (), +1)])
        until(lambda: waits() > before + 300)  # each of its rounds has it wait for the other shard
        worker.suspend()
        assert not writing.done()
        worker.kill()
        assert writing.result().epoch == epoch + 1
        assert (mem.count("n(X)"), mem.count("kept(X)"), worker.pid in pids(mem)) == (3001, 1, False)
        update = feed.poll()
        assert (update.epoch, sorted(event.row for event in update.events)) == (3, [(0,), (1000,), (2000,), (3000,)])
        assert (feed.poll(0), len(set(pids(mem)))) == (None, 2)


def test_forgetting_reaches_every_shard_and_dropping_frees_them(start_daemon):
    daemon = start_daemon("--workers", "2")
    with daemon.connect("s", bare=False, shards=2) as mem:
        other = psutil.Process(pids(mem)[1])
        threads = other.num_threads()
        mem.observe("\n".join(f"friend{number} --knows--> Zanzibar" for number in range(20)) + "\nAnn --knows--> Bob")
        assert (mem.forget("Zanzibar").erased, mem.query("current(S, knows, O)")) == (20, [("Ann", "Bob")])
        assert not any(b"Zanzibar" in path.read_bytes() for path in daemon.data.iterdir())
        mem.drop_space("s")
        until(lambda: other.num_threads() < threads)


def test_an_idle_space_unloads_and_comes_back_on_demand(start_daemon):
    daemon = start_daemon("--workers", "2", "--idle-seconds", "1")
    with daemon.connect("idle", shards=2) as idle, daemon.connect("watched") as watched, watched.subscribe("p(X)"):
        idle.install("q(X) :- p(X). p(1).")
        until(lambda: not is_loaded(watched, "idle"))
        time.sleep(1.5)
        assert is_loaded(watched, "watched")
        assert (idle.apply([("p", (2,), +1)]).epoch, idle.count("q(X)"), len(set(pids(idle)))) == (2, 2, 2)


@pytest.mark.parametrize("restart", [False, True])
def test_an_unloaded_space_comes_back_when_a_change_is_due(restart, start_daemon):
    daemon = start_daemon("--workers", "1", "--idle-seconds", "1")
    with daemon.connect("s") as mem:
        start = int(time.time()) + 7
        mem.install(f"open(X) :- window(X, From, To), now(T), From =< T, T < To. window(shop, {start}, {start + 3}).")
        until(lambda: not is_loaded(mem, "s"))
        if restart:
            daemon.kill()
            daemon.start()
        until(lambda: time.time() > start + 4 and not is_loaded(mem, "s"))
        feed = mem.subscribe("open(X)", since=1)
        assert [feed.poll().events for _ in range(2)] == [[Added("open", ("shop",))], [Retracted("open", ("shop",))]]


def test_two_busy_spaces_on_one_worker_move_apart_without_losing_a_write(start_daemon):
    daemon = start_daemon("--workers", "2")
    with daemon.connect("a") as first, daemon.connect("quiet") as quiet, daemon.connect("b") as second:
        assert pids(first) == pids(second) != pids(quiet)
        feed, done = first.subscribe("round(N)"), threading.Event()

        def work(mem):
            mem.load("p", [(number,) for number in range(1500)])
            number = 0
            while not done.is_set():
                mem.count("p(X), p(Y), X + Y < 0")
                number += 1
                assert mem.apply([("round", (number,), +1)]).epoch == number + 1
            return number

        with ThreadPoolExecutor(2) as pool:
            working = [pool.submit(work, mem) for mem in (first, second)]
            try:
                until(lambda: any(each.done() for each in working) or pids(first) != pids(second))
                with daemon.connect("new") as new:
                    assert new.count("p(X)") == 0
            finally:
                done.set()
        rounds = [each.result() for each in working]
        assert [event["reason"] for event in daemon.events("space unloaded")] == ["crowded"]
        assert sum(len(update.events) for update in iter(lambda: feed.poll(0), None)) == 1 + rounds[0]


def test_a_new_space_avoids_a_busy_worker(start_daemon):
    daemon = start_daemon("--workers", "2", "--max-query-steps", str(10**15))
    with daemon.connect("busy", reconnect=0) as busy, daemon.connect("quiet") as quiet, ThreadPoolExecutor(1) as pool:
        [worker], calm = pids(busy), pids(quiet)
        busy.load("p", [(number,) for number in range(30_000)])
        pool.submit(busy.count, "p(X), p(Y), p(Z), X + Y + Z < 0")
        time.sleep(1.5)
        for name in "abc":
            with daemon.connect(name) as new:
                assert pids(new) == calm
        os.kill(worker, signal.SIGKILL)


def test_a_request_that_keeps_killing_another_shard_is_banned(start_daemon):
    daemon = start_daemon("--workers", "2", "--max-query-steps", str(10**15))
    with daemon.connect(shards=2) as mem, ThreadPoolExecutor(1) as pool:
        mem.load("p", [(number,) for number in range(30_000)])
        leader, asking = pids(mem)[0], pool.submit(mem.count, ENDLESS)
        while not asking.done():
            with suppress(psutil.NoSuchProcess):
                for other in map(psutil.Process, set(daemon.workers()) - {leader}):
                    if other.cpu_times().user > 1:
                        other.kill()
            time.sleep(0.05)
        with pytest.raises(LimitError, match="died 5 times over this request"):
            asking.result()
        assert mem.count("p(X)") == 30_000


def test_a_daemon_that_stops_saves_when_each_sharded_space_is_due(start_daemon):
    daemon, due = start_daemon("--workers", "2"), int(time.time()) + 1000
    for number in range(4):
        with daemon.connect(shards=2) as mem:
            mem.install(f"late(X) :- due(X, D), now(T), D =< T. due({number}, {due}).")
    assert daemon.stop() == 0
    assert [header.due for header in headers(daemon.data)] == [due] * 4


@pytest.mark.parametrize("options", [(), ("--in-memory",)])
def test_resharding_is_refused_if_a_batch_would_not_fit(options, start_daemon):
    with start_daemon("--workers", "2", "--max-memory", "60000000", *options).connect("s") as mem:
        mem.install("pair(K, X, Y) :- item(K, X), item(K, Y).")
        mem.load("item", [(0, number) for number in range(700)])
        with pytest.raises(LimitError, match=r"would be suspended: .* a shard past its share of 60,000,000 bytes"):
            mem.reshard("s", 8)
        assert (mem.count("pair(K, X, Y)"), len(pids(mem))) == (700 * 700, 1)


def test_a_worker_between_machines_admits_the_daemons_key_alone():
    network, daemon_key = Network(("127.0.0.1", keys.new_pair())), keys.new_pair()
    network.admit(daemon_key.public)
    inbox, door = network.listen()
    senders = [new_socket(network.context, zmq.DEALER) for _ in range(3)]
    with senders[1].get_monitor_socket(zmq.EVENT_HANDSHAKE_FAILED_AUTH) as refusals:
        for sender, (name, key) in zip(
            senders, {b"plain": None, b"stranger": keys.new_pair(), b"daemon": daemon_key}.items(), strict=True
        ):
            connect(sender, door, key)
            sender.send(name)
        assert (inbox.recv(), refusals.poll(30_000), inbox.poll(200)) == (b"daemon", zmq.POLLIN, 0)
        senders[1].disable_monitor()
    network.authenticator.stop()
    network.context.destroy()
