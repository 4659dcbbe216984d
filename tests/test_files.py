"""Reading folders of facts, and writing results that read back."""

import csv
import random
from pathlib import Path

import pytest

from lemmalog.errors import DataError, LimitError
from lemmalog.language.parser import parse_program
from lemmalog.limits import MAX_TEXT
from lemmalog.tabular.columns import describe
from lemmalog.tabular.fields import to_values
from lemmalog.tabular.files import Headers, find_files, open_tables
from lemmalog.tabular.output import Result, sort_rows, write_file
from lemmalog.values import from_token

ONE = "q(X) :- p(X)."
TWO = "q(X) :- p(X, Y)."
NAMED = "q(Pet) :- p(Pet, Legs)."
ORDERED = "q(X) :- p(X, Y), Y > 0."
PETS = [("cat", 4), ("émeu", 2), ("bee", 6)]


class Folder:
    def __init__(self, path):
        self.path = path
        self.notes = []

    def write(self, name, content):
        (self.path / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def relations(self, program, header=None, header_in=(), verbatim=False):
        relations = describe(parse_program(program))
        files = find_files(self.path, relations, relations, self.notes.append)
        tables = open_tables(files, relations, Headers(header, header_in), self.notes.append)
        return {table.relation: list(table.rows(verbatim=verbatim)) for table in tables}

    def read(self, content, program=TWO, name="p.csv", **options):
        self.write(name, content)
        return self.relations(program, **options)["p"]


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


@pytest.mark.parametrize("name", ["p.csv", "P.TSV"])
@pytest.mark.parametrize(
    "content",
    [
        "cat,4\némeu,2\nbee,6",
        "cat\t4\r\némeu\t2\rbee\t6\n",
        "\ufeffcat;4\némeu;2\n\ufeffbee;6\n",
        "pet\tlegs\r\ncat\t4\r\némeu\t2\r\nbee\t6\r\n".encode("utf-16"),
        "\ncat,4\n\n  \némeu,2\n,\nbee,6\n,,,\n",
        '"cat","4"\n"émeu", "2"\n"bee",6\n',
        " cat , 4,\némeu\xa0,2 ,,\nbee,6,\n",
        "sep=|\nPET |Legs\ncat|4\némeu|2\nbee|6\n",
        "Pets of 2024\n\nPet;Legs\ncat;4\némeu;2\nbee;6\n",
        "Pets,\n,\nname,limbs\ncat,4\némeu,2\nbee,6\n",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(folder, content, name):
    assert folder.read(content, NAMED, name) == PETS


def test_no_spelling_is_lost(folder):
    rows = folder.read('1,007\n2,9.90\n3,2.5\n4,31/01/2024\n5," a, ""b""\r\nc "\n6,\n7,\'8\n')
    assert [value for _, value in rows] == ["007", "9.90", 2.5, "31/01/2024", ' a, "b"\nc ', "", "'8"]


@pytest.mark.parametrize(
    "odd", ["1", "-0", "+1", "01", "1_0", "\u0661", "1.0", "-2.5", "1e+20", str(2**63), "9" * 5000]
)
@pytest.mark.parametrize("usual", ["7", "word"])
def test_short_cuts_agree_with_from_token(usual, odd):
    assert repr(list(to_values([usual, odd]))) == repr([from_token(usual), from_token(odd)])


def test_the_arity_picks_the_separator(folder):
    assert folder.read("1,5;2,5\n3,5;4,5\n") == [("1,5", "2,5"), ("3,5", "4,5")]


@pytest.mark.parametrize(
    ("content", "program", "rows"),
    [
        ("src,dst\n1,2\n", TWO, [(1, 2)]),
        ("x,y\n1,2\n", TWO, [(1, 2)]),
        ("node1,node2\n1,2\n", TWO, [(1, 2)]),
        ("User ID,born\nu1,2024-01-31\n", TWO, [("u1", "2024-01-31")]),
        ("pet,legs\ncat,four\n", NAMED, [("cat", "four")]),
        ("pet,legs\n", NAMED, []),
        ("id\n1\n", ONE, [(1,)]),
    ],
)
def test_a_clear_header_is_skipped_and_pointed_out(folder, content, program, rows):
    assert folder.read(content, program) == rows
    assert "line 1" in folder.notes[0]
    assert "is read as a header" in folder.notes[0]


@pytest.mark.parametrize(
    "content",
    [
        "a,b\nb,c\n",
        "x,y\ny,z\n",
        "node1,node2\nnode2,node3\n",
        "root,n1\nn1,n2\n",
        "alice,n/a\nbob,3\nalice,4\n",
        "person1,manager\nperson2,manager\n",
        "1,name\n2,age\n",
    ],
)
def test_a_clear_fact_is_kept_without_a_word(folder, content):
    assert len(folder.read(content)) == content.count("\n")
    assert folder.notes == []


@pytest.mark.parametrize(
    ("content", "program"),
    [
        ("source,target\na,b\n", TWO),
        ("employee,person\ndog,animal\n", TWO),
        ("x,y\na,b\n", TWO),
        ("alice,absent\nbob,3\n", TWO),
        ("entry,exit\n1,2\n", TWO),
        ("name,2024\nbob,3\n", TWO),
        ("Mentor,Pupil\nann,bob\nbob,cy\n", TWO),
        (",mentor\n0,ann\n", TWO),
        ("word,frequency\nword,3\n", TWO),
        ("user\nadmin\n", "q(User) :- p(User)."),
        ("Our staff\n\nAnn\nBob\n", ONE),
    ],
)
def test_a_doubtful_first_row_needs_an_option(folder, content, program):
    with pytest.raises(DataError, match=r"p\.csv, line 1: .* could be a header or a fact.*--no-header"):
        folder.read(content, program)
    everything = folder.read(content, program, header=False)
    assert len(everything) == len([line for line in content.splitlines() if line])
    assert folder.read(content, program, header=True) == everything[1:]


def test_other_files_are_evidence(folder):
    program = "q(X) :- p(X, Y), r(X, Z)."
    assert folder.read("ann,tea\nbob,milk\n", program) == [("ann", "tea"), ("bob", "milk")]
    assert "`ann, tea` is read as a fact" in folder.notes.pop()

    folder.write("r.csv", "cy,1\nann,2\n")
    assert len(folder.relations(program)["p"]) == 2
    assert folder.notes == []

    folder.write("r.csv", "name,age\ncy,1\n")
    with pytest.raises(DataError, match="--header-in p"):
        folder.relations(program)
    assert folder.relations(program, header_in=["r"]) == {"p": [("ann", "tea"), ("bob", "milk")], "r": [("cy", 1)]}


def test_header_option_skips_a_title_too(folder):
    assert folder.read("Drinks\nwho,what\nann,tea\n", header=True) == [("ann", "tea")]


def test_columns_in_another_order_are_not_read_silently(folder):
    with pytest.raises(DataError, match="`legs` in column 1, but the program has it in column 2"):
        folder.read("legs,pet\n4,cat\n", NAMED)
    assert folder.read("legs,pet\n4,cat\n", NAMED, header=True) == [(4, "cat")]
    assert "read by position" in folder.notes[0]


@pytest.mark.parametrize(
    ("content", "program", "message"),
    [
        ("1,2\n" * 1200 + '3,"a\nb"\n\n4\n', TWO, "line 1204: `4` has 1 field, but `p` has arity 2"),
        ("1,2,3\n", TWO, "line 1: `1, 2, 3` has 3 fields"),
        ("a;b\nc;d\n", ONE, "line 1: `a, b` has 2 fields"),
        ("a,b\tc\td\ne,f\tg\th\n", TWO, "line 1: .* has 3 fields"),
        ('1,"a\nb"\n2,"open\n3,4\n', TWO, "line 3: a quote is not closed"),
        ("a;1,5\nb;2,5\n", TWO, "both commas and semicolons"),
        (b"1,a\n" * 5000 + b"2,caf\xe9\n", TWO, "line 5001: this is not UTF-8"),
        ("Report,\n1,2\n", TWO, "line 1: `Report` looks like a title"),
        ("```\nann\n```\n", ONE, "line 1: .* looks like a title"),
        ("Exported,2024-01-31\npet,legs\ncat,4\n", NAMED, "line 2: `pet, legs` looks like column names"),
        ("name,weight\n,kg\n" + "cat,4\n" * 5, TWO, "line 2: `, kg` looks like column names or units"),
        ("src,dst\n" + "1,2\n" * 900 + "src,dst\n3,4\n", TWO, "line 902: the header is repeated"),
        ("cat,4\nbee,6\nTotal,10\n\n", TWO, "line 3: `Total, 10` looks like a row of totals"),
        ("yes\n", "q() :- p().", "line 1: `p` has no columns"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_refusal_names_file_line_and_cause(folder, content, program, message):
    with pytest.raises(DataError, match=r"p\.csv.*" + message):
        folder.read(content, program)


def test_the_longest_text_is_read_and_a_longer_one_is_refused(folder):
    assert folder.read(f"1,{'a' * MAX_TEXT}\n") == [(1, "a" * MAX_TEXT)]
    with pytest.raises(LimitError, match="line 2"):
        folder.read(f"1,a\n2,{'a' * (MAX_TEXT + 1)}\n")


@pytest.mark.parametrize(
    "text",
    ["31/01/2024", "1/31/24", "31.01.2024", "2024-1-5", "31 Jan 2024", "1,200", "12,5", "(3.5)", "\u22123", "$5"],
)
def test_local_spellings_are_refused_only_where_they_would_be_ordered(folder, text):
    content = f'1,5\n2,"{text}"\n'
    with pytest.raises(DataError, match="line 2: the program orders or computes with column 2"):
        folder.read(content, ORDERED)
    assert folder.read(content, ORDERED, verbatim=True) == folder.read(content) == [(1, 5), (2, text)]


def test_spellings_that_order_well_are_accepted(folder):
    texts = ["2024-01-31", "2024-01-31T09:00", "007", "9.90", "1.2.3", "10.0.0.1", "may"]
    assert folder.read("".join(f"1,{text}\n" for text in texts), ORDERED) == [(1, text) for text in texts]


def test_ordering_is_traced_through_rules():
    program = "a(Z, K) :- p(K, X, N), Z = X. latest(K, max(D)) :- a(D, K). n(count(N) + 1) :- p(_, _, N)."
    assert [column.ordered for column in describe(parse_program(program))["p"]] == [False, True, False]


def test_unused_and_empty_files_are_pointed_out(folder):
    for name in ("other.csv", "p.dl", "updates.jsonl", "._p.csv"):
        folder.write(name, "1,2\n")
    assert folder.read("") == []
    assert [Path(note.split()[0]).name for note in folder.notes] == ["other.csv", "p.csv"]


@pytest.mark.parametrize(
    ("names", "program", "message"),
    [
        (["p.csv", "p.tsv"], TWO, "p.csv holds `p` too"),
        (["AB.csv"], "q(X) :- ab(X), aB(X).", "could hold `ab` or `aB`"),
        (["p.xlsx"], TWO, "save it as p.csv"),
        (["p.csv.txt"], TWO, "save it as p.csv"),
    ],
)
def test_a_file_is_never_picked_or_passed_over_by_chance(folder, names, program, message):
    for name in names:
        folder.write(name, "1,2\n")
    with pytest.raises(DataError, match=message):
        folder.relations(program)


def written(folder, rows, columns):
    write_file(folder.path, Result("p", "", columns, is_relation=True), rows, lambda _: None)
    return folder.relations(f"q() :- p({', '.join('_' * len(columns))}).")["p"]


@pytest.mark.parametrize("columns", [["X"], ["Name", ""]])
def test_written_files_read_back_and_hold_no_formula(folder, columns):
    rng = random.Random(1)
    pieces = [*"=+-@\"';,\\ \t\r\n\0\x1b\x85\ufeff.a", "7", "007", "name", "Total"]
    values = [7, -2.5, 1e20, "", *("".join(rng.choices(pieces, k=rng.randint(1, 4))) for _ in range(3000))]
    rows = [(value, *rng.choices(values, k=len(columns) - 1)) for value in values]
    assert written(folder, rows, columns) == rows
    assert folder.notes == []
    for separator in ",;":
        lines = (folder.path / "p.csv").read_text("utf-8").splitlines()
        for cell in (cell for row in csv.reader(lines, delimiter=separator) for cell in row):
            assert cell.isprintable()
            assert not cell.lstrip().startswith(("=", "+", "@"))
            if separator == "," and cell.startswith("-"):
                assert float(cell) <= 0


@pytest.mark.parametrize(("rows", "columns"), [([], ["X"]), ([], []), ([()], []), ([("name",), (1,)], ["Name"])])
def test_small_results_read_back(folder, rows, columns):
    assert written(folder, rows, columns) == rows


def test_rows_sort_numbers_before_text():
    rows = [("b", 1), (10, "a"), (2.5, 3), ("B", 1), (10, 2), ("007", 0)]
    sort_rows(rows)
    assert rows == [(2.5, 3), (10, 2), (10, "a"), ("007", 0), ("B", 1), ("b", 1)]
