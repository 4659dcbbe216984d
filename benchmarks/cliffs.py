"""Time the cases in which an engine could do far more work than what changes, each beside an easy case."""

import gc
import random
from contextlib import ExitStack
from functools import partial

import numpy as np
import workloads
from harness import apart, seconds, serving
from report import Time, comparison

import lemmalog

MANY, LARGE, DEEP = 1000, 1_000_000, 100_000


def space(program, **inputs):
    mem = lemmalog.open(bare=True)
    mem.install(program)
    for relation, facts in inputs.items():
        mem.load(relation, facts)
    return mem


def mean_write(mem, changes):
    gc.collect()  # which is due after the setup
    return seconds(lambda: [mem.apply([change]).epoch for change in changes]) / len(changes)


def pairs(left, right):
    return np.column_stack(np.broadcast_arrays(left, right))


def extremes(size):
    values = np.random.default_rng(0).permutation(size)
    mem = space("span(G, min(V), max(V)) :- member(G, V).", member=pairs(0, values))
    ends = [value for step in range(MANY // 2 - 1) for value in (step, size - 1 - step)]
    elapsed = mean_write(mem, [("member", (0, value), -1) for value in ends])
    assert mem.query("span(G, Least, Most)") == [(0, MANY // 2 - 1, size - MANY // 2)]
    return elapsed


def hub(size):
    program = "on(0). fed(Y) :- on(X), arc(X, Y). busy(X) :- arc(X, _). degree(X, count(Y)) :- arc(X, Y)."
    mem = space(program, arc=pairs(0, np.arange(size)))
    elapsed = mean_write(mem, [("arc", (0, leaf), -1) for leaf in random.Random(0).sample(range(size), size - 1)])
    assert (mem.count("fed(Y)"), mem.query("degree(X, N)")) == (1, [(0, 1)])
    return elapsed


def recursion(depth):
    """The same number of rows come, go and return, in this many rounds."""
    width = DEEP // depth
    nodes = np.arange(1, DEEP + 1)
    mem = space("reach(X) :- root(X). reach(Y) :- reach(X), arc(X, Y).", arc=pairs((nodes - width).clip(0), nodes))
    elapsed = mean_write(mem, [("root", (0,), weight) for weight in (1, -1, 1)])
    assert mem.count("reach(X)") == DEEP + 1
    return elapsed


def rules(template, count):
    mem = space("", item=np.arange(MANY)[:, None])
    for number in range(count):
        mem.install(template.format(number, number + 1))
    relation, row = ("fact", (0,)) if "fact(" in template else ("fact0", ())
    elapsed = mean_write(mem, [(relation, (*row, item), 1) for item in range(MANY)])
    assert mem.count("hit0(X)") == MANY
    return elapsed


def subscriptions(goal, count):
    mem = space("", owner=pairs(np.arange(MANY * MANY), np.arange(MANY * MANY) // MANY))
    feeds = [mem.subscribe(goal, bind={"Who": who}) for who in range(count)]
    feeds[0].poll()
    elapsed = mean_write(mem, [("done", (task, 0), 1) for task in range(MANY)])
    assert len(list(iter(partial(feeds[0].poll, 0), None))) == MANY
    return elapsed


def spaces(count):
    with serving() as daemon, ExitStack() as stack:
        clients = [stack.enter_context(daemon.connect(f"space{n}", bare=False)) for n in range(count)]

        def write(turns):
            for turn in turns:
                assert clients[turn % count].observe(f"task{turn} --status--> open").added

        write(range(MANY))
        return seconds(lambda: write(range(MANY, 3 * MANY))) / (2 * MANY)


def halving(name):
    """Taking half of the input away at once, and putting it back."""
    workload = workloads.WORKLOADS[name](random.Random(1), 1.0)
    relation, facts = next(iter(workload.inputs.items()))
    mem, half = space(workload.program, **workload.inputs), random.Random(0).sample(facts, len(facts) // 2)
    return [seconds(partial(mem.apply, [(relation, row, weight) for row in half])) for weight in (-1, 1)]


def triangles(size):
    """A star with arcs both ways. Any two of the three atoms join to `size` squared rows, and there is no triangle."""
    leaves, mem = np.arange(1, size + 1), space("triangle(X, Y, Z) :- arc(X, Y), arc(Y, Z), arc(Z, X).")
    elapsed = seconds(partial(mem.load, "arc", np.vstack([pairs(0, leaves), pairs(leaves, 0)])))
    assert mem.count("triangle(X, Y, Z)") == 0
    return elapsed


# What is timed, the function, and its argument for the hard case and for the easy one.
CASES = [
    ("The least or greatest of a million leaves", "of a thousand", extremes, LARGE, MANY),
    ("A hub loses a million rows, one at a time", "a thousand", hub, LARGE, MANY),
    ("100,000 rows change in 100,000 rounds", "in 100", recursion, DEEP, 100),
    *(
        (f"A write touches one of 1,000 rules {kind}", "the only rule", partial(rules, template), MANY, 1)
        for kind, template in {
            "on their own relations": "hit{0}(X) :- fact{0}(X), item(X).",
            "on one relation": "hit{0}(X) :- fact({0}, X), item(X).",
            "with one head": "hit0(X) :- fact({0}, X), item(X).",
            "in one recursion": "fact(-{1}, X) :- fact({0}, X), item(X). hit{0}(X) :- fact(-{1}, X).",
        }.items()
    ),
    *(
        (f"A write touches one of 1,000 subscriptions to {kind}", "the only one", partial(subscriptions, goal), MANY, 1)
        for kind, goal in {"an atom": "done(T, Who)", "a join": "owner(T, Who), done(T, _)"}.items()
    ),
    ("A durable write to each of 1,000 spaces in turn", "to one", spaces, MANY, 1),
    ("Triangles in a star of a million", "of 100,000", triangles, LARGE, DEEP),
]


def rows(settings):
    """The sizes are the point of these, so they do not follow the settings."""
    for label, against, case, hard, easy in CASES:
        ours, peer = apart(case, hard), apart(case, easy)
        yield comparison(label, f"{against}, {Time(peer)}", ours / peer)
    for name in ("closure", "reach", "org", "generation"):
        losing, gaining = apart(halving, name)
        yield comparison(f"Half of the input of {name} goes at once", f"it returns, {Time(gaining)}", losing / gaining)
