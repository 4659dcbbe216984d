"""The daemon as real processes: its socket, its spaces and its clients."""

import asyncio
import os
import resource
import socket
import stat
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

import lemmalog
from lemmalog import Added, Cleared, LimitError, UnavailableError, UsageError


def serve(*options, **environment):
    command = [sys.executable, "-P", "-m", "lemmalog", "serve", *options]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | environment)


def refusal(address):
    with serve("--listen", address) as process:
        message = process.stderr.read()
    assert process.returncode == 1
    return message


def test_the_default_socket_is_private_to_its_user(start_daemon, monkeypatch):
    home = start_daemon().path.parent
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("LEMMALOG_ADDRESS", raising=False)
    with serve("--workers", "1") as process:
        try:
            with lemmalog.connect(timeout=30) as mem:
                assert mem.spaces() == ["default"]
            for path in (home / ".lemmalog", *(home / ".lemmalog").rglob("*")):
                assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0
        finally:
            process.terminate()
            process.communicate()
    assert process.returncode == 0
    assert not (home / ".lemmalog/daemon.sock").exists()


def test_an_address_that_is_taken_is_refused(daemon):
    with daemon.connect() as mem:
        assert "already listens" in refusal(daemon.address)
        assert mem.count("p(X)") == 0
    precious = daemon.path.with_name("notes")
    precious.write_text("keep me")
    assert "not a socket" in refusal(f"ipc://{precious}")
    assert precious.read_text() == "keep me"
    with socket.socket(socket.AF_UNIX) as other:
        other.bind(str(daemon.path.with_name("other")))
        other.listen()
        assert "already listens" in refusal(f"ipc://{other.getsockname()}")


@pytest.mark.parametrize("address", ["ipc://@abstract", "ipc://", "/a/path", "ipc:///" + "x" * 200])
def test_a_bad_address_is_refused(address):
    assert "ipc://" in refusal(address)


def test_connecting_to_nothing_says_how_to_start_a_daemon(daemon):
    with pytest.raises(UnavailableError, match="lemmalog serve"):
        lemmalog.connect(f"{daemon.address}-absent", timeout=0.1)


async def test_connecting_to_nothing_with_asyncio(daemon):
    with pytest.raises(UnavailableError, match="lemmalog serve"):
        await lemmalog.aio.connect(f"{daemon.address}-absent", timeout=0.1)


def test_spaces_are_isolated_and_can_be_dropped(start_daemon):
    daemon = start_daemon("--workers", "2")
    with daemon.connect("big") as big, daemon.connect("../small") as small:
        big.install("q(X) :- p(X).")
        last = big.load("p", [(number,) for number in range(250)]).epoch
        small.load("p", [(1, 1), (2, 2), (3, 3)])
        feed = big.subscribe("p(X)")
        feed.poll()
        assert len({event["worker"] for event in daemon.events("space created")}) == 2
        assert (small.spaces(), small.drop_space("big"), small.spaces()) == (["../small", "big"], 250, ["../small"])
        assert small.count("p(X, Y)") == 3
        for call in (lambda: big.count("p(X)"), feed.poll, lambda: small.drop_space("big")):
            with pytest.raises(UsageError, match="no space 'big'"):
                call()
        with daemon.connect("big") as again:
            for number in range(5):
                again.apply([("p", (number,), +1)])
            assert again.subscribe("p(X)", since=last).poll().events[0] == Cleared("p")
            assert len(feed.poll().events) == 1 + 5


def test_agents_hold_their_own_claims(daemon):
    with daemon.connect("claims", agent="ann") as ann, daemon.connect("claims", agent="bob") as bob:
        ann.apply([("p", (1,), +1, 0.9)])
        bob.apply([("p", (1,), +1, 0.4)])
        bob.apply([("p", (1,), -1)], source="ann")
        assert ann.query("p(1)").confidences == [0.4]


def test_a_slow_subscriber_gets_a_snapshot(start_daemon):
    with start_daemon("--max-feed-buffer", "5000").connect() as mem:
        feed = mem.subscribe("p(X)")
        feed.poll()
        for number in range(50):
            last = mem.apply([("p", (number,), +1), ("p", (number - 1,), -1)])
        assert feed.poll() == lemmalog.Update(last.epoch, [Cleared("p"), Added("p", (49,))])


