"""The MCP server, driven over stdio by the SDK's client."""

import asyncio
import json
import os
import re
import subprocess
import sys
from contextlib import asynccontextmanager

import mcp
import pytest

import lemmalog

ARGUMENTS = ["-P", "-m", "lemmalog", "mcp"]
ORIGINAL = {
    "observe": ["facts"],
    "retract": ["facts"],
    "query": ["goal"],
    "query_deep": ["goal"],
    "why": ["fact"],
    "install_rules": ["rules"],
    "uninstall": ["id"],
    "what_if": ["goal"],
    "canonicalize": ["facts"],
    "context": ["query"],
} | {name: [] for name in ("batches", "dump", "changes", "save", "run")}
RULES = "boss(X, Y) :- current(X, manager, Y). boss(X, Z) :- boss(X, Y), boss(Y, Z)."


class Host:
    def __init__(self, client):
        self.client = client

    async def __call__(self, tool, fails=False, **arguments):
        result = await self.client.call_tool(f"lemmalog_{tool}", arguments)
        [content] = result.content
        assert result.is_error == fails, content.text
        return content.text


@asynccontextmanager
async def hosting(*options, **client_options):
    server = mcp.StdioServerParameters(command=sys.executable, args=[*ARGUMENTS, *options], env=dict(os.environ))
    async with mcp.Client(server, **client_options) as client:
        yield Host(client)


