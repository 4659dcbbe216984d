"""Random bodies and heads, as text.

`lower` are the relations that a body may read in any way. `layer` are those that may depend on the head: a body only
joins them, and then bounds every value that it computes, so that the recursion ends.
"""

COMPARISONS = ["<", "=<", "<=", ">", ">=", "\\=", "!=", "\\=", "!="]

# Shapes that random bodies would seldom hit: the head's variables, then each atom's. Brackets mark the own layer.
JOINS = ["XZ XY YZ", "XY XY YZ ZX", "XYZ XY YZ ZX", "XZ XY YZ ZW WX", "XY X Y", "XY XY YX", "X XY XZ"]
RECURSIONS = [
    "XZ [XY] YZ",
    "XZ XY [YZ]",
    "XZ [XY] [YZ]",
    "XZ [XY] [YZ]",
    "XW [XY] [YZ] [ZW]",
    "XY ZX [ZW] WY",
    "XY [YX]",
    "XY [XY]",
    "XY [XZ] [ZY] YX",
    "Y [X] XY",
    "Y [X] [XY]",
    "Z [X] [Y] XYZ",
    "XZW [XYW] YZ",
]


def atom(relation, terms):
    return f"{relation}({', '.join(terms)})"


class Body:
    """A body under construction, which is safe after every step."""

    def __init__(self, program, lower, layer):
        self.program = program
        self.random = program.random
        self.chance = program.chance
        self.choice = program.random.choice
        self.lower = lower
        self.layer = layer
        self.literals = []
        self.joined = []  # variables that a positive atom binds
        self.computed = []  # variables that an equation binds

    def text(self):
        return ", ".join(self.random.sample(self.literals, len(self.literals)))

    def variable(self):
        return self.choice(self.joined + self.computed)

    def fresh(self, kind):
        used = len(self.joined + self.computed)
        kind.append("XYZW"[used] if used < 4 else f"_V{used}")
        return kind[-1]

    def add_shape(self, arity):
        """Add the atoms of a known shape and return its head, if there are relations to fit one."""
        shapes = [shape.split() for shape in (RECURSIONS if self.layer else JOINS)]
        shapes = [shape for shape in shapes if len(shape[0]) == arity and all(map(self.fitting, shape[1:]))]
        if not shapes:
            return None
        head, *parts = self.choice(shapes)
        self.literals = [atom(self.choice(self.fitting(part)), part.strip("[]")) for part in parts]
        self.joined = [name for name in "XYZW" if name in "".join(parts)]
        return list(head)

    def fitting(self, part):
        relations = self.layer if "[" in part else self.lower
        return [relation for relation in relations if self.program.arities[relation] == len(part.strip("[]"))]

    def add_atoms(self):
        self.add_atom(self.choice(self.layer or self.lower + self.lower[-2:]))
        for _ in range(self.choice([0, 0, 1, 1, 1, 2])):
            self.add_atom(self.choice(self.lower + self.layer * 2))

    def add_atom(self, relation):
        earlier = list(self.joined)
        terms = []
        for _ in range(self.program.arities[relation]):
            draw = self.random.random()
            if draw < 0.07:
                terms.append(self.program.constant())
            elif draw < 0.17:
                terms.append("_")
            elif draw < 0.22 and self.joined:
                terms.append(self.choice(self.joined))
            elif draw < 0.27 and earlier:
                terms.append(self.expression(earlier))
            elif draw < 0.65 and earlier:
                terms.append(earlier.pop(self.random.randrange(len(earlier))))
            elif draw > 0.98:
                terms.append(self.unknown())
            else:
                terms.append(self.fresh(self.joined))
        self.literals.append(atom(relation, terms))

    def add_conditions(self, rate):
        if self.joined and self.chance(0.22 * rate):
            self.add_equation()
        if self.chance(0.02 * rate):
            self.literals.append(f"{self.fresh(self.computed)} = {self.program.constant()}")
        if len(self.joined) > 1 and self.chance(0.1 * rate):
            left, right = self.random.sample(self.joined, 2)
            right = self.choice([right, f"{right} + 1", self.expression([right])])
            self.literals.append(f"{self.choice([left, left, f'{left} - 1'])} {self.choice(['=', '=='])} {right}")
        if self.joined and self.chance(0.22 * rate):
            left = self.variable()
            right = self.choice([self.program.constant(), *(name for name in self.joined if name != left)])
            left = self.expression([left, *self.joined]) if self.chance(0.25) else left
            self.literals.append(f"{left} {self.choice(COMPARISONS)} {right}")
        while self.chance(0.27 * rate):
            relation = self.choice(self.lower)
            terms = [self.negated_term() for _ in range(self.program.arities[relation])]
            self.literals.append(self.choice(["!", "!", "not "]) + atom(relation, terms))

    def negated_term(self):
        if not self.joined or self.chance(0.3):
            return self.choice(["_", self.program.constant()])
        return self.expression(self.joined) if self.chance(0.08) else self.variable()

    def add_equation(self):
        known = self.variable()
        if self.chance(0.35):
            sides = [self.unknown(), known]
        elif self.layer and self.chance(0.6):
            sides = [self.fresh(self.computed), f"{known} {self.choice(['+ 1', '+ 1', '- 1', '+ 2'])}"]
            self.bound(sides[0])
        else:
            term = self.result() if self.chance(0.9) else known
            sides = [self.fresh(self.computed), term]
        self.literals.append(" = ".join(self.random.sample(sides, 2)))

    def unknown(self):
        """An expression that is linear in a new variable, for an equation to solve."""
        forms = ["{} + 1", "{} - 1", "2 - {}"]
        if not self.layer and not self.program.integers:
            forms += ["2 * {} + 1", "{} / 2", "({} - 1) * 0.5", "{0} + {0}"]
            forms += [f"{{}} + {name}" for name in self.joined[:1]]
        name = self.fresh(self.computed)
        if self.layer:
            self.bound(name)
        return self.choice(forms).format(name)

    def bound(self, name):
        self.literals += [f"{name} >= -1", f"{name} < {self.random.randint(3, 6)}"]

    def expression(self, variables, depth=0):
        operators = ["+", "+", "-", "-", "*", "//", "mod"] + ([] if self.program.integers else ["/"])
        constants = ["1", "1", "2", "3", "-1"] + ([] if self.program.integers else ["0.5", "0.1"])
        operands = [self.choice(variables), self.choice(variables if self.chance(0.4) else constants)]
        if depth < 2 and self.chance(0.25):
            operands[0] = self.choice(["({})", "{}"]).format(self.expression(variables, depth + 1))
        if self.chance(0.25):
            operands.reverse()
        return f" {self.choice(operators)} ".join(operands)

    def result(self):
        """An expression that may reach the head. In a recursion it has only a few possible values."""
        expression = self.expression(self.joined + self.computed)
        return f"({expression}) // 1 mod {self.random.randint(2, 5)}" if self.layer else expression

    def head(self, arity):
        variables = self.random.sample(self.joined, len(self.joined)) + self.computed
        terms = []
        for _ in range(arity):
            if not self.joined + self.computed or self.chance(0.05):
                terms.append(self.program.constant())
            elif self.chance(0.08):
                terms.append(self.result())
            else:
                terms.append(variables.pop() if variables and self.chance(0.95) else self.variable())
        return self.random.sample(terms, arity)

    def aggregate_head(self, arity):
        if not self.joined:
            return self.head(arity)
        terms = self.head(arity - self.choice([1, 1, self.random.randint(1, arity)]))
        grouped = [term for term in terms if term in self.joined]
        while len(terms) < arity:
            term = self.aggregate()
            if self.chance(0.2):
                operators = ["+", "-", "*", "//"] + ([] if self.program.integers else ["/"])
                operands = [term, self.choice(["2", self.aggregate(), *grouped])]
                term = f" {self.choice(operators)} ".join(self.random.sample(operands, 2))
            terms.append(term)
        return self.random.sample(terms, arity)

    def aggregate(self):
        function = self.choice(["count", "count", "sum", "min", "max"] + ([] if self.program.integers else ["avg"]))
        if function == "count":
            return atom(function, dict.fromkeys(self.variable() for _ in range(self.choice([1, 1, 2]))))
        return atom(function, [self.expression(self.joined) if self.chance(0.1) else self.variable()])
