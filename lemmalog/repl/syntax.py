"""The pieces that commands are made of: values, times, facts and their annotations."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lemmalog.desk import pasted
from lemmalog.desk.pasted import QUOTED, code
from lemmalog.errors import RuleError, UsageError, brief
from lemmalog.language.arithmetic import NoResultError, value_of
from lemmalog.language.parser import parse_goal
from lemmalog.language.syntax import Term, variables
from lemmalog.memory import lines
from lemmalog.times import check_time
from lemmalog.values import INTEGERS, Row, Value, from_token, is_numeral

_WORD = re.compile(rf"(?:{QUOTED}|\S)+")
_DANGLING = re.compile(r"(?:[,:!<>=+*/-]|\b(?:not|mod))\Z")
_ATOM = re.compile(r"\s*\w+\s*\(")


class Fact(NamedTuple):
    relation: str
    row: Row


class Claim(NamedTuple):
    fact: Fact
    confidence: float | None
    sources: list[str]


def _masked(text: str) -> str:
    """The text at the same length, with nothing inside its quotes that could pass for syntax."""
    return re.sub(QUOTED, lambda found: '"' * len(found[0]), text)


def is_dangling(text: str) -> bool:
    """Whether Datalog stops where it cannot end."""
    bare = code(text)
    return not bare.endswith(".") and (bare.count("(") > bare.count(")") or _DANGLING.search(bare) is not None)


def with_stop(text: str) -> str:
    """Clauses with their final full stop, which is optional here."""
    if code(text).endswith("."):
        return text
    return f"{text}." if code(f"{text}.").endswith(".") else f"{text}\n."


def has_arrow(text: str) -> bool:
    return "-->" in _masked(text)


def split(text: str, separator: str) -> list[str]:
    """At each match of a pattern outside quotes."""
    cuts = [0, *(at for found in re.finditer(separator, _masked(text)) for at in found.span()), len(text)]
    return [text[start:stop].strip() for start, stop in zip(cuts[::2], cuts[1::2], strict=True)]


def words(text: str) -> list[str]:
    return _WORD.findall(text)


def value(text: str) -> Value:
    """Quoted text as in a rule, a number, or else the text as it stands."""
    if not text.startswith('"'):
        return from_token(text)
    if not re.fullmatch(QUOTED, text):
        raise UsageError(f"`{brief(text)}` is not one quoted text", 'close the quote, and write \\" for one inside it')
    return fact(f"text({text})").row[0]


def time(text: str) -> int:
    """Digits are always Unix seconds."""
    second = check_time(int(text) if re.fullmatch(r"-?[0-9]{1,30}", text) else value(text), "time")
    assert second is not None
    return second


def statement(text: str) -> lines.Statement:
    """A line of the protocol. One that the memory would drop is refused, so that it leaves no episode behind."""
    try:
        return lines.parse(text)
    except lines.UnreadableError as error:
        raise UsageError(f"`{brief(text)}` states nothing: {error}", "write `Alice --works_at--> Acme`") from None


def fact(text: str, strict: bool = False) -> Fact:
    """An atom, or a line that stands for its triple in `current`. Unless `strict`, a variable is text."""
    if has_arrow(text) and not (_ATOM.match(text) and "-->" not in code(text)):
        return Fact("current", statement(text).triple)
    goal = parse_goal(text if strict else pasted.fact(text))
    if goal.comparisons or len(goal.atoms) != 1 or goal.atoms[0].negated:
        raise UsageError(f"`{brief(text)}` is not one fact", 'write one atom, such as owner(t1, "Ann")')
    [atom], values = goal.atoms, dict[Term, Value]()
    for each in variables(atom.terms):
        if each.anonymous:
            raise RuleError("a fact cannot have `_`", "write a value", *each.at)
        if strict and each.name != "MAX":
            raise RuleError(f"`{each.name}` is a variable", f'write "{each.name}" for the text', *each.at)
        values[each] = INTEGERS[-1] if each.name == "MAX" else each.name
    try:
        return Fact(atom.name, tuple(value_of(term, values) for term in atom.terms))
    except NoResultError as error:
        raise UsageError(f"`{brief(text)}` has no value: {error}", "write its values out") from None


def claim(text: str) -> Claim:
    """`ATOM [@confidence] [#source...]`"""
    masked = _masked(text)
    start = found.start() if (found := re.search("[@#]", masked)) else len(text)
    if "-->" in masked[:start]:
        raise UsageError("`+` and `-` take an atom", "use `observe`, `end` or `retract` for a line with an arrow")
    confidence, sources = None, []
    for word in _annotations(text[start:]):
        if word[0] == "#":
            sources.append(str(value(word[1:])))
        elif word[0] == "@" and is_numeral(word[1:]) and 0 < float(word[1:]) <= 1:
            confidence = float(word[1:])
        else:
            fix = "after the atom, write a confidence above 0 and at most 1 as @0.9, and each source as #name"
            raise UsageError(f"`{brief(word)}` is neither a confidence nor a source", fix)
    return Claim(fact(text[:start], strict=True), confidence, sources)


def _annotations(text: str) -> Iterator[str]:
    for word in words(text):
        if word == "#":  # on its own, it starts a comment
            return
        yield word
