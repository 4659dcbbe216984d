"""Durable spaces, embedded: what comes back, what is refused, and backups."""

import itertools
import os
import random
import resource
import shutil
import sqlite3
import stat
import subprocess
import sys
import threading

import pytest
from oracle.driver import drive

import lemmalog
from lemmalog import Added, Cleared, LimitError, Limits, Retracted, StorageError
from lemmalog.storage import backup, store


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def frequent_checkpoints(monkeypatch):
    monkeypatch.setattr(store, "_LEAST_COST", 100)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def the_file(folder):
    [path] = folder.glob("*.space")
    return path


class Reopening:
    """A memory that is closed and opened again before some writes. Its subscriptions resume with `since`."""

    def __init__(self, folder, seed):
        self._folder, self._rng, self._feeds = folder, random.Random(seed), []
        self._open()

    def _open(self):
        self._mem = lemmalog.open(self._folder, bare=True, limits=Limits(recursion_steps=200_000))

    def __getattr__(self, name):
        if name in ("apply", "load", "install", "uninstall") and self._rng.random() < 0.4:
            for feed in self._feeds:
                feed.suspend()
            self._mem.close()
            self._open()
            for feed in self._feeds:
                feed.resume(self._mem)
        return getattr(self._mem, name)

    def subscribe(self, *goals, **options):
        self._feeds.append(ResumingFeed(self._mem, goals, options))
        return self._feeds[-1]


class ResumingFeed:
    def __init__(self, mem, goals, options):
        self._mem, self._goals, self._options, self._ready = mem, goals, options, []
        self._feed = mem.subscribe(*goals, **options)

    def suspend(self):
        if self._goals:
            self._ready += iter(lambda: self._feed.poll(0), None)
            self._options["since"] = self._mem.status()["epoch"]

    def resume(self, mem):
        if self._goals:
            self._mem, self._feed = mem, mem.subscribe(*self._goals, **self._options)

    def poll(self, timeout):
        return self._ready.pop(0) if self._ready else self._feed.poll(timeout)

    def close(self):
        self._goals = ()
        self._feed.close()


