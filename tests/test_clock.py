"""Rules that read the clock, and timelines, agree with the oracle, for which `now` is one more fact.

LEMMALOG_CLOCKS says how many histories to run, and LEMMALOG_FIRST_SEED where to start.
"""

from random import Random

import pytest
from oracle.driver import play, replayable, seeds, spell
from oracle.model import Space
from oracle.replica import differences, weighed
from oracle.timed import TimedHistory
from oracle.values import FOREVER

import lemmalog

TIMELINES = """
shift(G, latest(V), since(At, Order), until(Ends), earliest(X)) :- said(G, V, At, Order, Ends, X).
each(until(Ends), G, V, since(At, Order)) :- said(G, V, At, Order, Ends, _).
overall(latest(V), since(2 * At, 0 - Order), until(Ends)) :- said(G, V, At, Order, Ends, _), !muted(G).
on(G, V) :- shift(G, V, From, To, _), now(T), From =< T, T < To.
"""
GOALS = ["shift(G, V, From, To, X)", "each(To, G, V, From)", "overall(V, From, To)", "on(G, V)", "shift(1, a, F, T, _)"]


@seeds("LEMMALOG_CLOCKS", 60)
def test_history_with_a_clock_agrees_with_the_oracle(seed):
    play(TimedHistory(seed, lazy=[0, 0, 0.5, 1][seed % 4]))


@seeds("LEMMALOG_CLOCKS", 12)
def test_timelines_agree_with_the_oracle(seed):
    random = Random(seed)
    size, span = random.choice([(6, 3), (15, 8), (60, 10), (120, 60)])
    values, orders = ["a", "b", 2.5][: random.randint(1, 3)], random.sample(range(-500, 500), size)
    odd = [0.5, "x", -(2**63), 2**62, -3]

    def row(order):
        at = random.choice(odd) if random.random() < 0.05 else random.randrange(span)
        ends = random.choice([0, 0, 0, 0, 1, -7])
        return random.choice([0, 1, 1, 1]), random.choice(values), at, order, ends, random.randrange(9)

    facts = [("said", row(order)) for order in orders] + [("muted", (0,))]
    lazy, script = seed % 4 == 3, ["mem = lemmalog.open(bare=True, clock=2)"]
    with lemmalog.open(bare=True, clock=2) as mem, replayable(seed, lambda: script):
        script.append(spell("install", [TIMELINES], {"lazy": lazy}))
        mem.install(TIMELINES, lazy=lazy)
        space = Space(now=2).install("timelines", TIMELINES)
        for _ in range(25):
            some = random.sample(facts, random.choice([1, 1, 1, 2, 3, size // 2, size]))
            adding = random.choice([0.1, 0.6, 0.9])
            changes = [
                (*fact, +1, random.choice([1.0, 0.8, 0.5])) if random.random() < adding else (*fact, -1)
                for fact in some
            ]
            script.append(spell("apply", [changes], {}))
            mem.apply(changes)
            space = space.apply(changes)
            for goal in GOALS:
                assert not differences(weighed(mem.query(goal)), space.query(goal)), goal


def test_a_scheduled_rule_computes_both_its_head_and_its_moment():
    with lemmalog.open(bare=True, clock=0) as mem:
        mem.install("spare(Size - 1) :- booked(Size, At), now(T), At - T >= 2. booked(5, 3).")
        assert mem.query("spare(N)") == [(4,)]
        mem.set_clock(2)
        assert mem.query("spare(N)") == []


@pytest.mark.parametrize("lazy", [False, True])
def test_a_side_that_overflows_is_a_fault_even_if_the_moment_does_not(lazy):
    with lemmalog.open(bare=True, clock=0) as mem:
        mem.install(f"open(To) :- stops(To), now(T), T - 1 < To + 1. stops(5). stops({FOREVER}).", lazy=lazy)
        assert mem.query("open(To)") == [(5,)]
