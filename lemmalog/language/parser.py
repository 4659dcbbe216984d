"""Text to syntax trees, with lark."""

import json
import re
from dataclasses import dataclass, replace
from functools import cache
from itertools import count
from typing import Any

from lark import Lark, Token, Transformer, Tree, UnexpectedInput, v_args

from lemmalog.errors import DataError, LimitError, RuleError, UsageError, brief
from lemmalog.language import syntax
from lemmalog.language.hints import explain_syntax_error
from lemmalog.language.syntax import Aggregate, Atom, Comparison, Constant, Operation, Place, Rule, Term, Variable
from lemmalog.limits import MAX_ARITY, MAX_LITERALS, MAX_NESTING, MAX_PROGRAM
from lemmalog.times import parse_time
from lemmalog.values import Value, canonical

AGGREGATES = ("count", "sum", "avg", "min", "max", *syntax.TIMELINE)
_SPELLINGS = {"<=": "=<", "==": "=", "!=": "\\="}
_VARIABLE = re.compile(r"_?[A-Z]")
_LEADING_ZEROS = re.compile(r"\b0+\B")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_ESCAPES = re.compile(r'(?:\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})+')


def parse_program(text: str) -> list[Rule]:
    """The clauses of a program, facts included."""
    return [getattr(_Reader(text), clause.data)(*clause.children) for clause in _parse(text, "program").children]


def parse_goal(text: str) -> Rule:
    """A goal, as a rule whose head lists its named variables in order of appearance."""
    return _Reader(text).goal(*_parse(text, "goal").children)


def _parse(text: str, start: str) -> Tree[Any]:
    if not isinstance(text, str):
        raise UsageError(f"a {start} is text, not {type(text).__name__}", "pass a string")
    if len(text) > MAX_PROGRAM:
        raise LimitError(f"a {start} has more than {MAX_PROGRAM:,} characters", "write facts with `load`")
    if surrogate := _SURROGATE.search(text):
        line = text.count("\n", 0, surrogate.start()) + 1
        column = surrogate.start() - text.rfind("\n", 0, surrogate.start())
        raise RuleError("this is half of a surrogate pair", "pass whole characters", line, column)
    try:
        return _lark().parse(text, start)
    except UnexpectedInput as error:
        raise explain_syntax_error(error, text, start) from None


@cache
def _lark() -> Lark:
    return Lark.open_from_package(
        __package__, "grammar.lark", parser="lalr", start=["program", "goal"], transformer=_Leaves()
    )


def _place(token: Token) -> Place:
    return Place(token.line, token.column)


def _constant(value: Value, token: Token) -> Constant:
    try:
        return Constant(canonical(value))
    except DataError as error:
        raise RuleError(error.cause, error.fix, *_place(token)) from None


@dataclass(slots=True)
class _Node:
    """A call or an operation, before its position says what it may be."""

    token: Token
    parts: tuple[Any, ...]
    depth: int = 0

    def __post_init__(self) -> None:
        self.depth = 1 + max((part.depth for part in self.parts if isinstance(part, _Node)), default=0)
        if self.depth > MAX_NESTING:
            cause = f"an expression nests deeper than {MAX_NESTING}"
            raise LimitError(cause, "name its parts with equations", *_place(self.token))


@v_args(inline=True)
class _Leaves(Transformer[Token, Any]):
    """Runs inside the parser, bottom up, so that nesting is bounded before anything recurses over it."""

    def call(self, name: Token, *arguments: object) -> _Node:
        return _Node(name, arguments)

    def operation(self, left: object, operator: Token, right: object) -> _Node:
        return _Node(operator, (left, right))

    def minus(self, sign: Token, operand: object) -> _Node | Token:
        if isinstance(operand, Token) and operand.type == "NUMBER" and operand[0] != "-":
            return sign.update("NUMBER", f"-{operand}")
        return _Node(sign, (sign.update("NUMBER", "0"), operand))


