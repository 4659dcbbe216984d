"""A case in clingo. The programs are stratified, so grounding them derives everything, and nothing is left to solve."""

import json

import clingo
from cases import Timing, digest
from harness import limited, seconds

from lemmalog.language.syntax import Constant

OPERATORS = {"\\=": "!=", "=<": "<="}


def _term(term):
    return json.dumps(term.value) if isinstance(term, Constant) else str(term)


def _atom(name, terms):
    return f"{name}({', '.join(map(_term, terms))})"


def translate(rule):
    literals = ["not " * atom.negated + _atom(atom.name, atom.terms) for atom in rule.atoms]
    literals += [OPERATORS.get(test.operator, test.operator).join(map(_term, test.terms)) for test in rule.comparisons]
    name, terms, body = rule.head.name, rule.head.terms, ", ".join(literals)
    if not rule.aggregates:
        return f"{_atom(name, terms)} :- {body}."
    *keys, aggregate = terms
    [value] = aggregate.terms
    member, group = _atom(f"{name}_member", [*keys, value]), _atom(f"{name}_group", keys)
    return f"""{member} :- {body}. {group} :- {member}.
        {_atom(name, [*keys, "Total"])} :- {group}, Total = #{aggregate.function} {{ {value} : {member} }}."""


def _rows(control, name, arity):
    atoms = control.symbolic_atoms.by_signature(name, arity)
    return [tuple(json.loads(f"[{str(atom.symbol)[len(name) + 1 : -1]}]")) for atom in atoms if atom.is_fact]


def run(case, limit=None):
    control = clingo.Control(["--warn=none"])
    control.add("facts", [], "".join(f"{name}({json.dumps(row)[1:-1]})." for name, row in case.facts_as_tuples()))
    control.ground([("facts", [])])
    control.add("rules", [], "\n".join(map(translate, case.plain_rules())))
    with limited(limit):
        load = seconds(lambda: control.ground([("rules", [])]))
    return Timing(load, {name: digest(_rows(control, name, arity)) for name, arity in case.outputs().items()})