@pytest.fixture
def options(daemon, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    daemon.connect().close()  # waits for it
    return "--address", daemon.address, "--space", tmp_path.name


async def test_two_hosts_without_configuration_share_a_memory_that_outlives_them_and_the_daemon(home, cli):
    async with hosting() as one, hosting(mode="legacy") as other:
        hosts = [one, other] * 10
        await asyncio.gather(*(host("observe", facts=f"t{n} --tag--> done") for n, host in enumerate(hosts)))
        assert (await other("query", goal="current(T, tag, done)")).count("\n") == 19
        cli("stop")
        assert await one("query", goal="current(t19, tag, done)") == "true [0.9]"
        assert await one("save") == f"saved in {home}/.lemmalog/daemon.data"
    assert cli("count", "current(T, tag, done)") == "20\n"


async def test_a_client_of_the_first_protocol_gets_the_tools_of_the_original(options, monkeypatch):
    monkeypatch.setattr(mcp.client.session, "LATEST_HANDSHAKE_VERSION", "2024-11-05")
    async with hosting(*options, mode="legacy") as host:
        assert host.client.protocol_version == "2024-11-05"
        tools = {tool.name: tool.input_schema for tool in (await host.client.list_tools()).tools}
        assert {name: tools[f"lemmalog_{name}"].get("required", []) for name in ORIGINAL} == ORIGINAL

        assert (await host("observe", facts="Al --manager--> Bo\nBo --manager--> Cy", ts=100)).startswith(
            "added=2 updated=0 noop=0 escalations=0"
        )
        assert await host("install_rules", rules=RULES) == "installed b2; backfill derived +3 facts"
        assert await host("query", goal='boss("Al", Y)') == await host("query_deep", goal='boss("Al", Y)')
        assert "from ep1 by mcp" in await host("why", fact="boss(Al, Cy)")
        assert "new answer: Y=Di" in await host("what_if", facts="Cy --manager--> Di", goal='boss("Al", Y)')
        assert "conflicts: none" in await host("canonicalize", facts="Bob --alias_of--> Bo")
        assert "boss(Al, Cy)" in await host("context", query="Al's boss", budget_tokens=200)
        assert "no longer derived: boss(Al, Cy)" in await host("retract", facts="Bo --manager--> Cy")
        assert await host("dump", pred="boss") == "boss(Al, Bo)"
        assert "- boss(Al, Cy) [0.81]" in await host("changes", since=3)
        assert (await host("run")).startswith("+0 facts (clock ")
        assert await host("batches") == f"b2: {RULES}"
        assert await host("uninstall", id="b2") == "uninstalled b2"


async def test_the_further_tools_and_their_hints(options):
    async with hosting(*options) as host:
        hints = {tool.name[9:]: tool.annotations for tool in (await host.client.list_tools()).tools}
        destructive = {name for name, own in hints.items() if own.destructive_hint}
        writing = {name for name, own in hints.items() if not own.read_only_hint}
        assert destructive == {"retract", "forget", "resolve", "uninstall"}
        assert writing - destructive == {"observe", "remember", "end", "canonicalize", "install_rules"}

        await host("observe", facts='["Al --manager--> Bo", "Al --manager--> Cy"]', ts="2024-01-01")
        assert "conflict: Al --manager--> Bo" in await host("escalations")
        await host("resolve", subject="Al", relation="manager", keep='["Cy"]', ts="2024-02-01")
        await host("end", facts=["Al --manager--> Cy"], ts="2024-03-01")
        assert await host("query", goal="current(S, R, O)", valid_at="2024-02-15") == "S=Al, R=manager, O=Cy [0.9]"
        assert "does not hold" in await host("why_not", fact="Al --manager--> Cy")
        assert "2024-01-01T00:00:00Z to 2024-02-01T00:00:00Z  Al --manager--> Bo" in await host("history", entity="Al")
        await host("remember", text="Al keeps bees.")
        assert "episodes=4" in await host("schema")
        assert "would erase" in await host("forget", entity="Al", preview=True)
        assert "Al keeps bees" in await host("context", query="bees")
        await host("forget", entity="Al")
        assert "Al" not in await host("context", query="bees")


async def test_mistakes_come_back_with_their_corrections(options):
    async with hosting(*options) as host:
        await host("observe", facts="Alice --works_at--> Acme")
        assert 'put it in quotes: "Alice"' in await host("query", goal="current(Alice, works_at, Org)")
        assert "Did you mean works_at?" in await host("query", goal="current(X, work_at, Org)")
        assert "current(Subject, works_at, Object)" in await host("query", goal="works_at(X, Org)")
        assert 'but of "Alice"' in await host("history", entity="alice")
        assert "did you mean `current`" in await host("dump", pred="curent", fails=True)
        assert "column" in await host("install_rules", rules="p(X) :- q(Y).", fails=True)
        assert "dropped: line 1" in await host("observe", facts="Alice works at Acme", fails=True)


async def test_an_unknown_argument_is_refused_rather_than_ignored(options):
    async with hosting(*options) as host:
        await host("observe", facts="Al --likes--> tea")
        assert "[episode], [preview]" in await host("forget", entity="Al", dry_run=True, fails=True)
        assert "no argument `as_of`" in await host("query", goal="current(S, R, O)", as_of="2020-01-01", fails=True)
        assert "pass facts, [ts]" in await host("observe", facts="Bo --likes--> tea", timestamp=5, fails=True)
        assert await host("dump", unknown=None) == "current(Al, likes, tea)"


async def test_null_and_blank_mean_the_default_and_other_types_get_a_short_refusal(options):
    async with hosting(*options) as host:
        schemas = [tool.input_schema for tool in (await host.client.list_tools()).tools]
        assert "null" not in json.dumps(schemas)
        await host("observe", facts="Al --likes--> tea", ts=None)
        assert "Al --likes--> tea" in await host("context", query="Al", budget_tokens=None, since="")
        assert await host("what_if", goal="current(S, R, tea)", retract=None, offset=None) == "S=Al, R=likes [0.9]"
        assert "would erase" in await host("forget", entity="Al", fact="", episode="", preview="true")
        await host("forget", entity="Al", preview="", fails=True)
        assert await host("why", fails=True) == (
            "error: `fact` is missing. Fix: pass fact, [valid_at], [known_at], [offset]."
        )
        assert "pass an id such as ep3" in await host("forget", episode=1, fails=True)
        assert "not a time" in await host("changes", since="2024-01-01", fails=True)
        assert "Subject --relation--> Object" in await host("observe", facts=[{"subject": "Al"}], fails=True)


async def test_text_may_be_pasted_from_a_chat_or_from_a_reply(options):
    async with hosting(*options) as host:
        facts = "web-api --manager--> Ann Lee\nAnn Lee --manager--> Tom O'Brien\nf(a b) --calls--> g(os.path)"
        assert "dropped" not in await host("observe", facts=f"```text\n{facts}\n```")
        await host("install_rules", rules=f"```prolog\n{RULES}\n```")
        for goal in ("?- boss('web-api', 'Ann Lee').", '`boss("web-api", "Ann Lee")`'):
            assert await host("query", goal=goal) == "true [0.9]"
        printed = [line[2:] for line in (await host("changes")).split("\n") if line[0] == "+"]
        assert "boss(web-api, Ann Lee) [0.9]" in printed
        for fact in [*printed, *facts.split("\n")]:
            assert "from ep1" in await host("why", fact=fact)
        assert "erased 1 facts" in await host("forget", fact="current(web-api, manager, Ann Lee)")


async def test_names_that_read_as_arithmetic_and_writes_that_need_a_next_step_get_hints(options):
    async with hosting(*options) as host:
        await host("observe", facts="web-api --version--> 3.10\nweb-api --caused--> INC-7\nINC-7 --on--> 2024-01-05")
        for name in ("web-api", "3.10", "INC-7", "2024-01-05"):
            assert f'in quotes: "{name}"' in await host("query", goal=f"current(S, R, {name})")
        assert 'in quotes: "web-api"' in await host("install_rules", rules="p(V) :- current(web-api, version, V).")
        assert "hint" not in await host("install_rules", rules="n(2). n(9.50). q(N-1) :- n(N).")
        assert 'but of "INC-7"' in await host("end", facts="web-api --caused--> inc-7")
        assert "`exclusive(owner).`" in await host("observe", facts="db --owner--> Bob\ndb --owner--> Bo")
        await host("canonicalize", facts="Bob --alias_of--> Bo")
        assert "Forget each name" in await host("forget", entity="Bo")


async def test_pages_are_bounded_and_add_up_to_the_answer(options):
    with lemmalog.connect(options[1], options[3]) as mem:
        mem.load("n", [(number,) for number in range(450)])
        mem.load("long", [("x" * 100_000,)])
    async with hosting(*options) as host:
        rows, offset = [], "0"
        while offset:
            *page, last = (await host("query", goal="n(X)", offset=int(offset))).split("\n")
            offset = "".join(re.findall(r"offset=(\d+)", last))
            assert len(page) <= 200
            rows += page if offset else [*page, last]
        assert rows == [f"X={number}" for number in range(450)]
        assert len(await host("query", goal="long(X)")) < 1100
        assert "narrow it" in await host("query", goal="n(X), n(Y)", fails=True)


def test_standard_output_has_only_utf8_json_rpc_whatever_is_logged(options):
    hello = {"protocolVersion": "2024-11-05", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    calls = [("observe", {"facts": "Zoë --lives_in--> 東京"}), ("dump", {})]
    requests = [
        ("initialize", hello),
        *(("tools/call", {"name": f"lemmalog_{name}", "arguments": arguments}) for name, arguments in calls),
    ]
    command, environment = (
        [sys.executable, *ARGUMENTS, *options, "--log-level", "debug"],
        {"PYTHONIOENCODING": "cp1252"},
    )
    with subprocess.Popen(command, stdin=-1, stdout=-1, env=os.environ | environment) as server:
        for number, (method, params) in enumerate(requests):
            request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            server.stdin.write(json.dumps(request, ensure_ascii=False).encode() + b"\n")
            server.stdin.write(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}\n' * (number == 0))
            server.stdin.flush()
            reply = json.loads(server.stdout.readline().decode())
            assert reply["id"] == number
        assert server.communicate()[0] == b""
    assert reply["result"]["content"][0]["text"] == "current(Zoë, lives_in, 東京)"


async def test_the_skill_names_real_tools_and_its_examples_work(options, cli):
    skill = cli("skill")
    [facts], [rules] = (re.findall(rf"```{kind}\n(.*?)```", skill, re.DOTALL) for kind in ("text", "prolog"))
    async with hosting(*options) as host:
        assert set(re.findall(r"lemmalog_\w+", skill)) <= {tool.name for tool in (await host.client.list_tools()).tools}
        await host("observe", facts=facts)
        await host("install_rules", rules=rules)
        assert await host("query", goal="at_risk(S)") == "S=checkout [0.81]"