def test_the_memory_limit_holds_for_uploads_and_rules(start_daemon):
    with start_daemon("--max-memory", "8000000").connect() as mem:
        with pytest.raises(LimitError, match="upload"):
            mem.apply(("p", (number, "x" * 100), +1) for number in range(10**9))
        with pytest.raises(LimitError, match="past 8,000,000 bytes"):
            mem.load("p", ((f"text {number}",) for number in range(10**9)))
        mem.load("p", [(number,) for number in range(2000)])
        with pytest.raises(LimitError, match="pairs:"):
            mem.install("pairs: q(X, Y) :- p(X), p(Y).")
        assert mem.count("p(X)") == 2000


def test_a_process_can_have_hundreds_of_clients(daemon):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 4096)), hard))
    with ExitStack() as stack:
        clients = [stack.enter_context(daemon.connect("crowd")) for _ in range(400)]
        assert [client.apply([]).epoch for client in clients] == list(range(1, 401))


def test_threads_share_a_client(daemon):
    with daemon.connect() as mem, ThreadPoolExecutor(5) as pool:
        feed = mem.subscribe("p(X)")
        seen, complete = [], threading.Event()

        def listen():
            for update in feed:
                seen.append(update.epoch)
                if update.epoch == 200:
                    complete.set()

        listening = pool.submit(listen)
        epochs = list(pool.map(lambda number: mem.apply([("p", (number,), +1)]).epoch, range(200)))
        assert complete.wait(60)
        feed.close()
        listening.result()
        assert sorted(epochs) == seen[1:] == list(range(1, 201))


async def test_tasks_pipeline_in_order_and_a_cancelled_poll_loses_nothing(daemon):
    async with lemmalog.aio.connect(daemon.address, "tasks", timeout=30) as mem, mem.subscribe("p(X)") as feed:
        await anext(feed)
        for number in range(20):
            polling = asyncio.create_task(feed.poll())
            await asyncio.sleep(0.001)
            writing = asyncio.create_task(mem.apply([("p", (number,), +1)]))
            await asyncio.sleep(0)
            polling.cancel()
            await writing
            assert (await anext(feed)).events == [Added("p", (number,))]
        commits = await asyncio.gather(*(mem.apply([("q", (number,), +1)]) for number in range(3000)))
        assert [commit.epoch for commit in commits] == list(range(21, 3021))
        claims = [mem.apply([("owner", (task // 2, task), +1)], unless=f"owner({task // 2}, _)") for task in range(6)]
        outcomes = await asyncio.gather(*claims, mem.apply([("q", (None,), +1)]), return_exceptions=True)
        assert [type(outcome).__name__ for outcome in outcomes] == ["Commit", "ConflictError"] * 3 + ["DataError"]


def test_the_log_holds_no_facts(start_daemon):
    daemon = start_daemon("--log-level", "debug")
    with daemon.connect() as mem:
        mem.install("q(X + 1) :- p(X). p(secret).")
        with pytest.raises(lemmalog.RuleError):
            mem.query("p(secret secret)")
    assert daemon.events("refused")
    assert "secret" not in str(daemon.events())


def test_the_demo_derives_and_retracts():
    demo = Path(__file__).parents[1] / "examples/demo.py"
    lines = subprocess.run([sys.executable, demo], capture_output=True, text=True, check=True).stdout.splitlines()
    assert [line.split()[0] for line in lines if "at_risk" in line] == ["Added", "Added", "Retracted", "Retracted"]
    assert "    Added     at_risk('shop', 'overflow') with confidence 0.72" in lines


def test_a_retracted_finding_undoes_the_conclusions_of_the_investigation():
    example = Path(__file__).parents[1] / "examples/investigation.py"
    lines = subprocess.run([sys.executable, example], capture_output=True, text=True, check=True).stdout.splitlines()
    assert [line.split(" with")[0].split(maxsplit=1) for line in lines if "roll_back" in line] == [
        ["Added", "roll_back('change 41',)"],
        ["Retracted", "roll_back('change 41',)"],
        ["Added", "roll_back('change 42',)"],
    ]
    assert "    ledger --shows--> errors, from ep3 by watcher" in lines
