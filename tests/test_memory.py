"""The memory's operations through each interface, by example. The property tests are in test_timeline.py."""

import itertools
import sys
import time

import pytest

import lemmalog
from lemmalog import Added, ConflictError, DataError, Escalation, Retracted, RuleError, UsageError


def values(mem, subject, relation, **times):
    return sorted(value for (value,) in mem.query("current(S, R, O)", {"S": subject, "R": relation}, **times))


def test_only_exclusive_relations_supersede(any_memory):
    any_memory.observe("mill --grinds--> rye\na --email_sent_to--> b\na --email--> x\na --tag--> t", ts=100)
    report = any_memory.observe("mill --grinds--> oats\na --email_sent_to--> c\na --email--> y\na --tag--> t", ts=200)
    assert (report.added, report.updated, report.noop, report.superseded) == (2, 1, 1, [("a", "email", "x")])
    assert [each.relation for each in report.escalations] == ["email_sent_to", "grinds"]
    assert (values(any_memory, "mill", "grinds"), values(any_memory, "a", "email_sent_to")) == (
        ["oats", "rye"],
        ["b", "c"],
    )

    batch = any_memory.install("exclusive(grinds). multivalued(email). multivalued(email_sent_to).")
    assert (values(any_memory, "mill", "grinds"), values(any_memory, "a", "email")) == (["oats"], ["x", "y"])
    assert any_memory.escalations() == []
    any_memory.uninstall(batch)
    assert len(any_memory.escalations()) == 2


def test_a_backdated_write_takes_its_place_in_the_past(any_memory):
    any_memory.observe("Alice --works_at--> Gigant", ts=2000)
    any_memory.observe("Alice --works_at[0.6]--> Acme", ts=1000)
    assert [values(any_memory, "Alice", "works_at", valid_at=at) for at in (999, 1500, None)] == [
        [],
        ["Acme"],
        ["Gigant"],
    ]
    closed = any_memory.query('edge("Alice", works_at, "Acme", From, To, _)')
    assert (closed, closed.confidences) == ([(1000, 2000)], [0.6])
    assert any_memory.evidence("Alice --works_at--> Acme", valid_at=1500) == {"ep2"}


def test_retract_brings_back_and_end_does_not(any_memory):
    any_memory.install("staff(P) :- current(P, works_at, _). vip(ann). star(P) :- vip(P), staff(P).")
    for person in ("ann", "bob"):
        any_memory.observe(f"{person} --works_at--> Acme", ts=100)
        any_memory.observe(f"{person} --works_at--> Gigant", ts=200)
    any_memory.set_clock(6000)
    retraction = any_memory.retract("ann --works_at--> Gigant\nann --works_at--> Nowhere\nnonsense")
    assert (retraction.retracted, retraction.returned) == (1, [("ann", "works_at", "Acme")])
    assert (retraction.missing, len(retraction.dropped)) == ([("ann", "works_at", "Nowhere")], 1)
    ending = any_memory.end("bob --works_at--> Gigant", ts=300)
    assert (ending.ended, Retracted("staff", ("bob",), 0.9) in ending.changes.retracted) == (1, True)
    assert any_memory.query("current(P, works_at, O)") == [("ann", "Acme")]
    assert values(any_memory, "ann", "works_at", known_at=5999) == ["Gigant"]
    assert any_memory.count("staff(P)", known_at=5999) == 2
    assert list(any_memory.query("star(P)", valid_at=150).warnings) == [
        "`vip` keeps no history, so its facts are those of today"
    ]
    assert [
        (each.object, each.status, each.until, each.withdrawn) for each in any_memory.history("ann", "Works At")
    ] == [
        ("Acme", "current", None, None),
        ("Gigant", "withdrawn", None, 6000),
    ]


@pytest.mark.parametrize("remote", [False, True])
def test_a_fact_starts_and_expires_on_time_with_no_write(daemon, remote):
    with (
        daemon.connect(bare=False) if remote else lemmalog.open() as mem,
        mem.subscribe("current(S, status, O)") as feed,
    ):
        feed.poll()
        start = int(time.time()) + 1
        mem.end("door --status--> open", ts=start + 2)
        mem.observe("door --status--> open", ts=start)
        assert (feed.poll(30).events, time.time() >= start) == ([Added("current", ("door", "open"), 0.9)], True)
        assert (feed.poll(30).events, time.time() >= start + 2) == ([Retracted("current", ("door", "open"), 0.9)], True)