class _Reader:
    """Builds one clause or goal."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._wildcards = count()

    def clause(self, label: Token | None, head: _Node, _: Token | None, body: Tree[Any] | None, stop: Token) -> Rule:
        text = self._source[(label or head.token).start_pos : stop.end_pos]
        rule = _rule(self._atom(head, in_head=True), self._body(body, head.token) if body else [], text)
        if rule.is_timeline:
            _check_timeline(rule)
        return rule

    def integrity(self, label: Token | None, start: Token, body: Tree[Any], stop: Token) -> Rule:
        text = self._source[(label or start).start_pos : stop.end_pos]
        return _answers(syntax.VIOLATIONS + text, self._body(body, start), text)

    def goal(self, body: Tree[Any]) -> Rule:
        return _answers("?goal", self._body(body, None), self._source.strip())

    def _body(self, body: Tree[Any], head: Token | None) -> list[Atom | Comparison]:
        if len(body.children) > MAX_LITERALS:
            at = _place(head) if head else syntax.NOWHERE
            raise LimitError(f"a body has more than {MAX_LITERALS} literals", "split it into several rules", *at)
        return [self._literal(literal) for literal in body.children]

    def _literal(self, literal: _Node | Tree[Any]) -> Atom | Comparison:
        if isinstance(literal, _Node):
            return self._atom(literal)
        parts: list[Any] = literal.children
        if literal.data == "negation":
            return replace(self._atom(parts[0]), negated=True)
        left, operator, right = parts
        return Comparison(_SPELLINGS.get(operator, str(operator)), (self._term(left), self._term(right)))

    def _atom(self, call: _Node, in_head: bool = False) -> Atom:
        if len(call.parts) > MAX_ARITY:
            raise LimitError(f"an atom has more than {MAX_ARITY} terms", "split the relation", *_place(call.token))
        terms = tuple(self._term(part, in_head) for part in call.parts)
        return Atom(str(canonical(call.token.value)), terms, at=_place(call.token))

    def _term(self, part: _Node | Token, in_head: bool = False) -> Term:
        if isinstance(part, Token):
            return self._leaf(part)
        if part.token.type != "WORD":
            return Operation(str(part.token), *(self._term(side, in_head) for side in part.parts))
        name, at = str(part.token), _place(part.token)
        terms = tuple(self._term(argument) for argument in part.parts)
        if name == "time":
            return _instant(terms, at)
        if name not in AGGREGATES:
            raise RuleError(
                f"`{brief(name)}(...)` is not a term", "put the atom in the body, and share a variable", *at
            )
        if not in_head:
            fix = f"give it a rule of its own, such as `total({name}(X)) :- item(X).`"
            raise RuleError(f"`{name}(...)` stands outside a head, or inside another aggregate", fix, *at)
        if name == "since" and len(terms) != 2:
            raise RuleError(f"`since` has {len(terms)} arguments", "write `since(Time, Order)`", *at)
        if not terms or (len(terms) > 1 and name not in ("count", "since")):
            raise RuleError(f"`{name}` has {len(terms)} arguments", f"write `{name}(X)`", *at)
        return Aggregate(name, terms)

    def _leaf(self, token: Token) -> Term:
        if token.type == "NUMBER":
            # Python refuses to convert very long digit strings; 64 digits are already far out of range.
            whole = not token.strip("-0123456789")
            return _constant(int(_LEADING_ZEROS.sub("", token)[:64]) if whole else float(token), token)
        if token.type == "TEXT":
            return _constant(_ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), token[1:-1]), token)
        if token == "_":
            return replace(Variable.numbered(next(self._wildcards)), at=_place(token))
        if _VARIABLE.match(token):
            return Variable(str(token), _place(token))
        return _constant(token.value, token)


def _rule(head: Atom, literals: list[Atom | Comparison], text: str) -> Rule:
    atoms = tuple(literal for literal in literals if isinstance(literal, Atom))
    return Rule(head, atoms, tuple(literal for literal in literals if isinstance(literal, Comparison)), text)


def _check_timeline(rule: Rule) -> None:
    functions = [term.function for term in rule.head.terms if isinstance(term, Aggregate)]
    alone = all(term in rule.head.terms for term in rule.aggregates)
    if not (
        alone and len(set(functions)) == len(functions) and {"since", "until"} <= {*functions} <= {*syntax.TIMELINE}
    ):
        fix = "use `since` and `until` once each, perhaps with `latest` and `earliest`, and outside arithmetic"
        raise RuleError("this head is not a timeline", fix, *rule.head.at)


def _answers(name: str, literals: list[Atom | Comparison], text: str) -> Rule:
    columns = [variable for variable in syntax.variables(syntax.terms_of(literals)) if not variable.anonymous]
    return _rule(Atom(name, tuple(columns)), literals, text)


def _instant(terms: tuple[Term, ...], at: Place) -> Constant:
    fix = 'write an ISO 8601 date or time, such as time("2024-01-31")'
    match terms:
        case (Constant(str(text)),):
            try:
                return Constant(parse_time(text))
            except ValueError:
                raise RuleError(f"{brief(text)!r} is not a time", fix, *at) from None
    raise RuleError("`time` takes one quoted text", fix, *at)
