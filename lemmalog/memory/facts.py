"""The ways to name one fact: as an atom, as a line of the protocol, or as a relation and a row."""

import reprlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lemmalog.errors import RuleError, UsageError
from lemmalog.language.arithmetic import NoResultError, value_of
from lemmalog.language.parser import parse_goal
from lemmalog.language.program import check_arity
from lemmalog.language.syntax import NOW, Atom, Constant, Term, variables
from lemmalog.memory import lines
from lemmalog.space.catalog import check_name
from lemmalog.space.goals import Bind
from lemmalog.space.space import Space
from lemmalog.values import Row, Value, canonical

_FORMS = 'write one atom such as owner("t1", "Ann"), a line such as `Ann --owns--> t1`, or (relation, row)'


class Fact(NamedTuple):
    relation: str
    row: Row


def parse_fact(space: Space, fact: object, bind: Bind | None = None) -> Fact:
    """A line means its triple in `current`. In an atom, a variable that `bind` does not give is text."""
    match fact:
        case str():
            found = _parse_text(fact, bind)
        case (str(relation), Sequence() as row) if not isinstance(row, str | bytes):
            found = Fact(relation if relation == NOW.name else check_name(relation), tuple(map(canonical, row)))
        case (_, str(), _):
            found = Fact("current", lines.read([fact]).statements[0].triple)
        case _:
            raise UsageError(f"{reprlib.repr(fact)} is not a fact", _FORMS)
    check_arity(Atom(found.relation, tuple(map(Constant, found.row))), space.catalog.arity(found.relation))
    return found


def _parse_text(text: str, bind: Bind | None) -> Fact:
    try:
        goal = parse_goal(text)
    except RuleError:
        if "-->" not in text:
            raise
        said = lines.read(text)
        if len(said.statements) != 1 or said.dropped:
            why = said.dropped[0].reason if said.dropped else "it has several lines"
            raise UsageError(f"{reprlib.repr(text)} is not a fact: {why}", _FORMS) from None
        return Fact("current", said.statements[0].triple)
    named = variables(goal.atoms[0].terms) if goal.atoms else []
    if goal.comparisons or len(goal.atoms) != 1 or goal.atoms[0].negated or any(term.anonymous for term in named):
        raise UsageError(f"{reprlib.repr(text)} is not one fact", _FORMS)
    if bind is not None and not (isinstance(bind, Mapping) and bind.keys() <= {term.name for term in named}):
        raise UsageError("`bind` is not a mapping of the fact's variables", 'pass a dict such as {"X": 1}')
    values: dict[Term, Value] = {term: canonical((bind or {}).get(term.name, term.name)) for term in named}
    try:
        return Fact(goal.atoms[0].name, tuple(value_of(term, values) for term in goal.atoms[0].terms))
    except NoResultError as error:
        raise UsageError(f"{reprlib.repr(text)} has no value: {error}", _FORMS) from None
