"""The conformance cases give their expected rows, however their rules and facts arrive, and on any number of shards.

A recursion that counts up to a negated limit runs away while that limit is missing. So such a rule is present only
while its limits are complete. It then derives a subset of its final rows, and a `LimitError` is always a failure.
"""

from dataclasses import dataclass, field
from random import Random

import pytest
from oracle.cases import every_case
from oracle.strata import is_recursive, reads_whole, upstream
from oracle.syntax import Atom, Operation, find
from sharded import sharded


@pytest.fixture(params=[1, 2, 3], ids="{} shards".format)
def mem(request):
    with sharded(request.param) as mem:
        yield mem


@pytest.fixture
def some_mem(request):
    """For the slower tests: on one, two or three shards, as the test's name has it."""
    with sharded(Random(request.node.name).choice([1, 1, 2, 3])) as mem:
        yield mem


def limits_of(rule, rules):
    """The relations in which a missing row could make this rule run away."""
    if not find(Operation, rule.head, *rule.body) or not is_recursive(rule, rules):
        return set()
    inputs = upstream(rules, [rule.head.relation])
    return upstream(rules, {name for other in rules if other.head.relation in inputs for name in reads_whole(other)})


def check(mem, case, expect):
    atoms = [atom for rule in case.rules for atom in find(Atom, rule.head, *rule.body)]
    arities = {atom.relation: len(atom.terms) for atom in atoms}
    arities |= {relation: len(row) for relation, rows in case.all_facts.items() for row in rows}
    for relation, rows in expect.items():
        goal = f"{relation}({', '.join(f'X{i}' for i in range(arities.get(relation, 0)))})"
        answer = mem.query(goal)
        assert set(answer) == rows, goal
        assert list(answer.confidences) == [1.0] * len(rows), goal
        assert mem.count(goal) == len(rows), goal


@every_case
def test_facts_first(mem, case):
    for relation, rows in case.facts.items():
        mem.load(relation, rows)
    mem.install(case.program)
    check(mem, case, case.expect)


@every_case
def test_rules_first(mem, case):
    rules = case.rules
    limits = {name for rule in rules for name in limits_of(rule, rules)}
    for relation in sorted(limits & case.facts.keys()):
        mem.load(relation, case.facts[relation])
    mem.install(case.program)
    mem.apply([(relation, row, +1) for relation, rows in case.facts.items() if relation not in limits for row in rows])
    check(mem, case, case.expect)


@dataclass(eq=False)
class Piece:
    """Some rules or some facts, which come and go together."""

    rules: list = field(default_factory=list)
    facts: list = field(default_factory=list)  # (relation, row)
    limits: set = field(default_factory=set)

    def __post_init__(self):
        self.relations = {rule.head.relation for rule in self.rules} | {relation for relation, _ in self.facts}


def deal(items, hands, random):
    items = random.sample(items, len(items))
    return [items[i::hands] for i in range(min(hands, len(items)))]


def cut(case, batches, random):
    """Cut a case into pieces. A rule that has limits is a piece of its own."""
    rules = case.rules
    limits = {rule: limits_of(rule, rules) for rule in rules}
    pieces = [Piece(rules=[rule], limits=limits[rule]) for rule in rules if limits[rule]]
    pieces += [Piece(rules=hand) for hand in deal([rule for rule in rules if not limits[rule]], batches, random)]
    for relation, rows in case.all_facts.items():
        pieces += [Piece(facts=[(relation, row) for row in hand]) for hand in deal(rows, 4, random)]
    return pieces


class Feeder:
    """Adds and removes pieces, and with them whatever keeps the limits complete."""

    def __init__(self, mem, pieces, random):
        self.mem = mem
        self.pieces = pieces
        self.random = random
        self.present = {}  # piece -> the reply to adding it

    def add(self, piece):
        if piece in self.present:
            return
        for other in self.pieces:
            if other.relations & piece.limits:
                self.add(other)
        if piece.rules:
            self.present[piece] = self.mem.install("\n".join(rule.text for rule in piece.rules))
        elif self.random.random() < 0.5:
            self.present[piece] = self.mem.load(*piece.relations, [row for _, row in piece.facts])
        else:
            self.present[piece] = self.mem.apply([(*fact, +1) for fact in piece.facts])

    def remove(self, piece):
        if piece not in self.present:
            return
        for other in self.pieces:
            if other.limits & piece.relations:
                self.remove(other)
        reply = self.present.pop(piece)
        if piece.rules:
            self.mem.uninstall(reply)
        else:
            self.mem.apply([(*fact, -1) for fact in piece.facts])

    def complete(self, removable):
        """Add all that is absent in a random order, with some removals in between."""
        setbacks = len(removable) // 2 + 1
        while absent := [piece for piece in self.pieces if piece not in self.present]:
            self.add(self.random.choice(absent))
            candidates = [piece for piece in removable if piece in self.present]
            if setbacks and candidates and self.random.random() < 0.4:
                setbacks -= 1
                self.remove(self.random.choice(candidates))


def churn(feeder, case, removable):
    feeder.complete(removable)
    check(feeder.mem, case, case.expect)
    for share in (0.1, 0.5):
        for piece in feeder.random.sample(removable, min(len(removable), int(share * len(removable)) + 1)):
            feeder.remove(piece)
        feeder.complete(removable)
        check(feeder.mem, case, case.expect)


@every_case
def test_facts_in_pieces(some_mem, case):
    random = Random(case.name)
    feeder = Feeder(some_mem, cut(case, 1, random), random)
    for piece in feeder.pieces:
        if piece.rules and not piece.limits:
            feeder.add(piece)
    churn(feeder, case, [piece for piece in feeder.pieces if piece.facts])


@every_case
def test_rules_and_facts_in_pieces(some_mem, case):
    random = Random(case.name)
    feeder = Feeder(some_mem, cut(case, 6, random), random)
    churn(feeder, case, feeder.pieces)
    for piece in random.sample(feeder.pieces, len(feeder.pieces)):
        feeder.remove(piece)
    check(some_mem, case, {relation: set() for relation in case.expect})
