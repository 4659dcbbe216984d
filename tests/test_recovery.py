"""The daemon when something goes wrong: deaths, signals, full disks, damage and overload."""

import asyncio
import json
import multiprocessing
import os
import resource
import signal
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

import lemmalog
from lemmalog import Added, Cleared, ConflictError, LimitError, StorageError, UnavailableError, UsageError
from lemmalog.client.blocking import attach
from lemmalog.client.writes import Writer

ENDLESS = "p(X), p(Y), p(Z), X + Y + Z < 0"


def until(condition):
    while not (result := condition()):
        time.sleep(0.01)
    return result


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def busy_worker(mem):
    return next((worker["pid"] for worker in mem.overview()["workers"] if worker["busy"] and worker["pid"]), None)


def claim_all(address, agent):
    won = []
    with lemmalog.connect(address, "tasks", agent=agent, timeout=60) as mem:
        mem.apply([("agent", (agent,), +1)])
        for task in range(30):
            try:
                mem.apply([("owner", (task, agent), +1)], unless="owner(T, _)", bind={"T": task})
                won.append((task, agent))
            except ConflictError:
                pass
    return won


def test_twenty_processes_write_and_no_two_claim_one_task(start_daemon):
    daemon = start_daemon()
    with ProcessPoolExecutor(20, multiprocessing.get_context("spawn")) as pool:
        won = [claim for own in pool.map(claim_all, [daemon.address] * 20, map(str, range(20))) for claim in own]
    daemon.kill()
    daemon.start()
    with daemon.connect("tasks") as mem:
        assert (mem.count("agent(A)"), len(won), sorted(mem.query("owner(T, A)"))) == (20, 30, sorted(won))


def test_a_dead_worker_is_rebuilt_while_other_spaces_serve(start_daemon):
    daemon = start_daemon("--workers", "2")
    with daemon.connect("hit") as hit, daemon.connect("safe") as safe, ThreadPoolExecutor(1) as pool:
        hit.install("q(X) :- p(X). p(1).")
        feed = hit.subscribe("q(X)", since=1)
        worker = daemon.events("space created")[0]["worker"]
        os.kill(worker, signal.SIGSTOP)
        writing = pool.submit(hit.apply, [("p", (2,), +1)])
        assert safe.apply([("p", (1,), +1)]).epoch == 1
        os.kill(worker, signal.SIGKILL)
        assert (writing.result().epoch, feed.poll().events) == (2, [Added("q", (2,))])
        assert sum(each["restarts"] for each in safe.overview()["workers"]) == 1


def test_a_request_that_keeps_killing_its_worker_is_banned(start_daemon):
    daemon = start_daemon("--workers", "1", "--max-query-steps", str(10**15))
    with daemon.connect() as mem, ThreadPoolExecutor(1) as pool:
        mem.load("p", [(number,) for number in range(30_000)])
        asking = pool.submit(mem.count, ENDLESS)
        while not asking.done():
            if (worker := busy_worker(mem)) and busy_worker(mem) == worker:
                os.kill(worker, signal.SIGKILL)
        for call in (asking.result, lambda: mem.count(ENDLESS)):
            with pytest.raises(LimitError, match="died 5 times over this request"):
                call()
        assert mem.count("p(X)") == 30_000


def test_a_worker_that_hangs_is_replaced(start_daemon):
    daemon = start_daemon("--workers", "1", "--max-seconds", "1")
    with daemon.connect() as mem:
        mem.apply([("p", (1,), +1)])
        os.kill(daemon.worker(), signal.SIGSTOP)
        assert mem.count("p(X)") == 1


def test_a_busy_space_holds_up_neither_the_gateway_nor_another_worker(start_daemon):
    daemon = start_daemon("--workers", "2", "--max-query-steps", str(10**15))
    with daemon.connect("heavy", reconnect=0) as heavy, daemon.connect("light") as light, ThreadPoolExecutor(1) as pool:
        heavy.load("p", [(number,) for number in range(30_000)])
        asking = pool.submit(heavy.count, ENDLESS)
        worker = until(lambda: busy_worker(light))
        assert (light.apply([("p", (1,), +1)]).epoch, light.spaces(), asking.done()) == (1, ["heavy", "light"], False)
        daemon.kill()
        with pytest.raises(UnavailableError, match="went away"):
            asking.result()
    until(lambda: not is_running(worker))
    until(lambda: not list(daemon.path.parent.glob("lemmalog-*")))