@pytest.mark.usefixtures("frequent_checkpoints")
@pytest.mark.parametrize("seed", range(200_000, 200_000 + int(os.environ.get("LEMMALOG_PROGRAMS", "500")) // 10))
def test_random_histories_agree_with_the_oracle_across_restarts(folder, seed):
    mem = Reopening(folder, seed)
    drive(mem, seed)
    mem.close()


def test_a_folder_is_private_and_found_again_from_anywhere(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    with lemmalog.open("~/new/mem", space="../../a b?") as mem:
        mem.apply([("p", ("Zoë", 2**62, 0.1), +1, 0.25)])
        paths = [tmp_path / "new", *(tmp_path / "new").rglob("*")]
        assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o700, 0o600}
    monkeypatch.chdir(tmp_path / "new")
    with lemmalog.open("mem", space="../../a b?") as mem:
        assert (mem.query("p(A, B, C)"), mem.query("p(_, _, _)").confidences) == ([("Zoë", 2**62, 0.1)], [0.25])
    assert list(tmp_path.iterdir()) == [tmp_path / "new"]


def test_one_process_owns_a_folder(folder):
    with lemmalog.open(folder) as mem:
        with pytest.raises(StorageError, match=r"open elsewhere.*lemmalog serve"):
            lemmalog.open(folder, space="other")
        mem.apply([("p", (1,), +1)])
    lemmalog.open(folder).apply([("p", (2,), +1)])  # never closed, but let go
    assert lemmalog.open(folder).count("p(X)") == 2


def test_a_forked_child_cannot_write_to_its_parents_log(folder):
    program = f"""if True:
        import os, sys, lemmalog
        mem = lemmalog.open({str(folder)!r})
        if not os.fork():
            try:
                mem.apply([("p", (1,), +1)])
            except lemmalog.UsageError:
                mem.close()
                sys.exit(7)
        print(os.waitstatus_to_exitcode(os.wait()[1]), mem.apply([("p", (2,), +1)]).epoch)
    """
    assert subprocess.run([sys.executable, "-P", "-c", program], capture_output=True, text=True).stdout == "7 1\n"
    assert lemmalog.open(folder).query("p(X)") == [(2,)]


def test_half_an_emoji_is_refused_and_the_store_still_opens(folder):
    with lemmalog.open(folder) as mem:
        for call in (
            lambda: mem.apply([("p", ("\ud83d",), +1)]),
            lambda: mem.apply([("p", (1,), +1)], source="\ud83d"),
            lambda: mem.install("p(1). # \ud83d"),
            lambda: mem.query('p("\ud83d")'),
        ):
            with pytest.raises(lemmalog.Error, match="surrogate"):
                call()
        mem.apply([("p", ("😀",), +1)])
    assert lemmalog.open(folder).query("p(X)") == [("😀",)]


def test_a_large_load_comes_back_with_every_source(folder, monkeypatch):
    monkeypatch.setattr("lemmalog.storage.database._PART_BYTES", 100_000)
    rows = [(number, f"text {number % 1000}") for number in range(120_000)]
    with lemmalog.open(folder) as mem:
        mem.load("p", rows, source="first", confidence=0.5)
        mem.load("p", rows[::2], source="second")
        mem.load("p", rows, source="first", confidence=0.25)
    with lemmalog.open(folder) as mem:
        assert sorted(mem.query("p(X, Y)").confidences) == [0.25] * 60_000 + [1] * 60_000
        mem.apply([("p", row, -1) for row in rows], source="first")
        assert sorted(mem.query("p(X, Y)")) == rows[::2]


@pytest.mark.usefixtures("frequent_checkpoints")
def test_since_works_across_restarts_as_far_as_the_history_goes(folder):
    with lemmalog.open(folder, limits=Limits(history=50)) as mem:
        for number in range(500):
            mem.apply([("p", (number,), +1), ("p", (number - 1,), -1)])
    with lemmalog.open(folder) as mem:
        assert mem.subscribe("p(X)", since=480).poll(0).events == [Retracted("p", (479,)), Added("p", (480,))]
        assert mem.subscribe("p(X)", since=100).poll(0).events == [Cleared("p"), Added("p", (499,))]
    assert the_file(folder).stat().st_size < 50_000


def test_the_clock_does_not_go_back_over_a_restart(folder):
    with lemmalog.open(folder) as mem:
        mem.install("seen(T) :- now(T).")
        mem._space.transactions._time = lambda: 2**33
        assert mem.query("seen(T)") == [(2**33,)]
    assert lemmalog.open(folder).query("seen(T), now(T)") == [(2**33,)]


def test_a_batch_that_runs_away_in_a_recovery_is_suspended_and_nothing_is_lost(folder):
    with lemmalog.open(folder) as mem:
        mem.install("n(0). up: n(X + 1) :- n(X), X < 10000.")
        mem.install("top(max(X)) :- n(X). copy(X) :- p(X).")
    with lemmalog.open(folder, limits=Limits(recursion_steps=1000)) as mem:
        mem.apply([("p", (1,), +1)])
        with pytest.raises(LimitError, match="suspended batch b1: `up:"):
            mem.query("top(X)")
        assert (mem.query("copy(X)"), len(mem.batches())) == ([(1,)], 2)
    with lemmalog.open(folder, limits=Limits(memory=1000)) as mem:
        assert sorted(each["batch"] for each in mem.status()["suspended"]) == ["b1", "b2", "prelude"]
    assert lemmalog.open(folder).query("top(X), copy(Y)") == [(10_000, 1)]


def test_a_full_disk_refuses_the_write_and_keeps_serving(folder):
    with lemmalog.open(folder) as mem:
        mem.install("q(X) :- p(X). p(1).")
        feed = mem.subscribe("q(X)", since=1)
        limit = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limit[1]))
        try:
            with pytest.raises(StorageError, match="disk has room"):
                mem.load("p", [(number,) for number in range(100_000)])
            assert (mem.query("q(X)"), feed.poll(0)) == ([(1,)], None)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limit)
        assert mem.apply([("p", (2,), +1)]).epoch == 2
    assert sorted(lemmalog.open(folder).query("q(X)")) == [(1,), (2,)]


@pytest.fixture
def filled(folder, frequent_checkpoints):
    with lemmalog.open(folder) as mem:
        mem.install("q(X) :- p(X, _).")
        for number in range(300):
            mem.apply([("p", (number, f"text {number:0100}"), +1)])
    return folder


@pytest.mark.parametrize("size", [0, 50, 4096, 0.5, 0.99])
def test_a_truncated_file_is_refused_and_left_untouched(filled, size, cli):
    path = the_file(filled)
    os.truncate(path, size if isinstance(size, int) else int(size * path.stat().st_size))
    before = contents(filled)
    with pytest.raises(StorageError, match=f"{path} is damaged"):
        lemmalog.open(filled)
    assert contents(filled) == before
    assert str(path) in cli("check", "--data", filled, status=1)
    assert path.read_bytes() == before[path.name]


