"""Which relations depend on which, and so the order in which to compute them."""

from functools import lru_cache

from .syntax import Aggregate, Atom, find


def reads(rule):
    return {atom.relation for atom in find(Atom, *rule.body)}


def reads_whole(rule):
    """The relations that must be complete before the rule runs: more rows there can mean fewer here."""
    if find(Aggregate, rule.head):
        return reads(rule)
    return {atom.relation for atom in find(Atom, *rule.body) if atom.negated}


def upstream(rules, relations):
    """These relations and all that they depend on."""
    found = set(relations)
    while more := {name for rule in rules if rule.head.relation in found for name in reads(rule)} - found:
        found |= more
    return found


def is_recursive(rule, rules):
    return rule.head.relation in upstream(rules, reads(rule))


@lru_cache(maxsize=16)
def strata(rules):
    """Pairs of the rules of one component and whether it is recursive, each after those that it reads."""
    components = {}
    for rule in rules:
        if rule.head.relation in upstream(rules, reads_whole(rule)):
            raise ValueError(f"recursion through negation or an aggregate: {rule.text}")
        # Two relations have the same upstream exactly when each depends on the other.
        components.setdefault(frozenset(upstream(rules, [rule.head.relation])), []).append(rule)
    ordered = [components[key] for key in sorted(components, key=len)]
    return [(component, any(is_recursive(rule, rules) for rule in component)) for component in ordered]
