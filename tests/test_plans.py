"""Whatever the planner chooses, the rows are the oracle's; and what it chooses by itself costs about what changes.

LEMMALOG_PLANS says how many histories to run for each choice, and LEMMALOG_FIRST_SEED where to start.
"""

import random
from functools import partial
from itertools import permutations

import pytest
from oracle.driver import play, seeds
from oracle.histories import History
from oracle.programs import Program
from test_proofs import ProofDriver

from lemmalog import LimitError, Limits, Memory
from lemmalog.dataflow import closures, planner
from lemmalog.dataflow.graph import Graph
from lemmalog.dataflow.statistics import Statistics
from lemmalog.space import views
from lemmalog.space.space import Space


def only_branch(position):
    branch = planner._branch

    def forced(route, rivals):
        after = branch(route, rivals)
        options = after.moves[-1].options
        after.moves[-1] = planner.Branches([options[position % len(options)]])
        return after

    return forced


def is_any_shortlist(route, source, other):
    is_plain = len(source.names) == len(source.atom.terms) and not source.atom.negated
    return is_plain and source is not other and source.names <= route.sources[other]


def choices(seed):
    draw, matches = random.Random(seed), Statistics.matches
    return {
        "as estimated": [],
        "any order": [(Statistics, "matches", lambda *_: draw.uniform(0, 100)), (planner, "_FEW_ROWS", 10**9)],
        "the worst order": [(Statistics, "matches", lambda *arguments: 1 / (matches(*arguments) + 0.01))],
        "pairwise joins": [(planner, "_MOST_BRANCHES", 1)],
        "the first branch": [(planner, "_branch", only_branch(0))],
        "the last branch": [(planner, "_branch", only_branch(-1))],
        "an index for a scan": [(planner, "_MANY_READERS", -1)],
        "a shortlist for a branch": [(planner._Route, "is_shortlist", is_any_shortlist)],
        "closures as written": [(closures, "linearise", lambda rule: None)],
        "subscriptions apart": [(views, "_share", lambda goal, constants: (goal, []))],
    }


class Tangled(Program):
    """Transitive rules, cyclic joins, and many rules that differ in their constants, which others seldom have."""

    def __init__(self, random):
        self.random, self.integers, self.values = random, True, list(range(4))
        self.confidences = random.choice([[1.0], [1.0, 0.5, 0.25], [1.0, 0.9, 0.81, 0.3]])
        self.arities = {"e0": 2, "e1": 1, "e2": 3, "p0": 2, "p1": 3, "q0": 2}
        self.base, self.derived = ["e0", "e1", "e2"], ["p0", "p1", "q0"]
        self.writable = self.base * 2 + ["p0", "p1"]
        templates = [
            "p0(X, Y) :- e0(X, Y).",
            "p0(X, Z) :- p0(X, Y), p0(Y, Z).",
            "p0(X, Z) :- p0(Y, Z), p0(X, Y), X \\= Z.",
            "p0(X, Z) :- p0(X, Y), p0(Y, Z), e1(Y).",
            "p0(X, Z) :- p0(X, Y), p0(Z, Y).",
            "p0(X, Z) :- p0(X, Y), p0(Y, Z), !e1({}).",
            "p0(Y, X) :- p0(X, Y).",
            "p1(Y, K, X) :- p1(X, K, Y).",
            "p1(Y, {0}, X) :- p1(X, {0}, Y).",
            "p0(X, Y) :- p1(X, {}, Y).",
            "p1(X, K, Y) :- e2(X, K, Y).",
            "p1(X, {}, Y) :- p0(X, Y).",
            "p1(X, K, Z) :- p1(X, K, Y), p1(Y, K, Z), e1(K).",
            "p1(X, K, Z) :- p1(X, K, Y), p1(Y, K, Z), p1(K, {}, _).",
            "p1(X, {0}, Z) :- p1(X, {0}, Y), p1(Y, {0}, Z).",
            "p1(X, Z, K) :- p1(X, Y, K), p1(Y, Z, K).",
            *["p1(Y, {}, X) :- p1(X, {}, Y), !e2(X, {}, {})."] * 5,
            "q0(X, W) :- e0(X, Y), e2(Y, Z, W), e2(Z, X, V), V =< W.",
            "q0(X, Z) :- e0(X, Y), p0(Y, Z), e0(Z, W), p0(W, X), e0(X, Z), !e0(Y, W).",
            "q0(X, V) :- e0(X, Y), e2(Y, Z, W), p1(Z, X, V), V = W + 1, e1(W).",
        ]
        chosen = [templates[0], *random.sample(templates[1:], random.randint(3, 13))]
        self.rules = [template.format(*(self.value() for _ in range(4))) for template in chosen]


