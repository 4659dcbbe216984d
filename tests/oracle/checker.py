"""Checks proofs, evidence and failed attempts against relations that the oracle has worked out."""

import itertools
import math
import re
from collections import Counter, defaultdict
from functools import cache

from .evaluator import Evaluator, answer, flatten, projected, value
from .replica import is_close
from .syntax import ANY, Aggregate, Atom, find, parse_goal, parse_program


def instance(rule, solution):
    """The atoms of a body with a solution put in, as triples of a relation, a row and whether it is negated."""
    atoms = [literal for literal in flatten(rule.body) if isinstance(literal, Atom)]
    return tuple(
        (atom.relation, tuple(None if term == ANY else value(term, solution) for term in atom.terms), atom.negated)
        for atom in atoms
    )


def stated(premises):
    return tuple((step.relation, step.row, step.kind == "absent") for step in premises)


class Checker:
    """`claims` maps a relation and a row to the confidence that each source gives it.

    The bodies of the `unbound` relations can be run only once their heads are given.
    """

    def __init__(self, rules, relations, claims, unbound=()):
        self.rules, self.relations, self.claims, self.unbound = rules, relations, claims, unbound
        self.all_derivations = cache(self.all_derivations)

    def all_derivations(self, rule):
        found = defaultdict(list)
        for row, confidence, solutions in Evaluator(self.relations, math.inf).derivations(rule):
            found[row].append((confidence, Counter(instance(rule, solution) for solution in solutions)))
        return found

    def derivations(self, rule, row):
        """Each is a confidence and the instances of the body that it rests on."""
        if rule.head.relation not in self.unbound:
            return self.all_derivations(rule).get(row, [])
        bind = {term.name: own for term, own in zip(rule.head.terms, row, strict=True)}
        solutions = Evaluator(self.relations, math.inf).solutions(rule.body, bind)
        derived = projected(rule.head.terms, solutions)
        return [(confidence, Counter([instance(rule, solution)])) for _, confidence, [solution] in derived]

    def rules_for(self, relation):
        return [rule for rule in self.rules if rule.head.relation == relation]

    def check_proof(self, proof, relation, row):
        if row not in self.relations.get(relation, ()):
            assert proof is None, f"a proof of what is absent: {proof}"
            return
        assert proof is not None, f"no proof of {relation}{row}"
        assert (proof.relation, proof.row) == (relation, row), proof
        steps = {}
        self.visit(proof, (), steps)
        assert {id(step) for step in proof.steps() if step.kind != "absent"} == set(map(id, steps.values())), proof

    def visit(self, step, above, seen):
        fact = step.relation, step.row
        if step.kind == "absent":  # the instance of the rule above shows that it is
            return
        assert fact not in above, f"{fact} is used in its own proof"
        if fact in seen:
            assert seen[fact] is step, f"{fact} has two objects"
            return
        seen[fact] = step
        self.check_step(step)
        for below in itertools.chain(step.premises, *step.members):
            self.visit(below, (*above, fact), seen)

    def check_step(self, step):
        best = self.relations.get(step.relation, {}).get(step.row)
        assert best, f"{step!r} is not a fact"
        assert is_close(step.confidence, best), f"the best confidence is {best}: {step}"
        assert (step.kind == "clock") == (step.relation == "now"), step
        if step.kind == "asserted":
            claims = self.claims[step.relation, step.row]
            confidences = [source.confidence for source in step.sources]
            assert sorted(source.name for source in step.sources) == sorted(claims), f"not {claims}: {step}"
            assert all(is_close(source.confidence, claims[source.name]) for source in step.sources), step
            assert confidences == sorted(confidences, reverse=True), step
            assert is_close(confidences[0], best), step
        elif step.kind != "clock":
            self.check_rule(step, best)

    def check_rule(self, step, best):
        [named] = parse_program(step.rule)
        same = [rule for rule in self.rules_for(step.relation) if (rule.head, rule.body) == (named.head, named.body)]
        assert step.label in [rule.label for rule in same], f"no such rule: {step}"
        assert step.kind == ("aggregate" if find(Aggregate, named.head) else "rule"), step
        members = Counter(map(stated, step.members or [step.premises]))
        found = [confidence for confidence, own in self.derivations(same[0], step.row) if own == members]
        assert found, f"not an instance of its rule, or not the whole group: {step}"
        assert is_close(best, found[0]), f"these premises give {found[0]}: {step}"

    def evidence(self, relation, row, settings=()):
        """The facts of `settings` are no evidence."""
        facts = [(relation, row)]
        for relation, row in facts:
            bodies = [own for rule in self.rules_for(relation) for _, own in self.derivations(rule, row)]
            used = {atom[:2] for body in itertools.chain(*bodies) for atom in body if not atom[2]}
            facts += [fact for fact in used.difference(facts) if fact[0] not in settings]
        return {source for fact in facts for source in self.claims.get(fact, ())}

    def check_absence(self, absence, relation, row):
        assert absence.holds == (row in self.relations.get(relation, ())), absence
        rules = [] if absence.holds else self.rules_for(relation)
        tried = [parse_program(attempt.rule)[0] for attempt in absence.attempts]
        assert {(rule.head, rule.body) for rule in tried} == {(rule.head, rule.body) for rule in rules}, absence
        for attempt, rule in zip(absence.attempts, tried, strict=True):
            assert self.can_meet(attempt.held), "what is said to hold does not"
            if attempt.reason.startswith(("the rule gives", "the aggregate")):
                assert find(Aggregate, rule.head), absence
            elif not attempt.reason.startswith("the head"):
                assert not self.can_meet([*attempt.held, attempt.failed]), "what is said to fail holds"

    def can_meet(self, literals):
        """Arithmetic that stood in an atom, and has no result, is shown as equal to `_`."""
        goal = ", ".join(re.sub("^_ = ", f"Any{number} = ", literal) for number, literal in enumerate(literals))
        return not goal or bool(answer(parse_goal(goal), {}, self.relations))
