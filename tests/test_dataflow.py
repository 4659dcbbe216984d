"""The engine beyond a single chunk of rows: against plain Python, and by the work that it counts."""

import heapq
import math
import random
from collections import defaultdict

import pytest

from lemmalog import Limits, Memory
from lemmalog.dataflow.graph import Graph
from lemmalog.space.space import Space


@pytest.fixture
def steps():
    """A memory, and a function that gives the steps of its latest request."""
    space = Space(Graph(Limits()))
    return Memory(space), lambda: space.graph.budget.steps


def best_paths(arcs):
    """Dijkstra's algorithm from every node, on confidences."""
    successors = defaultdict(list)
    for (start, end), confidence in arcs.items():
        successors[start].append((end, confidence))
    best = {}
    for origin in list(successors):
        queue = [(-confidence, end) for end, confidence in successors[origin]]
        heapq.heapify(queue)
        while queue:
            negated, node = heapq.heappop(queue)
            if (origin, node) not in best:
                best[origin, node] = -negated
                for end, confidence in successors[node]:
                    heapq.heappush(queue, (negated * confidence, end))
    return best


@pytest.mark.parametrize("step", ["arc", "path"])
@pytest.mark.parametrize("confidences", [[1], [1, 1, 0.5, 0.25], [0.5 + n / 2000 for n in range(1000)], [1e-300, 1]])
def test_a_large_closure_under_churn(mem, step, confidences):
    rng = random.Random(len(confidences))
    mem.install(f"path(X, Y) :- arc(X, Y). path(X, Z) :- path(X, Y), {step}(Y, Z).")
    arcs = {}
    for turn in range(25):
        changes = [
            ("arc", row, -1) for row in rng.sample(sorted(arcs), rng.choice([1, 3, len(arcs) // 2]) * bool(turn))
        ]
        while len(changes) < 10 or len(arcs) + len(changes) < 130:
            changes.append(("arc", (rng.randrange(90), rng.randrange(90)), 1, rng.choice(confidences)))
        for _, row, weight, *confidence in changes:
            arcs.update({row: confidence[0]}) if weight > 0 else arcs.pop(row)
        mem.apply(changes)
        answer = mem.query("path(X, Y)")
        assert dict(zip(answer, answer.confidences, strict=True)) == pytest.approx(
            best_paths(arcs), rel=1e-9, abs=1e-290
        )


@pytest.mark.parametrize("seed", range(10))
def test_costs_that_saturate_do_not_let_a_cycle_hold_itself_up(mem, seed):
    rng = random.Random(seed)
    mem.install("reach(0). reach(Y) :- reach(X), arc(X, Y).")
    mem.load("arc", [(number, number + 1) for number in range(8)], confidence=1e-300)
    arcs = {(number, number + 1): 1 for number in range(8)}
    for _ in range(300):
        row = rng.randrange(7, 15), rng.randrange(8, 15)
        if rng.random() < 0.1:
            row = (start := rng.randrange(8)), start + 1
        weight = rng.choice([1, 1, -1] if row[0] < 8 else [1, -1, -1])
        mem.apply([("arc", row, weight, rng.choice([1e-300, 1e-300, 0.5, 1]))])
        arcs.update({row: 1}) if weight > 0 else arcs.pop(row, None)
        assert set(mem.query("reach(X)")) == {(0,), *((end,) for start, end in best_paths(arcs) if start == 0)}


def test_confidence_keeps_its_digits_down_a_deep_recursion(mem):
    mem.install("reach(0). reach(Y) :- reach(X), arc(X, Y).")
    mem.load("arc", [(number, number + 1) for number in range(100_000)], confidence=0.9999)
    assert mem.query("reach(100000)").confidences == [pytest.approx(math.pow(0.9999, 100_000), rel=1e-8)]
    mem.apply([("arc", (0, 1), -1)])
    assert mem.query("reach(X)") == [(0,)]


def test_triangles_around_hubs_under_churn(mem):
    rng = random.Random(0)
    mem.install("triangle(X, Y, Z) :- arc(X, Y), arc(Y, Z), arc(Z, X), X < Y, X < Z.")
    arcs = set()
    for _ in range(8):
        gone = rng.sample(sorted(arcs), len(arcs) // 3)
        new = [(int(400 * rng.random() ** 3), int(400 * rng.random() ** 3)) for _ in range(2000)]
        mem.apply([("arc", row, -1) for row in gone] + [("arc", row, 1) for row in new])
        arcs = arcs.difference(gone).union(new)
        expected = {(x, y, z) for x, y in arcs if x < y for z in range(x + 1, 400) if (y, z) in arcs and (z, x) in arcs}
        assert set(mem.query("triangle(X, Y, Z)")) == expected


def test_extremes_follow_a_large_group_as_it_shrinks(mem):
    mem.install("range(min(X), max(X), count(X)) :- p(X).")
    values = random.Random(0).sample(range(10**6), 3000)
    mem.load("p", [(value,) for value in values])
    while len(values) > 1:
        for value in {min(values), values[0]}:
            values.remove(value)
            mem.apply([("p", (value,), -1)])
        assert mem.query("range(Low, High, N)") == ([(min(values), max(values), len(values))] if values else [])


@pytest.mark.parametrize("keys", [50, 100_000, 10**9])
def test_an_index_that_is_built_in_bulk_follows_later_changes(mem, keys):
    rng = random.Random(keys)
    arcs = {(rng.randrange(keys), number) for number in range(250_000)}
    mem.load("arc", arcs)
    for size in (1000, 150_000, 10):  # the first leaves dead rows for the index to pass over
        gone = rng.sample(sorted(arcs), size)
        new = [(start, -rng.randrange(10**6)) for start, _ in gone[::3]]
        mem.apply([*(("arc", row, -1) for row in gone), *(("arc", row, +1) for row in new)])
        arcs = arcs.difference(gone).union(new)
        starts = {start for start, _ in gone[:20] + new[:20]}
        found = {(start, end) for start in starts for (end,) in mem.query("arc(X, Y)", {"X": start})}
        assert found == {row for row in arcs if row[0] in starts}


def test_keys_whose_hashes_collide_stay_apart(mem):
    rows = [(number, (-number * 0x9E3779B1) % 2**32 - 2**28, number) for number in range(200)]
    rows = [row for row in rows if row[1] < 2**31]
    mem.install("pair(X, Y) :- p(X, Y, _). back(Z) :- pair(X, Y), p(X, Y, Z).")
    mem.load("p", rows)
    mem.apply([("p", row, -1) for row in rows[::2]])
    assert sorted(mem.query("back(Z)")) == [(row[2],) for row in rows[1::2]]
    assert mem.query("p(X, Y, Z)", {"X": rows[1][0], "Y": rows[1][1]}) == [(rows[1][2],)]


def test_a_fact_with_many_sources_holds_until_the_last_goes(mem):
    confidences = {f"episode {number}": (number + 1) / 1000 for number in range(1000)}
    for source, confidence in confidences.items():
        mem.apply([("p", (1,), +1, confidence)], source=source)
    for source in random.Random(0).sample(sorted(confidences), 1000):
        assert mem.query("p(1)").confidences == [max(confidences.values())]
        del confidences[source]
        mem.apply([("p", (1,), -1)], source=source)
    assert mem.query("p(1)") == []


@pytest.mark.parametrize("body", ["big(X, Y), big(Y, Z), tiny(Z)", "tiny(Z), big(X, Y), big(Y, Z)"])
def test_joins_are_ordered_by_size_not_as_written(steps, body):
    mem, taken = steps
    mem.load("big", [(x, y) for x in range(200) for y in range(200)])
    mem.load("tiny", [(7,)])
    mem.install(f"q(X) :- {body}.")
    assert mem.count(f"{body}, X = 1") == 200
    mem.install(f"r(X) :- {body}.")
    assert taken() < 100_000  # as first written, it is 8,000,000


def test_small_changes_and_point_queries_take_few_steps(steps):
    mem, taken = steps
    mem.install("""
        reach(0). reach(Y) :- reach(X), arc(X, Y).
        leaf(X) :- reach(X), !arc(X, _).
        leaves(count(X)) :- leaf(X).
        follows(X) :- leaf(X), leaf(Y), Y = X + 1.
    """)
    mem.load("arc", [(number // 2, number) for number in range(1, 100_000)])
    for request in (
        lambda: mem.apply([("arc", (30_000, 60_000), -1), ("arc", (30_000, 60_001), -1)]),
        lambda: mem.apply([("arc", (30_000, 60_000), +1, 0.5)]),
        lambda: mem.query("arc(X, Y)", {"Y": 777}),
        lambda: mem.install("special(X) :- unknown(X), reach(X)."),
    ):
        request()
        assert taken() < 1000
    assert mem.query("leaves(N)") == [(49_999,)]


def test_unrelated_atoms_are_not_multiplied_out(steps):
    mem, taken = steps
    mem.load("p", [(number, number) for number in range(1000)])
    mem.install("q(X) :- p(X, _), p(_, _), p(Y, Z), Y >= Z.")
    assert taken() < 50_000  # multiplied out, it is 1,000,000,000
    assert mem.count("q(X)") == 1000


def test_unread_columns_are_not_multiplied_out(steps):
    mem, taken = steps
    mem.load("a", [(0, number) for number in range(300)])
    mem.install("p(X) :- a(X, _), a(X, _), a(X, Unused), a(X, _).")
    assert taken() < 10_000
    assert mem.query("p(X)") == [(0,)]


def test_rules_share_indexes_and_take_them_along(mem):
    def indexes():
        return {stored.relation: stored.indexes for stored in mem.explain().arrangements}

    mem.load("arc", [(number, number + 1) for number in range(2000)])
    batches = [mem.install(f"{name}(Y) :- root(X), arc(X, Y).") for name in "ab"]
    assert indexes()["arc"] == [(0,)]
    for batch in batches:
        mem.uninstall(batch)
    assert indexes() == {"arc": []}
