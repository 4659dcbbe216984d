"""Time the agent memory in a small space and a large one, and a lazy query beside materialising its relation."""

import argparse
import random
import statistics
import tempfile
from contextlib import ExitStack
from functools import partial
from itertools import count

import numpy as np
import workloads
from harness import Daemon, apart, median_seconds, megabytes, seconds

import lemmalog

RULES = """
    reports_to(X, Y) :- current(X, manager, Y).
    reports_to(X, Z) :- reports_to(X, Y), current(Y, manager, Z).
    headcount(Org, count(P)) :- current(P, works_at, Org).
"""
START = 1_700_000_000
ROUNDS, CALLS = 7, 100


def fill(mem, facts):
    """Five facts a person: two employers in turn, a manager, a skill, and a badge that is still to come."""
    draw = random.Random(1)
    mem.install(RULES)
    for first in range(0, facts // 5, 200):
        people = range(first, first + 200)
        mem.observe([(f"Person {n}", "works_at", f"Org {draw.randrange(facts // 100)}") for n in people], first)
        lines = [f"Person {n} --works_at[0.8]--> Org {draw.randrange(facts // 100)}" for n in people]
        lines += [f"Person {n} --manager--> Person {n - n % 100 + n % 100 // 4}" for n in people if n % 100]
        lines += [f"Person {n} --tag--> skill {draw.randrange(1000)}" for n in people]
        mem.observe("\n".join(lines), START)
        mem.observe([(f"Person {n}", "badge", n) for n in people], 2 * START + first)


def operations(mem, facts):
    serial = count(1)

    def person(number, member=90):
        """One of a team of a hundred, whose managers form a tree."""
        return f"Person {number * 7919 % (facts // 500) * 100 + member}"

    def prove(number):
        assert mem.why(("reports_to", (person(number), person(number, 1))))

    def suppose(number):
        assert mem.what_if(f"{person(number)} --manager--> Chief", "reports_to(P, M)", {"P": person(number)}).gained

    return {
        "`observe`, a new fact": lambda n: mem.observe(f"Visitor {next(serial)} --visited--> {person(n)}"),
        "`observe`, a supersession": lambda n: mem.observe(f"{person(n)} --works_at--> Org {next(serial) % 97}"),
        "An idle tick": lambda n: mem.set_clock(START + 60 * next(serial)),
        "`why`, three managers up": prove,
        "`what_if`, a new manager": suppose,
        "`query`, `valid_at`": lambda n: mem.query("current(P, R, O)", {"P": person(n, 92)}, valid_at=START - 1),
        "`query`, `known_at`": lambda n: mem.query("current(P, R, O)", {"P": person(n, 92)}, known_at=START),
        "`query` of `current_canon`": lambda n: mem.query("current_canon(P, R, O)", {"P": person(n, 92)}),
        "`history`": lambda n: mem.history(person(n, 92)),
        "`retract`": lambda n: mem.retract(f"Person {n} --badge--> {n}"),
    }


def scaling(large, daemon):
    """The two spaces take turns, so that both see the same noise."""
    with ExitStack() as stack:
        timed = []
        for facts in (10_000, large):
            options = {"space": str(facts), "clock": START}
            mem = lemmalog.connect(daemon.address, timeout=60, **options) if daemon else lemmalog.open(**options)
            stack.enter_context(mem)
            elapsed = seconds(lambda mem=mem, facts=facts: fill(mem, facts))
            timed.append(operations(mem, facts))
        if not daemon:
            print(f"Observing {large:,} facts took {elapsed:.0f} s, and {megabytes('VmRSS'):,.0f} MB.\n")
        rows = {}
        for name in timed[0]:
            numbers = (range(turn * CALLS, (turn + 1) * CALLS) for turn in range(ROUNDS))
            turns = [[median_seconds(own[name], each) for own in timed] for each in numbers]
            small, big = map(statistics.median, zip(*turns, strict=True))
            rows[name] = f"{small * 1e6:,.0f} µs | {big / small:.2f}"
        return rows


def closure(lazy):
    workload = workloads.WORKLOADS["closure"](random.Random(1), 1.0)
    lemmalog.open(bare=True).install("warm(1).")
    with lemmalog.open(bare=True) as mem:
        mem.load("arc", np.array(workload.inputs["arc"]))
        installing = seconds(lambda: mem.install(workload.program, lazy=lazy))
        ask, timed = partial(mem.query_deep, "path(X, Y)"), {}
        for bind in ({"X": 1}, {"Y": 1}, {"X": 1, "Y": 2}):
            others = [{name: value + step for name, value in bind.items()} for step in range(1, 20)]
            timed[" and ".join(bind)] = seconds(partial(ask, bind)), median_seconds(ask, others), set(ask(bind))
        return installing, timed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--facts", type=int, default=1_000_000)
    large = parser.parse_args().facts
    embedded = apart(scaling, large, None)
    with tempfile.TemporaryDirectory() as folder, Daemon(folder) as daemon:
        remote = scaling(large, daemon)
    print(f"| Operation | Embedded, 10,000 facts | Ratio at {large:,} | Durable daemon, 10,000 | Ratio at {large:,} |")
    print("|---" * 5 + "|")
    for name, figures in embedded.items():
        print(f"| {name} | {figures} | {remote[name]} |")

    runs = [(apart(closure, False), apart(closure, True)) for _ in range(3)]
    print("\n| Bound | Faster than materialising, the first time | Later |\n" + "|---" * 3 + "|")
    for bound in runs[0][0][1]:
        assert all(eager[bound][2] == lazy[bound][2] for (_, eager), (_, lazy) in runs)
        ratios = [[whole / lazy[bound][turn] for (whole, _), (_, lazy) in runs] for turn in (0, 1)]
        print(f"| {bound} | " + " | ".join(f"{statistics.median(each):,.0f}" for each in ratios) + " |")


if __name__ == "__main__":
    main()
