"""What a program says about the columns of its relations. Nothing is declared, so it is all read off the rules."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from lemmalog.language.syntax import NOW, Aggregate, Constant, Operation, Rule, Term, Variable, terms_of, walk

_Position = tuple[str, int]


@dataclass(slots=True)
class Column:
    names: list[str] = field(default_factory=list)
    """The variables that stand here, those of heads first."""
    constants: set[str] = field(default_factory=set)
    ordered: bool = False
    """Whether its values reach an ordering, arithmetic or an aggregate other than `count`."""


def describe(clauses: Sequence[Rule], goals: Sequence[Rule] = ()) -> dict[str, list[Column]]:
    """The columns of each relation that is mentioned. The arities must have been checked."""
    rules = [*clauses, *goals]
    relations: dict[str, list[Column]] = {}
    for atom in [clause.head for clause in clauses] + [atom for rule in rules for atom in rule.atoms]:
        columns = relations.setdefault(atom.name, [Column() for _ in atom.terms])
        for column, term in zip(columns, atom.terms, strict=True):
            if isinstance(term, Constant):
                column.constants.add(str(term.value))
            elif isinstance(term, Variable) and not term.anonymous:
                column.names.append(term.name)
    for name, index in _ordered(rules):
        relations[name][index].ordered = True
    relations.pop(NOW.name, None)
    return relations


def _ordered(rules: Sequence[Rule]) -> Iterator[_Position]:
    """Follows values backwards, from where they are ordered to the columns that they come from."""
    sources: dict[object, list[object]] = defaultdict(list)
    pending: list[object] = []
    positions: dict[object, _Position] = {}
    for number, rule in enumerate(rules):
        pending += [(number, variable) for variable in _operands(rule) if isinstance(variable, Variable)]
        for index, term in enumerate(rule.head.terms):
            sources[rule.head.name, index].append((number, term))
        for atom in rule.positives:
            for index, term in enumerate(atom.terms):
                positions[atom.name, index] = atom.name, index
                sources[number, term].append((atom.name, index))
        for left, right in (test.terms for test in rule.comparisons if test.operator == "="):
            sources[number, left].append((number, right))
            sources[number, right].append((number, left))
    while pending:
        node = pending.pop()
        pending += sources.pop(node, ())
        if node in positions:
            yield positions.pop(node)


def _operands(rule: Rule) -> Iterator[Term]:
    for test in rule.comparisons:
        if test.operator not in ("=", "\\="):
            yield from test.terms
    for term in walk(terms_of((rule.head, *rule.atoms, *rule.comparisons))):
        if isinstance(term, Operation):
            yield from (term.left, term.right)
        elif isinstance(term, Aggregate) and term.function != "count":
            yield from term.terms