class TangledHistory(History):
    program_class = Tangled


@pytest.mark.parametrize("choice", choices(0))
@seeds("LEMMALOG_PLANS", 12)
def test_every_choice_agrees_with_the_oracle(choice, seed, monkeypatch):
    for patch in choices(seed)[choice]:
        monkeypatch.setattr(*patch)
    seed += 1000 * list(choices(0)).index(choice)
    play(History(seed))
    play(TangledHistory(seed))


@seeds("LEMMALOG_PLANS", 12)
def test_lazy_rules_agree_too(seed):
    play(TangledHistory(seed, lazy=0.6))


@seeds("LEMMALOG_PLANS", 12)
def test_proofs_follow_the_rules_as_written(seed):
    play(TangledHistory(seed, lazy=seed % 2), ProofDriver)


@pytest.fixture
def steps():
    """A memory, and a function that makes a request and gives its steps."""
    space = Space(Graph(Limits()))
    return Memory(space), lambda request: (request, space.graph.budget.steps)[1]


def star(size, *columns):
    return [row for leaf in range(1, size + 1) for row in ((0, leaf, *columns), (leaf, 0, *columns))]


@pytest.mark.parametrize(
    ("body", "columns"), [("arc(X, Y), arc(Y, Z), arc(Z, X)", ()), ("arc(X, Y, A), arc(Y, Z, B), arc(Z, X, C)", (7,))]
)
def test_a_star_makes_every_pairwise_plan_quadratic_but_not_ours(steps, monkeypatch, body, columns):
    mem, taken = steps
    rule = f"found({'X, Y, Z, A, B, C'[: 16 if columns else 7]}) :- {{}}."
    mem.load("arc", star(1000, *columns))
    with monkeypatch.context() as patch:
        patch.setattr(planner, "_MOST_BRANCHES", 1)
        for order in permutations(body.replace("), ", ")|").split("|")):
            batch = mem.install(rule.format(", ".join(order)))
            assert taken(batch) > 1000**2
            mem.uninstall(batch)
    assert taken(mem.install(rule.format(body))) < 20 * 1000
    assert taken(mem.apply([("arc", (1, 2, *columns), +1)])) < 100
    assert mem.count(body) == 3


def test_a_transitive_rule_costs_its_rows_rather_than_their_cuts(steps):
    mem, taken = steps
    mem.install("before(X, Z) :- before(X, Y), before(Y, Z).")
    assert taken(mem.load("before", [(day, day + 1) for day in range(300)])) < 1_000_000  # 4,500,000 cuts
    assert taken(mem.apply([("before", (300, 301), +1)])) < 10_000
    assert mem.count("before(X, Y)") == 302 * 301 // 2
    assert len(mem.why("before(0, 301)").steps()) <= 2 * 301


def test_a_lazy_transitive_rule_derives_only_the_paths_from_one_start(steps):
    mem, taken = steps
    mem.load("before", [(day, day + 1) for day in range(300)])
    mem.install("before(X, Z) :- before(X, Y), before(Y, Z).", lazy=True)
    assert mem.count("before(0, Y)") == 300
    assert taken(mem.count("before(1, Y)")) < 1_000_000
    proof = mem.why("before(0, 300)")
    assert taken(proof) < 10_000_000  # about what all paths take, and far less than all their cuts
    assert len(proof.steps()) == 599


def test_an_equivalence_costs_its_pairs(steps):
    mem, taken = steps
    mem.install("same(Y, X) :- same(X, Y). same(X, Z) :- same(X, Y), same(Y, Z).")
    assert taken(mem.load("same", [(number, number + 1) for number in range(199)])) < 1_000_000  # 8,000,000 cuts
    assert mem.count("same(X, Y)") == 200**2
    assert mem.why("same(199, 0)")


