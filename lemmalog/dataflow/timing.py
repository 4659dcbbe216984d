"""Rewrites a rule that only compares the time, so that a tick costs what it changes rather than what is stored.

The result is a *timer*: a rule with one atom, whose columns it compares with the parameters `EARLIER` and `LATER`.
kernels/timer.py runs it.
"""

from collections.abc import Iterator
from dataclasses import replace

from lemmalog.language import arithmetic
from lemmalog.language.normal import ZERO, linear
from lemmalog.language.syntax import (
    NOW,
    Atom,
    Comparison,
    Constant,
    Operation,
    Rule,
    Term,
    Variable,
    equation,
    terms_of,
    variables,
)

EARLIER, LATER = Variable("?earlier"), Variable("?later")
_MIRRORED = {"<": ">", "=<": ">=", ">": "<", ">=": "=<"}


def is_timer(rule: Rule) -> bool:
    return any(test.terms[0] in (EARLIER, LATER) for test in rule.comparisons)


def bounds(timer: Rule) -> Iterator[tuple[int, bool, bool]]:
    """For each bound: its column, whether it is a lower one, and whether it is passed only once it is exceeded."""
    for test in timer.comparisons:
        if test.terms[0] in (EARLIER, LATER):
            yield timer.atoms[0].terms.index(test.terms[1]), test.terms[0] == EARLIER, test.operator in (">", "=<")


def split_timer(rule: Rule) -> tuple[list[Rule], Rule] | None:
    """The rules for whatever else is in the body, and the timer. None if the rule has another use for the time."""
    clocks = [atom for atom in rule.atoms if atom.relation == NOW]
    if len(clocks) != 1 or clocks[0].negated or not isinstance(time := clocks[0].terms[0], Variable):
        return None
    atoms = tuple(atom for atom in rule.atoms if atom is not clocks[0])
    others = tuple(test for test in rule.comparisons if time not in variables(test.terms))
    solved = [_solve(test, time) for test in rule.comparisons if test not in others]
    limits = [limit for limit in solved if limit]
    if not limits or None in solved or time in variables(terms_of([rule.head, *atoms])):
        return None

    moments = dict.fromkeys(moment for _, moment in limits)
    columns: dict[Term, Term] = {moment: moment for moment in moments}
    # A side that overflows as it is written stays a fault, though it is only a part of the moment.
    sides = (side for test in rule.comparisons if test not in others for side in test.terms if side not in moments)
    sums = [side for side in sides if isinstance(side, Operation) and time not in variables([side])]
    others += tuple(equation(side, side) for side in sums)
    helpers = []
    if len(atoms) != 1 or atoms[0].negated or not all(moment in atoms[0].terms for moment in moments):
        computed = [moment for moment in moments if not isinstance(moment, Variable)]
        columns |= {moment: Variable.numbered(number, "m") for number, moment in enumerate(computed)}
        solutions = terms_of(atom for atom in atoms if rule.aggregates and not atom.negated)
        kept = variables([*rule.head.terms, *solutions, *(moment for moment in moments if moment not in computed)])
        name = f"{Atom('moments', (*kept, *computed))} if {', '.join(map(str, (*atoms, *others)))}"
        named: dict[Term, Term] = {moment: columns[moment] for moment in computed if isinstance(moment, Operation)}
        head = Atom(name, (*kept, *(named.get(moment, moment) for moment in computed)))
        helpers = [Rule(head, atoms, (*others, *(equation(named[moment], moment) for moment in named)), rule.text)]
        atoms, others = (Atom(name, (*kept, *(columns[moment] for moment in computed))),), ()
    tests = (Comparison(sign, (EARLIER if ">" in sign else LATER, columns[moment])) for sign, moment in limits)
    return helpers, replace(rule, atoms=atoms, comparisons=(*others, *tests))


def _solve(test: Comparison, time: Variable) -> tuple[str, Term] | None:
    """An operator and a moment, such that the test says `time operator moment`."""
    if test.operator not in _MIRRORED:
        return None
    for (side, other), operator in ((test.terms, test.operator), (test.terms[::-1], _MIRRORED[test.operator])):
        if side == time and time not in variables([other]):
            return operator, other
    line = linear(Operation("-", *test.terms), time)
    if line is None or variables([line[0]]):
        return None
    try:
        sign = arithmetic.compare(arithmetic.value_of(line[0], {}), 0)
    except arithmetic.NoResultError:
        return None
    # With an operand that is no integer, a moment beyond 64 bits is a float instead of a fault.
    half = Constant(0.5)
    moment = Operation("/", Operation("*", Operation("-", ZERO, line[1]), half), Operation("*", line[0], half))
    return (test.operator if sign > 0 else _MIRRORED[test.operator], moment) if sign else None