def test_no_flipped_bit_gives_a_wrong_answer(filled):
    path, rng = the_file(filled), random.Random(0)
    sound, refusals = path.read_bytes(), 0
    expected = lemmalog.open(filled).query("p(X, Y), q(X)")
    for _ in range(400):
        damaged = bytearray(sound)
        damaged[
            rng.randrange(len(sound)) if rng.random() < 0.5 else rng.randrange(0, len(sound), 4096) + rng.randrange(24)
        ] ^= 1 << rng.randrange(8)
        path.write_bytes(damaged)
        try:
            with lemmalog.open(filled) as mem:
                answer = mem.query("p(X, Y), q(X)")
            assert (sorted(answer), answer.epoch) == (sorted(expected), expected.epoch)
        except StorageError:
            refusals += 1
            assert path.read_bytes() == damaged
    assert refusals > 50


def test_a_later_format_is_refused(filled):
    database = sqlite3.connect(the_file(filled))
    database.execute("PRAGMA user_version = 2")
    database.close()
    with pytest.raises(StorageError, match="format 2"):
        lemmalog.open(filled)


def test_a_backup_taken_while_writing_restores_to_one_epoch(filled, tmp_path, cli):
    copy, restored, done = tmp_path / "backup", tmp_path / "restored", threading.Event()
    with lemmalog.open(filled) as mem:

        def write():
            while not done.is_set():
                number = mem.count("a(X)")
                mem.apply([("a", (number,), +1), ("b", (number,), +1)])

        writer = threading.Thread(target=write)
        writer.start()
        try:
            epoch = int(cli("backup", copy, "--data", filled).split()[-1])
        finally:
            done.set()
            writer.join()
        last = mem.apply([]).epoch
        assert "open elsewhere" in cli("restore", copy, "--data", filled, status=1)
        assert "Sound: default" in cli("check", "--data", filled)
    assert "has spaces in it" in cli("restore", copy, "--data", filled, status=1)
    assert "exists" in cli("backup", copy, "--data", filled, status=1)
    assert cli("check", "--data", copy) == f"Sound: default at epoch {epoch}\n"
    assert {stat.S_IMODE(path.stat().st_mode) for path in (copy, *copy.iterdir())} == {0o700, 0o600}
    shutil.rmtree(filled)
    cli("restore", copy, "--data", restored)
    with lemmalog.open(restored) as mem:
        assert (mem.count("q(X)"), mem.count("a(X)"), mem.count("b(X)")) == (300, epoch - 301, epoch - 301)
        assert mem.apply([]).epoch > last
        assert mem.subscribe("a(X)", since=last).poll(0).events[0] == Cleared("a")


@pytest.mark.usefixtures("frequent_checkpoints")
def test_no_epoch_from_before_a_restore_resumes_after_it(folder, tmp_path):
    limits = Limits(history=50)
    with lemmalog.open(folder) as mem:
        for start in (0, 40):
            mem.load("p", [(number,) for number in range(start, start + 40)])
    backup.backup(folder, tmp_path / "backup")
    backup.restore(tmp_path / "backup", tmp_path / "restored")
    for space in ("default", "made after the backup"):
        with lemmalog.open(tmp_path / "restored", space=space, limits=limits) as mem:
            for number in range(20):
                mem.apply([("p", (-number,), +1)])
                assert mem.subscribe("p(X)", since=3).poll(0).events[0] == Cleared("p")


def test_reading_writes_nothing_so_it_works_on_a_full_disk(filled):
    before = contents(filled)
    with lemmalog.open(filled) as mem:
        assert (mem.count("q(X)"), mem.subscribe("q(X)", since=300).poll(0).events) == (300, [Added("q", (299,))])
        assert contents(filled) == before


@pytest.mark.usefixtures("frequent_checkpoints")
def test_ticks_alone_do_not_grow_the_log(folder):
    with lemmalog.open(folder, limits=Limits(history=10)) as mem:
        mem.install("past(X) :- due(X), now(T), X < T.")
        mem._space.transactions._time = itertools.count(2**33).__next__
        assert sum(mem.count("past(X)") for _ in range(10_000)) == 0
    assert the_file(folder).stat().st_size < 300_000


def test_a_stray_copy_is_named(filled, cli):
    shutil.copy(the_file(filled), filled / "copy.space")
    assert "move it out of the folder" in cli("check", "--data", filled, status=1)
