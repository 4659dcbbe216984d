"""`lemmalog import` and `lemmalog export` of rows and observations."""

import csv
import getpass
import io
import json
import re
import subprocess
import sys

import pytest
from transfer import enter, save, weighed

import lemmalog
from lemmalog.limits import FOREVER
from lemmalog.transfer.exporting import write_answer

OBSERVED = f"observation(S, R, O, At, Ends, Order, _, _, {FOREVER})"
AWKWARD = [
    *("007", "12", 12, 12.5, "12.0", "1e3", -5, "-5", "+5", 2**63 - 1, 1e300, "", " padded ", "a,b", "a;b", "a\tb"),
    *('"quoted"', "two\nlines", "cr\r", "Zoë 東京 🙂", "\ufeffmark", "\u2028", "\0", "()", "Total", "sep=;", "100%s"),
    *("=1+2", "+A1", "-A1", "@SUM(A1)", "\t=1", "x;=1+2", "x,=1+2", "back\\slash", "(column 1)"),
]


@pytest.fixture
def space(daemon, tmp_path, monkeypatch):
    return enter(daemon, tmp_path, monkeypatch)


ROWS = {
    "stock.csv": "item,count\ntea,12\nrye bread,007\n",
    "stock.tsv": "item\tcount\ntea\t12\nrye bread\t007\n",
    "Stock.CSV": "\ufeffStock list;\r\nitem;count\r\n\r\ntea; 12\r\nrye bread;007\r\n;\r\n",
    "stock.txt": "item\tcount\r\ntea\t12\r\nrye bread\t007".encode("utf-16"),
    "stock.jsonl": '["tea", 12]\n\n["rye bread", "007"]\n',
    "stock.ndjson": '{"item": "tea", "count": 12.0}\r\n{"count": "007", "item": "rye bread"}',
}


@pytest.mark.parametrize("name", ROWS)
def test_rows_are_of_the_relation_that_the_file_or_an_option_names(space, name):
    with space.connect() as mem:
        mem.install("stocked(X) :- stock(X, _).")
    assert space("import", save(name, ROWS[name])) == "imported 2 rows of stock (epoch 2)\n"
    space("import", "-", "--relation", "piped", "--confidence", 0.5, "--source", "till", stdin=ROWS[name])
    assert space.ask("stock(X, Y)") == {("tea", 12): 1, ("rye bread", "007"): 1}
    assert space.ask("piped(X, Y)") == {("tea", 12): 0.5, ("rye bread", "007"): 0.5}
    with space.connect() as mem:
        assert mem.evidence(("piped", ("tea", 12))) == {"till"}
        assert mem.evidence(("stock", ("tea", 12))) == {getpass.getuser()}


SAID = {
    "a.csv": "subject,relation,object,confidence,time\nAnn,works at,Acme,,2024-01-31\nBo,age,7,0.5,1706659200\n",
    "b.csv": "Object;Predicate;Subject;Conf\nAcme;works_at;Ann;90%\n7;age;Bo;0,5\n",
    "c.jsonl": '{"subject": "Ann", "relation": "works_at", "object": "Acme", "time": null}\n'
    '{"subject": "Bo", "relation": "age", "object": 7, "confidence": 0.5, "ts": "2024-01-31T01:00+01:00"}\n',
    "d.txt": "- Ann --works_at--> Acme\r\n\r\nBo --age[0.5]--> 7",
}


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("name", SAID)
def test_observations_are_known_by_their_names_or_their_arrows(space, name, piped):
    report = space("import", "-" if piped else save(name, SAID[name]), "--ts", "2024-01-31", "--json", stdin=SAID[name])
    assert (json.loads(report)["observations"], json.loads(report)["episodes"]) == (2, 1)
    assert space.ask("edge(S, R, O, 1706659200, _, _)") == {("Ann", "works_at", "Acme"): 0.9, ("Bo", "age", 7): 0.5}


def test_options_say_what_a_file_does_not(space):
    space("import", save("a.csv", "Ann,likes,tea,1,01/02/2024\n"), "--observations", "--time-format", "%d/%m/%Y")
    space("import", save("b.csv", "subject,relation,object,note\nBo,likes,rye,hm\n"), "--ignore", "note", "--ts", 5)
    space("import", save("c.lines", "Notes\nCy --likes--> jam\n"), "--skip-bad-lines", "--ts", 6)
    assert set(space.ask("edge(S, likes, _, At, _, _)")) == {("Ann", 1706745600), ("Bo", 5), ("Cy", 6)}


