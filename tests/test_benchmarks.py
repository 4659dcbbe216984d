"""The benchmarks' workloads give clingo's rows, and their report marks misses. Nothing here is timed."""

import random
from dataclasses import replace

import clingo_baseline
import drivers
import pytest
import report
import run
from cases import Case
from workloads import WORKLOADS


def after_updates(workload):
    inputs = {relation: set(rows) for relation, rows in workload.inputs.items()}
    for relation, row, weight in (change for changes in workload.updates for change in changes):
        (inputs[relation].add if weight > 0 else inputs[relation].remove)(row)
    return replace(workload, inputs={relation: list(rows) for relation, rows in inputs.items()})


@pytest.mark.parametrize("name", WORKLOADS)
def test_a_workload_ends_with_the_rows_that_clingo_derives(name, tmp_path):
    workload = WORKLOADS[name](random.Random(1), 0.002)
    ours = drivers.run(Case.write(name, workload, tmp_path / "before"), float("inf"))
    theirs = clingo_baseline.run(Case.write(name, after_updates(workload), tmp_path / "after"))
    assert ours.digests == theirs.digests
    assert all(size for size, _ in ours.digests.values())


def test_a_section_replaces_its_own_table_and_marks_misses(tmp_path):
    page, other = tmp_path / "page.md", "<!-- b -->\nkept\n<!-- /b -->\n"
    page.write_text(f"<!-- a -->\nold\n<!-- /a -->\n{other}")
    rows = [report.comparison("Time", "x", 3, 2), report.comparison("Rate", "y", 3, 2, at_least=True)]
    report.rewrite(page, "a", "\n".join(report.markdown(rows)))
    assert page.read_text() == (
        "<!-- a -->\n\n| Measure | Against | Ratio |\n|---|---|---|\n"
        f"| Time | x | **3.00 (misses 2)** |\n| Rate | y | 3.00 (target 2) |\n\n<!-- /a -->\n{other}"
    )
    assert [row["Verdict"] for row in report.verdicts(rows)] == ["MISSED", "met"]


def test_the_page_has_a_place_for_each_section():
    page = run.PAGE.read_text()
    for name in ("machine", *run.USUAL, *run.LONG):
        assert page.count(f"<!-- {name} -->") == page.count(f"<!-- /{name} -->") == 1
