"""Write the reference workloads: `workloads.py OUT_DIR [NAME ...] [--seed N] [--scale X]`.

Each workload is a folder with `program.dl`, one `<relation>.tsv` per input relation and
`updates.jsonl`. A line of `updates.jsonl` is one transaction: a list of `[relation, row, +1 | -1]`.
Every retraction names a row that is present and every assertion one that is absent.
"""

import argparse
import json
import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

Row = tuple[int | str, ...]
Change = tuple[str, Row, int]
TRANSACTIONS = 1000


@dataclass
class Workload:
    program: str
    inputs: dict[str, list[Row]]
    updates: list[list[Change]]
    observed: bool = False
    """Whether the one input is `said(Subject, Relation, Object, Time)`, to observe in a space with the prelude."""


def distinct(count: int, draw: Callable[[], Row]) -> list[Row]:
    rows: dict[Row, None] = {}
    while len(rows) < count:
        rows[draw()] = None
    return list(rows)


def churn(rng: random.Random, name: str, rows: list[Row], draw: Callable[[], Row]) -> list[list[Change]]:
    """Single-row transactions, retracting and asserting in turn."""
    live, present = list(rows), set(rows)
    updates: list[list[Change]] = []
    for _ in range(TRANSACTIONS // 2):
        slot = rng.randrange(len(live))
        new = draw()
        while new in present:
            new = draw()
        updates += [[(name, live[slot], -1)], [(name, new, 1)]]
        present.remove(live[slot])
        present.add(new)
        live[slot] = new
    return updates


def graph(rng: random.Random, program: str, arcs: int, node: Callable[[], int]) -> Workload:
    def draw() -> Row:
        while (pair := (node(), node()))[0] == pair[1]:
            pass
        return pair

    rows = distinct(arcs, draw)
    return Workload(program, {"arc": rows}, churn(rng, "arc", rows, draw))


def closure(rng: random.Random, scale: float) -> Workload:
    """Dense transitive closure: one giant cycle, so most retractions change no answer."""
    n = int(2000 * scale**0.5)
    program = "path(X, Y) :- arc(X, Y).\npath(X, Z) :- path(X, Y), arc(Y, Z).\n"
    return graph(rng, program, 4 * n, lambda: rng.randrange(n))


def chain(rng: random.Random, scale: float) -> Workload:
    """Non-linear closure of a chain; the updates lengthen and shorten its end."""
    n = int(500 * scale**0.5)
    program = "path(X, Y) :- arc(X, Y).\npath(X, Z) :- path(X, Y), path(Y, Z).\n"
    updates: list[list[Change]] = [[("arc", (n - 1, n), sign)] for sign in (1, -1) * (TRANSACTIONS // 2)]
    return Workload(program, {"arc": [(i, i + 1) for i in range(n - 1)]}, updates)


def reach(rng: random.Random, scale: float) -> Workload:
    """Reachability from ten roots in a large sparse graph."""
    n = int(1_000_000 * scale)
    program = "reach(X) :- root(X).\nreach(Y) :- reach(X), arc(X, Y).\n"
    workload = graph(rng, program, 2 * n, lambda: rng.randrange(n))
    workload.inputs["root"] = [(i,) for i in range(10)]
    return workload


def triangles(rng: random.Random, scale: float) -> Workload:
    """A cyclic join on a skewed graph, where pairwise joins blow up."""
    n = int(100_000 * scale)
    program = "triangle(X, Y, Z) :- arc(X, Y), arc(Y, Z), arc(Z, X), X < Y, X < Z.\n"
    return graph(rng, program, 5 * n, lambda: int(n * rng.random() ** 3))


def org(rng: random.Random, scale: float) -> Workload:
    """Agent-style triples with recursion, negation and counts; an update replaces one value."""
    n = int(250_000 * scale)
    program = """\
reports_to(X, Y) :- fact(X, "manager", Y).
reports_to(X, Z) :- reports_to(X, Y), fact(Y, "manager", Z).
team_size(M, count(X)) :- reports_to(X, M).
busy(P) :- fact(T, "owner", P), fact(T, "status", "open").
idle(P) :- fact(P, "works_at", _), !busy(P).
idle_at(C, count(P)) :- idle(P), fact(P, "works_at", C).
"""
    values: dict[str, Callable[[int], str]] = {
        "manager": lambda i: f"person{rng.randrange(i // 12, i // 6 + 1)}",
        "works_at": lambda _: f"company{rng.randrange(n // 250 + 2)}",
        "owner": lambda _: f"person{rng.randrange(n)}",
        "status": lambda _: rng.choice(("open", "blocked", "done")),
    }

    def subject(relation: str, i: int) -> str:
        return f"person{i}" if relation in ("manager", "works_at") else f"task{i}"

    state = {(relation, i): value(i) for relation, value in values.items() for i in range(1, n + 1)}
    rows: list[Row] = [(subject(r, i), r, value) for (r, i), value in state.items()]
    updates: list[list[Change]] = []
    while len(updates) < TRANSACTIONS:
        relation, i = key = rng.choice(list(values)), rng.randrange(1, n + 1)
        old, new = state[key], values[relation](i)
        if new != old:
            state[key] = new
            head = (subject(relation, i), relation)
            updates.append([("fact", (*head, old), -1), ("fact", (*head, new), 1)])
    return Workload(program, {"fact": rows}, updates)


def generation(rng: random.Random, scale: float) -> Workload:
    """Same generation in random family trees of a hundred; an update gives someone another parent."""
    program = """\
same(X, Y) :- parent(X, P), parent(Y, P), X \\= Y.
same(X, Y) :- parent(X, A), same(A, B), parent(Y, B).
"""

    def elder(child: int) -> int:
        return rng.randrange(child - child % 100, child)

    parents = {child: elder(child) for child in range(int(150_000 * scale)) if child % 100}
    rows: list[Row] = list(parents.items())
    updates: list[list[Change]] = []
    while len(updates) < TRANSACTIONS:
        child = int(rng.choice(rows)[0])
        if (new := elder(child)) != parents[child]:
            updates.append([("parent", (child, parents[child]), -1), ("parent", (child, new), 1)])
            parents[child] = new
    return Workload(program, {"parent": rows}, updates)


def pointers(rng: random.Random, scale: float) -> Workload:
    """Andersen's points-to analysis of functions with fifty variables each; the updates edit statements."""
    n = 50 * int(4000 * scale)
    program = """\
points(V, H) :- address(V, H).
points(V, H) :- assign(V, W), points(W, H).
points(V, H) :- load(V, W), points(W, A), points(A, H).
points(A, H) :- store(V, W), points(V, A), points(W, H).
"""

    def draw() -> Row:
        target = rng.randrange(n)
        return target, target - target % 50 + rng.randrange(50)

    shares = {"address": 0.3, "assign": 0.6, "load": 0.2, "store": 0.2}
    inputs = {name: distinct(int(n * share), draw) for name, share in shares.items()}
    edits = [churn(rng, name, rows, draw)[: TRANSACTIONS // 4] for name, rows in inputs.items()]
    return Workload(program, inputs, [update for turn in zip(*edits, strict=True) for update in turn])


def outage(rng: random.Random, scale: float) -> Workload:
    """Reachability around failed nodes, then what that cuts off, and a second recursion from there."""
    n = int(500_000 * scale)
    program = """\
served(X) :- root(X).
served(Y) :- served(X), arc(X, Y), !failed(Y).
cut_off(X) :- arc(X, _), !served(X), !failed(X).
island(X) :- cut_off(X), arc(Y, X), failed(Y).
island(Y) :- island(X), arc(X, Y), cut_off(Y).
"""
    workload = graph(rng, program, 2 * n, lambda: rng.randrange(n))
    failed = distinct(n // 10, lambda: (rng.randrange(n),))
    failures = churn(rng, "failed", failed, lambda: (rng.randrange(n),))
    workload.inputs |= {"failed": failed, "root": [(i,) for i in range(20)]}
    workload.updates = [update for turn in zip(workload.updates, failures, strict=True) for update in turn]
    del workload.updates[TRANSACTIONS:]
    return workload


def careers(rng: random.Random, scale: float) -> Workload:
    """The memory's prelude: each person has had three employers and managers, and an update supersedes one."""
    n = int(40_000 * scale)
    program = """\
exclusive(manager).
employs(C, P) :- current(P, works_at, C).
headcount(C, count(P)) :- current(P, works_at, C).
reports_to(X, Y) :- current(X, manager, Y).
reports_to(X, Z) :- reports_to(X, Y), current(Y, manager, Z).
"""

    def say(relation: str, i: int, at: int) -> Row:
        manager, company = f"person{rng.randrange(i // 12, i // 6 + 1)}", f"company{rng.randrange(n // 250 + 2)}"
        return f"person{i}", relation, manager if relation == "manager" else company, at

    relations = "works_at", "manager"
    rows = [say(relation, i, at) for at in (1, 2, 3) for relation in relations for i in range(1, n + 1)]
    later = (say(rng.choice(relations), rng.randrange(1, n + 1), 4 + turn) for turn in range(TRANSACTIONS))
    return Workload(program, {"said": rows}, [[("said", row, 1)] for row in later], observed=True)


WORKLOADS = {
    make.__name__: make for make in (closure, chain, reach, triangles, org, generation, pointers, outage, careers)
}


def write_inputs(inputs: dict[str, list[Row]], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for relation, rows in inputs.items():
        (folder / f"{relation}.tsv").write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(WORKLOADS))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scale", type=float, default=1.0)
    args = parser.parse_args()
    for name in args.names or WORKLOADS:
        workload = WORKLOADS[name](random.Random(args.seed), args.scale)
        folder = args.out / name
        write_inputs(workload.inputs, folder)
        (folder / "program.dl").write_text(workload.program)
        (folder / "updates.jsonl").write_text("".join(json.dumps(update) + "\n" for update in workload.updates))


if __name__ == "__main__":
    main()