@pytest.mark.parametrize(
    ("content", "notes"),
    [
        ("1;1200,5\n2;3\n", ["p.txt, line 1: `1200,5` is read as text; to order or compute with column 2, write n"]),
        ("subject,relation,object\na,born,31/01/2024\n", ["p.txt, line 2: `31/01/2024` is read as text"]),
        ('{"to": 1, "from": 2}\n', ["p.txt, line 1: the columns of `p` are `to, from`, in this order"]),
        ("1,007,9.90,2024-01-31\n", []),
    ],
)
def test_a_note_tells_of_a_reading_that_may_surprise(space, content, notes):
    given = json.loads(space("import", save("p.txt", content), "--json"))["notes"]
    assert [note[: len(start)] for note, start in zip(given, notes, strict=True)] == notes


def test_keys_in_another_order_than_the_rules_have_are_refused(space):
    with space.connect() as mem:
        mem.install("next(To) :- arc(From, To).")
    assert "line 1: this object has `to` in column 1" in space(
        "import", save("arc.jsonl", '{"to":1,"from":2}'), status=1
    )
    space("import", "arc.jsonl", "--verbatim")
    assert space.ask("arc(X, Y)") == {(1, 2): 1}


NAMED = "subject,relation,object"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.csv", "1,2\n" * 700 + "1,2,3\n", "p.csv, line 701: `1, 2, 3` has 3 fields"),
        ("p.csv", '1,2\n3,4\n"5,6\n', "p.csv, line 3: a quote is not closed"),
        ("p.csv", b"1,2\n3,caf\xe9\n", "p.csv, line 2: this is not UTF-8"),
        ("p.csv", "source,target\na,b\n", "p.csv, line 1: `source, target` could be a header"),
        ("p.csv", f"{NAMED},confidence\na,r,b,1\na,r,c,2\n", "p.csv, line 3: `2` is not a confidence"),
        ("p.csv", f"{NAMED},time\na,r,b,01/02/2024\n", "p.csv, line 2: the time `01/02/2024` is neither"),
        ("p.csv", f"{NAMED},time\na,r,b,45000\n", "p.csv, line 2: the time `45000` could be"),
        ("p.csv", f"{NAMED},confidense\na,r,b,1\n", "p.csv, line 1: `confidense` is not a field"),
        ("p.csv", f'{NAMED}\n"a\nb",r,c\na,r,\n', "p.csv, line 4: the object is empty"),
        ("p.csv", "subject,verb,object\na,r,b\n", "p.csv, line 1: `subject, verb, object` is nearly"),
        ("p.jsonl", "[1, 2]\n[1, 2\n", "p.jsonl, line 2, column 6: this is not JSON"),
        ("p.jsonl", "[1, 2]\n[1, null]\n", "p.jsonl, line 2: `null` is not a value"),
        ("p.jsonl", "[1, 2]\n[1, true]\n", "p.jsonl, line 2: `true` is not a value"),
        ("p.jsonl", "[1, 2]\n[1, NaN]\n", "p.jsonl, line 2: nan is not a finite number"),
        ("p.jsonl", f"[1, 2]\n[1, {2**63}]\n", "p.jsonl, line 2: an integer does not fit"),
        ("p.jsonl", '["a"]\n["\\ud800"]\n', "p.jsonl, line 2: '\\ud800' holds half"),
        ("p.jsonl", "[1, 2]\n" * 700 + "\n[1]\n", "p.jsonl, line 702: 1 values follow rows of 2"),
        ("p.jsonl", "[1, 2]\n[3, 4],[5, 6]\n", "p.jsonl, line 2, column 7: this is not JSON"),
        ("p.jsonl", '{"a": 1}\n{"b": 1}\n', "p.jsonl, line 2: this object and the first differ"),
        ("p.jsonl", '{"a": 1}\n{"a": 1, "a": 2}\n', "p.jsonl, line 2: an object has a key twice"),
        ("p.json", '[\n  {"a": 1}\n]\n', "jq -c"),
        ("p.lines", "a --r--> b\nhello\n", "p.lines, line 2: `hello` is no statement"),
        ("observation.jsonl", "[1, 2, 3, 4, 5, 6, 7, 8, 9]\n", "observation.jsonl, line 1: `observation`"),
        ("good.jsonl", "[1]\n", "good.jsonl, line 1: `good`"),
        ("my rows.csv", "1,2\n", "my rows.csv: nothing says which relation"),
        ("p.xlsx", "PK", "p.xlsx: .xlsx files are not imported"),
    ],
    ids=lambda each: str(each)[:20],
)
def test_a_refusal_names_the_place_and_nothing_is_written(space, name, content, message):
    good = save("good.csv", "1,2\n"), save("good.lines", "a --r--> b\n")
    with space.connect() as mem:
        assert message in space("import", *good, save(name, content), status=1)
        assert (mem.status()["epoch"], mem.count("current(S, R, O)"), "good" in mem.relations()) == (0, 0, False)


