"""Naive evaluation: run every rule of a stratum over all rows, until nothing changes.

A relation is a dict from rows to confidences. A solution is a dict from variable names to values, paired with the
product of the confidences of the rows that gave it.
"""

import itertools
import math
from collections import defaultdict, namedtuple
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache

from .strata import strata
from .syntax import ANY, Aggregate, Atom, Comparison, Operation, Variable, find, names
from .values import FOREVER, Fault, compare, exact, fold, operate, rounded


class Undecided(Exception):
    """The oracle has no answer: it would take too long, or the documentation leaves it open."""


def evaluate(rules, facts, budget=math.inf):
    """All relations, given the base facts. `budget` bounds the number of partial solutions."""
    evaluator = Evaluator({name: dict(rows) for name, rows in facts.items()}, budget)
    for component, recursive in strata(tuple(rules)):
        while any([evaluator.run(rule) for rule in component]) and recursive:  # noqa: C419 (every rule must run)
            pass
    return evaluator.relations


def answer(body, bind, relations, budget=math.inf):
    """The rows of a goal, with their confidences."""
    free = columns(body, bind)
    rows = {}
    for solution, confidence in Evaluator(relations, budget).solutions(body, bind):
        improve(rows, tuple(solution[name] for name in free), confidence)
    return rows


def columns(body, bind):
    return [name for name in names(*body) if name not in bind]


def improve(rows, row, confidence):
    """Keep the greater confidence, and say whether that was news. One that has underflowed is still above 0."""
    confidence = max(confidence, math.ulp(0))
    news = confidence > rows.get(row, 0)
    if news:
        rows[row] = confidence
    return news


class Evaluator:
    def __init__(self, relations, budget):
        self.relations = relations
        self.budget = budget

    def run(self, rule):
        """Add what the rule derives, and say whether anything changed."""
        derivations = self.derivations(rule)
        rows = self.relations.setdefault(rule.head.relation, {})
        changed = False
        for row, confidence, _ in derivations:
            changed |= improve(rows, row, confidence)
        return changed

    def derivations(self, rule):
        """Triples of a row, its confidence, and the solutions that it rests on: one, or the members of its group."""
        functions = {aggregate.function for aggregate in find(Aggregate, rule.head)}
        derive = spells if "since" in functions else aggregated if functions else projected
        return derive(rule.head.terms, self.solutions(rule.body, {}))

    def solutions(self, body, bind):
        solutions = [(bind, 1.0)]
        for literal, unknown in schedule(body, frozenset(bind)):
            step = self.matcher(literal, unknown) if isinstance(literal, Atom) else comparer(literal, unknown)
            extended = []
            for solution, confidence in solutions:
                with suppress(Fault):
                    extended += [(solution | more, confidence * factor) for more, factor in step(solution)]
                if len(extended) > self.budget:
                    raise Undecided("too much work")
            self.budget -= len(extended)
            solutions = extended
            if not solutions:
                break
        return solutions

    def matcher(self, atom, unknown):
        """A function from a solution to the ways in which the atom extends it."""
        free = {i: term.name for i, term in enumerate(atom.terms) if getattr(term, "name", None) in unknown}
        fixed = [i for i, term in enumerate(atom.terms) if i not in free and term != ANY]
        index = defaultdict(list)
        for row, confidence in self.relations.get(atom.relation, {}).items():
            more = {name: row[i] for i, name in free.items()}
            if len(more) == len(free) or all(more[name] == row[i] for i, name in free.items()):
                index[tuple([row[i] for i in fixed])].append((more, confidence))

        def match(solution):
            found = index[tuple([value(atom.terms[i], solution) for i in fixed])]
            return keep_if(not found) if atom.negated else found

        return match


def comparer(comparison, unknown):
    """A function from a solution to the ways in which the comparison extends it."""
    left, right = comparison.terms
    if not unknown:
        return lambda solution: keep_if(compare(comparison.operator, value(left, solution), value(right, solution)))
    (name,) = unknown
    if Variable(name) in comparison.terms:
        other = right if left == Variable(name) else left
        return lambda solution: [({name: value(other, solution)}, 1.0)]
    return lambda solution: [({name: solve(left, right, name, solution)}, 1.0)]


def keep_if(condition):
    return [({}, 1.0)] if condition else []


@lru_cache(maxsize=256)
def schedule(body, given):
    """Put a body in an order that can be run: pairs of a literal and the variables that it binds."""
    pending = flatten(body)
    joined = set(names(*filter(is_positive, pending)))
    known, steps = set(given), []

    def urgency(literal):
        unknown = set(names(literal)) - known
        if not unknown:
            return 0
        if is_positive(literal):
            return 2 if unknown != set(names(literal)) else 3
        if isinstance(literal, Comparison) and literal.operator == "=" and len(unknown) == 1:
            if Variable(*unknown) in literal.terms and find(Variable, literal).count(Variable(*unknown)) == 1:
                return 1
            if not unknown & joined:
                return 4
        return math.inf

    while pending:
        literal = min(pending, key=urgency)
        if urgency(literal) == math.inf:
            raise ValueError(f"unsafe variable in {literal}")
        pending.remove(literal)
        steps.append((literal, set(names(literal)) - known))
        known.update(names(literal))
    return steps


