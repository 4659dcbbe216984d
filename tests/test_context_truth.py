"""A context does not mislead: what does not hold is marked wherever it shows, and what is left out is said to be."""

import random
import re

import pytest

import lemmalog
from lemmalog.space.space import Space


@pytest.fixture
def mem():
    with lemmalog.open(clock="2025-01-01") as mem:
        yield mem


def facts(context):
    return {fact.line for fact in context.facts}


def quoted_and_noted(text):
    """The statements that the episodes show, and those that have a note."""
    episodes = text.partition("(verbatim) ==")[2]
    quoted = re.findall(r"^(?:-|  \|) …?(\w+ --\w+--> \w+)", episodes, re.MULTILINE)
    return set(quoted), set(re.findall(r"^  ! .*: (.*)", episodes, re.MULTILINE))


def test_an_ended_fact_is_never_shown_unmarked(any_memory):
    any_memory.set_clock("2025-01-01")
    any_memory.observe("Al --works_at--> Acme", "2020-01-01")
    any_memory.end("Al --works_at--> Acme", "2021-01-01")
    for budget in range(1, 80):
        text = any_memory.context("Where does Al work?", budget).text
        assert ("Acme" in text) == ("ended" in text)
    assert "- Al --works_at--> Acme\n  ! ended on 2021-01-01: Al --works_at--> Acme" in text
    assert "!" not in any_memory.context("Al", valid_at="2020-06-01").text


@pytest.mark.parametrize(("values", "budget"), [(6, 1000), (400, 100), (400, 1000)])
def test_each_superseded_value_has_a_note_on_its_episode(mem, values, budget):
    for number in range(values):
        mem.observe(f"Al --status--> v{number}", number * 1000)
    for at, true in ((None, values - 1), (4500, 4)):
        quoted, noted = quoted_and_noted(mem.context("status of Al", budget, valid_at=at).text)
        assert noted == quoted - {f"Al --status--> v{true}"}
        assert noted or budget == 100


def test_a_value_that_is_back_has_no_note_and_one_that_never_held_has(mem):
    mem.observe("Al --status--> up", 1)
    mem.observe("Al --status--> odd\nAl --status--> down", 2)
    mem.observe("Al --status--> up", 3)
    assert quoted_and_noted(mem.context("Al").text)[1] == {"Al --status--> odd", "Al --status--> down"}


@pytest.mark.parametrize("retracted", [15, 25, 200])
def test_an_excerpt_has_the_notes_on_its_own_lines(any_memory, retracted):
    said = [f"item{number} --tag--> red" for number in range(200)]
    wrong = {said[100], *random.Random(1).sample(said, retracted)}
    any_memory.observe("\n".join(said))
    any_memory.retract("\n".join(wrong))
    for budget in (60, 150, 500, 5000):
        text = any_memory.context("item100", budget).text
        quoted, noted = quoted_and_noted(text)
        assert said[100] in noted
        assert quoted & wrong <= noted <= wrong
        assert all(note.split()[0] in text.partition("\n  ! ")[0] for note in noted)


def test_an_excerpt_of_prose_has_the_notes_that_may_be_about_it():
    class Extractor:
        def extract(self, text, speaker):
            return lemmalog.Extraction([("Al", "likes", "tea"), ("Al", "likes", "golf"), ("Al", "job", "medic")])

    mem = lemmalog.open(extractor=Extractor())
    mem.observe("Al likes tea, being a doctor. " + "Nothing much happened. " * 200 + "Al likes golf.")
    mem.retract("Al --likes--> tea\nAl --likes--> golf\nAl --job--> medic")
    assert quoted_and_noted(mem.context("tea", 100).text)[1] == {"Al --likes--> tea", "Al --job--> medic"}


def test_valid_at_finds_derived_facts_by_their_terms(any_memory):
    any_memory.set_clock("2025-01-01")
    any_memory.install("employed(X) :- current(X, works_at, _). vip(X) :- employed(X), star(X). star(bo).")
    any_memory.observe("al --works_at[1]--> Acme\nbo --works_at[1]--> Beta", "2020-01-01")
    any_memory.end("al --works_at--> Acme", "2022-01-01")
    any_memory.observe([(f"new{number}", "works_at", "Acme") for number in range(300)], "2023-01-01")
    context = any_memory.context("who is employed", valid_at="2021-01-01")
    assert (facts(context), list(context.warnings)) == ({"employed(al)", "employed(bo)"}, [])
    context = any_memory.context("vip", valid_at="2021-01-01")
    assert (facts(context), len(context.warnings), "`star` keeps no" in context.warnings[0]) == ({"vip(bo)"}, 1, True)


