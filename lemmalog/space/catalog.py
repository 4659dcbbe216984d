"""What the names of a space mean: which relations have rules or facts, and with what arity."""

import re
import reprlib
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from functools import partial

from lemmalog.dataflow.graph import Graph
from lemmalog.dataflow.kernels.arrangement import Arrangement
from lemmalog.errors import DataError, RuleError, brief
from lemmalog.language.hints import futile_arithmetic
from lemmalog.language.program import Program
from lemmalog.language.syntax import NOW, Constant, Relation, Rule, terms_of
from lemmalog.space.prelude import Prelude
from lemmalog.values import canonical

_NAME = re.compile(r"[^\W\d]\w*")
_UNLIKE_RELATION = re.compile(r"[A-Z\s-]")
_MOST_SUGGESTIONS = 10
_OTHER_NAME = "choose another name, or make the space with `bare=True`"


class Catalog:
    """Changes join the graph's transaction, and are undone with it.

    Only rules and facts fix an arity. A goal does not, so a reader's mistake cannot block a writer.
    """

    def __init__(self, graph: Graph, prelude: Prelude) -> None:
        self._graph = graph
        self.prelude = prelude
        self.program = Program()
        self.written: dict[str, Arrangement] = {}
        """The relations that facts were written to, even if none is left."""
        self.integrity_rules = 0
        self.version = 0
        """Goes up whenever a name may have come to mean something else."""

    def arity(self, name: str) -> int | None:
        if name == NOW.name:
            return NOW.arity
        if name in self.prelude.arities:
            return self.prelude.arities[name]
        table = self.written.get(name)
        return table.arity if table and table.extent() else self.program.arity(name)

    def defines(self, name: str) -> bool:
        return name in self.written or name == NOW.name or self.program.defines(name) or name in self.prelude.arities

    def relations(self) -> dict[str, int]:
        arities = {name: table.arity for name, table in self.written.items() if table.size()}
        arities |= {name: self.arity(name) or 0 for name in (*self.program.defined(), *self.prelude.arities)}
        return {name: arities[name] for name in sorted(arities) if not self.prelude.is_private(name)}

    def check(self, clauses: Sequence[Rule]) -> None:
        """Refuse the clauses of a batch that do not fit the space."""
        for clause in clauses if self.prelude.arities else ():
            name, arity = clause.head.relation
            if name in self.prelude.sealed or (name in self.prelude.arities and not clause.is_fact):
                raise RuleError(f"`{name}` is built in", _OTHER_NAME, *clause.head.at)
            if name in self.prelude.settings and any(_UNLIKE_RELATION.search(str(term)) for term in clause.head.terms):
                raise RuleError("no observed relation is spelt like this", "use lower case and `_`", *clause.head.at)
            for atom in (clause.head, *clause.atoms):
                if (arity := self.prelude.arities.get(atom.name, len(atom.terms))) != len(atom.terms):
                    cause = f"the built-in `{atom.name}` has arity {arity}, but {len(atom.terms)} here"
                    raise RuleError(cause, f"write {atom.name}({', '.join('_' * arity)}), {_OTHER_NAME}", *atom.at)
        self.program.check(clauses, self.arity)

    def resolve(self, name: object, arity: int, asserting: bool) -> Arrangement | None:
        """The arrangement for a user's change of facts. A retraction from a relation without facts has none."""
        if self.prelude.sealed and check_name(name) in self.prelude.sealed:
            raise DataError(f"`{name}` is built in", f"use `observe`, {_OTHER_NAME}")
        return self.resolve_any(name, arity, asserting)

    def resolve_any(self, name: object, arity: int, asserting: bool) -> Arrangement | None:
        if asserting:
            self._graph.budget.grow()
        table = self.written.get(name) if type(name) is str else None
        if table is not None and table.arity == arity:
            return table
        name = check_name(name)
        if (known := self.arity(name)) not in (None, arity):
            cause = f"`{name}` has arity {known}, but the row has {arity} value{'s' * (arity != 1)}"
            if name in self.prelude.arities:
                raise DataError(f"the built-in {cause}", f"pass rows of {known}, {_OTHER_NAME}")
            raise DataError(cause, f"pass rows of {known}, or use another name")
        if asserting:
            self._set_written(name, self._graph.table(Relation(name, arity)))
        return self._graph.tables.get(Relation(name, arity))

    def adopt(self, tables: Iterable[Arrangement]) -> None:
        """Note the arrangements that a recovery has put facts in."""
        for table in tables:
            if table.relation != NOW:
                self._put(table.relation.name, table)

    def add(self, rules: Sequence[Rule]) -> None:
        self._replace(rules, ())
        self._graph.run.undos.append(partial(self._replace, (), rules))
        for atom in (atom for rule in rules for atom in (rule.head, *rule.atoms)):
            if atom.name in self.written and self.written[atom.name].arity != len(atom.terms):
                self._set_written(atom.name, None)

    def remove(self, rules: Sequence[Rule]) -> None:
        self._replace((), rules)
        self._graph.run.undos.append(partial(self._replace, rules, ()))

    def forget_empty(self, names: set[str]) -> set[str]:
        """After `propagate`: of these relations, return and forget those that have no rules and no rows."""
        for name in names:
            if name in self.written and not self.written[name].size():
                self._set_written(name, None)
        return {name for name in names if not self.defines(name)}

    def warnings(self, rules: Sequence[Rule]) -> Iterator[str]:
        """What is valid in these rules, but probably not what was meant."""
        names = dict.fromkeys(atom.name for rule in rules for atom in rule.atoms if not self.defines(atom.name))
        for number, name in enumerate(names):
            similar = get_close_matches(name, self.relations(), 1, 0.75) if number < _MOST_SUGGESTIONS else []
            yield f"`{name}` has no rules or facts yet" + (f"; did you mean `{similar[0]}`?" if similar else "")
        for rule in rules:
            yield from futile_arithmetic(rule)
            for term in terms_of(rule.atoms):
                if isinstance(term, Constant) and str(term).startswith('"_') and str(term) not in rule.text:
                    yield f"`{brief(str(term.value))}` is text, not a variable; write `_` for any value"

    def _replace(self, added: Sequence[Rule], removed: Sequence[Rule]) -> None:
        self.version += 1
        self.integrity_rules += sum(rule.is_integrity for rule in added) - sum(rule.is_integrity for rule in removed)
        self.program.add(added)
        self.program.remove(removed)

    def _set_written(self, name: str, table: Arrangement | None) -> None:
        self._graph.run.undos.append(partial(self._put, name, self.written.get(name)))
        self._put(name, table)

    def _put(self, name: str, table: Arrangement | None) -> None:
        self.version += 1
        if name in self.written:
            self._graph.loose.add(self.written.pop(name))
        if table is not None:
            self.written[name] = table


def check_name(name: object) -> str:
    """The name of a relation that facts may be written to."""
    text = canonical(name) if isinstance(name, str) else None
    if not isinstance(text, str) or not _NAME.fullmatch(text):
        fix = "use letters, digits and `_`, and do not start with a digit"
        raise DataError(f"{reprlib.repr(name)} is not the name of a relation", fix)
    if text == NOW.name:
        raise DataError("`now` is built in", "choose another name for this relation")
    return text