def test_an_integrity_rule_refuses_the_whole_import(space):
    with space.connect() as mem:
        mem.install(":- p(X, X).")
        assert "p(X, X)" in space("import", save("p.csv", "1,2\n3,3\n"), save("q.csv", "1,2\n"), status=4)
        assert (mem.count("p(X, Y)"), mem.count("q(X, Y)")) == (0, 0)


@pytest.mark.parametrize(
    ("arguments", "stdin", "message"),
    [
        (["import", "-"], "1,2\n", "standard input: nothing says which relation"),
        (["import", "-", "--relation", "p"], "[1]\n[]\n", "standard input, line 2"),
        (["import", "-", "-"], "", "only once"),
        (["import", "absent.csv"], "", "absent.csv: No such file"),
        (["import", "."], "", "Is a directory"),
        (["import", "-", "--source", "s"], "a --r--> b\n", "leave out --source"),
        (["import", "-", "--relation", "p"], "a --r--> b\n", "leave out --relation"),
        (["import", "-", "--relation", "p", "--ts", 5], "1,2\n", "plain rows have no time"),
        (["import", "-", "--relation", "p", "--ignore", "id"], "id,age\n1,2\n", "--ignore"),
        (["import", "-", "--relation", "p", "--ignore", "id"], "[1, 2]\n", "leave out --ignore"),
        (["import", "-", "--relation", "arc", "--header-in", "ark"], "src,dst\na,b\n", "name one of: arc"),
        (["export", "--relation", "curent"], "", "did you mean `current`?"),
        (["export", "--query", "current(S, R, _)", "--format", "lines"], "", "has 2 columns"),
        (["export", "absent/out.csv"], "", "absent/out.csv: No such file"),
    ],
)
def test_a_command_that_cannot_be_followed_says_why(space, arguments, stdin, message):
    space.connect().close()
    assert message in space(*arguments, stdin=stdin, status=1)


def test_exporting_a_misspelt_space_makes_neither_a_space_nor_a_file(space, tmp_path):
    assert "there is no space" in space("export", "out.dump", status=1)
    with space.daemon.connect() as mem:
        assert (space.name in mem.spaces(), list(tmp_path.iterdir())) == (False, [])


@pytest.mark.parametrize("format_", ["csv", "tsv", "jsonl"])
@pytest.mark.parametrize("arity", [0, 1, 2])
def test_exported_rows_come_back_the_same(space, format_, arity):
    rows = {(value, value)[:arity] for value in AWKWARD}
    goal = f"p({', '.join('XY'[:arity])})"
    with space.connect(bare=True) as mem:
        mem.load("p", rows)
    space("export", f"p.{format_}", "--relation", "p")
    (filed := space.other())("import", f"p.{format_}", "--bare")
    answer = space("export", "--query", goal, "--format", format_)
    (piped := filed.other())("import", "-", "--relation", "p", "--bare", stdin=answer)
    assert set(filed.ask(goal)) == set(piped.ask(goal)) == rows


@pytest.mark.parametrize("format_", ["csv", "tsv", "jsonl"])
def test_a_value_is_written_alike_whatever_its_neighbours(mem, format_):
    def written(*values):
        batch = mem.install("".join(f"p({json.dumps(value)})." for value in values))
        write_answer(mem.query("p(X)"), False, format_, file := io.StringIO())
        mem.uninstall(batch)
        return set(file.getvalue().split("\n"))

    values = [*AWKWARD, "word", "two words", "padded ", 'a"b', "a\u00a0", "a\u202e", "\uff1d1"]
    assert set().union(*map(written, values)) == written(*values)


@pytest.mark.parametrize("format_", ["csv", "tsv"])
def test_no_spreadsheet_finds_a_formula_whichever_separator_it_takes(space, format_):
    with space.connect() as mem:
        mem.observe([(text, "says", text) for text in AWKWARD if text and isinstance(text, str)])
    for choice in ([], ["--relation", "current"]):
        table = space("export", "--format", format_, *choice)
        cells = {cell for mark in ",;\t" for row in csv.reader(io.StringIO(table), delimiter=mark) for cell in row}
        assert '"=1+2"' in cells
        assert [cell for cell in cells if re.match(r"\s*[-=+@]", cell)] == []