def test_valid_at_reads_each_relation_once(mem, monkeypatch):
    mem.install("above(X, Y) :- current(X, manager, Y). above(X, Z) :- above(X, Y), current(Y, manager, Z).")
    mem.observe([(f"p{number}", "manager", f"p{number // 3}", 1) for number in range(1, 300)], 10)
    asked, query = [], Space.query
    monkeypatch.setattr(Space, "query", lambda space, goal, *rest: asked.append(goal) or query(space, goal, *rest))
    context = mem.context("Who is above p100?", 8000, valid_at=20)
    assert [goal.partition("(")[0] for goal in asked] == ["above"]
    assert {f"above(p100, p{number})" for number in (33, 11, 3, 1, 0)} <= {fact.line for fact in context.facts[:10]}


def test_a_relation_that_runs_away_at_another_time_is_left_out_with_a_warning(any_memory):
    any_memory.install("n(a, 0) :- now(T), T < 100. n(A, X + 1) :- n(A, X).")
    any_memory.observe("Al --likes--> tea", 1)
    context = any_memory.context("Al", valid_at=50)
    assert (facts(context), context.warnings[0].startswith("`n` is left out")) == ({"Al --likes--> tea"}, True)


def test_a_suspended_batch_is_warned_of(any_memory):
    any_memory.observe("Ann --owns--> t1")
    batch = any_memory.install("n(0) :- !current(_, owns, t1). n(X + 1) :- n(X).")
    any_memory.forget("Ann")
    [warning] = any_memory.context("anything").warnings
    assert warning.startswith(f"`n` is left out: `n` depends on the suspended batch {batch.id}")
    any_memory.uninstall(batch)
    assert not any_memory.context("anything").warnings


def test_news_that_is_cut_says_how_much(any_memory):
    epoch = any_memory.observe("Al --likes--> tea").epoch
    any_memory.observe([(f"n{number}", "tag", "x") for number in range(100)])
    any_memory.load("numbers", [(number, 1) for number in range(500)])
    for budget in (12, 60, 200, 400):
        _, *listed, last = any_memory.context("zzz", budget, since=epoch).text.splitlines()
        assert last == (f"(and {100 - len(listed)} more)" if listed else "(100 not shown)")
    lines = any_memory.context("zzz", 1000, since=epoch).text.splitlines()[1:]
    assert (len(lines), all(line.startswith("new: n") and "-->" in line for line in lines)) == (100, True)


def test_threads_of_one_day_are_kept_apart(mem):
    mem.remember("Shall I deploy the docs?", 100, "Ann", "a")
    mem.remember("Shall I deploy to production?", 101, "Bo", "b")
    mem.remember("Yes do it", 102, "Cy", "a")
    assert mem.context("deploy").text.splitlines()[1:] == [
        "[1970-01-01]",
        "Ann: Shall I deploy the docs?",
        "Cy: Yes do it",
        "[1970-01-01, another thread]",
        "Bo: Shall I deploy to production?",
    ]


@pytest.mark.parametrize("seed", range(5))
def test_plain_facts_of_current_are_found_whether_or_not_they_are_derived_too(mem, seed):
    draw = random.Random(seed)
    for _ in range(150):
        row, now = ("Zed", "likes", draw.choice(["tea", "rum"])), mem.status()["clock"]
        match draw.randrange(6):
            case 0 | 1:
                mem.apply([("current", row, draw.choice([1, -1]))])
            case 2:
                mem.observe([(*row, draw.choice([1, 0.5]))], now + draw.randint(-3, 3))
            case 3:
                mem.end([row], now + draw.randint(-3, 3))
            case 4:
                mem.retract([row])
            case 5:
                mem.set_clock(now + 2)
        for at in (None, now - 2):
            shown = {fact.row for fact in mem.context("Zed", 10_000, valid_at=at).facts if fact.holds}
            assert shown == set(mem.query("current(S, R, O)", valid_at=at))
