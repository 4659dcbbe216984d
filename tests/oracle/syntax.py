"""A recursive-descent parser for valid programs and goals. A constant is a plain Python value."""

import json
import re
from dataclasses import dataclass
from functools import lru_cache

from .values import normalise

AGGREGATES = ("count", "sum", "avg", "min", "max", "since", "until", "latest", "earliest")
COMPARISONS = {"<": "<", "=<": "<=", "<=": "<=", ">": ">", ">=": ">=", "=": "=", "==": "=", "\\=": "!=", "!=": "!="}
TOKEN = re.compile(
    r"""[#%].* | "(?:\\.|[^"\\])*" | \d+(?:\.\d+)?(?:[eE][+-]?\d+)? | \w+ | :- | // | =< | [<>=\\!]= | \S""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Variable:
    name: str


@dataclass(frozen=True)
class Operation:
    operator: str
    terms: tuple


@dataclass(frozen=True)
class Aggregate:
    function: str
    terms: tuple


@dataclass(frozen=True)
class Comparison:
    operator: str
    terms: tuple


@dataclass(frozen=True)
class Atom:
    relation: str
    terms: tuple
    negated: bool = False


@dataclass(frozen=True, eq=False)
class Clause:
    """A rule, or a fact if the body is empty."""

    head: Atom
    body: tuple
    text: str
    label: str | None = None


ANY = Variable("_")


def find(kind, *nodes):
    """Every node of that class in or under `nodes`, from left to right."""
    found = []
    for node in nodes:
        if isinstance(node, kind):
            found.append(node)
        found += find(kind, *getattr(node, "terms", ()))
    return found


def names(*nodes):
    """The named variables, in order of first appearance."""
    return list(dict.fromkeys(variable.name for variable in find(Variable, *nodes) if variable != ANY))


@lru_cache(maxsize=256)
def parse_program(text):
    parser = Parser(text)
    clauses = []
    while parser.peek():
        clauses.append(parser.clause())
    return tuple(clauses)


@lru_cache(maxsize=256)
def parse_goal(text):
    parser = Parser(text)
    body = parser.several(parser.literal)
    parser.expect("")
    return body


class Parser:
    def __init__(self, text):
        self.text = text
        self.tokens = [token for token in TOKEN.finditer(text) if token[0][0] not in "#%"]
        self.position = 0

    def peek(self, ahead=0):
        position = self.position + ahead
        return self.tokens[position][0] if position < len(self.tokens) else ""

    def take(self):
        self.position += 1
        return self.peek(-1)

    def accept(self, *tokens):
        return self.take() if self.peek() in tokens else None

    def expect(self, token):
        if self.take() != token:
            raise SyntaxError(f"expected {token!r}, not {self.peek(-1)!r}, in {self.text!r}")

    def several(self, parse):
        items = [parse()]
        while self.accept(","):
            items.append(parse())
        return tuple(items)

    def clause(self):
        start = self.tokens[self.position].start()
        label = self.peek() if self.peek(1) == ":" else None
        self.position += 2 * bool(label)
        head = Atom(self.take(), self.arguments())
        body = self.several(self.literal) if self.accept(":-") else ()
        self.expect(".")
        return Clause(head, body, self.text[start : self.tokens[self.position - 1].end()], label)

    def literal(self):
        negated = self.peek(1) != "(" and bool(self.accept("!", "not"))  # `not(X)` is an atom
        if self.peek().isidentifier() and self.peek(1) == "(":
            return Atom(self.take(), self.arguments(), negated)
        left, operator, right = self.sum(), self.take(), self.sum()
        return Comparison(COMPARISONS[operator], (left, right))

    def arguments(self):
        self.expect("(")
        terms = () if self.peek() == ")" else self.several(self.sum)
        self.expect(")")
        return terms

    def sum(self):
        term = self.product()
        while operator := self.accept("+", "-"):
            term = Operation(operator, (term, self.product()))
        return term

    def product(self):
        term = self.primary()
        while operator := self.accept("*", "/", "//", "mod"):
            term = Operation(operator, (term, self.primary()))
        return term

    def primary(self):
        token = self.take()
        if token == "(":
            term = self.sum()
            self.expect(")")
            return term
        if token == "-":
            token += self.take()
        if token in AGGREGATES and self.peek() == "(":
            return Aggregate(token, self.arguments())
        if re.match(r'["\d-]', token):
            return normalise(json.loads(token))
        if re.match(r"_$|_?[A-Z]", token):
            return Variable(token)
        return normalise(token)
