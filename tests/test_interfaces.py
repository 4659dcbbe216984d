"""What holds through the embedded, blocking and asyncio interfaces alike."""

import enum
import inspect

import numpy as np
import pytest
from oracle.driver import drive

import lemmalog
from lemmalog import Added, Cleared, ConflictError, DataError, LimitError, Retracted, RuleError, UsageError

CLOSURE = "path(X, Y) :- arc(X, Y). path(X, Z) :- path(X, Y), arc(Y, Z)."


@pytest.fixture
def mem(any_mem):
    return any_mem


def test_the_interfaces_have_the_same_methods():
    def parameters(interface, name):
        return list(inspect.signature(getattr(interface, name)).parameters)

    for name in (name for name in vars(lemmalog.Memory) if name[0] != "_"):
        assert parameters(lemmalog.Memory, name) == parameters(lemmalog.Client, name)
        assert parameters(lemmalog.Memory, name) == parameters(lemmalog.aio.Client, name)


@pytest.mark.parametrize("seed", range(100_000, 100_020))
def test_random_histories_agree_with_the_oracle(mem, seed):
    drive(mem, seed)


def test_an_answer_has_columns_confidences_and_an_epoch(mem):
    mem.install(CLOSURE)
    mem.load("arc", [(1, 2)], confidence=0.5)
    commit = mem.apply([("arc", (2, 3), +1, 0.8), ("blocked", (2,), +1)])
    answer = mem.query("path(X, Y), !blocked(Y)", bind={"X": 1})
    assert (answer, answer.columns, answer.confidences, answer.epoch) == ([(3,)], ("Y",), [0.4], commit.epoch)
    assert (mem.query("path(1, 3)"), mem.query("path(3, 1)")) == ([()], [])
    assert (mem.count("path(X, Y)"), mem.count("path(X, _)")) == (3, 2)


def test_confidence_falls_in_the_epoch_of_the_retraction(mem):
    mem.install("p(X) :- a(X). p(X) :- b(X).")
    mem.apply([("a", (1,), +1, 0.9), ("b", (1,), +1, 0.2)])
    feed = mem.subscribe("p(X)", since=2)
    commit = mem.apply([("a", (1,), -1)])
    assert feed.poll(0) == lemmalog.Update(commit.epoch, [Retracted("p", (1,), 0.9), Added("p", (1,), 0.2)])


def test_bound_text_stays_text(mem):
    text = 'x"), other(Y'
    mem.load("name", [(text, 1), ("Y", 2)])
    assert mem.query("name(N, I)", bind={"N": text}) == [(1,)]
    assert mem.subscribe("name(N, I)", bind={"N": text}).poll(0).events == [Cleared("name"), Added("name", (1,))]


def test_batches_come_and_go_with_their_facts(mem):
    first, second = mem.install("p(1). p(2)."), mem.install("p(2). q(X) :- p(X).")
    assert [(batch.id, batch.text) for batch in mem.batches()] == [(first.id, first.text), (second.id, second.text)]
    mem.uninstall(first.id)
    assert (mem.query("q(X)"), mem.relations()) == ([(2,)], {"p": 1, "q": 1})
    mem.uninstall(second)
    assert (mem.batches(), mem.relations()) == ([], {})
    with pytest.raises(UsageError, match="no batch"):
        mem.uninstall(second)


def test_values_have_one_form(mem):
    colour = enum.StrEnum("colour", ["red"])
    mem.load("v", [(2.0,), (2,), (np.int32(2),), ("e\u0301",), ("\xe9",), (-0.0,), (np.float64(0.5),), (colour.red,)])
    mem.load("v", [(2**63 - 1,), (-(2**63),), (1e300,), ("",), ("\0",)])
    found = {repr(value) for (value,) in mem.query("v(X)")}
    assert found == set(map(repr, [2, "\xe9", 0, 0.5, "red", 2**63 - 1, -(2**63), 1e300, "", "\0"]))


