"""After `forget`, nothing of it is left: in answers, feeds, the process's memory or the bytes of the folder."""

import gc
import sqlite3

import pytest

import lemmalog
from lemmalog import Cleared, Mention, StorageError, UsageError
from lemmalog.storage import store
from lemmalog.texts import erasure as show_erasure

SECRET = "Xanthippe"


def traces(folder, word=SECRET):
    return [path.name for path in folder.iterdir() if word.lower().encode() in path.read_bytes().lower()]


def texts(mem):
    return dict(mem.query("episode(Id, _, _, _, _, _, Text)"))


def tell(mem):
    mem.install("knows(X, Y) :- current(X, manager, Y). last(max(X)) :- knows(X, _). bad(X) :- note(X, N), X > N.")
    mem.observe(f"{SECRET} --manager--> Bob\nAnn --manager--> Bob\nAsk {SECRET.upper()}'s team.", 100, thread=SECRET)
    mem.observe([("Zed", "manager", SECRET, 0.5), (SECRET, "status", "ill" * 300)], 200)
    mem.retract(f"Zed --manager--> {SECRET}")
    mem.observe(f"Zed --manager--> Bob\nxan --alias_of--> {SECRET}", speaker=SECRET)
    mem.apply([("note", (SECRET, 1), +1), ("note", ("Ann", 2), +1, 0.5)], source=SECRET)
    mem.apply([("note", ("Ann", 2), +1, 0.25), ("gone", (SECRET,), +1)])
    mem.apply([("gone", (SECRET,), -1)])


def check_forgotten(mem):
    everything = [
        mem.query(f"{name}({', '.join(f'X{n}' for n in range(arity))})")
        for name, arity in mem.relations().items()
        if name != "believed"
    ]
    everything += [
        mem.query("current(S, R, O)", valid_at=150, known_at=2**33),
        mem.status(),
        str(mem.why("knows(Ann, Bob)")),
    ]
    everything.append(mem.subscribe("knows(X, Y)", "note(X, N)", since=1).poll(0))
    assert SECRET.lower() not in repr(everything).lower()
    assert sorted(mem.query("knows(X, Y)")) == [("Ann", "Bob"), ("Zed", "Bob")]
    assert texts(mem)["ep1"] == "[forgotten]\nAnn --manager--> Bob\nAsk [forgotten]'s team."
    assert [(source.name, source.confidence) for source in mem.why("note(Ann, 2)").sources] == [
        ("[forgotten]", 0.5),
        ("agent", 0.25),
    ]


@pytest.mark.parametrize("checkpoints", [False, True])
def test_an_entity_leaves_no_byte_behind(tmp_path, monkeypatch, checkpoints):
    monkeypatch.setattr(store, "_LEAST_COST", 10 if checkpoints else 100_000)
    with lemmalog.open(tmp_path) as mem:
        tell(mem)
        preview = mem.forget(SECRET, preview=True)
        assert (preview.preview, preview.erased, preview.redacted, bool(traces(tmp_path))) == (
            True,
            5,
            ["ep1", "ep2", "ep3"],
            True,
        )
        erasure = mem.forget(SECRET)
        assert (erasure.epoch, erasure.facts, traces(tmp_path), traces(tmp_path, "illill")) == (
            preview.epoch + 1,
            preview.facts,
            [],
            [],
        )
        check_forgotten(mem)
    with lemmalog.open(tmp_path) as mem:
        check_forgotten(mem)
        assert mem.observe(f"{SECRET.lower()} --tag--> new").suggestions == []


def test_through_the_daemon_and_a_crash(start_daemon):
    daemon = start_daemon("--workers", "1")
    with daemon.connect(bare=False) as mem, mem.subscribe("knows(X, Y)") as feed:
        feed.poll()
        tell(mem)
        assert mem.forget(SECRET).related == []
        assert (traces(daemon.data), SECRET in str(daemon.events())) == ([], False)
        update = feed.poll(5)
        assert (update.events[0], len(update.events), SECRET in repr(update)) == (Cleared("knows"), 3, False)
        daemon.kill()
        daemon.start()
        check_forgotten(mem)


def test_no_object_of_the_process_holds_it():
    mem = lemmalog.open()
    feed = mem.subscribe("current(S, R, O)")
    name = "Quetzalcoatl"
    mem.install(
        "least(min(X)) :- current(X, _, _). most(max(X)) :- current(X, _, _). bad(X) :- current(X, _, _), X > 1."
    )
    mem.observe([(each, "status", number) for each in (name, "A", "z") for number in range(20)])
    for times in ({}, {"valid_at": 5}, {"known_at": 5}):
        mem.query(f'current_canon("{name}", R, O)', **times)
    mem.why((name, "status", 19)), mem.why_not((name, "status", 1))
    mem.forget(name)

    seen, pending = set(), [mem]
    while pending:
        thing = pending.pop()
        if id(thing) not in seen and not isinstance(thing, type | type(gc)):
            seen.add(id(thing))
            assert not (isinstance(thing, str) and name in thing)
            pending += [*gc.get_referents(thing), *(thing if isinstance(thing, dict) else ())]
    assert feed.poll(0).events[0] == Cleared("current")


