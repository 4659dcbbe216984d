"""Hints for a goal or for rules that are valid, but probably not what was meant."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches

from lemmalog.client.blocking import Client
from lemmalog.desk import pasted
from lemmalog.names import BUILT_IN, fold, spelling
from lemmalog.reports import Escalation
from lemmalog.results import Answer
from lemmalog.values import Triple, Value, from_token, show_value, spell

# A comment, a quoted text, or a word and whether it is the name of an atom.
_TOKEN = re.compile(rf"[#%].*|({pasted.QUOTED})|([^\W\d]\w*)(\s*[(:])?")
_MOST_CHECKED = 20


def has_prelude(relations: dict[str, int]) -> bool:
    return BUILT_IN.issubset(relations)


def about_goal(mem: Client, goal: str, answer: Answer) -> Iterator[str]:
    """Only a goal without answers costs more than a lookup for each long variable."""
    suspects = [name for name in answer.columns if len(name) > 1]
    if answer and not suspects:
        return
    if not answer and (unquoted := list(about_bare_names(mem, goal))):
        yield from unquoted
        return
    observed = has_prelude(mem.relations())
    for name in suspects[:_MOST_CHECKED]:
        column = answer.columns.index(name)
        if any(row[column] == name for row in answer) or (observed and name in _spellings(mem, name)):
            yield _quote(name)
    if observed and not answer:
        yield from about_names(mem, goal)


def about_rules(mem: Client, text: str, warnings: list[str]) -> Iterator[str]:
    yield from about_bare_names(mem, text)
    if has_prelude(mem.relations()):
        variables = dict.fromkeys(word for _, word, atom in _TOKEN.findall(text) if word[:1].isupper() and not atom)
        yield from (_quote(name) for name in list(variables)[:100] if len(name) > 1 and name in _spellings(mem, name))
        if warnings:
            yield from _about_atoms(mem, text, _observed_relations(mem))


def about_bare_names(mem: Client, text: str) -> Iterator[str]:
    """Without quotes, INC-77 is a subtraction, and 3.10 is 3.1. Of web-api, the space itself warns."""
    names = [name for name in dict.fromkeys(pasted.bare_names(text)) if from_token(name) == name]
    for name in names[:_MOST_CHECKED]:
        if not name[0].islower() and has_prelude(mem.relations()) and _was_observed(mem, name):
            yield f"hint: {name} is read as arithmetic or a number here. For the name, put it in quotes: {spell(name)}"


def about_missing(mem: Client, missing: Sequence[Triple]) -> Iterator[str]:
    if missing:
        yield from about_names(mem, " ".join(spell(name) for triple in missing[:_MOST_CHECKED] for name in triple))


def about_conflicts(conflicts: Sequence[Escalation]) -> Iterator[str]:
    if conflicts:
        relation = conflicts[0].relation
        policies = f"`exclusive({relation}).` if the latest value wins, or `multivalued({relation}).` if all hold"
        yield f"hint: `resolve` settles one conflict. To settle all, install the rule {policies}"


def _was_observed(mem: Client, name: str) -> bool:
    return name in _spellings(mem, name) if spelling(name) else bool(mem.count("edge(_, _, O, _, _, _)", {"O": name}))


def _quote(name: str) -> str:
    return f'hint: {name} is a variable here, and matches anything. For the entity, put it in quotes: "{name}"'


def _spellings(mem: Client, name: Value) -> list[str]:
    key = spelling(name)
    found = mem.query("_spelling(Key, Name)", {"Key": key[0]}) if key else []
    return [str(other) for (other,) in found if fold(str(other)) == fold(str(name))]


def _observed_relations(mem: Client) -> list[str]:
    return [str(name) for (name,) in mem.query("edge(_, R, _, _, _, _)")]


def _about_atoms(mem: Client, text: str, observed: list[str]) -> Iterator[str]:
    atoms = dict.fromkeys(word for _, word, atom in _TOKEN.findall(text) if "(" in atom)
    for name in list(atoms.keys() - mem.relations().keys())[:_MOST_CHECKED]:
        for close in get_close_matches(name, observed, 1, 0.8):
            yield f"hint: observed facts are rows of `current`. Write current(Subject, {close}, Object)"


def about_names(mem: Client, goal: str) -> Iterator[str]:
    observed, constants = _observed_relations(mem), list[str]()
    yield from _about_atoms(mem, goal, observed)
    for quoted, word, atom in _TOKEN.findall(goal):
        with suppress(ValueError):
            if quoted or (word[:1].islower() and not atom):
                constants.append(word or json.loads(quoted))
    for name in [name for name in dict.fromkeys(constants) if name not in observed][:_MOST_CHECKED]:
        if name in (known := _spellings(mem, name)):
            continue
        if known:
            yield f"hint: nothing was observed of {spell(name)}, but of {spell(known[0])}. Spelling and case matter"
        for close in get_close_matches(name.lower(), observed, 1, 0.7) if not known else ():
            yield f"hint: no observed relation is {show_value(name)}. Did you mean {close}?"
