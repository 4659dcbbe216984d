"""`lemmalog run`, as a user calls it."""

import os
import pty
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path

import pytest
from click.testing import CliRunner

from lemmalog.cli import main

CLOSURE = "path(X, Y) :- arc(X, Y).\npath(X, Z) :- path(X, Y), arc(Y, Z).\n"
PATHS = 'path(2, 10).\npath(2, "end").\npath(10, "end").\n'
JOB = ["job.dl", "--facts", "facts"]


@pytest.fixture(autouse=True)
def job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("facts").mkdir()
    write("job.dl", CLOSURE)
    write("facts/arc.tsv", "2\t10\n10\tend\n")


def write(name, text, encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))


def run(*arguments, status=0):
    result = CliRunner().invoke(main, ["run", *arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def start(*arguments, **streams):
    """A real process, whose bars have no delay."""
    code = "import lemmalog.cli.run; cli = lemmalog.cli; cli.run._DELAY = 0; cli.main()"
    return subprocess.Popen([sys.executable, "-c", code, "run", *arguments], **streams)


def test_derived_relations_are_printed_sorted():
    write("job.dl", CLOSURE + "loop(X) :- path(X, X). linked() :- arc(_, _).")
    result = run(*JOB)
    assert (result.stdout, result.stderr) == ("linked().\n# loop has no rows\n" + PATHS, "")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_program_may_hold_its_facts_and_be_saved_any_way(encoding):
    write("job.dl", f"# é\n{CLOSURE}arc(2, 10). arc(10, end).".replace("\n", "\r\n"), encoding)
    assert run("job.dl").stdout == PATHS


def test_queries_replace_the_relations_and_may_use_other_files():
    write("facts/Label.CSV", "2,two\n")
    result = run(*JOB, "--query", "path(X, Y), label(X, L)", "--query", "path(2,\n  10)", "--query", "path(10, 2)")
    assert result.stdout.splitlines() == [
        "?- path(X, Y), label(X, L)",
        'X = 2, Y = 10, L = "two"',
        'X = 2, Y = "end", L = "two"',
        "?- path(2, 10)",
        "true",
        "?- path(10, 2)",
        "false",
    ]


def test_header_options():
    write("facts/arc.tsv", "source\ttarget\na\tb\n")
    assert "could be a header or a fact" in run(*JOB, status=1).stderr
    assert run(*JOB, "--header").stdout == run(*JOB, "--header-in", "arc").stdout == 'path("a", "b").\n'
    assert run(*JOB, "--no-header").stdout == 'path("a", "b").\npath("source", "target").\n'


def test_warnings_faults_and_unused_files_go_to_stderr():
    write("job.dl", "next(Y + 1) :- arc(_, Y), !skipped(Y).")
    write("facts/skiped.csv", "10\n")
    result = run(*JOB)
    assert result.stdout == "next(11).\n"
    note, warning, fault = result.stderr.splitlines()
    assert note.startswith("Note: facts/skiped.csv is not used")
    assert warning.startswith("Warning: ")
    assert "skipped" in warning
    assert fault.startswith("Fault: ")
    assert '"end"' in fault


def test_out_reads_back():
    assert run(*JOB, "--out", "new/out").stdout == ""
    assert os.listdir("new/out") == ["path.csv"]
    assert Path("new/out/path.csv").read_text() == "X (column 1),Y (column 2)\n2,10\n2,end\n10,end\n"
    write("copy.dl", "copy(A, B) :- path(A, B).")
    result = run("copy.dl", "--facts", "new/out")
    assert (result.stdout, result.stderr) == (PATHS.replace("path", "copy"), "")


def test_out_numbers_the_queries():
    run(*JOB, "--out", "out", "--query", "path(2, To)")
    assert Path("out/query1.csv").read_text() == "To (column 1)\n10\nend\n"


@pytest.mark.parametrize("out", ["facts", "linked"])
def test_out_never_overwrites_an_input(out):
    Path("linked").mkdir()
    write("linked/path.csv", "7,8\n")
    Path("facts/path.csv").symlink_to("../linked/path.csv")
    assert "overwrite" in run(*JOB, "--out", out, status=1).stderr
    assert Path("facts/path.csv").read_text() == "7,8\n"


def test_text_cannot_drive_the_terminal():
    write("job.dl", "p(Y) :- arc(_, Y). q(Y + 1) :- arc(_, Y).")
    write("facts/arc.tsv", "1\t\x1b[2J\x9b\u202e\n")
    write("facts/\x1b[2J.csv", "")
    result = run(*JOB)
    assert result.stdout.startswith('p("\\u001b[2J\\u009b\\u202e").\n')
    assert "\\u001b[2J.csv" in result.stderr
    assert all(line.isprintable() for line in result.stderr.split("\n"))
    write("facts/arc.tsv", "\x1b[2J\n")
    assert "`\\u001b[2J` has 1 field" in run(*JOB, status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.dl"], "absent.dl: No such file"),
        (["facts"], "facts: Is a directory"),
        (["job.dl", "--facts", "absent"], "absent: No such file"),
        (["job.dl", "--facts", "job.dl"], "job.dl: Not a directory"),
        ([*JOB, "--out", "job.dl"], "job.dl: File exists"),
        ([*JOB, "--query", "path(X"], "goal `path(X`, line 1"),
        ([*JOB, "--query", "path(X)"], "`path` has arity 2"),
        ([*JOB, "--header-in", "ark"], "name one of: arc"),
    ],
)
def test_bad_arguments_are_explained(arguments, message):
    result = run(*arguments, status=1)
    assert message in result.stderr
    assert "Fix: " in result.stderr


@pytest.mark.parametrize("rule", ["p(X) :- arc(X Y).", "p(X) :- arc(X).", "p(Z) :- arc(X, Y)."])
def test_a_bad_rule_is_placed_in_its_file(rule):
    write("job.dl", CLOSURE + rule)
    assert "job.dl, line 3, column " in run(*JOB, status=1).stderr


def test_a_bad_row_far_down_prints_no_result():
    write("facts/arc.tsv", "1\t2\n" * 5000 + "3\n")
    result = run(*JOB, status=1)
    assert "facts/arc.tsv, line 5001: " in result.stderr
    assert result.stdout == ""


def test_a_closed_pipe_ends_the_job_quietly():
    write("facts/arc.tsv", "".join(f"{n}\t{n + 1}\n" for n in range(300)))
    with start(*JOB, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"path(0, 1).\n"
        process.stdout.close()
        assert process.stderr.read() == b""


def test_no_standard_output_is_refused():
    with start(*JOB, stderr=subprocess.PIPE, preexec_fn=lambda: os.close(1)) as process:
        assert process.stderr.read().startswith(b"Error: standard output is closed")


def test_no_bars_are_drawn_without_a_terminal():
    assert start(*JOB, stdout=subprocess.PIPE, stderr=subprocess.PIPE).communicate() == (PATHS.encode(), b"")
    assert start(*JOB, stdout=subprocess.PIPE, preexec_fn=lambda: os.close(2)).communicate()[0] == PATHS.encode()


def test_bars_are_drawn_on_a_terminal():
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    shown = b""
    with start(*JOB, stdout=subprocess.PIPE, stderr=terminal) as process, open(screen, "rb", buffering=0) as display:
        os.close(terminal)
        with suppress(OSError):
            while chunk := display.read(4096):
                shown += chunk
        assert process.stdout.read().decode() == PATHS
    for stage in (b"Reading arc.tsv", b"Deriving", b"Writing path"):
        assert stage in shown
