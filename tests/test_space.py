"""Stacked transactions, budgets, the clock, and the reclaiming of memory."""

import gc
import random
import threading
from contextlib import suppress

import pytest

import lemmalog
from lemmalog import Added, Cleared, LimitError, Limits, Memory, Retracted
from lemmalog.dataflow.graph import Graph
from lemmalog.space.space import Space

PROGRAM = """
    path(X, Y) :- arc(X, Y).
    path(X, Z) :- path(X, Y), path(Y, Z).
    stats(X, count(Y), sum(Y), max(Y)) :- path(X, Y), !arc(Y, X).
"""
GOALS = ["arc(X, Y)", "path(X, Y)", "stats(X, N, S, M)"]


def state(mem):
    answers = [mem.query(goal) for goal in GOALS]
    return [dict(zip(answer, (round(c, 9) for c in answer.confidences), strict=True)) for answer in answers]


def footprint(space):
    return space.graph.budget.memory


@pytest.mark.parametrize("seed", range(60))
def test_stacked_transactions_commit_and_abort_in_any_mix(seed):
    """Against a second space, which is given only the transactions that were kept."""
    rng = random.Random(seed)
    space = Space(Graph(Limits()))
    mem, kept = Memory(space), []
    mem.install(PROGRAM)
    feed = mem.subscribe("path(X, Y)")
    mem._lock.acquire()
    for _ in range(60):
        step = rng.random()
        extra = [batch.id for batch in space.batches()[1:]]
        if step < 0.25 and space.transactions.prepared:
            space.transactions.abort()
            kept.pop()
        elif step < 0.35:
            space.transactions.commit()
        elif step < 0.45:
            kept.append(("uninstall", extra[0]) if extra else ("install", "arc(0, 1). arc(Y, X) :- path(X, Y), X < 2."))
            getattr(space, kept[-1][0])(kept[-1][1])
        else:
            rows = [(rng.randrange(6), rng.randrange(6)) for _ in range(rng.randint(1, 4))]
            changes = [("arc", row, rng.choice([1, -1]), rng.choice([1, 0.5, 0.9])) for row in rows]
            kept.append(("apply", changes, rng.choice([None, "a", "b"])))
            space.apply(*kept[-1][1:], "agent")
    space.transactions.commit()

    plain = lemmalog.open(bare=True)
    plain.install(PROGRAM)
    plain_feed = plain.subscribe("path(X, Y)")
    for method, *arguments in kept:
        getattr(plain, method)(*arguments)
    assert state(mem) == state(plain)
    updates = [[(u.epoch, set(u.events)) for u in iter(lambda f=f: f.poll(0), None)] for f in (feed, plain_feed)]
    assert updates[0] == updates[1]


@pytest.mark.parametrize("budget", ["memory", "steps"])
def test_running_out_anywhere_leaves_no_trace(budget):
    """The budget is raised step by step, so that the same write is stopped at many different points."""
    rng = random.Random(0)
    arcs = [("arc", (rng.randrange(40), rng.randrange(40)), 1, rng.choice([1, 0.5])) for _ in range(90)]
    write = [(name, row, -1) for name, row, *_ in arcs[:5]] + arcs[20:]

    def prepared(limits):
        space = Space(Graph(limits))
        mem = Memory(space)
        mem.install(PROGRAM)
        mem.apply(arcs[:20], source="first")
        return space, mem

    space, reference = prepared(Limits())
    before, floor = state(reference), 2 * footprint(space) if budget == "memory" else 2000
    reference.apply([("arc", arcs[5][1], -1)])
    expected, refusals = state(reference), 0
    for limit in (int(floor * 1.1**power) for power in range(200)):
        _, mem = prepared(Limits(**{budget: limit}))
        try:
            mem.apply(write)
            break
        except LimitError:
            refusals += 1
        assert state(mem) == before
        mem.apply([("arc", arcs[5][1], -1)])
        assert state(mem) == expected
    assert 10 < refusals < 200


