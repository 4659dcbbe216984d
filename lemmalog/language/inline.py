"""Relations that are never stored, because they need an argument to be given: their one rule is put in for each use."""

from collections.abc import Mapping
from dataclasses import replace

from lemmalog.errors import RuleError
from lemmalog.language.syntax import Atom, Rule, Term, Variable, terms_of, variables


def inline(rule: Rule, definitions: Mapping[str, Rule]) -> Rule:
    """The head of a definition is distinct variables, and it must derive each of its rows in only one way."""
    atoms: list[Atom] = []
    comparisons = list(rule.comparisons)
    for position, atom in enumerate(rule.atoms):
        if (definition := definitions.get(atom.name)) is None or len(atom.terms) != len(definition.head.terms):
            atoms.append(atom)
            continue
        if atom.negated:
            raise RuleError(
                f"`{atom.name}` cannot be negated", "use it in a rule of its own, and negate that", *atom.at
            )
        own = variables(terms_of([*definition.atoms, *definition.comparisons]))
        names: dict[Term, Term] = {term: Variable.numbered(number, f"i{position}_") for number, term in enumerate(own)}
        body = definition.substitute(names | dict(zip(definition.head.terms, atom.terms, strict=True)))
        atoms += body.atoms
        comparisons += body.comparisons
    return rule if tuple(atoms) == rule.atoms else replace(rule, atoms=tuple(atoms), comparisons=tuple(comparisons))
