"""Whole spaces in files: dumps, and the snapshots of the original Lemmalog."""

import getpass
import json
import os
from pathlib import Path

import pytest
from transfer import Space, enter, save, weighed

from lemmalog import Added, DataError, ProtocolError
from lemmalog.limits import FOREVER
from lemmalog.names import whole
from lemmalog.transfer.dumps import Writer


@pytest.fixture
def space(daemon, tmp_path, monkeypatch):
    return enter(daemon, tmp_path, monkeypatch)


class Letters:
    name = "letters"

    def embed(self, texts):
        return [[text.count(letter) + 0.1 for letter in "aeiost"] for text in texts]


def fill_bare(mem):
    mem.uninstall(mem.install("gone(1)."))
    mem.install("arc(a, b). path(X, Y) :- arc(X, Y).\r\npath(X, Z) :- path(X, Y), arc(Y, Z). # to the end")
    mem.install("far(X) :- path(a, X), !arc(a, X).", lazy=True)
    mem.install("arc(a, b). :- arc(X, X).")
    mem.load("arc", [("a", "b"), ("b", "c")], "map", 0.3)
    mem.load("arc", [("b", "c"), ("c", 1.5)], "guide", 0.123456)
    mem.load("odd", [("007",), ("12",), (12,), (-(2**63),), (2**40,), (1e-300,), ("",), ("a\u2028\r\n\0🙂",)])
    mem.apply([("flag", (), 1), ("was", (1,), 1), ("was", (1,), -1)])


def fill_memory(mem):
    fill_bare(mem)
    mem.observe("Ann --works_at[0.7]--> Acme\nAnn --likes--> tea\nAnnie --alias_of--> Ann", ts=100, speaker="Ann")
    mem.set_clock(6000)
    mem.observe("Ann --works_at--> Zed\nAnn --likes[0.4]--> tea\nBo --likes--> rye\nCy --likes--> jam", ts=200)
    mem.observe("Di --pet--> cat\nDi --pet--> dog\nEd --pet--> cat\nEd --pet--> dog\nFay --likes--> ale")
    mem.set_clock(7000)
    mem.end("Bo --likes--> rye", ts=300)
    mem.retract("Cy --likes--> jam")
    mem.forget(entity="Fay")
    mem.remember("Ann keeps bees.", thread="hobbies")
    mem.embed()


def state(mem):
    """What the relations hold, who claims each arc, and the batches."""
    goals = [whole(name, arity) for name, arity in mem.relations().items() if name != "believed"]
    return (
        {goal: rows for goal in goals if (rows := weighed(mem.query(goal)))},
        {row: mem.evidence(("arc", row)) for row in mem.query("arc(X, Y)")},
        [(batch.id, batch.text, batch.lazy) for batch in mem.batches()],
    )


def past(mem):
    answers = [mem.query("current(S, R, O)", valid_at=at, known_at=by) for at in (150, 400) for by in (5500, 6500)]
    return list(map(weighed, answers)), [mem.history(name) for name in ("Ann", "Bo", "Cy")], mem.escalations()


@pytest.mark.parametrize("clock", [None, 0, 5000])
def test_a_dump_reproduces_a_bare_space(space, clock):
    with space.connect(bare=True, clock=clock) as mem:
        fill_bare(mem)
        space.other()("import", "-", stdin=space("export"))
        with space.other().connect() as copy:
            assert state(copy) == state(mem)
            assert clock in (None, copy.status()["clock"])
            for each in (mem, copy):  # the weaker claims are there beneath the stronger
                each.uninstall("b3"), each.uninstall("b5")
                each.apply([("arc", ("b", "c"), -1)], "map")
            assert state(copy) == state(mem)
            assert weighed(copy.query("arc(X, Y)"))["b", "c"] == pytest.approx(0.123456)
            assert copy.install("later(1).").id not in ("b3", "b4", "b5")