def test_a_manual_clock_is_kept_and_never_goes_back(tmp_path):
    with lemmalog.open(tmp_path, clock="2024-01-01") as mem:
        mem.set_clock("2024-02-01")
    with lemmalog.open(tmp_path) as mem:
        assert mem.query('now(time("2024-02-01"))') == [()]
        with pytest.raises(UsageError, match="never goes back"):
            mem.set_clock("2024-01-15")
    with pytest.raises(UsageError, match="follows the wall"):
        lemmalog.open().set_clock(5)
    with pytest.raises(UsageError, match="years 1 to 9999"):
        lemmalog.open(clock="9999-12-31T23:59-10:00")


def test_escalations_are_listed_followed_and_resolved(any_memory):
    feed = any_memory.subscribe("escalation(S, R, O)")
    feed.poll()
    [raised] = any_memory.observe("a --manager--> b\na --manager--> c", ts=100).escalations
    assert (raised, any_memory.escalations()) == (
        Escalation("a", "manager", ["c", "b"], "ep1"),
        [Escalation("a", "manager", ["b", "c"])],
    )
    assert sorted(event.row[2] for event in feed.poll().events) == ["b", "c"]
    any_memory.resolve(raised)
    assert (any_memory.escalations(), values(any_memory, "a", "manager")) == ([], ["b", "c"])
    with pytest.raises(ConflictError, match="no escalation"):
        any_memory.resolve(raised)

    assert len(any_memory.observe("a --manager--> d", ts=200).escalations) == 1
    with pytest.raises(UsageError, match="not one of the values"):
        any_memory.resolve(raised, "e")
    any_memory.resolve(("a", "manager"), ["c", "d"], ts=300)
    assert [values(any_memory, "a", "manager", valid_at=at) for at in (250, 300)] == [["b", "c", "d"], ["c", "d"]]
    any_memory.resolve(any_memory.observe("a --manager--> e", ts=400).escalations[0], "e", wrong=True)
    assert (any_memory.escalations(), values(any_memory, "a", "manager", valid_at=250)) == ([], ["b"])


def test_a_conflicting_alias_is_escalated_and_not_merged(any_memory):
    any_memory.observe("Bob --owns--> 7\nBob --alias_of--> Robert")
    assert any_memory.query("current_canon(S, R, O)") == [("Robert", "owns", 7)]
    any_memory.apply([("alias", ("Bob", "Roberta"), +1)])
    assert any_memory.escalations() == [Escalation("Bob", "alias_of", ["Robert", "Roberta"])]
    assert any_memory.query('current_canon(S, owns, _), !same_as("Robert", "Roberta")') == [("Bob",)]
    any_memory.resolve(("Bob", "alias_of"), "Robert")
    assert any_memory.query("current_canon(S, owns, _)") == [("Robert",)]
    any_memory.retract("Bob --alias_of--> Robert")
    assert any_memory.query("current_canon(S, R, O)") == [("Bob", "owns", 7)]


def test_proofs_and_suppositions_arrive_whole(any_memory):
    any_memory.install(
        "up: boss(X, Y) :- current(X, manager, Y). size(Y, count(X)) :- boss(X, Y), !left(X, _).", lazy=True
    )
    any_memory.observe("Ann --manager[0.5]--> Cy\nBob --manager--> Cy")
    proof = any_memory.why("size(Who, 2)", {"Who": "Cy"})
    assert (proof.kind, proof.confidence, [member[1].row for member in proof.members]) == (
        "aggregate",
        0.5,
        [("Ann", None), ("Bob", None)],
    )
    assert [str(step.sources[0]) for step in proof.steps() if step.kind == "asserted"] == ["ep1 by agent"] * 2
    assert (any_memory.why("size(Cy, 3)"), [batch.lazy for batch in any_memory.batches()]) == (None, [True])
    assert 'fails: current("Di", "manager", "Cy"): there is no such fact' in str(
        any_memory.why_not(("boss", ("Di", "Cy")))
    )
    supposed = any_memory.what_if("Di --manager--> Cy\n?", "size(Y, N)")
    assert (supposed, supposed.columns, supposed.lost, len(supposed.dropped)) == (
        [("Cy", 3)],
        ("Y", "N"),
        [("Cy", 2)],
        1,
    )
    assert Added("current", ("Di", "manager", "Cy"), 0.9) in supposed.changes.added


