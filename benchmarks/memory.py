"""Time the agent memory in a small space and a large one, and a lazy query beside materialising its relation."""

import random
from contextlib import ExitStack
from functools import partial
from itertools import count

from cases import prepare
from harness import apart, median_seconds, medians, megabytes, seconds, serving
from report import Target, Time, figure

import lemmalog

RULES = """
    reports_to(X, Y) :- current(X, manager, Y).
    reports_to(X, Z) :- reports_to(X, Y), current(Y, manager, Z).
    headcount(Org, count(P)) :- current(P, works_at, Org).
"""
START = 1_700_000_000
SMALL, CALLS = 10_000, 100
TARGETED = ("`observe`", "An idle tick", "`why`", "`what_if`")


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


def scaling(large, rounds, address):
    """The two spaces take turns, so that both see the same noise."""
    with ExitStack() as stack:
        timed = []
        for facts in (SMALL, large):
            options = {"space": str(facts), "clock": START}
            mem = lemmalog.connect(address, timeout=60, **options) if address else lemmalog.open(**options)
            stack.enter_context(mem)
            elapsed = seconds(lambda mem=mem, facts=facts: fill(mem, facts))
            timed.append(operations(mem, facts))
        filled = {"Facts observed, embedded": f"{large:,}", "Time": Time(elapsed), "MB": figure(megabytes("VmRSS"))}
        times = {}
        for name in timed[0]:
            numbers = (range(turn * CALLS, (turn + 1) * CALLS) for turn in range(rounds))
            times[name] = tuple(medians([median_seconds(own[name], each) for own in timed] for each in numbers))
        return times, filled


def closure(case, lazy):
    lemmalog.open(bare=True).install("warm(1).")
    with lemmalog.open(bare=True) as mem:
        mem.load("arc", case.read("arc"))
        installing = seconds(lambda: mem.install(case.program, lazy=lazy))
        ask, timed = partial(mem.query_deep, "path(X, Y)"), {}
        for bind in ({"X": 1}, {"Y": 1}, {"X": 1, "Y": 2}):
            others = [{name: value + step for name, value in bind.items()} for step in range(1, 20)]
            timed[" and ".join(bind)] = seconds(partial(ask, bind)), median_seconds(ask, others), set(ask(bind))
        return installing, timed


def rows(settings):
    large = max(settings.sized(1_000_000), 2 * SMALL)
    embedded, filled = apart(scaling, large, settings.rounds, None)
    with serving() as daemon:
        remote, _ = apart(scaling, large, settings.rounds, daemon.address)
    for name in embedded:
        row = {"Operation": name}
        for place, (small, big) in {"embedded": embedded[name], "durable daemon": remote[name]}.items():
            target = Target(f"{name} at {large:,} facts, {place}", big / small, 2)
            row[f"{SMALL:,} facts, {place}"] = Time(small)
            row[f"Ratio at {large:,}, {place}"] = target if name.startswith(TARGETED) else target.measured
        yield row
    yield filled

    case = prepare(settings, "closure", settings.size)
    runs = [(apart(closure, case, False), apart(closure, case, True)) for _ in range(min(settings.rounds, 3))]
    for bound in runs[0][0][1]:
        assert all(eager[bound][2] == lazy[bound][2] for (_, eager), (_, lazy) in runs)
        first, later = medians([whole / each for each in lazy[bound][:2]] for (whole, _), (_, lazy) in runs)
        yield {"Bound": bound, "Faster than materialising, the first time": figure(first), "Later": figure(later)}