def test_a_dump_reproduces_a_memory_which_outlives_a_crash_and_goes_on_alike(space, start_daemon):
    elsewhere = Space(start_daemon(), "copy")
    with space.connect(clock=5000, embedder=Letters()) as mem:
        fill_memory(mem)
        space("export", "all.dump")
        assert Path("all.dump").stat().st_mode & 0o777 == 0o600
        elsewhere.daemon.connect().close()
        elsewhere("import", "all.dump")
        with elsewhere.connect(embedder=Letters()) as copy:
            assert (state(copy), past(copy)) == (state(mem), past(mem))
            elsewhere.daemon.kill()
            elsewhere.daemon.start()
            assert (state(copy), past(copy)) == (state(mem), past(mem))
            assert (copy.embed(), copy.status()["clock"]) == (0, 7000)
            assert copy.similar("tease") == mem.similar("tease") != {}
            later = [each.observe("ann --works_at--> Yak") for each in (mem, copy)]
            assert (later[1].episode, later[1].suggestions) == (later[0].episode, later[0].suggestions)
            assert state(copy) == state(mem)


@pytest.mark.parametrize("options", [{}, {"bare": True}, {"clock": 9}])
def test_an_empty_space_has_a_dump(space, options):
    space.connect(**options).close()
    assert space.other()("import", "-", stdin=space("export")).startswith("imported nothing")
    first, second = (json.loads(each("export").partition("\n")[0]) for each in (space, space.other()))
    assert first | {"epoch": 0} == second | {"epoch": 0}


@pytest.fixture
def dump(space):
    with (first := space.other()).connect(bare=True) as mem:
        fill_bare(mem)
    return first("export")


def test_a_feed_resumes_from_before_a_restore_of_several_batches(space, dump):
    space("import", "-", stdin=dump)
    with space.connect() as mem:
        restored = mem.status()["epoch"]
        mem.load("arc", [("a", "c")])
        with mem.subscribe("far(X)", since=0) as feed:
            first, second = feed.poll(5), feed.poll(5)
    assert (first.epoch, second.epoch) == (restored, restored + 1)
    assert {(type(event), event.row) for event in first.events} == {(Added, ("c",)), (Added, (1.5,))}


def test_a_dump_survives_another_encoding_and_other_line_ends(space, dump):
    space("import", save("renamed.txt", dump.replace("\n", "\r\n\r\n").encode("utf-16")))
    with space.connect() as copy, space.other().connect() as mem:
        assert state(copy) == state(mem)


def test_a_damaged_dump_is_refused_and_the_whole_one_then_fits(space, dump):
    lines = dump.split("\n")[:-1]
    damaged = {
        f"line {len(lines) - 1}: the dump is cut short: its last": "\n".join(lines[:-1]),
        f"line {len(lines) - 1}: the dump is cut short or damaged": "\n".join(lines[:-1])[:-9],
        f"line {len(lines)}: the lines above do not have this checksum": dump.replace("guide", "guile"),
        f"line {len(lines) - 1}: the lines above": "\n".join(lines[:2] + lines[3:]),
        f"line {len(lines) + 1}: something follows": dump * 2,
        "line 1: the dump has version 2": dump.replace('"version":1', '"version":2'),
        "line 1: this is not the start of a dump": "\n".join(lines[1:]),
        "a.dump: the dump is cut short": "",
    }
    for message, text in damaged.items():
        assert message in space("import", save("a.dump", text), status=1)
    assert "3 batches" in space("import", save("a.dump", dump))


@pytest.mark.parametrize(
    ("options", "rules", "message"),
    [
        ({"bare": True}, "p(1).", "is not empty"),
        ({"bare": False}, None, "is of a bare space"),
        ({"bare": True, "clock": 5}, None, "follows the wall"),
    ],
)
def test_a_dump_needs_an_empty_space_of_its_kind(space, dump, options, rules, message):
    with space.connect(**options) as mem:
        if rules:
            mem.install(rules)
        before = state(mem)
        assert message in space("import", "-", stdin=dump, status=1)
        assert "is a whole space" in space("import", "-", "--confidence", 0.5, stdin=dump, status=1)
        assert state(mem) == before


