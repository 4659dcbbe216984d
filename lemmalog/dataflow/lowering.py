"""Rewrites a rule in normal form into rules that map directly onto circuits.

In a lowered rule, the head holds only variables and constants, a negation has no wildcards, and an aggregate rule
has a relation to itself. The helper relations have spaces in their names, so users cannot reach them. A name spells
out the definition, so rules that need the same helper share it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from lemmalog.dataflow.timing import split_timer
from lemmalog.language.components import components
from lemmalog.language.syntax import (
    TIMELINE,
    Aggregate,
    Atom,
    Comparison,
    Constant,
    Operation,
    Relation,
    Rule,
    Term,
    Variable,
    equation,
    substitute,
    terms_of,
    variables,
    walk,
)


def is_helper(relation: Relation) -> bool:
    return " " in relation.name


def lower(rule: Rule, timers: bool = True) -> list[Rule]:
    """Without `timers`, `now` stays an ordinary atom."""
    lowered: list[Rule] = []
    timed = []
    for part in map(_name_head, split_aggregates(rule) if rule.aggregates else [rule]):
        if timers and (split := split_timer(part)):
            lowered += split[0]
            timed.append(split[1])
        else:
            lowered.append(part)
    for rewrite in (_project_factors, _project_atoms, _arrange_expressions, _project_negations):
        lowered = [piece for part in lowered for piece in rewrite(part)]
    return lowered + timed


def _name_head(rule: Rule) -> Rule:
    """Move the head's arithmetic into the body."""
    expressions = dict.fromkeys(term for term in walk(rule.head.terms) if _is_outermost(term, rule.head))
    names: dict[Term, Term] = {term: Variable.numbered(number, "h") for number, term in enumerate(expressions)}
    equations = (equation(name, term) for term, name in names.items())
    head = replace(rule.head, terms=substitute(rule.head.terms, names))
    return replace(rule, head=head, comparisons=(*rule.comparisons, *equations))


def _is_outermost(term: Term, head: Atom) -> bool:
    inside = (part for aggregate in head.terms if isinstance(aggregate, Aggregate) for part in aggregate.terms)
    return isinstance(term, Operation) and (term in head.terms or term in inside)


def split_aggregates(rule: Rule) -> Iterator[Rule]:
    """The first rule copies a helper relation into the head, and the others fold the body into that.

    The helper's columns are the group's and then the aggregates', which for a timeline are all four, in order.
    """
    aggregates = rule.aggregates
    if rule.is_timeline:
        written = {term.function: term for term in aggregates}
        aggregates = [written.get(function, Aggregate(function, (Constant(0),))) for function in TIMELINE]
    results: dict[Term, Term] = {term: Variable.numbered(number, "a") for number, term in enumerate(aggregates)}
    group = group_of(rule)
    name = f"aggregate of {rule.text}"
    folded = Atom(name, (*group.values(), *results.values()))
    yield Rule(replace(rule.head, terms=substitute(rule.head.terms, group | results)), (folded,), (), rule.text)

    if any(term.function != "count" for term in aggregates):
        yield replace(rule, head=Atom(name, (*group, *aggregates)))
    elif len(aggregates) == 1 and {*group, *aggregates[0].terms} >= set(variables(terms_of(rule.positives))):
        # Each solution is a distinct value already.
        yield _keep_faults(replace(rule, head=Atom(name, (*group, Aggregate("count", ())))), aggregates[0].terms)
    else:
        yield from _count_distinct(rule, name, group, aggregates)


def group_of(rule: Rule) -> dict[Term, Term]:
    """The terms whose values make a group, each with the variable that stands for it in the helper."""
    hidden: dict[Term, Term] = dict.fromkeys(rule.aggregates, Constant(0))
    group: dict[Term, Term] = {}
    for term in rule.head.terms:
        if any(part in hidden for part in walk([term])):
            group |= {variable: variable for variable in variables(substitute([term], hidden))}
        elif not isinstance(term, Constant):
            group.setdefault(term, term if isinstance(term, Variable) else Variable.numbered(len(group), "g"))
    return group


def _keep_faults(rule: Rule, terms: Sequence[Term]) -> Rule:
    """The rule, deriving nothing where one of these terms has no value."""
    tests = (equation(term, term) for term in terms if isinstance(term, Operation))
    return replace(rule, comparisons=(*rule.comparisons, *tests))


def _count_distinct(rule: Rule, name: str, group: dict[Term, Term], counts: list[Aggregate]) -> Iterator[Rule]:
    """Derive the counted values as rows, each flagged with the count that it is for, and add the flags up."""
    members = f"values of {rule.text}"
    width = max(len(count.terms) for count in counts)
    several = counts if len(counts) > 1 else []
    for count in counts:
        flags = (Constant(int(count == other)) for other in several)
        padding = [Constant(0)] * (width - len(count.terms))
        member = replace(rule, head=Atom(members, (*group, *flags, *count.terms, *padding)))
        yield _keep_faults(member, [term for other in several for term in other.terms])
    columns = [Variable.numbered(number, "c") for number in range(len(several) + width)]
    totals = [Aggregate("sum", (flag,)) for flag in columns[: len(several)]] or [Aggregate("count", ())]
    yield Rule(Atom(name, (*group.values(), *totals)), (Atom(members, (*group.values(), *columns)),), (), rule.text)


