"""A workload at one scale, kept in files for the processes that time it, and what such a process reports."""

import random
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import workloads
from harness import apart, megabytes

from lemmalog.language.parser import parse_program

LATEST = """
    latest(S, R, max(T)) :- said(S, R, _, T).
    current(S, R, O) :- latest(S, R, T), said(S, R, O, T).
"""


class Timing(NamedTuple):
    load: float
    digests: dict
    """For each derived relation, once the run is over."""
    update: float | None = None
    applied: int = 0
    """How many of the updates fitted in the time limit."""
    peak: float = 0
    """Megabytes above the loaded input, before the digests."""
    footprint: float = 0
    """The most megabytes that the process ever had."""


def digest(rows):
    """The number of rows, and a checksum that ignores their order."""
    return len(rows), sum(map(hash, rows))


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    folder: Path
    program: str
    updates: list
    observed: bool
    types: dict
    """The type of each column of each input."""
    facts: int
    footprint: float
    """The megabytes that it took to generate."""

    @classmethod
    def write(cls, name, workload, folder):
        folder.mkdir(parents=True, exist_ok=True)
        types = {relation: tuple(map(type, rows[0])) for relation, rows in workload.inputs.items()}
        for relation, rows in workload.inputs.items():
            if str in types[relation]:
                workloads.write_inputs({relation: rows}, folder)
            else:
                np.save(folder / f"{relation}.npy", np.array(rows, dtype=np.int64))
        facts = sum(map(len, workload.inputs.values()))
        return cls(
            name, folder, workload.program, workload.updates, workload.observed, types, facts, megabytes("VmHWM")
        )

    def read(self, relation):
        """An array of integers, or tuples if there is text."""
        types = self.types[relation]
        if str not in types:
            return np.load(self.folder / f"{relation}.npy")
        with (self.folder / f"{relation}.tsv").open() as lines:
            rows = [tuple(line[:-1].split("\t")) for line in lines]
        return (
            [tuple(kind(cell) for kind, cell in zip(types, row, strict=True)) for row in rows] if int in types else rows
        )

    def inputs(self):
        return {relation: self.read(relation) for relation in self.types}

    def facts_as_tuples(self):
        """Each input row, after the name of its relation."""
        for relation, rows in self.inputs().items():
            for row in map(tuple, rows.tolist()) if isinstance(rows, np.ndarray) else rows:
                yield relation, row

    def outputs(self):
        """The arity of each derived relation."""
        return dict(rule.head.relation for rule in parse_program(self.program) if not rule.is_fact)

    def plain_rules(self):
        """The rules for an engine without the prelude."""
        return [rule for rule in parse_program(LATEST * self.observed + self.program) if not rule.is_fact]


def _generate(name, seed, scale, folder):
    return Case.write(name, workloads.WORKLOADS[name](random.Random(seed), scale), folder)


@cache
def prepare(settings, name, scale):
    return apart(_generate, name, settings.seed, scale, settings.folder / f"{name}-{scale:g}")
