"""The conformance cases, which are found through the environment. Without them, their tests are skipped."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from .syntax import parse_program


@dataclass(frozen=True)
class Case:
    name: str
    program: str
    facts: dict  # relation -> list of rows
    expect: dict  # relation -> set of rows

    @property
    def rules(self):
        return [clause for clause in parse_program(self.program) if clause.body]

    @property
    def all_facts(self):
        """The distinct rows of each relation, with those that are written in the program."""
        facts = {relation: list(rows) for relation, rows in self.facts.items()}
        for clause in parse_program(self.program):
            if not clause.body:
                facts.setdefault(clause.head.relation, []).append(clause.head.terms)
        return {relation: list(dict.fromkeys(rows)) for relation, rows in facts.items()}


def read_cases():
    folder = os.environ.get("LEMMALOG_CASES")
    if not folder:
        return [pytest.param(None, marks=pytest.mark.skip(reason="LEMMALOG_CASES is not set"))]
    cases = []
    with Path(folder, "conformance", "cases.jsonl").open(encoding="utf-8") as lines:
        for record in map(json.loads, lines):
            facts = {relation: list(map(tuple, rows)) for relation, rows in record["facts"].items()}
            expect = {relation: set(map(tuple, rows)) for relation, rows in record["expect"].items()}
            cases.append(pytest.param(Case(record["name"], record["program"], facts, expect), id=record["name"]))
    return cases


every_case = pytest.mark.parametrize("case", read_cases())