def test_a_restore_that_fails_late_leaves_the_clock_and_the_epoch(space):
    with open("a.dump", "w") as file:
        writer = Writer(file.write)
        writer.start({"bare": True, "clock": 900})
        writer.take((7, "q(X) :- p(X).", False))
        writer.take(("p", [(1, 2)], "me", 1.0))
        writer.finish()
    assert "a.dump, line 3: `p`" in space("import", "a.dump", status=1)
    with space.connect() as mem:
        assert (mem.status()["epoch"], mem.status()["clock"], mem.batches()) == (0, 0, [])
        assert (mem.install("p(1, 2).").id, mem.query("now(T)")) == ("b1", [(0,)])


WHOLE = ("space", "here", False, None, None)


@pytest.mark.parametrize(
    ("parts", "error"),
    [
        ([5], ProtocolError),
        ([("batch", "here", 1, "p(1).", False)], ProtocolError),
        ([("facts", "here", "p", [(1,)], 3, 1.0)], DataError),
        ([("facts", "here", "p", [(1,)], ["a", "b"], 1.0)], DataError),
        ([("episode", "here", "text", None, False, [("a", "r")])], DataError),
        ([WHOLE, ("facts", "here", "observation", [(1, 2)], "ep1", 1.0)], DataError),
        ([WHOLE, ("facts", "here", "episode", [("ep1", 0, 0, "", "", "", "")], "ep1", 1.0)], DataError),
        ([WHOLE, ("facts", "here", "_vector", [("model", "text", "!")], "", 1.0)], DataError),
    ],
)
def test_the_daemon_checks_the_parts_of_any_client(space, parts, error):
    with space.connect() as mem:
        with pytest.raises(error):
            mem.import_parts(parts)
        assert mem.status()["epoch"] == 0


SNAPSHOT = rf"""LEMMALOG1
NOW|900
RULES|
RULEB|b2|boss(X,\sY)\s:-\scurrent(X,\s"manager",\sY).
RULEB|b3|boss(X,\sY)\s:-\scurrent(X,\s"manager",\sY).
RULEB|b4|unsafe(X,\sY)\s:-\sboss(X,\s_).
EP|ep1|100|Ann|Ann\s--works_at[0.7]-->\sAcme\nC:\\new
EP|ep2|200||Ann\s--works_at-->\sZed\sLtd
FACT|edge|0.9|superseded|s:Ann s:works_at s:Acme i:100 i:200 i:800
FACT|edge|0.9|ep2|s:Ann s:works_at s:Zed\sLtd i:200 i:{FOREVER} i:800
FACT|edge|0.4|ep1|s:Ann s:works_at s:Zed\sLtd i:200 i:{FOREVER} i:800
FACT|edge|NaN||s:Ann s:manager s:Bo i:100 i:{FOREVER} i:800
FACT|edge|1|ep1|s:Bo s:likes s:tea i:100 i:150 i:800
FACT|__agg:n:1|1||s:Ann
FACT|size|0.5||s:007 s:42
WHAT|ever
""".replace("|", "\t")


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_snapshot_is_repaired_and_each_repair_is_reported(space, end):
    report = json.loads(space("import", save("memory", SNAPSHOT.replace("\n", end)), "--json"))
    assert [(repair["line"], repair["kind"]) for repair in report["repairs"]] == [
        *((5, "duplicate batch"), (6, "batch left out"), (9, "source"), (11, "duplicate edge"), (12, "confidence")),
        *((12, "source"), (14, "leaked row"), (15, "numeral"), (16, "unknown record")),
    ]
    assert report["differences"] == []
    assert space.ask("edge(S, R, O, From, To, _)") == {
        ("Ann", "works_at", "Acme", 100, 200): 0.7,
        ("Ann", "works_at", "Zed Ltd", 200, FOREVER): 0.9,
        ("Ann", "manager", "Bo", 100, FOREVER): 0.9,
        ("Bo", "likes", "tea", 100, 150): 1,
    }
    assert (space.ask("boss(X, Y)"), space.ask("size(X, Y)")) == ({("Ann", "Bo"): 0.9}, {("007", 42): 0.5})
    with space.connect() as mem:
        assert mem.query("episode(ep1, 100, _, _, Speaker, _, Text)") == [
            ("Ann", "Ann --works_at[0.7]--> Acme\nC:\\new")
        ]
        assert ([batch.id for batch in mem.batches()], mem.observe("a --r--> b").episode) == (["b2"], "ep4")