def test_a_goal_does_not_multiply_out_what_it_does_not_ask_for(steps):
    mem, taken = steps
    mem.apply([("p", (number % 10, number), +1, 0.5 + number / 8000) for number in range(2000)])
    answer = mem.query("p(X, _), p(X, _), p(X, _), X < 2")
    assert taken(answer) < 1_000_000  # multiplied out, it is 16,000,000
    best = {(x,): (0.5 + (1990 + x) / 8000) ** 3 for x in (0, 1)}
    assert dict(zip(answer, answer.confidences, strict=True)) == pytest.approx(best)


@pytest.mark.parametrize(
    "rule",
    [
        "hit{0}(X) :- fact({0}, X), item(X).",
        "hit0(X) :- fact({0}, X), item(X).",
        "fact(to{0}, X) :- fact({0}, X), item(X). hit{0}(X) :- fact(to{0}, X).",
    ],
)
def test_a_write_runs_only_the_rules_that_have_its_constants(steps, rule):
    mem, taken = steps
    mem.install("item(7). " + " ".join(map(rule.format, range(300))))
    mem.load("fact", [(number, -1) for number in range(300)])
    assert taken(mem.apply([("fact", (0, 7), +1)])) < 250
    assert mem.query("hit0(X)") == [(7,)]


@pytest.mark.parametrize("goal", ["done(T, Who)", "owner(T, Who), done(T, _)"])
def test_a_write_runs_only_the_subscriptions_that_it_concerns(steps, goal):
    mem, taken = steps
    mem.load("owner", [(task, task % 300) for task in range(3000)])
    mem.load("done", [(task, -1) for task in range(3000, 6000)])
    watching = [mem.subscribe(goal, bind={"Who": who}) for who in range(300)]
    assert all(feed.poll(0) for feed in watching)
    assert taken(mem.apply([("done", (307, 7), +1)])) < 100
    assert [(who, update.events[0].row) for who, feed in enumerate(watching) if (update := feed.poll(0))] == [
        (7, (307,))
    ]


def test_a_shared_subscription_does_not_scan_a_hub(steps):
    mem, taken = steps
    mem.load("a", [(number, other) for number in range(20_000) for other in (0, number + 1)])
    watching = [mem.subscribe("a(P, X), b(X, Y)", bind={"P": number}) for number in range(40)]
    assert taken(mem.apply([("b", (0, 7), +1)])) < 1000
    assert [list(iter(partial(feed.poll, 0), None))[-1].events[0].row for feed in watching] == [(0, 7)] * 40


def test_a_subscription_that_runs_away_does_not_end_those_that_share_its_join():
    mem = Memory(Space(Graph(Limits(steps=200_000))))
    mem.load("a", [("ann", -1), *(("hub", number) for number in range(1000))])
    mem.load("b", [(-1, 5), *((number, 0) for number in range(1000))])
    hub, ann = (mem.subscribe("a(P, X), b(X, Y), c(Y, Z)", bind={"P": name}) for name in ("hub", "ann"))
    assert all(feed.poll(0) for feed in (hub, ann))
    mem.load("c", [(5, 5), *((0, number) for number in range(1000))])
    assert [event.row for event in ann.poll(0).events] == [(-1, 5, 5)]
    with pytest.raises(LimitError, match='P = "hub"'):
        hub.poll(0)


def test_a_plan_is_made_again_when_one_constant_becomes_common(steps):
    mem, taken = steps
    mem.load("fact", [(number, "filler", number) for number in range(20_000)])
    mem.load("fact", [(0, "b", number) for number in range(300)])
    mem.install("hit(X, Y, Z) :- start(X), fact(X, a, Y), fact(X, b, Z), Z < 1.")
    mem.load("start", [(number,) for number in range(1, 1000)])
    mem.load("fact", [(0, "a", number) for number in range(10_000)])
    assert taken(mem.apply([("start", (0,), +1)])) < 200_000  # 3,000,000 with `a` first, as it rightly was
    assert mem.count("hit(X, Y, Z)") == 10_000
