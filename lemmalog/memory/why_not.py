"""Why a fact does not hold: for each rule, as much of its body as can be met at once, and what cannot."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from lemmalog.errors import RuleError
from lemmalog.language.arithmetic import NoResultError, compare, value_of
from lemmalog.language.syntax import (
    Aggregate,
    Atom,
    Comparison,
    Constant,
    Operation,
    Rule,
    Term,
    Variable,
    substitute,
    variables,
    walk,
)
from lemmalog.memory.derivations import Backward, Derivations, Search, pin
from lemmalog.memory.facts import Fact, parse_fact
from lemmalog.memory.history import fate
from lemmalog.proofs import Absence, Attempt, show_fact
from lemmalog.space.goals import Bind
from lemmalog.space.readers import Reader, viewpoint
from lemmalog.space.space import Space
from lemmalog.values import Value

Literal = Atom | Comparison
_STARTS_TRIED = 4
_RESULTS_SHOWN = 3


def why_not(space: Space, fact: object, bind: Bind | None, valid_at: object, known_at: object) -> Absence:
    wanted = parse_fact(space, fact, bind)
    atom = Atom(wanted.relation, ())
    warnings = list(space.catalog.warnings([Rule(atom, (atom,), (), "")]))
    with space.reading([wanted.relation], seen := viewpoint(valid_at, known_at)) as reader:
        derivations, inlined = Derivations(space, reader), space.catalog.prelude.inlined
        holds = derivations.rank(wanted) is not None
        attempts = [
            _attempt(reader, rule, wanted, inlined) for rule in ([] if holds else derivations.rules(wanted.relation))
        ]
        attempts.sort(key=lambda each: (not each.held, len(each.unmet), -len(each.held)))
        absence = Absence(*wanted, holds, attempts, warnings + reader.warnings([wanted.relation]))
    if not holds and wanted.relation == "current" and space.catalog.prelude.source:
        absence.reason = fate(space, wanted.row, seen)
    return absence


def _attempt(reader: Reader, rule: Backward, fact: Fact, inlined: Mapping[str, Rule]) -> Attempt:
    head, text, label = rule.body.head, rule.rule.text, rule.rule.label
    grouping = [not any(isinstance(part, Aggregate) for part in walk([term])) for term in head.terms]
    columns = [column for column, own in enumerate(grouping) if own]
    terms, values = [head.terms[column] for column in columns], [fact.row[column] for column in columns]
    given, ties = pin(terms)
    pinned: dict[Term, Value] = dict(zip(given, values, strict=True))
    if any(
        value_of(tie.terms[1], pinned) != pinned[tie.terms[0]]
        for tie in ties
        if not isinstance(tie.terms[1], Operation)
    ):
        return Attempt(text, label, [], str(head), "the head does not match", [], {})
    if rule.rule.aggregates:
        results = []
        search = Search(rule.copy, [rule.copy.head.terms[column] for column in columns], inlined, _RESULTS_SHOWN)
        for found in search.run(reader, values):
            with suppress(NoResultError):
                results.append(show_fact(head.name, [value_of(term, found.values) for term in rule.copy.head.terms]))
        if results:
            reason = f"the rule gives {', '.join(results[:_RESULTS_SHOWN])}"
            return Attempt(text, label, [], _show(head, pinned), reason, [], _named(pinned))

    literals: list[Literal] = [*rule.body.atoms, *rule.body.comparisons]
    literals += [tie for tie in ties if isinstance(tie.terms[1], Operation)]
    best = _meet(reader, rule.body, literals, pinned, inlined)
    for start in rule.body.positives[1:_STARTS_TRIED]:
        if len(literals) - len(best[0]) > 1:
            other = _meet(
                reader, rule.body, [start, *(each for each in literals if each is not start)], pinned, inlined
            )
            best = max(best, other, key=lambda attempt: len(attempt[0]))
    met, failed, found_values = best
    held = [_show(each, found_values) for each in literals if each in met]
    if not failed:
        return Attempt(text, label, held, _show(head, pinned), "the aggregate has no result", [], _named(found_values))
    unmet = [_show(each, found_values) for each in literals if each not in met and each != failed[0]]
    reason = _reason(failed[0], found_values)
    return Attempt(text, label, held, _show(failed[0], found_values), reason, unmet, _named(found_values))


def _meet(
    reader: Reader, body: Rule, literals: Sequence[Literal], pinned: dict[Term, Value], inlined: Mapping[str, Rule]
) -> tuple[list[Literal], list[Literal], dict[Term, Value]]:
    """Take on each literal that leaves a solution. Returns those, the ones that left none, and a solution."""
    met, failed, values, remaining = list[Literal](), list[Literal](), pinned, list(literals)
    while ready := [each for each in remaining if _is_ready(each, values)]:
        # What shares a variable comes first, and an inlined atom last, since it may need others to bind its arguments.
        literal = min(
            ready, key=lambda each: (getattr(each, "name", "") in inlined, bool(met) and _is_apart(each, values))
        )
        remaining.remove(literal)
        atoms = tuple(each for each in (*met, literal) if isinstance(each, Atom))
        tests = tuple(each for each in (*met, literal) if isinstance(each, Comparison))
        try:
            search = Search(replace(body, atoms=atoms, comparisons=tests), list(pinned), inlined, 1)
        except RuleError:  # what would have bound that argument has failed
            continue
        if (solution := next(iter(search.run(reader, list(pinned.values()))), None)) is None:
            failed.append(literal)
        else:
            met.append(literal)
            values = solution.values
    return met, failed, values


def _is_ready(literal: Literal, values: Mapping[Term, Value]) -> bool:
    unbound = [variable for variable in variables(literal.terms) if variable not in values]
    if isinstance(literal, Atom):
        return not literal.negated or all(variable.wildcard for variable in unbound)
    sides = (literal.terms, literal.terms[::-1]) if literal.operator == "=" else ()
    computes = (unbound == [one] and isinstance(other, Operation) and one not in walk([other]) for one, other in sides)
    return not unbound or any(computes)


def _is_apart(literal: Literal, values: Mapping[Term, Value]) -> bool:
    own = variables(literal.terms)
    return bool(own) and values.keys().isdisjoint(own)


def _reason(literal: Literal, values: Mapping[Term, Value]) -> str:
    if isinstance(literal, Atom):
        return "there is such a fact" if literal.negated else "there is no such fact"
    try:
        sides = [value_of(side, values) for side in literal.terms if values.keys() >= set(variables([side]))]
        if literal.operator not in ("=", "\\="):
            compare(*sides)
    except NoResultError as error:
        return str(error)
    return "it is false"


def _show(literal: Literal, values: Mapping[Term, Value]) -> str:
    known: dict[Term, Term] = {term: Variable("_") for term in variables(literal.terms) if term.anonymous}
    known |= {term: Constant(value) for term, value in values.items()}
    return str(replace(literal, terms=substitute(literal.terms, known)))


def _named(values: Mapping[Term, Value]) -> dict[str, Value]:
    return {term.name: value for term, value in values.items() if isinstance(term, Variable) and not term.anonymous}
