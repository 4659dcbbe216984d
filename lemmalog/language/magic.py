"""Magic sets: rewrites lowered rules so that they derive only what a goal needs.

Each way of calling a relation, with some columns bound, gets a copy of its rules, guarded by the bindings that are
*asked*. Within a recursion, the callers derive those. A call to a lower component is only *wanted*: whoever runs the
rules asks it, and once nothing that it needs is open, marks it as *answered*. Negations and aggregates wait for that
mark. So the rewritten rules are stratified whenever the originals are, and what they derive only ever grows.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from lemmalog.language.components import components
from lemmalog.language.syntax import (
    Aggregate,
    Atom,
    Comparison,
    Constant,
    Operation,
    Relation,
    Rule,
    Term,
    Variable,
    terms_of,
    variables,
    walk,
)

_MOST_CALLS = 32  # of one relation, after which it is derived whole


class Call(NamedTuple):
    name: str
    bound: tuple[bool, ...]

    def relation(self, role: str) -> Relation:
        """`role` is "wanted", "asked" or "answered"."""
        return Relation(f"{role} {self._title()}", sum(self.bound))

    def atom(self, role: str, terms: Sequence[Term]) -> Atom:
        return Atom(self.relation(role).name, self.select(terms))

    def copy(self, atom: Atom) -> Atom:
        return replace(atom, name=self._title())

    def select(self, terms: Sequence[Term], bound: bool = True) -> tuple[Term, ...]:
        return tuple(term for term, own in zip(terms, self.bound, strict=True) if own == bound)

    def _title(self) -> str:
        return f"{self.name} for {''.join('b' if own else 'f' for own in self.bound)}"


class Magic:
    """`rules_for` gives the rules of a relation that is to be derived, and none for one that is read as it is stored.

    The relations in `singletons` have one row.
    """

    def __init__(self, rules_for: Callable[[str], Sequence[Rule]], singletons: Collection[str]) -> None:
        self._rules_for, self._singletons = rules_for, singletons
        self._components: dict[str, list[str]] = {}
        self._calls: defaultdict[str, set[Call]] = defaultdict(set)
        self._undefined: list[Call] = []
        self.levels: dict[str, int] = {}
        """A relation's is above those of all that it reads, but for its own recursion."""
        self.wanted: dict[Relation, Call] = {}

    def rewrite(self, goal: Rule, seed: Atom) -> tuple[Rule, list[Rule]]:
        """The goal over the copies, and the rules that it needs besides those of earlier goals.

        `seed` is a relation for the values of the goal's parameters.
        """
        self._level(atom.name for atom in goal.atoms)
        *rules, guarded = self._pass(goal, seed, (), set(variables(seed.terms)))
        while self._undefined:
            rules += self._define(self._undefined.pop())
        return replace(guarded, atoms=guarded.atoms[1 : 1 + len(goal.atoms)]), rules

    def _level(self, names: Iterable[str]) -> None:
        def reads(name: str) -> list[str]:
            return [atom.name for rule in self._rules_for(name) for atom in rule.atoms if atom.name not in self.levels]

        for component in components([name for name in names if name not in self.levels], reads):
            for name in component:
                self._components[name], self.levels[name] = component, len(self.levels)

    def _define(self, call: Call) -> Iterator[Rule]:
        rules, component = self._rules_for(call.name), self._components[call.name]
        recursive = [rule for rule in rules if any(atom.name in component for atom in rule.atoms)]
        if len(component) == 1 and recursive and all(_hands_on(rule, call) for rule in recursive):
            yield from self._factor(call, rules, recursive)
            return
        for rule in rules:
            guard = call.atom("asked", rule.head.terms)
            *demands, guarded = self._pass(replace(rule, head=call.copy(rule.head)), guard, component, set())
            if rule.aggregates:
                guarded = replace(guarded, atoms=(call.atom("answered", rule.head.terms), *guarded.atoms[1:]))
            yield from (*demands, guarded)

    def _factor(self, call: Call, rules: Sequence[Rule], recursive: Sequence[Rule]) -> Iterator[Rule]:
        """Follow the bound columns from where they were asked, rather than deriving the answers of every stop too."""
        origin = tuple(Variable.numbered(number, "o") for number in range(sum(call.bound)))
        name = call.relation("steps from").name
        yield Rule(Atom(name, (*origin, *origin)), (Atom(call.relation("asked").name, origin),), (), "")
        for rule in rules:
            if rule in recursive:
                [inner] = (atom for atom in rule.atoms if atom.name == call.name)
                head = Atom(name, (*origin, *call.select(inner.terms)))
            else:
                starts = iter(origin)
                terms = (next(starts) if own else term for term, own in zip(rule.head.terms, call.bound, strict=True))
                head = call.copy(Atom(call.name, tuple(terms)))
            rest = replace(rule, head=head, atoms=tuple(atom for atom in rule.atoms if atom.name != call.name))
            yield from self._pass(rest, Atom(name, (*origin, *call.select(rule.head.terms))), (), set())

    def _pass(self, rule: Rule, guard: Atom, component: Collection[str], finite: set[Variable]) -> Iterator[Rule]:
        """The rules that pass bindings to the calls in a body, and last the guarded rule.

        Only the variables in `finite` may feed arithmetic, since a recursion that computes its own bindings need not
        end.
        """
        bound = set(variables(guard.terms))
        before, tests, waiting = [guard], list[Comparison](), list(rule.comparisons)
        remaining, copies, marks = list(rule.atoms), dict[Atom, Atom](), list[Atom]()
        while remaining:
            while ready := [test for test in waiting if _is_ready(test, bound, finite)]:
                for test in ready:
                    waiting.remove(test)
                    tests.append(test)
                    finite.update(set(variables(test.terms)) - bound)
                    bound.update(variables(test.terms))
            atom = max(remaining, key=lambda atom: self._priority(atom, bound))
            remaining.remove(atom)
            copies[atom] = atom
            if self._rules_for(atom.name):
                call = self._call(atom, bound)
                role = "asked" if atom.name in component else "wanted"
                if role == "wanted":
                    self.wanted[call.relation(role)] = call
                if (demand := call.atom(role, atom.terms)) != guard:
                    yield Rule(demand, tuple(before), tuple(tests), "", certain=True)
                copies[atom] = call.copy(atom)
                marks += [call.atom("answered", atom.terms)] * atom.negated
            if not atom.negated:
                before.append(copies[atom])
                bound.update(variables(atom.terms))
                finite.update(variables(atom.terms))
        yield replace(rule, atoms=(guard, *(copies[atom] for atom in rule.atoms), *marks))

    def _priority(self, atom: Atom, bound: set[Variable]) -> tuple[object, ...]:
        pattern = [isinstance(term, Constant) or term in bound for term in atom.terms]
        stored, connected = not self._rules_for(atom.name), not bound.isdisjoint(atom.terms)
        first = not atom.negated, atom.name in self._singletons, connected
        return *first, stored and any(pattern), sum(pattern), pattern, stored

    def _call(self, atom: Atom, bound: set[Variable]) -> Call:
        heads = zip(*(rule.head.terms for rule in self._rules_for(atom.name)), strict=True)
        grouping = (not any(isinstance(term, Aggregate) for term in column) for column in heads)
        pairs = zip(atom.terms, grouping, strict=True)
        call = Call(atom.name, tuple(own and (isinstance(term, Constant) or term in bound) for term, own in pairs))
        calls = self._calls[atom.name]
        if call not in calls and len(calls) >= _MOST_CALLS:
            call = Call(atom.name, (False,) * len(atom.terms))
        if call not in calls:
            calls.add(call)
            self._undefined.append(call)
        return call


def _is_ready(test: Comparison, bound: set[Variable], finite: set[Variable]) -> bool:
    """Whether it can be checked, or can compute a variable."""
    return bound.issuperset(variables(test.terms)) or any(
        test.operator == "=" and isinstance(target, Variable) and finite.issuperset(variables([expression]))
        for target, expression in (test.terms, test.terms[::-1])
        if isinstance(expression, Operation)
    )


def _hands_on(rule: Rule, call: Call) -> bool:
    """Whether a rule calls its own relation once, and takes the free columns from that call just as they are."""
    inner = [atom for atom in rule.atoms if atom.name == call.name]
    free = call.select(rule.head.terms, bound=False)
    if len(inner) != 1 or not free or not any(call.bound) or call.select(inner[0].terms, bound=False) != free:
        return False
    uses = Counter(walk(terms_of([rule.head, *rule.atoms, *rule.comparisons])))
    known = [*call.select(rule.head.terms), *terms_of(atom for atom in rule.positives if atom is not inner[0])]
    handed = all(isinstance(term, Variable) and uses[term] == 2 for term in free)
    return handed and set(variables(known)).issuperset(variables(call.select(inner[0].terms)))
