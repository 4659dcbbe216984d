"""The line protocol, as people and models write it."""

import re
from datetime import UTC, date, datetime, timedelta, timezone
from random import Random

import pytest

import lemmalog
from lemmalog import DataError, LimitError, Suggestion, UsageError
from lemmalog.memory import lines


@pytest.fixture
def mem():
    with lemmalog.open() as mem:
        yield mem


def current(mem):
    answer = mem.query("current(S, R, O)")
    return dict(zip(answer, answer.confidences, strict=True))


@pytest.mark.parametrize(
    "line",
    [
        "Alice --works_at--> Acme",
        "\ufeffAlice--works_at-->Acme\r\n\r\n",
        "\t Alice -- Works At --> Acme \r",
        "Alice\u00a0--WORKS-AT[ .90 ]-->\u00a0Acme",
        "'Alice' --worksAt--> \"Acme\"",
        "“Alice” --works_at--> “Acme”",
        "- Alice --works_at--> Acme",
        "12. `Alice --works_at--> Acme`",
        "`Alice` --works_at--> `Acme`",
        "> - [x] **Alice --works_at--> Acme**",
        "(1) **Alice** ---works_at---> **Acme**",
        '["Alice --works_at--> Acme"],',
        "```Alice --works_at--> Acme```",
        "`Alice --works_at--> Acme`.",
        '•\u200eAlice\u200b --works_at--> "Acme".',
    ],
)
def test_spellings_of_one_statement(mem, line):
    report = mem.observe(line)
    assert (report.added, report.dropped, current(mem)) == (1, [], {("Alice", "works_at", "Acme"): 0.9})
    assert mem.query("episode(Id, _, _, _, _, _, Text)") == [("ep1", line)]


@pytest.mark.parametrize(
    "name",
    ["Zoë", "東京", "St. Louis", "user", r"C:\src\a.rs:12", "#a", "O'Neil", "007", "+4930123", "1.10", "राम", "-5x"],
)
def test_names_come_back_as_written(mem, name):
    assert mem.observe(f"{name} --tag--> {name}").dropped == []
    assert list(current(mem)) == [(name, "tag", name)]


def test_numbers_are_numbers_only_if_they_print_back(mem):
    mem.observe("a --price--> 9.90\nb --price--> 10.05\nc --price--> 42\n42 --tag--> -1.5\nd --काम--> e")
    mem.install("total(sum(P)) :- current(_, price, P).")
    assert mem.query("total(T), current(Cheap, price, P), P < 10") == [(61.95, "a", "9.90")]
    assert mem.query("current(c, price, N), current(N, tag, T), current(d, R, e)") == [(42, -1.5, "काम")]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("Alice works at Acme", "is not `Subject"),
        ("Alice --works_at-> Acme", "is not `Subject"),
        (" --works_at--> Acme", "subject is empty"),
        ('Alice --works_at--> ""', "object is empty"),
        ("Alice ----> Acme", "relation"),
        ("Alice -----> Acme", "relation"),
        ("Alice --😀--> Acme", "relation"),
        ("Alice <--works_at--> Acme", "is not `Subject"),
        ("Alice --works_at-->> Acme", "is not `Subject"),
        ("git log --oneline --shows--> commits", "twice"),
        ("Alice --works_at--> Acme [0.8]", "ends in a confidence"),
        ("Alice --works_at--> Acme (confidence: 80%)", "ends in a confidence"),
        ("Sure! Alice --works_at--> Acme", "sentence"),
        ("Alice --works@--> Acme", "relation"),
        ("a --r--> b --r--> c", "several arrows"),
        ('"a" --r--> "b" --r--> "c"', "several arrows"),
        ('Alice --works_at--> "Acme Lt', "not closed"),
        ("SHE --works_at--> Acme", "pronoun"),
        ("Alice --likes--> it", "pronoun"),
        ("Alice --likes--> it.", "pronoun"),
        ("Alice --works_at--> Acme [0.8].", "ends in a confidence"),
        ("Alice --said--> one two three four five six seven eight nine", "sentence"),
        ("Here are the facts: Alice --works_at--> Acme", "sentence"),
        ("Alice --works_at--> A\x1b[2J", "control character"),
        ("Alice --works_at--> " + "x" * 1001, "1,000 characters"),
        *((f"a --r[{text}--> b", "not a number") for text in ("high]", "]", "nan]", "inf]", "0,8]", "80%]", "0.8")),
        *((f"a --r[{text}]--> b", "above 0") for text in ("0", "-0.5", "1.01", "90", "1e-999")),
    ],
)
def test_a_dropped_line_has_its_reason_and_spares_the_others(mem, line, reason):
    report = mem.observe(f"x --tag--> y\n\n{line}")
    [dropped] = report.dropped
    assert (dropped.line, reason in dropped.reason, list(current(mem))) == (3, True, [("x", "tag", "y")])


def test_quotes_and_tuples_take_any_name(mem):
    report = mem.observe(['"IT" --tag--> "a --> b"', '"a--b: c" --tag--> d', ("it", "Is Like", "x\ny --tag--> z", 1)])
    assert report.dropped == []
    assert current(mem) == {
        ("IT", "tag", "a --> b"): 0.9,
        ("a--b: c", "tag", "d"): 0.9,
        ("it", "is_like", "x\ny --tag--> z"): 1,
    }