@pytest.mark.parametrize(
    "value", [None, True, np.True_, float("nan"), float("inf"), 2**63, 2**70, "\ud83d", b"x", (1,), {1}, object()]
)
def test_a_bad_value_refuses_the_whole_write(mem, value):
    with pytest.raises(DataError):
        mem.apply([("p", (1,), +1), ("p", (value,), +1)])
    with pytest.raises(DataError):
        mem.load("p", [(1,), (value,)])
    with pytest.raises(DataError):
        mem.query("p(X)", bind={"X": value})
    assert (mem.query("p(X)").epoch, mem.relations()) == (0, {})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ([("p", (1,), 2)], "change 1: the weight is 2"),
        ([("p", (1,), True)], "weight"),
        ([("p", (1,))], "is not a change"),
        (("p", (1,), 1), "is not a change"),
        ([("p", "ab", 1)], "is not a row"),
        ([("p", (1,), 1, 0)], "not a confidence"),
        ([("p", (1,), 1, 1.5)], "not a confidence"),
        ([("p", (1,), 1, float("nan"))], "not a confidence"),
        ([("p", (1,), 1), ("p", (1, 2), 1)], "change 2: `p` has arity 1"),
        ([("no name", (1,), 1)], "not the name of a relation"),
        ([(None, (1,), 1)], "not the name of a relation"),
        ([("now", (1,), 1)], "built in"),
        (None, "not a list of changes"),
    ],
)
def test_a_bad_change_is_named(mem, changes, message):
    with pytest.raises(DataError, match=message):
        mem.apply(changes)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda mem: mem.load("p", [(1,), (1, 2)]), DataError, "row 2"),
        (lambda mem: mem.load("p", [1, 2]), DataError, r"\(value,\)"),
        (lambda mem: mem.load("p", "rows"), DataError, "not a collection"),
        (lambda mem: mem.load("p", [range(257)]), LimitError, "256"),
        (lambda mem: mem.load("p", [("x" * (2**20 + 1),)]), LimitError, "characters"),
        (lambda mem: mem.load("p", [(1,)], source=7), UsageError, "source"),
        (lambda mem: mem.query(5), UsageError, "a goal is text"),
        (lambda mem: mem.query("p(X)", bind={"Y": 1}), UsageError, "no variable 'Y'"),
        (lambda mem: mem.query("p(X)", bind=[1]), UsageError, "mapping"),
        (lambda mem: mem.query("p(X), Y > X"), RuleError, "column 7: nothing binds the variable Y"),
        (lambda mem: mem.install(None), UsageError, "is text"),
        (lambda mem: mem.subscribe("p(X)").poll("1"), UsageError, "timeout"),
        (lambda mem: mem.load("p", [(1,)], confidence=None), DataError, "confidence"),
        (lambda mem: mem.load("p", [np.array(1)]), DataError, "not a"),
        (lambda mem: mem.query("p(X)", bind={1: 2}), UsageError, "no variable"),
        (lambda mem: mem.subscribe(), UsageError, "no goal"),
        (lambda mem: mem.subscribe("p(X)", since=-1), UsageError, "since"),
    ],
)
def test_a_bad_argument_is_named(mem, call, error, message):
    with pytest.raises(error, match=message):
        call(mem)


def test_an_error_keeps_its_parts(mem):
    with pytest.raises(RuleError) as caught:
        mem.install("ok(1).\np(X) :- q(Y).")
    error = caught.value
    assert (error.line, error.column, error.cause) == (2, 3, "nothing binds the variable X")
    assert 'write "X"' in error.fix


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "int64", "uint64", ">i8", "float64"])
def test_arrays_load_whatever_their_type_and_layout(mem, dtype):
    array = np.arange(12).reshape(3, 4).astype(dtype).T[::2]
    mem.load("p", array)
    assert sorted(mem.query("p(X, Y, Z)")) == [(0, 4, 8), (2, 6, 10)]


def test_arrays_keep_large_integers_or_are_refused(mem):
    mem.load("p", np.array([[2**62, -(2**40)]]))
    with pytest.raises(DataError, match="64 bits"):
        mem.load("p", np.array([[2**63, 1]], dtype="uint64"))
    assert mem.query("p(X, Y)") == [(2**62, -(2**40))]


def test_large_loads_answers_and_updates_arrive_whole(mem):
    feed = mem.subscribe("p(X, Y)")
    rows = [(number, f"text {number}") for number in range(150_000)]
    mem.load("p", iter(rows), confidence=0.5)
    mem.load("q", np.arange(600_000).reshape(-1, 2))
    mem.apply(("p", row, -1) for row in rows[:50_000])
    answer = mem.query("p(X, Y)")
    assert (sorted(answer), answer.confidences) == (rows[50_000:], [0.5] * 100_000)
    assert mem.count("q(X, Y), Y = X + 1") == 300_000
    assert [len(feed.poll(0).events) for _ in range(3)] == [1, 150_000, 50_000]
    assert {event.row for event in mem.subscribe("p(X, Y)").poll(0).events[1:]} == set(rows[50_000:])


