"""The inspector, as a process: its guards and replies over HTTP, and its page in headless Chromium."""

import http.client
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from urllib.parse import urlencode, urlsplit

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from lemmalog import texts
from lemmalog.results import answer
from lemmalog.ui.answers import window

MARKUP = '<img src=x onerror=alert(1)>"), evil(X'
RULES = """
direct: reaches(A, B) :- current(A, depends_on, B).
indirect: reaches(A, C) :- reaches(A, B), current(B, depends_on, C).
fan_out(A, count(B)) :- reaches(A, B).
"""
expect.set_options(timeout=30_000)


class Inspector:
    def __init__(self, process):
        self.process, self.url = process, process.stdout.readline().strip()
        self.port, self.token = urlsplit(self.url).port, self.url.partition("#token=")[2]

    @contextmanager
    def request(self, path, method="GET", **headers):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, path, headers={"Authorization": f"Bearer {self.token}"} | headers)
            with connection.getresponse() as response:
                yield response

    def status(self, path, method="GET", **headers):
        with self.request(path, method, **headers) as response:
            return response.status

    def ask(self, view, **fields):
        with self.request(f"/api/{view}?{urlencode(fields)}") as response:
            return json.load(response)


@contextmanager
def inspect(daemon, space):
    """It must end quietly on Ctrl-C, having logged nothing."""
    command = [sys.executable, "-P", "-m", "lemmalog", "ui", "--address", daemon.address, "--space", space]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield Inspector(process)
        finally:
            process.send_signal(signal.SIGINT)
            output, log = process.communicate(timeout=30)
    assert (process.returncode, output, log.splitlines()[1:]) == (0, "", [])


@pytest.fixture(scope="module")
def memory(daemon):
    with daemon.connect("inspected", bare=False, agent="mapper", clock="2024-06-01") as mem:
        mem.install(RULES)
        mem.observe("shop --depends_on--> payments\npayments --depends_on[0.5]--> ledger")
        mem.observe("Alice --works_at--> Acme", ts="2021-03-01")
        mem.observe("Alice --works_at--> Gigant", ts="2023-01-01")
        mem.observe([(MARKUP, "manager", "Bob"), (MARKUP, "manager", "<b>Cy</b>")], speaker="<i>Eve</i>")
        mem.load("number", [(n,) for n in range(1200)])
        mem.load("odd", [(1, "a"), ("1", "b"), (2**63 - 2, "c"), ("x" * 5000, "d")])
        yield mem


