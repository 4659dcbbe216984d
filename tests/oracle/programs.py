"""Random programs and goals, as text.

Relations are drawn in layers. A rule may join relations of its own layer, but negates and aggregates only those of
lower ones, and bounds any value that it computes from its own layer. So every subset of the rules is stratified and
terminates, whatever the facts. Few values and few relations make joins, cycles and second derivations common.
"""

import json

from .bodies import COMPARISONS, Body, atom

NUMBERS = [-1, -3, 7, 0.5, 0.1, 0.2, 0.3, -1.5, 2.0, -0.0]
EXTREMES = [2**31, 2**53 + 1, 2**62, -(2**62) - 1, 2**63 - 1, -(2**63), 1e19, 1e308, 1e-20]
NUMERALS = ["1", "2", "01", "007", "2.0", "0.50", "-1", "+1e1"]
TEXTS = ["a", "b", "Ab", "", "2024-01-01", 'say "x"\n', "\u00e9", "e\u0301", "\uff5e", "\U0001f600"]
CONFIDENCES = [
    [1.0],
    [1.0],
    [1.0, 0.5, 0.25, 0.125],
    [1.0, 1.0, 1.0, 0.9, 0.5],
    [1.0, 0.9, 0.81, 0.8, 0.72, 0.3],
    [0.9999, 0.99, 0.7, 0.6, 0.42, 0.01],
]
TINY_CONFIDENCES = [1.0, 0.5, 1e-120, 1e-300]


class Program:
    """`integers=True` keeps to what clingo can check: small integers, and nothing that gives a fraction."""

    body_class = Body

    def __init__(self, random, integers=False):
        self.random = random
        self.integers = integers
        self.values = self.draw_values()
        self.confidences = TINY_CONFIDENCES if self.chance(0.06) else random.choice(CONFIDENCES)
        self.arities = {"e0": 2} | {f"e{i}": self.draw_arity() for i in range(1, random.randint(2, 4))}
        self.base = list(self.arities)
        self.rules = []
        for letter in "pqrs"[: random.choice([1, 2, 2, 3, 3, 4])]:
            lower = list(self.arities)
            layer = [f"{letter}{i}" for i in range(random.choice([1, 1, 1, 2, 2, 3]))]
            self.arities |= {relation: self.draw_arity() for relation in layer}
            recursive = self.chance(0.75 if len(layer) > 1 else 0.5)
            for relation in layer:
                self.rules += [self.rule(relation, lower, []) for _ in range(random.choice([1, 1, 1, 2]))]
                if recursive:
                    self.rules += [self.rule(relation, lower, layer) for _ in range(random.choice([1, 1, 2]))]
        self.derived = [relation for relation in self.arities if relation not in self.base]
        self.writable = self.base * 3 + [relation for relation in self.derived if self.chance(0.3)]

    def chance(self, probability):
        return self.random.random() < probability

    def draw_arity(self):
        return self.random.choices([0, 1, 2, 3], [1, 4, 10, 2])[0]

    def draw_values(self):
        size = self.random.choice([3, 3, 4, 4, 5, 6, 7])
        if self.integers:
            return list(range(-1, size - 1))
        everything = NUMBERS + EXTREMES + NUMERALS + TEXTS
        others = self.random.choice([[], [], [], NUMBERS, EXTREMES, NUMERALS, TEXTS, everything, everything])
        others = self.random.sample(others, self.random.randint(1, size - 1)) if others else []
        return list(range(size - len(others))) + others

    def value(self):
        return self.random.choice(self.values)

    def row(self, relation):
        return tuple(self.value() for _ in range(self.arities[relation]))

    def constant(self):
        value = self.value()
        if value in ("a", "b") and self.chance(0.5):
            return value
        return json.dumps(value, ensure_ascii=self.chance(0.5))

    def fact(self):
        relation = self.random.choice(self.writable)
        return atom(relation, [self.constant() for _ in range(self.arities[relation])]) + "."

    def rule(self, relation, lower, layer):
        """A rule that reads `lower`, and `layer` too unless that is empty."""
        body = self.body_class(self, lower, layer)
        arity = self.arities[relation]
        aggregates = arity and not layer and self.chance(0.25)
        head = body.add_shape(arity) if not aggregates and self.chance(0.55 if layer else 0.2) else None
        if head is None:
            body.add_atoms()
        body.add_conditions(0.5 if head else 1)
        head = body.aggregate_head(arity) if aggregates else head or body.head(arity)
        label = f"rule{self.random.randrange(10**6)}: " if self.chance(0.05) else ""
        return f"{label}{atom(relation, head)} :- {body.text()}."

    def goal(self):
        """A goal and its `bind`: one atom with any constants, `_` and repeats, or a whole body."""
        body = self.body_class(self, list(self.arities), [])
        bind = {}
        if self.chance(0.45):
            body.add_atom(self.random.choice(self.derived + body.lower))
        else:
            body.add_atoms()
            body.add_conditions(1)
            if body.joined and self.chance(0.1):
                body.literals.append(f"{body.variable()} {self.random.choice(COMPARISONS)} Given")
                bind["Given"] = self.value()
        if self.chance(0.4):
            bind |= {name: self.value() for name in body.joined if self.chance(0.5)}
        return body.text(), bind

    def whole(self, relation):
        """The goal that gives all of a relation."""
        return atom(relation, "ABC"[: self.arities[relation]])
