"""Makes transitive rules linear.

`p(X, Z) :- p(X, Y), p(Y, Z).` derives a row once for each place where its path can be cut in two. Extending paths by
one *step* at a time gives the same rows and confidences, and derives each once for each last step. The steps are a
helper relation: they have the facts of `p`, and whatever its other rules derive.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import combinations

from lemmalog.language.syntax import Comparison, Relation, Rule, Variable, terms_of, variables


class Closures:
    """Follows a set of lowered rules, and tells which rules are to run for them."""

    def __init__(self) -> None:
        self._rules: dict[Relation, dict[Rule, None]] = {}
        self._linear: dict[Relation, dict[Rule, tuple[Rule, Relation]]] = {}
        """Each transitive rule of a relation, with its linear form and its steps."""

    def steps(self, relation: Relation) -> list[Relation]:
        """The helpers that must have the facts of a relation."""
        return list(dict.fromkeys(steps for _, steps in self._linear.get(relation, {}).values()))

    def change(self, added: Sequence[Rule], removed: Sequence[Rule]) -> tuple[list[Rule], list[Rule]]:
        """Returns the rules that now start to run, and those that stop. Adding stops none, and removing starts none."""
        linear = {rule: form for rule in added if (form := linearise(rule))}
        heads = dict.fromkeys(rule.head.relation for rule in (*added, *removed))
        closing = {rule.head.relation for rule in linear}
        closed = dict.fromkeys(head for head in heads if head in closing or head in self._linear)
        before = self._running(closed)
        for rule in added:
            self._rules.setdefault(rule.head.relation, {})[rule] = None
            if rule in linear:
                self._linear.setdefault(rule.head.relation, {})[rule] = linear[rule]
        for rule in removed:
            for held in (self._rules, self._linear):
                if rule in (own := held.get(rule.head.relation, {})):
                    del own[rule]
                    if not own:
                        del held[rule.head.relation]
        after = self._running(closed)
        new, gone = ([rule for rule in rules if rule.head.relation not in closed] for rules in (added, removed))
        return new + [rule for rule in after if rule not in before], gone + [r for r in before if r not in after]

    def _running(self, heads: Iterable[Relation]) -> dict[Rule, None]:
        running: dict[Rule, None] = {}
        for head in heads:
            for rule in self._rules.get(head, ()):
                form, own = self._linear.get(head, {}).get(rule, (rule, None))
                running[form] = None
                for steps in self.steps(head):
                    if steps != own:
                        running[_for_steps(rule, steps)] = None
        return running


def _steps(relation: Relation, start: int, end: int) -> Relation:
    return Relation(f"steps of {relation.name} from column {start + 1} to {end + 1}", relation.arity)


def _for_steps(rule: Rule, steps: Relation) -> Rule:
    """A rule of symmetry need only turn the steps around. Were it to turn paths, each would become a step."""
    head, atoms = rule.head, rule.atoms
    if len(atoms) == 1 and atoms[0].relation == head.relation and not (rule.comparisons or rule.certain):
        terms = atoms[0].terms
        moved = [column for column, term in enumerate(terms) if term != head.terms[column]]
        ends = [terms[column] for column in moved]
        is_swap = len(moved) == 2 and ends[::-1] == [head.terms[column] for column in moved]
        is_free = all(isinstance(term, Variable) and terms.count(term) == 1 for term in ends)
        if is_swap and is_free and steps == _steps(head.relation, *moved):
            atoms = (replace(atoms[0], name=steps.name),)
    return replace(rule, head=replace(head, name=steps.name), atoms=atoms)


def linearise(rule: Rule) -> tuple[Rule, Relation] | None:
    """The linear form of a transitive rule, and its steps.

    Further columns must be alike in the head and both atoms, and the rest of the body may test only those.
    """
    head = rule.head.terms
    own = [position for position, atom in enumerate(rule.atoms) if atom.relation == rule.head.relation]
    for pair in combinations(own, 2) if not rule.certain else ():
        changed = [[c for c, term in enumerate(rule.atoms[each].terms) if term != head[c]] for each in pair]
        if any(len(columns) != 1 for columns in changed) or changed[0] == changed[1]:
            continue
        (start, last), (end, first) = sorted(zip((columns[0] for columns in changed), pair, strict=True))
        ends, middle = (head[start], head[end]), rule.atoms[last].terms[start]
        tests = (
            test for test in rule.comparisons if test not in (Comparison("\\=", ends), Comparison("\\=", ends[::-1]))
        )
        rest = terms_of([*(atom for position, atom in enumerate(rule.atoms) if position not in pair), *tests])
        others = variables([*rest, *(term for column, term in enumerate(head) if column not in (start, end))])
        joints = {term for term in (*ends, middle) if isinstance(term, Variable) and term not in others}
        if len(joints) == 3 and rule.atoms[first].terms[end] == middle:
            step = replace(rule.atoms[last], name=_steps(rule.head.relation, start, end).name)
            return replace(rule, atoms=(*rule.atoms[:last], step, *rule.atoms[last + 1 :])), step.relation
    return None
