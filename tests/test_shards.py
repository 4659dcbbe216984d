"""The engine on several shards, in one process: it agrees with the oracle, and with itself on one.

LEMMALOG_SHARDED says how many histories to run of each kind, and LEMMALOG_FIRST_SEED where to start.
"""

from functools import partial
from random import Random

import numpy as np
import pytest
from oracle.driver import Driver, play, seeds
from oracle.histories import History
from oracle.timed import TimedHistory
from sharded import sharded
from test_lazy import InquisitiveHistory, LazyDriver
from test_plans import TangledHistory, choices
from test_proofs import ProofDriver
from test_what_if import SupposingDriver
from workloads import WORKLOADS

import lemmalog
from lemmalog import LimitError, Limits
from lemmalog.dataflow.shards import replicas
from lemmalog.names import whole

pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")

CLOSURE = "path(X, Y) :- arc(X, Y). path(X, Z) :- path(X, Y), arc(Y, Z)."
KINDS = {
    "rules": lambda seed: (History(seed), Driver),
    "recursions": lambda seed: (TangledHistory(seed), Driver),
    "clocks": lambda seed: (TimedHistory(seed, lazy=seed % 2 / 2), Driver),
    "lazy rules": lambda seed: (InquisitiveHistory(seed, lazy=0.7), LazyDriver),
    "proofs": lambda seed: ((TangledHistory if seed % 2 else History)(seed, lazy=seed % 3 / 2), ProofDriver),
    "suppositions": lambda seed: (History(seed, lazy=seed % 2 / 2), SupposingDriver),
}


@pytest.fixture
def no_replicas(monkeypatch):
    monkeypatch.setattr(replicas, "MOST_ROWS", 0)


class Recorder:
    """Passes calls on, and keeps every answer and update, in an order that does not depend on the shards."""

    def __init__(self, target, record):
        self._target, self._record = target, record

    def __getattr__(self, name):
        def call(*arguments, **options):
            result = getattr(self._target, name)(*arguments, **options)
            if isinstance(result, lemmalog.Update):
                self._record.append((result.epoch, sorted(map(repr, result.events))))
            elif isinstance(result, lemmalog.Answer):
                self._record.append((result.epoch, sorted(map(repr, zip(result, result.confidences, strict=True)))))
            return Recorder(result, self._record) if name == "subscribe" else result

        return call


@pytest.mark.parametrize("kind", KINDS)
@seeds("LEMMALOG_SHARDED", 4)
def test_histories_are_the_same_on_one_two_and_three_shards(kind, seed, monkeypatch):
    # Replicas always, never, and coming and going with the sizes of the relations.
    monkeypatch.setattr(replicas, "MOST_ROWS", [0, 4, 0, 1000][seed % 4])
    records = {1: [], 2: [], 3: []}
    for shards, record in records.items():
        history, driver = KINDS[kind](seed + 1000 * list(KINDS).index(kind))

        def recording(mem, history, driver=driver, record=record):
            return driver(Recorder(mem, record), history)

        play(history, recording, partial(sharded, shards))
    assert records[1] == records[2] == records[3] != []


@pytest.mark.parametrize("choice", ["any order", "the worst order", "a shortlist for a branch", "closures as written"])
@seeds("LEMMALOG_SHARDED", 2)
def test_shards_that_choose_different_plans_agree(choice, seed, monkeypatch, no_replicas):
    for patch in choices(seed)[choice]:
        monkeypatch.setattr(*patch)
    play(TangledHistory(seed), opener=partial(sharded, 2 + seed % 3))


@pytest.mark.parametrize("name", [name for name in WORKLOADS if name != "careers"])
def test_workloads_too_large_for_one_parcel_give_the_same_rows(name, no_replicas):
    workload, results = WORKLOADS[name](Random(1), 0.04), []
    for shards in (1, 3):
        with sharded(shards) as mem:
            mem.install(workload.program)
            for relation, rows in workload.inputs.items():
                mem.load(relation, rows[::2], confidence=0.9)
                mem.load(relation, rows[1::2])
            mem.apply([change for changes in workload.updates[:101] for change in changes])
            answers = (mem.query(whole(*relation)) for relation in mem.relations().items())
            results.append([dict(zip(answer, answer.confidences, strict=True)) for answer in answers])
    assert results[0] == results[1]


def test_a_small_input_is_copied_and_the_closure_is_not_exchanged():
    with sharded(2) as mem:
        mem.install(CLOSURE)
        mem.load("arc", np.random.default_rng(1).integers(400, size=(1600, 2)))
        status = mem.status()
    assert status["rows"] > 140_000
    assert all(shard["rows"] < 0.6 * status["rows"] and shard["sent_bytes"] < 50_000 for shard in status["shards"])


def test_parcels_do_not_pile_up(no_replicas):
    """Nine million derivations cross between the shards, in a space that has room for a tenth of their bytes."""
    with sharded(2, limits=Limits(memory=8_000_000)) as mem:
        mem.load("a", [(x, y) for x in range(260) for y in range(260)])
        mem.install("b(Z, X) :- a(X, Y), a(Y, Z).")
        assert mem.count("b(X, Y)") == 260 * 260
        assert "Exchange by Z" in str(mem.explain())


