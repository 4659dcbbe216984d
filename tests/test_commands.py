"""The commands on a space, each as a process of its own."""

import json
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pexpect
import pytest

import lemmalog
from lemmalog.names import BUILT_IN

COMMAND = [sys.executable, "-P", "-m", "lemmalog"]
RULES = "boss(X, Y) :- current(X, manager, Y). boss(X, Z) :- boss(X, Y), boss(Y, Z)."


@pytest.fixture
def space(daemon, monkeypatch, tmp_path):
    """The commands and the client that this gives share a new space."""
    with daemon.connect(tmp_path.name, bare=False) as mem:
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.setenv("LEMMALOG_ADDRESS", daemon.address)
        monkeypatch.setenv("LEMMALOG_SPACE", tmp_path.name)
        monkeypatch.setenv("LEMMALOG_AGENT", "ann")
        yield mem


def test_twenty_processes_start_one_daemon_and_every_fact_survives_a_restart(home, cli):
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(lambda number: cli("observe", f"task{number} --tag--> done"), range(20)))
    assert (home / ".lemmalog/daemon.sock.log").read_text().count('"listening"') == 1
    assert cli("stop") == "Stopped.\n"
    assert "no daemon answers" in cli("status", status=3)
    assert cli("count", "current(Task, tag, done)") == "20\n"


def test_a_data_folder_is_created_found_from_elsewhere_and_shown(home, cli, tmp_path):
    try:
        cli("observe", "--data", "~/new/mem", "Zoë --lives_in--> 東京", cwd=tmp_path)
        cli("stop", "--data", "new/mem", cwd=home)
        assert cli("query", "--data", "~/new/mem", "current(X, _, Y)", cwd="/") == "X=Zoë, Y=東京 [0.9]\n"
        assert f"Data: {home}/new/mem\n" in cli("status", "--data", "~/new/mem")
        assert list(tmp_path.iterdir()) == []
    finally:
        cli("stop", "--data", "~/new/mem")


def test_the_commands_of_the_original_keep_their_options(space, cli):
    assert "added=2" in cli("observe", "--facts", "Al --manager--> Bo\nBo --manager[0.5]--> Cy", "--ts", "100")
    [batch] = re.findall(r"installed (b\d+); backfill derived \+3 facts", cli("rules", "--rules", RULES))
    assert cli("query", "--goal", 'boss("Al", X)') == "X=Bo [0.9]\nX=Cy [0.45]\n"
    assert cli("why", "--fact", "boss(Bo, Cy)").splitlines()[1:] == [
        '  current("Bo", "manager", "Cy")  [0.5]  since 1970-01-01T00:01:40Z, from ep1 by ann'
    ]
    assert "Al --manager--> Bo" in cli("context", "--query", "Who manages Al?", "--budget", "100")
    assert "no longer derived: boss(Al, Cy)" in cli("retract", "--facts", "Bo --manager--> Cy")
    assert cli("dump", "--pred", "boss") == "boss(Al, Bo)\n"
    assert cli("batches") == f"{batch}: {RULES}\n"
    cli("rmrules", "--id", batch)
    assert space.batches() == []


def test_text_comes_from_standard_input_and_results_go_out_as_json(space, cli):
    observed = json.loads(cli("observe", "--json", input="\ufeffAl --pin--> 007\r\n\r\nAl --age--> 7\r\n"))
    assert (observed["added"], observed["dropped"]) == (2, [])
    answer = json.loads(cli("query", "-", "--json", "--bind", "S=Al", input="current(S, R, O)\n"))
    assert (answer["columns"], sorted(answer["rows"])) == (["R", "O"], [["age", 7], ["pin", "007"]])


def test_every_command_that_reads_prints_json(space, cli):
    space.observe("Al --manager--> Bo\nAl --manager--> Cy")
    space.install(RULES)
    fact = ["boss(Al, Bo)"]
    commands = {"why": fact, "why-not": ["boss(Bo, Al)"], "evidence": fact, "history": ["Al"], "context": ["Al"]}
    commands |= {"what-if": ["boss(X, Y)", "--facts", "Bo --manager--> Di"]}
    commands |= dict.fromkeys(["escalations", "batches", "schema", "dump", "changes", "explain", "spaces"], ())
    results = {name: json.loads(cli(name, *arguments, "--json").split("\n")[0]) for name, arguments in commands.items()}
    assert all(results.values())
    assert (results["evidence"], results["schema"]["relations"]["boss"]) == (["ep1"], {"arity": 2, "rows": 2})


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["query", "p(X"], 1, "line 1"),
        (["observe", "no arrow here"], 1, "dropped: line 1"),
        (["why", "Al --manager--> Nobody"], 1, "does not hold"),
        (["observe", "a --b--> c", "--ts", "soon"], 1, "ISO 8601"),
        (["query", "p(X)", "--bind", "X"], 2, "NAME=VALUE"),
        (["--space", "x", "query", "p(X)"], 2, "after its name"),
        (["querry", "p(X)"], 2, "Did you mean 'query'?"),
        (["count", "Al --manager--> Who"], 1, "a goal has no arrows"),
        (["query", "p(X)", "--goal", "p(Y)"], 2, "only once"),
        (["apply", '[["p", [1], 1]]', "--only-if", "q(1)"], 4, "q(1)"),
    ],
)
def test_exit_codes_tell_refusals_from_usage_and_conflicts(space, cli, arguments, status, said):
    assert said in cli(*arguments, status=status)


