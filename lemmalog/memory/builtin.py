"""Loads the prelude: the rules in prelude/, which every space has unless it is bare."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

from lemmalog.dataflow.graph import Graph
from lemmalog.language.parser import parse_program
from lemmalog.language.syntax import Rule
from lemmalog.space.log import Log
from lemmalog.space.prelude import BARE, KNOWN_AT, STORED, Prelude
from lemmalog.space.sources import Source
from lemmalog.space.space import Space

_FOLDER = Path(__file__).with_name("prelude")
_WRITTEN_BY_MEMORY = {"observation": 9, "episode": 7, "_issued": 2, "_spelling": 2, "_accepted": 3}
_WRITTEN_BY_MEMORY |= {"_pending": 1, "_vector": 3}
_DECLARED = {"exclusive": 1, "multivalued": 1, "escalating": 1}


def new_space(
    graph: Graph,
    bare: bool,
    clock: int | None,
    epoch: int = 0,
    log: Log | None = None,
    progress: Callable[[int], object] | None = None,
) -> Space:
    """`graph` is new. `clock` is where a manual clock starts."""
    return Space(graph, epoch, log, time.time if clock is None else clock, progress, BARE if bare else prelude())


@cache
def prelude() -> Prelude:
    eager = Source.parse(_read("timeline", "policy", "aliases"), False, {})
    lazy = Source.parse(_read("canonical"), True, {})
    source = Source("", False, eager.rules + lazy.rules, eager.units + lazy.units, eager.facts)
    inlined = {rule.head.name: rule for rule in parse_program(_read("believed"))}
    past: dict[str, list[Rule]] = {}
    for rule in parse_program(_read("past")):
        atoms = tuple(replace(atom, name=atom.name.replace("_stored_", STORED)) for atom in rule.atoms)
        past.setdefault(rule.head.name, []).append(replace(rule, atoms=atoms))
    arities = dict(rule.head.relation for rule in (*source.rules, *inlined.values()))
    arities |= {name: len(row) for name, row in source.facts} | _WRITTEN_BY_MEMORY | _DECLARED | {KNOWN_AT: 1}
    sealed = frozenset([*_WRITTEN_BY_MEMORY, *inlined, *(name for name in arities if name[0] == "_")])
    return Prelude(source, inlined, past, arities, sealed, frozenset(_DECLARED))


def _read(*names: str) -> str:
    return "\n".join((_FOLDER / f"{name}.dl").read_text("utf-8") for name in names)
