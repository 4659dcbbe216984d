"""Runs rules backwards: from a fact to the solutions of the bodies that derive it."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from lemmalog.dataflow.closures import linearise
from lemmalog.dataflow.graph import Graph
from lemmalog.dataflow.kernels import inspection
from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.dataflow.kernels.budget import ExhaustedError
from lemmalog.dataflow.lowering import group_of, split_aggregates
from lemmalog.dataflow.slices import Question
from lemmalog.language.arithmetic import value_of
from lemmalog.language.inline import inline
from lemmalog.language.normal import normalize
from lemmalog.language.syntax import (
    NOW,
    Atom,
    Comparison,
    Constant,
    Operation,
    Relation,
    Rule,
    Term,
    Variable,
    equation,
    terms_of,
    variables,
)
from lemmalog.memory.facts import Fact
from lemmalog.space.readers import Reader
from lemmalog.space.space import Space
from lemmalog.values import INTEGERS, Row, Value

_FROM, _TO = Variable("?from"), Variable("?to")
_INTEGRAL = ("since", "earliest")


class Solution(NamedTuple):
    """Values for all variables of a body, but for the wildcards of its negations."""

    body: Rule
    values: dict[Term, Value]

    def literals(self) -> Iterator[tuple[Fact, bool]]:
        """The atoms, each with whether it is negated. A wildcard there is None."""
        for atom in self.body.atoms:
            row: Any = (term.value if isinstance(term, Constant) else self.values.get(term) for term in atom.terms)
            yield Fact(atom.name, tuple(row)), atom.negated

    def premises(self) -> list[Fact]:
        return [fact for fact, negated in self.literals() if not negated]


class Solutions:
    """They are decoded only on demand, since a fact may have millions of which one is needed."""

    def __init__(self, search: Search, values: Sequence[Value], rows: Any) -> None:
        self._search, self._values, self._rows = search, values, rows
        self.costs: list[int] = rows.exact_costs()

    def __getitem__(self, position: int) -> Solution:
        [row] = self._rows.rows(position, position + 1)
        return Solution(self._search.body, dict(zip(self._search.names, (*self._values, *row), strict=True)))

    def __iter__(self) -> Iterator[Solution]:
        return map(self.__getitem__, range(len(self.costs)))

    def costing(self, cost: int) -> Iterator[Solution]:
        return (self[position] for position, own in enumerate(self.costs) if own == cost)


class Search:
    """For the solutions of a body in normal form in which some terms have given values."""

    def __init__(self, body: Rule, terms: Sequence[Term], inlined: Mapping[str, Rule], most: int = 0) -> None:
        self.body = body
        given, tests = pin(terms)
        bound = variables(terms_of([*body.positives, *body.comparisons]))
        head = Atom("?solutions", tuple(variable for variable in bound if variable not in given))
        goal = replace(body, head=head, comparisons=(*body.comparisons, *tests))
        expanded = inline(goal, inlined)
        self.question = Question(goal if expanded is goal else normalize(expanded, given), given, most)
        self.names = (*given, *head.terms)

    def run(self, reader: Reader, values: Sequence[Value]) -> Solutions:
        return Solutions(self, values, reader.ask(self.question, values))


def pin(terms: Sequence[Term]) -> tuple[list[Variable], list[Comparison]]:
    """A parameter for each term, and the equations that tie those to it that are not the term itself."""
    given: list[Variable] = []
    tests = []
    for number, term in enumerate(terms):
        if isinstance(term, Variable) and term not in given:
            given.append(term)
        else:
            given.append(Variable.numbered(number, "p"))
            tests.append(equation(given[-1], term))
    return given, tests


def _is_integer(term: Term) -> Iterator[Comparison]:
    yield equation(term, Operation("//", term, Constant(1)))
    yield Comparison(">=", (term, Constant(INTEGERS[0])))
    yield Comparison("=<", (term, Constant(INTEGERS[-1])))


class Backward:
    """A rule, ready to be run from its head. With aggregates, `heads` finds a group, and `members` what is in it."""

    def __init__(self, rule: Rule, inlined: Mapping[str, Rule]) -> None:
        self.rule = rule
        self.body = normalize(rule, variables(rule.head.terms) if rule.head.name in inlined else ())
        self.copy = next(split_aggregates(self.body)) if rule.aggregates else self.body
        self.heads = Search(self.copy, self.copy.head.terms, inlined)
        self.stepwise = self.heads
        """For a relation that a reader derives. Of a transitive rule, it finds only the cuts before a last step."""
        is_plain = not any(isinstance(term, Operation) for term in terms_of(self.copy.comparisons))
        if is_plain and (linear := linearise(self.copy)):
            self.stepwise = Search(linear[0], self.copy.head.terms, inlined)
            self.stepwise.body = self.copy
        if rule.aggregates:
            body, terms = self.body, list(group_of(self.body))
            if rule.is_timeline:
                parts = {term.function: term.terms[0] for term in body.aggregates}
                during = Comparison(">=", (parts["since"], _FROM)), Comparison("<", (parts["since"], _TO))
                numbers = (part for term in body.aggregates if term.function in _INTEGRAL for part in term.terms)
                valid = (test for number in numbers for test in _is_integer(number))
                tests = (*body.comparisons, *during, *valid, equation(parts["until"], Constant(0)))
                body, terms = replace(body, comparisons=tests), [*terms, _FROM, _TO, parts.get("latest", Constant(0))]
            else:  # a fault in an argument takes the solution out of the group
                arguments = (part for term in body.aggregates for part in term.terms)
                body = replace(body, comparisons=(*body.comparisons, *(equation(part, part) for part in arguments)))
            self._members = Search(body, terms, inlined)

    def members(self, reader: Reader, group: Solution) -> Solutions:
        folded = [value_of(term, group.values) for term in self.copy.atoms[0].terms]
        return self._members.run(reader, folded[: len(self._members.question.given)])


def _rank(table: Arrangement, graph: Graph, row: Row) -> tuple[int, int] | None:
    """A closure runs on its steps, so a row that is one counts as derived when that was."""
    ranks = [graph.probe(inspection.state, table, row)]
    for steps in table.mirrors:
        if rank := graph.probe(inspection.state, steps, row):
            ranks.append(rank if steps.stratum is table.stratum else (rank[0], rank[1] + INTEGERS[0]))
    return min(filter(None, ranks), default=None)


class Derivations:
    """What holds up each fact, during one read."""

    def __init__(self, space: Space, reader: Reader) -> None:
        self.reader, self._space = reader, space
        self._prelude = space.catalog.prelude
        self._deadline = time.monotonic() + space.graph.budget.limits.seconds

    def rules(self, name: str) -> list[Backward]:
        if time.monotonic() > self._deadline:
            raise ExhaustedError("seconds")
        self.reader.expect(name)
        return self._backward(name, self._space.catalog.program.rules_for(name))

    def is_stored(self, name: str) -> bool:
        return not (name in self.reader.virtual or name in self._prelude.inlined or name == NOW.name)

    def rank(self, fact: Fact) -> tuple[int, int] | None:
        """The cost of a fact and, if it is stored, its stamp. None unless it holds."""
        relation = Relation(fact.relation, len(fact.row))
        if self.is_stored(fact.relation):
            table = self._space.graph.tables.get(relation)
            return _rank(table, self._space.graph, fact.row) if table else None
        if relation not in self.reader.notes:
            atom = Atom(relation.name, tuple(Variable(f"X{column}") for column in range(relation.arity)))
            self.reader.notes[relation] = Search(Rule(atom, (atom,), (), str(atom)), atom.terms, self._prelude.inlined)
        costs = self.reader.notes[relation].run(self.reader, fact.row).costs
        return (min(costs), 0) if costs else None

    def claims(self, fact: Fact) -> dict[Value, int]:
        """The cost at which each source claims a fact."""
        rows: Iterable[Sequence[Value]] = [fact.row]
        if past := self.reader.past.get(fact.relation):
            rules = self._backward(("past", fact.relation), past)
            rows = [each.premises()[0].row for rule in rules for each in rule.heads.run(self.reader, fact.row)]
        graph = self._space.graph
        table = graph.tables.get(Relation(fact.relation, len(fact.row)))
        if table is None or fact.relation == NOW.name:
            return {}
        found = (graph.probe(inspection.claims, table, tuple(row)) for row in rows)
        return {source: cost for claims in found for source, cost in claims.items()}

    def _backward(self, key: object, rules: Iterable[Rule]) -> list[Backward]:
        if key not in self.reader.notes:
            self.reader.notes[key] = [Backward(rule, self._prelude.inlined) for rule in rules]
        found: list[Backward] = self.reader.notes[key]
        return found
