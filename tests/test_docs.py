"""The examples in the documentation run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "protocol/SPEC.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language):
    found = [(page, re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)) for page in PAGES]
    return [pytest.param(block, id=page.name) for page, own in found for block in own]


@pytest.mark.parametrize("example", blocks("python"))
def test_python_examples_meet_their_own_assertions(example, daemon, monkeypatch):
    assert "assert " in example
    monkeypatch.setenv("LEMMALOG_ADDRESS", daemon.address)
    daemon.connect().close()  # waits for it
    exec(example, {})


def test_the_commands_print_what_their_page_shows(home, cli, monkeypatch):
    monkeypatch.setenv("LEMMALOG_AGENT", "ann")
    steps = re.findall(r"^\$ lemmalog (.*)\n((?:[^$`].*\n)*)", (ROOT / "docs/commands.md").read_text(), re.MULTILINE)
    assert steps
    assert [(command, cli(*shlex.split(command))) for command, _ in steps] == steps


def test_the_first_commands_of_the_readme_recall_a_fact(home, cli):
    commands = re.findall(r"^lemmalog (?!ui)(.*)", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert "Ann --manager--> Bob" in [cli(*shlex.split(command, comments=True)) for command in commands][-1]


@pytest.mark.parametrize("example", blocks("prolog"))
def test_rules_install(example, mem):
    assert mem.install(example).epoch == 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_pages_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        text = (page.parent / (path or page.name)).read_text(errors="replace")  # which may be a picture
        headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        assert anchor in ["", *(re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings)]