def _project_factors(rule: Rule) -> Iterator[Rule]:
    """Where a body is a cross product, reduce each factor to the variables that the head takes from it first."""
    literals: list[Atom | Comparison] = [*rule.atoms, *rule.comparisons]
    users = defaultdict(list)
    for literal in literals:
        for variable in variables(literal.terms):
            users[variable].append(literal)
    factors = components(literals, lambda literal: (user for term in variables(literal.terms) for user in users[term]))
    bodies = [
        set(factor) for factor in factors if variables(terms_of(factor)) and not set(factor).isdisjoint(rule.positives)
    ]
    for body in bodies if len(bodies) > 1 and not rule.aggregates else ():
        atoms = tuple(atom for atom in rule.atoms if atom in body)
        tests = tuple(test for test in rule.comparisons if test in body)
        own = variables(terms_of([*(atom for atom in atoms if not atom.negated), *tests]))
        kept = tuple(variable for variable in own if variable in rule.head.terms)
        if len(kept) < len(own):
            name = f"{', '.join(map(str, kept)) or 'true'} if {', '.join(map(str, (*atoms, *tests)))}"
            yield Rule(Atom(name, kept), atoms, tests, rule.text)
            rest = tuple(atom for atom in rule.atoms if atom not in body)
            others = tuple(test for test in rule.comparisons if test not in body)
            rule = replace(rule, atoms=(*rest, Atom(name, kept)), comparisons=others)
    yield rule


def _project_atoms(rule: Rule) -> Iterator[Rule]:
    """Drop the columns that nothing reads, as in `a(X, _), b(X, Y)`, before their rows multiply another atom's."""
    uses = Counter(walk(terms_of([rule.head, *rule.atoms, *rule.comparisons])))
    everything = set(variables(terms_of(rule.positives)))
    atoms = []
    for atom in rule.atoms:
        own = variables(atom.terms)
        kept = [variable for variable in own if uses[variable] > 1]
        if len(kept) < len(own) < len(everything) and not (atom.negated or rule.aggregates):
            helper, atom = _projection(atom, kept)
            yield helper
        atoms.append(atom)
    yield replace(rule, atoms=tuple(atoms))


def _arrange_expressions(rule: Rule) -> Iterator[Rule]:
    """Where an equation joins two atoms, as in `a(X), b(Y), Y = X + 1`, store `a` with `X + 1` as a further column.

    A change of `b` can then look its partners up. Solving for X instead would miss numerals and rounded results.
    """
    for test in rule.comparisons:
        for expression, other in (test.terms, test.terms[::-1]) if test.operator == "=" else ():
            home = _home(expression, rule)
            if home is None or set(variables([other])) <= set(home.terms):
                continue
            if isinstance(other, Variable) and other in terms_of(rule.atoms):
                column, rest = other, []
            elif _home(other, rule):
                column = Variable.numbered(len(variables(terms_of(rule.atoms))), "k")
                rest = [equation(column, other)]
            else:
                continue
            helper, extended = _extend(rule, home, expression, column)
            atoms = tuple(extended if atom is home else atom for atom in rule.atoms)
            rest += [kept for kept in rule.comparisons if kept is not test and kept not in helper.comparisons]
            yield helper
            yield from _arrange_expressions(replace(rule, atoms=atoms, comparisons=tuple(rest)))
            return
    yield rule


def _home(expression: Term, rule: Rule) -> Atom | None:
    """A positive atom that binds all of an expression's variables."""
    needed = set(variables([expression]))
    homes = (atom for atom in rule.positives if needed <= set(atom.terms))
    return next(homes, None) if isinstance(expression, Operation) and needed else None


def _extend(rule: Rule, atom: Atom, expression: Term, column: Variable) -> tuple[Rule, Atom]:
    """A rule for the atom with one more column, and the atom that reads it. The atom's own guards move into it."""
    guards = [test for test in rule.comparisons if set(variables(test.terms)) <= set(atom.terms)]
    tests: tuple[Comparison, ...] = (*guards, equation(column, expression))
    extended = Atom(", ".join(map(str, (atom, *tests))), (*variables(atom.terms), column))
    return Rule(extended, (atom,), tests, rule.text), extended


def _project_negations(rule: Rule) -> Iterator[Rule]:
    """Replace `!p(X, _)` by the negation of a helper that holds the X for which there is a row."""
    bound = set(variables(terms_of([*rule.positives, *rule.comparisons])))
    atoms = []
    for atom in rule.atoms:
        kept = [variable for variable in variables(atom.terms) if variable in bound]
        if atom.negated and len(kept) < len(variables(atom.terms)):
            helper, atom = _projection(atom, kept)
            yield helper
        atoms.append(atom)
    yield replace(rule, atoms=tuple(atoms))


def _projection(atom: Atom, kept: Sequence[Variable]) -> tuple[Rule, Atom]:
    """A rule that keeps some of an atom's variables, the others standing once each, and the atom that reads it."""
    free = (variable for variable in variables(atom.terms) if variable not in kept)
    names: dict[Term, Term] = {variable: Variable(f"X{number}") for number, variable in enumerate(kept)}
    names |= {variable: Variable.numbered(number) for number, variable in enumerate(free)}
    source = Atom(atom.name, substitute(atom.terms, names))
    name = f"some {source}"
    return Rule(Atom(name, substitute(kept, names)), (source,), (), name), Atom(name, tuple(kept), atom.negated)