def test_a_fact_goes_and_its_neighbours_stay(tmp_path):
    with lemmalog.open(tmp_path) as mem:
        mem.observe("Ann --pin--> 4711x\nAnn --tag--> kept\nmy pin is 4711x\nAnn --pin[2]--> 4711x")
        mem.end("Ann --pin--> 4711x")
        mem.apply([("p", ("secret7",), +1), ("p", ("other",), +1)])
        assert mem.forget(fact="Ann --pin--> 4711x").facts == ["Ann --pin--> 4711x"]
        assert mem.forget(fact="p(secret7)").facts == ['p("secret7")']
        assert texts(mem)["ep1"] == "[forgotten]\nAnn --tag--> kept\nmy pin is [forgotten]\n[forgotten]"
        assert (traces(tmp_path, "4711x"), traces(tmp_path, "secret7")) == ([], [])
        assert mem.query("current(S, R, O), p(X)") == [("Ann", "tag", "kept", "other")]


def test_an_episode_takes_only_its_own_claims(any_memory):
    any_memory.observe("Ann --works_at--> Acme\nAnn --tag--> both", ts=100)
    episode = any_memory.observe("Ann --works_at--> Gigant\nAnn --tag--> both", ts=200).episode
    any_memory.apply([("p", (1,), +1), ("p", (2,), +1)], source=episode)
    any_memory.apply([("p", (2,), +1)])
    assert any_memory.forget(episode=episode).episodes == [episode]
    assert sorted(any_memory.query('current("Ann", _, O), p(X)')) == [("Acme", 2), ("both", 2)]
    assert (list(texts(any_memory)), any_memory.observe("no fact").episode) == (["ep1"], "ep3")


def test_what_stays_is_reported(any_memory):
    batch = any_memory.install('vip("Ann"). own(O) :- current("Ann", owns, O). other(X) :- vip(X).')
    any_memory.observe(
        "Ann --owns--> t1\nAnn Lee --owns--> t2\nannie --alias_of--> Ann\nannie --owns--> Anna\n東京都 is big"
    )
    erasure = any_memory.forget("Ann")
    assert erasure.rules == [Mention(batch.id, 'vip("Ann").'), Mention(batch.id, 'own(O) :- current("Ann", owns, O).')]
    assert (erasure.related, any_memory.query("other(X)")) == (["Ann Lee", "annie"], [])
    any_memory.forget("東京")
    assert texts(any_memory)["ep1"].splitlines()[1::3] == ["Ann Lee --owns--> t2", "[forgotten]都 is big"]


def test_no_rule_can_refuse_it(any_memory):
    any_memory.observe("Ann --owns--> t1")
    any_memory.install(":- !current(_, owns, t1).")
    any_memory.install("n(0) :- !current(_, owns, t1). n(X + 1) :- n(X).")
    assert any_memory.forget("Ann").erased == 1
    status = any_memory.status()
    assert (len(status["violations"]), len(status["suspended"]), any_memory.history("Ann")) == (1, 1, [])


def test_a_mistaken_call_erases_nothing(any_memory):
    any_memory.observe("Ann --owns--> t1")
    for arguments in (
        {},
        {"entity": " "},
        {"entity": "ep1"},
        {"entity": "Ann --owns--> t1"},
        {"entity": "Ann", "episode": "ep1"},
    ):
        with pytest.raises(UsageError):
            any_memory.forget(**arguments)
    assert (any_memory.forget(0).erased, any_memory.forget("owns").erased, len(any_memory.history("Ann"))) == (0, 0, 1)


def test_a_scrub_that_is_cut_short_is_reported_and_finished_at_the_next_start(tmp_path, monkeypatch):
    def refuse(database):
        raise sqlite3.OperationalError("database or disk is full")

    with lemmalog.open(tmp_path) as mem, monkeypatch.context() as patch:
        tell(mem)
        patch.setattr(store.Database, "rewrite", refuse)
        with pytest.raises(StorageError, match="committed, but its file still holds traces"):
            mem.forget(SECRET)
        assert traces(tmp_path)
    with lemmalog.open(tmp_path) as mem:
        assert traces(tmp_path) == []
        check_forgotten(mem)