def test_a_full_space_can_still_shrink():
    mem = lemmalog.open(bare=True, limits=Limits(memory=3_000_000))
    batch = mem.install("q(X, Y) :- p(X, Y). n(X, max(Y)) :- p(X, Y).")
    loaded = []

    def fill():
        for start in range(0, 10**6, 10):
            rows = [(number % 50, f"text {number}") for number in range(start, start + 10)]
            mem.load("p", rows)
            loaded.extend(rows)

    with pytest.raises(LimitError, match="memory"):
        fill()
    mem.apply([("p", row, -1) for row in loaded[::2]])
    mem.uninstall(batch)
    assert mem.count("p(X, Y)") == len(loaded) // 2


def test_closing_frees_the_memory_at_once():
    gc.disable()
    try:
        space = Space(Graph(Limits()))
        budget, mem = space.graph.budget, Memory(space)
        del space
        mem.install(PROGRAM.replace("sum(Y), max(Y)", "0, 0"))  # the budget cannot see folds being freed
        mem.load("arc", [(number, number + 1) for number in range(100)])
        mem.query("path(1, Y)")
        feed = mem.subscribe("stats(X, _, _, _)")
        held = budget.memory
        mem.close()
        assert (feed.poll(), budget.memory < held / 5) == (None, True)
    finally:
        gc.enable()


def test_a_runaway_gives_its_memory_back():
    space = Space(Graph(Limits(recursion_steps=20_000_000)))
    mem = Memory(space)
    mem.install("far(X, Y, 1) :- arc(X, Y). far(X, Z, N + 1) :- far(X, Y, N), arc(Y, Z).")
    with pytest.raises(LimitError, match=r"N \+ 1"):
        mem.load("arc", [(number, (number + 1) % 100) for number in range(100)])
    assert footprint(space) < 1_000_000


def test_only_recursions_that_invent_values_face_the_tight_budget():
    mem = lemmalog.open(bare=True, limits=Limits(recursion_steps=1000))
    mem.install("path(X, Y) :- arc(X, Y). path(X, Z) :- path(X, Y), arc(Y, Z), Z > X + 0. next(Y + 1) :- path(_, Y).")
    mem.load("arc", [(number, number + 1) for number in range(300)])
    assert (mem.count("path(X, Y)"), mem.count("next(Y)")) == (45150, 300)


def test_an_interrupt_rolls_back():
    def interrupt(steps):
        raise KeyboardInterrupt

    mem = lemmalog.open(bare=True, progress=interrupt)
    with pytest.raises(KeyboardInterrupt):
        mem.install("n(0). n(X + 1) :- n(X).")
    assert (mem.relations(), mem.install("n(0, 0).").epoch) == ({}, 1)


def test_memory_follows_live_data_not_history():
    space = Space(Graph(Limits(history=100)))
    mem = Memory(space)
    mem.install("seen(V, K) :- state(K, V, _). top(max(V)) :- seen(V, _). half(T * 0.5) :- state(_, _, T).")
    feed = mem.subscribe("top(V)")
    sizes = []
    for turn in range(60_000):
        old, new = ((turn % 100, f"value {number:09}", 2**40 + number) for number in (turn - 100, turn))
        mem.apply([("state", old, -1)])
        mem.apply([("state", new, +1)], source=f"episode {turn}")
        sizes.append(footprint(space))
    assert max(sizes[40_000:]) < 1.2 * max(sizes[:20_000])
    assert sorted(mem.query("seen(V, K)")) == [(f"value {turn:09}", turn % 100) for turn in range(59_900, 60_000)]
    assert mem.query("half(H), H * 2 = 1099511627776 + 59999") == [((2**40 + 59_999) / 2,)]
    *_, last = iter(lambda: feed.poll(0), None)
    assert last.events[-1] == Added("top", ("value 000059999",))