async def test_writers_are_pushed_back_and_lose_nothing(start_daemon):
    daemon = start_daemon("--workers", "1")
    async with lemmalog.aio.connect(daemon.address, timeout=30) as mem:
        os.kill(daemon.worker(), signal.SIGSTOP)
        writes = asyncio.gather(*(mem.apply([("p", (number, "x" * 1_000_000), +1)]) for number in range(300)))
        with attach(daemon.address, None, None, 30) as watcher:
            while (queued := (await asyncio.to_thread(watcher.overview))["workers"][0]["queued_bytes"]) < 256 << 20:
                pass
        assert queued < 258 << 20
        os.kill(daemon.worker(), signal.SIGCONT)
        assert sorted(commit.epoch for commit in await writes) == list(range(1, 301))


def test_sigterm_drains_and_leaves_tidy_files(start_daemon):
    daemon = start_daemon("--workers", "1")
    with daemon.connect("s", reconnect=0) as mem, ThreadPoolExecutor(1) as pool:
        os.kill(daemon.worker(), signal.SIGSTOP)
        writing = pool.submit(mem.apply, [("p", (1,), +1)])
        until(lambda: mem.overview()["workers"][0]["queued_bytes"] > 4096)
        daemon.process.terminate()
        os.kill(daemon.worker(), signal.SIGTERM)
        until(lambda: daemon.events("draining"))
        with pytest.raises(UnavailableError, match="stopping"):
            mem.count("p(X)")
        os.kill(daemon.worker(), signal.SIGCONT)
        assert (writing.result().epoch, daemon.process.wait(), daemon.events("worker died")) == (1, 0, [])
    assert sorted(path.suffix or path.name for path in daemon.data.iterdir()) == [".space", "owner"]
    with lemmalog.open(daemon.data, space="s") as embedded:
        assert embedded.query("p(X)") == [(1,)]


async def test_clients_and_subscribers_ride_out_a_restart(start_daemon):
    daemon = start_daemon()
    async with lemmalog.aio.connect(daemon.address, timeout=30) as mem, mem.subscribe("p(X)", since=0) as feed:
        await mem.apply([("p", (1,), +1)])
        assert (await anext(feed)).epoch == 1
        daemon.kill()
        assert await feed.poll(0.1) is None
        writing = asyncio.create_task(mem.apply([("p", (2,), +1)]))
        daemon.start()
        assert await anext(feed) == lemmalog.Update(2, [Added("p", (2,))])
        assert (await writing).epoch == 2


def test_a_dropped_space_stays_dropped_and_its_epochs_are_not_used_again(start_daemon):
    daemon = start_daemon()
    with daemon.connect("s") as mem:
        mem.apply([("p", ("something private",), +1)])
        assert mem.drop_space("s") == 1
        daemon.kill()
        daemon.start()
        assert mem.spaces() == []
    assert not any(b"private" in path.read_bytes() for path in daemon.data.iterdir())
    with daemon.connect("s") as mem:
        assert mem.apply([]).epoch == 3
        assert mem.subscribe("p(X)", since=1).poll().events == [Cleared("p")]


def test_a_subscriber_catches_up_when_a_higher_limit_lifts_a_suspension(start_daemon):
    daemon = start_daemon("--max-steps", "20000")
    with daemon.connect() as mem:
        mem.load("p", [(number,) for number in range(300)])
        [(now,)] = mem.query("now(T)")
        mem.install(f"late(X) :- p(X), now(T), T > {now + 1}. pair(X, Y) :- late(X), late(Y).")
        feed = mem.subscribe("pair(X, Y)")
        feed.poll()
        with pytest.raises(LimitError, match="suspended"):
            feed.poll()
        mem.apply([("other", (1,), +1)])
        daemon.stop()
        daemon.options = ()
        daemon.start()
        assert sum(isinstance(event, Added) for event in feed.poll().events) == 90_000


