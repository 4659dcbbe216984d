"""The oracle is checked in its turn: against clingo, the conformance cases and the documentation's examples.

The last tests keep the random histories worth running.
"""

from collections import Counter
from itertools import pairwise
from random import Random

import clingo
import pytest
from oracle.cases import every_case
from oracle.evaluator import Undecided, evaluate, flatten, is_positive
from oracle.histories import History
from oracle.model import Space
from oracle.programs import Program
from oracle.strata import reads, strata
from oracle.syntax import ANY, Aggregate, Atom, Operation, Variable, find, names, parse_program


def spell(term, prefix="V"):
    """A term or literal in clingo's syntax, whose division truncates."""
    if isinstance(term, int):
        return f"({term})"
    if isinstance(term, Variable):
        return "_" if term == ANY else prefix + term.name
    if isinstance(term, Aggregate):
        return f"A{abs(hash(term))}"
    parts = [spell(part, prefix) for part in term.terms]
    if isinstance(term, Atom):
        return f"{'not ' * term.negated}{term.relation}({', '.join(parts)})"
    left, right = parts
    remainder = f"((({left} \\ {right}) + {right}) \\ {right})"
    if term.operator == "mod":
        return remainder
    if term.operator == "//":
        return f"(({left} - {remainder}) / {right})"
    plain = f"{left} {term.operator} {right}"
    return f"({plain})" if isinstance(term, Operation) else plain


def translate(clause, number):
    aggregates = find(Aggregate, clause.head)
    if not aggregates:
        return f"{spell(clause.head)} :- {', '.join(map(spell, clause.body)) or '#true'}."
    # One atom for each solution of the body holds its group, the arguments of the aggregates, and its variables.
    body = flatten(clause.body)
    group = [term for term in clause.head.terms if not find(Aggregate, term)]
    arguments = [term for aggregate in aggregates for term in aggregate.terms]
    variables = [Variable(name) for name in names(*body)]
    solution = Atom(f"solution{number}", (*group, *arguments, *variables))

    def member(prefix):
        keys = [spell(term) for term in group]
        return f"{solution.relation}({', '.join(keys + [spell(term, prefix) for term in arguments + variables])})"

    folds = []
    for aggregate in aggregates:
        terms = aggregate.terms if aggregate.function == "count" else (*aggregate.terms, *variables)
        element = f"{', '.join(spell(term, 'M') for term in terms)} : {member('M')}"
        folds.append(f"{spell(aggregate)} = #{aggregate.function} {{ {element} }}")
    return f"""
        {spell(solution)} :- {", ".join(map(spell, body))}.
        {spell(clause.head)} :- {member("V")}, {", ".join(folds)}."""


def ask_clingo(text, relations):
    control = clingo.Control(["--warn=none"])
    control.add("\n".join(translate(clause, number) for number, clause in enumerate(parse_program(text))))
    control.ground()
    with control.solve(yield_=True) as models:
        symbols = next(iter(models)).symbols(atoms=True)
    return {(s.name, tuple(argument.number for argument in s.arguments)) for s in symbols if s.name in relations}


@pytest.mark.parametrize("first_seed", range(0, 500, 100))
def test_agrees_with_clingo(first_seed):
    for seed in range(first_seed, first_seed + 100):
        program = Program(Random(seed), integers=True)
        text = "\n".join(program.rules + [program.fact() for _ in range(20)])
        space = Space().install("all", text)
        facts = {(relation, row) for relation, rows in evaluate(space.rules, space.facts).items() for row in rows}
        assert facts == ask_clingo(text, program.arities), f"seed {seed}:\n{text}"