def test_rows_of_long_texts_arrive_whole(mem):
    rows = [(number, str(number) * 400_000) for number in range(10, 60)]
    mem.load("p", rows)
    assert sorted(mem.query("p(X, Y)")) == rows


def test_a_load_that_fails_late_leaves_nothing(mem):
    def rows():
        yield from ((number,) for number in range(50_000))
        raise KeyError

    with pytest.raises(KeyError):
        mem.load("p", rows())
    with pytest.raises(DataError, match="row 50001"):
        mem.load("p", [*((number,) for number in range(50_000)), (None,)])
    assert (mem.count("p(X)"), mem.query("p(X)").epoch) == (0, 0)


def test_faults_and_warnings_reach_the_caller(mem):
    mem.apply([("blocked", ("z",), +1)])
    batch = mem.install("dear: expensive(X) :- price(X, P), P > 100, !blokced(X).")
    assert batch.warnings[1] == "`blokced` has no rules or facts yet; did you mean `blocked`?"
    [fault] = mem.apply([("price", ("a", "$5"), +1), ("price", ("b", 200), +1)]).faults
    assert (fault.rule[:5], fault.cause, fault.sample) == (
        "dear:",
        "ordering a number against text",
        {"X": "a", "P": "$5"},
    )
    assert mem.query("expensive(X)") == [("b",)]
    assert mem.query("price(_, P), Q = P * 2").faults[0].sample == {"P": "$5"}
    assert "`prize` has no rules" in mem.query("prize(X, Y)").warnings[0]
    assert "`prize` has no rules" in mem.subscribe("prize(X, Y)").warnings[0]


def test_a_runaway_rule_is_named_and_rolled_back(mem):
    with pytest.raises(LimitError, match=r"`n\(Y\) :- n\(X\), Y = X \+ 1.`"):
        mem.install("n(0). n(Y) :- n(X), Y = X + 1.")
    assert (mem.batches(), mem.relations()) == ([], {})
    epoch = mem.install("up: n(Y) :- n(X), Y = X + 1. seen(X) :- n(X).").epoch
    with pytest.raises(LimitError, match="up:"):
        mem.apply([("other", (1,), +1), ("n", (0,), +1)])
    assert (mem.count("seen(X)"), mem.count("other(X)"), mem.apply([]).epoch) == (0, 0, epoch + 1)


def test_a_feed_has_a_snapshot_and_then_net_changes(mem):
    batch = mem.install(CLOSURE)
    feed = mem.subscribe("path(1, Y)", "arc(X, Y), X > Y")
    assert feed.poll(0).events == [Cleared("path"), Cleared("arc(X, Y), X > Y")]
    mem.apply([("arc", (1, 2), +1), ("arc", (1, 3), +1), ("arc", (1, 3), -1)])
    mem.apply([("arc", (7, 8), +1)])
    last = mem.apply([("arc", (1, 2), +1, 0.5), ("arc", (9, 8), +1)])
    assert feed.poll(0).events == [Added("path", (2,))]
    update = feed.poll(0)
    assert update.epoch == last.epoch
    assert update.events == [Retracted("path", (2,)), Added("path", (2,), 0.5), Added("arc(X, Y), X > Y", (9, 8))]
    assert update.events[0].goal == "path(1, Y)"
    mem.uninstall(batch)
    assert feed.poll(0).events == [Cleared("path")]
    assert feed.poll(0.01) is None
    feed.close()
    mem.apply([("arc", (5, 4), +1)])
    assert feed.poll() is None


def test_since_resumes_any_goal_or_starts_afresh(mem):
    mem.install(CLOSURE)
    start = mem.apply([("arc", (1, 2), +1)]).epoch
    mem.apply([("arc", (2, 3), +1)])
    mem.apply([("arc", (1, 2), -1)])
    feed = mem.subscribe("path(1, Y), Y > 2", since=start)
    assert [(update.epoch, type(update.events[0])) for update in (feed.poll(0), feed.poll(0))] == [
        (start + 1, Added),
        (start + 2, Retracted),
    ]
    assert mem.subscribe("path(X, Y)", since=start + 2).poll(0) is None
    assert mem.subscribe("path(X, Y)", since=start + 3).poll(0).events == [Cleared("path"), Added("path", (2, 3))]


