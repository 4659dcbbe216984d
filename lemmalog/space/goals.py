"""Goals: checking them against a space, and keeping their plans."""

import reprlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache, partial

from lemmalog.dataflow.graph import Graph
from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.dataflow.plans import Query
from lemmalog.dataflow.slices import Question
from lemmalog.errors import UsageError
from lemmalog.language.inline import inline
from lemmalog.language.normal import normalize
from lemmalog.language.parser import parse_goal
from lemmalog.language.program import check_arity
from lemmalog.language.syntax import NOW, Constant, Rule, Term, Variable
from lemmalog.space.catalog import Catalog
from lemmalog.space.demand import Demand
from lemmalog.values import Value, canonical

Bind = Mapping[str, Value]
_PLANS_KEPT = 256


class Goal:
    """A parsed goal. `query` and `warnings` hold for one version of the catalog."""

    query: Query | None
    """None if the goal reads a lazy relation that is not in the graph."""
    warnings: tuple[str, ...]

    def __init__(self, inlined: Mapping[str, Rule], text: str, names: tuple[str, ...], most: int) -> None:
        parsed = parse_goal(text)
        _check_names(names, _columns(parsed))
        self._given = [Variable(name) for name in names]
        self._parsed = _without(parsed, self._given)
        self._normal = normalize(inline(self._parsed, inlined), self._given)
        self.question = Question(self._normal, self._given, most)
        self.columns = _columns(self._parsed)
        self.names = [atom.name for atom in self._normal.atoms]
        self.timed = any(atom.relation == NOW for atom in parsed.atoms)
        self.version = -1

    def compile(self, graph: Graph, catalog: Catalog, demand: Demand) -> None:
        _check_arities(self._parsed, catalog)
        relations = [atom.relation for atom in self._normal.atoms]
        tables = {relation: graph.tables.get(relation) or Arrangement(relation, graph.budget) for relation in relations}
        stored = demand.virtual.isdisjoint(self.names)
        self.query = graph.query(self._normal, self._given, tables, self.question.most) if stored else None
        self.warnings = tuple(catalog.warnings([self._parsed]))
        self.version = catalog.version


class Goals:
    """The goals that were asked lately. Their plans keep alive the indexes that they need."""

    def __init__(self, graph: Graph, catalog: Catalog, demand: Demand) -> None:
        self._demand = demand
        self._graph = graph
        self._catalog = catalog
        self._parse = lru_cache(_PLANS_KEPT)(partial(Goal, catalog.prelude.inlined))
        self._variables = lru_cache(_PLANS_KEPT)(lambda text: _columns(parse_goal(text)))

    def compile(self, text: str, bind: Bind | None, most: int = 0) -> Goal:
        """The goal, which takes the values of `bind` as parameters, in their order."""
        if type(text) is not str or (bind is not None and type(bind) is not dict):
            _check_types(text, bind)
        goal = self._parse(text, tuple(bind) if bind else (), most)
        if goal.version != self._catalog.version:
            goal.compile(self._graph, self._catalog, self._demand)
        return goal

    def clear(self) -> None:
        self._parse.cache_clear()
        self._variables.cache_clear()

    def compile_all(self, texts: list[str], bind: Bind | None) -> list[tuple[Goal, Bind]]:
        """Goals that share `bind`, each with the part of it that it takes."""
        for text in texts:
            _check_types(text, bind)
        variables = [self._variables(text) for text in texts]
        _check_names(tuple(bind or ()), [name for own in variables for name in own])
        binds = [{name: value for name, value in (bind or {}).items() if name in own} for own in variables]
        return [(self.compile(text, own), own) for text, own in zip(texts, binds, strict=True)]


def bound_goals(texts: list[str], bind: Bind | None, catalog: Catalog) -> tuple[list[Rule], dict[Term, Term]]:
    """The goals of a subscription, without the columns that `bind` gives, and its values as constants."""
    for text in texts:
        _check_types(text, bind)
    goals = [parse_goal(text) for text in texts]
    _check_names(tuple(bind or ()), [name for goal in goals for name in _columns(goal)])
    constants = {Variable(name): Constant(canonical(value)) for name, value in (bind or {}).items()}
    for goal in goals:
        _check_arities(goal, catalog)
    return [_without(goal, list(constants)) for goal in goals], dict(constants.items())


def _without(goal: Rule, given: list[Variable]) -> Rule:
    return replace(goal, head=replace(goal.head, terms=tuple(term for term in goal.head.terms if term not in given)))


def _check_types(text: object, bind: object) -> None:
    if not isinstance(text, str):
        raise UsageError(f"a goal is text, not {type(text).__name__}", 'pass a string such as "path(X, Y)"')
    if bind is not None and not isinstance(bind, Mapping):
        raise UsageError(f"`bind` is a mapping, not {type(bind).__name__}", 'pass a dict such as {"X": 1}')


def _columns(goal: Rule) -> tuple[str, ...]:
    return tuple(map(str, goal.head.terms))


def _check_names(names: tuple[str, ...], variables: Iterable[str]) -> None:
    known = dict.fromkeys(variables)
    for name in names:
        if name not in known:
            fix = f"bind one of {', '.join(known)}" if known else "leave `bind` out"
            raise UsageError(f"the goal has no variable {reprlib.repr(name)}", fix)


def _check_arities(goal: Rule, catalog: Catalog) -> None:
    seen: dict[str, int] = {}
    for atom in goal.atoms:
        known = catalog.written[atom.name].arity if atom.name in catalog.written else catalog.arity(atom.name)
        check_arity(atom, seen.setdefault(atom.name, len(atom.terms)) if known is None else known)