def test_a_hub_is_not_scanned_for_each_of_its_neighbours(no_replicas):
    with sharded(3, limits=Limits(steps=3_000_000)) as mem:
        mem.install("triangle(X, Y, Z) :- arc(X, Y), arc(Y, Z), arc(Z, X).")
        mem.load("arc", [pair for n in range(1, 20_000) for pair in ((0, n), (n, 0))] + [(1, 2)])
        assert mem.count("triangle(X, Y, Z)") == 3


@pytest.mark.parametrize("hot", ["a", "b", "c", "d", "e"])
def test_a_budget_that_any_shard_exceeds_undoes_the_write_on_all(hot):
    with sharded(3, limits=Limits(memory=3_000_000)) as mem:
        mem.install("pairs: pair(K, X, Y) :- item(K, X), item(K, Y). seen(K) :- item(K, _).")
        mem.load("item", [(key, 0) for key in range(30)])
        with mem.subscribe("seen(K)") as feed:
            feed.poll(0)
            with pytest.raises(LimitError, match="pairs: "):
                mem.load("item", [(hot, x) for x in range(2000)] + [(key, 1) for key in range(60)])
            with pytest.raises(LimitError, match="past 3,000,000 bytes"):
                mem.load("other", [(hot, x) for x in range(300_000)])
            assert (mem.count("pair(K, X, Y)"), mem.count("item(K, X)"), feed.poll(0)) == (30, 30, None)
            mem.load("item", [(hot, 1)])
            assert feed.poll(0).events == [lemmalog.Added("seen", (hot,))]


def test_a_fault_on_any_shard_is_reported_unless_a_guard_elsewhere_rules_it_out(no_replicas):
    with sharded(3) as mem:
        mem.install("share(X, 12 / N) :- parts(X, N, Kind), real(Kind).")
        mem.load("real", [(kind,) for kind in range(20)])
        assert not mem.load("parts", [(x, 0, 100 + x) for x in range(20)]).faults
        for x in range(6):
            [fault] = mem.apply([("parts", (f"x{x}", 0, x), +1)]).faults
            assert (fault.cause, fault.sample["X"]) == ("division by zero", f"x{x}")


def test_a_rule_of_one_atom_follows_the_coming_and_going_of_its_replica(monkeypatch):
    monkeypatch.setattr(replicas, "MOST_ROWS", 20)
    with sharded(3) as mem:
        mem.install("h(Y) :- q(X, Y).")
        mem.apply([("q", (x, 0), +1, 0.9 - x / 100) for x in range(6)])
        mem.apply([("q", (0, 0), -1)])
        mem.install("r(Y) :- r(X), q(Y, X). r(0).")
        mem.apply([("q", (1, 0), -1)])
        mem.load("q", [(x, 1) for x in range(100, 130)])
        mem.apply([("q", (50, 0), +1, 0.875)])
        mem.apply([("q", (2, 0), -1)])
        assert mem.query("h(0)").confidences == [0.875]


def test_a_timer_whose_atom_has_a_replica_sends_its_rows_home():
    with sharded(3, clock=0) as mem:
        mem.install("due(Y) :- task(X, Y, T), now(N), T =< N. r(Y) :- r(X), task(Y, X, 0). r(0).")
        mem.load("task", [(n, n + 1, n) for n in range(10)])
        mem.set_clock(5)
        assert sorted(mem.query("due(Y)")) == [(n,) for n in range(1, 7)]


def test_a_replica_gives_way_to_long_texts_and_leaves_with_its_rule():
    with sharded(2, limits=Limits(memory=50_000_000)) as mem:

        def copied():
            status = mem.status()
            return sum(shard["rows"] for shard in status["shards"]) - status["rows"]

        mem.load("arc", [(n, n + 1) for n in range(40)])
        batch = mem.install(CLOSURE)
        assert copied() == 2 * 40
        mem.uninstall(batch)
        assert copied() == 0
        mem.install(CLOSURE)
        mem.load("arc", [(n, str(n) + "x" * 500_000) for n in range(-10, 0)])
        assert (copied(), mem.count("path(X, Y)")) == (0, 830)


@pytest.mark.parametrize("shards", [2, 3, 5])
def test_the_rule_that_runs_away_is_blamed_wherever_its_rows_are(shards):
    for key in range(4):
        with sharded(shards, limits=Limits(recursion_steps=100_000)) as mem:
            mem.install("fine: n(X + 1, 0) :- n(X, 0), X < 10.")
            mem.install(f"wild: n({key}, Y + 1) :- n(X, Y), Y > 0.")
            with pytest.raises(LimitError, match="wild: "):
                mem.load("n", [(0, 0), (100, 1)])


def test_a_name_keeps_its_arity_wherever_its_rows_are():
    with sharded(3) as mem:
        for value in range(6):
            with pytest.raises(lemmalog.DataError, match="has arity 1"):
                mem.apply([("p", (value,), +1), ("p", (value, value), +1)])
            mem.apply([(f"q{value}", (value,), +1)])
            with pytest.raises(lemmalog.DataError, match="has arity 1"):
                mem.apply([(f"q{value}", (value, value), +1)])


def test_every_shard_lets_go_of_dead_values_and_unused_goals():
    with sharded(2, limits=Limits(memory=10_000_000)) as mem:
        for number in range(1500):
            mem.apply([("p", ("y" * 10_000 + str(number),), weight) for weight in (+1, -1)])
            mem.query(f"p(X), q(X, {number % 600})")
        assert mem.status()["memory_bytes"] < 3_000_000
