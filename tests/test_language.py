"""The syntax, the refusals and the meaning of values, one example at a time."""

import pytest

from lemmalog import LimitError, RuleError
from lemmalog.language.hints import futile_arithmetic
from lemmalog.language.parser import parse_program

BIG = 2**63 - 1


@pytest.mark.parametrize(
    ("goal", "value"),
    [
        ("X = 0.1 + 0.2", 0.3),
        ("X = 7 / 2", 3.5),
        ("X = 1 / 3 * 3", 1),
        ("X = -7 // 2", -4),
        ("X = -7 mod 2", 1),
        ("X = 7.5 mod -2", -0.5),
        ("X = 2 + 3 * 4 - -1", 15),
        ("X = -(2 + 3) * 2", -10),
        ("X = 1 -1", 0),
        ('X = "9.90" + "10.05"', 19.95),
        ('X = "007" * 1', 7),
        ("X = 1e300 * 10", 1e301),
        (f"X = {BIG} + 1 - 1", BIG),
        ("X = -9223372036854775808", -BIG - 1),
        (f"X = -{'0' * 70}700 + 00", -700),
        ("2 * X + 1 = 8", 3.5),
        ("X * 9 / 5 + 32 = 212", 100),
        ("X + X == 3 * X - 4", 4),
        ('X = time("2024-01-01")', 1704067200),
        ('X = time("2024-01-01T01:00+01:00")', 1704067200),
        (r'X = "a\n\"\u00e9\ud83d\ude00"', 'a\n"é😀'),
        (r'X = "C:\src\a.rs"', r"C:\src\a.rs"),
        ("X = 東京", "東京"),
        ("X = mod, X != not", "mod"),
        ('X = 1, "9.90" < "10.05", "2024-02-01" <= "2024-10-01", "1.0" >= 1, "1.0" \\= 1', 1),
    ],
)
def test_the_value_of_an_expression(mem, goal, value):
    [(found,)] = mem.query(goal)
    assert (found, type(found)) == (value, type(value))


@pytest.mark.parametrize(
    ("goal", "cause"),
    [
        (f"X = {BIG} + 1", "overflow"),
        (f'X = {BIG} * "2.0"', "overflow"),
        ("X = -9223372036854775808 // -1", "overflow"),
        ("X = 1e308 * 10", "overflow"),
        ("X = 1 / 0", "division by zero"),
        ("X = 1 mod 0", "division by zero"),
        ("X = five + 1", "arithmetic on text that is not a number"),
        ("1 < five", "ordering a number against text"),
    ],
)
def test_a_fault_gives_no_row(mem, goal, cause):
    answer = mem.query(goal)
    assert (answer, [fault.cause for fault in answer.faults]) == ([], [cause])


@pytest.mark.parametrize("guard", ["Y \\= 0", "safe(Y)", "!zero(Y)", "tag(Y, _)"])
def test_a_guard_anywhere_prevents_a_fault(mem, guard):
    mem.install(f"safe(2). zero(0). tag(2, a). q(Z) :- Z = 6 / Y, Z > 0, p(Y), {guard}.")
    assert list(mem.apply([("p", (0,), +1), ("p", (2,), +1)]).faults) == []
    assert mem.query("q(Z)") == [(3,)]


def test_a_fault_in_a_join_key_is_reported(mem):
    mem.install("a(1). c(1, x). c(2, y). c(3, z). q(W) :- a(X), b(Y), c(X / Y, W).")
    assert [fault.cause for fault in mem.apply([("b", (0,), +1)]).faults] == ["division by zero"]


def test_aggregates(mem):
    batch = mem.install("""
        cost(shop, a, 10). cost(shop, b, 10). cost(shop, c, 5). cost(web, a, "9.90"). cost(web, b, free).
        totals(sum(C), S, count(C), count(I, C), avg(C) * 3) :- cost(S, I, C).
        range(S, min(C), max(C)) :- cost(S, _, C).
    """)
    assert mem.query("totals(Sum, S, Costs, Pairs, Mean)") == [(25, "shop", 2, 3, 25.000000000000004)]
    assert sorted(mem.query("range(S, Low, High)")) == [("shop", 5, 10), ("web", "9.90", "free")]
    assert [fault.sample for fault in batch.faults] == [{"S": "web"}]


