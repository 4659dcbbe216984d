"""The installed rules as a whole, and the checks that look beyond one rule: arities and stratification."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from lemmalog.errors import RuleError
from lemmalog.language.components import components
from lemmalog.language.syntax import NOW, VIOLATIONS, Atom, Rule

Item = TypeVar("Item")


class Program:
    """A multiset of rules. `check` a batch before it is added."""

    def __init__(self) -> None:
        self._rules: dict[str, Counter[Rule]] = {}
        self._uses: dict[str, Counter[int]] = {}

    def add(self, rules: Iterable[Rule]) -> None:
        for rule in rules:
            self._rules.setdefault(rule.head.name, Counter())[rule] += 1
            for atom in (rule.head, *rule.atoms):
                self._uses.setdefault(atom.name, Counter())[len(atom.terms)] += 1

    def remove(self, rules: Iterable[Rule]) -> None:
        for rule in rules:
            _discard(self._rules, rule.head.name, rule)
            for atom in (rule.head, *rule.atoms):
                _discard(self._uses, atom.name, len(atom.terms))

    def defined(self) -> Iterable[str]:
        """The names of the relations that have rules."""
        return (name for name in self._rules if not name.startswith(VIOLATIONS))

    def rules_for(self, name: str) -> list[Rule]:
        return list(self._rules.get(name, ()))

    def components(self, names: Iterable[str]) -> Iterator[list[str]]:
        """These relations and all that they are derived from, those of one recursion together."""
        return components(names, lambda name: (atom.name for rule in self._rules.get(name, ()) for atom in rule.atoms))

    def dependencies(self, names: Iterable[str]) -> set[str]:
        return {name for component in self.components(names) for name in component}

    def dependents(self, names: Iterable[str]) -> set[str]:
        """These relations, and all that are derived from them."""
        heads = defaultdict(list)
        for rule in (rule for rules in self._rules.values() for rule in rules):
            for atom in rule.atoms:
                heads[atom.name].append(rule.head.name)
        return {name for component in components(names, heads.__getitem__) for name in component}

    def defines(self, name: str) -> bool:
        return name in self._rules

    def arity(self, name: str) -> int | None:
        """The arity with which the rules use a name, if they do."""
        return next(iter(self._uses.get(name, ())), None)

    def check(self, clauses: Sequence[Rule], arity: Callable[[str], int | None]) -> None:
        """Refuse clauses that do not fit these rules, or the arities that are in use."""
        seen: dict[str, int] = {}
        for clause in clauses:
            if clause.head.name == NOW.name:
                raise RuleError("`now` is built in", "choose another name for this relation", *clause.head.at)
            for atom in (clause.head, *clause.atoms):
                if atom.name not in seen:
                    known = arity(atom.name)
                    seen[atom.name] = len(atom.terms) if known is None else known
                check_arity(atom, seen[atom.name])
        self._check_strata([clause for clause in clauses if clause.atoms])

    def _check_strata(self, rules: Sequence[Rule]) -> None:
        new = defaultdict(list)
        for rule in rules:
            new[rule.head.name].append(rule)

        def edges(name: str) -> Iterator[tuple[Rule, Atom]]:
            return ((rule, atom) for rule in (*new.get(name, ()), *self._rules.get(name, ())) for atom in rule.atoms)

        read = {atom.name for rule in rules for atom in rule.atoms}
        roots = [name for name in new if name in read or name in self._uses]  # no cycle goes through the others
        for component in components(roots, lambda name: (atom.name for _, atom in edges(name))):
            members = set(component)
            for rule, atom in (edge for name in component for edge in edges(name)):
                if atom.name in members and (atom.negated or rule.aggregates):
                    cycle = [(rule, atom), *_path(atom.name, rule.head.name, edges)]
                    raise _unstratified(cycle, rules)


def check_arity(atom: Atom, arity: int | None) -> None:
    if arity is not None and len(atom.terms) != arity:
        cause = f"`{atom.name}` has arity {arity}, but {len(atom.terms)} here"
        raise RuleError(cause, f"write {atom.name}({', '.join('_' * arity)}), or use another name", *atom.at)


def _discard(counters: dict[str, Counter[Item]], name: str, item: Item) -> None:
    counter = counters[name]
    counter[item] -= 1
    if not counter[item]:
        del counter[item]
    if not counter:
        del counters[name]


def _path(start: str, end: str, edges: Callable[[str], Iterator[tuple[Rule, Atom]]]) -> list[tuple[Rule, Atom]]:
    """A shortest chain of dependencies from one relation to another."""
    arrivals: dict[str, tuple[Rule, Atom] | None] = {start: None}
    queue = deque([start])
    while end not in arrivals:
        for rule, atom in edges(queue.popleft()):
            if atom.name not in arrivals:
                arrivals[atom.name] = rule, atom
                queue.append(atom.name)
    path = []
    while edge := arrivals[end]:
        path.append(edge)
        end = edge[0].head.name
    return path[::-1]


def _unstratified(cycle: list[tuple[Rule, Atom]], new: Sequence[Rule]) -> RuleError:
    first, through = cycle[0]
    kind = "negation" if through.negated else "an aggregate"
    steps = " -> ".join([first.head.name, *("!" * atom.negated + atom.name for _, atom in cycle)])
    at = next(atom.at for rule, atom in cycle if any(rule is candidate for candidate in new))
    fix = f"derive `{through.name}` without `{first.head.name}`, or put the result in a relation of its own"
    return RuleError(f"recursion through {kind}: {steps}", fix, *at)