def test_waiting_updates_and_rules_keep_their_values_through_a_sweep(mem):
    mem.install('q(X) :- p(X, "a constant").')
    mem.apply([("p", ("first", "a constant"), +1)])
    feed = mem.subscribe("q(X)")
    mem.apply([("p", ("first", "a constant"), -1)])
    for turn in range(5):
        rows = [(f"{turn} {number}", "other") for number in range(30_000)]
        mem.load("p", rows)
        mem.apply([("p", row, -1) for row in rows])
    mem.apply([("p", ("second", "a constant"), +1)])
    events = [event for update in iter(lambda: feed.poll(0), None) for event in update.events]
    assert events == [Cleared("q"), Added("q", ("first",)), Retracted("q", ("first",)), Added("q", ("second",))]


def test_rows_may_come_from_a_generator_that_uses_the_space(mem):
    def rows():
        for number in range(30_000):
            yield f"kept {number}", mem.count("other(X)", {"X": f"dropped {number:0100}"})

    mem.load("p", rows())
    assert set(mem.query("p(X, _)")) == {(f"kept {number}",) for number in range(30_000)}


def test_since_beyond_the_history_gets_a_snapshot():
    mem = lemmalog.open(bare=True, limits=Limits(history=10))
    for number in range(30):
        mem.apply([("p", (number,), +1)])
    assert mem.subscribe("p(X)", since=20).poll(0).events == [Added("p", (20,))]
    assert mem.subscribe("p(X)", since=19).poll(0).events[0] == Cleared("p")
    mem.load("p", [(number,) for number in range(100)])
    assert mem.subscribe("p(X)", since=30).poll(0).events[0] == Cleared("p")


def test_a_thread_waits_for_another_threads_write(mem):
    feed = mem.subscribe("p(X)", since=0)
    writer = threading.Timer(0.01, mem.apply, [[("p", (1,), +1)]])
    writer.start()
    assert next(feed).events == [Added("p", (1,))]
    writer.join()


def test_a_tick_is_an_epoch_only_if_it_changes_rows():
    time = [100]
    mem = Memory(Space(Graph(Limits()), clock=lambda: time[0]))
    mem.install("due(a, 105). late(X) :- due(X, D), now(T), T >= D.")
    for second, expected in [(104, ([], 1)), (105, ([("a",)], 2)), (50, ([("a",)], 2)), (200, ([("a",)], 2))]:
        time[0] = second
        answer = mem.query("late(X)")
        assert (answer, answer.epoch) == expected


def test_a_batch_that_a_tick_sets_off_is_suspended_until_it_is_uninstalled():
    time = [100]
    mem = Memory(Space(Graph(Limits(recursion_steps=10_000)), clock=lambda: time[0]))
    mem.install("n(0) :- now(T), T > 100. big(X) :- n(X), X > -1. other(T) :- now(T).")
    batch = mem.install("up: n(X + 1) :- n(X).")
    feed, unaffected = mem.subscribe("big(X)", since=2), mem.subscribe("other(T)", since=2)
    time[0] = 101
    for read in (lambda: mem.query("n(X)"), lambda: mem.count("big(X)"), feed.poll, lambda: mem.subscribe("!n(1)")):
        with pytest.raises(LimitError, match="depends on the suspended batch b2: `up:"):
            read()
    assert unaffected.poll(0).events == [Retracted("other", (100,)), Added("other", (101,))]
    assert [suspended["batch"] for suspended in mem.status()["suspended"]] == ["b2"]
    mem.uninstall(batch)
    assert feed.poll(0).events == [Cleared("big"), Added("big", (0,))]
    assert mem.status()["suspended"] == []


def test_a_subscription_that_a_tick_sets_off_is_ended():
    time = [100]
    mem = Memory(Space(Graph(Limits(steps=50_000)), clock=lambda: time[0]))
    mem.load("p", [(number,) for number in range(1000)])
    mem.install("late(X) :- p(X), now(T), T > 100.")
    feed = mem.subscribe("late(X), late(Y)", since=2)
    time[0] = 101
    assert mem.count("late(X)") == 1000
    with pytest.raises(LimitError, match="the subscription to late"):
        feed.poll(0)