def test_a_refusal_after_a_lost_reply_does_not_claim_that_nothing_happened():
    write = Writer("space", 60).write("apply", changes=[])
    next(write)
    write.throw(UnavailableError("the worker ended", "send it again"))
    next(write)
    with pytest.raises(UnavailableError, match="may have been applied, and then it is damaged"):
        write.throw(StorageError("it is damaged", "restore it"))


def test_a_space_in_memory_is_lost_loudly(start_daemon):
    daemon = start_daemon("--in-memory", "--workers", "1")
    with daemon.connect("s") as mem:
        last = mem.apply([("p", (1,), +1)]).epoch
        os.kill(daemon.worker(), signal.SIGKILL)
        with pytest.raises(UsageError, match="no space 's'"):
            mem.count("p(X)")
    with daemon.connect("s") as mem:
        assert mem.subscribe("p(X)", since=last).poll().events == [Cleared("p")]
    assert not daemon.data.exists()


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
async def test_a_full_disk_refuses_writes_and_serves_reads(start_daemon):
    daemon = start_daemon("--workers", "1")
    async with lemmalog.aio.connect(daemon.address, timeout=30) as mem, mem.subscribe("p(X)", since=0) as feed:
        await mem.apply([("p", (0,), +1)])
        await anext(feed)
        resource.prlimit(daemon.worker(), resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
        calls = [call for number in range(1, 20) for call in (mem.apply([("p", (number,), +1)]), mem.count("p(X)"))]
        outcomes = await asyncio.gather(*calls, return_exceptions=True)
        assert ({type(outcome) for outcome in outcomes[::2]}, set(outcomes[1::2])) == ({StorageError}, {1})
        resource.prlimit(daemon.worker(), resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        await mem.apply([("p", (7,), +1)])
        assert await anext(feed) == lemmalog.Update(2, [Added("p", (7,))])
    assert daemon.events("worker died") == []


def test_a_folder_that_is_in_use_or_damaged_is_refused(start_daemon, cli):
    daemon = start_daemon()
    daemon.connect("s").close()
    second = ["serve", "--listen", f"{daemon.address}2", "--data", daemon.data]
    assert "open elsewhere" in cli(*second, status=1)
    daemon.stop()
    [path] = daemon.data.glob("*.space")
    os.truncate(path, 5000)
    assert f"{path} is damaged" in cli(*second, status=1)
    assert [(each, each.stat().st_size) for each in daemon.data.glob("*.space*")] == [(path, 5000)]


def test_status_and_metrics(start_daemon, cli, tmp_path):
    daemon = start_daemon("--workers", "1", "--metrics", tmp_path / "lemmalog.prom")
    with daemon.connect('a "team"') as mem:
        mem.install('dear: expensive(X) :- price(X, P), P > 100. price(a, "$5\\u001b[2J").')
        feed = mem.subscribe("price(X, P)", since=1)
        mem.apply([("price", ("b", 1), +1)])
        text = cli("status", "--address", daemon.address)
        assert all(
            words in text for words in (f"Data: {daemon.data}", "epoch 2", "lag 1 epochs", "`dear:", "to apply: 1")
        )
        assert "\x1b" not in text
        overview = json.loads(cli("status", "--address", daemon.address, "--json"))
        assert (list(overview["spaces"]), overview["workers"][0]["pid"]) == (['a "team"'], daemon.worker())
        exported = until(lambda: 'operation="apply"' in (text := (tmp_path / "lemmalog.prom").read_text()) and text)
        feed.close()
    samples = {sample.name: sample for family in text_string_to_metric_families(exported) for sample in family.samples}
    assert (samples["lemmalog_space_epoch"].labels, samples["lemmalog_space_faults"].value) == (
        {"space": 'a "team"'},
        1,
    )
    assert samples["lemmalog_request_seconds_count"].value >= 1
    assert "lemmalog serve" in cli("status", "--address", f"{daemon.address}-absent", status=3)
