"""`lemmalog repl`, with scripts and on a pseudo-terminal."""

import io
import itertools
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pexpect
import pytest
from click.testing import CliRunner

from lemmalog.cli import main
from lemmalog.repl import layout
from lemmalog.repl.history import History
from lemmalog.repl.state import Table

COMMAND = [sys.executable, "-P", "-m", "lemmalog", "repl"]
ORIGINAL = """\
# Who reports to whom
rule current(E,R,O) :- edge(E,R,O,VF,VT,_), now(T), VF =< T, T < VT.
rule above(X,Y) :- current(X,"boss",Y)
rule trans: above(X,Z) :- above(X,Y), above(Y,Z).
+ edge(ann, boss, bo, 0, MAX, 1) @0.9 #ep1 #ep2
+ edge(bo, boss, cy, 5, MAX, 1). @0.5
now 10
run
"""
_names = itertools.count()


@pytest.fixture(autouse=True)
def history(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("LEMMALOG_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path / ".lemmalog/repl_history"


@pytest.fixture
def memory(daemon):
    """The options for a new space of the daemon."""
    space = f"repl{next(_names)}"
    daemon.connect(space, bare=False).close()
    return ["--address", daemon.address, "--space", space, "--agent", "me"]


def piped(script, *options, status=0):
    stdin = io.BufferedReader(io.BytesIO(script.encode() if isinstance(script, str) else script))
    result = CliRunner().invoke(main, ["repl", *map(str, options or ["--scratch"])], stdin, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output.splitlines()


def after(setup, script, *options):
    """The replies to the second script."""
    lines = piped(f"{setup}\nlimit\n{script}", *options)
    return lines[lines.index("limit = none") + 1 :]


class Terminal:
    def __init__(self, *options):
        environment = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
        self.child = pexpect.spawn(COMMAND[0], [*COMMAND[1:], *options], env=environment, encoding="utf-8", timeout=60)
        self.child.delaybeforesend = None
        self.greeting = self.wait()

    def wait(self):
        """What was printed before the next prompt, which turns on bracketed paste when it is ready for keys."""
        self.child.expect_exact("\x1b[?2004h")
        return self.child.before.rpartition("\x1b[?2004l")[2]

    def type(self, keys):
        self.child.send(keys)
        return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", self.wait()).strip("\r\n").splitlines()

    def enter(self, line):
        return self.type(f"{line}\r")

    def leave(self):
        self.child.sendeof()
        self.child.expect(pexpect.EOF)
        assert self.child.wait() == 0


@pytest.fixture
def terminal():
    opened = []
    yield lambda *options: opened.append(Terminal(*options)) or opened[-1]
    for each in opened:
        each.child.close(force=True)


def test_the_manuals_script_gives_the_replies_that_it_shows(memory):
    [script] = re.findall(r"```text\n(.*?)```", (Path(__file__).parents[1] / "docs/repl.md").read_text(), re.DOTALL)
    replies = iter(piped(script, *memory))
    assert [line for line in re.findall("^#> (.*)", script, re.MULTILINE) if line not in replies] == []


def test_the_originals_commands(tmp_path):
    assert after(ORIGINAL, "? above(ann, Y)\n?? above(ann, cy).\n? above(cy, Y)\ndump edge\ndump current\nesc") == [
        "Y=bo [0.9]",
        "Y=cy [0.45]",
        "true [0.45]",
        "(no answers)",
        "edge(ann, boss, bo, 0, 9223372036854775807, 1) [0.9]  from ep1, ep2",
        "edge(bo, boss, cy, 5, 9223372036854775807, 1) [0.5]  from repl",
        "current(ann, boss, bo) [0.9]  from ep1, ep2",
        "current(bo, boss, cy) [0.5]  from repl",
        "(no escalations: this space is bare)",
    ]
    assert after(ORIGINAL, "why above(ann, cy)")[0] == 'above("ann", "cy")  [0.45]  via trans'
    assert after(ORIGINAL, "rm b0\nrm b2  # trans\nbatches")[2:] == ['b1: above(X,Y) :- current(X,"boss",Y).']
    answers = [line for line in after(ORIGINAL, "now 2\n? above(X, cy)\nnow 10\n? above(bo, Y)") if "warn" not in line]
    assert answers == ["now = 2", "(no answers)", "now = 10", "Y=cy [0.5]"]
    assert list(tmp_path.iterdir()) == []


def test_quotes_hide_syntax_and_sources_hold_a_fact_apart():
    atom = 'p("MAX @1 #x --> ; ? (", -2)'
    script = f'+ {atom} #a #"b c" # why\n- {atom} #a\ndump\nwhat if - {atom} ? p(X, _)\n- {atom}\n- {atom}\ndump'
    assert piped(script)[1:] == [
        f"still holds, by a rule or another source: {atom}",
        f"{atom}  from b c",
        "(no answers)",
        'lost answer: X="MAX @1 #x --> ; ? ("',
        f"no longer derived: {atom}",
        f"- {atom}",
        f"not found: {atom}",
        "(empty)",
    ]


def test_rules_and_goals_span_lines():
    script = """
    rule
      p(1). p(2).
    rule q(X)   # no stop.
      # nor here.
      :- p(X)
      , X >
      1
    lazy r(X) :- q(X)  % it is added after this
    ? r(X),
      p(X)
    relations
    """
    assert piped(script)[3:] == ["X=2", "p/1 stored=2", "q/1 stored=1", "r/1 stored=-"]


def test_the_memorys_commands(memory):
    def says(script):
        return "\n".join(piped(script, *memory))

    assert "escalation: conflict" in says("observe at=2020-01-01 Al B --boss--> Bo\nAl B --boss--> Cy")
    assert says("esc").startswith("conflict: Al B --boss-->")
    assert says('resolve wrong=yes "Al B" boss Bo\nesc').endswith("(no escalations)")
    assert says("end at=2021-01-01 Al B --boss--> Bo").startswith("ended=1")
    assert "to 2021-01-01T00:00:00Z  Al B --boss--> Bo [0.9]  (past; ep1 by me)" in says("history relation=boss Al B")
    asked = says("valid-at 2020-06-01\n? current(_, boss, X)\nwhy Al B --boss--> Bo\nvalid-at\n? current(_, boss, X)")
    assert re.search(r"X=Bo.*from ep1 by me.*\(no answers\)$", asked, re.DOTALL)
    assert "(no answers)" in says("known-at 2020-06-01\n? valid-at=2020-06-01 current(_, boss, X)")
    assert "Di Lo: x=1 is my tea" in says('remember speaker="Di Lo" x=1 is my tea\ncontext budget=99 tea')
    assert "new answer: X=Ed" in says("what if Di --boss--> Ed; rule b(X) :- current(_, boss, X) ? b(X)")
    assert "current(help, is, near) [0.9]  from ep" in says("help --is--> near\ndump\nexplain\nnow\nhelp why not")
    assert "cannot be listed whole" in piped("dump believed", *memory, status=1)[0]
    assert "would erase" in says("forget preview=yes Bo")
    assert "Bo" in says("history Al B")
    assert "Bo" not in says("forget Bo\nhistory Al B")


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("  ? p(X) q", "line 3, column 10: unexpected `q`"),
        ("rule a(X) :-\n  p(X),\n  p(X) q.", "line 5, column 8"),
        ("rule a(X) :- p(X),", "line 3"),
        ("+ p(Ann)", 'line 3, column 5: `Ann` is a variable. Fix: write "Ann"'),
        ("+ p(_)", "cannot have `_`"),
        ("+ p(1, 2)", "line 3"),
        ("+ p(1 / 0)", "has no value"),
        ("+ p(2) @7", "`@7` is neither a confidence nor a source"),
        ("- A --r--> B", "use `observe`, `end` or `retract`"),
        ("retract p(1)", "use `-`"),
        ("retrct A --r--> B", "write `retract`"),
        ("I --r--> B", "pronoun"),
        ("A --r--> B at=2020-01-01", "comes after the argument"),
        ("observe ts=1 A --r--> B", "no option `ts`"),
        ("a(X) :- p(X).", "put `rule` before"),
        ("p(2).", "put `+` before"),
        ("dmup", "write `dump`"),
        ("why", "needs an argument"),
        ("run fast", "takes no argument"),
        ("now soon", "not a time"),
        ("rm b9", "no batch `b9`"),
        ("what if + p(2)", "one `?` and a goal"),
        ("what if rm b0 ? p(X)", "cannot be supposed"),
        ("forget preview=maybe 1", "preview=yes"),
        ("limit -1", "not a number"),
    ],
)
def test_an_error_names_its_line_and_stops_the_script(command, complaint):
    _, error = piped(f"+ p(1)\n\n{command}\n\n+ p(3)", status=1)
    assert error.startswith("error: ")
    assert complaint in error


def test_keep_going_and_quit():
    assert piped("oops\n+ p(1)\nquit\n+ p(2)", "--scratch", "--keep-going", status=1)[1:] == ["+ p(1)"]


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")])
def test_files_as_editors_save_them(tmp_path, encoding, ending):
    first, second = tmp_path / "first", tmp_path / "second"
    first.write_bytes(ending.join(["+ p(é)", "rule q(X) :-", "  p(X)."]).encode(encoding))
    second.write_bytes(ending.join(["? q(X)", "oops"]).encode(encoding))
    *_, answer, error = piped("", "--scratch", first, second, status=1)
    assert answer == "X=é"
    assert error.startswith(f"error: {second}, line 2: ")


def test_unreadable_scripts_and_bad_options(tmp_path):
    assert "line 2: this is not UTF-8" in piped("run\n+ p(é)".encode("latin-1"), status=1)[-1]
    for wrong in ([tmp_path / "missing"], [tmp_path], ["-i"], ["--space", "mine"]):
        piped("", "--scratch", *wrong, status=2)


def test_control_characters_are_never_printed(memory):
    text = "a\x1b[2J\x9b\u202eb"
    script = f'+ p("{text}") #"{text}"\n? p(X)\ndump p\nwhy p("{text}")\nrule q("{text}"). # {text}\nbatches\n'
    script += f"remember tea {text}\ncontext tea\nexplain\nforget preview=yes {text}\n{text}"
    result = subprocess.run([*COMMAND, *memory], input=script, capture_output=True, text=True)
    assert (result.returncode, result.stderr.startswith("error: stdin, line 11")) == (1, True)
    assert result.stdout.count("\\u202e") >= 8
    assert not re.search("[\x1b\x9b\u202e]", result.stdout + result.stderr)


def test_a_pipe_is_answered_line_by_line_until_it_is_interrupted():
    with subprocess.Popen([*COMMAND, "--scratch"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as repl:
        repl.stdin.write(b"+ p(1)\n")
        assert repl.stdout.readline() == b"+ p(1)\n"
        repl.send_signal(signal.SIGINT)
        assert repl.wait(30) == 130


def test_tables_fit_the_window_in_cells():
    table = Table(["Name", "N"], [["東京" * 20, "5"], ["e\u0301\x9b", "1000"]])
    assert list(layout.table(table, 16)) == [
        "Name           N",
        "──────────  ────",
        "東京東京…      5",
        "e\u0301\\u009b     1000",
    ]


@pytest.mark.parametrize("command", ["forget Zoë Ray", "forget fact Al --knows--> Zoë Ray", "forget episode ep1"])
def test_a_script_that_forgets_cleans_the_history(memory, history, command):
    kept = History(history)
    for entry in ("Al --knows--> Zoë Ray", "? p(zoe_ray)", '? p("Zo\\u00eb Ray")', "? p(zoe_rayner)"):
        kept.add(entry)
    piped(f"Al --knows--> Zoë Ray\n{command}", *memory)
    assert history.read_text() == '"? p(zoe_rayner)"\n'


def test_editing_completion_tables_and_trees(terminal, history):
    repl = terminal("--scratch")
    assert repl.enter("rule path(X, Y)\r:- arc(X, Y).")[0].startswith("installed b0")
    assert repl.enter("rule path(X, Z) :- path(X, Y), arc(Y, Z)\r")[0].startswith("installed b1")
    assert repl.type('\x1b[200~+ arc(a, "東京") @0.5\n+ arc("東京", c)\noops\n+ arc(c, d)\x1b[201~\r')[-1:] == [
        "warning: the rest of the paste was not run"
    ]
    assert repl.type("+ arc(never\x03") == []
    repl.child.send("? pa\t")
    repl.child.expect_exact("th(")
    table = ["To    confidence", "────  ──────────", "c            0.5", "東京         0.5", "(2 rows)"]
    assert repl.enter("a, To)") == table
    repl.child.expect_exact("scratch>")
    repl.child.send("\x1b[A")
    repl.child.expect_exact("To)")
    assert repl.enter("") == table
    branches = [line.partition("(")[0] for line in repl.enter("why path(a, c)")]
    assert branches == ["path", "├─ path", "│  └─ arc", "└─ arc"]
    repl.child.send("lim\t")
    repl.child.expect_exact("it")
    assert repl.enter(" 1") == ["limit = 1"]
    assert repl.enter("? path(X, Y)")[-1] == "(2 more rows; `limit 0` shows all)"
    repl.leave()
    assert (history.stat().st_mode & 0o777, history.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert History(history).entries()[0] == "rule path(X, Y)\n:- arc(X, Y)."


def test_ctrl_c_cancels_a_call_and_the_space_goes_on(terminal, tmp_path, history):
    (script := tmp_path / "numbers").write_text("rule n(0). n(X + 1) :- n(X), X < 2000.")
    repl = terminal("--scratch", "--no-history", "-i", str(script))
    repl.child.send("\x1b[200~run\nrule slow(A) :- n(A), n(B), n(C), A * B * C mod 9973 > 9999.\x1b[201~\r")
    repl.child.expect_exact("up to date")
    assert repl.type("\x03")[-1] == "cancelled"
    assert repl.enter("? n(2000)") == ["true"]
    assert len(repl.enter("batches")) == 1
    repl.leave()
    assert not history.exists()


def test_forget_asks_first_and_leaves_no_trace_in_any_sessions_history(terminal, memory, history):
    repl, other = terminal(*memory), terminal(*memory)
    other.enter("Zoltan --likes--> tea")
    repl.enter("run")
    assert repl.enter("forget Zoltan")[0].startswith("would erase 1 facts")
    assert repl.enter("") == ["nothing was erased"]
    assert "tea" in repl.enter("history Zoltan")[0]
    repl.enter("forget Zoltan")
    assert repl.enter("y")[0].startswith("erased 1 facts")
    assert repl.enter("froget Zoltan")[0].startswith("error")
    assert other.enter("? current(S, R, O)") == ["(no answers)"]
    repl.enter("valid-at 2020-01-01")
    repl.child.expect_exact("valid-at 2020-01-01>")
    repl.leave()
    other.leave()
    assert History(history).entries() == ["run", "? current(S, R, O)", "valid-at 2020-01-01"]


def test_a_history_that_cannot_be_written_is_reported_once(terminal, history):
    history.mkdir(parents=True)
    repl = terminal("--scratch")
    assert [line.split()[0] for line in repl.enter("run") + repl.enter("run")] == ["warning:", "up", "up"]
    repl.leave()


def test_why_takes_a_fact_as_it_is_printed():
    setup = '+ owner("web-api", "Ann Lee") @0.5'
    assert after(setup, "why owner(web-api, Ann Lee) [0.5]") == after(setup, 'why owner("web-api", "Ann Lee")')