def test_reading_and_taking_back_make_no_space_but_the_default(home, cli):
    assert cli("query", "current(S, R, O)") == "(no answers)\n"
    cli("observe", "Al --manager--> Bo", "--space", "team")
    for command in (["count", "p(X)"], ["context", "Al"], ["watch", "p(X)"], ["export"], ["ui"], ["forget", "Al"]):
        refusal = cli(*command, "--space", "Teem", status=1, timeout=60)
        assert "there is no space 'Teem'. Fix: pass --space 'team'" in refusal
    assert "see `lemmalog spaces`" in cli("dump", "--space", "other", status=1)
    assert cli("spaces") == "default\nteam\n"


def test_stored_text_cannot_drive_the_terminal(space, cli):
    space.apply([("note", ("\x1b[2Jgone\nX=forged",), 1)])
    shown = cli("query", "note(X)")
    assert ("\x1b" in shown, shown.count("\n")) == (False, 1)


def test_watch_prints_a_snapshot_and_then_each_change(space):
    space.observe("Al --status--> idle")
    with subprocess.Popen([*COMMAND, "watch", "current(S, status, O)"], stdout=subprocess.PIPE, text=True) as watch:
        try:
            assert [watch.stdout.readline() for _ in range(2)][1] == "+ S=Al, O=idle [0.9]\n"
            epoch = space.observe("Al --status--> busy").epoch
            changes = [watch.stdout.readline().strip() for _ in range(3)]
            assert changes == [f"epoch={epoch}", "- S=Al, O=idle [0.9]", "+ S=Al, O=busy [0.9]"]
        finally:
            watch.send_signal(signal.SIGINT)
    assert watch.returncode == 0


def test_watch_tells_several_goals_apart(space):
    space.observe("Al --status--> idle")
    goals = ["current(S, status, O)", "current(S, R, idle)"]
    with subprocess.Popen([*COMMAND, "watch", *goals, "--bind", "S=Al"], stdout=subprocess.PIPE, text=True) as watch:
        lines = [watch.stdout.readline().strip() for _ in range(3)]
        watch.send_signal(signal.SIGINT)
    assert lines[1:] == [f"+ {goals[0]}: O=idle [0.9]", f"+ {goals[1]}: R=status [0.9]"]


def test_forget_asks_on_a_terminal_and_reaches_the_history_of_the_repl(space, cli, tmp_path):
    space.observe("Zed --phone--> 555-0100")
    history = tmp_path / ".lemmalog/repl_history"
    history.parent.mkdir()
    history.write_text('"history zed"\n"batches"\n')
    asking = pexpect.spawn(COMMAND[0], [*COMMAND[1:], "forget", "Zed"], encoding="utf-8")
    asking.expect("Erase it")
    asking.sendline("n")
    asking.expect(pexpect.EOF)
    assert (space.count("current(S, R, O)"), history.read_text().count("\n")) == (1, 2)
    cli("forget", "Zed")
    assert (space.count("current(S, R, O)"), history.read_text()) == (0, '"batches"\n')


def test_bash_completes_commands_and_options(cli):
    def complete(*words):
        typed = f"COMP_WORDS=(lemmalog {' '.join(words)}); COMP_CWORD={len(words)}"
        script = f'{cli("completion", "bash")}\n{typed}; _lemmalog_completion "$0"; echo "${{COMPREPLY[@]}}"'
        program = sys.executable.rpartition("/")[0] + "/lemmalog"
        return subprocess.run(["bash", "-c", script, program], capture_output=True, text=True).stdout.split()

    assert complete("wh") == ["why", "why-not", "what-if"]
    assert complete("query", "--val") == ["--valid-at"]


def test_clients_know_the_public_relations_of_the_prelude():
    with lemmalog.open() as mem:
        assert set(mem.relations()) == BUILT_IN
