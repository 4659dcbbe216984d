"""A space as an immutable value: the installed batches, and who claims which fact. A transaction gives a new one."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from .evaluator import answer, evaluate, improve
from .syntax import parse_goal, parse_program
from .values import normalise

AGENT = "agent"
BUDGET = 3_000  # partial solutions: a state that needs more would slow the random histories down


@dataclass(frozen=True)
class Space:
    batches: dict = field(default_factory=dict)  # name -> text
    claims: dict = field(default_factory=dict)  # (relation, row, source) -> confidence
    now: int | None = None
    lazy: frozenset = frozenset()  # names of batches

    def install(self, name, text, lazy=False):
        facts = [clause.head for clause in parse_program(text) if not clause.body]
        claims = {(fact.relation, fact.terms, ("batch", name)): 1.0 for fact in facts}
        return Space(
            self.batches | {name: text}, self.claims | claims, self.now, self.lazy | {name} if lazy else self.lazy
        )

    def uninstall(self, name):
        return Space(
            {other: text for other, text in self.batches.items() if other != name},
            {claim: confidence for claim, confidence in self.claims.items() if claim[2] != ("batch", name)},
            self.now,
            self.lazy - {name},
        )

    def set_clock(self, time):
        return replace(self, now=time)

    def load(self, relation, rows, source=None, confidence=1.0):
        return self.apply([(relation, row, +1, confidence) for row in rows], source)

    def apply(self, changes, source=None):
        claims = dict(self.claims)
        for relation, row, weight, *confidence in changes:
            row = tuple(map(normalise, row))
            if weight == +1:
                claims[relation, row, source or AGENT] = confidence[0] if confidence else 1.0
            elif source is not None:
                claims.pop((relation, row, source), None)
            else:
                claims = {claim: held for claim, held in claims.items() if claim[:2] != (relation, row)}
        return replace(self, claims=claims)

    @cached_property
    def rules(self):
        return [clause for text in self.batches.values() for clause in parse_program(text) if clause.body]

    @property
    def lazy_rules(self):
        return [clause for name in self.lazy for clause in parse_program(self.batches[name]) if clause.body]

    @cached_property
    def facts(self):
        facts = {}
        for (relation, row, _), confidence in self.claims.items():
            improve(facts.setdefault(relation, {}), row, confidence)
        return facts

    @cached_property
    def arities(self):
        """The arity of each relation that has rules or facts."""
        heads = {rule.head.relation: len(rule.head.terms) for rule in self.rules}
        return heads | {relation: len(row) for relation, row, _ in self.claims}

    @cached_property
    def relations(self):
        clock = {} if self.now is None else {"now": {(self.now,): 1.0}}
        return evaluate(self.rules, self.facts | clock, BUDGET)

    def query(self, goal, bind=None, valid_at=None):
        if valid_at is not None:
            return self.set_clock(valid_at).query(goal, bind)
        bind = {name: normalise(value) for name, value in (bind or {}).items()}
        return answer(parse_goal(goal), bind, self.relations, BUDGET)