def test_one_tuple_is_one_statement_in_a_supposition_too(any_memory):
    any_memory.observe(said := ("a", "tag", "b"), ts=1)
    for how in ("retract", "end"):
        assert any_memory.what_if(None, "current(S, R, O)", **{how: said}).lost == [said]


def test_a_name_is_forgotten_beside_a_rare_ideograph():
    with lemmalog.open() as mem:
        mem.remember("Bob𠮷田")
        mem.forget("Bob")
        assert mem.query("episode(_, _, _, _, _, _, Text)") == [("[forgotten]𠮷田",)]


def test_a_proof_may_be_deeper_than_the_stack(any_mem):
    any_mem.install("r(0). r(Y) :- r(X), arc(X, Y).")
    any_mem.load("arc", [(number, number + 1) for number in range(3000)])
    proof = any_mem.why("r(3000)")
    assert (len(proof.steps()), len(str(proof).splitlines()), len(str(proof)) < 10**6) == (6001, 6001, True)


def test_the_names_of_the_prelude_are_guarded(any_memory):
    for rules in ("current(S, r, 1) :- p(S).", "edge(1, 2).", "p(X) :- edge(X, _).", "_issued(1, 1)."):
        with pytest.raises(RuleError, match="bare=True"):
            any_memory.install(rules)
    for relation, row in (("edge", (1, 2)), ("observation", tuple(range(9))), ("episode", tuple(range(7)))):
        with pytest.raises(DataError, match="bare=True"):
            any_memory.load(relation, [row])
    with pytest.raises(RuleError, match="nothing binds the variable T"):
        any_memory.query("believed(S, R, O, T)")


def test_a_bare_space_has_no_observations(any_mem):
    for call in (any_mem.observe, any_mem.retract, any_mem.history):
        with pytest.raises(UsageError, match="bare space"):
            call("a --r--> b")


def test_observations_count_as_facts_when_a_space_is_dropped(daemon):
    with daemon.connect("many", bare=False) as many, daemon.connect("few", bare=False) as few:
        many.observe([("a", "tag", number) for number in range(250)])
        few.observe([("a", "tag", number) for number in range(3)])
        assert (few.drop_space("many"), few.count("current(S, R, O)")) == (250, 3)


def test_an_acceptance_lasts_only_as_long_as_its_values(any_memory):
    [conflict] = any_memory.observe("a --manager--> b\na --manager--> c", ts=100).escalations
    with pytest.raises(UsageError, match="starts after"):
        any_memory.resolve(conflict, "c", ts=50)
    any_memory.resolve(conflict)
    assert any_memory.observe(("a", "manager", "b")).escalations == []
    any_memory.end("a --manager--> b\na --manager--> c", ts=5000)
    assert len(any_memory.observe("a --manager--> b\na --manager--> c").escalations) == 1


def test_a_policy_for_a_name_that_cannot_be_observed_is_refused(any_memory):
    with pytest.raises(RuleError, match="lower case"):
        any_memory.install('exclusive("Lives In").')


@pytest.mark.parametrize("remote", [False, True])
def test_an_observation_whose_reply_is_refused_leaves_no_trace(start_daemon, remote):
    daemon = start_daemon("--workers", "1", "--max-query-steps", "10") if remote else None
    with daemon.connect(bare=False) if daemon else lemmalog.open(limits=lemmalog.Limits(query_steps=10)) as mem:
        epoch = mem.status()["epoch"]
        with pytest.raises(lemmalog.LimitError):
            mem.observe([("a", "likes", number) for number in range(30)])
        assert mem.status()["epoch"] == epoch


def test_an_interrupt_anywhere_in_what_if_leaves_no_trace():
    mem = lemmalog.open(clock=1000)
    mem.observe("a --works_at--> b", ts=1)
    mem.what_if("a --works_at--> c", "current(a, R, O)")
    for countdown in itertools.count():
        events = itertools.count()

        def interrupt(frame, event, argument, events=events, countdown=countdown):
            if event == "call" and next(events) == countdown:
                raise KeyboardInterrupt

        sys.settrace(interrupt)
        try:
            assert mem.what_if("a --works_at--> c", "current(a, R, O)") == [("works_at", "c")]
            break
        except KeyboardInterrupt:
            pass
        finally:
            sys.settrace(None)
        assert (mem.query("current(a, R, O)"), mem.status()["epoch"]) == ([("works_at", "b")], 1)
    assert countdown > 50