def test_the_spellings_of_other_dialects_and_editors(mem):
    mem.install("\ufeff% one\r\nnot(a, b). # two\r\nMy_rule: p(X) :- not(X, _Y), not q(X).\r\nok() :- p(a).")
    assert mem.query("ok().") == [()]


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("p(X) :- q(X)", (1, 13), "period"),
        ("p(X) :- q(X)\nr(1).", (2, 1), "period"),
        ("p('a').", (1, 3), "double quotes"),
        ('p("a).', (1, 3), "close the quote"),
        ("p(St. Louis).", (1, 5), "quote"),
        ("ready :- p(1).", (1, 7), "`ready()`"),
        ("p(X) :- q(X); r(X).", (1, 13), "one rule for each"),
        ("p(X) <- q(X).", (1, 6), "head :- body"),
        ("p(Y) :- q(X), Y is X + 1.", (1, 17), "equation with `=`"),
        ("p(X) :- q(X), X % 2 = 0.\nq(1).", (2, 1), "`mod`"),
        ("// note", (1, 1), "# or %"),
        ("p(Alice).", (1, 3), 'write "Alice"'),
        ("p(_) :- q(1).", (1, 3), "value is needed"),
        ("p(X) :- q(X), !r(X, Y).", (1, 21), "`_` in the negation"),
        ("p(X) :- q(Y), X * X = Y.", (1, 15), "linear equation"),
        ("p(1).\np(1, 2).", (2, 1), "arity 1"),
        ("p(X) :- stored(X).", (1, 9), "arity 2"),
        ("now(1).", (1, 1), "built in"),
        ("p(X) :- q(X), X < count(Y).", (1, 19), "outside a head"),
        ("p(sum(X, Y)) :- q(X, Y).", (1, 3), "sum(X)"),
        ("p(f(X)) :- q(X).", (1, 3), "not a term"),
        ('p(time("soon")).', (1, 3), "ISO 8601"),
        ("p(9223372036854775808).", (1, 3), "64 bits"),
        ("p(1e999).", (1, 3), "finite"),
        (r'p("\ud83d").', (1, 3), "surrogate"),
        ("a(X) :- c(X), !b(X).\nb(X) :- d(X).\nd(X) :- a(X).", (1, 16), "negation: a -> !b -> d -> a"),
        ("a(count(X)) :- a(X).", (1, 16), "an aggregate: a -> a"),
        ("old(X) :- new(X).", (1, 11), "negation: new -> !old -> new"),
    ],
)
def test_a_refusal_gives_the_place_and_a_fix(mem, text, place, words):
    mem.install("stored(1, 2). new(X) :- stored(X, _), !old(X).")
    with pytest.raises(RuleError) as caught:
        mem.install(text)
    assert (caught.value.line, caught.value.column) == place
    assert words in str(caught.value)
    assert (mem.relations(), mem.install("p(1, 2, 3).").epoch) == ({"new": 1, "stored": 2}, 2)


@pytest.mark.parametrize(
    "text",
    [
        "p(X) :- X = " + "1 + " * 5000 + "1.",
        "p(X) :- X = " + "-(" * 5000 + "Y" + ")" * 5000 + ".",
        "p(X) :- " + "q(X), " * 101 + "q(X).",
        "p(" + "1, " * 256 + "1).",
        " " * (16 << 20) + "p(1).",
    ],
    ids=["sum", "nesting", "literals", "arity", "size"],
)
def test_oversized_rules_are_refused(mem, text):
    with pytest.raises(LimitError):
        mem.install(text)


def test_rules_at_the_limits_work(mem):
    chain = ", ".join(f"arc(X{number}, X{number + 1})" for number in range(100))
    wide = ", ".join(f"X{number}" for number in range(256))
    mem.install(f"far(X0, X100) :- {chain}. copy({wide}) :- wide({wide}). sum(X) :- X = {' + '.join('1' * 99)}.")
    mem.load("arc", [(number, number + 1) for number in range(101)])
    mem.apply([("arc", (0, 1), -1), ("wide", range(256), +1)])
    assert (mem.query("far(X, Y)"), mem.query(f"copy({wide})")) == ([(1, 101)], [tuple(range(256))])
    assert mem.query("sum(X)") == [(99,)]


def test_a_word_that_looks_like_a_wildcard_is_pointed_out(mem):
    assert "`_rest` is text" in mem.install("q(1, 2). p(X) :- q(X, _rest).").warnings[0]


def test_a_name_is_free_again_once_nothing_uses_it(mem):
    feed = mem.subscribe("p(X, Y)")
    mem.apply([("p", (1,), +1)])
    with pytest.raises(RuleError, match="arity 1"):
        mem.query("p(X, Y)")
    mem.apply([("p", (1,), -1)])
    mem.apply([("p", (1, 2), +1)])
    assert [len(feed.poll(0).events) for _ in range(2)] == [1, 1]


@pytest.mark.parametrize(
    ("rule", "advice"),
    [
        ("r(S) :- dep(S, pay-svc).", ['in quotes: "pay-svc"']),
        ("r(eu-west-1) :- dep(_, S), S = src/main.", ['in quotes: "eu-west-1"', 'in quotes: "src/main"']),
        ("r(Y) :- n(X), Y = x + 1.", ["with a capital"]),
        ("r(sum(price)) :- n(Price).", ["with a capital"]),
        ('r(X-1, "0" + 0, "pay-svc", count(a)) :- n(X).', []),
    ],
)
def test_arithmetic_that_can_only_fault_is_pointed_out(rule, advice):
    warnings = futile_arithmetic(*parse_program(rule))
    assert all(warning.endswith(end) for warning, end in zip(warnings, advice, strict=True))


def test_a_batch_and_a_goal_warn_of_a_name_without_its_quotes(mem):
    mem.apply([("dep", ("web", "pay-svc"), +1)])
    for reply in (mem.install("r(S) :- dep(S, pay-svc)."), mem.query("dep(S, pay-svc)")):
        assert [warning.endswith('in quotes: "pay-svc"') for warning in reply.warnings] == [True]