@pytest.mark.parametrize("agent", [None, "scribe"])
def test_a_snapshot_is_written_by_the_agent_of_any_other_command(space, agent):
    space("import", "-", *(["--agent", agent] if agent else []), stdin=SNAPSHOT)
    with space.connect() as mem:
        assert mem.query("episode(_, _, _, Agent, _, _, _)") == [(agent or getpass.getuser(),)]
        assert mem.evidence(("size", ("007", 42))) == {agent or getpass.getuser()}


def test_a_damaged_snapshot_is_refused_at_its_line(space):
    damaged = {
        "line 1: the first line is not": SNAPSHOT[1:],
        "line 8: `ep1` is not the id of a new": SNAPSHOT.replace("EP\tep2", "EP\tep1"),
        "line 9: this FACT record has 3 fields": SNAPSHOT.partition("seded")[0],
        "line 9: an edge is not": SNAPSHOT.partition(" i:200")[0],
        "line 15: `42` starts with neither": SNAPSHOT.replace("s:42", "42"),
    }
    for message, text in damaged.items():
        assert f"a.snap, {message}" in space("import", save("a.snap", text), status=1)
    space("import", save("a.snap", SNAPSHOT))
    assert "is not empty" in space("import", "a.snap", status=1)


def case(name):
    if not (path := Path(os.environ.get("LEMMALOG_CASES", "-"), "snapshots", name)).exists():
        pytest.skip("LEMMALOG_CASES has no snapshots")
    return path


def test_an_ordinary_store_of_the_original(space):
    report = json.loads(space("import", case("org.snap"), "--json"))
    assert (report["episodes"], report["differences"], len(space.ask("current(S, R, O)"))) == (4, [], 9)
    assert set(space.ask("reports_to(dave, Boss)")) == {("alice",), ("bob",), ("carol",)}
    assert space.ask("reports_to(erin, Boss)") == {}  # an episode states it, but it was retracted
    assert space.ask("current_canon(alice, works_at, O)").keys() == {("gigant",)}
    with space.connect() as mem:
        assert mem.query("current(alice, works_at, O)", valid_at=150) == [("acme",)]
        assert mem.evidence(("alice", "manager", "bob")) == {"ep1", "ep3"}


def test_an_awkward_store_of_the_original_and_its_dump(space):
    report = json.loads(space("import", case("escapes.snap"), "--json"))
    assert {"carriage return", "leaked row", "inverted interval"} <= {repair["kind"] for repair in report["repairs"]}
    assert [(each["fact"], each["current"]) for each in report["differences"]] == [
        ("svc --version--> 1.5", False),
        ("svc --version--> 2.0", True),
    ]
    assert space.ask("current(h1, evidence, O)") == {("C:\\src\\new.rs:12",): 0.9, ("f(a,b)",): 0.4}
    assert space.ask('current("Zoë Müller", lives_in, O)') == {("東京 都",): 0.6}
    assert space.ask("n_evidence(H, N)").keys() == {("h1", 2)}
    space.other()("import", "-", stdin=space("export"))
    with space.connect() as mem, space.other().connect() as copy:
        assert state(copy) == state(mem)
