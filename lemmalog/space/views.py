"""The relation that holds the answers to a subscription's goal.

A goal that is a whole relation is watched where it is stored. Any other becomes a rule, whose head is its view.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from lemmalog.dataflow.lowering import lower
from lemmalog.language.inline import inline
from lemmalog.language.normal import normalize
from lemmalog.language.syntax import Atom, Operation, Relation, Rule, Term, terms_of, variables
from lemmalog.limits import MAX_ARITY


@dataclass
class View:
    """`relation` holds the answers once `rules` are in the graph."""

    relation: Relation
    rules: Sequence[Rule]
    name: str | None
    """The relation, if the goal is a single atom."""
    reads: Sequence[str]
    apart: Callable[[], View] | None = None
    """If it shares a join with other subscriptions: makes the same view without that."""

    @classmethod
    def of(cls, goal: Rule, constants: Mapping[Term, Term], inlined: Mapping[str, Rule], share: bool = True) -> View:
        """`constants` has the values of `bind`."""
        single = goal.positives[0] if len(goal.positives) == len(goal.atoms) == 1 and not goal.comparisons else None
        body = replace(inline(goal, inlined), text=f"the subscription to {goal.text}")
        reads = [atom.name for atom in body.atoms]
        if single and single.terms == goal.head.terms and single.name not in inlined:
            return cls(single.relation, (), single.name, reads)
        values = (f", {term} = {constants[term]}" for term in _variables(body) if term in constants)
        text = body.text + "".join(values)  # by which a runaway is told from others
        rest, shared = _share(body, constants) if share else (body, [])
        own = _named(replace(rest.substitute(constants), text=text))
        apart = partial(cls.of, goal, constants, inlined, False) if shared else None
        return cls(own.head.relation, [*shared, *lower(normalize(own))], single.name if single else None, reads, apart)


def _variables(goal: Rule) -> Sequence[Term]:
    return variables(terms_of([*goal.atoms, *goal.comparisons]))


def _named(goal: Rule) -> Rule:
    body = ", ".join(map(str, (*goal.atoms, *goal.comparisons)))
    return replace(goal, head=replace(goal.head, name=f"answers to {goal.head} :- {body}"))


def _share(goal: Rule, constants: Mapping[Term, Term]) -> tuple[Rule, list[Rule]]:
    """Let the subscriptions to a join that differ only in `bind` share it, with their values as one more atom.

    Otherwise a change of an atom without those values would run the plan of each. Returns a goal for one's own rows.
    """
    computed = variables(term for term in terms_of([*goal.atoms, *goal.comparisons]) if isinstance(term, Operation))
    given = tuple(term for term in _variables(goal) if term in constants and term not in computed)
    if all(set(given) <= set(atom.terms) for atom in goal.atoms) or len(given) + len(goal.head.terms) > MAX_ARITY:
        return goal, []
    goal = goal.substitute({term: value for term, value in constants.items() if term not in given})
    wanted = Atom(f"parameters {', '.join(map(str, given))} of {_named(goal).head.name}", given)
    head = replace(goal.head, terms=(*given, *goal.head.terms))
    join = _named(replace(goal, head=head, atoms=(wanted, *goal.atoms)))
    own = Rule(wanted, (), (), goal.text).substitute(constants)
    return Rule(goal.head, (join.head,), (), goal.text), [own, *lower(normalize(join))]
