"""Checks that a rule is safe, and brings it to a normal form that does not depend on the order of its body.

In normal form, body atoms hold only variables and constants, equations between those are substituted away, and
every variable outside the positive atoms stands alone on one side of an equation that computes it.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace

from lemmalog.errors import RuleError
from lemmalog.language.syntax import (
    Comparison,
    Constant,
    Operation,
    Rule,
    Term,
    Variable,
    equation,
    substitute,
    terms_of,
    variables,
)

ZERO, ONE = Constant(0), Constant(1)


def normalize(rule: Rule, given: Collection[Variable] = ()) -> Rule:
    """The rule in normal form, where the caller supplies the variables in `given`."""
    written = rule
    rule = _unify(_flatten(rule), given)
    bound = {*given, *variables(terms_of(rule.positives))}
    pending = sorted(rule.comparisons, key=str)
    solved: list[Comparison] = []
    while step := next(_assignments(pending, bound), None) or next(_solutions(pending, bound), None):
        original, variable, replacements = step
        pending.remove(original)
        bound.add(variable)
        solved += replacements
    in_negations = [term for term in variables(terms_of(rule.atoms)) if not term.wildcard]
    unbound = {*variables(rule.head.terms), *variables(terms_of(pending)), *in_negations} - bound
    if unbound:
        raise _unsafe(written, unbound)
    return replace(rule, comparisons=(*solved, *pending))


def _flatten(rule: Rule) -> Rule:
    """Name the arithmetic inside body atoms."""
    expressions = dict.fromkeys(term for term in terms_of(rule.atoms) if isinstance(term, Operation))
    names: dict[Term, Term] = {term: Variable.numbered(number, "t") for number, term in enumerate(expressions)}
    atoms = tuple(replace(atom, terms=substitute(atom.terms, names)) for atom in rule.atoms)
    equations = (equation(name, term) for term, name in names.items())
    return replace(rule, atoms=atoms, comparisons=(*rule.comparisons, *equations))


def _unify(rule: Rule, given: Collection[Variable]) -> Rule:
    """Substitute away `X = Y` and `X = 1`, so that they become index lookups."""
    for test in rule.comparisons:
        if test.operator == "=" and not any(isinstance(side, Operation) for side in test.terms):
            # Of two variables, the one with a name stays.
            for old, new in sorted((test.terms, test.terms[::-1]), key=lambda sides: str(sides[0]) != "_"):
                if isinstance(old, Variable) and old not in given and old != new:
                    rest = tuple(other for other in rule.comparisons if other is not test)
                    return _unify(replace(rule, comparisons=rest).substitute({old: new}), given)
    return rule


_Step = tuple[Comparison, Variable, list[Comparison]]


def _assignments(tests: list[Comparison], bound: set[Variable]) -> Iterator[_Step]:
    for test in tests:
        for target, source in (test.terms, test.terms[::-1]):
            ready = test.operator == "=" and bound.issuperset(variables([source]))
            if ready and isinstance(target, Variable) and target not in bound:
                yield test, target, [test]


def _solutions(tests: list[Comparison], bound: set[Variable]) -> Iterator[_Step]:
    for test in tests:
        unknowns = set(variables(test.terms)) - bound
        if test.operator != "=" or len(unknowns) != 1:
            continue
        unknown = unknowns.pop()
        line = linear(Operation("-", *test.terms), unknown)
        if line is None or line[0] == ZERO:
            continue
        slope, offset = line
        solution = Operation("/", Operation("-", ZERO, offset), slope)
        # Arithmetic gives a number, which never equals text: not even a numeral, from which the solution is found.
        bare = [side for side in test.terms if not isinstance(side, Operation) and side != unknown]
        numeric = [equation(side, Operation("+", side, ZERO)) for side in bare]
        yield test, unknown, [equation(unknown, solution), *numeric]


def linear(term: Term, unknown: Variable) -> tuple[Term, Term] | None:
    """A slope and an offset such that `term` is `slope * unknown + offset`, if there are any."""
    if unknown not in variables([term]):
        return ZERO, term
    if not isinstance(term, Operation):
        return ONE, ZERO
    left, right = linear(term.left, unknown), linear(term.right, unknown)
    if left is None or right is None:
        return None
    if term.operator in ("+", "-"):
        slope = ZERO if term.operator == "-" and left[0] == right[0] else Operation(term.operator, left[0], right[0])
        return slope, Operation(term.operator, left[1], right[1])
    if term.operator == "*" and left[0] == ZERO:
        left, right = right, left
    if term.operator in ("*", "/") and right[0] == ZERO:
        return Operation(term.operator, left[0], right[1]), Operation(term.operator, left[1], right[1])
    return None


def _unsafe(rule: Rule, unbound: set[Variable]) -> RuleError:
    in_body = variables(terms_of([*rule.atoms, *rule.comparisons]))
    variable = next(term for term in (*in_body, *variables(rule.head.terms)) if term in unbound)
    if variable.wildcard:
        return RuleError("`_` stands where a value is needed", "use a variable that an atom binds", *variable.at)
    if variable in variables(terms_of(rule.comparisons)):
        fix = f'use {variable} in a positive atom or a linear equation; if it is text, write "{variable}"'
    elif variable in in_body:
        fix = f"use {variable} in a positive atom too, or write `_` in the negation for any value"
    else:
        fix = f'use {variable} in an atom of the body; if it is text, write "{variable}"'
    return RuleError(f"nothing binds the variable {variable}", fix, *variable.at)