def test_wrapped_model_output(mem):
    report = mem.observe("Sure! Here you go:\n```text\n* a --tag--> b\n- c --tag[0.5]--> d\n```\ne --ta")
    assert current(mem) == {("a", "tag", "b"): 0.9, ("c", "tag", "d"): 0.5}
    assert [dropped.line for dropped in report.dropped] == [1, 2, 5, 6]


@pytest.mark.parametrize(
    ("facts", "error"),
    [
        ("a --tag--> b\nc --tag--> \ud83d", DataError),
        ("a --tag--> b\n" * 100_000, LimitError),
        (None, DataError),
        (b"a --tag--> b", DataError),
        *(
            ([("a", "tag", "b"), bad], DataError)
            for bad in [("a", "b"), ("a", "?", "b"), ("", "r", "b"), (None, "r", 1), 5]
        ),
        ([("a", "tag", "b", 2)], DataError),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_a_refused_call_stores_nothing(any_memory, facts, error):
    epoch = any_memory.status()["epoch"]
    with pytest.raises(error):
        any_memory.observe(facts)
    assert (any_memory.status()["epoch"], any_memory.observe("x --tag--> y").episode) == (epoch, "ep1")


def test_spellings_of_a_time(any_memory):
    berlin = timezone(timedelta(hours=2))
    moments = [
        1717200000,
        1717200000.9,
        "2024-06-01",
        " 2024-06-01t02:00+02:00",
        date(2024, 6, 1),
        datetime(2024, 6, 1),
    ]
    for number, moment in enumerate([*moments, datetime(2024, 6, 1, tzinfo=UTC).astimezone(berlin)]):
        any_memory.observe([("a", "tag", number)], moment)
    assert any_memory.query("edge(a, tag, _, From, _, _)") == [(1717200000,)]
    for wrong in ("yesterday", "01/06/2024", 1717200000000, "1701011212345", 10**5000, float("nan"), True, [1]):
        with pytest.raises(UsageError, match="not a time"):
            any_memory.observe("a --tag--> b", wrong)


def test_another_spelling_is_stored_and_the_alias_suggested(any_memory):
    any_memory.observe("North Dock --tag--> Zoë\nC --tag--> 1.5")
    report = any_memory.observe("north dock --tag--> zoe\nC++ --tag--> 15\nNorth Dock --tag--> C")
    assert (report.added, report.suggestions) == (3, [Suggestion("north dock", "North Dock"), Suggestion("zoe", "Zoë")])
    assert any_memory.observe(str(report.suggestions[0]).split(": ")[1]).suggestions == []
    assert any_memory.query('maps_to("north dock", Name)') == [("North Dock",)]


@pytest.mark.parametrize(
    ("written", "stored", "warned"),
    [
        *(
            (f"{name}.", name, False)
            for name in ("2.2.1", 42, "Room 7", "80%", "Go (game)", "a@b.org", "http://b.org/")
        ),
        *((name, name, False) for name in ("Acme Inc.", "Sam Roe Jr.", "U.S.", "Ph.D.", "9 a.m.", "1, 2...", "../..")),
        *((name, name, True) for name in ("Acme.", "St. Louis.", "b.org.", "Plan B.", "東京。")),
        ('"2.2.1."', "2.2.1.", False),
        ('"Acme."', "Acme.", False),
    ],
)
def test_a_final_period_is_dropped_where_it_is_no_part_of_the_name_and_reported_where_unsure(
    mem, written, stored, warned
):
    report = mem.observe(f"a --tag--> {written}")
    assert (list(current(mem)), len(report.warnings)) == ([("a", "tag", stored)], warned)
    assert mem.retract(f"a --tag--> {written}").retracted == 1


def test_a_tuple_keeps_its_period_and_a_line_is_warned_of_it(any_memory):
    report = any_memory.observe([("a", "version", "2.2.1."), ("a", "tag", "Acme."), "b --tag--> Acme."])
    assert [warning.split(";")[0] for warning in report.warnings] == ['line 3: the name "Acme." keeps its final period']
    [(text,)] = any_memory.query("episode(_, _, _, _, _, _, Text)")
    assert any_memory.observe(text).noop == 3


def test_blank_text_is_refused_without_an_epoch_or_an_episode(any_memory):
    epoch = any_memory.status()["epoch"]
    for call in (any_memory.observe, any_memory.end, any_memory.retract):
        for blank in ("", " \r\n\t\u200b", [], ["", " "]):
            with pytest.raises(UsageError, match="there are no statements"):
                call(blank)
    with pytest.raises(UsageError, match="blank"):
        any_memory.remember(" \n")
    assert (any_memory.status()["epoch"], any_memory.observe("no statement").episode) == (epoch, "ep1")


def test_the_short_cuts_for_plain_names_change_nothing(monkeypatch):
    random = Random(1)
    pieces = ["a", "B", "it", "My", "a b c d", "x" * 99, "é", "--", *"   -.'_1:/@,"]
    names = ["".join(random.choices(pieces, k=random.randrange(1, 6))) for _ in range(2000)]
    tuples = [(name, random.choice(["r", "aB", "a_1"]), random.choice(names), 0.5) for name in names]
    text = "\n".join(f"{s} --{r}{random.choice(['', '[.5]', '[1.2.]'])}--> {o}" for s, r, o, _ in tuples)
    quickly = lines.read(tuples), lines.read(text), lines.read(text, "Ann")
    for short_cut in ("_is_plain_name", "_is_plain_relation", "_plain_line"):
        monkeypatch.setattr(lines, short_cut, re.compile("(?!)").fullmatch)
    assert (lines.read(tuples), lines.read(text), lines.read(text, "Ann")) == quickly