def is_positive(literal):
    return isinstance(literal, Atom) and not literal.negated


def flatten(body):
    """Give each `_` and each expression in a positive atom a variable of its own."""
    fresh = (Variable(f"_{number}") for number in itertools.count())
    literals = []
    for literal in body:
        if is_positive(literal):
            terms = tuple(next(fresh) if term == ANY or isinstance(term, Operation) else term for term in literal.terms)
            pairs = zip(terms, literal.terms, strict=True)
            literals += [Comparison("=", pair) for pair in pairs if isinstance(pair[1], Operation)]
            literal = Atom(literal.relation, terms)
        literals.append(literal)
    return literals


def value(term, solution):
    if isinstance(term, Variable):
        return solution[term.name]
    if isinstance(term, Aggregate):
        return solution[term]
    if isinstance(term, Operation):
        operands = []
        return rounded(calculate(term, solution, operands), operands)
    return term


def calculate(term, solution, operands):
    """The exact result of an expression. Its operands are appended to the list."""
    if isinstance(term, Operation):
        return operate(term.operator, *(calculate(part, solution, operands) for part in term.terms))
    operands.append(exact(value(term, solution)))
    return operands[-1]


def solve(left, right, name, solution):
    """The root of an equation that is linear in `name`, found from two points of the line."""
    if any(isinstance(value(side, solution), str) for side in (left, right) if name not in names(side)):
        raise Fault  # The other side is arithmetic, and no number equals text, even a numeral.
    operands = []
    at_0, at_1 = (calculate(Operation("-", (left, right)), solution | {name: x}, operands) for x in (0, 1))
    root = rounded(Fraction(operate("/", at_0, at_0 - at_1)), operands)
    with suppress(Fault):
        if value(left, solution | {name: root}) == value(right, solution | {name: root}):
            return root
    raise Undecided("the rounded root does not satisfy its equation")


def projected(head, solutions):
    for solution, confidence in solutions:
        with suppress(Fault):
            yield tuple([value(term, solution) for term in head]), confidence, [solution]


def grouped(head, solutions):
    """For each group, triples of a solution, the arguments of each aggregate, and a confidence."""
    aggregates = find(Aggregate, *head)
    groups = defaultdict(list)
    for solution, confidence in solutions:
        with suppress(Fault):
            key = tuple(value(term, solution) for term in head if not find(Aggregate, term))
            arguments = [tuple(value(term, solution) for term in aggregate.terms) for aggregate in aggregates]
            groups[key].append((solution, arguments, confidence))
    return groups.values()


def aggregated(head, solutions):
    aggregates = find(Aggregate, *head)
    for members in grouped(head, solutions):
        solutions, arguments, confidences = zip(*members, strict=True)
        by_aggregate = dict(zip(aggregates, zip(*arguments, strict=True), strict=True))
        if all(aggregate.function == "count" for aggregate in aggregates):
            confidences = [best for counted in by_aggregate.values() for best in best_of_each(counted, confidences)]
        with suppress(Fault):
            results = {aggregate: fold(aggregate.function, values) for aggregate, values in by_aggregate.items()}
            yield tuple(value(term, solutions[0] | results) for term in head), min(confidences), solutions


def best_of_each(counted, confidences):
    best = {}
    for values, confidence in zip(counted, confidences, strict=True):
        improve(best, values, confidence)
    return best.values()


Moment = namedtuple("Moment", "at order ends value other confidence solution")


def spells(head, solutions):
    aggregates = find(Aggregate, *head)
    for group in grouped(head, solutions):
        moments = []
        for solution, arguments, confidence in group:
            parts = {"latest": (0,), "earliest": (0,)}
            parts |= {aggregate.function: own for aggregate, own in zip(aggregates, arguments, strict=True)}
            with suppress(Fault):
                at, order, ends, other = map(integer, parts["since"] + parts["until"] + parts["earliest"])
                moments.append(Moment(at, order, bool(ends), *parts["latest"], other, confidence, solution))
        if len({each[:2] for each in moments}) < len({each[:4] for each in moments}):
            raise Undecided("solutions that disagree have the same place in the order")

        held, states = None, {}
        for each in sorted(moments, key=lambda each: each[:2]):
            states[each.at] = held = each.value if not each.ends else None if each.value == held else held
        runs = [next(run) for _, run in itertools.groupby(states.items(), key=lambda state: state[1])]
        for (start, held), (stop, _) in itertools.pairwise([*runs, (FOREVER, None)]):
            if members := [
                each for each in moments if each.value == held and not each.ends and start <= each.at < stop
            ]:
                results = {"since": start, "until": stop, "latest": held, "earliest": min(m.other for m in members)}
                solution = members[0].solution | {aggregate: results[aggregate.function] for aggregate in aggregates}
                with suppress(Fault):
                    row = tuple(value(term, solution) for term in head)
                    yield row, max(each.confidence for each in members), [each.solution for each in members]


def integer(argument):
    if not isinstance(argument, int):
        raise Fault
    return argument