@every_case
def test_gives_the_conformance_results(case):
    facts = {relation: dict.fromkeys(rows, 1.0) for relation, rows in case.all_facts.items()}
    try:
        relations = evaluate(case.rules, facts, budget=100_000)
    except Undecided:
        pytest.skip("too large for naive evaluation")
    assert {relation: set(relations.get(relation, ())) for relation in case.expect} == case.expect


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("p(X) :- X = 0.1 + 0.2. p(X) :- X = 7 / 2. p(X) :- X = 1 / 3 * 3.", [0.3, 3.5, 1]),
        ("p(X) :- X = 2 + 3 * 4 - 1 - 1. p(X) :- X = -7 // 2. p(X) :- X = (1 - 8) mod 3.", [12, -4, 2]),
        ('p(2.0). p(2). p("2"). p(a). p("a"). % p(3).', [2, "2", "a"]),
        ('q(4). q("4"). q(a). p(Y) :- q(X), 2 * Y + 1 = X.', [1.5]),
        ('q("007"). q(a). q(0). p(14 / X) :- q(X).', [2]),
        (
            "q(9223372036854775807). p(X + 1) :- q(X). p(X * X / X) :- q(X). p(X * 1.5) :- q(X).",
            [2**63 - 1, 1.5 * 2**63],
        ),
        ("q(1e308). p(X * 10) :- q(X).", []),
        ('q("10"). q(9). q(a). p(X) :- q(X), X > 9. p(X) :- q(X), X < b.', ["10", "a"]),
        ("q(a, 10). q(b, 10). q(c, 5). p(sum(X)) :- q(_, X). p(count(X)) :- q(_, X).", [25, 2]),
        ("q(1). q(2). q(a). p(avg(X)) :- q(X), X < 3. p(sum(X)) :- q(X). p(count(X)) :- r(X).", [1.5]),
        (
            'q(7). q("007"). q("7"). q(a). p(min(X)) :- q(X). p(max(X)) :- q(X), X > 0. p(max(X)) :- q(X).',
            [7, "7", "a"],
        ),
    ],
)
def test_values(text, values):
    rows = Space().install("all", text).query("p(X)")
    assert {repr(value) for (value,) in rows} == set(map(repr, values))


def test_confidences():
    rules = """
        path(X, Y) :- arc(X, Y). path(X, Z) :- path(X, Y), arc(Y, Z), !arc(Z, X).
        targets(count(Y)) :- arc(_, Y). total(sum(Y)) :- arc(_, Y)."""
    arcs = [("arc", (1, 2), +1, 0.5), ("arc", (2, 3), +1, 0.75), ("arc", (1, 3), +1, 0.25)]
    space = Space().install("all", rules).apply(arcs)
    assert space.query("path(X, Y)", {"X": 1}) == {(2,): 0.5, (3,): 0.375}
    assert space.query("targets(N)") == {(2,): 0.5}
    assert space.query("total(N)") == {(8,): 0.25}


def test_claims():
    space = Space().load("p", [(1,)], "a", 0.5).load("p", [(1.0,)], "b", 0.9).load("p", [(1,)], "b", 0.75)
    assert space.query("p(1)") == {(): 0.75}
    assert space.apply([("p", (1,), -1)], "b").query("p(1)") == {(): 0.5}
    assert space.install("batch", "p(1).").query("p(1)") == {(): 1.0}
    assert space.install("batch", "p(1).").uninstall("batch") == space
    assert space.install("batch", "p(1).").apply([("p", (1,), -1)]).query("p(1)") == {}


@pytest.fixture(scope="module")
def histories():
    return [History(seed) for seed in range(100)]


def test_most_derived_relations_gain_and_lose_rows(histories):
    total = gained = lost = 0
    for history in histories:
        for relation in history.program.derived:
            states = [
                space.relations.get(relation, {}).keys() - space.facts.get(relation, {}) for space in history.epochs
            ]
            total += 1
            gained += any(states)
            lost += any(before - after for before, after in pairwise(states))
    assert gained > 0.7 * total
    assert lost > 0.6 * total


def test_histories_take_every_kind_of_step(histories):
    steps = [step for history in histories for step in history.steps]
    assert {step.method for step in steps} == {"install", "uninstall", "load", "apply", "query", "subscribe", "close"}
    assert {step.refusal for step in steps} == {None, "DataError", "RuleError", "LimitError"}
    assert {option for step in steps for option in step.options} == {"source", "confidence", "bind", "since"}
    assert max(len(history.epochs) for history in histories) > 100


def test_recursions_of_every_kind_derive_rows(histories):
    kinds = Counter()
    for history in histories:
        space = history.epochs[-1]
        for component, _ in strata(tuple(space.rules)):
            heads = {rule.head.relation for rule in component}
            for rule in [rule for rule in component if reads(rule) & heads]:
                without = evaluate([other for other in space.rules if other is not rule], space.facts)
                if without.get(rule.head.relation, {}) != space.relations[rule.head.relation]:
                    loops = sum(atom.relation in heads for atom in rule.body if is_positive(atom))
                    kinds["linear" if loops == 1 else "non-linear"] += 1
                    kinds["mutual"] += len(heads) > 1
    assert min(kinds["linear"], kinds["non-linear"], kinds["mutual"]) >= 10
