"""The batches of a snapshot, as this language and this prelude can take them.

Each is tried in an empty space, so that one that the original let pass, such as an unsafe rule, is reported rather
than standing in the way of the whole memory.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lemmalog.errors import Error
from lemmalog.language.parser import parse_program
from lemmalog.language.syntax import Constant, Rule
from lemmalog.space.space import Space
from lemmalog.tabular.headers import quote
from lemmalog.transfer.snapshots import Rules, Snapshot
from lemmalog.values import Row, from_token

_REPLACED = {"same_as", "aliased", "maps_to", "alias_conflict", "current_canon", "current", "believed"}
_STRING = re.compile(r'#.*|"([^"]*)"')
_ID = re.compile(r"b([1-9][0-9]{0,8})")


class Program(NamedTuple):
    line: int
    number: int
    text: str
    facts: list[tuple[str, Row]]


def convert(snapshot: Snapshot, trial: Space) -> Iterator[Program]:
    """They keep their ids, and are installed in `trial`."""
    batches = snapshot.batches or snapshot.constructor
    numbers = [int(found[1]) if (found := _ID.fullmatch(batch.id)) else 0 for batch in batches]
    spare, taken, texts = max(numbers, default=0), {0}, dict[str, str]()
    for batch, number in zip(batches, numbers, strict=True):
        name, text = batch.id or "RULES", batch.text.strip()
        if not text:
            continue
        if text in texts:
            snapshot.repair(batch.line, "duplicate batch", f"{name} is skipped, as it repeats {texts[text]}")
            continue
        texts[text] = name
        try:
            text, clauses = _translate(snapshot, batch, name)
            if not clauses:
                continue
            trial.install(text)
            trial.commit()
        except Error as error:
            snapshot.repair(batch.line, "batch left out", f"{name} is not installed: {error} Its text: {batch.text}")
            continue
        if any(term.function == "sum" for clause in clauses for term in clause.aggregates):
            detail = f"`sum` in {name} now counts every solution, where the original counted equal values once"
            snapshot.repair(batch.line, "sum", detail)
        if number in taken:
            number = spare = spare + 1
        taken.add(number)
        facts = [
            (clause.head.name, tuple(term.value for term in clause.head.terms if isinstance(term, Constant)))
            for clause in clauses
            if clause.is_fact
        ]
        yield Program(batch.line, number, text, facts)


def _translate(snapshot: Snapshot, batch: Rules, name: str) -> tuple[str, list[Rule]]:
    text = _STRING.sub(_string, batch.text)
    if text != batch.text:
        snapshot.repair(batch.line, "strings", f"in {name}, backslashes are now escaped and numerals are numbers")
    clauses = parse_program(text)
    kept = [clause for clause in clauses if clause.is_fact or clause.head.name not in _REPLACED]
    if len(kept) == len(clauses):
        return text, clauses
    heads = quote(sorted({clause.head.name for clause in clauses if clause not in kept}))
    snapshot.repair(batch.line, "built-in rules", f"the rules of {name} for {heads} give way to the prelude's")
    return "\n".join(clause.text.removesuffix(".") + "." for clause in kept), kept


def _string(match: re.Match[str]) -> str:
    """The original's strings have no escapes. One that spells a number must go on matching the facts."""
    if match[1] is None:
        return match[0]
    return match[0].replace("\\", "\\\\") if isinstance(from_token(match[1]), str) else match[1]