@pytest.mark.parametrize("format_", ["csv", "tsv", "jsonl"])
def test_exported_observations_give_the_same_timeline(space, format_):
    with space.connect() as mem:
        mem.observe([(value, "says", value, 0.25) for value in AWKWARD if value != ""], ts=100)
        mem.observe("Ann --works_at[1]--> Acme\nAnn --works_at[0.7]--> Zed\nBo --likes--> tea", ts=-200)
        mem.end("Bo --likes--> tea", ts=300)
        mem.observe("Bo --likes--> error")
        mem.retract("Bo --likes--> error")
    space("export", f"said.{format_}")
    space.other()("import", f"said.{format_}")
    for goal in (OBSERVED, "edge(S, R, O, From, To, _)"):
        assert space.other().ask(goal) == space.ask(goal) != {}


def test_the_line_protocol_gets_what_held_or_else_nothing(space, tmp_path):
    with space.connect() as mem:
        mem.observe("Ann --works_at[0.7]--> Acme\nAnn --code--> 007", ts=100)
        mem.observe("Ann --works_at--> Zed", ts=200)
        space("export", "then.txt", "--valid-at", 150)
        mem.observe([("Ann", "pin", "12")])
    assert 'cannot spell `Ann --pin--> "12"`' in space("export", "then.txt", status=1)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "then.txt": "Ann --code--> 007\nAnn --works_at[0.7]--> Acme\n"
    }


def test_an_answer_is_sorted_and_has_its_variables(space):
    space("import", save("age.jsonl", '["bo", 30]\n["ann", "007"]\n["cy", 5]\n'))
    query = "export", "--query", "age(Who, N), N > 6"
    assert space(*query) == "Who (column 1),N (column 2)\nann,007\nbo,30\n"
    assert space(*query, "--format", "jsonl") == '{"Who":"ann","N":"007"}\n{"Who":"bo","N":30}\n'


def test_real_pipes_carry_an_export_into_an_import(space):
    space("import", save("p.jsonl", '["Zoë", "12"]\n'))
    command, address = [sys.executable, "-P", "-m", "lemmalog"], ["--address", space.daemon.address]
    dump = subprocess.check_output([*command, "export", *address, "--space", space.name])
    subprocess.run([*command, "import", "/dev/stdin", *address, "--space", space.other().name], input=dump, check=True)
    assert space.other().ask("p(X, Y)") == {("Zoë", "12"): 1}


def test_more_than_a_message_holds_is_one_transaction(space):
    rows = [[number, f"{number:03}" + "x" * 900_000] for number in range(40)] + [[n, "y"] for n in range(20_000)]
    save("p.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    assert "line 2" in space("import", "p.jsonl", save("q.jsonl", "[1]\n[]\n"), "--bare", status=1)
    assert space("import", "p.jsonl") == "imported 20,040 rows of p (epoch 1)\n"
    space("export", "all.dump")
    space.other()("import", "all.dump")
    assert set(space.other().ask("p(X, Y)")) == set(map(tuple, rows))


@pytest.fixture
def answer(mem):
    mem.load("p", [(1, "007", 1, "12", 2**60 + 1)], confidence=0.5)
    mem.load("p", [(2**60 + 1, "b", 2.5, 12, 0.5)])
    return mem.query("p(Whole, Text, Real, Mixed, Wide)")


def test_data_frames_keep_every_value(answer):
    rows = [(*row, confidence) for row, confidence in weighed(answer).items()]
    pandas, polars = answer.to_pandas("Sure"), answer.to_polars("Sure")
    assert list(pandas.itertuples(index=False, name=None)) == polars.rows() == rows
    assert list(pandas.columns) == polars.columns == [*answer.columns, "Sure"]
    assert [str(pandas[name].dtype) for name in ("Whole", "Real", "Mixed")] == ["int64", "float64", "object"]
    assert list(map(str, polars.dtypes)) == ["Int64", "String", "Float64", "Object", "Object", "Float64"]


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_data_frame_has_the_shape_of_its_answer(answer, mem, library):
    goals = {"p(A, B, _, _, _)": (2, 2), "p(0, B, _, _, _)": (0, 1), "p(1, _, _, _, _)": (1, 0)}
    assert {goal: getattr(mem.query(goal), f"to_{library}")().shape for goal in goals} == goals
    with pytest.raises(lemmalog.UsageError, match="has a column `Text`"):
        getattr(answer, f"to_{library}")("Text")


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_missing_library_is_named(answer, library, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(lemmalog.UsageError, match=f"pip install {library}"):
        getattr(answer, f"to_{library}")()