def test_other_spellings_go_from_prose_and_sources(tmp_path):
    prose = "ZOË O\u2019STRAUSS, zoe_o'strauss and \"hi\\nZoe-O'Strauß\" met Zoë O'Straußen."
    with lemmalog.open(tmp_path) as mem:
        mem.observe(f"Zoë O'Strauß --tag--> x\n{prose}")
        mem.apply(
            [("p", (1,), +1), *(("alias", ("Zoë O'Strauß", other), +1) for other in "AB")], "mail of zoë o'strauß"
        )
        mem.resolve(("Zoë O'Strauß", "alias_of"))
        mem.apply([("alias", ("Zoë O'Strauß", other), -1) for other in "AB"])
        with pytest.raises(UsageError, match="no fact has this spelling"):
            mem.forget("zoe o'strauss")
        assert mem.forget(" Zoë O'Strauß").passages[1] == prose
        assert texts(mem)["ep1"] == '[forgotten]\n[forgotten], [forgotten] and "hi\\n[forgotten]" met Zoë O\'Straußen.'
        assert (mem.evidence("p(1)"), mem.count("_accepted(_, _, _)")) == ({"mail of [forgotten]"}, 0)


def test_numbers_and_policies_that_only_look_like_it_stay(any_memory):
    any_memory.apply([("exclusive", ("city",), +1)])
    any_memory.observe("Al --kids--> 2\nB --kind--> city\nAl has 2, of 2.5 and 12 years; v1.2")
    any_memory.observe("Al is here.\nBo has 2 cats.")
    any_memory.forget(fact="Al --kids--> 2")
    assert any_memory.forget("city").rules == [Mention("", 'exclusive("city")')]
    assert texts(any_memory) == {
        "ep1": "[forgotten]\n[forgotten]\nAl has [forgotten], of 2.5 and 12 years; v1.2",
        "ep2": "Al is here.\nBo has 2 cats.",
    }
    assert any_memory.query("exclusive(city)") == [()]


def test_what_returns_is_reported(any_memory):
    any_memory.observe("Al --works_at--> Acme", ts=1)
    any_memory.observe("Al --works_at--> Gigant", ts=5)
    for preview in (True, False):
        assert any_memory.forget("Gigant", preview=preview).returned == [("Al", "works_at", "Acme")]


def test_a_full_space_and_a_full_episode_can_be_erased():
    mem = lemmalog.open(limits=lemmalog.Limits(memory=10_000_000))
    mem.observe("Al said that it was fine.\n" * 40_000)
    with pytest.raises(lemmalog.LimitError):  # noqa: PT012
        for start in range(0, 10**6, 200):
            mem.observe([("Al", "tag", number) for number in range(start, start + 200)])
    mem.forget("Al")
    assert (mem.status()["suspended"], mem.count("current(S, R, O)"), "Al" in str(texts(mem))) == ([], 0, False)


def test_what_an_entity_said_goes_with_it(tmp_path):
    with lemmalog.open(tmp_path) as mem:
        mem.remember("Call me on +44 7700 900123", speaker="Priya Nair")
        mem.observe("I live in Leeds.\nIt is wet.\nBo --works_at--> Acme\nMy cat is ill.", speaker="Dr PRIYA NAIR")
        mem.observe("Priya Nair --phone--> +44 7700 900123\nI met Priya Nair.", speaker="Bo")
        assert "900123" in mem.context("Priya phone").text
        preview = mem.forget("Priya Nair", preview=True)
        assert (preview.spoken, preview.passages[0]) == (["ep1", "ep2"], "Call me on +44 7700 900123")
        assert "spoken by it, so all text goes but the facts of others: ep1, ep2" in show_erasure(preview)
        assert mem.forget("Priya Nair").spoken == preview.spoken
        assert texts(mem) == {
            "ep1": "[forgotten]",
            "ep2": "[forgotten]\nBo --works_at--> Acme\n[forgotten]",
            "ep3": "[forgotten]\nI met [forgotten].",
        }
        assert "900123" not in mem.context("Priya phone").text
        assert [traces(tmp_path, word) for word in ("900123", "Leeds", "Priya")] == [[], [], []]
        assert mem.query("current(S, R, O)") == [("Bo", "works_at", "Acme")]


def test_other_speakers_are_reported_and_can_be_forgotten_in_turn(any_memory):
    any_memory.observe("Ann Lee --owns--> 2\nannie --alias_of--> Ann")
    for speaker in ("Ann Lee", "annie", "Anna", "Speaker 2"):
        any_memory.remember("I am here", speaker=speaker)
    erasure = any_memory.forget("Ann")
    assert (erasure.spoken, erasure.related) == ([], ["Ann Lee", "annie"])
    assert [any_memory.forget(name).spoken for name in (*erasure.related, 2)] == [["ep2"], ["ep3"], []]
    assert [texts(any_memory)[episode] for episode in ("ep4", "ep5")] == ["I am here"] * 2