def test_time_reaches_a_subscriber_without_a_write(mem):
    [(now,)] = mem.query("now(T)")
    mem.install(f"due(a, {now + 2}). late(X) :- due(X, D), now(T), T >= D.")
    feed = mem.subscribe("late(X)")
    events = feed.poll(0).events
    assert (events if len(events) > 1 else feed.poll(30).events)[-1] == Added("late", ("a",))


def test_explain_shows_operators_with_sizes_and_times(mem):
    mem.install(CLOSURE + " size(X, count(Y)) :- path(X, Y), !arc(Y, _).")
    mem.load("arc", [(number, number + 1) for number in range(100)])
    explanation = mem.explain()
    [fixpoint] = [operator for operator in explanation.operators if operator.kind == "Fixpoint"]
    assert (fixpoint.label, fixpoint.rows_out, len(fixpoint.inputs)) == ("path", 5050, 2)
    assert fixpoint.seconds > 0
    assert {stored.relation: stored.rows for stored in explanation.arrangements}["path"] == 5050
    for kind in ("Input arc", "Join arc(Y, Z) by [0]", "Antijoin", "Aggregate", "Distinct size"):
        assert kind in str(explanation)


def test_an_answer_can_be_loaded(mem):
    mem.load("p", [(1, "a")])
    mem.load("q", mem.query("p(X, Y)"))
    assert mem.query("q(X, Y)") == [(1, "a")]


def test_guards_decide_whether_a_transaction_commits(mem):
    def claim(task, agent):
        return mem.apply([("owner", (task, agent), +1)], only_if="task(T)", unless="owner(T, Who)", bind={"T": task})

    mem.apply([("task", ("t1",), +1)])
    assert claim("t1", "ann").epoch == 2
    with pytest.raises(ConflictError, match='`owner\\(T, Who\\)` has an answer, where Who = "ann"') as caught:
        claim("t1", "bob")
    assert caught.value.rows == [{"Who": "ann"}]
    with pytest.raises(ConflictError, match="has no answer"):
        claim("t2", "bob")
    with pytest.raises(UsageError, match="no goal"):
        mem.apply([], bind={"T": 1})
    assert (mem.query("owner(T, A)"), mem.apply([], only_if="now(T), T > 0").epoch) == ([("t1", "ann")], 3)


def test_an_integrity_rule_refuses_whatever_would_break_it(mem):
    mem.apply([("owner", ("t1", "ann"), +1), ("owner", ("t1", "bob"), +1)])
    rule = "single: :- owner(T, A), owner(T, B), A < B."
    with pytest.raises(ConflictError, match="single:") as caught:
        mem.install(rule)
    assert caught.value.rows == [{"T": "t1", "A": "ann", "B": "bob"}]
    mem.apply([("owner", ("t1", "bob"), -1)])
    batch, staff = mem.install(rule), mem.install("staff(ann). staff(bob).")
    mem.install(":- owner(_, A), !staff(A).")
    feed = mem.subscribe("owner(T, A)", since=5)
    for write in (
        lambda: mem.apply([("owner", ("t2", "bob"), +1), ("owner", ("t1", "bob"), +1)]),
        lambda: mem.load("owner", [("t3", "eve")]),
        lambda: mem.install("owner(t1, B) :- staff(B)."),
        lambda: mem.uninstall(staff),
    ):
        with pytest.raises(ConflictError):
            write()
    assert (feed.poll(0), mem.relations()) == (None, {"owner": 2, "staff": 1})
    assert mem.apply([("owner", ("t1", "ann"), -1), ("owner", ("t1", "bob"), +1)]).epoch == 6
    mem.uninstall(batch)
    assert mem.apply([("owner", ("t1", "ann"), +1)]).epoch == 8


def test_status_shows_faults_and_lag(mem):
    mem.install("half(X / Y) :- p(X, Y).")
    feed = mem.subscribe("p(X, Y)", since=1)
    for number in range(3):
        mem.apply([("p", (number, 0), +1)])
    status = mem.status()
    assert (status["epoch"], status["subscriptions"], status["subscriber_lag"], status["rows"]) == (4, 1, 3, 3)
    assert [(fault["transactions"], fault["sample"]) for fault in status["faults"]] == [(3, {"X": 2, "Y": 0})]
    assert len(list(iter(lambda: feed.poll(0), None))) == 3
    assert mem.status()["subscriber_lag"] == 0


def test_a_closed_memory_says_so(mem):
    feed = mem.subscribe("p(X)")
    mem.close()
    assert feed.poll() is None
    with pytest.raises(UsageError, match="closed"):
        mem.count("p(X)")