@pytest.fixture(scope="module")
def ui(daemon, memory):
    with inspect(daemon, "inspected") as inspector:
        yield inspector


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield (browser := playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"]))
        browser.close()


@pytest.fixture
def page(browser):
    """No script may fail, and the page may break no rule of its own policy."""
    page, failures = browser.new_page(viewport={"width": 1400, "height": 900}), []
    page.on("pageerror", failures.append)
    page.on("dialog", failures.append)
    page.on("console", lambda said: "Failed to load" in said.text or failures.append(said.text))
    yield page
    page.close()
    assert failures == []


def visit(page, ui, **fields):
    page.goto(f"{ui.url}&{urlencode(fields)}")


def submit(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")


def updates(response):
    for line in response:
        yield from json.loads(line).get("updates", ())


def test_it_listens_on_loopback_only(ui):
    sockets = psutil.Process(ui.process.pid).net_connections()
    assert [each.laddr for each in sockets if each.status == "LISTEN"] == [("127.0.0.1", ui.port)]


def test_data_needs_the_token(ui):
    for view in ("overview", "feed", "query", "why", "entity", "episode", "escalations", "operators"):
        for offered in ("", "Bearer ", f"Bearer {ui.token[:-1]}", "Bearer é"):
            assert ui.status(f"/api/{view}?token={ui.token}", Authorization=offered) == 401
    assert ui.status("/api/overview") == ui.status("/", Authorization="") == 200


def test_the_host_is_checked(ui):
    for host in ("example.test", f"example.test:{ui.port}", "localhost.example.test", "localhost:1@example.test", ""):
        assert ui.status("/", Host=host) == ui.status("/api/overview", Host=host) == 403
    assert ui.status("/api/overview", Host="localhost:8000") == 200


def test_nothing_writes_and_only_the_page_is_served(ui, memory):
    epoch = memory.status()["epoch"]
    assert {ui.status("/api/query", method) for method in ("POST", "PUT", "DELETE", "PATCH", "OPTIONS")} == {405}
    assert {ui.status(path) for path in ("/api/observe", "/api/forget", "/server.py", "/../cli/ui.py")} == {404}
    assert ui.ask("query", goal="p(1) :- number(1).")["error"]["kind"] == "RuleError"
    assert memory.status()["epoch"] == epoch


def test_every_reply_has_a_strict_policy(ui):
    for path, method in (("/", "GET"), ("/api/overview", "GET"), ("/", "POST")):
        with ui.request(path, method) as response:
            policy = response.headers["Content-Security-Policy"]
            assert (policy.startswith("default-src 'none'"), "unsafe" in policy) == (True, False)
            assert response.headers["Referrer-Policy"] == "no-referrer"


def test_malformed_requests_are_refused_with_a_fix(ui):
    for view, fields in [
        ("query", {}),
        ("query", {"goal": "number(X)", "offset": "-1"}),
        ("query", {"goal": "number(X)", "valid_at": "yesterday"}),
        ("query", {"goal": "number(X)", "client": "x"}),
        ("why", {"fact": "number(X)", "bind": "[1]"}),
        ("why", {"fact": "number(X)", "bind": "{}"}),
        ("entity", {"name": '"\\ud800"'}),
        ("episode", {"name": "ep99"}),
    ]:
        assert ui.ask(view, **fields)["error"]["fix"]


def test_a_port_in_use_is_named(ui, daemon, cli):
    assert f"port {ui.port}" in cli("ui", "--address", daemon.address, "--port", ui.port, status=1)


def test_open_keeps_the_token_out_of_the_browsers_arguments(daemon, tmp_path):
    (browser := tmp_path / "browser").write_text(
        f'#!/bin/sh\necho "$1" > {tmp_path}/new; mv {tmp_path}/new {tmp_path}/url'
    )
    browser.chmod(0o700)
    daemon.connect("opened").close()
    command = [sys.executable, "-P", "-m", "lemmalog", "ui", "--address", daemon.address, "--space", "opened", "--open"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | {"BROWSER": str(browser)}) as ui:
        try:
            url = ui.stdout.readline().strip()
            while not (tmp_path / "url").exists():
                time.sleep(0.02)
            redirect = tmp_path / urlsplit((tmp_path / "url").read_text().strip()).path
            assert (url in redirect.read_text(), redirect.stat().st_mode & 0o077) == (True, 0)
        finally:
            ui.terminate()
    assert not redirect.exists()


def test_answers_are_in_the_order_of_the_other_commands():
    rows = [(a, b) for a in ("b", 2.5, "1", -1) for b in (3, "a", 1)]
    expected = texts.in_order(answer(rows, [1.0] * len(rows), ("X", "Y"), 0, (), ()))
    for start in range(len(rows) + 2):
        assert [rows[at] for at in window(rows, start, 4)] == [row for row, _ in expected[start : start + 4]]


def test_an_answer_is_explained_atom_by_atom(ui):
    goal = 'reaches(A, _), current(A, R, _), !odd(A, _), A \\= "x"'
    verdicts = ui.ask("why", fact=goal, bind=json.dumps({"A": '"shop"', "R": '"depends_on"'}))["verdicts"]
    assert [each["steps"][0]["row"] for each in verdicts] == [
        ['"shop"', '"payments"'],
        ['"shop"', '"depends_on"', '"payments"'],
    ]


def test_a_fact_may_have_bare_names(ui):
    [verdict] = ui.ask("why", fact="reaches(web-api, Ann Lee)")["verdicts"]
    assert verdict["row"] == ['"web-api"', '"Ann Lee"']


def test_every_relation_can_be_listed_and_proved(ui):
    for relation in ui.ask("overview")["relations"]:
        listed = ui.ask("query", goal=relation["goal"])
        for first in listed["rows"][:1]:
            bind = json.dumps(dict(zip(listed["columns"], first["row"], strict=True)))
            assert all(each["steps"] for each in ui.ask("why", fact=relation["goal"], bind=bind)["verdicts"])


def test_large_things_come_in_small_replies(daemon):
    with daemon.connect("large") as mem:
        mem.load("arc", [(n, n + 1) for n in range(25_000)])
        mem.install("reach(0). reach(Y) :- reach(X), arc(X, Y), Y < 3000.")
        with inspect(daemon, "large") as ui:
            with ui.request("/api/feed") as response:
                feed = updates(response)
                assert next(feed)["added"] == 28_000
                mem.apply([*(("arc", (n, "x"), +1) for n in range(5000, 105_000)), ("note", ("new",), +1)])
                burst = next(feed)
                assert (burst["added"], len(burst["events"])) == (100_001, 40)
                assert {event["relation"] for event in burst["events"]} == {"arc", "note"}
            while mem.status()["subscriptions"]:  # the page has gone
                time.sleep(0.05)
            steps = ui.ask("why", fact="reach(2999)")["verdicts"][0]["steps"]
            assert (len(steps) < 2100, any(step["cut"] for step in steps)) == (True, True)


def test_the_page_hides_its_token_and_needs_it(page, ui):
    requests = []
    page.on("request", requests.append)
    page.goto(ui.url.partition("#")[0])
    expect(page.get_by_role("alert")).to_contain_text("token is missing")
    visit(page, ui)
    expect(page.get_by_role("status")).to_have_text("Live")
    page.reload()
    expect(page.locator("#space")).to_have_text("inspected")
    assert not any(ui.token in text for text in (page.url, *(each.url.partition("#")[0] for each in requests)))
    assert {urlsplit(each.url).netloc for each in requests} == {f"127.0.0.1:{ui.port}"}


def test_markup_stays_text(page, ui):
    def check(selector):
        expect(page.locator(selector).first).to_contain_text("<img src=x")
        assert page.locator("img, i, bdi b, pre b, svg b").count() == 0

    visit(page, ui)
    check(".updates")
    page.get_by_role("link", name="Escalations 1").click()
    check("main h3")
    page.locator("main .why").first.click()
    page.get_by_role("button", name="Expand all").click()
    check("blockquote")
    expect(page.locator("blockquote")).to_contain_text("said by <i>Eve</i>")
    page.locator("main h3 a").click()
    check(".neighbours")
    expect(page.locator("tbody tr")).to_have_count(2)


def test_queries_page_travel_in_time_and_say_what_is_wrong(page, ui):
    visit(page, ui, view="query")
    submit(page, "Goal", 'current("Alice", works_at, Where)')
    expect(page.locator("td .value")).to_have_text(["Gigant"])
    submit(page, "Valid at", "2022-01-01")
    expect(page.locator("td .value")).to_have_text(["Acme"])
    page.locator("td .why").click()
    expect(page.locator(".verdict")).to_have_text("Holds")
    page.keyboard.press("Escape")
    page.locator("#relations").get_by_role("link", name="number").click()
    for button, first in (("Next", "50"), ("Last", "1150"), ("Previous", "1100"), ("First", "0")):
        page.get_by_role("button", name=button).click()
        expect(page.locator("td .value").first).to_have_text(first)
    submit(page, "Goal", "number(X")
    expect(page.get_by_role("alert")).to_contain_text("Fix:")


def test_values_keep_their_type_and_digits(page, ui):
    visit(page, ui, view="query", goal="odd(X, _)")
    expect(page.locator("td .value")).to_have_text(["1", "9223372036854775806", '"1"', '"' + "x" * 118 + "…"])
    for position, other in enumerate("acb"):
        page.locator("td .why").nth(position).click()
        expect(page.locator(".tree .value").nth(1)).to_have_text(other)
    page.locator("td .value").nth(2).click()
    expect(page.locator("main .fact")).to_have_text(['odd("1", b)'])


def test_a_proof_opens_down_to_its_episode_and_an_absence_says_what_failed(page, ui):
    visit(page, ui, why="fan_out(shop, 2)")
    page.locator("summary", has_text="payments depends_on ledger").click(position={"x": 5, "y": 10})
    for line in ("edge(payments", "observation(payments", "said in ep1 by mapper"):
        page.locator("summary", has_text=line).click(position={"x": 5, "y": 10})
    expect(page.locator("blockquote")).to_contain_text("payments --depends_on[0.5]--> ledger")
    page.get_by_role("button", name="Collapse all").click()
    expect(page.locator("summary:visible .fact")).to_have_text(["fan_out(shop, 2)"])
    submit(page, "Fact", "reaches(ledger, shop)")
    expect(page.locator(".verdict")).to_have_text("Does not hold")
    page.locator(".failed", has_text='current("ledger", "depends_on", "shop")').get_by_role("button").click()
    expect(page.get_by_text("never observed")).to_be_visible()


def test_an_entity_has_a_timeline_and_operators_have_plans(page, ui):
    visit(page, ui, view="entity")
    submit(page, "Name", "Alice")
    expect(page.locator(".status")).to_have_text(["current", "past"])
    page.locator(".pill", has_text="Gigant").click()
    expect(page.locator(".centre text")).to_have_text("Gigant")
    page.get_by_role("link", name="Operators").click()
    page.locator(".node", has_text="Fixpoint").click()
    expect(page.locator("tbody")).to_contain_text("Rule indirect")
    expect(page.locator(".graph .wire")).to_have_count(3)


def test_an_empty_bare_space_fills_up_and_outlasts_its_daemon(page, start_daemon):
    daemon = start_daemon("--workers", "1")
    with daemon.connect("bare") as mem, inspect(daemon, "bare") as ui:
        visit(page, ui, view="operators")
        expect(page.locator(".empty")).to_contain_text("No operators")
        page.get_by_role("link", name="Live feed").click()
        expect(page.locator(".empty")).to_contain_text("Nothing holds")
        mem.load("arc", [(1, 2)])
        expect(page.locator(".added .fact")).to_have_text(["arc(1, 2)"])
        daemon.kill()
        expect(page.get_by_role("status")).to_have_text("Waiting for the daemon")
        daemon.start()
        mem.apply([("arc", (1, 2), -1), ("arc", (2, 3), +1)])
        expect(page.locator(".line .fact")).to_have_text(["arc(1, 2)", "arc(2, 3)", "arc(1, 2)"])
        expect(page.get_by_role("status")).to_have_text("Live")
        submit(page, "Goal", "arc(2, Y)")
        expect(page.locator(".line .fact")).to_have_text(["Y = 3"])
        page.locator(".line .value").click()
        expect(page.locator(".pill text")).to_have_text(["2", "3"])
        page.go_back()
        expect(page.locator(".line .fact")).to_have_text(["Y = 3"])
        page.get_by_role("button", name="Pause").click()
        mem.load("arc", [(2, 4)])
        page.get_by_role("button", name="Resume").click()
        expect(page.locator(".added .fact")).to_have_text(["Y = 4"])