def test_a_violation_that_time_brings_stands_and_blocks_nothing():
    time = [100]
    mem = Memory(Space(Graph(Limits()), clock=lambda: time[0]))
    mem.install("due(a, 105). :- due(X, D), late(D). late(D) :- due(_, D), now(T), T > D.")
    time[0] = 110
    mem.apply([("due", ("b", 200), +1)])
    assert mem.status()["violations"] == [{"rule": ":- due(X, D), late(D).", "rows": 1}]
    with pytest.raises(lemmalog.ConflictError, match='X = "c"'):
        mem.apply([("due", ("c", 50), +1)])


def test_what_grew_in_small_steps_can_be_removed_in_one():
    mem = lemmalog.open(bare=True, limits=Limits(steps=20_000))
    batch, feed = mem.install("pair(X, Y) :- a(X), a(Y), X < Y."), mem.subscribe("a(X), a(Y), X > Y")
    for number in range(300):
        mem.apply([("a", (number,), +1)])
    feed.close()
    mem.uninstall(batch)
    assert [stored.relation for stored in mem.explain().arrangements] == ["a"]


def test_dead_values_do_not_fill_a_space():
    mem = lemmalog.open(bare=True, limits=Limits(memory=10_000_000))
    mem.load("p", [(number,) for number in range(20_000)])
    with pytest.raises(LimitError):
        mem.load("p", (("x" * 10_000 + str(number),) for number in range(10_000)))
    for number in range(3000):
        mem.apply([("p", ("y" * 10_000 + str(number),), weight) for weight in (+1, -1)])
    assert mem.status()["memory_bytes"] < 2_000_000


def test_an_install_is_refused_cleanly_wherever_the_memory_runs_out():
    for memory in range(200, 900, 10):
        with lemmalog.open(bare=True, limits=Limits(memory=memory)) as mem:
            with suppress(LimitError):
                mem.install("w(X) :- a(1, X), b(X, 2), c(X, 3).")
            assert len(mem.batches()) == len(mem.relations()) == mem.status()["epoch"]


def test_a_callback_cannot_reenter_the_memory():
    mem = lemmalog.open(bare=True, progress=lambda steps: mem.count("n(X)"))
    with pytest.raises(lemmalog.UsageError, match="from inside"):
        mem.install("n(0). n(X + 1) :- n(X).")
    assert mem.count("n(X)") == 0


def test_a_subscription_that_runs_away_is_ended_rather_than_the_write():
    mem = lemmalog.open(bare=True, limits=Limits(memory=5_000_000))
    greedy, modest = mem.subscribe("a(X), a(Y)"), mem.subscribe("a(7)", since=0)
    assert mem.load("a", [(number,) for number in range(3000)]).epoch == 1
    with pytest.raises(LimitError, match=r"the subscription to a\(X\), a\(Y\)"):
        greedy.poll(0)
    assert modest.poll(0).events == [Added("a", ())]


def test_the_rule_that_runs_away_is_the_one_named():
    mem = lemmalog.open(bare=True, limits=Limits(recursion_steps=100_000))
    with pytest.raises(LimitError, match="`bad:"):
        mem.install("n(0). ok: n(-X) :- n(X), X < 5. bad: n(X + 1) :- n(X). good: n(X - 1) :- n(X), X > 0, X < 5.")


@pytest.mark.parametrize(("limit", "value"), [("query_steps", 100_000), ("seconds", 1)])
def test_a_query_has_limits_of_its_own(limit, value):
    mem = lemmalog.open(bare=True, limits=Limits(**{"query_steps": 10**15, limit: value}))
    mem.load("p", [(number,) for number in range(30_000)])
    with pytest.raises(LimitError, match=limit):
        mem.count("p(X), p(Y), p(Z), X + Y + Z < 0")


def test_subscriptions_are_limited():
    mem = lemmalog.open(bare=True, limits=Limits(subscriptions=2))
    feeds = [mem.subscribe("p(X)"), mem.subscribe("q(X)")]
    with pytest.raises(LimitError, match="2 subscriptions"):
        mem.subscribe("r(X)")
    feeds[0].close()
    for _ in range(3):  # each is let go without being closed
        assert mem.subscribe("r(X)").poll(0).events == [Cleared("r")]
