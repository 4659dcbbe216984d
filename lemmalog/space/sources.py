"""The text of a batch, and what it says."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lemmalog.dataflow.lowering import lower
from lemmalog.language.inline import inline
from lemmalog.language.normal import normalize
from lemmalog.language.parser import parse_program
from lemmalog.language.syntax import NOW, Constant, Rule
from lemmalog.values import Row


class Unit(NamedTuple):
    """A rule, or the goal of a subscription, as the graph takes it."""

    head: str
    reads: Sequence[str]
    lowered: Sequence[Rule]
    lazy: bool = False


@dataclass
class Source:
    text: str
    lazy: bool
    rules: list[Rule]
    units: list[Unit]
    facts: list[tuple[str, Row]]

    @classmethod
    def parse(
        cls, text: str, lazy: bool, inlined: Mapping[str, Rule], check: Callable[[list[Rule]], object] | None = None
    ) -> Source:
        """`check` may refuse the clauses. An integrity rule is never lazy."""
        clauses = parse_program(text)
        if check:
            check(clauses)
        rules = [clause for clause in clauses if not clause.is_fact]
        facts = [
            (clause.head.name, tuple(term.value for term in clause.head.terms if isinstance(term, Constant)))
            for clause in clauses
            if clause.is_fact
        ]
        units = [
            Unit(rule.head.name, [atom.name for atom in rule.atoms], lower(rule), lazy and not rule.is_integrity)
            for rule in (normalize(inline(rule, inlined)) for rule in rules)
        ]
        return cls(text, lazy, rules, units, facts)

    def is_timed(self) -> bool:
        return any(NOW.name in unit.reads for unit in self.units)

    def has(self, text: str) -> bool:
        """Whether a rule of this text runs for it."""
        return any(rule.text == text for unit in self.units for rule in unit.lowered)
