"""The syntax tree. Nodes compare by what they say, not by where they stand."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from lemmalog.values import Value, spell


class Place(NamedTuple):
    line: int | None = None
    column: int | None = None


NOWHERE = Place()


class Relation(NamedTuple):
    name: str
    arity: int


NOW = Relation("now", 1)
VIOLATIONS = "violations of "
"""How the name starts of the relation that an integrity rule derives."""
TIMELINE = ("since", "until", "latest", "earliest")
"""The aggregates that together fold a group into spells."""
_LABEL = re.compile(r"(\w+)\s*:(?!-)")


@dataclass(frozen=True, slots=True)
class Variable:
    name: str
    at: Place = field(default=NOWHERE, compare=False)

    @staticmethod
    def numbered(number: int, kind: str = "") -> Variable:
        """A variable that no rule can name. Wildcards have no `kind`."""
        return Variable(f"?{kind}{number}")

    @property
    def anonymous(self) -> bool:
        return self.name[0] == "?"

    @property
    def wildcard(self) -> bool:
        return self.anonymous and self.name[1].isdigit()

    def __str__(self) -> str:
        return "_" if self.wildcard else self.name


@dataclass(frozen=True, slots=True)
class Constant:
    value: Value

    def __str__(self) -> str:
        return spell(self.value)


@dataclass(frozen=True, slots=True)
class Operation:
    operator: str
    left: Term
    right: Term

    def __str__(self) -> str:
        left, right = (f"({side})" if isinstance(side, Operation) else side for side in (self.left, self.right))
        return f"{left} {self.operator} {right}"


@dataclass(frozen=True, slots=True)
class Aggregate:
    function: str
    terms: tuple[Term, ...]

    def __str__(self) -> str:
        return f"{self.function}({', '.join(map(str, self.terms))})"


Term = Variable | Constant | Operation | Aggregate


@dataclass(frozen=True, slots=True)
class Atom:
    name: str
    terms: tuple[Term, ...]
    negated: bool = False
    at: Place = field(default=NOWHERE, compare=False)

    @property
    def relation(self) -> Relation:
        return Relation(self.name, len(self.terms))

    def __str__(self) -> str:
        return f"{'!' * self.negated}{self.name}({', '.join(map(str, self.terms))})"


@dataclass(frozen=True, slots=True)
class Comparison:
    operator: str
    terms: tuple[Term, ...]
    """The left side, then the right."""

    def __str__(self) -> str:
        return f" {self.operator} ".join(map(str, self.terms))


@dataclass(frozen=True, slots=True)
class Rule:
    """A clause. A goal is a rule whose head lists its columns."""

    head: Atom
    atoms: tuple[Atom, ...]
    comparisons: tuple[Comparison, ...]
    text: str
    """The clause as it was written, label included. Messages name a rule by this."""
    certain: bool = False
    """Whether its rows have confidence 1, whatever their premises have. A recursion with such a rule must only grow."""

    @property
    def label(self) -> str | None:
        return label[1] if (label := _LABEL.match(self.text)) else None

    @property
    def is_timeline(self) -> bool:
        return any(term.function in TIMELINE for term in self.aggregates)

    @property
    def positives(self) -> list[Atom]:
        return [atom for atom in self.atoms if not atom.negated]

    @property
    def aggregates(self) -> list[Aggregate]:
        return list(dict.fromkeys(term for term in walk(self.head.terms) if isinstance(term, Aggregate)))

    @property
    def is_integrity(self) -> bool:
        return self.head.name.startswith(VIOLATIONS)

    @property
    def is_fact(self) -> bool:
        return not (self.atoms or self.comparisons) and all(isinstance(term, Constant) for term in self.head.terms)

    def substitute(self, mapping: Mapping[Term, Term]) -> Rule:
        return Rule(
            replace(self.head, terms=substitute(self.head.terms, mapping)),
            tuple(replace(atom, terms=substitute(atom.terms, mapping)) for atom in self.atoms),
            tuple(replace(test, terms=substitute(test.terms, mapping)) for test in self.comparisons),
            self.text,
            self.certain,
        )


def equation(left: Term, right: Term) -> Comparison:
    return Comparison("=", (left, right))


def walk(terms: Iterable[Term]) -> Iterator[Term]:
    """The terms and everything inside them, from left to right."""
    for term in terms:
        yield term
        if isinstance(term, Operation):
            yield from walk((term.left, term.right))
        elif isinstance(term, Aggregate):
            yield from walk(term.terms)


def variables(terms: Iterable[Term]) -> list[Variable]:
    """The distinct variables in the terms, from left to right."""
    return list(dict.fromkeys(term for term in walk(terms) if isinstance(term, Variable)))


def terms_of(literals: Iterable[Atom | Comparison]) -> list[Term]:
    return [term for literal in literals for term in literal.terms]


def substitute(terms: Iterable[Term], mapping: Mapping[Term, Term]) -> tuple[Term, ...]:
    def replaced(term: Term) -> Term:
        if term in mapping:
            return mapping[term]
        if isinstance(term, Operation):
            return Operation(term.operator, replaced(term.left), replaced(term.right))
        if isinstance(term, Aggregate):
            return Aggregate(term.function, substitute(term.terms, mapping))
        return term

    return tuple(map(replaced, terms))
